"""An image as its file stores it, and the checks that every decoder shares."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lidhm.core import memory
from lidhm.core.errors import FileError
from lidhm.files.access import explained

MAX_PIXELS = 200_000_000

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Raster:
    """One frame's samples, before anything is assumed about the sensor."""

    name: str
    samples: np.ndarray  # (rows, columns), or (rows, columns, channels) with red first
    sha256: str = ""
    stated: dict[str, Any] = field(default_factory=dict)  # settings in the file's own metadata
    lossy: bool = False  # compressed as a picture is
    notes: tuple[str, ...] = ()  # what the user should know about how it was read


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Blame the file for a decoder's failure. Only calls to the decoder belong inside, no logic of ours."""
    try:
        yield
    except MemoryError:
        raise FileError(f"There is not enough memory to read {path}. Crop it.") from None
    except Exception as error:  # on damaged bytes, decoders raise errors of every class
        raise damaged(path, kind) from error


def damaged(path: Path, kind: str) -> FileError:
    return FileError(f"{path} is a damaged or incomplete {kind} file. Copy or save it again.")


def check_size(name: str | Path, shape: Shape, pixel_bytes: int = 0) -> None:
    """Refuse, before it is decoded, a frame that is past the limit or would not fit in memory."""
    pixels = math.prod(shape[:2])
    if pixels > MAX_PIXELS:
        raise FileError(
            f"{name} is {shape[1]:,} × {shape[0]:,} pixels; the limit is {MAX_PIXELS // 10**6} megapixels."
        )
    if pixel_bytes:
        memory.require(pixels * pixel_bytes, f"Reading {name}", "Crop it, or close other programs.")


def check_array(name: str | Path, shape: Shape, dtype: np.dtype) -> None:
    if dtype.kind not in "uif":
        raise FileError(f"{name} holds {dtype} values, not the intensities that a sensor records.")
    if 0 in shape or not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)):
        raise FileError(f"{name} has the shape {shape}; one frame is (rows, columns) or (rows, columns, 3).")
    check_size(name, shape)


def sha256(content: memoryview | np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(content).data).hexdigest()


def file_sha256(path: Path) -> str:
    """The hash of a file of any size."""
    with explained(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
