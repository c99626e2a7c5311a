"""Bringing over the records of 0.1.0, whose index held the one copy of each result and verdict.

Each step can be repeated, and the old index is emptied last, so a power cut in the middle loses nothing.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from lidhm.core.errors import FileError
from lidhm.files import stored
from lidhm.files.output import write_atomic
from lidhm.files.settings import OPTICS
from lidhm.records import contents
from lidhm.records.database import Database
from lidhm.records.model import Analysis, Entry, Field, Input, Label, Record, Request, Review, Verdict, View
from lidhm.records.shelf import ANALYSIS, LINKS, RECORD, Shelf, flush
from lidhm.report.summary import Summary

Row = sqlite3.Row | Mapping[str, Any]

_BROUGHT_OVER = "Brought over from lidhm 0.1.0, which kept no list of changes."
_DAMAGED = "Its result is damaged. Analyse it again."


def upgrade(database: Database, shelf: Shelf) -> list[str]:
    """Give each record of an old index its `record.json`. Returns a notice for what could not be read."""
    notices = []
    with database.transaction() as old:
        (last_number,) = old.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
        shelf.note_last_number(max(last_number, shelf.last_number()))
        for (name,) in old.execute("SELECT value FROM choices WHERE name = 'simulated calibration'"):
            write_atomic(shelf.simulator_calibration, f"{name}\n".encode())
        for row in old.execute("SELECT * FROM records").fetchall():
            number = row["number"]
            if row["state"] == "deleted":
                shelf.discard(shelf.folder(number))
            elif not (shelf.folder(number) / RECORD).exists():
                frames = old.execute(
                    "SELECT * FROM frames WHERE record = ? ORDER BY field", (number,)
                ).fetchall()
                cells = old.execute("SELECT * FROM cells WHERE record = ?", (number,)).fetchall()
                shelf.save(_record(shelf, row, frames, cells).changed(_BROUGHT_OVER))
    for number in shelf.numbers():  # stored just before a power cut, and never indexed
        if not (shelf.folder(number) / RECORD).exists():
            try:
                shelf.save(from_files(shelf, number).changed(_BROUGHT_OVER))
            except FileError as error:
                notices.append(f"Record {number} could not be brought over. {error}")
    return notices


def from_files(shelf: Shelf, number: int) -> Record:
    """A record that has no index, and no analysis but perhaps one of 0.1.0's."""
    labels = {field: shelf.label(number, field) for field in shelf.field_numbers(number) or [1]}
    frames = [{"field": field, "moved": False} for field in labels]
    first = next(iter(labels.values()))
    folder = _gather(shelf, number)
    automatic, reviewed = (_result(folder, part) for part in ("automatic", "reviewed"))
    row = msgspec.structs.asdict(first.entry) | {
        "number": number,
        "created": first.created,
        "state": "done" if automatic else "analysing",
        "automatic": automatic and msgspec.json.encode(automatic),
        "reviewed": reviewed and msgspec.json.encode(reviewed),
        "views": None,
        "problem": None,
    }
    return _record(shelf, row, frames, [])


def _record(shelf: Shelf, row: Row, frames: Sequence[Row], cells: Sequence[Row]) -> Record:
    number, state = row["number"], row["state"]
    names = ("kind", "sample_id", "operator", "calibration", "simulated")
    entry = msgspec.convert({name: row[name] for name in names}, Entry, strict=False)
    folder = _gather(shelf, number)
    result = _result(folder, "automatic")
    fields = [
        Field(
            number=each["field"], label=_label(shelf, number, each, entry, result), moved=bool(each["moved"])
        )
        for each in frames
    ]
    requests = [Request(action="first")] if state == "analysing" else []
    for unindexed in sorted(set(shelf.field_numbers(number)) - {field.number for field in fields}):
        with suppress(FileError):
            fields.append(Field(number=unindexed, label=shelf.label(number, unindexed), included=False))
            requests.append(Request(action="add", fields=(unindexed,)))
    verdicts = tuple(
        Verdict(field=each["field"], x_px=each["x_px"], y_px=each["y_px"], infected=bool(each["infected"]))
        for each in cells
        if each["infected"] is not None
    )
    record = Record(
        number=number,
        created=row["created"],
        entry=entry,
        fields=tuple(fields),
        requests=tuple(requests),
        verdicts=verdicts,
        verdict_revision=len(verdicts),
        problem=row["problem"] if state == "failed" else None,
    )
    has_result = state in ("updating", "done")
    try:
        views = msgspec.json.decode(row["views"] or "[]", type=tuple[View, ...])
        automatic = _summary(row["automatic"] or "", result, record)
        reviewed = _summary(row["reviewed"], _result(folder, "reviewed"), record) if row["reviewed"] else None
    except msgspec.DecodeError:
        return replace(record, problem=_DAMAGED) if has_result else record
    analysis = Analysis(
        number=1,
        created=_used(record, result)[-1].label.created,
        version="0.1.0",
        entry=entry,
        inputs=tuple(_input(field, result) for field in _used(record, result)),
        views=views,
        summary=automatic,
    )
    _write_analysis(folder, analysis, cells)
    # A cancelled or failed analysis hid the result before it. That stays viewable, as an earlier one.
    record = replace(record, analyses=(analysis,), current=1 if has_result else None)
    if verdicts and not reviewed:  # its last verdict was never counted
        return replace(record, settled=not has_result)
    if reviewed:
        confirmed = sum(each.infected for each in verdicts)
        reviewed = replace(reviewed, cells_confirmed=confirmed, cells_rejected=len(verdicts) - confirmed)
    review = Review(verdict_revision=len(verdicts), summary=reviewed, written=state != "updating")
    return replace(record, reviews={1: review})


def _gather(shelf: Shelf, number: int) -> Path:
    """Move the reports and the pictures into the first analysis's folder."""
    folder = shelf.analysis_folder(number, 1)
    for path in (shelf.folder(number) / name for name in LINKS):
        if path.is_dir() and not path.is_symlink():
            folder.mkdir(parents=True, exist_ok=True)
            path.rename(folder / path.name)
            flush(folder, folder.parent, path.parent)
    return folder


def _result(folder: Path, part: str) -> dict[str, Any]:
    try:
        return stored.read(folder / part / "result.json", dict, 1)
    except FileError:
        return {}


def _label(shelf: Shelf, number: int, frame: Row, entry: Entry, result: dict[str, Any]) -> Label:
    """With the optics that its result was made with, since 0.1.0's camera did not store them."""
    try:
        label = shelf.label(number, frame["field"])
    except FileError:
        files = shelf.field_folder(number, frame["field"]).glob("frame*")
        name = next((path.name for path in files if path.suffix != ".json"), "frame.tif")
        label = Label(key="", created=frame["created"], entry=entry, file=name, blank=frame["blank"])
    if not (used := _field_result(frame["field"], result)):
        return label
    settings = result["settings"] | used["own_settings"]
    return replace(label, optics={name: settings[name] for name in OPTICS})


def _used(record: Record, result: dict[str, Any]) -> list[Field]:
    """A field whose analysis failed came after those of the result."""
    return record.included[: len(result.get("inputs", record.included))]


def _field_result(field: int, result: dict[str, Any]) -> dict[str, Any]:
    return next(iter(result.get("inputs", [])[field - 1 :]), {})


def _input(field: Field, result: dict[str, Any]) -> Input:
    used = _field_result(field.number, result)
    return Input(
        field=field.number,
        sha256=used.get("sha256", ""),
        blank=field.label.blank,
        cells_counted=used.get("cells_counted", 1),
    )


def _summary(outcome: str | bytes, result: dict[str, Any], record: Record) -> Summary:
    """The figures and words that the index held, and what only `result.json` did."""
    inputs = [_input(field, result) for field in _used(record, result)]
    facts = msgspec.json.decode(outcome, type=dict[str, Any]) | {
        "fields": len(inputs),
        "fields_counted": sum(each.cells_counted > 0 for each in inputs),
        "blood": result.get("blood"),
        "simulated": record.entry.simulated,
        "calibration": (result.get("calibration") or {}).get("name"),
        "paper": None,
    }
    return msgspec.convert(facts, Summary)


def _write_analysis(folder: Path, analysis: Analysis, cells: Sequence[Row]) -> None:
    names = ("field", "cell", "x_px", "y_px", "dry_mass_pg")
    rows = [(*(each[name] for name in names), np.nan, np.nan, True, True) for each in cells]
    folder.mkdir(parents=True, exist_ok=True)
    contents.write_places(folder, np.array(rows, contents.PLACES))
    flush(*folder.iterdir())
    write_atomic(folder / ANALYSIS, stored.encode(analysis))
