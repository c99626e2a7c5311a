"""Setting aside what is not one whole red cell, as far as that can be told without a donor."""

import cv2
import numpy as np

from lidhm.cells.measurement import Box
from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam
from lidhm.optics.fft import Shape

LIGHTEST_RED_CELL_PG = 6.5  # a small cell's schizont weighs 8 pg, a large platelet 5
_FINEST_NEEDED = 0.165  # cycles per µm; finer fringes are faint, and half of them still land on the frame
_DUST_ABSORPTION = 0.85
_DUST_ANGLE_RAD = 2.9  # Σo of an opaque speck points to π; a red cell's stays near 2.4
_CROWDED_PER_MM2 = 2800
_BLOCK_UM = 40


def exclude(cells: np.ndarray, chosen: np.ndarray, reason: str) -> None:
    """Mark rows in place. The first reason stands."""
    fresh = chosen & (cells["label"] != "excluded")
    cells["label"][fresh], cells["reason"][fresh] = "excluded", reason


def edge_margin_px(beam: Beam) -> float:
    """Nearer to the edge than this, a cell has lost fringes that its features need."""
    return max(beam.reach_px(_FINEST_NEEDED), 6 / beam.pixel_um)


def exclude_edge(cells: np.ndarray, shape: Shape, beam: Beam) -> None:
    margin_px = edge_margin_px(beam)
    for axis, length in zip(("y_px", "x_px"), shape, strict=True):
        exclude(cells, (cells[axis] < margin_px) | (cells[axis] > length - 1 - margin_px), "edge")


def exclude_unusable(cells: np.ndarray, shape: Shape, beam: Beam, settings: Settings) -> tuple[Box, ...]:
    """Exclude what no red cell looks like. Returns the regions that are too crowded."""
    crowded = _exclude_crowded(cells, shape, beam)
    exclude(cells, cells["dry_mass_pg"] < LIGHTEST_RED_CELL_PG, "small")
    exclude(
        cells,
        (cells["absorption"] > _DUST_ABSORPTION) & (cells["scatter_angle_rad"] > _DUST_ANGLE_RAD),
        "dust",
    )
    return crowded


def _exclude_crowded(cells: np.ndarray, shape: Shape, beam: Beam) -> tuple[Box, ...]:
    """Where cells are dense, the sparse field that the refinement assumes does not exist."""
    block = round(_BLOCK_UM / beam.pixel_um)
    rows, columns = (cells[axis].astype(int) // block for axis in ("y_px", "x_px"))
    counts = np.zeros((shape[0] // block + 1, shape[1] // block + 1), np.float32)
    np.add.at(counts, (rows, columns), 1)
    per_mm2 = cv2.GaussianBlur(counts, (0, 0), 1) / (block * beam.pixel_um / 1000) ** 2
    crowded = per_mm2 > _CROWDED_PER_MM2
    exclude(cells, crowded[rows, columns], "crowded")
    # One box for each run of crowded blocks along a row.
    changes = np.argwhere(np.diff(crowded, axis=1, prepend=False, append=False)).reshape(-1, 4) * block
    return tuple(
        (left, top, min(right, shape[1]) - left, min(block, shape[0] - top))
        for top, left, _, right in changes.tolist()
    )
