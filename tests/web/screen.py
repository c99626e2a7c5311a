"""Driving the screen in Chromium. A test module imports the fixtures `browser`, `open_screen` and `page`."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

WAIT_MS = 60_000
LANDSCAPE, PORTRAIT = {"width": 800, "height": 480}, {"width": 720, "height": 1280}

OUT_OF_VIEW = """() => [...document.querySelectorAll(".reason, [role=alert], .hints p, .warnings button")]
  .filter((warning) => {
    const box = warning.getBoundingClientRect();
    const frames = [{ left: 0, top: 0, right: innerWidth, bottom: innerHeight }];
    for (let around = warning.parentElement; around; around = around.parentElement) {
      if (getComputedStyle(around).overflow !== "visible") frames.push(around.getBoundingClientRect());
    }
    const inside = (frame) => box.left > frame.left - 1 && box.top > frame.top - 1
      && box.right < frame.right + 1 && box.bottom < frame.bottom + 1;
    return !box.height || warning.scrollHeight > warning.clientHeight + 1 || !frames.every(inside);
  }).map((warning) => warning.textContent)"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on PATH.")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def open_screen(browser):
    """Opens touch screens that share nothing. A script error or a request to another host fails the test."""
    pages, errors = [], []

    def open_screen(viewport=LANDSCAPE, **options):
        pages.append(page := browser.new_page(viewport=viewport, has_touch=True, **options))
        page.set_default_timeout(WAIT_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        ours = ("http://127.0.0.1:", "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(ours) or errors.append(sent.url))
        return page

    yield open_screen
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def page(open_screen):
    return open_screen()


def touch(page, name, role="button", **options):
    in_front = page.locator("dialog, body:not(:has(dialog))").last
    in_front.get_by_role(role, name=name, **options).first.tap()


def assert_warnings_in_view(page, *texts):
    """Each of `texts` is in a warning, and no warning is cut off or needs scrolling."""
    for text in texts:
        expect(page.locator(".reason, [role=alert], .hints p", has_text=text).first).to_be_visible()
    frame = "await new Promise(requestAnimationFrame);"
    assert page.evaluate(f"async () => {{ {frame * 3} return ({OUT_OF_VIEW})(); }}") == []
