"""Capture a sample on the kiosk that run.sh has started, and save its report to the USB drive."""

import socket
import sys
import time

from playwright.sync_api import expect, sync_playwright

PORT, PATIENCE_S = 9222, 300


def wait_for(answer):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (found := answer()):
        assert time.monotonic() < deadline_s, "The kiosk did not start."
        time.sleep(0.5)
    return found


def listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def touch(name):
    page.get_by_role("button", name=name).last.click()


wait_for(listening)
expect.set_options(timeout=1000 * PATIENCE_S)
with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{PORT}", timeout=1000 * PATIENCE_S)
    (context,) = browser.contexts
    page = context.pages[0] if context.pages else context.wait_for_event("page")
    page.set_default_timeout(1000 * PATIENCE_S)
    expect(page.get_by_alt_text("Live view")).to_be_visible()
    assert page.evaluate("innerWidth === screen.width && innerHeight === screen.height"), (
        "It is not full screen."
    )
    drives = page.evaluate("fetch('/api/drives').then((answer) => answer.json())")
    assert [drive["name"] for drive in drives] == ["usb-sda1"], drives

    touch("Simulated slide")
    touch("Infected")
    expect(page.get_by_text("Simulated slide: infected")).to_be_visible()
    page.keyboard.type("P-17\n")
    touch("Capture")
    touch("Report")
    touch("Save PDF to USB")
    message = page.get_by_role("alert").text_content()
    page.screenshot(path=sys.argv[1])
    assert "can be unplugged" in message, message
    print(message)
