"""Opening the records, and the changes that touch both the files and the index."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import filelock

from lidhm.core.errors import FileError
from lidhm.core.home import data_folder
from lidhm.records.database import DamagedError, Database
from lidhm.records.index import Index
from lidhm.records.model import ConflictError, Frame, stamp
from lidhm.records.shelf import Shelf

INDEX_FILE = "records.sqlite"


def records_folder() -> Path:
    return data_folder() / "records"


@contextmanager
def sole_owner() -> Iterator[None]:
    """Hold the instrument against other processes. The system lets go if this one is killed."""
    data_folder().mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(data_folder() / "records.lock", thread_local=False).acquire(timeout=0)
    except filelock.Timeout:
        raise ConflictError(
            "The lidhm service, or another lidhm command, holds the camera and the records. "
            "Use its screen, or stop it first: sudo systemctl stop lidhm"
        ) from None
    with held:
        yield


class Records:
    """The frames are the truth: whatever the index lacks after a crash is added from them."""

    def __init__(self, shelf: Shelf, index: Index) -> None:
        self.shelf, self.index = shelf, index
        self.notices: list[str] = []

    def add_frame(self, scratch: Path, frame: Frame, number: int | None) -> int:
        """Store a folder from `shelf.scratch` as a new record, or as a further field of record `number`."""
        try:
            with self.index.adding(frame, number) as (number, field):
                self.shelf.place(scratch, frame, number, field)
        except (FileError, OSError):
            if number and not scratch.exists():  # placed but not indexed, it would block the next frame
                self.shelf.field_folder(number, field).rename(scratch)
            raise
        return number

    def delete(self, number: int) -> None:
        self.index.delete(number, self.shelf.discard)

    def recover(self) -> None:
        """Finish what a power cut interrupted."""
        self.shelf.sweep()
        for number in self.index.deleted():
            self.delete(number)
        on_card = set(self.shelf.listing())
        found = []
        for number, field in sorted(on_card - {(row["record"], row["field"]) for row in self.index.frames()}):
            try:
                found.append((number, field, self.shelf.label(number, field)))
            except FileError as error:
                self.notices.append(f"A frame of record {number} was left out. {error}")
        self.index.adopt(found, highest_number=max(on_card, default=(0, 0))[0])
        if not self.notices:  # a frame that was left out may need its blank one day
            self.shelf.sweep_blanks([row["blank"] for row in self.index.frames()])


@contextmanager
def open_records() -> Iterator[Records]:
    """The records, whole again after any crash, for this process alone."""
    with sole_owner():
        shelf = Shelf(records_folder())
        path, damaged = shelf.root / INDEX_FILE, None
        try:
            database = Database(path)
        except DamagedError:
            damaged = _set_aside(path)
            database = Database(path)
        with closing(database):
            records = Records(shelf, Index(database))
            records.recover()
            if damaged:
                records.notices.append(
                    "The index of the records was damaged and has been rebuilt from the frames, "
                    f"without the reviews. The damaged one is kept as {damaged.name}."
                )
            yield records


def _set_aside(path: Path) -> Path:
    kept = path.with_name(f"damaged-{stamp()}.sqlite")
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    return kept
