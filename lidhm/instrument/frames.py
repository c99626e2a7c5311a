"""Arithmetic on raw frames: brightness, movement, averaging and defective pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from lidhm.instrument.parts import FULL_SCALE, Frame

SCALE = 16
"""A capture is stored at 16 times the sensor's counts, which keeps the fractions that averaging gains."""
WHITE_LEVEL = FULL_SCALE * SCALE

_PATCH_PX = 256
_HOT_COUNTS = 48  # over ten times the read noise
_DEAD_SHARE = 0.04  # of its neighbours' light; the darkest fringes of a crowded sample keep more
_LIT_COUNTS = 200  # in less light, noise alone could make a pixel look dead
_MOVED_SHARE = 0.05  # of the fringes' variance; about three quarters of a pixel of drift
_CHANCE_CORRELATION = 0.15  # five standard errors for one patch of pure noise


def brightness(frame: Frame, percentile: float = 99.5) -> float:
    """How much of the sensor's range is used, 0 to 1. An odd stride samples all four colours."""
    counts = float(np.percentile(frame.pixels[::7, ::7], percentile))
    return (counts - frame.black_level) / (FULL_SCALE - frame.black_level)


def greens(pixels: np.ndarray, bayer: str) -> list[np.ndarray]:
    """The two green planes of a mosaic."""
    return [pixels[i // 2 :: 2, i % 2 :: 2] for i, colour in enumerate(bayer) if colour == "G"]


def green_counts(frame: Frame) -> float:
    """The typical green pixel's counts above black."""
    return float(greens(frame.pixels, frame.bayer)[0][::4, ::4].mean()) - frame.black_level


def relative(plane: np.ndarray, black_level: float) -> np.ndarray:
    """Each pixel's departure from the light around it, as a share of that light."""
    light = plane.astype(np.float32) - np.float32(black_level)
    return light / np.maximum(cv2.blur(light, (49, 49)), 1) - 1


def fringes(pixels: np.ndarray, bayer: str, black_level: float) -> np.ndarray:
    """Fine structure in nine patches across the frame, as (green plane, patch, pixel).

    The two green planes see the same fringes with independent noise, so `shared` ignores noise.
    """
    side = _PATCH_PX // 2

    def patches(plane: np.ndarray) -> list[np.ndarray]:
        tops, lefts = (np.linspace(0, length - side, 7).astype(int)[1::2] for length in plane.shape)
        found = [relative(plane[y : y + side, x : x + side], black_level) for y in tops for x in lefts]
        level = [patch - patch.mean(axis=1, keepdims=True) for patch in found]  # without flicker bands
        return [cv2.GaussianBlur(patch, (0, 0), 1).ravel() for patch in level]

    return np.array([patches(plane) for plane in greens(pixels, bayer)])


def fringes_of(frame: Frame) -> np.ndarray:
    return fringes(frame.pixels, frame.bayer, frame.black_level)


def shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each patch, the covariance of two sets of `fringes`, free of noise and pixel defects."""
    return (first * second[::-1]).mean(axis=(0, 2))


def moved(first: np.ndarray, later: np.ndarray) -> bool:
    """Whether the `fringes` of any patch changed by more than noise explains."""
    change = later - first
    allowed = _MOVED_SHARE * shared(first, first).mean() + _CHANCE_CORRELATION * change.var(axis=(0, 2))
    return bool((shared(change, change) > allowed).any())


def combine(lit: Sequence[Frame], dark: Sequence[Frame]) -> tuple[np.ndarray, int, int]:
    """The mean lit frame less the mean dark one on a flat black level, and its hot and dead counts."""
    glow = _mean(dark)
    rows, columns = np.nonzero(glow > np.percentile(glow[::7, ::7], 90) + _HOT_COUNTS)
    light = _mean(lit)
    light -= glow
    light += lit[0].black_level
    light *= SCALE
    for frame in lit:  # a clipped pixel must still read as clipped
        light[frame.pixels >= FULL_SCALE] = WHITE_LEVEL
    pixels = np.rint(light.clip(0, WHITE_LEVEL, out=light), out=light).astype(np.uint16)
    _mend(pixels, rows, columns)
    return pixels, len(rows), _mend_dead(pixels, lit[0].black_level * SCALE)


def _mean(frames: Sequence[Frame]) -> np.ndarray:
    total = np.zeros(frames[0].pixels.shape, np.float32)
    for frame in frames:
        total += frame.pixels
    total /= len(frames)
    return total


def _mend_dead(pixels: np.ndarray, black_level: float) -> int:
    """Give each pixel that barely answers to light the median of its own colour around it."""
    count = 0
    for plane in (pixels[row::2, column::2] for row in (0, 1) for column in (0, 1)):
        # Mirrored: a repeated edge would make a dead corner its own neighbour.
        around = cv2.medianBlur(np.pad(plane, 1, "reflect"), 3)[1:-1, 1:-1]
        light = around - np.float32(black_level)
        dead = (light > _LIT_COUNTS * SCALE) & (plane < black_level + _DEAD_SHARE * light)
        plane[dead] = around[dead]
        count += int(dead.sum())
    return count


def _mend(pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Give each of these pixels the median of its four nearest neighbours of the same colour."""

    def beside(index: np.ndarray, step: int, length: int) -> np.ndarray:
        return np.where((index + step >= 0) & (index + step < length), index + step, index - step)

    height, width = pixels.shape
    around = [pixels[beside(rows, step, height), columns] for step in (-2, 2)]
    around += [pixels[rows, beside(columns, step, width)] for step in (-2, 2)]
    pixels[rows, columns] = np.median(around, axis=0)
