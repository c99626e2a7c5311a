import numpy as np
import pytest

from lidhm.core.errors import SettingError
from lidhm.diagnosis.counting import Rate, estimate
from lidhm.smear.recipes import BINARY_LABELS, RECIPES
from lidhm.smear.scoring import rate_between_slides, score
from lidhm.smear.splits import by_patient


def cohort(labels, count=60):
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(count), random.integers(10, 200, count)).astype(str)
    return random.choice(labels, len(patients), p=np.arange(1, labels + 1) / sum(range(labels + 1))), patients


@pytest.mark.parametrize("name", RECIPES)
def test_a_split_has_the_recipes_shares_and_parts_the_patients(name):
    recipe = RECIPES[name]
    truth, patients = cohort(len(recipe.labels))
    (split,) = by_patient(truth, patients, recipe, 1, 0)
    assert sum(len(set(patients[rows])) for rows in (split.train, split.validation, split.test)) == 60
    assert len(split.test) / len(truth) == pytest.approx(recipe.test_share, abs=0.02)
    assert (np.ptp(np.bincount(truth[split.train])) == 0) == recipe.undersample
    assert np.array_equal(split.test, by_patient(truth, patients, recipe, 1, 0)[0].test)
    assert not np.array_equal(split.test, by_patient(truth, patients, recipe, 1, 1)[0].test)


def test_folds_test_each_crop_once_and_never_stop_early_on_it():
    truth, patients = cohort(2)
    splits = by_patient(truth, patients, RECIPES["binary"], 5, 0)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(truth)))
    for split in splits:
        assert set(patients[split.test]).isdisjoint(patients[np.r_[split.train, split.validation]])


def test_too_few_patients_cannot_be_split():
    with pytest.raises(SettingError, match="at least 3 patients"):
        by_patient(*cohort(2, count=2), RECIPES["binary"], 1, 0)
    _, patients = cohort(2)
    with pytest.raises(SettingError, match="Too few patients have parasitized"):
        by_patient((patients != "7").astype(int), patients, RECIPES["binary"], 1, 0)


def test_errors_that_cluster_in_a_patient_widen_the_interval():
    truth, patients = np.arange(2000) % 2, np.arange(2000) // 100
    even, clustered = (
        score(truth, truth ^ wrong, patients, BINARY_LABELS).figures["accuracy"]
        for wrong in (np.arange(2000) % 20 == 0, patients == 0)
    )
    assert even.value_pct == clustered.value_pct == 95
    assert even.ci95_pct == pytest.approx((93.95, 95.91), abs=0.01)  # Clopper-Pearson for 1,900 of 2,000
    assert clustered.ci95_pct[0] < 88


def test_healthy_slides_are_not_detected_although_their_false_alarms_differ():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 100)
    flagged = random.random(len(patients)) < random.beta(1.5, 48.5, 60)[patients]
    spread, pooled = rate_between_slides(flagged, patients), Rate(flagged.sum(), len(flagged))
    slides = [Rate(alarms, 2000) for alarms in random.binomial(2000, random.beta(1.5, 48.5, 60))]
    cautious, naive = (
        sum(estimate(slide, rate, Rate(90, 100)).detected for slide in slides) for rate in (spread, pooled)
    )
    assert spread.share == pytest.approx(0.03, abs=0.01)
    assert cautious <= 1
    assert naive >= 8
