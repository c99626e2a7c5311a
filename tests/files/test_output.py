import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lidhm.core.errors import FileError
from lidhm.files.output import MANIFEST, check_writable, is_intact, staged, write_atomic


def publish(folder, files):
    with staged(folder) as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("[!.]*.*")}


def test_a_new_result_replaces_the_old_one_whole_and_nothing_else(tmp_path):
    out = tmp_path / "deep" / "out"
    publish(out, {"result.json": "old", "figures/a.svg": "old"})
    publish(out, {"other.png": "another result"})
    (out / "notes.txt").write_text("mine")
    publish(out, {"result.json": "new"})
    assert contents(out) == {"result.json": "new", "other.png": "another result", "notes.txt": "mine"}
    assert is_intact(out)


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(FileError, match=r"report\.html is in the way"):
        publish(tmp_path, {"cells.csv": "new", "report.html": "new"})
    assert contents(tmp_path) == {"report.html": "mine"}


def test_one_sample_never_replaces_a_batchs_tables(tmp_path):
    publish(tmp_path, batch := {"summary.csv": "batch", "cells.csv": "batch"})
    with pytest.raises(FileError, match="holds a batch"):
        publish(tmp_path, {"cells.csv": "one", "result.json": "one"})
    assert contents(tmp_path) == batch


def test_a_result_that_the_user_edited_is_kept(tmp_path):
    for labels in ("first labels", "second labels"):
        publish(tmp_path, {"cells.csv": "measured"})
        (tmp_path / "cells.csv").write_text(labels)
        assert not is_intact(tmp_path)
    publish(tmp_path, {"cells.csv": "measured"})
    expected = {
        "cells.csv": "measured",
        "cells.edited.csv": "first labels",
        "cells.edited-2.csv": "second labels",
    }
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("manifest", ["{", '{"results": [{"a.txt": 0, "../mine.txt": 0}]}'])
def test_a_damaged_manifest_vouches_for_nothing(tmp_path, manifest):
    (tmp_path / "mine.txt").touch()
    publish(tmp_path / "out", {"a.txt": "old"})
    (tmp_path / "out" / MANIFEST).write_text(manifest)
    with pytest.raises(FileError, match="in the way"):
        publish(tmp_path / "out", {"a.txt": "new"})
    assert contents(tmp_path) == {"mine.txt": "", "out/a.txt": "old"}


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "deep" / "out") as scratch:
        (scratch / "result.json").write_text("half")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_ctrl_c_waits_until_the_result_is_in_place(tmp_path, monkeypatch):
    publish(tmp_path, {"a.txt": "old", "b.txt": "old"})
    move = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (move(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, {"a.txt": "new", "b.txt": "new"})
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new"}


def test_runs_at_once_never_mix_their_files(tmp_path):
    runs = [{f"{name}.txt": str(run) for name in range(10)} for run in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda files: publish(tmp_path / "out", files), runs))
    assert contents(tmp_path / "out") in runs and is_intact(tmp_path / "out")


def test_an_unwritable_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    out = tmp_path / "file" / "out"
    for attempt in (check_writable, lambda out: publish(out, {}), lambda out: write_atomic(out, b"")):
        with pytest.raises(FileError, match=r"Cannot write .*out"):
            attempt(out)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_atomic(tmp_path / "out" / "a.txt", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left"):
        write_atomic(tmp_path / "out" / "a.txt", b"new")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]
