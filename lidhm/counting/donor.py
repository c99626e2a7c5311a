"""What a sample is held against: a healthy donor's census, in brief."""

import numpy as np
from msgspec import Struct

from lidhm.counting import kinds
from lidhm.counting.census import Census
from lidhm.counting.lookalikes import Lookalike
from lidhm.counting.model import Student
from lidhm.counting.parasitemia import Floor

LEAST_FLOOR = 0.0006
"""Allowed for however clean the donor was, since slides differ. One full field still detects 0.2%."""

_USUAL_EXCESS = 0.01  # two fits of one blood differ by this much in the share of an odd kind
# Allowances for how far real odd cells may differ from simulated ones: the share of their excess that may
# have passed for infected cells, and the share that may be infected cells.
_ODD_KINDS = {
    kinds.UNEVEN: (0.15, 1.0),
    ("tilted", "elongated"): (0.1, 0.1),
    ("crenated", "white"): (0.02, 0.1),
}
_HIDDEN_BY_BORROWING = 0.007  # from another person's centre, a pure culture reads up to this much too low
_USUAL_DEFOCUS = 0.015  # what tilt and a dim exposure add
_FLOOR_PER_DEFOCUS2 = 6.0  # depths that spread by 10 µm give 0.035, and up to 0.5% of false alarms
_CRENATED_AS_HEAVY = 0.25  # an error of 3% in their mass would do this


class Discs(Struct, frozen=True):
    """The cells of a sample that look healthy."""

    mass_pg: float  # median
    mass_spread: float  # a robust standard deviation of the logarithm
    absorption: float
    defocus: float  # the spread of a harmonic that follows each cell's depth

    @classmethod
    def of(cls, cells: np.ndarray) -> "Discs":
        mass_pg, absorption = (float(np.median(cells[name])) for name in ("dry_mass_pg", "absorption"))
        return cls(
            mass_pg, _spread(np.log(cells["dry_mass_pg"])), absorption, _spread(cells["harmonic0_11_im"])
        )

    @classmethod
    def among(cls, census: Census) -> "Discs | None":
        """None if the sample has too few of its own."""
        healthy = census.cells[["dry_mass_pg", "absorption", "harmonic0_11_im"]][
            census.cells["label"] == "uninfected"
        ]
        return None if census.centre is None or not len(healthy) else cls.of(healthy)


class Donor(Struct, frozen=True, kw_only=True):
    """Healthy blood on one rig."""

    centre: tuple[float, ...]  # of its healthy cells, in `features.OWN`
    discs: Discs
    misfit: float
    shares: dict[str, float]  # of each kind
    floor: Floor
    lookalikes: tuple[Lookalike, ...] = ()
    taught: tuple[Student, ...] = ()  # infected kinds from the laboratory's own samples
    origin: str = ""  # what those were taught from
    cells: bytes = b""  # some of its objects, for training

    def excess(self, census: Census, *names: str) -> float:
        """How much more of those kinds a sample holds than the donor did."""
        return max(0.0, census.share(*names) - sum(self.shares[name] for name in names) - _USUAL_EXCESS)

    def floor_for(self, census: Census) -> Floor:
        """The donor's floor, with room for odd cells that the sample has and the donor had not."""
        excess = np.array([self.excess(census, *names) for names in _ODD_KINDS])
        passed, hidden = excess @ list(_ODD_KINDS.values())
        passed += min(census.share(*kinds.HEAVY), _CRENATED_AS_HEAVY * self.excess(census, "crenated"))
        if discs := Discs.among(census):
            unsettled = discs.defocus**2 - self.discs.defocus**2 - _USUAL_DEFOCUS**2
            passed += _FLOOR_PER_DEFOCUS2 * max(unsettled, 0)
        hidden += _HIDDEN_BY_BORROWING * (census.centre is None)
        return Floor(self.floor.usual, self.floor.most + float(passed), self.floor.hidden + float(hidden))


def shares_of(census: Census) -> dict[str, float]:
    return {name: census.share(name) for name in kinds.NAMES}


def _spread(values: np.ndarray) -> float:
    """The standard deviation of a normal distribution with the same middle."""
    return float(np.ptp(np.percentile(values, (15.87, 84.13))) / 2)
