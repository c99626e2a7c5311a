"""What the staging network sees: a cell at a fixed scale, in its surroundings, with its mask.

The colours are log ratios to the typical cell's, so that lamp, white balance and the stain's tint drop out.
They are stored as their inverse hyperbolic sine, which keeps a faint ring and a black nucleus in 8 bits.
"""

import cv2
import numpy as np

from lidhm.smear import inputs
from lidhm.smear.segment import Cell, Cells

SIDE_PX = 64
CELL_PX = 46  # a typical red cell's diameter
MIDDLE = 128  # the level of the typical cell's colour
LEVELS = 36  # for each unit of the inverse hyperbolic sine
KNEE = 0.15  # the log ratio from which contrast is compressed
GLASS = 0.2  # the log ratio painted round a cell that was cut out

_LOG = np.log(np.arange(256) + 12.0)  # the offset keeps dark noise small


def levels(log_ratio: np.ndarray) -> np.ndarray:
    return np.clip(MIDDLE + 0.5 + LEVELS * np.arcsinh(log_ratio / KNEE), 0, 255).astype(np.uint8)


_FROM_NORMALISED = levels((np.arange(256) - inputs.CELL_LEVEL) / 100)


def of_crop(crop: np.ndarray, side_px: int = SIDE_PX) -> np.ndarray:
    """A cell on black. Its own colour stands for the typical cell's."""
    layers = np.dstack([_FROM_NORMALISED[inputs.normalised(crop)], 255 * inputs.lit(inputs.resized(crop))])
    margin = (side_px - CELL_PX) // 2
    outside = (*[int(levels(np.array(GLASS)))] * 3, 0)
    return cv2.copyMakeBorder(
        inputs.resized(layers, CELL_PX), margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=outside
    )


def of_field(photo: np.ndarray, found: Cells, side_px: int = SIDE_PX) -> list[np.ndarray]:
    """A patch for each cell found. Beyond the photograph's edge lies glass."""
    if found.light is None:
        return []
    scale = CELL_PX / found.diameter_px
    picture = cv2.resize(
        photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    lighting = cv2.resize(found.light.evenness, picture.shape[1::-1])
    even = cv2.merge([cv2.divide(plane, lighting, dtype=cv2.CV_8U) for plane in cv2.split(picture)])
    glass = found.light.glass_rgb.tolist()
    even = cv2.copyMakeBorder(even, side_px, side_px, side_px, side_px, cv2.BORDER_CONSTANT, value=glass)
    ratios = cv2.LUT(even, levels(_LOG[:, None] - np.log(found.light.cell_rgb + 12))[None])
    return [_patch(ratios, cell, scale, side_px) for cell in found.cells]


def _patch(ratios: np.ndarray, cell: Cell, scale: float, side_px: int) -> np.ndarray:
    left, top, right, bottom = np.multiply(cell.box_px, scale)
    x, y = round((left + right - side_px) / 2), round((top + bottom - side_px) / 2)
    across, down = (right - left) / cell.outline.shape[1], (bottom - top) / cell.outline.shape[0]
    placing = np.array([[across, 0, left - x + (across - 1) / 2], [0, down, top - y + (down - 1) / 2]])
    mask = cv2.warpAffine(255 * cell.outline, placing, (side_px, side_px))
    return np.dstack([ratios[y + side_px : y + 2 * side_px, x + side_px : x + 2 * side_px], mask])
