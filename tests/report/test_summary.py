import dataclasses

import msgspec
import numpy as np

from lidhm.report import analysis, summary
from lidhm.report.summary import COLUMNS, Summary


def test_every_form_of_a_result_gives_the_summarys_figures(results):
    for result in results.values():
        brief, record = Summary.of(result), summary.as_dict(result)
        assert msgspec.json.decode(msgspec.json.encode(brief), type=Summary) == brief
        assert (
            msgspec.convert(record | {"calibration": brief.calibration, "paper": brief.paper}, Summary)
            == brief
        )
        assert tuple(brief.columns()) == COLUMNS
        page = analysis.as_html(result).replace("&lt;", "<").replace("&#39;", "'")
        for words in brief.words().values():
            assert words in summary.as_text(result) and words in page


def test_what_was_not_detected_leads_with_its_upper_bound(results):
    result = dataclasses.replace(results["not_detected"], parasitemia_pct=0.0, ci95_pct=(0.0, 0.1234))
    assert "< 0.13% (95% interval 0% to 0.13%)" in summary.as_text(result)


def test_a_result_says_how_many_cells_a_person_confirmed(results):
    cells = results["detected"].cells.copy()
    cells["verdict"][np.flatnonzero(cells["label"] == "infected")[:3]] = "infected", "infected", "uninfected"
    reviewed = dataclasses.replace(results["detected"], cells=cells)
    assert (
        summary.as_dict(reviewed)["cells_confirmed"] == Summary.of(reviewed).columns()["cells_confirmed"] == 2
    )
    assert "Confirmed by a person 2 (1 rejected)" in " ".join(summary.as_text(reviewed).split())
    assert "Confirmed" not in summary.as_text(results["detected"])
