"""Every query of the index, which holds a copy of each `record.json`."""

import sqlite3
from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

import msgspec

from lidhm.assay.reading import name_key
from lidhm.records import search
from lidhm.records.database import Database
from lidhm.records.model import MissingError, Record

_SELECT = "SELECT number, record FROM records"


class Index:
    def __init__(self, database: Database, original: Callable[[int], Record]) -> None:
        """`original` reads a record from its folder, for when the copy here is damaged."""
        self.database, self._original = database, original

    def get(self, number: int) -> Record:
        if found := self._records("WHERE number = ?", (number,)):
            return found[0]
        raise MissingError(f"There is no record {number}.")

    def has(self, number: int) -> bool:
        return bool(self._read("SELECT 1 FROM records WHERE number = ?", (number,)))

    def search(
        self, text: str = "", *, before: int | None = None, limit: int = -1, zone: tzinfo | None = UTC
    ) -> list[Record]:
        """Newest first, those with `text` in their sample ID or operator, or as their number or date."""
        words = search.folded(text)
        values = {"words": words, "number": search.record_number(words), "dated": search.could_be_date(words)}
        with self.database.transaction() as connection:
            connection.create_function("falls_on", 1, partial(search.falls_on, words, zone))
            rows = connection.execute(
                f"""{_SELECT} INDEXED BY records_searched WHERE number < :before
                AND (instr(searchable, :words) OR number = :number OR (:dated AND falls_on(created)))
                ORDER BY number DESC LIMIT :limit""",
                values | {"before": before or 2**63 - 1, "limit": limit},
            ).fetchall()
        return list(map(self._decoded, rows))

    def series(self, record: Record) -> list[Record]:
        """The records of one sample ID, oldest first. Simulated and real ones never mix."""
        record.of_holograms("be plotted over time")
        return self._records(
            """WHERE kind = 'sample' AND series = ? AND simulated = ? AND (series != '' OR number = ?)
            ORDER BY number""",
            (name_key(record.entry.sample_id), record.entry.simulated, record.number),
        )

    def recent(self) -> dict[str, list[str]]:
        """The sample IDs and the operators that were last used."""
        records = self._records("WHERE kind != 'donor' ORDER BY number DESC LIMIT 100")
        return {
            name: list(dict.fromkeys(filter(None, (getattr(each.entry, name) for each in records))))[:8]
            for name in ("sample_id", "operator")
        }

    def waiting(self) -> list[Record]:
        """Those with an analysis asked for, oldest first."""
        return self._records("WHERE waiting ORDER BY number")

    def unsettled(self) -> list[int]:
        return [row[0] for row in self._read("SELECT number FROM records WHERE NOT settled ORDER BY 1 DESC")]

    def frames_on_card(self) -> int:
        return self._read("SELECT coalesce(sum(frames), 0) FROM records")[0][0]

    def fingerprints(self) -> dict[int, str]:
        """Of each `record.json`, when it was copied here."""
        return {row[0]: row[1] for row in self._read("SELECT number, fingerprint FROM records")}

    def highest_number(self) -> int:
        """That it has ever held."""
        return self._read("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0]

    def put(self, *records: tuple[Record, str]) -> None:
        """Copy records in, each with its file's fingerprint."""
        with self.database.transaction(write=True) as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_row(*each) for each in records),
            )

    def remove(self, number: int) -> None:
        with self.database.transaction(write=True) as connection:
            connection.execute("DELETE FROM records WHERE number = ?", (number,))

    def _records(self, clause: str, values: Any = ()) -> list[Record]:
        return list(map(self._decoded, self._read(f"{_SELECT} {clause}", values)))

    def _read(self, query: str, values: Any = ()) -> list[sqlite3.Row]:
        with self.database.transaction() as connection:
            return connection.execute(query, values).fetchall()

    def _decoded(self, row: sqlite3.Row) -> Record:
        try:
            return msgspec.json.decode(row["record"], type=Record)
        except (msgspec.DecodeError, UnicodeError):
            return self._original(row["number"])


def _row(record: Record, fingerprint: str) -> tuple[Any, ...]:
    entry = record.entry
    return (
        record.number,
        record.created,
        entry.kind,
        entry.simulated,
        name_key(entry.sample_id),
        f"{search.folded(entry.sample_id)}\n{search.folded(entry.operator)}",
        bool(record.requests),
        record.settled,
        sum(not field.moved for field in record.fields),
        fingerprint,
        msgspec.json.encode(record),
    )
