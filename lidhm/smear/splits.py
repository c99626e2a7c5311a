"""Which crops train, validate and test. No patient is ever on both sides."""

from dataclasses import dataclass

import numpy as np

from lidhm.core.errors import SettingError
from lidhm.smear.recipes import Recipe


@dataclass(frozen=True)
class Split:
    """Row numbers."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def by_patient(truth: np.ndarray, patients: np.ndarray, recipe: Recipe, folds: int, seed: int) -> list[Split]:
    """One split in the recipe's shares, or `folds` splits that test each patient once."""
    needed = 3 if folds == 1 else 2 * folds
    if (found := len(set(patients))) < needed:
        raise SettingError(f"This split by patient needs at least {needed} patients, and there are {found}.")
    random = np.random.default_rng(seed)
    rows = np.arange(len(truth))

    def deal(among: np.ndarray, *shares: float) -> list[np.ndarray]:
        return [among[part] for part in _deal(truth[among], patients[among], np.array(shares), random)]

    if folds == 1:
        held = recipe.validation_share, recipe.test_share
        splits = [Split(*deal(rows, 1 - sum(held), *held))]
    else:
        splits = []
        for test in deal(rows, *[1 / folds] * folds):
            rest = np.setdiff1d(rows, test)
            # Without early stopping, validation only draws the curves and need not cost any patients.
            train, validation = deal(rest, 0.75, 0.25) if recipe.patience else (rest, test)
            splits.append(Split(train, validation, test))

    tested = np.concatenate([split.test for split in splits])
    for part in [tested, *(split.train for split in splits)]:
        if missing := set(range(len(recipe.labels))) - set(truth[part]):
            raise SettingError(
                f"Too few patients have {recipe.labels[min(missing)]} crops to both train and test on them."
            )
    if recipe.undersample:
        return [
            Split(_undersampled(split.train, truth, random), split.validation, split.test) for split in splits
        ]
    return splits


def _deal(
    truth: np.ndarray, patients: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    """Give each patient, roughly largest first, to the part that most lacks their labels."""
    patient = np.unique(patients, return_inverse=True)[1]
    holds = np.zeros((patient.max() + 1, truth.max() + 1))
    np.add.at(holds, (patient, truth), 1 / np.bincount(truth)[truth])
    filled = np.zeros((len(shares), holds.shape[1]))
    part_of = np.empty(len(holds), int)
    order = np.argsort(-holds.sum(axis=1) * random.uniform(0.5, 1.5, len(holds)))
    for left, who in zip(range(len(order), 0, -1), order, strict=True):
        fullness = (filled + holds[who] / 2) @ holds[who] / shares
        empty = ~filled.any(axis=1)
        if left <= empty.sum():
            fullness[~empty] = np.inf
        part_of[who] = fullness.argmin()
        filled[part_of[who]] += holds[who]
    return [np.flatnonzero(part_of[patient] == part) for part in range(len(shares))]


def _undersampled(rows: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    counts = np.bincount(truth[rows])
    kept = [
        random.choice(rows[truth[rows] == label], counts.min(), replace=False) for label in range(len(counts))
    ]
    return np.sort(np.concatenate(kept))
