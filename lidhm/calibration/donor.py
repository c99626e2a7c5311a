"""What the default method keeps of a healthy donor, and whether the donor is fit to be one."""

import numpy as np
from msgspec import Struct

from lidhm.cells.table import FIELD_SUMS, new_table
from lidhm.core.quality import Check
from lidhm.counting import evidence
from lidhm.counting.classify import Sorting, sort_cells
from lidhm.counting.evidence import Baseline
from lidhm.counting.model import CellModel, Cloud, vectors
from lidhm.counting.rates import SIGNIFICANCE

LEAST_DONOR_CELLS = 1000
_MCH_RANGE_PG = (23, 40)
_LOG_MASS_SPREAD = (0.05, 0.2)
_ROUNDEST_SD = 2.5  # how far the donor's own cells may lie along a score, from the model's healthy cells
_WIDEST_SD = 1.7  # of their scores; a wider donor would raise every threshold
_MOST_CRENATED = 0.45
_STORED = np.dtype([(name, "<f4") for name in ("dry_mass_pg", *FIELD_SUMS)])


class Donor(Struct, frozen=True, kw_only=True):
    """The model comes along, so that a stored calibration gives the same answers in later releases."""

    model: CellModel
    healthy: Cloud
    absorption: float
    baseline: Baseline
    cells: bytes  # rows of `_STORED`, which `lidhm train` learns from

    def table(self) -> np.ndarray:
        """The donor's objects as a table of cells, with only the columns that scoring needs."""
        rows = np.frombuffer(self.cells, _STORED)
        cells = new_table(len(rows))
        for name in _STORED.names or ():
            cells[name] = rows[name]
        return cells


def enough_cells(count: int) -> Check:
    return Check(
        "Donor cells",
        count >= LEAST_DONOR_CELLS,
        f"{count:,}",
        f"at least {LEAST_DONOR_CELLS:,}",
        f"The donor sample is too small: {count:,} cells. Add fields until it has {LEAST_DONOR_CELLS:,}.",
    )


def describe_donor(cells: np.ndarray, model: CellModel) -> tuple[Donor, Sorting, tuple[Check, ...]]:
    """Sort the donor's cells as any sample's will be, against their own healthy cloud."""
    usable = cells[cells["label"] != "excluded"]
    # Another wavelength or camera moves every cell, so the search starts from the donor's own middle.
    start = Cloud.at(np.median(vectors(usable), axis=0), np.array(model.healthy.covariance))
    healthy = sort_cells(cells, start, model).healthy
    sorting = sort_cells(cells, healthy, model)
    donor = Donor(
        model=model,
        healthy=healthy,
        absorption=sorting.absorption,
        baseline=evidence.baseline(sorting),
        cells=usable[list(_STORED.names or ())].astype(_STORED).tobytes(),
    )
    return donor, sorting, _checks(sorting, model)


def _checks(sorting: Sorting, model: CellModel) -> tuple[Check, ...]:
    counted = max(sorting.counted, 1)
    usual = evidence.weigh(sorting, evidence.UNKNOWN_DONOR)
    directions = np.array(list(model.directions.values()))
    roundness_sd = float((directions @ np.subtract(sorting.healthy.centre, model.healthy.centre)).max())
    width_sd = float(np.sqrt(np.diag(directions @ sorting.healthy.covariance @ directions.T)).max())
    crenated = len(sorting.labelled("unclassified")) / counted
    (lightest, heaviest), (least, most) = _MCH_RANGE_PG, _LOG_MASS_SPREAD
    return (
        enough_cells(sorting.counted),
        Check(
            "Donor free of parasites",
            usual.p_value >= SIGNIFICANCE and not usual.unclear,
            f"{np.mean(usual.cells['label'] == 'infected'):.2%} flagged",
            "no more than healthy blood",
            "The donor's blood looks infected. Use a donor who is known to be free of malaria.",
        ),
        Check(
            "Dry mass of the healthy cells",
            lightest <= sorting.mass_pg <= heaviest,
            f"{sorting.mass_pg:.1f} pg",
            f"{lightest} to {heaviest} pg",
            f"Cells of {sorting.mass_pg:.1f} pg are implausible for a healthy donor. Check the pixel size, "
            "the black level and stray light, or use a donor with a normal blood count.",
        ),
        Check(
            "Spread of cell mass",
            least <= sorting.log_mass_spread <= most,
            f"{sorting.log_mass_spread:.0%}",
            f"{least:.0%} to {most:.0%}",
            "The spread of the cells' mass is implausible for healthy blood. Use fresh blood of one donor.",
        ),
        Check(
            "Spread of the scores",
            width_sd <= _WIDEST_SD,
            f"{width_sd:.2f} times the usual",
            f"at most {_WIDEST_SD:g}",
            "The donor's cells vary too much to set a threshold. Use a longer exposure and healthy blood.",
        ),
        Check(
            "Disc-shaped cells",
            roundness_sd <= _ROUNDEST_SD
            and crenated <= _MOST_CRENATED
            and sorting.strange_count < 0.05 * counted,
            f"{roundness_sd:+.1f} SD from a healthy disc, {crenated:.0%} crenated",
            f"at most {_ROUNDEST_SD:+.1f} SD and {_MOST_CRENATED:.0%}",
            "The donor's cells are not healthy discs: they may be infected, crenated or unsettled. "
            "Use fresh healthy blood, and let it settle.",
        ),
    )
