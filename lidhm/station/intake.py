"""From a capture or an upload to a stored frame."""

import hashlib
import os
import secrets
import shutil
from pathlib import Path, PureWindowsPath
from typing import IO, Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from lidhm.core.clock import now
from lidhm.core.errors import FileError, LidhmError, SettingError
from lidhm.files import formats
from lidhm.files.images import read_holograms, write_hologram
from lidhm.instrument.microscope import Capture
from lidhm.records.model import ConflictError, Entry, Frame, Kind
from lidhm.records.store import Records
from lidhm.station import donors

MAX_TEXT = 64
MAX_FIELDS = 20
MAX_UPLOAD_PIXELS = 25_000_000  # twice the sensor: a larger frame would not fit a Pi's memory
CAPTURE_BYTES = 32_000_000  # a full frame, its picture and its reports

RecordNumber = Annotated[int, Meta(ge=1, le=2**62)]


class Order(Struct, kw_only=True, forbid_unknown_fields=True):
    """What the next frame is of: a new sample or donor, or a further field of record `add_to`."""

    kind: Kind = "sample"
    sample_id: str = ""
    operator: str = ""
    calibration: str | None = None  # None is the one in use
    add_to: RecordNumber | None = None

    def __post_init__(self) -> None:
        self.sample_id, self.operator = _line(self.sample_id), _line(self.operator)
        if max(len(self.sample_id), len(self.operator)) > MAX_TEXT:
            raise SettingError(f"A sample ID or an operator can have {MAX_TEXT} characters at most.")
        if self.add_to and (self.sample_id or self.operator or self.calibration):
            raise SettingError(
                "A further field takes its sample ID, operator and calibration from its record."
            )


def admit(records: Records, order: Order, *, simulated: bool) -> Entry:
    """Refuse, before any light is spent, what could not be stored or judged."""
    if records.shelf.spare_bytes() < CAPTURE_BYTES:
        raise ConflictError("The card is full. Move old frames to a USB drive, or delete records.")
    if order.add_to:
        record = records.index.get(order.add_to)
        if record.entry.simulated != simulated:
            raise ConflictError("Simulated and real fields cannot be pooled into one sample.")
        if record.fields >= MAX_FIELDS:
            raise ConflictError(f"A sample can have {MAX_FIELDS} fields at most.")
        return record.entry
    calibration = None
    if order.kind == "sample" and (
        name := order.calibration or donors.in_use(records.index, simulated=simulated)
    ):
        calibration = donors.named(name, simulated=simulated).name
    return Entry(
        kind=order.kind,
        sample_id=order.sample_id,
        operator=order.operator,
        calibration=calibration,
        simulated=simulated,
    )


def store_capture(records: Records, capture: Capture, entry: Entry, add_to: int | None) -> int:
    blank = None if capture.background is None else _store_blank(records, capture.background, capture.sidecar)
    frame = _frame(entry, file="frame.tif", blank=blank, notes=tuple(capture.notes))
    with records.shelf.scratch() as scratch:
        write_hologram(scratch / frame.file, capture.pixels, capture.sidecar)
        return records.add_frame(scratch, frame, add_to)


def store_upload(
    records: Records, order: Order, name: str, image: IO[bytes], sidecar: IO[bytes] | None
) -> int:
    """The file is kept as it came, under a name of ours, once it has been read as a hologram."""
    name = _line(PureWindowsPath(name).name)[-MAX_TEXT:]
    suffix = Path(name).suffix.lower()
    with records.shelf.scratch() as scratch:
        path = scratch / f"frame{suffix if suffix in formats.SUFFIXES else ''}"
        for stream, target in ((image, path), (sidecar, path.with_suffix(".json"))):
            if stream is not None:
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
        try:
            simulated = _is_simulated(path)
        except LidhmError as error:
            message = str(error).replace(f"{scratch}{os.sep}", "").replace("frame.json", "Its sidecar")
            raise FileError(message.replace(path.name, name, 1)) from error
        frame = _frame(admit(records, order, simulated=simulated), file=path.name, uploaded_as=name)
        return records.add_frame(scratch, frame, order.add_to)


def _is_simulated(path: Path) -> bool:
    if formats.count_frames(path) > 1:
        raise FileError(f"{path} holds several frames. Upload one at a time, or use lidhm analyze.")
    hologram = next(read_holograms(path, {}))
    if hologram.pixels.size > MAX_UPLOAD_PIXELS:
        raise FileError(f"{path} has more than {MAX_UPLOAD_PIXELS // 10**6} megapixels. Use lidhm analyze.")
    return hologram.source.simulated


def _store_blank(records: Records, pixels: np.ndarray, sidecar: dict[str, Any]) -> str:
    """Named by its content, so the many frames that share it store it once."""
    path = records.shelf.blanks / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}.tif"
    if not path.exists():
        write_hologram(path, pixels, {key: value for key, value in sidecar.items() if key != "capture"})
    return path.name


def _frame(entry: Entry, **facts: Any) -> Frame:
    return Frame(key=secrets.token_hex(8), created=now(), entry=entry, **facts)


def _line(text: str) -> str:
    """Barcode readers add control characters, which no label should keep."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
