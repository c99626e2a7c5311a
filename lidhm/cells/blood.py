"""What a blood counter would report."""

import numpy as np
from msgspec import Struct

HAEMOGLOBIN_SHARE = 0.95  # of a red cell's dry mass

_LEAST_SHARE = 0.05  # in a purer culture, the cells that are not flagged are mostly infected too


class BloodIndices(Struct, frozen=True):
    """From the cells that were not flagged."""

    mch_pg: float  # mean cell haemoglobin
    mch_spread_pct: float  # its coefficient of variation


def blood_indices(cells: np.ndarray) -> BloodIndices | None:
    counted = cells["label"] != "excluded"
    masses_pg = cells["dry_mass_pg"][counted & (cells["label"] != "infected")]
    if len(masses_pg) < max(2, _LEAST_SHARE * counted.sum()):
        return None
    mean_pg = float(masses_pg.mean())
    return BloodIndices(HAEMOGLOBIN_SHARE * mean_pg, 100 * float(masses_pg.std()) / mean_pg)
