"""The rows of a batch's `summary.csv`: each sample's summary, beside what its sheet says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from lidhm.assay.reading import Reading
from lidhm.diagnosis.result import Status
from lidhm.report.summary import COLUMNS, Summary


class Smear(Struct, frozen=True, kw_only=True):
    """What a batch takes from the `result.json` of a stained smear."""

    status: str
    parasitemia_pct: float | None  # all stages
    late_stage_pct: float | None  # those that a hologram sees
    late_stage_ci95_pct: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Row:
    """One sample of a batch. Each of lidhm's own columns in `summary.csv` is also an attribute."""

    file: str = ""
    sample: str = ""
    summary: Summary | None = None  # None if it could not be analysed
    error: str = ""  # and then why
    microscope_pct: float | None = None
    smear: Smear | None = None
    sheet: Mapping[str, Any] = field(default_factory=dict)  # the sheet's other columns, by their headers
    report: str = ""  # relative to the batch's folder
    reused: bool = False  # an earlier run had already done it

    @property
    def status(self) -> Status | Literal["error"]:
        return self.summary.status if self.summary else "error"

    @property
    def reading(self) -> Reading | None:
        """The parasitemia with its interval, if one was given."""
        return self.summary.reading if self.summary else None

    def counted(self) -> dict[str, Any]:
        """The columns that the analysis fills."""
        if self.summary:
            return self.summary.columns()
        return dict.fromkeys(COLUMNS) | {
            "status": "error",
            "calibration": "",
            "reasons": self.error,
            "notes": "",
        }

    def __getattr__(self, column: str) -> Any:
        if column not in COLUMNS:
            raise AttributeError(f"A row has no column {column!r}. The sheet's own are in row.sheet.")
        return self.counted()[column]

    def __repr__(self) -> str:
        figure = f", parasitemia_pct={reading.parasitemia_pct:.3g}" if (reading := self.reading) else ""
        return f"Row(sample={self.sample!r}, status={self.status!r}{figure})"


def table(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """The columns of `summary.csv`. One of the sheet's that is named like ours gains the prefix `sheet_`."""
    counted = [row.counted() for row in rows]
    columns: dict[str, list[Any]] = {
        "file": [row.file for row in rows],
        "sample": [row.sample for row in rows],
    }
    for name in COLUMNS:
        columns[name] = [values[name] for values in counted]
        if name == "ci95_high_pct":
            columns["microscope_pct"] = [row.microscope_pct for row in rows]
    columns["report"] = [row.report for row in rows]
    if any(row.smear for row in rows):
        smears = [_smear_columns(row.smear) for row in rows]
        columns |= {name: [values[name] for values in smears] for name in smears[0]}
    for header in dict.fromkeys(header for row in rows for header in row.sheet):
        name = header
        while name in columns or name.lower() in columns:
            name = f"sheet_{name}"
        columns[name] = [row.sheet.get(header) for row in rows]
    return columns


def _smear_columns(smear: Smear | None) -> dict[str, Any]:
    low, high = (smear and smear.late_stage_ci95_pct) or (None, None)
    return {
        "smear_status": smear and smear.status,
        "smear_parasitemia_pct": smear and smear.parasitemia_pct,
        "smear_late_stage_pct": smear and smear.late_stage_pct,
        "smear_late_stage_ci95_low_pct": low,
        "smear_late_stage_ci95_high_pct": high,
    }
