import datetime
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lidhm.core.errors import FileError
from lidhm.files.tables import csv_text, read_table


def table(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return read_table(folder / "a.csv", ("file", "mass_pg"))


@pytest.mark.parametrize(
    "text",
    [
        "file,mass_pg\né.png,30.5\nb.png,\n",
        "\ufeffFile;Mass PG\r\né.png;30,5\r\nb.png;\r\n;\r\n",
        'sep=,\n"file","mass_pg"\n"é.png","30,5"\n"b.png","NA"',
        "Cells, March\n\nmass_pg\tfile\tnote\r3.05E+01\té.png\r\r\tb.png\ttorn",
        " file , mass_pg ,,\n é.png , 30.5 ,,\nb.png\n",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    rows = table(tmp_path, text)
    assert [(row["file"], row.number("mass_pg")) for row in rows] == [("é.png", 30.5), ("b.png", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row with the columns file, mass_pg"),
        ("file,mass_pg,File\n", "two columns named file"),
        ("file,mass_pg\n\na.png,30,5\n", "line 3 has more values than columns"),
        ('file,mass_pg\n"a.png,30\nb.png,31\n', "not a readable CSV"),
        ("file,mass_pg\na.png,heavy\n", "line 2: mass_pg must be a number, not 'heavy'"),
    ],
)
def test_an_ambiguous_table_is_refused_at_its_line(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        [row.number("mass_pg") for row in table(tmp_path, text)]


def test_text_never_runs_as_a_formula_and_numbers_stay_numbers():
    columns = {
        "name": np.array(["=1+1", "-a"]),
        "x": np.float32([-0.1, np.nan]),
        "y": [None, -2.5],
        "n": np.arange(2),
    }
    assert csv_text(columns).splitlines() == ["name,x,y,n", "'=1+1,-0.1,,0", "'-a,,-2.5,1"]


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.dictionaries(
        st.text(st.characters(codec="utf-8"), min_size=1).filter(
            lambda text: text == text.strip().lstrip("'")
        ),
        st.floats(allow_nan=False, width=32),
    )
)
def test_what_is_written_reads_back(tmp_path, masses):
    rows = table(tmp_path, csv_text({"file": list(masses), "mass_pg": list(masses.values())}))
    assert {row["file"]: row.number("mass_pg") for row in rows} == pytest.approx(masses, rel=1e-6)


def workbook(folder, *rows, formats=()):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("March")
    for row in rows:
        sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_a_workbook_s_cells_mean_what_excel_shows(tmp_path):
    path = workbook(
        tmp_path,
        ["Plate 4"],
        [],
        ["File", "Sample", "Microscope pct", "Read on"],
        ["a.png", 7, 0.024, datetime.date(2027, 1, 5), "a note in the margin"],
        [],
        ["b.png", 3.0, 0.1 + 0.2, datetime.datetime(2027, 1, 5, 14, 30)],
        ["c.png", True, 5],
        formats=[("B4", "000"), ("C4", "0.0%"), ("C7", '0" %"')],
    )
    rows = read_table(path, ("file", "sample"))
    assert [(row["sample"], row.number("microscope_pct"), row["read_on"]) for row in rows] == [
        ("007", 2.4, "2027-01-05"),
        ("3", 0.3, "2027-01-05 14:30:00"),
        ("TRUE", 5, ""),
    ]
    assert rows[1].place == f"{path}, sheet March, row 6"
    assert rows[2].headers["read_on"] == "Read on"


def test_a_workbook_that_cannot_be_read_says_why(tmp_path):
    path = workbook(tmp_path, ["file", "mass_pg"], ["a.png", "=15*2"])
    with pytest.raises(FileError, match="row 2 has a formula that was never calculated"):
        read_table(path, ["file"])
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    for content, cause in (
        (path.read_bytes()[:3000], "damaged or incomplete Excel"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls workbook, or has a password"),
        ((tmp_path / "a.ods").read_bytes(), "OpenDocument"),
    ):
        path.write_bytes(content)
        with pytest.raises(FileError, match=cause):
            read_table(path, ["file"])
