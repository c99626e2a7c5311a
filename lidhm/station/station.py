"""What can be asked of the instrument. The screen, the button and the command line all ask here."""

import ctypes
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from lidhm.calibration import store as calibrations
from lidhm.core.errors import CalibrationError, LidhmError
from lidhm.core.progress import Progress
from lidhm.files.settings import resolve
from lidhm.instrument import settings as instrument_settings
from lidhm.instrument.microscope import open_microscope
from lidhm.instrument.pi_camera import SIZE_PX
from lidhm.pipeline.measure import warm
from lidhm.records.model import ConflictError, MissingError, Part, Record, Request
from lidhm.records.store import Records, check_room, open_records
from lidhm.station import donors, intake
from lidhm.station.analysis import Analyst, DeletedError, FailedError
from lidhm.station.camera import CameraThread
from lidhm.station.intake import Order
from lidhm.station.jobs import Job, Worker
from lidhm.station.review import Reviewer
from lidhm.station.smear_intake import Photo, SmearOrder, store_photographs

BUTTON_ORDER_LASTS_S = 10
"""A screen renews its order. One that was closed must not claim the next sample."""

_CORRECTABLE = {"sample_id": "sample ID", "operator": "operator"}


class Station:
    """Methods that return a `Job` need `start`. The job goes on after they return."""

    def __init__(self, records: Records, *, simulate: bool) -> None:
        self.records, self.simulated = records, simulate
        self.analyst, self.reviewer = Analyst(records), Reviewer(records)
        outdated = [each.name for each in calibrations.stored() if each.outdated and not each.refusals]
        self._left_over: deque[Callable[[Progress], object]] = deque(
            [
                *(
                    partial(self.analyse, r.number, each)
                    for r in records.index.waiting()
                    for each in r.requests
                ),
                *(partial(self._bring_over, name) for name in reversed(outdated)),
            ]
        )
        self.worker = Worker(self._catch_up)
        self.warm = False
        self._turn = 0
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

    def take(self, order: Order, progress: Progress) -> tuple[int, Request]:
        """Capture and store one frame, on the caller's time. Returns its record's number and request."""
        entry = intake.admit(self.records, order, simulated=self.simulated)
        if order.add_to:
            self.analyst.check_ready(self.records.index.get(order.add_to))
        capture = self.camera.call(partial(self.camera.microscope.capture, progress))
        progress("Storing the frame", 0)
        return intake.store_capture(self.records, capture, entry, order.add_to)

    def analyse(self, number: int, request: Request, progress: Progress) -> Any:
        """Carry a request out, on the caller's time."""
        self._settle(number)  # so that the analysis that is replaced keeps its whole review
        try:
            return self.analyst.analyse(number, request, progress)
        finally:
            self._settle(number)

    def capture(self, order: Order, *, by_button: bool = False) -> Job:
        job = Job(title="Capture", subject=order.sample_id, by_button=by_button)

        def work(progress: Progress) -> None:
            if order.add_to:
                job.subject = self.records.index.get(order.add_to).entry.sample_id
            job.record, request = self.take(order, progress)
            self._button = Order(), 0.0  # a sample ID serves one sample
            self._analyse_for(job, request, progress)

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

    def upload(
        self, order: Order, name: str, image: IO[bytes], sidecar: IO[bytes] | None, sidecar_name: str = ""
    ) -> Job:
        """The frame is stored by the time that this returns."""
        if order.add_to:
            self.analyst.check_ready(self.records.index.get(order.add_to))
        return self._analysis(*intake.store_upload(self.records, order, name, image, sidecar, sidecar_name))

    def upload_smear(self, order: SmearOrder, photos: Sequence[Photo]) -> Job:
        """The photographs are stored by the time that this returns."""
        if order.add_to:
            self.analyst.check_ready(self.records.index.get(order.add_to))
        return self._analysis(*store_photographs(self.records, order, photos))

    def analyse_again(self, number: int, calibration: str | None, by: str = "") -> Job:
        """From the frames, with today's settings, and with another calibration if one is named."""
        request = Request(action="again", calibration=calibration or None, by=intake.typed(by))
        self.analyst.check_ready(self.records.index.get(number), request)
        return self._ask(number, request)

    def include_field(self, number: int, field: int, included: bool, by: str = "") -> Job:
        """Take a field out of a record, or put it back. Its frame and its verdicts stay either way."""
        with self.records.holding(number) as record:
            if record.field(field).included == included or any(
                field in each.fields for each in record.requests
            ):
                raise ConflictError(f"Field {field} is already {'in' if included else 'out'}, or on its way.")
            if included:
                check_room(record)
            elif len(record.included) == 1:
                raise ConflictError("A record needs at least one field. Delete the record instead.")
            request = Request(
                action="put_back" if included else "take_out", fields=(field,), by=intake.typed(by)
            )
            return self._ask(number, request)

    def correct(self, number: int, by: str = "", **values: str) -> Record:
        """Correct `sample_id` or `operator`. The reports stay, under a line that corrects them."""
        by, values = intake.typed(by), {key: intake.typed(value) for key, value in values.items()}
        with self.records.holding(number) as record:
            for key, value in values.items():
                if (was := getattr(record.entry, key)) != value:
                    what = f"Corrected the {_CORRECTABLE[key]} from “{was}” to “{value}”."
                    record = record.changed(
                        what, by, entry=replace(record.entry, **{key: value}), settled=False
                    )
            self.records.save(record)
        self.worker.wake()
        return record

    def review(
        self,
        number: int,
        field: int,
        cell: int,
        infected: bool | None,
        by: str = "",
        shown: int | None = None,
        kind: str = "",
    ) -> Record:
        record = self.reviewer.judge(number, field, cell, infected, intake.typed(by), shown, kind)
        self.worker.wake()
        return record

    def report_file(self, number: int, part: Part, name: str, analysis: int | None = None) -> Path:
        """Of the current analysis, unless another is named."""
        record = self.records.index.get(number)
        if not record.settled or not (analysis := analysis or record.current):
            raise ConflictError(record.problem or "The report is still being written. Try again in a moment.")
        path = self.records.shelf.analysis_folder(number, record.numbered(analysis).number) / part / name
        review = record.review_of(analysis)
        counted = record.reviewed if analysis == record.current else review.summary
        if not path.is_file() or (part == "reviewed" and not (counted and review.written)):
            raise MissingError("The record has no such file.")
        return path

    def calibrate(self, number: int) -> Job:
        def work(progress: Progress) -> str:
            calibration = donors.calibrate(self.records, self.records.index.get(number), progress)
            sort = "simulated samples" if calibration.simulated else "samples"
            return f"New {sort} are now judged against {calibration.name} ({calibration.cell_count:,} cells)."

        return self.worker.submit(self._job("Calibration", number), work)

    def delete(self, number: int) -> None:
        self.records.delete(number)

    def finish_one(self, progress: Progress) -> bool:
        """Do one piece of what nobody is waiting for, if there is any."""
        if self._left_over:
            # A record that failed says why, and one that is gone needs nothing.
            with suppress(FailedError, DeletedError, MissingError, CalibrationError):
                self._left_over.popleft()(progress)
            return True
        if not (unsettled := self.records.index.unsettled()):
            return False
        self._turn += 1  # in turn, so that a record that cannot be written holds up no other
        with suppress(MissingError):
            self.reviewer.settle(unsettled[self._turn % len(unsettled)], pause=True)
        return True

    def _ask(self, number: int, request: Request) -> Job:
        self.records.change(number, lambda record: replace(record, requests=(*record.requests, request)))
        return self._analysis(number, request)

    def _analysis(self, number: int, request: Request) -> Job:
        job = self._job("Analysis", number)
        job.record = number
        return self.worker.submit(job, partial(self._analyse_for, job, request))

    def _analyse_for(self, job: Job, request: Request, progress: Progress) -> None:
        assert job.record
        try:
            self.analyse(job.record, request, progress)
        except DeletedError:
            job.record = None
            raise

    def _settle(self, number: int) -> None:
        with suppress(LidhmError, OSError):  # the worker tries again, and logs the cause
            self.reviewer.settle(number)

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
            return self.finish_one(progress)
        finally:
            _return_freed_memory()

    def _bring_over(self, name: str, progress: Progress) -> None:
        if (calibration := donors.named(name)).outdated:  # an analysis may have needed it first
            try:
                donors.bring_over(self.records, calibration, progress)
            except CalibrationError as error:
                if name == donors.in_use(simulated=self.simulated):
                    self.notices.append(
                        f"The calibration {name} is from an earlier lidhm, and gives no result. {error} "
                        "Calibrate again."
                    )


def _return_freed_memory() -> None:
    """glibc keeps what each thread frees, and a service that runs for weeks would creep upwards."""
    with suppress(AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def open_station(*, simulate: bool) -> Iterator[Station]:
    with open_records() as records, closing(Station(records, simulate=simulate)) as station:
        yield station
