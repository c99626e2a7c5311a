"""Which crops train, validate and test. No patient is ever on both sides."""

import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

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
    rows, splits = np.arange(len(truth)), []
    for test in (
        [held_out(rows, truth, patients, recipe.test_share, seed)]
        if folds == 1
        else _folds(rows, truth, patients, folds, seed)
    ):
        rest = np.setdiff1d(rows, test)
        # Without early stopping, a fold's validation only draws the curves and need not cost any patients.
        validation = test
        if folds == 1 or recipe.patience:
            validation = held_out(
                rest, truth, patients, recipe.validation_share / (1 - recipe.test_share), seed
            )
        splits.append(Split(np.setdiff1d(rest, validation), validation, test))

    tested = np.concatenate([split.test for split in splits])
    for part in [tested, *(split.train for split in splits)]:
        if missing := set(range(len(recipe.labels))) - set(truth[part]):
            raise SettingError(
                f"Too few patients have {recipe.labels[min(missing)]} crops to both train and test on them."
            )
    if recipe.undersample:
        random = np.random.default_rng(seed)
        return [
            Split(_undersampled(split.train, truth, random), split.validation, split.test) for split in splits
        ]
    return splits


def held_out(
    rows: np.ndarray, truth: np.ndarray, patients: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """About this share of the rows, as whole patients, and at least one of them."""
    fraction = Fraction(share).limit_denominator(20)
    folds = _folds(rows, truth, patients, min(fraction.denominator, len(set(patients[rows]))), seed)
    # The largest patients are dealt first, so the seed must also choose among the folds.
    chosen = np.random.default_rng(seed).permutation(len(folds))[: max(1, round(share * len(folds)))]
    return np.sort(np.concatenate([folds[number] for number in chosen]))


def _folds(
    rows: np.ndarray, truth: np.ndarray, patients: np.ndarray, count: int, seed: int
) -> list[np.ndarray]:
    count = min(count, np.unique(truth[rows], return_counts=True)[1].max())
    if count < 2:
        raise SettingError("There are too few crops to split them by patient.")
    dealer = StratifiedGroupKFold(count, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a label rarer than the folds
        return [rows[test] for _, test in dealer.split(rows, truth[rows], patients[rows]) if len(test)]


def _undersampled(rows: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    counts = np.bincount(truth[rows])
    kept = [
        random.choice(rows[truth[rows] == label], counts.min(), replace=False) for label in range(len(counts))
    ]
    return np.sort(np.concatenate(kept))
