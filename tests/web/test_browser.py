"""A technician's day, in Chromium, on a touch screen of 800 × 480."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.service import serving, settle_in

WAIT_MS = 60_000


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser test needs chromium on PATH.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 800, "height": 480}, has_touch=True)
        page.set_default_timeout(WAIT_MS)
        expect.set_options(timeout=WAIT_MS)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        page.on(
            "request",
            lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or errors.append(sent.url),
        )
        yield page
        assert errors == []


def touch(page, name, role="button"):
    in_front = page.locator("dialog, body:not(:has(dialog))")
    in_front.get_by_role(role, name=name).first.tap()


def load(page, slide):
    page.get_by_role("button", name="Simulated slide").tap()
    touch(page, slide.capitalize())
    expect(page.get_by_role("button", name=f"Simulated slide: {slide}")).to_be_visible()


def test_calibrate_capture_review_and_find_both_after_a_restart(page, tmp_path):
    home = settle_in(tmp_path / "home", 1024)
    heading, verdict = page.locator("h1"), page.locator(".verdict")
    with serving(home) as (process, address):
        page.goto(address)
        expect(page.get_by_alt_text("Live view")).to_be_visible()
        touch(page, "Calibrate", "link")
        touch(page, "New calibration")
        touch(page, "Lot or donor")
        for key in "LOT7":
            page.locator(".keys").get_by_role("button", name=key, exact=True).tap()
        touch(page, "Done")
        for fields in ("1 field", "2 fields"):
            touch(page, "Capture")
            expect(page.locator(".donor")).to_contain_text(fields)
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
            page.locator(".gallery figure").nth(index).get_by_label(action).tap()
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
        page.locator(".gallery figure").nth(3).get_by_label("Reject").tap()
        expect(page.locator(".tally")).to_contain_text("1 confirmed · 3 rejected")
        touch(page, "Done")
        touch(page, "More")
        touch(page, "over time")
        page.locator(".chart circle").tap()
        touch(page, "More")
        touch(page, "Delete")
        expect(page.locator("dialog h2")).to_have_text("Delete <i>P-1?")
        touch(page, "Delete")
        expect(page.locator(".row .pill")).to_have_text(["Not detected"])
        touch(page, "Device", "link")
        expect(page.locator(".tiles")).to_contain_text("Simulated camera")
