"""Every count and interval against plain loops over the trials."""

import math
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evenmatch
from tests.analysis import helpers
from tests.analysis.helpers import QUICK, analysed, assert_same_tables, groups_of, outcomes, plan_for, study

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
@given(seed=st.integers(0, 999), files=st.integers(2, 40))
def test_row_order_and_batch_size_change_nothing(tmp_path_factory, seed, files):
    trials, subjects = study(seed, digits=2, failed=0.02, gap=1.5)
    rule = {"target_fmr": 0.05}
    first = evenmatch.evaluate(plan_for(tmp_path_factory.mktemp("first"), trials, subjects, rule))
    shuffled = trials.sample(fraction=1, shuffle=True, seed=seed)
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
        {"pilot_rows": 200},
        {"tail_rows": 60},
        {"tail_rows": 5, "distinct_scores": 1},
        {"dense_cells": 1},
    ],
    ids=["a pilot misled by sorted scores", "a tail too long to keep", "many passes to select", "sparse counts"],
)
@pytest.mark.parametrize("digits", [1, 8])
def test_the_ways_taken_at_scale_give_the_same_tables(tmp_path, limits, digits):
    trials, subjects = study(5, rows=4000, digits=digits, failed=0.01, gap=1.5)
    plan = plan_for(tmp_path, trials.sort("score"), subjects, {"target_fmr": 0.02}, 5, analysis={"skip": ["scores"]})
    plain, scaled = analysed(plan), analysed(plan, **limits)
    assert_same_tables(plain, scaled, RATE_TABLES)
    checks = plain.robustness
    if "tail_rows" in limits:
        # Suspects are looked for in the tail, so without one the result says that they were not.
        assert set(scaled.suspects["searched"]) == {False}
        checks = checks.filter(pl.col("check") != "without_suspects")
    if "pilot_rows" not in limits:
        assert_same_tables(SimpleNamespace(robustness=checks), scaled, ["robustness"])
    rows, groups = trials.drop_nans("score").rows(), groups_of(subjects)
    for row in scaled.sweep.filter(pl.col("variable").is_null() | (pl.col("group") == "F")).to_dicts():
        check_row(row, outcomes(in_cell(rows, groups, row["variable"], row["group"]), row["threshold"], row["metric"]))
    overall = scaled.sweep.filter(pl.col("variable").is_null(), metric="fmr")["estimate"]
    assert overall.max() > 0.1 > 0.015 > overall.min()


def test_the_sweep_has_the_interval_of_each_threshold(tmp_path):
    trials, subjects = study(2, rows=1500, digits=2)
    sweep = analysed(plan_for(tmp_path, trials, subjects, {"target_fmr": 0.05}, analysis={"skip": ["scores"]})).sweep
    for row in sweep.filter(pl.col("variable").is_null() | (pl.col("group") == "F+a")).to_dicts():
        cell = in_cell(trials.rows(), groups_of(subjects), row["variable"], row["group"])
        expected = helpers.interval(outcomes(cell, row["threshold"], row["metric"]))
        assert (row["lower"], row["upper"]) == pytest.approx(expected)


@pytest.mark.parametrize("rule", [{"target_fmr": 0.01}, {"value": 2.0}])
def test_the_usual_run_is_one_pass(tmp_path, rule):
    trials, subjects = study(3, people=80, rows=20_000, gap=1.5)
    plan, passes = plan_for(tmp_path, trials, subjects, rule, 4, advice={"variable": "sex", "fmr": 0.01}), []
    plan["intersections"] = []
    result = analysed(plan, passes, pilot_rows=19_000)
    assert passes == ["Counting"]
    assert {"looser_threshold", "without_top_subjects"} <= set(result.robustness["check"]) and len(result.advice)


def test_a_neighbouring_threshold_with_too_many_errors_to_keep_costs_no_pass(tmp_path):
    trials, subjects = study(3, people=80, rows=20_000, gap=1.5)
    plan, passes = plan_for(tmp_path, trials, subjects, {"value": 2.0}, 4, analysis={"skip": ["scores"]}), []
    short = analysed(plan, passes, pilot_rows=2000, tail_rows=800)
    assert passes == ["Counting"]
    looser = short.robustness.filter(check="looser_threshold", variable="sex", metric="fnmr", measure="difference")
    (row,) = looser.to_dicts()
    threshold, rates = float(re.search(r"\d\.\d+", row["note"])[0]), []
    for sex in row["group"], row["versus"]:
        counted = outcomes(in_cell(trials.rows(), groups_of(subjects), "sex", sex), threshold, "fnmr")
        rates.append(np.mean([error for _, error in counted]))
    assert row["estimate"] == pytest.approx(rates[0] - rates[1])


def test_scores_in_order_are_counted_once(tmp_path):
    trials, subjects = study(3, people=80, rows=20_000, gap=1.5)
    passes, settings = [], {"threshold": {"target_fmr": 0.01}, "files": 8}
    in_order = analysed(plan_for(tmp_path / "a", trials.sort("score"), subjects, **settings), passes, pilot_rows=15_000)
    assert passes == ["Counting"]
    assert_same_tables(in_order, analysed(plan_for(tmp_path / "b", trials, subjects, **settings)), RATE_TABLES[:3])


def test_many_variables_are_counted_as_each_alone(tmp_path):
    trials, subjects = study(4, people=60, rows=3000)
    random = np.random.default_rng(0)
    more = {f"v{size}": random.integers(size, size=60).astype(str) for size in (2, 3, 5, 20)}
    plan = plan_for(tmp_path, trials, subjects.with_columns(**more), {"value": 1.0}, analysis={"skip": ["scores"]})
    together = analysed(plan | {"variables": {name: {} for name in more}, "intersections": []})
    for name in more:
        alone = analysed(plan | {"variables": {name: {}}, "intersections": []})
        for table in ("rates", "cross_group", "sweep"):
            assert getattr(together, table).filter(variable=name).equals(getattr(alone, table).filter(variable=name))


def test_a_sample_of_pairs_stands_in_for_too_many(tmp_path):
    trials, subjects = study(1, people=200, rows=60_000)
    trials = trials.with_columns(pl.col("score") + 0.5 * pl.col("probe_subject").str.contains("[02468]$"))
    settings = {"threshold": {"value": 2.0}, "analysis": {"skip": ["scores", "sweep"]}}
    few = {"exact_pairs": 9000, "sampled_pairs": 5000}
    exact = analysed(plan_for(tmp_path / "a", trials, subjects, **settings))
    sampled = analysed(plan_for(tmp_path / "b", trials, subjects, **settings), **few)
    reordered = analysed(plan_for(tmp_path / "c", trials.sort("*"), subjects, files=7, **settings), **few)
    assert_same_tables(sampled, reordered, RATE_TABLES)
    assert not sampled.rates["trials_per_pair"].equals(exact.rates["trials_per_pair"])
    assert sampled.rates["upper"].to_list() == pytest.approx(exact.rates["upper"].to_list(), rel=0.02)
    thinned = [
        each.robustness.filter(check="without_top_subjects", metric="fmr", variable="sex") for each in (sampled, exact)
    ]
    assert len(thinned[0]) and thinned[0]["estimate"].to_list() == pytest.approx(
        thinned[1]["estimate"].to_list(), rel=0.005
    )


def test_too_many_pairs_with_errors_only_widen_the_interval(tmp_path):
    plan = plan_for(tmp_path, *study(1, people=100, rows=9000), {"value": 1.0}, analysis={"skip": QUICK})
    exact, rough = (analysed(plan, **limits).rates.row(0, named=True) for limits in ({}, {"error_pairs": 100}))
    assert rough["lower"] < exact["lower"] < exact["upper"] < rough["upper"]
    assert "wider" in rough["note"]


@pytest.mark.parametrize("fits_tail", [True, False])
def test_where_only_the_mated_bins_are_too_wide_both_classes_have_their_distances(tmp_path, fits_tail):
    trials, subjects = study(6, people=40, rows=6000, digits=6, gap=0.5)
    mated = pl.col("probe_subject") == pl.col("reference_subject")
    trials = trials.with_columns(score=pl.when(mated).then("score").otherwise(pl.col("score").round(0)))
    passes = []
    limits = {"fine_bins": 64} | ({} if fits_tail else {"pilot_rows": 6000})
    result = analysed(plan_for(tmp_path, trials, subjects, {"value": 1.5}), passes, **limits)
    assert ("Counting again" not in passes) == fits_tail
    for metric, of_class in (("mated_score", mated), ("non_mated_score", ~mated)):
        rows = trials.filter(of_class).rows()
        women, men = ([score for *_, score in in_cell(rows, groups_of(subjects), "sex", sex)] for sex in "FM")
        found = result.differentials.filter(metric=metric, variable="sex", measure="emd")["estimate"].item()
        assert found == pytest.approx(stats.wasserstein_distance(women, men), abs=0.001)
