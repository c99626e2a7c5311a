"""Routes for the records: the history, results, reviews, reports and exports."""

from collections.abc import Iterator
from decimal import ROUND_CEILING
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from flask import Blueprint, Response, send_file
from msgspec import Meta, Struct
from msgspec.structs import asdict

from lidhm.records.model import ConflictError, MissingError, Outcome, Record, stamp
from lidhm.report import wording
from lidhm.station import exports, upkeep
from lidhm.station.intake import RecordNumber
from lidhm.station.jobs import Job
from lidhm.web.access import REPORT_POLICY
from lidhm.web.exchange import answer, body, query, started, station

routes = Blueprint("records", __name__)

_NUMBER = f"int(max={2**62})"  # SQLite has no larger
_RECORD = f"/records/<{_NUMBER}:number>"
_TABLE = f"/exports/<any({', '.join(exports.TABLES)}):table>.csv"


class Search(Struct, forbid_unknown_fields=True):
    q: str = ""
    before: RecordNumber | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class Selection(Struct, forbid_unknown_fields=True):
    q: str = ""
    record: RecordNumber | None = None
    drive: str = ""


class Verdict(Struct, forbid_unknown_fields=True):
    infected: bool | None


class Again(Struct, forbid_unknown_fields=True):
    calibration: str | None = None


@routes.get("/records")
def history() -> Response:
    search = query(Search)
    found = station().records.index.search(search.q, before=search.before, limit=search.limit + 1)
    shown = found[: search.limit]
    return answer(
        {"records": list(map(_record, shown)), "before": shown[-1].number if found != shown else None}
    )


@routes.get("/recent")
def recent() -> Response:
    return answer(station().records.index.recent())


@routes.get(_RECORD)
def record(number: int) -> Response:
    return answer(_record(station().records.index.get(number)))


@routes.delete(_RECORD)
def delete(number: int) -> Response:
    station().delete(number)
    return answer(None)


@routes.get(f"{_RECORD}/series")
def series(number: int) -> Response:
    index = station().records.index
    return answer(list(map(_record, index.series(index.get(number)))))


@routes.get(f"{_RECORD}/cells")
def cells(number: int) -> Response:
    index = station().records.index
    return answer(index.cells(number) if index.get(number).automatic else [])


@routes.put(f"{_RECORD}/cells/<{_NUMBER}:field>/<{_NUMBER}:cell>")
def review(number: int, field: int, cell: int) -> Response:
    station().review(number, field, cell, body(Verdict).infected)
    return record(number)


@routes.post(f"{_RECORD}/analysis")
def analyse_again(number: int) -> Response:
    return started(station().analyse_again(number, body(Again).calibration))


@routes.post(f"{_RECORD}/calibration")
def calibrate(number: int) -> Response:
    return started(station().calibrate(number))


@routes.get(f"{_RECORD}/pictures/<{_NUMBER}:field>")
def picture(number: int, field: int) -> Response:
    return _file(station().records.shelf.picture(number, field), f"lidhm-{number}-field-{field}.jpg")


@routes.get(
    f"{_RECORD}/<any(automatic, reviewed):part>/<any('report.html', 'result.json', 'cells.csv'):name>"
)
def report_file(number: int, part: str, name: str) -> Response:
    found = station().records.index.get(number)
    if found.state != "done":
        raise ConflictError(found.problem or "The report is still being written. Try again in a moment.")
    response = _file(station().records.shelf.folder(number) / part / name, f"lidhm-{number}-{part}-{name}")
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response


@routes.get(_TABLE)
def download_table(table: str) -> Response:
    # Spreadsheets need the byte-order mark to read a name such as Zoë.
    response = Response(chain("\ufeff", _table(table, query(Selection))), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"lidhm-{table}-{stamp()}.csv")
    return response


@routes.post(_TABLE)
def save_table(table: str) -> Response:
    selection = body(Selection)
    work = partial(upkeep.save_table, table, _table(table, selection), upkeep.drive_named(selection.drive))
    return started(station().worker.submit(Job(title="Export"), work))


def _table(table: str, selection: Selection) -> Iterator[str]:
    records = station().records
    chosen = [records.index.get(selection.record)] if selection.record else records.index.search(selection.q)
    return exports.TABLES[table](records, chosen[::-1])


def _file(path: Path, name: str) -> Response:
    if not path.is_file():
        raise MissingError("The record has no such file.")
    response = send_file(path.resolve(), download_name=name)
    response.headers["Cache-Control"] = "no-store"  # a restored card can give the number to another sample
    return response


def _record(record: Record) -> dict[str, Any]:
    facts = {
        name: getattr(record, name) for name in ("number", "created", "fields", "state", "problem", "views")
    }
    outcomes = {"automatic": _outcome(record.automatic), "reviewed": _outcome(record.reviewed)}
    return facts | asdict(record.entry) | outcomes


def _outcome(outcome: Outcome | None) -> dict[str, Any] | None:
    """With the words and the rounding that the report uses."""
    if outcome is None:
        return None
    words = {"headline": wording.HEADLINES[outcome.status], "meaning": wording.MEANINGS[outcome.status]}
    if outcome.ci95_pct:
        # A bare 0% would read as "no parasites", so what was not detected shows its upper bound.
        bound = f"< {wording.percent(outcome.ci95_pct[1], ROUND_CEILING)}"
        words["parasitemia"] = (
            wording.percent(outcome.parasitemia_pct) if outcome.status == "detected" else bound
        )
        words["interval"] = wording.interval(outcome.ci95_pct)
    return asdict(outcome) | {"words": words}
