"""The stored calibrations, one JSON file each, and which of them is active."""

import functools
import glob
import re
from pathlib import Path

from msgspec.structs import replace

from lidhm.calibration.record import FORMAT_VERSION, Calibration
from lidhm.core.errors import CalibrationError, FileError
from lidhm.core.home import data_folder
from lidhm.files import stored as versioned
from lidhm.files.access import read_text
from lidhm.files.formats import SUFFIXES
from lidhm.files.output import locked, numbered, write_atomic

BUILT_IN = Path(__file__).with_name("reference.json")


def folder() -> Path:
    """Where the calibrations are kept."""
    return data_folder() / "calibrations"


@functools.cache
def built_in() -> Calibration:
    """A simulated donor on the source paper's rig."""
    return _read(BUILT_IN)


def load(name_or_path: str | Path) -> Calibration:
    """The calibration in this file, else the stored one of this name."""
    return _read(Path(name_or_path) if Path(name_or_path).is_file() else _stored_path(str(name_or_path)))


def active_name() -> str | None:
    """The name of the calibration that is used when none is given."""
    pointer = folder() / "active.txt"
    return (read_text(pointer).strip() or None) if pointer.is_file() else None


def active() -> Calibration | None:
    """The calibration that is used when none is given."""
    return _read(_stored_path(name)) if (name := active_name()) else None


def chosen(choice: Calibration | str | Path | None) -> Calibration | None:
    """The calibration that a caller means: itself, a file, a stored name, or the active one."""
    if choice is None:
        return active()
    return choice if isinstance(choice, Calibration) else load(choice)


def keep(calibration: Calibration, path: str | Path | None) -> Calibration:
    """Save it to `path`, or else store it. It becomes active if it may judge all that the active one may."""
    if path is not None:
        save(calibration, path)
    else:
        calibration = store(calibration)
        if not calibration.refusals and not (calibration.simulated and _active_is_real()):
            activate(calibration.name)
    return calibration


def report_path(calibration: Calibration, path: str | Path | None) -> Path:
    """Where the calibration's report belongs: beside its file."""
    return Path(f"{path or folder() / f'{calibration.name}.json'}.html")


def activate(name: str) -> None:
    """Use this stored calibration from now on."""
    _read(path := _stored_path(name))
    write_atomic(folder() / "active.txt", f"{path.stem}\n".encode())


def store(calibration: Calibration) -> Calibration:
    """Keep it under its name, made fit for a file and numbered if that is taken. Returns it as stored."""
    with locked(folder()):
        taken = _paths()
        name = next(name for name in numbered(file_name(calibration.name)) if name.casefold() not in taken)
        calibration = replace(calibration, name=name)
        write_atomic(folder() / f"{name}.json", versioned.encode(calibration))
    return calibration


def stored() -> list[Calibration]:
    """Every stored calibration that can be read, oldest first."""
    return survey()[0]


def survey() -> tuple[list[Calibration], list[str]]:
    """The stored calibrations, oldest first, and a message for each file that cannot be read."""
    found, problems = [], []
    for path in _paths().values():
        try:
            found.append(replace(_read(path), name=path.stem))
        except FileError as error:
            problems.append(str(error))
    return sorted(found, key=lambda calibration: (calibration.created, calibration.name)), problems


def save(calibration: Calibration, path: str | Path) -> None:
    """Write it to a new file. Results name their calibration, so none is ever overwritten."""
    check_free(path)
    write_atomic(path, versioned.encode(calibration))


def check_free(path: str | Path) -> None:
    """Refuse a path that `save` would refuse."""
    if (path := Path(path)).exists():
        raise FileError(f"{path} already exists, and a calibration never replaces a file. Give a new name.")
    for beside in path.parent.glob(f"{glob.escape(path.stem)}.*") if path.suffix.lower() == ".json" else ():
        if beside.stem == path.stem and beside.suffix.lower() in SUFFIXES:
            raise FileError(f"{path} would be read as the sidecar of {beside.name}. Give another name.")


def _active_is_real() -> bool:
    return any(each.name == active_name() and not each.simulated for each in stored())


def _read(path: Path) -> Calibration:
    return versioned.read(path, Calibration, FORMAT_VERSION)


def file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "calibration"


def _paths() -> dict[str, Path]:
    """By name, in one letter case, as Windows and macOS see them."""
    return {path.stem.casefold(): path for path in sorted(folder().glob("*.json"))}


def _stored_path(name: str) -> Path:
    paths = _paths()
    if path := paths.get(name.casefold()) or paths.get(file_name(name).casefold()):
        return path
    raise CalibrationError(f"There is no calibration {name!r}. `lidhm calibrations list` shows those stored.")
