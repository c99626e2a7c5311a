"""Writing so that nothing is left half written, and nothing of the user's is lost."""

import itertools
import os
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from lidhm.core.errors import FileError
from lidhm.files import stored
from lidhm.files.access import explained

MANIFEST = ".lidhm-files.json"
FORMAT_VERSION = 1


class Manifest(Struct, kw_only=True):
    """What lidhm wrote into a folder: for each result, its files and their checksums."""

    format_version: int = FORMAT_VERSION
    results: list[dict[str, int]] = []


def write_atomic(path: str | Path, data: bytes) -> None:
    """Afterwards the file is whole or as it was, even if the power fails."""
    path = Path(path)
    scratch = path.parent / _scratch_name()
    with explained(path, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
        with suppress(OSError):  # Windows and some network drives cannot sync a folder
            descriptor = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def staged(folder: str | Path) -> Iterator[Path]:
    """Yield a scratch folder, and on success move what was written there into `folder`.

    An earlier result that shares a file name with the new one is replaced whole, but a file of it that
    was edited is kept under another name. A file that lidhm did not write is never replaced.
    """
    with explained(Path(folder), "write to"):
        target = Path(folder).resolve()
        scratch = _nearest_folder(target) / _scratch_name()
        try:
            scratch.mkdir()
            yield scratch
            written = {
                path.relative_to(scratch).as_posix(): _checksum(path)
                for path in sorted(scratch.rglob("*"))
                if path.is_file()
            }
            (scratch / MANIFEST).write_bytes(stored.encode(Manifest(results=[written])))
            with _uninterrupted():
                if not _became(scratch, target):
                    _merge(scratch, target, written)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Fail now, not after the work, if `staged` could not write here."""
    with explained(folder, "write to"):
        probe = _nearest_folder(folder.resolve()) / _scratch_name()
        probe.mkdir()
        probe.rmdir()


def is_intact(folder: Path) -> bool:
    """Whether lidhm wrote into this folder, and all of that is still as it was written."""
    results = _manifest(folder).results
    return bool(results) and all(
        _checksum(folder / name) == checksum for files in results for name, checksum in files.items()
    )


def result_files(folder: Path) -> set[Path]:
    """The files in this folder that lidhm wrote along with a result.json."""
    return {folder / name for files in _manifest(folder).results if "result.json" in files for name in files}


def numbered(name: str) -> Iterator[str]:
    """name, name-2, name-3 and so on."""
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other lidhm is changing this folder."""
    from filelock import FileLock  # slow to import, and a new folder needs no lock

    with explained(folder, "write to"):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lidhm.lock"):
            yield


def _scratch_name() -> str:
    return f".lidhm-partial-{os.urandom(6).hex()}"


def _nearest_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def _became(scratch: Path, folder: Path) -> bool:
    """A new folder appears in one step, unless another run makes it first."""
    if folder.exists():
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        scratch.rename(folder)
    return not scratch.exists()


def _merge(scratch: Path, folder: Path, written: dict[str, int]) -> None:
    with locked(folder):
        results = _manifest(folder).results
        kept = [files for files in results if files.keys().isdisjoint(written)]
        replaced = {
            name: checksum for files in results if files not in kept for name, checksum in files.items()
        }
        if "summary.csv" in replaced and "summary.csv" not in written:
            raise FileError(
                f"{folder} holds a batch, whose tables this would replace. Choose another folder."
            )
        for name, checksum in written.items():
            if name not in replaced and (folder / name).exists() and _checksum(folder / name) != checksum:
                raise FileError(
                    f"{folder / name} is in the way, and lidhm did not write it. "
                    "Move it, or choose another folder."
                )
        for name, checksum in replaced.items():
            _retire(folder / name, checksum)
        write_atomic(folder / MANIFEST, stored.encode(Manifest(results=[*kept, written])))
        # result.json comes last, so that its presence vouches for the rest.
        for name in sorted(written, key=lambda name: name == "result.json"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name)


def _retire(path: Path, checksum: int) -> None:
    if _checksum(path) == checksum:
        path.unlink()
    elif path.exists():
        names = (path.with_stem(stem) for stem in numbered(f"{path.stem}.edited"))
        path.rename(next(name for name in names if not name.exists()))


def _manifest(folder: Path) -> Manifest:
    """A lost manifest vouches for nothing, and none vouches for a file outside its folder."""
    try:
        manifest = stored.read(folder / MANIFEST, Manifest, FORMAT_VERSION)
    except FileError:
        return Manifest()
    paths = [Path(name) for files in manifest.results for name in files]
    return Manifest() if any(path.anchor or ".." in path.parts for path in paths) else manifest


def _checksum(path: Path) -> int:
    if not path.is_file():
        return -1
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is done. Only the main thread ever receives it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        signal.raise_signal(signal.SIGINT)
