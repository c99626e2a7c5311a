"""Capture, Device, dialogs, typing and the network, as a new user meets them on the touch screen."""

import ast
import re
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lidhm.calibration import store
from lidhm.instrument import device
from lidhm.instrument.parts import BUSY
from tests.instrument.timedated import Timedated
from tests.web.screen import (  # noqa: F401
    OUT_OF_VIEW,
    PORTRAIT,
    assert_warnings_in_view,
    browser,
    open_screen,
    page,
    touch,
)
from tests.web.service import until

# ruff: noqa: F811


@pytest.fixture
def kiosk(page, address):
    page.goto(f"{address}?kiosk")
    expect(page.locator("button.capture")).to_be_visible()
    return page


@pytest.fixture
def drives(monkeypatch):
    monkeypatch.setattr(device, "usb_drives", lambda: list(plugged_in))
    plugged_in = []
    return plugged_in


def field(page, label):
    return page.locator(".field", has_text=label)


def tile(page, name):
    return page.locator(".tiles > *", has=page.get_by_text(name, exact=True))


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press_once_armed(api, station, sample_id):
    until(lambda: station._button[0].sample_id == sample_id)
    api.send("POST", "simulator", {"press": True})


def test_a_doubtful_frame_gives_no_number(kiosk, api):
    api.send("POST", "simulator", {"fault": "moving"})
    kiosk.keyboard.type("P-1\n")
    touch(kiosk, "Capture")
    assert_warnings_in_view(kiosk, "The cells were moving")
    touch(kiosk, "OK")
    expect(field(kiosk, "Sample ID")).to_contain_text("P-1")
    assert api.get("records")["records"] == []


def test_the_live_view_and_device_show_the_state_now(kiosk, api):
    expect(kiosk.locator(".hints")).to_contain_text("Good light")
    api.send("POST", "simulator", {"fault": "stray_light"})
    assert_warnings_in_view(kiosk, "Stray light: close the lid")
    for fault, words in (("no_camera", "No camera was found"), ("led_dead", "No light reaches")):
        with kiosk.expect_request("**/api/preview"):
            touch(kiosk, "Capture", "link")
        touch(kiosk, "History", "link")
        api.send("POST", "simulator", {"fault": fault})
        touch(kiosk, "Device", "link")
        expect(tile(kiosk, "Camera").locator("b")).not_to_have_text("Checking…")
        assert tile(kiosk, "Camera").locator("b").text_content() == "Not ready"
        assert_warnings_in_view(kiosk, words)

    api.run("captures")  # which ends the fault
    api.send("POST", "simulator", {"slide": "blank"})
    expect(tile(kiosk, "Blank frame")).to_contain_text("None yet")
    touch(kiosk, "Blank frame")
    touch(kiosk, "Take it")
    touch(kiosk, "OK")
    expect(tile(kiosk, "Blank frame")).to_contain_text("Taken")


def test_every_warning_is_in_view_however_many_there_are(open_screen, address, station, monkeypatch):
    monkeypatch.setattr("lidhm.station.donors.in_use", lambda *_, **__: "LOT-1")
    (store.folder()).mkdir()
    (store.folder() / "LOT-1.json").write_text("{")
    station.notices.extend(
        f"Notice {n} names its cause. {'It goes on to give advice. ' * 4}" for n in range(3)
    )
    for screen in (open_screen(), open_screen(PORTRAIT)):
        for path in ("capture", "device"):
            screen.goto(f"{address}?kiosk#/{path}")
            assert_warnings_in_view(screen, "LOT-1 is missing or damaged", "Notice 0", "Notice 2")
            expect(screen.locator("main button:visible").last).to_be_in_viewport(ratio=0.99)
        expect(tile(screen, "Calibration")).to_contain_text("LOT-1Cannot be read")
    station.notices.extend(f"Notice {n}." for n in range(3, 30))
    assert_warnings_in_view(screen, "Notice 3")
    touch(screen, "Read all 31")
    expect(screen.locator("dialog")).to_contain_text("Notice 29")


def test_warnings_fit_before_they_are_first_painted(kiosk):
    show_many = f"""async () => {{
      const {{ warnings }} = await import("/static/parts/notices.js");
      const block = warnings([...Array(40).keys()].map((n) => `Notice ${{n}}.`));
      document.querySelector("main").replaceChildren(block);
      return [({OUT_OF_VIEW})(), block.lastChild.textContent];
    }}"""
    assert kiosk.evaluate(show_many) == [[], "Read all 40"]


def test_capture_uses_the_calibration_that_it_names(kiosk, monkeypatch):
    monkeypatch.setattr("lidhm.station.donors.in_use", lambda *_, **__: "chosen-on-a-laptop")
    expect(field(kiosk, "Calibration")).to_contain_text("chosen-on-a-laptop")
    kiosk.route("**/api/status*", lambda route: route.abort())  # so it never hears of the next change
    monkeypatch.setattr("lidhm.station.donors.in_use", lambda *_, **__: "chosen-later")
    with kiosk.expect_request("**/api/captures") as sent:
        touch(kiosk, "Capture")
    assert sent.value.post_data_json["calibration"] == "chosen-on-a-laptop"


def test_no_tap_falls_through_a_dialog(kiosk, api):
    box = kiosk.locator("button.capture").bounding_box()
    touch(kiosk, "Simulated slide")
    expect(kiosk.locator(".shielded")).to_have_count(0)
    kiosk.touchscreen.tap(box["x"] + box["width"] - 10, box["y"] + box["height"] / 2)
    expect(kiosk.locator("dialog")).to_have_count(0)

    kiosk.evaluate("import('/static/parts/dialogs.js').then(({ tell }) => void tell('A', 'message'))")
    ok = kiosk.get_by_role("button", name="OK")
    ok.tap(trial=True)
    x, y = middle(ok)
    assert box["x"] < x < box["x"] + box["width"] and box["y"] < y < box["y"] + box["height"]
    kiosk.clock.install()  # so that a slow computer cannot part the two taps
    kiosk.clock.pause_at(datetime.now(UTC).timestamp() + 5)
    kiosk.touchscreen.tap(x, y)
    kiosk.touchscreen.tap(x, y)
    assert kiosk.locator("dialog").count() == 0 and api.get("status")["job"] is None
    kiosk.clock.resume()
    with kiosk.expect_request("**/api/captures"):
        touch(kiosk, "Capture")


def test_typing_is_never_lost(kiosk, open_screen, address, api, station):
    touch(kiosk, "Operator")
    kiosk.keyboard.type("Zoë\n")
    touch(kiosk, "Sample ID")
    for key in "P1":
        kiosk.locator(".keys").get_by_role("button", name=key, exact=True).tap()
    kiosk.touchscreen.tap(400, 477)  # just below the keys
    touch(kiosk, "Done")
    touch(kiosk, "Calibration")
    touch(kiosk, "Calibrate")
    touch(kiosk, "Capture", "link")
    expect(field(kiosk, "Sample ID")).to_contain_text("P1")
    kiosk.keyboard.type("slip")
    touch(kiosk, "Cancel")
    expect(field(kiosk, "Sample ID")).to_contain_text("P1")

    kiosk.keyboard.type("P2")  # and no Enter
    press_once_armed(api, station, "P2")
    expect(kiosk.locator("h1")).to_have_text("P2")
    assert api.get("records/1")["operator"] == "Zoë"
    until(lambda: station._button[0].sample_id == "")
    expect(kiosk.locator("dialog")).to_have_count(0)
    kiosk.keyboard.type("P3\n")  # on the result
    expect(field(kiosk, "Sample ID")).to_contain_text("P3")

    restarted, laptop = open_screen(), open_screen()
    restarted.goto(f"{address}?kiosk")
    laptop.goto(address)
    expect(field(restarted, "Operator")).to_contain_text("Zoë")
    expect(field(laptop, "Operator")).to_contain_text("Optional")


def test_a_laptop_on_a_tunnel_does_not_steer_the_button(kiosk, open_screen, address, api, station):
    kiosk.keyboard.type("HERE\n")
    laptop, armed = open_screen(), []
    laptop.on("request", lambda sent: sent.url.endswith("/button") and armed.append(sent))
    laptop.goto(address)
    expect(laptop.get_by_role("button", name="Upload a hologram")).to_be_visible()
    laptop.keyboard.type("THERE\n")
    press_once_armed(api, station, "HERE")
    expect(kiosk.locator("h1")).to_have_text("HERE")
    expect(field(laptop, "Sample ID")).to_contain_text("THERE")
    assert armed == []


def test_a_cut_network_neither_fails_nor_repeats_a_capture(kiosk, api, station):
    held = threading.Event()
    station.camera.glance(held.wait, 0)
    kiosk.route(
        "**/api/captures", lambda route: (route.fetch(), route.abort()), times=1
    )  # the answer is lost
    try:
        touch(kiosk, "Capture")
        expect(kiosk.get_by_role("button", name="Cancel")).to_be_enabled()
        kiosk.context.set_offline(True)
        expect(kiosk.locator("dialog")).to_contain_text("Reconnecting")
    finally:
        held.set()
    kiosk.context.set_offline(False)
    expect(kiosk.locator("h1")).to_have_text("Record 1")
    expect(kiosk.locator("dialog")).to_have_count(0)
    assert len(api.get("records")["records"]) == 1


def test_a_refused_export_says_why(page, address):
    page.goto(f"{address}#/history")
    touch(page, "Export")
    touch(page, "labels")
    assert_warnings_in_view(page, "no reviewed sample")


def test_the_kiosk_reads_and_saves_through_a_usb_drive(kiosk, api, drives, hologram, tmp_path):
    drive = device.Drive("LAB #1", tmp_path / "stick", 10**9)
    (drive.path / "day 1").mkdir(parents=True)
    for path in (hologram, hologram.with_suffix(".json")):
        path.rename(drive.path / "day 1" / path.name)
    kiosk.keyboard.type("Zoë-1\n")
    touch(kiosk, "from USB")
    expect(kiosk.locator("dialog")).to_contain_text("Plug in a USB drive")
    drives.append(drive)
    expect(kiosk.locator("dialog")).to_contain_text("no hologram in this folder")
    touch(kiosk, "day 1")
    expect(kiosk.locator("dialog")).to_contain_text("blood.png")
    touch(kiosk, "blood.png")
    expect(kiosk.locator("h1")).to_have_text("Zoë-1")
    assert api.done(1)["simulated"], "the sidecar came with it"

    touch(kiosk, "Report")
    expect(kiosk.get_by_role("button", name="Save PDF to USB")).to_be_visible()
    assert kiosk.get_by_role("button", name="Print").count() == 0
    touch(kiosk, "Save PDF to USB")
    expect(kiosk.locator("dialog")).to_contain_text("The drive can be unplugged")
    (pdf,) = drive.path.glob("lidhm-exports/*")
    assert pdf.suffix == ".pdf" and pdf.read_bytes().startswith(b"%PDF")


def test_the_rig_check_is_offered_on_device(page, address, api):
    assert api.send("GET", "device/rig-check").status_code == 404
    api.send("POST", "simulator", {"slide": "blank"})
    page.goto(f"{address}?kiosk#/device")
    touch(page, "Check the rig")
    touch(page, "Check it")
    assert_warnings_in_view(page, "Fix this first: hologram")
    expect(page.locator(".reading").first).to_contain_text("PoorHologram")
    assert api.get("records")["records"] == []


def test_the_clock_is_asked_for_after_a_boot_that_lost_it(page, address, api, monkeypatch, tmp_path):
    pi = Timedated(monkeypatch, tmp_path / "root")
    page.goto(f"{address}?kiosk")
    expect(page.locator("dialog")).to_contain_text("Check the date and time")
    touch(page, "Not now")
    assert_warnings_in_view(page, "The clock is not set")
    touch(page, "Date and time")
    for choice in ("Time zone", "Africa", "Nairobi", "Year: later", "Set clock"):
        expect(page.locator("dialog").last).to_contain_text(choice.partition(":")[0])
        touch(page, choice)
    expect(page.locator(".reason")).to_have_count(0)
    assert api.get("status")["zone"] == "Africa/Nairobi"
    assert abs((pi.time - datetime.now(UTC)).total_seconds() / 86_400 - 365.5) < 0.51


def test_no_message_sends_a_technician_to_a_terminal(kiosk, api):
    api.send("POST", "simulator", {"fault": "busy"})
    assert_warnings_in_view(kiosk, "in use by another program")
    assert "systemctl" in BUSY and "systemctl" not in kiosk.locator("main").text_content()

    terminal = re.compile(
        r"\bsudo\b|systemctl|install\.sh|[ (]--[a-z]|lidhm (calibrat|analyze|smear|doctor|train)"
    )
    advice = [
        f"The cause. {message}" for message in _messages() if " " in message and terminal.search(message)
    ]
    whole = {
        "There is none. Use a donor (lidhm calibrate).": "There is none. Use a donor.",
        "It is red. Give --wavelength-nm.": "It is red. State wavelength_nm in the hologram's JSON sidecar.",
        "/var/lib/a.png is large: use lidhm analyze.": "a.png is large. That needs lidhm on a computer.",
        "Give the mass with --mch-pg.": "Give the mass. That needs lidhm on a computer.",
        "Sample A--b of 1/2/2027 has 9 cells/mm².": "Sample A--b of 1/2/2027 has 9 cells/mm².",
    }
    shown = kiosk.evaluate(
        "async (texts) => texts.map((await import('/static/parts/advice.js')).plain)", [*whole, *advice]
    )
    assert len(advice) > 8 and shown[: len(whole)] == list(whole.values())
    assert [text for text in shown if terminal.search(text)] == []


def _messages():
    """Every text in the packages whose words can reach the screen."""
    source = Path(__file__).parents[2] / "lidhm"
    for package in (
        "calibration",
        "cells",
        "diagnosis",
        "files",
        "instrument",
        "optics",
        "rig",
        "station",
        "web",
    ):
        for path in sorted(set(source.glob(f"{package}/*.py")) - {source / "instrument/doctor.py"}):
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            parts = {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
            parts |= {id(node.value) for node in nodes if isinstance(node, ast.Expr)}  # docstrings
            for node in (node for node in nodes if id(node) not in parts):
                if isinstance(node, ast.JoinedStr):
                    yield "".join(
                        part.value if isinstance(part, ast.Constant) else "X" for part in node.values
                    )
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield node.value
