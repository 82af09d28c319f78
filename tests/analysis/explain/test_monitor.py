"""Monitoring, on logs with a planted change."""

import json
from random import Random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evenmatch
from tests.analysis.explain.helpers import attempts, evaluated, people, plan_of

MONITOR = {"monitor": {"date": "day", "baseline": 2}}


def log(risk=0.06, factor=2.5):
    """Five months. The old fare worse from April. A third group, and failed comparisons, first appear in May."""
    random = np.random.default_rng(0)
    subjects = people(660, age=["young", "old"] * 300 + ["child"] * 60)
    month = np.arange(5).repeat(3000)
    person = random.integers(0, np.where(month == 4, 660, 600))
    worse = (person >= 600) | ((person % 2 == 1) & (month >= 3))
    days = (np.datetime64("2026-01") + month).astype("datetime64[D]")
    trials = attempts(subjects, person, risk * np.where(worse, factor, 1), random, day=days)
    return subjects, trials.with_columns(score=pl.when(pl.int_range(pl.len()) < 14_990).then("score"))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return evaluated(tmp_path_factory.mktemp("log"), *log(), ["age"], **MONITOR)


def test_the_alarm_names_the_group_and_the_month(result):
    alarms = result.changes.filter("alarm", metric="fnmr")
    assert set(alarms.select("group", "versus").rows()) == {(None, None), ("old", None), ("old", "young")}
    assert set(alarms["since"]) == {"2026-04"} and alarms["period"].min() == "2026-04"
    april, may = alarms.filter(pl.col("versus").is_null(), group="old").to_dicts()
    assert april["lower"] > 1.5 and "k = 2" in may["note"]
    old = result.periods.filter(metric="fnmr", group="old")
    assert april["estimate"] == pytest.approx(old["estimate"][3] / (old["errors"][:3].sum() / old["trials"][:3].sum()))
    assert old["baseline"].to_list() == [True, True, False, False, False]


def test_a_group_that_appears_after_the_baseline_is_shown_and_not_watched(result):
    assert result.periods.filter(metric="fnmr", group="child")["period"].to_list() == ["2026-05"]
    assert result.changes.filter(metric="fnmr", group="child").select("watched", "alarm").rows() == [(False, False)]


def test_adding_a_month_changes_no_earlier_row(tmp_path):
    # At this size one of April's alarms is so narrow that counting May's new metrics would take it away.
    subjects, trials = log(factor=2.16)
    later, earlier = (evaluated(tmp_path, subjects, rows, ["age"], **MONITOR) for rows in (trials, trials[:12_000]))
    assert later.changes["metric"].n_unique() == 3
    assert_frame_equal(later.changes.filter(pl.col("period") < "2026-05"), earlier.changes)


def gate_log(seed, months=6, each_month=300):
    """Every attempt fails with a chance of 5%, and one person makes a tenth of them."""
    random = Random(seed)
    rows = []
    for month in range(1, months + 1):
        for _ in range(each_month):
            day = f"2025-{month:02}-{random.randint(1, 28):02}"
            person = 0 if random.random() < 0.1 else random.randrange(200)
            rows.append((day, f"s{person:05}", f"s{person:05}", 0.3 if random.random() < 0.05 else 0.8))
    trials = pl.DataFrame(rows, schema=["date", "probe_subject", "reference_subject", "score"], orient="row")
    return people(200, sex=["F", "M"] * 100), trials


@pytest.mark.parametrize("seed", [7, 15])
def test_one_person_with_many_attempts_raises_no_alarm_and_is_warned_of(tmp_path, seed):
    # With these seeds MOVER's quadratic has no usable root, for a lower limit and for an upper one.
    result = evaluated(tmp_path, *gate_log(seed), monitor={})
    assert not result.changes["alarm"].any()
    assert result.changes.filter(pl.col("lower").is_null() | (pl.col("upper") < pl.col("estimate"))).is_empty()
    assert result.notes["text"].str.contains("A few people have far more trials").any()


def test_a_stored_upper_limit_of_zero_opens_as_no_limit(tmp_path):
    evenmatch.evaluate(plan_of(tmp_path, *gate_log(15), monitor={})).write(tmp_path / "out", "json")
    path = tmp_path / "out" / "results.json"
    stored = json.loads(path.read_text(encoding="utf-8"))
    stored["changes"][0] |= {"lower": 0.011, "upper": 0.0}
    path.write_text(json.dumps(stored), encoding="utf-8")
    changes = evenmatch.load(path).changes
    assert len(changes) == len(stored["changes"]) and changes.select("lower", "upper").row(0) == (0.011, None)


def test_a_first_failed_comparison_is_watched_from_its_own_month(result):
    for table in (result.periods, result.changes):
        assert set(table.filter(pl.col("metric") != "fnmr")["period"]) == {"2026-05"}
    assert result.changes.filter(pl.col("variable").is_null(), metric="comparison_failure")["alarm"].to_list() == [True]
    assert result.notes["text"].str.contains("comparison failure rate is monitored from 2026-05").any()


def test_thin_periods_and_a_baseline_that_is_not_over_are_warned_of(tmp_path, result):
    thin = evaluated(tmp_path, *log(risk=0.005), ["age"], **MONITOR)
    assert thin.notes["text"].str.contains("too few errors to see a doubling.* FNMR").any()
    assert not result.notes["text"].str.contains("too few errors to see a doubling.* FNMR").any()
    early = evaluated(tmp_path, *log(), ["age"], monitor={"date": "day", "period": "year"})
    assert early.notes["text"].str.contains("No alarm can be raised yet").any() and early.changes.is_empty()
