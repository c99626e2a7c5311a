"""Requests in and answers out, as the routes share them."""

from typing import Any, TypeVar

import msgspec
from flask import Response, current_app, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from lidhm.station.jobs import Job
from lidhm.station.station import Station

UPLOAD_LIMIT_BYTES = 100_000_000
_JSON_LIMIT_BYTES = 10_000

Asked = TypeVar("Asked")


def station() -> Station:
    return current_app.extensions["station"]


def body(kind: type[Asked]) -> Asked:
    """The request's JSON, checked. No body at all stands for an empty object."""
    if (request.content_length or 0) > _JSON_LIMIT_BYTES:
        raise RequestEntityTooLarge
    return decoded(request.get_data(), kind)


def decoded(text: str | bytes, kind: type[Asked]) -> Asked:
    try:
        return msgspec.json.decode(text or "{}", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadRequest(f"The request cannot be read: {error}.") from error


def query(kind: type[Asked]) -> Asked:
    try:
        return msgspec.convert(request.args.to_dict(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"The query cannot be read: {error}.") from error


def answer(value: Any, status: int = 200) -> Response:
    if value is None:
        return Response(status=204)
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def started(job: Job) -> Response:
    response = answer(job, 202)
    response.location = f"/api/jobs/{job.id}"
    return response
