"""Describing a healthy donor, and whether the donor is fit to be one."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lidhm.cells.table import new_table
from lidhm.core.errors import CalibrationError
from lidhm.core.quality import Check
from lidhm.counting import features, kinds, mixture
from lidhm.counting.census import Census, take_census
from lidhm.counting.donor import LEAST_FLOOR, Discs, Donor, shares_of
from lidhm.counting.lookalikes import Lookalike, lookalikes_among
from lidhm.counting.model import Student
from lidhm.counting.parasitemia import Floor, estimate

LEAST_DONOR_CELLS = 1000

# These refuse only what no rig explains. Glare alone makes cells read a fifth too light.
_MASS_RANGE_PG = (21, 42)
_MASS_SPREAD = (0.05, 0.2)
_THICKEST_NM = 180  # mean optical path: healthy discs have 110 to 165, and rounded cells 185 or more
_MOST_LOPSIDED = 0.1  # the median: healthy blood has under 0.07, and a culture of late stages 0.18
_LEAST_DISCS = 0.5
# What healthy blood may show of cells that look infected, and of those that look plainly so.
_MOST_FLOOR, _MOST_PLAIN = 0.015, 0.003
_PLAIN = "lopsided", "round"

_DOUBTFUL_SCORE = -1.1
_LOOKALIKES_PASSING = 0.03  # the share of the donor's look-alikes that may look infected in another sample
_MOST_STORED = 6000
_STORED = np.dtype([(name, "<f2") for name in ("dry_mass_pg", "absorption", *features.COLUMNS)])


def enough_cells(count: int) -> Check:
    return Check(
        "Donor cells",
        count >= LEAST_DONOR_CELLS,
        f"{count:,}",
        f"at least {LEAST_DONOR_CELLS:,}",
        f"The donor sample is too small: {count:,} cells. Add fields until it has {LEAST_DONOR_CELLS:,}.",
    )


def describe_donor(cells: np.ndarray, misfit: float, taught: Sequence[Student] = ()) -> tuple[Donor, Census]:
    """Count the donor's cells as any sample's will be. Those that still look infected are the floor.

    The census that is returned knows nothing of the donor's look-alikes, which would hide an infection.
    """
    first = take_census(cells, None, taught)
    if not len(first.counted):
        raise CalibrationError("None of the donor's objects is a red cell.")
    lookalikes = _lookalikes(first)
    census = take_census(cells, None, taught, lookalikes) if lookalikes else first
    usable = cells.compress(cells["label"] != "excluded")
    healthy = census.labelled("uninfected")
    # A few crenated cells leave doubt about heavy ones, which must not blunt the search for light ones.
    light = census.profile.chosen & ~np.isin(
        np.arange(len(census.profile.chosen)), [kinds.NAMES.index(name) for name in kinds.HEAVY]
    )
    most = estimate(mixture.profile(census.likelihoods, light), Floor()).high + census.share(*kinds.HEAVY)
    most = max(most, LEAST_FLOOR) + _LOOKALIKES_PASSING * sum(one.share for one in lookalikes)
    absorbed = max(0.0, float((first.profile.shares - census.profile.shares) @ light))
    donor = Donor(
        centre=tuple(
            (
                features.centre_of(features.vectors(usable)) if census.centre is None else census.centre
            ).tolist()
        ),
        discs=Discs.of(healthy if len(healthy) else usable),
        misfit=misfit,
        shares=shares_of(census),
        floor=Floor(census.infected, most, absorbed),
        lookalikes=lookalikes,
        taught=tuple(taught),
        cells=usable[:: 1 + len(usable) // _MOST_STORED][list(_STORED.names or ())].astype(_STORED).tobytes(),
    )
    return donor, first


def _lookalikes(census: Census) -> tuple[Lookalike, ...]:
    if census.centre is None:
        return ()
    doubtful = census.cells.compress(census.cells["score"] > _DOUBTFUL_SCORE)
    return lookalikes_among(features.traits(features.vectors(doubtful), census.centre), len(census.counted))


def stored_cells(donor: Donor) -> np.ndarray:
    """A table of cells, with only the columns that counting needs."""
    rows = np.frombuffer(donor.cells, _STORED)
    cells = new_table(len(rows))
    for name in _STORED.names or ():
        cells[name] = rows[name]
    return cells


def _looks_infected(donor: Donor, census: Census) -> bool:
    plain = census.profile.chosen.copy()  # taught kinds included
    plain[: len(kinds.NAMES)] = np.isin(kinds.NAMES, _PLAIN)
    tidy = replace(donor, shares=dict.fromkeys(kinds.NAMES, 0.0))
    return any(
        estimate(profile, replace(tidy, floor=Floor(0, most)).floor_for(census)).detected
        for profile, most in (
            (census.profile, _MOST_FLOOR),
            (mixture.profile(census.likelihoods, plain), _MOST_PLAIN),
        )
    )


def check_donor(donor: Donor, census: Census, wavelength_nm: float) -> tuple[Check, ...]:
    """In the order in which one failure explains the next."""
    counted = census.cells.take(census.counted)
    thickness_nm = (float(np.median(counted["scatter_angle_rad"])) - math.pi / 2) * wavelength_nm / math.pi
    lopsidedness = float(np.median(counted["lopsidedness"]))
    discs = census.share(*np.array(kinds.NAMES)[kinds.ROLES == "disc"])
    (lightest, heaviest), (least, most) = _MASS_RANGE_PG, _MASS_SPREAD
    mass_pg, spread = donor.discs.mass_pg, donor.discs.mass_spread
    return (
        enough_cells(len(census.counted)),
        Check(
            "Disc-shaped cells",
            thickness_nm <= _THICKEST_NM and lopsidedness <= _MOST_LOPSIDED and discs >= _LEAST_DISCS,
            f"{discs:.0%} discs, {thickness_nm:.0f} nm of path, lopsidedness {lopsidedness:.2f}",
            f"at least {_LEAST_DISCS:.0%}; at most {_THICKEST_NM} nm and {_MOST_LOPSIDED:g}",
            "The donor's cells are not healthy discs: they may be infected, crenated or unsettled. "
            "Use fresh healthy blood, and let it settle.",
        ),
        Check(
            "Donor free of parasites",
            not _looks_infected(donor, census),
            f"{census.infected:.2%} look infected",
            "no more than healthy blood shows",
            "The donor's blood looks infected. Use a donor who is known to be free of malaria.",
        ),
        Check(
            "Dry mass of the healthy cells",
            lightest <= mass_pg <= heaviest,
            f"{mass_pg:.1f} pg",
            f"{lightest} to {heaviest} pg",
            f"Cells of {mass_pg:.1f} pg are implausible for a healthy donor. Check the pixel size, "
            "the black level and stray light, or use a donor with a normal blood count.",
        ),
        Check(
            "Spread of cell mass",
            least <= spread <= most,
            f"{spread:.0%}",
            f"{least:.0%} to {most:.0%}",
            "The spread of the cells' mass is implausible for healthy blood. Use fresh blood of one donor.",
        ),
    )
