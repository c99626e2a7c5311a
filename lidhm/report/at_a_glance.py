"""One result in a notebook: a few lines of HTML, and one figure."""

from typing import TYPE_CHECKING

import numpy as np

from lidhm.diagnosis.result import Result
from lidhm.report import page, pictures, summary, views, wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_html(result: Result) -> str:
    """A fragment with no style of its own, so that it suits a light or a dark notebook."""
    return page.render(
        "at_a_glance.html",
        subject=summary.subject(result),
        brief=summary.Summary.of(result),
        calibration=wording.calibration_used(result.calibration),
    )


def count_in_words(brief: summary.Summary) -> str | None:
    """The parasitemia with its interval, if there is one."""
    return brief.figure and f"{wording.PARASITEMIA} {brief.figure} (95% interval {brief.words()['interval']})"


def draw(result: Result, figure: "Figure") -> None:
    """The phase of the most telling field with its cells marked, beside the cells' dry masses."""
    figure.set_size_inches(9, 4)
    picture_axes, mass_axes = figure.subplots(1, 2, width_ratios=(1.3, 1))
    brief = summary.Summary.of(result)
    picture_axes.set_title(count_in_words(brief) or brief.headline, loc="left")
    picture_axes.set(xlabel="x (sensor pixels)", ylabel="y (sensor pixels)")
    if fields := views.fields(result):
        field = views.most_telling(fields)
        left, top, width, height = pictures.whole(field.picture)
        extent = (left - 0.5, left + width - 0.5, top + height - 0.5, top - 0.5)
        picture_axes.imshow(
            pictures.marked(field.picture, field.cells, size_px=900)[..., ::-1], extent=extent
        )

    mass_axes.set(xlabel=wording.feature("dry_mass_pg"), ylabel="Cells")
    cells = result.cells[(result.cells["label"] != "excluded") & np.isfinite(result.cells["dry_mass_pg"])]
    if cells.size:
        edges = np.histogram_bin_edges(cells["dry_mass_pg"], 40)
        for label in views.COUNTED:
            if (masses_pg := cells["dry_mass_pg"][cells["label"] == label]).size:
                style = {"color": pictures.COLOURS[label], "label": wording.LABELS[label]}
                mass_axes.hist(masses_pg, edges, histtype="step", log=True, **style)
        mass_axes.legend()
