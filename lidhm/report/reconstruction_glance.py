"""A reconstruction in a notebook: a few lines of HTML, and one figure."""

from typing import TYPE_CHECKING

import numpy as np

from lidhm.optics.results import Reconstruction
from lidhm.report import page, pictures, plotting
from lidhm.report import reconstruction as report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_html(reconstruction: Reconstruction) -> str:
    return page.render(
        "reconstruction_glance.html",
        name=reconstruction.source.name,
        headline=report.headline(reconstruction.focus),
        notes=report.notes(reconstruction),
        picture=pictures.jpeg(report.preview(reconstruction)),
    )


def draw(reconstruction: Reconstruction, figure: "Figure") -> None:
    """Phase beside amplitude, with the objects of doubtful phase outlined."""
    figure.set_size_inches(9, 4)
    (left, top), (height, width) = reconstruction.origin_px, reconstruction.phase_rad.shape
    extent = (left - 0.5, left + width - 0.5, top + height - 0.5, top - 0.5)
    maps = {"Phase (rad)": reconstruction.phase_rad, "Amplitude": reconstruction.amplitude}
    both = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (name, values) in zip(both, maps.items(), strict=True):
        low, high = np.percentile(values, (0.02, 99.98))
        figure.colorbar(
            axes.imshow(values, "gray", extent=extent, vmin=low, vmax=high), label=name, shrink=0.8
        )
        axes.set(xlabel="x (sensor pixels)")
    both[0].set(ylabel="y (sensor pixels)")
    both[0].set_title(plotting.literal(report.headline(reconstruction.focus)), loc="left")
    if reconstruction.doubtful_objects:
        colour = pictures.COLOURS["infected"]
        both[0].contour(
            reconstruction.doubtful, [0.5], colors=colour, linewidths=0.6, extent=extent, origin="upper"
        )
        both[1].set_title("Outlined at left: phase that may be out by whole turns", loc="left", color=colour)
