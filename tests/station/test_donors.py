import json

import pytest
from msgspec.structs import replace

from lidhm.calibration import store as calibrations
from lidhm.core.errors import CalibrationError
from lidhm.core.hologram import Source
from lidhm.station import donors, intake
from lidhm.station.intake import Order
from lidhm.station.station import open_station
from tests.web.service import running, until


def store(name, simulated=True):
    source = Source(name=name, sha256=name, shape=(1, 1), simulated=simulated)
    return calibrations.store(replace(calibrations.built_in(), name=name, sources=(source,)))


@pytest.fixture
def small_donors(monkeypatch):
    monkeypatch.setattr("lidhm.calibration.donor.LEAST_DONOR_CELLS", 200)


def save_donor(api):
    api.capture(kind="donor", sample_id="lot")
    api.capture(add_to=1)
    job = api.run("records/1/calibration")
    assert job["state"] == "done", job


def test_a_simulated_calibration_never_judges_real_blood():
    for calibration in store("real", simulated=False), store("pretend"):
        donors.put_in_use(calibration)
    assert calibrations.active_name() == "real"
    with open_station(simulate=True) as station:
        admitted = [intake.admit(station.records, Order(), simulated=each) for each in (False, True)]
        assert [entry.calibration for entry in admitted] == ["real", "pretend"]
        with pytest.raises(CalibrationError, match="simulated"):
            intake.admit(station.records, Order(calibration="pretend"), simulated=False)
        calibrations.activate("pretend")
        with pytest.raises(CalibrationError, match="simulated"):
            intake.admit(station.records, Order(), simulated=False)


def test_a_renamed_or_retired_calibration_goes_on_serving_its_records(home):
    for calibration in store("other"), store("real", simulated=False), store("lot"):
        donors.put_in_use(calibration)
    with running() as api:
        before = api.capture("infected")
        assert "already" in api.send("PATCH", "calibrations/lot", {"name": "OTHER"}).json["error"]
        assert api.send("PATCH", "calibrations/lot", {"name": "lot 7"}).json["name"] == "lot-7"
        api.send("PATCH", "calibrations/real", {"name": "donor"})
        assert (api.get("status")["calibration"], calibrations.active_name()) == ("lot-7", "donor")
        for name in ("lot-7", "donor"):
            assert api.send("DELETE", f"calibrations/{name}").status_code == 204
        assert (api.get("status")["calibration"], calibrations.active_name()) == (None, None)
        assert [each["name"] for each in api.get("calibrations")] == ["other"]
        assert (home / "calibrations/retired/lot-7.json").exists()

        assert api.review(1, True)["reviewed"]["calibration"] == "lot"
        api.run("records/1/analysis")
        assert api.done(1)["automatic"] == before["automatic"]


def test_a_crowded_donor_is_told_its_one_cause_at_once():
    with running() as api:
        api.capture("crowded", kind="donor")
        (fault,) = api.get("records/1/calibration")["faults"]
        assert "Dilute" in fault


def test_a_donor_is_saved_once_and_brought_over_from_its_frames_when_it_is_outdated(small_donors, home):
    with running() as api:
        save_donor(api)
        api.run("records/1/calibration")
        assert [each["name"] for each in api.get("calibrations")] == ["lot"]
        assert api.get("records/1/calibration") == {"faults": [], "notes": [], "saved_as": "lot"}
        api.capture("infected")
        given, fresh = api.everything(2), calibrations.load("lot")
    make_outdated(home / "calibrations/lot.json")
    with running() as api:
        until(lambda: not calibrations.load("lot").outdated)
        assert calibrations.load("lot") == fresh
        assert (api.everything(2), api.get("status")["notices"]) == (given, [])
        assert calibrations.load(home / "calibrations/retired/lot.json").outdated


def test_an_outdated_calibration_without_its_frames_withholds_and_says_so(home):
    donors.put_in_use(store("lot"))
    make_outdated(home / "calibrations/lot.json")
    with running() as api:
        assert "Calibrate again" in until(lambda: api.get("status")["notices"])[0]
        assert "calibrate again" in api.capture()["automatic"]["reasons"][0].lower()
        renamed = api.send("PATCH", "calibrations/lot", {"name": "old"}).json
        assert (renamed["outdated"], renamed["usable"]) == (True, False)


def make_outdated(path):
    """As 0.1.0 stored it, with nothing that today's model can use."""
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 1, "census": None}))
