"""Every count and interval against plain loops over the trials."""

import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evenmatch
from evenmatch.tally import band, batches, counters, pairs, pilot, profiles, threshold
from tests.analysis import helpers
from tests.analysis.helpers import QUICK, assert_same_tables, groups_of, outcomes, plan_for, study

RATE_TABLES = ["thresholds", "rates", "cross_group", "differentials", "ledger"]


def check_row(row, expected):
    assert (row["trials"], row["errors"]) == (len(expected), sum(error for _, error in expected))
    if "subjects" in row:
        assert row["subjects"] == len({person for people, _ in expected for person in people})
        assert (row["lower"], row["upper"]) == (pytest.approx(helpers.interval(expected)) if expected else (None, None))


def in_cell(rows, groups, variable, group):
    if variable is None:
        return rows
    of = groups[variable]
    return [(a, b, score) for a, b, score in rows if of[a] == of[b] and group in (None, of[a])]


@settings(max_examples=8)
@given(
    seed=st.integers(0, 999), digits=st.sampled_from([0, 1, 6]), target=st.sampled_from([0.001, 0.05, 0.29]),
    failures=st.sampled_from(["exclude", "non_match"]), within=st.sampled_from([None, "sex"]),
)  # fmt: skip
def test_tally_equals_a_brute_force_count(tmp_path_factory, seed, digits, target, failures, within):
    trials, subjects = study(seed, digits=digits, failed=0.05)
    rule = {"target_fmr": target} | ({"within": within} if within else {})
    plan = plan_for(tmp_path_factory.mktemp("study"), trials, subjects, rule, 3, {"failures": failures})
    result = evenmatch.evaluate(plan, skip=["scores", "robustness"])
    groups, everything = groups_of(subjects), trials.rows()
    rows = [row for row in everything if failures == "non_match" or not math.isnan(row[2])]
    cut = helpers.loosest_threshold([score for a, b, score in in_cell(rows, groups, within, None) if a != b], target)
    assert result.thresholds["value"].to_list() == [cut]

    for row in result.rates.to_dicts():
        cell = in_cell(rows if row["metric"] in ("fmr", "fnmr") else everything, groups, row["variable"], row["group"])
        check_row(row, outcomes(cell, -math.inf if row["metric"] == "comparison_failure" else cut, row["metric"]))
    for row in result.cross_group.to_dicts():
        of, cell = groups[row["variable"]], (row["probe_group"], row["reference_group"])
        check_row(row, outcomes([(a, b, score) for a, b, score in rows if (of[a], of[b]) == cell], cut, "fmr"))
    assert result.cross_group["trials"].sum() == 3 * len(outcomes(rows, cut, "fmr"))
    assert cut in result.sweep["threshold"]
    for row in result.sweep.to_dicts():
        check_row(
            row,
            outcomes(in_cell(rows, groups, row["variable"], row["group"]), row["threshold"], row["metric"]),
        )
    ledger = dict(result.ledger.filter(table="comparisons").select("reason", "rows").rows())
    assert (ledger["used"], sum(ledger.values())) == (len(rows), len(everything))


@settings(max_examples=4)
@given(seed=st.integers(0, 999), chunk=st.integers(7, 200), files=st.integers(2, 6))
def test_row_order_and_batch_size_change_nothing(tmp_path_factory, seed, chunk, files):
    trials, subjects = study(seed, digits=2, failed=0.02, gap=1.5)
    rule = {"target_fmr": 0.05}
    first = evenmatch.evaluate(plan_for(tmp_path_factory.mktemp("first"), trials, subjects, rule))
    shuffled = trials.sample(fraction=1, shuffle=True, seed=seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "CHUNK", chunk)
        second = evenmatch.evaluate(plan_for(tmp_path_factory.mktemp("second"), shuffled, subjects, rule, files))
    assert_same_tables(first, second)


@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_negated_scores_read_as_distances_change_nothing(seed):
    trials, subjects = study(seed, people=60, rows=1500, digits=1)
    shared = {"subjects": subjects, "by": ["sex"], "target_fmr": 0.03}
    similar = evenmatch.evaluate(scores=trials, **shared)
    distant = evenmatch.evaluate(scores=trials.with_columns(-pl.col("score")), direction="distance", **shared)
    assert_same_tables(similar, distant, ["rates", "cross_group"])
    assert distant.thresholds["value"].item() == -similar.thresholds["value"].item()
    assert (
        distant.sweep.with_columns(-pl.col("threshold"))
        .sort("*", nulls_last=True)
        .equals(similar.sweep.sort("*", nulls_last=True))
    )
    assert distant.scores["mean"].to_list() == pytest.approx((-similar.scores["mean"]).to_list())
    turned = pl.when(pl.col("measure") == "mean_difference").then(-pl.col("estimate")).otherwise("estimate")
    assert distant.differentials.select(turned).to_series().to_list() == pytest.approx(
        similar.differentials["estimate"].to_list()
    )


@pytest.mark.parametrize(
    "limits",
    [
        {(pilot, "SAMPLE_ROWS"): 200},
        {(band, "MAX_WAITING"): 5},
        {(band, "MAX_WAITING"): 5, (threshold, "MAX_DISTINCT_SCORES"): 1, (counters, "_LEAST_BACKLOG"): 1},
        {(counters, "MAX_DENSE_KEYS"): 1, (counters, "_LEAST_BACKLOG"): 50},
        {(profiles, "_MAX_PROFILES"): 1},
    ],
    ids=[
        "a pilot misled by sorted scores",
        "a full band",
        "many passes to select",
        "sparse counts",
        "unpacked",
    ],
)
@pytest.mark.parametrize("digits", [1, 8])
def test_the_ways_taken_at_scale_give_the_same_tables(tmp_path, monkeypatch, limits, digits):
    trials, subjects = study(5, rows=4000, digits=digits, failed=0.01)
    plan = plan_for(tmp_path, trials.sort("score"), subjects, {"target_fmr": 0.02}, files=5)
    plan["intersections"] = []
    plain = evenmatch.evaluate(plan, skip=QUICK)
    for (module, name), value in limits.items():
        monkeypatch.setattr(module, name, value)
    scaled = evenmatch.evaluate(plan, skip=["scores", "robustness"])
    assert_same_tables(plain, scaled, RATE_TABLES)
    overall = scaled.sweep.filter(pl.col("variable").is_null(), metric="fmr")["estimate"]
    assert overall.max() > 0.1 > 0.015 > overall.min()


def test_a_sample_of_pairs_stands_in_for_too_many(tmp_path, monkeypatch):
    trials, subjects = study(1, people=200, rows=60_000)
    rule = {"value": 2.0}
    exact = evenmatch.evaluate(plan_for(tmp_path / "a", trials, subjects, rule), skip=QUICK)
    monkeypatch.setattr(pairs, "MAX_EXACT_PAIRS", 9000)
    monkeypatch.setattr(pairs, "MAX_SAMPLED_PAIRS", 5000)
    monkeypatch.setattr(counters, "_LEAST_BACKLOG", 1000)
    sampled = evenmatch.evaluate(plan_for(tmp_path / "b", trials, subjects, rule), skip=QUICK)
    reordered = evenmatch.evaluate(plan_for(tmp_path / "c", trials.sort("*"), subjects, rule, 7), skip=QUICK)
    assert_same_tables(sampled, reordered, RATE_TABLES)
    assert not sampled.rates["trials_per_pair"].equals(exact.rates["trials_per_pair"])
    assert sampled.rates["upper"].to_list() == pytest.approx(exact.rates["upper"].to_list(), rel=0.02)


def test_too_many_pairs_with_errors_only_widen_the_interval(monkeypatch):
    trials, _ = study(1, people=100, rows=9000)
    exact = evenmatch.evaluate(scores=trials, threshold=1.0, skip=QUICK).rates.row(0, named=True)
    monkeypatch.setattr(pairs, "MAX_ERROR_PAIRS", 100)
    rough = evenmatch.evaluate(scores=trials, threshold=1.0, skip=QUICK).rates.row(0, named=True)
    assert rough["lower"] < exact["lower"] < exact["upper"] < rough["upper"]
    assert "wider" in rough["note"]


@pytest.mark.parametrize("dense_keys", [1, 1 << 20])
def test_counts_hold_where_nearly_every_trial_is_non_mated(tmp_path, monkeypatch, dense_keys):
    monkeypatch.setattr(counters, "MAX_DENSE_KEYS", dense_keys)
    trials, subjects = study(7, rows=1500, failed=0.01)
    trials = trials.filter((pl.col("probe_subject") != pl.col("reference_subject")) | (pl.int_range(pl.len()) < 150))
    result = evenmatch.evaluate(plan_for(tmp_path, trials, subjects, {"value": 1.0}), skip=QUICK)
    rows, groups = trials.drop_nans("score").rows(), groups_of(subjects)
    for row in result.rates.filter(metric="fmr").to_dicts():
        check_row(row, outcomes(in_cell(rows, groups, row["variable"], row["group"]), 1.0, "fmr"))
