import csv
import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from lidhm import __version__
from lidhm.core.settings import Settings
from lidhm.report import analysis, summary, wording


def test_every_kind_of_result_is_written_with_its_cautions(results, tmp_path):
    for kind, result in results.items():
        (folder := tmp_path / kind).mkdir()
        analysis.write(result, folder)
        assert {path.name for path in folder.iterdir()} == {"result.json", "cells.csv", "report.html"}
        record = json.loads((folder / "result.json").read_bytes(), parse_constant=pytest.fail)
        assert record == summary.as_dict(result)
        assert (record["status"], record["cells_counted"]) == (result.status, result.cells_counted)
        for text in (folder / "report.html").read_text("utf-8"), summary.as_text(result):
            for phrase in ("Ring stages are not seen", "does not rule malaria out", "Research use only"):
                assert phrase in text
            assert all(reason in text for reason in result.reasons)
            assert ("95% interval" in text) == (result.parasitemia_pct is not None)
            assert (wording.SIMULATED_INPUT in text) == (kind != "invalid")
            assert ("monday (simulated donor" in text) == (kind != "uncalibrated")
            assert "negative" not in text.lower()


def test_result_json_is_enough_to_repeat_the_run(make_field, make_result):
    first, second = make_field(), make_field("second.png", seed=1)
    second = type(second)(**vars(second) | {"settings": Settings(source_mm=float("inf"))})
    record = summary.as_dict(make_result(first, second))
    assert (record["format_version"], record["lidhm_version"]) == (1, __version__)
    assert list(record["settings"]) == list(Settings.__struct_fields__)
    for field, entry in zip((first, second), record["inputs"], strict=True):
        assert entry["sha256"] == field.source.sha256
        assert (entry["cells_counted"], entry["cells_flagged"]) == (190, 10)
        assert (
            msgspec.convert(record["settings"] | entry["own_settings"], Settings, strict=False)
            == field.settings
        )
    assert record["excluded"] == {"edge": 2, "large": 2}
    assert record["calibration"]["inputs"] == [{"name": "donor.png", "sha256": f"{9:064x}"}]


def test_cells_csv_holds_every_cell(results, tmp_path):
    result = results["pooled"]
    analysis.write(result, tmp_path)
    rows = list(csv.DictReader((tmp_path / "cells.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == result.cells["label"].tolist()
    assert [float(row["dry_mass_pg"]) for row in rows] == pytest.approx(result.cells["dry_mass_pg"])
    assert {row["field"] for row in rows} == {"2", "3"}
    assert (rows[0]["reason"], rows[0]["z_um"]) == ("edge", "")


def test_only_a_failed_check_gives_advice(results):
    checks = summary.as_dict(results["withheld"])["checks"]
    assert [check["advice"] for check in checks] == [None, "Dilute the sample."]


def test_terminal_summary(results):
    text = summary.as_text(results["detected"])
    assert text.startswith("sample.png: Late-stage parasites detected\n")
    for phrase in (
        "5.3% (95% interval 2.7% to 9.2%)",
        "260,000",
        "190 (10 flagged)",
        "29.8 pg",
        "Black is 256.",
    ):
        assert phrase in text
    assert "per µL" not in summary.as_text(results["not_detected"])


def test_paper_method_gives_both_percentages_beside_the_donors_and_no_verdict(results):
    result = results["paper"]
    counts, donor = summary.as_dict(result)["paper"], result.paper.donor
    assert counts["infected_of_all_pct"] == pytest.approx(100 * result.cells_flagged / result.cells_counted)
    assert counts["infected_of_classified_pct"] > counts["infected_of_all_pct"]
    text = summary.as_text(result)
    assert "no verdict" in text
    for value in donor.infected_of_classified_pct, donor.infected_of_all_pct:
        assert f"healthy donor: {wording.percent(value)}" in text


def test_a_files_name_cannot_steer_the_terminal(make_field, make_result):
    text = summary.as_text(make_result(make_field("a\x1b[2J\nb.png")))
    assert text.startswith("a [2J b.png: ")


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0%"), (0.0564, "0.056%"), (0.337, "0.34%"), (88.64, "88.6%"), (100, "100%"), (None, "–")],
)
def test_percent(value, text):
    assert wording.percent(value) == text


def test_an_interval_never_reads_narrower_than_it_is():
    for bounds in np.sort(10 ** np.random.default_rng(0).uniform(-4, 2, (200, 2))):
        low, high = (float(part[:-1]) for part in wording.interval(tuple(bounds)).split(" to "))
        assert low <= bounds[0] <= bounds[1] <= high <= 100


def test_a_plain_report_needs_no_slow_import():
    code = "import sys, lidhm.report.analysis; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"matplotlib", "sklearn", "scipy.stats", "jinja2"} & set(loaded) == {"jinja2"}
