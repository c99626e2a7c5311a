"""Guards on one frame that need no donor."""

import numpy as np

from lidhm.core.quality import Check

WORST_MISFIT = 0.16
MOST_CROWDED = 0.3


def check_frame(cells: np.ndarray, misfit: float | None, area_mm2: float) -> tuple[Check, ...]:
    crowded = float(np.mean(cells["reason"] == "crowded")) if len(cells) else 0.0
    checks = [
        Check(
            "Crowding",
            crowded <= MOST_CROWDED,
            f"{len(cells) / area_mm2:,.0f} objects/mm², {crowded:.0%} in crowded regions",
            f"at most {MOST_CROWDED:.0%} in crowded regions",
            "The cells lie too close together to be reconstructed. Dilute the sample further.",
        )
    ]
    if misfit is not None:
        checks.append(
            Check(
                "Fit to the hologram",
                misfit <= WORST_MISFIT,
                f"{misfit:.0%} unexplained",
                f"at most {WORST_MISFIT:.0%}",
                "The cells do not explain the hologram. Clean the sensor or use a blank frame, let the "
                "cells settle, and check that the light is steady.",
            )
        )
    return tuple(checks)
