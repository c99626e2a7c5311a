import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.counting import features, kinds, model
from lidhm.counting.mixture import responsibilities
from lidhm.simulation import simulate
from lidhm.study import curriculum, plan, teach


def test_the_study_runs_and_writes_its_tables_and_plots(tmp_path):
    said = CliRunner().invoke(main, ["validate", "--quick", "--jobs", "1", "--out", str(tmp_path / "study")])
    assert said.exit_code == 0 and "simulated" in said.output
    runs = {run["name"]: run for run in json.loads((tmp_path / "study" / "runs.json").read_text("utf-8"))}
    assert (runs["1,200"]["status"], runs["10%"]["status"]) == ("not_detected", "detected")
    assert runs["1,200"]["paper_pct"] > 1
    assert {"tables.md", "linearity.png", "confounders.png"} <= {
        path.name for path in (tmp_path / "study").iterdir()
    }


def test_no_study_can_use_a_seed_that_was_fitted_to():
    seeds = [scene.seed for sample in plan.samples(999, False) for scene in sample.scenes]
    assert len(set(seeds)) == len(seeds) and max(seeds) < curriculum.FIRST_SEED


def test_the_shipped_model_is_what_the_simulator_and_the_solver_give():
    """This fails when either changes and `make reference` was not run."""
    rigs = [
        [curriculum.lesson(simulate(scene), nominal) for scene in scenes]
        for nominal, scenes in itertools.islice(curriculum.rigs(), 3)
    ]
    people = [teach.examples(person) for rig in rigs for person in rig]
    true = np.concatenate([own for _, own in people])
    inputs = np.concatenate(
        [
            features.inputs(points, features.centre_of(points[own == 0]), borrowed=False)
            for points, own in people
        ]
    )
    fresh = teach.fit_model(rigs[:1])
    expected = responsibilities(model.shipped().likelihoods(inputs), np.bincount(true) / len(true))
    infected = kinds.ROLES == "infected"
    assert np.mean((expected @ infected > 0.5) == infected[true]) > 0.9
    assert (expected @ infected).sum() == pytest.approx(infected[true].sum(), rel=0.04)
    assert (
        np.mean(
            (fresh.likelihoods(inputs) @ infected > fresh.likelihoods(inputs) @ ~infected) == infected[true]
        )
        > 0.8
    )
    lopsided = kinds.NAMES.index("lopsided")
    assert fresh.kinds[lopsided].centre == pytest.approx(model.shipped().kinds[lopsided].centre, abs=0.08)
