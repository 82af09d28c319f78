"""The rules around differentials, on counts whose answers are worked by hand."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evenmatch
from evenmatch import measures
from tests.analysis.helpers import QUICK, plan_for, study


def evaluate(tmp_path, counts, variable=None, skip=QUICK, **more):
    """`counts` gives each group's people, who make one mated trial each, and how many of them fail."""
    groups = [group for group, (people, _) in counts.items() for _ in range(people)]
    scores = [float(index >= errors) for people, errors in counts.values() for index in range(people)]
    ids = [f"s{index}" for index in range(len(groups))]
    trials = pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": scores})
    subjects = pl.DataFrame({"subject": ids, "g": pl.Series(groups, dtype=pl.String)})
    plan = plan_for(
        tmp_path,
        trials,
        subjects,
        {"value": 0.5},
        analysis={"min_subjects": 20} | more.pop("analysis", {}),
        **more,
    )
    return evenmatch.evaluate(plan | {"variables": {"g": variable or {}}, "intersections": []}, skip=skip)


def one(result, measure, **key):
    return result.differentials.filter(metric="fnmr", measure=measure, **key).row(by_predicate=pl.lit(True), named=True)


def test_order_follows_names_and_magnitude_follows_data(tmp_path):
    result = evaluate(tmp_path, {"b": (400, 40), "a": (200, 5)})
    ratio, difference = one(result, "ratio"), one(result, "difference")
    assert (ratio["group"], ratio["versus"], ratio["higher"]) == ("a", "b", "b")
    assert (ratio["estimate"], ratio["magnitude"]) == pytest.approx((0.25, 4))
    assert (difference["estimate"], difference["magnitude"]) == pytest.approx((-0.075, 0.075))
    sd = math.sqrt(0.025 * 0.975 / 200 + 0.1 * 0.9 / 400)
    assert difference["trial_upper"] == pytest.approx(-0.075 + 1.959964 * sd)
    assert ratio["trial_upper"] == pytest.approx(0.25 * (1 + 1.959964 * math.sqrt(0.975 / 5 + 0.9 / 40)))
    assert ratio["significant"] and ratio["operational"] is None


def test_thin_and_missing_groups_count_in_the_pool_and_in_no_differential(tmp_path):
    result = evaluate(tmp_path, {"a": (100, 10), "b": (100, 20), "thin": (19, 19), None: (81, 11)})
    assert result.rates.filter("withheld", metric="fnmr")["group"].to_list() == ["thin", "(missing)"]
    assert set(result.differentials["group"].drop_nulls()) == {"a", "b"}
    to_overall = one(result, "ratio_to_overall", group="b")
    assert (to_overall["estimate"], to_overall["ceiling"]) == pytest.approx((0.2 / (60 / 300), 3))
    assert one(result, "gini")["estimate"] == pytest.approx(1 / 3)
    assert "“thin”, “(missing)”" in one(result, "gini")["note"]


def test_many_groups_are_compared_with_the_largest_or_the_baseline(tmp_path):
    counts = {f"g{index:02}": (30 + (index == 4), 3) for index in range(13)}
    assert evaluate(tmp_path, counts).differentials.filter(measure="ratio")["versus"].to_list() == ["g04"] * 12
    named = evaluate(tmp_path, counts, {"baseline": "g09"}).differentials
    assert set(named.filter(measure="ratio")["versus"]) == {"g09"}
    del counts["g12"]
    assert len(evaluate(tmp_path, counts).differentials.filter(measure="ratio")) == 66
    with pytest.raises(evenmatch.InputError, match="nobody is in the group 'g99'"):
        evaluate(tmp_path, counts, {"baseline": "g99"})


def test_zero_rules(tmp_path):
    result = evaluate(tmp_path, {"a": (300, 0), "b": (1000, 5)})
    rules = result.zero_rules.rows_by_key("rule", named=True, unique=True)
    # The other two stand-ins, 0.0099 and 0.01, would be larger than the 0.005 of the group with errors.
    assert [row["estimate"] for row in rules.values()] == [pytest.approx((0.005 * 300) ** 0.5), None, None]
    assert ["worst" in row["note"] for row in rules.values()] == [False, True, True]
    summary = one(result, "max_over_geomean")
    assert (summary["estimate"], summary["upper"]) == (rules["one_over_trials"]["estimate"], None)
    rules = evaluate(tmp_path, {"a": (300, 0), "b": (1000, 50)}).zero_rules
    assert (rules["estimate"] ** 2).to_list() == pytest.approx([0.05 * 300, 0.05 / 0.009936, 5], rel=1e-4)


def test_a_ratio_over_zero_keeps_its_lower_limit(tmp_path):
    ratio = one(evaluate(tmp_path, {"a": (300, 30), "b": (300, 0)}), "ratio")
    assert (ratio["estimate"], ratio["upper"], ratio["significant"]) == (None, None, True)
    assert ratio["lower"] > 1 and ratio["note"]


def test_without_errors_every_null_has_a_reason(tmp_path):
    result = evaluate(tmp_path, dict.fromkeys("abc", (50, 0)), skip=[])
    assert not result.differentials["significant"].any()
    for table in (result.differentials, result.rates):
        assert table.filter(pl.col("estimate").is_null())["note"].null_count() == 0
    assert one(result, "gini")["estimate"] is None


@pytest.mark.parametrize(("errors", "verdict"), [(520, "within"), (700, "inconclusive"), (1000, "exceeds")])
def test_operational_verdict(tmp_path, errors, verdict):
    result = evaluate(tmp_path, {"a": (5000, 500), "b": (5000, errors)}, effect={"fnmr": {"ratio": 1.4}})
    assert one(result, "ratio")["operational"] == verdict
    assert one(result, "difference")["operational"] is None


def test_benchmark_is_the_exact_binomial_test(tmp_path):
    result = evaluate(tmp_path, {"a": (200, 2), "b": (200, 20)}, benchmarks=[{"metric": "fnmr", "value": 0.05}])
    low, high = (one(result, "ratio_to_benchmark", group=group) for group in "ab")
    assert (low["estimate"], high["estimate"]) == pytest.approx((0.2, 2))
    assert (high["lower"], high["upper"]) == pytest.approx(np.array(stats.binomtest(20, 200).proportion_ci()) / 0.05)
    assert high["p_value"] == pytest.approx(2 * stats.binom.sf(19, 200, 0.05))
    assert low["p_value"] == pytest.approx(2 * stats.binom.cdf(2, 200, 0.05))


def test_chance_level_and_trial_interval_of_a_summary(tmp_path):
    gini = one(evaluate(tmp_path, {"a": (2000, 200), "b": (2000, 300)}), "gini")
    # For two groups Gini is |p1 - p2| / (p1 + p2), so the normal approximation gives both.
    assert gini["chance_p95"] == pytest.approx(1.96 * math.sqrt(2 * 0.125 * 0.875 / 2000) / 0.25, rel=0.08)
    sd = 2 * math.sqrt(0.15**2 * 0.09 + 0.1**2 * 0.1275) / math.sqrt(2000) / 0.25**2
    assert gini["trial_upper"] - gini["estimate"] == pytest.approx(1.96 * sd, rel=0.08)


def test_a_gap_that_only_stands_out_alone_says_so(tmp_path):
    result = evaluate(tmp_path, {"a": (500, 30), "b": (500, 50), "c": (500, 40), "d": (500, 41)})
    row = one(result, "difference", group="a", versus="b")
    assert row["upper"] < 0 and not row["significant"]
    assert "one of 6 comparisons" in row["note"]


def test_sweep_differentials_follow_the_sweep_and_meet_the_operating_point():
    trials, subjects = study(1, people=90, rows=5000)
    result = evenmatch.evaluate(scores=trials, subjects=subjects, by="site", target_fmr=0.05, skip="scores")
    operating = result.sweep_differentials.filter(threshold=result.thresholds["value"].item())
    assert operating["estimate"].to_list() == pytest.approx(result.differentials["estimate"].to_list())
    curve = result.sweep_differentials.filter(metric="fnmr", measure="gini").drop_nulls("estimate")
    assert 20 <= result.sweep["threshold"].n_unique() <= 40
    for threshold, estimate in curve.select("threshold", "estimate").rows():
        rates = result.sweep.filter(metric="fnmr", threshold=threshold).drop_nulls("group")["estimate"]
        assert estimate == pytest.approx(sum(abs(a - b) for a in rates for b in rates) / (12 * rates.mean()))


def test_plain_formulas():
    assert measures.gini([0.01, 0.02, 0.04]) == pytest.approx(3 / 7)
    assert measures.max_over_geomean([0.01, 0.02, 0.04]) == pytest.approx(2)
    assert measures.max_over_geomean([0, 0.04], trials=[100, 100]) == pytest.approx(2)
    assert math.isnan(measures.max_over_geomean([0, 0.04]))
    assert (measures.ratio(0.01, 0.04), measures.difference(0.01, 0.04)) == pytest.approx((4, -0.03))
    for rates in ([0.1], [3, 5], [0.1, math.nan], "rates"):
        with pytest.raises(evenmatch.InputError):
            measures.gini(rates)
