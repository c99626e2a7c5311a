import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.records import backup
from lidhm.records.store import open_records
from tests.records.test_store import VERDICT, frame, judge


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def rewrite(archive, keep):
    with zipfile.ZipFile(archive) as old:
        members = {name: old.read(name) for name in old.namelist() if keep(name)}
    with zipfile.ZipFile(archive, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def assert_refused(archive, home, cause):
    before = sorted(home.rglob("*"))
    refused = run("restore", archive, "--replace")
    assert (refused.exit_code, len(refused.output.splitlines())) == (2, 1)
    assert cause in refused.output
    assert sorted(home.rglob("*")) == before


@pytest.fixture
def archive(add, home, tmp_path):
    """Made while the records are open, as they are when the service runs."""
    with open_records() as records:
        judge(records, add(records, b"precious", sample_id="A"))
        for name in ("instrument.toml", "calibrations/lot.json", "cache/plans"):
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(name)
        assert "1 record," in run("backup", tmp_path).output
    return next(tmp_path.glob("lidhm-backup-*.zip"))


def test_everything_but_the_cache_comes_back_elsewhere(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(other := tmp_path / "other"))
    assert run("restore", archive).exit_code == 0
    with open_records() as records:
        assert (frame(records, 1), records.index.get(1).verdicts, records.notices) == (
            b"precious",
            (VERDICT,),
            [],
        )
    assert (other / "instrument.toml").read_text() == "instrument.toml"
    assert (other / "calibrations/lot.json").exists()
    assert not (other / "cache").exists()


def test_restoring_over_records_must_be_asked_for_and_keeps_them_and_their_numbers(archive, add, home):
    with open_records() as records:
        add(records, b"later")
        assert "holds the camera" in run("restore", archive, "--replace").output
    assert "--replace" in run("restore", archive).output
    assert run("restore", archive, "--replace").exit_code == 0
    with open_records() as records:
        assert (len(records.index.search()), add(records)) == (1, 3)
    assert next(home.glob("before-restore-*/records/samples/000002/*/frame.tif")).read_bytes() == b"later"
    assert run("restore", archive, "--replace").exit_code == 0
    assert len(list(home.glob("before-restore-*"))) == 2


def test_a_setting_that_the_backup_lacks_is_set_aside_and_named(archive, home):
    (home / "rig.toml").write_text("wavelength_nm = 405")
    assert "no longer apply: rig.toml" in run("restore", archive, "--replace").output
    assert not (home / "rig.toml").exists()
    assert next(home.glob("before-restore-*/rig.toml")).read_text() == "wavelength_nm = 405"


def test_records_on_another_disk_are_backed_up_and_come_back_to_it(archive, add, home, tmp_path):
    (home / "records").rename(disk := tmp_path / "disk")
    (home / "records").symlink_to(disk)
    assert "1 record," in run("backup", linked := tmp_path / "linked.zip").output
    assert zipfile.ZipFile(linked).read("data/records/samples/000001/field-1/frame.tif") == b"precious"
    with open_records() as records:
        add(records, b"later")
    assert run("restore", linked, "--replace").exit_code == 0
    with open_records() as records:
        assert ([frame(records, each.number) for each in records.index.search()], records.notices) == (
            [b"precious"],
            [],
        )
    assert (home / "records").readlink() == disk
    assert next(disk.glob("before-restore-*/records/samples/000002/*/frame.tif")).read_bytes() == b"later"

    disk.rename(tmp_path / "unplugged")
    assert "mount its disk" in run("backup", tmp_path / "empty.zip").output
    assert not list(tmp_path.glob("empty*"))


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-50], lambda data: data.replace(b"precious", b"worthles")]
)
def test_a_damaged_backup_changes_nothing(archive, home, spoil):
    archive.write_bytes(spoil(archive.read_bytes()))
    assert_refused(archive, home, "damaged")


def test_a_backup_whose_frames_were_removed_is_refused(archive, home):
    rewrite(archive, lambda name: not name.endswith(".tif"))
    assert_refused(archive, home, "frame.tif")


@pytest.mark.parametrize("removed", ["frame.", "/samples/"])
def test_so_is_one_of_the_first_release(released, home, removed):
    rewrite(released / "backup.zip", lambda name: removed not in name)
    assert_refused(released / "backup.zip", home, "4 of its 4 records lack their frames")


def test_a_frame_that_was_already_lost_is_named_and_costs_no_other_record(archive, home, tmp_path):
    (home / "records/samples/000001/field-1/frame.tif").unlink()
    assert "already lost a frame, which the backup lacks too: 1." in run("backup", tmp_path / "b.zip").output
    assert run("restore", tmp_path / "b.zip", "--replace").exit_code == 0


def test_an_encrypted_backup_gets_one_line(archive, home):
    content = bytearray(archive.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # the flag that `zip -e` sets
    archive.write_bytes(content)
    assert_refused(archive, home, "encrypted")


def test_a_restore_that_fails_halfway_puts_everything_back(archive, home, monkeypatch):
    move, calls = shutil.move, iter(range(99))

    def failing(old, new):
        if next(calls) == 4:
            raise OSError(5, "Input/output error")
        move(old, new)

    monkeypatch.setattr(shutil, "move", failing)
    assert_refused(archive, home, "Input/output error")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL.")
def test_a_killed_backup_hides_nothing_and_the_next_clears_up(archive, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    script = """import os, pathlib, sys; from lidhm.records.backup import back_up
back_up(pathlib.Path(sys.argv[1]), lambda *_: os.kill(os.getpid(), 9))"""
    assert subprocess.run([sys.executable, "-c", script, drive / "a.zip"]).returncode == -signal.SIGKILL
    assert [path.name for path in drive.iterdir()] == ["a.zip.lidhm.unfinished"]
    assert run("backup", drive / "b.zip").exit_code == 0
    assert [path.name for path in drive.iterdir()] == ["b.zip"]


def test_a_record_deleted_during_a_backup_is_copied_whole_or_not_at_all(add, tmp_path, monkeypatch):
    copy = backup._add
    with open_records() as records:
        for _ in range(2):
            add(records, b"precious")

        def deleting(*arguments):
            for record in records.index.search():
                records.delete(record.number)
            copy(*arguments)

        monkeypatch.setattr(backup, "_add", deleting)
        assert backup.back_up(tmp_path / "b.zip").records == 1
    assert run("restore", tmp_path / "b.zip").exit_code == 0
    with open_records() as records:
        assert [frame(records, each.number) for each in records.index.search()] == [b"precious"]


def test_a_backup_replaces_no_file(archive):
    before = archive.read_bytes()
    assert "already exists" in run("backup", archive).output
    assert archive.read_bytes() == before
