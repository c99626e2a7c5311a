"""A loose ribbon cable can block a camera call for ever, even `close`, so each call gets a deadline."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from time import monotonic
from typing import TypeVar

from lidhm.instrument.parts import NO_FRAME, InstrumentError

T = TypeVar("T")
log = logging.getLogger(__name__)

_TICK_S = 0.1


def within(
    seconds: float,
    call: Callable[[], T],
    *,
    if_late: Callable[[T], object] | None = None,
    meanwhile: Callable[[float], object] | None = None,
) -> T:
    """What `call` returns, or an `InstrumentError`. `if_late` disposes of a result that comes too late.

    `meanwhile` is told the seconds waited so far, and can raise to stop waiting.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    # Not an executor: Python joins its threads at exit, and this one may never end.
    Thread(target=run, name="camera", daemon=True).start()
    start_s = monotonic()
    while not wait([future], min(_TICK_S, seconds)).done and monotonic() - start_s < seconds:
        if meanwhile:
            meanwhile(monotonic() - start_s)
    try:
        return future.result(0)
    except InstrumentError:
        raise
    except TimeoutError as error:
        if if_late:
            future.add_done_callback(lambda late: late.exception() or if_late(late.result()))
        raise InstrumentError(NO_FRAME) from error
    except Exception as error:  # libcamera's failures have no common type
        log.debug("The camera failed", exc_info=True)
        raise InstrumentError(f"The camera failed ({error}). Try again, then restart.") from error
