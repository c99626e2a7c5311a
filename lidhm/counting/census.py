"""A sample's objects by kind: its own healthy cells first, then every object against those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidhm.cells.exclusion import exclude
from lidhm.counting import features, kinds, mixture
from lidhm.counting.model import LEAST_LIKELIHOOD, Student, shipped

LEAST_CELLS = 100
"""To find a sample's own healthy cells."""

LEAST_HEALTHY_CELLS, LEAST_HEALTHY_SHARE = 40, 0.05
"""With fewer, the cells that look healthy are too likely to be the faintest infected ones."""

UNKNOWN_DISTANCE = 9.0
"""From the nearest kind. Under 1 in 1,000 simulated cells lie further."""

FLAG_ODDS = 0.15
"""A flag asks for a look, so it is given where being infected is this likely against not."""

_CELLS_FOR_CENTRE = 2500  # their median is then good to a fortieth of their spread
_GREATEST_PRIOR_ODDS = 0.7  # even in a culture, a cell is flagged only if it looks infected


@dataclass(frozen=True)
class Census:
    """The model's word on a sample. No operator's verdict changes it."""

    cells: np.ndarray  # with `probability`, `score` and `label`
    counted: np.ndarray  # the rows of `cells` that are red cells
    likelihoods: np.ndarray  # (counted, kinds); the kinds that a laboratory taught come last
    profile: mixture.Profile
    centre: np.ndarray | None  # of the sample's own healthy cells, if it has enough
    infected_by_donor: float  # the share of infected cells, were the donor's centre this sample's

    def share(self, *names: str) -> float:
        """Of the counted cells."""
        return float(sum(self.profile.shares[kinds.NAMES.index(name)] for name in names))

    @property
    def infected(self) -> float:
        return float(self.profile.shares[self.profile.chosen].sum())

    def labelled(self, label: str) -> np.ndarray:
        return self.cells[self.cells["label"] == label]

    def excluded_share(self, reason: str) -> float:
        count = np.count_nonzero(self.cells["reason"] == reason)
        return count / max(count + len(self.counted), 1)


def take_census(cells: np.ndarray, donor_centre: np.ndarray | None, taught: Sequence[Student] = ()) -> Census:
    """Label a copy of the table. With no donor, most of its cells are taken to be healthy."""
    rows = np.flatnonzero(cells["label"] != "excluded")
    found = cells[rows]
    points = features.vectors(found)
    roles = np.append(kinds.ROLES, ["infected"] * len(taught))
    start = features.centre_of(points) if donor_centre is None else donor_centre
    centre, infected_by_donor = _own_centre(points[:: 1 + len(points) // _CELLS_FOR_CENTRE], start, taught, roles)
    likelihoods = _likelihoods(points, start if centre is None else centre, taught, borrowed=centre is None)

    weights = _labelling_shares(mixture.fit_shares(likelihoods), roles)
    by_role = {role: likelihoods[:, roles == role] @ weights[roles == role] for role in set(roles.tolist())}
    red = by_role["disc"] + by_role["odd"] + by_role["infected"]
    found["score"] = np.log(by_role["infected"] / (sum(by_role.values()) - by_role["infected"]) / FLAG_ODDS)
    found["label"] = np.where(by_role["odd"] > by_role["disc"], "unclassified", "uninfected")
    found["label"][found["score"] > 0] = "infected"
    for role in ("large", "debris"):
        exclude(found, by_role[role] > red, role)
    traits = (points[:, : len(start)] - (start if centre is None else centre))[:, : len(features.TRAITS)]
    exclude(found, _is_unknown(traits, taught), "unknown")

    counted = found["label"] != "excluded"
    profile = mixture.profile(likelihoods[counted] if counted.any() else likelihoods, roles == "infected")
    found["probability"] = mixture.responsibilities(likelihoods, profile.shares) @ profile.chosen
    found["probability"][~counted] = found["score"][~counted] = np.nan
    cells = cells.copy()
    cells[rows] = found
    return Census(cells, rows[counted], likelihoods[counted], profile, centre, infected_by_donor)


def _own_centre(
    points: np.ndarray, start: np.ndarray, taught: Sequence[Student], roles: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """People differ by more than a young parasite changes a cell, so each sample needs a centre of its own.

    The first pass finds healthy discs of any size. The second corrects what a borrowed centre biased.
    """
    centre, infected = start, []
    for borrowed in (True, False):
        likelihoods = _likelihoods(points, centre, taught, borrowed=borrowed)
        shares = mixture.fit_shares(likelihoods)
        infected.append(float(shares[roles == "infected"].sum()))
        discs = mixture.responsibilities(likelihoods, shares) @ (roles == "disc") > 0.5
        if discs.sum() < max(LEAST_HEALTHY_CELLS, LEAST_HEALTHY_SHARE * len(points)):
            return None, infected[0]
        centre = features.centre_of(points[discs])
    return centre, infected[0]


def _likelihoods(points: np.ndarray, centre: np.ndarray, taught: Sequence[Student], *, borrowed: bool) -> np.ndarray:
    inputs = features.inputs(points, centre, borrowed=borrowed)
    known = shipped().likelihoods(inputs).astype(float)
    # The rough descriptions give a taught kind's density over that of all the others, which the network knows.
    ratios = [against_known(kind, inputs[:, : len(kind.centre)]) for kind in taught]
    return np.column_stack([known, *(ratio * known.sum(axis=1) for ratio in ratios)])


def against_known(kind: Student, traits: np.ndarray) -> np.ndarray:
    """A kind's density over the sum of those of the shipped kinds."""
    ratio = kind.density(traits) / shipped().densities(traits).sum(axis=1)
    return ratio.clip(LEAST_LIKELIHOOD, 1 / LEAST_LIKELIHOOD)


def _labelling_shares(shares: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """The fitted shares, kept from the extremes: healthy blood, too, must show its most doubtful cells."""
    least = np.append(kinds.LEAST_SHARES, [kinds.LEAST_SHARES[kinds.NAMES.index("lopsided")]] * (len(roles) - len(kinds.NAMES)))
    weights, infected = np.maximum(shares, least), roles == "infected"
    weights[infected] *= min(1, _GREATEST_PRIOR_ODDS * weights[~infected].sum() / weights[infected].sum())
    return weights


def _is_unknown(traits: np.ndarray, taught: Sequence[Student]) -> np.ndarray:
    far = np.arange(len(traits))
    for kind in (*shipped().kinds, *taught):
        far = far[~(kind.distance(traits[far, : len(kind.centre)]) <= UNKNOWN_DISTANCE)]
    return np.isin(np.arange(len(traits)), far)
