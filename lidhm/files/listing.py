"""From the files and folders that were named to a list of images, in the order that people expect."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lidhm.core.errors import FileError
from lidhm.files import formats
from lidhm.files.access import explained
from lidhm.files.output import result_files


def image_files(paths: Iterable[str | Path], background: str | Path | None = None) -> list[Path]:
    """The files named and the images in the folders named, each once. A folder's blank frame is left out.

    Folders are listed in natural order, and so are names that come in a shell's alphabetical one.
    """
    names = list(map(str, paths))
    if names in (sorted(names), sorted(names, key=_as_a_shell_sorts)):
        names.sort(key=natural_key)
    blank = _real(Path(background)) if background else None
    files: dict[Path, Path] = {}
    for path in map(Path, names):
        with explained(path, "read"):
            inside = _images_in(path, {_real(path)}, frozenset()) if path.is_dir() else None
            found = [path] if inside is None else [file for file in inside if _real(file) != blank]
        if not found:
            raise FileError(f"{path} holds no images ({', '.join(formats.SUFFIXES)}).")
        for file in found:
            files.setdefault(_real(file), file)
    return list(files.values())


def natural_key(name: str | Path) -> tuple[list[str | int], str]:
    """Sorts day2 before day10, in any letter case."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)


def _as_a_shell_sorts(name: str) -> str:
    """Most locales pass over letter case and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def _images_in(folder: Path, seen: set[Path], skip: frozenset[Path]) -> Iterator[Path]:
    """The images in a folder and below it, apart from hidden ones and those among lidhm's own results.

    A broken link or a subfolder that cannot be listed stands in the list, so that reading it says why.
    """
    entries = sorted(folder.iterdir(), key=natural_key)
    skip |= result_files(folder)
    for entry in entries:
        if entry.name.startswith(".") or entry in skip:
            continue
        if not entry.is_dir():
            if entry.suffix.lower() in formats.SUFFIXES or not (entry.suffix or entry.exists()):
                yield entry
        elif _real(entry) not in seen:
            seen.add(_real(entry))
            try:
                yield from _images_in(entry, seen, skip)
            except OSError:
                yield entry


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it accepts a link that leads to itself
