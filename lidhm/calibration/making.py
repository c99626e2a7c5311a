"""From a donor's measured fields to a calibration."""

from collections.abc import Sequence

import numpy as np

from lidhm.calibration.donor import check_donor, describe_donor, enough_cells
from lidhm.calibration.fit import calibration_fits
from lidhm.calibration.record import Calibration
from lidhm.cells.blood import blood_indices
from lidhm.cells.measurement import Measurement
from lidhm.cells.pooling import pool
from lidhm.core.clock import now
from lidhm.core.errors import CalibrationError, UnusableFrameError
from lidhm.counting.census import LEAST_CELLS
from lidhm.paper import rules


def calibration_of(fields: Sequence[Measurement], by_paper: Sequence[Measurement], name: str) -> Calibration:
    """The calibration from a donor's fields, as each method measured them."""
    pooled, paper_cells = pool(fields), pool(by_paper).cells
    if not pooled.used:
        raise UnusableFrameError(f"{fields[0].source.name}: {fields[0].problem}")
    cells, settings, donor = pooled.cells, pooled.used[0].settings, None
    checks = (*pooled.checks, enough_cells(_counted(cells)))
    if _counted(cells) >= LEAST_CELLS and all(check.passed for check in pooled.checks):
        donor, census = describe_donor(cells, float(np.median([field.misfit or 0 for field in pooled.used])))
        cells, checks = census.cells, (*pooled.checks, *check_donor(donor, census, settings.wavelength_nm))
    blood = blood_indices(cells)
    calibration = Calibration(
        name=name,
        created=now(),
        settings=settings,
        sources=tuple(field.source for field in pooled.used),
        cell_count=_counted(cells),
        focus_um=float(np.median([field.focus.depth_um for field in pooled.used if field.focus])),
        mch_pg=blood.mch_pg if blood else 0.0,
        checks=checks,
        donor=donor if all(check.passed for check in checks) else None,
        paper=rules.reference(paper_cells) if _counted(paper_cells) > 2 else None,
    )
    for field in pooled.used:
        if not (fit := calibration_fits(field, calibration)).passed:
            raise CalibrationError(
                f"{field.source.name} was not taken as the donor's other frames were: {fit.found}."
            )
    return calibration


def _counted(cells: np.ndarray) -> int:
    return int(np.count_nonzero(cells["label"] != "excluded"))
