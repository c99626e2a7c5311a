"""The validation study's tables, in Markdown, and its plots."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lidhm.files import stored
from lidhm.report.wording import percent
from lidhm.study.validation import Run

_VARIANTS = {
    "Healthy": ("healthy",),
    "Healthy but odd (imagined)": (
        "small",
        "irregular",
        "lumpy",
        "tilted",
        "cupped",
        "echinocyte",
    ),
    "Rings": ("ring",),
    "Early trophozoites": ("early",),
    "Late trophozoites": ("late",),
    "Schizonts": ("schizont",),
    "Round (imagined)": ("half_round", "round"),
    "Heavy (imagined)": ("half_heavy", "heavy"),
}
_OURS, _PAPER = "#0072B2", "#D55E00"


def write(runs: Sequence[Run], folder: Path) -> str:
    """`runs.json`, `tables.md` and two plots. Returns the tables."""
    sections = {
        "Healthy blood": _limits(_of(runs, "healthy")),
        "0.2% in one full frame": _limits(_of(runs, "limits")),
        "Linearity": _by_sample(_of(runs, "linearity"), "Infected"),
        "Heavy cells": _by_sample(_of(runs, "heavy"), "Infected"),
        "Intervals": _coverage(runs),
        "Cells flagged": _flags(runs),
        "Cultures": _by_sample(_of(runs, "cultures"), "Culture"),
        "Blood with no malaria": _by_sample(_of(runs, "confounders"), "Condition"),
        "Samples that must never be `not_detected`": _by_sample(_of(runs, "never quiet"), "Sample"),
    }
    text = "\n".join(f"### {title}\n\n{table}" for title, table in sections.items())
    (folder / "tables.md").write_text(text, "utf-8")
    (folder / "runs.json").write_bytes(stored.encode(runs))
    _linearity_plot(_of(runs, "limits", "linearity")).savefig(folder / "linearity.png", dpi=110)
    _confounder_plot([run for run in _of(runs, "confounders") if run.fields == 1]).savefig(
        folder / "confounders.png", dpi=110
    )
    return text


def _of(runs: Sequence[Run], *groups: str) -> list[Run]:
    return [run for run in runs if run.group in groups]


def _grouped(runs: Sequence[Run], *keys: str) -> list[list[Run]]:
    groups: dict[tuple, list[Run]] = {}
    for run in runs:
        groups.setdefault(tuple(getattr(run, key) for key in keys), []).append(run)
    return list(groups.values())


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))


def _reading(values: Iterable[float | None]) -> str:
    given = [value for value in values if value is not None]
    return percent(float(np.median(given)) if given else None)


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({percent(100 * count / total)})" if total else "–"


def _limits(runs: Sequence[Run]) -> str:
    rows = [
        (
            group[0].name,
            group[0].fields,
            f"{np.median([sum(run.counted.values()) for run in group]):,.0f}",
            f"{sum(run.status == 'detected' for run in group)} of {len(group)}",
            sum(run.parasitemia_pct is None for run in group),
            _reading(run.parasitemia_pct for run in group),
            _reading(run.ci95_pct and run.ci95_pct[1] for run in group),
            _reading(run.paper_pct for run in group),
        )
        for group in _grouped(
            sorted(runs, key=lambda run: (run.fields, len(run.name), run.name)), "fields", "name"
        )
    ]
    header = (
        "Cells/mm²",
        "Fields",
        "Cells",
        "Detected",
        "No number",
        "Median",
        "Upper bound",
        "Paper's rule",
    )
    return _table(header, rows)


def _by_sample(runs: Sequence[Run], title: str) -> str:
    rows = []
    for group in _grouped([run for run in runs if run.fields == 1], "name"):
        statuses = Counter(run.status for run in group)
        counts = (statuses["detected"], statuses["not_detected"], statuses["withheld"] + statuses["invalid"])
        readings = _reading(run.parasitemia_pct for run in group), _reading(run.paper_pct for run in group)
        rows.append((group[0].name, *counts, *readings))
    return _table((title, "Detected", "Not detected", "No number", "Median", "Paper's rule"), rows)


def _coverage(runs: Sequence[Run]) -> str:
    groups = {
        "0.2%": "limits",
        "0.5% to 100%": "linearity",
        "Heavy cells, 0.5% to 3%": "heavy",
        "Cultures": "cultures",
    }
    rows = []
    for name, group in groups.items():
        given = [
            (run.late_stage_pct, run.ci95_pct) for run in _of(runs, group) if run.ci95_pct and run.fields == 1
        ]
        held = sum(low <= round(true_pct, 9) <= high for true_pct, (low, high) in given)
        rows.append((name, _share(held, len(given))))
    return _table(("Samples", "The 95% interval holds the truth"), rows)


def _flags(runs: Sequence[Run]) -> str:
    """What is flagged follows a sample's shares, so samples with few infected cells are shown apart."""
    runs = [
        run for run in _of(runs, "healthy", "limits", "linearity", "heavy", "cultures") if run.fields == 1
    ]
    few, many = ([run for run in runs if (run.late_stage_pct > 5) == heavy] for heavy in (False, True))

    def flagged(some: Sequence[Run], variants: Sequence[str], by: str = "") -> str:
        count, total = (
            sum(getattr(run, by + counts).get(variant, 0) for run in some for variant in variants)
            for counts in ("flagged", "counted")
        )
        return f"{percent(100 * count / total)} of {total:,}" if total else "–"

    rows = [
        (name, flagged(few, variants), flagged(many, variants), flagged(runs, variants, "paper_"))
        for name, variants in _VARIANTS.items()
    ]
    return _table(("Cells", "In samples up to 5% infected", "Above 5%", "By the paper's rule"), rows)


def _linearity_plot(runs: Sequence[Run]) -> Figure:
    figure = Figure((6.4, 4.6), layout="constrained")
    axes = figure.subplots()
    runs = [run for run in runs if run.fields == 1 and run.late_stage_pct]
    truth = [run.late_stage_pct for run in runs]
    axes.plot([0.05, 100], [0.05, 100], color="0.6", linewidth=1)
    axes.plot(
        truth,
        np.array([run.parasitemia_pct for run in runs], float),
        "o",
        color=_OURS,
        alpha=0.6,
        label="lidhm",
    )
    axes.plot(
        truth, np.array([run.paper_pct for run in runs], float), "x", color=_PAPER, label="Paper's rule"
    )
    axes.set(
        xscale="log", yscale="log", xlabel="Simulated late stages (%)", ylabel="Reading from one field (%)"
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    return figure


def _confounder_plot(runs: Sequence[Run]) -> Figure:
    figure = Figure((6.4, 7.2), layout="constrained")
    axes = figure.subplots()
    names = [run.name for run in runs]
    ours, paper = (
        np.array([getattr(run, key) for run in runs], float) for key in ("parasitemia_pct", "paper_pct")
    )
    axes.plot(paper, names, "x", color=_PAPER, label="Paper's rule")
    axes.plot(ours, names, "o", color=_OURS, alpha=0.6, label="lidhm (none where withheld)")
    axes.set_xscale("symlog", linthresh=0.1)
    axes.set(xlim=(-0.01, 110), xlabel="Reading on simulated blood with no malaria (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
