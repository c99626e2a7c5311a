import pytest
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.records.model import Cell, Outcome
from lidhm.records.store import open_records


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def archive(add, home, tmp_path):
    """Made while the records are open, as they are when the service runs."""
    with open_records() as records:
        record = records.index.get(add(records, b"precious", sample_id="A"))
        records.index.save_automatic(
            record, (Outcome(status="withheld"), None), [], [Cell(1, 7, 1, 2, 20, True)]
        )
        for name in ("rig.toml", "calibrations/lot.json", "cache/plans"):
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(name)
        assert "1 record," in run("backup", tmp_path).output
    return next(tmp_path.glob("lidhm-backup-*.zip"))


def test_everything_but_the_cache_comes_back_elsewhere(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(other := tmp_path / "other"))
    assert run("restore", archive).exit_code == 0
    with open_records() as records:
        assert records.shelf.find_frame(1, 1, []).read_bytes() == b"precious"
        assert records.index.cells(1)[0].infected is True
    assert (other / "rig.toml").read_text() == "rig.toml"
    assert (other / "calibrations/lot.json").exists()
    assert not (other / "cache").exists()


def test_restoring_over_records_must_be_asked_for_and_keeps_them(archive, add, home):
    with open_records() as records:
        add(records, b"later")
        assert "holds the camera" in run("restore", archive, "--replace").output
    assert "--replace" in run("restore", archive).output
    assert run("restore", archive, "--replace").exit_code == 0
    with open_records() as records:
        assert len(records.index.search()) == 1
    assert next(home.glob("before-restore-*/records/samples/000002/*/frame.tif")).read_bytes() == b"later"


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-50], lambda data: data.replace(b"precious", b"worthles")]
)
def test_a_damaged_backup_changes_nothing(archive, home, spoil):
    archive.write_bytes(spoil(archive.read_bytes()))
    before = sorted(home.rglob("*"))
    refused = run("restore", archive, "--replace")
    assert (refused.exit_code, "damaged" in refused.output) == (2, True)
    assert sorted(home.rglob("*")) == before


def test_a_backup_replaces_no_file(archive):
    before = archive.read_bytes()
    assert "already exists" in run("backup", archive).output
    assert archive.read_bytes() == before
