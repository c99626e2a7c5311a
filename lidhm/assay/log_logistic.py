"""The four-parameter log-logistic curve, fitted by weighted least squares.

    response = bottom + (top − bottom) / (1 + (dose / IC50)^slope),    0 ≤ bottom ≤ top

Top and bottom enter linearly, so they have a closed form for each IC50 and slope (variable projection).
A grid of those two finds the best valley without a first guess, and is also the IC50's profile.
"""

from typing import NamedTuple

import numpy as np

SLOPES = (0.3, 20.0)
"""At the steepest, a twofold step in dose takes the response from 99.9% to 0.1%."""

_BEYOND = 30.0  # the grid reaches this many times past the doses
_IC50_STEPS, _SLOPE_STEPS = 500, 40


class LogLogistic(NamedTuple):
    """A falling curve. The IC50 is the dose half-way between its top and its bottom."""

    ic50: float
    slope: float
    top: float
    bottom: float

    def at(self, doses: np.ndarray | float) -> np.ndarray:
        return self.bottom + (self.top - self.bottom) * surviving(doses, self.ic50, self.slope)

    @property
    def ic90(self) -> float:
        return float(self.ic50 * 9 ** (1 / self.slope))


def surviving(doses: np.ndarray | float, ic50: np.ndarray | float, slope: np.ndarray | float) -> np.ndarray:
    """The share of the way from bottom to top. A dose of 0 gives 1, with no logarithm taken."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.divide(doses, ic50) ** slope)


class Fitter:
    """Fits one set of points under any weights, which are the inverses of their variances."""

    def __init__(self, doses: np.ndarray, responses: np.ndarray) -> None:
        self._doses, self._responses = doses, responses
        levels, self._level_of = np.unique(doses, return_inverse=True)
        self._ic50s = np.geomspace(levels[levels > 0][0] / _BEYOND, levels[-1] * _BEYOND, _IC50_STEPS)
        self._slopes = np.geomspace(*SLOPES, _SLOPE_STEPS)
        self._shares = surviving(levels, self._ic50s[:, None, None], self._slopes[:, None])
        self._squares = self._shares**2

    def rough(self, weights: np.ndarray, free_bottom: bool = True) -> LogLogistic:
        """The best curve on the grid."""
        misfits, tops, bottoms = self._surface(weights, free_bottom)
        best = np.unravel_index(misfits.argmin(), misfits.shape)
        values = (self._ic50s[best[0]], self._slopes[best[1]], tops[best], bottoms[best])
        return LogLogistic(*map(float, values))

    def fit(self, weights: np.ndarray, free_bottom: bool = True) -> LogLogistic:
        """The best curve, or the best whose bottom is 0."""
        from scipy.optimize import least_squares

        def curve(values: np.ndarray) -> LogLogistic:
            log_ic50, log_slope, span, bottom = [*values.tolist(), 0.0][:4]
            return LogLogistic(float(np.exp(log_ic50)), float(np.exp(log_slope)), bottom + span, bottom)

        start, roots, free = self.rough(weights, free_bottom), np.sqrt(weights), 4 if free_bottom else 3
        least = (np.log(self._ic50s[0]), np.log(SLOPES[0]), 0, 0)
        most = (np.log(self._ic50s[-1]), np.log(SLOPES[1]), np.inf, np.inf)
        first = (np.log(start.ic50), np.log(start.slope), start.top - start.bottom, start.bottom)
        found = least_squares(
            lambda values: roots * (curve(values).at(self._doses) - self._responses),
            np.clip(first, least, most)[:free],
            bounds=(least[:free], most[:free]),
            x_scale=(1, 1, start.top or 1, start.top or 1)[:free],
        )
        return curve(found.x)

    def misfit(self, curve: LogLogistic, weights: np.ndarray) -> float:
        """The weighted sum of squares."""
        return float(weights @ (curve.at(self._doses) - self._responses) ** 2)

    def step_misfit(self, dose: float, weights: np.ndarray) -> float:
        """The misfit of one level below this dose and another from it on."""
        side = (self._doses >= dose).astype(int)
        levels = np.bincount(side, weights * self._responses) / np.bincount(side, weights)
        return float(weights @ (levels[side] - self._responses) ** 2)

    def profile_interval(
        self, weights: np.ndarray, allowance: float, best: LogLogistic | None = None
    ) -> tuple[float, float]:
        """The least and greatest IC50 whose misfit is within `allowance` of the best; 0 or inf if open.

        Without `best`, the bottom is held at 0, so that the IC50 is the dose that halves the response.
        """
        ic50s, profile = self._ic50s, self._surface(weights, free_bottom=best is not None)[0].min(axis=1)
        if best:  # a very precise assay's whole interval can lie between two points of the grid
            at = np.searchsorted(ic50s, best.ic50)
            ic50s = np.insert(ic50s, at, best.ic50)
            profile = np.insert(profile, at, self.misfit(best, weights))
        distance, limit = np.sqrt(profile - profile.min()), np.sqrt(allowance)
        first, last = np.flatnonzero(distance <= limit)[[0, -1]]

        def crossing(inside: int, outside: int) -> float:
            both = [inside, outside]
            return float(np.exp(np.interp(limit, distance[both], np.log(ic50s[both]))))

        return (
            crossing(first, first - 1) if first > 0 else 0.0,
            crossing(last, last + 1) if last < len(ic50s) - 1 else np.inf,
        )

    def _surface(self, weights: np.ndarray, free_bottom: bool) -> tuple[np.ndarray, ...]:
        """Misfit, top and bottom at each point of the grid, by weighted regression on the shares."""
        w, wy = (np.bincount(self._level_of, values) for values in (weights, weights * self._responses))
        total, y, x, xx, xy = w.sum(), wy.sum(), self._shares @ w, self._squares @ w, self._shares @ wy
        span, bottom = xy / np.maximum(xx, 1e-300), np.zeros_like(x)
        if free_bottom:
            rise = np.maximum((xy - x * y / total) / np.maximum(xx - x * x / total, 1e-12 * total), 0)
            floor = (y - rise * x) / total
            span, bottom = np.where(floor >= 0, rise, span), np.maximum(floor, 0)
        return weights @ self._responses**2 - span * xy - bottom * y, bottom + span, bottom
