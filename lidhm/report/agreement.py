"""lidhm against the microscope, by Bland and Altman's method (Lancet 1986)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lidhm.assay.reading import Z95
from lidhm.report import pictures, wording
from lidhm.report.rows import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINEAR_BELOW_PCT = 0.1  # the plot is logarithmic above this, and still has a place for 0


class Agreement(NamedTuple):
    """lidhm against the microscope, over the samples that have both figures."""

    compared: int
    left_out: int  # counted under the microscope, but lidhm gave no figure
    covered: int  # the microscope's figure lies in lidhm's 95% interval
    bias_points: float  # mean of lidhm less microscope, in percentage points
    limits_points: tuple[float, float] | None  # the 95% limits of agreement


def under_microscope_pct(row: Row) -> float | None:
    """A person's count, or else the late stages of the sample's smear."""
    return row.smear.late_stage_pct if row.smear and row.microscope_pct is None else row.microscope_pct


def agreement(rows: Sequence[Row]) -> Agreement | None:
    """None if no sample has both figures."""
    microscope, found, low, high = _pairs(rows)
    if not found.size:
        return None
    difference = found - microscope
    bias = float(difference.mean())
    reach = Z95 * float(difference.std(ddof=1)) if found.size >= 3 else None
    return Agreement(
        compared=found.size,
        left_out=sum(under_microscope_pct(row) is not None for row in rows) - found.size,
        covered=int(np.count_nonzero((low <= microscope) & (microscope <= high))),
        bias_points=bias,
        limits_points=None if reach is None else (bias - reach, bias + reach),
    )


def draw(rows: Sequence[Row], agreed: Agreement, figure: "Figure") -> None:
    """One figure against the other, and their difference against their mean."""
    from matplotlib.ticker import StrMethodFormatter

    figure.set_size_inches(7.2, 3.3)
    against, apart = figure.subplots(1, 2)
    for status, label, marker in (("detected", "infected", "o"), ("not_detected", "uninfected", "s")):
        microscope, found, low, high = _pairs([row for row in rows if row.status == status])
        if found.size:
            style = {"color": pictures.COLOURS[label], "marker": marker, "ls": "", "ms": 4, "clip_on": False}
            name = status.replace("_", " ").capitalize()
            against.errorbar(microscope, found, (found - low, high - found), label=name, lw=0.8, **style)
            apart.plot((microscope + found) / 2, found - microscope, **style)
    top = min(100, max(1, 1.5 * _pairs(rows).max()))
    against.plot((0, top), (0, top), color="grey", lw=0.8, zorder=0)
    against.set_yscale("symlog", linthresh=_LINEAR_BELOW_PCT, linscale=0.5)
    against.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    against.set(xlabel="Microscope (%)", ylabel=f"lidhm, {wording.PARASITEMIA.lower()} (%)", ylim=(0, top))
    against.legend(loc="upper left")

    apart.axhline(0, color="grey", lw=0.8, zorder=0)
    limits = [("95% limit", points, "--") for points in agreed.limits_points or ()]
    for name, points, dashes in [("Bias", agreed.bias_points, "-"), *limits]:
        apart.axhline(points, color="black", lw=0.8, ls=dashes, zorder=0)
        text = f" {name} {points:+.2f}".replace("-", "−")
        apart.text(1, points, text, transform=apart.get_yaxis_transform(), va="center")
    apart.margins(y=0.12)
    apart.set(xlabel="Mean of the two (%)", ylabel="lidhm less microscope (percentage points)")
    for axes in (against, apart):
        axes.set_xscale("symlog", linthresh=_LINEAR_BELOW_PCT, linscale=0.5)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.set_xlim(0, top)


def _pairs(rows: Sequence[Row]) -> np.ndarray:
    """Four rows: the microscope's figure, lidhm's, and the ends of its interval."""
    figures = [
        (seen_pct, reading.parasitemia_pct, *reading.ci95_pct)
        for row in rows
        if (seen_pct := under_microscope_pct(row)) is not None and (reading := row.reading)
    ]
    return np.array(figures, float).reshape(-1, 4).T
