"""What shows why a cell was flagged: its picture beside a healthy cell's, and its place among the others.

`templates/evidence.js` draws it, in the report and on the review screen.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lidhm.cells.measurement import PICTURE_RANGE_RAD, Measurement
from lidhm.report import page, pictures

SCRIPT = Path(__file__).with_name("templates") / "evidence.js"
"""A JavaScript module, whose `Evidence` class takes what `gather` returns."""

_WIDTH_UM = 17.0  # of a picture
_SIDE = 11  # samples across it: about a pixel each, which is finer than the phase's own detail
_MOST_PLOTTED = 1200


def gather(fields: Sequence[Measurement], cells: np.ndarray, shown: np.ndarray) -> dict[str, Any] | None:
    """Plain values for the `shown` rows of `cells`, in their order. None if there is nothing to compare."""
    pictured = np.isin(cells["field"], [index for index, field in enumerate(fields) if field.picture])
    counted = cells.compress(pictured & (cells["label"] != "excluded") & np.isfinite(cells["lopsidedness"]))
    if not len(shown) or not len(counted):
        return None
    healthy = counted.compress(counted["label"] == "uninfected")
    rows = np.concatenate([shown, _most_typical(healthy)])
    return {
        "cells": _values(rows[: len(shown)]),
        "healthy": _values(rows[len(shown) :])[0] if len(healthy) else None,
        "others": _places(healthy),
        "flagged": _places(counted[counted["label"] == "infected"]),
        "sheet": page.data_url(pictures.png(_sheet(fields, rows))),
        "side": _SIDE,
        "width_um": _WIDTH_UM,
        "range_rad": PICTURE_RANGE_RAD,
        "ramp": pictures.ramp()[0, :, ::-1].ravel().tolist(),
        "colours": pictures.COLOURS,
    }


def likeliest_first(cells: np.ndarray) -> np.ndarray:
    """The flagged cells."""
    flagged = cells[cells["label"] == "infected"]
    return flagged[np.argsort(-flagged["score"], kind="stable")]


def _most_typical(healthy: np.ndarray) -> np.ndarray:
    """The one row, if any, nearest to the median in mass, width, lopsidedness and isolation."""
    if not len(healthy):
        return healthy
    traits = np.nan_to_num([healthy[name] for name in ("dry_mass_pg", "area_um2", "lopsidedness", "shared")])
    distance = np.abs(traits.T - np.median(traits, axis=1)) / (traits.std(axis=1) + 1e-9)
    return healthy[[distance.sum(axis=1).argmin()]]


def _values(cells: np.ndarray) -> list[list[float]]:
    """Field (from 1), cell, probability, mass and lopsidedness."""
    columns = (
        cells["field"] + 1,
        cells["cell"],
        cells["probability"],
        cells["dry_mass_pg"],
        cells["lopsidedness"],
    )
    return np.nan_to_num(np.column_stack(columns)).round(3).tolist()


def _places(cells: np.ndarray) -> list[list[float]]:
    return [row[3:] for row in _values(cells[:: 1 + len(cells) // _MOST_PLOTTED])]


def _sheet(fields: Sequence[Measurement], cells: np.ndarray) -> np.ndarray:
    """Every cell's phase as one grey picture, in rows of tiles. The browser enlarges and colours them."""
    across = math.ceil(math.sqrt(len(cells)))
    tiles = np.zeros((math.ceil(len(cells) / across) * across, _SIDE, _SIDE), np.uint8)
    for index in np.unique(cells["field"]).tolist():
        if picture := fields[index].picture:
            steps_px = (np.arange(_SIDE) - _SIDE // 2) * (_WIDTH_UM / _SIDE / picture.sample_pixel_um)
            own = np.flatnonzero(cells["field"] == index)
            for rows in np.array_split(own, 1 + len(own) // 30_000):  # OpenCV's limit on a side
                x = (cells["x_px"][rows] - picture.origin_px[0])[:, None] + np.tile(steps_px, _SIDE)
                y = (cells["y_px"][rows] - picture.origin_px[1])[:, None] + np.repeat(steps_px, _SIDE)
                sampled = cv2.remap(picture.phase, x.astype("f4"), y.astype("f4"), cv2.INTER_CUBIC)
                tiles[rows] = sampled.reshape(-1, _SIDE, _SIDE)
    return tiles.reshape(-1, across, _SIDE, _SIDE).swapaxes(1, 2).reshape(-1, across * _SIDE)
