"""From a sheet to the tables and figures, with each sample's count made up in place of its hologram."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import lidhm
from lidhm.cli import main
from lidhm.pipeline.batch import run
from lidhm.pipeline.batch.work import Outcome
from lidhm.report.agreement import agreement
from lidhm.report.rows import Row
from lidhm.report.summary import Summary


def counted(pct):
    if pct is None:
        return Summary(status="withheld", reasons=("Too few cells.",))
    reach = 0.1 * pct**0.5 + 0.01
    status = "detected" if pct > 0.02 else "not_detected"
    return Summary(status=status, parasitemia_pct=pct, ci95_pct=(max(pct - reach, 0), pct + reach))


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    """Writes a sheet from rows of (parasitemia, further cells). Each row's file holds its parasitemia."""

    def perform(task):
        return Outcome(counted(json.loads(task.inputs[0].path.read_text())), {"cells.csv": b"cell\r\n1\r\n"})

    def write(header, rows):
        with (tmp_path / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(["file", "sample", *header])
            for number, (pct, *cells) in enumerate(rows):
                (tmp_path / f"{number}.png").write_text(json.dumps(pct))
                csv.writer(file).writerow([f"{number}.png", f"W{number}", *cells])
        return tmp_path / "sheet.csv"

    monkeypatch.setattr(run, "perform", perform)
    return write


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def texts(svg):
    return [text.text for text in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def series(drug, line, ic50_um):
    return [(4 / (1 + (dose / ic50_um) ** 2), drug, line, dose) for dose in 0.002 * 3.0 ** np.arange(7)]


def test_an_assay_gives_a_row_for_each_drug_and_line(sheet, tmp_path):
    controls = [(4, "DMSO", line, 0) for line in ("3D7", "3d7", "_Dd2 $a$", "_Dd2 $a$")]
    rows = controls + series("CQ", "3D7", 0.02) + series("cq", "_Dd2 $a$", 0.15) + series("=<b>", "3D7", 90)
    path = sheet(["drug", "line", "dose_uM"], [*rows, (None, "CQ", "3D7", 0.018)])
    said = CliRunner().invoke(
        main, ["analyze", "--samples", str(path), "--out", str(out := tmp_path / "out")]
    )
    assert said.exit_code == 0 and "Columns understood: file, sample, drug, line, dose_uM." in said.output
    assert "CQ, 3D7: IC50 20 nM (95% interval" in said.output and "gave no figure: W25." in said.output

    sensitive, resistant, inert = table(out / "dose-response.csv")
    assert (sensitive["drug"], sensitive["line"], sensitive["status"]) == ("CQ", "3D7", "ok")
    assert float(sensitive["ci95_low_nM"]) < 20 < float(sensitive["ci95_high_nM"])
    assert (sensitive["wells"], sensitive["left_out"]) == ("9", "W25")
    assert [float(resistant[name]) for name in ("ic50_nM", "ic90_nM", "slope", "top_pct")] == pytest.approx(
        [150, 450, 2, 4], rel=0.01
    )
    assert [inert[name] for name in ("drug", "status", "ic50_nM", "ci95_low_nM")] == [
        "'=<b>",
        "flat",
        "",
        "1458",
    ]

    prism = table(out / "dose-response-prism.csv")
    assert [row["dose_nM"] for row in prism] == ["0", "2", "6", "18", "54", "162", "486", "1458"]
    assert list(prism[0].values()) == ["0", *["4"] * 6] and prism[1]["CQ, 3D7: 2"] == ""
    assert any(text.startswith("_Dd2 $a$: IC50 150 nM") for text in texts(out / "dose-response.svg"))
    assert "=&lt;b&gt;, 3D7" in (out / "overview.html").read_text("utf-8")

    lidhm.analyze_many([], out, samples=sheet([], [(4,)]))
    assert not list(out.glob("dose-response*"))


def test_a_drugs_own_controls_come_first_and_times_are_kept_apart(sheet, tmp_path):
    def at(hours, rows):
        return [(*row, hours) for row in rows]

    rows = at(48, [(4, "A", "", 0), *series("A", "", 0.05), (0, "B", "", 0), *series("B", "", 0.05)])
    rows += at(72, [(4, "A", "", 0), *series("A", "", 0.02), *series("B", "", 0.02)])
    batch = lidhm.analyze_many(
        [], tmp_path / "out", samples=sheet(["drug", "line", "dose_uM", "hours"], rows)
    )
    assert [(fit.drug, fit.hours, fit.ic50 and round(fit.ic50)) for fit in batch.curves] == [
        ("A", 48, 50),
        ("B", 48, None),
        ("A", 72, 20),
        ("B", 72, 20),
    ]


def test_cultures_are_matched_in_any_letter_case_and_plotted(sheet, tmp_path):
    rows = [
        (0.5, "Flask A", "2027-01-04", ""),
        (0.1, "flask a", "2027-01-05", ""),
        (3, "FLASK  A", "2027-01-06", "10"),
        (1.8, "Flask A", "2027-01-08", ""),
        (1, "B", "2027-01-04", ""),
        (None, "B", "2027-01-06", ""),
    ]
    lidhm.analyze_many([], out := tmp_path / "out", samples=sheet(["culture", "date", "split_factor"], rows))
    grown, other = table(out / "growth.csv")
    assert (grown["culture"], grown["from_date"], grown["to_date"]) == ("Flask A", "2027-01-04", "2027-01-08")
    assert float(grown["multiplication_per_48h"]) == pytest.approx(6)
    assert (other["multiplication_per_48h"], other["left_out"]) == ("", "W5")
    assert {"Flask A", "B", "Days since 2027-01-04"} <= set(texts(out / "growth.svg"))
    assert "Rings are not seen" in (out / "overview.html").read_text("utf-8")


def test_treated_and_untreated_parts_of_a_culture_are_not_averaged(sheet, tmp_path):
    rows = [(1, "A", 0, 0), (5, "A", 48, 0), (1, "A", 0, 50), (0.5, "A", 48, 50)]
    batch = lidhm.analyze_many([], tmp_path / "out", samples=sheet(["culture", "hours", "dose_nM"], rows))
    found = {culture.culture: culture.overall.factor for culture in batch.cultures}
    assert found == pytest.approx({"A (no drug)": 5, "A (50 nM)": 0.5})


def test_every_column_reaches_the_summary(sheet, tmp_path):
    path = sheet(["Plate ID", "notes", "stored at", "=odd"], [(1, "007", 'a "b", c', "-80", "=1+1")])
    batch = lidhm.analyze_many([], out := tmp_path / "out", samples=path)
    (row,) = table(out / "summary.csv")
    assert list(row.items())[-4:] == [
        ("Plate ID", "007"),
        ("sheet_notes", 'a "b", c'),
        ("stored at", "-80"),
        ("'=odd", "'=1+1"),
    ]
    assert batch[0].sheet["Plate ID"] == "007" and list(batch.to_pandas())[:-1] == list(row)[:-1]
    with pytest.raises(lidhm.LidhmError, match="no such figure"):
        batch.plot()


def test_a_smears_late_stages_are_set_against_the_hologram(sheet, tmp_path):
    for name, late_pct in {"a": 1.0, "b": 2.0, "c": 4.0, "d": None}.items():
        interval = late_pct and (0.8 * late_pct, 1.2 * late_pct)
        smear = {"parasitemia_pct": 9, "late_stage_pct": late_pct, "late_stage_ci95_pct": interval}
        (tmp_path / f"{name}.json").write_text(json.dumps({"status": "detected", **smear}))
    path = sheet(["smear"], [(1.5, "a.json"), (2, "b.json"), (5, "c.json"), (3, "d.json")])
    lidhm.analyze_many([], out := tmp_path / "out", samples=path)
    assert [row["smear_late_stage_pct"] for row in table(out / "summary.csv")] == ["1", "2", "4", ""]
    shown = {text.strip() for text in texts(out / "agreement.svg") if text}
    assert {"Bias +0.50", "95% limit −0.48", "95% limit +1.48"} <= shown


def test_agreement_is_bland_and_altmans_and_counts_what_it_left_out():
    rows = [
        Row(microscope_pct=10, summary=Summary(status="detected", parasitemia_pct=x, ci95_pct=(x - 2, x + 2)))
        for x in (9, 11, 13)
    ]
    withheld = Row(microscope_pct=50, summary=counted(None))
    found = agreement([*rows, withheld, Row(error="Unreadable.")])
    assert found == (3, 1, 2, 1, pytest.approx((1 - 1.96 * 2, 1 + 1.96 * 2), abs=1e-3))
    assert agreement([withheld]) is None
