"""The tables of a smear's cells."""

from typing import Any

from lidhm.smear.examples import BOX_COLUMNS, UNSTAGED, UNSURE
from lidhm.smear.field import SmearResult
from lidhm.smear.kinds import INFECTED

_COLUMNS = (
    "file",
    "x_px",
    "y_px",
    "width_px",
    "height_px",
    "label",
    "p_parasitized",
    "excluded_as",
    "stage",
    "verdict",
)


def cells(result: SmearResult) -> dict[str, list]:
    """A row for each object found. `label` and `stage` stay the model's word, whatever the verdict."""
    rows = []
    for photograph in result.photographs:
        for one in photograph.readings:
            left, top, right, bottom = one.cell.box_px
            place = str(photograph.path), *one.cell.centre_px, right - left, bottom - top
            stage = one.stage if one.label == INFECTED else ""
            rows.append((*place, one.label, one.probability, one.excluded_as, stage, one.verdict))
    return _by_column(_COLUMNS, rows)


def training_boxes(result: SmearResult) -> dict[str, list]:
    """The verdicts as a set for `smear train`. Candidates without one are marked so that it skips them."""
    group, rows = result.photographs[0].path.resolve().parent.name, []
    for photograph in result.photographs:
        if any(one.verdict for one in photograph.readings):
            for one in photograph.readings:
                if one.verdict or one.closeup:
                    label = UNSTAGED if one.verdict == INFECTED else one.verdict or UNSURE
                    rows.append((str(photograph.path.resolve()), label, group, *one.cell.box_px))
    return _by_column(BOX_COLUMNS, rows)


def _by_column(names: tuple[str, ...], rows: list[Any]) -> dict[str, list]:
    return {name: [row[number] for row in rows] for number, name in enumerate(names)}
