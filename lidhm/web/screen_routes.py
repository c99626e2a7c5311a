"""Routes that tell a screen the instrument's state, and what the instrument's own screen must remember."""

import math
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import Any

from flask import Blueprint, Response, current_app, request
from msgspec import Struct

from lidhm import __version__
from lidhm.calibration.donor import LEAST_DONOR_CELLS
from lidhm.core.errors import FileError
from lidhm.core.home import data_folder
from lidhm.files.output import write_atomic
from lidhm.instrument import clock
from lidhm.instrument.microscope import SimulatedMicroscope
from lidhm.instrument.simulated import SLIDES
from lidhm.records.model import ConflictError
from lidhm.records.store import MAX_FIELDS
from lidhm.report import smear_counts, wording
from lidhm.smear import extras
from lidhm.station import donors
from lidhm.station.intake import Order
from lidhm.web.exchange import UPLOAD_LIMIT_BYTES, answer, body, station

routes = Blueprint("screen", __name__)

_KIOSK_GONE_AFTER_S = 10


@dataclass
class Session:
    """One run of the service."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    kiosk_seen_s: float = -math.inf


class Operator(Struct, forbid_unknown_fields=True):
    name: str


class Setting(Struct, forbid_unknown_fields=True):
    zone: str
    time: datetime | None = None


routes.record_once(lambda setup: setup.app.extensions.update(session=Session()))


@routes.get("/status")
def status() -> Response:
    microscope, session = station().camera.microscope, current_app.extensions["session"]
    if "kiosk" in request.args:
        session.kiosk_seen_s = monotonic()
    notices, calibration = [*station().notices, *microscope.notices], None
    try:
        calibration = donors.in_use(simulated=station().simulated)
    except FileError as error:  # the screen needs a status even so
        notices.append(str(error))
    operator = data_folder() / "operator.txt"
    facts: dict[str, Any] = {
        "version": __version__,
        "session": session.id,
        "kiosk": monotonic() - session.kiosk_seen_s < _KIOSK_GONE_AFTER_S,
        "simulated": station().simulated,
        "warm": station().warm,
        "job": station().worker.latest,
        "revision": station().records.revision,
        "calibration": calibration,
        "operator": operator.read_text("utf-8", "replace") if operator.exists() else "",
        "zone": clock.zone(),
        "notices": notices,
        "cautions": wording.CAUTIONS,
        "reads_smears": extras.installed("smear"),
        "smear_cautions": smear_counts.CAUTIONS,
        "smear_photographs": MAX_FIELDS["smear"],
        "donor_cells": LEAST_DONOR_CELLS,
        "upload_limit_bytes": UPLOAD_LIMIT_BYTES,
    }
    if isinstance(microscope, SimulatedMicroscope):
        facts |= {"slide": microscope.bench.slide, "slides": list(SLIDES)}
    return answer(facts)


@routes.put("/operator")
def remember_operator() -> Response:
    """The kiosk's browser keeps nothing across a restart."""
    write_atomic(data_folder() / "operator.txt", Order(operator=body(Operator).name).operator.encode())
    return answer(None)


@routes.get("/clock")
def read_clock() -> Response:
    return answer(clock.read())


@routes.put("/clock")
def set_clock() -> Response:
    setting = body(Setting)
    if station().worker.busy:
        raise ConflictError("The instrument is still busy. Wait for it to finish, then set the clock.")
    clock.set_to(setting.zone, setting.time)
    return read_clock()


@routes.get("/clock/zones")
def zones() -> Response:
    return answer(clock.zones())
