"""Sums over each cell's scattered field o, which need no outline and which defocus hardly moves.

Σo holds the cell's size in its modulus and its thickness in its angle. The mean of o's spectrum on rings,
relative to Σo, tells a flat disc from a dome of the same mass. How the spectrum varies round each ring, in
circular harmonics, tells an even cell from a lopsided or a long one.
"""

import math

import cv2
import numpy as np

from lidhm.cells.table import HARMONICS, RINGS
from lidhm.optics.beam import phasor

_REACH_UM = 9.0
_SHARE_SIGMA_UM = 2.5
_FAR_UM = 20.0  # a neighbour further off than this changes nothing
_DIRECTIONS = np.arange(12) * (math.pi / 6)


def field_sums(
    scattered: np.ndarray, centres: np.ndarray, weights: np.ndarray, step_um: float
) -> dict[str, np.ndarray]:
    """`centres` are (row, column) on the grid. Cells of greater `weights` claim more of a shared point."""
    reach = math.ceil(_REACH_UM / step_um)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    nearest = centres.round().astype(int)
    along = nearest.T[..., None] + np.arange(-reach, reach + 1)  # (axis, cells, steps)
    rows, columns = (places.clip(0, side - 1) for places, side in zip(along, scattered.shape, strict=True))
    points = (rows[:, :, None] * scattered.shape[1] + columns[:, None]).reshape(len(centres), -1)
    bell = np.exp((along - centres.T[..., None]) ** 2 * (step_um**2 / (-2 * _SHARE_SIGMA_UM**2)))
    weights, bell = weights[:, None].astype(np.float32), bell.astype(np.float32)
    claim = ((weights * bell[0])[:, :, None] * bell[1][:, None]).reshape(points.shape)
    # The constant is the claim of the empty surroundings; it ends a lone cell's window near its reach.
    claims = np.bincount(points.ravel(), claim.ravel()).take(points).astype(np.float32)
    share = claim / (claims + weights * math.exp(_REACH_UM**2 / (-2 * _SHARE_SIGMA_UM**2)))
    whole = scattered.take(points)
    own = whole * share

    total = own.sum(axis=1) + 1e-9
    offsets = centres - nearest

    # o's spectrum about each cell's centre, over Σo: (cells, rings, directions).
    wave = (
        2
        * math.pi
        * step_um
        * np.hstack([f * np.array([np.sin(_DIRECTIONS), np.cos(_DIRECTIONS)]) for f in RINGS])
    )
    spectrum = _product(own, phasor(-np.c_[down, across] @ wave)) * phasor(offsets @ wave) / total[:, None]
    spectrum = spectrum.reshape(len(own), len(RINGS), -1)
    harmonics = _harmonics(spectrum)
    inner, middle, outer = spectrum.transpose(1, 0, 2)[:3]
    strength = np.abs(own)
    # The outer ring passes through zero among healthy cells, so its modulus would fold them over.
    signed = outer.mean(axis=1) * np.exp(-1j * np.angle(middle.mean(axis=1)))
    lost = (share * (1 - np.abs(1 + whole) ** 2)).sum(axis=1)
    return {
        "scatter_um2": np.abs(total) * step_um**2,
        "scatter_angle_rad": np.angle(total) % (2 * math.pi),
        "ring_inner": np.abs(inner.mean(axis=1)),
        "ring_middle": np.abs(middle.mean(axis=1)),
        "ring_outer": signed.real,
        "ring_quadrature": signed.imag,
        "absorption": lost / np.abs(total),
        "elongation": np.abs((np.abs(middle) ** 2 * np.exp(2j * _DIRECTIONS)).mean(axis=1)),
        "lopsidedness": np.linalg.norm(harmonics[:, 1, :, 1:3], axis=(1, 2)),
        "neighbour_um": _to_nearest(centres * step_um),
        "shared": (strength * (1 - claim / claims)).sum(axis=1) / (strength.sum(axis=1) + 1e-9),
        **dict(zip(HARMONICS, harmonics.reshape(len(own), -1).T, strict=True)),
    }


def _harmonics(spectrum: np.ndarray) -> np.ndarray:
    """Circular harmonics that no rotation changes: (cells, order, part, ring).

    The harmonic of order m on the ring f is c(m) = Σ o Jₘ(2πfr) exp(−imθ) / Σo, but for a power of i. Order 0
    gives its real and imaginary parts. Higher orders give the moduli of those of the real and imaginary
    parts of o / Σo, doubled: |c(m) ± (−1)ᵐ c(−m)*|.
    """
    orders = np.array([0, 1, 2, -2, -1])
    c = _product(spectrum.reshape(-1, len(_DIRECTIONS)), phasor(-np.outer(_DIRECTIONS, orders)))
    c = c.T.reshape(len(orders), *spectrum.shape[:2]) / len(_DIRECTIONS)
    parts = [np.array([c[0].real, c[0].imag])]
    parts += [np.abs([c[m] + (-1) ** m * c[-m].conj(), c[m] - (-1) ** m * c[-m].conj()]) for m in (1, 2)]
    return np.array(parts).transpose(2, 0, 1, 3)


def _to_nearest(centres_um: np.ndarray) -> np.ndarray:
    """Each centre's distance from the nearest other, by sweeping down the rows."""
    order = np.argsort(centres_um[:, 0])
    places = centres_um[order] @ (1, 1j)
    nearest_um = np.full(len(places), _FAR_UM)
    for apart in range(1, len(places)):
        steps = places[apart:] - places[:-apart]
        if steps.real.min() > _FAR_UM:
            break
        for ends in (nearest_um[apart:], nearest_um[:-apart]):
            np.minimum(ends, np.abs(steps), out=ends)
    return nearest_um[np.argsort(order)]


def _product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A matrix product by OpenCV. NumPy's would wake BLAS threads, which fight those of the tiles."""
    left, right = (np.ascontiguousarray(a, np.complex64)[..., None].view(np.float32) for a in (rows, matrix))
    return cv2.gemm(left, right, 1, None, 0).view(np.complex64)[..., 0]  # type: ignore[call-overload]


def phase_integral(scatter_um2: np.ndarray, angle_rad: np.ndarray, variance_rad2: np.ndarray) -> np.ndarray:
    """∫φ dA in rad µm², which unlike a sum of blurred phases does not depend on focus or resolution.

    A disc of area A and phase φ has Σo = 2iA sin(φ/2) exp(iφ/2). A phase that varies across the cell
    shortens that by its variance over 6, to first order.
    """
    half_phase = np.clip(angle_rad - math.pi / 2, 1e-3, 2.2)
    return scatter_um2 * half_phase / np.sin(half_phase) * (1 + variance_rad2 / 6)
