"""What the rig check found, as numbers and as grades."""

from typing import Literal

from msgspec import Struct

from lidhm.core.hologram import Source
from lidhm.core.settings import Settings
from lidhm.rig.dust import Dust
from lidhm.rig.exposure import Exposure
from lidhm.rig.transfer import Transfer

Grade = Literal["good", "fair", "poor", "unknown"]


class Reading(Struct, frozen=True):
    """One line of the report."""

    name: str
    grade: Grade
    found: str
    advice: str = ""  # what to change; empty if it is good


class Optics(Struct, frozen=True, kw_only=True):
    """All that needs cells in focus."""

    depth_um: float
    tilt_um_per_mm: tuple[float, float] | None  # along x and y; None if the frame is too small to show it
    cells_per_mm2: float
    transfer: Transfer
    noise_pct: float | None  # None in a processed picture, whose noise was smoothed
    dust: Dust
    dust_despite_blank: Dust | None  # None with no blank frame
    mch_ratio: float | None  # the fringes' over the blood count's; None with no blood count

    @property
    def glare_pct(self) -> float:
        return max(0.0, 100 * (1 - (self.mch_ratio or 1)))


class Measured(Struct, frozen=True, kw_only=True):
    exposure: Exposure
    flicker_pct: float
    optics: Optics | None = None
    infected_found_pct: float | None = None


class RigReport(Struct, frozen=True, kw_only=True):
    summary: str
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]  # what one hologram cannot tell, and what was assumed
    measured: Measured
    source: Source
    settings: Settings

    @property
    def needs_fixing(self) -> bool:
        return any(reading.grade == "poor" for reading in self.readings)
