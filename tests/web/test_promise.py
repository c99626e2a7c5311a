"""A result, once given, never changes or vanishes by itself."""

import csv
import io
import json
import shutil
import struct
import zlib

import pytest

from lidhm.calibration import store as calibrations
from lidhm.station import donors, holograms
from tests.web.service import running


@pytest.fixture
def calibrated(home):
    donors.put_in_use(calibrations.store(calibrations.built_in()))


@pytest.fixture
def given(api):
    """Record 1, with its review."""
    assert api.capture("infected", sample_id="A", operator="Ama")["automatic"]["status"] == "detected"
    api.review(1, True, False)
    return api.everything(1)


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something in the middle of the next analysis."""

    def arrange(action):
        measure = holograms.measure

        def interrupted(*arguments):
            monkeypatch.setattr(holograms, "measure", measure)
            action()
            return measure(*arguments)

        monkeypatch.setattr(holograms, "measure", interrupted)

    return arrange


def restate(hologram, **settings):
    path = hologram.with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def verdicts(cells):
    return [(round(cell["x_px"]), cell["infected"]) for cell in cells if cell["infected"] is not None]


def test_a_cancelled_analysis_or_field_leaves_the_record_exactly_as_it_was(api, given, meanwhile, home):
    for path, order in ("records/1/analysis", {}), ("captures", {"add_to": 1}):
        meanwhile(lambda: api.send("DELETE", f"jobs/{api.get('status')['job']['id']}"))
        assert api.run(path, **order)["state"] == "cancelled"
        assert api.everything(1) == given
    assert len(list(home.glob("records/samples/000001/unused-*/frame.tif"))) == 1
    api.run("records/1/analysis")
    assert api.done(1)["automatic"] == given["record"]["automatic"]
    assert [view["field"] for view in api.capture("infected", add_to=1)["views"]] == [1, 2]


@pytest.mark.parametrize(
    ("stated", "cause"), [({"pixel_um": 3.1}, "too coarse"), ({"wavelength_nm": 560}, "560")]
)
def test_a_field_from_another_rig_is_refused_with_its_cause(api, calibrated, given, hologram, stated, cause):
    restate(hologram, **stated)
    job = api.wait(api.upload(hologram, add_to=1))
    assert (job["state"], job["message"][:23]) == ("failed", "The field was not added")
    assert cause in job["message"]
    after = api.everything(1)
    assert after["record"]["refusal"] in (None, job["message"])
    assert after | {"record": after["record"] | {"refusal": None}} == given


def test_a_review_needs_neither_the_cache_nor_todays_settings_nor_the_frame(home):
    with running() as api:
        api.capture("infected")
        expected = api.review(1, True)["reviewed"]
        automatic = api.review(1, None)["automatic"]
    (home / "rig.toml").write_text("roi = [0, 0, 256, 256]")
    shutil.rmtree(home / "cache", ignore_errors=True)
    (home / "records/samples/000001/field-1/frame.tif").unlink()
    with running() as api:
        record = api.review(1, True)
        assert (record["automatic"], record["reviewed"]) == (automatic, expected)


def test_a_damaged_measurement_is_never_counted(home):
    with running() as api:
        api.capture("infected")
        api.review(1, False)
        given = api.everything(1)
    with (home / "records/samples/000001/analyses/1/field-1.zip").open("r+b") as file:
        file.seek(1000)
        file.write(bytes(4096))
    with running() as api:
        assert "damaged" in api.judge(1, given["cells"][1], True).json["error"]
        assert api.everything(1) == given
        api.run("records/1/analysis")
        assert api.review(1, False, True)["reviewed"]["cells_confirmed"] == 1


def test_verdicts_outlast_a_wrong_analysis_which_stays_viewable(api, given, home):
    (home / "rig.toml").write_text("z_range_um = [2500, 3000]")
    job = api.run("records/1/analysis")
    assert (job["state"], "the result stays as it was" in job["message"]) == ("failed", True)
    after = api.everything(1)
    assert after == given | {"record": given["record"] | {"refusal": job["message"]}}
    assert "did not become" in api.get("records/1/analyses/2/automatic/report.html")

    (home / "rig.toml").unlink()
    api.run("records/1/analysis")
    after = api.everything(1)
    assert (after["cells"], after["record"]["reviewed"]) == (given["cells"], given["record"]["reviewed"])
    assert [each["current"] for each in api.get("records/1/analyses")] == [False, False, True]
    assert api.get("records/1/analyses/1/reviewed/result.json") == given["reviewed/result.json"]
    assert "A later analysis has replaced" in api.get("records/1/analyses/1/reviewed/report.html")
    assert api.judge(1, given["cells"][2], True, analysis=1).status_code == 409


def test_a_verdict_outside_one_analysis_is_there_for_the_next(api, home):
    api.capture("infected")
    api.capture("infected", add_to=1)
    cells = api.get("records/1/cells")
    api.judge(1, max(cells, key=lambda cell: cell["x_px"]), False)
    before = verdicts(api.get("records/1/cells"))
    (home / "rig.toml").write_text(f"roi = [0, 0, {min(before[0][0] - 6, 352) // 2 * 2}, 384]")
    assert api.run("records/1/analysis")["state"] == "done"
    assert verdicts(api.get("records/1/cells")) == []
    (home / "rig.toml").unlink()
    api.run("records/1/analysis")
    assert verdicts(api.get("records/1/cells")) == before


def test_a_new_led_does_not_change_how_old_frames_are_read(api, home, hologram):
    sidecar = json.loads(hologram.with_suffix(".json").read_text())
    del sidecar["wavelength_nm"]
    hologram.with_suffix(".json").write_text(json.dumps(sidecar))
    (home / "rig.toml").write_text("wavelength_nm = 526")
    api.wait(api.upload(hologram))
    (home / "rig.toml").write_text("wavelength_nm = 560")
    assert api.run("records/1/analysis")["state"] == "done"
    assert api.everything(1)["automatic/result.json"]["settings"]["wavelength_nm"] == 526


def test_a_field_is_taken_out_and_put_back_with_its_verdicts(api, given):
    both = api.capture("infected", add_to=1)
    job = api.wait(api.send("PUT", "records/1/fields/1", {"included": False, "by": "Kofi"}))
    second = api.everything(1)
    assert (job["state"], second["record"]["fields"], second["record"]["reviewed"]) == ("done", 1, None)
    counted = both["automatic"]["cells_counted"] - given["record"]["automatic"]["cells_counted"]
    assert second["record"]["automatic"]["cells_counted"] == pytest.approx(counted, abs=3)
    assert {cell["field"] for cell in second["cells"]} == {2}
    assert {row["field"] for row in csv.DictReader(io.StringIO(second["automatic/cells.csv"]))} == {"2"}
    assert second["automatic/result.json"]["fields"] == 1
    assert api.review(1, True)["reviewed"]["cells_confirmed"] == 1
    api.review(1, None)
    assert "at least one" in api.send("PUT", "records/1/fields/2", {"included": False}).json["error"]

    api.wait(api.send("PUT", "records/1/fields/1", {"included": True}))
    assert api.done(1)["reviewed"] == both["reviewed"]
    assert ("Kofi", "Took field 1 out") in [
        (each["by"], each["what"][:16]) for each in api.get("records/1/changes")
    ]


def test_a_correction_is_recorded_and_heads_the_reports(api, given):
    api.send("PATCH", "records/1", {"sample_id": "<B>", "by": "Kofi"})
    after = api.everything(1)
    assert after["record"] == given["record"] | {"sample_id": "<B>"}
    assert after["reviewed/result.json"] == given["reviewed/result.json"]
    for part in ("automatic", "reviewed"):
        assert "sample ID has since been corrected to “&lt;B&gt;”" in after[f"{part}/report.html"]
    last = api.get("records/1/changes")[-1]
    assert (last["by"], last["what"]) == ("Kofi", "Corrected the sample ID from “A” to “<B>”.")
    assert [len(api.get(f"records?q={text}")["records"]) for text in ("<b", "ama", "kofi")] == [1, 1, 0]
    assert api.send("PATCH", "records/1", {"operator": "x" * 65}).status_code == 400


def test_an_automatic_report_says_when_a_review_has_replaced_it(api, given, home):
    figure = given["record"]["reviewed"]["words"]["parasitemia"]
    on_the_card = home / "records/samples/000001/automatic/report.html"
    for page in (given["automatic/report.html"], on_the_card.read_text("utf-8")):
        assert (
            f"A review has replaced this automatic result. Reviewed: Late-stage parasites detected, {figure}"
            in page
        )
    api.review(1, None, None)
    assert "has replaced" not in on_the_card.read_text("utf-8")
    assert not (home / "records/samples/000001/reviewed").is_symlink()


def test_the_api_the_report_and_the_export_give_the_same_figures(api, home):
    (home / "rig.toml").write_text("red_cells_per_ul = 4567890")
    api.capture("infected")
    api.review(1, True, False)
    given = api.everything(1)
    (row,) = csv.DictReader(io.StringIO(api.get("exports/results.csv")))
    for part, prefix in ("automatic", ""), ("reviewed", "reviewed_"):
        said = given["record"][part]
        assert said["words"]["parasites_per_ul"] in given[f"{part}/report.html"]
        for name in ("parasitemia_pct", "parasites_per_ul", "cells_counted", "cells_flagged"):
            assert (
                said[name] == given[f"{part}/result.json"][name] == pytest.approx(float(row[prefix + name]))
            )
    assert (row["cells_confirmed"], row["cells_rejected"]) == ("1", "1")


def test_deleting_a_record_during_its_analysis_ends_the_job_in_plain_words(api, given, meanwhile, home):
    meanwhile(lambda: api.send("DELETE", "records/1"))
    job = api.run("records/1/analysis")
    assert (job["state"], job["record"]) == ("cancelled", None)
    assert job["message"] == "Record 1 was deleted during its analysis."
    assert not list(home.glob("records/samples/*"))


def test_a_verdict_given_during_an_analysis_is_counted_in_it(api, given, meanwhile):
    meanwhile(lambda: api.judge(1, given["cells"][2], True))
    api.run("records/1/analysis")
    assert api.done(1)["reviewed"]["cells_confirmed"] == 2


def test_an_upload_is_refused_for_its_size_from_its_header_alone(api, tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 14_100, 14_100, 8, 0, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "vast.png").write_bytes(start)  # to decode it would be to find it damaged
    assert (
        api.upload(tmp_path / "vast.png", sidecar=False).json["error"].startswith("vast.png has more than 25")
    )


def test_another_files_sidecar_is_refused(api, hologram):
    refused = api.upload(hologram, sidecar="donor.json")
    assert refused.json["error"].startswith("donor.json is not named as the sidecar of blood.png")
    assert api.get("records")["records"] == []
    assert api.upload(hologram, sidecar="BLOOD.JSON").status_code == 202


def test_a_record_whose_file_and_index_are_both_lost_keeps_its_result(home):
    with running() as api:
        before = api.capture("infected")
    for name in ("records.sqlite", "samples/000001/record.json"):
        (home / "records" / name).unlink()
    with running() as api:
        assert api.done(1) == before
        assert "Record 1 has been rebuilt" in api.get("status")["notices"][1]
