"""From the measured fields of one sample to its result."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from lidhm.calibration.donor import Donor
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.cells.pooling import pool
from lidhm.counting.classify import sort_cells
from lidhm.counting.evidence import sensitivity, weigh
from lidhm.counting.rates import Rate, estimate
from lidhm.diagnosis import sample_checks
from lidhm.diagnosis.result import BloodIndices, Result
from lidhm.paper import rules as paper

Verdicts = Mapping[tuple[int, int], bool]
"""An operator's word on single cells, by field and cell number: True for infected."""

HAEMOGLOBIN_SHARE = 0.95  # of a red cell's dry mass
_USUAL_MCHC_PG_PER_FL = 0.33
_NO_CALIBRATION = "There is no calibration. Calibrate with a healthy donor's blood (lidhm calibrate)."
_NO_VERDICT = "The source paper's method gives no verdict, because it flags cells in healthy blood too."


def decide(fields: Sequence[Measurement], calibration: Calibration | None, reviewed: Verdicts) -> Result:
    """Every way out before the last is `withheld` or `invalid`, and says why."""
    pooled = pool(fields)
    result = Result(
        status="withheld",
        reasons=(),
        fields=tuple(fields),
        cells=pooled.cells,
        calibration=calibration,
        checks=pooled.checks,
        notes=pooled.notes,
    )
    if not pooled.used:
        problems = tuple(dict.fromkeys(field.problem for field in fields if field.problem))
        return dataclasses.replace(result, status="invalid", reasons=problems)
    if calibration is None:
        return _withheld(result, _NO_CALIBRATION)
    fits = [sample_checks.calibration_fits(field, calibration) for field in pooled.used]
    fit = min(fits, key=lambda check: check.passed)
    result = dataclasses.replace(result, checks=(*result.checks, fit))
    if pooled.used[0].settings.method == "paper":
        return _by_paper(result, calibration, pooled.used[0])
    if calibration.donor is None:
        refusal = " ".join(calibration.refusals)
        return _withheld(result, f"The donor of the calibration “{calibration.name}” was refused. {refusal}")
    enough = sample_checks.enough_cells(result.cells_counted, sample_checks.LEAST_CELLS)
    if not all(check.passed for check in result.checks):  # anything further would be a symptom of these
        return _withheld(result)
    if not enough.passed:
        return _withheld(dataclasses.replace(result, checks=(*result.checks, enough)))
    return _by_scores(result, calibration.donor, pooled.used[0], reviewed)


def blood_indices(cells: np.ndarray) -> BloodIndices | None:
    masses_pg = cells["dry_mass_pg"][np.isin(cells["label"], ["uninfected", "unclassified"])]
    if len(masses_pg) < 2:
        return None
    mean_pg = float(masses_pg.mean())
    return BloodIndices(HAEMOGLOBIN_SHARE * mean_pg, 100 * float(masses_pg.std()) / mean_pg)


def _withheld(result: Result, *reasons: str) -> Result:
    advice = (check.advice for check in result.checks if not check.passed)
    by_paper = result.fields[0].settings.method == "paper"  # its masses are a quarter out
    return dataclasses.replace(
        result, reasons=(*reasons, *advice), blood=None if by_paper else blood_indices(result.cells)
    )


def _by_paper(result: Result, calibration: Calibration, field: Measurement) -> Result:
    if calibration.paper is None:
        return _withheld(
            result, "This calibration has too few cells for the paper's method. Calibrate again."
        )
    cells, figures = paper.classify(result.cells, calibration.paper, field.settings)
    return _withheld(dataclasses.replace(result, cells=cells, paper=figures), _NO_VERDICT)


def _by_scores(result: Result, donor: Donor, field: Measurement, reviewed: Verdicts) -> Result:
    sorting = sort_cells(result.cells, donor.healthy, donor.model)
    sorting = dataclasses.replace(sorting, cells=_with_verdicts(sorting.cells, reviewed))
    evidence = weigh(sorting, donor.baseline)
    cells = _with_verdicts(evidence.cells, reviewed)
    scores, counted = cells["score"][cells["label"] == "infected"], max(sorting.counted, 1)
    found = sensitivity(np.maximum(scores, 0), evidence.false_alarms.share * counted)
    figures = estimate(Rate(len(scores), counted), evidence.false_alarms, found, evidence.p_value)

    checks = sample_checks.check_population(sorting, evidence, donor)
    if not figures.detected and all(check.passed for check in checks):
        checks += sample_checks.check_quiet(sorting, evidence, donor)
    result = dataclasses.replace(result, cells=cells, checks=(*result.checks, *checks))
    if not all(check.passed for check in result.checks):
        return _withheld(result)

    blood, notes = blood_indices(cells), []
    if evidence.crenated_share:
        notes.append(
            f"{evidence.crenated_share:.2%} of the cells are round but of normal mass, like crenated ones. "
            "They are left unclassified; an infected cell that has not lost mass could be among them."
        )
    per_ul = field.settings.red_cells_per_ul
    if per_ul is None and field.settings.haematocrit_pct is not None and blood:
        per_ul = field.settings.haematocrit_pct * 1e7 / (blood.mch_pg / _USUAL_MCHC_PG_PER_FL)
        notes.append(f"The haematocrit at 33 g/dL gives {per_ul:,.0f} red cells per µL.")
    return dataclasses.replace(
        result,
        status="detected" if figures.detected else "not_detected",
        parasitemia_pct=figures.parasitemia_pct,
        ci95_pct=figures.ci95_pct,
        parasites_per_ul=per_ul * figures.parasitemia_pct / 100 if per_ul and figures.detected else None,
        blood=blood,
        notes=(*result.notes, *notes),
    )


def _with_verdicts(cells: np.ndarray, reviewed: Verdicts) -> np.ndarray:
    cells = cells.copy()
    for (field, cell), infected in reviewed.items():
        row = (cells["field"] == field) & (cells["cell"] == cell) & (cells["label"] != "excluded")
        cells["verdict"][row] = cells["label"][row] = "infected" if infected else "uninfected"
    return cells
