import numpy as np
import pytest
from scipy.special import betaincinv

from lidhm.assay.dose_response import Well, fit_dose_response
from lidhm.assay.log_logistic import Fitter
from lidhm.assay.reading import Reading

DOSES = np.r_[0, 0, np.repeat(400 / 2 ** np.arange(8), 2)]

# Ryegrass roots against ferulic acid (Inderjit, Streibig and Olofsdotter 2002, Physiol Plant 114:422).
RYEGRASS = {
    0: (7.58, 8.0, 8.3285714, 7.25, 7.375, 7.9625),
    0.94: (8.3555556, 6.9142857, 7.75),
    1.88: (6.8714286, 6.45, 5.9222222),
    3.75: (1.925, 2.8857143, 4.2333333),
    7.5: (1.1875, 0.8571429, 1.0571429),
    15: (0.6875, 0.525, 0.825),
    30: (0.25, 0.22, 0.44),
}


def counted(doses, shares, cells, random):
    """Wells whose cells were drawn one by one, with Jeffreys intervals."""
    infected = random.binomial(cells, shares)
    lows, highs = (100 * betaincinv(infected + 0.5, cells - infected + 0.5, p) for p in (0.025, 0.975))
    return [
        Well(dose, Reading(pct, (low if count > 2 else 0, high), bool(count > 2)), f"well {number}")
        for number, (dose, count, pct, low, high) in enumerate(
            zip(doses, infected, 100 * infected / cells, lows, highs, strict=True)
        )
    ]


def assay(ic50, *, slope=2.5, top=0.04, bottom=0.0, scatter=0.08, doses=DOSES, seed=0):
    random = np.random.default_rng(seed)
    shares = bottom + (top - bottom) / (1 + (doses / ic50) ** slope)
    cells = random.integers(5000, 9000, len(doses))
    return counted(doses, shares * random.lognormal(0, scatter, len(doses)), cells, random)


def test_the_fit_is_that_of_drc_on_ryegrass():
    """R: drm(rootl ~ conc, data = ryegrass, fct = LL.4())."""
    doses, lengths = np.array([(dose, one) for dose, many in RYEGRASS.items() for one in many]).T
    fitter, weights = Fitter(doses, lengths), np.ones(24)
    curve = fitter.fit(weights)
    assert curve == pytest.approx((3.05795, 2.98222, 7.79296, 0.48141), rel=2e-4)
    assert (fitter.misfit(curve, weights) / 20) ** 0.5 == pytest.approx(0.5196, abs=1e-4)


def test_over_200_assays_the_interval_holds_the_truth_and_the_error_is_small():
    held, errors = [], []
    for seed in range(200):
        ic50, slope, top, bottom, scatter = np.random.default_rng([1, seed]).uniform(
            (12, 1.5, 0.02, 0, 0.05), (100, 4, 0.06, 0.002, 0.2)
        )
        fit = fit_dose_response(assay(ic50, slope=slope, top=top, bottom=bottom, scatter=scatter, seed=seed))
        held.append((fit.ci95[0] or 0) <= ic50 <= (fit.ci95[1] or np.inf))
        errors.append(abs(fit.ic50 / ic50 - 1))
    assert 0.92 <= np.mean(held) <= 0.98 and np.median(errors) < 0.1


def test_a_precise_assay_gives_every_parameter():
    shares = 0.002 + 0.048 / (1 + (DOSES / 30) ** 2)
    fit = fit_dose_response(counted(DOSES, shares, np.full(18, 10**8), np.random.default_rng(0)))
    assert (fit.ic50, fit.slope, fit.top_pct, fit.bottom_pct, fit.ic90) == pytest.approx(
        (30, 2, 5, 0.2, 90), rel=0.01
    )
    assert fit.status == "ok" and 29.5 < fit.ci95[0] < fit.ic50 < fit.ci95[1] < 30.5


def test_a_well_of_few_cells_weighs_little():
    wells = assay(30)
    loose, tight = (
        fit_dose_response([*wells, Well(50, Reading(2.5, ci95_pct, True))]).ic50
        for ci95_pct in ((0.1, 12), (2.3, 2.7))
    )
    without = fit_dose_response(wells).ic50
    assert loose == pytest.approx(without, rel=0.01) and tight > 1.05 * without


def test_wells_with_nothing_detected_are_data_and_withheld_ones_are_named():
    wells = assay(8, slope=4)
    assert sum(not well.reading.detected for well in wells) >= 6
    fit = fit_dose_response([*wells, Well(25, None, "B7")])
    assert fit.ic50 == fit_dose_response(wells).ic50 == pytest.approx(8, rel=0.15)
    assert fit.bottom_pct < 0.02 and fit.left_out == ["B7"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("ic50", "slope", "status"), [(800, 1, "above_doses"), (1, 2, "below_doses"), (1e9, 2, "flat")]
)
def test_a_curve_that_the_doses_do_not_span_gets_a_bound_and_no_ic50(ic50, slope, status, seed):
    fit = fit_dose_response(assay(ic50, slope=slope, scatter=0.03, seed=seed))
    assert (fit.status, fit.ic50, fit.ic90) == (status, None, None)
    assert fit.ci95 == ((None, 3.125) if ic50 == 1 else (400, None))


def test_a_drug_that_helps_the_parasite_gets_no_ic50():
    shares = np.where(DOSES > 30, 0.05, 0.03)
    assert fit_dose_response(counted(DOSES, shares, 7000, np.random.default_rng(0))).status == "flat"


def test_an_ic50_near_the_highest_dose_does_not_read_low():
    found = [fit_dose_response(assay(300, seed=seed)) for seed in range(10)]
    assert np.median([fit.ic50 for fit in found]) == pytest.approx(300, rel=0.08)
    assert all(fit.ic90 is None for fit in found)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_between_two_doses_gives_their_middle_and_no_slope(seed):
    fit = fit_dose_response(assay(30, slope=100, seed=seed))
    assert (fit.status, fit.slope, fit.ic90) == ("step", None, None)
    assert fit.ic50 == pytest.approx((25 * 50) ** 0.5) and 20 < fit.ci95[0] <= 25 and fit.ci95[1] == 50


def test_a_wide_interval_is_called_imprecise():
    fits = [fit_dose_response(assay(30, slope=0.7, scatter=0.3, seed=seed)) for seed in range(8)]
    wide = [fit.ci95[1] >= 3 * fit.ci95[0] for fit in fits]
    assert [fit.status for fit in fits] == ["imprecise" if one else "ok" for one in wide] and sum(wide) > 4


@pytest.mark.parametrize(
    ("controls", "reason"),
    [
        ([], "no drug-free control"),
        ([None, None], "No drug-free control gave a reading"),
        ([Reading(0, (0, 0.05), False)] * 2, "No parasites were detected"),
        ([Reading(0.5, (0.35, 0.7), True)] * 2, "under half as many"),
    ],
)
def test_a_failed_control_gives_no_ic50(controls, reason):
    fit = fit_dose_response([*(Well(0, control) for control in controls), *assay(30)[2:]])
    assert (fit.status, fit.ic50) == ("control_failed", None) and reason in fit.reason


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("undrugged", [2, 7])
def test_a_well_that_missed_its_drug_is_named_and_gives_no_false_bound(undrugged, seed):
    wells = assay(30, seed=seed)
    wells[undrugged] = wells[undrugged]._replace(reading=wells[0].reading)
    fit = fit_dose_response(wells)
    assert (fit.status, fit.ic50, fit.ci95) == ("scattered", None, (None, None))
    assert f"well {undrugged}," in fit.reason


def test_three_doses_are_too_few():
    fit = fit_dose_response(assay(30, doses=np.repeat([0, 10, 30, 90], 3)))
    assert (fit.status, fit.ic50) == ("too_few_doses", None)
