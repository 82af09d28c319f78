"""Adjusted gaps and the unasked checks, on planted effects and against standardisation by hand."""

import tomllib

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.explain.helpers import NO_SCORES, attempts, evaluated, people, plan_of, with_conditions
from tests.analysis.helpers import analysed


def two_sites(ratio=1.0, crowded=0.85):
    """The second site is four times worse. Group b mostly uses it, and group a is `ratio` times worse anywhere."""
    random = np.random.default_rng(0)
    subjects, person = people(1200, group=np.resize(list("abc"), 1200)), np.arange(1200).repeat(15)
    second = random.random(len(person)) < np.where(person % 3 == 1, crowded, 1 - crowded)
    risk = np.where(second, 0.16, 0.04) * np.where(person % 3 == 0, ratio, 1)
    return subjects, attempts(subjects, person, risk, random, site=np.where(second, "T2", "T1"))


def adjusted_checks(result):
    return result.robustness.filter(pl.col("check").str.starts_with("adjusted:"))


def test_every_finding_that_is_only_the_site_is_checked_unasked_and_no_finding_is_made(tmp_path):
    criteria = [
        {"metric": "fnmr", "measure": measure, "limit": limit}
        for measure, limit in (("rate", 0.12), ("ratio", 1.5), ("ratio_to_all_trials", 1.25))
    ]
    keys = {"criteria": criteria, "benchmarks": [{"metric": "fnmr", "value": 0.08}]}
    result = evaluated(tmp_path, *two_sites(), ["group"], **keys)
    checks, key = adjusted_checks(result), ["measure", "group", "versus", "finding"]
    others = result.robustness.filter(check="korn_graubard", variable="group")
    assert set(checks.select(key).rows()) == set(others.select(key).rows())
    assert checks["measure"].n_unique() == 8 and set(checks["check"]) == {"adjusted:site"}
    assert not checks.filter(pl.col("measure") != "ratio_to_benchmark")["survives"].any()
    assert set(checks.filter(measure="ratio")["remainder"]) == {"mostly_accounted_for"}
    assert (
        checks.filter(pl.col("measure").is_in(["ratio", "ratio_to_overall"]))["estimate"].is_between(0.85, 1.18).all()
    )
    assert result.adjusted_differentials.is_empty() and result.adjusted_rates["planned"].to_list() == [False] * 3
    assert "fail" in result.criteria.filter(measure="ratio")["verdict"]


def test_skipping_robustness_skips_the_unasked_checks(tmp_path):
    result = evaluated(tmp_path, *two_sites(), ["group"], analysis={"skip": ["scores", "sweep", "robustness"]})
    assert result.robustness.is_empty() and result.adjusted_rates.is_empty() and len(result.strata) == 8
    # Nearly everyone has met both sites, so only the shares of trials show the imbalance.
    row = result.confounding.row(0, named=True)
    assert (row["confounded"], row["by_trials"], row["group"], row["level"]) == (True, True, "b", "T2")
    assert (row["share"], row["others_share"]) == pytest.approx((0.85, 0.15), abs=0.02)


def test_sites_that_all_groups_use_alike_are_not_flagged_or_adjusted_for(tmp_path):
    result = evaluated(tmp_path, *two_sites(ratio=2, crowded=0.5), ["group"])
    assert not result.confounding["confounded"].any() and adjusted_checks(result).is_empty()
    assert not result.robustness.is_empty()


def test_a_planned_adjustment_finds_a_gap_that_the_mix_reverses(tmp_path):
    subjects, trials = two_sites(ratio=1.7)
    result = evaluated(tmp_path, subjects, trials, ["group"], adjust=[{"by": ["site"]}])
    cells = trials.join(subjects, left_on="probe_subject", right_on="subject").group_by("group", "site")
    cells = cells.agg(n=pl.len(), rate=1 - pl.mean("score")).with_columns(c=1 / (1 / pl.col("n")).sum().over("site"))
    by_hand = cells.group_by("group").agg(pl.col("rate").dot("c") / pl.sum("c")).sort("group")
    assert result.adjusted_rates["estimate"].to_list() == pytest.approx(by_hand["rate"].to_list())
    ratios = result.adjusted_differentials.filter(measure="ratio")
    first, second, _ = ratios.to_dicts()
    assert first["lower"] < 1.7 < first["upper"] and first["remainder"] == "reversed"
    assert second["remainder"] == "still_there" and ratios["significant"].to_list() == [True, True, False]


def test_groups_that_share_no_site_cannot_be_told_from_it_and_those_that_do_are_adjusted_as_a_pair(tmp_path):
    subjects, trials = two_sites(ratio=2, crowded=1)
    result = evaluated(tmp_path, subjects, trials, ["group"], adjust=[{"by": ["site"]}])
    assert set(result.adjusted_rates["reason"]) == set(result.adjusted_differentials["reason"]) == {"no_common_strata"}
    checks = adjusted_checks(result).filter(measure="ratio", group="a").sort("versus")
    assert checks.select("remainder", "survives").rows() == [("cannot_tell", False), ("still_there", True)]
    assert checks["lower"][0] is None
    assert result.notes["text"].str.contains("No rate by group could be adjusted for site. No level of site").any()


def test_trials_that_name_nobody_are_checked_unasked_too(tmp_path):
    subjects, trials = two_sites()
    rows = trials.join(subjects, left_on="probe_subject", right_on="subject")
    rows = rows.select("score", "site", mated=True, probe_group="group", reference_group="group")
    plan = plan_of(tmp_path, subjects, rows, ["group"])
    result = analysed({key: value for key, value in plan.items() if key != "subjects"})
    assert result.confounding.select("factor", "confounded", "by_trials").rows() == [("site", True, True)]
    assert set(adjusted_checks(result).filter(measure="ratio")["remainder"]) == {"mostly_accounted_for"}


def test_a_continuous_variable_is_held_equal_in_ten_bands_whatever_its_bins(tmp_path):
    random = np.random.default_rng(0)
    age = np.clip(random.normal(np.resize([40, 55], 3000), 12), 18, 90).round()
    subjects, person = people(3000, sex=np.resize(["F", "M"], 3000), age=age), np.arange(3000).repeat(8)
    trials = attempts(subjects, person, 0.01 * np.exp((age[person] - 18) / 20), random)
    result = evaluated(tmp_path, subjects, trials, {"sex": {}, "age": {"bins": [70]}}, adjust=[{"by": ["age"]}])
    assert result.strata.filter(variable="sex")["level"].n_unique() == 10
    assert set(result.adjusted_rates.filter("planned")["variable"]) == {"sex"}
    assert adjusted_checks(result).filter(variable="sex", measure="ratio")["remainder"].item() == "mostly_accounted_for"


def test_trials_without_a_level_and_thin_levels_are_left_out_and_named(tmp_path):
    subjects, trials = with_conditions(0)
    trials = trials.with_columns(
        camera=pl.when(pl.col("probe_subject") == "s0000").then(pl.lit("rare")).otherwise("camera")
    )
    result = evaluated(tmp_path, subjects, trials, conditions={"camera": {}}, adjust=[{"by": ["camera"]}])
    row = result.adjusted_rates.filter(metric="fnmr", group="F").row(0, named=True)
    women = trials.filter(pl.col("probe_subject") == pl.col("reference_subject"))
    women = women.filter(pl.col("probe_subject").is_in(subjects.filter(sex="F")["subject"].implode()))
    assert row["share_kept"] == pytest.approx(women["camera"].is_in(["old", "new"]).sum() / len(women))
    assert "rare" in row["note"] and "(missing)" in row["note"]


def test_adjusting_by_a_column_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(evenmatch.InputError, match="the data have no column 'device'"):
        evaluated(tmp_path, *with_conditions(0), adjust=[{"by": ["device"]}])


def test_voxceleb_by_gender_at_the_same_nationality(shared_data, monkeypatch):
    """The expected figures come from a separate implementation."""
    monkeypatch.chdir(shared_data / "voxceleb1h")
    plan = tomllib.loads((shared_data / "voxceleb1h" / "plan.toml").read_text())
    plan |= {
        "adjust": [{"variable": "gender", "by": ["nationality"]}],
        "analysis": plan.get("analysis", {}) | NO_SCORES,
    }
    result = evenmatch.evaluate(plan)
    rates, columns = (
        result.adjusted_rates.filter(variable="gender").sort("metric", "group"),
        ["estimate", "lower", "upper"],
    )
    expected = [
        (0.00148137, 0.00100313, 0.00235555), (0.00067498, 0.00050470, 0.00092575),
        (0.161897, 0.147755, 0.177364), (0.165843, 0.154888, 0.177409),
    ]  # fmt: skip
    assert rates.select(columns).to_numpy() == pytest.approx(np.array(expected), rel=1e-5)
    assert all(name in rates["note"][0] for name in ("Germany", "Italy", "Mexico", "New Zealand"))
    ratios = result.adjusted_differentials.filter(measure="ratio").sort("metric")
    expected = np.array([(2.1947, 1.3605, 3.7126), (0.9762, 0.8730, 1.0921)])
    assert ratios.select(columns).to_numpy() == pytest.approx(expected, abs=1e-4)
    assert ratios["p_value"].to_list() == pytest.approx([0.001442, 0.6770], rel=1e-3)
    check = adjusted_checks(result).filter(variable="gender", measure="ratio")
    assert check.select("metric", "survives", "remainder").rows() == [("fmr", True, "still_there")]
