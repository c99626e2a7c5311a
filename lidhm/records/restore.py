"""Bringing a backup back. All of it is unpacked and checked before anything changes."""

import shutil
import zipfile
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from lidhm.core.errors import FileError
from lidhm.core.home import config_folder, data_folder
from lidhm.core.progress import Progress, silent
from lidhm.files import stored
from lidhm.files.access import explained
from lidhm.files.output import numbered
from lidhm.records.backup import CONTENTS, FORMAT_VERSION, SET_ASIDE, Backup, missing_frames
from lidhm.records.model import stamp
from lidhm.records.shelf import Shelf, check_mounted, flush
from lidhm.records.store import INDEX_FILE, RESTORING, records_folder, records_in, sole_owner

_ENCRYPTED = 0x1


class Restored(NamedTuple):
    backup: Backup
    aside: Path | None  # where the replaced files went
    dropped: list[str]  # what was in force here, and the backup does not have


def restore(source: Path, *, replace: bool, progress: Progress = silent) -> Restored:
    with sole_owner(), ExitStack() as stack, explained(source, "restore"):
        check_mounted(records := records_folder())
        occupied = any(any(data_folder().glob(kept)) for kept in ("records/samples/*", "calibrations/*.json"))
        if occupied and not replace:
            raise FileError(
                f"{data_folder()} already has records or calibrations. Add --replace to set them aside."
            )
        # Records that lie on another disk come back to that disk, which has the room.
        base = records if records.is_symlink() else data_folder()
        stack.callback(shutil.rmtree, scratch := base / RESTORING, ignore_errors=True)
        scratch.mkdir()
        backup = _unpack(source, scratch, progress)
        _check_records(source, backup, scratch / "data/records")
        flush(*(path for path in scratch.rglob("*") if not path.is_symlink()))
        aside = next(path for name in numbered(SET_ASIDE + stamp()) if not (path := base / name).exists())
        return Restored(backup, *_swap(scratch, aside))


def _unpack(source: Path, scratch: Path, progress: Progress) -> Backup:
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            if any(member.flag_bits & _ENCRYPTED for member in members):
                raise FileError(f"{source} is encrypted. Zip it again with no password. Nothing was changed.")
            backup = stored.read(archive.extract(CONTENTS, scratch), Backup, FORMAT_VERSION)
            sizes = {member.filename: member.file_size for member in members}
            if lacking := [name for name, size in (backup.files or {}).items() if sizes.get(name) != size]:
                raise FileError(
                    f"{source} is incomplete: {len(lacking):,} of its files are missing or altered, "
                    f"such as {lacking[0]}. Nothing was changed."
                )
            if sum(sizes.values()) > shutil.disk_usage(scratch).free:
                raise FileError(f"There is not enough room in {scratch.parent} for {source}.")
            for done, member in enumerate(members):
                progress("Restoring", done / len(members))
                archive.extract(member, scratch)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError) as error:
        raise FileError(f"{source} is damaged, or is not a lidhm backup. Nothing was changed.") from error
    return backup


def _check_records(source: Path, backup: Backup, root: Path) -> None:
    """Opening them builds their index, and brings those of 0.1.0 over."""
    last_number = Shelf(records_folder()).last_number()
    with records_in(root) as records:
        found = records.index.search()
        # A number that was given out after the backup was made may be on a tube or in a notebook.
        records.shelf.note_last_number(max(last_number, records.shelf.last_number()))
        if backup.files is None:  # with no list of its files, its own index says what it should hold
            lacking = backup.records - sum(not missing_frames(records.shelf, each) for each in found)
            if lacking > 0:
                raise FileError(
                    f"{source} is incomplete: {lacking:,} of its {backup.records:,} records lack their "
                    "frames. Nothing was changed."
                )


def _swap(scratch: Path, aside: Path) -> tuple[Path | None, list[str]]:
    """Afterwards just what the backup holds is in force. A failure puts everything back."""
    records, config, data = records_folder(), config_folder(), data_folder()
    coming = {config / path.name: path for path in scratch.glob("config/*")}
    coming |= {data / path.name: path for path in scratch.glob("data/*")}
    in_force = [*config.glob("*.toml"), *data.glob("blank*.npz"), *data.glob("calibrations")]
    dropped = [path for path in in_force if path not in coming]
    going = {path: aside / path.name for path in (*dropped, *coming) if path.exists()}
    if records.is_symlink():
        del going[records]
        coming |= {records / path.name: path for path in coming.pop(records).iterdir()}
        ours = [path for path in coming if path.parent == records and path.exists()]
        ours += [*records.glob(f"{INDEX_FILE}-*"), *records.glob(Shelf(records).simulator_calibration.name)]
        going |= {path: aside / "records" / path.name for path in ours}
    done: list[tuple[Path, Path]] = []
    try:
        for old, new in (*going.items(), *((path, place) for place, path in coming.items())):
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(old, new)
            done.append((old, new))
    except BaseException:
        for old, new in reversed(done):
            shutil.move(new, old)
        with suppress(OSError):
            aside.rmdir()
        raise
    flush(*{new.parent for _, new in done})
    return aside if going else None, [path.name for path in dropped]
