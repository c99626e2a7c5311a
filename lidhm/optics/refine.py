"""Iterative phase retrieval for sparse samples.

The unknown is the scattered field o, with hologram = |1 + H o|². Each step carries what o leaves unexplained
back to the sample, and keeps the result only where something stands out: the support. The twin image falls
outside of it and fades. The first steps shrink o to find the support. The later ones hold the support and
shrink nothing, so that no bias remains. The way back also undoes the LED's blur, as a Wiener filter does,
and so a sparse tile converges in five steps.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lidhm.optics import fft
from lidhm.optics.beam import Beam, unfold
from lidhm.optics.grid import Grid
from lidhm.optics.results import Polarity

_WIENER_NOISE = 0.08
_FAINTEST = 0.006  # of the strongest object's power
_UNKNOWN_BELOW = 0.1  # in cycles per Fresnel radius: slower changes belong to the background
_NEIGHBOURS = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class _Schedule:
    step: float
    momentum: float
    stands_out: float  # power over the clutter's, for a point to join the support
    skirt: float  # share of the nearest peak's power, likewise; a tight support admits the least noise
    least_steps: int  # of the search; as many again hold the support
    most_steps: int


_BLURRED = _Schedule(step=0.8, momentum=0.25, stands_out=5.3, skirt=0.06, least_steps=3, most_steps=10)
# A resolved object lies in its own twin image, which a support alone cannot remove.
_RESOLVED = _Schedule(step=0.6, momentum=0.8, stands_out=3.2, skirt=0.02, least_steps=12, most_steps=12)


@dataclass(frozen=True)
class Refined:
    """The scattered field on a tile's grid, and how well it explains the hologram. Arrays are padded."""

    scattered: np.ndarray  # 0 off the support
    support: np.ndarray  # 0 or 1
    unexplained: np.ndarray  # contrast left over at each grid point
    fringes: np.ndarray  # the measured contrast at each


def refine(grid: Grid, beam: Beam, polarity: Polarity, support_share: float | None = None) -> Refined:
    """Solve one tile; a crowded one takes more steps.

    `support_share` fixes the support's size, which makes fits at different depths comparable.
    """
    schedule = _RESOLVED if polarity else _BLURRED
    solver = _Solver(grid, beam, schedule, polarity)
    clutter = np.inf
    for steps in range(1, schedule.most_steps + 1):
        power = solver.power()
        before, (clutter, strongest) = clutter, _ranked(power[grid.seen], 0.4, 0.998)
        floor = max(_FAINTEST * strongest, 1e-12)
        level = max(schedule.stands_out * clutter, floor)
        settled = level == floor or clutter > 0.6 * before
        if support_share:
            level = max(*_ranked(power[grid.seen], 1 - support_share), 1e-12)
        if steps == schedule.most_steps or (settled and steps >= schedule.least_steps):
            break
        solver.keep(1 - level / np.maximum(power, level))
        solver.step()
    support = (power > np.maximum(schedule.skirt * cv2.dilate(power, _NEIGHBOURS), level)).astype(np.float32)
    for _ in range(steps - 1):
        solver.keep(support)
        solver.step()
    solver.keep(support)
    return Refined(solver.scattered, support, solver.unexplained(), solver.fringes)


def _ranked(values: np.ndarray, *shares: float) -> list[float]:
    """Quantiles, from a sample of a few thousand points."""
    stride = 1 + min(values.shape) // 128
    sample = values[::stride, ::stride].ravel()
    ranks = [int(share * (sample.size - 1)) for share in shares]
    return np.partition(sample, ranks)[ranks].tolist()


class _Solver:
    """Accelerated gradient steps on the amplitude misfit. Between steps, the workspace holds the next o."""

    def __init__(self, grid: Grid, beam: Beam, schedule: _Schedule, polarity: Polarity) -> None:
        self.work, self.seen, self.schedule, self.polarity = (
            fft.plane(grid.shape),
            grid.seen,
            schedule,
            polarity,
        )
        size = self.work.values.size
        frequency2, band = grid.frequency2(beam), grid.passband(beam)
        phase, contrast = beam.phase(frequency2), beam.contrast(frequency2) * band
        background = np.exp(np.maximum(frequency2 * -((beam.fresnel_um / _UNKNOWN_BELOW) ** 2), -30))
        wiener = (1 - background) * contrast * (1 + _WIENER_NOISE) / (contrast**2 + _WIENER_NOISE)
        self.to_sensor = unfold(contrast / size, phase)
        self.to_sample = unfold(wiener * (2 * schedule.step / size), -phase)

        np.multiply(grid.spectrum, unfold(band), out=self.work.padded)
        self.work.inverse()
        self.fringes = self.work.padded.real.copy()
        self.scattered = np.zeros_like(self.work.padded)
        self.ahead = np.zeros_like(self.work.padded)
        self.momentum = 0.0
        np.multiply(grid.spectrum, self.to_sample, out=self.work.padded)
        self.work.padded *= np.float32(size / (2 * schedule.step))
        self.work.inverse()

    def power(self) -> np.ndarray:
        return cv2.GaussianBlur(_power(self.work.padded), (5, 5), 0.7)

    def keep(self, share: np.ndarray) -> None:
        """Take that share of the workspace as the new o."""
        new = self.work.padded
        new *= share
        if self.polarity:  # a sample adds no light, and shifts its phase one way only
            new += 1
            new *= 1 / np.maximum(np.abs(new), 1)
            new.imag *= (self.polarity * new.imag > 0) | (new.real < 0)
            new -= 1
        ahead = np.subtract(new, self.scattered, out=self.ahead)
        ahead *= np.float32(self.momentum)
        ahead += new
        self.scattered[:] = new
        self.momentum = self.schedule.momentum

    def step(self) -> None:
        modelled = self._at_sensor(self.ahead)
        # Measured over modelled amplitude, less 1.
        correction = np.divide(
            self._unexplained(modelled), np.add(modelled, 1e-6, out=modelled), out=modelled
        )
        correction += 1
        np.sqrt(np.maximum(correction, 0, out=correction), out=correction)
        correction -= 1
        self.work.padded *= correction
        self.work.filter(self.to_sample)
        self.work.padded += self.ahead

    def unexplained(self) -> np.ndarray:
        return self._unexplained(self._at_sensor(self.scattered))

    def _at_sensor(self, scattered: np.ndarray) -> np.ndarray:
        """The modelled intensity; the workspace is left holding its field."""
        self.work.padded[:] = scattered
        self.work.filter(self.to_sensor)
        self.work.padded += 1
        return _power(self.work.padded)

    def _unexplained(self, modelled: np.ndarray) -> np.ndarray:
        """The mean is taken out: light scattered too widely to make fringes adds an even glow."""
        left, (rows, columns) = self.fringes - modelled, self.seen
        left -= np.float32(cv2.mean(left[self.seen])[0])
        left[: rows.start] = left[rows.stop :] = 0  # nothing is known off the frame
        left[:, : columns.start] = left[:, columns.stop :] = 0
        return left


def _power(field: np.ndarray) -> np.ndarray:
    modulus = np.abs(field)
    return np.square(modulus, out=modulus)
