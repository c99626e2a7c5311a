"""Routes that take in photographs of a stained smear. Its record then has the routes of any other."""

from flask import Blueprint, Response, request
from msgspec import Struct, field
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import BadRequest

from lidhm.files.listing import natural_key
from lidhm.records.model import MissingError
from lidhm.station import drives, upkeep
from lidhm.station.smear_intake import Photo, SmearOrder
from lidhm.web.exchange import body, decoded, started, station

routes = Blueprint("smears", __name__)


class Folder(Struct, forbid_unknown_fields=True):
    folder: str = ""
    order: SmearOrder = field(default_factory=SmearOrder)


@routes.post("/smears")
def upload() -> Response:
    if not (files := request.files.getlist("photo")):
        raise BadRequest("Choose one or more photographs of the same thin smear.")
    order = decoded(request.form.get("order", ""), SmearOrder)
    return started(station().upload_smear(order, list(map(_photo, files))))


@routes.post("/drives/<name>/smears")
def upload_from_drive(name: str) -> Response:
    asked, drive = body(Folder), upkeep.drive_named(name)
    if not (names := sorted(drives.listing(drive, asked.folder).frames, key=natural_key)):
        raise MissingError("There is no photograph in that folder.")
    photos = [Photo.at(drives.find(drive, f"./{asked.folder}/{each}")) for each in names]
    return started(station().upload_smear(asked.order, photos))


def _photo(file: FileStorage) -> Photo:
    return Photo(file.filename or "upload", lambda: file.stream)
