"""Figures of the images: the processing stages, and single cells (the source paper's Figures 2 to 4)."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from lidhm.cells.measurement import PICTURE_RANGE_RAD, Picture
from lidhm.report import pictures, plotting, views, wording

MARKERS = {"infected": "s", "uninfected": "o", "unclassified": "^", "excluded": "x"}
"""The shapes of `pictures.marked`, as matplotlib names them."""

_PHASE = wording.feature("phase_rad")


def stages(field: views.ShownField) -> Figure:
    """From the hologram to labelled cells, in the region whose fringes were kept."""
    picture, box = field.picture, field.picture.fringes_box
    phase_rad = picture.phase_rad(*pictures.window(picture, box))
    numbers = pictures.cell_numbers(picture, box)
    on_phase_scale = {"cmap": "viridis", "vmin": 0, "vmax": max(float(phase_rad.max()), 0.5)}
    separated = np.where(numbers[..., None] > 0, colormaps["tab20"](numbers % 20), (0, 0, 0, 1))
    panels: list[tuple[str, np.ndarray, dict]] = [
        ("Hologram", picture.fringes, {"cmap": "gray"}),
        ("Phase", phase_rad, on_phase_scale),
        ("Binary mask", numbers > 0, {"cmap": "gray", "vmax": 1}),
        ("Watershed labels", separated, {}),
        ("Masked phase", phase_rad * (numbers > 0), on_phase_scale),
        ("Classified cells", pictures.marked(picture, field.cells, box, 900)[..., ::-1], {}),
    ]
    figure = plotting.laid_out(9, 6.3, (0.05, 0.35, 0.8, 0.35), wspace=0.04, hspace=0.08)
    grid = figure.subplots(2, 3).ravel()
    width_um, height_um = np.multiply(box[2:], picture.sample_pixel_um)
    for letter, axes, (title, image, style) in zip("abcdef", grid, panels, strict=True):
        axes.imshow(image, extent=(0, width_um, height_um, 0), interpolation="none", **style)
        axes.set_title(f"({letter}) {title}", loc="left")
        _scale_bar(axes, width_um)
    figure.colorbar(grid[1].images[0], cax=figure.add_axes((0.925, 0.27, 0.016, 0.46)), label=_PHASE)
    keys = [
        Line2D(
            [],
            [],
            ls="",
            marker=marker,
            mfc="none",
            color=pictures.COLOURS[label],
            label=wording.LABELS[label],
        )
        for label, marker in MARKERS.items()
    ]
    figure.legend(handles=keys, loc="lower right", ncols=len(keys))
    return figure


def single_cells(fields: list[views.ShownField], cells: np.ndarray) -> Figure:
    """For each cell, its phase as a map, as a surface, and along a line through its centre."""
    pictured = {field.number - 1: field.picture for field in fields}
    patches = [_patch(pictured[cell["field"]], cell["x_px"], cell["y_px"]) for cell in cells]
    top_rad = 1.05 * max(0.5, *(float(phase_rad.max()) for _, phase_rad in patches))
    figure = plotting.laid_out(2.3 * len(cells) + 1, 6.4, (0.55, 0.45, 0.7, 0.4), wspace=0.3, hspace=0.15)
    grid = figure.add_gridspec(3, len(cells), height_ratios=(1, 1.15, 0.8))
    for column, (cell, (along_um, phase_rad)) in enumerate(zip(cells, patches, strict=True)):
        flat = figure.add_subplot(grid[0, column])
        edge = along_um[-1] + (along_um[1] - along_um[0]) / 2
        image = flat.imshow(
            phase_rad, vmin=0, vmax=top_rad, extent=(-edge, edge, edge, -edge), interpolation="none"
        )
        flat.axhline(0, color="white", lw=0.6, ls="--")
        flat.set_title(f"{wording.LABELS[cell['label']]}: cell {cell['cell']}, {cell['dry_mass_pg']:.0f} pg")
        _scale_bar(flat, 2 * edge)

        surface = figure.add_subplot(grid[1, column], projection="3d")
        surface.plot_surface(
            *np.meshgrid(along_um, along_um), phase_rad, cmap="viridis", vmin=0, vmax=top_rad
        )
        surface.set(zlim=(0, top_rad), xticks=(-10, 0, 10), yticks=(-10, 0, 10))
        surface.tick_params(pad=-2)
        for axis, unit in (surface.xaxis, "µm"), (surface.yaxis, "µm"), (surface.zaxis, "rad"):
            axis.set_label_text(unit)
            axis.labelpad = -6

        profile = figure.add_subplot(grid[2, column])
        colour, marker = pictures.COLOURS[cell["label"]], MARKERS[cell["label"]]
        profile.plot(along_um, phase_rad[len(along_um) // 2], color=colour, marker=marker, ms=3, mfc="white")
        profile.set(
            xlabel="Position (µm)", ylabel="" if column else _PHASE, ylim=(PICTURE_RANGE_RAD[0], top_rad)
        )
    figure.colorbar(image, cax=flat.inset_axes((1.06, 0, 0.06, 1)), label=_PHASE)
    return figure


def _patch(picture: Picture, x_px: float, y_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Positions in µm along one side, and the phase of the pixels around a cell, not interpolated."""
    reach = max(2, round(pictures.CROP_UM / 2 / picture.sample_pixel_um))
    column, row = np.round(np.subtract((x_px, y_px), picture.origin_px)).astype(int)
    steps = np.arange(-reach, reach + 1)
    height, width = picture.phase.shape
    rows, columns = np.clip(row + steps, 0, height - 1), np.clip(column + steps, 0, width - 1)
    inside = picture.phase_rad(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    return steps * picture.sample_pixel_um, inside[np.ix_(rows - rows[0], columns - columns[0])]


def _scale_bar(axes: Axes, width_um: float) -> None:
    bar_um = pictures.round_length(1.5 * width_um)
    bar = AnchoredSizeBar(
        axes.transData, bar_um, wording.length(bar_um), "lower left", 0.3, 0.4, size_vertical=width_um / 100
    )
    bar.patch.set_linewidth(0)
    axes.add_artist(bar)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="0.75")
