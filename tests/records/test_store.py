import shutil
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from lidhm.core.errors import FileError
from lidhm.records.index import Index
from lidhm.records.model import ConflictError, Verdict
from lidhm.records.shelf import Shelf
from lidhm.records.store import open_records

VERDICT = Verdict(field=1, x_px=1.0, y_px=2.0, infected=True)


class PowerCut(BaseException):
    pass


def cut_before(monkeypatch, owner, name, failure=PowerCut):
    def cut(*arguments):
        raise failure

    monkeypatch.setattr(owner, name, cut)


def judge(records, number):
    return records.change(number, lambda record: record.changed("Confirmed.", verdicts=(VERDICT,)))


def frame(records, number, drives=()):
    return records.shelf.find_frame(number, records.index.get(number).field(1), drives).read_bytes()


def change_index(home, statement):
    with closing(sqlite3.connect(home / "records/records.sqlite")) as connection, connection:
        connection.execute(statement)


def test_what_was_stored_but_not_yet_indexed_is_adopted(add, monkeypatch):
    with open_records() as records:
        add(records, sample_id="A")
        with monkeypatch.context() as patch:
            cut_before(patch, Index, "put")
            with pytest.raises(PowerCut):
                add(records, b"second", sample_id="B")
            with pytest.raises(PowerCut):
                judge(records, 1)
        assert [record.number for record in records.index.search()] == [1]
    with open_records() as records:
        adopted = records.index.get(2)
        assert (adopted.entry.sample_id, adopted.state, frame(records, 2)) == ("B", "analysing", b"second")
        assert records.index.get(1).verdicts == (VERDICT,)
        assert add(records) == 3


def test_what_was_refused_for_a_full_disk_does_not_appear_later(add, monkeypatch):
    with open_records() as records:
        before = records.index.get(add(records))
        with monkeypatch.context() as patch:
            cut_before(patch, Index, "put", FileError("database or disk is full"))
            for change in (lambda: add(records), lambda: add(records, number=1), lambda: judge(records, 1)):
                with pytest.raises(FileError, match="disk is full"):
                    change()
    with open_records() as records:
        assert records.index.search() == [before]


def test_an_interrupted_deletion_leaves_the_record_whole(add, monkeypatch):
    with open_records() as records, monkeypatch.context() as patch:
        before = judge(records, add(records))
        cut_before(patch, Shelf, "discard")
        with pytest.raises(PowerCut):
            records.delete(1)
    with open_records() as records:
        assert records.index.search() == [before]


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_lost_index_is_rebuilt_with_its_verdicts_and_says_so(add, home, content):
    with open_records() as records:
        add(records, number=add(records, sample_id="Zoë", calibration="lot-1"))
        before = judge(records, 1)
    (home / "records/records.sqlite").write_bytes(content)
    with open_records() as records:
        assert records.index.search("zoe") == [before]
        assert "rebuilt" in records.notices[0]
    assert len(list(home.glob("records/damaged-*.sqlite"))) == bool(content)
    with open_records() as records:
        assert records.notices == []


@pytest.mark.parametrize("lost", ["records.sqlite", "last-number.txt"])
def test_the_number_of_the_newest_record_is_not_used_again_after_its_deletion(add, home, lost):
    with open_records() as records:
        add(records)
        records.delete(add(records))
    (home / "records" / lost).write_bytes(b"damaged" * 100)
    with open_records() as records:
        assert add(records) == 3


def test_the_index_and_a_records_file_mend_each_other(add, home):
    with open_records() as records:
        before = [judge(records, add(records)) for _ in range(2)]
    change_index(home, "UPDATE records SET record = '{\"num' WHERE number = 1")
    (home / "records/samples/000002/record.json").write_bytes(bytes(100))
    with open_records() as records:
        assert records.index.search()[::-1] == before
        assert records.shelf.load(2) == before[1]
        assert "record 2 was damaged" in records.notices[0]


def test_a_record_that_cannot_be_read_at_all_is_kept_and_keeps_its_number(add, home):
    with open_records() as records:
        add(records)
    for name in ("records.sqlite", "samples/000001/record.json", "samples/000001/field-1/label.json"):
        (home / "records" / name).write_text("")
    with open_records() as records:
        assert "Record 1 was left out" in records.notices[1]
        assert add(records) == 2
    assert (home / "records/samples/000001/field-1/frame.tif").exists()


def test_a_record_whose_folder_has_vanished_is_still_listed_with_a_notice(add, home):
    with open_records() as records:
        before = judge(records, add(records))
    shutil.rmtree(home / "records/samples/000001")
    with open_records() as records:
        assert (records.index.search(), "missing: 1." in records.notices[0]) == ([before], True)


def test_records_on_a_disk_that_is_not_there_are_not_started_afresh(home, tmp_path):
    home.mkdir()
    (home / "records").symlink_to(tmp_path / "unplugged")
    with pytest.raises(FileError, match="mount its disk"), open_records():
        pass


def test_search_takes_text_literally_and_dates_as_the_rows_show_them(add):
    with open_records() as records:
        for sample_id, created in (
            ("ÄRZTE José", "2026-12-31T23:30:00+00:00"),
            ("50% a_b", "2026-12-21T10:00:00+00:00"),
            ("x'); DROP TABLE records; --", "2027-01-21T10:00:00+00:00"),
            ("12", "2026-09-01T10:00:00+00:00"),
        ):
            add(records, sample_id=sample_id, created=created)

        def found(text, zone="Africa/Nairobi"):
            return [each.number for each in records.index.search(text, zone=ZoneInfo(zone))]

        expected = {
            "ärz": [1],
            "JOSE": [1],
            "%": [2],
            "_": [2],
            "');": [3],
            "12": [4],
            "dec": [],
            "9" * 30: [],
        }
        expected |= {"Record 2": [2], "#3": [3], "2026-12": [2], "2027": [3, 1], "Jan 2027": [3, 1]}
        expected |= {"1 Jan 2027": [1], "1 Jan 2027, 02:30": [1], "01 january": [1], "1 Sept 2026": [4]}
        assert {text: found(text) for text in expected} == expected
        assert (found("1 Jan 2027", "UTC"), found("2026-12", "UTC")) == ([], [2, 1])


def test_a_series_ignores_letter_case_and_mixes_neither_simulated_nor_unnamed_records(add):
    with open_records() as records:
        for sample_id, simulated in (
            ("Cq-1", False),
            ("Cq-1", True),
            ("CQ-1", False),
            ("", False),
            ("", False),
        ):
            add(records, sample_id=sample_id, simulated=simulated)
        series = [[each.number for each in records.index.series(records.index.get(n))] for n in (1, 2, 4)]
    assert series == [[1, 3], [2], [4]]


def test_a_newer_index_is_refused(add, home):
    with open_records() as records:
        add(records)
    change_index(home, "PRAGMA user_version = 3")
    with pytest.raises(FileError, match="newer lidhm"), open_records():
        pass


def test_one_owner_at_a_time():
    with open_records(), pytest.raises(ConflictError, match="holds the camera"), open_records():
        pass


def test_a_moved_frame_is_found_on_its_drive_alone(add, tmp_path):
    with open_records() as records:
        records.move_frame(1, records.index.get(add(records, b"precious")).field(1), tmp_path / "usb")
        assert frame(records, 1, [tmp_path / "other", tmp_path / "usb"]) == b"precious"
        assert records.index.frames_on_card() == 0
        with pytest.raises(FileError, match="Plug in"):
            frame(records, 1)
