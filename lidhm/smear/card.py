"""What a model file says about itself."""

from msgspec import Struct

from lidhm.smear.appearance import Ranges
from lidhm.smear.recipes import Network
from lidhm.smear.scoring import Rate, Scores

METADATA_KEY = "lidhm"
FORMAT_VERSION = 2


class Grades(Struct, frozen=True):
    """How sure the staging network was of the cells of unseen slides. Each list counts cells by grade."""

    limits: list[float]  # the probabilities at which the second and later grades start
    infected: list[int]
    uninfected: list[int]
    stages: list[
        list[int]
    ]  # of infected cells past the first grade: a row for the truth, a column for the call


class Counting(Struct, frozen=True):
    """What turns a thin-smear model's flags into a parasitemia. The rates are from unseen patients."""

    flag_from: float
    false_alarms: Rate
    sensitivity: Rate
    familiar: Ranges = {}  # none for the staging network, which tells by itself what is foreign to it
    grades: Grades | None = None  # only for that network


class Card(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    network: Network
    seed: int
    epochs: int  # as run
    folds: int
    patients_seen: list[str]  # in training or in early stopping
    scores: Scores  # on the others
    counting: Counting | None  # only from cells of thin smears
