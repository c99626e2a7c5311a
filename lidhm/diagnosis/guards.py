"""Guards on a sample, each against its donor on the same rig.

They come in the order in which one failure explains the next, so the first that fails is the cause.
"""

import math
from collections.abc import Iterator

import numpy as np

from lidhm.cells.measurement import Measurement
from lidhm.core.quality import Check
from lidhm.counting import kinds
from lidhm.counting.census import Census
from lidhm.counting.donor import Discs, Donor
from lidhm.diagnosis.agreement import fields_agree

LEAST_CELLS_FOR_QUIET = 500  # to say that nothing was detected

OF_THE_RIG = _FIT, _LIGHT, _ALIKE = (
    "Fit, against the donor's",
    "Light lost in each cell",
    "Healthy cells like the donor's",
)
"""The checks that fail when the donor was taken on another rig."""

_MISFIT_FACTOR, _MISFIT_MARGIN = 1.2, 0.055  # density, depth and exposure move a sound frame's by less
_ABSORPTION_MARGIN = 0.25  # about a tenth of the light straying
_DEFOCUS_MARGIN = 0.045  # depths that spread by about 14 µm; false alarms begin near 20
_WIDEST_SPREAD, _NARROWEST_SPREAD = 1.5, 0.05
_MOST_UNKNOWN, _MOST_LARGE = 0.05, 0.2
_MOST_EXCESS = 0.04
_LEAST_LOPSIDED = 0.5  # of the cells of a sample with no healthy ones
_LOPSIDED = 0.1  # healthy cells have 0.04, even ovals 0.07 and late stages 0.18
_LEAST_FOR_SPREAD = 20


def enough_cells(count: int, least: int) -> Check:
    return Check(
        "Cells counted",
        count >= least,
        f"{count:,}",
        f"at least {least:,}",
        f"Too few red cells to say anything: {count:,}. Pool more fields, or dilute the sample less.",
    )


def fits_as_the_donor(field: Measurement, donor: Donor) -> Check:
    misfit, most = field.misfit or 0.0, math.hypot(_MISFIT_FACTOR * donor.misfit, _MISFIT_MARGIN)
    return Check(
        _FIT,
        misfit <= most,
        f"{misfit:.0%} unexplained; the donor's was {donor.misfit:.0%}",
        f"at most {most:.0%}",
        "The cells explain less of the hologram than the donor's did. Let them settle, clean the sensor or "
        "use a blank frame, shield the rig from stray light, and check that the light is steady.",
    )


def check_sample(census: Census, donor: Donor) -> Iterator[Check]:
    """What must hold before any number is given."""
    healthy = census.labelled("uninfected")
    discs = Discs.among(census)
    if discs or len(healthy) > len(census.counted) / 2:  # stray light can put them too far off for a centre
        absorption = Discs.of(healthy).absorption - donor.discs.absorption
        yield Check(
            _LIGHT,
            abs(absorption) <= _ABSORPTION_MARGIN,
            f"{absorption:+.2f} from the donor's",
            f"within {_ABSORPTION_MARGIN:g}",
            "The cells absorb differently from the donor's. Shield the rig from stray light, check the "
            "black level, turn sharpening off, and recalibrate.",
        )
    if discs:
        most = math.hypot(donor.discs.defocus, _DEFOCUS_MARGIN)
        yield Check(
            "Cells lie in one plane",
            discs.defocus <= most,
            f"{discs.defocus:.3f}; the donor's was {donor.discs.defocus:.3f}",
            f"at most {most:.3f}",
            "The cells lie at different depths. Let them settle for five minutes, and capture again.",
        )
    yield from fields_agree(census)
    yield Check(
        _ALIKE,
        discs is not None or len(healthy) <= len(census.counted) / 2,
        "yes" if discs else f"{len(healthy):,} that are too unlike them to judge by",
        "like them, or too few to matter",
        "The cells look like discs, but not like the donor's. Shield the rig from stray light, and calibrate "
        "with blood that was prepared as this was.",
    )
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
    crenated, heavy = donor.excess(census, "crenated"), census.share(*kinds.HEAVY)
    yield Check(
        "Round cells are of one kind",
        min(crenated, heavy) <= _MOST_EXCESS,
        f"{census.share('crenated'):.1%} crenated, {heavy:.1%} heavy",
        f"at most {_MOST_EXCESS:.0%} of one or the other",
        "Crenated cells hide how many heavy, round cells there are. Prepare a fresh sample, with albumin in "
        "the diluent.",
    )
    if discs:
        spread = discs.mass_spread / donor.discs.mass_spread
        yield Check(
            "Spread of the healthy cells' mass",
            spread <= _WIDEST_SPREAD,
            f"{spread:.2f} times the donor's",
            f"at most {_WIDEST_SPREAD:g} times",
            "The healthy-looking cells vary far more than the donor's, so many may hold young parasites. Let "
            "them settle, capture again, and examine a stained smear.",
        )


def check_quiet(census: Census, donor: Donor) -> Iterator[Check]:
    """What must also hold before saying that nothing was detected."""
    crenated = census.share("crenated")
    yield Check(
        "Crenated cells",
        donor.excess(census, "crenated") <= _MOST_EXCESS,
        f"{crenated:.1%}; the donor had {donor.shares['crenated']:.1%}",
        "at most 5 points more",
        f"{crenated:.0%} of the cells are crenated, more than the donor had, and they can hide infected "
        "ones. Prepare a fresh sample with albumin in the diluent, or calibrate on this lot.",
    )
    uneven = census.share(*kinds.UNEVEN)
    yield Check(
        "Small and irregular cells",
        donor.excess(census, *kinds.UNEVEN) <= _MOST_EXCESS,
        f"{uneven:.1%}; the donor had {sum(donor.shares[name] for name in kinds.UNEVEN):.1%}",
        "at most 5 points more",
        "Few cells are clearly infected, but many are smaller or less even than the donor's, as young "
        "trophozoites are. Let them settle, use a longer exposure, and examine a stained smear.",
    )
    yield enough_cells(len(census.counted), LEAST_CELLS_FOR_QUIET)


def _is_blood(census: Census, discs: Discs | None) -> Check:
    """Beads are round and all alike. With no healthy cells, only lopsided ones are surely blood."""
    flagged = census.labelled("infected")
    groups = [
        *([discs] if discs else []),
        *([Discs.of(flagged)] if len(flagged) >= _LEAST_FOR_SPREAD else []),
    ]
    spread = min((group.mass_spread for group in groups), default=np.inf)
    # The network takes an even oval for a parasite too, so the measured lopsidedness must bear it out.
    uneven = np.mean(flagged["lopsidedness"] > _LOPSIDED) if len(flagged) else 0
    lopsided = min(census.infected - census.share(*kinds.IMAGINED), float(uneven) * census.infected)
    return Check(
        "The objects are red cells",
        spread >= _NARROWEST_SPREAD and (discs is not None or lopsided >= _LEAST_LOPSIDED),
        ("healthy discs" if discs else f"no healthy discs, {lopsided:.0%} lopsided")
        + (f"; mass varies by {spread:.0%}" if groups else ""),
        f"healthy discs, or mostly lopsided cells; by at least {_NARROWEST_SPREAD:.0%}",
        "The objects are too round or too alike to be told from beads. They may be crenated, heavily "
        "infected or not blood. Prepare a fresh sample, and examine a stained smear.",
    )
