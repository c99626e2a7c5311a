"""A batch at a glance: tables, figures, a page that links to every report, and the terminal's lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from lidhm.assay.dose_response import DoseResponse
from lidhm.assay.growth import Growth
from lidhm.core.text import printable
from lidhm.files.tables import csv_text
from lidhm.report import agreement, experiment_figures, experiments, page, plotting, wording
from lidhm.report.at_a_glance import count_in_words
from lidhm.report.rows import Row, table

SUMMARY, CELLS, PAGE = "summary.csv", "cells.csv", "overview.html"
DOSE_RESPONSE, PRISM, GROWTH = "dose-response.csv", "dose-response-prism.csv", "growth.csv"
FILES = (
    SUMMARY,
    CELLS,
    PAGE,
    DOSE_RESPONSE,
    PRISM,
    GROWTH,
    "agreement.svg",
    "dose-response.svg",
    "growth.svg",
)

STATUSES = {
    "detected": "Detected",
    "not_detected": "Not detected",
    "withheld": "Withheld",
    "invalid": "Unusable",
    "error": "Not analysed",
}
_MOST_LINES = 30  # on the terminal


@dataclass(frozen=True)
class Overview:
    """All that a batch found."""

    rows: Sequence[Row]
    curves: Sequence[DoseResponse] = ()
    cultures: Sequence[Growth] = ()
    start: datetime | None = None  # the date from which the cultures' hours are counted
    notes: Sequence[str] = ()  # how the sheet was read

    @property
    def simulated(self) -> bool:
        return any(row.summary and row.summary.simulated for row in self.rows)

    @property
    def tally(self) -> dict[str, int]:
        counts = Counter[str](row.status for row in self.rows)
        return {status: counts[status] for status in STATUSES if counts[status]}

    def tables(self) -> dict[str, experiments.Columns]:
        """Each table that this batch has, by its file's name."""
        found = {SUMMARY: table(self.rows)}
        if self.curves:
            found[DOSE_RESPONSE] = experiments.dose_response_table(self.curves)
            found[PRISM] = experiments.prism_table(self.curves)
        if self.cultures:
            found[GROWTH] = experiments.growth_table(self.cultures, self.start)
        return found

    def drawings(self) -> dict[str, plotting.Drawing]:
        """Each figure that this batch has, by its file's stem."""
        found: dict[str, plotting.Drawing] = {}
        if self.curves:
            found["dose-response"] = partial(experiment_figures.dose_response, self.curves)
        if self.cultures:
            found["growth"] = partial(experiment_figures.growth, self.cultures, self.start)
        if agreed := agreement.agreement(self.rows):
            found["agreement"] = partial(agreement.draw, self.rows, agreed)
        return found

    def write(self, folder: Path) -> None:
        """Write the tables, the figures and the page into an existing folder."""
        for name, columns in self.tables().items():
            (folder / name).write_bytes(csv_text(columns).encode(errors="replace"))
        figures = {name: plotting.svg(draw, self.simulated) for name, draw in self.drawings().items()}
        for name, svg in figures.items():
            (folder / f"{name}.svg").write_bytes(svg)
        html = page.render(
            "overview.html",
            batch=self,
            names=STATUSES,
            figures=figures,
            agreed=agreement.agreement(self.rows),
            microscope_pct=[agreement.under_microscope_pct(row) for row in self.rows],
            experiments=experiments,
        )
        (folder / PAGE).write_bytes(html.encode(errors="replace"))

    def as_text(self) -> str:
        """For the terminal. A long batch lists only the samples that gave no result."""
        rows = self.rows
        listed = [row for row in rows if len(rows) <= _MOST_LINES or row.status in ("invalid", "error")]
        width = max((len(row.sample) for row in listed), default=0)
        lines = [
            f"{row.sample:{width}}  {STATUSES[row.status]:12}  {_finding(row)}"
            for row in listed[:_MOST_LINES]
        ]
        tally = ", ".join(f"{count:,} {STATUSES[status].lower()}" for status, count in self.tally.items())
        lines.append(f"{wording.count(len(rows), 'sample')}: {tally}.")
        if reused := sum(row.reused for row in rows):
            lines.append(f"Unchanged since an earlier run, and not analysed again: {reused:,}.")
        lines += self.notes
        if findings := self.findings():
            lines += ["", *findings, ""]
        if self.simulated:
            lines.append(wording.SIMULATED_INPUT)
        return "\n".join([*map(printable, lines), *wording.CAUTIONS])

    def findings(self) -> list[str]:
        """A line for each curve and each culture."""
        lines = [
            (f"{experiments.curve_name(fit)}: {experiments.ic50_words(fit)}.", fit.reason, fit.left_out)
            for fit in self.curves
        ]
        lines += [
            (f"{one.culture}:", experiments.growth_sentence(one), one.left_out) for one in self.cultures
        ]
        said = [" ".join(filter(None, (a, b, experiments.left_out(samples)))) for a, b, samples in lines]
        return [*said, experiments.RINGS_UNSEEN] if self.cultures else said


def _finding(row: Row) -> str:
    if (summary := row.summary) is None:
        return row.error
    if summary.paper:
        sample, donor = (
            wording.percent(counts.infected_of_all_pct)
            for counts in (summary.paper.sample, summary.paper.donor)
        )
        return f"The paper's rule flags {sample} of all cells, and {donor} of the healthy donor's."
    return count_in_words(summary) or " ".join(summary.reasons)
