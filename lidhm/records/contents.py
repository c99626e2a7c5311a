"""The files inside an analysis's folder.

analysis.json     what it was of, and its summary
calibration.json  the calibration, as it was; a smear has model.zip, with what its model said of itself
cells.zip         where each object is, and what the model made of it
evidence.json     each flagged cell beside a healthy one, for the review
field-1.zip       a field's measurement: its settings, its table of cells and its picture
pictures/1.jpg    the picture, for the screen
automatic/        result.json, cells.csv and report.html; `reviewed/` has the same, with the verdicts

The arrays are in ZIP files because those carry checksums: damage is refused, and never counted.
"""

import dataclasses
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from lidhm.cells.measurement import Measurement, Picture
from lidhm.core.errors import FileError

CALIBRATION = "calibration.json"

PLACES = np.dtype(
    [
        *((name, "i4") for name in ("field", "cell")),  # both from 1
        *((name, "f4") for name in ("x_px", "y_px", "dry_mass_pg", "lopsidedness", "probability")),
        *((name, "?") for name in ("counted", "flagged")),
    ]
)

Stored = TypeVar("Stored")


def field_path(folder: Path, field: int) -> Path:
    return folder / f"field-{field}.zip"


def picture_path(folder: Path, field: int) -> Path:
    return folder / "pictures" / f"{field}.jpg"


def write_places(folder: Path, places: np.ndarray) -> None:
    write(folder / "cells.zip", cells=places)


def read_places(folder: Path) -> np.ndarray:
    return read(folder / "cells.zip", "cells", np.ndarray)


def write_evidence(folder: Path, evidence: dict[str, Any] | None) -> None:
    (folder / "evidence.json").write_bytes(msgspec.json.encode(evidence))


def read_evidence(folder: Path) -> dict[str, Any] | None:
    """None if it has none, or it is damaged: the cells can still be reviewed on the field's picture."""
    try:
        return msgspec.json.decode((folder / "evidence.json").read_bytes())
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return None


def write_measurement(folder: Path, field: int, measured: Measurement) -> None:
    bare = dataclasses.replace(measured, picture=None)
    write(field_path(folder, field), measurement=bare, picture=measured.picture)


def read_measurement(folder: Path, field: int) -> Measurement:
    """Without its picture, which a count does not need."""
    return read(field_path(folder, field), "measurement", Measurement)


def read_picture(folder: Path, field: int) -> Picture | None:
    kind: Any = Picture | None
    return read(field_path(folder, field), "picture", kind)


def write(path: Path, **members: Any) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in members.items():
            with archive.open(f"{name}.msgpack", "w") as member:
                member.write(msgspec.msgpack.encode(value, enc_hook=_packed))


def read(path: Path, name: str, kind: type[Stored]) -> Stored:
    try:
        with zipfile.ZipFile(path) as archive:
            return msgspec.msgpack.decode(archive.read(f"{name}.msgpack"), type=kind, dec_hook=_unpacked)
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(
            "The cells that this analysis stored are damaged or missing. Analyse it again."
        ) from error


def _packed(value: np.ndarray | np.generic | Path) -> Any:
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, np.generic):
        return value.item()
    return np.lib.format.dtype_to_descr(value.dtype), value.shape, value.tobytes()


def _unpacked(kind: type, data: Any) -> np.ndarray | Path:
    """Not by `np.load`: it parses with `ast`, which two threads can crash (CPython's gh-106905)."""
    if kind is Path:
        return Path(data)
    columns, shape, content = data
    return np.frombuffer(bytearray(content), np.lib.format.descr_to_dtype(columns)).reshape(shape)
