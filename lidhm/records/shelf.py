"""The records' files. A folder appears whole, by one rename, or not at all.

samples/000012/record.json   which fields and analysis count, the verdicts and the audit trail
samples/000012/field-1/      label.json, the frame and its sidecar
samples/000012/unused-KEY/   the same, of a frame that never became a field
samples/000012/analyses/1/   all that one analysis used and gave
samples/000012/automatic     links into the current analysis, as are `reviewed` and `pictures`
blanks/                      blank frames, each shared by many fields
models/                      the smear models of a laboratory's own that records were read with
"""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from lidhm.core.errors import FileError
from lidhm.files import stored
from lidhm.files.access import explained
from lidhm.files.output import write_atomic
from lidhm.records.model import FORMAT_VERSION, Field, Label, Record

LABEL, RECORD, ANALYSIS = "label.json", "record.json", "analysis.json"
LINKS = ("automatic", "reviewed", "pictures")
RESERVE_BYTES = 200_000_000
"""Kept free, so that the index, the reports and the system can always write."""


class Shelf:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.samples, self.blanks, self._incoming = root / "samples", root / "blanks", root / "incoming"
        self.models = root / "models"
        self._last_number = root / "last-number.txt"
        self.simulator_calibration = root / "simulator-calibration.txt"

    def prepare(self) -> None:
        """Make the folders, and remove what an interrupted write left."""
        check_mounted(self.root)
        with explained(self.root, "write to"):
            shutil.rmtree(self._incoming, ignore_errors=True)
            for folder in (self.samples, self.blanks, self._incoming):
                folder.mkdir(parents=True, exist_ok=True)

    def folder(self, number: int) -> Path:
        return self.samples / f"{number:06}"

    def field_folder(self, number: int, field: int) -> Path:
        return self.folder(number) / f"field-{field}"

    def analysis_folder(self, number: int, analysis: int) -> Path:
        return self.folder(number) / "analyses" / str(analysis)

    def numbers(self) -> list[int]:
        return _numbered(self.samples)

    def field_numbers(self, number: int) -> list[int]:
        return _numbered(self.folder(number), "field-")

    def analysis_numbers(self, number: int) -> list[int]:
        return _numbered(self.folder(number) / "analyses")

    def label(self, number: int, field: int) -> Label:
        return stored.read(self.field_folder(number, field) / LABEL, Label, FORMAT_VERSION)

    def load(self, number: int) -> Record:
        record = stored.read(path := self.folder(number) / RECORD, Record, FORMAT_VERSION)
        if record.number != number:
            raise FileError(f"{path} is that of record {record.number}.")
        return record

    def save(self, record: Record, folder: Path | None = None) -> None:
        content = msgspec.json.encode(record)
        msgspec.json.decode(content, type=Record)  # what could not be read again must replace nothing
        write_atomic((folder or self.folder(record.number)) / RECORD, msgspec.json.format(content) + b"\n")

    def fingerprint(self, number: int) -> str:
        """Differs once `record.json` has been written again, and is empty if there is none."""
        try:
            facts = (self.folder(number) / RECORD).stat()
        except FileNotFoundError:
            return ""
        return f"{facts.st_mtime_ns} {facts.st_size}"

    def last_number(self) -> int:
        """The highest that any record here has had, as far as the files tell."""
        try:
            noted = int(self._last_number.read_bytes())
        except (FileNotFoundError, ValueError):
            noted = 0
        return max([noted, *self.numbers()])

    def note_last_number(self, number: int) -> None:
        write_atomic(self._last_number, f"{number}\n".encode())

    def spare_bytes(self) -> int:
        return max(0, shutil.disk_usage(self.root).free - RESERVE_BYTES)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the same card, to fill and then `place`."""
        with tempfile.TemporaryDirectory(dir=self._incoming) as parent:
            (folder := Path(parent, "new")).mkdir()
            yield folder

    def place(self, scratch: Path, target: Path) -> None:
        flush(*scratch.rglob("*"), scratch)
        self.discard(target)
        target.parent.mkdir(exist_ok=True)
        scratch.rename(target)
        flush(target.parent, target.parent.parent)

    def discard(self, path: Path) -> None:
        """It is renamed first, so that nobody sees half of it."""
        if os.path.lexists(path):
            with self.scratch() as scratch:
                path.rename(scratch / "old")
                flush(path.parent)

    def set_aside(self, number: int, field: Field) -> None:
        """Keep a frame, but free its field's number."""
        if (folder := self.field_folder(number, field.number)).exists():
            folder.rename(folder.with_name(f"unused-{field.label.key}"))
            flush(folder.parent)

    def link(self, record: Record) -> None:
        """Give people and programs fixed paths to the current result. lidhm never reads through them."""
        for name in LINKS if record.current else ():
            link, target = self.folder(record.number) / name, Path("analyses", str(record.current), name)
            wanted = (link.parent / target).exists()
            if not (wanted and link.is_symlink() and link.readlink() == target):
                self.discard(link)
                if wanted:
                    with suppress(OSError):  # FAT has no links, and Windows keeps them for administrators
                        link.symlink_to(target, target_is_directory=True)

    def sweep_blanks(self, in_use: Collection[str | None]) -> None:
        stems = {Path(name).stem for name in in_use if name}
        for path in self.blanks.iterdir():
            if path.stem not in stems:
                path.unlink()

    def find_frame(self, number: int, field: Field, drives: Collection[Path]) -> Path:
        """The frame on the card, or else on the drive that it was moved to."""
        places = [
            self.field_folder(number, field.number),
            *(_on_drive(each, number, field) for each in drives),
        ]
        for place in places:
            if (place / field.label.file).exists():
                return place / field.label.file
        raise FileError(
            f"The frame of record {number} is not on the card. Plug in the USB drive that has it."
        )

    def copy_frame(self, number: int, field: Field, drive: Path) -> Path:
        """Returns the card's frame, once the drive's copy is flushed and compares equal."""
        frame = self.field_folder(number, field.number) / field.label.file
        (target := _on_drive(drive, number, field)).mkdir(parents=True, exist_ok=True)
        for path in frame.parent.iterdir():
            write_atomic(target / path.name, path.read_bytes())
        flush(target.parent, drive)
        if not filecmp.cmp(frame, target / frame.name, shallow=False):
            raise FileError(f"The copy on {drive} differs from the frame, which stays on the card.")
        return frame


def check_mounted(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise FileError(
            f"{path} is a link to {path.readlink()}, which is not there. Plug in or mount its disk."
        )


def _numbered(folder: Path, prefix: str = "") -> list[int]:
    names = (path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}*"))
    return sorted(int(name) for name in names if name.isdecimal())


def _on_drive(drive: Path, number: int, field: Field) -> Path:
    return drive / "lidhm-frames" / f"{number:06}-{field.label.key}"


def flush(*paths: Path) -> None:
    """Make files, and the names in folders, outlast a power cut."""
    if os.name == "nt":  # Windows cannot open a folder, or flush a file opened for reading
        return
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
