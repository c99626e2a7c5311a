"""What the optics find."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from lidhm.core.hologram import Source
from lidhm.core.settings import Settings

Polarity = Literal[-1, 0, 1]
"""Whether resolved objects delay the light, as cells do (1), or advance it, as bubbles do (−1).

It is 0 where they are too blurred for that to hold point by point, as red cells are on the paper's rig.
"""


class Focus(Struct, frozen=True, kw_only=True):
    """The plane in which the sample lies, and the search that found it."""

    depth_um: float  # at the centre
    centre_px: tuple[float, float]  # x, y
    tilt_um_per_px: tuple[float, float] = (0.0, 0.0)  # along x, along y
    polarity: Polarity = 0
    curve_depths_um: tuple[float, ...] = ()  # empty when the depth was given
    curves: dict[str, tuple[float, ...]] = {}  # each metric at those depths, scaled to a peak of 1

    def depth_at(self, x_px: np.ndarray | float, y_px: np.ndarray | float) -> np.ndarray:
        """Depth in µm at sensor positions."""
        (x0, y0), (along_x, along_y) = self.centre_px, self.tilt_um_per_px
        return np.asarray(self.depth_um + along_x * (x_px - x0) + along_y * (y_px - y0))


@dataclass(frozen=True)
class Reconstruction:
    """The field at the sample, on the hologram's own pixel grid."""

    source: Source
    settings: Settings
    focus: Focus
    sample_pixel_um: float  # one pixel, measured at the sample
    phase_rad: np.ndarray  # float32, unwrapped, cells positive
    amplitude: np.ndarray  # float32, 1 where nothing is in the light
    misfit: float | None  # what the field leaves unexplained, as a share of the hologram's contrast
