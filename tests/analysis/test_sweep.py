"""The sweep's intervals and differentials, against plain loops over the trials."""

import polars as pl
import pytest

import evenmatch
from tests.analysis.helpers import groups_of, interval, outcomes, plan_for, study


@pytest.fixture(scope="module", params=[1, -1], ids=["similarity", "distance"])
def swept(request, tmp_path_factory):
    sign, (trials, subjects) = request.param, study(0, people=30, rows=900)
    plan = plan_for(
        tmp_path_factory.mktemp("sweep"), trials.with_columns(pl.col("score") * sign), subjects, {"value": sign * 1.23},
        comparisons={"direction": "similarity" if sign > 0 else "distance"}, intersections=[],
        analysis={"skip": ["scores", "robustness"], "measures": ["max_over_min"]},
    )  # fmt: skip
    return sign, trials.rows(), groups_of(subjects), evenmatch.evaluate(plan)


def test_intervals_count_people_at_every_threshold(swept):
    sign, trials, groups, result = swept
    for row in result.sweep.filter(pl.col("variable").ne_missing("site")).gather_every(3).to_dicts():
        of = groups.get(row["variable"])
        own = [t for t in trials if of is None or (of[t[0]] == of[t[1]] and row["group"] in (None, of[t[0]]))]
        counted = outcomes(own, sign * row["threshold"], row["metric"])
        assert (row["trials"], row["errors"]) == (len(counted), sum(error for _, error in counted))
        # The tally may not know which false matches are of one pair, which moves the interval a little.
        tolerance = 0.1 if row["metric"] == "fmr" else 1e-9
        assert (row["lower"], row["upper"]) == pytest.approx(interval(counted), rel=tolerance, abs=tolerance / 100)
    ordered = result.sweep.group_by("metric", "variable", "group").agg(pl.col("threshold").diff().min() > 0)
    assert ordered["threshold"].all()


def test_the_operating_threshold_repeats_the_rates_and_differentials(swept):
    sign, _, _, result = swept
    columns = ["metric", "variable", "group", "estimate", "lower", "upper"]
    assert set(result.sweep.filter(threshold=sign * 1.23).select(columns).rows()) == set(result.rates[columns].rows())
    key = ["variable", "metric", "measure", "group", "versus"]
    both = result.sweep_differentials.filter(threshold=sign * 1.23).join(result.differentials, key, nulls_equal=True)
    assert both.height == result.differentials.height
    assert {"ratio_to_all_trials", "max_over_min"} <= set(both["measure"])
    assert both["estimate"].to_list() == pytest.approx(both["estimate_right"].to_list())
