"""From a hologram to phase and amplitude maps, and to a stack of depths."""

from collections.abc import Iterator, Sequence

import numpy as np

from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress
from lidhm.optics import normalise, retrieval
from lidhm.optics.beam import Beam
from lidhm.optics.focus import find_focus
from lidhm.optics.refocus import Refocuser
from lidhm.optics.results import Reconstruction
from lidhm.optics.tiles import Tile, in_parallel
from lidhm.pipeline.methods import STEPS
from lidhm.pipeline.region import region


def reconstruct_field(hologram: Hologram, progress: Progress) -> Reconstruction:
    settings = hologram.settings
    progress("Focusing", 0.0)
    fringes = normalise.contrast(hologram, region(hologram))
    focus = find_focus(fringes, settings)
    phase_rad, amplitude = np.empty_like(fringes), np.empty_like(fringes)

    def solve(tile: Tile) -> np.ndarray:
        field = STEPS[settings.method].retrieve(fringes, tile, focus, settings, with_remainder=True)
        phase_rad[tile.core] = field.phase_rad[field.core]
        amplitude[tile.core] = np.abs(field.scattered[field.core] + 1)
        return retrieval.misfit_energies(field)

    tiles, energies = retrieval.tiles_for((fringes.shape[0], fringes.shape[1]), focus, settings), np.zeros(2)
    for done, tile_energies in enumerate(in_parallel(solve, tiles), 1):
        energies += tile_energies
        progress("Retrieving the phase", done / len(tiles))
    pixel_um = Beam.at(focus.depth_um, settings).pixel_um
    return Reconstruction(
        hologram.source, settings, focus, pixel_um, phase_rad, amplitude, retrieval.misfit(energies)
    )


def depth_stack(hologram: Hologram, depths_um: Sequence[float], progress: Progress) -> Iterator[np.ndarray]:
    """The back-propagated field at each depth, one at a time, so that a long stack needs no more memory."""
    fringes = normalise.contrast(hologram, region(hologram))
    refocuser = Refocuser(fringes, hologram.settings, (min(depths_um), max(depths_um)))
    for done, depth_um in enumerate(depths_um):
        progress("Refocusing", done / len(depths_um))
        yield refocuser.at(depth_um)
