"""A batch at a glance: summary.csv, a page that links to every report, and agreement with the microscope."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from lidhm.diagnosis.result import Result, Status
from lidhm.files.tables import csv_text
from lidhm.report import page, pictures, wording

SUMMARY, PAGE, PLOT = "summary.csv", "overview.html", "agreement.svg"

STATUSES = {
    "detected": "Detected",
    "not_detected": "Not detected",
    "withheld": "Withheld",
    "invalid": "Unusable",
    "error": "Not analysed",
}
_MOST_LINES = 30  # on the terminal
_LINEAR_BELOW_PCT = 0.1  # the plot is logarithmic above this, and still has a place for 0


class Row(Struct, frozen=True, kw_only=True):
    """One sample. The fields are the columns of summary.csv, apart from `reused`."""

    file: str = ""
    sample: str = ""
    status: Status | Literal["error"]
    parasitemia_pct: float | None = None
    ci95_low_pct: float | None = None
    ci95_high_pct: float | None = None
    microscope_pct: float | None = None
    cells_counted: int | None = None
    cells_flagged: int | None = None
    fields: int | None = None
    focus_um: float | None = None
    mch_pg: float | None = None
    parasites_per_ul: float | None = None
    paper_infected_of_classified_pct: float | None = None
    paper_infected_of_all_pct: float | None = None
    paper_donor_infected_of_all_pct: float | None = None
    calibration: str = ""
    simulated: bool | None = None
    reasons: str = ""
    notes: str = ""
    report: str = ""  # relative to the batch's folder
    reused: bool = False  # an earlier run had already done it


class Agreement(NamedTuple):
    """lidhm against the microscope, over the samples that have both figures."""

    compared: int
    left_out: int  # counted under the microscope, but lidhm gave no figure
    covered: int  # the microscope's figure lies in lidhm's 95% interval
    bias_points: float  # mean of lidhm less microscope, in percentage points
    limits_points: tuple[float, float] | None  # Bland and Altman's 95% limits of agreement


def row_of(result: Result) -> Row:
    """What the summary keeps of a result."""
    (low, high), paper = result.ci95_pct or (None, None), result.paper
    measured = result.status != "invalid"
    return Row(
        status=result.status,
        parasitemia_pct=result.parasitemia_pct,
        ci95_low_pct=low,
        ci95_high_pct=high,
        cells_counted=result.cells_counted if measured else None,
        cells_flagged=result.cells_flagged if result.ci95_pct or paper else None,
        fields=len(result.fields),
        focus_um=result.focus_um,
        mch_pg=result.blood.mch_pg if result.blood else None,
        parasites_per_ul=result.parasites_per_ul,
        paper_infected_of_classified_pct=paper.sample.infected_of_classified_pct if paper else None,
        paper_infected_of_all_pct=paper.sample.infected_of_all_pct if paper else None,
        paper_donor_infected_of_all_pct=paper.donor.infected_of_all_pct if paper else None,
        calibration=result.calibration.name if result.calibration else "",
        simulated=result.simulated,
        reasons=" ".join(result.reasons),
        notes=" ".join(result.notes),
    )


def agreement(rows: Sequence[Row]) -> Agreement | None:
    """None if no sample has both figures."""
    microscope, found, low, high = _pairs(rows)
    if not found.size:
        return None
    difference = found - microscope
    bias = float(difference.mean())
    reach = 1.96 * float(difference.std(ddof=1)) if found.size >= 3 else None
    return Agreement(
        compared=found.size,
        left_out=sum(row.microscope_pct is not None for row in rows) - found.size,
        covered=int(np.count_nonzero((low <= microscope) & (microscope <= high))),
        bias_points=bias,
        limits_points=None if reach is None else (bias - reach, bias + reach),
    )


def write(rows: Sequence[Row], folder: Path) -> None:
    """Write the table, the page and, if there are microscope counts, the plot into an existing folder."""
    columns = {
        name: [getattr(row, name) for row in rows] for name in Row.__struct_fields__ if name != "reused"
    }
    (folder / SUMMARY).write_bytes(csv_text(columns).encode(errors="replace"))
    plot = _plot(rows) if (agreed := agreement(rows)) else None
    if plot:
        (folder / PLOT).write_bytes(plot)
    html = page.render(
        "overview.html", rows=rows, tally=_tally(rows), names=STATUSES, agreed=agreed, plot=plot
    )
    (folder / PAGE).write_bytes(html.encode(errors="replace"))


def as_text(rows: Sequence[Row]) -> str:
    """For the terminal. A long batch lists only the samples that gave no result."""
    listed = [row for row in rows if len(rows) <= _MOST_LINES or row.status in ("invalid", "error")]
    width = max((len(row.sample) for row in listed), default=0)
    lines = [
        f"{row.sample:{width}}  {STATUSES[row.status]:12}  {_finding(row)}" for row in listed[:_MOST_LINES]
    ]
    tally = ", ".join(f"{count:,} {STATUSES[status].lower()}" for status, count in _tally(rows).items())
    lines.append(f"{wording.count(len(rows), 'sample')}: {tally}.")
    if reused := sum(row.reused for row in rows):
        lines.append(f"Unchanged since an earlier run, and not analysed again: {reused:,}.")
    if any(row.simulated for row in rows):
        lines.append(wording.SIMULATED_INPUT)
    return "\n".join([*lines, *wording.CAUTIONS])


def _finding(row: Row) -> str:
    if row.paper_infected_of_all_pct is not None:
        sample, donor = map(
            wording.percent, (row.paper_infected_of_all_pct, row.paper_donor_infected_of_all_pct)
        )
        return f"The paper's rule flags {sample} of all cells, and {donor} of the healthy donor's."
    if row.parasitemia_pct is None or row.ci95_low_pct is None or row.ci95_high_pct is None:
        return row.reasons
    figure = wording.parasitemia(row.parasitemia_pct, (row.ci95_low_pct, row.ci95_high_pct))
    return f"{wording.PARASITEMIA} {figure}"


def _tally(rows: Sequence[Row]) -> dict[str, int]:
    counts = Counter[str](row.status for row in rows)
    return {status: counts[status] for status in STATUSES if counts[status]}


def _pairs(rows: Sequence[Row]) -> np.ndarray:
    """Four rows: the microscope's figure, lidhm's, and the ends of its interval."""
    figures = [(row.microscope_pct, row.parasitemia_pct, row.ci95_low_pct, row.ci95_high_pct) for row in rows]
    return np.array([four for four in figures if None not in four], float).reshape(-1, 4).T


def _plot(rows: Sequence[Row]) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import StrMethodFormatter

    figure = Figure(figsize=(8.6, 4), layout="constrained")
    against, apart = figure.subplots(1, 2)
    for status, label, marker in (("detected", "infected", "o"), ("not_detected", "uninfected", "s")):
        microscope, found, low, high = _pairs([row for row in rows if row.status == status])
        if found.size:
            style = {"color": pictures.COLOURS[label], "marker": marker, "ls": "", "ms": 5, "clip_on": False}
            against.errorbar(microscope, found, (found - low, high - found), label=STATUSES[status], **style)
            apart.plot((microscope + found) / 2, found - microscope, **style)
    top = min(100, max(1, 1.5 * _pairs(rows).max()))
    against.plot((0, top), (0, top), color="grey", lw=0.8, zorder=0)
    against.set_yscale("symlog", linthresh=_LINEAR_BELOW_PCT, linscale=0.5)
    against.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    against.set(xlabel="Microscope (%)", ylabel=f"lidhm, {wording.PARASITEMIA.lower()} (%)", ylim=(0, top))
    against.legend(frameon=False, loc="upper left")
    apart.axhline(0, color="grey", lw=0.8, zorder=0)
    apart.set(xlabel="Mean of the two (%)", ylabel="lidhm less microscope (percentage points)")
    for axes in (against, apart):
        axes.set_xscale("symlog", linthresh=_LINEAR_BELOW_PCT, linscale=0.5)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.set_xlim(0, top)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
