"""The default method's two steps: exclude what is not one red cell, then threshold directed scores."""

import math
from dataclasses import dataclass

import numpy as np

from lidhm.cells.exclusion import exclude
from lidhm.counting.model import CellModel, Cloud, vectors
from lidhm.counting.population import fit_population

THRESHOLD_SD = 3.2
"""Healthy standard deviations. The donor's cells give only a mean and a spread, which no one cell moves, so
the false alarms counted on those same cells need no cross-fitting."""

HEAVIEST = 1.65  # times the healthy mass
_LIGHTEST_LARGE = 1.15  # a white cell or a doublet is at least this heavy
_LONGEST = 0.06  # `elongation`; discs stay under 0.03


@dataclass(frozen=True)
class Sorting:
    """A sample's cells, sorted, and what was learnt of the sample on the way."""

    cells: np.ndarray  # light cells past the threshold are "infected", round ones "unclassified"
    healthy: Cloud
    healthy_count: float
    mass_pg: float  # geometric mean of the healthy cells
    log_mass_spread: float
    absorption: float
    spread: float  # of the healthy cells' scores, over the donor's
    alarm_ratio: float  # false alarms to expect, over the donor's: fewer where the healthy cells vary less
    strange_count: float  # like no known kind
    white_count: int

    @property
    def counted(self) -> int:
        return int(np.count_nonzero(self.cells["label"] != "excluded"))

    def labelled(self, label: str) -> np.ndarray:
        return self.cells[self.cells["label"] == label]

    def excluded_as(self, reason: str) -> int:
        return int(np.count_nonzero(self.cells["reason"] == reason))


def sort_cells(cells: np.ndarray, donor: Cloud, model: CellModel) -> Sorting:
    """Label a copy of the table, which must hold at least one cell that is not excluded."""
    cells = cells.copy()
    rows = np.flatnonzero(cells["label"] != "excluded")
    found = cells[rows]
    points = vectors(found)
    population = fit_population(points, donor, model)
    weights = population.healthy + 1e-9
    log_mass = np.log(found["dry_mass_pg"])
    typical = np.average(log_mass, weights=weights)

    # A noisier frame than the donor's raises the threshold; a cleaner one does not lower it.
    directions = np.array([model.directions[name] for name in ("depleted", "loaded")])
    own_sd, donor_sd = (
        np.sqrt(np.einsum("da,ab,db->d", directions, covariance, directions))
        for covariance in (population.covariance, np.array(donor.covariance))
    )
    scores = ((points - population.centre) @ directions.T / np.maximum(own_sd, donor_sd)).max(axis=1)
    found["score"] = scores - THRESHOLD_SD

    roles = np.array([kind.role for kind in model.kinds.values()])
    chances = population.chances[:, 1:-1]
    role = roles[chances.argmax(axis=1)]
    past = found["score"] > 0
    found["label"] = np.where(past, np.where(role == "infected", "infected", "unclassified"), "uninfected")
    large = (
        np.isin(role, ["white", "doublet"])
        & (population.healthy < 0.1)
        & (log_mass - typical > math.log(_LIGHTEST_LARGE))
    )
    exclude(found, large | (log_mass - typical > math.log(HEAVIEST)), "large")
    exclude(found, found["elongation"] > _LONGEST, "elongated")
    found["score"][found["label"] == "excluded"] = np.nan
    cells[rows] = found
    return Sorting(
        cells=cells,
        healthy=Cloud.at(population.centre, population.covariance),
        healthy_count=float(population.healthy.sum()),
        mass_pg=math.exp(typical),
        log_mass_spread=math.sqrt(np.average((log_mass - typical) ** 2, weights=weights)),
        absorption=float(np.average(found["absorption"], weights=weights)),
        spread=float((own_sd / donor_sd).max()),
        alarm_ratio=_tail(THRESHOLD_SD * max(1, donor_sd[0] / own_sd[0])) / _tail(THRESHOLD_SD),
        strange_count=float(population.strange[found["label"] != "excluded"].sum()),
        white_count=int(np.count_nonzero(large & (role == "white"))),
    )


def _tail(distance_sd: float) -> float:
    return math.erfc(distance_sd / math.sqrt(2)) / 2
