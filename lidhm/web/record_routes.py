"""Routes for the records: the history, results, reviews, reports and exports."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from flask import Blueprint, Response, send_file
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict
from werkzeug.exceptions import BadRequest

from lidhm.assay.growth import TimePoint, growth
from lidhm.records import contents
from lidhm.records.model import Analysis, MissingError, Part, Record
from lidhm.report.experiments import RINGS_UNSEEN, growth_sentence
from lidhm.report.summary import Summary
from lidhm.station import donors, exports, upkeep
from lidhm.station.intake import RecordNumber
from lidhm.station.jobs import Job
from lidhm.web.access import report_policy
from lidhm.web.exchange import answer, body, query, started, station

routes = Blueprint("records", __name__)

_NUMBER = f"int(max={2**62})"  # SQLite has no larger
_RECORD = f"/records/<{_NUMBER}:number>"
_FILE = "<any(automatic, reviewed):part>/<any('report.html', 'result.json', 'cells.csv'):name>"
_CELL = f"{_RECORD}/cells/<{_NUMBER}:field>/<{_NUMBER}:cell>"
_EXPORT = f"/exports/<any({', '.join(map(repr, exports.FILES))}):name>"


class Search(Struct, forbid_unknown_fields=True):
    q: str = ""
    zone: str = ""  # in which `q` means a date
    before: RecordNumber | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class Selection(Struct, forbid_unknown_fields=True):
    q: str = ""
    zone: str = ""
    record: RecordNumber | None = None
    drive: str = ""


class Listing(Struct, forbid_unknown_fields=True):
    all: bool = False


class Signed(Struct, kw_only=True, forbid_unknown_fields=True):
    by: str = ""  # for the audit trail


class Judgement(Signed, kw_only=True):
    infected: bool | None
    kind: str = ""
    analysis: int | None = None


class Again(Signed, kw_only=True):
    calibration: str | None = None


class Inclusion(Signed, kw_only=True):
    included: bool


class Correction(Signed, kw_only=True):
    sample_id: str | UnsetType = UNSET
    operator: str | UnsetType = UNSET


@routes.get("/records")
def history() -> Response:
    search = query(Search)
    found = _search(search, before=search.before, limit=search.limit + 1)
    shown = found[: search.limit]
    before = shown[-1].number if len(found) > len(shown) else None
    return answer({"records": list(map(_record, shown)), "before": before})


@routes.get("/recent")
def recent() -> Response:
    return answer(station().records.index.recent())


@routes.get(_RECORD)
def record(number: int) -> Response:
    return answer(_record(_get(number)))


@routes.patch(_RECORD)
def correct(number: int) -> Response:
    values = {key: value for key, value in asdict(body(Correction)).items() if value is not UNSET}
    return answer(_record(station().correct(number, **values)))


@routes.delete(_RECORD)
def delete(number: int) -> Response:
    station().delete(number)
    return answer(None)


@routes.get(f"{_RECORD}/changes")
def changes(number: int) -> Response:
    return answer(_get(number).changes)


@routes.get(f"{_RECORD}/series")
def series(number: int) -> Response:
    return answer(list(map(_record, station().records.index.series(_get(number)))))


@routes.get(f"{_RECORD}/growth")
def growth_of_series(number: int) -> Response:
    found = growth("", map(_time_point, station().records.index.series(_get(number))))
    overall = found.overall and {"factor": found.overall.factor, "ci95": found.overall.ci95}
    return answer({"multiplication": overall, "sentence": growth_sentence(found), "caption": RINGS_UNSEEN})


@routes.get(f"{_RECORD}/fields")
def fields(number: int) -> Response:
    found = _get(number)
    counted = {each.field: each.cells_counted for each in found.analysis.inputs} if found.analysis else {}
    return answer(
        [
            {
                "field": each.number,
                "created": each.label.created,
                "uploaded_as": each.label.uploaded_as,
                "included": each.included,
                "moved": each.moved,
                "cells_counted": counted.get(each.number),
            }
            for each in found.fields
        ]
    )


@routes.put(f"{_RECORD}/fields/<{_NUMBER}:field>")
def include_field(number: int, field: int) -> Response:
    asked = body(Inclusion)
    return started(station().include_field(number, field, asked.included, asked.by))


@routes.get(f"{_RECORD}/cells")
def cells(number: int) -> Response:
    return answer(station().reviewer.cells(_get(number), every=query(Listing).all))


@routes.get(f"{_CELL}/picture")
def closeup(number: int, field: int, cell: int) -> Response:
    return Response(station().reviewer.closeup(_get(number), field, cell), mimetype="image/png")


@routes.get(f"{_RECORD}/evidence")
def evidence(number: int) -> Response:
    return answer(contents.read_evidence(_current_folder(number)))


@routes.put(_CELL)
def review(number: int, field: int, cell: int) -> Response:
    said = body(Judgement)
    judged = station().review(number, field, cell, said.infected, said.by, said.analysis, said.kind)
    return answer(_record(judged))


@routes.post(f"{_RECORD}/analysis")
def analyse_again(number: int) -> Response:
    asked = body(Again)
    return started(station().analyse_again(number, asked.calibration, asked.by))


@routes.get(f"{_RECORD}/analyses")
def analyses(number: int) -> Response:
    found = _get(number)
    return answer([_analysis(found, each) for each in found.analyses])


@routes.get(f"{_RECORD}/calibration")
def donor(number: int) -> Response:
    found = _get(number)
    analysis, saved = found.analysis, donors.saved_as(found)
    return answer(
        {
            "faults": analysis.donor_faults if analysis else (),
            "notes": analysis.donor_notes if analysis else (),
            "saved_as": saved.name if saved else None,
        }
    )


@routes.post(f"{_RECORD}/calibration")
def calibrate(number: int) -> Response:
    return started(station().calibrate(number))


@routes.get(f"{_RECORD}/pictures/<{_NUMBER}:field>")
def picture(number: int, field: int) -> Response:
    if not (path := contents.picture_path(_current_folder(number), field)).is_file():
        raise MissingError("The record has no such file.")
    return _file(path, f"lidhm-{number}-field-{field}.jpg")


@routes.get(f"{_RECORD}/{_FILE}")
@routes.get(f"{_RECORD}/analyses/<{_NUMBER}:analysis>/{_FILE}")
def report_file(number: int, part: Part, name: str, analysis: int | None = None) -> Response:
    which = f"{number}-analysis-{analysis}" if analysis else number
    path = station().report_file(number, part, name, analysis)
    policy = report_policy(path.read_text("utf-8", "replace") if name == "report.html" else "")
    response = _file(path, f"lidhm-{which}-{part}-{name}")
    response.headers["Content-Security-Policy"] = policy
    return response


@routes.get(_EXPORT)
def download_export(name: str) -> Response:
    mimetype = "text/csv" if name.endswith(".csv") else "application/zip"
    response = Response(_export(name, query(Selection)), mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=exports.stamped(name))
    return response


@routes.post(_EXPORT)
def save_export(name: str) -> Response:
    selection = body(Selection)
    pieces, drive = _export(name, selection), upkeep.drive_named(selection.drive)
    work = partial(upkeep.save_export, exports.stamped(name), pieces, drive)
    return started(station().worker.submit(Job(title="Export"), work))


def _get(number: int) -> Record:
    return station().records.index.get(number)


def _current_folder(number: int) -> Path:
    return station().records.shelf.analysis_folder(number, _get(number).current or 0)


def _search(asked: Search | Selection, **page: Any) -> list[Record]:
    try:
        zone = ZoneInfo(asked.zone) if asked.zone else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise BadRequest(f"{asked.zone} is not a time zone, such as Africa/Accra.") from error
    return station().records.index.search(asked.q, zone=zone, **page)


def _export(name: str, selection: Selection) -> Iterator[bytes]:
    chosen = [_get(selection.record)] if selection.record else _search(selection)
    return exports.FILES[name](station(), chosen[::-1])


def _file(path: Path, name: str) -> Response:
    response = send_file(path.resolve(), download_name=name)
    response.headers["Cache-Control"] = "no-store"  # the next analysis has the same address
    return response


def _time_point(record: Record) -> TimePoint:
    said = record.reviewed or record.automatic
    return TimePoint(
        datetime.fromisoformat(record.created).timestamp() / 3600, said.reading if said else None
    )


def _record(record: Record) -> dict[str, Any]:
    analysis = record.analysis
    return {
        "number": record.number,
        "created": record.created,
        **asdict(record.entry),
        "fields": len(record.included) + sum(each.action == "add" for each in record.requests),
        "state": record.state,
        "problem": record.problem if record.state == "failed" else None,
        "refusal": record.refusal,
        "analysis": record.current,
        "automatic": _summary(record.automatic),
        "reviewed": _summary(record.reviewed),
        "recounting": bool(analysis and record.verdicts and not (record.counted or record.problem)),
        "views": analysis.views if analysis else (),
        "fields_left_out": [each.field for each in analysis.inputs if not each.cells_counted]
        if analysis
        else [],
    }


def _analysis(record: Record, analysis: Analysis) -> dict[str, Any]:
    current = analysis.number == record.current
    return {
        "number": analysis.number,
        "created": analysis.created,
        "version": analysis.version,
        "calibration": analysis.entry.calibration,
        "fields": [each.field for each in analysis.inputs],
        "current": current,
        "adopted": analysis.adopted,
        "reviewable": analysis.reviewable,
        "automatic": _summary(analysis.summary),
        "reviewed": _summary(record.reviewed if current else record.review_of(analysis.number).summary),
    }


def _summary(summary: Summary | None) -> dict[str, Any] | None:
    if summary is None:
        return None
    stages = {"stages": summary.smear.stage_words()} if summary.smear else {}
    return asdict(summary) | {"words": summary.words() | stages, "remarks": summary.remarks}
