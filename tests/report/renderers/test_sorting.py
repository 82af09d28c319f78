"""Sorting tables in real Chromium. The expected orders are written out by hand."""

import random

import polars as pl
import pytest

from evenmatch.report.document import Band, Column, Ditto, Document, Linked, Mark, Section, Stacked, SummaryRow, Table
from evenmatch.report.inspection.page import inspection_page
from evenmatch.report.renderers.html import to_html
from evenmatch.report.renderers.outline import outline
from evenmatch.report.topics import topic
from tests.report.renderers.test_inspection import cases

ASCENDING = {
    "decimals": ["1.02", "1.03", "1.2", "1.25", "9", "10"],
    "signs": ["−10", "-2.5", "−0.25", "0", "+0.1", ".5", "2"],
    "thousands": ["999", "1,000", "1,000.5", "12,000", "1,200,000"],
    "percentages": ["0.0525%", "0.5%", "5.00%", "10.0%", "100%"],
    "p-values": ["<0.001", "0.001", "0.010", "0.200", "1.000", ">1"],
    "scientific": ["−1.00e+14", "2.50e−09", "1e-07", "0.000002", "3", "1.20e+13"],
    "intervals": ["−3.0 to 1.0", "0.9 to 1.10", "0.9 to 1.2", "at least 1.5", "2.00 or more"],
    "raw groups": ["<-1.5", "-1.5 to <-0.25", "-0.25 to <1.5", "1.5 to <1.25e1", "12.5+", "(missing)"],
    "labelled groups": ["under 4.5 L*", "4.5 to under 4.75 L*", "4.75 to under 58 L*", "58 L* or more"],
    "ranges": ["under 18", "18-25", "26-100", "over 100"],
    "clauses": ["6.4.2", "6.9", "6.10", "6.10.1", "7"],
}
ASCENDING_NAMES = {
    "intersections": ["F+<1.25", "F+1.25 to <1.5", "F+1.5+", "M+<1.25"],
    "labelled intersections": ["Men, under 30", "Men, 30 to under 50", "Men, 50 or more", "Women, under 30"],
    "ids": ["S-2", "S-9", "S-10", "t1"],
    "dates": ["2025-12-31", "2026-01-02", "2026-01-10", "2026-02-01"],
}
COLUMNS = [(name, kind) for name in ASCENDING for kind in ("name", "number", "prose")]
COLUMNS += [(name, "name") for name in ASCENDING_NAMES]
ORDERS = ASCENDING | ASCENDING_NAMES
LABELLED = [
    Band("First"),
    ["sex", "F", "3"],
    [Ditto("sex"), "M", "1"],
    SummaryRow([Ditto("sex"), "All", "2"]),
    ["age", "young", "4"],
    [Ditto("age"), "old", "0.5"],
    Band("Second"),
    SummaryRow(["Everyone", "", "9"]),
    ["site", "a", "8"],
    [Ditto("site"), "b", "7"],
]
EVIDENCE = topic("rates")
CLICK_AND_READ = """([caption, column]) => {
    const table = document.querySelector(`table[aria-label="${caption}"]`);
    table.querySelectorAll('th button')[column].click();
    return [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent));
}"""


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    tables = []
    for name, kind in COLUMNS:
        texts = random.Random(1).sample([*ORDERS[name], "–"], len(ORDERS[name]) + 1)
        tables.append(Table(f"{name} {kind}", [Column("Value", kind)], [[text] for text in texts]))
    tables.append(Table("labelled", ["Variable", "Group", Column("Rate", "number")], LABELLED, topics=[EVIDENCE]))
    linked = [
        ["c", Linked("1.2", EVIDENCE), Mark("pass", "good", EVIDENCE)],
        ["none", Linked("none [1]", EVIDENCE), ""],
        ["a", Stacked("1", "9 to 10"), Mark("fail", "bad")],
        ["b", Linked("1.03", EVIDENCE), Mark("inconclusive", "unsure", EVIDENCE)],
    ]
    tables.append(Table("linked", ["Row", Column("Value", "number"), "Verdict"], linked))
    document = outline(Document("", "Tables", "", summary=[], sections=[Section("Tables", tables)]))
    path = tmp_path_factory.mktemp("sorting") / "report.html"
    path.write_bytes(to_html(document | {"cover": None}, explorer=None))
    page = browser.new_page()
    page.goto(path.as_uri())
    return page


def click(page, caption, column):
    return page.evaluate(CLICK_AND_READ, [caption, column])


@pytest.mark.parametrize(("name", "kind"), COLUMNS)
def test_numbers_sort_by_value_in_any_kind_of_column_and_dashes_go_last(page, name, kind):
    ascending, descending = ([row[0] for row in click(page, f"{name} {kind}", 0)] for _ in range(2))
    assert [text for text in ascending if text != "–"] == ORDERS[name]
    # In a column of numbers, a text without any is as missing as a dash.
    missing = [text for text in ("–", "(missing)") if text == "–" or (kind == "number" and text in ORDERS[name])]
    assert sorted(descending[-len(missing) :]) == sorted(missing) == sorted(ascending[-len(missing) :])
    assert descending[: -len(missing)] == ascending[: -len(missing)][::-1]


def test_rows_keep_their_labels_and_bands_and_summaries_stay_put(page):
    assert click(page, "labelled", 2) == [
        ["First"], ["age", "old", "0.5"], ["sex", "M", "1"], ["sex", "All", "2"], ["sex", "F", "3"],
        ["age", "young", "4"], ["Second"], ["Everyone", "", "9"], ["site", "b", "7"], ["site", "a", "8"],
    ]  # fmt: skip
    by_label = click(page, "labelled", 0)
    assert [row[:2] for row in by_label[1:6]] == [
        ["age", "young"], ["age", "old"], ["sex", "All"], ["sex", "F"], ["sex", "M"],
    ]  # fmt: skip
    click(page, "labelled", 0)
    as_reported = [row[0] for row in click(page, "labelled", 0)]
    assert as_reported == ["First", "sex", "", "", "age", "", "Second", "Everyone", "site", ""]


@pytest.mark.parametrize("column", [1, 2])
def test_links_notes_and_second_lines_do_not_disturb_the_order(page, column):
    assert page.locator("table[aria-label=linked] a").count() >= 5
    assert [row[0] for row in click(page, "linked", column)] == ["a", "b", "c", "none"]


def test_the_inspection_page_sorts_groups_cut_at_decimals(browser, tmp_path):
    groups = ["<1.02", "1.02 to <1.03", "1.03 to <1.2", "1.2+"]
    inspected = cases([4, 3, 2, 1])
    people = inspected.people.with_columns(site=pl.Series(groups[::-1]))
    (tmp_path / "inspection.html").write_bytes(inspection_page(inspected._replace(people=people), None))
    page = browser.new_page()
    page.goto((tmp_path / "inspection.html").as_uri())
    table = page.locator("table").nth(2)
    table.get_by_role("button", name="Group").click()
    assert table.locator("td[data-title=Group]").all_inner_texts() == groups
    page.close()
