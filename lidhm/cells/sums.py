"""Sums over each cell's scattered field o, which need no outline and which defocus hardly moves.

Σo holds the cell's size in its modulus and its thickness in its angle. The mean of o's spectrum on rings,
relative to Σo, tells a flat disc from a dome of the same mass.
"""

import math

import numpy as np

RINGS = (0.07, 0.11, 0.15)
"""Cycles per µm. A healthy cell's spectrum first reaches zero near the outer one."""

_REACH_UM = 9.0
_SHARE_SIGMA_UM = 2.5
_DIRECTIONS = np.arange(12) * (math.pi / 6)


def field_sums(
    scattered: np.ndarray, centres: np.ndarray, weights: np.ndarray, step_um: float
) -> dict[str, np.ndarray]:
    """`centres` are (row, column) on the grid. Cells of greater `weights` claim more of a shared point."""
    reach = math.ceil(_REACH_UM / step_um)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    nearest = centres.round().astype(int)
    rows, columns = nearest[:, :1] + down, nearest[:, 1:] + across
    distance2 = ((rows - centres[:, :1]) ** 2 + (columns - centres[:, 1:]) ** 2) * step_um**2
    points = np.ravel_multi_index((rows, columns), scattered.shape, mode="clip")
    claim = weights[:, None] * np.exp(distance2 / (-2 * _SHARE_SIGMA_UM**2))
    # The constant is the claim of the empty surroundings; it ends a lone cell's window near its reach.
    claims = np.bincount(points.ravel(), claim.ravel())[points]
    share = claim / (claims + weights[:, None] * math.exp(_REACH_UM**2 / (-2 * _SHARE_SIGMA_UM**2)))
    whole = scattered.ravel()[points]
    own = (whole * share).astype(np.complex64)

    total = own.sum(axis=1) + 1e-9
    offsets = centres - nearest

    def ring(frequency: float) -> np.ndarray:
        """o's spectrum about each cell's centre, in each direction, over Σo."""
        wave = 2 * math.pi * frequency * step_um * np.array([np.sin(_DIRECTIONS), np.cos(_DIRECTIONS)])
        waves = np.exp(-1j * np.c_[down, across] @ wave).astype(np.complex64)
        return np.einsum("cp,pd->cd", own, waves) * np.exp(1j * offsets @ wave) / total[:, None]

    inner, middle, outer = (ring(frequency) for frequency in RINGS)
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
    }


def phase_integral(scatter_um2: np.ndarray, angle_rad: np.ndarray, variance_rad2: np.ndarray) -> np.ndarray:
    """∫φ dA in rad µm², which unlike a sum of blurred phases does not depend on focus or resolution.

    A disc of area A and phase φ has Σo = 2iA sin(φ/2) exp(iφ/2). A phase that varies across the cell
    shortens that by its variance over 6, to first order.
    """
    half_phase = np.clip(angle_rad - math.pi / 2, 1e-3, 2.2)
    return scatter_um2 * half_phase / np.sin(half_phase) * (1 + variance_rad2 / 6)
