"""How much a culture multiplies in one 48-hour cycle.

Rings are unseen, so the count of a synchronous culture rises and falls within a cycle. Only readings a
whole number of cycles apart see the same stages, and only those are compared.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lidhm.assay.reading import Z95, Reading

CYCLE_HOURS = 48.0
SLACK_HOURS = 6.0
MOST_CYCLES_APART = 2  # any line's own cycle drifts out of step with 48 hours
_MOST_DISAGREEMENT = 2.0  # between cycles, beyond their intervals, for their mean to stand for them


class TimePoint(NamedTuple):
    """One sample of a culture."""

    hours: float  # from any origin
    reading: Reading | None  # None: withheld or unusable
    sample: str = ""
    split_factor: float = 1.0  # the culture was diluted by this just after the sample was taken


class Multiplication(NamedTuple):
    """The factor by which parasitemia grows in 48 hours, between two times."""

    from_hours: float
    to_hours: float
    factor: float
    ci95: tuple[float, float]


class Growth(NamedTuple):
    """One culture over time."""

    culture: str
    points: tuple[TimePoint, ...]  # in order of time
    cycles: tuple[Multiplication, ...]  # each pair of readings that can be compared
    overall: Multiplication | None
    reason: str  # why there is no `overall`

    @property
    def left_out(self) -> list[str]:
        """The samples that gave no reading."""
        return [point.sample for point in self.points if point.reading is None]


def growth(culture: str, points: Iterable[TimePoint]) -> Growth:
    """A culture's multiplication for each 48 hours. Points with one time are replicates."""
    ordered = tuple(sorted(points, key=lambda point: point.hours))
    replicates, splits = defaultdict[float, list[Reading]](list), defaultdict[float, float](lambda: 1.0)
    for point in ordered:
        splits[point.hours] = max(splits[point.hours], point.split_factor)
        if point.reading:
            replicates[point.hours].append(point.reading)
    means = {hours: _mean(readings) for hours, readings in replicates.items()}
    seen = {hours: mean for hours, mean in means.items() if mean.detected and mean.ci95_pct[0] > 0}
    if not (pairs := _pairs(list(seen))):
        apart = f"{CYCLE_HOURS - SLACK_HOURS:g} to {CYCLE_HOURS + SLACK_HOURS:g} hours"
        needed = ", with parasites detected in both" if _pairs(list(means)) else ""
        reason = f"A growth rate needs two readings a whole cycle apart ({apart}){needed}."
        return Growth(culture, ordered, (), None, reason)
    cycles = tuple(_multiplication([pair], seen, splits) for pair in pairs)
    if max(cycle.ci95[0] for cycle in cycles) > _MOST_DISAGREEMENT * min(cycle.ci95[1] for cycle in cycles):
        least, most = (f"{float(f'{pick(cycle.factor for cycle in cycles):.2g}'):g}" for pick in (min, max))
        reason = (
            f"No one growth rate fits: the culture multiplied from {least} to {most} times in 48 hours. "
            "Was it diluted in between?"
        )
        return Growth(culture, ordered, cycles, None, reason)
    return Growth(culture, ordered, cycles, _multiplication(pairs, seen, splits), "")


def _mean(readings: Sequence[Reading]) -> Reading:
    """Replicates as one reading, whose interval also allows for how much they differ."""
    values, count = [reading.parasitemia_pct for reading in readings], len(readings)
    mean = statistics.fmean(values)
    scatter = Z95 * statistics.stdev(values) / math.sqrt(count) if count > 1 else 0.0
    below, above = (
        max(scatter, math.hypot(*(one.ci95_pct[end] - one.parasitemia_pct for one in readings)) / count)
        for end in (0, 1)
    )
    return Reading(mean, (max(mean - below, 0.0), mean + above), any(one.detected for one in readings))


def _pairs(times: Sequence[float]) -> list[tuple[float, float]]:
    """Each time with the later one that is nearest to one cycle on, or else to two."""
    pairs = []
    for start in times:
        for cycles in range(1, MOST_CYCLES_APART + 1):
            miss, end = min((abs(time - start - cycles * CYCLE_HOURS), time) for time in times)
            if miss <= SLACK_HOURS:
                pairs.append((start, end))
                break
    return pairs


def _multiplication(
    pairs: Sequence[tuple[float, float]], readings: dict[float, Reading], splits: dict[float, float]
) -> Multiplication:
    """The geometric mean over `pairs`, with the interval of a sum of logarithms (MOVER; Zou and Donner 2008).

    A reading that ends one pair and starts the next cancels, and so adds nothing to the interval.
    """
    per_cycle = CYCLE_HOURS / sum(end - start for start, end in pairs)
    signs, best = defaultdict[float, int](int), 0.0
    for start, end in pairs:
        signs[start] -= 1
        signs[end] += 1
        best += sum(math.log(factor) for hours, factor in splits.items() if start <= hours < end)
    below, above = [], []
    for hours, sign in signs.items():
        value, ends, _ = readings[hours]
        best += sign * math.log(value)
        down, up = sorted(sign * math.log(end / value) for end in ends)
        below.append(down)
        above.append(up)
    factor, low, high = (
        math.exp(per_cycle * log) for log in (best, best - math.hypot(*below), best + math.hypot(*above))
    )
    return Multiplication(min(signs), max(signs), factor, (low, high))
