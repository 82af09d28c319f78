"""Projections, against sums over the trials."""

import math

import polars as pl
import pytest

import evenmatch
from tests.analysis.helpers import QUICK, plan_for, study

SHARES = {"F": 0.8, "M": 0.2}


def evaluated(folder, trials, subjects, **deployment):
    plan = plan_for(folder, trials, subjects, {"value": 2.0}, analysis={"skip": QUICK}, intersections=[])
    return evenmatch.evaluate(plan | {"deployment": {"variable": "sex"} | deployment})


def test_a_mix_and_a_gallery(tmp_path):
    trials, subjects = study(7, people=100, rows=5000, gap=0.8)
    result = evaluated(tmp_path, trials, subjects, shares=SHARES, attempts=1000, gallery={"F": 3, "M": 7})
    sex = dict(subjects.select("subject", "sex").rows())

    def matching(probe, reference, mated):
        scores = [s for a, b, s in trials.rows() if (sex[a], sex[b], a == b) == (probe, reference, mated)]
        return sum(score >= 2 for score in scores) / len(scores)

    fnmr = {g: 1 - matching(g, g, True) for g in "FM"}
    assert result.projections.height == 6
    for row in result.projections.filter(metric="fnmr").to_dicts():
        group = row["group"]
        rate = fnmr[group] if group else sum(SHARES[g] * fnmr[g] for g in "FM")
        assert row["lower"] < row["estimate"] == pytest.approx(rate) and rate < row["upper"]
        assert row["expected_errors"] == pytest.approx(1000 * rate * SHARES.get(group, 1))
    # The pairs were drawn at random, so they give only an upper limit.
    cells = result.cross_group.filter(variable="sex", probe_group="F").sort("reference_group")["upper"]
    upper = 1 - math.prod((1 - cell) ** people for cell, people in zip(cells, (3, 7), strict=True))
    fpir = result.projections.filter(metric="fpir", group="F").row(0, named=True)
    assert (fpir["estimate"], fpir["lower"], fpir["upper"]) == (None, None, pytest.approx(upper))
    assert fpir["expected_errors_upper"] == pytest.approx(1000 * upper * SHARES["F"])
    assert result.representation.select("sample_share", "departs").rows() == [(0.5, True), (0.5, True)]


def test_no_projection_without_trials_or_people(tmp_path):
    trials, subjects = study(8, people=30)
    subjects = subjects.with_columns(sex=pl.Series(["F"] * 27 + ["M"] * 3))
    men = subjects.filter(sex="M")["subject"].to_list()
    trials = trials.filter(~(pl.col("probe_subject").is_in(men) & ~pl.col("reference_subject").is_in(men)))
    result = evaluated(tmp_path, trials, subjects, shares=SHARES, gallery={"F": 10})
    missing = result.projections.filter(pl.col("upper").is_null()).select("metric", "group", "reason").rows()
    assert missing == [("fnmr", None, "too_few_subjects"), ("fpir", None, "no_trials"), ("fpir", "M", "no_trials")]
    assert not result.representation["departs"].any()


@pytest.mark.parametrize(
    ("deployment", "message"),
    [
        ({"shares": {"f": 0.5, "M": 0.5}}, "deployment.shares.*Did you mean 'F'"),
        ({"gallery": {"X": 5}}, "deployment.gallery.*'X'"),
        ({"shares": {"F": 60, "M": 40}}, "add up to 100"),
        ({"shares": {"F": 1.5, "M": -0.5}}, "shares.M"),
        ({"gallery": {"F": 0}}, "nobody"),
        ({}, "`shares`, `gallery` or both"),
    ],
)
def test_a_bad_deployment_is_refused(tmp_path, deployment, message):
    with pytest.raises(evenmatch.InputError, match=message):
        evaluated(tmp_path, *study(9), **deployment)
