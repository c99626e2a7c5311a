"""An operator's verdicts, and the result that they give. Only what the analysis itself stored is used."""

import dataclasses
import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.errors import FileError, LidhmError
from lidhm.diagnosis.result import Result
from lidhm.records import contents
from lidhm.records.model import Analysis, ConflictError, MissingError, Record, Review, Verdict
from lidhm.records.store import Records
from lidhm.report.summary import Summary
from lidhm.report.wording import count
from lidhm.station import donors, reports

_SAME_CELL_UM = 3.0  # the centres of two cells are twice as far apart
_LEAST_SAME_CELL_PX = 2.0
_PAUSE_S = 1.0
_SAID = {True: "Confirmed", False: "Rejected", None: "Took back the verdict on"}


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


class Reviewer:
    """`cells` and `judge` are quick, and may run on any thread. `settle` is the worker's."""

    def __init__(self, records: Records) -> None:
        self._records, self._shelf = records, records.shelf
        self._judging = threading.Event()
        # An analysis never changes, so what was read of it holds for the next verdict.
        self._recalled = lru_cache(1)(self._recall)

    def cells(self, record: Record) -> list[Cell]:
        if record.analysis is None:
            return []
        places = self.places(record, record.analysis)
        said = _said(places, record.analysis, record.verdicts)
        shown = sorted({*np.flatnonzero(places["flagged"]).tolist(), *said})
        return [
            Cell(
                field,
                cell,
                round(x, 2),
                round(y, 2),
                round(mass, 1),
                _finite(lopsided),
                _finite(p),
                said.get(row),
            )
            for row, (field, cell, x, y, mass, lopsided, p, *_) in zip(
                shown, places[shown].tolist(), strict=True
            )
        ]

    def places(self, record: Record, analysis: Analysis) -> np.ndarray:
        return contents.read_places(self._shelf.analysis_folder(record.number, analysis.number))

    def judge(
        self,
        number: int,
        field: int,
        cell: int,
        infected: bool | None,
        by: str = "",
        shown: int | None = None,
    ) -> Record:
        """Store one verdict, or with None take it back. `shown` is the analysis that was on the screen."""
        record = self._records.index.get(number)
        if (analysis := record.analysis) is None:
            raise ConflictError(f"Record {number} has no result to review.")
        places = self.places(record, analysis)
        self._recalled(number, analysis.number)  # a verdict that could not be counted is refused now
        with self._records.holding(number) as record:
            if record.current != analysis.number or shown not in (None, analysis.number):
                raise ConflictError(f"Record {number} has been analysed again. Look at its cells once more.")
            rows = _rows(places, analysis, record.verdicts)
            found = np.flatnonzero((places["field"] == field) & (places["cell"] == cell)).tolist()
            if not found or not (places["flagged"][found[0]] or found[0] in rows):
                raise MissingError(f"Record {number} has no flagged cell {cell} in field {field}.")
            here = [each for each, row in zip(record.verdicts, rows, strict=True) if row == found[0]]
            if (here[-1].infected if here else None) == infected:
                return record
            verdicts = [each for each in record.verdicts if each not in here]
            x_px, y_px = (round(float(places[name][found[0]]), 2) for name in ("x_px", "y_px"))
            if infected is not None:
                verdicts.append(Verdict(field=field, x_px=x_px, y_px=y_px, infected=infected))
            self._judging.set()
            return self._records.save(
                record.changed(
                    f"{_SAID[infected]} the cell at {x_px:.0f}, {y_px:.0f} in field {field}.",
                    by,
                    verdicts=tuple(verdicts),
                    verdict_revision=record.verdict_revision + 1,
                    settled=False,
                    problem=None,
                )
            )

    def settle(self, number: int, *, pause: bool = False) -> None:
        """Count the verdicts, then write the reports. With `pause`, they wait for a further verdict."""
        self._judging.clear()
        record = self._records.index.get(number)
        if record.settled:
            return
        review, problem = record.review_of(record.current), record.problem
        if record.analysis and not (record.counted and review.written):
            try:
                result = self._count(record, record.analysis)
            except (FileError, ConflictError) as error:
                problem = f"Its verdicts are stored, but could not be counted. {error}"
            else:
                problem = None
                review = Review(
                    verdict_revision=record.verdict_revision,
                    summary=Summary.of(result) if result else None,
                    written=False,
                )
                self._save_review(record, review)
                if pause and result and self._judging.wait(_PAUSE_S):
                    return
                self._write_report(record, record.analysis, result)
                self._save_review(record, replace(review, written=True))
        with self._records.holding(number) as latest:
            if (latest.current, latest.verdict_revision) == (record.current, record.verdict_revision):
                for each in latest.analyses:
                    reports.update_banners(self._shelf.analysis_folder(number, each.number), latest, each)
                self._shelf.link(latest)
                self._records.save(replace(latest, settled=True, problem=problem))

    def _save_review(self, record: Record, review: Review) -> None:
        made = {record.current or 0: review}
        self._records.change(record.number, lambda latest: replace(latest, reviews=latest.reviews | made))

    def _count(self, record: Record, analysis: Analysis) -> Result | None:
        places = self.places(record, analysis)
        said = _said(places, analysis, record.verdicts)
        if not said:
            return None
        verdicts = {places[["field", "cell"]][row].tolist(): infected for row, infected in said.items()}
        return reports.result_of(
            record, analysis.entry, *self._recalled(record.number, analysis.number), verdicts
        )

    def _write_report(self, record: Record, analysis: Analysis, result: Result | None) -> None:
        target = self._shelf.analysis_folder(record.number, analysis.number) / "reviewed"
        if result is None:
            return self._shelf.discard(target)
        fields = list(result.fields)
        for each in analysis.inputs:
            with suppress(FileError):  # a damaged picture costs the report only that picture
                folder = self._shelf.analysis_folder(record.number, each.measured_in or 0)
                picture = contents.read_picture(folder, each.field)
                fields[each.field - 1] = dataclasses.replace(fields[each.field - 1], picture=picture)
        judged = count(result.cells_confirmed + result.cells_rejected, "cell")
        with self._shelf.scratch() as scratch:
            pictured = dataclasses.replace(result, fields=tuple(fields))
            reports.write(
                scratch, record, analysis, pictured, f"This is the reviewed result: a person judged {judged}."
            )
            with self._records.holding(record.number):
                return self._shelf.place(scratch, target)

    def _recall(self, number: int, analysis_number: int) -> tuple[dict[int, Measurement], Calibration | None]:
        """What an analysis counted, once that is seen to give its result again."""
        record = self._records.index.get(number)
        analysis = record.numbered(analysis_number)
        if analysis.reviewable:
            measured = {
                each.field: contents.read_measurement(
                    self._shelf.analysis_folder(number, each.measured_in or 0), each.field
                )
                for each in analysis.inputs
            }
            calibration = (
                donors.used_by(self._shelf, record, analysis) if analysis.entry.calibration else None
            )
            with suppress(LidhmError):
                again = Summary.of(reports.result_of(record, analysis.entry, measured, calibration))
                if _agree(again, analysis.summary):
                    return measured, calibration
        raise ConflictError(
            f"This result was made by lidhm {analysis.version}, and this release cannot count it in the same "
            "way. Analyse it again to go on reviewing. Its verdicts are kept, and the result stays viewable."
        )


def _agree(one: Summary, other: Summary) -> bool:
    """As far as two computers do."""
    figures = zip(
        *((each.parasitemia_pct or 0, *(each.ci95_pct or (0, 0))) for each in (one, other)), strict=True
    )
    return (one.status, one.cells_flagged) == (other.status, other.cells_flagged) and all(
        math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4) for a, b in figures
    )


def _said(places: np.ndarray, analysis: Analysis, verdicts: Sequence[Verdict]) -> dict[int, bool]:
    """The latest verdict on each row that has one."""
    rows = _rows(places, analysis, verdicts)
    return {row: each.infected for row, each in zip(rows, verdicts, strict=True) if row is not None}


def _rows(places: np.ndarray, analysis: Analysis, verdicts: Sequence[Verdict]) -> list[int | None]:
    """The row of the object at each verdict's place, if this analysis found one there."""
    pixel_um = {view.field: view.pixel_um for view in analysis.views}
    rows: list[int | None] = [None] * len(verdicts)
    for field in {each.field for each in verdicts}:
        reach_px = max(_LEAST_SAME_CELL_PX, _SAME_CELL_UM / pixel_um.get(field, math.inf))
        order = np.flatnonzero(places["field"] == field)
        order = order[np.argsort(places["x_px"][order])]
        xs, ys = (places[name][order].astype(float) for name in ("x_px", "y_px"))
        for index, each in enumerate(verdicts):
            if each.field == field:
                first, last = xs.searchsorted((each.x_px - reach_px, each.x_px + reach_px))
                apart_px = np.hypot(xs[first:last] - each.x_px, ys[first:last] - each.y_px)
                if apart_px.size and apart_px[nearest := apart_px.argmin()] < reach_px:
                    rows[index] = int(order[first + nearest])
    return rows


def _finite(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None
