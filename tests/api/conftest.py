import pytest

import lidhm
from lidhm.files.images import write_hologram
from lidhm.simulation import Scene, simulate


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """A folder with donor.png, sample.png, enriched.png and the donor's calibration, healthy.json."""
    folder = tmp_path_factory.mktemp("bench")
    for seed, (name, side_px, pct) in enumerate(
        (("donor", 1024, 0), ("sample", 512, 8), ("enriched", 512, 85))
    ):
        scene = Scene(seed=seed, width_px=side_px, height_px=side_px, cells_per_mm2=1200, schizonts_pct=pct)
        frame = simulate(scene)
        write_hologram(folder / f"{name}.png", frame.pixels, frame.sidecar)
    lidhm.calibrate(folder / "donor.png", out=folder / "healthy.json")
    return folder


@pytest.fixture(scope="session")
def result(bench):
    return lidhm.analyze(bench / "sample.png", calibration=bench / "healthy.json")


@pytest.fixture(autouse=True)
def _no_windows():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
