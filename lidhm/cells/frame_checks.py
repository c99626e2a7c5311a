"""Guards on one frame that need no donor. They refuse only what no rig explains."""

import numpy as np

from lidhm.core.quality import Check
from lidhm.core.settings import Settings

_MOST_PER_MM2, _MOST_CROWDED = 1800, 0.3
_BROKEN_MISFIT, _MOST_IF_BROKEN = 0.35, 1400  # near 3,000 cells/mm² the solver fails, and finds only half
_MEDIAN_MASS_PG = (10, 48)  # from a culture of schizonts in small cells to the largest red cells
_WORST_MISFIT = 0.5  # real holograms that reconstruct well leave up to 0.39
_HIGHEST_THRESHOLD_RAD = 0.45  # the lightest infected cells stand about 0.6 above their surroundings
_LEAST_TO_JUDGE = 30  # with fewer cells the fit is all noise, and their number is what is wrong

_DRY = Check(
    "Wet mount",
    False,
    "a dried film",
    "cells in liquid",
    "A dried film gives each cell's mass, but no parasitemia: drying flattens what shows a parasite.",
)


def check_frame(
    cells: np.ndarray, misfit: float | None, area_mm2: float, settings: Settings
) -> tuple[Check, ...]:
    """`misfit` is None with the paper's method, which fits nothing and whose masses are a quarter out."""
    masses_pg = cells["dry_mass_pg"][cells["label"] != "excluded"]
    crowding = _crowding(cells, area_mm2, misfit or 0)
    checks = [_DRY, crowding] if settings.mount == "dry" else [crowding]
    if misfit is not None and settings.threshold_offset_rad > _HIGHEST_THRESHOLD_RAD:
        checks.append(_threshold(settings.threshold_offset_rad))
    if misfit is not None and len(masses_pg) >= _LEAST_TO_JUDGE and crowding.passed:
        checks += [_mass(float(np.median(masses_pg))), _fit(misfit)]
    return tuple(checks)


def _threshold(offset_rad: float) -> Check:
    return Check(
        "Threshold",
        False,
        f"{offset_rad:g} rad",
        f"at most {_HIGHEST_THRESHOLD_RAD:g} rad",
        f"threshold_offset_rad is {offset_rad:g}, which loses the lightest cells, and those are the infected "
        "ones. Leave it at its default.",
    )


def _crowding(cells: np.ndarray, area_mm2: float, misfit: float) -> Check:
    per_mm2, crowded = (
        len(cells) / area_mm2,
        np.count_nonzero(cells["reason"] == "crowded") / max(len(cells), 1),
    )
    most_per_mm2 = _MOST_PER_MM2 if misfit <= _BROKEN_MISFIT else _MOST_IF_BROKEN
    return Check(
        "Crowding",
        bool(per_mm2 <= most_per_mm2 and crowded <= _MOST_CROWDED),
        f"{per_mm2:,.0f} objects/mm², {crowded:.0%} in crowded regions",
        f"at most {most_per_mm2:,} and {_MOST_CROWDED:.0%}",
        "There are too many cells to reconstruct. Dilute the sample further.",
    )


def _fit(misfit: float) -> Check:
    return Check(
        "Fit to the hologram",
        misfit <= _WORST_MISFIT,
        f"{misfit:.0%} unexplained",
        f"at most {_WORST_MISFIT:.0%}",
        "The cells do not explain the hologram. Dilute a crowded sample and let it settle, clean the sensor "
        "or use a blank frame, and check that the light is steady.",
    )


def _mass(median_pg: float) -> Check:
    lightest, heaviest = _MEDIAN_MASS_PG
    return Check(
        "Median dry mass",
        lightest <= median_pg <= heaviest,
        f"{median_pg:.1f} pg",
        f"{lightest} to {heaviest} pg",
        f"The objects weigh {median_pg:.0f} pg, and red cells in liquid about 30. For a dried film, set "
        "mount to dry. Otherwise they are not blood, or the pixel size, wavelength or black level is wrong.",
    )
