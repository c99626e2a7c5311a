"""The four networks: what each sees, what it tells apart and how it is trained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lidhm.smear import inputs, patches
from lidhm.smear.kinds import UNINFECTED

Network = Literal["staging", "compact", "binary", "species"]

BINARY_LABELS = ("parasitized", UNINFECTED)
SPECIES_LABELS = ("falciparum", "vivax", UNINFECTED)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    labels: tuple[str, ...]  # uninfected comes last
    prepare: Callable[[np.ndarray], np.ndarray]
    epochs: int
    batch: int
    learning_rate: float
    test_share: float
    validation_share: float
    patience: int | None = None  # stop after this many epochs without a better validation loss
    one_cycle: bool = False
    undersample: bool = False
    flag_from: float = 0.95  # a field is nearly all healthy cells, so a flag needs more than even odds


RECIPES: dict[Network, Recipe] = {
    "staging": Recipe(
        labels=BINARY_LABELS,  # for a crop; in a field it tells `kinds.KINDS` apart
        prepare=patches.of_crop,
        epochs=48,
        batch=48,
        learning_rate=2e-3,
        test_share=0.2,
        validation_share=0,
        flag_from=0.7,
    ),
    "compact": Recipe(
        labels=BINARY_LABELS,
        prepare=inputs.normalised,
        epochs=32,
        batch=64,
        learning_rate=4e-3,
        test_share=0.2,
        validation_share=0.05,
        one_cycle=True,
    ),
    # Uzun Ozsahin et al. 2022, Diagnostics 12:2702
    "binary": Recipe(
        labels=BINARY_LABELS,
        prepare=inputs.resized,
        epochs=50,
        batch=32,
        learning_rate=1e-3,
        test_share=0.3,
        validation_share=0.175,
        patience=5,
    ),
    # Ramos-Briceño et al. 2025, Scientific Reports, doi 10.1038/s41598-025-87979-5
    "species": Recipe(
        labels=SPECIES_LABELS,
        prepare=inputs.seven_channels,
        epochs=20,
        batch=256,
        learning_rate=5e-4,
        test_share=0.1,
        validation_share=0.1,
        undersample=True,
    ),
}
