"""A model's answers beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.core.progress import Progress, silent
from lidhm.smear.dataset import Dataset, read_dataset
from lidhm.smear.model import Model
from lidhm.smear.photos import read_each
from lidhm.smear.scoring import Scores, score


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class Evaluation:
    data: Dataset
    labels: tuple[str, ...]
    probabilities: np.ndarray
    left_out: int = 0  # crops of patients that the model has seen

    @cached_property
    def scores(self) -> Scores:
        return score(self.data.truth, self.probabilities.argmax(axis=1), self.data.patients, self.labels)


@dataclass(frozen=True)
class Trained:
    model: bytes
    evaluation: Evaluation  # of every fold's test patients
    histories: list[list[Epoch]]
    groups: dict[str, list] | None = None  # the staging network's counts for each group left out
    of_folds: Sequence[bytes] = ()  # and the models that tested its photographs


def evaluate(folder: Path, model: Model, progress: Progress = silent) -> Evaluation:
    """Score the model on the folder's patients, apart from those that it learnt from."""
    everyone = read_dataset(folder, model.labels)
    data = everyone.only(np.flatnonzero(~np.isin(everyone.patients, model.card.patients_seen)))
    if not data.files:
        raise FileError(
            f"{model.name} learnt from every patient in {folder}, so a score would flatter it. "
            "If these are other people, give them other names."
        )
    probabilities = model.classify(map(model.framed, read_each(data.files, progress)))
    return Evaluation(data, model.labels, probabilities, len(everyone.files) - len(data.files))
