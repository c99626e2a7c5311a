"""The records' files. A field's folder appears whole, by one rename, or not at all.

samples/000012/field-1/    label.json, the frame and its sidecar
samples/000012/pictures/   each field's phase picture
samples/000012/automatic/  result.json, cells.csv and report.html
samples/000012/reviewed/   the same, with the operator's verdicts
blanks/                    blank frames, each shared by many fields
"""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from lidhm.core.errors import FileError
from lidhm.files import stored
from lidhm.files.output import write_atomic
from lidhm.records.model import FORMAT_VERSION, Frame

Part = Literal["pictures", "automatic", "reviewed"]

LABEL = "label.json"
RESERVE_BYTES = 200_000_000
"""Kept free, so that the index, the reports and the system can always write."""


class Shelf:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.samples, self.blanks, self._incoming = root / "samples", root / "blanks", root / "incoming"
        for folder in (self.samples, self.blanks, self._incoming):
            folder.mkdir(parents=True, exist_ok=True)

    def folder(self, number: int) -> Path:
        return self.samples / f"{number:06}"

    def field_folder(self, number: int, field: int) -> Path:
        return self.folder(number) / f"field-{field}"

    def picture(self, number: int, field: int) -> Path:
        return self.folder(number) / "pictures" / f"{field}.jpg"

    def label(self, number: int, field: int) -> Frame:
        return stored.read(self.field_folder(number, field) / LABEL, Frame, FORMAT_VERSION)

    def listing(self) -> Iterator[tuple[int, int]]:
        """The record number and field of every frame's folder."""
        for folder in self.samples.glob("*/field-*"):
            number, field = folder.parent.name, folder.name.removeprefix("field-")
            if number.isdecimal() and field.isdecimal():
                yield int(number), int(field)

    def spare_bytes(self) -> int:
        return max(0, shutil.disk_usage(self.root).free - RESERVE_BYTES)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the same card, to fill and then `place` or `replace`."""
        with tempfile.TemporaryDirectory(dir=self._incoming) as parent:
            (folder := Path(parent, "new")).mkdir()
            yield folder

    def place(self, scratch: Path, frame: Frame, number: int, field: int) -> None:
        write_atomic(scratch / LABEL, stored.encode(frame))
        self.folder(number).mkdir(exist_ok=True)
        flush(self.samples)
        _move(scratch, self.field_folder(number, field))

    def replace(self, scratch: Path, number: int, part: Part) -> None:
        self.discard(number, part)
        _move(scratch, self.folder(number) / part)

    def discard(self, number: int, part: Part | Literal[""] = "") -> None:
        """Remove part of a record, or all of it. It is renamed first, so nobody sees half of it."""
        if (folder := self.folder(number) / part).exists():
            with self.scratch() as scratch:
                folder.rename(scratch / "old")
                flush(folder.parent)

    def sweep(self) -> None:
        """Remove what an interrupted write left."""
        shutil.rmtree(self._incoming)
        self._incoming.mkdir()

    def sweep_blanks(self, in_use: Collection[str | None]) -> None:
        stems = {Path(name).stem for name in in_use if name}
        for path in self.blanks.iterdir():
            if path.stem not in stems:
                path.unlink()

    def find_frame(self, number: int, field: int, drives: Collection[Path]) -> Path:
        """The frame on the card, or else on the drive that it was moved to."""
        frame = self.label(number, field)
        places = [self.field_folder(number, field), *(_on_drive(drive, frame, number) for drive in drives)]
        for place in places:
            if (place / frame.file).exists():
                return place / frame.file
        raise FileError(
            f"The frame of record {number} is not on the card. Plug in the USB drive that has it."
        )

    def move_frame(self, number: int, field: int, drive: Path) -> None:
        """The card's frame goes only once the drive's copy is flushed and compares equal."""
        frame, folder = self.label(number, field), self.field_folder(number, field)
        if not (folder / frame.file).exists():
            return
        (target := _on_drive(drive, frame, number)).mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            write_atomic(target / path.name, path.read_bytes())
        flush(target.parent, drive)
        if not filecmp.cmp(folder / frame.file, target / frame.file, shallow=False):
            raise FileError(f"The copy on {drive} differs from the frame, which stays on the card.")
        (folder / frame.file).unlink()


def _on_drive(drive: Path, frame: Frame, number: int) -> Path:
    return drive / "lidhm-frames" / f"{number:06}-{frame.key}"


def _move(scratch: Path, target: Path) -> None:
    flush(*scratch.iterdir(), scratch)
    scratch.rename(target)
    flush(target.parent)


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
