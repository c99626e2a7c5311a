"""Which part of a frame is analysed."""

from lidhm.core.errors import SettingError, UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.optics.tiles import Window

LEAST_SIDE_PX = 64


def region(hologram: Hologram) -> Window:
    """The part of the frame to analyse. It starts on even pixels, which keeps the Bayer order."""
    height, width = hologram.pixels.shape
    x, y, across, down = hologram.settings.roi or (0, 0, width, height)
    if x + across > width or y + down > height:
        raise SettingError(f"roi reaches past {hologram.source.name}, which is {width} × {height} pixels")
    if min(across, down) < LEAST_SIDE_PX:
        raise UnusableFrameError(
            f"{across} × {down} pixels cannot hold a cell's fringes. Use at least {LEAST_SIDE_PX} a side."
        )
    return slice(y - y % 2, y + down), slice(x - x % 2, x + across)
