"""Worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection

from lidhm.core.errors import LidhmError
from lidhm.optics.tiles import set_threads
from lidhm.pipeline.batch.work import Outcome, Task, perform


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
            threads = -(-(os.cpu_count() or 1) // self.slots)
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
