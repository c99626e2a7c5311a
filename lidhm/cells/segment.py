"""Adaptive threshold, erosion and dilation, then a watershed: which pixels belong to which object."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_BLUR_UM = 2.2  # in all; two touching cells keep their two peaks
_ONE_OBJECT_UM = 5.2  # peaks closer than this lie on one cell's rim, or on cells that overlap
_RIG_PIXEL_UM = 1.55
_LAST = 2**32 - 1


@dataclass(frozen=True)
class Regions:
    """The few pixels that lie in objects, sorted by object. Sums over these replace a loop over cells."""

    rows: np.ndarray
    columns: np.ndarray
    owners: np.ndarray  # from 0, with no gaps

    @property
    def count(self) -> int:
        return int(self.owners[-1]) + 1 if self.owners.size else 0

    def where(self, chosen: np.ndarray) -> "Regions":
        """Keep some pixels, and number the objects that remain afresh."""
        return Regions(self.rows[chosen], self.columns[chosen], _renumbered(self.owners[chosen]))

    def at(self, image: np.ndarray) -> np.ndarray:
        """The image's value at each pixel."""
        return image.take(self.rows * image.shape[1] + self.columns)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each object's sum of one value per pixel, or its number of pixels."""
        if values is None:
            return np.diff(self._starts, append=self.owners.size)
        return np.add.reduceat(values.astype(float, copy=False), self._starts)

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return self.total(values if weights is None else values * weights) / self.total(weights)

    def greatest(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self._starts)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(self.count))


def segment(height_rad: np.ndarray, beam: Beam, settings: Settings) -> Regions:
    """Split what stands above its surroundings into one region for each peak."""
    # The window is given for the paper's pixels; finer ones need more of them to look past a cell.
    window = settings.threshold_window_px * max(1, round(_RIG_PIXEL_UM / beam.pixel_um))
    around = cv2.blur(height_rad, (window, window))
    raised = cv2.subtract(height_rad, around, around) > settings.threshold_offset_rad
    mask = cv2.morphologyEx(raised.view(np.uint8), cv2.MORPH_OPEN, _CROSS)
    own_blur_um = 0.35 / beam.highest_frequency
    sigma_px = math.sqrt(max(_BLUR_UM**2 - own_blur_um**2, 0.25)) / beam.pixel_um
    side = 2 * math.ceil(2 * sigma_px) + 1
    smooth = cv2.GaussianBlur(height_rad, (side, side), sigma_px, around)
    return watershed(smooth, mask, _ONE_OBJECT_UM / beam.pixel_um)


def watershed(height: np.ndarray, mask: np.ndarray, apart_px: float) -> Regions:
    """Send each masked pixel uphill to its peak, and join peaks that are not `apart_px` apart.

    Only masked pixels are visited, which are a fiftieth of a frame.
    """
    inner, width = mask.astype(bool), mask.shape[1]
    inner[[0, -1]] = inner[:, [0, -1]] = False
    pixels = np.flatnonzero(inner)
    if not pixels.size:
        return Regions(pixels, pixels, pixels)
    # A pixel's key ranks it by height, and holds its number, which also settles ties.
    heights = height.take(pixels).astype(np.float32)
    keys = (heights - heights.min()).view(np.int32).astype(np.int64) << 32 | (_LAST - np.arange(pixels.size))
    keyed = np.zeros(mask.size, np.int64)

    def highest(among: np.ndarray, radius_px: float) -> np.ndarray:
        """For each of these pixels, the highest of them within the radius."""
        reach = int(radius_px)
        down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        offsets = (down * width + across)[np.hypot(down, across) <= radius_px]
        keyed[places := pixels[among]] = keys[among]
        best = keyed.take(offsets[:, None] + places, mode="clip").max(axis=0)
        keyed[places] = 0
        return _LAST - (best & _LAST)

    every = np.arange(pixels.size)
    uphill = highest(every, 1.5)
    peaks = every[uphill == every]
    uphill[peaks] = highest(peaks, apart_px)
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    order = np.sort(uphill << 32 | every) & _LAST  # as a stable `argsort`, but with vector code
    rows, columns = np.divmod(pixels[order], width)
    return Regions(rows, columns, _renumbered(uphill[order]))


def _renumbered(rising: np.ndarray) -> np.ndarray:
    """From 0, with no gaps."""
    return np.cumsum(np.diff(rising, prepend=rising[:1]) > 0)
