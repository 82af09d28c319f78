"""Monitoring, on logs with a planted change."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.analysis.explain.helpers import attempts, evaluated, people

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
    assert_frame_equal(later.changes.filter(pl.col("period") < "2026-05", metric="fnmr"), earlier.changes)


def test_thin_periods_and_a_baseline_that_is_not_over_are_warned_of(tmp_path, result):
    thin = evaluated(tmp_path, *log(risk=0.005), ["age"], **MONITOR)
    assert thin.notes["text"].str.contains("too few errors to see a doubling.* FNMR").any()
    assert not result.notes["text"].str.contains("too few errors to see a doubling.* FNMR").any()
    early = evaluated(tmp_path, *log(), ["age"], monitor={"date": "day", "period": "year"})
    assert early.notes["text"].str.contains("No alarm can be raised yet").any() and early.changes.is_empty()
