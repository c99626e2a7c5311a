"""Results, reviews, the history and calibrations, in Chromium, on a touch screen of 800 × 480."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from lidhm.calibration import store as calibrations
from lidhm.core.progress import silent
from lidhm.station import donors
from lidhm.station.intake import Order
from tests.web.screen import LANDSCAPE, PORTRAIT, assert_warnings_in_view, browser, open_screen, page, touch  # noqa: F401
from tests.web.service import serving, settle_in

# ruff: noqa: F811


@pytest.fixture
def show(page, address):
    return lambda path, on=page: on.goto(f"{address}?kiosk#/{path}")


@pytest.fixture
def calibrated(home):
    donors.put_in_use(calibrations.store(replace(calibrations.built_in(), name="lot")))


def load(page, slide):
    page.get_by_role("button", name="Simulated slide").tap()
    touch(page, slide.capitalize())
    expect(page.get_by_role("button", name=f"Simulated slide: {slide}")).to_be_visible()


def judge(page, index, action):
    page.locator(".gallery figure").nth(index).get_by_label(action).tap()


def copy(api, source, number, created=None, **entry):
    """A further row of the history, without the cost of a capture."""
    index = api.station.records.index
    record = index.get(source)
    record = replace(
        record, number=number, created=created or record.created, entry=replace(record.entry, **entry)
    )
    index.put((record, ""))
    api.station.records.touch()


def test_calibrate_capture_review_and_find_both_after_a_restart(page, tmp_path):
    home = settle_in(tmp_path / "home", 1024)
    heading, verdict = page.locator("h1"), page.locator(".verdict")
    with serving(home) as (process, address):
        page.goto(address)
        touch(page, "Calibrate", "link")
        touch(page, "New calibration")
        touch(page, "Lot or donor")
        for key in "LOT7":
            page.locator(".keys").get_by_role("button", name=key, exact=True).tap()
        touch(page, "Done")
        touch(page, "Capture")
        touch(page, "Save calibration")
        touch(page, "OK")
        expect(page.locator(".row", has_text="LOT7")).to_contain_text("In use")

        touch(page, "Capture", "link")
        load(page, "infected")
        page.keyboard.type("<i>P-1\n")  # as a barcode reader does
        touch(page, "Capture")
        expect(verdict.locator("h2")).to_have_text("Late-stage parasites detected")
        expect(heading).to_have_text("<i>P-1")
        expect(verdict).to_contain_text("Simulated")
        expect(verdict).to_contain_text("LOT7")

        touch(page, "Review")
        for index, action in enumerate(("Confirm", "Reject", "Reject")):
            judge(page, index, action)
        expect(page.locator(".tally")).to_contain_text("1 confirmed · 2 rejected")
        touch(page, "Done")
        expect(verdict).to_contain_text("Before review")
        touch(page, "Report")
        expect(page.frame_locator("iframe").locator("header")).to_contain_text("<i>P-1")

        touch(page, "Capture", "link")
        load(page, "healthy")
        with page.expect_response(lambda response: "P-2" in (response.request.post_data or "")):
            page.keyboard.type("P-2\n")
        page.request.post(f"{address}api/simulator", data={"press": True})
        expect(verdict.locator("h2")).to_have_text("No late-stage parasites detected")
        expect(heading).to_have_text("P-2")
        process.kill()
        expect(page.get_by_text("Reconnecting")).to_be_visible()

    with serving(home, "--port", str(urlsplit(address).port)):
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        touch(page, "History", "link")
        page.get_by_role("searchbox").fill("p-")
        expect(page.locator(".row .pill")).to_have_text(["Not detected", "Detected"])
        page.locator(".row", has_text="reviewed").tap()
        touch(page, "Review")
        judge(page, 3, "Reject")
        expect(page.locator(".tally")).to_contain_text("1 confirmed · 3 rejected")
        touch(page, "Done")
        touch(page, "More")
        touch(page, "Delete")
        expect(page.locator("dialog h2")).to_have_text("Delete <i>P-1?")
        touch(page, "Delete")
        expect(page.locator(".row .pill")).to_have_text(["Not detected"])


def test_fields_that_gave_no_cells_are_said_in_view_and_can_be_taken_out(
    page, api, show, hologram, calibrated
):
    api.wait(api.upload(hologram, sample_id="A", operator="Ama"))
    api.wait(api.upload(hologram, add_to=1))
    show("records/1")
    assert_warnings_in_view(page, "shows the same field")
    api.capture("blank", add_to=1)
    api.capture("crowded", add_to=1)
    expect(page.locator(".facts")).to_contain_text("in 1 of 4 fields")
    for viewport in (PORTRAIT, LANDSCAPE):
        page.set_viewport_size(viewport)
        assert_warnings_in_view(page, "shows the same field", "Field 3 was left out", "Dilute")
    expect(page.get_by_text("in 1 of 4 fields")).to_be_in_viewport(ratio=1)
    expect(page.locator(".viewer .slide")).to_have_text("Field 1")

    touch(page, "More")
    touch(page, "Fields, corrections")
    page.locator(".row", has_text="Field 2").get_by_role("button").tap()
    touch(page, "Take it out")
    page.get_by_label("Your name").fill("Kofi")
    touch(page, "Done")
    expect(page.locator(".facts")).to_contain_text("in 1 of 3 fields")

    show("records/1/details")
    touch(page, "Sample ID")
    page.keyboard.type("B\n")
    expect(page.locator(".changes li").first).to_contain_text(
        re.compile("KofiCorrected the sample ID from “A” to “B”")
    )
    page.locator("a.row", has_text="Replaced").last.tap()
    expect(page.frame_locator("iframe").locator("#since")).to_contain_text("A later analysis has replaced")


def test_what_the_camera_noticed_and_why_a_result_is_withheld_are_in_view_in_the_screens_words(
    page, api, show
):
    number, request = api.station.take(Order(), silent)
    (field,) = api.station.records.index.get(number).fields
    noticed = replace(field, label=replace(field.label, notes=("The blank frame is out of date.",)))
    api.station.records.change(number, lambda record: replace(record, fields=(noticed,)))
    api.station.analyse(number, request, silent)
    api.capture("crowded")
    for path, warning in ("records/1", "blank frame is out of date"), ("records/2", ""):
        show(path)
        expect(page.locator("h1")).to_have_text(f"Record {path[-1]}")
        assert_warnings_in_view(page, warning)
        expect(page.locator("main")).not_to_contain_text(re.compile(r"lidhm [a-z]+\b\)|--[a-z]"))


def test_two_screens_agree_and_neither_goes_stale(page, open_screen, api, show):
    show("history")
    expect(page.get_by_text("No records yet")).to_be_visible()
    api.send("POST", "simulator", {"slide": "infected"})
    number, request = api.station.take(Order(), silent)
    expect(page.locator(".row .pill")).to_have_text("Analysing")
    api.station.analyse(number, request, silent)
    expect(page.locator(".row .pill")).to_have_text("Detected")

    laptop = open_screen()
    for screen in (page, laptop):
        show("records/1/cells", screen)
    judge(page, 0, "Confirm")
    judge(laptop, 1, "Reject")
    for screen in (page, laptop):
        expect(screen.locator(".tally")).to_contain_text("1 confirmed · 1 rejected")
        expect(screen.locator(".tally b")).to_have_text(api.done(1)["reviewed"]["words"]["parasitemia"])
        expect(screen.locator(".gallery figure").first).to_have_class("confirmed")
    api.send("DELETE", "records/1")
    expect(page.get_by_text("This record has been deleted")).to_be_visible()


def test_a_flagged_cell_shows_its_evidence_on_the_screen_and_in_the_report(page, api, show):
    api.capture("infected")
    show("records/1/cells")
    panel = page.locator(".evidence")
    painted = "canvas => new Set(canvas.getContext('2d').getImageData(0, 0, 128, 128).data).size"
    for index in (0, 2):
        page.locator(".gallery canvas").nth(index).tap()
        mass_pg = api.get("records/1/evidence")["cells"][index][3]
        expect(panel.locator("figure").first).to_contain_text(re.compile(f"Probability .*%{mass_pg:.1f} pg"))
    expect(panel.locator("canvas")).to_have_count(3)
    for canvas in panel.locator("canvas").all():
        expect(canvas).to_be_in_viewport(ratio=0.99)
        assert canvas.evaluate(painted) > 20
    show("records/1/report")
    expect(page.frame_locator("iframe").locator("#about-cell")).to_contain_text("probability")


def test_search_by_touch_and_by_scan_keeps_its_place_and_an_empty_export_says_so(open_screen, api, address):
    api.capture(sample_id="José")
    for number in range(2, 70):
        copy(api, 1, number, "2026-12-31T12:00:00+00:00", sample_id=f"S{number}")
    page = open_screen()
    page.goto(f"{address}#/history")
    rows = page.locator("a.row")
    page.get_by_role("searchbox").tap()
    for key in "JOSE":
        page.locator(".keys").get_by_role("button", name=key, exact=True).tap()
    touch(page, "Done")
    expect(rows.locator(".grow b")).to_have_text(["José"])
    shown = re.search(r"\d+ \w+ \d{4}", rows.locator(".grow small").inner_text())[0]
    for typed, found in ("Record 32", "S32"), (shown, "José"), ("12", "S12"):
        page.keyboard.type(f"{typed}\n")
        expect(rows.locator(".grow b")).to_have_text([found])

    page.keyboard.type("s\n")
    expect(rows).to_have_count(50)
    touch(page, "Show older")
    page.locator("a.row", has_text="José").tap()
    touch(page, "Back", "link")
    expect(page.locator("a.row", has_text="José")).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_have_value("s")

    touch(page, "Export")
    touch(page, "Cell labels")
    assert_warnings_in_view(page, "no reviewed sample")


def test_the_plot_gives_each_points_numbers_by_touch(page, api, show):
    first = api.capture("infected", sample_id="Cq-1")
    copy(api, 1, 2, (datetime.now(UTC) + timedelta(hours=48)).isoformat(), sample_id="CQ-1")
    show("records/2/trend")
    expect(page.locator(".tally")).to_contain_text("Record 2")
    expect(page.locator(".trend")).to_contain_text("Multiplies 1.0 times")
    box = page.locator(".chart .reach").first.bounding_box()
    assert min(box["width"], box["height"]) >= 44
    page.touchscreen.tap(box["x"] + 4, box["y"] + 4)
    words = first["automatic"]["words"]
    expect(page.locator(".tally")).to_contain_text(f"{words['parasitemia']}{words['interval']}Record 1")
    touch(page, "Open")
    expect(page.locator("#heading")).to_contain_text("Record 1")


def test_a_donors_state_is_plain_and_a_calibration_is_renamed_and_retired(page, api, show, home, monkeypatch):
    for module in ("calibration.donor", "web.screen_routes"):
        monkeypatch.setattr(f"lidhm.{module}.LEAST_DONOR_CELLS", 200)
    api.capture("crowded", kind="donor")
    show("donors/1")
    assert_warnings_in_view(page, "Dilute")
    expect(page.locator(".warnings .reason")).to_have_count(1)
    expect(page.locator(".donor progress, button:has-text('Save')")).to_have_count(0)

    api.send("POST", "simulator", {"slide": "healthy"})
    show("donors/new")
    expect(page.get_by_text("Lot or donor")).to_be_visible()
    page.keyboard.type("lot\n")
    touch(page, "Capture")
    expect(page.locator("h1")).to_have_text("Donor: lot")
    api.capture("blank", add_to=2)
    api.capture("healthy", add_to=2)
    expect(page.locator(".donor")).to_contain_text("2 of 3 fields")
    assert_warnings_in_view(page, "was left out")
    touch(page, "Save calibration")
    touch(page, "OK")
    show("donors/2")
    expect(page.locator(".donor")).to_contain_text("Saved as lot, in use")
    expect(page.get_by_role("button", name="Save calibration")).to_have_count(0)

    show("calibrate")
    touch(page, "More for lot")
    touch(page, "Rename")
    page.keyboard.type("lot-7\n")
    expect(page.locator(".row")).to_have_text([re.compile("lot-7.*In use")])
    whole = (path := home / "calibrations/lot-7.json").read_bytes()
    path.write_bytes(whole[:99])
    api.station.records.touch()
    assert_warnings_in_view(page, "lot-7, is missing or damaged")
    expect(page.locator(".row .pill")).to_have_text("Damaged")
    path.write_bytes(whole)
    api.station.records.touch()
    touch(page, "More for lot-7")
    touch(page, "Retire")
    touch(page, "Retire")
    expect(page.get_by_text("No donor yet")).to_be_visible()
