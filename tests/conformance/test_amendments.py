"""What changed after registration, and each vendor's verdict. The expected rows follow from the edits of the plan."""

import json

import pytest

from evenmatch.findings.vendors import verdict_rows
from evenmatch.report.sentences.amendments import amendment_sentences
from evenmatch.result.public.edition import make_public
from evenmatch.result.storage import read_results
from tests.conformance.helpers import rejudged
from tests.report.helpers import first_page

FNMR = {"metric": "fnmr", "limit": 0.5}
FMR = {"metric": "fmr", "limit": 0.9}


def changes(results):
    return [(row.system, row.change, row.metric, row.old, row.new) for row in results.amendments]


def test_a_loosened_limit_is_flagged_for_each_system_that_it_binds(full):
    results = rejudged(full, registered={"criteria.0.limit": 0.03})
    assert changes(results) == [(system, "limit", "fnmr", 0.03, 0.5) for system in ("one", "varying")]
    assert amendment_sentences(results.amendments) == [
        "After the plan was registered, the limit on the rate of wrong rejections was loosened from 3% to 50%."
    ]
    assert [(row.vendor, row.amended) for row in verdict_rows(results)] == [("one", True), ("varying", True)]


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ([FMR, FNMR], [FNMR], ("removed", "fmr", 0.9, None)),
        ([FNMR], [FMR, FNMR], ("added", "fmr", None, 0.9)),
        ([FNMR], [FNMR | {"level": "should"}], ("level", "fnmr", 0.5, 0.5)),
        ([FNMR], [FNMR | {"scope": "overall"}], ("criterion", "fnmr", 0.5, 0.5)),
        ([FNMR], [FNMR | {"system": "varying"}], ("removed", "fnmr", 0.5, None)),
    ],
)
def test_every_way_of_changing_a_criterion_is_flagged_and_touches_no_other(full, before, now, expected):
    results = rejudged(full, {"criteria": now}, registered={"criteria": before})
    assert [change[1:] for change in changes(results) if change[0] == "one"] == [expected]


def test_the_order_of_criteria_and_the_labels_are_no_change(full):
    now = {"criteria": [FMR, FNMR], "systems.one.label": "One", "variables.sex.label": "Sex at birth"}
    results = rejudged(full, now, registered={"criteria": [FNMR, FMR]})
    assert results.departures == results.amendments == []


def test_statements_move_no_verdict_and_settings_do(full):
    words = {
        "threshold.rationale": "Other.",
        "criteria.0.source": "A tender",
        "variables.sex.method_statement": "Asked.",
    }
    results = rejudged(full, registered=words)
    assert len(results.departures) == 3 and results.amendments == []
    assert rejudged(full, registered={"analysis.skip": []}).amendments == []
    assert changes(rejudged(full, registered={"analysis.confidence": 0.99})) == [(None, "other", None, None, None)]


def test_a_shared_threshold_is_flagged_for_those_who_use_it_and_loses_its_figures_in_public(full):
    results = rejudged(full, registered={"threshold.value": 0.25})
    assert changes(results) == [(system, "threshold", None, 0.25, 0) for system in ("one", "many")]
    assert [change[1:] for change in changes(make_public(results))] == [("threshold", None, None, None)] * 2


def test_a_result_that_was_stored_without_the_table_gets_it_from_its_departures(full, tmp_path):
    stored = json.loads(rejudged(full, registered={"criteria.0.limit": 0.03, "threshold.value": 0.25}).to_json())
    del stored["amendments"]
    (tmp_path / "results.json").write_text(json.dumps(stored), encoding="utf-8")
    assert changes(read_results(tmp_path / "results.json")) == [
        *((system, "threshold", None, None, None) for system in ("one", "many")),
        *((system, "limit", "fnmr", 0.03, 0.5) for system in ("one", "varying")),
    ]


@pytest.mark.parametrize(
    ("on_searches", "expected"),
    [
        ({"limit": 1}, ("pass", 2, 0, 0)),
        ({"limit": 0}, ("fail", 1, 1, 0)),
        ({"limit": 0, "level": "should"}, ("pass", 1, 0, 0)),
        ({"limit": 1, "metric": "iapar", "system": "many"}, ("inconclusive", 1, 0, 1)),
    ],
)
def test_a_vendor_has_the_worst_binding_verdict_of_its_systems(full, on_searches, expected):
    criteria = [{"metric": "fnmr", "limit": 1, "system": "one"}, {"metric": "fnir"} | on_searches]
    plan = {"systems.one.vendor": "Acme", "systems.many.vendor": "Acme"}
    plan["criteria"] = [criterion | {"scope": "overall"} for criterion in criteria]
    (row,) = verdict_rows(rejudged(full, plan))  # No criterion binds the third system, so it has no verdict.
    assert (row.vendor, row.verdict, row.passed, row.failed, row.inconclusive) == ("Acme", *expected)


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({}, [("one", "pass"), ("varying", "inconclusive")]),
        ({"systems.one.vendor": "Acme", "systems.varying.vendor": "Acme"}, [("Acme", "pass")]),
    ],
)
def test_no_vendor_passes_by_handing_in_no_log(full, plan, expected):
    criteria = [{"metric": "fnmr", "limit": 1, "scope": "overall"}, {"metric": "fter", "limit": 1, "scope": "overall"}]
    rows = verdict_rows(rejudged(full, plan | {"criteria": criteria}))
    assert [(row.vendor, row.verdict) for row in rows] == expected


@pytest.mark.parametrize(("registered", "would_fail"), [(0.001, True), (0.9, False)])
def test_the_first_page_says_if_the_registered_limit_would_fail(full, registered, would_fail):
    now = FNMR | {"limit": 0.95, "scope": "overall"}
    results = rejudged(full, {"criteria": [now]}, registered={"criteria": [now | {"limit": registered}]})
    assert ("Under the limits that were registered, it would fail." in first_page(results)) == would_fail
