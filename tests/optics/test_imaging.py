"""`refocus` and `reconstruct` as users call them: on arrays, and from the command line."""

import csv
import json
import shutil

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from lidhm.cli import main
from lidhm.core.errors import FileError, SettingError
from lidhm.pipeline import reconstruct_many
from lidhm.pipeline.imaging import find_focus, reconstruct, refocus
from tests.optics.holograms import LASER, discs, hologram

RIG = {"pixel_um": 1.12, "z_range_um": (150, 600), **LASER}
OPTIONS = (
    "--pixel-um 1.12 --z-range-um 150 600 --wavelength-nm 532 --bandwidth-nm 0 --source-mm inf --bayer none"
)
CELLS = discs(3.5, 6, side=160)
IMAGE = hologram(np.exp(1j * CELLS), 300, 1.12)
PHOTOGRAPH = 2000 + 1000 * (np.indices((160, 160)) // 32).sum(axis=0).astype(np.float32) % 2000


def command(*words):
    return CliRunner().invoke(
        main, ["reconstruct", *OPTIONS.split(), *map(str, words)], catch_exceptions=False
    )


@pytest.fixture(scope="module")
def found():
    return reconstruct(IMAGE, roi=(21, 10, 130, 140), stack_um=np.array([250, 300]), **RIG)


def test_refocus_gives_one_field_or_many():
    one, many = refocus(IMAGE, 300, **RIG), refocus(IMAGE, range(200, 301, 50), **RIG)
    assert (one.shape, many.shape, many.dtype) == ((160, 160), (3, 160, 160), np.complex64)
    assert np.allclose(one, many[2], atol=1e-4) and not np.allclose(one, many[0], atol=0.1)
    assert np.angle(one[CELLS > 0.9]).mean() == pytest.approx(1, abs=0.3)  # with its twin
    assert np.median(np.abs(one)) == pytest.approx(1, abs=0.02)


def test_refocus_needs_no_range_that_suits_the_source():
    assert refocus(IMAGE, 300, **LASER | {"source_mm": 2}).shape == IMAGE.shape


@pytest.mark.parametrize("depths_um", [[], -1, np.nan, "near", [[1, 2]], [900, 100_000]])
def test_depths_that_cannot_be_are_refused(depths_um):
    with pytest.raises(SettingError, match="depth_um"):
        refocus(IMAGE, depths_um, bayer="none")


def test_a_stack_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("lidhm.core.memory.available_bytes", lambda: 150e6)
    with pytest.raises(FileError, match="1,000 depths needs about 205 MB"):
        refocus(IMAGE, np.linspace(200, 400, 1000), **RIG)


def test_a_region_keeps_the_sensors_pixels(found):
    assert found.origin_px == (20, 10) and found.focus.centre_px == (85, 79.5)
    assert find_focus(IMAGE, roi=(21, 10, 130, 140), **RIG) == found.focus
    assert np.corrcoef(found.phase_rad.ravel(), CELLS[10:150, 20:151].ravel())[0, 1] > 0.9


def test_a_result_holds_its_stack_and_shows_and_saves_itself(found, tmp_path):
    assert np.array_equal(found.stack, refocus(IMAGE, [250, 300], roi=(21, 10, 130, 140), **RIG))
    assert len(repr(found)) < 120 and "In focus at" in found._repr_html_()
    assert found.plot().axes[0].get_xlim() == (19.5, 150.5)
    assert found.save(tmp_path).exists()
    assert np.array_equal(tifffile.imread(tmp_path / "phase.tif"), found.phase_rad)
    assert np.allclose(tifffile.imread(tmp_path / "stack.tif")[:, 1], np.abs(found.stack))
    record = json.loads((tmp_path / "result.json").read_bytes())
    assert record["origin_px"] == [20, 10] and record["focus_confidence"] == found.focus.confidence


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_pages_slider_moves_through_depth_offline(found, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 380, "height": 800})
        page.set_content(found.save(tmp_path).read_text("utf-8"))

        def shown():
            return page.inner_text("#depth"), *(
                page.get_attribute(f"#{n}", "src") for n in ("phase", "amplitude")
            )

        first = shown()
        page.get_by_label("Depth").press("End")
        assert first[0] == f"{found.focus.depth_um:.1f} µm" and shown()[0] == "600.0 µm"
        assert not set(first) & set(shown())
        page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_stack_that_reaches_the_source_gets_one_line(tmp_path):
    np.save(tmp_path / "a.npy", IMAGE)
    said = command(
        tmp_path / "a.npy", "--source-mm", 100, "--stack-um", 900, 100000, 3, "--out", tmp_path / "out"
    )
    assert said.exit_code == 2 and said.output.count("\n") == 1 and "between the two" in said.output
    assert not (tmp_path / "out").exists()


def test_no_focus_leaves_the_page_and_no_maps(found, tmp_path):
    np.save(tmp_path / "a.npy", PHOTOGRAPH)
    found.save(out := tmp_path / "out")
    said = command(tmp_path / "a.npy", "--out", out)
    assert said.exit_code == 1 and str(out / "report.html") in said.output
    assert {path.name for path in out.glob("[!.]*")} == {"report.html", "result.json", "focus.svg"}
    assert json.loads((out / "result.json").read_bytes())["focus_um"] is None


def rows(out):
    return list(csv.DictReader((out / "summary.csv").read_text("utf-8").splitlines()))


def test_files_and_folders_each_get_a_row_whatever_fails(tmp_path):
    (folder := tmp_path / "in").mkdir()
    np.save(folder / "a.npy", IMAGE)
    np.save(folder / "b.npy", PHOTOGRAPH)
    (tmp_path / "a.png").touch()
    assert command(folder, tmp_path / "a.png", "--out", out := tmp_path / "out").exit_code == 2
    assert [row["status"] for row in rows(out)] == ["focused", "invalid", "error"]
    assert float(rows(out)[0]["focus_um"]) == pytest.approx(300, rel=0.02)
    assert (out / rows(out)[0]["folder"] / "phase.tif").exists() and "is empty" in rows(out)[2]["reason"]


def test_an_interrupted_run_keeps_what_it_finished(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", IMAGE)

    def interrupt(stage, done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reconstruct_many.reconstruct_many(
            [tmp_path], tmp_path / "out", (), None, RIG | {"z_um": 300}, interrupt
        )
    assert [row["folder"] for row in rows(tmp_path / "out")] == ["a"]
