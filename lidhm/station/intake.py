"""From a capture or an upload to a stored frame."""

import hashlib
import math
import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from lidhm.core.clock import now
from lidhm.core.errors import FileError, LidhmError, SettingError
from lidhm.core.text import printable
from lidhm.files import formats
from lidhm.files.images import read_holograms, write_hologram
from lidhm.instrument.microscope import Capture
from lidhm.records.model import ConflictError, Entry, HologramKind, Label, Request
from lidhm.records.store import Frame, Records, check_room
from lidhm.station import donors, frames

MAX_TEXT = 64
MAX_UPLOAD_PIXELS = 25_000_000  # twice the sensor: a larger frame would not fit a Pi's memory
CAPTURE_BYTES = 40_000_000  # a full frame, its measurement, its picture and its reports

RecordNumber = Annotated[int, Meta(ge=1, le=2**62)]


class Order(Struct, kw_only=True, forbid_unknown_fields=True):
    """What the next frame is of: a new sample or donor, or a further field of record `add_to`."""

    kind: HologramKind = "sample"
    sample_id: str = ""
    operator: str = ""
    calibration: str | None = None  # None is the one in use
    add_to: RecordNumber | None = None

    def __post_init__(self) -> None:
        self.sample_id, self.operator = typed(self.sample_id), typed(self.operator)
        if self.add_to and (self.sample_id or self.operator or self.calibration):
            raise SettingError(
                "A further field takes its sample ID, operator and calibration from its record."
            )


def admit(records: Records, order: Order, *, simulated: bool) -> Entry:
    """Refuse, before any light is spent, what could not be stored or judged."""
    check_card(records)
    if order.add_to:
        record = records.index.get(order.add_to).of_holograms("be pooled with holograms")
        if record.entry.simulated != simulated:
            raise ConflictError("Simulated and real fields cannot be pooled into one sample.")
        check_room(record)
        return record.entry
    calibration = None
    if order.kind == "sample" and (name := order.calibration or donors.in_use(simulated=simulated)):
        calibration = donors.named(name, simulated=simulated).name
    return Entry(
        kind=order.kind,
        sample_id=order.sample_id,
        operator=order.operator,
        calibration=calibration,
        simulated=simulated,
    )


def check_card(records: Records) -> None:
    if records.shelf.spare_bytes() < CAPTURE_BYTES:
        raise ConflictError("The card is full. Move old frames to a USB drive, or delete records.")


def store_capture(
    records: Records, capture: Capture, entry: Entry, add_to: int | None
) -> tuple[int, Request]:
    blank = None if capture.background is None else _store_blank(records, capture.background, capture.sidecar)
    label = _label(entry, file="frame.tif", blank=blank, notes=tuple(capture.notes))
    with records.shelf.scratch() as scratch:
        write_hologram(scratch / label.file, capture.pixels, capture.sidecar)
        return store(records, [Frame(scratch, label)], add_to)


def store_upload(
    records: Records, order: Order, name: str, image: IO[bytes], sidecar: IO[bytes] | None, sidecar_name: str
) -> tuple[int, Request]:
    """The file is kept as it came, under a name of ours, once it has been read as a hologram."""
    _check_sidecar_name(PureWindowsPath(name), PureWindowsPath(sidecar_name))
    name = file_name(PureWindowsPath(name))
    with records.shelf.scratch() as scratch:
        path = frame_path(scratch, name)
        for stream, target in ((image, path), (sidecar, path.with_suffix(".json"))):
            if stream is not None:
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
        try:
            simulated = _is_simulated(path)
        except LidhmError as error:
            message = str(error).replace(f"{scratch}{os.sep}", "").replace("frame.json", "Its sidecar")
            raise FileError(message.replace(path.name, name, 1)) from error
        label = _label(admit(records, order, simulated=simulated), file=path.name, uploaded_as=name)
        return store(records, [Frame(scratch, label)], order.add_to)


def typed(text: str) -> str:
    """A sample ID or a person's name, as a record keeps it."""
    if len(line := _line(text)) > MAX_TEXT:
        raise SettingError(f"A sample ID or an operator can have {MAX_TEXT} characters at most.")
    return line


def file_name(path: PureWindowsPath) -> str:
    return _line(path.name)[-MAX_TEXT:]


def frame_path(folder: Path, name: str) -> Path:
    suffix = Path(name).suffix.lower()
    return folder / f"frame{suffix if suffix in formats.SUFFIXES else ''}"


def store(records: Records, new: Sequence[Frame], add_to: int | None) -> tuple[int, Request]:
    return (add_to, records.offer_fields(add_to, *new)) if add_to else records.create(*new)


def _check_sidecar_name(image: PureWindowsPath, sidecar: PureWindowsPath) -> None:
    """Nothing inside a sidecar says whose it is, and another frame's quietly gives a wrong count."""
    own = {_line(name).casefold() for name in (image.stem, image.name, "sidecar")}
    if sidecar.suffix and _line(sidecar.stem).casefold() not in own:
        raise FileError(
            f"{_line(sidecar.name)} is not named as the sidecar of {_line(image.name)}. "
            f"Choose {_line(image.stem)}.json, or rename it if it does belong to that hologram."
        )


def _is_simulated(path: Path) -> bool:
    if math.prod(formats.frame_shape(path)) > MAX_UPLOAD_PIXELS:
        raise FileError(f"{path} has more than {MAX_UPLOAD_PIXELS // 10**6} megapixels. Use lidhm analyze.")
    if formats.count_frames(path) > 1:
        raise FileError(f"{path} holds several frames. Upload one at a time, or use lidhm analyze.")
    return next(read_holograms(path, {})).source.simulated


def _store_blank(records: Records, pixels: np.ndarray, sidecar: dict[str, Any]) -> str:
    """Named by its content, so the many frames that share it store it once."""
    path = records.shelf.blanks / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}.tif"
    if not path.exists():
        write_hologram(path, pixels, {key: value for key, value in sidecar.items() if key != "capture"})
    return path.name


def _label(entry: Entry, **facts: Any) -> Label:
    return Label(
        key=secrets.token_hex(8), created=now(), entry=entry, optics=frames.optics_in_force(), **facts
    )


def _line(text: str) -> str:
    """Barcode readers add control characters, which no label should keep."""
    return " ".join(printable(text).split())
