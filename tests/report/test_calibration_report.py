import pytest
from msgspec.structs import replace

from lidhm.core.quality import Check
from lidhm.report.calibration import as_html, as_text


@pytest.mark.parametrize("show", [as_text, as_html])
def test_accepted_donor(calibration, show):
    for phrase in ("Donor accepted", "monday", "2,300", "29.8 pg", "525 nm", "2026-03-02 09:30", "simulated"):
        assert phrase in show(calibration)


@pytest.mark.parametrize("show", [as_text, as_html])
def test_refused_donor_says_why_and_what_it_still_serves(calibration, show):
    refused = replace(calibration, checks=(Check("Cells", False, "90", "2,000", "Add more frames."),))
    for phrase in ("Donor refused", "Add more frames.", "--method paper"):
        assert phrase in show(refused)
    assert "--method paper" not in show(replace(refused, paper=None))
