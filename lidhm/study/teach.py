"""Fitting the count model to simulated samples whose every object is known."""

import warnings
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from lidhm.counting import features
from lidhm.counting.centring import LEAST_HEALTHY_CELLS
from lidhm.counting.kinds import NAMES
from lidhm.counting.model import Model, Student
from lidhm.study.observe import Observed

_KIND_OF_VARIANT = {name: name for name in NAMES} | {
    "cupped": "tilted",
    "echinocyte": "crenated",
    "early": "faint",
    "late": "lopsided",
    "schizont": "lopsided",
}
_NETWORKS = 3  # one alone gives a sample's faint cells a share that depends on its seed
_HIDDEN = (128, 64)
# Adam's rate, and epochs at it. More make the networks too sure of cells that another simulator draws.
_SCHEDULE = ((3e-3, 8), (1e-3, 5), (3e-4, 3), (5e-5, 2))
_BORROWED_EVERY = 5  # cells; each is also shown from the centre of each other person on its rig


def fit_model(rigs: Sequence[Sequence[Observed]]) -> Model:
    random = np.random.default_rng(0)
    own, borrowed, shifts = [], [], []
    for rig in rigs:
        people = [person for person in map(examples, rig) if np.sum(person[1] == 0) >= LEAST_HEALTHY_CELLS]
        centres = [features.centre_of(points[kinds == 0]) for points, kinds in people]
        own += [
            (features.inputs(points, centre, borrowed=False), kinds)
            for (points, kinds), centre in zip(people, centres, strict=True)
        ]
        for person, donor in permutations(range(len(people)), 2):
            some = slice(random.integers(_BORROWED_EVERY), None, _BORROWED_EVERY)
            points, kinds = people[person]
            borrowed.append((features.inputs(points[some], centres[donor], borrowed=True), kinds[some]))
            shifts.append(centres[person] - centres[donor])
    traits, kinds = (np.concatenate(each) for each in zip(*own, strict=True))
    count = len(features.TRAITS)
    inputs, targets = (np.concatenate(each) for each in zip(*own, *borrowed, strict=True))
    networks = [_fit_network(inputs, targets, seed) for seed in range(_NETWORKS)]
    return Model(
        tuple(map(np.stack, zip(*networks, strict=True))),
        tuple(Student.of(traits[kinds == kind, :count]) for kind in range(len(NAMES))),
        Student.of(np.array(shifts)[:, :count]),
    )


def examples(person: Observed) -> tuple[np.ndarray, np.ndarray]:
    """Each usable object's vector, and the number of its kind."""
    usable = person.measurement.cells["label"] != "excluded"
    kinds = [NAMES.index(_KIND_OF_VARIANT.get(name, "debris")) for name in person.variants[usable].tolist()]
    return features.vectors(person.measurement.cells[usable]), np.array(kinds, int)


def _fit_network(inputs: np.ndarray, kinds: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """The layers, with the inputs' scaling folded into the first and the kinds' shares out of the last."""
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    standard = (inputs - mean) / spread
    network = MLPClassifier(_HIDDEN, alpha=0.01, batch_size=512, random_state=np.random.RandomState(seed))
    for rate, epochs in _SCHEDULE:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it stops on schedule
            network.set_params(learning_rate_init=rate, max_iter=epochs, warm_start=True).fit(standard, kinds)
    layers = [np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)]
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    layers[-1][-1] -= np.log(np.bincount(kinds))
    return tuple(layers)
