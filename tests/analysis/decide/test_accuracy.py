"""Threshold-free figures, against sorting the raw scores."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu

import evenmatch
from tests.analysis.helpers import plan_for, study

FMRS = (0.1, 0.01, 0.0001)


def by_sorting(mated, non_mated):
    """The curve has a corner at every distinct score, and for the EER is straight between them."""
    cuts = np.append(np.unique([*mated, *non_mated]), np.inf)
    fnmr = np.searchsorted(np.sort(mated), cuts) / len(mated)
    fmr = 1 - np.searchsorted(np.sort(non_mated), cuts) / len(non_mated)
    return {
        "eer": np.interp(0, fnmr - fmr, fnmr),
        "auc": mannwhitneyu(mated, non_mated).statistic / len(mated) / len(non_mated),
        "min_dcf": (fnmr + 99 * fmr).min(),
        **{f"fnmr_at_fmr:{target}": fnmr[fmr <= target + 1e-12].min() for target in FMRS},
    }


def scores_of(trials, subjects, variable, group):
    people = (subjects if variable is None else subjects.filter(pl.col(variable) == group))["subject"].to_list()
    own = trials.filter(pl.col("probe_subject").is_in(people), pl.col("reference_subject").is_in(people))
    mated = (own["probe_subject"] == own["reference_subject"]).to_numpy()
    return own["score"].to_numpy()[mated], own["score"].to_numpy()[~mated]


def evaluated(folder, trials, subjects, comparisons=None, **accuracy):
    plan = plan_for(
        folder, trials, subjects, {"value": 1.0}, comparisons=comparisons, analysis={"skip": ["sweep", "robustness"]},
        accuracy={"fmrs": FMRS} | accuracy, intersections=[],
    )  # fmt: skip
    return evenmatch.evaluate(plan)


@pytest.mark.parametrize(
    ("rows", "digits", "direction", "failures"),
    [
        (60_000, 9, "similarity", "exclude"), (900, 9, "distance", "exclude"), (3000, 0, "distance", "exclude"),
        (3000, 1, "similarity", "non_match"),
    ],
)  # fmt: skip
def test_figures_equal_those_from_sorting(tmp_path, rows, digits, direction, failures):
    trials, subjects = study(1, people=40, rows=rows, digits=digits, failed=0.03, gap=0.6)
    written = trials.with_columns(pl.col("score") * (-1 if direction == "distance" else 1))
    options = {"direction": direction} | ({"failures": failures} if failures == "non_match" else {})
    result = evaluated(tmp_path, written, subjects, options, llr=True)
    counted = trials.fill_nan(-1e9) if failures == "non_match" else trials.drop_nans("score")
    assert result.accuracy.height == 7 * 6
    for (variable, group), found in result.accuracy.group_by("variable", "group"):
        expected = by_sorting(*scores_of(counted, subjects, variable, group))
        mated, non_mated = scores_of(trials.drop_nans("score"), subjects, variable, group)
        expected["cllr"] = (np.log2(1 + np.exp(-mated)).mean() + np.log2(1 + np.exp(non_mated)).mean()) / 2
        for metric, estimate, lower, upper in found.select("metric", "estimate", "lower", "upper").rows():
            assert estimate == pytest.approx(expected[metric], rel=1e-4 if metric == "auc" else 0.01), (group, metric)
            assert lower <= estimate <= upper

    sites = result.accuracy.filter(variable="site", metric="eer")["estimate"]
    spread = result.accuracy_spread.filter(variable="site", metric="eer").select("groups", "sd", "max_over_min")
    assert spread.row(0) == pytest.approx((3, sites.std(), sites.max() / sites.min()))
    assert not set(result.differentials["metric"]) & set(result.accuracy["metric"])


@pytest.mark.parametrize(("prior", "miss", "false_alarm"), [(0.01, 10, 1), (0.5, 100, 2)])
def test_min_dcf_with_costs_equals_the_least_over_every_threshold(tmp_path, prior, miss, false_alarm):
    trials, subjects = study(3, people=40, rows=60_000, digits=9, gap=0.6)
    result = evaluated(tmp_path, trials, subjects, prior=prior, cost_miss=miss, cost_false_alarm=false_alarm)
    for row in result.accuracy.filter(metric="min_dcf").to_dicts():
        mated, non_mated = scores_of(trials, subjects, row["variable"], row["group"])
        cuts = np.append(np.unique([*mated, *non_mated]), np.inf)
        fnmr = np.searchsorted(np.sort(mated), cuts) / len(mated)
        fmr = 1 - np.searchsorted(np.sort(non_mated), cuts) / len(non_mated)
        costs = miss * prior * fnmr + false_alarm * (1 - prior) * fmr
        assert row["estimate"] == pytest.approx(costs.min() / min(miss * prior, false_alarm * (1 - prior)), rel=0.01)
        assert row["lower"] <= row["estimate"] <= row["upper"]


def test_only_skipping_both_the_scores_and_the_sweep_leaves_the_figures_out(tmp_path):
    plan = plan_for(tmp_path, *study(4), {"value": 1.0}, analysis={"skip": ["robustness"]}, intersections=[])
    kept = evenmatch.evaluate(plan, skip="scores")
    assert kept.accuracy.equals(evenmatch.evaluate(plan).accuracy)
    assert kept.score_bins.is_empty()

    quick = evenmatch.evaluate(plan, skip="scores,sweep")
    assert quick.accuracy.is_empty()
    assert set(quick.accuracy_spread["metric"]) == {"fmr", "fnmr"}
    sites = quick.rates.filter(pl.col("group").is_not_null(), variable="site", metric="fnmr")["estimate"]
    assert quick.accuracy_spread.filter(variable="site", metric="fnmr")["sd"].item() == pytest.approx(sites.std())


def test_perfect_separation_thin_groups_and_one_kind_of_trial(tmp_path):
    trials, subjects = study(2, people=30)
    mated = pl.col("probe_subject") == pl.col("reference_subject")
    trials = trials.with_columns(pl.col("score") + 20 * mated)
    subjects = subjects.with_columns(site=pl.Series(["alone", "pair", "pair"] + ["many"] * 27))
    trials.extend(pl.DataFrame([("s0001", "s0002", 0.0)], trials.schema, orient="row"))
    result = evaluated(tmp_path, trials, subjects)
    everyone = {row["metric"]: row for row in result.accuracy.filter(pl.col("variable").is_null()).to_dicts()}
    assert everyone["eer"]["estimate"] == everyone["eer"]["lower"] == 0 < everyone["eer"]["upper"] < 0.2
    assert [everyone["auc"][column] for column in ("estimate", "lower", "reason")] == [1, None, "no_errors"]
    assert everyone["fnmr_at_fmr:0.0001"]["upper"] == 1
    reasons = result.accuracy.filter(variable="site", metric="eer").select("group", "reason").rows()
    assert dict(reasons) == {"alone": "no_trials", "many": None, "pair": "too_few_subjects"}
    assert set(result.accuracy_spread["variable"]) == {"sex"}
    assert result.accuracy_spread.filter(metric="eer")["max_over_min"].item() is None
