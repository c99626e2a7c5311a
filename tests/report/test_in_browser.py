"""The report in a real browser."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from lidhm.report import analysis


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def test_every_report_needs_no_other_file_and_fits_a_phone(page, results):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 380, "height": 800})
    for kind, result in results.items():
        page.set_content(analysis.as_html(result))
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert all(widths) and bool(widths) == (kind != "invalid")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, kind
    assert [url for url in requests if not url.startswith("data:")] == []


def test_a_files_name_stays_text(page, make_field, make_result):
    name = '</title><em>a & "b" {{ 1 }}</em>.png'
    page.set_content(analysis.as_html(make_result(make_field(name), make_field(name))))
    assert page.locator("em").count() == 0
    assert page.title().startswith(name)
    assert page.get_by_role("cell", name=name).count() == 2


def test_scale_bar_is_as_long_as_it_says(page, make_result):
    page.set_content(analysis.as_html(make_result()))
    bar, image = page.locator(".main .bar"), page.locator(".main img")
    assert bar.inner_text() == "100 µm"
    assert bar.bounding_box()["width"] / image.bounding_box()["width"] == pytest.approx(
        100 / (640 * 1.5), rel=0.01
    )


def test_prints_on_few_a4_pages(page, results):
    for kind, most_pages in ("invalid", 1), ("detected", 3):
        page.set_content(analysis.as_html(results[kind]))
        sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", page.pdf(prefer_css_page_size=True))
        assert 1 <= len(sizes) <= most_pages
        assert [float(side) for side in sizes[0]] == pytest.approx([595, 842], abs=1)


def test_a_reader_can_page_through_every_flagged_cell_and_see_its_evidence(page, make_field, make_result):
    result = make_result(make_field(spacing_px=16))
    flagged = result.cells[result.cells["label"] == "infected"]
    page.set_content(analysis.as_html(result))
    expect(page.locator("#place")).to_have_text(f"1 to 24 of {len(flagged)}")
    seen = page.locator("#cells button").all_inner_texts()
    while page.locator("#next").is_enabled():
        page.click("#next")
        seen += page.locator("#cells button").all_inner_texts()
    assert [text.split()[0] for text in seen] == [
        f"#{n}" for n in flagged["cell"][np.argsort(-flagged["score"])]
    ]

    page.locator("#cells button").last.click()
    least = flagged[flagged["score"].argmin()]
    expect(page.locator("#about-cell")).to_contain_text(
        f"#{least['cell']}: probability {least['probability']:.0%}"
    )
    assert float(page.inner_text("#peak")) == pytest.approx(3.3, abs=0.4)  # the drawn cell's sharp edge rings
    green = "id => document.getElementById(id).getContext('2d').getImageData(80, 80, 1, 1).data[1]"
    assert (
        page.evaluate(green, "cell") > page.evaluate(green, "healthy") + 40
    )  # on one scale, and twice as high
