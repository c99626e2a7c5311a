"""Files to and from a USB drive in the instrument, whose own screen can neither download nor upload."""

from pathlib import Path, PurePosixPath

from msgspec import Struct

from lidhm.core.progress import Progress
from lidhm.files import formats
from lidhm.files.access import explained
from lidhm.files.output import numbered, write_atomic
from lidhm.instrument.device import Drive
from lidhm.records.model import MissingError
from lidhm.records.shelf import flush
from lidhm.station import pdf

_EXPORTS = "lidhm-exports"
_MOST_LISTED = 500
_SYSTEM_FOLDERS = ("System Volume Information", "$RECYCLE.BIN")


class Listing(Struct, frozen=True):
    folders: list[str]
    frames: list[str]
    left_out: int  # names past the limit


def listing(drive: Drive, folder: str) -> Listing:
    """The folders and holograms in one folder of the drive, by name."""
    path = find(drive, folder)
    with explained(Path(drive.name, folder), "read"):
        shown = [
            each
            for each in sorted(path.iterdir(), key=lambda each: each.name.casefold())
            if each.name.isprintable() and not each.name.startswith(".") and each.name not in _SYSTEM_FOLDERS
            if each.is_dir() or each.suffix.lower() in formats.SUFFIXES
        ]
    listed = shown[:_MOST_LISTED]
    return Listing(
        folders=[each.name for each in listed if each.is_dir()],
        frames=[each.name for each in listed if not each.is_dir()],
        left_out=len(shown) - len(listed),
    )


def find(drive: Drive, name: str) -> Path:
    """What a request names, which must be on the drive."""
    root = drive.path.resolve()
    if name.isprintable() and (path := (root / name).resolve()).is_relative_to(root):
        with explained(Path(drive.name, name), "read"):
            if path.exists():
                return path
    raise MissingError(f"{name} is not on {drive.name}.")


def save(drive: Drive, name: str, content: bytes, as_pdf: bool, progress: Progress) -> str:
    """Never over another file. Once this returns, the drive can be pulled."""
    file = PurePosixPath(name)
    if as_pdf:
        file, content = file.with_suffix(".pdf"), pdf.from_html(content, progress)
    progress(f"Saving to {drive.name}", 0)
    folder = drive.path / _EXPORTS
    with explained(Path(drive.name), "write to"):
        if not drive.path.is_dir():  # else the file would land on the card
            raise MissingError(f"{drive.name} was unplugged. Plug it in, then try again.")
        paths = (folder / f"{stem}{file.suffix}" for stem in numbered(file.stem))
        write_atomic(path := next(path for path in paths if not path.exists()), content)
        flush(drive.path)
    return f"Saved {_EXPORTS}/{path.name} on {drive.name}. The drive can be unplugged."
