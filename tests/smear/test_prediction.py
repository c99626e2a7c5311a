import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

pytest.importorskip("onnxruntime")

from lidhm.diagnosis.counting import Rate, estimate
from lidhm.smear.model import SHIPPED, Model


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_shipped_models_are_small_and_their_cards_meet_the_promises(model):
    assert all(path.stat().st_size <= 3e6 for path in SHIPPED.values())
    assert model.card.scores.figures["accuracy"].value_pct >= 96.5
    assert Model("thick").card.scores.figures["balanced_accuracy"].value_pct >= 90


@pytest.mark.parametrize("counted", [100, 1000, 100_000])
def test_three_percent_false_alarms_are_no_detection(model, counted):
    rates = model.card.counting.false_alarms, model.card.counting.sensitivity
    assert not estimate(Rate(0.03 * counted, counted), *rates).detected
    assert estimate(Rate(0.15 * counted, counted), *rates).detected


def test_crops_of_any_size_and_framing(draw, smear, tmp_path):
    for label, ring in (("parasitized", (0.2, 0.3)), ("uninfected", None)):
        crop = draw.crop(ring)
        framings = [
            *(draw.crop(ring, side) for side in (48, 64, 450)),
            cv2.resize(crop, (150, 110), interpolation=cv2.INTER_NEAREST),
            np.pad(crop, ((60, 90), (80, 40), (0, 0))),
            draw.crop(ring, on_black=False),
        ]
        for number, picture in enumerate(framings):
            draw.save(tmp_path / "in" / f"&{number}'{label}.png", picture)
    run = smear("cells", tmp_path / "in", "--out", tmp_path / "out")
    assert run.exit_code == 0, run.output
    rows = table(tmp_path / "out" / "predictions.csv")
    assert len(rows) == 12
    assert all(
        row["file"].endswith(f"{row['label']}.png") and float(row["probability"]) > 0.7 for row in rows
    )
    assert "&amp;0&#39;parasitized.png" in (tmp_path / "out" / "report.html").read_text()


def test_the_thick_model_tells_a_parasite_from_a_white_cell_and_from_film():
    film = np.full((100, 100, 3), (165, 170, 165), np.uint8)
    parasite = cv2.circle(
        cv2.circle(film.copy(), (56, 54), 13, (135, 135, 160), -1), (45, 46), 8, (110, 50, 100), -1
    )
    white_cell = cv2.circle(film.copy(), (50, 50), 40, (35, 10, 65), -1)
    crops = [cv2.GaussianBlur(crop, (0, 0), 3) for crop in (parasite, white_cell, film)]
    assert Model("thick").classify(crops).argmax(axis=1).tolist() == [0, 1, 1]


@pytest.mark.parametrize("ring", [(0.4, -0.3), (-0.45, 0.3)])
def test_the_network_looks_at_the_parasite(draw, model, ring):
    evidence = model.evidence(draw.crop(ring))
    y, x = np.unravel_index(evidence.argmax(), evidence.shape)
    assert (x / 32 - 1, y / 32 - 1) == pytest.approx(ring, abs=0.25)
    assert model.evidence(draw.crop()).max() < evidence.max() / 4


def run_field(draw, smear, folder, *photos):
    paths = [draw.save(folder / f"{number}.png", photo) for number, photo in enumerate(photos)]
    run = smear("field", *paths, "--out", folder / "out")
    assert "negative" not in (run.output + (folder / "out" / "report.html").read_text()).lower()
    return run, json.loads((folder / "out" / "result.json").read_text())


def test_an_infected_slide_pools_its_good_photographs_once_each(draw, smear, tmp_path):
    (first, centres), (second, more) = draw.field(20), draw.field(10, seed=1, eyepiece=True)
    _, result = run_field(draw, smear, tmp_path, first, second, first, draw.field(blur_px=6)[0])
    assert result["status"] == "detected"
    assert (result["cells_flagged"], result["cells_counted"]) == (30, len(centres) + len(more))
    assert result["ci95_pct"][0] < 3000 / result["cells_counted"] < result["ci95_pct"][1]
    assert "2.png repeats 0.png" in result["notes"][0]
    assert "3.png was left out" in result["notes"][1]
    rows = [row for row in table(tmp_path / "out" / "cells.csv") if row["label"] == "infected"][:20]
    places = np.array([[float(row["x_px"]), float(row["y_px"])] for row in rows])
    assert np.linalg.norm(places - centres[:20, None], axis=2).min(axis=1).max() < 5


def test_a_healthy_slide_gets_an_upper_bound(draw, smear, tmp_path):
    _, result = run_field(draw, smear, tmp_path, draw.field()[0])
    assert (result["status"], result["cells_flagged"]) == ("not_detected", 0)
    assert result["ci95_pct"][0] == 0 < result["ci95_pct"][1] < 5


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda draw: draw.field(20, colour=(90, 160, 110))[0], "colour is unlike"),
        (lambda draw: draw.field(20)[0] // 4, "exposure"),
        (lambda draw: draw.field(20, blur_px=6)[0], "Focus again"),
        (lambda draw: draw.field(20)[0][::2, ::2], "too small"),
        (lambda draw: draw.field(20)[0][:400, :500], "Too few red cells"),
    ],
)
def test_a_photograph_unlike_the_training_data_is_withheld(draw, smear, tmp_path, spoil, advice):
    run, result = run_field(draw, smear, tmp_path, spoil(draw))
    assert (run.exit_code, result["status"]) == (0, "withheld")
    assert result["parasitemia_pct"] is result["ci95_pct"] is None
    assert advice in run.output


def test_bare_glass_is_invalid(draw, smear, tmp_path):
    run, result = run_field(draw, smear, tmp_path, np.full((400, 500, 3), (228, 214, 206), np.uint8))
    assert (run.exit_code, result["status"], result["parasitemia_pct"]) == (1, "invalid", None)


@pytest.mark.parametrize("command", ["cells", "field"])
@pytest.mark.parametrize("colour", [None, (1, 1, 1), (0.3, 1, 0.55)])
def test_a_hologram_is_sent_to_analyze(draw, smear, tmp_path, command, colour):
    fringes = 150 + 40 * np.cos(np.hypot(*np.mgrid[-128:128, -128:128]) ** 2 / 200)
    pixels = (
        (16 * fringes).astype(np.uint16) if colour is None else (fringes[..., None] * colour).astype(np.uint8)
    )
    run = smear(command, draw.save(tmp_path / "hologram.png", pixels), "--out", tmp_path / "out")
    assert run.exit_code == 2
    assert "use `lidhm analyze`" in run.output
    assert not (tmp_path / "out").exists()


def test_a_whole_field_is_not_taken_for_one_cell(draw, smear, tmp_path):
    run = smear("cells", draw.save(tmp_path / "field.png", draw.field()[0]), "--out", tmp_path / "out")
    assert run.exit_code == 2
    assert "lidhm smear field" in run.output


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:5000], "is damaged"),
        (lambda content: content.replace(b'"format_version": 1', b'"format_version": 9'), "newer lidhm"),
    ],
)
def test_a_faulty_model_is_named(smear, labelled, tmp_path, spoil, message):
    (tmp_path / "model.onnx").write_bytes(spoil(SHIPPED["thin"].read_bytes()))
    run = smear("cells", labelled, "--out", tmp_path / "out", "--model", tmp_path / "model.onnx")
    assert run.exit_code == 2
    assert message in run.output


def test_prediction_runs_without_pytorch(labelled, tmp_path):
    script = "import sys; sys.modules.update(torch=None, onnx=None); from lidhm.cli import main; main()"
    arguments = ["smear", "cells", labelled / "0.png", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert "Where the network looked" in (tmp_path / "report.html").read_text()
