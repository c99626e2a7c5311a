"""The light that reaches each pixel, relative to that of an empty slide."""

import math
from itertools import product

import cv2
import numpy as np
from scipy import fft, special

from lidhm.simulation.grid import Sampling, phasor
from lidhm.simulation.scattering import FOOTPRINT, scatter
from lidhm.simulation.scene import Scene

LARGEST_TILE = 1536  # samples, without the halo
GLOW_BIN_PX = 16


def intensity(
    scene: Scene, grid: Sampling, objects: np.ndarray, specks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The hologram of `objects` seen through `specks` on the cover glass, and the objects' footprints."""
    frame = np.ones((scene.height_px, scene.width_px), np.float32)
    footprints, speck_footprints = np.zeros(len(objects), FOOTPRINT), np.zeros(len(specks), FOOTPRINT)
    if not len(objects) + len(specks):
        return frame, footprints

    halo, n = grid.halo_px, grid.per_pixel
    rows, columns = (math.ceil(side / math.ceil(side * n / LARGEST_TILE)) for side in frame.shape)
    shape = (_fast_even((rows + 2 * halo) * n), _fast_even((columns + 2 * halo) * n))
    glass_um = float(_distance_um(scene, specks["z_um"][0])) if len(specks) else 0.0
    optics = _Optics(scene, grid, shape, glass_um)

    def layer(things: np.ndarray, plane_um: float, found: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
        y, x = (things["y_px"] - corner[0]) * n, (things["x_px"] - corner[1]) * n
        near = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
        defocus_um = _distance_um(scene, things["z_um"][near]) - plane_um
        field, found[near] = scatter(things[near], defocus_um, grid, corner, shape)
        return field

    for top, left in product(range(0, scene.height_px, rows), range(0, scene.width_px, columns)):
        corner = (top - halo, left - halo)
        field = layer(objects, grid.distance_um, footprints, corner)
        glass = 1 + layer(specks, glass_um, speck_footprints, corner)[0] if len(specks) else None
        tile = frame[top : top + rows, left : left + columns]
        tile[:] = optics.expose(field, glass)[halo * n :: n, halo * n :: n][: len(tile), : tile.shape[1]]

    for things, found, plane_um in (
        (objects, footprints, grid.distance_um),
        (specks, speck_footprints, glass_um),
    ):
        if len(things):
            frame += _glow(scene, grid, things, found["beyond_band_um2"], plane_um)
    return frame, footprints


class _Optics:
    """Angular-spectrum propagation of one tile, a wavelength at a time.

    Every filter is even in both frequencies, so only a quarter of it is computed and kept.
    """

    def __init__(self, scene: Scene, grid: Sampling, shape: tuple[int, int], glass_um: float) -> None:
        fy, fx = (fft.rfftfreq(side, grid.step_um) for side in shape)
        f2 = fy[:, None] ** 2 + fx**2
        self.lines = []
        for line, weight in zip(grid.lines.tolist(), grid.weights.tolist(), strict=True):
            phase = grid.phase_per_um(f2, line)
            to_glass = phasor(phase * (grid.distance_um - glass_um))
            self.lines.append((line, weight, to_glass, phasor(phase * glass_um) if glass_um else None))

        # Each point of the pinhole casts its own shifted hologram, and each pixel sums over its area.
        pinhole_um = scene.pinhole_um * scene.depth_um / (1000 * scene.source_mm)
        x = np.maximum(np.pi * pinhole_um * np.sqrt(f2), 1e-9)
        pixel = np.outer(np.sinc(fy * scene.sample_pixel_um), np.sinc(fx * scene.sample_pixel_um))
        self.blur = _unfold((2 * special.j1(x) / x * pixel).astype(np.float32))[:, : len(fx)]

    def expose(self, field: np.ndarray, glass: np.ndarray | None) -> np.ndarray:
        mean, change = fft.fft2(field)
        mean[0, 0] += mean.size  # the direct wave
        total = np.zeros(mean.shape, np.float32)
        wave = np.empty_like(mean)
        for line, weight, to_glass, to_sensor in self.lines:
            np.multiply(change, line, out=wave)
            wave += mean
            wave *= _unfold(to_glass)
            wave = fft.ifft2(wave, overwrite_x=True)
            if glass is not None and to_sensor is not None:
                wave *= glass
                wave = fft.fft2(wave, overwrite_x=True)
                wave *= _unfold(to_sensor)
                wave = fft.ifft2(wave, overwrite_x=True)
            total += weight * (wave.real**2 + wave.imag**2)
        return fft.irfft2(fft.rfft2(total) * self.blur, overwrite_x=True)


def _glow(
    scene: Scene, grid: Sampling, objects: np.ndarray, energy_um2: np.ndarray, distance_um: float
) -> np.ndarray:
    """Light scattered beyond the band. It is too steep to make fringes, and lands as a wide, smooth ring."""
    size = (scene.width_px, scene.height_px)
    bins = [math.ceil(side / GLOW_BIN_PX) for side in size]
    bin_um = GLOW_BIN_PX * scene.sample_pixel_um
    limits = [(-0.5, count * GLOW_BIN_PX - 0.5) for count in bins[::-1]]
    sources = np.histogram2d(objects["y_px"], objects["x_px"], bins[::-1], limits, weights=energy_um2)[0]

    reach = math.ceil(distance_um / bin_um)
    axis_um = np.arange(-reach, reach + 1) * bin_um
    r2 = axis_um[:, None] ** 2 + axis_um**2
    f2 = r2 / (r2 + distance_um**2) / grid.wavelength_um**2
    # A rounded edge scatters as the inverse fourth power of frequency, which lands as that of distance.
    ring = (1 - grid.passband(f2) ** 2) / np.maximum(r2, bin_um**2) ** 2
    # Mirrored sources stand in for the rest of the slide.
    glow = cv2.filter2D(sources / bin_um**2, -1, ring / ring.sum(), borderType=cv2.BORDER_REFLECT)
    return cv2.resize(glow.astype(np.float32), None, fx=GLOW_BIN_PX, fy=GLOW_BIN_PX)[: size[1], : size[0]]


def _distance_um(scene: Scene, z_um: np.ndarray) -> np.ndarray:
    """How far a plane wave must travel, at the sample's scale, to match a point source's from depth z."""
    return z_um / (1 - z_um / (1000 * scene.source_mm)) / scene.magnification**2


def _unfold(quarter: np.ndarray) -> np.ndarray:
    return np.pad(quarter, [(0, side - 2) for side in quarter.shape], mode="reflect")


def _fast_even(length: int) -> int:
    return 2 * fft.next_fast_len(math.ceil(length / 2), real=True)
