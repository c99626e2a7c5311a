"""A record's results and reports: the pipeline's, with the record's own names and numbers."""

import dataclasses
import html
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.hologram import Source
from lidhm.diagnosis.result import Result
from lidhm.files.output import write_atomic
from lidhm.pipeline.judge import judge
from lidhm.records.model import Analysis, Entry, Record
from lidhm.report import analysis as report
from lidhm.station import frames

_BANNER = re.compile(r'(<body[^>]*>)(?:<p id="since".*?</p>)?')
_STYLE = "margin:0 0 1rem;padding:.6rem .8rem;border:2px solid #a15c00;background:#fff4dc;font-weight:600"


def result_of(
    record: Record,
    entry: Entry,
    measured: Mapping[int, Measurement],
    calibration: Calibration | None,
    verdicts: Mapping[tuple[int, int], bool] | None = None,
) -> Result:
    """`measured` and `verdicts` go by the record's field numbers, and so does the result."""
    numbers = sorted(measured)
    fields = [briefly_named(measured[number], number) for number in numbers]
    said = {(numbers.index(field), cell): infected for (field, cell), infected in (verdicts or {}).items()}
    result = judge(fields, calibration, said)
    noticed = dict.fromkeys(note for number in numbers for note in record.field(number).label.notes)
    cells = result.cells.copy()
    cells["field"] = np.subtract(numbers, 1)[cells["field"]]
    judged = {
        n: _named(each, frames.title(record, entry, n))
        for n, each in zip(numbers, result.fields, strict=True)
    }
    return dataclasses.replace(
        result,
        fields=tuple(
            judged.get(number) or _gap(fields[0], frames.title(record, entry, number))
            for number in range(1, numbers[-1] + 1)
        ),
        cells=cells,
        notes=(*noticed, *result.notes),
    )


def briefly_named(measured: Measurement, field: int) -> Measurement:
    """For notes and reasons, which the screen has little room for."""
    return _named(measured, f"Field {field}")


def origin(record: Record, analysis: Analysis) -> str:
    by = f" by {analysis.entry.operator}" if analysis.entry.operator else ""
    return f"Record {record.number}, made{by} at {record.created[:16].replace('T', ' ')} UTC."


def write(folder: Path, record: Record, analysis: Analysis, result: Result, *notes: str) -> None:
    folder.mkdir(exist_ok=True)
    report.write(dataclasses.replace(result, notes=(origin(record, analysis), *notes, *result.notes)), folder)


def update_banners(folder: Path, record: Record, analysis: Analysis) -> None:
    """Head each report with what has happened since it was written. Nothing else in it ever changes."""
    for part in ("automatic", "reviewed"):
        if (path := folder / part / "report.html").exists():
            since = html.escape(" ".join(_since(record, analysis, automatic=part == "automatic")))
            banner = since and f'<p id="since" style="{_STYLE}">{since}</p>'
            page = path.read_bytes().decode(errors="replace")
            if (body := _BANNER.search(page)) and body[0] != body[1] + banner:
                write_atomic(path, f"{page[: body.end(1)]}{banner}{page[body.end() :]}".encode())


def _since(record: Record, analysis: Analysis, *, automatic: bool) -> list[str]:
    lines = []
    if not analysis.adopted:
        lines.append("This analysis did not become the record's result.")
    elif analysis.number != record.current:
        lines.append("A later analysis has replaced this result.")
    elif automatic and (reviewed := record.reviewed):
        words = reviewed.words()
        figure = f", {words['parasitemia']} (95% interval {words['interval']})" if reviewed.figure else ""
        lines.append(f"A review has replaced this automatic result. Reviewed: {reviewed.headline}{figure}.")
    for name, key in ("sample ID", "sample_id"), ("operator", "operator"):
        if (now := getattr(record.entry, key)) != getattr(analysis.entry, key):
            lines.append(f"The {name} has since been " + (f"corrected to “{now}”." if now else "removed."))
    return lines


def _named(measured: Measurement, name: str) -> Measurement:
    return dataclasses.replace(measured, source=replace(measured.source, name=name))


def _gap(like: Measurement, name: str) -> Measurement:
    """Holds the number of a field that was taken out, so that the others keep theirs."""
    source = Source(name=name, sha256="", shape=(0, 0))
    return Measurement(source, like.settings, like.cells[:0], problem="It is not part of this analysis.")
