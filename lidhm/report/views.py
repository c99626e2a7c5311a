"""Which fields, regions and cells a report shows."""

from dataclasses import dataclass

import numpy as np

from lidhm.cells.measurement import Box, Picture
from lidhm.diagnosis.result import Result
from lidhm.report import pictures

COUNTED = ("infected", "uninfected", "unclassified")

_DETAIL_WIDTH_UM = (100, 420)  # least and greatest
_DETAIL_ASPECT = 3.2


@dataclass(frozen=True)
class ShownField:
    """A frame that has a picture, with its labelled cells."""

    number: int  # from 1, as in cells.csv
    picture: Picture
    cells: np.ndarray


def fields(result: Result) -> list[ShownField]:
    return [
        ShownField(index + 1, field.picture, result.cells.compress(result.cells["field"] == index))
        for index, field in enumerate(result.fields)
        if field.picture
    ]


def most_telling(shown: list[ShownField]) -> ShownField:
    """The field with the most flagged cells, or else the most counted."""
    return max(
        shown,
        key=lambda field: (
            np.sum(field.cells["label"] == "infected"),
            np.sum(field.cells["label"] != "excluded"),
        ),
    )


def detail(field: ShownField) -> Box | None:
    """A region around the flagged cell, or else the counted cell, nearest to the middle of them all.

    None when the picture is too small to need one.
    """
    left, top, *extent = pictures.whole(field.picture)
    pixel_um = field.picture.sample_pixel_um
    width_um = min(0.4 * max(extent) * pixel_um, _DETAIL_WIDTH_UM[1])
    if width_um < _DETAIL_WIDTH_UM[0]:
        return None
    size = np.minimum(np.array([1, 1 / _DETAIL_ASPECT]) * width_um / pixel_um, extent).astype(int)
    centre = np.add((left, top), np.divide(extent, 2))
    labels = field.cells["label"]
    for wanted in (labels == "infected", labels != "excluded"):
        if wanted.any():
            places = np.column_stack([field.cells["x_px"][wanted], field.cells["y_px"][wanted]])
            centre = places[np.argmin(np.hypot(*(places - places.mean(axis=0)).T))]
            break
    x, y = np.clip(centre - size / 2, (left, top), np.add((left, top), extent) - size).astype(int)
    return int(x), int(y), int(size[0]), int(size[1])


def examples(result: Result, label: str, most: int) -> np.ndarray:
    """Cells of one label, spread evenly from the highest score to the lowest, so that doubtful ones show too.

    Where nothing was scored, phase stands in for the score.
    """
    pictured = [index for index, field in enumerate(result.fields) if field.picture]
    cells = result.cells.compress((result.cells["label"] == label) & np.isin(result.cells["field"], pictured))
    order = np.lexsort((-cells["phase_rad"], -np.nan_to_num(cells["score"])))
    count = min(most, len(cells))
    return cells[order[((np.arange(count) + 0.5) * len(cells) / max(count, 1)).astype(int)]]
