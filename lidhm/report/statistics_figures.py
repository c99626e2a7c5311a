"""Figures of the features: correlations, densities and scatter (the source paper's Figures 5 to 8)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lidhm.cells.table import FEATURES
from lidhm.diagnosis.result import Result
from lidhm.paper.rules import Limits
from lidhm.report import charts, pictures, plotting, views, wording
from lidhm.report.image_figures import MARKERS

_THRESHOLD = {"color": "0.15", "lw": 0.7, "ls": "-."}
_MOST_VECTOR_POINTS = 1000


def correlations(result: Result) -> Figure:
    """Pearson's r between the seven features, over the counted cells."""
    cells = result.cells[result.cells["label"] != "excluded"]
    values = np.array([cells[name] for name in FEATURES], float)
    with np.errstate(invalid="ignore"):  # a feature that does not vary has no correlation
        matrix = np.corrcoef(values[:, np.isfinite(values).all(axis=0)])
    figure = plotting.laid_out(5.4, 4.5, (1.1, 0.75, 0.2, 0.4))
    axes = figure.subplots()
    mesh = axes.pcolormesh(matrix, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white")
    for (row, column), r in np.ndenumerate(matrix):
        text = f"{r:z.2f}".replace("-", "−") if np.isfinite(r) else "–"
        axes.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", c="white" if abs(r) > 0.6 else "black"
        )
    places, names = np.arange(len(FEATURES)) + 0.5, [wording.FEATURE_NAMES[name] for name in FEATURES]
    axes.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(places, names)
    axes.set(aspect=1, ylim=(len(FEATURES), 0), title=wording.count(len(cells), "counted cell"))
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, label="Correlation", shrink=0.8)
    return figure


def densities(result: Result) -> Figure:
    """Each feature by label, and the score where there is one, with the thresholds that were applied."""
    groups, thresholds = _groups(result), _thresholds(result)
    scored = np.isfinite(result.cells["score"]).any()
    donor = result.calibration.paper if result.paper and result.calibration else None
    figure = plotting.laid_out(9, 4.6, (0.4, 0.8, 0.2, 0.25), wspace=0.14, hspace=0.34)
    grid = figure.subplots(2, 4).ravel()
    for axes, name in zip(grid, [*FEATURES, "score"], strict=True):
        if name == "score" and not scored:
            axes.set_visible(False)
            continue
        if donor and name != "score":
            axes.fill_between(*_density(donor.cells[name]), color="0.85", lw=0, label="Healthy donor")
        for label, cells in groups.items():
            style = (0, charts.DASHES[label] or None)
            axes.plot(
                *_density(cells[name]), c=pictures.COLOURS[label], ls=style, label=_legend(label, cells)
            )
        for limit in thresholds.get(name, ()):
            axes.axvline(limit, label="Threshold", **_THRESHOLD)
        axes.set(xlabel="Score" if name == "score" else wording.feature(name), yticks=[], ylim=(0, None))
    figure.supylabel("Density within each group", x=0.012, size="medium")
    _shared_legend(figure, list(grid))
    return figure


def scatter(result: Result) -> Figure:
    """Phase, area and mass against each other, by label."""
    groups, thresholds = _groups(result), _thresholds(result)
    pairs = ("area_um2", "phase_rad"), ("dry_mass_pg", "phase_rad"), ("area_um2", "dry_mass_pg")
    figure = plotting.laid_out(9, 3.3, (0.55, 0.8, 0.1, 0.25), wspace=0.26)
    grid = figure.subplots(1, 3)
    for axes, (across, up) in zip(grid, pairs, strict=True):
        for label, cells in sorted(groups.items(), key=lambda group: -len(group[1])):
            axes.plot(
                cells[across],
                cells[up],
                MARKERS[label],
                c=pictures.COLOURS[label],
                ms=3,
                mfc="none",
                mew=0.5,
                rasterized=len(cells) > _MOST_VECTOR_POINTS,
                label=_legend(label, cells),
            )
        for name, line in (across, axes.axvline), (up, axes.axhline):
            for limit in thresholds.get(name, ()):
                line(limit, label="Threshold", zorder=3, **_THRESHOLD)
        axes.set(xlabel=wording.feature(across), ylabel=wording.feature(up))
    _shared_legend(figure, list(grid))
    return figure


def _groups(result: Result) -> dict[str, np.ndarray]:
    groups = {label: result.cells[result.cells["label"] == label] for label in views.COUNTED}
    return {label: cells for label, cells in groups.items() if cells.size}


def _thresholds(result: Result) -> dict[str, Limits | tuple[float]]:
    """The paper's band on each feature. The default method thresholds only its score."""
    if not (paper := result.paper):
        return {"score": (0.0,)}
    return {rule.feature: rule.limits for rule in paper.feature_specific if rule.band == paper.band}


def _density(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian kernel density with Scott's bandwidth; empty when the values have no spread."""
    distinct, counts = np.unique(values[np.isfinite(values)].astype(float), return_counts=True)
    if len(distinct) < 2:
        return np.empty(0), np.empty(0)
    # Areas are whole pixels: a kernel narrower than their step would draw a comb.
    width = max(float(np.nanstd(values)) * counts.sum() ** -0.2, 0.6 * float(np.median(np.diff(distinct))))
    grid = np.linspace(distinct[0], distinct[-1], 200)  # no tail past what was measured
    sums = np.array([np.exp(-0.5 * ((place - distinct) / width) ** 2) @ counts for place in grid])
    return grid, sums / (counts.sum() * width * np.sqrt(2 * np.pi))


def _legend(label: str, cells: np.ndarray) -> str:
    return f"{wording.LABELS[label]} ({len(cells):,})"


def _shared_legend(figure: Figure, grid: list[Axes]) -> None:
    keys = {
        name: handle for axes in grid for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(keys.values(), keys.keys(), loc="lower center", ncols=len(keys))
