"""The one thread that does slow work: jobs that somebody waits for first, then whatever is unfinished."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

from lidhm.core.errors import CancelledError, LidhmError
from lidhm.core.progress import Progress
from lidhm.records.model import ConflictError, MissingError

_REMEMBERED = 100
_STUCK_AFTER_S = 600
_RETRY_AFTER_S = 5

log = logging.getLogger(__name__)


class StoppingError(CancelledError):
    """The service is stopping. The work is taken up again at the next start."""


class Job(Struct, kw_only=True):
    """Its id is random, so a screen that outlives a restart cannot take another job for its own."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    title: str
    subject: str = ""
    by_button: bool = False
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    stage: str = "Getting ready"
    done: float = 0.0
    cancelling: bool = False
    record: int | None = None  # set once its frame is safely stored
    message: str | None = None


Work = Callable[[Progress], str | None]
"""It may return a message for the operator."""


def explain(error: Exception) -> str:
    """Any failure in one line. One that lidhm did not foresee is logged in full."""
    if isinstance(error, LidhmError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file could not be used: {error.strerror or error}."
    log.error("Unexpected failure", exc_info=error)
    return f"lidhm failed unexpectedly ({type(error).__name__}). The service's log has the details."


class Worker:
    def __init__(self, catch_up: Callable[[Progress], bool]) -> None:
        """`catch_up` does one piece of unfinished work, and says whether it found any."""
        self._catch_up = catch_up
        self._recent: deque[Job] = deque(maxlen=_REMEMBERED)
        self._waiting: deque[tuple[Job, Work]] = deque()
        self._lock, self._wakened = threading.Lock(), threading.Event()
        self._stopping = False
        self._last_sign_s = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def wake(self) -> None:
        self._wakened.set()

    @property
    def responsive(self) -> bool:
        return self._thread.is_alive() and time.monotonic() - self._last_sign_s < _STUCK_AFTER_S

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    @property
    def latest(self) -> Job | None:
        """The job in hand, or else the last one."""
        with self._lock:
            return self._waiting[0][0] if self._waiting else self._recent[-1] if self._recent else None

    def submit(self, job: Job, work: Work, *, at_once: bool = False) -> Job:
        """Work with the camera is refused rather than queued: by its turn, the slide may be another."""
        with self._lock:
            if at_once and self._waiting:
                raise ConflictError("The instrument is still busy. Wait for it to finish, then try again.")
            self._recent.append(job)
            self._waiting.append((job, work))
        self.wake()
        return job

    def find(self, job_id: str) -> Job:
        with self._lock:
            job = next((job for job in self._recent if job.id == job_id), None)
        if job is None:
            raise MissingError(
                "The instrument has restarted. Any frame that it had stored is in the history."
            )
        return job

    def _run(self) -> None:
        while not self._stopping:
            self._wakened.clear()
            self._last_sign_s = time.monotonic()
            if self._waiting:
                self._do(*self._waiting[0])
                continue
            try:
                found = self._catch_up(self._alive)
            except Exception as error:  # a full or failing card must not end the thread
                log.warning(explain(error))
                found = False
            if not found:
                self._wakened.wait(_RETRY_AFTER_S)

    def _do(self, job: Job, work: Work) -> None:
        def progress(stage: str, done: float) -> None:
            self._alive(stage, done)
            if job.cancelling:
                raise CancelledError("It was cancelled.")
            job.stage, job.done = stage, float(done)

        state: Literal["done", "failed", "cancelled"] = "done"
        try:
            job.message = work(progress)
        except Exception as error:
            job.message, state = (
                explain(error),
                "cancelled" if isinstance(error, CancelledError) else "failed",
            )
        with self._lock:  # whoever sees the job ended can start the next
            self._waiting.popleft()
            job.state = state

    def _alive(self, stage: str, done: float) -> None:
        self._last_sign_s = time.monotonic()
        if self._stopping:
            raise StoppingError("The service is stopping.")
