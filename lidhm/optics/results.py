"""What the optics find."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lidhm.core.errors import UnusableFrameError
from lidhm.core.hologram import Source
from lidhm.core.settings import Settings

if TYPE_CHECKING:
    from lidhm.optics.sweep import Sweep

LEAST_CONFIDENCE = 0.3
"""A focus that is less sure than this is refused."""

Polarity = Literal[-1, 0, 1]
"""Whether resolved objects delay the light, as cells do (1), or advance it, as bubbles do (−1).

It is 0 where they are too blurred for that to hold point by point, as red cells are on the paper's rig.
"""


class Focus(Struct, frozen=True, kw_only=True):
    """The plane in which the sample lies, and the search that found it. Depths run from the sensor."""

    depth_um: float  # at the centre
    centre_px: tuple[float, float]  # x, y
    tilt_um_per_px: tuple[float, float] = (0.0, 0.0)  # along x, along y
    polarity: Polarity = 0
    curve_depths_um: tuple[float, ...] = ()  # empty when the depth was given
    curves: dict[str, tuple[float, ...]] = {}  # each metric at those depths, scaled to a peak of 1
    confidence: float | None = None  # 0 to 1: its lead over any other depth; None when the depth was given
    candidates_um: tuple[float, ...] = ()  # the depths that came into question, the likeliest first
    misfits: tuple[tuple[float, float], ...] = ()  # each depth at which a field was fitted, and its misfit

    def __repr__(self) -> str:
        how = "given" if self.confidence is None else f"confidence={self.confidence:.2f}"
        return f"Focus(depth_um={self.depth_um:.1f}, {how})"

    def shifted(self, origin_px: tuple[int, int]) -> "Focus":
        """From the pixels of a region with that corner to the sensor's."""
        return replace(self, centre_px=(self.centre_px[0] + origin_px[0], self.centre_px[1] + origin_px[1]))

    def depth_at(self, x_px: np.ndarray | float, y_px: np.ndarray | float) -> np.ndarray:
        """Depth in µm at sensor positions."""
        (x0, y0), (along_x, along_y) = self.centre_px, self.tilt_um_per_px
        return np.asarray(self.depth_um + along_x * (x_px - x0) + along_y * (y_px - y0))


class NoFocusError(UnusableFrameError):
    """No depth stands out. `search` holds the curves, and the best candidates if there were any."""

    def __init__(self, message: str, search: Focus) -> None:
        super().__init__(message)
        self.search = search

    def __reduce__(self) -> tuple[type, tuple[str, Focus]]:
        return NoFocusError, (str(self), self.search)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reconstruction:
    """The field at the sample, on the hologram's own pixel grid."""

    source: Source
    settings: Settings
    focus: Focus
    sample_pixel_um: float  # one pixel, measured at the sample
    phase_rad: np.ndarray  # float32, unwrapped, cells positive
    amplitude: np.ndarray  # float32, 1 where nothing is in the light
    misfit: float | None  # what the field leaves unexplained, as a share of the hologram's contrast
    origin_px: tuple[int, int]  # x, y on the sensor of the arrays' first pixel
    doubtful: np.ndarray  # bool: the objects whose phase could not be unwrapped with certainty
    doubtful_objects: int
    sweep: "Sweep"
    stack_um: tuple[float, ...] = ()
    stack: np.ndarray | None = None  # complex64, (depths, rows, columns)
