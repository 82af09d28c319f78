"""Where the verdicts stand in a browser."""

import pytest

from tests.report.helpers import html_of
from tests.report.tenders import large_tender, tender

LONG_NAMES = [f"{name} Identity Verification Platform 4.2 (selfie_match_with_passive_liveness)" for name in "ABC"]
_BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.mark.parametrize(("width", "height", "screens"), [(1280, 800, 1), (390, 844, 2)])
def test_the_demo_decides_on_its_first_screen(browser, demo_files, width, height, screens):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_content(demo_files["report.html"].decode())
    boxes = page.locator(".vendor, .matrix, li:has-text('about 60% more')").evaluate_all(_BOXES)
    assert len(boxes) == 4 and max(box["bottom"] for box in boxes) <= screens * height
    page.close()


@pytest.mark.parametrize("names", [LONG_NAMES, [f"Vendor {number}" for number in range(9)]])
def test_every_verdict_can_be_read_on_a_phone(browser, names):
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.set_content(html_of(tender(*large_tender(names, 3))))
    boxes = page.locator(".matrix td, .matrix .mark, .vendor, .vendor .mark").evaluate_all(_BOXES)
    assert page.locator(".matrix .mark").count() == 3 * len(names)
    assert all(box["left"] >= 0 and box["right"] <= 390 and box["width"] > 30 for box in boxes)
    cells = page.locator(".matrix td:has(.mark)")
    assert cells.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")
    labels = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell, '::before').content)")
    assert all(name in " ".join(labels) + page.locator(".matrix tbody").inner_text() for name in names)
    page.close()
