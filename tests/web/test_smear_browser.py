"""A stained smear on the screen, in Chromium."""

import shutil

from playwright.sync_api import expect

from lidhm.instrument import device
from tests.web.screen import assert_warnings_in_view, browser, open_screen, page, touch  # noqa: F401
from tests.web.service import until
from tests.web.smears import photos, read_once  # noqa: F401

# ruff: noqa: F811

_DRAWN = """() => { const canvas = document.querySelector(".specimen canvas");
  return canvas?.width && canvas.getContext("2d").getImageData(9, 9, 1, 1).data[3] }"""


def verdicts(api):
    return [(cell["infected"], cell["kind"]) for cell in api.get("records/1/cells")]


def test_upload_and_review_by_key_and_tap(page, address, api, photos, monkeypatch):
    limit_bytes = photos.light.path.stat().st_size * 3 // 2  # so that each photograph goes by itself
    monkeypatch.setattr("lidhm.web.screen_routes.UPLOAD_LIMIT_BYTES", limit_bytes)
    page.goto(address)
    page.locator("input[type=file]").set_input_files(photos.light.path)  # as if it were a hologram
    expect(page.locator("dialog.message")).to_contain_text("Choose New smear in History.")
    page.keyboard.press("Escape")
    touch(page, "History", "link")
    touch(page, "New smear")
    touch(page, "Red-cell count")
    page.keyboard.type("4,5\n")
    page.locator("input[type=file]").set_input_files([photos.light.path, photos.blurred.path])
    expect(page.locator(".verdict h2")).to_have_text("Result withheld")
    assert_warnings_in_view(page, "blurred.png was left out")
    assert (api.done(1)["fields"], api.done(1)["red_cells_per_ul"]) == (2, 4.5e6)

    touch(page, "Review 2 cells")
    expect(page.locator(".gallery h2")).to_have_text("Below the flag threshold")
    for key, tally in (
        ("y", "1 confirmed · 0"),
        ("d", "1 rejected"),
        ("S", "2 confirmed"),
        ("u", "1 confirmed"),
    ):
        page.wait_for_function(_DRAWN)
        page.keyboard.press(key)
        expect(page.locator(".tally")).to_contain_text(tally)
    assert verdicts(api) == [(True, "ring"), (False, "debris")]
    page.keyboard.press("ArrowLeft")
    touch(page, "Gametocyte")
    until(lambda: verdicts(api) == [(True, "ring"), (True, "gametocyte")])
    touch(page, "Undo")
    expect(page.locator(".gallery figcaption").nth(1)).to_have_text("debris")

    # A barcode reader's letters are an ID, and no verdicts.
    page.evaluate(
        """() => [..."RT"].map((key) => new KeyboardEvent("keydown", { key, bubbles: true }))
          .forEach((event) => document.body.dispatchEvent(event))"""
    )
    expect(page.get_by_role("textbox", name="Sample ID")).to_have_value("RT")
    touch(page, "Cancel")
    touch(page, "Done")
    expect(page.locator(".verdict h2")).to_have_text("Parasites detected")
    assert verdicts(api) == [(True, "ring"), (False, "debris")]
    for name in ("Rings", "Gametocytes", "Before review"):
        expect(page.locator(".facts")).to_contain_text(name)
    touch(page, "More")
    expect(page.locator(".options")).not_to_contain_text("calibration")


def test_the_kiosk_opens_a_folder_of_a_usb_drive(page, address, photos, tmp_path, monkeypatch):
    (folder := tmp_path / "STICK" / "slide 7").mkdir(parents=True)
    shutil.copy(photos.heavy.path, folder)
    monkeypatch.setattr(device, "usb_drives", lambda: [device.Drive("STICK", folder.parent, 10**9)])
    page.goto(f"{address}?kiosk#/smears/new")
    for name in ("Open from USB", "slide 7", "Use the 1 photograph here"):
        touch(page, name)
    expect(page.locator(".verdict h2")).to_have_text("Parasites detected")
    touch(page, "History", "link")
    expect(page.locator(".row .badge")).to_have_text("Smear")


def test_a_holograms_review_takes_the_same_keys_and_no_smear_is_offered_without_the_extra(
    page, address, api, hologram, monkeypatch
):
    monkeypatch.setattr("lidhm.smear.extras.installed", lambda extra: False)
    api.wait(api.upload(hologram))
    page.goto(f"{address}#/records/1/cells")
    expect(page.locator(".tally")).to_contain_text("0 confirmed")
    for key, tally in ("y", "1 confirmed · 0"), ("n", "1 confirmed · 1"), ("Backspace", "1 confirmed · 0"):
        page.keyboard.press(key)
        expect(page.locator(".tally")).to_contain_text(tally)
    touch(page, "History", "link")
    touch(page, "Export")
    expect(page.locator(".options")).to_contain_text("Results")
    assert "smear" not in page.locator("body").inner_text().lower()
