"""Routes for the USB drives in the instrument."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from flask import Blueprint, Response, current_app
from msgspec import Struct, field
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.http import parse_options_header

from lidhm.files.access import explained
from lidhm.files.settings import sidecar_path
from lidhm.instrument import device
from lidhm.records.model import MissingError
from lidhm.station import drives, upkeep
from lidhm.station.intake import Order
from lidhm.station.jobs import Job
from lidhm.web.exchange import UPLOAD_LIMIT_BYTES, answer, body, query, started, station

routes = Blueprint("drives", __name__)


class Folder(Struct, forbid_unknown_fields=True):
    folder: str = ""


class Upload(Struct, forbid_unknown_fields=True):
    path: str
    order: Order = field(default_factory=Order)


class Save(Struct, forbid_unknown_fields=True):
    route: str  # what a browser would download, after /api/
    pdf: bool = False


@routes.get("/drives")
def list_drives() -> Response:
    return answer([{"name": drive.name, "free_bytes": drive.free_bytes} for drive in device.usb_drives()])


@routes.get("/drives/<name>/frames")
def list_frames(name: str) -> Response:
    return answer(drives.listing(upkeep.drive_named(name), query(Folder).folder))


@routes.post("/drives/<name>/uploads")
def upload(name: str) -> Response:
    asked = body(Upload)
    path = drives.find(upkeep.drive_named(name), asked.path)
    with ExitStack() as files:
        with explained(Path(name, asked.path), "read"):
            image = files.enter_context(path.open("rb"))
            beside = [each for each in [sidecar_path(path)] if each.is_file() and each != path]
            if sum(each.stat().st_size for each in (path, *beside)) > UPLOAD_LIMIT_BYTES:
                raise RequestEntityTooLarge
            sidecar = files.enter_context(beside[0].open("rb")) if beside else None
        return started(station().upload(asked.order, path.name, image, sidecar))


@routes.post("/drives/<name>/files")
def save(name: str) -> Response:
    asked, drive = body(Save), upkeep.drive_named(name)
    file_name, content = _download(asked.route)
    if asked.pdf and not file_name.endswith(".html"):
        raise MissingError("Only a report can be saved as a PDF.")
    work = partial(drives.save, drive, file_name, content, asked.pdf)
    return started(station().worker.submit(Job(title="Saving"), work))


def _download(route: str) -> tuple[str, bytes]:
    """By the route that a browser uses, so that both get the same file or the same refusal."""
    with current_app.test_request_context(f"/api/{route}"):
        response = current_app.make_response(current_app.dispatch_request())
    with closing(response):
        file_name = parse_options_header(response.headers.get("Content-Disposition"))[1].get("filename")
        if not file_name:
            raise MissingError(f"{route} is not a file.")
        return file_name, b"".join(response.iter_encoded())
