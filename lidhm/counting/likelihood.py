"""Each cell's likelihood under each kind: the shipped ones, then any that a laboratory taught."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidhm.counting import features, kinds
from lidhm.counting.lookalikes import Lookalike
from lidhm.counting.model import LEAST_LIKELIHOOD, Student, shipped

UNKNOWN_DISTANCE = 9.0
"""From the nearest kind. Under 1 in 1,000 simulated cells lie further."""


@dataclass(frozen=True)
class Kinds:
    taught: Sequence[Student] = ()
    lookalikes: Sequence[Lookalike] = ()

    @property
    def roles(self) -> np.ndarray:
        return np.array([*kinds.ROLES, *["infected"] * len(self.taught)])

    @property
    def least_shares(self) -> np.ndarray:
        return np.array([*kinds.LEAST_SHARES, *[kinds.KINDS["lopsided"][1]] * len(self.taught)])

    def likelihoods(self, points: np.ndarray, centre: np.ndarray, *, borrowed: bool) -> np.ndarray:
        """(cells, kinds). A taught kind's density over the others' puts it on the network's scale."""
        inputs = features.inputs(points, centre, borrowed=borrowed)
        columns = [known := shipped().likelihoods(inputs).astype(float)]

        @functools.cache
        def scale(count: int) -> tuple[np.ndarray, np.ndarray]:
            return known.sum(axis=1), shipped().densities(inputs[:, :count]).sum(axis=1)

        def likelihood(kind: Student) -> np.ndarray:
            total, density = scale(count := len(kind.centre))
            ratio = kind.density(inputs[:, :count]) / density
            return total * ratio.clip(LEAST_LIKELIHOOD, 1 / LEAST_LIKELIHOOD)

        columns += map(likelihood, self.taught)
        # At the donor's share and no more, so that they can never absorb an infection.
        known[:, 0] += sum(one.share * likelihood(one.kind) for one in self.lookalikes)
        return np.column_stack(columns)

    def unknown(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Which cells are like no kind. A network would give even those to one."""
        far, traits = np.arange(len(points)), features.traits(points, centre)
        for kind in (*shipped().kinds, *self.taught):
            far = far[~(kind.distance(traits[far, : len(kind.centre)]) <= UNKNOWN_DISTANCE)]
        return np.isin(np.arange(len(points)), far)
