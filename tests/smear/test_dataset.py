import pytest

from lidhm.core.errors import FileError
from lidhm.smear.dataset import read_dataset
from lidhm.smear.recipes import BINARY_LABELS


def test_an_index_as_a_spreadsheet_saves_it(tmp_path):
    text = "Patient;File;Label\r\np1;a\\1.png;Vivax\r\n\r\nP1;2.png;Uninfected \r\n"
    (tmp_path / "index.csv").write_bytes(text.encode("utf-8-sig"))
    data = read_dataset(tmp_path, BINARY_LABELS)
    assert data.files == [tmp_path / "a" / "1.png", tmp_path / "2.png"]
    assert (data.truth.tolist(), data.patients.tolist()) == ([0, 1], ["P1", "P1"])


def test_the_nih_layout_needs_no_index(draw, tmp_path):
    draw.save(tmp_path / "Parasitized" / "C33P1thinF_IMG_1_cell_1.png", draw.crop())
    draw.save(tmp_path / "Uninfected" / "C1_thinF_IMG_2_cell_9.png", draw.crop())
    data = read_dataset(tmp_path, BINARY_LABELS)
    assert (data.truth.tolist(), data.patients.tolist()) == ([0, 1], ["C33", "C1"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,ovale,A", "line 2: the label is 'ovale'"),
        ("1.png,vivax,", "line 2 names no patient"),
        ("1.png,vivax,A\n1.png,vivax,B", "line 3 lists 1.png a second time"),
        ("", "lists no crops"),
    ],
)
def test_a_faulty_index_is_named(tmp_path, rows, message):
    (tmp_path / "index.csv").write_text(f"file,label,patient\n{rows}")
    with pytest.raises(FileError, match=message):
        read_dataset(tmp_path, BINARY_LABELS)
