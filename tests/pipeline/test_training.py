"""Teaching the model from labelled cells and from enriched cultures."""

import csv
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial import cKDTree

import lidhm
from lidhm.calibration import store as calibrations
from lidhm.cli import main
from lidhm.core.errors import CalibrationError, FileError
from lidhm.pipeline.judge import judge


def labelled_table(lab, folder, seed, relabel=lambda kinds: kinds, spreadsheet=False):
    made = lab.simulated(trophozoites_pct=15, seed=seed)
    lidhm.analyze(made.hologram(), calibration=lab.donor(), out=folder / str(seed))
    with (folder / str(seed) / "cells.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    places = [(float(row["x_px"]), float(row["y_px"])) for row in rows]
    kinds = made.truth["kind"][cKDTree(np.c_[made.truth["x_px"], made.truth["y_px"]]).query(places)[1]]
    with (path := folder / f"labels-{seed}.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=";" if spreadsheet else ",")
        writer.writerow([*rows[0], "Truth" if spreadsheet else "truth"])
        for row, kind in zip(rows, relabel(kinds), strict=True):
            truth = {"trophozoite": "Infected", "healthy": "uninfected"}.get(kind, "")
            writer.writerow(
                [*(text.replace(".", ",") if spreadsheet else text for text in row.values()), truth]
            )
    return path


def test_labelled_cells_give_a_calibration_with_its_accuracy(lab, tmp_path):
    calibrations.keep(lab.donor(), None)
    tables = [labelled_table(lab, tmp_path, 1), labelled_table(lab, tmp_path, 2, spreadsheet=True)]
    said = CliRunner().invoke(main, ["train", *map(str, tables), "--name", "ours"])
    assert said.exit_code == 0 and "Accuracy on samples left out" in said.output
    trained = calibrations.active()
    assert trained.name == "ours"
    assert [len(kind.centre) for kind in trained.donor.taught] == [8]
    assert judge([lab.field(trophozoites_pct=60)], trained).parasitemia_pct == pytest.approx(60, abs=6)
    assert judge([lab.field()], trained).status == "not_detected"


def test_a_table_labelled_under_the_first_format_still_teaches(lab):
    trained = lidhm.train(
        [Path(__file__).with_name("written-by-0.1.0") / "labels.csv"], calibration=lab.donor()
    )
    assert [len(kind.centre) for kind in trained.donor.taught] == [7]
    assert judge([lab.field(schizonts_pct=3)], trained).status == "detected"
    assert judge([lab.field()], trained).status == "not_detected"


def test_a_kind_that_the_model_misses_is_counted_once_it_is_taught(lab):
    sample = lab.field(elongated_pct=15)
    assert judge([sample], lab.donor()).status == "withheld"
    trained = lidhm.train(enriched=[lab.simulated(elongated_pct=80).hologram()], calibration=lab.donor())
    assert judge([sample], trained).parasitemia_pct == pytest.approx(15, abs=4)


def test_an_enriched_culture_needs_no_labels(lab):
    healthy, enriched = (
        lab.simulated(**traits).hologram() for traits in ({"seed": 901}, {"schizonts_pct": 89})
    )
    trained = lidhm.train(healthy=[healthy], enriched=[enriched])
    assert "pseudo-labelled" in trained.donor.origin and "of the one sample" in trained.checks[0].name
    assert trained.sources[-1] == enriched.source
    assert judge([lab.field(schizonts_pct=3)], trained).status == "detected"
    assert judge([lab.field()], trained).status == "not_detected"


def test_labels_that_teach_nothing_are_refused(lab, tmp_path):
    shuffled = labelled_table(lab, tmp_path, 1, np.random.default_rng(0).permutation)
    with pytest.raises(CalibrationError, match="Check the labels"):
        lidhm.train([shuffled], calibration=lab.donor())
    with pytest.raises(CalibrationError, match="Enrich it further"):
        lidhm.train(enriched=[lab.simulated().hologram()], calibration=lab.donor())
    with pytest.raises(CalibrationError, match="needs a healthy donor"):
        lidhm.train([shuffled])
    with pytest.raises(FileError, match="truth"):
        lidhm.train([tmp_path / "1" / "cells.csv"], calibration=lab.donor())
    assert not calibrations.stored()
