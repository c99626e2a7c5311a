"""Guards on one frame that need no donor."""

import numpy as np

from lidhm.core.quality import Check

_MOST_PER_MM2, _MOST_CROWDED = 1800, 0.3
_MEDIAN_MASS_PG = (10, 48)  # from a culture of schizonts in small cells to the largest red cells
_WORST_MISFIT = 0.16  # clean frames leave under 0.07
_LEAST_TO_JUDGE = 30  # with fewer cells the fit is all noise, and their number is what is wrong


def check_frame(cells: np.ndarray, misfit: float | None, area_mm2: float) -> tuple[Check, ...]:
    """`misfit` is None with the paper's method, which fits nothing and whose masses are a quarter out."""
    masses_pg = cells["dry_mass_pg"][cells["label"] != "excluded"]
    crowding = _crowding(cells, area_mm2)
    if misfit is None or len(masses_pg) < _LEAST_TO_JUDGE or not crowding.passed:
        return (crowding,)
    return crowding, _fit(misfit), _mass(float(np.median(masses_pg)))


def _crowding(cells: np.ndarray, area_mm2: float) -> Check:
    per_mm2, crowded = (
        len(cells) / area_mm2,
        np.count_nonzero(cells["reason"] == "crowded") / max(len(cells), 1),
    )
    return Check(
        "Crowding",
        bool(per_mm2 <= _MOST_PER_MM2 and crowded <= _MOST_CROWDED),
        f"{per_mm2:,.0f} objects/mm², {crowded:.0%} in crowded regions",
        f"at most {_MOST_PER_MM2:,} and {_MOST_CROWDED:.0%}",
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
        f"The objects weigh {median_pg:.0f} pg, and red cells in liquid about 30. Check that the sample is "
        "wet blood, and check the pixel size, the wavelength and the black level.",
    )
