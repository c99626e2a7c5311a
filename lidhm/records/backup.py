"""Everything that lidhm keeps, as one ZIP file, and back again."""

import shutil
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from lidhm.core.clock import now
from lidhm.core.errors import FileError
from lidhm.core.home import cache_folder, config_folder, data_folder
from lidhm.core.progress import Progress, silent
from lidhm.files import stored
from lidhm.files.access import explained
from lidhm.records.database import Database
from lidhm.records.model import stamp
from lidhm.records.shelf import flush
from lidhm.records.store import INDEX_FILE, records_folder, sole_owner

FORMAT_VERSION = 1
_CONTENTS = "lidhm-backup.json"
_SET_ASIDE = "before-restore-"


class Backup(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    created: str
    records: int


def back_up(target: Path, progress: Progress = silent) -> Backup:
    """Safe while the service runs. The index is copied first, so it names no frame that the backup lacks."""
    if target.exists():
        raise FileError(f"{target} already exists, and a backup never replaces a file. Give a new name.")
    with explained(target, "write"), tempfile.TemporaryDirectory(dir=target.parent, prefix=".lidhm-") as name:
        scratch, members = Path(name), {}
        if (index := records_folder() / INDEX_FILE).exists():
            with closing(Database(index)) as database:
                database.copy_to(scratch / INDEX_FILE)
            members[f"data/records/{INDEX_FILE}"] = scratch / INDEX_FILE
        members |= _kept_files()
        backup = Backup(created=now(), records=len(list(records_folder().glob("samples/*/field-1"))))
        with zipfile.ZipFile(scratch / "backup", "w", strict_timestamps=False) as archive:
            archive.writestr(_CONTENTS, stored.encode(backup))
            for done, (member, path) in enumerate(members.items()):
                progress("Backing up", done / len(members))
                try:
                    archive.write(path, member)
                except FileNotFoundError:
                    raise FileError("A record changed while it was being copied. Back up again.") from None
        flush(scratch / "backup")
        (scratch / "backup").rename(target)
        flush(target.parent)
    return backup


def restore(source: Path, *, replace: bool, progress: Progress = silent) -> tuple[Backup, Path | None]:
    """Unpack and check all of it before anything changes. Also returns where the replaced files went."""
    with sole_owner(), tempfile.TemporaryDirectory(dir=data_folder(), prefix=".lidhm-") as name:
        if not replace and any(
            any(data_folder().glob(kept)) for kept in ("records/samples/*", "calibrations/*.json")
        ):
            raise FileError(
                f"{data_folder()} already has records or calibrations. Add --replace to set them aside."
            )
        scratch, aside = Path(name), data_folder() / f"{_SET_ASIDE}{stamp()}"
        backup = _unpack(source, scratch, progress)
        for part, home in (("config", config_folder()), ("data", data_folder())):
            home.mkdir(parents=True, exist_ok=True)
            for entry in (scratch / part).glob("*"):
                if (home / entry.name).exists():
                    aside.mkdir(exist_ok=True)
                    shutil.move(home / entry.name, aside)
                shutil.move(entry, home)
            flush(home)
        return backup, aside if aside.exists() else None


def _unpack(source: Path, scratch: Path, progress: Progress) -> Backup:
    try:
        with explained(source, "restore"), zipfile.ZipFile(source) as archive:
            backup = stored.read(archive.extract(_CONTENTS, scratch), Backup, FORMAT_VERSION)
            members = archive.infolist()
            if sum(member.file_size for member in members) > shutil.disk_usage(scratch).free:
                raise FileError(f"There is not enough room in {data_folder()} for {source}.")
            for done, member in enumerate(members):
                progress("Restoring", done / len(members))
                archive.extract(member, scratch)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise FileError(f"{source} is damaged, or is not a lidhm backup. Nothing was changed.") from error
    if (index := scratch / "data/records" / INDEX_FILE).exists():
        Database(index).close()
    flush(*scratch.rglob("*"))
    return backup


def _kept_files() -> dict[str, Path]:
    """By their names in the archive. Settings go apart, since some systems keep them in another folder."""
    settings = sorted(config_folder().glob("*.toml"))
    files = {f"config/{path.name}": path for path in settings}
    for path in sorted(data_folder().rglob("*")):
        inside = path.relative_to(data_folder())
        passing = (
            path.is_relative_to(cache_folder())
            or path.suffix in (".lock", ".zip")
            or inside.as_posix().startswith((f"records/{INDEX_FILE}", "records/incoming", _SET_ASIDE))
            or any(part.startswith(".") for part in inside.parts)
        )
        if path.is_file() and path not in settings and not passing:
            files[f"data/{inside.as_posix()}"] = path
    return files
