"""Routes for the rig check, on a frame that the camera takes for it and that is not kept."""

from functools import partial

from flask import Blueprint, Response, current_app

from lidhm.core.progress import Progress
from lidhm.files import stored
from lidhm.records.model import MissingError
from lidhm.station.jobs import Job
from lidhm.web.exchange import answer, started, station

routes = Blueprint("rig", __name__)


@routes.post("/device/rig-check")
def check() -> Response:
    camera, kept = station().camera, current_app.extensions

    def work(progress: Progress) -> None:
        from lidhm.rig.check import check_rig  # with SciPy, which the service needs for nothing else

        kept.pop("rig report", None)
        capture = camera.call(partial(camera.microscope.capture, progress))
        report = check_rig(capture.hologram(), progress=progress)
        kept["rig report"] = stored.plain(report)

    return started(station().worker.submit(Job(title="Rig check"), work, at_once=True))


@routes.get("/device/rig-check")
def latest() -> Response:
    if not (report := current_app.extensions.get("rig report")):
        raise MissingError("No rig check has finished since the service started, or the last one failed.")
    return answer(report)
