"""One tile's fringes on the coarsest grid that holds them, and the way back to the sensor's grid."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from lidhm.optics import fft
from lidhm.optics.beam import Beam, phasor, quadrant, unfold
from lidhm.optics.tiles import Tile, Window

COARSE = 2 / 3
"""An LED leaves nothing near the sensor's limit, so this share of each side holds all of the signal."""

SCALES = (1 / 6, 1 / 4, 1 / 3, 1 / 2, COARSE, 1.0)
"""Each of these leaves every side of a tile even."""


def scale_holding(cycles_per_px: float) -> float:
    """The coarsest grid that holds fringes so fine, or nearly."""
    return next((scale for scale in SCALES if scale >= 1.8 * cycles_per_px), 1.0)


def scale_for(beam: Beam) -> float:
    return COARSE if beam.highest_frequency <= 1.25 * COARSE * beam.nyquist else 1.0


def passband(frequency2: np.ndarray, beam: Beam, scale: float) -> np.ndarray:
    """1 where a grid of that scale holds true fringes. Beyond lie noise and the mosaic's folds."""
    if scale == 1:
        return (frequency2 < beam.wavelength_um**-2).astype(np.float32)
    return _roll_off(np.sqrt(frequency2) / (scale * beam.nyquist))


def _roll_off(share_of_limit: np.ndarray) -> np.ndarray:
    return np.clip((1.02 - share_of_limit) * 12, 0, 1)


@functools.lru_cache(8)
def _coarse_passband(shape: fft.Shape) -> np.ndarray:
    return _roll_off(np.sqrt(quadrant(shape, 0.5)))


@functools.lru_cache(2)
def _coarse_band(shape: fft.Shape) -> np.ndarray:
    return unfold(_coarse_passband(shape))


@dataclass(frozen=True)
class Grid:
    """A tile's spectrum, and the grid on which its field is solved."""

    tile: Tile
    scale: float  # grid points per sensor pixel
    spectrum: np.ndarray  # padded; scaled so that a bare inverse transform gives the contrast
    seen: Window  # the grid points that lie on the frame

    @classmethod
    def of(cls, fringes: np.ndarray, tile: Tile, beam: Beam, scale: float = 1.0) -> "Grid":
        """A `scale` of `SCALES` may ask for fewer points than the beam could fill."""
        scale = min(scale_for(beam), scale)
        real = fft.real_plane(tile.shape)
        tile.cut(fringes, real.values)
        real.forward()
        rows, columns = (round(side * scale) for side in tile.shape)
        spectrum = whole_spectrum(real.half, (rows, columns), 1 / real.values.size)
        covered = tile.local(tile.covered((fringes.shape[0], fringes.shape[1])))
        return cls(tile, scale, spectrum, _scaled(covered, scale))

    def coarsened(self, scale: float) -> "Grid":
        """The same tile on that one of `SCALES`, if it is coarser."""
        if scale >= self.scale:
            return self
        rows, columns = (round(side * scale) for side in self.tile.shape)
        spectrum = whole_spectrum(self.spectrum, (rows, columns), 1)
        return Grid(self.tile, scale, spectrum, _scaled(self.seen, scale / self.scale))

    @property
    def shape(self) -> fft.Shape:
        return self.spectrum.shape[0], self.spectrum.shape[1] - fft.ROW_PADDING

    @property
    def core(self) -> Window:
        return _scaled(self.tile.local(self.tile.core), self.scale)

    def frequency2(self, beam: Beam) -> np.ndarray:
        return quadrant(self.shape, beam.pixel_um / self.scale)

    def passband(self, beam: Beam) -> np.ndarray:
        """Shared between tiles, so it must not be changed."""
        return passband(self.frequency2(beam), beam, 1) if self.scale == 1 else _coarse_passband(self.shape)

    def band(self, beam: Beam) -> np.ndarray:
        """The passband as a kernel, shared likewise."""
        return unfold(self.passband(beam)) if self.scale == 1 else _coarse_band(self.shape)

    def fringes(self, beam: Beam) -> np.ndarray:
        """The contrast at the grid's points, padded."""
        work = fft.plane(self.shape)
        np.multiply(self.spectrum, self.band(beam), out=work.padded)
        work.inverse()
        return cv2.extractChannel(fft.pairs(work.padded), 0)

    def rings(self, beam: Beam, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each point of a quadrant: which of `count` rings it lies in, and the fringes' power there."""
        frequency = np.sqrt(self.frequency2(beam))
        power = np.abs(self.spectrum[: frequency.shape[0], : frequency.shape[1]]) ** 2
        return (frequency * (count / frequency[0, -1])).astype(int).ravel(), power.ravel()

    def frequency_holding(self, beam: Beam, share: float) -> float:
        """The frequency below which lies that share of the fringes' energy."""
        energy = np.cumsum(np.bincount(*self.rings(beam, 64)))
        return (1 + int(np.searchsorted(energy, share * energy[-1]))) * self.scale * beam.nyquist / 64

    def to_sample(self, beam: Beam) -> np.ndarray:
        """The kernel that carries light back from the sensor."""
        return unfold(self.passband(beam) * phasor(-beam.phase(self.frequency2(beam))))

    def back_propagate(self, beam: Beam) -> fft.Plane:
        """The scattered field at the beam's depth, twin image and all, in this thread's workspace."""
        work = fft.plane(self.shape)
        np.multiply(self.spectrum, self.to_sample(beam), out=work.padded)
        work.inverse()
        return work

    def on_pixels(self, spectrum: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        """The field with that filtered spectrum on the tile's own pixels, in this thread's workspace."""
        work = fft.plane(self.tile.shape)
        rows, columns = (side // 2 for side in self.shape)
        if self.scale == 1:
            np.multiply(spectrum, kernel, out=work.padded)
        else:
            fft.clear(work.padded)
            for down in (np.s_[:rows], np.s_[-rows:]):
                for source, target in (
                    (np.s_[:columns],) * 2,
                    (np.s_[columns : 2 * columns], np.s_[-columns:]),
                ):
                    np.multiply(spectrum[down, source], kernel[down, source], out=work.values[down, target])
        work.inverse()
        return work.values


def whole_spectrum(half: np.ndarray, shape: fft.Shape, gain: float) -> np.ndarray:
    """The padded lowest frequencies of a real array's spectrum, from the half that was computed."""
    rows, columns = shape[0] // 2, shape[1] // 2
    whole = np.empty((shape[0], shape[1] + fft.ROW_PADDING), np.complex64)
    mirror, right = half[:, columns - 1 : 0 : -1], whole[:, columns + 1 : shape[1]]
    whole[:rows, : columns + 1] = half[:rows, : columns + 1]
    whole[rows:, : columns + 1] = half[-rows:, : columns + 1]
    np.conjugate(mirror[0], out=right[0])
    np.conjugate(mirror[: -rows - 1 : -1], out=right[1 : rows + 1])
    np.conjugate(mirror[rows - 1 : 0 : -1], out=right[rows + 1 :])
    whole[:, shape[1] :] = 0
    whole *= np.float32(gain)
    return whole


def _scaled(window: Window, scale: float) -> Window:
    down, across = (slice(round(span.start * scale), round(span.stop * scale)) for span in window)
    return down, across
