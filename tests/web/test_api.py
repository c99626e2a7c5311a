import csv
import io
import re
import threading
from pathlib import Path

import pytest

from lidhm.instrument import device
from lidhm.records import shelf
from tests.web.service import until


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


@pytest.fixture
def drive(tmp_path, monkeypatch):
    drives = [device.Drive("STICK", tmp_path / "stick", 10**9)]
    drives[0].path.mkdir()
    monkeypatch.setattr(device, "usb_drives", lambda: drives)
    return drives


def test_a_review_is_stored_beside_the_automatic_result_and_survives_everything(api, home):
    before = api.capture("infected", sample_id="A")
    first, second, *_ = api.get("records/1/cells")
    api.send("PUT", f"records/1/cells/1/{first['cell']}", {"infected": True})
    api.send("PUT", f"records/1/cells/1/{second['cell']}", {"infected": False})
    after = api.done(1)
    assert after["automatic"] == before["automatic"]
    assert (after["reviewed"]["cells_confirmed"], after["reviewed"]["cells_rejected"]) == (1, 1)
    assert after["reviewed"]["parasitemia_pct"] < before["automatic"]["parasitemia_pct"]

    labels = rows(api.get("exports/labels.csv?record=1"))
    assert {int(row["cell"]): row["truth"] for row in labels if row["truth"]} == {
        first["cell"]: "infected",
        second["cell"]: "uninfected",
    }
    assert list(labels[0])[:-3] == list(rows(api.get("records/1/automatic/cells.csv"))[0])
    assert api.get("records/1/reviewed/result.json")["cells_flagged"] == after["reviewed"]["cells_flagged"]

    api.run("records/1/analysis")
    assert api.done(1)["reviewed"] == after["reviewed"]
    pooled = api.capture("infected", add_to=1)
    assert pooled["automatic"]["cells_counted"] > 1.5 * before["automatic"]["cells_counted"]
    assert pooled["reviewed"]["parasitemia_pct"] < pooled["automatic"]["parasitemia_pct"]

    api.send("PUT", f"records/1/cells/1/{second['cell']}", {"infected": None})
    assert api.done(1)["reviewed"]["cells_rejected"] == 0
    api.send("PUT", f"records/1/cells/1/{first['cell']}", {"infected": None})
    assert api.done(1)["reviewed"] is None
    assert api.send("GET", "records/1/reviewed/report.html").status_code == 404


def test_typed_text_stays_text_and_simulation_is_marked(api, home):
    typed = "=1+1 <b>../Zoë</b>"
    record = api.capture(sample_id=f" {typed}\x1d\n", operator="@me")
    assert (record["sample_id"], record["simulated"]) == (typed, True)
    (row,) = rows(api.get("exports/results.csv"))
    assert (row["sample_id"], row["operator"], row["simulated"]) == (f"'{typed}", "'@me", "yes")
    report = api.get("records/1/automatic/report.html")
    assert "&lt;b&gt;../Zoë" in report and "<b>../" not in report and "simulated" in report
    assert not list(home.rglob("*Zo*"))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no_camera", "camera"),
        ("busy", "camera"),
        ("no_frame", "camera"),
        ("hung", "camera"),
        ("unsettled", "exposure"),
        ("led_dead", "LED"),
        ("stray_light", "light"),
    ],
)
def test_a_fault_gets_a_plain_message_and_the_next_capture_works(api, station, fault, words):
    api.send("POST", "simulator", {"fault": fault})
    job = api.run("captures", sample_id="A")
    assert (job["state"], job["record"]) == ("failed", None)
    assert words in job["message"]
    assert not station.camera.microscope.bench.led_on
    assert api.capture(sample_id="B")["number"] == 1


def test_a_hung_camera_leaves_the_interface_answering_and_a_second_press_is_refused(api):
    api.send("POST", "simulator", {"fault": "hung"})
    job = api.send("POST", "captures").json
    assert api.send("POST", "captures").status_code == 409
    assert api.send("POST", "preview").status_code == 204
    assert api.get("device")["camera"] is None
    assert api.get(f"jobs/{job['id']}")["state"] == "running"


def test_a_cancelled_capture_stores_nothing(api, station):
    held = threading.Event()
    station.camera.glance(held.wait, 0)
    started = api.send("POST", "captures")
    api.send("DELETE", f"jobs/{started.json['id']}")
    held.set()
    assert api.wait(started)["state"] == "cancelled"
    assert api.get("records")["records"] == []


def test_the_button_captures_once_and_its_sample_id_serves_once(api):
    api.send("PUT", "button", {"sample_id": "A"})
    for _ in range(2):
        api.send("POST", "simulator", {"press": True})
        api.send("POST", "simulator", {"press": True})
        until(lambda: api.get("status")["job"]["state"] == "done")
    assert [record["sample_id"] for record in api.get("records")["records"]] == ["", "A"]


def test_a_full_card_refuses_before_the_camera_is_used(api, station, monkeypatch):
    monkeypatch.setattr(shelf, "RESERVE_BYTES", 10**18)
    monkeypatch.setattr(station.camera.microscope, "capture", None)
    assert "card is full" in api.run("captures")["message"]
    assert api.get("device")["card"]["captures_left"] == 0


def test_an_upload_is_analysed_and_a_bad_one_leaves_nothing(api, hologram, home):
    job = api.wait(api.upload(hologram, name="../../blood.png"))
    assert api.done(job["record"])["automatic"]["cells_counted"] > 50
    assert "blood.png (record 1)" in api.get("records/1/automatic/report.html")
    mixed = api.upload(hologram, sidecar=False, add_to=1)
    assert "Simulated and real" in mixed.json["error"]

    hologram.write_bytes(hologram.read_bytes()[:500])
    assert api.upload(hologram).json["error"].startswith("blood.png is a damaged")
    assert [record["fields"] for record in api.get("records")["records"]] == [1]
    assert not list((home / "records/incoming").iterdir())


def test_frames_move_to_a_drive_and_are_found_there_again(api, drive, home):
    api.send("POST", "simulator", {"slide": "blank"})
    assert api.run("blank")["state"] == "done"
    before = api.capture()
    assert api.run("device/move-frames", drive="STICK", older_than_days=7)["message"].startswith("Moved 0")
    assert api.run("device/move-frames", drive="STICK", older_than_days=0)["message"].startswith("Moved 1")
    assert not list(home.glob("records/samples/*/*/frame.tif"))
    assert api.run("records/1/analysis")["state"] == "done"
    api.done(1)
    api.run("exports/results.csv", drive="STICK")
    (saved,) = drive.pop().path.glob("lidhm-exports/*.csv")
    assert rows(saved.read_text("utf-8"))[0]["record"] == "1"

    assert "Plug in" in api.send("POST", "records/1/analysis").json["error"]
    assert api.done(1)["automatic"] == before["automatic"]


def test_history_pages_and_deletion_removes_the_files(api, home):
    for sample_id in "ABA":
        api.capture(sample_id=sample_id)
    first = api.get("records?limit=2")
    rest = api.get(f"records?limit=2&before={first['before']}")
    assert [record["number"] for record in first["records"] + rest["records"]] == [3, 2, 1]
    assert rest["before"] is None
    assert api.get("recent")["sample_id"] == ["A", "B"]
    assert "a whole cycle apart" in api.get("records/3/growth")["sentence"]
    assert api.send("DELETE", "records/1").status_code == 204
    assert [record["number"] for record in api.get("records/3/series")] == [3]
    assert not (home / "records/samples/000001").exists()


def test_too_few_cells_make_no_calibration(api):
    api.capture(kind="donor")
    assert api.run("records/1/calibration")["state"] == "failed"
    assert api.get("calibrations") == []


def test_every_route_is_documented(api):
    manual = (Path(__file__).parents[2] / "docs/http-api.md").read_text("utf-8")
    documented = {
        re.sub(r"\b[A-Z]+\b(?<!GET)(?<!PUT)(?<!POST)(?<!DELETE)(?<!PATCH)", "*", route)
        for route in re.findall(r"`(\w+ /api/\S+)`", manual)
    }
    served = {
        f"{method} {re.sub('<.*?>', '*', rule.rule)}"
        for rule in api.client.application.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api/")
    }
    assert served == documented
