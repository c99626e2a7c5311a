"""What a capture needs of the hardware. The Raspberry Pi's parts and the simulated ones both provide it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from lidhm.core.errors import LidhmError

FULL_SCALE = 4095


class InstrumentError(LidhmError):
    """The camera or the light failed. The message tells a technician what to do."""


NO_CAMERA = "No camera was found. Switch off, reseat the ribbon cable at both ends, and switch on again."
BUSY = (
    "The camera is in use by another program. If that is the lidhm service, use its screen, or stop it with "
    "'sudo systemctl stop lidhm'. If nothing else is running, restart the instrument."
)
NO_FRAME = (
    "The camera stopped answering. Try again; if it happens again, switch off, "
    "check the ribbon cable and restart."
)


@dataclass(frozen=True)
class Frame:
    """One raw frame, with the exposure that the camera says it really had."""

    pixels: np.ndarray  # uint16, 0 to FULL_SCALE
    bayer: str
    black_level: float
    exposure_us: float
    gain: float


class Camera(Protocol):
    """An open camera. Any call may fail, or never return."""

    name: str

    def start(self, exposure_us: int, gain: float) -> None:
        """Begin to stream, at this analogue gain."""

    def frame(self, timeout_s: float, *, fresh: bool) -> Frame:
        """The next frame. A `fresh` one began its exposure after this call."""

    def stop(self) -> None: ...

    def close(self) -> None: ...

    def sidecar(self) -> Mapping[str, Any]:
        """What it knows of its last frame's optics, and under "capture" of itself."""


class Panel(Protocol):
    """The LED and the button."""

    button_problem: str | None

    def claim(self) -> None:
        """Take the pins that are not held yet, with the LED off. Only a fault of the LED's is raised."""

    def light(self, on: bool) -> None: ...

    def close(self) -> None: ...
