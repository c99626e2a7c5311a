import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tifffile

import lidhm
from lidhm.core.errors import CancelledError
from lidhm.files.images import read_holograms, write_hologram
from lidhm.files.output import is_intact
from lidhm.pipeline.batch import analyze_many, folders, work
from lidhm.simulation import Scene, simulate


def redone(rows):
    return [row.sample for row in rows if not row.reused]


def summary(out):
    return list(csv.DictReader((out / "summary.csv").read_text("utf-8").splitlines()))


def start(*arguments):
    command = [sys.executable, "-m", "lidhm", "analyze", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


@pytest.mark.parametrize("jobs", [None, 2])
def test_each_file_gets_its_row_and_the_result_of_a_single_run(frames, tmp_path, assert_same_result, jobs):
    (frames / "broken.png").write_bytes((frames / "a.png").read_bytes()[:5000])
    analyze_many([frames, tmp_path / "missing.png"], out := tmp_path / "out", jobs=jobs)
    rows = {row["sample"]: row for row in summary(out)}
    assert list(rows) == ["a", "b", "blank", "broken", "missing"]
    assert [rows[name]["status"] for name in ("blank", "broken", "missing")] == ["invalid", "error", "error"]
    assert "damaged" in rows["broken"]["reasons"] and not (out / "broken").exists()
    for name in "ab":
        alone = lidhm.analyze(frames / f"{name}.png", out=tmp_path / name)
        assert alone.cells_counted == int(rows[name]["cells_counted"]) > 50
        assert_same_result(out / name, tmp_path / name)
        assert f'href="{name}/report.html"' in (out / "overview.html").read_text("utf-8")


def test_only_what_changed_is_redone(frames, tmp_path, own_home):
    def run(**options):
        return redone(analyze_many([frames / "a.png", frames / "b.png"], tmp_path / "out", **options))

    assert run() == ["a", "b"]
    first = summary(tmp_path / "out")
    (frames / "a.png").touch()
    assert run() == [] and summary(tmp_path / "out") == first
    (hologram,) = read_holograms(frames / "a.png", {})
    write_hologram(frames / "a.png", hologram.pixels + 1, json.loads((frames / "a.json").read_text()))
    assert run() == ["a"]
    (frames / "b.json").write_text('{"wavelength_nm": 510}')
    assert run() == ["b"]
    (tmp_path / "out/a/report.html").unlink()
    assert run() == ["a"]
    (own_home / "rig.toml").write_text("z_um = 600")
    assert run() == ["a", "b"]
    assert run(calibration=lidhm.calibrate(frames / "a.png")) == ["a", "b"]
    assert run(method="paper", thickness_um=3) == ["a", "b"]
    assert run(thickness_um=3, method="paper") == []


def test_namesakes_and_pages_each_get_a_folder(frames, tmp_path):
    (blank,) = read_holograms(frames / "blank.png", {})
    for name in ("monday/x.png", "monday/x.tif", "monday/y.png", "tuesday/Y.png", "summary.csv.png"):
        write_hologram(tmp_path / "in" / name, blank.pixels, {})
    tifffile.imwrite(tmp_path / "in/stack.tif", np.stack([blank.pixels, blank.pixels + 1]))
    rows = analyze_many(tmp_path / "in", out := tmp_path / "in/out")
    folders = ["x-png", "x-tif", "monday-y", "stack-page-1", "stack-page-2", "summary.csv-2", "tuesday-Y"]
    assert [row.report for row in rows] == [f"{folder}/report.html" for folder in folders]
    assert "page 2" in (out / "stack-page-2/result.json").read_text("utf-8")


def test_a_failure_inside_one_analysis_stops_no_other(frames, tmp_path, monkeypatch):
    measure = work.measure
    monkeypatch.setattr(
        work, "measure", lambda frame: measure(frame) if "blank" in frame.source.name else 1 / 0
    )
    rows = analyze_many(frames, tmp_path / "out")
    assert [row.status for row in rows] == ["error", "error", "invalid"]
    assert "A fault in lidhm" in rows[0].reasons and "ZeroDivisionError" in rows[0].reasons
    monkeypatch.setattr(work, "measure", lambda frame: np.empty(2**60, np.uint8))
    assert "not enough memory" in analyze_many(frames, tmp_path / "out")[0].reasons


def test_a_cancelled_batch_holds_no_earlier_sample_and_resumes(copies, tmp_path, monkeypatch):
    measure, seen = work.measure, []

    def watched(hologram):
        seen.append(weakref.ref(measured := measure(hologram)))
        return measured

    def stop_at_three(stage, done):
        assert not any(earlier() for earlier in seen[:-1])
        if done >= 3 / 12:
            raise CancelledError

    monkeypatch.setattr(work, "measure", watched)
    with pytest.raises(CancelledError):
        analyze_many(copies, tmp_path / "out", progress=stop_at_three)
    assert redone(analyze_many(sorted(copies.glob("*.png"))[:4], tmp_path / "out")) == ["03"]


@pytest.mark.parametrize(("jobs", "moment"), [(1, "midway"), (2, "midway"), (2, "starting")])
def test_ctrl_c_leaves_whole_results_and_no_traceback_or_process(copies, tmp_path, jobs, moment):
    process = start(copies, "--out", out := tmp_path / "out", "--jobs", jobs)
    family = psutil.Process(process.pid)
    wait_for((out / "00").exists if moment == "midway" else lambda: len(family.children()) > 2, process)
    os.killpg(process.pid, signal.SIGINT)
    # The pipes close only when every worker has ended.
    assert process.communicate(timeout=60) == ("", "lidhm: Interrupted.\n") and process.returncode == 130
    assert all(is_intact(folder) for folder in out.glob("*") if folder.name != ".lidhm.lock")
    assert not list(tmp_path.rglob(".lidhm-partial*"))


def test_a_worker_that_dies_costs_one_sample(copies, tmp_path):
    process = start(*sorted(copies.glob("*.png"))[:4], "--out", out := tmp_path / "out", "--jobs", 2)
    family = psutil.Process(process.pid)

    def workers():
        return [child for child in family.children() if "spawn_main" in " ".join(child.cmdline())]

    wait_for(workers, process)
    workers()[0].kill()
    assert process.communicate(timeout=120)[1] == "" and process.returncode == 2
    assert ["process died" in row["reasons"] for row in summary(out)].count(True) == 1
    assert [row["status"] for row in summary(out)].count("error") == 1


def test_two_batches_can_share_a_folder(frames, tmp_path):
    both = [start(frames, "--out", tmp_path / "out") for _ in range(2)]
    assert [(process.communicate(timeout=120)[1], process.returncode) for process in both] == [("", 1)] * 2
    assert redone(analyze_many(frames, tmp_path / "out")) == []


def test_a_sheet_pools_samples_and_compares_them_with_the_microscope(frames, tmp_path):
    def field(seed, **more):
        frame = simulate(Scene(seed=seed, width_px=1024, height_px=1024, cells_per_mm2=900, **more))
        write_hologram(path := tmp_path / f"{seed}.png", frame.pixels, frame.sidecar)
        return path

    lidhm.calibrate([field(1), field(2)], out=tmp_path / "donor.json", name="Ward donor")
    pooled = lidhm.analyze(
        [field(seed, schizonts_pct=8) for seed in (3, 4)], calibration=tmp_path / "donor.json"
    )
    shutil.copy(frames / "blank.png", tmp_path)
    (tmp_path / "sheet.csv").write_text(
        "File;Sample;Calibration;Microscope pct\n"
        "3.png;<b>=A/1;donor.json;8,0\n4.png;<b>=A/1;;\nblank.png;=B;;1\n"
    )
    culture, blank = analyze_many([], out := tmp_path / "out", samples=tmp_path / "sheet.csv")
    assert (culture.status, culture.fields, blank.status) == ("detected", 2, "invalid")
    assert (culture.parasitemia_pct, culture.cells_counted) == (pooled.parasitemia_pct, pooled.cells_counted)
    assert (out / culture.report).exists() and (out / "agreement.svg").exists()
    page = (out / "overview.html").read_text("utf-8")
    assert f"{pooled.parasitemia_pct - 8:+.2f} percentage points" in page and "<b>=A" not in page
    assert [row["sample"] for row in summary(out)] == ["<b>=A/1", "'=B"]


def test_cells_are_joined_whole_while_another_batch_replaces_them(frames, tmp_path):
    blank = analyze_many([frames / "blank.png"], tmp_path / "first")[0].summary
    outcome, table = work.Outcome(blank, {"cells.csv": b"cell\r\n1\r\n"}), tmp_path / "out/a/cells.csv"
    folders.write(table.parent, outcome, "")
    with ThreadPoolExecutor(1) as other:
        writing = other.submit(lambda: [folders.write(table.parent, outcome, "") for _ in range(20)])
        while not writing.done():
            folders.join_cells({table: "a"}, tmp_path / "joined.csv")
            assert (tmp_path / "joined.csv").read_bytes() == b"sample,cell\r\na,1\r\n"
        writing.result()
