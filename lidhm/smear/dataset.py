"""A folder of labelled crops."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.files.listing import image_files
from lidhm.files.tables import read_table
from lidhm.smear.recipes import BINARY_LABELS, SPECIES_LABELS

INDEX = "index.csv"

_NIH_PATIENT = re.compile(r"(C\d+).*thin", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    files: list[Path]
    truth: np.ndarray  # positions in the network's labels
    patients: np.ndarray

    def only(self, rows: np.ndarray) -> "Dataset":
        return Dataset([self.files[row] for row in rows], self.truth[rows], self.patients[rows])


def read_dataset(folder: Path, labels: tuple[str, ...]) -> Dataset:
    """From `index.csv`, or else from subfolders as labels and the patients in the NIH set's file names."""
    if not folder.is_dir():
        raise FileError(f"{folder} is not a folder.")
    numbers = {label: number for number, label in enumerate(labels)}
    if labels == BINARY_LABELS:
        numbers |= dict.fromkeys(SPECIES_LABELS[:-1], 0)

    crops: dict[Path, tuple[int, str]] = {}
    for place, file, label, patient in _indexed(folder) if (folder / INDEX).exists() else _sorted(folder):
        if label.lower() not in numbers:
            raise FileError(f"{place}: the label is {label!r}, and must be one of {', '.join(numbers)}.")
        if not patient:
            raise FileError(
                f"{place} names no patient, so the crops cannot be split by patient. "
                f"{folder / INDEX} should give each crop's file, label and patient."
            )
        if file in crops:
            raise FileError(f"{place} lists {file.name} a second time.")
        # "p1" and "P1" are one person, who must not end up on both sides of a split.
        crops[file] = numbers[label.lower()], patient.upper()
    if not crops:
        raise FileError(f"{folder / INDEX} lists no crops.")
    truth, patients = zip(*crops.values(), strict=True)
    return Dataset(list(crops), np.array(truth), np.array(patients))


def _indexed(folder: Path) -> list[tuple[str, Path, str, str]]:
    return [
        (row.place, folder / row["file"].replace("\\", "/"), row["label"], row["patient"])
        for row in read_table(folder / INDEX, ("file", "label", "patient"))
    ]


def _sorted(folder: Path) -> list[tuple[str, Path, str, str]]:
    return [
        (str(file), file, file.parent.name, match[1] if (match := _NIH_PATIENT.match(file.name)) else "")
        for file in image_files([folder])
    ]
