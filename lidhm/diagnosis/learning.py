"""Fitting the scores to a laboratory's own infected cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from lidhm.calibration.donor import Donor
from lidhm.core.errors import CalibrationError
from lidhm.core.quality import Check
from lidhm.counting.classify import HEAVIEST, THRESHOLD_SD, sort_cells
from lidhm.counting.model import CellModel, Cloud, Kind, Role, fit_direction, vectors, younger
from lidhm.diagnosis.sample_checks import finds_healthy_cells

LEAST_INFECTED = 60
_LEAST_FOR_A_SCORE = 25
_LOOKS_HEALTHY_SD = 2.0
_LEAST_SENSITIVITY, _MOST_FALSE_ALARMS = 0.5, 0.01
_REPLACES: dict[str, Role] = {
    "depleted": "infected",
    "loaded": "round",
}  # the simulated kinds that each score stood on


@dataclass(frozen=True)
class Examples:
    """One sample's cells, as vectors relative to its own healthy ones."""

    infected: np.ndarray
    is_heavy: np.ndarray  # for each infected cell
    healthy: np.ndarray

    def half(self, start: int) -> "Examples":
        return Examples(self.infected[start::2], self.is_heavy[start::2], self.healthy[start::2])


def labelled(cells: np.ndarray, truth: np.ndarray, donor: Donor) -> Examples:
    """`truth` holds "infected", "uninfected" or "" for each row. Unlabelled rows help to find the centre."""
    centre, mass_pg = _own_healthy(cells, donor)
    points = vectors(cells) - centre
    infected = truth == "infected"
    return Examples(points[infected], cells["dry_mass_pg"][infected] > mass_pg, points[truth == "uninfected"])


def pseudo_labelled(cells: np.ndarray, donor: Donor) -> Examples:
    """Take every cell of an enriched culture as infected, then drop those that score like the donor's."""
    healthy = _donor_points(donor)
    centre, mass_pg = _own_healthy(cells, donor)
    cells = cells[(cells["label"] != "excluded") & (cells["dry_mass_pg"] < HEAVIEST * mass_pg)]
    points, infected = vectors(cells) - centre, np.ones(len(cells), bool)
    for _ in range(3):
        if infected.sum() >= _LEAST_FOR_A_SCORE:
            infected = points @ fit_direction(healthy, points[infected]) > _LOOKS_HEALTHY_SD
    if infected.sum() < 0.3 * len(cells):
        raise CalibrationError(
            f"Only {infected.sum():,} of the culture's {len(cells):,} cells differ from the healthy sample. "
            "Enrich it further, or label its cells."
        )
    return Examples(points[infected], cells["dry_mass_pg"][infected] > mass_pg, points[:0])


def learn(samples: Sequence[Examples], donor: Donor, origin: str) -> tuple[CellModel, Check]:
    """The model fitted to all of the samples, and its accuracy on each when that one is left out."""
    if (count := sum(len(sample.infected) for sample in samples)) < LEAST_INFECTED:
        raise CalibrationError(f"Training needs {LEAST_INFECTED} infected cells or more, and has {count}.")
    several = sum(len(sample.infected) > 0 for sample in samples) > 1
    folds = list(samples) if several else [_joined(samples).half(start) for start in (0, 1)]
    donor_parts = np.array_split(_donor_points(donor), len(folds))
    folds = [
        Examples(fold.infected, fold.is_heavy, np.vstack([fold.healthy, part]))
        for fold, part in zip(folds, donor_parts, strict=True)
    ]
    found, alarms = [], []
    for number, fold in enumerate(folds):
        directions = np.array([*_directions(_joined(folds[:number] + folds[number + 1 :])).values()])
        found.append((fold.infected @ directions.T).max(axis=1) > THRESHOLD_SD)
        alarms.append((fold.healthy @ directions.T).max(axis=1) > THRESHOLD_SD)
    return _model(_joined(folds), donor, origin), _accuracy(
        np.concatenate(found), np.concatenate(alarms), several
    )


def _own_healthy(cells: np.ndarray, donor: Donor) -> tuple[np.ndarray, float]:
    """Centre and mass of the sample's healthy cells, or of the donor's if it has too few."""
    for table in (cells, donor.table()):
        if (table["label"] != "excluded").any():
            sorting = sort_cells(table, donor.healthy, donor.model)
            if finds_healthy_cells(sorting, donor).passed:
                break
    return np.array(sorting.healthy.centre), sorting.mass_pg


def _donor_points(donor: Donor) -> np.ndarray:
    return (
        vectors(sort_cells(donor.table(), donor.healthy, donor.model).labelled("uninfected"))
        - donor.healthy.centre
    )


def _joined(samples: Sequence[Examples]) -> Examples:
    return Examples(
        np.vstack([sample.infected for sample in samples]),
        np.concatenate([sample.is_heavy for sample in samples]),
        np.vstack([sample.healthy for sample in samples]),
    )


def _groups(examples: Examples) -> dict[str, np.ndarray]:
    """Light and heavy cells each get a score. A few stragglers are only the tail of the other group."""
    groups = {
        "depleted": examples.infected[~examples.is_heavy],
        "loaded": examples.infected[examples.is_heavy],
    }
    if min(map(len, groups.values())) >= max(_LEAST_FOR_A_SCORE, 0.2 * len(examples.infected)):
        return groups
    return {max(groups, key=lambda name: len(groups[name])): examples.infected}


def _directions(examples: Examples) -> dict[str, tuple[float, ...]]:
    return {name: fit_direction(examples.healthy, points) for name, points in _groups(examples).items()}


def _model(examples: Examples, donor: Donor, origin: str) -> CellModel:
    """What the examples say nothing of, such as crenated and white cells, stays as it was."""
    groups = _groups(examples)
    replaced = {_REPLACES[name] for name in groups}
    kinds = {
        name: kind
        for name, kind in donor.model.kinds.items()
        if kind.role not in replaced or name == "echinocyte"
    }
    kinds |= {name: Kind(_REPLACES[name], Cloud.of(points)) for name, points in groups.items()}
    if "depleted" in groups:
        kinds["younger"] = younger(kinds["depleted"].cloud, examples.healthy)
    directions = donor.model.directions | _directions(examples)
    return replace(donor.model, origin=origin, healthy=donor.healthy, kinds=kinds, directions=directions)


def _accuracy(found: np.ndarray, alarms: np.ndarray, on_samples: bool) -> Check:
    return Check(
        "Accuracy on samples left out" if on_samples else "Accuracy on cells left out of the one sample",
        bool(found.mean() >= _LEAST_SENSITIVITY and alarms.mean() <= _MOST_FALSE_ALARMS),
        f"{found.mean():.1%} of {len(found):,} infected and {alarms.mean():.2%} of {len(alarms):,} healthy "
        "cells flagged",
        f"at least {_LEAST_SENSITIVITY:.0%} and at most {_MOST_FALSE_ALARMS:.0%}",
        f"On cells left out, the scores flag {found.mean():.0%} of the infected and {alarms.mean():.1%} "
        "of the healthy. Check the labels, and leave ring stages out of them.",
    )
