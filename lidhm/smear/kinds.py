"""What the staging network tells apart."""

import numpy as np

STAGES = ("ring", "trophozoite", "schizont", "gametocyte")
INFECTED, UNINFECTED, WHITE_CELL, DEBRIS = "infected", "uninfected", "white cell", "debris"
FOREIGN = "foreign"
"""No part of a stained thin smear."""

KINDS = (*STAGES, WHITE_CELL, DEBRIS, FOREIGN, UNINFECTED)

_FOREIGN_IN_A_SMEAR = 0.05  # its prior odds there, against those in training


def parasite_probability(kinds: np.ndarray, *, in_smear: bool = False) -> np.ndarray:
    """From the network's probabilities. In a smear, an odd object is seldom foreign."""
    discounted = (1 - _FOREIGN_IN_A_SMEAR) * kinds[:, KINDS.index(FOREIGN)] if in_smear else 0
    return (kinds[:, : len(STAGES)].sum(axis=1) / (1 - discounted)).clip(0, 1)
