"""First pages and summaries that could mislead a buyer. Expected words follow by hand from the rows of each test."""

import re

import pytest

from evenmatch.findings.vendors import verdict_rows
from evenmatch.report.brief import brief_of
from evenmatch.report.document import Verdicts
from evenmatch.report.sentences.study import notices
from evenmatch.report.sentences.trade_offs import trade_off_items
from evenmatch.report.view import View
from evenmatch.result.explain import ChangeRow
from evenmatch.result.public.edition import make_public
from evenmatch.result.study import NoteRow
from evenmatch.result.verdicts import AmendmentRow
from tests.findings.test_standing import check, goes_with, pair
from tests.report.helpers import first_page, gap, made, rate, terminal_of, two_groups
from tests.report.tenders import judged, large_tender, tender
from tests.report.test_first_page import LOOSENED, boxes, matrix


def of(system, *rows, **columns):
    return [row.model_copy(update={"system": system, **columns}) for row in rows]


def test_a_vendor_that_is_spared_a_limit_passes_only_on_the_others():
    rows = [judged("a", "pass"), judged("b", "pass"), judged("c", "pass", "fpir")]
    results = tender(*rows, vendors={"a": "Acme", "b": "Bolt", "c": "Bolt"})
    assert "Bolt passes; Acme passes the one limit that applies to it (others are held to 2)." in first_page(results)
    assert "only on" not in first_page(tender(*rows))


@pytest.mark.parametrize(
    ("rates", "refusals_differ", "is_praised"),
    [((0.2, 0.21), False, True), ((0.2, 0.21), True, False), ((0.05, 0.3), False, False)],
)
def test_no_system_looks_more_even_merely_for_want_of_a_finding(rates, refusals_differ, is_praised):
    """The rival has 1% and 4%, with a significant gap."""
    own = [rate(None, 0.2), rate("A", rates[0]), rate("B", rates[1])]
    own += [gap(measure, "A", "B", (0.9, 0.1, 9), False, higher="B") for measure in ("difference", "ratio")]
    refusals = of("t", *two_groups(refusals_differ), metric="comparison_failure")
    items = trade_off_items(View(made(*two_groups(True), *of("t", *own), *refusals)))
    assert any("looks more even" in item.text for item in items) == is_praised


@pytest.mark.parametrize(("criteria", "are_whole"), [(1, True), (90, False)])
def test_a_brief_cuts_names_only_for_room_and_keeps_them_apart(criteria, are_whole):
    kinds = ("biometrische", "optische", "optionale")
    names = [f"Internationale Gesellschaft für {kind} Identitätsfeststellung mbH & Co. KG Nord" for kind in kinds]
    page = brief_of(View(tender(*large_tender(names, criteria)))).summary
    shown = {box.name for block in page if isinstance(block, Verdicts) for box in block.items}
    assert len(shown) == 3 and (shown == set(names)) == are_whole


def test_plain_passes_share_a_box_and_no_failure_or_flag_is_cut():
    rows = [judged(f"Good {n}", "pass") for n in range(9)] + [judged(f"Bad {n}", "fail") for n in range(9)]
    results = tender(*rows, AmendmentRow(system="Good 8", **LOOSENED))
    assert list(boxes(results))[:3] == ["Each of these 8", "Good 8", "Bad 0"]
    text = terminal_of(results)
    assert "Good 6 · Good 7: each passes." in text and "Good 8: passes. After the plan" in text
    assert all(f"Bad {n} wrongly rejected 6.00%" in text for n in range(9))


def test_a_system_without_a_label_is_called_after_its_vendor():
    vendors = {"s1": "Yes", "s2": "Bolt", "bolt_v4": "Bolt", "alpha": "A"}
    results = tender(*(judged(name, "pass") for name in vendors), vendors=vendors)
    assert View(results).systems == ["Yes", "Bolt (s2)", "bolt_v4", "A"]
    assert all(name.startswith("System ") for name in View(make_public(results)).systems)


def test_a_box_flags_a_system_that_accepts_everyone_and_gives_a_missed_recommendation_its_figure():
    results = tender(judged("Yes", "pass"), judged("Yes", "fail", "fter", level="should"))
    results.add(of("Yes", rate(None, 1, upper=1), metric="fmr"))
    assert boxes(results)["Yes"].startswith("Passes It accepts nearly everyone")
    assert "failed enrolments (6.00%, where the limit is 3%)" in boxes(results)["Yes"]


def test_a_changed_recommendation_flags_its_cell_and_not_the_verdict():
    changed = AmendmentRow(system="Acme", old_level="should", new_level="should", **LOOSENED)
    results = tender(judged("Acme", "pass", limit=0.05), judged("Acme", "pass", level="should"), changed)
    for edition in (results, make_public(results)):
        assert "plan was changed" not in first_page(edition)
        assert "recommended limit on the rate" in first_page(edition)
        assert ["changed after" in row[1].below for row in matrix(edition)[0].rows] == [False, True]
    assert not verdict_rows(results)[0].amended


@pytest.mark.parametrize(
    ("columns", "fate", "flag"),
    [
        ({"change": "removed", "new": None}, "removed", "was removed"),
        ({"change": "level", "new": 0.001, "new_level": "should"}, "made recommendations", "is no longer required"),
    ],
)
def test_lifted_limits_open_the_page_and_the_terminal(columns, fate, flag):
    lifted = AmendmentRow(system="s", old_level="shall", **LOOSENED | columns)
    for shown in (first_page, terminal_of):
        text = shown(made(*two_groups(False), lifted))
        assert re.search(f"registered were later {fate}, .* {flag}.* No gap was established", text)
        assert f"registered for “s” were later {fate}" in shown(tender(judged("Acme", "pass"), rate(None, 0.1), lifted))


def test_refusals_lead_the_box_and_fill_the_cell():
    unscored = {"variable": "g", "group": "B", "reason": "unscored", "point_verdict": "inconclusive"}
    guard = of("s", rate(None, 0.11, trials=20_000), rate("B", 0.208), metric="fnmr_with_failures")
    results = tender(judged("s", "inconclusive", **unscored), rate("B", 0.01, trials=8_000), *guard)
    assert boxes(results)["s"].startswith(
        "Not shown to pass It gave no score for 20.0% of the genuine attempts for “B” (g). With those counted as wrong "
        "rejections, the rate is 20.8%; the limit is 3%."
    )
    assert "estimates meet" not in boxes(results)["s"]
    assert matrix(results)[0].rows[0][1].below == "20.8% with refusals counted"


def test_without_limits_the_terminal_says_so_and_shows_what_was_not_measured():
    rows = [*of("A", rate(None, 0.01)), *of("B", rate(None, 0.02)), *of("A", rate(None, 0.03), metric="ftar")]
    text = terminal_of(made(*rows))
    assert "No limits were set" in text and "B was never measured for sensor failures, unlike" in text
    assert "3.00 (1.50–6.00) not measured" in text


ALARM = ChangeRow(
    system="s", variable="g", group="B", versus=None, metric="fnmr", period="2026-04", since="2026-04", estimate=3,
    lower=2.4, upper=3.75, alarm=True,
)  # fmt: skip


@pytest.mark.parametrize("verdicts", [[], [judged("s", "pass")]])
@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([*pair(1e-6), goes_with("day"), check("adjusted:day", False)], "“B” .* cannot separate day from g"),
        ([*pair(0.04), *pair(0.9, variable="h")], r"Leads: Group “B” \(g\) stands out"),
        ([*two_groups(False)[1:], ALARM], r"of “B” \(g\) rose in 2026-04"),
        ([*two_groups(False)[1:], rate("few", 0.5, withheld=True)], "“few” .* but worth a look"),
        ([*pair(1e-9), *pair(1e-6, "Y", "X", 3, 1.5, variable="h")], r"“B” \(g\) .* “Y” \(h\)"),
    ],
)
def test_the_terminal_names_each_kind_of_finding(rows, words, verdicts):
    assert re.search(words, terminal_of(made(rate(None, 0.025), *rows, *verdicts, variables={"g": {}, "h": {}})))


def test_a_note_in_the_singular_is_said_of_each_system():
    notes = [NoteRow(system=name, level="notice", text="It lacks scores.") for name in ("Acme", "Bolt")]
    results = tender(*(judged(name, "pass") for name in ("Acme", "Bolt", "Core")), *notes)
    assert notices(View(results)) == ["For each of Acme and Bolt: It lacks scores."]
