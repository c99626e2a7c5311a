"""The kinds of object that the count model tells apart.

Infected cells are of several kinds so that a sample may have its own mix of faint and plain ones. Single
cells cannot be told apart that well, so no result names a cell's stage.
"""

from typing import Literal

import numpy as np

Role = Literal["disc", "odd", "infected", "large", "debris"]

KINDS: dict[str, tuple[Role, float]] = {
    "healthy": ("disc", 0.93),
    "irregular": ("disc", 0.005),
    "small": ("disc", 0.004),
    "lumpy": ("disc", 0.001),  # lopsided, but of full mass
    "tilted": ("odd", 0.008),  # or cupped, or on its edge
    "crenated": ("odd", 0.003),
    "elongated": ("odd", 0.0002),
    "faint": ("infected", 0.02),  # measured early trophozoites
    "lopsided": ("infected", 0.02),  # measured late trophozoites and schizonts
    "half_round": ("infected", 0.002),  # imagined, as the next three are
    "round": ("infected", 0.002),
    "half_heavy": ("infected", 0.00005),
    "heavy": ("infected", 0.0001),
    "white": ("large", 0.002),
    "doublet": ("large", 0.01),
    "debris": ("debris", 0.002),
}
"""Each kind's role, and the least share that it is given when single cells are labelled."""

HEAVY = ("half_heavy", "heavy")
IMAGINED = ("half_round", "round", *HEAVY)
UNEVEN = ("irregular", "small", "lumpy")

NAMES = tuple(KINDS)
ROLES = np.array([role for role, _ in KINDS.values()])
LEAST_SHARES = np.array([share for _, share in KINDS.values()])
