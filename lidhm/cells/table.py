"""The table of cells: a NumPy structured array with one row for each object."""

from typing import get_args

import numpy as np

from lidhm.core.settings import Feature

FEATURES: tuple[Feature, ...] = get_args(Feature)
"""The source paper's seven."""

FIELD_SUMS = (
    "scatter_um2",
    "scatter_angle_rad",
    "ring_inner",
    "ring_middle",
    "ring_outer",
    "ring_quadrature",
    "absorption",
    "elongation",
)
"""What the default method decides on. The paper's method has NaN here."""

CELL = np.dtype(
    [
        ("field", "i4"),  # which frame of a pooled sample, from 0
        ("cell", "i4"),  # from 1 within its field; its value in the label mask
        *((name, "f4") for name in ("x_px", "y_px", "z_um", *FEATURES, *FIELD_SUMS)),
        ("score", "f4"),  # healthy standard deviations past the threshold; NaN if not scored
        ("label", "U12"),  # uninfected, infected, unclassified or excluded
        ("reason", "U12"),  # why it was excluded: a key of EXCLUSIONS
        ("probability", "f4"),  # of being infected, by the model
        ("verdict", "U10"),  # the operator's: infected, uninfected or nothing
    ]
)

EXCLUSIONS = {
    "edge": "too near the edge of the frame",
    "crowded": "in a region too crowded to reconstruct",
    "overlap": "cells that overlap",
    "large": "too heavy for one red cell: a doublet or a white cell",
    "small": "too light for a red cell: a platelet or debris",
    "dust": "absorbs like dust",
    "elongated": "too long for a disc: a sickle cell, a cell on edge or two that overlap",
    "field": "in a field that failed a check or repeats another",
}


def new_table(count: int) -> np.ndarray:
    """Unclassified rows whose measurements are all NaN."""
    cells = np.zeros(count, CELL)
    for name in CELL.names or ():
        if CELL[name].kind == "f":
            cells[name] = np.nan
    cells["label"] = "unclassified"
    return cells
