"""From counts of flagged cells to a status, a parasitemia and its interval."""

import numpy as np
from msgspec import Struct

SIGNIFICANCE = 0.003
"""Stricter than the promised 1 in 100, because healthy people differ by more than counting noise."""

_DRAWS = 20_000


class Rate(Struct, frozen=True):
    """So many flagged of so many counted. Fewer, fractional counts stand for a less certain rate."""

    flagged: float
    counted: float

    @property
    def share(self) -> float:
        return self.flagged / self.counted


class Estimate(Struct, frozen=True):
    """A parasitemia, corrected for false alarms and for misses."""

    detected: bool
    parasitemia_pct: float
    ci95_pct: tuple[float, float]
    p_value: float


def estimate(sample: Rate, false_alarms: Rate, sensitivity: Rate, p_value: float | None = None) -> Estimate:
    """Correct the sample's rate (Rogan and Gladen 1978), carrying all three counts into the interval.

    `p_value` decides detection, where the caller has a sharper test than the excess of these counts.
    """
    random = np.random.default_rng(0)
    seen, false, found = (
        random.beta(rate.flagged + 0.5, rate.counted - rate.flagged + 0.5, _DRAWS)
        for rate in (sample, false_alarms, sensitivity)
    )
    low, high = np.percentile(_corrected_pct(seen, false, found), [2.5, 97.5])
    best = float(_corrected_pct(sample.share, false_alarms.share, sensitivity.share))
    # However many false alarms the donor had, this few cells cannot exclude three unseen ones.
    high = max(high, min(100, 300 / (sample.counted * sensitivity.share)))
    p_value = excess_p_value(sample, false_alarms) if p_value is None else p_value
    detected = p_value < SIGNIFICANCE
    return Estimate(
        detected, best, (min(float(low), best) if detected else 0.0, max(float(high), best)), p_value
    )


def excess_p_value(sample: Rate, healthy: Rate) -> float:
    """The chance of this many flagged cells or more, if the sample's rate were the healthy one.

    The count is beta-binomial, so a small donor makes the test more cautious.
    """
    total = round(sample.counted)
    alarms, quiet = healthy.flagged + 0.5, healthy.counted - healthy.flagged + 0.5
    # Each count's chance follows from the one before. Importing SciPy for this would take far longer.
    count = np.arange(total)
    ratios = (total - count) * (count + alarms) / ((count + 1) * (total - count - 1 + quiet))
    log_chances = np.r_[0, np.cumsum(np.log(ratios))]
    chances = np.exp(log_chances - log_chances.max())
    return float(chances[round(sample.flagged) :].sum() / chances.sum())


def _corrected_pct(
    seen: np.ndarray | float, false: np.ndarray | float, found: np.ndarray | float
) -> np.ndarray:
    return 100 * np.clip((seen - false) / np.maximum(found - false, 1e-9), 0, 1)
