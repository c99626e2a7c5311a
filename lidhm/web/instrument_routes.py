"""Routes for the camera, the jobs and the device."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from flask import Blueprint, Response, request
from msgspec import Meta, Struct
from werkzeug.exceptions import BadRequest

from lidhm.calibration import store as calibrations
from lidhm.core.errors import FileError
from lidhm.instrument import device
from lidhm.instrument.microscope import SimulatedMicroscope
from lidhm.records.model import ConflictError, MissingError
from lidhm.report import pictures
from lidhm.report.page import data_url
from lidhm.station import donors, upkeep
from lidhm.station.intake import Order
from lidhm.station.jobs import Job
from lidhm.web import drive_routes, idempotency, rig_routes, screen_routes
from lidhm.web.calibration_routes import described
from lidhm.web.exchange import answer, body, decoded, started, station

routes = Blueprint("instrument", __name__)
routes.register_blueprint(drive_routes.routes)
routes.register_blueprint(rig_routes.routes)
routes.register_blueprint(screen_routes.routes)
routes.register_blueprint(idempotency.hooks)

_WAIT_S = 0.1  # for the camera, which may be slow or hung


class Move(Struct, forbid_unknown_fields=True):
    drive: str
    older_than_days: Annotated[int, Meta(ge=0, le=36_500)]


class Hand(Struct, forbid_unknown_fields=True):
    """What a hand would do to the simulated instrument."""

    slide: str | None = None
    fault: str | None = None
    press: bool = False


@routes.post("/captures")
def capture() -> Response:
    return started(station().capture(body(Order)))


@routes.put("/button")
def arm_button() -> Response:
    station().arm_button(body(Order))
    return answer(None)


@routes.post("/blank")
def capture_blank() -> Response:
    return started(station().capture_blank())


@routes.post("/preview")
def preview() -> Response:
    """A POST, because it lights the LED."""
    camera = station().camera
    seen = None if station().worker.busy else camera.glance(camera.microscope.preview, _WAIT_S)
    return answer(seen and vars(seen) | {"picture": data_url(pictures.jpeg(seen.picture), "jpeg")})


@routes.post("/uploads")
def upload() -> Response:
    frames, sidecars = request.files.getlist("frame"), request.files.getlist("sidecar")
    if len(frames) != 1 or len(sidecars) > 1:
        raise BadRequest("Choose one hologram, together with its JSON sidecar if it has one.")
    order = decoded(request.form.get("order", ""), Order)
    sidecar = (sidecars[0].stream, sidecars[0].filename or "") if sidecars else (None, "")
    return started(station().upload(order, frames[0].filename or "upload", frames[0].stream, *sidecar))


@routes.get("/jobs/<job_id>")
def job(job_id: str) -> Response:
    return answer(station().worker.find(job_id))


@routes.delete("/jobs/<job_id>")
def cancel(job_id: str) -> Response:
    found = station().worker.find(job_id)
    found.cancelling = found.state == "running"
    return answer(found)


@routes.get("/device")
def describe_device() -> Response:
    camera = station().camera
    name = None
    with suppress(FileError):  # the status reports it
        name = donors.in_use(simulated=station().simulated)
    return answer(
        {
            "camera": None if station().worker.busy else camera.glance(camera.microscope.describe, _WAIT_S),
            "blank": camera.microscope.blank_taken,
            "health": device.health(),
            "card": upkeep.card(station().records),
            "calibration": next(
                (described(each) for each in calibrations.stored() if each.name == name), None
            ),
        }
    )


@routes.post("/device/move-frames")
def move_frames() -> Response:
    move = body(Move)
    work = partial(
        upkeep.move_frames, station().records, upkeep.drive_named(move.drive), move.older_than_days
    )
    return started(station().worker.submit(Job(title="Moving frames"), work))


@routes.post("/device/shut-down")
def shut_down() -> Response:
    if station().worker.busy:
        raise ConflictError("The instrument is still busy. Wait for it to finish, then shut down.")
    device.shut_down()
    return answer(None)


@routes.post("/simulator")
def simulator() -> Response:
    hand, camera = body(Hand), station().camera
    if not isinstance(camera.microscope, SimulatedMicroscope):
        raise MissingError("This instrument is not simulated.")
    if hand.slide:
        camera.call(partial(camera.microscope.load_slide, hand.slide))
    if hand.fault:
        camera.call(partial(camera.microscope.inject, hand.fault))
    if hand.press:
        camera.microscope.press()
    return answer(None)
