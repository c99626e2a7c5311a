import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from lidhm.core.errors import LidhmError
from lidhm.pipeline.batch.plan import Sample, by_folder
from lidhm.pipeline.batch.sheet import read_sheet


def read(folder, text, files=()):
    (folder / "sheet.csv").write_text(text, "utf-8")
    return read_sheet(folder / "sheet.csv", files)


def column(folder, header, values):
    """A sheet with a sample for each of `values`, which fill the columns of `header`."""
    rows = (f"{number}.png;S{number};{value}" for number, value in enumerate(values))
    return read(folder, "\n".join([f"file;sample;{header}", *rows]))


def samples(folder, text, files=()):
    found = read(folder, text, files).samples
    return {
        sample.name: ([source.path for source in sample.inputs], sample.microscope_pct) for sample in found
    }


def test_files_are_found_among_those_given_or_beside_the_sheet(tmp_path):
    given = [Path("/data/monday/a.png"), Path("/data/tuesday/a.png"), Path("/data/extra.png")]
    text = "file,sample,microscope_pct,notes\nMonday\\A.PNG,007,,ok\nday 3/b.png,007,2.5 %\ntuesday/a.png,7"
    assert samples(tmp_path, text, given) == {
        "007": ([given[0], tmp_path / "day 3/b.png"], 2.5),
        "7": ([given[1]], None),
        "extra": ([given[2]], None),
    }
    with pytest.raises(LidhmError, match=r"line 2: a\.png could be"):
        samples(tmp_path, "file,sample\na.png,A", given)


def test_names_that_look_alike_are_one_sample(tmp_path):
    assert list(samples(tmp_path, "file,sample\na.png,Zoë 1\nb.png,Zoe\u0308\u00a0 1")) == ["Zoë 1"]


@pytest.mark.parametrize("counted", ["2000", "2,000", "2.000", "2 000", "2'000", "2000.0", "2.000,00"])
def test_counts_may_have_thousands_marks(tmp_path, counted):
    text = f"file;sample;microscope_infected;microscope_counted\na.png;A;30;{counted}"
    assert samples(tmp_path, text)["A"][1] == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no files"),
        ("\na.png,", "line 2 needs both a file and a sample"),
        ("\na.png,S1\nb.png,s1", "is sample 's1' the same as 'S1'"),
        (",calibraton\na.png,A,x", "Did you mean calibration"),
        (",calibration\na.png,A,x", "no calibration 'x'"),
        (",calibration\na.png,A,x\nb.png,A,y", "line 3: sample 'A' already has another calibration"),
        (",microscope_pct\na.png,A,0\nb.png,A,2", "another microscope count"),
        (",microscope_pct\na.png,A,250", "from 0 to 100"),
        (",microscope_infected,microscope_counted\na.png,A,3,", "microscope_counted must be a whole number"),
        (",microscope_infected,microscope_counted\na.png,A,500,3", "cannot be found among 3"),
        (",haematocrit_pct\na.png,A,450", "line 2: haematocrit_pct must be a number at least 1"),
        (",method\na.png,A,magnet", "If the column is your own, rename it"),
        (",smear\na.png,A,positive", "smear must name a folder"),
        (",dose_nM\na.png,A,1\nb.png,A,2", "already has another dose"),
        (",dose_nM\na.png,A,-7.5", "not its logarithm"),
        (",dose_nM\na.png,A,high", "dose_nM must be a number, not 'high'"),
        (",dose_nM\na.png,A,1:2", "needs a unit"),
        (',dose_nM\na.png,A,"1,000"', "meant as 1000 or as 1"),
        (",dose_nM\na.png,A,100\nb.png,B,1.000", "meant as 1000 or as 1"),
        (",dose_nM,dose_uM\na.png,A,5,5", "two different doses"),
        (",dose\na.png,A,5 nM\nb.png,B,10", "line 3: the dose '10' needs a unit"),
        (",dose\na.png,A,5 nM\nb.png,B,10 ng/mL", "both in moles and in grams"),
        (",drug,dose_nM\na.png,A,CQ,5\nb.png,B,,10", "line 3 has a dose but no drug"),
        (",line,dose_nM\na.png,A,3D7,5\nb.png,B,,0", "line 3 has a dose but no line"),
        (",culture,date\na.png,A,X,01/02/2027\nb.png,B,X,03/02/2027", "the day or the month first"),
        (",culture,date\na.png,A,X,13/02/2027\nb.png,B,X,02/15/2027", "the day or the month first"),
        (",culture,date\na.png,A,X,46027", "'46027' is not a date"),
        (",culture,date\na.png,A,X,5 Jan", "is not a date"),
        (",culture,date\na.png,A,X,2027-01-05T10:00Z\nb.png,B,X,2027-01-07", "has no time zone"),
        (",culture,hours,split_factor\na.png,A,X,0,0.1", "10 for a split of 1 in 10"),
    ],
)
def test_an_ambiguous_sheet_is_refused(tmp_path, text, message):
    with pytest.raises(LidhmError, match=message):
        samples(tmp_path, "file,sample" + text)


def test_a_samples_name_cannot_leave_the_batchs_folder():
    names = ["../up", "..", "a/b", "A:b", "é" * 300]
    assert list(by_folder(Sample(name, ()) for name in names)) == ["-up", "sample", "a-b", "A-b-2", "é" * 100]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("dose_nM", ["0", "70", "1500"]),
        ("Dose (µM)", ["0", "0,07", "1,500"]),
        ("conc_uM", ["DMSO", "7e-2", "1.5"]),
        ("dose nmol/L", ["0", "70.0", "1,500"]),
        ("dose_M", ["0", "7E-08", "1.5e-6"]),
        ("dose_nM", ["0", "70 nM", "1.5 μM"]),
        ("dose", ["0", "70nM", "0.0015 mM"]),
        ("dose;unit", ["0;", "70;nM", "1.5;uM"]),
        ("dose_nM;dose_uM", ["0;", "70;0.07", ";1.5"]),
    ],
)
def test_doses_in_any_unit_become_nanomolar(tmp_path, header, values):
    found = column(tmp_path, header, values).samples
    assert [sample.condition[2:4] for sample in found] == [(0, "nM"), (70, "nM"), (1500, "nM")]


def test_doses_by_mass_stay_so(tmp_path):
    (sample,) = column(tmp_path, "dose (µg/mL)", ["2"]).samples
    assert sample.condition[2:4] == (2000, "ng/mL") and sample.sheet == {"dose (µg/mL)": 2}


@pytest.mark.parametrize(
    "dates",
    [
        ("2027-01-12", "2027-01-14"),
        ("12/01/2027", "14/01/2027"),
        ("1/12/27", "1/14/27"),
        ("12.01.2027", "14.1.2027"),
        ("12-Jan-27", "January 14, 2027"),
        ("2027/01/12 00:00", "2027-01-14T00:00:00"),
    ],
)
def test_dates_become_hours(tmp_path, dates):
    sheet = column(tmp_path, "culture;date", [f"A;{date}" for date in dates])
    assert [sample.condition.hours for sample in sheet.samples] == [0, 48]
    assert sheet.start == datetime(2027, 1, 12)


def test_a_column_named_like_a_setting_applies_to_its_sample(tmp_path):
    header = "Haematocrit pct;red_cells_per_ul;z_range_um;method;pcof_window_px"
    first, second = column(tmp_path, header, ["2,5 %;4.500.000;500 900;Paper;7", ";;;;"]).samples
    assert first.settings == {
        "haematocrit_pct": 2.5,
        "red_cells_per_ul": 4.5e6,
        "z_range_um": (500, 900),
        "method": "paper",
        "pcof_window_px": 7,
    }
    assert second.settings == {}


def test_the_run_says_what_it_made_of_each_column(tmp_path):
    sheet = column(tmp_path, "Drug;dose_nM;date;hematocrit_pct", ["CQ;5;01/02/27;2", "CQ;;01/02/27;2"])
    assert sheet.notes == (
        "Columns understood: file, sample, Drug, dose_nM.",
        "Only copied to summary.csv: date, hematocrit_pct.",
        "The column hematocrit_pct was not applied. Name it haematocrit_pct if it is that setting.",
        "In no curve, for lack of a dose: S1.",
    )
    assert "dose has no unit" in column(tmp_path, "dose", ["5"]).notes[-1]


def test_a_workbook_gives_what_its_csv_does(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "sample", "dose_uM", "culture", "date", "haematocrit_pct"])
    book.active.append(["0.png", "S0", 0, "A", datetime(2027, 2, 1), 2])
    book.active.append(["1.png", "S1", 1.125, "A", datetime(2027, 2, 3, 1, 30), 0.025])
    book.active["F3"].number_format = "0.0%"
    book.save(tmp_path / "sheet.xlsx")
    values = ["0;A;2027-02-01;2", "1,1250;A;2027-02-03 01:30;2,5"]
    typed = column(tmp_path, "dose_uM;culture;date;haematocrit_pct", values).samples
    for one, other in zip(read_sheet(tmp_path / "sheet.xlsx").samples, typed, strict=True):
        assert (one.inputs, one.condition, one.settings) == (other.inputs, other.condition, other.settings)


def test_a_smear_must_have_stages(tmp_path):
    (tmp_path / "tube").mkdir()
    content = {"status": "detected", "parasitemia_pct": 6.0}
    (tmp_path / "tube/result.json").write_text(json.dumps(content))
    with pytest.raises(LidhmError, match="not a smear's result with stages"):
        column(tmp_path, "smear", ["tube"])
    content |= {"late_stage_pct": 2.0, "late_stage_ci95_pct": [1.5, 2.6]}
    (tmp_path / "tube/result.json").write_text(json.dumps(content))
    found = column(tmp_path, "smear", ["tube", "tube/result.json"]).samples
    assert [sample.smear.late_stage_pct for sample in found] == [2, 2]
