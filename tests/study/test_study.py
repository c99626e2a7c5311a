import json

import numpy as np
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.pipeline.judge import built_in_model
from lidhm.study import plan, reference
from lidhm.study.observe import observe


def test_the_study_runs_and_writes_its_tables_and_plots(tmp_path):
    said = CliRunner().invoke(main, ["validate", "--quick", "--jobs", "1", "--out", str(tmp_path / "study")])
    assert said.exit_code == 0 and "simulated" in said.output
    runs = {run["name"]: run for run in json.loads((tmp_path / "study" / "runs.json").read_text("utf-8"))}
    assert (runs["0%"]["status"], runs["10%"]["status"]) == ("not_detected", "detected")
    assert runs["0%"]["paper_pct"] > 1
    assert {"tables.md", "linearity.png", "confounders.png"} <= {
        path.name for path in (tmp_path / "study").iterdir()
    }


def test_no_study_can_use_a_seed_that_was_fitted_to():
    seeds = [scene.seed for sample in plan.samples(999, False) for scene in sample.scenes]
    assert len(set(seeds)) == len(seeds) and max(seeds) < min(reference.SEEDS)


def test_the_shipped_model_is_what_the_simulator_gives():
    fresh = reference.fit_model([observe(scene)["default"] for scene in reference.scenes()[:3]])
    shipped = built_in_model()
    covariance = np.array(shipped.healthy.covariance)
    for name, theirs in shipped.directions.items():
        ours = np.array(fresh.directions[name])
        assert ours @ covariance @ theirs > 0.9 * np.sqrt(
            (ours @ covariance @ ours) * (theirs @ covariance @ theirs)
        )
