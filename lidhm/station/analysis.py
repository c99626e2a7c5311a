"""From a record's stored frames to its results, its pictures and its report."""

import dataclasses
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.errors import CalibrationError, CancelledError, LidhmError
from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress
from lidhm.diagnosis.decide import Verdicts
from lidhm.diagnosis.result import Result
from lidhm.files import stored
from lidhm.files.images import read_holograms
from lidhm.instrument import device
from lidhm.pipeline.judge import build_calibration, judge
from lidhm.pipeline.measure import measure
from lidhm.records.model import Cell, ConflictError, Frame, Outcome, Record, View
from lidhm.records.shelf import Part
from lidhm.records.store import Records
from lidhm.report import analysis as report
from lidhm.report import pictures
from lidhm.report.wording import count
from lidhm.station import donors, kept
from lidhm.station.jobs import StoppingError, explain

MAX_ATTEMPTS = 5
_SAME_CELL_PX = 2.0
_PAUSE_S = 1.0


class FailedError(LidhmError):
    """An analysis failed, and its record says so."""


class Analyst:
    """`review` is quick and may run on any thread. The rest is slow and belongs to the worker."""

    def __init__(self, records: Records) -> None:
        self._index, self._shelf = records.index, records.shelf
        self._reviewing = threading.Event()

    def catch_up(self, progress: Progress) -> bool:
        """Take one unfinished record a step further, if there is one."""
        record = self._index.unfinished()
        if record and record.state == "analysing":
            self.analyse(record.number, progress)
        elif record:
            self.write_reports(record.number, progress)
        return record is not None

    def analyse(self, number: int, progress: Progress) -> None:
        """Store the answer and the pictures. The report's files come later, so that nobody waits for them."""
        record = self._index.get(number)
        if record.state != "analysing":
            return
        with self._attempt(record):
            fields = self._measure(record, progress)
            progress("Counting the cells", 0)
            automatic, verdicts = self._judge(record, fields), self._verdicts(record, fields)
            reviewed = _outcome(self._judge(record, fields, verdicts)) if verdicts else None
            views = self._write_pictures(number, fields)
            self._shelf.discard(number, "automatic")
            cells = _to_review(automatic, verdicts)
            self._index.save_automatic(record, (_outcome(automatic), reviewed), views, cells)

    def write_reports(self, number: int, progress: Progress) -> None:
        """Count again with the verdicts. The files wait for a pause, or they would delay the next count."""
        self._reviewing.clear()
        record = self._index.get(number)
        with self._attempt(record):
            fields = self._measure(record, progress)
            verdicts = self._verdicts(record, fields)
            reviewed = self._judge(record, fields, verdicts) if verdicts else None
            if reviewed:
                self._index.save_reviewed(record, _outcome(reviewed))
                self._reviewing.wait(_PAUSE_S)
            if self._index.get(number).revision != record.revision:
                return
            if not (self._shelf.folder(number) / "automatic").exists():
                self._write_report(record, "automatic", self._judge(record, fields))
            if reviewed:
                note = f"This is the reviewed result: the operator judged {count(len(verdicts), 'cell')}."
                self._write_report(record, "reviewed", reviewed, note)
            else:
                self._shelf.discard(number, "reviewed")
            self._index.finish(record)

    def review(self, number: int, field: int, cell: int, infected: bool | None) -> None:
        """Store a verdict, for the worker to count."""
        record = self._index.get(number)
        if not all(kept.has(frame.key) for frame in self.labels(record)):
            self.check_frames(record)
        self._index.review(number, field, cell, infected)
        self._reviewing.set()

    def calibrate(self, number: int, progress: Progress) -> Calibration:
        """Make a donor's record the calibration in use, or say why that donor will not do."""
        record = self._index.get(number)
        if record.entry.kind != "donor":
            raise ConflictError(f"Record {number} is a sample. Only a healthy donor's record can calibrate.")
        holograms = (self._hologram(record, field) for field in record.field_numbers)
        calibration = build_calibration(holograms, record.entry.sample_id or f"donor-{number}", progress)
        if calibration.refusals:
            raise CalibrationError(" ".join(calibration.refusals))
        calibration = calibrations.store(calibration)
        donors.use(self._index, calibration.name)
        return calibration

    def result(self, number: int, progress: Progress) -> Result:
        """The automatic result in full."""
        record = self._index.get(number)
        return self._judge(record, self._measure(record, progress))

    def labels(self, record: Record) -> list[Frame]:
        return [self._shelf.label(record.number, field) for field in record.field_numbers]

    def check_frames(self, record: Record) -> None:
        """Refuse now what would lose the record its result for want of a frame."""
        for field in record.field_numbers:
            self._frame_path(record, field)

    @contextmanager
    def _attempt(self, record: Record) -> Iterator[None]:
        try:
            if self._index.begin_attempt(record.number) > MAX_ATTEMPTS:
                raise LidhmError(f"Its analysis was interrupted {MAX_ATTEMPTS} times, and was given up.")
            yield
        except StoppingError:
            raise
        except Exception as error:
            problem = "Its analysis was cancelled." if isinstance(error, CancelledError) else explain(error)
            self._index.fail(record, problem)
            if isinstance(error, CancelledError):
                raise
            raise FailedError(problem) from error

    def _frame_path(self, record: Record, field: int) -> Path:
        return self._shelf.find_frame(record.number, field, [drive.path for drive in device.usb_drives()])

    def _hologram(self, record: Record, field: int) -> Hologram:
        frame, entry = self._shelf.label(record.number, field), record.entry
        blank = self._shelf.blanks / frame.blank if frame.blank else None
        hologram = next(read_holograms(self._frame_path(record, field), {}, blank))
        place = f"record {record.number}" + (f", field {field}" if field > 1 else "")
        name = f"{entry.sample_id or frame.uploaded_as or 'Sample'} ({place})"
        return dataclasses.replace(hologram, source=replace(hologram.source, name=name))

    def _measure(self, record: Record, progress: Progress) -> list[Measurement]:
        fields = []
        for field, frame in enumerate(self.labels(record), 1):
            if (measured := kept.load(frame.key)) is None:
                progress("Reading the frame", 0)
                kept.keep(frame.key, measured := measure(self._hologram(record, field), progress))
            fields.append(measured)
        return fields

    def _judge(
        self, record: Record, fields: Sequence[Measurement], verdicts: Verdicts | None = None
    ) -> Result:
        entry = record.entry
        calibration = (
            donors.named(entry.calibration, simulated=entry.simulated) if entry.calibration else None
        )
        result = judge(fields, calibration, verdicts)
        noticed = dict.fromkeys(note for frame in self.labels(record) for note in frame.notes)
        return dataclasses.replace(result, notes=(*noticed, *result.notes))

    def _verdicts(self, record: Record, fields: Sequence[Measurement]) -> Verdicts:
        """Found again by position, because another analysis or release may number the cells otherwise."""
        verdicts = {}
        for judged in self._index.cells(record.number, judged_only=True):
            cells = fields[judged.field - 1].cells
            apart_px = np.hypot(cells["x_px"] - judged.x_px, cells["y_px"] - judged.y_px)
            if (apart_px < _SAME_CELL_PX).any():
                verdicts[judged.field - 1, int(cells["cell"][np.nanargmin(apart_px)])] = bool(judged.infected)
        return verdicts

    def _write_report(self, record: Record, part: Part, result: Result, *notes: str) -> None:
        by = f" by {record.entry.operator}" if record.entry.operator else ""
        origin = f"Record {record.number}, made{by} at {record.created[:16].replace('T', ' ')} UTC."
        with self._shelf.scratch() as scratch:
            report.write(dataclasses.replace(result, notes=(origin, *notes, *result.notes)), scratch)
            self._shelf.replace(scratch, record.number, part)

    def _write_pictures(self, number: int, fields: Sequence[Measurement]) -> list[View]:
        """Unmarked: the screen draws the marks, so that they stay sharp and follow the review."""
        views = []
        with self._shelf.scratch() as scratch:
            for field, measured in enumerate(fields, 1):
                if picture := measured.picture:
                    (scratch / self._shelf.picture(number, field).name).write_bytes(
                        pictures.jpeg(picture.phase)
                    )
                    views.append(
                        View(
                            field=field, box=pictures.whole(picture), pixel_um=float(picture.sample_pixel_um)
                        )
                    )
            self._shelf.replace(scratch, number, "pictures")
        return views


def _outcome(result: Result) -> Outcome:
    return msgspec.convert(
        stored.plain({name: getattr(result, name) for name in Outcome.__struct_fields__}), Outcome
    )


def _to_review(result: Result, verdicts: Verdicts) -> list[Cell]:
    rows = result.cells[["field", "cell", "x_px", "y_px", "dry_mass_pg", "label"]].tolist()
    return [
        Cell(field + 1, cell, round(x_px, 2), round(y_px, 2), round(mass_pg, 1), verdicts.get((field, cell)))
        for field, cell, x_px, y_px, mass_pg, label in rows
        if label == "infected" or (field, cell) in verdicts
    ]
