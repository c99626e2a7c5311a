"""The live view: the middle of the field, and hints about the light and the dilution."""

from dataclasses import dataclass

import numpy as np

from lidhm.instrument import frames, light
from lidhm.instrument.sequence import Glance

_SHAPE_PX = (360, 480)
_CONTRAST = 1.2
_VARIANCE_PER_CELL_MM2 = 2.65e-5  # fitted to simulated healthy blood, 1 mm above the sensor
# Fringes overlap in a crowd, so 1,500 cells/mm² reads as 1,350.
_DENSITY_HINTS = ((30, "No cells in view"), (150, "Few cells"), (1350, "Good cell density"))


@dataclass(frozen=True)
class Preview:
    picture: np.ndarray  # uint8, grey
    exposure_hint: str
    exposure_ok: bool
    density_hint: str
    density_ok: bool
    settled: bool  # the exposure is the one that a capture would use
    exposure_ms: float  # at a gain of 1
    problem: str | None = None  # why a capture would be refused


def cells_per_mm2(fringes: np.ndarray) -> float:
    """A rough density from the variance of `frames.fringes`, to which each cell adds alike, and dust too."""
    return float(frames.shared(fringes, fringes).mean()) / _VARIANCE_PER_CELL_MM2


def of(glance: Glance) -> Preview:
    frame, dark, settled = glance
    plane = frames.greens(frame.pixels, frame.bayer)[0]
    top, left = (max(0, (have - want) // 2) for have, want in zip(plane.shape, _SHAPE_PX, strict=True))
    middle = frames.relative(plane[top : top + _SHAPE_PX[0], left : left + _SHAPE_PX[1]], frame.black_level)
    brightness = frames.brightness(frame)
    grey = 128 * min(brightness / light.GOOD_BRIGHTNESS[0], 1) ** 0.5 if brightness > 0 else 0
    picture = (grey * (1 + _CONTRAST * middle)).clip(0, 255).astype(np.uint8)

    exposure_ms = round(frame.exposure_us * frame.gain / 1000, 2)
    if fault := light.fault(frame, dark):
        hint, problem = fault if settled else ("Adjusting the exposure", None)
        return Preview(picture, hint, False, "Cannot be judged", False, settled, exposure_ms, problem)
    lighting = "Dim light, but usable" if settled and brightness < 0.2 else "Good light"
    density = cells_per_mm2(frames.fringes_of(frame))
    hint = next((text for limit, text in _DENSITY_HINTS if density < limit), "Crowded: dilute the sample")
    return Preview(picture, lighting, True, hint, hint == _DENSITY_HINTS[-1][1], settled, exposure_ms)
