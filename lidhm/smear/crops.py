"""Classifying files that each show one cell or one parasite."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.core.progress import Progress, silent
from lidhm.files.images import image_files
from lidhm.smear import appearance
from lidhm.smear.model import Model
from lidhm.smear.photos import read_each
from lidhm.smear.segment import find_cells


@dataclass(frozen=True)
class Classified:
    model: Model
    files: list[Path]
    probabilities: np.ndarray
    notes: tuple[str, ...]

    @property
    def counts(self) -> dict[str, int]:
        called = self.probabilities.argmax(axis=1)
        return {label: int(np.sum(called == number)) for number, label in enumerate(self.model.labels)}


def classify_crops(paths: Iterable[Path], model: Model, progress: Progress = silent) -> Classified:
    """Label each file, and each image in the folders."""
    files = image_files(paths)
    probabilities = model.classify(_crops(files, model, progress))
    notes: tuple[str, ...] = ()
    if model.card.counting:
        checks = appearance.checks(
            list(_crops(appearance.sampled(files), model)), model.card.counting.familiar
        )
        notes = tuple({check.advice: None for check in checks if not check.passed})
    return Classified(model, files, probabilities, notes)


def _crops(files: list[Path], model: Model, progress: Progress = silent) -> Iterator[np.ndarray]:
    for file, crop in zip(files, read_each(files, progress), strict=True):
        if _is_field(crop):
            raise FileError(
                f"{file} shows many cells, not one. For a whole thin smear, use `lidhm smear field`."
            )
        yield model.framed(crop)


def _is_field(picture: np.ndarray) -> bool:
    if min(picture.shape[:2]) < 400:
        return False
    found = find_cells(picture)
    return len(found.cells) > 20 and found.diameter_px >= 30  # smaller ones are the grain within one cell
