"""From the wells of a drug assay to an IC50, or to the reason why there is none.

A well's variance is that of its own count, plus a scatter between wells that is a fixed share of the
expected parasitemia. Both are taken at the fitted curve, not at the reading, or wells that happened to
read low would weigh more (quasi-likelihood, with the scatter estimated as by Williams 1982).
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lidhm.assay.log_logistic import SLOPES, Fitter, LogLogistic
from lidhm.assay.reading import Reading

CurveStatus = Literal[
    "ok",
    "imprecise",
    "step",
    "above_doses",
    "below_doses",
    "flat",
    "scattered",
    "control_failed",
    "too_few_doses",
]

LEAST_DOSES = 4
RELIABLE_RATIO = 3.0  # of the interval's ends, as WWARN's IVART has it

_PARAMETERS = 4
_REWEIGHTINGS = 4
_EFFECT_LEVEL = 0.01
_MOST_SCATTER = 0.5
_USUAL_SCATTER = 0.1
_STILL_FALLING = 0.15  # of the top, at the highest dose


class Well(NamedTuple):
    """One sample of an assay. Dose 0 is a control."""

    dose: float
    reading: Reading | None  # None: withheld or unusable
    sample: str = ""


@dataclass(frozen=True, kw_only=True)
class DoseResponse:
    """One drug on one line. Doses, the IC50 and its interval are in `unit`."""

    drug: str = ""
    line: str = ""
    hours: float | None = None  # only where the same drug and line were read at several times
    unit: str = "nM"
    status: CurveStatus
    reason: str = ""  # for any status but "ok"
    ic50: float | None = None
    ci95: tuple[float | None, float | None] = (None, None)  # without an IC50, one end alone is a bound
    ic90: float | None = None  # None beyond the doses
    slope: float | None = None
    top_pct: float | None = None
    bottom_pct: float | None = None
    scatter_pct: float | None = None  # between wells, beyond counting, as a coefficient of variation
    wells: tuple[Well, ...] = dataclasses.field(repr=False)
    curve: LogLogistic | None = dataclasses.field(default=None, repr=False)  # to draw

    @property
    def left_out(self) -> list[str]:
        """The samples that gave no reading."""
        return [well.sample for well in self.wells if well.reading is None]


def fit_dose_response(wells: Iterable[Well], unit: str = "nM") -> DoseResponse:
    """Fit one curve. Wells with one dose are replicates, and those with no reading are left out."""
    from scipy.special import fdtri

    blank = DoseResponse(status="ok", unit=unit, wells=tuple(sorted(wells, key=lambda well: well.dose)))
    read = [(well.dose, well.reading) for well in blank.wells if well.reading]
    tested = sorted({dose for dose, _ in read} - {0})
    if problem := _control_problem(blank.wells):
        return dataclasses.replace(blank, status="control_failed", reason=problem)
    if len(tested) < LEAST_DOSES:
        reason = f"A curve needs readings at {LEAST_DOSES} doses or more, and there are {len(tested)}."
        return dataclasses.replace(blank, status="too_few_doses", reason=reason)

    doses, found, cells = np.array([(dose, one.parasitemia_pct, one.effective_cells) for dose, one in read]).T
    fitter, freedom = Fitter(doses, found), len(read) - _PARAMETERS
    weights, scatter = 1 / _variances(np.full_like(found, found.mean()), cells, 0), 0.0
    for _ in range(_REWEIGHTINGS):
        expected = fitter.rough(weights).at(doses)
        scatter = _scatter(found, expected, cells, freedom)
        weights = 1 / _variances(expected, cells, scatter)
    if scatter > _MOST_SCATTER:
        odd = [well for well in blank.wells if well.reading][_oddest(fitter, found, cells)]
        reason = (
            f"The wells follow no one curve. The one that fits least is {odd.sample or 'unnamed'}, at "
            f"{concentration(odd.dose, unit)}. Check it, and empty its dose to leave it out."
        )
        return dataclasses.replace(blank, status="scattered", reason=reason, scatter_pct=100 * scatter)
    best, allowance = fitter.fit(weights), float(fdtri(1, freedom, 0.95))
    curve, misfit = best, fitter.misfit(best, weights)
    # If the doses end before the fall does, a free bottom settles on the last wells: the IC50 reads low.
    if best.at(tested[-1]) > _STILL_FALLING * best.top:
        to_zero = fitter.fit(weights, free_bottom=False)
        curve = to_zero if fitter.misfit(to_zero, weights) < misfit + allowance else best

    fitted = dataclasses.replace(blank, top_pct=curve.top, scatter_pct=100 * scatter, curve=curve)
    gain = weights @ (found - np.average(found, weights=weights)) ** 2 - misfit
    has_effect = gain > (_PARAMETERS - 1) * fdtri(_PARAMETERS - 1, freedom, 1 - _EFFECT_LEVEL)
    if not (has_effect and curve.at(tested[-1]) < curve.top / 2):
        return _above(fitted, has_effect, fitter.profile_interval(weights, allowance)[0], tested)
    low, high = fitter.profile_interval(weights, allowance, best)
    if curve.ic50 < tested[0]:
        return _below(fitted, high, tested)
    low, high = min(low, curve.ic50), max(high, curve.ic50)
    fitted = dataclasses.replace(fitted, bottom_pct=round(curve.bottom, 6))
    if fitter.step_misfit(curve.ic50, weights) < misfit + allowance:
        after = max(int(np.searchsorted(tested, curve.ic50)), 1)
        return _step(fitted, curve, low, high, tested[after - 1 : after + 1])
    return _estimate(fitted, curve, low, high, tested)


def concentration(value: float, unit: str) -> str:
    """To three figures, such as "12.5 nM" or "1,250 nM"."""
    return f"{float(f'{value:.3g}'):,.10g} {unit}".rstrip()


def _control_problem(wells: Sequence[Well]) -> str:
    by_dose: dict[float, list[Reading]] = {}
    for well in wells:
        by_dose.setdefault(well.dose, []).extend([well.reading] if well.reading else [])
    if 0 not in by_dose:
        return "There is no drug-free control. Add wells with a dose of 0."
    if not (controls := by_dose.pop(0)):
        return "No drug-free control gave a reading."
    if not any(control.detected for control in controls):
        return "No parasites were detected in the drug-free controls."
    # The second greatest, so that one odd well is not blamed on the controls.
    treated = sorted(reading.ci95_pct[0] for readings in by_dose.values() for reading in readings)[-2:]
    if len(treated) == 2 and 2 * np.mean([control.ci95_pct[1] for control in controls]) < treated[0]:
        return "The drug-free controls hold under half as many parasites as wells with the drug."
    return ""


def _variances(expected_pct: np.ndarray, cells: np.ndarray, scatter: float) -> np.ndarray:
    """Binomial, and never less than half a cell's worth; then the scatter between wells."""
    counting = expected_pct * np.maximum(100 - expected_pct, 0) / cells + (50 / cells) ** 2
    return counting + (scatter * expected_pct) ** 2


def _scatter(found: np.ndarray, expected: np.ndarray, cells: np.ndarray, freedom: int) -> float:
    """The scatter at which Pearson's χ² equals its degrees of freedom, or 0 if counting explains it all."""
    from scipy.optimize import brentq

    def excess(scatter: float) -> float:
        return float(np.sum((found - expected) ** 2 / _variances(expected, cells, scatter))) - freedom

    most = 10.0
    return 0.0 if excess(0) <= 0 else most if excess(most) >= 0 else float(brentq(excess, 0, most, xtol=1e-5))


def _oddest(fitter: Fitter, found: np.ndarray, cells: np.ndarray) -> int:
    """The well without which the others fit best."""
    each_left_out = (1 - np.eye(len(found))) / _variances(found, cells, _USUAL_SCATTER)
    return int(np.argmin([fitter.misfit(fitter.rough(weights), weights) for weights in each_left_out]))


def _estimate(
    fitted: DoseResponse, curve: LogLogistic, low: float, high: float, tested: Sequence[float]
) -> DoseResponse:
    fitted = dataclasses.replace(fitted, ic50=curve.ic50, ci95=_ends(low, high))
    if curve.slope < 0.99 * SLOPES[1]:  # at its limit, the slope is only known to be steep
        ic90 = curve.ic90 if curve.ic90 <= tested[-1] else None
        fitted = dataclasses.replace(fitted, slope=curve.slope, ic90=ic90)
    if high < RELIABLE_RATIO * low:
        return fitted
    reason = "The interval's ends differ threefold or more. Add replicates, cells or higher doses."
    return dataclasses.replace(fitted, status="imprecise", reason=reason)


def _step(
    fitted: DoseResponse, curve: LogLogistic, low: float, high: float, between: Sequence[float]
) -> DoseResponse:
    under, over = between
    middle, first, second = (under * over) ** 0.5, *(concentration(dose, fitted.unit) for dose in between)
    return dataclasses.replace(
        fitted,
        status="step",
        reason=f"The whole fall may lie between {first} and {second}, so the IC50 is only their middle. "
        "Test doses in between.",
        ic50=middle,
        ci95=_ends(min(low, under), max(high, over)),
        curve=curve._replace(ic50=middle, slope=SLOPES[1]),
    )


def _ends(low: float, high: float) -> tuple[float | None, float | None]:
    return low or None, high if np.isfinite(high) else None


def _below(fitted: DoseResponse, high: float, tested: Sequence[float]) -> DoseResponse:
    bound = max(high, tested[0]) if high <= tested[-1] else None
    reason = "The lowest dose already has over half of the effect. Test lower doses."
    return dataclasses.replace(fitted, status="below_doses", reason=reason, ci95=(None, bound), curve=None)


def _above(fitted: DoseResponse, has_effect: bool, low: float, tested: Sequence[float]) -> DoseResponse:
    fitted = dataclasses.replace(fitted, ci95=(min(low, tested[-1]) if low >= tested[0] else None, None))
    if has_effect:
        reason = "No dose halves the parasitemia. Test higher doses."
        return dataclasses.replace(fitted, status="above_doses", reason=reason)
    reason = "Parasitemia falls with dose by no more than the wells differ among themselves."
    return dataclasses.replace(fitted, status="flat", reason=reason, curve=None)
