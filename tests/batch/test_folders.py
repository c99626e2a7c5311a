"""What a batch makes of the folders that it reads, and what it leaves in those that it writes."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

import lidhm
from lidhm.files import output, stored
from lidhm.pipeline.batch import folders


def blanks(frames, folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(frames / "blank.png", folder / name)
    return folder


def test_a_report_is_set_aside_when_its_image_breaks_and_comes_back_when_it_is_mended(frames, tmp_path):
    def run():
        return lidhm.analyze_many([frames / "a.png", frames / "b.png"], out)[0]

    out, whole = tmp_path / "out", (frames / "a.png").read_bytes()
    first, report = run(), (out / "a/result.json").read_bytes()
    (frames / "a.png").write_bytes(whole[:5000])
    broken = run()
    assert (broken.status, broken.report) == ("error", "") and "moved to superseded/a." in broken.reasons
    assert not (out / "a").exists() and (out / "superseded/a/result.json").read_bytes() == report
    assert {row["sample"] for row in csv.DictReader((out / "cells.csv").read_text().splitlines())} == {"b"}

    (frames / "a.png").write_bytes(whole)
    mended = run()
    assert mended.reused and mended.summary == first.summary and not (out / "superseded").exists()


def test_no_report_that_was_set_aside_is_lost_to_a_later_one(frames, tmp_path):
    for name in ("a", "blank"):
        shutil.copy(frames / f"{name}.png", image := tmp_path / "x.png")
        lidhm.analyze_many(image, tmp_path / "out")
        image.unlink()
        lidhm.analyze_many(image, tmp_path / "out")
    kept = {path.parent.name: json.loads(path.read_bytes()) for path in tmp_path.rglob("result.json")}
    assert kept["x"]["status"] == "invalid" and kept["x-2"]["cells_counted"] > 50 and len(kept) == 2


def test_a_linked_subfolder_is_analysed_once(frames, tmp_path):
    folder = blanks(frames, tmp_path / "in", "here.png")
    (folder / "linked").symlink_to(blanks(frames, tmp_path / "other disk", "there.png"))
    (folder / "loop").symlink_to(folder)
    assert [row.sample for row in lidhm.analyze_many(folder, tmp_path / "out")] == ["here", "there"]


def test_an_unreadable_subfolder_gets_a_row_and_the_rest_go_on(frames, tmp_path, monkeypatch):
    folder = blanks(frames, tmp_path / "in", "a.png", "lost+found/hidden.png", "z.png")
    (folder / "lost+found").chmod(0)

    def as_for_anyone_but_root(call):
        def refusing(path=".", *more, **keywords):
            if not isinstance(path, int) and Path(path).name == "lost+found":
                raise PermissionError(13, "Permission denied", str(path))
            return call(path, *more, **keywords)

        return refusing

    with monkeypatch.context() as patched:
        for name in ("listdir", "scandir"):
            patched.setattr(os, name, as_for_anyone_but_root(getattr(os, name)))
        rows = lidhm.analyze_many(folder, tmp_path / "out")
    (folder / "lost+found").chmod(0o700)
    assert [(row.sample, row.status) for row in rows] == [
        ("a", "invalid"),
        ("lost+found", "error"),
        ("z", "invalid"),
    ]
    assert "lost+found" in rows[1].reasons


def test_files_come_in_natural_order(frames, tmp_path):
    folder = blanks(frames, tmp_path / "in", "day10.png", "day2.png", "day1.png")
    assert [row.sample for row in lidhm.analyze_many(folder, tmp_path / "out")] == ["day1", "day2", "day10"]


def test_one_table_holds_every_samples_cells(frames, tmp_path):
    (tmp_path / "sheet.csv").write_text('file,sample\na.png,"=A, ""1"""\nblank.png,None\nb.png,B\n')
    rows = lidhm.analyze_many(frames, out := tmp_path / "out", samples=tmp_path / "sheet.csv")
    joined = list(csv.DictReader((out / "cells.csv").read_text("utf-8").splitlines()))
    for name, row in (('\'=A, "1"', rows[0]), ("B", rows[2])):
        own = list(csv.DictReader((out / row.report).with_name("cells.csv").read_text().splitlines()))
        assert [cell for cell in joined if cell["sample"] == name] == [
            {"sample": name} | cell for cell in own
        ]
    assert len(own) > 50


def test_a_setting_in_the_sheet_is_its_samples_alone(frames, tmp_path):
    def run(z_um):
        (tmp_path / "sheet.csv").write_text(f"file,sample,z_um\na.png,A,{z_um}\nb.png,B,\n")
        rows = lidhm.analyze_many(frames, tmp_path / "out", samples=tmp_path / "sheet.csv", z_um=598)
        return [(row.focus_um, row.reused) for row in rows[:2]]

    assert run(602) == [(602, False), (598, False)]
    assert run(603) == [(603, False), (598, True)]


def test_a_batch_does_not_replace_a_single_report(frames, tmp_path):
    lidhm.analyze(frames / "blank.png", out=tmp_path / "out")
    with pytest.raises(lidhm.LidhmError, match="holds one sample's report"):
        lidhm.analyze_many(frames, tmp_path / "out")


def test_a_receipt_of_format_1_opens_and_is_kept_but_not_reused(frames, tmp_path):
    lidhm.analyze_many(frames / "a.png", out := tmp_path / "out")
    made_from = json.loads((out / "a" / folders.RECEIPT).read_bytes())["fingerprint"]
    old = {
        "format_version": 1,
        "fingerprint": made_from,
        "row": {"status": "detected", "parasitemia_pct": 99},
    }
    with output.staged(out / "a") as scratch:
        (scratch / folders.RECEIPT).write_bytes(stored.encode(old))
    assert stored.read(out / "a" / folders.RECEIPT, folders.Receipt, 2).fingerprint == made_from
    (row,) = lidhm.analyze_many(frames / "a.png", out)
    assert not row.reused and row.parasitemia_pct != 99
    assert json.loads((out / "superseded/a" / folders.RECEIPT).read_bytes()) == old


def test_another_built_in_model_counts_again(frames, tmp_path, monkeypatch):
    lidhm.analyze_many(frames / "blank.png", tmp_path / "out")
    monkeypatch.setattr(folders, "_model", lambda: "another")
    assert not lidhm.analyze_many(frames / "blank.png", tmp_path / "out")[0].reused
