"""From uploaded photographs of one smear to stored frames."""

import math
import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lidhm.core.clock import now
from lidhm.core.errors import FileError, SettingError
from lidhm.core.progress import Progress, silent
from lidhm.files import formats
from lidhm.files.access import explained
from lidhm.files.output import write_atomic
from lidhm.files.raster import file_sha256
from lidhm.records.model import ConflictError, Entry, Label, Record, Request
from lidhm.records.store import Frame, Records, check_count, check_room
from lidhm.smear import extras
from lidhm.station import intake
from lidhm.station.intake import RecordNumber

MAX_PIXELS = 64_000_000  # a telephone's full frame


class SmearOrder(Struct, kw_only=True, forbid_unknown_fields=True):
    """What the photographs are of: a new smear, or more of record `add_to`."""

    sample_id: str = ""
    operator: str = ""
    red_cells_per_ul: float | None = None
    add_to: RecordNumber | None = None

    def __post_init__(self) -> None:
        self.sample_id, self.operator = intake.typed(self.sample_id), intake.typed(self.operator)
        if self.add_to and (self.sample_id or self.operator or self.red_cells_per_ul):
            raise SettingError("Further photographs take their sample ID and the rest from their record.")


class Photo(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]

    @classmethod
    def at(cls, path: Path) -> "Photo":
        return cls(path.name, lambda: path.open("rb"))


def store_photographs(
    records: Records,
    order: SmearOrder,
    photos: Sequence[Photo],
    model: str | None = None,
    progress: Progress = silent,
) -> tuple[int, Request]:
    """Each file is kept as it came. One that is no smear's photograph is left out, with a note."""
    entry = _admit(records, order, len(photos), model)
    with records.shelf.scratch() as scratch:
        kept, refused = [], []
        for done, photo in enumerate(photos):
            progress("Storing the photographs", done / len(photos))
            intake.check_card(records)
            name = intake.file_name(PureWindowsPath(photo.name))
            (folder := scratch / str(done)).mkdir()
            try:
                file = _copied(photo, name, folder)
            except FileError as error:
                refused.append((name, error))
            else:
                label = Label(
                    key=secrets.token_hex(8), created=now(), entry=entry, file=file, uploaded_as=name
                )
                kept.append(Frame(folder, label))
        if not kept:
            raise refused[0][1]
        notes = tuple(f"{name} was left out. {error}" for name, error in refused)
        kept[0] = Frame(kept[0].folder, replace(kept[0].label, notes=notes))
        return intake.store(records, kept, order.add_to)


def keep_model(records: Records, source: str) -> str | None:
    """A model of one's own is copied into the records, so that it can read their further photographs."""
    from lidhm.smear.field import ModelFacts
    from lidhm.smear.model import SHIPPED, Model

    facts = ModelFacts.of(Model(source))
    _ = facts.counting  # refuses a model that cannot count
    if source == "thin":
        return None
    path = records.shelf.models / (name := f"{facts.sha256[:24]}/{facts.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, SHIPPED.get(source, Path(source)).read_bytes())
    return name


def stored_before(
    records: Records, order: SmearOrder, paths: Sequence[Path], model: str | None
) -> Record | None:
    """The newest smear of just these files, unless the order says something else of them."""
    hashes = {path: file_sha256(path) for path in paths if path.is_file()}
    stated = {name: getattr(order, name) for name in ("sample_id", "operator", "red_cells_per_ul")}
    for record in records.index.search():
        entry = record.entry
        if (entry.kind, entry.model) != ("smear", model) or any(
            value and value != getattr(entry, name) for name, value in stated.items()
        ):
            continue
        own = {each.sha256 for analysis in record.analyses for each in analysis.inputs}
        others = (path for path, sha256 in hashes.items() if sha256 not in own)
        if own and own <= set(hashes.values()) and not any(map(_is_photograph, others)):
            return record
    return None


def _admit(records: Records, order: SmearOrder, photos: int, model: str | None) -> Entry:
    extras.require("smear")
    from lidhm.smear.field import check_red_cell_count

    if order.add_to:
        record = records.index.get(order.add_to)
        if record.entry.kind != "smear":
            raise ConflictError(
                f"Record {record.number} is of holograms, which a smear cannot be pooled with."
            )
        check_room(record, photos)
        return record.entry
    check_count("smear", photos)
    check_red_cell_count(order.red_cells_per_ul)
    return Entry(
        kind="smear",
        sample_id=order.sample_id,
        operator=order.operator,
        red_cells_per_ul=order.red_cells_per_ul,
        model=model,
    )


def _copied(photo: Photo, name: str, folder: Path) -> str:
    """Returns its name in the folder."""
    path = intake.frame_path(folder, name)
    with explained(Path(name), "read"):
        source = photo.open()
    with source, path.open("wb") as file:
        shutil.copyfileobj(source, file)
    try:
        _check(path)
    except FileError as error:
        raise FileError(str(error).replace(str(path), name)) from error
    return path.name


def _check(path: Path) -> None:
    from lidhm.smear.photos import read_photo

    if math.prod(formats.frame_shape(path)) > MAX_PIXELS:
        raise FileError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels. Use lidhm smear field.")
    read_photo(path)


def _is_photograph(path: Path) -> bool:
    try:
        _check(path)
    except FileError:
        return False
    return True
