"""The SQLite file: its schema, its migrations and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lidhm.core.errors import FileError

MIGRATIONS = (
    """
    CREATE TABLE records (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        created TEXT NOT NULL,
        kind TEXT NOT NULL,
        sample_id TEXT NOT NULL,
        operator TEXT NOT NULL,
        calibration TEXT,
        simulated INTEGER NOT NULL,
        searchable TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'analysing',
        revision INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0,
        problem TEXT,
        automatic TEXT,
        reviewed TEXT,
        views TEXT
    );
    CREATE INDEX records_by_state ON records (state);
    CREATE INDEX records_by_sample_id ON records (sample_id);
    CREATE TABLE frames (
        record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
        field INTEGER NOT NULL,
        created TEXT NOT NULL,
        blank TEXT,
        moved INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (record, field)
    ) WITHOUT ROWID;
    CREATE TABLE cells (
        record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
        field INTEGER NOT NULL,
        cell INTEGER NOT NULL,
        x_px REAL NOT NULL,
        y_px REAL NOT NULL,
        dry_mass_pg REAL NOT NULL,
        infected INTEGER,
        PRIMARY KEY (record, field, cell)
    ) WITHOUT ROWID;
    CREATE TABLE choices (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
)
"""Append only. The file's `user_version` counts those that it has had."""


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
                self._migrate()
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
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.execute("COMMIT")

    def copy_to(self, path: Path) -> None:
        """A consistent copy, even while another process writes."""
        with self._explained(), closing(sqlite3.connect(path)) as copy:
            self._keeper.backup(copy)

    def _migrate(self) -> None:
        (version,) = self._keeper.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise FileError(f"{self.path} was written by a newer lidhm. Update lidhm to open it.")
        if self._keeper.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedError(f"{self.path} is damaged.")
        self._keeper.execute("PRAGMA journal_mode = WAL")
        for reached, script in enumerate(MIGRATIONS[version:], version + 1):
            self._keeper.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {reached}; COMMIT;")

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
