"""Room on the card, and USB drives."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from lidhm.core.progress import Progress
from lidhm.files.output import staged
from lidhm.instrument import device
from lidhm.records.model import MissingError
from lidhm.records.shelf import flush
from lidhm.records.store import Records
from lidhm.report.wording import count
from lidhm.station.intake import CAPTURE_BYTES


def card(records: Records) -> dict[str, int]:
    spare_bytes = records.shelf.spare_bytes()
    frames = records.index.frames_on_card()
    return {"spare_bytes": spare_bytes, "captures_left": spare_bytes // CAPTURE_BYTES, "frames": frames}


def drive_named(name: str) -> device.Drive:
    """Requests name a drive, never a path."""
    for drive in device.usb_drives():
        if drive.name == name:
            return drive
    raise MissingError(f"There is no USB drive named {name}. Plug it in, then try again.")


def move_frames(records: Records, drive: device.Drive, older_than_days: int, progress: Progress) -> str:
    """Results, pictures and reviews stay. A moved frame is found again whenever its drive is plugged in."""
    latest = (datetime.now(UTC) - timedelta(older_than_days)).isoformat()
    chosen = [
        (record.number, field)
        for record in reversed(records.index.search())
        for field in record.fields
        if not record.requests and not field.moved and (field.label.created < latest or not older_than_days)
    ]
    for done, (number, field) in enumerate(chosen):
        progress(f"Moving frames to {drive.name}", done / len(chosen))
        records.move_frame(number, field, drive.path)
    return f"Moved {count(len(chosen), 'frame')} to {drive.name}."


def save_export(name: str, pieces: Iterator[bytes], drive: device.Drive, progress: Progress) -> str:
    with staged(drive.path / "lidhm-exports") as scratch:
        with (scratch / name).open("wb") as file:
            for piece in pieces:
                progress(f"Saving to {drive.name}", 0)
                file.write(piece)
        flush(scratch / name)
    flush(drive.path / "lidhm-exports", drive.path)
    return f"Saved lidhm-exports/{name} on {drive.name}. The drive can be unplugged."
