"""What a model file says about itself."""

from msgspec import Struct

from lidhm.diagnosis.counting import Rate
from lidhm.smear.appearance import Ranges
from lidhm.smear.recipes import Network
from lidhm.smear.scoring import Scores

METADATA_KEY = "lidhm"
FORMAT_VERSION = 1

FLAG_FROM = 0.95
"""A field holds a hundred healthy cells for each infected one, so a flag needs more than even odds."""


class Counting(Struct, frozen=True):
    """What turns a thin-smear model's flags into a parasitemia. The rates are from unseen patients."""

    flag_from: float
    false_alarms: Rate
    sensitivity: Rate
    familiar: Ranges


class Card(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    network: Network
    seed: int
    epochs: int  # as run
    folds: int
    patients_seen: list[str]  # in training or in early stopping
    scores: Scores  # on the others
    counting: Counting | None  # only from cells cut out on black
