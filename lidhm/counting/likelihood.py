"""Each cell's likelihood under each kind: the shipped ones, then any that a laboratory taught."""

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
        known = shipped().likelihoods(inputs).astype(float)
        total = known.sum(axis=1)
        counts = {len(kind.centre) for kind in (*self.taught, *(one.kind for one in self.lookalikes))}
        others = {count: shipped().densities(inputs[:, :count]).sum(axis=1) for count in counts}

        def likelihood(kind: Student) -> np.ndarray:
            ratio = kind.density(inputs[:, : len(kind.centre)]) / others[len(kind.centre)]
            return total * ratio.clip(LEAST_LIKELIHOOD, 1 / LEAST_LIKELIHOOD)

        # At the donor's share and no more, so that they can never absorb an infection.
        known[:, 0] += sum(one.share * likelihood(one.kind) for one in self.lookalikes)
        return np.column_stack([known, *map(likelihood, self.taught)])

    def unknown(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Which cells are like no kind. A network would give even those to one."""
        far, traits = np.arange(len(points)), features.traits(points, centre)
        for kind in (*shipped().kinds, *self.taught):
            far = far[~(kind.distance(traits[far, : len(kind.centre)]) <= UNKNOWN_DISTANCE)]
        return np.isin(np.arange(len(points)), far)
