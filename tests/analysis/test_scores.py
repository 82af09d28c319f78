"""Score differentials against SciPy on the raw scores."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evenmatch
from tests.analysis.helpers import analysed, groups_of, plan_for, study


def raw_scores(trials, of, metric, group):
    probe, reference = (trials[side].replace_strict(of) for side in ("probe_subject", "reference_subject"))
    mated = trials["probe_subject"] == trials["reference_subject"]
    kept = (probe == group) & (reference == group) & (mated == (metric == "mated_score"))
    return trials["score"].filter(kept).drop_nans().to_numpy()


def assert_agrees_with_scipy(result, trials, groups):
    rows = result.differentials.filter(pl.col("metric").str.ends_with("mated_score"), measure="emd")
    assert len(rows)
    for variable, metric, group, versus in rows.select("variable", "metric", "group", "versus").rows():
        x, y = (raw_scores(trials, groups[variable], metric, label) for label in (group, versus))
        found = result.differentials.filter(variable=variable, metric=metric, group=group, versus=versus)
        found = found.rows_by_key("measure", named=True, unique=True)
        pooled_sd = np.sqrt((x.var() * len(x) + y.var() * len(y)) / (len(x) + len(y)))
        assert found["mean_difference"]["estimate"] == pytest.approx(x.mean() - y.mean(), abs=1e-9)
        assert found["mean_difference"]["trial_statistic"] == pytest.approx(stats.ttest_ind(x, y, equal_var=False)[0])
        assert found["emd"]["estimate"] == pytest.approx(stats.wasserstein_distance(x, y), abs=0.001 * pooled_sd)
        assert found["ks"]["estimate"] == pytest.approx(stats.ks_2samp(x, y, method="asymp").statistic, abs=0.001)
        assert all(row["lower"] <= row["estimate"] <= row["upper"] for row in found.values())


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("failures", ["exclude", "non_match"])
def test_distances_agree_with_scipy_with_ties_failures_and_outliers(tmp_path, digits, failures):
    trials, subjects = study(2, people=60, rows=30_000, digits=digits, failed=0.02, gap=0.3)
    trials[[3, 4, 5, 6], "score"] = [-70.5, 90.5, 400.5, -900.5]
    plan = plan_for(tmp_path, trials, subjects, {"value": 1.5}, comparisons={"failures": failures})
    plan["intersections"] = []
    assert_agrees_with_scipy(evenmatch.evaluate(plan, skip=["sweep", "robustness"]), trials, groups_of(subjects))


def test_histograms_that_start_too_coarse_are_refined(tmp_path):
    trials, subjects = study(3, people=60, rows=6000, digits=9)
    plan = plan_for(tmp_path, trials, subjects, {"value": 1.5}, analysis={"skip": ["sweep", "robustness"]})
    plan["intersections"] = []
    assert_agrees_with_scipy(analysed(plan, fine_bins=32, pilot_rows=300), trials, groups_of(subjects))


def test_interval_of_a_mean_is_the_t_interval_of_balanced_subjects():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 1)) + rng.normal(size=(30, 4))
    ids = np.repeat([f"s{index}" for index in range(30)], 4)
    trials = pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": values.ravel()})
    row = evenmatch.evaluate(scores=trials, threshold=0).scores.row(0, named=True)
    assert (row["lower"], row["upper"]) == pytest.approx(
        tuple(stats.ttest_1samp(values.mean(1), 0).confidence_interval())
    )


def test_a_planted_shift_is_found_in_mated_scores_only():
    trials, subjects = study(4, people=200, rows=20_000, gap=0.6)
    result = evenmatch.evaluate(scores=trials, subjects=subjects, by="sex", threshold=1.5, skip="robustness")
    for row in result.differentials.filter(pl.col("measure").is_in(["mean_difference", "emd", "ks"])).to_dicts():
        assert row["significant"] == (row["metric"] == "mated_score")
    shares = result.score_bins.group_by("group", "metric").agg(pl.sum("share"))["share"]
    assert shares.to_list() == pytest.approx([1] * 6, abs=0.005)


def test_chance_levels_of_distances_are_those_of_people_split_at_random():
    trials, subjects = study(6, people=200, rows=8000)
    result = evenmatch.evaluate(scores=trials, subjects=subjects, by="sex", threshold=1.5, skip=["sweep", "robustness"])
    rows = result.differentials.filter(metric="mated_score").rows_by_key("measure", named=True, unique=True)
    mated = trials.filter(pl.col("probe_subject") == pl.col("reference_subject"))
    people, score = np.unique(mated["probe_subject"].to_numpy(), return_inverse=True)[1], mated["score"].to_numpy()
    rng = np.random.default_rng(0)
    halves = [(score[half], score[~half]) for half in (rng.permutation(200)[people] < 100 for _ in range(200))]
    for measure, distances in (
        ("emd", [stats.wasserstein_distance(*pair) for pair in halves]),
        ("ks", [stats.ks_2samp(*pair, method="asymp").statistic for pair in halves]),
    ):
        levels = rows[measure]["chance_median"], rows[measure]["chance_p95"]
        assert levels == pytest.approx(tuple(np.percentile(distances, [50, 95])), rel=0.25)
