"""From a profile likelihood to a parasitemia, its interval and whether it is detected."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lidhm.counting.mixture import Profile

INTERVAL_DROP = 1.92
"""Half of χ²₁ at 95%: where the log likelihood has fallen this far, the interval ends (Wilks 1938)."""

DETECTION_DROP = 5.3
"""log 200. The likelihood ratio is its own bound on the chance of a false detection."""

_VERDICTS_AT_ONCE = 1000


class Floor(NamedTuple):
    """The share of uninfected cells that look infected."""

    usual: float = 0.0  # taken off the estimate
    most: float = 0.0  # taken off the lower bound, and what detection must exceed
    hidden: float = (
        0.0  # the other way round: infected cells that may look uninfected, added to the upper bound
    )


@dataclass(frozen=True)
class Parasitemia:
    """Shares, from 0 to 1."""

    detected: bool
    best: float
    low: float
    high: float


def estimate(
    profile: Profile,
    floor: Floor,
    confirmed: np.ndarray | None = None,
    rejected: np.ndarray | None = None,
    model_error: float = 0.0,
) -> Parasitemia:
    """`confirmed` and `rejected` are the likelihoods of those cells of `profile` that a person judged.

    `model_error` is a standard deviation of the log odds, for how real cells differ from those taught.
    The upper bound takes no floor off, since a sample may have none.
    """
    verdicts = [
        np.zeros((0, len(profile.chosen))) if rows is None else rows for rows in (confirmed, rejected)
    ]
    curves = [_curve(profile, share, *verdicts) for share in (floor.most, floor.usual, 0.0)]
    cautious, usual, bare = curves
    detected = bool(len(verdicts[0]) or cautious.drop[0] > DETECTION_DROP)
    best, low, high = usual.peak(), cautious.bounds()[0] if detected else 0.0, bare.bounds()[1]
    low, high = min(low, best), min(max(high, best) + floor.hidden, 1.0)
    return Parasitemia(detected, best, _widened(low, best, -model_error), _widened(high, best, model_error))


class _Curve(NamedTuple):
    shares: np.ndarray  # the parasitemia, from 0
    drop: np.ndarray  # of the log likelihood, from its greatest

    def peak(self) -> float:
        """Where the slope passes through zero."""
        top = int(self.drop.argmin())
        if top in (0, len(self.drop) - 1):
            return round(float(self.shares[top]))
        shares, drop = self.shares[top - 1 : top + 2], self.drop[top - 1 : top + 2]
        return float(np.interp(0, np.diff(drop) / np.diff(shares), (shares[1:] + shares[:-1]) / 2))

    def bounds(self) -> tuple[float, float]:
        inside = np.flatnonzero(self.drop <= INTERVAL_DROP)

        def end(last: int, beyond: int, limit: float) -> float:
            pair = [last, beyond]
            ended = 0 <= beyond < len(self.drop)
            return float(np.interp(INTERVAL_DROP, self.drop[pair], self.shares[pair])) if ended else limit

        return end(inside[0], inside[0] - 1, 0.0), end(inside[-1], inside[-1] + 1, 1.0)


def _curve(profile: Profile, floor: float, confirmed: np.ndarray, rejected: np.ndarray) -> _Curve:
    """The likelihood of the parasitemia π, where θ = π + (1 − π) floor.

    A verdict multiplies it by the probability of that verdict. That rises with π for a confirmed cell and
    falls for a rejected one, so each moves the estimate and both bounds one way only.
    """
    first = int(np.searchsorted(profile.theta, floor))
    theta = profile.theta[first:]
    shares = (theta - theta[0]) / (1 - theta[0])
    log_likelihood = profile.log_likelihood[first:].copy()
    for rows, agrees in (confirmed, True), (rejected, False):
        for start in range(0, len(rows), _VERDICTS_AT_ONCE):
            looks = profile.chosen_probability(rows[start : start + _VERDICTS_AT_ONCE])[:, first:]
            infected = looks * (shares / theta)
            log_likelihood += np.log(np.maximum(infected if agrees else 1 - infected, 1e-300)).sum(axis=0)
    return _Curve(shares, log_likelihood.max() - log_likelihood)


def _widened(bound: float, best: float, error: float) -> float:
    """Add the model's own error in quadrature on the log odds, to the side that its sign gives."""
    if not error or not (0 < bound < 1 and 0 < best < 1):
        return bound
    far, centre = (np.log(share / (1 - share)) for share in (bound, best))
    return float(1 / (1 + np.exp(-centre - np.copysign(np.hypot(far - centre, 1.96 * error), error))))
