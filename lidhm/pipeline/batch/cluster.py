"""Workers of a Dask cluster. Frames travel to them and reports come back, so no disk is shared."""

import importlib.metadata
import logging
import warnings
from concurrent.futures import CancelledError

from lidhm import __version__
from lidhm.core.errors import LidhmError
from lidhm.pipeline.batch.work import Outcome, Task, conclude
from lidhm.pipeline.measure import measure

PATIENCE_S = 20
MOST_IN_FLIGHT = 32  # each sample on its way holds its frames in this machine's memory


class ClusterError(LidhmError):
    """The cluster cannot be used at all, whichever sample it is given."""


class Cluster:
    """Each field is one Dask task, which the scheduler gives to another worker if its own is lost."""

    def __init__(self, address: str, jobs: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise ClusterError("--scheduler needs Dask: pip install 'lidhm[cluster]'.") from None
        # Dask would rather that frames were scattered, but scattered data dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        for part in ("client", "batched"):  # they log a traceback when a connection closes under them
            logging.getLogger(f"distributed.{part}").setLevel(logging.CRITICAL)
        self._address = address
        try:
            self._client = Client(address, timeout=PATIENCE_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise
        # One more than the workers can take, so that a frame is being read while they are all busy.
        self.slots = jobs or min(sum(self._client.nthreads().values()) + 1, MOST_IN_FLIGHT)

    def perform(self, task: Task) -> Outcome:
        from distributed import KilledWorker

        submit = self._client.submit
        try:
            fields = [submit(measure, hologram, pure=False) for hologram in task.holograms()]
            return submit(conclude, fields, task.calibration, task.figures, pure=False).result()
        except KilledWorker:
            raise LidhmError("Every worker that tried it died, perhaps for lack of memory.") from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise ClusterError(
                    f"The scheduler at {self._address} was lost. The same command resumes the batch."
                ) from error
            raise

    def close(self) -> None:
        self._client.close()

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_S)
        except TimeoutError:
            raise ClusterError(f"The scheduler at {self._address} has no workers.") from None
        for worker, found in self._client.run(importlib.metadata.version, "lidhm", on_error="return").items():
            if found != __version__:
                raise ClusterError(f"The worker at {worker} needs lidhm {__version__}, as installed here.")
