"""The spectrum of the average red cell, as the rig passes it on.

The hologram is back-propagated and nothing else, so that no solver's idea of the rig enters. Averaging many
cells about their centres then cancels their neighbours' twin images, the noise and the mosaic's aliases.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special
from scipy.spatial import KDTree

from lidhm.cells.measurement import Measurement
from lidhm.optics.beam import Beam

REACH_UM = 11.0
_CLEAR_UM = 17.0  # to the nearest other object
_STEP_PER_UM = 0.025
_FINEST_PER_UM = 0.5
_CORE_PX = 640
_MOST_CELLS = 2500


@dataclass(frozen=True)
class MeanCell:
    """Hankel transforms of the windowed field around cells."""

    beam: Beam
    frequencies: np.ndarray  # cycles per µm at the sample
    spectra: np.ndarray  # (cells, frequencies), complex, in µm²
    per_um2: float  # how many objects lie in the sample


def window(radius_um: np.ndarray) -> np.ndarray:
    """A Tukey window that is flat over the cell."""
    return np.sin(np.pi / 2 * np.clip(2.5 * (1 - radius_um / REACH_UM), 0, 1)) ** 2


def highest_frequency(beam: Beam) -> float:
    return min(beam.nyquist, _FINEST_PER_UM)


def mean_cell(fringes: np.ndarray, field: Measurement) -> MeanCell:
    """From the red cells that stand alone, nearest the centre first. `fringes` cover the measured region."""
    assert field.focus and field.picture
    beam = Beam.at(field.focus.depth_um, field.settings)
    frequencies = np.arange(0, 0.9 * highest_frequency(beam), _STEP_PER_UM)
    cells = _lone_cells(field.cells, beam)
    centres = np.c_[cells["y_px"], cells["x_px"]] - field.picture.origin_px[::-1]
    blocks = (centres // _CORE_PX).astype(int)
    halo = round(min(beam.reach_px() * 1.3, _CORE_PX))
    padded = np.pad(fringes, (halo, halo + _CORE_PX))
    side = fft.next_fast_len(_CORE_PX + 2 * halo)
    axis = fft.fftfreq(side, beam.pixel_um).astype(np.float32)
    spectra = [np.empty((0, len(frequencies)), complex)]
    for block in sorted(
        np.unique(blocks, axis=0),
        key=lambda at: np.hypot(*((at + 0.5) * _CORE_PX - np.divide(fringes.shape, 2))),
    ):
        if sum(map(len, spectra)) >= _MOST_CELLS:
            break
        inside = (blocks == block).all(axis=1)
        depths_um = cells["z_um"][inside]
        local = Beam.at(depths_um.mean(), field.settings)
        top, left = block * _CORE_PX
        tile = padded[top : top + _CORE_PX + 2 * halo, left : left + _CORE_PX + 2 * halo]
        kernel = np.exp(-1j * local.phase(axis[:, None] ** 2 + axis**2))
        scattered = fft.ifft2(fft.fft2(tile, (side, side)) * kernel)
        found = _hankel(scattered, centres[inside] - (top, left) + halo, frequencies, beam.pixel_um)
        refocus = np.outer(depths_um / depths_um.mean() - 1, local.phase(frequencies**2))
        spectra.append(found * np.exp(-1j * refocus))
    return MeanCell(
        beam, frequencies, np.concatenate(spectra), len(field.cells) / (fringes.size * beam.pixel_um**2)
    )


def _lone_cells(cells: np.ndarray, beam: Beam) -> np.ndarray:
    places_um = np.c_[cells["x_px"], cells["y_px"]] * beam.pixel_um
    gaps_um = KDTree(places_um).query(places_um, 2)[0][:, 1]
    return cells[(cells["label"] != "excluded") & (gaps_um > _CLEAR_UM)]


def _hankel(
    scattered: np.ndarray, centres: np.ndarray, frequencies: np.ndarray, pixel_um: float
) -> np.ndarray:
    reach = int(REACH_UM / pixel_um) + 1
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    rows, columns = np.rint(centres[:, :1]).astype(int) + down, np.rint(centres[:, 1:]).astype(int) + across
    radius_um = np.hypot(rows - centres[:, :1], columns - centres[:, 1:]) * pixel_um
    patches = scattered[rows, columns] * window(radius_um) * pixel_um**2
    return np.stack(
        [(patches * special.j0(2 * np.pi * f * radius_um)).sum(axis=1) for f in frequencies], axis=1
    )
