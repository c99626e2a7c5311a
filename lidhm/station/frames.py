"""Reading a record's frames as they were taken."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lidhm.core.errors import LidhmError
from lidhm.core.hologram import Hologram
from lidhm.files import settings, stored
from lidhm.files.images import read_holograms
from lidhm.instrument import device
from lidhm.records.model import Entry, Field, Record
from lidhm.records.shelf import Shelf


def optics_in_force() -> dict[str, Any] | None:
    """Those that `rig.toml` states. None if it cannot be read, which must not cost a frame."""
    try:
        rig = settings.rig_profile({})
    except LidhmError:
        return None
    return stored.plain({name: value for name, value in rig.items() if name in settings.OPTICS})


def path_of(shelf: Shelf, number: int, field: Field) -> Path:
    return shelf.find_frame(number, field, [drive.path for drive in device.usb_drives()])


def title(record: Record, entry: Entry, field: int) -> str:
    """What a result or a calibration calls the frame."""
    place = f"record {record.number}" + (f", field {field}" if field > 1 else "")
    uploaded_as = next((each.label.uploaded_as for each in record.fields if each.number == field), None)
    return f"{entry.sample_id or uploaded_as or 'Sample'} ({place})"


def hologram(shelf: Shelf, record: Record, field: Field, rig: Mapping[str, Any] | None = None) -> Hologram:
    """With today's settings, but the optics of its own day: a new LED does not recolour old frames."""
    if rig is None:
        rig = settings.rig_profile({})
        if (optics := field.label.optics) is not None:
            rig = {name: value for name, value in rig.items() if name not in settings.OPTICS} | optics
    blank = shelf.blanks / field.label.blank if field.label.blank else None
    read = next(read_holograms(path_of(shelf, record.number, field), {"rig": rig}, blank))
    return dataclasses.replace(
        read, source=replace(read.source, name=title(record, record.entry, field.number))
    )
