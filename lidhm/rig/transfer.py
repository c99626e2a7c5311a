"""The rig's modulation transfer function (MTF), fitted together with the shape of the average cell.

    MTF(f) = exp(−½ (χ σ/λ)²) · 2 J₁(4π b f) / (4π b f) · pixel(f),   χ ≈ π λ z f²

The spectrum's width σ fades fringes as f⁴, and a blur as f². The blur is the pinhole's shadow, a disc with a
standard deviation of b, and also stands for crosstalk. Soft edges would do the same to a weak object. But a
red cell delays the light by about 2 rad and absorbs hardly any, so its field stays on the unit circle
whatever its shape, while a blur pulls the field inside.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy import optimize, special

from lidhm.cells.blood import HAEMOGLOBIN_SHARE
from lidhm.core.settings import Settings
from lidhm.rig.mean_cell import REACH_UM, MeanCell, highest_frequency, window

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
SAME_BANDWIDTH = 0.2  # a `bandwidth_error` that the fit itself can make
FAINTEST = 0.2
"""A fringe survives while it keeps this share of its contrast."""

_FALSE_BLUR_UM2 = 0.25  # oval and uneven cells can pass for this much b²
_ABSORBANCE_PER_RAD = 0.02  # of the amplitude, for haemoglobin in green light
_MODEL_ERROR = (
    0.0005  # of the spectrum's peak; it keeps a great many cells from claiming more than the model can
)
# Gauss-Hermite nodes for a healthy population: relative radius, relative thickness, weight.
_POPULATION = [
    (math.exp(0.06 * wide), math.exp(0.1 * thick - 0.04 * wide), weight / 2)
    for wide, weight in ((-math.sqrt(3), 1 / 6), (0, 2 / 3), (math.sqrt(3), 1 / 6))
    for thick in (-1, 1)
]


class Transfer(Struct, frozen=True, kw_only=True):
    finest_fringe_um: float  # its period, at the sample
    set_by_pixels: bool  # finer ones reach the sensor, but its lit pixels lie too far apart
    bandwidth_nm: float  # full width at half maximum, as all widths here
    blur_um: float
    least_blur_um: float  # a smaller one could not be told from none
    mch_pg: float  # mean cell haemoglobin as the fringes show it: glare lowers it, blur does not

    @property
    def is_blurred(self) -> bool:
        return self.blur_um > self.least_blur_um


class _Unknowns(NamedTuple):
    """The cell's phase is proportional to (1 − ρ²)^edge · exp(rim ρ² + shoulder ρ⁴), with ρ = r / radius."""

    radius_um: float
    phase_rad: float  # the mean over the cell
    rim: float
    shoulder: float
    edge: float
    gain: float
    blur_um2: float  # b²
    spread2_pct2: float  # (σ/λ)²
    defocus_um: float
    offset_real: float  # a lone cell has fewer neighbours than the mean that was divided out
    offset_imaginary: float


_PRIOR_SD = np.array(_Unknowns(1, 1, 2, 2, 0.3, 0.15, 3, 50, 30, 0.03, 0.03))
_LEAST = np.array(_Unknowns(2, 0.1, -20, -20, 0.2, 0.1, -1, 0, -300, -1, -1))
_MOST = np.array(_Unknowns(5.8, 6, 20, 20, 3, 2, 20, 400, 300, 1, 1))


class _Model:
    """The windowed spectrum that `mean_cell` would measure, twin image included, by radial symmetry."""

    def __init__(self, cell: MeanCell) -> None:
        self.beam = beam = cell.beam
        top = 1.2 * highest_frequency(beam)
        step = min(0.002, 1 / (4 * beam.wavelength_um * beam.distance_um * top))  # follows the twin's chirp
        self.frequencies = np.arange(step / 2, top, step)
        self.chirp = beam.phase(self.frequencies**2)
        radii_um, step_um = np.linspace(0.1, REACH_UM - 0.1, 55, retstep=True)
        windowed = _hankel(cell.frequencies, radii_um, step_um) * window(radii_um)
        self.to_measured = windowed @ _hankel(radii_um, self.frequencies, step)
        self.flat = windowed.sum(axis=1)
        angles = (np.arange(24) + 0.5) * (np.pi / 48)  # points gather at the cell's steep edge
        self.rho, self.scaled = np.sin(angles), np.linspace(0, 6.5 * top, 200)
        self.over_disc = _hankel(self.scaled, self.rho, np.cos(angles) * np.pi / 48)

    def mtf(self, x: _Unknowns) -> np.ndarray:
        pixel = (np.pi * self.beam.pixel_um * self.frequencies) ** 2  # its sinc, averaged over directions
        # 2 J₁(x) / x, in a form that also takes a variance which noise has made negative.
        disc = special.hyp0f1(2, -4 * np.pi**2 * x.blur_um2 * self.frequencies**2)
        return disc * np.exp(-0.5e-4 * x.spread2_pct2 * self.chirp**2 - pixel / 6 - pixel**2 / 240)

    def spectrum(self, x: _Unknowns) -> np.ndarray:
        rho2 = self.rho**2
        profile = (1 - rho2) ** x.edge * np.exp(x.rim * rho2 + x.shoulder * rho2**2)
        profile *= x.phase_rad * np.pi / (self.over_disc[0] @ profile)
        own = np.zeros(len(self.frequencies), complex)
        for wide, thick, weight in _POPULATION:
            radius_um, phase_rad = x.radius_um * wide, profile * thick
            field = np.exp((1j - _ABSORBANCE_PER_RAD) * phase_rad)
            scattered, dispersed = (
                np.interp(self.frequencies * radius_um, self.scaled, np.dot(self.over_disc, part))
                for part in (field - 1, phase_rad * field)
            )
            # A longer wavelength has both less phase and more chirp, which does not average to nothing.
            own += weight * radius_um**2 * (scattered + 1e-4 * x.spread2_pct2 * self.chirp * dispersed)
        own *= np.exp(1j * self.chirp * x.defocus_um / self.beam.distance_um)
        passed = x.gain * self.mtf(x) * (own + own.conj() * np.exp(-2j * self.chirp))
        measured = self.to_measured @ passed.real + 1j * (self.to_measured @ passed.imag)
        return measured + complex(x.offset_real, x.offset_imaginary) * self.flat


def fit_transfer(cell: MeanCell, settings: Settings, lit_share: float) -> Transfer:
    """Generalised least squares with wide priors. `lit_share` of the pixels see the light."""
    model, beam = _Model(cell), cell.beam
    each = np.c_[cell.spectra.real, cell.spectra.imag]
    mean = each.mean(axis=0)
    covariance = np.cov(each.T) / len(each) + np.eye(len(mean)) * (_MODEL_ERROR * abs(mean).max()) ** 2
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    stated = (100 * beam.spread_um / beam.wavelength_um) ** 2
    prior = np.array(_Unknowns(4, 0.84 / beam.wavelength_um, 2.5, -1, 0.7, 1, 0, stated + 0.1, 0, 0, 0))

    def residuals(values: np.ndarray) -> np.ndarray:
        spectrum = model.spectrum(_Unknowns(*values))
        return np.r_[whiten @ (np.r_[spectrum.real, spectrum.imag] - mean), (values - prior) / _PRIOR_SD]

    starts = (np.clip(_Unknowns(*prior)._replace(blur_um2=blur), _LEAST, _MOST) for blur in (0, 2.5))
    fits = (
        optimize.least_squares(residuals, start, bounds=(_LEAST, _MOST), x_scale=_PRIOR_SD, max_nfev=40)
        for start in starts
    )
    fit = min(fits, key=lambda fit: fit.cost)
    best = _Unknowns(*fit.x.tolist())
    misfit = max(1, 2 * fit.cost / len(mean))
    error = _Unknowns(*np.sqrt(misfit * np.diag(np.linalg.inv(fit.jac.T @ fit.jac))).tolist())

    faded = model.frequencies[model.mtf(best) < FAINTEST]
    sampled = beam.nyquist * math.sqrt(lit_share)
    finest = min(faded[0] if faded.size else math.inf, sampled)
    path_um3 = np.pi * best.radius_um**2 * best.phase_rad * settings.wavelength_nm / 1000 / (2 * np.pi)
    # The other cells take their forward scattering out of the reference wave.
    reference = 1 + cell.per_um2 * mean[0]
    bandwidth_nm = FWHM_PER_SIGMA * math.sqrt(best.spread2_pct2) / 100 * settings.wavelength_nm
    # Bandwidth and blur trade off in the fit. Once the bandwidth is in doubt, a blur needs more evidence.
    sigmas = 2 if bandwidth_error(bandwidth_nm, settings.bandwidth_nm) <= SAME_BANDWIDTH else 3
    return Transfer(
        finest_fringe_um=float(1 / finest),
        set_by_pixels=bool(finest == sampled),
        bandwidth_nm=bandwidth_nm,
        blur_um=FWHM_PER_SIGMA * math.sqrt(max(best.blur_um2, 0)),
        least_blur_um=FWHM_PER_SIGMA * math.sqrt(_FALSE_BLUR_UM2 + sigmas * error.blur_um2),
        mch_pg=float(HAEMOGLOBIN_SHARE * best.gain / reference * path_um3 / settings.alpha_ml_per_g),
    )


def bandwidth_error(fitted_nm: float, stated_nm: float) -> float:
    """As a share of the stated width, or of an LED's: a narrow spectrum hardly shows."""
    return abs(fitted_nm - stated_nm) / max(stated_nm, 30)


def _hankel(to: np.ndarray, over: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
    """The matrix of a zero-order Hankel transform, which is its own inverse."""
    return special.j0(2 * np.pi * np.outer(to, over)) * (2 * np.pi * over * steps)
