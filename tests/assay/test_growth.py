import numpy as np
import pytest
from scipy.stats import beta

from lidhm.assay.growth import TimePoint, growth
from lidhm.assay.reading import Reading


def point(hours, pct, **more):
    reading = Reading(pct, (0.9 * pct, 1.1 * pct), True) if pct else Reading(0, (0, 0.05), False)
    return TimePoint(hours, reading, **more)


def test_a_synchronous_culture_is_compared_only_a_whole_cycle_apart():
    found = growth("A", [point(72, 0.5), point(0, 1), point(24, 0.1), point(48, 5)])
    assert [cycle[:3] for cycle in found.cycles] == [(0, 48, pytest.approx(5)), (24, 72, pytest.approx(5))]
    assert found.overall.factor == pytest.approx(5)
    assert found.cycles[0].ci95[0] < found.overall.ci95[0] < 5 < found.overall.ci95[1]


@pytest.mark.parametrize("hours", [44, 52, 96])
def test_the_factor_is_for_48_hours(hours):
    assert growth(
        "A", [point(0, 0.1), point(hours, 0.1 * 4 ** (hours / 48))]
    ).overall.factor == pytest.approx(4)


def test_cycles_that_disagree_get_no_mean():
    found = growth("A", [point(0, 1), point(48, 5), point(96, 2.5)])
    assert found.overall is None and len(found.cycles) == 2 and "from 0.5 to 5 times" in found.reason


def test_a_split_is_allowed_for():
    found = growth("A", [point(0, 1), point(48, 5, split_factor=10), point(96, 2.5)])
    assert [cycle.factor for cycle in found.cycles] == pytest.approx([5, 5])


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        ([point(0, 1), point(24, 0.2)], "a whole cycle apart"),
        ([point(0, 1), TimePoint(48, None)], "a whole cycle apart"),
        ([point(0, 0), point(48, 1)], "detected in both"),
        ([], "a whole cycle apart"),
    ],
)
def test_readings_that_allow_no_factor_get_a_reason(points, reason):
    found = growth("A", points)
    assert found.overall is None and not found.cycles and reason in found.reason


def test_replicates_that_disagree_widen_the_interval():
    close, apart = (growth("A", [point(0, 1), point(48, 4 - d), point(48, 4 + d)]).overall for d in (0, 1))
    assert close.factor == pytest.approx(apart.factor) == 4
    assert apart.ci95[0] < close.ci95[0] < close.ci95[1] < apart.ci95[1]


def test_the_interval_holds_the_truth_95_times_in_100():
    hours = np.arange(0, 97, 24)
    shares = 0.002 * 4 ** (hours / 48) * np.where(hours % 48, 0.6, 1)
    counts = np.random.default_rng(0).binomial(10_000, shares, (500, 5))
    lows, highs = (100 * beta.ppf(level, counts + 0.5, 10_000.5 - counts) for level in (0.025, 0.975))
    held = []
    for run in zip(counts / 100, lows, highs, strict=True):
        points = [TimePoint(h, Reading(x, (a, b), True)) for h, x, a, b in zip(hours, *run, strict=True)]
        low, high = growth("A", points).overall.ci95
        held.append(low <= 4 <= high)
    assert 0.92 <= np.mean(held) <= 0.98
