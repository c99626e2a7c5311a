import csv
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

from lidhm.report import analysis

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
FIGURES = {f"{name}.svg" for name in ("stages", "cells", "correlations", "densities", "scatter")}


def written(result, folder):
    analysis.write(result, folder, figures=True)
    return {path.name: path for path in folder.glob("figures/*")}


def words(path):
    return " | ".join(
        text.text or "" for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    )


def rows(path, **wanted):
    table = csv.DictReader(path.read_text().splitlines())
    return [row for row in table if wanted.items() <= row.items()]


def test_paper_method_gets_its_five_tables_and_figures(results, tmp_path):
    result = results["paper"]
    files = written(result, tmp_path)
    assert set(files) >= FIGURES
    assert [len(rows(files[name])) for name in sorted(files) if name.startswith("table")] == [
        14,
        56,
        14,
        8,
        8,
    ]
    chosen = {"band": "1/e2", "anchor": "phase_rad"}
    [table_4], [table_5] = (
        rows(files[name], **chosen) for name in ("table-4-features-based.csv", "table-5-comparison.csv")
    )
    [table_3] = rows(files["table-3-feature-specific.csv"], band="1/e2", feature="phase_rad")
    assert int(table_4["infected"]) == int(table_5["features_based_infected"]) == result.cells_flagged
    assert int(table_3["total"]) + int(table_3["noise"]) == int(table_4["total"]) == result.cells_counted
    assert int(table_5["fewer_uninfected"]) == int(table_3["uninfected"]) - int(table_4["uninfected"])

    assert np.array_equal(tifffile.imread(files["labels.tif"]), result.fields[0].picture.label_mask())
    assert words(files["stages.svg"]).count("50 µm") == 6
    assert "Healthy donor" in words(files["densities.svg"])
    assert all("Simulated" in words(files[name]) for name in FIGURES)


def test_pooled_sample_gets_a_mask_for_each_usable_field(results, tmp_path):
    files = written(results["pooled"], tmp_path)
    assert set(files) == FIGURES | {
        "labels-2.tif",
        "labels-3.tif",
        "chosen-cells.csv",
        "features-by-label.csv",
    }
    assert "Score" in words(files["densities.svg"])
    [flagged] = rows(files["features-by-label.csv"], label="infected", feature="phase_rad")
    assert (flagged["cells"], flagged["mean"]) == (str(results["pooled"].cells_flagged), "3")


@pytest.mark.parametrize(("kind", "names"), [("invalid", set()), ("empty", {"labels.tif", "stages.svg"})])
def test_no_figure_is_drawn_from_nothing(results, tmp_path, kind, names):
    assert set(written(results[kind], tmp_path)) == names
