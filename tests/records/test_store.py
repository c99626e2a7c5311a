import sqlite3
from contextlib import closing

import pytest

from lidhm.core.errors import FileError
from lidhm.records import database
from lidhm.records.model import Cell, ConflictError, MissingError, Outcome
from lidhm.records.shelf import Shelf
from lidhm.records.store import open_records

ANSWER = Outcome(status="detected", parasitemia_pct=2.0, ci95_pct=(1.0, 3.0))


class PowerCut(BaseException):
    pass


def cut_after(monkeypatch, owner, name, failure=PowerCut):
    original = getattr(owner, name)

    def cut(*arguments):
        original(*arguments)
        raise failure

    monkeypatch.setattr(owner, name, cut)


def answer(records, number):
    records.index.save_automatic(records.index.get(number), (ANSWER, None), [], [Cell(1, 7, 1.0, 2.0, 20.0)])


def change_index(home, statement):
    with closing(sqlite3.connect(home / "records/records.sqlite")) as connection, connection:
        connection.execute(statement)


def test_a_frame_stored_but_not_yet_indexed_is_adopted(add, monkeypatch):
    with open_records() as records:
        add(records, sample_id="A")
        with monkeypatch.context() as patch:
            cut_after(patch, Shelf, "place")
            with pytest.raises(PowerCut):
                add(records, b"second", sample_id="B")
        assert [record.number for record in records.index.search()] == [1]
    with open_records() as records:
        adopted = records.index.get(2)
        assert (adopted.entry.sample_id, adopted.state) == ("B", "analysing")
        assert records.shelf.find_frame(2, 1, []).read_bytes() == b"second"
        assert add(records) == 3


def test_a_frame_that_could_not_be_indexed_does_not_block_the_next(add, monkeypatch):
    with open_records() as records:
        with monkeypatch.context() as patch:
            cut_after(patch, Shelf, "place", sqlite3.OperationalError("database or disk is full"))
            with pytest.raises(FileError, match="disk is full"):
                add(records, b"first")
        assert records.shelf.find_frame(add(records, b"second"), 1, []).read_bytes() == b"second"


def test_an_interrupted_deletion_is_finished_and_its_number_never_returns(add):
    def cut(number):
        raise PowerCut

    with open_records() as records, pytest.raises(PowerCut):
        records.index.delete(add(records), cut)
    with open_records() as records:
        assert records.index.search() == []
        assert not records.shelf.folder(1).exists()
        assert add(records) == 2


def test_a_damaged_index_is_rebuilt_from_the_frames(add, home):
    with open_records() as records:
        add(records, number=add(records, sample_id="Zoë", calibration="lot-1"))
    (home / "records/records.sqlite").write_bytes(b"not a database" * 100)
    with open_records() as records:
        record = records.index.get(1)
        assert (record.entry.sample_id, record.entry.calibration, record.fields) == ("Zoë", "lot-1", 2)
        assert "rebuilt" in records.notices[0]
    assert len(list(home.glob("records/damaged-*.sqlite"))) == 1


def test_a_frame_with_a_damaged_label_is_kept_and_keeps_its_number(add, home):
    with open_records() as records:
        add(records)
    (home / "records/records.sqlite").unlink()
    (home / "records/samples/000001/field-1/label.json").write_text("")
    with open_records() as records:
        assert "record 1 was left out" in records.notices[0]
        assert add(records) == 2
    assert (home / "records/samples/000001/field-1/frame.tif").exists()


def test_a_damaged_result_spoils_only_its_own_record(add, home):
    with open_records() as records:
        answer(records, add(records))
        answer(records, add(records))
        change_index(home, "UPDATE records SET automatic = '{\"sta' WHERE number = 1")
        sound, damaged = records.index.search()
    assert sound.automatic == ANSWER
    assert (damaged.state, damaged.automatic) == ("failed", None)


def test_an_answer_is_never_saved_against_a_record_that_has_changed(add):
    with open_records() as records:
        before = records.index.get(add(records))
        add(records, number=1)
        records.index.save_automatic(before, (ANSWER, None), [], [])
        assert records.index.get(1).automatic is None
        answer(records, 1)
        add(records, number=1)
        assert records.index.get(1).automatic is None
        with pytest.raises(ConflictError):
            records.index.review(1, 1, 7, True)


def test_only_a_flagged_cell_takes_a_verdict(add):
    with open_records() as records:
        answer(records, add(records))
        records.index.review(1, 1, 7, False)
        with pytest.raises(MissingError):
            records.index.review(1, 1, 8, False)
        assert [cell.infected for cell in records.index.cells(1)] == [False]


def test_search_takes_text_literally_in_any_letter_case(add):
    with open_records() as records:
        for sample_id in ("ÄRZTE", "50%", "x'); DROP TABLE records; --", "a_b"):
            add(records, sample_id=sample_id)
        found = {
            text: [each.number for each in records.index.search(text)] for text in ("ärz", "%", "');", "_")
        }
    assert found == {"ärz": [1], "%": [2], "');": [3], "_": [4]}


def test_a_series_mixes_neither_simulated_nor_unnamed_records(add):
    with open_records() as records:
        for sample_id, simulated in (("A", False), ("A", True), ("A", False), ("", False), ("", False)):
            add(records, sample_id=sample_id, simulated=simulated)
        series = [[each.number for each in records.index.series(records.index.get(n))] for n in (1, 2, 4)]
    assert series == [[1, 3], [2], [4]]


def test_a_migration_keeps_the_records_and_a_newer_schema_is_refused(add, monkeypatch):
    with open_records() as records:
        add(records, sample_id="A")
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "ALTER TABLE records ADD ward TEXT;"))
        with open_records() as records:
            assert records.index.get(1).entry.sample_id == "A"
    with pytest.raises(FileError, match="newer lidhm"), open_records():
        pass


def test_a_failed_migration_changes_nothing(add, monkeypatch):
    with open_records() as records:
        add(records)
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "DELETE FROM records; NONSENSE;"))
        with pytest.raises(FileError), open_records():
            pass
    with open_records() as records:
        assert records.notices == []
        assert records.index.get(1).fields == 1


def test_one_owner_at_a_time():
    with open_records(), pytest.raises(ConflictError, match="holds the camera"), open_records():
        pass


def test_a_moved_frame_is_found_on_its_drive_alone(add, tmp_path):
    with open_records() as records:
        add(records, b"precious")
        records.shelf.move_frame(1, 1, tmp_path / "usb")
        assert (
            records.shelf.find_frame(1, 1, [tmp_path / "other", tmp_path / "usb"]).read_bytes() == b"precious"
        )
        with pytest.raises(FileError, match="Plug in"):
            records.shelf.find_frame(1, 1, [])
