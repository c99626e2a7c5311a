"""Figures of dose and response, and of growth."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from lidhm.assay.dose_response import DoseResponse
from lidhm.assay.growth import Growth
from lidhm.assay.reading import Reading, name_key
from lidhm.report import experiments, wording
from lidhm.report.plotting import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9")  # Okabe and Ito's
_MARKERS = "osD^v"
_PANEL_INCHES = (3.5, 2.9)  # one column of a journal
_LEGEND_LINE_INCHES = 0.17
_CONTROL_GAP = 0.2  # of the span of the doses, between the controls and the lowest dose


def dose_response(fits: Sequence[DoseResponse], figure: "Figure") -> None:
    """A panel for each drug, with each well, its interval, and the curve of each line."""
    by_drug: dict[str, list[DoseResponse]] = {}
    for fit in fits:
        by_drug.setdefault(name_key(fit.drug), []).append(fit)
    series = dict.fromkeys(name_key(experiments.series_name(fit)) for fit in fits)
    styles = dict(zip(series, _styles(), strict=False))
    panels = _panels(figure, len(by_drug), max(map(len, by_drug.values())))
    for axes, curves in zip(panels, by_drug.values(), strict=True):
        doses = [well.dose for fit in curves for well in fit.wells if well.dose]
        control_at = _dose_axis(axes, min(doses), max(doses))
        along, keys = np.geomspace(min(doses), max(doses), 200), []
        for fit in curves:
            name = experiments.series_name(fit)
            style = styles[name_key(name)]
            _readings(axes, [(well.dose or control_at, well.reading) for well in fit.wells], style)
            if fit.curve:
                axes.plot(along, fit.curve.at(along), color=style["color"], lw=1.2)
            if fit.curve and fit.ic50:
                axes.vlines(fit.ic50, 0, fit.curve.at(fit.ic50), style["color"], ":", lw=0.8)
            keys.append((style, ": ".join(filter(None, (name, experiments.ic50_words(fit))))))
        _finish(axes, f"{curves[0].drug or 'Dose'} ({curves[0].unit})", keys)


def growth(cultures: Sequence[Growth], start: datetime | None, figure: "Figure") -> None:
    """A panel for each culture. A dashed line marks each split."""
    from matplotlib.ticker import MultipleLocator

    times = [point.hours for culture in cultures for point in culture.points]
    per_unit, span = 24 if start else 1, max(times) - min(times)
    label = f"Days since {experiments.moment(0, start)}" if start else "Hours"
    for axes, culture in zip(_panels(figure, len(cultures), 1), cultures, strict=True):
        style = next(_styles())
        _readings(axes, [(point.hours / per_unit, point.reading) for point in culture.points], style)
        read: dict[float, list[float]] = {}
        for point in culture.points:
            if point.reading:
                read.setdefault(point.hours / per_unit, []).append(point.reading.parasitemia_pct)
            if point.split_factor > 1:
                axes.axvline(point.hours / per_unit, color="0.6", lw=0.6, ls="--", zorder=0)
                at = (point.hours / per_unit, 1, f" split 1:{point.split_factor:g}")
                axes.text(*at, transform=axes.get_xaxis_transform(), va="top", color="0.35", size=7)
        axes.plot(list(read), [np.mean(values) for values in read.values()], color=style["color"], lw=0.8)
        margin = (0.05 * span or 12) / per_unit
        axes.set_xlim(min(times) / per_unit - margin, max(times) / per_unit + margin)
        if span >= 48:
            axes.xaxis.set_major_locator(MultipleLocator(24 * np.ceil(span / 24 / 8) / per_unit))
        axes.set_title(literal(culture.culture), loc="left")
        words = (
            experiments.factor_words(culture.overall) + " in 48 h"
            if culture.overall
            else "No growth rate given"
        )
        _finish(axes, label, [(style, words)])


def _styles() -> Iterator[dict[str, Any]]:
    for colour, marker in zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)):
        yield {"color": colour, "marker": marker, "ms": 3.5, "mew": 0.8}


def _panels(figure: "Figure", count: int, legend_lines: int) -> list["Axes"]:
    columns = min(count, 2 if count <= 4 else 3)
    rows, (width, height) = -(-count // columns), _PANEL_INCHES
    figure.set_size_inches(columns * width, rows * (height + legend_lines * _LEGEND_LINE_INCHES))
    figure.set_layout_engine("constrained", hspace=0.06, wspace=0.06)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _dose_axis(axes: "Axes", least: float, most: float) -> float:
    """Make the axis logarithmic, and return the place beyond a break in it where a dose of 0 is drawn."""
    decades = max(np.log10(most / least), 1)
    control_at, break_at, first, last = (
        dose * 10 ** (share * decades)
        for dose, share in ((least, -_CONTROL_GAP), (least, -_CONTROL_GAP / 2), (least, -0.06), (most, 0.05))
    )
    powers = np.arange(np.floor(np.log10(first)), np.log10(last) + 1)
    major, minor = (
        [tick for tick in np.outer(10**powers, steps).ravel() if first <= tick <= last]
        for steps in ((1,) if decades > 2 else (1, 3), range(2, 10))
    )
    axes.set(xscale="log", xlim=(control_at * 10 ** (-0.07 * decades), last))
    axes.set_xticks([control_at, *major], ["0", *(f"{tick:,.10g}" for tick in major)])
    axes.set_xticks(minor, [""] * len(minor), minor=True)
    on_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 3}
    axes.plot(break_at, 0, marker="s", color="white", ms=3, **on_axis)
    for side in (-1, 1):
        at = break_at * 10 ** (0.008 * side * decades)
        axes.plot(at, 0, marker=[(-1, -3), (1, 3)], color="black", mew=0.8, ms=6, **on_axis)
    return float(control_at)


def _readings(axes: "Axes", points: Sequence[tuple[float, Reading | None]], style: dict[str, Any]) -> None:
    """Filled where parasites were detected, and open where they were not."""
    for detected in (True, False):
        chosen = [
            (x, one.parasitemia_pct, *one.ci95_pct) for x, one in points if one and one.detected == detected
        ]
        if chosen:
            x, found, low, high = np.transpose(chosen)
            fill = style["color"] if detected else "white"
            axes.vlines(x, low, high, style["color"], lw=0.6, alpha=0.6)
            axes.plot(x, found, ls="", mfc=fill, clip_on=False, zorder=4, **style)


def _finish(axes: "Axes", x_label: str, keys: Sequence[tuple[dict[str, Any], str]]) -> None:
    from matplotlib.lines import Line2D

    axes.set(xlabel=literal(x_label), ylabel=f"{wording.PARASITEMIA} (%)")
    axes.set_ylim(bottom=0)
    handles = [Line2D([], [], lw=1.2, **style) for style, _ in keys]
    below: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (-0.1, -0.2),
        "borderaxespad": 0,
        "borderpad": 0,
    }
    legend = axes.legend(handles, ["."] * len(keys), handlelength=1.5, fontsize=7.5, **below)
    for text, (_, words) in zip(legend.get_texts(), keys, strict=True):
        text.set_text(literal(words))  # as a label, a name that begins with "_" would be dropped
