from pathlib import Path

import pytest

from lidhm.core.errors import LidhmError
from lidhm.pipeline.batch.plan import Sample, by_folder
from lidhm.pipeline.batch.sheet import read_samples
from lidhm.report.overview import Row, agreement


def samples(folder, text, files=()):
    (folder / "sheet.csv").write_text(text, "utf-8")
    found = read_samples(folder / "sheet.csv", files)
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
    ],
)
def test_an_ambiguous_sheet_is_refused(tmp_path, text, message):
    with pytest.raises(LidhmError, match=message):
        samples(tmp_path, "file,sample" + text)


def test_a_samples_name_cannot_leave_the_batchs_folder():
    names = ["../up", "..", "a/b", "A:b", "é" * 300]
    assert list(by_folder(Sample(name, ()) for name in names)) == ["-up", "sample", "a-b", "A-b-2", "é" * 100]


def test_agreement_is_bland_and_altmans_and_counts_what_it_left_out():
    rows = [
        Row(
            status="detected",
            microscope_pct=10,
            parasitemia_pct=pct,
            ci95_low_pct=pct - 2,
            ci95_high_pct=pct + 2,
        )
        for pct in (9, 11, 13)
    ]
    found = agreement([*rows, Row(status="withheld", microscope_pct=50), Row(status="invalid")])
    assert found == (3, 1, 2, 1, pytest.approx((1 - 1.96 * 2, 1 + 1.96 * 2)))
    assert agreement([Row(status="withheld", microscope_pct=50)]) is None
