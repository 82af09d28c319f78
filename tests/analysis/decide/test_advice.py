"""Advice, against trying every observed score."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import evenmatch
from tests.analysis.helpers import QUICK, interval, outcomes, plan_for, study

LIMIT = 0.05


def evaluated(folder, trials, subjects, threshold=1.0, comparisons=None, **more):
    analysis = {"skip": QUICK} | more.pop("analysis", {})
    plan = plan_for(folder, trials, subjects, {"value": threshold}, 1, comparisons, analysis, intersections=[], **more)
    return evenmatch.evaluate(plan)


def threshold_of(result, basis, **group):
    return result.advice.filter(basis=basis, **group)["threshold"].unique().item()


@pytest.mark.parametrize(("digits", "sign", "dtype"), [(6, 1, pl.Float32), (1, -1, pl.Float32), (0, 1, pl.Float64)])
def test_advice_is_the_loosest_and_can_be_pasted_back(tmp_path, digits, sign, dtype):
    trials, subjects = study(3, people=60, rows=5000, digits=digits, gap=0.5)
    trials = trials.with_columns(pl.col("score").cast(dtype))
    written = trials.with_columns(pl.col("score") * sign)
    options = {"direction": "similarity" if sign > 0 else "distance"}
    result = evaluated(
        tmp_path,
        written,
        subjects,
        sign * 1.0,
        options,
        advice={"variable": "sex", "fmr": LIMIT},
        analysis={"skip": []},
    )
    sex = dict(subjects.select("subject", "sex").rows())
    rows = {group: [row for row in trials.rows() if sex[row[0]] == sex[row[1]] == group] for group in "FM"}
    seen = np.unique(trials["score"].to_numpy().astype(float))
    impostors = {group: np.array([score for a, b, score in own if a != b]) for group, own in rows.items()}
    loosest = {
        group: next(cut for cut in seen if (scores >= cut).mean() <= LIMIT) for group, scores in impostors.items()
    }

    def false_matches(group, cut):
        return (impostors[group] >= cut).sum()

    for group in "FM":
        own, shared = sign * threshold_of(result, "per_group", group=group), sign * threshold_of(result, "estimate")
        assert false_matches(group, own) == false_matches(group, loosest[group])
        assert false_matches(group, shared) == false_matches(group, max(loosest.values()))
    assert all("7.4.5" in note for note in result.advice.filter(basis="per_group")["note"])

    shown = sign * threshold_of(result, "interval")
    assert shown >= shared
    assert max(interval(outcomes(own, shown, "fmr"))[1] for own in rows.values()) <= LIMIT
    if digits > 1:
        assert max(interval(outcomes(own, shown - 0.1, "fmr"))[1] for own in rows.values()) > LIMIT
    for basis in ("estimate", "interval"):
        rates = evaluated(tmp_path, written, subjects, threshold_of(result, basis), options).rates
        both = result.advice.filter(basis=basis, variable="sex").join(rates, on=["group", "metric"])
        assert both.height == 4
        assert both["estimate"].to_list() == both["estimate_right"].to_list()
        # The sweep has the advised threshold too, with the counts of an evaluation there for every variable.
        swept = result.sweep.filter(threshold=threshold_of(result, basis))
        same = swept.join(rates, on=["variable", "group", "metric"], nulls_equal=True)
        assert same.height == swept.height > 8 and same["errors"].to_list() == same["errors_right"].to_list()
        assert result.sweep_differentials.filter(threshold=threshold_of(result, basis), variable="site").height
    thresholds = result.sweep.filter(variable="sex", group="F", metric="fmr")["threshold"].to_list()
    assert thresholds == sorted(set(thresholds))


def test_it_names_the_group_that_is_short_of_people(tmp_path):
    trials, subjects = study(4, people=90, rows=9000)
    subjects = subjects.with_columns(site=pl.Series(["alone"] + ["small"] * 6 + [None] * 4 + ["large"] * 79))
    result = evaluated(tmp_path, trials, subjects, advice={"variable": "site", "fmr": 0.01})
    shown = result.advice.filter(basis="interval").select("group", "threshold", "reason").rows()
    assert shown == [(None, None, "too_few_subjects"), ("small", None, "too_few_subjects")]
    assert threshold_of(result, "estimate") is not None
    assert result.advice.filter(basis="estimate", group="alone", metric="fmr")["reason"].item() == "no_trials"
    assert set(result.advice.filter(basis="per_group")["group"]) == {"small", "large"}
    assert result.accuracy.is_empty()


def test_decisions_get_a_reason(tmp_path):
    trials, subjects = study(5)
    trials = trials.with_columns(matched=pl.col("score") > 1).drop("score")
    advice = {"variable": "sex", "fmr": LIMIT}
    result = evenmatch.evaluate(plan_for(tmp_path, trials, subjects, None, 1, {"decision": "matched"}, advice=advice))
    assert set(result.advice["reason"]) == {"not_measured"}


def test_advice_for_searches(tmp_path):
    rng = np.random.default_rng(6)
    people, enrolled = np.arange(400), 40
    scores = rng.normal(size=(400, enrolled)) + 0.5 * (people % 2)[:, None] + 4 * np.eye(400, enrolled)
    probe, reference = np.indices(scores.shape).reshape(2, -1)
    table = {"probe": probe, "probe_subject": probe, "reference": reference, "reference_subject": reference}
    pl.DataFrame(table | {"score": scores.ravel()}).write_parquet(tmp_path / "scores.parquet")
    pl.DataFrame({"subject": people, "sex": np.resize(["M", "F"], 400)}).write_parquet(tmp_path / "people.parquet")
    result = evenmatch.evaluate(
        {
            "format": 1, "subjects": {"path": tmp_path / "people.parquet"}, "variables": {"sex": {}},
            "systems": {"a": {"identification": {"scores": {"path": tmp_path / "scores.parquet"}}}},
            "threshold": {"value": 2}, "advice": {"variable": "sex", "fpir": 0.1}, "analysis": {"skip": QUICK},
        }
    )  # fmt: skip
    best = scores[enrolled + 1 :: 2].max(axis=1)
    women = {basis: result.advice.filter(basis=basis, group="F") for basis in ("estimate", "interval")}
    # With one search a person, the interval is Clopper and Pearson's.
    shown = max(k for k in range(18) if binomtest(k, 180).proportion_ci().high <= 0.1)
    for basis, alerts in (("estimate", 18), ("interval", shown)):
        threshold = threshold_of(result, basis)
        assert (best >= threshold).sum() == alerts
        fpir, fnir = women[basis].sort("metric", descending=True)["estimate"]
        assert (fpir, fnir) == (alerts / 180, (np.diag(scores)[1::2] < threshold).mean())
