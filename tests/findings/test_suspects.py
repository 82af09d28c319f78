"""What suspect identities do to a finding. Expected values follow by hand from the rule in docs/methods.md."""

import pytest

from evenmatch.findings.table import add_findings, findings_of
from evenmatch.report.sentences.page import page_text
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from evenmatch.result.suspects import SuspectRow
from tests.findings.test_standing import VARIABLES, check, opening, pair, table
from tests.report.helpers import made, rate


@pytest.mark.parametrize(("survives", "standing"), [(True, "established"), (False, "confounded")])
def test_the_check_without_suspects_decides_the_standing(survives, standing):
    rows = [*pair(1e-6), check("without_suspects", survives)]
    assert table(*rows, columns=("standing", "rests_on_suspects")) == [(standing, not survives)]
    sentence = opening(*rows)
    assert ("not served equally" in sentence) == survives
    assert ("may be mislabelled" in sentence) == (not survives)
    assert "differed in" not in sentence


def test_a_gap_that_was_not_checked_keeps_its_standing_with_a_note():
    ((standing, note),) = table(*pair(1e-6), check("korn_graubard", True), columns=("standing", "note"))
    assert standing == "established" and "not checked for suspect identities" in note


def test_an_unchecked_near_copy_falls_with_its_original():
    rows = [*pair(1e-6), *pair(1e-6, metric="frr"), check("without_suspects", False)]
    assert {standing for _, _, standing in table(*rows)} == {"confounded"}


def test_suspects_in_one_group_do_not_hide_a_real_gap_in_another():
    rows = [*pair(1e-6, "B", ratio=8), *pair(1e-6, "C")[1:], *pair(0.3, "B", "C", ratio=2, lower=0.8)[2:]]
    rows += [check("without_suspects", False), check("without_suspects", True, 3, group="C")]
    assert table(*rows, columns=("group", "standing")) == [("C", "established")]
    assert "“B” fared worse still" in opening(*rows) and "suspect identities" in opening(*rows)


def test_a_public_edition_still_says_that_the_gap_rests_on_suspects():
    results = made(*pair(1e-6), check("without_suspects", False), variables=VARIABLES)
    add_findings(results)
    lead = page_text(View(make_public(results, findings_of))).lead
    assert "may be mislabelled" in lead and "not served equally" not in lead


def test_the_first_page_counts_suspects_and_their_share_of_the_errors():
    everyone = rate(None, 0.01).model_copy(update={"variable": None, "metric": "fmr", "errors": 289})
    found = SuspectRow(system="s", variable=None, group=None, metric="fmr", pairs=3, samples=0, errors=217, share=0.75)
    remarks = page_text(View(made(everyone, found))).remarks["Suspect identities"]
    assert "3 pairs of identities" in remarks[0].text and "217 of the 289 false matches (75%)" in remarks[0].text
    nothing = found.model_copy(update={"pairs": 0, "errors": 0})
    assert page_text(View(made(everyone, nothing))).remarks["Suspect identities"] == []
