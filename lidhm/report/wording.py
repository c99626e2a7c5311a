"""The words and number formats that every interface shares."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lidhm.calibration.record import Calibration
    from lidhm.core.settings import Settings

PARASITEMIA = "Late-stage parasitemia"

HEADLINES = {
    "detected": "Late-stage parasites detected",
    "not_detected": "No late-stage parasites detected",
    "withheld": "Result withheld",
    "invalid": "Unusable frame",
}
MEANINGS = {
    "detected": "More cells look infected than healthy blood explains.",
    "not_detected": "No more cells look infected than in healthy blood. This does not rule malaria out.",
    "withheld": "The cells were measured, but no late-stage parasitemia can be trusted.",
    "invalid": "No cell could be measured.",
}
PAPER_HEADLINE = "Source paper's method: no verdict"
PAPER_MEANING = "Read each figure beside what the same rule reads on the healthy donor."

RESEARCH_USE = "Research use only. Not tested on patients, and not approved for diagnosis."
CAUTIONS = (
    "Ring stages are not seen, and patients' blood holds mostly rings.",
    "“Not detected” does not rule malaria out.",
    RESEARCH_USE,
)
"""Every result carries these."""

SIMULATED_INPUT = "The input is simulated, not real blood."

LABELS = {
    "infected": "Flagged",
    "uninfected": "Not flagged",
    "unclassified": "Unclassified",
    "excluded": "Excluded",
}
"""What a person reads for each label: a flag is no proof, and an unflagged cell may hold a ring."""

FEATURE_NAMES = {
    "area_um2": "Area",
    "eccentricity": "Eccentricity",
    "extent": "Extent",
    "sphericity": "Sphericity",
    "dry_mass_pg": "Dry mass",
    "refractive_index": "Refractive index",
    "phase_rad": "Phase",
}
FEATURE_UNITS = {"area_um2": "µm²", "dry_mass_pg": "pg", "phase_rad": "rad"}
BAND_NAMES = {"1/e2": "1/e²", "2sigma": "2σ"}


def feature(key: str) -> str:
    """A feature's name with its unit, for an axis or a column."""
    return FEATURE_NAMES[key] + (f" ({FEATURE_UNITS[key]})" if key in FEATURE_UNITS else "")


def percent(value_pct: float | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """Such as 88.6%, 1.2%, 0.34% or 0.056%."""
    if value_pct is None:
        return "–"
    step = (
        "1" if value_pct in (0, 100) else "0.1" if value_pct >= 1 else "0.01" if value_pct >= 0.1 else "0.001"
    )
    return f"{Decimal(f'{value_pct:.9f}').quantize(Decimal(step), rounding)}%"


def interval(ci95_pct: tuple[float, float]) -> str:
    """Rounded outwards, so that it never reads narrower than it is."""
    return f"{percent(ci95_pct[0], ROUND_FLOOR)} to {percent(ci95_pct[1], ROUND_CEILING)}"


def parasitemia(value_pct: float, ci95_pct: tuple[float, float]) -> str:
    """The number is never shown without its interval."""
    return f"{percent(value_pct)} (95% interval {interval(ci95_pct)})"


def headline_figure(
    status: str, parasitemia_pct: float | None, ci95_pct: tuple[float, float] | None
) -> str | None:
    """The figure that leads everywhere. Where nothing was detected, only its upper bound means anything."""
    if parasitemia_pct is None or ci95_pct is None:
        return None
    return (
        f"< {percent(ci95_pct[1], ROUND_CEILING)}" if status == "not_detected" else percent(parasitemia_pct)
    )


def count(number: int, noun: str) -> str:
    """Such as "1 field" or "7,400 cells"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def calibration_used(calibration: "Calibration | None") -> str:
    """Which donor a result was judged against."""
    if calibration is None:
        return "none"
    donor = "simulated donor" if calibration.simulated else "donor"
    return (
        f"{calibration.name} ({donor}, {count(calibration.cell_count, 'cell')}, {calibration.created[:10]})"
    )


def optics(settings: "Settings") -> str:
    """The rig in one line."""
    light = "plane wave" if math.isinf(settings.source_mm) else f"source at {settings.source_mm:g} mm"
    return f"{settings.wavelength_nm:g} nm, {light}, {settings.pixel_um:g} µm pixels"


def length(length_um: float) -> str:
    return f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
