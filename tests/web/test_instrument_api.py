"""The routes that serve the instrument's own screen."""

import shutil
import threading

import pytest

from lidhm.instrument import device
from lidhm.station import camera
from tests.web.service import running


@pytest.fixture
def stick(tmp_path, monkeypatch):
    drive = device.Drive("STICK", tmp_path / "stick", 10**9)
    drive.path.mkdir()
    monkeypatch.setattr(device, "usb_drives", lambda: [drive])
    return drive.path


def test_a_repeated_request_is_done_once(api):
    first, again = (api.send("POST", "captures", headers={"Idempotency-Key": "k-1"}) for _ in range(2))
    assert (again.status_code, again.json, again.location) == (202, first.json, first.location)
    api.wait(first)
    other = api.send("POST", "captures", headers={"Idempotency-Key": "k-2"})
    assert api.wait(other)["record"] == 2


def test_the_operator_outlasts_a_restart(home):
    with running() as api:
        assert api.send("PUT", "operator", {"name": " Zoë\n"}).status_code == 204
        assert api.send("PUT", "operator", {"name": "x" * 65}).status_code == 400
        session = api.get("status")["session"]
    with running() as api:
        assert api.get("status")["operator"] == "Zoë" and api.get("status")["session"] != session


def test_an_answer_that_nobody_collected_is_not_given_later(station, monkeypatch):
    held, answers = threading.Event(), ["now", "before"]

    def question():
        held.wait()
        return answers.pop()

    assert station.camera.glance(question, 0) is None
    held.set()
    station.camera.glance(lambda: None, 60)
    monkeypatch.setattr(camera, "monotonic", lambda: 1e12)
    assert station.camera.glance(question, 0) == "now"


def test_a_drive_shows_its_frames_and_nothing_beside_it(api, stick, hologram):
    for name in ("b.PNG", "A.tif", "._A.tif", "A.json", "notes.txt"):
        (stick / name).touch()
    for name in ("Day 1", "System Volume Information"):
        (stick / name).mkdir()
    assert api.get("drives/STICK/frames") == {
        "folders": ["Day 1"],
        "frames": ["A.tif", "b.PNG"],
        "left_out": 0,
    }
    for path, status in (
        ("../blood.png", 404),
        (str(hologram), 404),
        ("gone.png", 404),
        ("Day 1", 400),
        ("b.PNG", 400),
    ):
        assert api.send("POST", "drives/STICK/uploads", {"path": path}).status_code == status, path
    assert api.send("GET", "drives/STICK/frames?folder=..").status_code == 404
    assert api.get("records")["records"] == []


def test_a_saved_file_is_the_download_and_replaces_nothing(api, stick):
    api.capture()
    route = "records/1/automatic/result.json"
    for _ in range(2):
        assert "can be unplugged" in api.run("drives/STICK/files", route=route)["message"]
    download = api.send("GET", route).data
    assert [path.read_bytes() for path in stick.glob("lidhm-exports/*.json")] == [download, download]
    for asked in (
        {"route": "status"},
        {"route": "records/2/automatic/result.json"},
        {"route": route, "pdf": True},
    ):
        assert api.send("POST", "drives/STICK/files", asked).status_code == 404
    shutil.rmtree(stick)
    assert "was unplugged" in api.run("drives/STICK/files", route=route)["message"] and not stick.exists()
