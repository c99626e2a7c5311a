"""From the measured fields of one sample to its result."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from lidhm.calibration.fit import calibration_fits
from lidhm.calibration.record import Calibration
from lidhm.cells.blood import blood_indices
from lidhm.cells.measurement import Measurement
from lidhm.cells.pooling import pool
from lidhm.core.quality import Check
from lidhm.core.settings import Settings
from lidhm.counting.census import LEAST_CELLS, take_census
from lidhm.counting.donor import Donor
from lidhm.counting.parasitemia import estimate
from lidhm.diagnosis import guards
from lidhm.diagnosis.result import Result
from lidhm.paper import rules

Verdicts = Mapping[tuple[int, int], bool]
"""An operator's word on single cells, by field and cell number: True for infected."""

MODEL_ERROR = 0.05
"""The standard deviation, in log odds, that a reading has from one rig and culture to the next."""

NO_CALIBRATION = "There is no calibration. Calibrate with a healthy donor's blood."

_USUAL_MCHC_PG_PER_FL = 0.33
_NO_VERDICT = "The source paper's method gives no verdict, because it flags cells in healthy blood too."


def decide(fields: Sequence[Measurement], calibration: Calibration | None, verdicts: Verdicts) -> Result:
    """Every way out before the last is `withheld` or `invalid`, and says why."""
    by_paper = fields[0].settings.method == "paper"
    donor = calibration.donor if calibration and not by_paper else None
    pooled = pool([_held_against(field, calibration, donor) for field in fields])
    result = Result(
        status="withheld",
        reasons=(),
        fields=tuple(fields),
        cells=_with_verdicts(pooled.cells, verdicts),
        calibration=calibration,
        blood=None if by_paper else blood_indices(pooled.cells),  # the paper's masses are a quarter out
        checks=pooled.checks,
        notes=pooled.notes,
    )
    if not pooled.used:
        problems = tuple(dict.fromkeys(field.problem for field in fields if field.problem))
        return dataclasses.replace(result, status="invalid", reasons=problems)
    if calibration is None:
        return _withheld(result, otherwise=NO_CALIBRATION)
    fits = (calibration_fits(field, calibration) for field in pooled.used)
    result = _checked(result, [min(fits, key=lambda check: check.passed)])
    if by_paper:
        return _by_paper(result, calibration, pooled.used[0].settings)
    if donor is None or not _passes(result):
        return _withheld(result, otherwise=_why_no_donor(calibration))
    if not (enough := guards.enough_cells(result.cells_counted, LEAST_CELLS)).passed:
        return _withheld(_checked(result, [enough]))
    return _by_model(result, calibration, donor, pooled.used[0].settings)


def _held_against(field: Measurement, calibration: Calibration | None, donor: Donor | None) -> Measurement:
    """With the one check on a frame that needs a donor, so that pooling leaves out a field that fails it."""
    judgeable = calibration and donor and len(field.cells) >= LEAST_CELLS
    if not (judgeable and calibration and donor and calibration_fits(field, calibration).passed):
        return field
    return dataclasses.replace(field, checks=(*field.checks, guards.fits_as_the_donor(field, donor)))


def _why_no_donor(calibration: Calibration) -> str:
    if calibration.outdated:
        return (
            f"The calibration “{calibration.name}” was made for an earlier model, which missed most measured "
            "parasites. Calibrate again; the same donor's frames will do."
        )
    return (
        f"The donor of the calibration “{calibration.name}” was refused. {' '.join(calibration.refusals[:1])}"
    )


def _checked(result: Result, checks: Iterable[Check]) -> Result:
    return dataclasses.replace(result, checks=(*result.checks, *checks))


def _passes(result: Result) -> bool:
    return all(check.passed for check in result.checks)


def _withheld(result: Result, otherwise: str = "") -> Result:
    """The first failed check explains those after it, which only the table of checks shows."""
    cause = next((check.advice for check in result.checks if not check.passed), otherwise)
    return dataclasses.replace(result, reasons=(cause,))


def _by_paper(result: Result, calibration: Calibration, settings: Settings) -> Result:
    if calibration.paper is None:
        return _withheld(
            result, "This calibration has too few cells for the paper's method. Calibrate again."
        )
    cells, figures = rules.classify(result.cells, calibration.paper, settings)
    failed = (check.advice for check in result.checks if not check.passed)
    return dataclasses.replace(result, cells=cells, paper=figures, reasons=(_NO_VERDICT, *failed))


def _by_model(result: Result, calibration: Calibration, donor: Donor, settings: Settings) -> Result:
    census = take_census(result.cells, np.array(donor.centre, np.float32), donor.taught, donor.lookalikes)
    said = census.cells["verdict"][census.counted]
    confirmed, rejected = (census.likelihoods[said == word] for word in ("infected", "uninfected"))
    figures = estimate(census.profile, donor.floor_for(census), confirmed, rejected, MODEL_ERROR)

    result = dataclasses.replace(result, cells=census.cells, blood=blood_indices(census.cells))
    result = _checked(result, guards.check_sample(census, donor))
    if not figures.detected or len(census.counted) < LEAST_CELLS:
        result = _checked(result, guards.check_quiet(census, donor))
    if not _passes(result):
        return _withheld(result)

    per_ul, notes = settings.red_cells_per_ul, []
    if per_ul is None and settings.haematocrit_pct is not None:
        volume_fl = (result.blood or calibration).mch_pg / _USUAL_MCHC_PG_PER_FL
        per_ul = settings.haematocrit_pct * 1e7 / volume_fl
        notes.append(f"The haematocrit at 33 g/dL gives {per_ul:,.0f} red cells per µL.")
    return dataclasses.replace(
        result,
        status="detected" if figures.detected else "not_detected",
        parasitemia_pct=100 * figures.best,
        ci95_pct=(100 * figures.low, 100 * figures.high),
        parasites_per_ul=per_ul * figures.best if per_ul and figures.detected else None,
        notes=(*result.notes, *notes),
    )


def _with_verdicts(cells: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """Fill the operator's column, in place."""
    if verdicts:
        keys = np.array(list(verdicts)) @ (1 << 32, 1)
        own, infected = (
            (cells["field"].astype(np.int64) << 32) + cells["cell"],
            np.array(list(verdicts.values()), bool),
        )
        cells["verdict"][np.isin(own, keys[infected])] = "infected"
        cells["verdict"][np.isin(own, keys[~infected])] = "uninfected"
    return cells
