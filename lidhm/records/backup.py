"""Everything that lidhm keeps, as one ZIP file."""

import itertools
import os
import shutil
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock
import msgspec
from msgspec import Struct

from lidhm.calibration import store as calibrations
from lidhm.core.clock import now
from lidhm.core.errors import FileError
from lidhm.core.home import cache_folder, config_folder, data_folder
from lidhm.core.progress import Progress, silent
from lidhm.files import stored
from lidhm.files.access import explained
from lidhm.records.database import VERSION, DamagedError, Database
from lidhm.records.model import Record
from lidhm.records.shelf import LABEL, LINKS, RECORD, Shelf, check_mounted, flush
from lidhm.records.store import INDEX_FILE, records_folder

FORMAT_VERSION = 2
CONTENTS = "lidhm-backup.json"
SET_ASIDE = "before-restore-"

_UNFINISHED = ".unfinished"
_TRIES = 50
_MOST_OPEN = 230  # macOS allows 256, and a smear's 200 frames fit


class Backup(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    created: str
    records: int
    files: dict[str, int] | None = None  # each one's size; 0.1.0 listed none
    incomplete: list[int] = []  # the records that had already lost a frame


def back_up(target: Path, progress: Progress = silent) -> Backup:
    """Safe while the service runs: each record is copied as it stood at one moment."""
    if target.exists():
        raise FileError(f"{target} already exists, and a backup never replaces a file. Give a new name.")
    shelf, backup = Shelf(records_folder()), Backup(created=now(), records=0)
    for folder in (shelf.root, shelf.samples, shelf.blanks, calibrations.folder()):
        check_mounted(folder)
    with _unfinished(target) as file, zipfile.ZipFile(file, "w") as archive:
        _add_old_index(archive, shelf.root / INDEX_FILE)
        for done, number in enumerate(numbers := shelf.numbers()):
            progress("Backing up", done / len(numbers))
            with _at_one_moment(shelf.folder(number)) as (record, files):
                copied = len(archive.filelist)
                for path, source in files:
                    _add(archive, f"data/{path.relative_to(data_folder()).as_posix()}", source)
            backup.records += len(archive.filelist) > copied
            if record and missing_frames(shelf, record):
                backup.incomplete.append(number)
        others = _other_files(shelf)  # last, so that each blank that a record names is there
        for path, source in _in_turn(others):
            _add(archive, others[path], source)
        backup.files = {member.filename: member.file_size for member in archive.infolist()}
        archive.writestr(CONTENTS, stored.encode(backup))
    return backup


def missing_frames(shelf: Shelf, record: Record) -> bool:
    frames = (
        shelf.field_folder(record.number, f.number) / f.label.file for f in record.included if not f.moved
    )
    return not all(path.exists() for path in frames)


@contextmanager
def _unfinished(target: Path) -> Iterator[IO[bytes]]:
    """A file that gets its name once it is whole. What a killed backup left, the next one removes."""
    with explained(target, "write"):
        data_folder().mkdir(parents=True, exist_ok=True)
        path = target.with_name(f"{target.name}.lidhm{_UNFINISHED}")
        with filelock.FileLock(data_folder() / "backup.lock"):
            for left in target.parent.glob(f"*.lidhm{_UNFINISHED}"):
                left.unlink()
            try:
                with path.open("xb") as file:
                    yield file
                flush(path)
                path.rename(target)
            finally:
                path.unlink(missing_ok=True)
        flush(target.parent)


def _add(archive: zipfile.ZipFile, name: str, source: IO[bytes]) -> None:
    facts = os.fstat(source.fileno())
    member = zipfile.ZipInfo(name, max(time.localtime(facts.st_mtime)[:6], (1980, 1, 1, 0, 0, 0)))
    member.file_size = facts.st_size
    with archive.open(member, "w") as copy:
        shutil.copyfileobj(source, copy, 1 << 20)


def _add_old_index(archive: zipfile.ZipFile, path: Path) -> None:
    """Today's index is rebuilt from the records' folders, but that of 0.1.0 holds the results."""
    if path.exists():
        with suppress(DamagedError), closing(Database(path)) as database:
            if 0 < database.version < VERSION:
                archive.writestr(f"data/records/{INDEX_FILE}", database.snapshot())


@contextmanager
def _at_one_moment(folder: Path) -> Iterator[tuple[Record | None, Iterator[tuple[Path, IO[bytes]]]]]:
    """A record's files, open. An open file can still be read after the service has replaced or deleted it."""
    check_mounted(folder)
    for _ in range(_TRIES):
        with ExitStack() as stack:
            record = _decoded(before := _content(folder / RECORD))
            earlier = (
                [each.number for each in record.analyses if each.number != record.current] if record else []
            )
            later = tuple(folder / "analyses" / str(number) for number in earlier)
            links = tuple(link for name in LINKS if (link := folder / name).is_symlink())
            try:
                paths = sorted(_walk(folder, (*later, *links)), key=_never_changes)
                files = [(path, stack.enter_context(_open(path))) for path in paths[:_MOST_OPEN]]
            except FileNotFoundError:
                continue
            if _content(folder / RECORD) == before:
                # The rest no longer change, and can be too many to hold open together.
                rest = itertools.chain(paths[_MOST_OPEN:], *map(_walk, later))
                yield record, itertools.chain(files, _in_turn(rest))
                return
    raise FileError("A record kept changing while it was being copied. Back up again.")


def _never_changes(path: Path) -> bool:
    """A frame can be moved to a drive, and a report written again."""
    return path.name == LABEL or path.suffix == ".zip" or path.parent.name == "pictures"


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _decoded(content: bytes) -> Record | None:
    try:
        return msgspec.json.decode(content, type=Record)
    except msgspec.DecodeError:  # it is copied as it is, and mended when it is next opened
        return None


def _in_turn(paths: Iterable[Path]) -> Iterator[tuple[Path, IO[bytes]]]:
    """Each file, open, unless it has been deleted since it was listed."""
    for path in paths:
        with suppress(FileNotFoundError), _open(path) as file:
            yield path, file


def _open(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except PermissionError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def _walk(folder: Path, skip: tuple[Path, ...] = (), above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files that are not hidden. Links are followed, since records often lie on another disk."""
    if not folder.is_dir() or (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path in skip or path.name.startswith((".", SET_ASIDE)) or path.name == "lost+found":
            continue
        yield from [path] if path.is_file() else _walk(path, skip, above | {real})


def _other_files(shelf: Shelf) -> dict[Path, str]:
    """With their names in the archive. Settings go apart, since some systems keep them in another folder."""
    settings = sorted(config_folder().glob("*.toml"))
    skip = (*settings, cache_folder(), shelf.samples, shelf.root / "incoming")
    files = {path: f"config/{path.name}" for path in settings}
    for path in _walk(data_folder(), skip):
        if path.suffix not in (".lock", ".zip", _UNFINISHED) and not path.name.startswith(INDEX_FILE):
            files[path] = f"data/{path.relative_to(data_folder()).as_posix()}"
    return files
