"""The staging network's training set: crops, and cells as the finder cuts them from boxed photographs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lidhm.core.errors import FileError
from lidhm.core.progress import Progress, silent
from lidhm.files.listing import image_files
from lidhm.files.tables import read_table
from lidhm.smear import patches
from lidhm.smear.dataset import INDEX, read_dataset
from lidhm.smear.kinds import DEBRIS, FOREIGN, KINDS, STAGES, UNINFECTED, WHITE_CELL
from lidhm.smear.photos import read_each, read_photo
from lidhm.smear.recipes import BINARY_LABELS
from lidhm.smear.segment import Cell, cut_out, find_cells

BOXES = "boxes.csv"
BOX_COLUMNS = ("file", "label", "group", "x0", "y0", "x1", "y1")
SIDE_PX = 80  # wider than the network's view, to leave room for turning
UNSTAGED = BINARY_LABELS[0]
UNSURE = "difficult"
RED_CELL = "red blood cell"

_BOX_LABELS = (*STAGES, UNSTAGED, WHITE_CELL, DEBRIS, RED_CELL, UNINFECTED, UNSURE)
_FOREIGN_PATCHES = 60


class Example(NamedTuple):
    patch: np.ndarray
    label: str
    group: str
    file: Path
    in_field: bool


@dataclass(frozen=True)
class Examples:
    patches: np.ndarray
    labels: np.ndarray  # one of KINDS, or UNSTAGED
    groups: np.ndarray
    files: np.ndarray
    in_field: np.ndarray  # the others were cut out on black
    sets: np.ndarray

    @property
    def infected(self) -> np.ndarray:
        return np.isin(self.labels, (*STAGES, UNSTAGED))

    @property
    def boxed(self) -> np.ndarray:
        """Which are from photographs of smears."""
        return self.in_field & (self.labels != FOREIGN)

    @property
    def allowed(self) -> np.ndarray:
        """For each example, the kinds that its label allows."""
        allowed = self.labels[:, None] == np.array(KINDS)
        allowed[self.labels == UNSTAGED, : len(STAGES)] = True
        return allowed


def read_examples(folder: Path, progress: Progress = silent) -> Examples:
    """The folder is one set, or holds a subfolder for each. One named `foreign` holds other pictures."""
    if not folder.is_dir():
        raise FileError(f"{folder} is not a folder.")
    alone = (folder / BOXES).exists() or (folder / INDEX).exists()
    sets = [folder] if alone else sorted(path for path in folder.glob("[!.]*") if path.is_dir())
    rows = []
    for own in sets:
        read = _foreign if own.name == FOREIGN else _boxed if (own / BOXES).exists() else _crops
        rows += [(*example, own.name) for example in read(own, progress)]
    if not rows:
        raise FileError(f"{folder} holds no set of cells. Each set is a folder with {BOXES} or {INDEX}.")
    return Examples(*map(np.array, zip(*rows, strict=True)))


def _crops(folder: Path, progress: Progress) -> Iterator[Example]:
    data = read_dataset(folder, BINARY_LABELS)
    for crop, truth, patient, file in zip(
        read_each(data.files, progress), data.truth, data.patients, data.files, strict=True
    ):
        yield Example(patches.of_crop(cut_out(crop), SIDE_PX), BINARY_LABELS[truth], patient, file, False)


def _foreign(folder: Path, progress: Progress) -> Iterator[Example]:
    """Whatever the finder takes for a cell, and squares at random as `smear cells` would cut them."""
    files, random = image_files([folder]), np.random.default_rng(0)
    for done, file in enumerate(files, 1):
        photo = read_photo(file, any_colour=True)
        found = patches.of_field(photo, find_cells(photo), SIDE_PX)
        for number in random.permutation(len(found))[:_FOREIGN_PATCHES]:
            yield Example(found[number], FOREIGN, file.name, file, True)
        for side in np.rint(min(photo.shape[:2]) * random.uniform(0.15, 1, _FOREIGN_PATCHES)).astype(int):
            top, left = random.integers(0, np.subtract(photo.shape[:2], side - 1))
            square = cv2.resize(
                photo[top : top + side, left : left + side], (128, 128), None, 0, 0, cv2.INTER_AREA
            )
            yield Example(patches.of_crop(cut_out(square), SIDE_PX), FOREIGN, file.name, file, False)
        progress("Reading the images", done / len(files))


def _boxed(folder: Path, progress: Progress) -> Iterator[Example]:
    boxes = defaultdict(list)
    groups: dict[Path, str] = {}
    for row in read_table(folder / BOXES, BOX_COLUMNS):
        if (label := row["label"].lower()) not in _BOX_LABELS:
            raise FileError(
                f"{row.place}: the label is {row['label']!r}, and must be one of {', '.join(_BOX_LABELS)}."
            )
        if not row["group"]:
            raise FileError(f"{row.place} names no group, so the photographs cannot be split by slide.")
        corners = np.array([row.number(name) for name in BOX_COLUMNS[3:]], float)
        if not (np.isfinite(corners).all() and (corners[2:] > corners[:2] + 1).all()):  # 1,310 reads as 1.31
            raise FileError(
                f"{row.place}: x0, y0, x1 and y1 must be the box's left, top, right and bottom, "
                "in pixels and without thousands marks."
            )
        file = folder / row["file"].replace("\\", "/")
        if groups.setdefault(file, row["group"].upper()) != row["group"].upper():
            raise FileError(f"{row.place} puts {file.name} in a second group.")
        boxes[file].append((label, corners))
    if not (files := list(boxes)):
        raise FileError(f"{folder / BOXES} lists no boxes.")
    for file, photo in zip(files, read_each(files, progress), strict=True):
        found = find_cells(photo)
        labels = labelled(found.cells, boxes[file])
        for patch, label in zip(patches.of_field(photo, found, SIDE_PX), labels, strict=True):
            if label != UNSURE:
                yield Example(patch, label, groups[file], file, True)


def labelled(cells: list[Cell], boxes: list[tuple[str, np.ndarray]]) -> list[str]:
    """Each cell's label, from boxes round cells or round parasites.

    Where red cells have no boxes, a cell without one is taken as uninfected. Where they have, it is unknown,
    unless it holds a nucleus.
    """
    if not cells:
        return []
    centres = np.array([cell.centre_px for cell in cells])
    red = np.array([corners for label, corners in boxes if label == RED_CELL]).reshape(-1, 1, 4)
    in_red = np.any(((red[..., :2] <= centres) & (centres <= red[..., 2:])).all(axis=2), axis=0).tolist()
    labels = [
        UNINFECTED
        if boxed
        else WHITE_CELL
        if cell.nucleated and len(red)
        else UNSURE
        if len(red) or cell.nucleated
        else UNINFECTED
        for cell, boxed in zip(cells, in_red, strict=True)
    ]
    owned: dict[int, str] = {}
    # Parasites come last, so that they win over debris on the same cell.
    for label, corners in sorted(boxes, key=lambda box: box[0] in (*STAGES, UNSTAGED)):
        if label == RED_CELL:
            continue
        shared, own = np.array([_overlap_px(cell, corners) for cell in cells]).T
        for number in np.flatnonzero(shared).tolist():
            if number == shared.argmax() or shared[number] > 0.7 * own[number]:
                owned[number] = label
            elif shared[number] > 0.2 * shared.sum():
                labels[number] = UNSURE
    return [owned.get(number, label) for number, label in enumerate(labels)]


def _overlap_px(cell: Cell, corners: np.ndarray) -> tuple[float, float]:
    """How much of the cell lies in the ellipse that fills the box, and the cell's whole area."""
    start, end = np.reshape(cell.box_px, (2, 2))
    if (end < corners[:2]).any() or (start > corners[2:]).any():
        return 0, 1
    step = (end - start) / cell.outline.shape[::-1]
    places = start + step * (np.argwhere(cell.outline)[:, ::-1] + 0.5)
    reach = np.linalg.norm((2 * places - corners[:2] - corners[2:]) / (corners[2:] - corners[:2]), axis=1)
    return np.sum(reach <= 1) * step.prod(), len(places) * step.prod()
