import json

import numpy as np
import pytest

from lidhm.files.images import read_holograms


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir(exist_ok=True)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def scene():
    """Ring fringes around a few points, with a mean near 1."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:160, :208]
    squares = [(x - x0) ** 2 + (y - y0) ** 2 for x0, y0 in random.uniform(10, 150, (12, 2))]
    rings = sum(0.12 * np.sin(square / 70) * np.exp(-square / 900) for square in squares)
    return 1 + rings + random.normal(0, 0.01, x.shape)


@pytest.fixture(scope="session")
def mosaic_of(scene):
    """12-bit counts over a black level of 256, under a green LED unless told otherwise."""

    def mosaic(order="BGGR", red=120, green=1800, blue=600):
        gains = np.array([{"R": red, "G": green, "B": blue}[colour] for colour in order]).reshape(2, 2)
        return np.rint(256 + scene * np.tile(gains, (80, 104))).astype(np.uint16)

    return mosaic


@pytest.fixture(scope="session")
def mosaic(mosaic_of):
    return mosaic_of()


@pytest.fixture(scope="session")
def picture_of(scene):
    """An 8-bit sRGB picture whose channels have these linear levels."""

    def picture(*levels):
        return np.rint(255 * (1.055 * (scene[..., None] * levels) ** (1 / 2.4) - 0.055)).astype(np.uint8)

    return picture


@pytest.fixture(scope="session")
def read():
    """The only hologram of a source, after writing its sidecar if one is given."""

    def only(source, sidecar=None, background=None, **options):
        if sidecar is not None:
            source.with_suffix(".json").write_text(json.dumps(sidecar))
        (hologram,) = read_holograms(source, options, background)
        return hologram

    return only
