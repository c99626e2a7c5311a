"""Plain back-propagation of a whole frame to any depth, as a depth stack needs."""

import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam
from lidhm.optics.grid import Grid
from lidhm.optics.tiles import cover, in_parallel


class Refocuser:
    """Holds the spectra of a frame's tiles, so that each further depth costs one inverse transform."""

    def __init__(self, fringes: np.ndarray, settings: Settings, range_um: tuple[float, float]) -> None:
        self.shape, self.settings = (fringes.shape[0], fringes.shape[1]), settings
        nearest, farthest = (Beam.at(depth_um, settings) for depth_um in sorted(range_um))
        tiles = cover(self.shape, farthest.reach_px())
        self.grids = list(in_parallel(lambda tile: Grid.of(fringes, tile, nearest), tiles))

    def at(self, depth_um: float) -> np.ndarray:
        """The complex field, twin image included; 1 where nothing is in the light."""
        field = np.empty(self.shape, np.complex64)
        kernel = self.grids[0].to_sample(Beam.at(depth_um, self.settings))

        def fill(grid: Grid) -> None:
            scattered = grid.to_sensor(grid.spectrum * kernel)
            np.add(scattered[grid.tile.local(grid.tile.core)], 1, out=field[grid.tile.core])

        list(in_parallel(fill, self.grids))
        return field
