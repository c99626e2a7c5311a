"""Worker processes on this machine."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from lidhm.core import memory
from lidhm.core.errors import FileError, LidhmError
from lidhm.files.formats import frame_shape
from lidhm.optics.tiles import CORES, set_threads
from lidhm.pipeline.batch.work import Outcome, Task, perform

_LEAST_PIXELS = 24_000_000  # for each process, which takes as long to start as 4 million take to analyse
_PROCESS_BYTES, _PIXEL_BYTES = 200_000_000, 30  # twice what one takes, to leave room for other programs
_MOST_UNASKED = 4


def worth_starting(frames: Sequence[Path]) -> int:
    """How many processes these frames gain by. One alone leaves cores idle while it reads and writes."""
    largest_px = 1
    for path in set(frames):
        with suppress(FileError):  # its own row will say so
            largest_px = max(largest_px, math.prod(frame_shape(path)))
    fitting = memory.available_bytes() / (_PROCESS_BYTES + _PIXEL_BYTES * largest_px)
    return max(1, int(min(CORES, _MOST_UNASKED, fitting, len(frames) * largest_px / _LEAST_PIXELS)))


class Processes:
    """One process for each calling thread, so that one which dies takes only its own sample with it."""

    def __init__(self, jobs: int) -> None:
        self.slots = jobs
        self._context = multiprocessing.get_context("spawn")  # a fork would copy locks that threads hold
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def perform(self, task: Task) -> Outcome:
        caller = threading.get_ident()
        if caller not in self._pools:
            threads = -(-CORES // self.slots)
            self._pools[caller] = ProcessPoolExecutor(1, self._context, _start, (self._lifeline, threads))
            if hasattr(signal, "pthread_sigmask"):
                # The worker inherits this, so Ctrl-C prints no traceback even while it is starting.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pools[caller].submit(perform, task).result()
        except BrokenProcessPool:
            self._pools.pop(caller, None)
            raise LidhmError("Its process died, perhaps for lack of memory. Try fewer --jobs.") from None

    def close(self) -> None:
        """End the workers at once; they hold nothing that is not yet written."""
        self._held.close()
        for pool in list(self._pools.values()):
            pool.shutdown()


def _start(lifeline: Connection, threads: int) -> None:
    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()  # ends when the batch closes the pipe, or is killed
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    set_threads(threads)
