"""The count model's statistics, against closed forms and many seeded draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from lidhm.counting.mixture import fit_shares, profile
from lidhm.counting.parasitemia import Floor, estimate

# Healthy, faint, plain and odd cells, as normal clouds of unit spread.
CENTRES = np.array([[0, 0], [3, 0], [6, 1], [4, 2.5]])
INFECTED = np.array([False, True, True, False])


def drawn(count, share, seed=0, odd=0.02):
    random = np.random.default_rng(seed)
    kinds = random.choice(4, count, p=[(1 - share) * (1 - odd), share / 2, share / 2, (1 - share) * odd])
    points = CENTRES[kinds] + random.standard_normal((count, 2))
    likelihoods = np.exp(-0.5 * ((points[:, None] - CENTRES) ** 2).sum(axis=2))
    return np.maximum(likelihoods / likelihoods.max(axis=1, keepdims=True), 2e-5)


@pytest.mark.parametrize("share", [0.01, 0.3, 0.99])
def test_the_shares_are_those_that_a_general_optimiser_finds(share):
    likelihoods = drawn(3000, share)
    best = optimize.minimize(
        lambda x: -np.log(likelihoods @ np.exp(x) / np.exp(x).sum()).sum(), np.zeros(4)
    ).x
    assert fit_shares(likelihoods) == pytest.approx(np.exp(best) / np.exp(best).sum(), abs=3e-4)


@pytest.mark.parametrize(
    ("infected", "count"), [(0, 1000), (12, 1000), (500, 1000), (1000, 1000), (9, 200_000)]
)
def test_with_no_doubt_the_interval_is_the_binomials(infected, count):
    likelihoods = np.where((np.arange(count) < infected)[:, None], [1e-12, 1], [1, 1e-12])
    found = estimate(profile(likelihoods, np.array([False, True])), Floor())
    assert found.best == pytest.approx(infected / count, rel=0.005, abs=1e-7) and found.detected == (
        infected > 0
    )
    for bound in {found.low, found.high} - {0, 1}:
        drop = stats.binom.logpmf(infected, count, infected / count) - stats.binom.logpmf(
            infected, count, bound
        )
        assert drop == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, abs=0.05)
    assert found.low <= infected / count <= found.high and found.low < found.high


@pytest.mark.parametrize("share", [0.0, 0.004, 0.3, 0.99])
def test_intervals_cover_the_truth_and_healthy_blood_is_not_detected(share):
    runs = [estimate(profile(drawn(1500, share, seed), INFECTED), Floor(0, 0.0006)) for seed in range(60)]
    assert np.mean([run.low <= share <= run.high for run in runs]) >= 0.9
    assert share > 0 or not any(run.detected for run in runs)


def test_a_floor_is_taken_off_the_estimate_but_never_off_the_upper_bound():
    fitted = profile(drawn(20_000, 0.01), INFECTED)
    bare, floored = estimate(fitted, Floor()), estimate(fitted, Floor(0.004, 0.012))
    assert bare.detected and not floored.detected
    assert floored.best == pytest.approx(bare.best - 0.004, abs=2e-4) and floored.high == bare.high


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    share=st.sampled_from([0, 0.003, 0.05, 0.6, 1]),
    floor=st.sampled_from([Floor(), Floor(0.001, 0.004), Floor(0.02, 0.05, 0.01)]),
    verdicts=st.dictionaries(st.integers(0, 59), st.booleans(), min_size=1, max_size=12),
)
def test_confirming_never_lowers_the_count_and_rejecting_never_raises_it(share, floor, verdicts):
    likelihoods = drawn(800, share, odd=0.05)
    fitted, said = profile(likelihoods, INFECTED), {True: [], False: []}
    likeliest = np.argsort(-likelihoods @ INFECTED)
    candidates = np.r_[likeliest[:50], likeliest[-10:]]
    before = estimate(fitted, floor, model_error=0.05)
    for candidate, infected in verdicts.items():
        said[infected].append(candidates[candidate])
        after = estimate(fitted, floor, likelihoods[said[True]], likelihoods[said[False]], 0.05)
        for name in ("detected", "best", "low", "high"):
            assert (getattr(after, name) - getattr(before, name)) * (1 if infected else -1) >= -1e-9, name
        before = after


def test_a_verdict_on_every_cell_leaves_only_the_verdicts():
    likelihoods = drawn(1000, 0.05)
    likeliest = np.argsort(-likelihoods @ INFECTED)
    found = estimate(
        profile(likelihoods, INFECTED), Floor(), likelihoods[likeliest[:20]], likelihoods[likeliest[20:]]
    )
    assert found.best == pytest.approx(0.02, rel=0.1)
