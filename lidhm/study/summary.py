"""The validation study's tables, in Markdown, and its plots."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lidhm.files import stored
from lidhm.report.wording import percent
from lidhm.study.validation import Run

_STAGES = {
    "healthy": "Healthy",
    "ring": "Rings",
    "trophozoite": "Trophozoites",
    "schizont": "Schizonts",
    "heavy": "Heavy schizonts",
}
_OURS, _PAPER = "#0072B2", "#D55E00"


def write(runs: Sequence[Run], folder: Path) -> str:
    """`runs.json`, `tables.md` and two plots. Returns the tables."""
    sections = {
        "Limits of blank and of detection": _limits(_of(runs, "limits")),
        "Linearity": _by_sample(_of(runs, "linearity"), "Schizonts"),
        "Intervals": _coverage(_of(runs, "limits", "linearity")),
        "Sensitivity by stage": _stages(_of(runs, "limits", "linearity", "cultures")),
        "Cultures": _by_sample(_of(runs, "cultures"), "Culture"),
        "Blood with no malaria": _by_sample(_of(runs, "confounders"), "Condition"),
        "Samples that must never be `not_detected`": _by_sample(_of(runs, "never quiet"), "Sample"),
    }
    text = "\n".join(f"### {title}\n\n{table}" for title, table in sections.items())
    (folder / "tables.md").write_text(text, "utf-8")
    (folder / "runs.json").write_bytes(stored.encode(runs))
    _linearity_plot(_of(runs, "limits", "linearity")).savefig(folder / "linearity.png", dpi=110)
    _confounder_plot(_of(runs, "confounders")).savefig(folder / "confounders.png", dpi=110)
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


def _reading(values: Iterable[float | None], quantile: float = 0.5) -> str:
    given = [value for value in values if value is not None]
    return percent(float(np.quantile(given, quantile)) if given else None)


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({percent(100 * count / total)})" if total else "–"


def _limits(runs: Sequence[Run]) -> str:
    rows = [
        (
            group[0].fields,
            group[0].name,
            _share(sum(run.status == "detected" for run in group), len(group)),
            *(_reading((run.parasitemia_pct for run in group), quantile) for quantile in (0.5, 0.95)),
            _reading(run.paper_pct for run in group),
        )
        for group in _grouped(sorted(runs, key=lambda run: run.fields), "fields", "name")
    ]
    return _table(("Fields", "Schizonts", "Detected", "Median", "95th percentile", "Paper's rule"), rows)


def _by_sample(runs: Sequence[Run], title: str) -> str:
    rows = []
    for group in _grouped(runs, "name"):
        statuses = Counter(run.status for run in group)
        counts = (statuses["detected"], statuses["not_detected"], statuses["withheld"] + statuses["invalid"])
        readings = _reading(run.parasitemia_pct for run in group), _reading(run.paper_pct for run in group)
        rows.append((group[0].name, *counts, *readings))
    return _table((title, "Detected", "Not detected", "No number", "Median", "Paper's rule"), rows)


def _coverage(runs: Sequence[Run]) -> str:
    rows = []
    for group in _grouped([run for run in runs if run.late_stage_pct and run.ci95_pct], "fields"):
        covered = sum(
            run.ci95_pct[0] <= run.late_stage_pct <= run.ci95_pct[1] for run in group if run.ci95_pct
        )
        rows.append((group[0].fields, _share(covered, len(group))))
    return _table(("Fields", "Schizont samples whose 95% interval holds the truth"), rows)


def _stages(runs: Sequence[Run]) -> str:
    runs = [run for run in runs if run.fields == 1 and run.parasitemia_pct is not None]

    def total(counts: str, kind: str) -> int:
        return sum(getattr(run, counts).get(kind, 0) for run in runs)

    rows = [
        (name, *(_share(total(f"{by}flagged", kind), total(f"{by}counted", kind)) for by in ("", "paper_")))
        for kind, name in _STAGES.items()
    ]
    return _table(("Cells", "Flagged", "Flagged by the paper's rule"), rows)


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
        xscale="log", yscale="log", xlabel="Simulated schizonts (%)", ylabel="Reading from one field (%)"
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    return figure


def _confounder_plot(runs: Sequence[Run]) -> Figure:
    figure = Figure((6.4, 6.4), layout="constrained")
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
