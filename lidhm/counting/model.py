"""How kinds of cell differ from healthy ones, in the space of the field sums."""

from typing import Literal

import numpy as np
from msgspec import Struct

Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]

AXES = ("scatter_um2", "scatter_angle_rad", "ring_inner", "ring_middle", "ring_outer", "ring_quadrature")

Role = Literal["infected", "round", "white", "doublet"]
"""A round cell has not lost mass. It is crenated or heavily infected, and only its population tells which."""


class Cloud(Struct, frozen=True):
    """A normal distribution of vectors."""

    centre: Vector
    covariance: Matrix

    @classmethod
    def of(cls, points: np.ndarray) -> "Cloud":
        return cls.at(points.mean(axis=0), np.cov(points.T))

    @classmethod
    def at(cls, centre: np.ndarray, covariance: np.ndarray) -> "Cloud":
        return cls(tuple(centre.tolist()), tuple(map(tuple, covariance.tolist())))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.centre), np.array(self.covariance)


class Kind(Struct, frozen=True):
    role: Role
    cloud: Cloud  # relative to the healthy cells of the same sample


class CellModel(Struct, frozen=True, kw_only=True):
    """What cannot be learnt from a healthy donor."""

    origin: str  # what it was fitted on, for the report
    healthy: Cloud  # where the search for a donor's own healthy cells starts
    between_donors: Matrix  # how the centre of the healthy cells varies from one sample to the next
    kinds: dict[str, Kind]
    directions: dict[str, Vector]  # each score is the product of one of these and a cell's vector


def vectors(cells: np.ndarray) -> np.ndarray:
    """One row for each cell. Sizes vary by factors, so the first axis is a logarithm."""
    points = np.column_stack([cells[axis] for axis in AXES]).astype(float)
    points[:, 0] = np.log(points[:, 0])
    return points


def younger(offsets: Cloud, healthy: np.ndarray) -> Kind:
    """Cells on their way to a stage. Without this kind, a young infection would widen the healthy cloud."""
    centre, covariance = offsets.arrays()
    return Kind("infected", Cloud.at(0.65 * centre, (covariance + np.cov(healthy.T)) / 2))


def fit_direction(healthy: np.ndarray, infected: np.ndarray) -> Vector:
    """The linear score that best parts two sets of vectors, in units of the healthy ones' spread."""
    from sklearn.linear_model import LogisticRegression

    scale = healthy.std(axis=0)
    is_infected = np.arange(len(healthy) + len(infected)) >= len(healthy)
    fitted = LogisticRegression(max_iter=2000).fit(np.vstack([healthy, infected]) / scale, is_infected)
    direction = fitted.coef_[0] / scale
    return tuple((direction / (healthy @ direction).std()).tolist())
