"""What each network sees of a crop. Crops are 8-bit RGB of any size; inputs are 8-bit, channels last."""

import cv2
import numpy as np

CELL_LEVEL = 192
"""Where `normalised` puts a cell's own colour. One level is 1% of the light."""
GLASS_LEVEL = 212
BLACK = 20
"""JPEG ringing lifts a black surround this far."""

_SQUARE = np.ones((3, 3), np.uint8)
_LOG_PCT = 100 * np.log(np.arange(256, dtype=np.float32) + 12)  # the offset keeps dark noise small


def resized(crop: np.ndarray, side_px: int = 64) -> np.ndarray:
    """Stretch the crop to a square."""
    shrinking = min(crop.shape[:2]) >= side_px
    return cv2.resize(
        crop, (side_px, side_px), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    )


def lit(picture: np.ndarray) -> np.ndarray:
    """1 where the picture is not black."""
    return 1 - cv2.inRange(picture, (0, 0, 0), (BLACK, BLACK, BLACK)) // 255


def is_on_black(crop: np.ndarray) -> bool:
    """Whether the cell was cut out. A disc leaves a fifth of its square black."""
    return bool(lit(crop).mean() < 0.95)


def interior(cell: np.ndarray) -> np.ndarray:
    """A cell on black, without the rim that resizing mixed with the black."""
    return cv2.erode(lit(cell), _SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=0).astype(bool)


def normalised(crop: np.ndarray) -> np.ndarray:
    """A cell on black as log ratios to its own median colour, so that lamp and white balance drop out."""
    cell = resized(crop)
    inside = interior(cell)
    levels = np.full_like(cell, GLASS_LEVEL)
    if inside.any():
        light = _LOG_PCT[cell] - np.median(_LOG_PCT[cell[inside]], axis=0)
        # The rim was darkened by the black but kept its hue, and often holds what is left of a parasite.
        rim = ~inside & (cell.max(axis=2) > 3 * BLACK)
        light[rim] -= np.minimum(light[rim].max(axis=1, keepdims=True), 0)
        levels[inside | rim] = np.clip(light[inside | rim] + CELL_LEVEL + 0.5, 0, 255)
    return levels


def seven_channels(crop: np.ndarray) -> np.ndarray:
    """RGB, enhanced RGB and Canny edges, after Ramos-Briceño et al. 2025."""
    picture = resized(fill_border(crop), 100)
    enhanced = picture.astype(np.float32)
    enhanced += 0.5 * (enhanced - enhanced.mean())
    enhanced += 0.5 * (enhanced - cv2.cvtColor(enhanced, cv2.COLOR_RGB2GRAY)[..., None])
    enhanced += enhanced - cv2.GaussianBlur(enhanced, (0, 0), 1)
    enhanced = np.clip(enhanced + 0.5, 0, 255).astype(np.uint8)
    edges = cv2.Canny(cv2.cvtColor(enhanced, cv2.COLOR_RGB2GRAY), 50, 150)
    return np.dstack([picture, enhanced, edges])


def fill_border(crop: np.ndarray) -> np.ndarray:
    """Replace the eyepiece's dark surround with noise in the colour of the rest.

    Only dark regions that touch the edge count, or a white cell's nucleus would be erased too.
    """
    dark = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) <= 40
    regions = cv2.connectedComponents(dark.astype(np.uint8))[1]
    border = dark & np.isin(regions, np.r_[regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    if not 0.1 <= border.mean() < 1:
        return crop
    rest, filled = crop[~border], crop.copy()
    noise = np.random.default_rng(0).normal(rest.mean(axis=0), rest.std(axis=0), (border.sum(), 3))
    filled[border] = np.clip(noise, 0, 255)
    return filled


def as_batch(inputs: np.ndarray) -> np.ndarray:
    """Stacked inputs as the networks take them: channels first, from 0 to 1."""
    return np.multiply(inputs.transpose(0, 3, 1, 2), np.float32(1 / 255), order="C")
