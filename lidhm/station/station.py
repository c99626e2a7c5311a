"""What can be asked of the instrument. The screen, the button and the command line all ask here."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import IO

from lidhm.core.errors import FileError, LidhmError
from lidhm.core.progress import Progress
from lidhm.files.settings import resolve
from lidhm.instrument import settings as instrument_settings
from lidhm.instrument.microscope import open_microscope
from lidhm.instrument.pi_camera import SIZE_PX
from lidhm.pipeline.measure import warm
from lidhm.records.model import ConflictError, MissingError
from lidhm.records.store import Records, open_records
from lidhm.station import donors, intake, kept
from lidhm.station.analysis import Analyst, FailedError
from lidhm.station.camera import CameraThread
from lidhm.station.intake import Order
from lidhm.station.jobs import Job, Worker

BUTTON_ORDER_LASTS_S = 10
"""A screen renews its order. One that was closed must not claim the next sample."""


class Station:
    """Methods that return a `Job` need `start`. The job goes on after they return."""

    def __init__(self, records: Records, *, simulate: bool) -> None:
        self.records, self.simulated = records, simulate
        self.analyst = Analyst(records)
        self.worker = Worker(self._catch_up)
        self.warm = False
        self._button = Order(), 0.0
        settings, problem = instrument_settings.load()
        self.notices = [*records.notices, *filter(None, [problem])]
        self._frame_size_px = settings.simulated_size_px if simulate else SIZE_PX
        self.camera = CameraThread(open_microscope(settings, simulate=simulate, on_press=self._on_press))

    def start(self) -> None:
        self.worker.start()

    def close(self) -> None:
        self.worker.stop()
        self.camera.close()

    def take(self, order: Order, progress: Progress) -> int:
        """Capture and store one frame, on the caller's time. Returns its record's number."""
        entry = intake.admit(self.records, order, simulated=self.simulated)
        capture = self.camera.call(partial(self.camera.microscope.capture, progress))
        progress("Storing the frame", 0)
        return intake.store_capture(self.records, capture, entry, order.add_to)

    def capture(self, order: Order, *, by_button: bool = False) -> Job:
        job = Job(title="Capture", subject=order.sample_id, by_button=by_button)

        def work(progress: Progress) -> None:
            if order.add_to:
                record = self.records.index.get(order.add_to)
                job.subject = record.entry.sample_id
                self.analyst.check_frames(record)
            job.record = self.take(order, progress)
            self._button = Order(), 0.0  # a sample ID serves one sample
            self.analyst.analyse(job.record, progress)

        return self.worker.submit(job, work, at_once=True)

    def arm_button(self, order: Order) -> None:
        """Say what the physical button captures."""
        if self.worker.busy and order != Order():
            raise ConflictError("The instrument is busy.")
        self._button = order, time.monotonic() + BUTTON_ORDER_LASTS_S

    def capture_blank(self) -> Job:
        def work(progress: Progress) -> str:
            self.camera.call(partial(self.camera.microscope.capture_blank, progress))
            return "The blank frame is stored, and is used from the next capture on."

        return self.worker.submit(Job(title="Blank frame"), work, at_once=True)

    def upload(self, order: Order, name: str, image: IO[bytes], sidecar: IO[bytes] | None) -> Job:
        """The frame is stored by the time that this returns."""
        if order.add_to:
            self.analyst.check_frames(self.records.index.get(order.add_to))
        return self._analysis(intake.store_upload(self.records, order, name, image, sidecar))

    def analyse_again(self, number: int, calibration: str | None) -> Job:
        """From the frames, with today's settings, and with another calibration if one is named."""
        record = self.records.index.get(number)
        if calibration := calibration or record.entry.calibration:
            donors.named(calibration, simulated=record.entry.simulated)
        self.analyst.check_frames(record)
        for frame in self.analyst.labels(record):
            kept.forget(frame.key)
        self.records.index.ask_for_analysis(number, calibration)
        return self._analysis(number)

    def review(self, number: int, field: int, cell: int, infected: bool | None) -> None:
        self.analyst.review(number, field, cell, infected)
        self.worker.wake()

    def calibrate(self, number: int) -> Job:
        def work(progress: Progress) -> str:
            calibration = self.analyst.calibrate(number, progress)
            sort = "simulated samples" if calibration.simulated else "samples"
            return f"New {sort} are now judged against {calibration.name} ({calibration.cell_count:,} cells)."

        return self.worker.submit(self._job("Calibration", number), work)

    def delete(self, number: int) -> None:
        record = self.records.index.get(number)
        with suppress(FileError):  # a record with a damaged label can be deleted too
            for frame in self.analyst.labels(record):
                kept.forget(frame.key)
        self.records.delete(number)

    def _analysis(self, number: int) -> Job:
        job = self._job("Analysis", number)
        job.record = number
        return self.worker.submit(job, partial(self.analyst.analyse, number))

    def _job(self, title: str, number: int) -> Job:
        return Job(title=title, subject=self.records.index.get(number).entry.sample_id)

    def _on_press(self) -> None:
        order, until_s = self._button
        with suppress(ConflictError):  # a second press: the screen already shows the first one's progress
            self.capture(order if time.monotonic() < until_s else Order(), by_button=True)

    def _catch_up(self, progress: Progress) -> bool:
        if not self.warm:
            try:
                warm(resolve({}), self._frame_size_px[::-1])
            except LidhmError as error:
                self.notices.append(str(error))
            finally:
                self.warm = True
            return True
        try:
            return self.analyst.catch_up(progress)
        except (FailedError, MissingError):  # the record says why or was deleted; the next need not wait
            return True
        finally:
            _return_freed_memory()


def _return_freed_memory() -> None:
    """glibc keeps what each thread frees, and a service that runs for weeks would creep upwards."""
    with suppress(AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def open_station(*, simulate: bool) -> Iterator[Station]:
    with open_records() as records, closing(Station(records, simulate=simulate)) as station:
        yield station
