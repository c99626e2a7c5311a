"""The healthy cells of one donor that the shipped kinds would take for infected ones.

The network learnt from a few hundred measured cells, and other blood has shapes at the edge of their range.
"""

import numpy as np
from msgspec import Struct

from lidhm.counting.model import Student, shipped

_LEAST_CELLS = 6
_LEAST_SHARE = 0.0015  # rarer shapes are scattered, and the shipped kinds of odd cell already cover them
_MOST_GROUPS = 12
_MOST_CELLS = 600  # each is compared with every other
_NEAR = 2.0  # standard deviations of the healthy cells
_PRIOR_CELLS, _PRIOR_SPREAD = 8, 0.6  # a group's covariance is shrunk towards this much of the healthy cells'


class Lookalike(Struct, frozen=True):
    kind: Student
    share: float  # of the donor's cells


def lookalikes_among(doubtful: np.ndarray, counted: int) -> tuple[Lookalike, ...]:
    """Groups of like cells, the densest first, from the traits of those that are flagged or nearly."""
    stride = 1 + len(doubtful) // _MOST_CELLS
    doubtful = doubtful[::stride]
    usual = np.array(shipped().kinds[0].covariance)
    white = doubtful @ np.linalg.inv(np.linalg.cholesky(usual)).T
    near = np.linalg.norm(white[:, None] - white, axis=2) < _NEAR
    least = max(_LEAST_CELLS, _LEAST_SHARE * counted / stride)
    found: list[Lookalike] = []
    while len(found) < _MOST_GROUPS and (counts := near.sum(axis=1)).max(initial=0) >= least:
        own = near[counts.argmax()].copy()
        near[own] = near[:, own] = False
        traits = doubtful[own]
        scatter = len(traits) * np.cov(traits.T) + _PRIOR_CELLS * _PRIOR_SPREAD**2 * usual
        covariance = scatter / (len(traits) + _PRIOR_CELLS)
        kind = Student(tuple(traits.mean(axis=0).tolist()), tuple(map(tuple, covariance.tolist())))
        found.append(Lookalike(kind, len(traits) * stride / counted))
    return tuple(found)
