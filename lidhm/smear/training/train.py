"""From a folder of labelled crops to a model file that carries its own scores."""

from pathlib import Path

import numpy as np
import onnx

from lidhm.core.progress import Progress, prefixed, silent
from lidhm.files import stored
from lidhm.smear import appearance, inputs
from lidhm.smear.card import METADATA_KEY, Card, Counting
from lidhm.smear.dataset import Dataset, read_dataset
from lidhm.smear.evaluation import Evaluation, Trained
from lidhm.smear.model import Runner
from lidhm.smear.photos import read_each
from lidhm.smear.recipes import BINARY_LABELS, RECIPES, Network
from lidhm.smear.scoring import rate_between_slides
from lidhm.smear.splits import by_patient
from lidhm.smear.training.export import exported
from lidhm.smear.training.fit import fit


def train(
    folder: Path,
    name: Network,
    *,
    folds: int = 1,
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Trained:
    """Train, and test the exported file on patients that it never saw."""
    recipe = RECIPES[name]
    data = read_dataset(folder, recipe.labels)
    splits = by_patient(data.truth, data.patients, recipe, folds, seed)
    read = [(recipe.prepare(crop), inputs.is_on_black(crop)) for crop in read_each(data.files, progress)]
    prepared, on_black = map(np.array, zip(*read, strict=True))

    models, histories, probabilities = [], [], []
    for fold, split in enumerate(splits, 1):
        prefix = f"Fold {fold} of {folds}. " if folds > 1 else ""
        network, history = fit(
            name, prepared, data.truth, split, epochs or recipe.epochs, seed, prefixed(prefix, progress)
        )
        models.append(exported(network, prepared, split.train))
        histories.append(history)
        probabilities.append(Runner(models[-1].SerializeToString()).probabilities(prepared[split.test]))

    tested = data.only(np.concatenate([split.test for split in splits]))
    evaluation = Evaluation(tested, recipe.labels, np.concatenate(probabilities))
    thin = recipe.labels == BINARY_LABELS and on_black.mean() > 0.9
    card = Card(
        network=name,
        seed=seed,
        epochs=len(histories[0]),
        folds=folds,
        patients_seen=np.setdiff1d(data.patients, data.patients[splits[0].test]).tolist(),
        scores=evaluation.scores,
        counting=_counting(recipe.flag_from, evaluation, data.only(splits[0].train), progress)
        if thin
        else None,
    )
    onnx.helper.set_model_props(models[0], {METADATA_KEY: stored.encode(card).decode()})
    return Trained(models[0].SerializeToString(), evaluation, histories)


def _counting(flag_from: float, evaluation: Evaluation, trained_on: Dataset, progress: Progress) -> Counting:
    flagged, tested = evaluation.probabilities[:, 0] >= flag_from, evaluation.data
    sensitivity, false_alarms = (
        rate_between_slides(flagged[tested.truth == label], tested.patients[tested.truth == label])
        for label in range(2)
    )
    slides, names = [], np.unique(trained_on.patients)
    for done, name in enumerate(names, 1):
        own = trained_on.only(np.flatnonzero(trained_on.patients == name))
        slides.append(appearance.appearance(list(read_each(appearance.sampled(own.files)))))
        progress("Measuring the stains", done / len(names))
    return Counting(flag_from, false_alarms, sensitivity, appearance.ranges(slides))
