"""Rebuilding the count model and the built-in reference: `python -m lidhm.study.reference`."""

import os

from msgspec.structs import replace

from lidhm.calibration import store
from lidhm.calibration.making import calibration_of
from lidhm.calibration.record import Calibration
from lidhm.counting import model
from lidhm.files import output, stored
from lidhm.simulation import Scene, simulate
from lidhm.study import curriculum
from lidhm.study.observe import Observed, in_processes, observe
from lidhm.study.teach import fit_model

_DONOR_SEEDS = range(2 * curriculum.FIRST_SEED, 2 * curriculum.FIRST_SEED + 2)


def built_in() -> Calibration:
    fields = [observe(simulate(Scene(seed=seed, cells_per_mm2=600))).measurement for seed in _DONOR_SEEDS]
    calibration = calibration_of(fields, fields, "built-in reference")
    assert calibration.donor, calibration.refusals
    # The paper's limits and any training must come from a real donor, so the cells are left out.
    return replace(calibration, paper=None, donor=replace(calibration.donor, cells=b""))


def _lessons(rig: tuple[dict[str, float], list[Scene]]) -> list[Observed]:
    nominal, scenes = rig
    return [curriculum.lesson(simulate(scene), nominal) for scene in scenes]


if __name__ == "__main__":
    fit_model(list(in_processes(_lessons, curriculum.rigs(), os.cpu_count() or 1))).save(model.FILE)
    output.write_atomic(store.BUILT_IN, stored.encode(built_in()))
