"""Every query of the index."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from lidhm.records.database import Database
from lidhm.records.model import Cell, ConflictError, Entry, Frame, MissingError, Outcome, Record, View

_RECORDS = """SELECT *, (SELECT count(*) FROM frames WHERE record = number) AS fields
    FROM records WHERE state != 'deleted'"""
_CHANGED = "revision = revision + 1, attempts = 0, problem = NULL"
_ANALYSE = f"UPDATE records SET state = 'analysing', {_CHANGED}"


class Index:
    """Samples, their results and their reviews. Results are saved only against the revision they are of."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def get(self, number: int) -> Record:
        with self.database.transaction() as connection:
            return _get(connection, number)

    def search(self, text: str = "", *, before: int | None = None, limit: int = -1) -> list[Record]:
        """Newest first, those with `text` in their sample ID, operator or date, or as their number."""
        rows = self._read(
            f"""{_RECORDS} AND (instr(searchable, :text) OR CAST(number AS TEXT) = :text)
            AND (:before IS NULL OR number < :before) ORDER BY number DESC LIMIT :limit""",
            {"text": text.strip().casefold(), "before": before, "limit": limit},
        )
        return [_record(row) for row in rows]

    def series(self, record: Record) -> list[Record]:
        """The records of one sample ID, oldest first. Simulated and real ones never mix."""
        rows = self._read(
            f"""{_RECORDS} AND kind = 'sample' AND sample_id = ? AND simulated = ?
            AND (sample_id != '' OR number = ?) ORDER BY number""",
            (record.entry.sample_id, record.entry.simulated, record.number),
        )
        return [_record(row) for row in rows]

    def recent(self) -> dict[str, list[str]]:
        """The sample IDs and the operators that were last used."""
        rows = self._read(f"{_RECORDS} AND kind = 'sample' ORDER BY number DESC LIMIT 100")
        return {
            column: list(dict.fromkeys(row[column] for row in rows if row[column]))[:8]
            for column in ("sample_id", "operator")
        }

    def unfinished(self) -> Record | None:
        """The newest record that still needs work."""
        rows = self._read(f"{_RECORDS} AND state IN ('analysing', 'updating') ORDER BY number DESC LIMIT 1")
        return _record(rows[0]) if rows else None

    def cells(self, number: int, *, judged_only: bool = False) -> list[Cell]:
        rows = self._read(
            """SELECT field, cell, x_px, y_px, dry_mass_pg, infected FROM cells
            WHERE record = ? AND (infected IS NOT NULL OR NOT ?)""",
            (number, judged_only),
        )
        return [
            Cell(f, n, x, y, mass, None if said is None else bool(said)) for f, n, x, y, mass, said in rows
        ]

    def frames(self) -> list[sqlite3.Row]:
        """The record, field, created, blank and moved of every frame."""
        return self._read("SELECT * FROM frames")

    def deleted(self) -> list[int]:
        return [row["number"] for row in self._read("SELECT number FROM records WHERE state = 'deleted'")]

    def choice(self, name: str) -> str | None:
        rows = self._read("SELECT value FROM choices WHERE name = ?", (name,))
        return rows[0]["value"] if rows else None

    def choose(self, name: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO choices VALUES (?, ?)", (name, value))

    @contextmanager
    def adding(self, frame: Frame, number: int | None) -> Iterator[tuple[int, int]]:
        """Number a new frame, of a new record if `number` is None. It is indexed if the block succeeds."""
        with self.database.transaction(write=True) as connection:
            field = 1 if number is None else _get(connection, number).fields + 1
            yield _insert(connection, frame, number, field), field

    def adopt(self, frames: Sequence[tuple[int, int, Frame]], *, highest_number: int) -> None:
        """Index frames that were found on the card. No number up to `highest_number` is given out again."""
        with self.database.transaction(write=True) as connection:
            for number, field, frame in frames:
                _insert(connection, frame, number, field)
            connection.execute(
                """INSERT INTO sqlite_sequence SELECT 'records', 0
                WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence)"""
            )
            connection.execute("UPDATE sqlite_sequence SET seq = max(seq, ?)", (highest_number,))

    def ask_for_analysis(self, number: int, calibration: str | None) -> None:
        self._write(
            f"{_ANALYSE}, calibration = ? WHERE number = ? AND state != 'deleted'", (calibration, number)
        )

    def begin_attempt(self, number: int) -> int:
        """Count a start, so that a frame that kills the process cannot do so for ever."""
        with self.database.transaction(write=True) as connection:
            connection.execute("UPDATE records SET attempts = attempts + 1 WHERE number = ?", (number,))
            row = connection.execute("SELECT attempts FROM records WHERE number = ?", (number,)).fetchone()
            return row["attempts"] if row else 0

    def save_automatic(
        self, record: Record, outcomes: tuple[Outcome, Outcome | None], views: list[View], cells: list[Cell]
    ) -> None:
        """Store the automatic outcome, and the reviewed one that earlier verdicts give."""
        automatic, reviewed = outcomes
        with self.database.transaction(write=True) as connection:
            changes = {"automatic": _json(automatic), "reviewed": _json(reviewed), "views": _json(views)}
            if _update(connection, record, state="updating", **changes):
                connection.execute("DELETE FROM cells WHERE record = ?", (record.number,))
                connection.executemany(
                    "INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?, ?)",
                    ((record.number, *msgspec.structs.astuple(cell)) for cell in cells),
                )

    def save_reviewed(self, record: Record, reviewed: Outcome) -> None:
        self._update(record, reviewed=_json(reviewed))

    def finish(self, record: Record) -> None:
        self._update(record, state="done")

    def fail(self, record: Record, problem: str) -> None:
        self._update(record, state="failed", problem=problem)

    def review(self, number: int, field: int, cell: int, infected: bool | None) -> None:
        """Store one verdict, or with None take it back."""
        with self.database.transaction(write=True) as connection:
            if _get(connection, number).automatic is None:
                raise ConflictError(f"Record {number} has no result to review.")
            changed = connection.execute(
                "UPDATE cells SET infected = ? WHERE record = ? AND field = ? AND cell = ?",
                (infected, number, field, cell),
            )
            if not changed.rowcount:
                raise MissingError(f"Record {number} has no flagged cell {cell} in field {field}.")
            connection.execute(
                f"UPDATE records SET state = 'updating', reviewed = NULL, {_CHANGED} WHERE number = ?",
                (number,),
            )

    def mark_moved(self, number: int, field: int) -> None:
        self._write("UPDATE frames SET moved = 1 WHERE record = ? AND field = ?", (number, field))

    def delete(self, number: int, remove_files: Callable[[int], None]) -> None:
        """The record vanishes at once. Its row outlives its files, or a restart would adopt them again."""
        self._write(f"UPDATE records SET state = 'deleted', {_CHANGED} WHERE number = ?", (number,))
        remove_files(number)
        self._write("DELETE FROM records WHERE number = ?", (number,))

    def _read(self, query: str, values: Any = ()) -> list[sqlite3.Row]:
        with self.database.transaction() as connection:
            return connection.execute(query, values).fetchall()

    def _write(self, query: str, values: Any) -> None:
        with self.database.transaction(write=True) as connection:
            connection.execute(query, values)

    def _update(self, record: Record, **changes: str | None) -> None:
        with self.database.transaction(write=True) as connection:
            _update(connection, record, **changes)


def _get(connection: sqlite3.Connection, number: int) -> Record:
    row = connection.execute(f"{_RECORDS} AND number = ?", (number,)).fetchone()
    if row is None:
        raise MissingError(f"There is no record {number}.")
    return _record(row)


def _insert(connection: sqlite3.Connection, frame: Frame, number: int | None, field: int) -> int:
    entry = frame.entry
    searchable = "\n".join((entry.sample_id, entry.operator, frame.created[:10])).casefold()
    added = connection.execute(
        """INSERT OR IGNORE INTO records (number, created, searchable, kind, sample_id, operator, calibration,
        simulated) VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (number, frame.created, searchable, *msgspec.structs.astuple(entry)),
    )
    number = number or added.lastrowid or 0
    connection.execute(
        "INSERT INTO frames VALUES (?, ?, ?, ?, 0)", (number, field, frame.created, frame.blank)
    )
    connection.execute(f"{_ANALYSE} WHERE number = ?", (number,))
    return number


def _update(connection: sqlite3.Connection, record: Record, **changes: str | None) -> bool:
    columns = ", ".join(f"{column} = ?" for column in changes)
    changed = connection.execute(
        f"UPDATE records SET {columns} WHERE number = ? AND revision = ?",
        (*changes.values(), record.number, record.revision),
    )
    return bool(changed.rowcount)


def _record(row: sqlite3.Row) -> Record:
    values: dict[str, Any] = {
        name: row[name] for name in ("number", "created", "fields", "state", "revision", "problem")
    }
    values["entry"] = Entry(
        **{name: row[name] for name in ("kind", "sample_id", "operator", "calibration")},
        simulated=bool(row["simulated"]),
    )
    if row["state"] not in ("updating", "done"):  # an earlier answer is not this record's any more
        return Record(**values)
    try:
        return Record(
            **values,
            automatic=msgspec.json.decode(row["automatic"] or "", type=Outcome),
            reviewed=msgspec.json.decode(row["reviewed"] or "null", type=Outcome | None),
            views=msgspec.json.decode(row["views"] or "", type=tuple[View, ...]),
        )
    except msgspec.DecodeError:
        values.update(state="failed", problem="Its result is damaged. Analyse it again.")
        return Record(**values)


def _json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()
