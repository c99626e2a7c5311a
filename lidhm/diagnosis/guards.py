"""Guards on a sample, each against its donor on the same rig.

They come in the order in which one failure explains the next, so the first that fails is the cause.
"""

from collections.abc import Iterator

import numpy as np

from lidhm.cells.measurement import Measurement
from lidhm.core.quality import Check
from lidhm.counting import features
from lidhm.counting.census import Census
from lidhm.counting.donor import Discs, Donor
from lidhm.counting.model import shipped
from lidhm.diagnosis.agreement import fields_agree

LEAST_CELLS_FOR_QUIET = 500  # to say that nothing was detected

_MISFIT_FACTOR, _MISFIT_MARGIN = 1.3, 0.07  # density, depth and exposure move a sound frame's by less
_ABSORPTION_MARGIN = 0.25  # about a tenth of the light straying
_WIDEST_SPREAD, _NARROWEST_SPREAD = 1.5, 0.05
_FARTHEST_SD = 6.0  # of the differences between people
_MOST_UNKNOWN, _MOST_LARGE = 0.05, 0.2
_MOST_EXCESS = 0.04
_LEAST_LOPSIDED = 0.5  # of the cells of a sample with no healthy ones
_LEAST_FOR_SPREAD = 20
_MOST_BY_DONOR = 0.05


def enough_cells(count: int, least: int) -> Check:
    return Check(
        "Cells counted",
        count >= least,
        f"{count:,}",
        f"at least {least:,}",
        f"Too few red cells to say anything: {count:,}. Pool more fields, or dilute the sample less.",
    )


def fits_as_the_donor(field: Measurement, donor: Donor) -> Check:
    misfit, most = field.misfit or 0.0, _MISFIT_FACTOR * donor.misfit + _MISFIT_MARGIN
    return Check(
        "Fit, against the donor's",
        misfit <= most,
        f"{misfit:.0%} unexplained; the donor's was {donor.misfit:.0%}",
        f"at most {most:.0%}",
        "The cells explain less of the hologram than the donor's did. Let them settle, clean the sensor or use "
        "a blank frame, shield the rig from stray light, and check that the light is steady.",
    )


def check_sample(census: Census, donor: Donor) -> Iterator[Check]:
    """What must hold before any number is given."""
    discs = None if census.centre is None else Discs.of(census.labelled("uninfected"))
    if discs:
        absorption = discs.absorption - donor.discs.absorption
        yield Check(
            "Light lost in each cell",
            abs(absorption) <= _ABSORPTION_MARGIN,
            f"{absorption:+.2f} from the donor's",
            f"within {_ABSORPTION_MARGIN:g}",
            "The cells absorb differently from the donor's. Shield the rig from stray light, check the "
            "black level, turn sharpening off, and recalibrate.",
        )
    yield from fields_agree(census)
    yield _is_blood(census, discs)
    large = census.excluded_share("large")
    yield Check(
        "Clumps and white cells",
        large <= _MOST_LARGE,
        f"{large:.1%}",
        f"at most {_MOST_LARGE:.0%}",
        "Many objects are too heavy to be one red cell. Mix the sample, and dilute it further.",
    )
    unknown = census.excluded_share("unknown") + census.excluded_share("debris") / 2
    unknown += donor.excess(census, "elongated")
    yield Check(
        "Cells of no known kind",
        unknown <= _MOST_UNKNOWN,
        f"{unknown:.1%}",
        f"at most {_MOST_UNKNOWN:.0%}",
        f"{unknown:.0%} of the cells are abnormal in a way that is not malaria's. Let them settle and "
        "capture again; if they remain, examine a stained smear.",
    )
    crenated, heavy = donor.excess(census, "crenated"), census.share("heavy")
    yield Check(
        "Round cells are of one kind",
        min(crenated, heavy) <= _MOST_EXCESS,
        f"{census.share('crenated'):.1%} crenated, {heavy:.1%} heavy",
        f"at most {_MOST_EXCESS:.0%} of one or the other",
        "Crenated cells hide how many heavy, round cells there are. Prepare a fresh sample, with albumin in "
        "the diluent.",
    )
    if discs and census.centre is not None:
        shift = (census.centre - donor.centre)[None, : len(features.TRAITS)]
        distance_sd, spread = float(shipped().people.distance(shift)[0]), discs.mass_spread / donor.discs.mass_spread
        yield Check(
            "Healthy cells like the donor's",
            distance_sd <= _FARTHEST_SD and spread <= _WIDEST_SPREAD,
            f"{distance_sd:.1f} SD from them; mass varies {spread:.2f} times as much",
            f"at most {_FARTHEST_SD:g} SD and {_WIDEST_SPREAD:g} times",
            "The healthy-looking cells are unlike the donor's, so many may hold young parasites. Let them "
            "settle, check the rig, and examine a stained smear.",
        )


def check_quiet(census: Census, donor: Donor) -> Iterator[Check]:
    """What must also hold before saying that nothing was detected."""
    crenated = census.share("crenated")
    yield Check(
        "Crenated cells",
        donor.excess(census, "crenated") <= _MOST_EXCESS,
        f"{crenated:.1%}; the donor had {donor.shares['crenated']:.1%}",
        "at most 5 points more",
        f"{crenated:.0%} of the cells are crenated, more than the donor had, and they can hide infected ones. "
        "Prepare a fresh sample with albumin in the diluent, or calibrate on this lot.",
    )
    uneven = census.share("irregular", "small")
    yield Check(
        "Small and irregular cells",
        donor.excess(census, "irregular", "small") <= _MOST_EXCESS and census.infected_by_donor <= _MOST_BY_DONOR,
        f"{uneven:.1%}; by the donor's size, {census.infected_by_donor:.1%} look infected",
        f"at most 5 points more than the donor's, and {_MOST_BY_DONOR:.0%}",
        "Few cells are clearly infected, but many are smaller or less even than the donor's, as young "
        "trophozoites are. Let them settle, use a longer exposure, and examine a stained smear.",
    )
    yield enough_cells(len(census.counted), LEAST_CELLS_FOR_QUIET)


def _is_blood(census: Census, discs: Discs | None) -> Check:
    """Beads are round and all alike. With no healthy cell among them, only lopsided cells are surely blood."""
    flagged = census.labelled("infected")
    groups = [*([discs] if discs else []), *([Discs.of(flagged)] if len(flagged) >= _LEAST_FOR_SPREAD else [])]
    spread = min((group.mass_spread for group in groups), default=np.inf)
    lopsided = census.infected - census.share("half_round", "round", "heavy")
    return Check(
        "The objects are red cells",
        spread >= _NARROWEST_SPREAD and (discs is not None or lopsided >= _LEAST_LOPSIDED),
        ("healthy discs" if discs else f"no healthy discs, {lopsided:.0%} lopsided")
        + (f"; mass varies by {spread:.0%}" if groups else ""),
        f"healthy discs, or mostly lopsided cells; by at least {_NARROWEST_SPREAD:.0%}",
        "The objects are too round or too alike to be told from beads. They may be crenated, heavily infected "
        "or not blood. Prepare a fresh sample, and examine a stained smear.",
    )
