"""Plain back-propagation of a whole frame to any depth, as a depth stack needs.

One depth serves the whole frame here, so there is no call for tiles and their overlap. The transform goes
along rows and then along columns, in strips that fit the processor's cache, and skips the rows of padding.
"""

import math

import numpy as np

from lidhm.core.settings import Settings
from lidhm.optics import fft
from lidhm.optics.beam import Beam
from lidhm.optics.grid import passband, scale_for
from lidhm.optics.tiles import in_parallel

_STRIP_PX = 220_000  # smaller strips keep the threads waiting for Python's lock
_SIDES = sorted({2**twos * odd for twos in range(5, 16) for odd in (1, 3, 5, 7, 9, 25, 35)})
_ALONG_ROWS, _ALONG_COLUMNS = (1,), (0,)


def padded_shape(shape: fft.Shape, reach_px: float) -> fft.Shape:
    """Large enough that no fringe wraps round to the far side, and quick to transform."""
    rows, columns = (
        next(side for side in _SIDES if side >= length + min(reach_px, length)) for length in shape
    )
    return rows, columns


class Refocuser:
    """Holds half of a frame's spectrum, so that each further depth costs one inverse transform."""

    def __init__(self, fringes: np.ndarray, settings: Settings, range_um: tuple[float, float]) -> None:
        nearest, farthest = (Beam.at(depth_um, settings) for depth_um in sorted(range_um))
        self._settings, self._scale = settings, scale_for(nearest)
        self._shape = (fringes.shape[0], fringes.shape[1])
        self._padded = rows, columns = padded_shape(self._shape, farthest.reach_px())
        self._width = 8 * max(1, round(_STRIP_PX / rows / 8))
        self._height = max(1, _STRIP_PX // columns)
        strips = math.ceil((columns // 2 + 1) / self._width)
        self._field = np.empty((len(fringes), columns), np.complex64)
        self._spectrum = np.empty((strips, rows, self._width), np.complex64)
        self._kernel = np.empty((strips, rows // 2 + 1, self._width), np.complex64)
        self._depth_um = math.nan
        self.load(fringes)

    def load(self, fringes: np.ndarray) -> None:
        """Take another frame of the same size."""
        list(in_parallel(lambda top: self._forward_rows(fringes, top), range(0, len(fringes), self._height)))
        list(in_parallel(self._forward_columns, range(len(self._spectrum))))

    def at(self, depth_um: float, out: np.ndarray | None = None) -> np.ndarray:
        """The complex field, twin image and all; 1 where the light is free."""
        field = np.empty(self._shape, np.complex64) if out is None else out
        beam = None if depth_um == self._depth_um else Beam.at(depth_um, self._settings)
        list(in_parallel(lambda strip: self._inverse_columns(strip, beam), range(len(self._spectrum))))
        self._depth_um = depth_um
        list(in_parallel(lambda top: self._inverse_rows(top, field), range(0, len(field), self._height)))
        return field

    def _columns(self, strip: int) -> tuple[fft.Plane, int, int]:
        """A workspace for the strip, its first column, and how many it has."""
        left = strip * self._width
        work = fft.plane((self._padded[0], self._width), _ALONG_COLUMNS)
        return work, left, min(self._width, self._padded[1] // 2 + 1 - left)

    def _forward_rows(self, fringes: np.ndarray, top: int) -> None:
        work = fft.real_plane((self._height, self._padded[1]), _ALONG_ROWS)
        rows, width = fringes[top : top + self._height], self._shape[1]
        work.values[: len(rows), :width] = rows
        work.values[len(rows) :] = work.values[:, width:] = 0
        work.forward()
        self._field[top : top + self._height, : work.half.shape[1]] = work.half[: len(rows)]

    def _forward_columns(self, strip: int) -> None:
        (work, left, count), height = self._columns(strip), self._shape[0]
        work.values[:height, :count] = self._field[:, left : left + count]
        work.values[height:] = work.values[:, count:] = 0
        work.forward()
        self._spectrum[strip] = work.values

    def _inverse_columns(self, strip: int, new_beam: Beam | None) -> None:
        (work, left, count), spectrum, kernel = (
            self._columns(strip),
            self._spectrum[strip],
            self._kernel[strip],
        )
        if new_beam:
            self._fill_kernel(kernel, left, new_beam)

        def filtered(half: np.ndarray) -> np.ndarray:
            np.multiply(spectrum[: len(half)], half, out=work.values[: len(half)])
            np.multiply(spectrum[len(half) :], half[-2:0:-1], out=work.values[len(half) :])
            work.inverse()
            return work.values[: self._shape[0], :count]

        # The frame is real and the kernel even, so the strip's mirror image needs no spectrum of its own.
        end, skipped = self._padded[1] - left + 1, int(left == 0)
        np.conjugate(
            filtered(kernel.conj())[:, skipped:][:, ::-1], out=self._field[:, end - count : end - skipped]
        )
        self._field[:, left : left + count] = filtered(kernel)

    def _inverse_rows(self, top: int, field: np.ndarray) -> None:
        work, rows = (
            fft.plane((self._height, self._padded[1]), _ALONG_ROWS),
            self._field[top : top + self._height],
        )
        work.values[: len(rows)] = rows
        work.values[len(rows) :] = 0
        work.values[:, 0] += 1
        work.inverse()
        field[top : top + self._height] = work.values[: len(rows), : self._shape[1]]

    def _fill_kernel(self, kernel: np.ndarray, left: int, beam: Beam) -> None:
        rows, columns = self._padded
        fy = np.arange(len(kernel), dtype=np.float32) / (rows * beam.pixel_um)
        fx = np.arange(left, left + self._width, dtype=np.float32) / (columns * beam.pixel_um)
        frequency2 = fy[:, None] ** 2 + fx**2
        gain, phase = passband(frequency2, beam, self._scale) / (rows * columns), -beam.phase(frequency2)
        np.multiply(gain, np.cos(phase), out=kernel.real)
        np.multiply(gain, np.sin(phase), out=kernel.imag)
