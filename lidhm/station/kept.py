"""Measurements kept in the cache, so that a review or a further field does not measure a frame again."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lidhm import __version__
from lidhm.cells.measurement import Measurement
from lidhm.cells.table import CELL
from lidhm.core.errors import FileError
from lidhm.core.home import cache_folder
from lidhm.files.output import write_atomic

LIMIT_BYTES = 1_000_000_000


def load(key: str) -> Measurement | None:
    """None if it is missing, damaged or another release's."""
    try:
        kept = msgspec.msgpack.decode(_path(key).read_bytes(), type=Measurement, dec_hook=_from_bytes)
        _path(key).touch()
    except (OSError, ValueError, EOFError, msgspec.DecodeError):
        return None
    return kept if kept.cells.dtype == CELL else None


def keep(key: str, measurement: Measurement) -> None:
    """The least recently used make room. A cache that cannot be written costs only time."""
    with suppress(OSError, FileError):
        write_atomic(_path(key), msgspec.msgpack.encode(measurement, enc_hook=_to_bytes))
        files = [(path.stat(), path) for path in _path(key).parent.iterdir()]
        total = 0
        for facts, path in sorted(files, key=lambda file: -file[0].st_mtime):
            if (total := total + facts.st_size) > LIMIT_BYTES:
                path.unlink()


def has(key: str) -> bool:
    return _path(key).exists()


def forget(key: str) -> None:
    _path(key).unlink(missing_ok=True)


def _path(key: str) -> Path:
    return cache_folder() / "measurements" / f"{key}-{__version__}.msgpack"


def _to_bytes(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    np.save(file := io.BytesIO(), value, allow_pickle=False)
    return file.getvalue()


def _from_bytes(kind: type, data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)
