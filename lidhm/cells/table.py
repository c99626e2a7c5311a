"""The table of cells: a NumPy structured array with one row for each object.

Indexing and copying such an array go column by column. `compress`, `take` and `joined` move whole rows, and
are ten times faster.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lidhm.core.settings import Feature

FEATURES: tuple[Feature, ...] = get_args(Feature)
"""The source paper's seven."""

RINGS = (0.07, 0.11, 0.15, 0.19)
"""Cycles per µm. A healthy cell's spectrum first reaches zero near the third."""

HARMONICS = tuple(
    f"harmonic{order}_{100 * ring:02.0f}_{part}"
    for order in range(3)
    for part in ("re", "im")
    for ring in RINGS
)

FIELD_SUMS = (
    "scatter_um2",
    "scatter_angle_rad",
    "ring_inner",
    "ring_middle",
    "ring_outer",
    "ring_quadrature",
    "absorption",
    "elongation",
    "lopsidedness",
    "neighbour_um",
    "shared",
    *HARMONICS,
)
"""What the default method measures besides. The paper's method has NaN here."""

CELL = np.dtype(
    [
        ("field", "i4"),  # which frame of a pooled sample, from 0
        ("cell", "i4"),  # from 1 within its field; its value in the label mask
        *((name, "f4") for name in ("x_px", "y_px", "z_um", *FEATURES, *FIELD_SUMS)),
        # What the model says.
        ("probability", "f4"),  # of being infected
        ("score", "f4"),  # log odds past the threshold for a flag
        ("label", "U12"),  # uninfected, infected, unclassified or excluded
        ("reason", "U8"),  # why it was excluded: a key of EXCLUSIONS
        # What an operator said.
        ("verdict", "U10"),  # infected, uninfected or nothing
    ]
)

EXCLUSIONS = {
    "edge": "too near the edge of the frame",
    "crowded": "in a region too crowded to reconstruct",
    "overlap": "cells that overlap",
    "large": "too heavy for one red cell: a doublet or a white cell",
    "small": "too light for a red cell: a platelet or debris",
    "dust": "absorbs like dust",
    "debris": "shaped like debris or a fragment of a cell",
    "unknown": "like no kind of object that the model knows",
    "field": "in a field that failed a check or repeats another",
}


def new_table(count: int) -> np.ndarray:
    """Unclassified rows whose measurements are all NaN."""
    row = np.zeros(1, CELL)
    for name in CELL.names or ():
        if CELL[name].kind == "f":
            row[name] = np.nan
    row["label"] = "unclassified"
    return row.repeat(count)


def joined(tables: Sequence[np.ndarray]) -> np.ndarray:
    """A new table with the rows of all of these, which have the same columns."""
    return np.concatenate([table.view(f"V{table.itemsize}") for table in tables]).view(tables[0].dtype)
