"""A stained smear as a record: its result, its review and its exports."""

import csv
import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from lidhm.cli import main
from lidhm.records.backup import back_up
from lidhm.records.restore import restore
from lidhm.smear.examples import read_examples
from tests.web.service import running
from tests.web.smears import photos, read_once, stored, upload  # noqa: F401

# ruff: noqa: F811


def table(api, name):
    return list(csv.DictReader(api.get(f"exports/{name}").lstrip("\ufeff").splitlines()))


def figures(summary):
    return np.array([summary["parasitemia_pct"], *summary["ci95_pct"]])


def test_a_smear_gives_the_commands_figures_and_offers_every_cell_as_photographed(api, photos, tmp_path):
    (torn := tmp_path / "torn.jpg").write_bytes(b"\xff\xd8")
    paths = [photos.blurred.path, photos.heavy.path, torn, photos.heavy.path]
    record = stored(api, *paths, sample_id="<i>S-1", red_cells_per_ul=5e6)
    options = ["--red-cells-per-ul", "5e6", "--out", tmp_path / "out"]
    assert CliRunner().invoke(main, ["smear", "field", *map(str, [*paths, *options])]).exit_code == 0
    expected, automatic = json.loads((tmp_path / "out/result.json").read_text()), record["automatic"]
    for name in (
        "status",
        "parasitemia_pct",
        "ci95_pct",
        "parasites_per_ul",
        "cells_counted",
        "cells_flagged",
    ):
        assert automatic[name] == expected[name] == api.get("records/1/automatic/result.json")[name]
    assert automatic["smear"]["stages"]["ring"]["ci95_pct"] == expected["ring_ci95_pct"]
    assert (record["kind"], automatic["words"]["headline"]) == ("smear", "Parasites detected")
    assert [note.split()[:2] for note in automatic["notes"]] == [
        ["torn.jpg", "was"],
        ["heavy.png", "repeats"],
        ["blurred.png", "was"],
    ]
    assert "Thin smear: &lt;i&gt;S-1" in api.get("records/1/automatic/report.html")

    every, flagged = api.get("records/1/cells?all=true"), api.get("records/1/cells")
    counted = [cell for cell in every if cell["field"] == 2]
    assert every[: len(counted)] == counted and counted[:12] == flagged
    assert len(counted) > len(photos.heavy.centres) and len(every) > len(counted)
    assert counted == sorted(counted, key=lambda cell: -cell["probability"])

    cell = min(flagged, key=lambda cell: np.hypot(cell["x_px"] - 480, cell["y_px"] - 400))
    shown = np.asarray(
        Image.open(io.BytesIO(api.send("GET", f"records/1/cells/2/{cell['cell']}/picture").data))
    )
    left, top = (round(cell[name] + 0.5 - len(shown) / 2) for name in ("x_px", "y_px"))
    assert len(shown) == pytest.approx(5 * 60, rel=0.1)
    assert np.abs(shown - photos.heavy.photo[top:, left:][: len(shown), : len(shown)].astype(int)).mean() < 1


def test_confirming_never_lowers_the_count_and_rejecting_never_raises_it(api, station, photos):
    automatic = before = stored(api, photos.heavy.path)["automatic"]
    station.worker.stop()  # each verdict is counted here, without its report
    cells, random = api.get("records/1/cells?all=true"), np.random.default_rng(0)
    excluded = next(cell for cell in cells if cell["excluded_as"])
    kinds = {True: ["", "ring", "schizont"], False: ["", "white cell", "debris"]}
    for turn, cell in enumerate([cells[0], cells[40], excluded, cells[5], cells[13]] * 4):
        infected = bool(turn % 2)
        assert api.judge(1, cell, infected, kind=str(random.choice(kinds[infected]))).status_code == 200
        total = station.reviewer.count(station.records.index.get(1)).result.count.total
        after = {"parasitemia_pct": 100 * total.best, "ci95_pct": (100 * total.low, 100 * total.high)}
        assert ((figures(after) - figures(before)) * (1 if infected else -1) >= -1e-9).all(), turn
        before = after
    assert (figures(before) != figures(automatic)).all()
    assert api.get("records/1")["automatic"] == automatic


def test_one_confirmed_parasite_is_a_detection_even_with_no_count(api, photos):
    for number, photo, countable in (1, photos.light, True), (2, photos.blurred, False):
        assert stored(api, photo.path)["automatic"]["status"] == "withheld"
        cell = api.get(f"records/{number}/cells?all=true")[3]
        assert not cell["flagged"]
        api.judge(number, cell, True, kind="gametocyte")
        reviewed = api.done(number)["reviewed"]
        assert (reviewed["status"], bool(reviewed["ci95_pct"])) == ("detected", countable)
        assert "A review has replaced" in api.get(f"records/{number}/automatic/report.html")
        api.judge(number, cell, None)
        assert api.done(number)["reviewed"] is None
    refused = api.judge(2, cell, False, kind="ring")
    assert (refused.status_code, "white cell or debris" in refused.text) == (400, True)


def test_verdicts_outlast_more_photographs_a_lost_index_and_a_restore_and_then_train(home, photos, tmp_path):
    with running() as api:
        stored(api, photos.heavy.path, sample_id="=slide")
        cells = api.get("records/1/cells")
        for cell in cells[:8]:
            api.judge(1, cell, True, kind="schizont")
        api.judge(1, cells[8], False, kind="debris")
        api.judge(1, cells[9], True)
        stages = api.done(1)["reviewed"]["smear"]["stages"]
        assert stages["schizont"]["pct"] >= 750 / len(photos.heavy.centres) > stages["ring"]["pct"]
        record = stored(api, photos.light.path, photos.blurred.path, add_to=1)
        assert (record["fields"], record["reviewed"]["cells_confirmed"]) == (3, 9)
        assert api.get("records/1/changes")[-1]["what"].startswith("Added fields 2 to 3: Parasites detected")
        assert api.run("records/1/analysis")["state"] == "done"
        assert api.done(1)["reviewed"] == record["reviewed"]
        before = api.everything(1)
    back_up(tmp_path / "backup.zip")
    (home / "records/records.sqlite").unlink()
    with running() as api:
        assert api.everything(1) == before
        api.send("DELETE", "records/1")
    restore(tmp_path / "backup.zip", replace=True)
    with running() as api:
        assert api.everything(1) == before
        api.judge(1, cells[10], False)
        zipfile.ZipFile(io.BytesIO(api.send("GET", "exports/smear-labels.zip").data)).extractall(
            tmp_path / "set"
        )
    examples = read_examples(tmp_path / "set")
    labels = examples.labels.tolist()
    assert [labels.count(name) for name in ("schizont", "debris", "parasitized", "ring")] == [8, 1, 1, 0]
    # The last ring has no verdict, so it is no example, and the photographs without any are left out.
    assert labels.count("uninfected") == len(photos.heavy.centres) - 11
    assert set(examples.groups) == {"=SLIDE"}

    run = CliRunner().invoke(main, ["smear", "export", "--out", str(tmp_path / "again")])
    assert run.output.startswith("11 verdicts on 1 photograph")
    for name in ("boxes.csv", "record-1/1.png"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "set" / name).read_bytes()


def test_a_smear_is_never_taken_for_a_hologram(api, photos, hologram):
    api.wait(api.upload(hologram, sample_id="tube"))
    stored(api, photos.heavy.path, sample_id="tube")
    api.review(2, True)
    assert [each["number"] for each in api.get("records/1/series")] == [1]
    assert [row["record"] for row in table(api, "results.csv")] == ["1"]
    (row,) = table(api, "smears.csv")
    assert (row["record"], row["cells_confirmed"]) == ("2", "1")
    assert float(row["reviewed_ring_pct"]) > 5 > float(row["reviewed_late_stage_pct"])
    for refused in (
        api.send("GET", "records/2/series"),
        api.send("GET", "records/2/growth"),
        api.send("POST", "captures", {"add_to": 2}),
        api.upload(hologram, add_to=2),
        upload(api, photos.light.path, add_to=1),
        api.send("POST", "records/2/analysis", {"calibration": "lot"}),
        api.send("POST", "records/2/calibration"),
    ):
        said = api.wait(refused)["message"] if refused.status_code == 202 else refused.json["error"]
        assert "smear" in said and "hologram" in said
    for route in ("labels.csv?record=2", "results.csv?record=2", "smear-labels.zip?record=1"):
        assert api.send("GET", f"exports/{route}").status_code == 409
    assert api.send("POST", "captures", {"kind": "smear"}).status_code == 400
    assert "blood.png has no colour" in upload(api, hologram).json["error"]
    assert [(each["number"], each["fields"]) for each in api.get("records")["records"]] == [(2, 1), (1, 1)]


def test_without_the_extra_a_stored_smear_is_still_reviewed(home, photos, monkeypatch):
    with running() as api:
        stored(api, photos.light.path)
    for name in ("onnxruntime", "lidhm.smear.model"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in (
        "station.smears",
        "smear.field",
        "smear.photograph",
        "smear.report.pictures",
        "smear.report.field",
    ):
        monkeypatch.delitem(sys.modules, f"lidhm.{name}")  # so that they are imported without it
        parent, _, module = f"lidhm.{name}".rpartition(".")
        monkeypatch.delattr(sys.modules[parent], module)
    with running() as api:
        assert not api.get("status")["reads_smears"]
        for refused in upload(api, photos.heavy.path), api.send("POST", "records/1/analysis"):
            assert "needs the smear extra" in refused.json["error"]
        assert api.review(1, True)["reviewed"]["status"] == "detected"


def test_the_command_opens_the_same_record_for_the_same_photographs(home, photos, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("lidhm.web.app.serve", lambda station, host, port, password, ready: ready(port))
    own = Path(__file__).parents[1] / "smear/released/model.onnx"
    for options in [], [], ["--model", own], ["--model", "thick"], [tmp_path / "absent.png"]:
        run = CliRunner().invoke(main, ["smear", "review", *map(str, [photos.heavy.path, *options])])
    assert opened == [f"http://127.0.0.1:8080/#/records/{number}/cells" for number in (1, 1, 2)]
    assert (run.exit_code, "absent.png does not exist" in run.output) == (2, True)
    with running() as api:
        reviewed = api.review(2, True)["reviewed"]
        assert (reviewed["smear"]["model"], reviewed["smear"]["stages"]) == ("model.onnx", {})
