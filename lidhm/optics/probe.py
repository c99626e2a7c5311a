"""A small part of a frame, on which depths are tried."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics import sharpness
from lidhm.optics.beam import Beam
from lidhm.optics.grid import Grid
from lidhm.optics.refine import refine
from lidhm.optics.results import Polarity
from lidhm.optics.tiles import in_parallel

_LONGEST_WALK = 12  # steps downhill from a proposed depth


@dataclass(frozen=True)
class Probe:
    grid: Grid
    settings: Settings

    def scan(self, depths_um: np.ndarray, metrics: sharpness.Metrics) -> dict[str, np.ndarray]:
        """Each metric at each depth."""

        def scores(depth_um: float) -> list[float]:
            scattered = self._scattered(depth_um)
            return [metric(scattered) for metric in metrics.values()]

        return dict(zip(metrics, np.array(list(in_parallel(scores, depths_um))).T, strict=True))

    def fit(self, depth_um: float, polarity: Polarity, share: float | None = None) -> tuple[float, float]:
        """The share of the contrast that a sparse field leaves, and the share of the area that it takes."""
        refined, seen = refine(self.grid, Beam.at(depth_um, self.settings), polarity, share), self.grid.seen
        misfit = refined.unexplained[seen].std() / refined.fringes[seen].std()
        return float(misfit), float(refined.support[seen].mean())

    def sharpest(self, start_um: float) -> float | None:
        """The nearest peak of Tenengrad. It is close to a Gaussian, so its logarithm is a parabola."""
        step_um = 0.4 * Beam.at(start_um, self.settings).depth_of_focus_um
        return _descend(
            lambda z: -math.log(sharpness.tenengrad(self._scattered(z)) + 1e-30), start_um, step_um
        )

    def best_fitting(self, start_um: float, polarity: Polarity) -> float | None:
        """A larger support fits anything better, so depths are compared at one size of support."""
        step_um = max(2.0, Beam.at(start_um, self.settings).depth_of_focus_um)
        for _ in range(3):
            share = self.fit(start_um, polarity)[1]
            depth_um = _descend(lambda z, share=share: self.fit(z, polarity, share)[0], start_um, step_um)
            if depth_um is None or abs(depth_um - start_um) < step_um:
                break
            start_um = depth_um
        return depth_um

    def _scattered(self, depth_um: float) -> np.ndarray:
        return self.grid.back_propagate(Beam.at(depth_um, self.settings)).values[self.grid.seen]


def _descend(cost: Callable[..., float], start_um: float, step_um: float) -> float | None:
    """Walk downhill until a minimum is bracketed, and return the vertex of the parabola through it."""
    at = functools.cache(lambda steps: cost(max(start_um + steps * step_um, 1.0)))
    here = 0
    while abs(here) <= _LONGEST_WALK:
        before, middle, after = at(here - 1), at(here), at(here + 1)
        if middle < before and middle <= after:
            return start_um + step_um * (here + 0.5 * (before - after) / (before - 2 * middle + after))
        here += 1 if after < before else -1
        if before == middle == after:
            break
    return None
