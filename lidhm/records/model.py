"""What a record is made of: frames, analyses that never change, verdicts, and who changed what."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace

from lidhm.core.clock import now
from lidhm.core.errors import LidhmError
from lidhm.report.summary import Summary

FORMAT_VERSION = 1
"""Of `label.json`, `record.json` and `analysis.json`."""

HologramKind = Literal["sample", "donor"]
Kind = Literal[HologramKind, "smear"]
Part = Literal["automatic", "reviewed"]
State = Literal["analysing", "updating", "done", "failed"]
"""`updating` has its answer, but its review is being counted or its reports written."""


class MissingError(LidhmError):
    """No record, cell or job has that number."""


class ConflictError(LidhmError):
    """What was asked does not fit what the instrument or the record is doing now."""


class Entry(Struct, frozen=True, kw_only=True):
    """What was said about a sample."""

    kind: Kind = "sample"
    sample_id: str = ""
    operator: str = ""
    calibration: str | None = None  # None is the built-in reference
    simulated: bool = False
    red_cells_per_ul: float | None = None  # of a smear
    model: str | None = None  # the file, among the models, that reads a smear; None is the shipped one


class Label(Struct, frozen=True, kw_only=True):
    """What was known when a frame was stored. It lies beside the frame, and goes with it to a drive."""

    format_version: int = FORMAT_VERSION
    key: str  # unique among all instruments, so that USB drives never mix frames up
    created: str
    entry: Entry
    file: str
    uploaded_as: str | None = None
    blank: str | None = None  # the file, among the blanks, that it is divided by
    notes: tuple[str, ...] = ()  # what the camera noticed
    optics: dict[str, Any] | None = None  # of the rig profile at that time; None if it is not known


class Field(Struct, frozen=True, kw_only=True):
    """One frame of a record: a hologram, or a photograph of a smear."""

    number: int  # from 1, as in `cells.csv`; taking a field out renumbers no other
    label: Label
    included: bool = True
    moved: bool = False  # to a USB drive


class View(Struct, frozen=True, kw_only=True):
    """Where a field's picture lies on the sensor."""

    field: int
    box: tuple[int, int, int, int]
    pixel_um: float  # in a smear, only a guess from the size of its cells


class Input(Struct, frozen=True, kw_only=True):
    """One field, as an analysis used it."""

    field: int
    sha256: str = ""
    blank: str | None = None
    cells_counted: int = 0
    measured_in: int | None = None  # the analysis that holds its measurement; 0.1.0 kept none


class Analysis(Struct, frozen=True, kw_only=True):
    """A finished analysis. Its folder has its settings, its calibration, its cells and its report."""

    format_version: int = FORMAT_VERSION
    number: int
    created: str
    version: str  # of lidhm
    entry: Entry
    inputs: tuple[Input, ...]
    views: tuple[View, ...] = ()
    summary: Summary
    adopted: bool = True  # False if it gave less than the record already had, and so never became current
    donor_faults: tuple[str, ...] = ()  # why a donor could not calibrate, however many fields it had
    donor_notes: tuple[str, ...] = ()  # what the camera noticed, and which of its fields were left out

    @property
    def reviewable(self) -> bool:
        return all(each.measured_in for each in self.inputs)


class Verdict(Struct, frozen=True, kw_only=True):
    """An operator's word on whatever lies at one place in a frame, however an analysis numbers it."""

    field: int
    x_px: float
    y_px: float
    infected: bool
    kind: str = ""  # in a smear, the stage, or what the object is in place of a red cell


class Review(Struct, frozen=True, kw_only=True):
    """An analysis, counted again with the verdicts."""

    verdict_revision: int = 0
    summary: Summary | None = None  # None if no verdict fell on any of its cells
    written: bool = True  # its report


class Request(Struct, frozen=True, kw_only=True):
    """An analysis that was asked for. What it would change stays here until it has succeeded."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    action: Literal["first", "again", "add", "take_out", "put_back"]
    fields: tuple[int, ...] = ()  # to add, take out or put back
    calibration: str | None = None  # None keeps the record's own
    by: str = ""
    attempts: int = 0


class Change(Struct, frozen=True, kw_only=True):
    """One line of the audit trail."""

    at: str
    by: str
    what: str


class Record(Struct, frozen=True, kw_only=True):
    """One sample, donor or smear, as `record.json` holds it."""

    format_version: int = FORMAT_VERSION
    number: int
    created: str
    entry: Entry
    fields: tuple[Field, ...]
    set_aside: tuple[Label, ...] = ()  # frames that were stored, but never became fields
    requests: tuple[Request, ...] = ()
    analyses: tuple[Analysis, ...] = ()
    current: int | None = None  # the analysis whose result is the record's
    verdicts: tuple[Verdict, ...] = ()
    verdict_revision: int = 0
    reviews: dict[int, Review] = {}  # by analysis
    settled: bool = True  # its review is counted, and its reports say what is so
    problem: str | None = None  # why it has no result, or no count of its verdicts
    refusal: str | None = None  # why the latest analysis, though it finished, did not become current
    changes: tuple[Change, ...] = ()

    @property
    def state(self) -> State:
        if self.requests:
            return "analysing"
        return "failed" if self.problem else "done" if self.settled else "updating"

    @property
    def included(self) -> list[Field]:
        return [each for each in self.fields if each.included]

    @property
    def analysis(self) -> Analysis | None:
        return self.numbered(self.current) if self.current else None

    @property
    def automatic(self) -> Summary | None:
        return self.analysis.summary if self.analysis else None

    @property
    def reviewed(self) -> Summary | None:
        """None, too, while the latest verdicts have yet to be counted."""
        return self.review_of(self.current).summary if self.counted else None

    @property
    def counted(self) -> bool:
        """Whether the current analysis has been counted with the latest verdicts."""
        return self.review_of(self.current).verdict_revision == self.verdict_revision

    def review_of(self, analysis: int | None) -> Review:
        return self.reviews.get(analysis or 0, Review())

    def numbered(self, analysis: int) -> Analysis:
        for each in self.analyses:
            if each.number == analysis:
                return each
        raise MissingError(f"Record {self.number} has no analysis {analysis}.")

    def field(self, number: int) -> Field:
        for each in self.fields:
            if each.number == number:
                return each
        raise MissingError(f"Record {self.number} has no field {number}.")

    def of_holograms(self, asked: str) -> Self:
        """A smear counts rings too and has no donor, so it must never stand in for a hologram."""
        if self.entry.kind == "smear":
            raise ConflictError(f"Record {self.number} is a stained smear. Only a hologram can {asked}.")
        return self

    def changed(self, what: str, by: str = "", **values: Any) -> Self:
        """With these values, and a line in the audit trail."""
        return replace(self, changes=(*self.changes, Change(at=now(), by=by, what=what)), **values)


def named(fields: Sequence[int]) -> str:
    """Of fields that follow each other, such as "field 3" or "fields 3 to 12"."""
    return f"fields {fields[0]} to {fields[-1]}" if len(fields) > 1 else f"field {fields[0]}"


def stamp() -> str:
    """The local time, for a file's name."""
    return f"{datetime.now():%Y-%m-%d-%H%M%S}"
