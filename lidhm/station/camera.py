"""The camera's own thread. Requests wait for it only briefly, so a hung camera holds up nothing else."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import monotonic
from typing import Any, TypeVar

from lidhm.instrument.microscope import Microscope

Answer = TypeVar("Answer")

_FRESH_S = 2


class CameraThread:
    def __init__(self, microscope: Microscope) -> None:
        self.microscope = microscope
        self._thread = ThreadPoolExecutor(1, "camera")
        self._asked: dict[Callable[[], Any], tuple[Future[Any], float]] = {}  # and when it was last wanted
        self._lock = threading.Lock()

    def call(self, action: Callable[[], Answer]) -> Answer:
        with self._lock:
            self._asked.clear()  # their answers would be from before the action
            future = self._thread.submit(action)
        return future.result()

    def glance(self, question: Callable[[], Answer], wait_s: float) -> Answer | None:
        """None if the answer is late. Callers share one question, so questions never pile up."""
        with self._lock:
            asked, wanted_s = self._asked.get(question, (None, 0))
            if asked and asked.done() and monotonic() - wanted_s > _FRESH_S:
                # That answer is stale. A caller this slow would miss the next one too, so it waits.
                asked, wait_s = None, 2 * _FRESH_S
            asked = asked or self._thread.submit(question)
            self._asked[question] = asked, monotonic()
        if not wait([asked], wait_s).done:
            return None
        with self._lock:
            self._asked.pop(question, None)
        return asked.result()

    def close(self) -> None:
        self._thread.submit(self.microscope.close)
        self._thread.shutdown()
