import csv
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

pytest.importorskip("onnxruntime")

from lidhm.smear.counting import count
from lidhm.smear.examples import read_examples
from lidhm.smear.model import SHIPPED, Model


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_shipped_models_are_small_and_their_cards_meet_the_promises(model):
    assert all(path.stat().st_size <= 3e6 for path in SHIPPED.values())
    assert model.card.scores.figures["accuracy"].value_pct >= 96.5
    assert Model("thick").card.scores.figures["balanced_accuracy"].value_pct >= 90


@pytest.mark.parametrize("counted", [2000, 50_000])
def test_the_shipped_model_tells_a_one_percent_infection_from_five_times_its_usual_dirt(model, counted):
    grades, random = model.card.counting.grades, np.random.default_rng(0)

    def drawn(counts, size):
        return random.choice([0, *grades.limits], size, p=np.divide(counts, sum(counts)))

    def total(probabilities):
        return count(probabilities, np.full(counted, "ring"), np.full(counted, ""), model.card.counting).total

    assert not total(drawn([grades.uninfected[0] / 5, *grades.uninfected[1:]], counted)).detected
    found = total(
        np.r_[drawn(grades.infected, counted // 100), drawn(grades.uninfected, counted * 99 // 100)]
    )
    assert found.detected and found.low < 0.01 < found.high


def test_what_is_no_red_cell_gets_no_label_and_stops_no_folder(draw, smear, tmp_path):
    pictures = {
        "cat": skimage.data.chelsea(),
        "glass": np.full((99, 99, 3), (228, 214, 206), np.uint8),
        "grey": draw.crop()[..., 1],
        "motorcycle": skimage.data.stereo_motorcycle()[0][::2, ::2],
        "ring": draw.crop((0.2, 0.3)),
    }
    for name, picture in pictures.items():
        draw.save(tmp_path / "in" / f"{name}.png", picture)
    (tmp_path / "in" / "torn.png").write_bytes(b"\x89PNG")
    run = smear("cells", tmp_path / "in", "--out", tmp_path / "out")
    assert run.exit_code == 0, run.output
    rows = table(tmp_path / "out" / "predictions.csv")
    assert [row["label"] for row in rows] == ["", "", "", "", "parasitized", ""]
    assert all(bool(row["reason"]) != bool(row["probability"]) for row in rows)
    assert "5 without a label" in run.output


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
    evidence = model.evidence(model.prepare(draw.crop(ring)))
    y, x = np.unravel_index(evidence.argmax(), evidence.shape)
    assert ((x - 32) / 23, (y - 32) / 23) == pytest.approx(ring, abs=0.25)
    assert model.evidence(model.prepare(draw.crop())).max() < evidence.max() / 4


def run_field(draw, smear, folder, *photos, options=()):
    paths = [draw.save(folder / f"{number}.png", photo) for number, photo in enumerate(photos)]
    run = smear("field", *paths, "--out", folder / "out", *options)
    assert "negative" not in (run.output + (folder / "out" / "report.html").read_text()).lower()
    return run, json.loads((folder / "out" / "result.json").read_text())


def test_an_infected_slide_pools_its_good_photographs_once_each(draw, smear, tmp_path):
    (first, centres), (second, more) = draw.field(20), draw.field(10, seed=1, eyepiece=True)
    photos = first, second, first, draw.field(20, blur_px=6)[0], first[..., 1]
    _, result = run_field(draw, smear, tmp_path, *photos, options=("--red-cells-per-ul", "5e6"))
    assert result["status"] == "detected"
    assert (result["cells_flagged"], result["cells_counted"]) == (30, len(centres) + len(more))
    assert result["ci95_pct"][0] < 3000 / result["cells_counted"] < result["ci95_pct"][1]
    assert "2.png repeats 0.png" in result["notes"][0]
    assert "4.png was left out" in result["notes"][1] and "3.png was left out" in result["notes"][2]
    assert result["parasites_per_ul"] == pytest.approx(5e4 * result["parasitemia_pct"])
    assert result["ring_ci95_pct"][0] > 5 > result["gametocyte_ci95_pct"][1]

    cells = table(tmp_path / "out" / "cells.csv")
    assert sum(row["label"] != "excluded" for row in cells) == result["cells_counted"]
    assert {row["excluded_as"] for row in cells if row["file"].endswith("3.png")} == {"photograph left out"}
    rows = [row for row in cells if row["label"] == "infected"]
    assert [row["stage"] for row in rows] == ["ring"] * 30
    assert (tmp_path / "out" / "report.html").read_text().count("<b>ring ") == 30
    places = np.array([[float(row["x_px"]), float(row["y_px"])] for row in rows[:20]])
    assert np.linalg.norm(places - centres[:20, None], axis=2).min(axis=1).max() < 5


def test_a_confirmed_parasite_is_a_detection_and_a_training_label(draw, smear, tmp_path):
    assert run_field(draw, smear, tmp_path, draw.field(2)[0])[1]["status"] == "withheld"
    photo, centres = draw.field(1)
    assert run_field(draw, smear, tmp_path, photo)[1]["status"] == "not_detected"
    verdicts = tmp_path / "verdicts.csv"
    rows = [
        f"D:\\moved\\0.png;{x};{y};{word}"
        for (x, y), word in zip(centres, ("Schizont", "uninfected", ""), strict=False)
    ]
    verdicts.write_text("\n".join(["file;x_px;y_px;verdict", *rows]))
    run, result = run_field(draw, smear, tmp_path, photo, options=("--verdicts", verdicts))
    assert (result["status"], result["cells_confirmed"], result["cells_rejected"]) == ("detected", 1, 1)
    assert result["schizont_ci95_pct"][0] > 0 == result["ring_ci95_pct"][0]
    assert "1 parasite confirmed by eye" in run.output
    labels = read_examples(tmp_path / "out").labels.tolist()
    assert (labels.count("schizont"), labels.count("uninfected")) == (1, len(centres) - 1)

    verdicts.write_text("file,x_px,y_px,verdict\n0.png,3,3,ring")
    run = smear("field", tmp_path / "0.png", "--out", tmp_path / "out", "--verdicts", verdicts)
    assert (run.exit_code, "line 2: no cell was found at 3, 3" in run.output) == (2, True)


def test_a_model_from_the_first_release_still_labels_and_counts(draw, smear, tmp_path):
    options = "--model", Path(__file__).with_name("released") / "model.onnx"
    photo, centres = draw.field(20)
    _, result = run_field(draw, smear, tmp_path, photo, options=options)
    assert (result["status"], result["cells_flagged"], result["cells_counted"]) == (
        "detected",
        20,
        len(centres),
    )
    assert result["late_stage_pct"] is None
    crop = draw.save(tmp_path / "crop.png", draw.crop((0.2, 0.3)))
    assert "1 parasitized" in smear("cells", crop, "--out", tmp_path / "crop", *options).output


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
        (lambda content: content.replace(b'"format_version": 2', b'"format_version": 9'), "newer lidhm"),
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
