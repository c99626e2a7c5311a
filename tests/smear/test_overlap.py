from pathlib import Path

import numpy as np
import pytest

from lidhm.smear.card import Card, Counting, Grades
from lidhm.smear.field import ModelFacts, pool
from lidhm.smear.overlap import sightings
from lidhm.smear.photograph import Photograph, Reading
from lidhm.smear.scoring import Rate
from lidhm.smear.segment import Cell

VIEW_PX = np.array([1280, 960])
GRADES = Grades([0.2, 0.8], [10, 10, 180], [9900, 90, 10], (50 * np.eye(4, dtype=int)).tolist())
COUNTING = Counting(0.8, Rate(2, 2000), Rate(180, 200), grades=GRADES)
CARD = Card(network="staging", seed=0, epochs=1, folds=1, patients_seen=[], scores=None, counting=COUNTING)


def photograph(left_px, top_px=0, every=12):
    """A view of one slide, and the numbers of its cells. The finder loses a tenth, and misplaces the rest."""
    slide, random = (
        np.random.default_rng(0).uniform(0, (9000, 2000), (1800, 2)),
        np.random.default_rng(left_px),
    )
    places = slide - (left_px, top_px)
    seen = np.flatnonzero(((places > 0) & (places < VIEW_PX)).all(axis=1) & (random.random(len(slide)) > 0.1))
    readings = []
    for number in seen:
        x, y = (places[number] + random.normal(0, 1.5, 2)).round().astype(int).tolist()
        cell, infected = Cell((x - 35, y - 35, x + 35, y + 35), np.ones((1, 1))), number % every == 0
        readings.append(Reading(cell, float(infected), bool(infected), "ring"))
    return Photograph(Path(f"{left_px}.jpg"), np.zeros((1, 1)), 1, readings, []), seen


def pooled(photographs):
    return pool(photographs, ModelFacts("thin", "", CARD), None)


def test_each_cell_is_known_in_every_photograph_that_holds_it():
    views, numbers = zip(
        *(photograph(*at) for at in [(0,), (500, 200), (3000,), (700, 90), (6000,)]), strict=True
    )
    numbers = np.concatenate(numbers)
    true = np.bincount(numbers)[numbers]
    assert set(true) == {1, 2, 3}
    assert np.mean(np.concatenate(sightings(views)) == true) > 0.97


def test_fields_that_lie_apart_are_counted_in_full():
    views = [photograph(left_px)[0] for left_px in range(0, 7000, 1400)]
    assert np.concatenate(sightings(views)).max() == 1
    assert pooled(views).notes == ()


def test_photographing_one_field_again_makes_the_count_no_surer():
    once, often = (pooled([photograph(left_px)[0] for left_px in range(times)]) for times in (1, 4))
    widths = [each.count.total.high - each.count.total.low for each in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)
    assert "The photographs overlap" in often.notes[0]
