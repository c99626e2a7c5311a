"""The busiest part of a frame, ready to be looked at through many depths."""

from dataclasses import dataclass

import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam
from lidhm.optics.grid import Grid, scale_holding
from lidhm.optics.probe import Probe, busiest_tile
from lidhm.optics.tiles import around, side_for

_POINTS = 432  # along a side of what is shown, at most
_SMALL_OBJECTS_PX = 320


@dataclass(frozen=True)
class Sweep:
    probe: Probe
    origin_px: tuple[int, int]  # of the fringes, on the sensor

    @classmethod
    def of(
        cls,
        fringes: np.ndarray,
        depth_um: float,
        settings: Settings,
        origin_px: tuple[int, int],
        *,
        small: bool,
    ) -> "Sweep":
        """`small` objects are shown from closer up."""
        beam = Beam.at(depth_um, settings)
        scale = scale_holding(min(0.7 * max(fringes.shape) / beam.fresnel_px2, 1 / 3))
        core = busiest_tile(fringes, _SMALL_OBJECTS_PX if small else round(_POINTS / scale)).core
        rows, columns = (
            side_for(length + min(2 * beam.reach_px(), length / 2))
            for length in (span.stop - span.start for span in core)
        )
        return cls(Probe(Grid.of(fringes, around(core, (rows, columns)), beam, scale), settings), origin_px)

    @property
    def box_px(self) -> tuple[int, int, int, int]:
        """The part shown: x, y, width and height on the sensor."""
        (rows, columns), (left, top) = self.probe.grid.tile.core, self.origin_px
        return left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start

    def field(self, depth_um: float) -> np.ndarray:
        """The back-propagated field there, twin image and all, on the coarsest grid that holds it."""
        grid = self.probe.grid
        return grid.back_propagate(Beam.at(depth_um, self.probe.settings)).values[grid.core] + 1
