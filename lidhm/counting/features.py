"""A table of cells as the vectors that the model reads."""

from collections.abc import Mapping

import numpy as np

from lidhm.cells.table import HARMONICS

TRAITS = (
    "scatter_um2",
    "scatter_angle_rad",
    "ring_inner",
    "ring_middle",
    "ring_outer",
    "ring_quadrature",
    "elongation",
    "lopsidedness",
)
"""The few that sum a cell up. A labelled table may lack the last."""

OWN = (*TRAITS, *HARMONICS, "area_um2")
"""What describes the cell itself, and is measured from its sample's healthy cells."""

COLUMNS = (*OWN, "neighbour_um", "shared")

_LOGARITHMS = ("scatter_um2", "area_um2", "neighbour_um")  # these vary by factors
_ROOTS = ("elongation", "lopsidedness", "shared", *(name for name in HARMONICS if "harmonic0" not in name))


def vectors(cells: np.ndarray | Mapping[str, np.ndarray], columns: tuple[str, ...] = COLUMNS) -> np.ndarray:
    """One row for each cell. Moduli crowd against 0, and their roots do not."""
    points = np.array([cells[name] for name in columns], np.float32).reshape(len(columns), -1)
    for name, values in zip(columns, points, strict=True):
        if name in _LOGARITHMS:
            np.log(np.maximum(values, 1e-3), out=values)
        elif name in _ROOTS:
            np.sqrt(np.abs(values), out=values)
    return points.T


def centre_of(points: np.ndarray) -> np.ndarray:
    """Where some healthy cells lie."""
    return np.median(points[:, : len(OWN)], axis=0)


def traits(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each cell's traits, from that centre."""
    return points[:, : len(TRAITS)] - centre[: len(TRAITS)]


def inputs(points: np.ndarray, centre: np.ndarray, *, borrowed: bool) -> np.ndarray:
    """The network's inputs: each cell from the healthy centre, and that centre's traits.

    A centre is `borrowed` when it is another person's, from which even healthy cells differ.
    """
    rows = np.empty((len(points), len(COLUMNS) + len(TRAITS) + 1), np.float32)
    rows[:, : len(COLUMNS)] = points
    rows[:, : len(OWN)] -= centre
    rows[:, len(COLUMNS) :] = *centre[: len(TRAITS)], borrowed
    return rows
