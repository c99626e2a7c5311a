"""Each sample's folder in a batch: what its report was made from, and whether that still holds."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from lidhm import __version__
from lidhm.calibration.store import built_in
from lidhm.core.errors import FileError
from lidhm.files import output, settings, stored
from lidhm.files.access import explained
from lidhm.files.raster import file_sha256
from lidhm.files.tables import csv_text
from lidhm.pipeline.batch.plan import SUPERSEDED
from lidhm.pipeline.batch.work import Outcome, Task
from lidhm.report.summary import Summary

RECEIPT = ".lidhm-receipt.json"
FORMAT_VERSION = 2

Content = Callable[[Path], list[str]]


class Receipt(Struct, kw_only=True):
    """Kept with a sample's report: what it was made from, and what was found."""

    format_version: int = FORMAT_VERSION
    fingerprint: str
    summary: Summary | None = None  # format 1 has none: another model counted those samples


def fingerprint(task: Task, content: Content) -> str:
    """A hash of all that decides the task's result."""
    frames = [(content(path), page) for path, page in task.inputs]
    blank = task.background and content(task.background)
    options = sorted(task.options.items())  # the order on the command line changes nothing
    made_from = (__version__, _model(), frames, blank, options, task.calibration, task.figures)
    return hashlib.sha256(stored.encode(made_from)).hexdigest()


def content(image: Path) -> list[str]:
    """What stands for an image in a fingerprint."""
    sidecar = settings.sidecar_path(image)
    return [ascii(image.name), file_sha256(image), file_sha256(sidecar) if sidecar.exists() else ""]


def earlier(folder: Path, made_from: str) -> Summary | None:
    """The summary of the report in `folder`, if that is still right. One that was set aside comes back."""
    aside = folder.parent / SUPERSEDED / folder.name
    if not folder.exists() and _vouched(aside, made_from):
        with explained(folder, "write to"):
            aside.rename(folder)
        with suppress(OSError):  # other reports may still be in it
            aside.parent.rmdir()
    return _vouched(folder, made_from)


def write(folder: Path, outcome: Outcome, made_from: str) -> None:
    """Replace the report in `folder`. One that an older model counted cannot be made again, so it is kept."""
    if (old := _receipt(folder)) and old.summary is None:
        set_aside(folder)
    receipt = Receipt(fingerprint=made_from, summary=outcome.summary)
    with output.locked(folder.parent), output.staged(folder) as scratch:  # another batch may be reading it
        for name, data in (outcome.files | {RECEIPT: stored.encode(receipt)}).items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)


def set_aside(folder: Path) -> str:
    """Move a report that no longer holds out of its place, whole, and say so. Nothing is deleted."""
    with explained(folder, "read"):
        if not (folder / RECEIPT).exists():
            return ""
    store = folder.parent / SUPERSEDED
    with explained(folder, "move"), output.locked(folder.parent):
        store.mkdir(exist_ok=True)
        aside, spare = store / folder.name, (store / name for name in output.numbered(folder.name))
        if aside.exists():  # the newest keeps the plain name, where `earlier` looks for it
            aside.rename(next(path for path in spare if not path.exists()))
        with suppress(FileNotFoundError):  # another batch in this folder was first
            folder.rename(aside)
    return f"Its earlier report no longer holds, and was moved to {SUPERSEDED}/{folder.name}."


def join_cells(tables: Mapping[Path, str], path: Path) -> None:
    """Write the samples' `cells.csv` files as one, with a column for the sample, without parsing."""
    with path.open("wb") as joined:
        for table, sample in tables.items():
            with output.locked(table.parent.parent), explained(table, "read"):
                header, *lines = table.read_bytes().splitlines(keepends=True)
            name = csv_text({"sample": [sample]}).split("\r\n", 1)[1].removesuffix("\r\n")
            joined.write(b"" if joined.tell() else b"sample," + header)
            joined.write(f"{name},".encode(errors="replace").join([b"", *lines]))


@cache
def _model() -> str:
    """The model that ships with lidhm can change between two installs of one version."""
    return hashlib.sha256(stored.encode(built_in())).hexdigest()


def _vouched(folder: Path, made_from: str) -> Summary | None:
    receipt = _receipt(folder)
    return (
        receipt.summary if receipt and receipt.fingerprint == made_from and output.is_intact(folder) else None
    )


def _receipt(folder: Path) -> Receipt | None:
    with suppress(FileError):
        return stored.read(folder / RECEIPT, Receipt, FORMAT_VERSION)
    return None
