"""Which part of a frame is analysed, and whether the settings leave one."""

from lidhm.core.errors import SettingError, UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.core.settings import Settings
from lidhm.optics.tiles import Window

LEAST_SIDE_PX = 64
_GREATEST_MAGNIFICATION = 1000


def region(hologram: Hologram) -> Window:
    """The part of the frame to analyse. It starts on even pixels, which keeps the Bayer order."""
    (height, width), settings = hologram.pixels.shape, hologram.settings
    x, y, across, down = settings.roi or (0, 0, width, height)
    if x + across > width or y + down > height:
        raise SettingError(f"roi reaches past {hologram.source.name}, which is {width} × {height} pixels")
    check_short_of_source(
        settings.z_um or settings.z_range_um[1], settings, "z_um" if settings.z_um else "z_range_um"
    )
    if min(across, down) < LEAST_SIDE_PX:
        raise UnusableFrameError(
            f"{across} × {down} pixels cannot hold a cell's fringes. Use at least {LEAST_SIDE_PX} a side."
        )
    return slice(y - y % 2, y + down), slice(x - x % 2, x + across)


def origin_px(window: Window) -> tuple[int, int]:
    """The sensor's x and y of a region's first pixel."""
    return window[1].start, window[0].start


def check_short_of_source(depth_um: float, settings: Settings, name: str) -> None:
    if depth_um > 1000 * settings.source_mm * (1 - 1 / _GREATEST_MAGNIFICATION):
        raise SettingError(
            f"{name} reaches {depth_um:g} µm from the sensor, but source_mm puts the light at "
            f"{settings.source_mm:g} mm. The sample must lie between the two."
        )
