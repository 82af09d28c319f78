"""Criteria. Expected verdicts come from the rule itself, applied to the tables of rates and differentials."""

import math
import tomllib
from pathlib import Path

import polars as pl
import pytest

import evenmatch
from evenmatch.conformance.criteria import criteria_rows
from evenmatch.conformance.failures import failures_on
from evenmatch.plan.analysis import Criterion
from evenmatch.plan.load import parse_plan
from evenmatch.result.explain import ChangeRow
from evenmatch.result.model import Results
from tests.conformance.helpers import added, altered, changed, full_plan, rejudged, without

EXAMPLES = Path(__file__).parents[2] / "examples" / "criteria"
SKIP = ["scores", "sweep", "robustness"]
SEX = {"system": "one", "variable": "sex", "metric": "fnmr"}


def verdicts(results, *edits, changes=None, **criterion):
    criteria = {"criteria": [{"metric": "fnmr", "variable": "sex", **criterion}], **(changes or {})}
    return {row.group: row for row in rejudged(results, criteria, *edits).criteria if row.system == "one"}


def find(rows, **where):
    (row,) = (row for row in rows if all(getattr(row, key) == value for key, value in where.items()))
    return row


def test_a_rate_passes_or_fails_only_with_its_whole_interval(full):
    rate = find(full.rates, **SEX, group="F")
    expected = {
        rate.upper: ("pass", "pass"),
        math.nextafter(rate.upper, 0): ("inconclusive", "pass"),
        rate.estimate: ("inconclusive", "pass"),
        rate.lower: ("inconclusive", "fail"),
        math.nextafter(rate.lower, 0): ("fail", "fail"),
    }
    for limit, verdict in expected.items():
        row = verdicts(full, limit=limit)["F"]
        assert (row.verdict, row.point_verdict) == verdict


@pytest.mark.parametrize(("scope", "groups"), [("all", {None, "F", "M"}), ("overall", {None}), ("groups", {"F", "M"})])
def test_scope(full, scope, groups):
    assert set(verdicts(full, limit=0.5, scope=scope)) == groups


@pytest.mark.parametrize(
    ("measure", "limit", "lower", "upper", "verdict"),
    [
        ("ratio", 2, 0.2, 0.4, "fail"),
        ("ratio", 2, 0.4, 1.1, "inconclusive"),
        ("ratio", 2, 0.5, 2.0, "pass"),
        ("ratio", 2, 1.0, None, "inconclusive"),
        ("difference", 0.1, -0.3, -0.2, "fail"),
        ("difference", 0.1, -0.1, 0.1, "pass"),
        ("ratio_to_overall", 1.25, 0.1, 0.2, "pass"),
    ],
)
def test_only_limits_between_two_groups_hold_both_ways(full, measure, limit, lower, upper, verdict):
    edit = altered("differentials", {"lower": lower, "upper": upper}, **SEX, measure=measure)
    assert verdicts(full, edit, measure=measure, limit=limit)["F"].verdict == verdict


def test_errors_against_none_fail_on_the_estimate(full):
    edit = altered(
        "differentials", {"estimate": None, "lower": 0.7, "upper": None, "reason": "zero_rate"}, **SEX, measure="ratio"
    )
    row = verdicts(full, edit, measure="ratio", limit=2)["F"]
    assert (row.verdict, row.point_verdict) == ("inconclusive", "fail")


@pytest.fixture(scope="module")
def thin(run):
    """Ethnicity B is merged into A, which leaves the two cells of C too thin."""
    plan = full_plan()
    return run(
        {key: plan[key] for key in ("format", "subjects", "threshold")}
        | {
            "variables": {"ethnicity": {"map": {"B": "A"}}, "sex": {}},
            "intersections": plan["intersections"],
            "systems": {"one": {"comparisons": {"path": "scores.csv"}}},
            "analysis": {"min_subjects": 121, "skip": ["scores", "sweep", "robustness"]},
            "criteria": [
                {"metric": "fnmr", "measure": measure, "limit": limit, "variable": "sex+ethnicity"}
                for measure, limit in (
                    ("rate", 0.9),
                    ("rate", 0.01),
                    ("ratio", 50),
                    ("ratio_to_overall", 3.5),
                    ("gini", 0.99),
                    ("max_over_min", 50),
                )
            ],
        }
    )


def test_a_withheld_group_never_passes(thin):
    rows = [row for row in thin.criteria if row.group in ("F+C", "M+C")]
    assert {row.measure for row in rows} == {"rate", "ratio", "ratio_to_overall"}
    assert all("pass" not in (row.verdict, row.point_verdict) for row in rows)
    assert {row.verdict for row in rows if row.limit == 0.01} == {"fail"}
    assert {row.reason for row in thin.criteria if row.verdict == "inconclusive"} == {"too_few_subjects"}
    assert find(thin.criteria, measure="max_over_min").point_verdict == "inconclusive"
    assert find(thin.criteria, group="F+A", limit=0.9).verdict == "pass"
    summary = find(thin.criteria, measure="gini")
    assert summary.upper < summary.limit
    assert summary.verdict == "inconclusive"
    assert "'F+C'" in summary.note


def test_a_limit_that_a_group_cannot_fail_is_flagged(thin):
    # The group has a third of the trials, so its ratio to the pool is 3 at most.
    assert "cannot be failed" in find(thin.criteria, group="F+A", measure="ratio_to_overall").note


def test_a_planned_group_without_people_does_not_pass(full):
    rows = verdicts(full, changes={"variables.sex.groups": ["f", "M", "X"]}, limit=0.9, scope="groups")
    assert {group: row.verdict for group, row in rows.items()} == {"F": "pass", "M": "pass", "X": "inconclusive"}


def test_a_criterion_that_nothing_measured_does_not_pass(full):
    unknown = rejudged(full, {"criteria": [{"metric": "exception:lost", "limit": 0.5}]})
    assert [(row.system, row.verdict) for row in unknown.criteria] == [
        ("one", "inconclusive"),
        ("varying", "inconclusive"),
    ]
    lost = verdicts(full, without("differentials", **SEX), measure="ratio", limit=9)
    assert [row.verdict for row in lost.values()] == ["inconclusive"]


@pytest.mark.parametrize(
    ("metric", "verdict"),
    [("enrol_duration", "pass"), ("enrol_duration:median", "pass"), ("enrol_duration:p95", "fail")],
)
def test_durations(full, metric, verdict):
    # They are normal with mean 10 and standard deviation 2, so the 95th percentile is 13.3.
    assert verdicts(full, metric=metric, limit=11.5)["F"].verdict == verdict


def test_overlapping_criteria_give_each_row_once(full):
    twice = [{"metric": "fnmr", "limit": 0.5}, {"metric": "fnmr", "limit": 0.5, "variable": "sex"}]
    assert rejudged(full, {"criteria": twice}).criteria == rejudged(full).criteria


def test_strict_counts_shalls_and_criteria_only(full):
    assert failures_on(rejudged(full, {"design.validity": "TODO"})) == []
    (gap,) = failures_on(rejudged(full, {"application.use_case": "TODO"}))
    assert gap.startswith("7.2-a is unmet")
    failures = failures_on(rejudged(full, {"criteria.0.limit": 0.2}))
    assert [line.partition(" does not pass")[0] for line in failures] == ["'one'", "'varying'"]


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("63a", {("fmr", 1e-4), ("fnmr", 1e-2), ("fpir", 1e-3), ("fmr", 1.25), ("fnmr", 1.25), ("iapar", 0.07)}),
        ("63b", {("fmr", 1e-4), ("fnmr", 0.05), ("iapar", 0.07)}),
    ],
)
def test_examples(full, name, limits):
    text = (EXAMPLES / f"nist-sp-800-{name}-4.toml").read_text(encoding="utf-8")
    rows = rejudged(full, changed({}, tomllib.loads(text))).criteria
    assert {(row.metric, row.limit) for row in rows} == limits
    # The study's rates are 10% or more, and women are missed at 1.5 times the overall rate.
    assert {row.verdict for row in rows if row.measure == "rate" and row.estimate is not None} == {"fail"}
    in_groups = {(row.metric, row.measure) for row in rows if row.group == "F" and row.verdict == "fail"}
    assert in_groups >= {("fnmr", "ratio_to_overall") if name == "63a" else ("fmr", "rate")}
    assert "against the current" in text
    assert [row.system for row in rows if row.rule == "one_threshold" and row.verdict == "fail"] == ["varying"]


def test_groups_at_twice_the_overall_fmr_fail_only_against_all_trials():
    # By construction 10% of pairs within a sex match and none across, so the overall FMR is 5%.
    pairs = [(one, (one + step) % 600) for one in range(600) for step in range(1, 41)]
    rows = [(f"p{a}", f"p{b}", float((a - b) % 600 in (598, 596))) for a, b in pairs] + [("p0", "p0", 1.0)]
    scores = pl.DataFrame(rows, ["probe_subject", "reference_subject", "score"], orient="row")
    subjects = pl.DataFrame({"subject": [f"p{number}" for number in range(600)], "sex": ["F", "M"] * 300})
    results = evenmatch.evaluate(scores=scores, subjects=subjects, by="sex", threshold=0.5, skip=SKIP)._results
    example = tomllib.loads((EXAMPLES / "nist-sp-800-63a-4.toml").read_text(encoding="utf-8"))
    results.plan = results.plan.model_copy(update={"criteria": [Criterion(**one) for one in example["criteria"]]})
    women = {row.measure: row for row in criteria_rows(results) if (row.metric, row.group) == ("fmr", "F")}
    assert (women["ratio_to_all_trials"].estimate, women["ratio_to_all_trials"].verdict) == (pytest.approx(2), "fail")
    assert (women["ratio_to_overall"].estimate, women["ratio_to_overall"].verdict) == (pytest.approx(1), "pass")
    assert "[advice]" in women["ratio_to_all_trials"].note
    assert women["ratio_to_overall"].note is None


@pytest.mark.parametrize(
    ("keys", "changes", "verdict"),
    [
        ({"one_threshold": True}, {}, "pass"),
        ({"kinds": ["sex", "age", "skin_lightness"]}, {}, "pass"),
        ({"kinds": ["sex", "other"]}, {}, "pass"),
        ({"kinds": ["sex", "other"]}, {"variables.glasses.kind": "gender"}, "fail"),
        ({"gallery_share": 0.9}, {}, "inconclusive"),
        # The gallery has 360 people.
        ({"gallery_share": 0.9}, {"gallery.operational_size": 400}, "pass"),
        ({"gallery_share": 0.9}, {"gallery.operational_size": 401}, "fail"),
        ({"gallery_share": 0.9}, {"deployment": {"variable": "sex", "gallery": {"F": 300, "M": 300}}}, "fail"),
    ],
)
def test_rules_of_measurement(full, keys, changes, verdict):
    results = rejudged(full, {"criteria": [{"metric": "fpir", "limit": 0.9, "scope": "overall", **keys}], **changes})
    assert [(row.rule, row.verdict) for row in results.criteria] == [(None, "pass"), (*keys, verdict)]
    assert any("does not pass the rule" in line for line in failures_on(results)) == (verdict != "pass")


def test_a_should_gets_its_verdict_and_fails_nothing(full):
    results = rejudged(full, {"criteria.0.limit": 0.01, "criteria.0.level": "should", "criteria.0.one_threshold": True})
    assert "fail" in {row.verdict for row in results.criteria}
    assert failures_on(results) == []


def test_an_alarm_is_a_strict_failure(full):
    where = {**SEX, "group": "F", "versus": None, "estimate": 2, "lower": 1.5, "upper": 3}
    periods = {"2026-03": False, "2026-04": True, "2026-05": True}
    edits = [added("changes", ChangeRow(**where, period=period, alarm=alarm)) for period, alarm in periods.items()]
    assert failures_on(rejudged(full, {}, *edits)) == ["'one' raised a monitoring alarm on fnmr, first in 2026-04."]


@pytest.mark.parametrize(
    ("metric", "systems"),
    [
        ("template_failure", {"pairs", "searches", "scores", "lists"}),
        ("iapar", {"pairs", "scores"}),
        ("misidentification", {"searches", "lists"}),
        ("bpcer", {"log"}),
    ],
)
def test_every_system_of_the_kind_that_a_metric_is_about_answers_for_it(full, metric, systems):
    vectors, plan = {"path": "vectors.npy", "samples": "samples.csv"}, full_plan()
    mix = {
        "pairs": {"embeddings": vectors},
        "searches": {"embeddings": vectors | {"trials": "searches", "gallery": {"subjects": 60}}},
        "scores": {"comparisons": {"path": "scores.csv"}},
        "lists": plan["systems"]["many"],
        "log": {"transactions": {"path": "log.csv"}},
    }
    planned = parse_plan(changed(plan, {"systems": mix, "criteria": [{"metric": metric, "limit": 0.5}]}), "test")
    rows = criteria_rows(Results(provenance=full.provenance, plan=planned))
    assert {row.system: row.reason for row in rows} == dict.fromkeys(systems, "not_measured")


def test_a_system_without_scores_is_told_what_advice_needs():
    trials = pl.DataFrame({"mated": [1, 0] * 50, "ok": [1, 1, 1, 0] * 25})
    systems = {"a": {"comparisons": {"path": trials, "decision": "ok"}}}
    result = evenmatch.evaluate({"format": 1, "systems": systems, "criteria": [{"metric": "fmr", "limit": 0.01}]})
    assert result.criteria["note"].item().startswith("Give this system's scores, and [advice]")


def test_what_the_system_fails_is_listed_before_what_the_plan_lacks(full):
    lines = failures_on(rejudged(full, {"application.use_case": "TODO", "criteria.0.limit": 0.2}))
    assert ["does not pass" in line for line in lines] == [True, True, False]


def test_a_rate_without_errors_is_not_sent_to_look_for_a_threshold():
    trials = pl.DataFrame({"mated": [1, 0] * 50, "ok": [1, 0] * 50})
    systems = {"a": {"comparisons": {"path": trials, "decision": "ok"}}}
    result = evenmatch.evaluate({"format": 1, "systems": systems, "criteria": [{"metric": "fmr", "limit": 0.01}]})
    assert result.criteria.select("verdict", "note").row(0) == ("inconclusive", None)
