"""The SQLite file: its schema and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lidhm.core.errors import FileError

VERSION = 2
"""The file's `user_version`. The index holds nothing of its own, so an older one is emptied and rebuilt."""

_SCHEMA = f"""
    BEGIN IMMEDIATE;
    DROP TABLE IF EXISTS cells;
    DROP TABLE IF EXISTS frames;
    DROP TABLE IF EXISTS choices;
    DROP TABLE IF EXISTS records;
    CREATE TABLE records (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        created TEXT NOT NULL,
        kind TEXT NOT NULL,
        simulated INTEGER NOT NULL,
        series TEXT NOT NULL,
        searchable TEXT NOT NULL,
        waiting INTEGER NOT NULL,
        settled INTEGER NOT NULL,
        frames INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX records_unsettled ON records (number) WHERE NOT settled;
    CREATE INDEX records_by_series ON records (series);
    CREATE INDEX records_searched ON records (number, searchable, created, frames);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class DamagedError(FileError):
    """The file is not a sound database."""


class Database:
    """One short connection for each transaction, so that any thread may call and readers never wait."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            # While one connection stays open, the others can close without a checkpoint each.
            self._keeper = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            try:
                self.version = self._checked_version()
            except BaseException:
                self._keeper.close()
                raise

    def close(self) -> None:
        self._keeper.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Everything in the block is on the card when it ends, or nothing is."""
        with self._explained(), closing(sqlite3.connect(self.path, 30, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.execute("COMMIT")

    def renew(self) -> None:
        """Replace whatever tables it has by today's, empty, in one step."""
        with self._explained():
            self._keeper.execute("PRAGMA journal_mode = WAL")
            self._keeper.executescript(_SCHEMA)
        self.version = VERSION

    def snapshot(self) -> bytes:
        """A consistent copy, even while another process writes."""
        with self._explained():
            return self._keeper.serialize()

    def _checked_version(self) -> int:
        (version,) = self._keeper.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise FileError(f"{self.path} was written by a newer lidhm. Update lidhm to open it.")
        if self._keeper.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedError(f"{self.path} is damaged.")
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise FileError(f"The records in {self.path} cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are our mistakes, not damage
                raise
            raise DamagedError(f"{self.path} is damaged. Restart the service to rebuild it.") from error
