"""Which part of a frame is analysed, and whether the settings leave one."""

from lidhm.core.errors import SettingError, UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.optics.tiles import Window

LEAST_SIDE_PX = 64


def region(hologram: Hologram) -> Window:
    """The part of the frame to analyse. It starts on even pixels, which keeps the Bayer order."""
    (height, width), settings = hologram.pixels.shape, hologram.settings
    x, y, across, down = settings.roi or (0, 0, width, height)
    if x + across > width or y + down > height:
        raise SettingError(f"roi reaches past {hologram.source.name}, which is {width} × {height} pixels")
    if 1000 * settings.source_mm < 1.1 * (settings.z_um or settings.z_range_um[1]):
        raise SettingError(
            f"source_mm is {settings.source_mm:g} mm, which leaves no room for the depths searched"
        )
    if min(across, down) < LEAST_SIDE_PX:
        raise UnusableFrameError(
            f"{across} × {down} pixels cannot hold a cell's fringes. Use at least {LEAST_SIDE_PX} a side."
        )
    return slice(y - y % 2, y + down), slice(x - x % 2, x + across)
