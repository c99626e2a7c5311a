"""Against a store and a backup that release 0.1.0 itself wrote: see data/make_0_1_0.py."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from lidhm.records import upgrade
from lidhm.records.store import open_records
from tests.records.test_backup import run
from tests.records.test_store import PowerCut
from tests.web.service import running

FILES = [
    f"{part}/{name}"
    for part in ("automatic", "reviewed")
    for name in ("result.json", "cells.csv", "report.html")
]


def includes(new, old):
    """Whether an answer has all that an older one had."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def change_old_index(home, statement):
    with closing(sqlite3.connect(home / "records/records.sqlite")) as connection, connection:
        connection.execute(statement)


@pytest.fixture
def as_it_was(released, home):
    said = json.loads((released / "said.json").read_text())
    files = {
        name: (home / "records/samples/000001" / name).read_bytes() for name in (*FILES, "pictures/1.jpg")
    }

    def check(api):
        waiting, *finished = said["records"]["records"]
        for record in finished:
            assert includes(api.get(f"records/{record['number']}"), record)
        assert includes(api.get("records/1/cells"), said["records/1/cells"])
        for name, content in files.items():
            assert api.send("GET", f"records/1/{name.removesuffix('.jpg')}").data == content
            assert (home / "records/samples/000001" / name).read_bytes() == content
        assert api.done(waiting["number"])["automatic"]["status"] == "invalid"
        labels = csv.DictReader(io.StringIO(api.get("exports/labels.csv")))
        assert [row["truth"] for row in labels if row["truth"]] == ["infected", "uninfected", "uninfected"]
        assert api.get("status")["notices"] == []

    return check


@pytest.mark.parametrize("way", ["in place", "its backup", "a new backup of it"])
def test_every_result_and_verdict_opens_as_it_was(as_it_was, released, home, add, way):
    if way != "in place":
        if way == "a new backup of it":
            (released / "backup.zip").unlink()
            assert "4 records" in run("backup", released / "backup.zip").output
        shutil.rmtree(home)
        assert "Restored 4 records" in run("restore", released / "backup.zip").output
    with running() as api:
        as_it_was(api)
    (home / "records/records.sqlite").unlink()
    with open_records() as records:
        assert (len(records.index.get(1).verdicts), add(records)) == (3, 6)


@pytest.mark.parametrize("step", ["_result", "_write_analysis"])
def test_a_power_cut_in_the_middle_loses_nothing(as_it_was, monkeypatch, step):
    whole = getattr(upgrade, step)

    def cut(*arguments):
        whole(*arguments)
        raise PowerCut

    with monkeypatch.context() as patch:
        patch.setattr(upgrade, step, cut)
        with pytest.raises(PowerCut), open_records():
            pass
    with running() as api:
        as_it_was(api)


def test_an_old_result_takes_new_verdicts_once_it_is_analysed_again_with_its_own_optics(released, home):
    sidecar = home / "records/samples/000001/field-1/frame.json"
    stated = json.loads(sidecar.read_text())
    sidecar.write_text(json.dumps({key: value for key, value in stated.items() if key != "wavelength_nm"}))
    (home / "rig.toml").write_text("wavelength_nm = 560")
    with running() as api:
        before = api.everything(1)
        refused = api.judge(1, before["cells"][3], False)
        assert (refused.status_code, "Analyse it again" in refused.json["error"]) == (409, True)
        assert api.everything(1) == before

        assert api.run("records/1/analysis")["state"] == "done"
        after = api.everything(1)
        assert after["automatic/result.json"]["settings"]["wavelength_nm"] == 525
        assert sorted(cell["infected"] for cell in after["cells"] if cell["infected"] is not None) == [
            0,
            0,
            1,
        ]
        assert api.judge(1, after["cells"][-1], True).status_code == 200
        old, _ = api.get("records/1/analyses")
        assert (old["automatic"], old["reviewed"]) == (
            before["record"]["automatic"],
            before["record"]["reviewed"],
        )
        api.done(1)
        assert api.get("records/1/analyses/1/reviewed/result.json") == before["reviewed/result.json"]


def test_a_result_that_a_cancelled_analysis_hid_can_be_seen_again(released, home):
    change_old_index(home, "UPDATE records SET state = 'failed', problem = 'Cancelled.' WHERE number = 1")
    with running() as api:
        assert includes(api.done(1), {"state": "failed", "problem": "Cancelled.", "automatic": None})
        assert api.get("records/1/analyses/1/automatic/result.json")["status"] == "detected"
        assert len(api.station.records.index.get(1).verdicts) == 3


def test_a_verdict_that_was_never_counted_is_kept_and_the_record_says_so(released, home):
    change_old_index(home, "UPDATE records SET state = 'updating', reviewed = NULL WHERE number = 1")
    with running() as api:
        record = api.done(1)
        assert (record["automatic"]["status"], record["reviewed"]) == ("detected", None)
        assert "could not be counted" in record["problem"]
        assert api.send("GET", "records/1/reviewed/report.html").status_code == 404


def test_without_its_index_an_old_store_still_gives_its_results(released, home):
    (home / "records/records.sqlite").write_bytes(b"")
    old = json.loads((released / "said.json").read_text())["records"]["records"][-1]
    with open_records() as records:
        record = records.index.get(1)
        assert record.automatic.parasitemia_pct == old["automatic"]["parasitemia_pct"]
        assert record.reviewed.parasitemia_pct == old["reviewed"]["parasitemia_pct"]
        assert "verdicts are lost" in records.notices[1]
