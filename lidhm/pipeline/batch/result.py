"""What `analyze_many` returns."""

from typing import TYPE_CHECKING, Literal

from lidhm.assay.dose_response import DoseResponse
from lidhm.assay.growth import Growth
from lidhm.core.errors import LidhmError
from lidhm.pipeline.result import data_frame
from lidhm.report import page, plotting
from lidhm.report.overview import STATUSES, Overview
from lidhm.report.rows import Row

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Batch(list[Row]):
    """The rows of `summary.csv`, and the experiments that the sample sheet makes of them."""

    def __init__(self, overview: Overview) -> None:
        super().__init__(overview.rows)
        self.overview = overview

    @property
    def curves(self) -> list[DoseResponse]:
        """The fit for each drug and line."""
        return list(self.overview.curves)

    @property
    def cultures(self) -> list[Growth]:
        """The growth of each culture."""
        return list(self.overview.cultures)

    def plot(self, figure: Literal["dose-response", "growth", "agreement"] | None = None) -> "Figure":
        """Draw one of the overview's figures on a new pyplot figure; by default, the first that it has."""
        drawings = self.overview.drawings()
        name = [*drawings, ""][0] if figure is None else figure
        if name not in drawings:
            has = ", ".join(drawings) or "none, since its sheet gives no doses, cultures or microscope counts"
            raise LidhmError(f"This batch has no such figure. It has {has}.")
        return plotting.shown(drawings[name], self.overview.simulated)

    def to_pandas(
        self, table: Literal["summary", "dose-response", "dose-response-prism", "growth"] = "summary"
    ) -> "pandas.DataFrame":
        """One of the batch's CSV files as a table. Needs pandas."""
        tables = {name.removesuffix(".csv"): columns for name, columns in self.overview.tables().items()}
        if table not in tables:
            raise LidhmError(f"This batch has no table {table!r}. It has {', '.join(tables)}.")
        return data_frame(tables[table])

    def __repr__(self) -> str:
        tally = "".join(f", {status}={count}" for status, count in self.overview.tally.items())
        return f"Batch(samples={len(self)}{tally})"

    def _repr_html_(self) -> str:
        return page.render("batch_at_a_glance.html", batch=self.overview, names=STATUSES)
