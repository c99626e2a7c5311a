"""The answer for one sample."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lidhm.calibration.record import Calibration
from lidhm.cells.blood import BloodIndices
from lidhm.cells.measurement import Measurement
from lidhm.core.quality import Check
from lidhm.paper.rules import PaperResult

Status = Literal["detected", "not_detected", "withheld", "invalid"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """A status, and a late-stage parasitemia when one can be trusted."""

    status: Status
    reasons: tuple[str, ...]  # why it is withheld or invalid, and what to do next
    fields: tuple[Measurement, ...]  # every frame given, in order
    cells: np.ndarray  # of `cells.table.CELL`, labelled; `cells["field"]` indexes `fields`
    calibration: Calibration | None = None
    parasitemia_pct: float | None = None
    ci95_pct: tuple[float, float] | None = None
    parasites_per_ul: float | None = None
    blood: BloodIndices | None = None
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()  # worth knowing, but no reason to withhold
    paper: PaperResult | None = None

    @property
    def cells_counted(self) -> int:
        return int(np.count_nonzero(self.cells["label"] != "excluded"))

    @property
    def cells_flagged(self) -> int:
        return int(np.count_nonzero(self.cells["label"] == "infected"))

    @property
    def cells_confirmed(self) -> int:
        """How many cells a person said were infected."""
        return int(np.count_nonzero(self.cells["verdict"] == "infected"))

    @property
    def cells_rejected(self) -> int:
        """How many cells a person said were not."""
        return int(np.count_nonzero(self.cells["verdict"] == "uninfected"))

    @property
    def focus_um(self) -> float | None:
        """Depth of the first usable field, at its centre."""
        return next((field.focus.depth_um for field in self.fields if field.focus), None)

    @property
    def simulated(self) -> bool:
        return any(field.source.simulated for field in self.fields)
