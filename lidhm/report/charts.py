"""Small SVG line charts. Importing matplotlib would take longer than a whole report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lidhm.optics.results import LEAST_CONFIDENCE, Focus
from lidhm.report import page, pictures, wording

DASHES = {"uninfected": (), "infected": (4, 1.2), "unclassified": (1, 1.2)}
"""For each label that is counted, in line widths."""

_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 408, 26, 160


class _Line(NamedTuple):
    name: str
    colour: str
    dashes: Sequence[float]
    x: np.ndarray
    y: np.ndarray


def focus_curve(focus: Focus) -> str:
    """Each sharpness metric and the fit against depth, with the chosen depth if there is one."""
    order = np.argsort(focus.curve_depths_um)
    depths_um = np.array(focus.curve_depths_um)[order]
    styles = [(pictures.COLOURS[label], dashes) for label, dashes in DASHES.items()]
    lines = [
        _Line(name, *styles[index % len(styles)], depths_um, np.array(values)[order])
        for index, (name, values) in enumerate(focus.curves.items())
    ]
    if focus.misfits:
        tried_um, misfits = np.array(focus.misfits).T
        lines.append(_Line("Fit", *styles[len(lines) % len(styles)], tried_um, misfits.min() / misfits))
    ticks = {0.0: "0", 0.5: "0.5", 1.0: "1"}
    if focus.confidence is not None and focus.confidence < LEAST_CONFIDENCE:
        return _chart(lines, "Depth (µm)", ticks)
    return _chart(lines, f"Depth (µm); chosen: {focus.depth_um:,.1f}", ticks, focus.depth_um)


def mass_histogram(cells: np.ndarray) -> str | None:
    """Counted cells by dry mass, on a logarithmic axis so that a few flagged ones show beside thousands."""
    counted = (cells["label"] != "excluded") & np.isfinite(cells["dry_mass_pg"])
    if not counted.any():
        return None
    masses_pg, labels = cells["dry_mass_pg"][counted], cells["label"][counted]
    edges = np.histogram_bin_edges(masses_pg, 40, (min(0, masses_pg.min()), max(50, masses_pg.max())))
    floor, lines = 0.5, []
    for label, dashes in DASHES.items():
        counts = np.histogram(masses_pg[labels == label], edges)[0]
        if counts.any():
            steps = np.log10(np.maximum(np.pad(counts.repeat(2), 1), floor))
            lines.append(
                _Line(wording.LABELS[label], pictures.COLOURS[label], dashes, edges.repeat(2), steps)
            )
    decades = range(int(max(line.y.max() for line in lines)) + 2)
    ticks = {np.log10(floor): "", **{decade: f"{10**decade:,}" for decade in decades}}
    return _chart(lines, wording.feature("dry_mass_pg"), ticks)


def _chart(lines: list[_Line], x_label: str, y_ticks: dict[float, str], mark: float | None = None) -> str:
    low, high = lines[0].x[0], lines[0].x[-1]
    step = pictures.round_length(1.5 * (high - low) or 1)

    def across(x: Any) -> Any:
        return np.interp(x, (low, high), (_LEFT, _RIGHT)).round(1).tolist()

    def down(y: Any) -> Any:
        return np.interp(y, (min(y_ticks), max(y_ticks)), (_BOTTOM, _TOP)).round(1).tolist()

    return page.render(
        "chart.svg",
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        lines=[
            (line, " ".join(f"{x},{y}" for x, y in zip(across(line.x), down(line.y), strict=True)))
            for line in lines
        ],
        x_ticks=[(across(x), f"{x:,g}") for x in np.arange(np.ceil(low / step), high // step + 1) * step + 0],
        y_ticks=[(down(y), text) for y, text in y_ticks.items()],
        x_label=x_label,
        mark=None if mark is None else across(mark),
    )
