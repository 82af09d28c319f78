"""Each check of a finding must equal a fresh evaluation under the changed condition."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.helpers import QUICK, groups_of, outcomes, plan_for, study

KEY = ["variable", "metric", "measure", "group", "versus"]


@pytest.fixture(scope="module")
def data():
    trials, subjects = study(6, people=120, rows=14_000, digits=6, gap=0.8)
    women = subjects.filter(sex="F")["subject"].implode()
    alike = pl.all_horizontal(pl.col("probe_subject", "reference_subject").is_in(women))
    lift = 0.7 * (alike & (pl.col("probe_subject") != pl.col("reference_subject")))
    return trials.with_columns(pl.col("score") + lift), subjects


@pytest.fixture(scope="module")
def result(data, tmp_path_factory):
    criteria = [{"metric": "fmr", "limit": 0.01, "scope": "overall"}]
    plan = plan_for(tmp_path_factory.mktemp("study"), *data, {"value": 1.7}, criteria=criteria)
    return evenmatch.evaluate(plan, skip="scores")


def assert_equals_fresh(checks, fresh):
    checks = checks.filter(finding="significant")
    joined = checks.join(fresh.differentials, on=KEY, nulls_equal=True)
    assert len(joined) == len(checks) > 0
    for column in ("estimate", "lower", "upper"):
        assert joined[column].to_list() == pytest.approx(joined[f"{column}_right"].to_list())
    assert joined["survives"].to_list() == joined["significant"].to_list()


def test_every_finding_gets_every_check(result):
    findings = result.differentials.filter("significant")
    assert set(findings["metric"]) == {"fmr", "fnmr"}
    assert len(result.robustness.filter(finding="significant")) == 5 * len(findings)
    assert result.robustness.filter(finding="failed", measure="rate")["survives"].to_list() == [True] * 5


def test_published_interval(result, data, tmp_path):
    plan = plan_for(tmp_path, *data, {"value": 1.7}, analysis={"interval": "korn_graubard"})
    assert_equals_fresh(result.robustness.filter(check="korn_graubard"), evenmatch.evaluate(plan, skip=QUICK))


@pytest.mark.parametrize(("check", "side"), [("looser_threshold", -1), ("stricter_threshold", 1)])
def test_neighbouring_thresholds(result, data, tmp_path, check, side):
    checks = result.robustness.filter(check=check)
    threshold = float(re.search(r"\d\.\d+", checks["note"][0])[0])
    assert 0 < side * (threshold - 1.7) < 0.4
    assert_equals_fresh(checks, evenmatch.evaluate(plan_for(tmp_path, *data, {"value": threshold}), skip=QUICK))


@pytest.mark.parametrize("metric", ["fmr", "fnmr"])
@pytest.mark.parametrize("variable", ["sex", "sex+site"])
def test_without_the_people_with_most_errors(result, data, tmp_path, metric, variable):
    trials, subjects = data
    of = groups_of(subjects)[variable]
    within = [(a, b, score) for a, b, score in trials.rows() if of[a] == of[b]]
    errors = Counter(person for people, error in outcomes(within, 1.7, metric) if error for person in people)
    ranked = sorted(errors, key=lambda person: (-errors[person], person))
    top = [person for group in set(of.values()) for person in [p for p in ranked if of[p] == group][:3]]
    left = trials.filter(~pl.any_horizontal(pl.col("probe_subject", "reference_subject").is_in(top)))
    checks = result.robustness.filter(check="without_top_subjects", metric=metric, variable=variable)
    assert_equals_fresh(checks, evenmatch.evaluate(plan_for(tmp_path, left, subjects, {"value": 1.7}), skip=QUICK))


def test_a_failure_that_rests_on_three_people_does_not_survive(tmp_path):
    ids = np.repeat([f"s{index:02}" for index in range(40)], 5)
    trials = pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": np.arange(200) / 100})
    subjects = pl.DataFrame({"subject": np.unique(ids), "sex": "F", "site": "a"})
    criteria = [{"metric": "fnmr", "limit": 0.01, "scope": "overall"}]
    checks = evenmatch.evaluate(plan_for(tmp_path, trials, subjects, {"value": 0.15}, criteria=criteria)).robustness
    assert checks.filter(check="without_top_subjects").select("estimate", "survives").row(0) == (0, False)


def test_false_rejects_are_checked_at_other_thresholds_too(tmp_path):
    data = study(2, people=80, rows=6000, failed=0.03, gap=1.2)
    checks = evenmatch.evaluate(plan_for(tmp_path, *data, {"value": 1.7}), skip="scores").robustness
    checks = checks.filter(metric="false_reject", check="looser_threshold")
    threshold = float(re.search(r"\d\.\d+", checks["note"][0])[0])
    assert_equals_fresh(checks, evenmatch.evaluate(plan_for(tmp_path, *data, {"value": threshold}), skip=QUICK))
