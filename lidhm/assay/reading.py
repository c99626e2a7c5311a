"""One sample's count, as an experiment uses it."""

import math
import unicodedata
from typing import NamedTuple

Z95 = 1.959964


class Reading(NamedTuple):
    """A parasitemia that was given, detected or not. A withheld sample has no reading."""

    parasitemia_pct: float
    ci95_pct: tuple[float, float]
    detected: bool

    @property
    def effective_cells(self) -> float:
        """How many perfectly sorted cells would give an interval this wide (Korn and Graubard's idea).

        The variance of arcsin √p is 1 / 4n whatever p is. An end that rests on 0 or 100% says nothing
        of the width, so the other half stands for both.
        """
        low, best, high = (
            math.asin(math.sqrt(pct / 100))
            for pct in (self.ci95_pct[0], self.parasitemia_pct, self.ci95_pct[1])
        )
        reach = high - best if self.ci95_pct[0] == 0 else max((high - low) / 2, best - low)
        return (Z95 / (2 * max(reach, 1e-6))) ** 2


def name_key(name: str) -> str:
    """Names of cultures, drugs and lines match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()
