"""The result that the Python interface returns. It can show and save itself, which a diagnosis cannot."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lidhm.core.errors import LidhmError
from lidhm.diagnosis import result as diagnosis
from lidhm.files import output
from lidhm.pipeline.options import AnyPath
from lidhm.report import analysis, at_a_glance, plotting

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Result(diagnosis.Result):
    """The answer for one sample, and every cell that went into it.

    Attributes
    ----------
    status : "detected", "not_detected", "withheld" or "invalid"
    reasons, notes : tuple of str
        Why there is no figure and what to do; and what else is worth knowing.
    parasitemia_pct : float or None
        Of late stages. None when withheld or invalid.
    ci95_pct : (float, float) or None
    cells : structured array
        A row for each object, with the columns of `cells.csv`. Here `field` counts from 0.
    fields : tuple of Measurement
        Each frame's `source`, `settings`, `focus` and `picture`.
    """

    @classmethod
    def of(cls, judged: diagnosis.Result) -> Self:
        return cls(**{field.name: getattr(judged, field.name) for field in dataclasses.fields(judged)})

    def save(self, folder: AnyPath, *, figures: bool = False) -> Path:
        """Write `report.html`, `result.json` and `cells.csv` into a folder, and return the report's path.

        `figures` adds the tables, the label mask and the figures to publish.
        """
        with output.staged(Path(folder)) as scratch:
            analysis.write(self, scratch, figures)
        return Path(folder) / "report.html"

    def plot(self) -> "Figure":
        """Draw the phase with the cells marked, beside their dry masses, on a new pyplot figure."""
        return plotting.shown(partial(at_a_glance.draw, self), self.simulated)

    def to_pandas(self) -> "pandas.DataFrame":
        """`cells` as a table. Needs pandas."""
        return data_frame({name: self.cells[name] for name in self.cells.dtype.names or ()})

    def __repr__(self) -> str:
        figure = ""
        if self.parasitemia_pct is not None and self.ci95_pct:
            low, high = self.ci95_pct
            figure = f", parasitemia_pct={self.parasitemia_pct:.3g}, ci95_pct=({low:.3g}, {high:.3g})"
        return f"Result(status={self.status!r}{figure}, cells_counted={self.cells_counted})"

    def _repr_html_(self) -> str:
        return at_a_glance.as_html(self)


def data_frame(columns: Mapping[str, Any]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise LidhmError("to_pandas() needs pandas: pip install pandas.") from None
    return pandas.DataFrame(columns)
