"""How finely a scene is sampled in space and in wavelength.

Lengths are those in the plane of the sample. There a point source is a plane wave that travels z / M to
pixels of p / M, with M the magnification.
"""

import math
from dataclasses import dataclass

import numpy as np

from lidhm.core.errors import SettingError
from lidhm.simulation.scene import Scene

FADED = 2.8  # standard deviations of phase across the spectrum that leave 2% of a fringe
FINEST_PER_UM = 0.55  # even a laser's fringes are not followed beyond this
LONGEST_HALO = 1000  # samples; bounds the memory


@dataclass(frozen=True)
class Sampling:
    per_pixel: int  # samples of the field across a sensor pixel
    step_um: float  # between them
    fine_um: float  # between the samples on which objects are drawn
    band_per_um: float  # the highest spatial frequency that is propagated
    halo_px: int  # how far that frequency travels sideways
    distance_um: float
    wavelength_um: float
    spread: float  # the spectrum's standard deviation, relative to its centre
    lines: np.ndarray  # the wavelengths that stand for it, in standard deviations from the centre
    weights: np.ndarray

    def passband(self, f2: np.ndarray) -> np.ndarray:
        """1 up to four fifths of the band, then a smooth fall to 0, which keeps the ringing short."""
        return np.sin(np.pi / 2 * np.clip(5 - 5 * np.sqrt(f2) / self.band_per_um, 0, 1)) ** 2

    def phase_per_um(self, f2: np.ndarray, line: float = 0) -> np.ndarray:
        """The phase that a tilted wave gains on the direct one, in the band."""
        wavenumber = 1 / (self.wavelength_um * (1 + self.spread * line))
        axial = np.sqrt(wavenumber**2 - np.minimum(f2, self.band_per_um**2, dtype=float))
        return (2 * np.pi * (axial - wavenumber)).astype(np.float32)

    def sideways(self) -> float:
        """The slope of the steepest ray in the band."""
        return math.tan(math.asin(self.wavelength_um * self.band_per_um))


def choose(scene: Scene) -> Sampling:
    pixel_um, distance_um = scene.sample_pixel_um, scene.depth_um / scene.magnification
    wavelength_um = scene.wavelength_nm / 1000
    sigma_um = scene.bandwidth_nm / 1000 / math.sqrt(8 * math.log(2))
    faded_per_um = math.sqrt(FADED / (math.pi * distance_um * sigma_um)) if sigma_um else math.inf
    per_pixel = math.ceil(2 * pixel_um * min(faded_per_um, FINEST_PER_UM) / 0.9)
    band_per_um = min(per_pixel / (2 * pixel_um), 1.5 * faded_per_um, 1.25 * FINEST_PER_UM)

    sine = wavelength_um * band_per_um
    halo_px = math.ceil(distance_um * math.tan(math.asin(sine)) / pixel_um) + 10
    if halo_px * per_pixel > LONGEST_HALO:
        raise SettingError("The fringes reach too far to simulate: lower depth_um or raise bandwidth_nm.")

    # Evenly spaced lines come back into step, and revive a fringe that the real spectrum washes out. This
    # spacing keeps that revival 3.5 standard deviations beyond the band.
    blur_rad = math.pi * distance_um * sigma_um * band_per_um**2 / math.sqrt(1 - sine**2)
    spacing = 2 * math.pi / (blur_rad + 3.5)
    count = math.ceil(6 / spacing) if sigma_um else 1
    lines = (np.arange(count) - (count - 1) / 2) * spacing
    weights = np.exp(-(lines**2) / 2)
    return Sampling(
        per_pixel=per_pixel,
        step_um=pixel_um / per_pixel,
        fine_um=min(pixel_um / 4, 0.39),
        band_per_um=band_per_um,
        halo_px=halo_px,
        distance_um=distance_um,
        wavelength_um=wavelength_um,
        spread=sigma_um / wavelength_um,
        lines=lines,
        weights=weights / weights.sum(),
    )


def phasor(phase_rad: np.ndarray) -> np.ndarray:
    """exp(i phase) in single precision, several times faster than `np.exp`."""
    phase_rad = phase_rad.astype(np.float32, copy=False)
    result = np.empty(phase_rad.shape, np.complex64)
    result.real, result.imag = np.cos(phase_rad), np.sin(phase_rad)
    return result
