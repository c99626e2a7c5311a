"""Iterative phase retrieval for sparse samples.

The unknown is the scattered field o, with hologram = |1 + H o|². Each step carries what o leaves unexplained
back to the sample, and keeps the result only where something stands out: the support. The twin image falls
outside of it and fades. The first steps shrink o to find the support. The later ones hold the support and
shrink nothing, so that no bias remains. The way back also undoes the LED's blur, as a Wiener filter does,
and so a sparse tile converges in five steps. Steps are extrapolated as in FISTA (Beck and Teboulle 2009).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lidhm.optics import fft
from lidhm.optics.beam import Beam, unfold
from lidhm.optics.fft import pairs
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


_BLURRED = _Schedule(step=0.8, momentum=0.25, stands_out=5.3, skirt=0.12, least_steps=3, most_steps=10)
# A resolved object lies in its own twin image, which a support alone cannot remove.
_RESOLVED = _Schedule(step=0.6, momentum=0.8, stands_out=3.2, skirt=0.02, least_steps=12, most_steps=12)


@dataclass(frozen=True)
class Refined:
    """The scattered field on a tile's grid, and how well it explains the hologram. Arrays are padded."""

    scattered: np.ndarray  # 0 off the support
    spectrum: np.ndarray  # of that, not scaled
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
        if support_share:
            level, settled = max(*_ranked(power[grid.seen], 1 - support_share), 1e-12), True
        else:
            before, (clutter, strongest) = clutter, _ranked(power[grid.seen], 0.4, 0.998)
            floor = max(_FAINTEST * strongest, 1e-12)
            level = max(schedule.stands_out * clutter, floor)
            settled = level == floor or clutter > 0.6 * before
        if steps == schedule.most_steps or (settled and steps >= schedule.least_steps):
            break
        kept = np.divide(level, _at_least(power, level), out=power)
        solver.keep(solver.doubled(np.subtract(1, kept, out=kept)))
        solver.step()
    skirt = schedule.skirt * cv2.dilate(power, _NEIGHBOURS)
    support = (power > _at_least(skirt, level)).astype(np.float32)
    held = cv2.merge([support, support])
    for _ in range(steps - 1):
        solver.keep(held)
        solver.step()
    solver.keep(held)
    spectrum, unexplained = solver.finish()
    return Refined(solver.scattered, spectrum, support, unexplained, solver.fringes)


def _ranked(values: np.ndarray, *shares: float) -> list[float]:
    """Quantiles, from a sample of a few thousand points."""
    stride = 1 + min(values.shape) // 128
    sample = values[::stride, ::stride].flatten()
    ranks, found = [int(share * (sample.size - 1)) for share in shares], []
    for rank in ranks:  # NumPy has vector code only for one at a time
        sample.partition(rank)
        found.append(float(sample[rank]))
    return found


def _at_least(values: np.ndarray, least: float) -> np.ndarray:
    return cv2.max(values, least, values)


class _Solver:
    """Accelerated gradient steps on the amplitude misfit. Between steps, the workspace holds the next o.

    The passes between the transforms cost as much as the transforms do, so they work in place.
    """

    def __init__(self, grid: Grid, beam: Beam, schedule: _Schedule, polarity: Polarity) -> None:
        self.work, self.seen = fft.plane(grid.shape), grid.seen
        self.schedule, self.polarity, self.momentum = schedule, polarity, 0.0
        size, field = self.work.values.size, self.work.padded
        frequency2, band = grid.frequency2(beam), grid.passband(beam)
        phase, contrast = beam.phase(frequency2), beam.contrast(frequency2) * band
        background = np.exp(np.maximum(frequency2 * -((beam.fresnel_um / _UNKNOWN_BELOW) ** 2), -30))
        wiener = (1 - background) * contrast * (1 + _WIENER_NOISE) / (contrast**2 + _WIENER_NOISE)
        self.to_sensor = unfold(contrast / size, phase)
        self.to_sample = unfold(wiener * (2 * schedule.step / size), -phase)

        self.fringes = grid.fringes(beam)
        self.mean_fringe = cv2.mean(self.fringes[self.seen])[0]
        self.scattered, self.extrapolated = np.zeros_like(field), np.empty_like(field)
        self.real, self.spare = np.empty_like(self.fringes), np.empty_like(self.fringes)
        self.pair = np.empty_like(pairs(field))
        np.multiply(grid.spectrum, self.to_sample, out=field)
        field *= np.float32(size / (2 * schedule.step))
        self.work.inverse()

    def power(self) -> np.ndarray:
        """Of the workspace, smoothed; valid until the next step."""
        modulus = np.abs(self.work.padded, out=self.real)
        return cv2.GaussianBlur(np.square(modulus, out=modulus), (5, 5), 0.7, self.spare)

    def doubled(self, factor: np.ndarray) -> np.ndarray:
        """A real factor for both parts of a field. NumPy is five times slower to widen it by itself."""
        return cv2.merge([factor, factor], self.pair)

    def keep(self, share: np.ndarray) -> None:
        """Take that share, doubled, of the workspace as the new o."""
        old, new = self.scattered, self.extrapolated
        np.multiply(pairs(self.work.padded), share, out=pairs(new))
        if self.polarity:
            self._make_physical(new)
        cv2.addWeighted(pairs(new), 1 + self.momentum, pairs(old), -self.momentum, 0, pairs(old))
        self.scattered, self.extrapolated, self.momentum = new, old, self.schedule.momentum

    def step(self) -> None:
        self.work.forward_from(self.extrapolated)
        modelled = self._at_sensor()
        measured = np.add(self.fringes, self._glow(modelled), out=self.spare)
        np.sqrt(_at_least(measured, 0), out=measured)
        correction = np.divide(measured, _at_least(modelled, 1e-3), out=measured)
        correction -= 1
        field = pairs(self.work.padded)
        field *= self.doubled(self._where_seen(correction))
        self.work.filter(self.to_sample)
        self.work.padded += self.extrapolated

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The spectrum of o, and the contrast that o leaves unexplained."""
        self.work.forward_from(self.scattered)
        spectrum = self.extrapolated
        spectrum[:] = self.work.padded
        modelled = self._at_sensor()
        glow = self._glow(modelled)
        left = cv2.addWeighted(self.fringes, 1, np.square(modelled, out=modelled), -1, glow, self.spare)
        return spectrum, self._where_seen(left)

    def _make_physical(self, scattered: np.ndarray) -> None:
        """A sample adds no light, and shifts its phase one way only."""
        real, imaginary = cv2.split(pairs(scattered), [self.real, self.spare])
        real += 1
        excess = _at_least(cv2.magnitude(real, imaginary), 1)
        cv2.divide(real, excess, real)
        cv2.divide(imaginary, excess, imaginary)
        # Past a quarter turn either sign may be right, and so it may inside an object's rim of such phase.
        thick = cv2.morphologyEx((real < 0).view(np.uint8), cv2.MORPH_CLOSE, _NEIGHBOURS)
        imaginary *= thick.view(bool) | (imaginary > 0 if self.polarity > 0 else imaginary < 0)
        real -= 1
        cv2.merge([real, imaginary], pairs(scattered))

    def _at_sensor(self) -> np.ndarray:
        """The modelled amplitude, from a spectrum in the workspace, which is left holding its field."""
        self.work.padded *= self.to_sensor
        self.work.padded[0, 0] += 1
        self.work.inverse()
        return np.abs(self.work.padded, out=self.real)

    def _glow(self, modelled: np.ndarray) -> float:
        """The level that the fringes lie on: light scattered too widely to make any is spread evenly."""
        seen = modelled[self.seen]
        return cv2.norm(seen, cv2.NORM_L2SQR) / seen.size - self.mean_fringe

    def _where_seen(self, values: np.ndarray) -> np.ndarray:
        """Nothing is known off the frame."""
        rows, columns = self.seen
        values[: rows.start] = values[rows.stop :] = 0
        values[:, : columns.start] = values[:, columns.stop :] = 0
        return values
