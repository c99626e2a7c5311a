"""Opening files so that every failure is one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lidhm.core.errors import FileError

MAX_TEXT_BYTES = 500_000_000


@contextmanager
def explained(path: Path, verb: str) -> Iterator[None]:
    """Turn the system's refusal to `verb` this path into a `FileError`."""
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def check_length(path: Path, max_bytes: int) -> None:
    with explained(path, "read"):
        if path.stat().st_size > max_bytes:
            raise FileError(f"{path} is larger than {max_bytes / 1e6:,.0f} MB, the limit for such a file.")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """The whole file, unless it is too large."""
    check_length(path, max_bytes)
    with explained(path, "read"):
        return path.read_bytes()


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
