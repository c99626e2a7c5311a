"""The look of every Matplotlib figure. Matplotlib is slow to import, so only drawing imports it."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lidhm.core.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "lidhm",  # the same run gives the same file
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}

Drawing = Callable[["Figure"], None]
"""Sizes an empty figure and draws on it."""


def svg(draw: Drawing, simulated: bool) -> bytes:
    """The drawing as a file."""
    import warnings

    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer sets the text, in its own fonts
        _drawn(Figure(), draw, simulated).savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()


def shown(draw: Drawing, simulated: bool) -> "Figure":
    """The drawing as a figure of pyplot's, which a notebook shows and `plt.show()` opens."""
    from matplotlib import pyplot, rc_context

    figure = pyplot.figure(layout="constrained")  # leaving a style would undo a notebook's set-up of pyplot
    with rc_context(STYLE):
        return _drawn(figure, draw, simulated)


def laid_out(
    width_in: float, height_in: float, margins_in: tuple[float, float, float, float], **spacing: float
) -> "Figure":
    """A figure with fixed margins: left, bottom, right, top. Measuring its text would double the time."""
    from matplotlib.figure import Figure

    left, bottom, right, top = margins_in
    figure = Figure((width_in, height_in), layout="none")  # type: ignore[arg-type]
    figure.subplots_adjust(
        left / width_in, bottom / height_in, 1 - right / width_in, 1 - top / height_in, **spacing
    )
    return figure


def literal(text: str) -> str:
    """A user's text, which Matplotlib would read as mathematics between dollar signs."""
    return printable(text).replace("$", r"\$")


def _drawn(figure: "Figure", draw: Drawing, simulated: bool) -> "Figure":
    draw(figure)
    if simulated:
        figure.suptitle("Simulated", x=0.995, ha="right", size=7, color="0.35")
    return figure
