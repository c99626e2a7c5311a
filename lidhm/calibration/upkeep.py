"""Renaming, retiring and renewing stored calibrations. No file is deleted: the old one goes to `retired/`."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from lidhm.calibration import store
from lidhm.calibration.record import Calibration
from lidhm.core.errors import CalibrationError
from lidhm.files import stored
from lidhm.files.access import explained
from lidhm.files.output import locked, numbered, write_atomic


def rename(calibration: Calibration, name: str) -> Calibration:
    """It stays active if it was. Results keep the name that it had when it judged them."""
    if store.file_name(name).casefold() in (path.stem.casefold() for path in store.folder().glob("*.json")):
        raise CalibrationError(f"There is already a calibration named {store.file_name(name)}.")
    was_active = _is_active(calibration)
    renamed = store.store(replace(calibration, name=name))
    if was_active:
        store.activate(renamed.name)
    retire(calibration)
    return renamed


def retire(calibration: Calibration) -> None:
    """It judges no new sample. If it was active, none is."""
    with locked(store.folder()):
        if _is_active(calibration):
            (store.folder() / "active.txt").unlink()
        _keep_copy(calibration)
        _path(calibration).unlink()


def renew(old: Calibration, new: Calibration) -> Calibration:
    """Put the same donor, measured afresh, under the old name and date."""
    new = replace(new, name=old.name, created=old.created, paper=old.paper)
    with locked(store.folder()):
        _keep_copy(old)
        write_atomic(_path(old), stored.encode(new))
    return new


def _is_active(calibration: Calibration) -> bool:
    return (store.active_name() or "").casefold() == calibration.name.casefold()


def _path(calibration: Calibration) -> Path:
    return store.folder() / f"{calibration.name}.json"


def _keep_copy(calibration: Calibration) -> None:
    """Its page goes too, since that describes the old file."""
    retired = store.folder() / "retired"
    target = next(
        path for name in numbered(calibration.name) if not (path := retired / f"{name}.json").exists()
    )
    with explained(retired, "write to"):
        write_atomic(target, _path(calibration).read_bytes())
        if (page := store.report_path(calibration, None)).exists():
            shutil.move(page, f"{target}.html")
