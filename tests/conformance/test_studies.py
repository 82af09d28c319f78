"""Every kind of study is judged, and none is faulted for what does not apply to it."""

import polars as pl
import pytest

import evenmatch
from evenmatch.api.demo import write_demo
from evenmatch.conformance.assessment import RUN_AGAIN_KEY
from tests.conformance.helpers import gaps, rejudged, row_of

SCORES = {"path": "scores.csv"}
VECTORS = {"path": "vectors.npy", "samples": "samples.csv"}
SEARCHES = {"searches": "searches.csv", "candidates": "candidates.csv", "gallery": "gallery.csv"}
FIXED = {"threshold": {"value": 0.3}}

STUDIES = {
    "scores": (
        {"comparisons": SCORES, "threshold": {"target_fmr": 0.05}},
        {"6.3-b": "met", "6.9-b": "met", "7.4.4-b": "met", "6.6-a": "not_applicable", "7.6-a": "not_applicable"},
    ),
    "decisions": (
        {"comparisons": SCORES | {"decision": "decision"}},
        {"6.3-b": "unmet", "7.4.2-e": "unmet", "6.4.1-a": "met", "6.9-a": "not_applicable"},
    ),
    "decisions at a stated threshold": (
        {"comparisons": SCORES | {"decision": "decision"}, "threshold": {"value": 0, "operational": True}},
        {"6.3-b": "declared", "7.4.2-e": "declared"},
    ),
    "embeddings": ({"embeddings": VECTORS, **FIXED}, {"6.2.2-a": "met", "6.10.1-a": "unmet", "6.3-b": "unmet"}),
    "drawn gallery": (
        {"embeddings": VECTORS | {"trials": "searches", "gallery": {"subjects": 60, "by": "sex"}}, **FIXED},
        {"6.1-a": "met", "6.2.3-c": "met", "6.6-a": "met", "7.3-c": "not_applicable"},
    ),
    "rank alone": (
        {"identification": SEARCHES | {"rank": 1}},
        {"6.6-a": "unmet", "6.6-d": "met", "6.3-b": "not_applicable", "7.4.2-f": "not_applicable"},
    ),
    "log alone": (
        {"transactions": {"path": "log.csv"}},
        {"6.7-a": "met", "6.7-b": "met", "7.6-b": "met", "6.3-b": "not_applicable", "5.1-l": "not_applicable"},
    ),
}


def plan_of(system, **more):
    return {
        "format": 1,
        "subjects": {"path": "subjects.csv"},
        "variables": {"sex": {}},
        "systems": {"a": system},
        **more,
    }


def assert_sound(results):
    assert [row.id for row in results.conformance if row.field == RUN_AGAIN_KEY] == []
    assert all((row.field is not None) == (row.status in ("unmet", "deviation")) for row in results.conformance)


@pytest.mark.parametrize("name", STUDIES)
def test_kinds_of_study(run, name):
    system, expected = STUDIES[name]
    results = run(plan_of(system))
    assert {id: row_of(results, id).status for id in expected} == expected
    assert_sound(results)
    assert_sound(evenmatch.check(plan_of(system))._results)


def test_skipped_parts_do_not_apply(run):
    results = run(plan_of({"comparisons": SCORES, **FIXED}, analysis={"skip": ["scores", "sweep"]}))
    assert {row_of(results, id).status for id in ("6.9-a", "7.5-a", "7.4.4-b")} == {"not_applicable"}


def test_trials_that_name_nobody():
    scores = pl.DataFrame({"mated": [1, 0] * 50, "score": [1.0, 0.0] * 50})
    results = evenmatch.evaluate(scores=scores, threshold=0.5)._results
    assert {"5.1-c", "7.1-a", "7.2-c", "7.3-a"} <= set(gaps(results))
    assert_sound(results)


def test_a_census_needs_no_sample_size(run):
    results = run(plan_of({"comparisons": SCORES, **FIXED}, population="census", analysis={"skip": ["scores"]}))
    assert not {"5.1-k", "6.10.3-e", "6.10.3-f", "6.10.3-j"} & set(gaps(results))
    # That everyone took part is the tester's word.
    assert {row_of(results, id).status for id in ("6.10.3-f", "6.10.3-j")} == {"declared"}


def test_the_demo_meets_every_requirement_that_applies(tmp_path):
    results = evenmatch.evaluate(write_demo(tmp_path), skip=["robustness"])._results
    assert gaps(results) == gaps(results, "should") == {}
    assert results.departures == []
    # The opening comment of the demo's plan says what is planted.
    assert [(row.id, row.system, row.outcome) for row in results.hypotheses] == [
        ("H1", "installed", "supported"),
        ("H2", "installed", "refuted"),
        ("H2", "candidate", "inconclusive"),
        ("H3", "installed", "supported"),
        ("H3", "candidate", "supported"),
    ]


def test_the_bare_voxceleb_plan_lists_its_gaps(shared_data):
    results = evenmatch.evaluate(shared_data / "voxceleb1h" / "plan.toml", skip=["scores", "robustness"])._results
    assert {
        "5.1-a",
        "5.1-b",
        "5.1-f",
        "5.2.1-a",
        "5.2.2.2-d",
        "6.10.3-f",
        "7.2-a",
        "7.3-i",
        "7.4.2-m",
    } <= set(gaps(results))
    assert {row_of(results, id).status for id in ("6.2.2-a", "6.5.3-a", "7.4.2-k")} == {"met"}
    # Every pair of the hard list is of one gender and one nationality.
    assert [row.id for row in results.conformance if row.status in ("declared", "deviation")] == ["6.3-b"]
    assert "same-group pairs of 'gender' and 'nationality'" in row_of(results, "6.3-b").detail
    assert_sound(results)


def test_the_provenance_says_whether_people_are_anonymous(full):
    def nameless(results):
        return results.model_copy(update={"provenance": results.provenance.model_copy(update={"anonymous": True})})

    assert row_of(full, "5.2.1-c").status == "met"
    assert row_of(rejudged(full, {}, nameless), "5.2.1-c").status == "unmet"


def test_a_planned_metric_that_was_never_measured_meets_nothing():
    people = pl.DataFrame({"subject": range(60), "sex": ["F", "M"] * 30})
    trials = pl.DataFrame({"probe_subject": range(60), "reference_subject": range(60), "ok": [1, 1, 0] * 20})
    plan = {
        "format": 1, "subjects": {"path": people}, "variables": {"sex": {}},
        "systems": {"a": {"comparisons": {"path": trials, "decision": "ok"}}},
        "analysis": {"metrics": ["fter"]}, "effect": {"fter": {"ratio": 2}},
    }  # fmt: skip
    results = evenmatch.evaluate(plan)._results
    assert {row_of(results, id).status for id in ("6.10.3-j", "7.4.2-h", "7.4.2-i")} == {"unmet"}
    assert {row_of(results, id).status for id in ("7.4.2-d", "7.4.2-m")} == {"not_applicable"}
    assert "exploratory: FNMR" in row_of(results, "6.10.3-d").detail


def test_false_positives_outside_the_plan_are_still_read_with_their_scale(full):
    assert row_of(rejudged(full, {"analysis.metrics": ["fnmr"]}), "6.4.2-a").status == "met"
