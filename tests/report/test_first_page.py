"""The verdicts, the matrix and the trade-off. Expected words follow by hand from the rows that each test makes."""

import re

import pytest

from evenmatch.report.document import Mark, Table, Tiles, Verdicts
from evenmatch.report.summary import first_page as page_of
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from evenmatch.result.study import NoteRow
from evenmatch.result.verdicts import AmendmentRow, ConformanceRow
from tests.report.helpers import first_page, made, rate, render, two_groups
from tests.report.tenders import judged, large_tender, tender
from tests.report.test_brief import pages

LOOSENED = {"field": "criteria.1", "change": "limit", "metric": "fnmr", "measure": "rate", "old": 0.001, "new": 0.03}


def blocks(results, kind):
    return [block for block in page_of(View(results)).summary if isinstance(block, kind)]


def boxes(results):
    """Each vendor's verdict, flags and reasons as one text."""
    (verdicts,) = blocks(results, Verdicts)
    return {
        box.name: " ".join(getattr(item, "text", item) for item in (box.verdict, *box.flags, *box.reasons))
        for box in verdicts.items
    }


def matrix(results):
    return [table for table in blocks(results, Table) if table.is_matrix]


def test_the_demo_says_who_passes_what_that_costs_and_what_was_not_measured(demo):
    text = first_page(demo)
    in_order = [
        "Candidate matcher passes; Installed matcher fails.",
        "never measured for failed enrolments, sensor failures",
        "1.68 times as high for “Darker skin” (skin tone) as for everyone; the limit is 1.5 times.",
        "The acceptance criteria",
        "more even by skin tone than Installed matcher, but it wrongly rejected about 60% more",  # 2.94% over 1.81%.
        "Groups were not served equally",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text)
    assert not re.search(r"(?<!\()\b(FN?MR|G?FRR|Ft[AE]R|Gini|shall)\b|\[|\w_\w|\d others", text)


def test_the_tile_counts_a_gap_once_whatever_repeats_it():
    copies = [row.model_copy(update={"metric": metric}) for metric in ("frr", "fter") for row in two_groups(True)]
    (tiles,) = blocks(made(*two_groups(True), *copies), Tiles)
    assert {tile.label: tile.value for tile in tiles.items}["Gaps established"] == "2"


def test_a_vendor_has_the_verdict_of_its_worst_system_and_a_recommendation_does_not_count():
    rows = [
        judged("A1", "pass"),
        judged("A2", "fail"),
        judged("B1", "pass"),
        judged("B1", "fail", "fmr", level="should"),
    ]
    results = tender(*rows, vendors={"A1": "Acme", "A2": "Acme", "B1": "Bolt"})
    assert "Against the required limits, Bolt passes; Acme fails." in first_page(results)
    assert "Acme (A2) wrongly rejected 6.00% of genuine attempts; the limit is 3%." in boxes(results)["Acme"]
    assert "only recommended, which does not count: false matches" in boxes(results)["Bolt"]
    (table,) = matrix(results)
    (_, bolt, acme), (_, recommended, absent) = table.rows
    assert (bolt.text, bolt.below, acme.text, acme.below) == ("Passes", "1.00%", "Fails", "6.00%; worst: Acme (A2)")
    assert (recommended.text, recommended.tone, absent) == ("Fails", "quiet", "Not measured")
    assert acme.evidence == ("criteria", "fnmr", "Acme (A2)")


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"more_subjects": 900}, "estimates meet the limit.* as high as 4.00%. About 900 more people would settle"),
        ({"estimate": 0.035, "point_verdict": "fail"}, "estimates miss the limit.*over the limit of 3%.*low as 2.00%"),
        ({"metric": "iapar", "by": "attack_type", "by_level": "mask"}, "More attacks of the kind “mask” would settle"),
        (
            {"variable": "g", "group": "X", "reason": "too_few_subjects", "point_verdict": "inconclusive"},
            r"No estimate can be judged. .* too few people to judge for “X” \(g\), so more are needed",
        ),
        (
            {"reason": "not_measured", "point_verdict": "inconclusive"} | dict.fromkeys(("estimate", "lower", "upper")),
            "wrong rejections was not measured, so it cannot pass",
        ),
    ],
)  # fmt: skip
def test_an_unsettled_verdict_says_what_would_settle_it(columns, words):
    assert re.search(f"^Not shown to pass .*{words}", boxes(tender(judged("Acme", "inconclusive", **columns)))["Acme"])


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"measure": "difference", "versus": "B", "estimate": -0.06}, "600 per 10,000 higher for “B” (g) than for “A”"),
        ({"measure": "ratio", "versus": "B", "estimate": None, "lower": 5, "upper": None, "limit": 2}, "at least 5.00"),
        ({"measure": "gini", "group": None, "estimate": 0.4}, "an unevenness of 0.400 by g"),
        ({"metric": "enrol_duration", "estimate": 12, "limit": 10}, "time was 12.0 s for “A” (g); the limit is 10 s"),
        (
            {"group": "(suppressed)", "estimate": None, "lower": None, "upper": None},
            "went over the limit of 3% on wrong rejections for a group that this edition does not show",
        ),
    ],
)
def test_a_failure_gives_its_figure_in_the_unit_of_its_limit(columns, words):
    assert words in boxes(tender(judged("Acme", "fail", **({"variable": "g", "group": "A"} | columns))))["Acme"]


def test_a_baseline_neither_passes_nor_fails():
    ratio = {
        "measure": "ratio_to_system",
        "versus_system": "Old",
        "limit": 1.25,
        "estimate": 2,
        "lower": 1.5,
        "upper": 3,
    }
    results = tender(judged("New", "fail", **ratio))
    assert "Against the required limits, New fails." in first_page(results)
    assert "2.00 times that of Old; the limit is 1.25 times" in boxes(results)["New"]
    assert boxes(results)["Old"] == "Not judged It is the baseline for the others, and neither passes nor fails."


def test_without_limits_nobody_is_judged_and_what_was_not_measured_is_said():
    rates = [("A", "fnmr", 0.01), ("A", "ftar", 0.01), ("B", "fnmr", 0.05), ("Search", "fpir", 0.01)]
    rows = [rate(None, value).model_copy(update={"system": name, "metric": metric}) for name, metric, value in rates]
    text = first_page(made(*rows))
    assert "No limits were set, so no system is judged to pass or fail. The trade-off By the estimates alone" in text
    assert re.findall(r"(\w+) was never measured for ([\w ]+)", text) == [("B", "sensor failures")]


def test_an_amendment_is_flagged_in_the_sentence_the_box_the_cell_and_the_tile_of_every_edition():
    met = ConformanceRow(id="5.1-a", clause="5.1", level="shall", requirement="R", status="met", detail="D")
    results = tender(judged("Acme", "pass"), judged("Bolt", "pass"), AmendmentRow(system="Acme", **LOOSENED))
    results.add([met])
    assert "pass. The plan was changed after registration, which may have affected the verdict on Acme" in first_page(
        results
    )
    assert "(0); the plan was changed after registration" in first_page(results)
    for edition in (results, make_public(results)):
        assert sorted("loosened from 0.1% to 3%" in text for text in boxes(edition).values()) == [False, True]
        assert sorted("changed after" in cell.below for cell in matrix(edition)[0].rows[0][1:]) == [False, True]


def test_removing_the_last_criterion_is_flagged_too():
    removed = AmendmentRow(system="s", **LOOSENED | {"change": "removed", "new": None})
    assert "(0.1%) was removed" in first_page(made(*two_groups(False), removed))


def test_notices_follow_the_verdicts():
    notice = NoteRow(system=None, level="notice", text="Thresholds differ.")
    assert re.search(
        "Acme Fails .* Thresholds differ. .* acceptance", first_page(tender(judged("Acme", "fail"), notice))
    )


def test_each_criterion_has_its_own_source():
    criteria = [{"metric": "fnmr", "limit": 0.03, "source": "Tender 4.1"}, {"metric": "fmr", "limit": 0.03}]
    (table,) = matrix(tender(judged("Acme", "pass"), judged("Acme", "pass", "fmr"), criteria=criteria))
    assert ["Tender 4.1" in row[0].below for row in table.rows] == [True, False]


@pytest.mark.parametrize(("vendors", "criteria"), [(2, 30), (7, 1), (7, 30), (50, 1), (50, 30)])
def test_every_verdict_has_a_cell_in_a_table_that_fits_the_page(vendors, criteria):
    names = [f"Vendor {number}" for number in range(vendors)]
    rows = large_tender(names, criteria)
    tables = matrix(tender(*rows))
    cells = [cell for table in tables for row in table.rows for cell in row if isinstance(cell, Mark)]
    words = {"pass": "Passes", "fail": "Fails", "inconclusive": "Unsettled"}
    expected = sorted((("criteria", row.metric, row.system), words[row.verdict]) for row in rows)
    assert sorted((cell.evidence, cell.text) for cell in cells) == expected
    assert max(len(table.columns) for table in tables) <= 7


@pytest.mark.parametrize(("vendors", "criteria"), [(6, 30), (50, 30)])
def test_a_crowded_brief_keeps_every_name_and_flag(vendors, criteria):
    names = [f"Vendor {number} of long standing" for number in range(vendors)]
    results = tender(*large_tender(names, criteria), AmendmentRow(system=names[-3], **LOOSENED))
    printed = pages(render(results, ["pdf"], brief=True)["report.pdf"])
    assert len(printed) <= 4 and all(name in printed[0] for name in names)
    assert "loosened from 0.1% to 3%" in " ".join(printed)
