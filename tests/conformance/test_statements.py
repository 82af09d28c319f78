import pytest

from evenmatch.plan.statements import is_stated
from tests.conformance.helpers import DROP, SAID, altered, gaps, rejudged, row_of

EXPLAINED = {"variables.ethnicity.deviation_reason": SAID, "variables.ethnicity.inferential_errors": SAID}


@pytest.mark.parametrize(
    "text",
    [None, "", " \n", "...", "?", "-", "TODO", "todo: ask", "T.B.D.", "tbc", "xxx", "To be determined.",
     "Faces of TBD people", "<describe the data>", "[insert text here]", "Lorem ipsum dolor sit amet"],
)  # fmt: skip
def test_a_placeholder_is_no_statement(text):
    assert not is_stated(text)


@pytest.mark.parametrize(
    "text", ["None.", "=1+1", "<script>", "$5", "#import", "خصوصية", "年龄", "Pending cases are left out."]
)
def test_any_other_text_is_one(text):
    assert is_stated(text)


def test_a_disclosed_breach_is_a_deviation_and_still_falls_short(full):
    results = rejudged(full, {"variables.ethnicity.method": "tester_assigned", **EXPLAINED})
    assert {id: row_of(results, id).status for id in gaps(results)} == {
        "5.2.2.3-c": "deviation",
        "5.2.2.3-g": "deviation",
    }
    assert row_of(results, "5.2.2.3-h").status == "declared"


def test_any_gap_can_be_owned_up_to(full):
    owned = {"design.controls": DROP, "deviations": [{"field": "5.1-j", "reason": SAID}]}
    assert row_of(rejudged(full, owned), "5.1-j").status == "deviation"


@pytest.mark.parametrize(
    "changes",
    [
        {"variables.ethnicity.column": "Nationality"},
        {"variables.ethnicity.column": "skinTone"},
        {"variables.ethnicity.column": "glasses"},
        {"variables.ethnicity.derived_from": "native_language"},
        {"variables.ethnicity.kind": "birthplace"},
    ],
)
def test_proxies_for_ethnicity(full, changes):
    assert row_of(rejudged(full, changes), "5.2.2.3-i").status == "unmet"


@pytest.mark.parametrize(
    "changes",
    [
        {"variables.ethnicity.column": "race at birth"},
        {"variables.ethnicity.derived_from": "n/a"},
        {"hypotheses.0.statement": "Women are missed more often, whatever their ethnicity."},
    ],
)
def test_a_word_alone_makes_no_proxy(full, changes):
    results = rejudged(full, changes)
    assert row_of(results, "5.2.2.3-i").status == "declared"
    assert gaps(results) == {}


def test_merged_and_declined_answers_are_among_the_options(full):
    sex = {
        "options_presented": ["female", "f", "M", "Rather not say"],
        "map": {"Female": "F"},
        "missing": ["rather not say"],
    }
    results = rejudged(full, {f"variables.sex.{key}": value for key, value in sex.items()})
    assert results.departures == []
    assert gaps(results) == {}


def test_historical_capture_dates_do_not_date_the_test(full):
    late = {"approved": "2025-06-01"}
    assert row_of(rejudged(full, late), "5.1-a").status == "unmet"
    assert row_of(rejudged(full, late | {"data.origin": "historical"}), "5.1-a").status == "declared"


def test_an_uneven_gallery_is_not_balanced(full):
    shrunk = {"F", "A", "F+A", "<170"}
    results = rejudged(full, {}, *(altered("gallery", {"references": 7}, group=group) for group in shrunk))
    assert row_of(results, "6.2.3-d").status == "unmet"


def test_a_threshold_set_within_groups_is_a_deviation(full):
    row = row_of(rejudged(full, {"systems.one.threshold": {"target_fmr": 0.5, "within": "sex"}}), "6.3-b")
    assert (row.status, row.field) == ("deviation", "systems.one.threshold.within")
