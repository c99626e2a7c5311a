import json
import shutil

import numpy as np
import pytest

from lidhm.files.images import write_hologram
from lidhm.simulation import Scene, simulate

SCENES = {
    "a": Scene(seed=1, width_px=384, height_px=384, cells_per_mm2=600, depth_um=600),
    "b": Scene(seed=2, width_px=448, height_px=320, cells_per_mm2=600, depth_um=600, wavelength_nm=505),
    "blank": Scene(width_px=384, height_px=384, cells_per_mm2=0),
}


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Settings and calibrations of its own, and no planning of FFTs that another test has done."""
    home, plans = tmp_path / "home", tmp_path.parent / "plans"
    for folder in (home, plans):
        folder.mkdir(exist_ok=True)
    (home / "cache").symlink_to(plans)
    monkeypatch.setenv("LIDHM_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name, scene in SCENES.items():
        frame = simulate(scene)
        write_hologram(folder / f"{name}.png", frame.pixels, frame.sidecar)
    return folder


@pytest.fixture
def frames(originals, tmp_path):
    """a.png and b.png, which differ in size and optics, and blank.png."""
    return shutil.copytree(originals, tmp_path / "frames")


@pytest.fixture
def copies(originals, tmp_path):
    """Twelve frames: enough for a batch to be caught midway."""
    (folder := tmp_path / "copies").mkdir()
    for number in range(12):
        for suffix in (".png", ".json"):
            shutil.copy(originals / f"a{suffix}", folder / f"{number:02}{suffix}")
    return folder


@pytest.fixture(scope="session")
def assert_same_result():
    """Up to rounding: two processes may choose different FFT plans."""

    def check(*folders):
        one, other = (json.loads((folder / "result.json").read_bytes()) for folder in folders)
        assert all(one[key] == other[key] for key in ("status", "cells_counted", "settings", "calibration"))
        one, other = (np.genfromtxt(folder / "cells.csv", delimiter=",", names=True) for folder in folders)
        for column in ("x_px", "y_px", "dry_mass_pg"):
            assert one[column] == pytest.approx(other[column], rel=0.01)

    return check
