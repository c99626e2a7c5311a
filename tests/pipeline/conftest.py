import functools
from types import SimpleNamespace

import pytest

from lidhm.pipeline.judge import build_calibration
from lidhm.pipeline.measure import measure
from lidhm.simulation import Scene, simulate

SMALL = {"width_px": 1024, "height_px": 1024, "cells_per_mm2": 700}


@functools.cache
def _simulated(**traits):
    return simulate(Scene(**SMALL | traits))


@pytest.fixture(scope="session")
def lab():
    """Simulated fields of about 1,300 cells, each made and measured once."""
    return SimpleNamespace(
        simulated=_simulated,
        field=functools.cache(lambda **traits: measure(_simulated(**traits).hologram())),
        donor=functools.cache(
            lambda **traits: build_calibration(
                [_simulated(seed=n, **traits).hologram() for n in (901, 902)], "donor"
            )
        ),
    )


@pytest.fixture(autouse=True)
def _no_stored_calibrations(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
