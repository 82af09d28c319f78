"""The first page says no more than the tables show. Expected words follow by hand from docs/report.md."""

import pytest

import evenmatch
from evenmatch.findings.sensitivity import DetectionLimit
from evenmatch.findings.table import add_findings
from evenmatch.report.sentences.gaps import could_be_missed_sentence
from evenmatch.report.sentences.page import page_text
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from evenmatch.result.scenario import BalanceRow
from tests.findings.test_standing import check, goes_with, opening, pair, table
from tests.report.helpers import html_of, made, words_of


@pytest.mark.parametrize(
    ("best", "worst", "size", "ending"),
    [
        (3.0, 3.1, "up to 3.1 times", ""),
        (1.9, 2.5, "up to 1.9 times", ", and for some groups one of up to 2.5 times"),
        (1.9, None, "up to 1.9 times", ", and for some groups one of any size"),
        (None, None, "any size", ""),
    ],
)
def test_a_detectable_gap_is_one_that_could_have_been_missed(best, worst, size, ending):
    sentence = could_be_missed_sentence("fmr", DetectionLimit("ratio", best, worst))
    assert sentence == f"The study could have missed a gap of {size} in the rate of false matches{ending}."


@pytest.mark.parametrize(
    ("name", "keys", "standing"),
    [("site", {"kind": "other"}, "confounded"), ("camera_model", {}, "confounded"), ("session", {}, "confounded"),
     ("income", {"kind": "other"}, "established"), ("birth_location", {}, "established"),
     ("site", {"kind": "ethnicity"}, "established")],
)  # fmt: skip
def test_a_variable_that_is_a_circumstance_decides_a_standing(name, keys, standing):
    rows = [*pair(1e-6), goes_with(name), check(f"adjusted:{name}", False, None)]
    assert table(*rows, variables={"g": {}, name: keys}) == [("g", "fnmr", standing)]


@pytest.mark.parametrize(("share_of_b", "differed"), [(1.0, False), (0.7, True)])
def test_only_groups_that_differed_are_said_to_and_a_confounded_third_is_told(share_of_b, differed):
    rows = [*pair(1e-6), *pair(1e-6, "X", ratio=8.0)[1:], *pair(1e-6, "X", "B", ratio=2.0, lower=1.5)[2:]]
    rows += [goes_with("site"), check("adjusted:site", True, 3.5), check("adjusted:site", False, None, group="X")]
    for group, share in {"A": 1.0, "B": share_of_b, "X": 0.0}.items():
        where = {"system": "s", "variable": "g", "factor": "site", "group": group, "subjects": 100}
        rows += [BalanceRow(**where, level="main", share=share), BalanceRow(**where, level="annex", share=1 - share)]
    text = opening(*rows)
    assert "equally: group “B”" in text and ("also differed in site" in text) == differed
    assert "“X” fared worse still, with 8.0 times the figure of “A”, but that gap is confounded with site." in text


@pytest.mark.parametrize("checks", [[], [check("adjusted:site", True, 2)]])
def test_a_public_edition_says_that_a_gap_was_not_checked(checks):
    results = made(*pair(1e-6), goes_with("site"), *checks)
    add_findings(results)
    text = page_text(View(make_public(results))).lead
    assert "also differed in site" in text and ("not checked against site" in text) == (not checks)


def test_an_interval_above_one_is_not_said_to_tell_nothing():
    text = words_of(html_of(made(*pair(1e-6), goes_with("site"), check("adjusted:site", False, 1.01))))
    assert "at the same site the gap is only weakly shown" in text and "stricter test" in text
    assert "cannot tell" not in text and "cannot separate" not in text


def test_a_size_says_that_the_first_page_counts_every_test():
    text = " ".join(str(evenmatch.size("fnmr", baseline=0.03, ratio=2)).split())
    assert "counts all the study's tests" in text and "--comparisons" in text
