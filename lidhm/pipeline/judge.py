"""Judging measured fields against a donor, and making a calibration from one."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lidhm.calibration import store
from lidhm.calibration.donor import describe_donor, enough_cells
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.cells.pooling import pool
from lidhm.core.clock import now
from lidhm.core.errors import CalibrationError, UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress, silent
from lidhm.core.settings import Method
from lidhm.counting.model import CellModel
from lidhm.diagnosis.decide import Verdicts, blood_indices, decide
from lidhm.diagnosis.result import Result
from lidhm.diagnosis.sample_checks import LEAST_CELLS, calibration_fits
from lidhm.files.output import write_atomic
from lidhm.paper import rules as paper
from lidhm.pipeline.measure import measure
from lidhm.report.calibration import as_html

_SIMULATED_REFERENCE = (
    "No donor was given, so the cells were compared with a built-in reference, which is simulated. "
    "Calibrate with a healthy donor on this rig."
)


def judge(
    fields: Sequence[Measurement], calibration: Calibration | None, reviewed: Verdicts | None = None
) -> Result:
    """The result for one sample. With no calibration, the built-in reference serves where it fits."""
    if calibration is None and fields[0].settings.method == "default":
        result = decide(fields, store.built_in(), reviewed or {})
        # With no real donor, only a healthy majority shows that the reference suits this rig.
        if result.parasitemia_pct is not None and result.parasitemia_pct < 50:
            return dataclasses.replace(result, notes=(_SIMULATED_REFERENCE, *result.notes))
    return decide(fields, calibration, reviewed or {})


def build_calibration(
    holograms: Iterable[Hologram], name: str, progress: Progress = silent, model: CellModel | None = None
) -> Calibration:
    """Measure a donor by both methods. One that is refused comes back with `refusals`."""
    fields: dict[Method, list[Measurement]] = {"default": [], "paper": []}
    for hologram in holograms:
        for method, measured in fields.items():
            by_method = dataclasses.replace(hologram, settings=replace(hologram.settings, method=method))
            measured.append(dataclasses.replace(measure(by_method, progress), picture=None))
    return calibration_of(fields["default"], fields["paper"], name, model)


def calibration_of(
    fields: Sequence[Measurement], by_paper: Sequence[Measurement], name: str, model: CellModel | None = None
) -> Calibration:
    """The calibration from a donor's fields, as each method measured them."""
    pooled, paper_cells = pool(fields), pool(by_paper).cells
    if not pooled.used:
        raise UnusableFrameError(f"{fields[0].source.name}: {fields[0].problem}")
    cells, donor = pooled.cells, None
    if (count := int(np.count_nonzero(cells["label"] != "excluded"))) < LEAST_CELLS:
        checks: tuple = (enough_cells(count),)
    else:
        donor, sorting, checks = describe_donor(cells, model or built_in_model())
        cells = sorting.cells
    checks = (*pooled.checks, *checks)
    blood = blood_indices(cells)
    calibration = Calibration(
        name=name,
        created=now(),
        settings=pooled.used[0].settings,
        sources=tuple(field.source for field in pooled.used),
        cell_count=int(np.count_nonzero(cells["label"] != "excluded")),
        focus_um=float(np.median([field.focus.depth_um for field in pooled.used if field.focus])),
        mch_pg=blood.mch_pg if blood else 0.0,
        checks=checks,
        donor=donor if all(check.passed for check in checks) else None,
        paper=paper.reference(paper_cells)
        if np.count_nonzero(paper_cells["label"] != "excluded") > 2
        else None,
    )
    for field in pooled.used:
        if not (fit := calibration_fits(field, calibration)).passed:
            raise CalibrationError(
                f"{field.source.name} was not taken as the donor's other frames were: {fit.found}."
            )
    return calibration


def built_in_model() -> CellModel:
    donor = store.built_in().donor
    assert donor
    return donor.model


def keep_calibration(calibration: Calibration, path: str | Path | None) -> Calibration:
    """Save or store it, with its report beside it."""
    calibration = store.keep(calibration, path)
    write_atomic(store.report_path(calibration, path), as_html(calibration).encode())
    return calibration
