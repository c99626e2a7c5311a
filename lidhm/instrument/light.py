"""Whether the light will do. The live view and the capture judge it alike."""

from typing import NamedTuple

from lidhm.instrument import frames
from lidhm.instrument.parts import Frame

GOOD_BRIGHTNESS = (0.55, 0.85)
CLIPPED = 0.99

_LEAST_BRIGHTNESS = 0.02
_STRAY_SHARE = 0.05  # less than this is subtracted with the dark frame
_STRAY_COUNTS = 8  # a warm sensor's black level drifts by a few counts, at a gain of 1


class Fault(NamedTuple):
    hint: str  # for the live view
    message: str


NO_LIGHT = Fault(
    "No light: check the LED",
    "No light reaches the sensor. Check that the LED is plugged in and that the pinhole is clear.",
)
TOO_BRIGHT = Fault(
    "Too bright: check the pinhole",
    "The light is too bright for the shortest exposure. Check that the pinhole is in place.",
)
STRAY_LIGHT = Fault(
    "Stray light: close the lid",
    "Stray light reaches the sensor. Close the lid, and keep the instrument out of the sun.",
)
LED_IDLE = Fault(
    "Close the lid, or check the LED",
    "The sensor sees the same light with the LED on and off. Close the lid; "
    "if it is closed, check the LED and its wires.",
)


def stray_share(lit: Frame, dark: Frame) -> float:
    """The share of the light that is not the LED's."""
    return max(0, frames.green_counts(dark)) / max(1, frames.green_counts(lit))


def fault(lit: Frame, dark: Frame) -> Fault | None:
    """What would spoil a result, from frames with the LED on and off at the best exposure there is."""
    stray, total = frames.green_counts(dark), frames.green_counts(lit)
    if stray > _STRAY_COUNTS * dark.gain + _STRAY_SHARE * total:
        return LED_IDLE if stray > 0.95 * total else STRAY_LIGHT
    brightness = frames.brightness(lit)
    if brightness - frames.brightness(dark) < _LEAST_BRIGHTNESS:  # at high gain, noise alone looks bright
        return NO_LIGHT
    return TOO_BRIGHT if brightness > CLIPPED else None
