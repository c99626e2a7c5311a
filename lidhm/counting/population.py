"""Finding a sample's own healthy cells.

People differ in cell size and haemoglobin by more than an early parasite changes them, so each cell is judged
against its own sample. But in a heavy infection the majority is not healthy. The sample is therefore fitted
as a mixture: one healthy cloud, and every other kind at its known offset from that one.
"""

from dataclasses import dataclass

import numpy as np

from lidhm.counting.model import CellModel, Cloud

_MOST_CELLS = 3000  # used to compare starts; the best is then polished on all
_STEPS, _POLISH_STEPS = 30, 6
_DONOR_WEIGHT = 40  # cells' worth of belief in the donor's covariance
_STARTS = (0.0, -1.8, 1.2)  # standard deviations along the main way in which donors differ: cell size


@dataclass(frozen=True)
class Population:
    """A fitted mixture. Its components are the healthy cells, the model's kinds in order, and the rest."""

    centre: np.ndarray  # of the healthy cells
    covariance: np.ndarray
    chances: np.ndarray  # (cells, components)
    log_likelihood: float  # per cell

    @property
    def healthy(self) -> np.ndarray:
        return self.chances[:, 0]

    @property
    def strange(self) -> np.ndarray:
        return self.chances[:, -1]


def fit_population(points: np.ndarray, donor: Cloud, model: CellModel) -> Population:
    """The likeliest mixture, from starts at the donor's cells and at smaller and larger ones."""
    variances, axes = np.linalg.eigh(model.between_donors)
    size_step = axes[:, -1] * np.sqrt(variances[-1]) * np.sign(axes[0, -1])
    some = points[:: 1 + len(points) // _MOST_CELLS]
    centre, covariance = donor.arrays()
    weights = np.r_[0.5, np.full(len(model.kinds) + 1, 0.5 / (len(model.kinds) + 1))]
    fits = [
        _improve(some, centre + n * size_step, covariance, weights, donor, model, _STEPS) for n in _STARTS
    ]
    best = max(fits, key=lambda fit: fit.log_likelihood)
    return _improve(
        points, best.centre, best.covariance, best.chances.mean(axis=0), donor, model, _POLISH_STEPS
    )


def _improve(
    points: np.ndarray,
    centre: np.ndarray,
    covariance: np.ndarray,
    weights: np.ndarray,
    donor: Cloud,
    model: CellModel,
    steps: int,
) -> Population:
    """Expectation-maximisation of the weights and of the healthy cloud."""
    donor_centre, donor_covariance = donor.arrays()
    clouds = [kind.cloud.arrays() for kind in model.kinds.values()]
    offsets = np.array([np.zeros_like(centre), *(offset for offset, _ in clouds), np.zeros_like(centre)])
    # Anything at all, as wide as every kind together.
    anything = 9 * (donor_covariance + np.diag(np.diag(donor_covariance))) + 2 * np.cov(offsets.T)
    others = [*(spread for _, spread in clouds), anything]
    for _ in range(steps):
        covariances = np.array([covariance, *others])
        joint = _log_densities(points, centre + offsets, covariances) + np.log(weights + 1e-4)[:, None]
        top = joint.max(axis=0)
        chances = np.exp(joint - top)
        total = chances.sum(axis=0)
        chances /= total
        weights, healthy = chances.mean(axis=1), chances[0]
        centre = (healthy @ points + donor_centre) / (healthy.sum() + 1)
        scatter = ((points - centre).T * healthy) @ (points - centre)
        covariance = (scatter + _DONOR_WEIGHT * donor_covariance) / (healthy.sum() + _DONOR_WEIGHT)
    return Population(centre, covariance, chances.T, float(np.mean(top + np.log(total))))


def _log_densities(points: np.ndarray, centres: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """(components, cells), less a constant."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariances))
    standard = whiten @ points.T - whiten @ centres[:, :, None]
    log_scale = np.log(np.diagonal(whiten, axis1=1, axis2=2)).sum(axis=1)
    return log_scale[:, None] - 0.5 * np.einsum("kac,kac->kc", standard, standard)
