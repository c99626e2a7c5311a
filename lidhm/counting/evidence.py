"""Weighing a sample's flagged cells against what healthy blood would give.

Light, round cells are late stages as the literature has them. Round cells that have not lost mass are
crenated, unless as a group they are heavy, which is how the source paper has its infected cells.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from lidhm.counting.classify import Sorting
from lidhm.counting.rates import SIGNIFICANCE, Rate, excess_p_value

CLEAR_SCORE = 1.2
"""Detection counts only cells this far past the threshold. Nearly every schizont is, and the few healthy
cells that are hardly depend on the frame's noise."""

_LEAST_CLEAR_RATE = 0.0004  # allowed for however clean the donor was: debris varies from slide to slide
_CLEAR_CERTAINTY, _RATE_CERTAINTY = 4, 12  # a healthy rate is never trusted more than this many counts
_DEBRIS_SHARE = 0.3  # of false alarms; these remain however little the healthy cells vary
_USUAL_ROUND_RATE = 0.005
_CRENATED_LEAK = 0.015  # of crenated cells pass for light ones
_CRENATED_GAIN, _HEAVY_GAIN = 0.05, 0.11  # log mass over healthy cells: at most the one, at least the other


class Baseline(Struct, frozen=True):
    """Counts in a healthy donor."""

    counted: int
    light: int  # past the threshold
    clearly_light: int
    round: int


UNKNOWN_DONOR = Baseline(counted=10_000, light=10, clearly_light=4, round=30)
"""What a would-be donor is held against."""


@dataclass(frozen=True)
class Evidence:
    cells: np.ndarray  # with the round cells flagged too, if they are heavy
    false_alarms: Rate
    p_value: float
    crenated_share: float
    unclear: bool  # the round cells are too heavy to be crenated, and too light to be all infected


def baseline(sorting: Sorting) -> Baseline:
    light = sorting.labelled("infected")
    clear = int(np.count_nonzero(light["score"] > CLEAR_SCORE))
    return Baseline(sorting.counted, len(light), clear, len(sorting.labelled("unclassified")))


def weigh(sorting: Sorting, donor: Baseline) -> Evidence:
    sample, cells = baseline(sorting), sorting.cells.copy()
    counted = max(sample.counted, 1)
    # Small white cells are round and heavy too; the large ones that were excluded tell how many to expect.
    usual_round = min(donor.round / donor.counted, _USUAL_ROUND_RATE)
    round_rate = max(usual_round, 0.002) + sorting.white_count / counted
    round_p = excess_p_value(Rate(sample.round, counted), _uncertain(round_rate, _RATE_CERTAINTY))
    gains = np.log(sorting.labelled("unclassified")["dry_mass_pg"] / sorting.mass_pg)
    not_crenated = round_p < SIGNIFICANCE and gains.mean() - 2.5 * _error(gains, sorting) > _CRENATED_GAIN
    heavy = bool(not_crenated and gains.mean() > _HEAVY_GAIN)

    crenated = 0.0 if heavy else sample.round / counted
    leak, donor_leak = _CRENATED_LEAK * crenated, _CRENATED_LEAK * donor.round / donor.counted
    clear_rate = max(donor.clearly_light / donor.counted - donor_leak, _LEAST_CLEAR_RATE) + leak
    p_value = excess_p_value(Rate(sample.clearly_light, counted), _uncertain(clear_rate, _CLEAR_CERTAINTY))
    false_rate = max(sorting.alarm_ratio, _DEBRIS_SHARE) * (donor.light + 0.5) / donor.counted
    if heavy:
        cells["label"][cells["label"] == "unclassified"] = "infected"
        false_rate, p_value = false_rate + usual_round, min(p_value, round_p)
    false_alarms = _uncertain(false_rate, min(donor.light + 0.5, _CLEAR_CERTAINTY))
    return Evidence(cells, false_alarms, p_value, crenated, bool(not_crenated and not heavy))


def sensitivity(scores: np.ndarray, false_alarms: float) -> Rate:
    """The share of infected cells that passed the threshold, judged from the scores of those that did.

    Their scores are the top of a bell curve. The more they crowd against the threshold, the more of the
    curve lies below it. False alarms crowd there too, and are taken out first.
    """
    count = len(scores) - false_alarms
    if count < 10:  # too few to tell: allow for anything from trophozoites to schizonts
        return Rate(9.5, 12)
    mean = (scores.sum() - 0.3 * false_alarms) / count
    variance = ((scores**2).sum() - 0.2 * false_alarms) / count - mean**2
    centres = np.linspace(3.5, 0, 71)  # of the curve, in its own standard deviations above the threshold
    above = np.array([NormalDist().cdf(centre) for centre in centres])
    pull = np.array([NormalDist().pdf(centre) for centre in centres]) / above
    crowding = (1 - pull * (pull + centres)) / (centres + pull) ** 2
    share = float(np.interp(variance / mean**2, crowding, above))
    error = 0.01 + 0.3 * (1 - share) + 0.15 / math.sqrt(count)
    counted = max(share * (1 - share), 0.03) / error**2
    return Rate(share * counted, counted)


def _error(gains: np.ndarray, sorting: Sorting) -> float:
    return math.sqrt(gains.var() / len(gains) + sorting.log_mass_spread**2 / max(sorting.healthy_count, 1))


def _uncertain(rate: float, counts: float) -> Rate:
    return Rate(counts, counts / min(rate, 0.9))
