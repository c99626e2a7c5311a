"""Adaptive threshold, erosion and dilation, then a watershed: which pixels belong to which object."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_BLUR_UM = 2.2  # in all; two touching cells keep their two peaks
_ONE_OBJECT_UM = 5.2  # peaks closer than this lie on one cell's rim, or on cells that overlap
_RIG_PIXEL_UM = 1.55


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
        owners = np.unique(self.owners[chosen], return_inverse=True)[1]
        return Regions(self.rows[chosen], self.columns[chosen], owners)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each object's sum of one value per pixel, or its number of pixels."""
        return np.bincount(self.owners, values)

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return self.total(values if weights is None else values * weights) / self.total(weights)

    def greatest(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, np.searchsorted(self.owners, np.arange(self.count)))


def segment(height_rad: np.ndarray, beam: Beam, settings: Settings) -> Regions:
    """Split what stands above its surroundings into one region for each peak."""
    # The window is given for the paper's pixels; finer ones need more of them to look past a cell.
    window = settings.threshold_window_px * max(1, round(_RIG_PIXEL_UM / beam.pixel_um))
    raised = height_rad > cv2.blur(height_rad, (window, window)) + settings.threshold_offset_rad
    mask = cv2.morphologyEx(raised.view(np.uint8), cv2.MORPH_OPEN, _CROSS)
    own_blur_um = 0.35 / beam.highest_frequency
    sigma_px = math.sqrt(max(_BLUR_UM**2 - own_blur_um**2, 0.25)) / beam.pixel_um
    side = 2 * math.ceil(2 * sigma_px) + 1
    return watershed(
        cv2.GaussianBlur(height_rad, (side, side), sigma_px), mask, _ONE_OBJECT_UM / beam.pixel_um
    )


def watershed(height: np.ndarray, mask: np.ndarray, apart_px: float) -> Regions:
    """Send each masked pixel uphill to its peak, and join peaks that are not `apart_px` apart.

    Only masked pixels are visited, which are a fiftieth of a frame.
    """
    rows, columns = np.divmod(np.flatnonzero(mask[1:-1, 1:-1].view(bool)), max(mask.shape[1] - 2, 1))
    rows, columns = rows + 1, columns + 1
    width = mask.shape[1]
    pixels = rows * width + columns
    if not pixels.size:
        return Regions(rows, columns, pixels)
    place = np.full(mask.size, -1, np.int32)

    def highest(among: np.ndarray, radius_px: float) -> np.ndarray:
        """For each of these pixels, the highest of them within the radius."""
        reach = int(radius_px)
        down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        offsets = (down * width + across)[np.hypot(down, across) <= radius_px]
        place[pixels] = -1
        place[pixels[among]] = among
        around = np.clip(pixels[among, None] + offsets, 0, mask.size - 1)
        neighbours = place[around]
        best = np.where(neighbours >= 0, height.ravel()[around], -np.inf).argmax(axis=1)
        return neighbours[np.arange(among.size), best]

    every = np.arange(pixels.size)
    uphill = highest(every, 1.5)
    peaks = every[uphill == every]
    uphill[peaks] = highest(peaks, apart_px)
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    order = np.argsort(uphill, kind="stable")
    return Regions(rows[order], columns[order], np.unique(uphill[order], return_inverse=True)[1])
