"""The sections that explain a gap, on a simulated gate whose planted effects are known."""

import re

import pytest

import evenmatch
from evenmatch.report.build import explanatory_sections
from evenmatch.report.document import Band, Figure, Fold, Table
from evenmatch.report.sections.adjusted import adjusted_section
from evenmatch.report.view import View
from evenmatch.report.wording import number
from tests.report.helpers import first_page, html_of, made, words_of


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    plan = evenmatch.simulate(tmp_path_factory.mktemp("gate"), "gate", subjects=2400, groups=4, ratio=3).plan
    return evenmatch.evaluate(plan, skip=["scores", "sweep"])._results


def blocks(results, kind):
    return [
        block for section in explanatory_sections(View(results)) for block in section.blocks if isinstance(block, kind)
    ]


def rows_of(results, caption):
    (table,) = (table for table in blocks(results, Table) if table.caption.startswith(caption))
    return [row for row in table.rows if not isinstance(row, Band)]


def test_the_first_page_names_the_site_and_the_month(results):
    page = first_page(results)
    assert "site “T2”" in page and "“50 or more” (age) rose in 2025-05" in page and "At the same site" in page


def test_the_crude_ratio_stands_beside_the_adjusted_one_with_the_higher_group_first(results):
    wanted = ("adjusted:site", "ratio", "R1", "R2")
    (check,) = (row for row in results.robustness if (row.check, row.measure, row.group, row.versus) == wanted)
    ((pair, left, crude, adjusted, _, _),) = (
        row for row in rows_of(results, "Crude and adjusted ratios") if row[0].text == "R2 / R1"
    )
    assert (check.group, pair.text, left.text) == ("R1", "R2 / R1", "mostly accounted for")
    assert adjusted.text == number(1 / check.estimate) and float(crude.text) > 1.5


def test_the_first_trend_is_of_the_variable_that_changed_and_rings_its_alarms(results):
    first = blocks(results, Figure)[-1].pictures[0].data
    assert (first["alarms"], first["baseline_count"]) == ({"50 or more": ["2025-05", "2025-06"]}, 3)
    alarms = rows_of(results, "The first alarm")
    assert alarms[0][1:4] == ["age 50 or more", "2025-05", "2025-05"] and all(float(row[4]) > 1 for row in alarms)


def test_every_section_is_in_the_report_and_marked_as_beyond_the_standard(results):
    sections, words = explanatory_sections(View(results)), words_of(html_of(results))
    assert len(sections) == 4 == words.count("This goes beyond the measures of ISO/IEC 19795-10")
    assert View(results).results.subgroups[0].description in words


def test_a_result_without_such_tables_has_no_such_sections():
    assert explanatory_sections(View(made())) == []


def test_every_pair_of_groups_is_shown_or_counted_as_left_out(results):
    # The expected number is counted from the result's own tables.
    checks = [(row.check.removeprefix("adjusted:"), row) for row in results.robustness if "adjusted:" in row.check]
    ratios = [*checks, *((row.by, row) for row in results.adjusted_differentials)]
    pairs = {(by, row.metric, frozenset((row.group, row.versus))) for by, row in ratios if row.measure == "ratio"}
    section = adjusted_section(View(results))
    tables = [block.blocks[0] if isinstance(block, Fold) else block for block in section.blocks]
    shown = sum(len(table.rows) for table in tables if isinstance(table, Table) and "ratios" in table.caption)
    remark = re.search(r"leaves out (\d+) pairs? of groups", repr(section))
    assert shown + (int(remark[1]) if remark else 0) == len(pairs)
