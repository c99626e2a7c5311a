"""An operator's verdicts, and the result that they give. Only what the analysis itself stored is used."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from lidhm.core.errors import FileError, LidhmError, SettingError
from lidhm.records import contents
from lidhm.records.model import Analysis, ConflictError, MissingError, Record, Review, Verdict
from lidhm.records.store import Records
from lidhm.report.summary import Summary
from lidhm.report.wording import count
from lidhm.station import closeups, reports
from lidhm.station.techniques import technique_of

_SAME_CELL_UM = 3.0  # the centres of two cells are twice as far apart
_LEAST_SAME_CELL_PX = 2.0
_PAUSE_S = 1.0
_SAID = {True: "Confirmed", False: "Rejected", None: "Took back the verdict on"}


class Reviewer:
    """`cells` and `judge` are quick, and may run on any thread. `settle` is the worker's."""

    def __init__(self, records: Records) -> None:
        self._records, self._shelf = records, records.shelf
        self._judging = threading.Event()
        # An analysis never changes, so what was read of it holds for the next verdict.
        self._recalled = lru_cache(1)(self._recall)

    def cells(self, record: Record, *, every: bool = False) -> list[Any]:
        """Those flagged or judged. With `every`, also the others that may be judged."""
        if record.analysis is None:
            return []
        technique, places = technique_of(self._records, record), self.places(record, record.analysis)
        said, offered = _said(places, record.analysis, record.verdicts), technique.candidates(places)
        shown = offered if every else offered[places["flagged"][offered] | np.isin(offered, list(said))]
        # A hologram's cell that an earlier analysis flagged keeps its verdict, and its place in the list.
        if others := said.keys() - shown.tolist():
            shown = np.sort([*shown, *others])
        return [
            technique.cell(dict(zip(places.dtype.names or (), values, strict=True)), said.get(row))
            for row, values in zip(shown.tolist(), places[shown].tolist(), strict=True)
        ]

    def closeup(self, record: Record, field: int, cell: int) -> bytes:
        """A cell of a smear, as PNG."""
        if record.entry.kind != "smear" or record.analysis is None:
            raise MissingError(f"Record {record.number} has no photograph of a smear to show.")
        places = self.places(record, record.analysis)
        if (row := _row_of(places, field, cell)) is None:
            raise MissingError(f"Record {record.number} has no cell {cell} in field {field}.")
        folder = self._shelf.analysis_folder(record.number, record.analysis.number)
        view = next(each for each in record.analysis.views if each.field == field)
        return closeups.closeup(
            contents.picture_path(folder, field), view, *places[["x_px", "y_px"]][row].tolist()
        )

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
        kind: str = "",
    ) -> Record:
        """Store one verdict, or with None take it back. `shown` is the analysis that was on the screen."""
        record = self._records.index.get(number)
        if (analysis := record.analysis) is None:
            raise ConflictError(f"Record {number} has no result to review.")
        technique, places = technique_of(self._records, record), self.places(record, analysis)
        if kind and kind not in (kinds := () if infected is None else technique.kinds(infected)):
            raise SettingError(
                f"This verdict takes {' or '.join(kinds) or 'nothing'} as its kind, not “{kind}”."
            )
        self._recalled(number, analysis.number)  # a verdict that could not be counted is refused now
        with self._records.holding(number) as record:
            if record.current != analysis.number or shown not in (None, analysis.number):
                raise ConflictError(f"Record {number} has been analysed again. Look at its cells once more.")
            rows, found = _rows(places, analysis, record.verdicts), _row_of(places, field, cell)
            if found is None or not (found in technique.candidates(places) or found in rows):
                raise MissingError(f"Record {number} has no flagged cell {cell} in field {field}.")
            here = [each for each, row in zip(record.verdicts, rows, strict=True) if row == found]
            if ((here[-1].infected, here[-1].kind) if here else (None, "")) == (infected, kind):
                return record
            verdicts = [each for each in record.verdicts if each not in here]
            x_px, y_px = (round(float(places[name][found]), 2) for name in ("x_px", "y_px"))
            if infected is not None:
                verdicts.append(Verdict(field=field, x_px=x_px, y_px=y_px, infected=infected, kind=kind))
            self._judging.set()
            called = kind and f": {kind}"
            return self._records.save(
                record.changed(
                    f"{_SAID[infected]} the cell at {x_px:.0f}, {y_px:.0f} in field {field}{called}.",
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
                result = self.count(record)
            except (FileError, ConflictError) as error:
                problem = f"Its verdicts are stored, but could not be counted. {error}"
            else:
                problem = None
                review = Review(
                    verdict_revision=record.verdict_revision,
                    summary=technique_of(self._records, record).summary(result) if result else None,
                    written=False,
                )
                self._save_review(record, review)
                if pause and result and self._judging.wait(_PAUSE_S):
                    return
                self._write_report(record, record.analysis, result, review.summary)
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

    def count(self, record: Record) -> Any:
        """The technique's result with the verdicts, or None if none falls on a current cell."""
        if not (record.analysis and record.verdicts):
            return None
        places = self.places(record, record.analysis)
        if not (said := _said(places, record.analysis, record.verdicts)):
            return None
        verdicts = {places[["field", "cell"]][row].tolist(): verdict for row, verdict in said.items()}
        measured, basis = self._recalled(record.number, record.analysis.number)
        return technique_of(self._records, record).count(
            record, record.analysis.entry, measured, basis, verdicts
        )

    def _write_report(self, record: Record, analysis: Analysis, result: Any, brief: Summary | None) -> None:
        target = self._shelf.analysis_folder(record.number, analysis.number) / "reviewed"
        if brief is None:
            return self._shelf.discard(target)
        judged = count(brief.cells_confirmed + brief.cells_rejected, "cell")
        note = f"This is the reviewed result: a person judged {judged}."
        with self._shelf.scratch() as scratch:
            technique_of(self._records, record).write_reviewed(scratch, record, analysis, result, note)
            with self._records.holding(record.number):
                return self._shelf.place(scratch, target)

    def _recall(self, number: int, analysis_number: int) -> tuple[dict[int, Any], Any]:
        """The fields that an analysis counted and its basis, once they are seen to give its result again."""
        record = self._records.index.get(number)
        technique, analysis = technique_of(self._records, record), record.numbered(analysis_number)
        if analysis.reviewable:
            measured = {
                each.field: technique.load(
                    self._shelf.analysis_folder(number, each.measured_in or 0), each.field
                )
                for each in analysis.inputs
            }
            basis = technique.stored_basis(record, analysis)
            with suppress(LidhmError):
                again = technique.summary(technique.count(record, analysis.entry, measured, basis, {}))
                if _agree(again, analysis.summary):
                    return measured, basis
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


def _said(places: np.ndarray, analysis: Analysis, verdicts: Sequence[Verdict]) -> dict[int, Verdict]:
    """The latest verdict on each row that has one."""
    rows = _rows(places, analysis, verdicts)
    return {row: each for row, each in zip(rows, verdicts, strict=True) if row is not None}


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


def _row_of(places: np.ndarray, field: int, cell: int) -> int | None:
    return next(iter(np.flatnonzero((places["field"] == field) & (places["cell"] == cell)).tolist()), None)
