"""The rows of summaries where a group has no errors, on counts whose answers are worked by hand."""

import pytest

import evenmatch
from tests.analysis.test_differentials import evaluate, one

CRITERION = {"metric": "fnmr", "measure": "max_over_geomean", "limit": 2}


def test_no_estimate_where_a_stand_in_would_be_the_largest_rate(tmp_path):
    counts = {"a": (25, 0), "b": (1000, 5), "c": (1000, 5)}
    result = evaluate(tmp_path, counts, skip=["scores", "robustness"], criteria=[CRITERION])
    row = one(result, "max_over_geomean")
    assert (row["estimate"], row["lower"], row["upper"], row["reason"]) == (None, 1, None, "stand_in_largest")
    assert result.zero_rules.select("estimate", "reason").rows() == [(None, "stand_in_largest")] * 3
    verdicts = result.criteria.select("verdict", "point_verdict", "reason").rows()
    assert verdicts == [("inconclusive", "inconclusive", "stand_in_largest")]
    swept = result.sweep_differentials.filter(metric="fnmr", measure="max_over_geomean")
    assert len(swept) and swept["estimate"].null_count() == len(swept)
    assert not result.conformance.filter(id="6.5.2-e", status="unmet").rows()
    result.write(tmp_path / "out")
    assert one(evenmatch.load(tmp_path / "out"), "max_over_geomean") == row


def test_the_interval_holds_an_estimate_that_rests_on_a_stand_in(tmp_path):
    result = evaluate(tmp_path, {"a": (300, 0), "b": (300, 30)}, analysis={"zero_rule": "rule_of_three"})
    row = one(result, "max_over_geomean")
    assert row["estimate"] == pytest.approx(10**0.5) and row["reason"] == "zero_replaced"
    assert row["lower"] <= row["estimate"] and row["upper"] is None
