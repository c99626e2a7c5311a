"""The field that thin objects scatter: drawn on a fine grid, then carried to the coarser one of the field."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from lidhm.simulation.grid import Sampling, phasor
from lidhm.simulation.parts import ALPHA_UM3_PER_PG, draw, reach_um

RINGING = 12  # samples that a patch leaves round its object
BATCH_SAMPLES = 100_000  # small enough to stay in the cache
FOOTPRINT = np.dtype([("area_um2", float), ("peak_phase_rad", float), ("beyond_band_um2", float)])


def rad_per_pg_um2(grid: Sampling) -> float:
    return 2 * np.pi / grid.wavelength_um * ALPHA_UM3_PER_PG


def scatter(
    objects: np.ndarray,
    defocus_um: np.ndarray,
    grid: Sampling,
    corner_px: tuple[int, int],
    shape: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Transmission less 1 in a tile whose first sample is at `corner_px` (y, x), and each object's footprint.

    The field comes as two planes: its mean over the spectrum, and its change for each standard deviation of
    wavelength. Every object's centre must lie in the tile.
    """
    places = (np.column_stack([objects["y_px"], objects["x_px"]]) - corner_px) * grid.per_pixel
    nearest = np.rint(places).astype(int)
    radii_um = reach_um(objects)
    fine_sides = _round_up(2 * radii_um / grid.fine_um, 4)
    sides = _round_up(2 * ((radii_um + abs(defocus_um) * grid.sideways()) / grid.step_um + RINGING), 8)

    border = sides.max(initial=0) // 2
    field = np.zeros((2, shape[0] + 2 * border, shape[1] + 2 * border), np.complex64)
    footprints = np.zeros(len(objects), FOOTPRINT)
    for batch, fine_side, side in _batches(fine_sides, sides):
        patches, footprints[batch] = _patches(
            objects[batch], defocus_um[batch], places[batch] - nearest[batch], grid, fine_side, side
        )
        for patch, (top, left) in zip(patches, (nearest[batch] + border - side // 2).tolist(), strict=True):
            field[:, top : top + side, left : left + side] += patch
    return field[:, border : border + shape[0], border : border + shape[1]], footprints


def _patches(
    objects: np.ndarray,
    defocus_um: np.ndarray,
    offsets: np.ndarray,
    grid: Sampling,
    fine_side: int,
    side: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each object band-limited, defocused and moved by its fraction of a sample.

    A patch is periodic, so ringing that reaches its edge wraps round and the field's sum stays exact.
    """
    axis_um = ((np.arange(fine_side) - (fine_side - 1) / 2) * grid.fine_um).astype(np.float32)
    mass, attenuation = draw(objects, axis_um)
    phase = mass * rad_per_pg_um2(grid)
    transmission = phasor(phase) * np.exp(-attenuation)
    # Phase goes as 1 / wavelength. The line through its values at ±1 standard deviation conserves energy.
    swing = phase * grid.spread
    fine = np.stack([transmission * np.cos(swing) - 1, transmission * np.sin(swing) * -1j], axis=1)

    f = fft.fftfreq(side, grid.step_um).astype(np.float32)
    f2 = f[:, None] ** 2 + f**2
    transform = phasor(-2 * np.pi * np.outer(axis_um, f)) * (grid.fine_um / grid.step_um)
    spectra = transform.T @ fine @ transform  # one small product a patch: a large one would wake BLAS threads
    ramps = (-2 * np.pi * grid.step_um * (offsets + side // 2)[:, :, None] * f).astype(np.float32)
    defocus = defocus_um.astype(np.float32)[:, None, None] * grid.phase_per_um(f2)
    spectra *= (phasor(defocus + ramps[:, 0, :, None] + ramps[:, 1, None, :]) * grid.passband(f2))[:, None]
    patches = fft.ifft2(spectra, overwrite_x=True)

    footprints = np.zeros(len(objects), FOOTPRINT)
    footprints["area_um2"] = (mass > 0).sum(axis=(1, 2)) * grid.fine_um**2
    footprints["peak_phase_rad"] = phase.max(axis=(1, 2))
    footprints["beyond_band_um2"] = _energy(fine) * grid.fine_um**2 - _energy(patches) * grid.step_um**2
    return patches, footprints


def _energy(fields: np.ndarray) -> np.ndarray:
    numbers = fields.reshape(len(fields), -1).view(np.float32)
    return np.einsum("ij,ij->i", numbers, numbers)


def _batches(fine_sides: np.ndarray, sides: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    """Indices of objects that need patches of the same size."""
    for fine_side, side in sorted(set(zip(fine_sides.tolist(), sides.tolist(), strict=True))):
        alike = np.flatnonzero((fine_sides == fine_side) & (sides == side))
        size = max(1, BATCH_SAMPLES // max(fine_side, side) ** 2)
        for start in range(0, len(alike), size):
            yield alike[start : start + size], fine_side, side


def _round_up(values: np.ndarray, multiple: int) -> np.ndarray:
    return np.ceil(values / multiple).astype(int) * multiple
