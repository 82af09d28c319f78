"""The explorer in real Chromium. Every expected number is a row of the results."""

import re
from typing import get_args

import pytest

import evenmatch
from evenmatch.errors import printable
from evenmatch.report.render import render
from evenmatch.result.explain import AdjustedDifferentialRow, AdjustedRateRow
from evenmatch.result.verdicts import CriterionRule
from tests.analysis.helpers import study

NAMES = {"F": "</script><img src=x onerror=alert(1)>", "M": "<!--<script> & \x1b"}
READ = """() => Object.fromEntries([...document.querySelectorAll('#explorer table')].map(table => [
    table.ariaLabel,
    [...table.tBodies[0].rows].map(row => [...row.cells].map((cell, at) => (at ? cell : cell.firstChild).textContent)),
]))"""
TITLES = {"fnmr": "False non-match rate (FNMR) per attempt", "fmr": "False match rate (FMR) per attempt"}


@pytest.fixture(scope="module")
def results():
    trials, subjects = study(1, people=120, rows=9000, gap=0.8)
    plan = {
        "format": 1,
        "subjects": {"path": subjects.with_columns(subjects["sex"].replace(NAMES).alias("g"))},
        "variables": {"g": {}, "site": {}},
        "threshold": {"target_fmr": 0.05},
        "systems": {
            "old": {"comparisons": {"path": trials}},
            "new": {"comparisons": {"path": trials.with_columns(9 - trials["score"]), "direction": "distance"}},
        },
        "criteria": [{"metric": "fmr", "measure": "rate", "limit": 0.2}],
    }
    found = evenmatch.evaluate(plan, skip="scores,robustness")._results
    found.adjusted_rates, found.adjusted_differentials = [], []
    # A rule on how a figure is measured has a verdict of its own, and is no limit.
    rule = {"rule": get_args(CriterionRule)[0], "verdict": "fail"}
    found.add([row.model_copy(update=rule) for row in found.criteria])
    where = {"system": "old", "variable": "site", "metric": "fnmr", "by": "g"}
    found.add(
        [
            AdjustedRateRow(**where, group="a", estimate=0.123, lower=0.1, upper=0.15, share_kept=0.9),
            AdjustedDifferentialRow(**where, measure="ratio", group="a", versus="b", estimate=1.5, lower=1.1, upper=2),
        ]
    )
    return found


@pytest.fixture(scope="module")
def address(results, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "report.html"
    path.write_bytes(render(results, ["html"], brief=True)["report.html"])
    return path.as_uri()


@pytest.fixture
def page(browser, address):
    page, complaints = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.goto(address)
    yield page
    page.close()
    assert complaints == []


def figures(*texts):
    return [float(found.replace(",", "")) for text in texts for found in re.findall(r"\d[\d,.]*", text)]


def to_three_digits(*values):
    return pytest.approx(list(values), rel=5.1e-3)


@pytest.mark.parametrize(("system", "variable"), [("old", "g"), ("new", "site")])
def test_by_keyboard_every_threshold_shows_the_sweeps_numbers(page, results, system, variable):
    page.select_option("#explorer-system", system)
    page.select_option("#explorer-variable", variable)
    sweep = [row for row in results.sweep if row.system == system]
    sweep = [row for row in sweep if row.variable is None or (row.variable == variable and row.group)]
    ratios = [row for row in results.sweep_differentials if (row.system, row.variable) == (system, variable)]
    (own,) = (row for row in results.thresholds if row.system == system)
    thresholds = sorted({row.threshold for row in sweep})
    assert len(thresholds) > 10
    page.focus("#explorer-threshold")
    page.keyboard.press("Home")
    for threshold in thresholds:
        tables = {title: {row[0]: row[1:] for row in rows} for title, rows in page.evaluate(READ).items()}
        for row in (row for row in sweep if row.threshold == threshold):
            shown = tables[TITLES[row.metric]][printable(row.group or "Everyone")]
            percents = (100 * value for value in (row.estimate, row.lower, row.upper))
            assert figures(*shown[:3]) == to_three_digits(*percents, 10_000 * row.estimate)
            assert figures(shown[3]) == [row.errors, row.trials]
        for row in (row for row in ratios if row.threshold == threshold and row.measure == "ratio"):
            shown = tables[f"Gaps in {row.metric.upper()}"][printable(f"“{row.group}” over “{row.versus}”")]
            assert figures(shown[0]) == ([] if row.estimate is None else to_three_digits(row.estimate))
        status, limit = page.inner_text("#explorer-status"), tables[TITLES["fmr"]]["Everyone"][-1].strip()
        if threshold == own.value:
            assert (status, limit) == ("This is the evaluated threshold.", "at most 20% pass")
        else:
            side = "stricter" if (threshold > own.value) == (own.direction == "similarity") else "looser"
            assert status.startswith(f"Not the evaluated threshold: {side}") and limit == "at most 20%"
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#explorer-status") == "This is the evaluated threshold."


def test_adjusted_figures_stand_only_at_the_evaluated_threshold(page):
    page.select_option("#explorer-variable", "site")
    page.press("#explorer-threshold", "End")
    page.select_option("#explorer-basis", "Adjusted for g")
    assert page.is_disabled("#explorer-threshold") and "is the evaluated" in page.inner_text("#explorer-status")
    assert page.evaluate(READ) == {
        TITLES["fnmr"] + ", adjusted for g": [["a", "12.3%", "10.0% to 15.0%", "1,230", ""]],
        "Gaps in FNMR, adjusted for g": [["“a” over “b”", "1.50", "1.10 to 2.00"]],
    }


def test_a_rate_that_has_no_sweep_leaves_no_empty_table(browser, results, tmp_path):
    unswept = results.model_copy(update={"sweep": [row for row in results.sweep if row.metric == "fmr"]})
    (tmp_path / "report.html").write_bytes(render(unswept, ["html"], brief=True)["report.html"])
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    table = page.get_by_label(TITLES["fnmr"], exact=True)
    assert table.is_visible()
    page.press("#explorer-threshold", "ArrowRight")
    assert not table.is_visible() and page.get_by_label(TITLES["fmr"], exact=True).is_visible()
    page.close()


def test_tables_sort_by_value_and_stay_sorted_as_the_threshold_moves(page):
    page.select_option("#explorer-variable", "site")

    def column(index):
        return [row[index] for row in page.evaluate(READ)[TITLES["fnmr"]]]

    before, button = column(0), page.locator("#explorer th button", has_text="Errors in genuine attempts").first
    for descending in (False, True):
        button.press("Enter")
        page.press("#explorer-threshold", "ArrowRight")
        errors = [figures(text)[0] for text in column(4)]
        assert errors == sorted(errors, reverse=descending) and len(set(errors)) > 2
    button.press("Enter")
    assert column(0) == before


def test_a_reports_table_sorts_within_its_bands(page):
    table = page.locator("header table:has(.band)").first
    before = table.locator("tbody tr > :first-child").all_inner_texts()
    table.locator("th button").first.click()
    after = table.locator("tbody tr > :first-child").all_inner_texts()
    assert after == [before[0], *sorted(before[1:3]), before[3], *sorted(before[4:])] != before


def test_it_fits_a_phone_and_is_absent_in_print_and_without_script(browser, page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.is_visible("#explorer") and page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#explorer img").count() == 0
    page.emulate_media(media="print")
    assert not page.is_visible("#explorer")
    plain = browser.new_page(java_script_enabled=False)
    plain.goto(address)
    assert not plain.is_visible("#explorer") and plain.locator("table").first.is_visible()
    plain.close()
