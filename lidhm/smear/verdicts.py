"""A microscopist's verdicts on cells, from a table that names each by its photograph and its place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from lidhm.core.errors import FileError
from lidhm.files.tables import read_table
from lidhm.smear.kinds import DEBRIS, INFECTED, STAGES, UNINFECTED, WHITE_CELL
from lidhm.smear.photograph import Photograph

WORDS = (*STAGES, INFECTED, UNINFECTED, WHITE_CELL, DEBRIS)
_PERHAPS_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


@dataclass(frozen=True)
class Verdict:
    place: str  # in the table, for messages
    file: str
    x_px: float
    y_px: float
    word: str


def read_verdicts(path: Path) -> list[Verdict]:
    """The rows that have one. cells.csv with its last column filled in will do."""
    verdicts = []
    for row in read_table(path, ("file", "x_px", "y_px", "verdict")):
        if not (word := " ".join(row["verdict"].lower().split())):
            continue
        if word not in WORDS:
            raise FileError(
                f"{row.place}: the verdict is {row['verdict']!r}, and must be one of {', '.join(WORDS)}."
            )
        if unclear := next(filter(_PERHAPS_THOUSANDS.fullmatch, (row["x_px"], row["y_px"])), None):
            raise FileError(f"{row.place}: {unclear} may have a thousands mark. Write the place without one.")
        x_px, y_px = row.number("x_px"), row.number("y_px")
        if x_px is None or y_px is None:
            raise FileError(f"{row.place} gives a verdict, but not the cell's x_px and y_px.")
        verdicts.append(Verdict(row.place, row["file"], x_px, y_px, word))
    if not verdicts:
        raise FileError(f"{path} holds no verdict. Fill in the column verdict with {', '.join(WORDS)}.")
    return verdicts


def with_verdicts(photographs: list[Photograph], verdicts: Sequence[Verdict]) -> list[Photograph]:
    """Each verdict goes to the cell whose box holds its place."""
    readings = [list(photograph.readings) for photograph in photographs]
    for verdict in verdicts:
        own = readings[_photograph_of(verdict, photographs)]
        boxes, place = np.reshape([one.cell.box_px for one in own], (-1, 4)), (verdict.x_px, verdict.y_px)
        holding = np.flatnonzero(((boxes[:, :2] <= place) & (place <= boxes[:, 2:])).all(axis=1))
        if not len(holding):
            raise FileError(f"{verdict.place}: no cell was found at {verdict.x_px:g}, {verdict.y_px:g}.")
        nearest = holding[
            np.linalg.norm([np.subtract(own[row].cell.centre_px, place) for row in holding], axis=1).argmin()
        ]
        if own[nearest].verdict not in ("", verdict.word):
            raise FileError(f"{verdict.place}: this cell already has the verdict {own[nearest].verdict}.")
        own[nearest] = replace(own[nearest], verdict=verdict.word)
    return [replace(photograph, readings=own) for photograph, own in zip(photographs, readings, strict=True)]


def _photograph_of(verdict: Verdict, photographs: list[Photograph]) -> int:
    """By the longest shared ending of their paths, so that the folder may have moved."""
    wanted = PureWindowsPath(verdict.file).parts  # which reads either slash
    for length in range(len(wanted), 0, -1):
        matches = [row for row, one in enumerate(photographs) if one.path.parts[-length:] == wanted[-length:]]
        if len(matches) > 1:
            raise FileError(f"{verdict.place}: several photographs are named {verdict.file}. Add its folder.")
        if matches:
            return matches[0]
    raise FileError(
        f"{verdict.place}: {verdict.file or 'the file'} is not among the photographs that were read."
    )
