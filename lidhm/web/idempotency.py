"""A request repeated with the same Idempotency-Key is done once, and gets the first answer again.

A screen that loses the network cannot know whether its request arrived, so it sends it again.
"""

import threading
from concurrent.futures import Future

from flask import Blueprint, Response, g, request

hooks = Blueprint("idempotency", __name__)

_REMEMBERED = 200
_answers: dict[tuple[str, ...], Future[Response]] = {}
_lock = threading.Lock()


@hooks.before_app_request
def answer_again() -> Response | None:
    if request.method == "GET" or not (key := request.headers.get("Idempotency-Key")):
        return None
    ours: Future[Response] = Future()
    with _lock:
        first = _answers.setdefault((request.method, request.path, key), ours)
        if len(_answers) > _REMEMBERED:
            del _answers[next(iter(_answers))]
    if first is ours:
        g.answer = ours
        return None
    return _copy(first.result())


@hooks.after_app_request
def remember(response: Response) -> Response:
    if "answer" in g:
        g.answer.set_result(_copy(response))
    return response


def _copy(response: Response) -> Response:
    return Response(response.get_data(), response.status, response.headers.copy())
