"""How the sensor was lit: level, colour, noise and flicker."""

import numpy as np
from msgspec import Struct

from lidhm.core.hologram import Hologram
from lidhm.files.light import plane_levels, survey
from lidhm.optics.tiles import Window

_NOISE_SIDE_PX = 768
_STANDS_OUT = 2.0  # bands of rows over the strongest bands of columns, which only the cells make


class Exposure(Struct, frozen=True, kw_only=True):
    level_pct: float  # of the sensor's range, in the brightest colour
    clipped_pct: float  # of that colour's pixels
    lit_share: float  # of the pixels: 1, a half or a quarter
    beside_green: float | None  # red or blue over green, whichever is brighter; None with no mosaic


def exposure(hologram: Hologram, window: Window) -> Exposure:
    pixels, settings = hologram.pixels[window], hologram.settings
    black, white = settings.black_level or 0.0, settings.white_level or 1.0
    levels = np.maximum(plane_levels(pixels) - black, 1e-9 * white)
    lit_share = float(np.mean(levels > 0.5 * levels.max()))
    # A crop or a flip changes the Bayer order, so the greens are the diagonal that agrees best.
    greens, others = sorted((levels[[1, 2]], levels[[0, 3]]), key=np.ptp)
    return Exposure(
        level_pct=float(100 * levels.max() / (white - black)),
        clipped_pct=float(100 * np.mean(survey(pixels) >= white) / lit_share),
        lit_share=lit_share,
        beside_green=None if settings.bayer == "none" else float(others.max() / greens.mean()),
    )


def noise_pct(fringes: np.ndarray) -> float:
    """A pixel's noise in % of the light, from where the spectrum holds the least fringes.

    That is its corners or, because a mosaic folds its fringes into those, the middles of its edges.
    """
    top, left = (max(0, side - _NOISE_SIDE_PX) // 2 for side in fringes.shape)
    part = fringes[top : top + _NOISE_SIDE_PX, left : left + _NOISE_SIDE_PX]
    power = np.abs(np.fft.rfft2(part)) ** 2 / part.size
    down, across = abs(np.fft.fftfreq(len(part)))[:, None], np.fft.rfftfreq(part.shape[1])
    edge, along = np.maximum(down, across) > 0.45, np.minimum(down, across)
    floor = min(np.median(power[edge & place]) for place in (along < 0.1, along > 0.4))
    return float(100 * np.sqrt(floor / np.log(2)))  # an exponential's median is ln 2


def flicker_pct(hologram: Hologram, window: Window) -> float:
    """Amplitude of the strongest bands of rows, or 0 if the cells alone could have made them."""
    pixels = hologram.pixels[window]
    down, across = (_strongest_band(pixels.mean(axis=axis, dtype=float), hologram) for axis in (1, 0))
    return 100 * down if down > _STANDS_OUT * across else 0.0


def _strongest_band(means: np.ndarray, hologram: Hologram) -> float:
    light = means[: len(means) // 2 * 2].reshape(-1, 2).mean(axis=1) - (hologram.settings.black_level or 0)
    places, taper = np.linspace(-1, 1, len(light)), np.hanning(len(light))
    shading = np.polynomial.Legendre.fit(places, light, 4)(places)
    bands = (light - shading) / light.mean()
    return float(2 * np.abs(np.fft.rfft(bands * taper, 8 * len(light))).max() / taper.sum())
