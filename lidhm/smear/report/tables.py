"""The tables of a smear's cells."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lidhm.files.tables import csv_text
from lidhm.smear.examples import BOX_COLUMNS, BOXES, UNSTAGED, UNSURE
from lidhm.smear.field import SmearResult
from lidhm.smear.kinds import DEBRIS, FOREIGN, INFECTED, WHITE_CELL
from lidhm.smear.photograph import Reading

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


def training_boxes(photographs: Iterable[tuple[str, str, Sequence[Reading]]]) -> dict[str, list]:
    """From each photograph's file, group and cells, its verdicts as a set for `smear train`.

    Candidates without a verdict are marked so that training skips them.
    """
    rows = []
    for file, group, readings in photographs:
        if any(one.verdict for one in readings):
            for one in readings:
                # Training takes a cell with no box for a healthy one.
                if one.verdict or one.closeup or one.excluded_as in (WHITE_CELL, DEBRIS, FOREIGN):
                    label = UNSTAGED if one.verdict == INFECTED else one.verdict or UNSURE
                    rows.append((file, label, group, *one.cell.box_px))
    return _by_column(BOX_COLUMNS, rows)


def write_boxes(result: SmearResult, folder: Path) -> None:
    """The photographs stay where they are, and their folder names the slide."""
    paths = [photograph.path.resolve() for photograph in result.photographs]
    group = paths[0].parent.name
    boxes = training_boxes(
        (str(path), group, one.readings) for path, one in zip(paths, result.photographs, strict=True)
    )
    (folder / BOXES).write_bytes(csv_text(boxes).encode(errors="replace"))


def _by_column(names: tuple[str, ...], rows: list[Any]) -> dict[str, list]:
    return {name: [row[number] for row in rows] for number, name in enumerate(names)}
