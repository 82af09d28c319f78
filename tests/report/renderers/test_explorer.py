"""The explorer in real Chromium. Every expected number is a row of the results."""

import json
import re
from typing import get_args

import pytest

import evenmatch
from evenmatch.errors import printable
from evenmatch.result.explain import AdjustedDifferentialRow, AdjustedRateRow
from evenmatch.result.findings import FindingRow
from evenmatch.result.public.edition import make_public
from evenmatch.result.verdicts import AmendmentRow, CriterionRule
from tests.analysis.helpers import study
from tests.report.helpers import html_of, render

NAMES = {"F": "</script><img src=x onerror=alert(1)>", "M": "<!--<script> & \x1b"}
READ = """() => Object.fromEntries([...document.querySelectorAll('#explorer table')].map(table => [
    table.ariaLabel,
    [...table.tBodies[0].rows].map(row => [...row.cells].map((cell, at) => (at ? cell : cell.firstChild).textContent)),
]))"""
TITLES = {"fnmr": "False non-match rate (FNMR) per attempt", "fmr": "False match rate (FMR) per attempt"}
OLD = "Aurora Identity Verification Suite 4.1 (enterprise edition)"
NEW = "Borealis_Biometric_Recognition_Platform_9.0_release_candidate_2"
THIRD = "Cirrus Cloud Identity and Liveness Service 2.2, European region"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
LAYOUT = """() => [scrollY, document.documentElement.scrollHeight, ...[...document.querySelectorAll(
    '#explorer :is(.dial, input, figure, th, tbody tr)')].flatMap(part => {
        const box = part.getBoundingClientRect();
        return [box.left, box.top, box.width, box.height];
    })]"""
CUT_OFF = """() => [...document.querySelectorAll(
    'header .mark, #explorer :is(.mark:not(.room), select, .dial button, .dial p, .heading)')].filter(part => {
        const box = part.getBoundingClientRect();
        const frame = (part.closest('.scroll') ?? document.body).getBoundingClientRect();
        return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1);
    }).map(part => part.textContent)"""


def rows_of(table, **columns):
    return [row for row in table if all(getattr(row, name) == value for name, value in columns.items())]


@pytest.fixture(scope="module")
def results():
    trials, subjects = study(1, people=120, rows=9000, gap=0.8)
    plan = {
        "format": 1,
        "subjects": {"path": subjects.with_columns(subjects["sex"].replace(NAMES).alias("g"))},
        "variables": {"g": {}, "site": {}},
        "threshold": {"target_fmr": 0.05},
        "systems": {
            "old": {"label": OLD, "comparisons": {"path": trials}},
            "new": {
                "label": NEW,
                "comparisons": {"path": trials.with_columns(9 - trials["score"]), "direction": "distance"},
            },
            "third": {"label": THIRD, "comparisons": {"path": trials.with_columns(trials["score"].round(1))}},
        },
        "advice": {"variable": "site", "fmr": 0.04},
        "criteria": [
            {"metric": "fmr", "measure": "rate", "limit": 0.2},
            {"metric": "fnmr", "measure": "ratio", "limit": 1.2},
            {"metric": "fnmr", "measure": "ratio_to_system", "versus_system": "old", "limit": 1.1},
        ],
    }
    found = evenmatch.evaluate(plan, skip="scores,robustness")._results
    found.adjusted_rates, found.adjusted_differentials = [], []
    # The sweep of a result from an earlier release lacks the advised thresholds.
    advised = {("new", row.threshold) for row in rows_of(found.advice, system="new")}
    found.sweep = [row for row in found.sweep if (row.system, row.threshold) not in advised]
    found.sweep_differentials = [row for row in found.sweep_differentials if (row.system, row.threshold) not in advised]
    # A rule on how a figure is measured has a verdict of its own, and is no limit.
    rule = {"rule": get_args(CriterionRule)[0], "verdict": "fail"}
    found.add([row.model_copy(update=rule) for row in found.criteria])
    # The leading finding is of neither the first system, variable nor metric.
    pair = {"system": "new", "variable": "site", "metric": "fmr"}
    ratio = next(row for row in rows_of(found.differentials, **pair, measure="ratio") if row.estimate < 1)
    found.findings = [FindingRow(**pair, group=ratio.versus, versus=ratio.group, standing="established", rank=1)]
    amended = {"field": "criteria.2", "change": "limit", "metric": "fnmr", "measure": "ratio", "old": 1.1, "new": 1.2}
    found.amendments = [AmendmentRow(system="third", **amended)]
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


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab, address):
    """The report as a reader first sees it. The tests share one tab, since opening one is slow."""
    complaints = []

    def complain(what):
        complaints.append(what)

    tab.set_viewport_size(DESKTOP)
    tab.goto(address)
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, complain)
    yield tab
    for event in ("console", "pageerror", "dialog"):
        tab.remove_listener(event, complain)
    tab.evaluate("sessionStorage.clear()")
    tab.goto("about:blank")
    assert complaints == []


def choose(page, system, variable):
    page.select_option("#explorer-system", {"old": OLD, "new": NEW, "third": THIRD}[system])
    page.select_option("#explorer-variable", variable)


def chosen(page):
    return [page.input_value(f"#explorer-{name}") for name in ("system", "variable", "basis", "threshold")]


def tables_of(page):
    return {title: {row[0]: row[1:] for row in rows} for title, rows in page.evaluate(READ).items()}


def figures(*texts):
    return [float(found.replace(",", "")) for text in texts for found in re.findall(r"\d[\d,.]*", text)]


def to_three_digits(*values):
    return pytest.approx(list(values), rel=5.1e-3)


@pytest.mark.parametrize(("system", "variable"), [("old", "g"), ("new", "site")])
def test_by_keyboard_every_threshold_shows_the_sweeps_numbers(page, results, system, variable):
    choose(page, system, variable)
    sweep = [row for row in results.sweep if row.system == system]
    sweep = [row for row in sweep if row.variable is None or (row.variable == variable and row.group)]
    ratios = [row for row in results.sweep_differentials if (row.system, row.variable) == (system, variable)]
    (own,) = (row for row in results.thresholds if row.system == system)
    advice = [row for row in rows_of(results.advice, system=system) if row.basis != "per_group"]
    thresholds = sorted({row.threshold for row in [*sweep, *advice]})
    assert len(thresholds) > 10
    higher = {
        (row.metric, row.group, row.versus): row.higher
        for row in rows_of(results.differentials, system=system, variable=variable, measure="ratio")
    }
    page.focus("#explorer-threshold")
    page.keyboard.press("Home")
    for threshold in thresholds:
        tables = tables_of(page)
        for row in (row for row in sweep if row.threshold == threshold):
            shown = tables[TITLES[row.metric]][printable(row.group or "Everyone")]
            percents = (100 * value for value in (row.estimate, row.lower, row.upper))
            assert figures(*shown[:3]) == to_three_digits(*percents, 10_000 * row.estimate)
            assert figures(shown[3]) == [row.errors, row.trials]
        for row in (row for row in ratios if row.threshold == threshold and row.measure == "ratio"):
            # The group whose evaluated rate is higher comes first at every threshold.
            first, second, estimate = row.group, row.versus, row.estimate
            if higher[row.metric, row.group, row.versus] == row.versus:
                first, second, estimate = row.versus, row.group, 1 / estimate if estimate else None
            shown = tables[f"Gaps in {row.metric.upper()}"][printable(f"“{first}” over “{second}”")]
            assert figures(shown[0]) == ([] if estimate is None else to_three_digits(estimate))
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


def test_it_opens_on_the_leading_finding_with_the_higher_group_first(page, results):
    (finding,) = results.findings
    (stored,) = rows_of(
        results.differentials, system="new", metric="fmr", measure="ratio", group=finding.versus, versus=finding.group
    )
    assert chosen(page)[:3] == [NEW, "site", "Crude"]
    tables = page.evaluate(READ)
    assert list(tables)[:2] == [TITLES["fmr"], "Gaps in FMR"]
    name, value, limits = tables["Gaps in FMR"][0]
    assert name == f"“{finding.group}” over “{finding.versus}”"
    assert figures(value, limits) == to_three_digits(1 / stored.estimate, 1 / stored.upper, 1 / stored.lower)


@pytest.mark.parametrize(("basis", "words"), [("interval", "Advised"), ("estimate", "By estimates")])
def test_the_advised_thresholds_are_on_the_slider_with_the_advices_figures(page, results, basis, words):
    advice = rows_of(results.advice, system="new", basis=basis)
    assert advice[0].threshold not in {row.threshold for row in results.sweep}
    choose(page, "new", "g")
    page.locator("#explorer-landmarks button", has_text=words).click()
    assert page.input_value("#explorer-variable") == "site"
    assert float(page.inner_text("#explorer-shown")) == advice[0].threshold
    assert "every group by site within 4%" in page.inner_text("#explorer-status")
    assert page.locator(f"#explorer-ticks .{basis}").is_visible()
    tables = tables_of(page)
    for row in advice:
        shown = tables[TITLES[row.metric]][row.group or "Everyone"]
        assert figures(*shown[:2]) == to_three_digits(100 * row.estimate, 100 * row.lower, 100 * row.upper)
    page.select_option("#explorer-variable", "g")
    assert "The advice is only by site." in page.locator("#explorer figcaption").first.inner_text()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_nothing_moves_with_the_slider_or_the_adjustment(page, size):
    page.set_viewport_size(size)
    choose(page, "old", "site")
    page.focus("#explorer-threshold")
    page.locator("#explorer figure").nth(1).evaluate("figure => figure.scrollIntoView()")
    before = page.evaluate(LAYOUT)
    assert before[0] > 0
    positions = set()
    page.keyboard.press("Home")
    for _ in range(int(page.get_attribute("#explorer-threshold", "max")) + 2):
        positions.add(page.input_value("#explorer-threshold"))
        assert page.evaluate(LAYOUT) == pytest.approx(before, abs=0.5)
        page.keyboard.press("ArrowRight")
    assert len(positions) > 10

    slider = page.locator("#explorer-threshold").bounding_box()
    page.mouse.move(slider["x"] + slider["width"] - 8, slider["y"] + slider["height"] / 2)
    page.mouse.down()
    page.mouse.move(slider["x"], slider["y"] + slider["height"] / 2, steps=4)
    page.mouse.up()
    assert page.input_value("#explorer-threshold") == "0"
    assert page.evaluate(LAYOUT) == pytest.approx(before, abs=0.5)
    page.select_option("#explorer-basis", "Adjusted for g")
    assert page.evaluate(LAYOUT) == pytest.approx(before, abs=0.5)


def test_adjusted_figures_stand_only_at_the_evaluated_threshold(page):
    choose(page, "old", "site")
    crude = tables_of(page)
    page.press("#explorer-threshold", "End")
    page.select_option("#explorer-basis", "Adjusted for g")
    assert page.is_disabled("#explorer-threshold") and "is the evaluated" in page.inner_text("#explorer-status")
    tables = tables_of(page)
    rates, gaps = tables[TITLES["fnmr"] + ", adjusted for g"], tables["Gaps in FNMR, adjusted for g"]
    assert rates["a"] == ["12.3%", "10.0% to 15.0%", "1,230", "–", ""]
    assert rates["Everyone"] == ["–", "–", "–", "–", ""]
    assert [gaps["“a” over “b”"][:2], gaps["“a” over “b”"][2].strip()] == [["1.50", "1.10 to 2.00"], ""]
    assert tables[TITLES["fmr"]] == crude[TITLES["fmr"]]
    assert "not adjusted for g" in page.locator("#explorer figcaption", has_text=TITLES["fmr"]).inner_text()


def test_a_rate_that_has_no_sweep_keeps_its_evaluated_figures_and_says_so(page, results, tmp_path):
    only_fmr = {"sweep": rows_of(results.sweep, metric="fmr"), "advice": []}
    only_fmr["sweep_differentials"] = rows_of(results.sweep_differentials, metric="fmr")
    (tmp_path / "report.html").write_bytes(
        render(results.model_copy(update=only_fmr), ["html"], brief=True)["report.html"]
    )
    page.goto((tmp_path / "report.html").as_uri())
    before, layout = tables_of(page), page.evaluate(LAYOUT)
    page.locator("#explorer-threshold").evaluate("slider => slider.focus({preventScroll: true})")
    page.keyboard.press("End")
    after = tables_of(page)
    assert after[TITLES["fnmr"]] == before[TITLES["fnmr"]] and after[TITLES["fmr"]] != before[TITLES["fmr"]]
    assert page.evaluate(LAYOUT) == pytest.approx(layout, abs=0.5)
    assert "does not change" in page.locator("#explorer figcaption", has_text=TITLES["fnmr"]).inner_text()


def test_the_view_survives_a_reload_and_leaves_links_and_history_alone(page, address):
    steps = page.evaluate("history.length")
    choose(page, "old", "site")
    page.press("#explorer-threshold", "ArrowLeft")
    page.locator("#explorer th button", has_text="Rate").first.dblclick()
    view, tables = chosen(page), page.evaluate(READ)
    assert (page.url, page.evaluate("history.length")) == (address, steps)

    page.evaluate("location.hash = 'summary'")
    page.reload()
    assert (chosen(page), page.evaluate(READ)) == (view, tables)
    assert page.locator("#explorer [aria-sort=descending]").count() == 1
    page.go_back()
    assert (page.url, chosen(page)) == (address, view)
    page.select_option("#explorer-basis", "Adjusted for g")
    page.reload()
    assert chosen(page)[:3] == [OLD, "site", "Adjusted for g"]


def test_a_stale_or_hostile_stored_view_is_ignored(page):
    opening = chosen(page)
    choose(page, "old", "site")
    ((key, text),) = page.evaluate("Object.entries(sessionStorage)")
    changes = [
        {"stamp": "another report"}, {"system": "__proto__"}, {"variable": 7}, {"position": -1},
        {"view": 1, "position": 0}, {"sorts": [["Gaps in FMR", {"column": 0, "direction": "<img src=x>"}]]},
    ]  # fmt: skip
    for stored in ["{", "null", *(json.dumps(json.loads(text) | change) for change in changes)]:
        page.evaluate("([key, value]) => sessionStorage.setItem(key, value)", [key, stored])
        page.reload()
        assert chosen(page) == opening, stored


def test_a_gates_verdicts_and_an_amended_limit_are_shown(page, results):
    choose(page, "third", "site")
    gaps = tables_of(page)["Gaps in FNMR"]
    gate = rows_of(results.criteria, system="third", versus_system="old", rule=None)
    gate = [row for row in gate if row.variable in (None, "site")]
    assert len(gate) == 4
    for row in gate:
        whose = f"“{row.group}”" if row.group else "Everyone"
        value, limits, verdict = gaps[f"{whose}, ratio to {OLD}"]
        assert figures(value, limits) == to_three_digits(row.estimate, row.lower, row.upper)
        assert verdict == f"at most 1.1 {row.verdict}"
    pairs = [cells[-1] for name, cells in gaps.items() if "” over “" in name]
    assert len(pairs) == 3 and all(text.endswith("changed after registration") for text in pairs)
    assert "loosened from 1.1 to 1.2" in page.inner_text("#explorer-amendments")
    choose(page, "new", "site")
    assert "registration" not in page.inner_text("#explorer") and not page.is_visible("#explorer-amendments")


def test_with_three_long_names_every_verdict_is_readable_on_a_phone(page):
    page.set_viewport_size(PHONE)
    for system, name in (("old", OLD), ("new", NEW), ("third", THIRD)):
        choose(page, system, "g")
        assert page.locator("#explorer .mark:not(.room)").count() >= 2
        assert page.inner_text("#explorer-subject") == f"{name}: g"
        assert page.evaluate(CUT_OFF) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_tables_sort_by_value_and_stay_sorted_as_the_threshold_moves(page):
    choose(page, "old", "site")

    def column(index):
        return [row[index] for row in page.evaluate(READ)[TITLES["fnmr"]]]

    before, button = column(0), page.locator("#explorer th button", has_text="Errors in genuine attempts").first
    for descending in (False, True):
        button.press("Enter")
        page.press("#explorer-threshold", "Home" if descending else "End")
        errors = [figures(text)[0] for text in column(4)[:-1]]
        assert column(0)[-1] == "Everyone"
        assert errors == sorted(errors, reverse=descending) and len(set(errors)) > 2
    button.press("Enter")
    assert column(0) == before


def test_it_fits_a_phone_and_is_absent_in_print_and_without_script(browser, page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.is_visible("#explorer") and page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#explorer img").count() == 0
    page.emulate_media(media="print")
    assert not page.is_visible("#explorer")
    page.emulate_media(media="screen")
    plain = browser.new_page(java_script_enabled=False)
    plain.goto(address)
    assert not plain.is_visible("#explorer") and plain.locator("table").first.is_visible()
    plain.close()


def test_a_public_editions_durations_have_their_figures_or_no_row(page, demo, tmp_path):
    (tmp_path / "report.html").write_text(html_of(make_public(demo)), "utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    for metric, name in (("enrol_duration", "Enrolment time"), ("acquire_duration", "Acquisition time")):
        assert page.locator("tr", has_text=name).filter(has=page.get_by_text("–", exact=True)).count() == 0
        # The oldest are the worst served group. Their mean is that of the private result.
        (oldest,) = rows_of(demo.durations, metric=metric, variable="age", group="50+")
        rows = page.locator(f"table[aria-label^='{name}'] tr", has=page.get_by_text("50 years or more", exact=True))
        assert f"{oldest.mean:#.3g} (" in " ".join(rows.all_text_contents())
