"""Everything measured in one frame, before any calibration is consulted."""

from dataclasses import dataclass

import numpy as np

from lidhm.core.hologram import Source
from lidhm.core.quality import Check
from lidhm.core.settings import Settings
from lidhm.optics.results import Focus

PICTURE_RANGE_RAD = (-0.5, 4.0)
"""The phases that 0 and 255 stand for in a picture."""

Box = tuple[int, int, int, int]
"""x, y, width and height in sensor pixels."""


@dataclass(frozen=True)
class Picture:
    """The analysed region, small enough to keep for every field of a pooled sample."""

    origin_px: tuple[int, int]  # x, y of its top left pixel on the sensor
    sample_pixel_um: float
    phase: np.ndarray  # uint8 over PICTURE_RANGE_RAD, one value for each sensor pixel
    cell_pixels: np.ndarray  # flat indices into `phase` of the pixels that belong to a cell
    cell_numbers: np.ndarray  # which cell each of those belongs to
    fringes: np.ndarray  # the normalised hologram in a small central box, for figures
    fringes_box: Box
    crowded: tuple[Box, ...] = ()  # regions left out of the count

    def phase_rad(self, rows: slice, columns: slice) -> np.ndarray:
        """Part of the picture, in radians."""
        low, high = PICTURE_RANGE_RAD
        return low + self.phase[rows, columns].astype(np.float32) * ((high - low) / 255)

    def label_mask(self) -> np.ndarray:
        """Each pixel's cell number, and 0 between cells."""
        mask = np.zeros(self.phase.shape, np.int32)
        mask.flat[self.cell_pixels] = self.cell_numbers
        return mask


@dataclass(frozen=True)
class Measurement:
    """One field of a sample. An unusable frame has a `problem`, no cells, no focus and no picture."""

    source: Source
    settings: Settings
    cells: np.ndarray  # of `table.CELL`
    focus: Focus | None = None
    picture: Picture | None = None
    checks: tuple[Check, ...] = ()  # those that need no donor
    problem: str | None = None
    misfit: float | None = None  # the share of the hologram's contrast that the cells leave unexplained
