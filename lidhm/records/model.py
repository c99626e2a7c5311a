"""What a record is made of."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from lidhm.core.errors import LidhmError
from lidhm.diagnosis.result import Status

FORMAT_VERSION = 1

Kind = Literal["sample", "donor"]
State = Literal["analysing", "updating", "done", "failed"]
"""`updating` has its answer, but the report's files are still being written."""


class MissingError(LidhmError):
    """No record, cell or job has that number."""


class ConflictError(LidhmError):
    """What was asked does not fit what the instrument or the record is doing now."""


class Entry(Struct, frozen=True, kw_only=True):
    """What was said about a sample when its first frame was stored."""

    kind: Kind = "sample"
    sample_id: str = ""
    operator: str = ""
    calibration: str | None = None  # None is the built-in reference
    simulated: bool = False


class Frame(Struct, frozen=True, kw_only=True):
    """The label stored beside each frame. The index can be rebuilt from these alone."""

    format_version: int = FORMAT_VERSION
    key: str  # unique among all instruments, so caches and USB drives never mix frames up
    created: str
    entry: Entry
    file: str
    uploaded_as: str | None = None
    blank: str | None = None  # the file, among the blanks, that it is divided by
    notes: tuple[str, ...] = ()  # what the camera noticed


class Outcome(Struct, frozen=True, kw_only=True):
    """The part of a result that screens and lists show. `result.json` has the rest."""

    status: Status
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    parasitemia_pct: float | None = None
    ci95_pct: tuple[float, float] | None = None
    parasites_per_ul: float | None = None
    cells_counted: int = 0
    cells_flagged: int = 0
    focus_um: float | None = None


class View(Struct, frozen=True, kw_only=True):
    """Where a field's stored phase picture lies on the sensor."""

    field: int
    box: tuple[int, int, int, int]
    pixel_um: float


class Cell(Struct, frozen=True):
    """A cell that was flagged, or that the operator has judged."""

    field: int
    cell: int
    x_px: float
    y_px: float
    dry_mass_pg: float
    infected: bool | None = None  # the operator's verdict


class Record(Struct, frozen=True, kw_only=True):
    """One sample or donor, with all of its fields pooled."""

    number: int
    created: str
    entry: Entry
    fields: int
    state: State
    revision: int  # rises with each change, so work that began before one is thrown away
    problem: str | None = None
    automatic: Outcome | None = None
    reviewed: Outcome | None = None
    views: tuple[View, ...] = ()

    @property
    def field_numbers(self) -> range:
        """From 1, as in `cells.csv`."""
        return range(1, self.fields + 1)


def stamp() -> str:
    """The local time, for a file's name."""
    return f"{datetime.now():%Y-%m-%d-%H%M%S}"
