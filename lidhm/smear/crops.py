"""Classifying files that each show one cell or one parasite."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.core.progress import Progress, silent
from lidhm.files.listing import image_files
from lidhm.smear import appearance
from lidhm.smear.kinds import FOREIGN, KINDS, WHITE_CELL
from lidhm.smear.model import Model
from lidhm.smear.photos import read_or_refuse, read_photo
from lidhm.smear.segment import find_cells

_NOT_RED = {WHITE_CELL: "looks like a white cell", FOREIGN: "is not a red cell of a stained smear"}


@dataclass(frozen=True)
class Classified:
    model: Model
    files: list[Path]
    probabilities: np.ndarray  # NaN for a file without a label
    refusals: dict[Path, str]  # why each of those has none
    notes: tuple[str, ...]

    @property
    def counts(self) -> dict[str, int]:
        called = self.probabilities[np.isfinite(self.probabilities[:, 0])].argmax(axis=1)
        return {label: int(np.sum(called == number)) for number, label in enumerate(self.model.labels)}


def classify_crops(paths: Iterable[Path], model: Model, progress: Progress = silent) -> Classified:
    """Label each file, and each image in the folders. It is an error only if none gets a label."""
    files = image_files(paths)
    refusals: dict[Path, str] = {}

    def prepared() -> Iterator[np.ndarray]:
        for file, crop in zip(files, read_or_refuse(files, progress), strict=True):
            if isinstance(crop, FileError):
                refusals[file] = str(crop)
            elif _is_field(crop):
                refusals[file] = (
                    f"{file} shows many cells, not one. For a whole thin smear, use `lidhm smear field`."
                )
            else:
                framed = model.framed(crop)
                if model.stages and not appearance.could_be_stained(crop, framed):
                    refusals[file] = f"{file} {_NOT_RED[FOREIGN]}."
                else:
                    yield model.prepare(framed)

    outputs = model.probabilities(prepared())
    rows = [row for row, file in enumerate(files) if file not in refusals]
    probabilities = np.full((len(files), len(model.labels)), np.nan)
    probabilities[rows] = model.of_labels(outputs)
    if model.stages:
        for row, other in zip(rows, outputs[:, [KINDS.index(kind) for kind in _NOT_RED]], strict=True):
            if other.sum() > 0.5:
                refusals[files[row]] = f"{files[row]} {list(_NOT_RED.values())[other.argmax()]}."
                probabilities[row] = np.nan
    if not (labelled := [file for file in files if file not in refusals]):
        raise FileError(refusals[files[0]])

    notes: tuple[str, ...] = ()
    if (counting := model.card.counting) and counting.familiar:
        crops = [model.framed(read_photo(file)) for file in appearance.sampled(labelled)]
        checks = appearance.checks(crops, counting.familiar)
        notes = tuple({check.advice: None for check in checks if not check.passed})
    return Classified(model, files, probabilities, refusals, notes)


def _is_field(picture: np.ndarray) -> bool:
    if min(picture.shape[:2]) < 400:
        return False
    found = find_cells(picture)
    return len(found.cells) > 20 and found.diameter_px >= 30  # smaller ones are the grain within one cell
