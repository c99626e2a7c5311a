"""Describing a laboratory's own infected cells as further kinds of the count model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidhm.calibration.donor import stored_cells
from lidhm.core.errors import CalibrationError
from lidhm.core.quality import Check
from lidhm.counting import features, kinds
from lidhm.counting.centring import LEAST_HEALTHY_CELLS, LEAST_HEALTHY_SHARE
from lidhm.counting.donor import Donor
from lidhm.counting.model import Student, shipped

LEAST_INFECTED = 60

_LEAST_FOR_A_KIND = 25
_LEAST_ENRICHED = 0.3
_FLAG_RATIO = 50  # of the densities, taught kinds over uninfected ones
_LEAST_SENSITIVITY, _MOST_FALSE_ALARMS = 0.5, 0.01


@dataclass(frozen=True)
class Examples:
    """One sample's cells, as traits measured from its own healthy ones."""

    infected: np.ndarray
    healthy: np.ndarray


def labelled(traits: np.ndarray, truth: np.ndarray, donor: Donor) -> Examples:
    """`truth` holds "infected", "uninfected" or "" for each row. Unlabelled rows help to find the centre."""
    traits = _centred(traits, truth != "infected", donor)
    return Examples(traits[truth == "infected"], traits[truth == "uninfected"])


def pseudo_labelled(traits: np.ndarray, donor: Donor) -> Examples:
    """Take every cell of an enriched culture as infected that is not most like a disc, a clump or debris."""
    traits = _centred(traits, np.ones(len(traits), bool), donor)
    infected = np.isin(_nearest_role(traits), ("infected", "odd"))
    if infected.sum() < _LEAST_ENRICHED * len(traits):
        raise CalibrationError(
            f"Only {infected.sum():,} of the culture's {len(traits):,} cells differ from the healthy sample. "
            "Enrich it further, or label its cells."
        )
    return Examples(traits[infected], traits[:0])


def teach(samples: Sequence[Examples], donor: Donor) -> tuple[list[Student], Check]:
    """Kinds fitted to all of the samples, and their own accuracy on each when that one is left out."""
    if (count := sum(len(sample.infected) for sample in samples)) < LEAST_INFECTED:
        raise CalibrationError(f"Training needs {LEAST_INFECTED} infected cells or more, and has {count}.")
    width = min(sample.infected.shape[1] for sample in samples)
    folds = [sample.infected[:, :width] for sample in samples if len(sample.infected)]
    several = len(folds) > 1 and count - max(map(len, folds)) >= _LEAST_FOR_A_KIND
    folds = folds if several else [np.vstack(folds)[start::2] for start in (0, 1)]
    found = [_flagged(fold, _kinds(np.vstack(folds[:n] + folds[n + 1 :]))) for n, fold in enumerate(folds)]

    taught = _kinds(np.vstack(folds))
    donors = features.vectors(stored_cells(donor), features.TRAITS) - donor.centre[: len(features.TRAITS)]
    healthy = np.vstack([each[:, :width] for each in (donors, *(sample.healthy for sample in samples))])
    return taught, _accuracy(np.concatenate(found), _flagged(healthy, taught), several)


def _centred(traits: np.ndarray, may_be_healthy: np.ndarray, donor: Donor) -> np.ndarray:
    """Measured from the sample's healthy cells, or from the donor's if it has too few."""
    traits = traits - donor.centre[: traits.shape[1]]
    healthy = traits[may_be_healthy & (_nearest_role(traits) == "disc")]
    enough = len(healthy) >= max(LEAST_HEALTHY_CELLS, 2 * LEAST_HEALTHY_SHARE * len(traits))
    return traits - np.median(healthy, axis=0) if enough else traits


def _nearest_role(traits: np.ndarray) -> np.ndarray:
    return kinds.ROLES[shipped().densities(traits).argmax(axis=1)]


def _kinds(infected: np.ndarray) -> list[Student]:
    """Cells that scatter less than healthy ones are one kind, and the rest another, if both are many."""
    groups = [infected[infected[:, 0] < 0], infected[infected[:, 0] >= 0]]
    both = min(map(len, groups)) >= max(_LEAST_FOR_A_KIND, 0.2 * len(infected))
    return [Student.of(group) for group in (groups if both else [infected])]


def _flagged(traits: np.ndarray, taught: Sequence[Student]) -> np.ndarray:
    uninfected = shipped().densities(traits) @ (kinds.LEAST_SHARES * (kinds.ROLES != "infected"))
    return np.mean([kind.density(traits) for kind in taught], axis=0) > _FLAG_RATIO * uninfected


def _accuracy(found: np.ndarray, alarms: np.ndarray, on_samples: bool) -> Check:
    return Check(
        "Accuracy on samples left out" if on_samples else "Accuracy on cells left out of the one sample",
        bool(found.mean() >= _LEAST_SENSITIVITY and alarms.mean() <= _MOST_FALSE_ALARMS),
        f"the taught kinds alone flag {found.mean():.1%} of {len(found):,} infected and {alarms.mean():.2%} "
        f"of {len(alarms):,} healthy cells",
        f"at least {_LEAST_SENSITIVITY:.0%} and at most {_MOST_FALSE_ALARMS:.0%}",
        f"On cells left out, it flags {found.mean():.0%} of the infected and {alarms.mean():.1%} "
        "of the healthy. Check the labels, and leave ring stages out of them.",
    )
