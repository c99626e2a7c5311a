"""Reading a record's frames as they were taken."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lidhm.core.errors import LidhmError
from lidhm.core.hologram import Hologram
from lidhm.files import settings, stored
from lidhm.files.images import read_holograms
from lidhm.instrument import device
from lidhm.records.model import Field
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


def hologram(shelf: Shelf, number: int, field: Field, rig: Mapping[str, Any] | None = None) -> Hologram:
    """With today's settings, but the optics of its own day: a new LED does not recolour old frames."""
    if rig is None:
        rig = settings.rig_profile({})
        if (optics := field.label.optics) is not None:
            rig = {name: value for name, value in rig.items() if name not in settings.OPTICS} | optics
    blank = shelf.blanks / field.label.blank if field.label.blank else None
    return next(read_holograms(path_of(shelf, number, field), {"rig": rig}, blank))
