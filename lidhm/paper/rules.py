"""The source paper's two classification rules (PMC12371073), from the cell table on.

Both rules read several percent on healthy blood, so every count comes with the donor's own.
"""

import math
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from msgspec import Struct

from lidhm.cells.table import FEATURES
from lidhm.core.errors import CalibrationError
from lidhm.core.settings import Anchor, Band, Feature, Settings

ANCHORS: tuple[Anchor, ...] = get_args(Anchor)
HALF_WIDTHS: dict[Band, float] = {"1/e2": math.sqrt(2), "2sigma": 2.0}
"""Of each band, in standard deviations. The paper's Table 1 fits √2 for its "1/e²"."""

Limits = tuple[float, float]
"""Least and greatest value, both inclusive."""

_ROW = np.dtype([(name, "<f4") for name in FEATURES])


class PaperReference(Struct, frozen=True):
    """The donor's seven features, cell by cell, so that any band, anchor and selection can be tried later."""

    # Exact float32 rows. Areas are whole pixels, so a rounded limit would move many cells at once.
    rows: bytes

    def __post_init__(self) -> None:
        if not self.rows or len(self.rows) % _ROW.itemsize:
            raise ValueError("the donor's table of cells is cut short")

    @property
    def cells(self) -> np.ndarray:
        return np.frombuffer(self.rows, _ROW)


class Counts(Struct, frozen=True):
    """What a rule made of one set of cells. The feature-specific rule calls its unclassified cells noise."""

    total: int
    uninfected: int
    infected: int
    unclassified: int
    infected_of_classified_pct: float | None
    infected_of_all_pct: float | None


class Comparison(Struct, frozen=True):
    """The paper's Table 5. It compares its two rules with each other, not with any truth."""

    fewer_uninfected: int  # its FN
    more_infected: int  # its FP
    sensitivity_pct: float | None
    specificity_pct: float | None


class SpecificRule(Struct, frozen=True):
    """The feature-specific rule for one feature and band: the paper's Tables 1 and 3."""

    band: Band
    feature: Feature
    limits: Limits
    sample: Counts
    donor: Counts


class BoxRule(Struct, frozen=True):
    """The features-based rule for one anchor and band: the paper's Tables 2, 4 and 5."""

    band: Band
    anchor: Anchor
    box: dict[Feature, Limits]
    donor_inside_pct: dict[Feature, float]
    sample: Counts
    donor: Counts
    comparison: Comparison


class PaperResult(Struct, frozen=True):
    """The chosen variant of the features-based rule, which labelled the cells, and then every variant."""

    band: Band
    anchor: Anchor
    features: tuple[Feature, ...]
    sample: Counts
    donor: Counts
    feature_specific: tuple[SpecificRule, ...]
    features_based: tuple[BoxRule, ...]


def reference(donor_cells: np.ndarray) -> PaperReference:
    """Keep the donor's cells that were not excluded and have all seven features."""
    usable = donor_cells["label"] != "excluded"
    for name in FEATURES:
        usable &= np.isfinite(donor_cells[name])
    if not usable.any():
        raise CalibrationError("No cell in the donor sample could be measured.")
    return PaperReference(donor_cells[usable][list(FEATURES)].astype(_ROW).tobytes())


def classify(
    cells: np.ndarray, reference: PaperReference, settings: Settings
) -> tuple[np.ndarray, PaperResult]:
    """Label a copy of `cells` with the variant that `settings` names, and count every other variant too."""
    counted = cells["label"] != "excluded"
    # In double precision, NumPy 1 and 2 compare a value with a limit alike.
    sample = {name: cells[name][counted].astype(float) for name in FEATURES}
    donor = {name: reference.cells[name].astype(float) for name in FEATURES}
    selected = settings.paper_features

    specific = {
        (band, name): _specific_rule(band, name, sample[name], donor[name])
        for band in HALF_WIDTHS
        for name in FEATURES
    }
    boxes = {
        (band, anchor): _box_rule(anchor, specific[band, anchor], selected, sample, donor)
        for band in HALF_WIDTHS
        for anchor in ANCHORS
    }
    band, anchor = settings.paper_band, settings.paper_anchor
    chosen = boxes[band, anchor]
    uninfected, infected = _two_steps(sample, chosen.box, selected, specific[band, anchor])
    labelled = cells.copy()
    labelled["label"][counted] = np.select([uninfected, infected], ["uninfected", "infected"], "unclassified")
    return labelled, PaperResult(
        band, anchor, selected, chosen.sample, chosen.donor, tuple(specific.values()), tuple(boxes.values())
    )


def compare(specific: Counts, features_based: Counts) -> Comparison:
    """Table 5's arithmetic.

    The paper's FP is positive only because its tables use different cells; on one set it is 0.
    """
    fewer = max(0, specific.uninfected - features_based.uninfected)
    more = max(0, features_based.infected - specific.infected)
    infected, uninfected = features_based.infected, features_based.uninfected
    return Comparison(fewer, more, _pct(infected, infected + fewer), _pct(uninfected, uninfected + more))


def _specific_rule(band: Band, feature: Feature, sample: np.ndarray, donor: np.ndarray) -> SpecificRule:
    mean, reach = float(donor.mean()), HALF_WIDTHS[band] * float(donor.std())
    low, high = limits = mean - reach, mean + reach

    def count(values: np.ndarray) -> Counts:
        return _count(_inside(values, limits), values < low if feature == "sphericity" else values > high)

    return SpecificRule(band, feature, limits, count(sample), count(donor))


def _box_rule(
    anchor: Anchor,
    specific: SpecificRule,
    selected: Sequence[Feature],
    sample: Mapping[Feature, np.ndarray],
    donor: Mapping[Feature, np.ndarray],
) -> BoxRule:
    kept = _inside(donor[anchor], specific.limits)
    box = {name: (float(values[kept].min()), float(values[kept].max())) for name, values in donor.items()}
    inside_pct = {name: 100 * float(_inside(values, box[name]).mean()) for name, values in donor.items()}
    read, baseline = (_count(*_two_steps(cells, box, selected, specific)) for cells in (sample, donor))
    return BoxRule(specific.band, anchor, box, inside_pct, read, baseline, compare(specific.sample, read))


def _two_steps(
    cells: Mapping[Feature, np.ndarray],
    box: Mapping[Feature, Limits],
    selected: Sequence[Feature],
    anchor: SpecificRule,
) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are uninfected, and which infected."""
    uninfected = np.logical_and.reduce([_inside(cells[name], box[name]) for name in selected])
    return uninfected, ~uninfected & (cells[anchor.feature] > anchor.limits[1])


def _inside(values: np.ndarray, limits: Limits) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])


def _count(is_uninfected: np.ndarray, is_infected: np.ndarray) -> Counts:
    total, uninfected, infected = is_infected.size, int(is_uninfected.sum()), int(is_infected.sum())
    classified = uninfected + infected
    return Counts(
        total, uninfected, infected, total - classified, _pct(infected, classified), _pct(infected, total)
    )


def _pct(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
