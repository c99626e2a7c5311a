"""The camera's own thread. Requests wait for it only briefly, so a hung camera holds up nothing else."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from lidhm.instrument.microscope import Microscope

Answer = TypeVar("Answer")


class CameraThread:
    def __init__(self, microscope: Microscope) -> None:
        self.microscope = microscope
        self._thread = ThreadPoolExecutor(1, "camera")
        self._asked: dict[Callable[[], Any], Future[Any]] = {}
        self._lock = threading.Lock()

    def call(self, action: Callable[[], Answer]) -> Answer:
        return self._thread.submit(action).result()

    def glance(self, question: Callable[[], Answer], wait_s: float) -> Answer | None:
        """None if the answer is late. Callers share one question, so questions never pile up."""
        with self._lock:
            asked = self._asked.get(question) or self._thread.submit(question)
            self._asked[question] = asked
        if not wait([asked], wait_s).done:
            return None
        with self._lock:
            self._asked.pop(question, None)
        return asked.result()

    def close(self) -> None:
        self._thread.submit(self.microscope.close)
        self._thread.shutdown()
