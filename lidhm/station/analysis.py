"""Carrying out a request for an analysis. Until its last step, the record stays as it was."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lidhm import __version__
from lidhm.core.clock import now
from lidhm.core.errors import CancelledError, FileError, LidhmError
from lidhm.core.progress import Progress
from lidhm.files import stored
from lidhm.records import contents
from lidhm.records.model import Analysis, Field, Input, MissingError, Record, Request, named
from lidhm.records.shelf import ANALYSIS
from lidhm.records.store import Records
from lidhm.report.summary import Summary
from lidhm.report.wording import count
from lidhm.station import frames
from lidhm.station.jobs import StoppingError, explain
from lidhm.station.technique import Technique
from lidhm.station.techniques import technique_of

MAX_ATTEMPTS = 5

_WORTH = {"invalid": 0, "withheld": 1, "not_detected": 2, "detected": 2}
_NOT_DONE = {
    "again": "The new analysis was not used",
    "add": "The field was not added",
    "take_out": "The field was not taken out",
    "put_back": "The field was not put back",
}


class FailedError(LidhmError):
    """An analysis failed, or gave less than the record already had."""


class DeletedError(CancelledError):
    """The record was deleted while it was being analysed."""


class Analyst:
    """Slow work, for the worker."""

    def __init__(self, records: Records) -> None:
        self._records, self._shelf = records, records.shelf

    def analyse(self, number: int, request: Request, progress: Progress) -> Any:
        """Returns the technique's result. Short of the service stopping, the request is gone afterwards."""
        try:
            record = self._records.change(number, lambda record: _attempted(record, request))
            if request.action == "first" and record.current:  # a further field got there first
                self._records.change(number, lambda record: _without(record, request))
                return None
            if request.attempts >= MAX_ATTEMPTS:
                raise LidhmError(f"Its analysis was interrupted {MAX_ATTEMPTS} times, and was given up.")
            with self._shelf.scratch() as scratch:
                analysis, result = self._make(record, request, scratch, progress)
                progress("Storing the result", 0)
                refusal = self._commit(number, request, analysis, scratch)
        except StoppingError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            if not self._records.index.has(number):
                raise DeletedError(f"Record {number} was deleted during its analysis.") from error
            if isinstance(error, Exception) and not isinstance(error, CancelledError):
                raise FailedError(self._abandon(number, request, explain(error))) from error
            self._abandon(number, request, "Its analysis was cancelled.")
            raise
        if refusal:
            raise FailedError(refusal)
        return result

    def check_ready(self, record: Record, again: Request | None = None) -> None:
        """Refuse now, before any light is spent, what would fail for want of a frame or a calibration."""
        technique_of(self._records, record).check_ready(record, again)
        for field in record.included:
            if again or not _measured_before(record, field):
                frames.path_of(self._shelf, record.number, field)

    def _make(
        self, record: Record, request: Request, folder: Path, progress: Progress
    ) -> tuple[Analysis, Any]:
        progress("Reading the frame", 0)
        technique, chosen = technique_of(self._records, record), _fields_after(record, request)
        if not chosen:
            raise LidhmError("A record needs at least one field.")
        entry, basis = technique.basis(record, request, progress)
        number = (
            max([*self._shelf.analysis_numbers(record.number), *(a.number for a in record.analyses), 0]) + 1
        )
        measured, measured_in, storing = {}, {}, []
        (folder / "pictures").mkdir()
        with ThreadPoolExecutor(1) as helper:  # it compresses while this thread counts and reports
            for field in chosen:
                if request.action != "again" and (earlier := self._reuse(technique, record, field, folder)):
                    measured_in[field.number], measured[field.number] = earlier
                else:
                    measured[field.number], store = technique.measure(record, field, basis, progress)
                    measured_in[field.number] = number
                    storing.append(helper.submit(store, folder))
            progress("Counting the cells", 0)
            result = technique.count(record, entry, measured, basis, {})
            brief, places = technique.summary(result), technique.places(result)
            sources = {field: technique.source(field, each) for field, each in measured.items()}
            analysis = Analysis(
                number=number,
                created=now(),
                version=__version__,
                entry=entry,
                inputs=tuple(
                    Input(
                        field=field.number,
                        sha256=sources[field.number][0],
                        blank=field.label.blank,
                        cells_counted=int(places["counted"][places["field"] == field.number].sum()),
                        measured_in=measured_in[field.number],
                    )
                    for field in chosen
                ),
                views=tuple(view for _, view in sources.values() if view),
                summary=brief,
                adopted=_is_adopted(record, request, brief),
            )
            analysis = technique.completed(analysis, chosen, result)
            progress("Writing the report", 0)
            contents.write_places(folder, places)
            (folder / ANALYSIS).write_bytes(stored.encode(analysis))
            technique.write(folder, record, analysis, basis, result)
        for each in storing:
            each.result()
        return analysis, result

    def _reuse(
        self, technique: Technique, record: Record, field: Field, folder: Path
    ) -> tuple[int, Any] | None:
        """Adding one field, or taking one out, leaves the others as they were measured."""
        if number := _measured_before(record, field):
            source = self._shelf.analysis_folder(record.number, number)
            with suppress(FileError, FileNotFoundError):  # it is measured again
                measured = technique.load(source, field.number, pictured=True)
                if technique.source(field.number, measured)[1]:
                    _share(*(contents.picture_path(each, field.number) for each in (source, folder)))
                return number, measured
        return None

    def _commit(self, number: int, request: Request, analysis: Analysis, folder: Path) -> str | None:
        """Returns why the analysis did not become the current one, if it did not."""
        reasons = " ".join(analysis.summary.reasons)
        if not analysis.adopted and request.action == "add":
            return self._abandon(number, request, reasons, finished=True)
        with self._records.holding(number) as record:
            self._shelf.place(folder, self._shelf.analysis_folder(number, analysis.number))
            record = replace(_without(record, request), analyses=(*record.analyses, analysis), settled=False)
            if not analysis.adopted:
                refusal = _not_done(request, reasons)
                self._records.save(record.changed(refusal, request.by, refusal=refusal))
                return refusal
            used = [each.field for each in analysis.inputs]
            self._records.save(
                record.changed(
                    _done(record, request, analysis),
                    request.by,
                    entry=replace(record.entry, calibration=analysis.entry.calibration),
                    fields=tuple(replace(each, included=each.number in used) for each in record.fields),
                    current=analysis.number,
                    problem=None,
                    refusal=None,
                )
            )
        return None

    def _abandon(self, number: int, request: Request, cause: str, *, finished: bool = False) -> str:
        """Drop the request, and return the message for whoever made it."""
        with self._records.holding(number) as record:
            record = _without(record, request)
            for field in map(record.field, request.fields if request.action == "add" else ()):
                self._shelf.set_aside(number, field)
                others = tuple(each for each in record.fields if each is not field)
                record = replace(record, fields=others, set_aside=(*record.set_aside, field.label))
            if record.current is None:
                record, message = replace(record, problem=cause), cause
            else:
                message = _not_done(request, cause)
            self._records.save(
                record.changed(message, request.by, refusal=message if finished else record.refusal)
            )
        return message


def _attempted(record: Record, request: Request) -> Record:
    """Count a start, so that a frame that kills the process cannot do so for ever."""
    if request not in record.requests:
        raise MissingError(f"Record {record.number} has no such request.")
    started = replace(request, attempts=request.attempts + 1)
    return replace(record, requests=tuple(started if each == request else each for each in record.requests))


def _without(record: Record, request: Request) -> Record:
    return replace(record, requests=tuple(each for each in record.requests if each.id != request.id))


def _fields_after(record: Record, request: Request) -> list[Field]:
    wanted = request.action != "take_out"
    return [each for each in record.fields if (wanted if each.number in request.fields else each.included)]


def _measured_before(record: Record, field: Field) -> int | None:
    """The analysis that holds the current one's measurement of this field, if this release made it."""
    if not record.analysis or record.analysis.version != __version__:
        return None
    return next((each.measured_in for each in record.analysis.inputs if each.field == field.number), None)


def _is_adopted(record: Record, request: Request, brief: Summary) -> bool:
    """A result gives way only to one that says as much, unless a field that it rests on was disowned."""
    if record.automatic is None or request.action == "take_out":
        return True
    if record.entry.kind == "donor":  # it has no parasitemia to lose
        return brief.status != "invalid" or record.automatic.status == "invalid"
    return _WORTH[brief.status] >= _WORTH[record.automatic.status]


def _not_done(request: Request, cause: str) -> str:
    return f"{_NOT_DONE.get(request.action, _NOT_DONE['again'])}, and the result stays as it was. {cause}"


def _done(record: Record, request: Request, analysis: Analysis) -> str:
    against = f" against {analysis.entry.calibration}" if analysis.entry.calibration else ""
    fields = named(request.fields) if request.fields else ""
    action = {
        "first": f"Analysed{against}",
        "again": f"Analysed again{against}",
        "add": f"Added {fields}",
        "take_out": f"Took {fields} out",
        "put_back": f"Put {fields} back",
    }[request.action]
    brief = analysis.summary
    cells = count(brief.cells_counted, "cell")
    outcome = [cells] if record.entry.kind == "donor" else [brief.headline, brief.figure, cells]
    return f"{action}: {', '.join(filter(None, outcome))}."


def _share(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT has no links
        shutil.copyfile(source, target)
