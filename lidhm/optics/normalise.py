"""From sensor counts to contrast: the hologram over its background, less 1."""

import cv2
import numpy as np

from lidhm.core.errors import UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.core.settings import Settings
from lidhm.optics.tiles import Window, in_parallel

MOST_SATURATED = 0.01
_BLOCK_PX = 32
_BACKGROUND_SIGMA_PX = 96
_FLICKER_AGREEMENT = 0.5  # correlation of the row means of any two thirds of the frame


def contrast(hologram: Hologram, window: Window) -> np.ndarray:
    """Float32 fringes with a mean of 0. The window must start on even pixels, to keep the Bayer order."""
    settings, pixels = hologram.settings, hologram.pixels[window]
    blank = None if hologram.background is None else hologram.background[window]
    black = settings.black_level or 0.0
    planes = _planes(settings)
    brightness = np.array([_sparse(pixels[plane]).mean(dtype=float) - black for plane in planes])
    _check_exposure(pixels[planes[brightness.argmax()]], brightness.max(), settings)
    fringes = np.zeros(pixels.shape, np.float32)

    def fill(job: tuple[Window, float]) -> None:
        plane, weight = job
        light = np.subtract(pixels[plane], black, out=fringes if len(planes) == 1 else None, dtype=np.float32)
        if blank is not None:
            lit = np.subtract(blank[plane], black, dtype=np.float32)
            light /= np.maximum(lit, 0.02 * abs(_sparse(lit).mean()) + 1e-12, out=lit)
        light *= _inverse_background(light, plane[0].step, weight)
        np.subtract(light, weight, out=fringes[plane])

    weights = _weights(brightness)
    list(in_parallel(fill, (job for job in zip(planes, weights.tolist(), strict=True) if job[1])))
    _remove_flicker(fringes, planes, weights)
    return fringes


def _planes(settings: Settings) -> list[Window]:
    if settings.bayer in (None, "none"):
        return [np.s_[::1, ::1]]
    return [np.s_[row::2, column::2] for row in (0, 1) for column in (0, 1)]


def _sparse(plane: np.ndarray) -> np.ndarray:
    return plane[:: 1 + plane.shape[0] // 200]


def _check_exposure(plane: np.ndarray, brightness: float, settings: Settings) -> None:
    if settings.white_level is not None:
        saturated = float(np.mean(_sparse(plane) >= settings.white_level))
        if saturated > MOST_SATURATED:
            raise UnusableFrameError(
                f"The frame is saturated: {saturated:.1%} of its lit pixels are at the white level. "
                "Shorten the exposure."
            )
    if brightness <= 0.01 * (settings.black_level or 0):
        raise UnusableFrameError(
            "The frame is dark: it is no brighter than the black level. Check the LED and the exposure."
        )


def _weights(brightness: np.ndarray) -> np.ndarray:
    """Weight each diagonal pair of Bayer planes by its brightness; the weights average 1.

    Weights that differ only between the diagonals fold no fringe back into the band that is used.
    """
    if len(brightness) == 1:
        return np.ones(1)
    variance = 1 / np.maximum(brightness / brightness.max(), 1e-4)
    weights = 1 / (variance + variance[::-1])
    weights[weights < 0.15 * weights.max()] = 0  # too noisy to be worth the time
    if weights.max() < 0.01:  # only one plane is lit
        weights = (variance == 1).astype(float)
    return weights / weights.mean()


def _inverse_background(light: np.ndarray, step: int, weight: float) -> np.ndarray:
    rows, columns = light.shape
    block = max(1, min(_BLOCK_PX // step, rows, columns))
    whole = light[: rows - rows % block, : columns - columns % block]
    coarse = cv2.resize(whole, (columns // block, rows // block), interpolation=cv2.INTER_AREA)
    sigma = _BACKGROUND_SIGMA_PX / _BLOCK_PX
    smooth = cv2.GaussianBlur(coarse, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    # A second pass returns what the first flattened: the curve of the shading, and its slope at the edges.
    smooth = smooth + cv2.GaussianBlur(coarse - smooth, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    inverse = weight / np.maximum(smooth, 0.02 * float(smooth.max()) + 1e-12)
    return cv2.resize(inverse, (columns, rows), interpolation=cv2.INTER_LINEAR)


def _remove_flicker(fringes: np.ndarray, planes: list[Window], weights: np.ndarray) -> None:
    """Divide out the rolling shutter's bands, if rows are bright or dark right across the frame."""
    third = fringes.shape[1] // 6 * 2
    thirds = (fringes[:, n * third : (n + 1) * third] for n in range(3))
    left, middle, right = (np.einsum("rc->r", part) / third for part in thirds)  # thrice as fast as `mean`
    # The middle must agree too: the rings of one object are alike to its left and right.
    for one, other in ((left, right), (left, middle), (middle, right)):
        if one @ other <= _FLICKER_AGREEMENT * np.linalg.norm(one) * np.linalg.norm(other):
            return
    gain = np.clip(1 + (left + middle + right) / 3, 0.5, 2)[:, None]
    for plane, weight in zip(planes, weights.tolist(), strict=True):
        fringes[plane] += weight
        fringes[plane] /= gain[plane[0]]
        fringes[plane] -= weight
