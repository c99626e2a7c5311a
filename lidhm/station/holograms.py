"""How a record of holograms is measured, counted and shown for review."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.cells.pooling import pool
from lidhm.core.errors import FileError
from lidhm.core.progress import Progress
from lidhm.core.quality import Check
from lidhm.diagnosis.result import Result
from lidhm.files import stored
from lidhm.pipeline.measure import measure
from lidhm.records import contents
from lidhm.records.model import Analysis, Entry, Field, Record, Request, Verdict, View
from lidhm.report import evidence, pictures
from lidhm.report.summary import Summary
from lidhm.station import donors, frames, reports
from lidhm.station.technique import Technique, Verdicts

_MOVED = "The cells were moving"  # the camera now refuses such a frame, but 0.1.0's stored it with this note


class Cell(Struct, frozen=True):
    """A cell that was flagged, or that the operator has judged."""

    field: int
    cell: int
    x_px: float
    y_px: float
    dry_mass_pg: float
    lopsidedness: float | None
    probability: float | None
    infected: bool | None  # the operator's verdict


class Holograms(Technique[Calibration | None, Measurement, Result]):
    def check_ready(self, record: Record, again: Request | None) -> None:
        donors.of_record(self.shelf, record, again.calibration if again else None)

    def basis(self, record: Record, request: Request, progress: Progress) -> tuple[Entry, Calibration | None]:
        calibration = donors.for_analysis(self.records, record, request.calibration, progress)
        return replace(record.entry, calibration=calibration.name if calibration else None), calibration

    def stored_basis(self, record: Record, analysis: Analysis) -> Calibration | None:
        return donors.used_by(self.shelf, record, analysis) if analysis.entry.calibration else None

    def measure(
        self, record: Record, field: Field, basis: Calibration | None, progress: Progress
    ) -> tuple[Measurement, Callable[[Path], None]]:
        progress("Reading the frame", 0)
        measured = measure(frames.hologram(self.shelf, record, field), progress)
        if any(note.startswith(_MOVED) for note in field.label.notes):
            advice = f"{_MOVED}. Let the sample settle, then capture it again."
            check = Check("Movement", False, "the cells moved", "none", advice)
            measured = dataclasses.replace(measured, checks=(check, *measured.checks))
        return measured, partial(_store, field.number, measured)

    def load(self, folder: Path, field: int, *, pictured: bool = False) -> Measurement:
        picture = contents.read_picture(folder, field) if pictured else None
        return dataclasses.replace(contents.read_measurement(folder, field), picture=picture)

    def source(self, field: int, measured: Measurement) -> tuple[str, View | None]:
        view = None
        if picture := measured.picture:
            view = View(field=field, box=pictures.whole(picture), pixel_um=float(picture.sample_pixel_um))
        return measured.source.sha256, view

    def count(
        self,
        record: Record,
        entry: Entry,
        measured: Mapping[int, Measurement],
        basis: Calibration | None,
        verdicts: Verdicts,
    ) -> Result:
        said = {cell: verdict.infected for cell, verdict in verdicts.items()}
        return reports.result_of(record, entry, measured, basis, said)

    def summary(self, result: Result) -> Summary:
        return Summary.of(result)

    def places(self, result: Result) -> np.ndarray:
        cells, places = result.cells, np.zeros(len(result.cells), contents.PLACES)
        for name in ("cell", "x_px", "y_px", "dry_mass_pg", "lopsidedness", "probability"):
            places[name] = cells[name]
        places["field"] = cells["field"] + 1
        places["counted"], places["flagged"] = cells["label"] != "excluded", cells["label"] == "infected"
        return places

    def completed(self, analysis: Analysis, chosen: Sequence[Field], result: Result) -> Analysis:
        if analysis.entry.kind != "donor":
            return analysis
        measured = [reports.briefly_named(result.fields[field.number - 1], field.number) for field in chosen]
        noticed = dict.fromkeys(note for field in chosen for note in field.label.notes)
        return replace(
            analysis, donor_faults=donors.faults(measured), donor_notes=(*noticed, *pool(measured).notes)
        )

    def write(
        self, folder: Path, record: Record, analysis: Analysis, basis: Calibration | None, result: Result
    ) -> None:
        cells = result.cells
        contents.write_evidence(
            folder, evidence.gather(result.fields, cells, evidence.likeliest_first(cells))
        )
        if result.calibration:
            (folder / contents.CALIBRATION).write_bytes(stored.encode(result.calibration))
        reports.write(folder / "automatic", record, analysis, result)

    def write_reviewed(
        self, folder: Path, record: Record, analysis: Analysis, result: Result, note: str
    ) -> None:
        fields = list(result.fields)
        for each in analysis.inputs:
            with suppress(FileError):  # a damaged picture costs the report only that picture
                source = self.shelf.analysis_folder(record.number, each.measured_in or 0)
                picture = contents.read_picture(source, each.field)
                fields[each.field - 1] = dataclasses.replace(fields[each.field - 1], picture=picture)
        reports.write(folder, record, analysis, dataclasses.replace(result, fields=tuple(fields)), note)

    def candidates(self, places: np.ndarray) -> np.ndarray:
        return np.flatnonzero(places["flagged"])

    def kinds(self, infected: bool) -> Sequence[str]:
        return ()

    def cell(self, place: Mapping[str, Any], verdict: Verdict | None) -> Cell:
        return Cell(
            place["field"],
            place["cell"],
            round(place["x_px"], 2),
            round(place["y_px"], 2),
            round(place["dry_mass_pg"], 1),
            _finite(place["lopsidedness"]),
            _finite(place["probability"]),
            verdict.infected if verdict else None,
        )


def _store(field: int, measured: Measurement, folder: Path) -> None:
    contents.write_measurement(folder, field, measured)
    # Unmarked: the screen draws the marks, so that they stay sharp and follow the review.
    if measured.picture:
        contents.picture_path(folder, field).write_bytes(pictures.jpeg(measured.picture.phase))


def _finite(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None
