import csv
import json

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
pytest.importorskip("safetensors")

from lidhm.core.progress import silent  # noqa: E402
from lidhm.smear.inputs import as_batch  # noqa: E402
from lidhm.smear.model import Model, Runner  # noqa: E402
from lidhm.smear.recipes import RECIPES  # noqa: E402
from lidhm.smear.splits import Split  # noqa: E402
from lidhm.smear.training.export import exported  # noqa: E402
from lidhm.smear.training.fit import fit  # noqa: E402
from lidhm.smear.training.networks import NETWORKS  # noqa: E402


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("binary", [(32, 3), (32, 32), (64, 32), (64, 64), (64, 4096), (1, 64)]),
        ("species", [(32, 7), (64, 32), (128, 64), (128, 64), (256, 128), (256, 9216), (3, 256)]),
    ],
)
def test_the_papers_networks_have_their_published_layers(name, shapes):
    assert [
        tuple(weights.shape[:2]) for weights in NETWORKS[name]().parameters() if weights.ndim > 1
    ] == shapes


@pytest.mark.parametrize("name", NETWORKS)
def test_the_exported_file_answers_as_the_network_does(draw, name):
    crops = np.stack([RECIPES[name].prepare(draw.crop(ring)) for ring in ((0.2, 0.3), None, (-0.4, 0), None)])
    rows = np.arange(4)
    network = fit(name, crops, rows % 2, Split(rows, rows, rows), 8, 0, silent)[0]
    wanted = network(torch.from_numpy(as_batch(crops))).detach().numpy()
    found = Runner(exported(network, crops, rows).SerializeToString()).logits(crops)
    assert np.abs(found - wanted).max() < 0.1 * np.ptp(wanted, axis=0).max()


def test_a_trained_model_learns_and_is_scored_only_on_new_patients(smear, labelled, tmp_path):
    run = smear("train", labelled, "--out", tmp_path / "run", "--epochs", 15)
    assert run.exit_code == 0, run.output
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["figures"]["accuracy"]["value_pct"] == 100
    assert len(metrics["epochs"][0]) == 15
    assert {path.stem for path in (tmp_path / "run").glob("*.png")} == {"learning", "roc", "confusion"}

    model = tmp_path / "run" / "model.onnx"
    assert Model(model).card.counting.sensitivity.share > 0.5
    run = smear("evaluate", labelled, "--out", tmp_path / "again", "--model", model)
    assert f"Left out: {48 - metrics['crops']} crops" in run.output
    assert json.loads((tmp_path / "again" / "metrics.json").read_text())["confusion"] == metrics["confusion"]
    assert "not empty" in smear("train", labelled, "--out", tmp_path / "run").output


def test_the_staging_network_trains_on_boxed_photographs_and_is_tested_on_the_group_left_out(
    draw, smear, tmp_path
):
    rows = ["file,label,group,x0,y0,x1,y1"]
    for seed in range(2):
        photo, centres = draw.field(40, seed)
        draw.save(tmp_path / "in" / f"{seed}.png", photo[:320])
        rows += [
            f"{seed}.png,ring,slide{seed},{x},{y - 17},{x + 14},{y - 3}" for x, y in centres[:40] if y < 320
        ]
    (tmp_path / "in" / "boxes.csv").write_text("\n".join(rows))
    options = tmp_path / "in", "--out", tmp_path / "run", "--network", "staging", "--leave-out"
    run = smear("train", *options, "slide1", "--epochs", 30)
    assert run.exit_code == 0, run.output
    (tested,) = csv.DictReader((tmp_path / "run" / "groups.csv").read_text().splitlines())
    assert int(tested["infected"]) == sum("slide1" in row for row in rows)
    assert int(tested["stage_right"]) > 0.8 * int(tested["infected"])
    assert tested["uninfected_flagged"] == "0"

    options = tmp_path / "in", "--out", tmp_path / "again", "--network", "staging", "--epochs", 1, "--folds"
    assert "3 folds need as many groups" in smear("train", *options, 3).output
    assert smear("train", *options, 2).exit_code == 0
    whole, *folds = (
        Model(tmp_path / "again" / f"{name}.onnx").card for name in ("model", "fold-1", "fold-2")
    )
    assert whole.patients_seen == ["SLIDE0", "SLIDE1"]
    assert sorted(fold.patients_seen for fold in folds) == [["SLIDE0"], ["SLIDE1"]]
    assert sum(whole.counting.grades.infected) == len(rows) - 1


def test_species_folds_test_everyone_and_cannot_count_a_field(smear, labelled, tmp_path):
    run = smear("train", labelled, "--out", tmp_path, "--network", "species", "--folds", 2, "--epochs", 1)
    assert run.exit_code == 0, run.output
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert np.sum(metrics["confusion"], axis=1).tolist() == [12, 12, 24]
    options = labelled / "0.png", "--out", tmp_path / "out", "--model", tmp_path / "model.onnx"
    assert "cannot count a field" in smear("field", *options).output
    assert "vivax" in smear("cells", *options).output


def test_early_stopping_is_seeded_and_keeps_the_best_weights():
    # The validation crops are the training crops with the other label, so the first epoch is the best.
    crops = np.tile(np.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), np.uint8), (2, 1, 1, 1))
    crops[::2] //= 4
    truth, split = np.array([0, 1, 1, 0]), Split(np.arange(2), np.arange(2, 4), np.arange(0))
    (stopped, history), (again, repeat) = (
        fit("binary", crops, truth, split, 50, 0, silent) for _ in range(2)
    )
    best = int(np.argmin([epoch.validation_loss for epoch in history])) + 1
    assert len(history) == best + 5
    assert history == repeat
    shorter = fit("binary", crops, truth, split, best, 0, silent)[0]
    for weights in zip(stopped.parameters(), again.parameters(), shorter.parameters(), strict=True):
        assert torch.equal(*weights[:2]) and torch.equal(*weights[1:])
