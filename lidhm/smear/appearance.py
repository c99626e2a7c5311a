"""How a slide's cells look, to tell whether a model has seen their like."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from lidhm.core.quality import Check
from lidhm.smear import inputs

Item = TypeVar("Item")
Ranges = dict[str, tuple[float, float]]

_MARGIN = 0.15  # of a range's width, since a new slide is often a little past every earlier one
_SAMPLE = 60
_MOST_GREENNESS = 1.15
_STAIN = "Stain with Giemsa as usual and set the camera's white balance, or train a model on these slides."
_ADVICE = {
    "Brightness": "The cells are darker or paler than any that the model learnt from. Correct the exposure.",
    "Redness": f"The cells' colour is unlike any that the model learnt from. {_STAIN}",
    "Blueness": f"The cells' colour is unlike any that the model learnt from. {_STAIN}",
    "Grain": "The cells are grainier than any that the model learnt from. Use more light, less sharpening.",
}


def sampled(items: list[Item]) -> list[Item]:
    """Enough of them to show the typical one."""
    return items[:: -(-len(items) // _SAMPLE)]


def appearance(crops: list[np.ndarray]) -> dict[str, float]:
    """The typical cell among these cells on black."""
    typical = np.median([_measured(crop) for crop in sampled(crops)], axis=0)
    return dict(zip(_ADVICE, typical.tolist(), strict=True))


def ranges(slides: Sequence[dict[str, float]]) -> Ranges:
    """What the training slides span."""
    spans = {}
    for name in _ADVICE:
        low, high = min(slide[name] for slide in slides), max(slide[name] for slide in slides)
        spans[name] = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    spans["Grain"] = 0, spans["Grain"][1]  # a clean picture does no harm
    return spans


def checks(crops: list[np.ndarray], familiar: Ranges) -> list[Check]:
    """Whether these cells look like the training slides."""
    outcomes = []
    for name, value in appearance(crops).items():
        low, high = familiar[name]
        outcomes.append(
            Check(name, low <= value <= high, f"{value:.2f}", f"{low:.2f} to {high:.2f}", _ADVICE[name])
        )
    return outcomes


def stain_check(transmission_rgb: np.ndarray) -> Check:
    """Both of Giemsa's dyes absorb green, so no stained cell passes much more of it than of red and blue."""
    greenness = _greenness(transmission_rgb)
    expected = f"at most {_MOST_GREENNESS}"
    return Check("Greenness", greenness <= _MOST_GREENNESS, f"{greenness:.2f}", expected, _ADVICE["Redness"])


def could_be_stained(crop: np.ndarray, cut_out: np.ndarray) -> bool:
    """Whether it is darker than any glass round it, and not green, with room for a green lamp."""
    cell = inputs.resized(cut_out)
    if not (inside := inputs.interior(cell)).any():
        return False
    glass = np.percentile(inputs.resized(crop)[..., 1], 95)
    stands_out = inputs.is_on_black(crop) or np.percentile(cell[inside, 1], 25) < 0.96 * glass
    return bool(stands_out) and _greenness(np.median(cell[inside], axis=0)) <= _MOST_GREENNESS**2


def _greenness(rgb: np.ndarray) -> float:
    return float(rgb[1] / max(rgb[0], rgb[2], 1e-3))


def _measured(crop: np.ndarray) -> tuple[float, float, float, float]:
    cell = inputs.resized(crop)
    inside = inputs.interior(cell)
    if not inside.any():
        return 0, 0, 0, 0
    red, green, blue = np.median(cell[inside], axis=0) + 1
    plane = cell[..., 1].astype(np.float32)
    grain_pct = 100 * np.median(np.abs(plane - cv2.blur(plane, (3, 3)))[inside]) / green
    return green / 256, red / green, blue / green, grain_pct
