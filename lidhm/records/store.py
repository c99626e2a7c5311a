"""Opening the records, and changing them. Writing `record.json` is the one step that makes a change count."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock
from msgspec.structs import replace

from lidhm.core.errors import FileError
from lidhm.core.home import data_folder
from lidhm.files import stored
from lidhm.records import recovery
from lidhm.records.database import VERSION, DamagedError, Database
from lidhm.records.index import Index
from lidhm.records.model import Change, ConflictError, Field, Kind, Label, Record, Request, named, stamp
from lidhm.records.shelf import LABEL, Shelf
from lidhm.records.upgrade import upgrade

INDEX_FILE = "records.sqlite"
RESTORING = ".lidhm-restoring"
MAX_FIELDS: dict[Kind, int] = {"sample": 20, "donor": 20, "smear": 200}


class Frame(NamedTuple):
    """A frame on its way into a record."""

    folder: Path  # from `Shelf.scratch`
    label: Label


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
        for folder in (data_folder(), records_folder()):  # what a killed restore had unpacked
            shutil.rmtree(folder / RESTORING, ignore_errors=True)
        yield


class Records:
    """The folders are the truth, and the index is a copy that can be searched."""

    def __init__(self, shelf: Shelf, index: Index, notices: list[str]) -> None:
        self.shelf, self.index, self.notices = shelf, index, notices
        self.revision = secrets.randbits(40)  # differs after each change, so that screens know to look
        self._last_number = max(shelf.last_number(), index.highest_number())
        self._lock = threading.RLock()

    def touch(self) -> None:
        self.revision += 1

    @contextmanager
    def holding(self, number: int) -> Iterator[Record]:
        """The record, which no other thread changes or deletes until the block ends."""
        with self._lock:
            yield self.index.get(number)

    def save(self, record: Record) -> Record:
        """Call it while `holding` the record."""
        self.shelf.save(record)
        try:
            self.index.put((record, self.shelf.fingerprint(record.number)))
        except FileError:
            self.shelf.save(self.index.get(record.number))  # a refused change must not appear at a restart
            raise
        self.touch()
        return record

    def change(self, number: int, edit: Callable[[Record], Record]) -> Record:
        with self.holding(number) as record:
            return self.save(edit(record))

    def create(self, *frames: Frame) -> tuple[int, Request]:
        """Make a record of these, with its first analysis asked for."""
        fields, first = _as_fields(frames, 1, included=True), frames[0].label
        request, by = Request(action="first", by=first.entry.operator), first.entry.operator
        uploaded = first.uploaded_as if len(frames) == 1 else f"{len(frames)} files"
        what = f"Uploaded {uploaded} as" if uploaded else "Captured"
        with self._lock, self.shelf.scratch() as scratch:
            record = Record(
                number=self._last_number + 1,
                created=first.created,
                entry=first.entry,
                fields=fields,
                requests=(request,),
                changes=(
                    Change(at=first.created, by=by, what=f"{what} {named([f.number for f in fields])}."),
                ),
            )
            for frame, field in zip(frames, fields, strict=True):
                frame.folder.rename(scratch / f"field-{field.number}")
            self.shelf.save(record, scratch)
            self._last_number = record.number
            self.shelf.place(scratch, self.shelf.folder(record.number))
            try:
                self.index.put((record, self.shelf.fingerprint(record.number)))
            except FileError:
                self.shelf.discard(self.shelf.folder(record.number))
                raise
        self.touch()
        return record.number, request

    def offer_fields(self, number: int, *frames: Frame, by: str = "") -> Request:
        """Store further frames. They count only once the request has succeeded."""
        with self.holding(number) as record:
            check_room(record, len(frames))
            numbers = [*self.shelf.field_numbers(number), *(each.number for each in record.fields)]
            fields = _as_fields(frames, max(numbers) + 1, included=False)
            request = Request(action="add", fields=tuple(each.number for each in fields), by=by)
            # A power cut between these two leaves a request that fails, and never a frame that nothing names.
            self.save(replace(record, fields=(*record.fields, *fields), requests=(*record.requests, request)))
            try:
                for frame, field in zip(frames, fields, strict=True):
                    self.shelf.place(frame.folder, self.shelf.field_folder(number, field.number))
            except OSError:
                self.save(record)
                for field in fields:
                    self.shelf.discard(self.shelf.field_folder(number, field.number))
                raise
        return request

    def delete(self, number: int) -> None:
        """A power cut leaves the record whole or gone, and its number used either way."""
        with self.holding(number):
            self.shelf.note_last_number(self._last_number)
            self.index.remove(number)
            self.touch()
            self.shelf.discard(self.shelf.folder(number))

    def move_frame(self, number: int, field: Field, drive: Path) -> None:
        """The card's frame goes last. One that is gone already, or whose record is, is passed over."""
        if not (self.shelf.field_folder(number, field.number) / field.label.file).exists():
            return
        frame = self.shelf.copy_frame(number, field, drive)
        with self.holding(number) as record:
            fields = (
                replace(each, moved=each.moved or each.number == field.number) for each in record.fields
            )
            what = f"Moved the frame of field {field.number} to the USB drive {drive.name}."
            self.save(record.changed(what, fields=tuple(fields)))
            frame.unlink()


def check_room(record: Record, more: int = 1) -> None:
    coming = sum(len(each.fields) for each in record.requests if each.action in ("add", "put_back"))
    check_count(record.entry.kind, len(record.included) + coming + more)


def check_count(kind: Kind, fields: int) -> None:
    if fields > MAX_FIELDS[kind]:
        raise ConflictError(f"A {kind} can have {MAX_FIELDS[kind]} fields at most.")


def _as_fields(frames: Sequence[Frame], first: int, *, included: bool) -> tuple[Field, ...]:
    for frame in frames:
        (frame.folder / LABEL).write_bytes(stored.encode(frame.label))
    return tuple(
        Field(number=number, label=frame.label, included=included)
        for number, frame in enumerate(frames, first)
    )


@contextmanager
def open_records() -> Iterator[Records]:
    """The records, whole again after any crash, for this process alone."""
    with sole_owner(), records_in(records_folder()) as records:
        yield records


@contextmanager
def records_in(root: Path) -> Iterator[Records]:
    shelf, path, notices = Shelf(root), root / INDEX_FILE, []
    shelf.prepare()
    try:
        database = Database(path)
    except DamagedError:
        notices.append(f"The damaged index is kept as {_set_aside(path).name}.")
        database = Database(path)
    with closing(database):
        if database.version == 0 and shelf.numbers():
            notices.insert(0, "The index of the records was lost, and has been rebuilt from their folders.")
        if database.version == 1:
            notices += upgrade(database, shelf)
        if database.version != VERSION:
            database.renew()
        index = Index(database, shelf.load)
        yield Records(shelf, index, notices + recovery.reconcile(shelf, index))


def _set_aside(path: Path) -> Path:
    kept = path.with_name(f"damaged-{stamp()}.sqlite")
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    return kept
