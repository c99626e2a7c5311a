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
    light, glow, black_level = _sum(lit), _sum(dark), lit[0].black_level * SCALE
    hot = np.flatnonzero(glow > int(np.percentile(glow[::7, ::7], 90) + _HOT_COUNTS * len(dark)))
    pixels = cv2.addWeighted(light, SCALE / len(lit), glow, -SCALE / len(dark), black_level, light)
    np.minimum(pixels, WHITE_LEVEL, out=pixels)
    for frame in lit:  # a clipped pixel must still read as clipped
        pixels.flat[np.flatnonzero(frame.pixels >= FULL_SCALE)] = WHITE_LEVEL
    _mend(pixels, *np.divmod(hot, pixels.shape[1]))
    return pixels, len(hot), _mend_dead(pixels, black_level)


def _sum(frames: Sequence[Frame]) -> np.ndarray:
    """Sixteen frames fit in 16 bits."""
    total = frames[0].pixels.astype(np.uint16)
    for frame in frames[1:]:
        total += frame.pixels
    return total


def _mend_dead(pixels: np.ndarray, black_level: float) -> int:
    """Give each pixel that barely answers to light the median of its own colour around it."""

    def mend(plane: np.ndarray) -> int:
        # Mirrored: a repeated edge would make a dead corner its own neighbour.
        padded = np.pad(plane, 1, "reflect")
        own, around = padded[1:-1, 1:-1], cv2.medianBlur(padded, 3)[1:-1, 1:-1]
        least = cv2.addWeighted(around, _DEAD_SHARE, around, 0, (1 - _DEAD_SHARE) * black_level)
        dead = np.flatnonzero((own < least) & (around > int(black_level + _LIT_COUNTS * SCALE)))
        plane.flat[dead] = around.flat[dead]
        return len(dead)

    return sum(map(mend, (pixels[row::2, column::2] for row in (0, 1) for column in (0, 1))))


def _mend(pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Give each of these pixels the median of its four nearest neighbours of the same colour."""

    def beside(index: np.ndarray, step: int, length: int) -> np.ndarray:
        return np.where((index + step >= 0) & (index + step < length), index + step, index - step)

    height, width = pixels.shape
    around = [pixels[beside(rows, step, height), columns] for step in (-2, 2)]
    around += [pixels[rows, beside(columns, step, width)] for step in (-2, 2)]
    pixels[rows, columns] = np.median(around, axis=0)
