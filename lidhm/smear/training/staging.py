"""From sets of crops and boxed photographs to a staging model that carries its own scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from lidhm.core.errors import SettingError
from lidhm.core.progress import Progress, silent
from lidhm.files import stored
from lidhm.smear.card import METADATA_KEY, Card, Counting, Grades
from lidhm.smear.dataset import Dataset
from lidhm.smear.evaluation import Evaluation, Trained
from lidhm.smear.examples import Examples
from lidhm.smear.kinds import DEBRIS, FOREIGN, KINDS, STAGES, UNINFECTED, parasite_probability
from lidhm.smear.model import Runner
from lidhm.smear.recipes import RECIPES
from lidhm.smear.scoring import rate_between_slides
from lidhm.smear.splits import held_out
from lidhm.smear.training.batches import centred
from lidhm.smear.training.export import exported
from lidhm.smear.training.resnet import Staging
from lidhm.smear.training.tuning import Tuner

_RECIPE = RECIPES["staging"]
_GRADE_LIMITS = [0.2, 0.5, 0.8, 0.95, 0.99]


def train_staging(
    data: Examples,
    *,
    start: Path | None = None,
    leave_out: Sequence[str] = (),
    refit: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Trained:
    """Train, and test the exported file on the groups left out.

    With `refit`, a copy then goes on to learn from the photographs among those, since parasites with a stage
    are scarce. It keeps the first model's rates, and the crops left out test it anew.
    """
    epochs, tested = epochs or _RECIPE.epochs, _tested(data, leave_out, seed)
    torch.manual_seed(seed)
    network = Staging()
    if start:
        network.start_from(start)
    tuner = Tuner(network, data, seed)

    def tuned(
        test: np.ndarray, run: int, rate: float, report: Progress
    ) -> tuple[onnx.ModelProto, np.ndarray]:
        tuner.tune(np.flatnonzero(~test), run, rate, report)
        model = exported(network, centred(data.patches), tuner.typical(np.flatnonzero(~test)))
        kinds = np.zeros((len(test), len(KINDS)))
        views = centred(data.patches)
        kinds[test] = Runner(model.SerializeToString()).probabilities(
            (views[row] for row in np.flatnonzero(test)), turned=True
        )
        return model, kinds

    def carded(model: onnx.ModelProto, test: np.ndarray, run: int, scored: Evaluation) -> bytes:
        card = Card(
            network="staging",
            seed=seed,
            epochs=run,
            folds=1,
            patients_seen=np.unique(data.groups[~test & (data.labels != FOREIGN)]).tolist(),
            scores=scored.scores,
            counting=counting,
            refitted=run > epochs,
        )
        onnx.helper.set_model_props(model, {METADATA_KEY: stored.encode(card).decode()})
        return model.SerializeToString()

    model, kinds = tuned(tested, epochs, _RECIPE.learning_rate, progress)
    evaluation, counting = _evaluation(data, tested, kinds), _counting(data, tested, kinds)
    first, refitted = carded(model, tested, epochs, evaluation), None
    if refit:
        crops, more = tested & ~data.in_field & (data.labels != FOREIGN), 2 * epochs
        model, again = tuned(
            crops, more, _RECIPE.learning_rate, lambda stage, done: progress(f"Refit. {stage}", done)
        )
        refitted = carded(
            model, crops, epochs + more, _evaluation(data, crops, again) if crops.any() else evaluation
        )
    return Trained(first, evaluation, [], _by_group(data, tested, kinds), refitted)


def _tested(data: Examples, leave_out: Sequence[str], seed: int) -> np.ndarray:
    """The sets and groups named, and a share of each set of which nothing is named."""
    tested = np.zeros(len(data.labels), bool)
    for name in leave_out:
        if not (named := (data.sets == name) | (data.groups == name.upper())).any():
            raise SettingError(f"There is no set or group named {name} to leave out.")
        tested |= named
    for name in np.setdiff1d(data.sets, data.sets[tested]):
        rows = np.flatnonzero(data.sets == name)
        if len(set(data.groups[rows])) > 1:
            tested[held_out(rows, data.infected, data.groups, _RECIPE.test_share, seed)] = True
    # One patient may be in two sets.
    tested = np.isin(data.groups, data.groups[tested])
    for part, use in ((tested, "test"), (~tested, "train")):
        if not (data.infected[part].any() and UNINFECTED in data.labels[part]):
            raise SettingError(
                f"Too few groups have infected and uninfected cells: none is left to {use} on."
            )
    return tested


def _evaluation(data: Examples, tested: np.ndarray, kinds: np.ndarray) -> Evaluation:
    """A field's many easy, healthy cells would flatter the accuracy, so crops are preferred."""
    rows = tested & (data.labels != FOREIGN)
    if (rows & ~data.in_field).any():
        rows &= ~data.in_field
    parasite = parasite_probability(kinds[rows])
    scored = Dataset(data.files[rows].tolist(), (~data.infected[rows]).astype(int), data.groups[rows])
    return Evaluation(scored, _RECIPE.labels, np.c_[parasite, 1 - parasite])


def _counting(data: Examples, tested: np.ndarray, kinds: np.ndarray) -> Counting | None:
    parasite = parasite_probability(kinds, in_smear=True)
    flagged = parasite >= _RECIPE.flag_from
    infected, healthy = (
        tested & data.in_field & own for own in (data.infected, np.isin(data.labels, (UNINFECTED, DEBRIS)))
    )
    if not (infected.any() and healthy.any()):
        return None
    calls = kinds[:, : len(STAGES)].argmax(axis=1)
    grade = np.digitize(parasite, _GRADE_LIMITS)
    staged = [calls[infected & (grade > 0) & (data.labels == stage)] for stage in STAGES]
    return Counting(
        _RECIPE.flag_from,
        rate_between_slides(flagged[healthy], data.groups[healthy]),
        rate_between_slides(flagged[infected], data.groups[infected]),
        grades=Grades(
            _GRADE_LIMITS,
            np.bincount(grade[infected], minlength=len(_GRADE_LIMITS) + 1).tolist(),
            np.bincount(grade[healthy], minlength=len(_GRADE_LIMITS) + 1).tolist(),
            [np.bincount(own, minlength=len(STAGES)).tolist() for own in staged],
        ),
    )


def _by_group(data: Examples, tested: np.ndarray, kinds: np.ndarray) -> dict[str, list]:
    """A crop is flagged from even odds, as `smear cells` labels it."""
    flagged = np.where(
        data.in_field,
        parasite_probability(kinds, in_smear=True) >= _RECIPE.flag_from,
        parasite_probability(kinds) >= 0.5,
    )
    healthy = data.labels == UNINFECTED
    counts = {
        "infected": data.infected,
        "infected_flagged": data.infected & flagged,
        "stage_right": flagged & (np.array(STAGES)[kinds[:, : len(STAGES)].argmax(axis=1)] == data.labels),
        "uninfected": healthy,
        "uninfected_flagged": healthy & flagged,
        "others": ~data.infected & ~healthy,
        "others_flagged": ~data.infected & ~healthy & flagged,
        "called_foreign": kinds[:, KINDS.index(FOREIGN)] > 0.5,
    }
    names = sorted(set(zip(data.sets[tested].tolist(), data.groups[tested].tolist(), strict=True)))
    members = [(data.sets == own) & (data.groups == group) for own, group in names]
    table: dict[str, list] = {"set": [own for own, _ in names], "group": [group for _, group in names]}
    return table | {name: [int(cells[rows].sum()) for rows in members] for name, cells in counts.items()}
