"""The statistics, against SciPy and against many seeded draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lidhm.counting.evidence import sensitivity
from lidhm.counting.rates import Rate, estimate, excess_p_value

rates = st.integers(1, 50_000).flatmap(lambda n: st.builds(Rate, st.integers(0, n), st.just(n)))


@given(rates, rates)
def test_the_p_value_is_the_beta_binomials_tail(sample, healthy):
    known = stats.betabinom(sample.counted, healthy.flagged + 0.5, healthy.counted - healthy.flagged + 0.5)
    tail = known.pmf(np.arange(sample.flagged, sample.counted + 1)).sum()
    assert excess_p_value(sample, healthy) == pytest.approx(tail, abs=1e-6)


@given(rates, rates, rates.filter(lambda rate: rate.flagged > 0))
def test_any_counts_give_an_ordered_interval_with_room_above_zero(sample, healthy, found):
    figures = estimate(sample, healthy, found)
    low, high = figures.ci95_pct
    assert 0 <= low <= figures.parasitemia_pct <= high <= 100 and high > 0


def test_no_flagged_cell_still_leaves_three_possible():
    figures = estimate(Rate(0, 1000), Rate(20, 1000), Rate(1000, 1000))
    assert not figures.detected and figures.ci95_pct == (0, pytest.approx(0.3))


@pytest.mark.parametrize("truth", [0.0, 0.005, 0.3])
def test_intervals_cover_the_truth_and_healthy_blood_is_rarely_detected(truth):
    random = np.random.default_rng(0)
    runs = [
        estimate(
            Rate(random.binomial(7000, truth * 0.8 + (1 - truth) * 0.002), 7000),
            Rate(random.binomial(3000, 0.002), 3000),
            Rate(random.binomial(200, 0.8), 200),
        )
        for _ in range(200)
    ]
    assert np.mean([run.ci95_pct[0] <= 100 * truth <= run.ci95_pct[1] for run in runs]) >= 0.92
    assert truth > 0 or np.mean([run.detected for run in runs]) <= 0.01


@pytest.mark.parametrize("centre_sd", [0.3, 1.0, 3.0])
def test_the_share_missed_is_read_from_the_scores_that_passed(centre_sd):
    random = np.random.default_rng(0)
    scores = np.r_[random.normal(1.4 * centre_sd, 1.4, 4000), random.exponential(0.3, 100)]
    assert sensitivity(scores[scores > 0], 100).share == pytest.approx(stats.norm.cdf(centre_sd), abs=0.05)
