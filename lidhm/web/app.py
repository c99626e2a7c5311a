"""The Flask application, and the server that runs it."""

import logging
import signal
import threading
from collections.abc import Callable

import waitress
from flask import Flask, Response, send_file
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from lidhm.core.errors import LidhmError, SettingError
from lidhm.instrument.microscope import InstrumentError
from lidhm.instrument.watchdog import notify
from lidhm.records.model import ConflictError, MissingError
from lidhm.report import evidence
from lidhm.station.jobs import explain
from lidhm.station.station import Station
from lidhm.web import calibration_routes, instrument_routes, record_routes, smear_routes
from lidhm.web.access import Guard, protect
from lidhm.web.exchange import UPLOAD_LIMIT_BYTES, answer

_WATCHDOG_EVERY_S = 2
_STATUSES = ((MissingError, 404), (ConflictError, 409), (InstrumentError, 503), (LidhmError, 400))


def create_app(station: Station, password: str | None = None) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = UPLOAD_LIMIT_BYTES
    app.extensions["station"] = station
    app.before_request(Guard(password))
    app.after_request(protect)
    app.register_error_handler(Exception, _refusal)
    app.add_url_rule("/", "interface", lambda: app.send_static_file("index.html"))
    # The review screen draws a cell's evidence with the report's own script.
    app.add_url_rule("/static/evidence.js", "evidence", lambda: send_file(evidence.SCRIPT))
    app.register_blueprint(calibration_routes.routes, url_prefix="/api")
    app.register_blueprint(instrument_routes.routes, url_prefix="/api")
    app.register_blueprint(record_routes.routes, url_prefix="/api")
    app.register_blueprint(smear_routes.routes, url_prefix="/api")
    return app


def serve(station: Station, host: str, port: int, password: str | None, ready: Callable[[int], None]) -> None:
    """Answer until Ctrl-C or SIGTERM. `ready` is told the port once requests are taken."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = waitress.create_server(
            create_app(station, password),
            host="127.0.0.1" if host == "localhost" else host,
            port=port,
            threads=8,
            max_request_body_size=UPLOAD_LIMIT_BYTES,
            ident="lidhm",
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "that is not an address of this computer"
        raise SettingError(f"Cannot listen on {host}, port {port}: {reason}.") from error
    listening = threading.Thread(target=server.run, name="http", daemon=True)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    station.start()
    listening.start()
    notify("READY=1")
    ready(int(server.effective_port))
    while not stop.wait(_WATCHDOG_EVERY_S):
        if listening.is_alive() and station.worker.responsive:
            notify("WATCHDOG=1")
    notify("STOPPING=1")


def _refusal(error: Exception) -> Response:
    if isinstance(error, RequestEntityTooLarge):
        return answer(
            {"error": f"That is too large. An upload can be {UPLOAD_LIMIT_BYTES // 10**6} MB."}, 413
        )
    if isinstance(error, HTTPException):
        response = answer({"error": error.description}, error.code or 500)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)
    return answer({"error": explain(error)}, status)
