"""The changes in rates, against counts that were chosen and against the textbook interval."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evenmatch
from evenmatch.stats.rates import Rates
from evenmatch.stats.stored_rates import rates_from_intervals
from tests.diffing.helpers import IDS, QUICK, SUBJECTS, changes, evaluated, scores
from validation.diff import Study

STORED = Path(__file__).parents[1] / "compatibility"
ONLY_D = {"A": 1, "B": 1, "C": 1, "D": 3}


@pytest.fixture(scope="module")
def old():
    return evaluated()


def test_a_stored_interval_gives_back_its_limits_at_any_level():
    generator = np.random.default_rng(0)
    chance = np.array([0, 0.01, 0.3, 0.9, 1])[:, None] ** generator.uniform(0.3, 3, (5, 60))
    rates = Rates.from_subjects(np.full(60, 8), generator.binomial(8, chance))
    again = rates_from_intervals(rates.errors, rates.trials, rates.lower(0.05), rates.upper(0.05), alpha=0.1)
    for tail in (0.025, 1e-4):
        np.testing.assert_allclose(again.lower(tail), rates.lower(tail), rtol=1e-6)
        np.testing.assert_allclose(again.upper(tail), rates.upper(tail), rtol=1e-6)


def test_one_group_that_regresses_is_named_with_the_textbook_interval(old):
    result = evenmatch.diff(old, evaluated(scores(ONLY_D)))
    assert [group for group, change in changes(result, "fnmr").items() if group and change] == ["D"]
    row = result.rate_changes.filter(metric="fnmr", group="D").row(0, named=True)
    assert (row["old"], row["new"], row["estimate"], row["change"]) == (0.1, 0.3, pytest.approx(3), "worse")
    # Nobody differs from anybody, so scipy's interval for independent trials is only a little narrower.
    textbook = stats.contingency.relative_risk(90, 300, 30, 300).confidence_interval()
    assert 0.8 * textbook.low < row["lower"] < textbook.low and textbook.high < row["upper"] < 1.2 * textbook.high
    # FMR is identical throughout, so the family is the four groups' FNMRs, and it has half of alpha.
    assert row["p_adjusted"] == pytest.approx(8 * row["p_value"])
    assert result.failures[-1] == "'a' is worse in FNMR for 'D' (group): 10% became 30%."


def test_a_result_against_itself_shows_nothing(old):
    result = evenmatch.diff(old, old)
    assert set(result.rate_changes.select("estimate", "p_adjusted", "change").rows()) == {(1, 1, None)}
    assert not {"verdict_changes", "plan_changes", "unmatched", "change_notes"} & set(result.tables)
    assert set(result.input_changes["change"]) == {"unknown"} and result.failures == []


def test_no_errors_on_either_side(old):
    perfect = evaluated(scores(0, 0))
    rose, fell, neither = (
        evenmatch.diff(*pair).rate_changes.row(0, named=True)
        for pair in [(perfect, old), (old, perfect), (perfect, perfect)]
    )
    assert (rose["estimate"], rose["upper"], rose["change"]) == (None, None, "worse") and rose["lower"] > 1
    assert (fell["estimate"], fell["lower"], fell["change"]) == (0, 0, "better")
    assert fell["upper"] == pytest.approx(1 / rose["lower"])
    assert (neither["estimate"], neither["p_adjusted"], neither["change"]) == (None, 1, None)


def test_a_withheld_group_has_its_rates_and_no_test(old):
    strict = evaluated(scores(ONLY_D), analysis=QUICK | {"min_subjects": 31})
    row = evenmatch.diff(old, strict).rate_changes.filter(metric="fnmr", group="D")
    assert row.select("new", "p_adjusted", "change", "reason").row(0) == (0.3, None, None, "withheld")


def test_the_old_confidence_level_does_not_move_the_tests(old):
    new = evaluated(scores(ONLY_D))
    other_level = evenmatch.diff(evaluated(analysis=QUICK | {"confidence": 0.8}), new)
    np.testing.assert_allclose(other_level.rate_changes["lower"], evenmatch.diff(old, new).rate_changes["lower"], 1e-6)
    assert "confidence" in other_level.change_notes["code"]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        (scores(0, unscored=3), None),  # Every old error is now a refusal.
        (scores(2, dropped=2), None),  # A third of the errors are left out of the file.
        (scores(0, unscored=1), "better"),  # Even as errors, the refusals leave it lower.
    ],
)
def test_nothing_gains_by_refusing(table, change):
    result = evenmatch.diff(evaluated(scores(3)), evaluated(table))
    everyone = result.rate_changes.filter(metric="fnmr").row(0, named=True)
    assert everyone["p_adjusted"] < 0.05
    assert (everyone["change"], everyone["reason"]) == (change, None if change else "refused")


MATED = pl.col("probe_subject") == pl.col("reference_subject")


def test_trials_that_another_group_gains_do_not_hide_those_that_are_lost():
    more_for_d = scores(2).filter(MATED, pl.col("probe_subject").is_in(IDS[3::4]))
    result = evenmatch.diff(evaluated(scores(3)), evaluated(pl.concat([scores(2, dropped=2), more_for_d.head(40)])))
    assert "better" not in changes(result, "fnmr").values()


@pytest.mark.parametrize(
    ("metric", "dropped", "gone"),
    [
        ("fnmr", MATED & pl.col("probe_subject").is_in(IDS[:60]), "60 of the 120 people and 600 of the 1,200 trials"),
        ("fnmr", MATED & (pl.col("score") < 0.5), "lost 360 of the 1,200 trials"),
        ("fmr", ~MATED & (pl.col("score") > 0.5), "lost 120 of the 1,200 trials"),
    ],
)
def test_leaving_out_the_errors_is_no_better_however_many_they_are(metric, dropped, gone):
    is_hard = pl.col("probe_subject").is_in(IDS[:60])
    table = pl.concat([scores(6).filter(is_hard), scores(0).filter(~is_hard)])
    before, fewer = evaluated(table), table.filter(~dropped)
    result = evenmatch.diff(before, evaluated(fewer))
    assert result.rate_changes.filter(metric=metric).select("change", "reason").row(0) == (None, "refused")
    assert gone in result.change_notes.filter(code="lost")["text"].item()

    other_table = pl.concat([SUBJECTS, SUBJECTS.head(1).with_columns(subject=pl.lit("another"))])
    assert changes(evenmatch.diff(before, evaluated(fewer, subjects={"path": other_table})), metric)[None] == "better"


def test_new_refusals_are_worse_and_buy_no_fewer_false_matches():
    result = evenmatch.diff(evaluated(scores(1, 5)), evaluated(scores(1, 0, unscored=3)))
    assert result.rate_changes.filter(metric="false_reject").select("old", "new", "change").row(0) == (
        0.1,
        0.4,
        "worse",
    )
    assert result.rate_changes.filter(metric="fmr").select("change", "reason").row(0) == (None, "refused")


def test_a_group_with_another_definition_is_not_compared():
    def result(**variables):
        crossed = [{"of": ["group", "age"]}]
        return evaluated(scores(ONLY_D), variables=variables, intersections=crossed)

    before = result(group={}, age={"bins": [40, 60]})
    after = result(group={"map": {"A": "D", "D": "A", "b": "B"}}, age={"bins": [40, 70]})
    compared = evenmatch.diff(before, after)
    redefined = compared.rate_changes.filter(metric="fnmr", reason="other_meaning")
    assert set(redefined["group"]) == {"A", "D", "A+<40", "D+<40"}
    assert compared.rate_changes["change"].is_null().all()
    only_in = compared.unmatched.filter(variable="age").select("group", "only_in").rows()
    assert only_in == [("40 to <60", "old"), ("60+", "old"), ("40 to <70", "new"), ("70+", "new")]
    with pytest.warns(UserWarning, match="were not compared"):
        assert compared.failures_on("worse") == []


def test_what_only_one_result_has_is_named():
    before = evaluated(systems={"a": scores(), "b": scores()})
    after = evaluated(systems={"a": scores(), "c": scores()}, variables={"age": {"bins": [50]}})
    rows = evenmatch.diff(before, after).unmatched.select("system", "variable", "only_in").rows()
    assert rows == [("b", None, "old"), (None, "group", "old"), ("c", None, "new"), (None, "age", "new")]
    with pytest.raises(evenmatch.InputError, match="no system in common: the old has 'a', 'b', and the new has 'x'"):
        evenmatch.diff(before, evaluated(systems={"x": scores()}))


def test_two_single_systems_are_matched_and_a_new_threshold_is_told(old):
    result = evenmatch.diff(old, evaluated(systems={"z": scores()}, threshold={"value": 0.85}))
    assert changes(result, "fmr")[None] == "better" and set(result.rate_changes["system"]) == {"z"}
    assert result.change_notes["code"].to_list() == ["renamed", "threshold"]
    assert result.plan_changes.filter(field="threshold.value").select("planned", "found").row(0) == ("0.5", "0.85")


def test_rates_over_other_stages_are_not_compared():
    stored = evenmatch.load(STORED / "attempts")
    without_liveness = evenmatch.load(STORED / "attempts")
    without_liveness._results.stages = [row for row in stored._results.stages if row.stage != "liveness"]
    rows = evenmatch.diff(without_liveness, stored).rate_changes
    assert set(rows.filter(reason="other_stages")["metric"]) == {"frr", "gfrr", "false_reject", "ftar", "bpcer"}


@pytest.mark.parametrize("skip", ["target", "target without a sweep"])
def test_chance_in_a_threshold_that_was_set_on_the_data_is_no_change(skip):
    """With 3 false matches behind each threshold and 12,000 mated trials, FNMR differs far beyond its own interval."""
    generator = np.random.default_rng(1)
    draws = [Study(300, 2, 40, 2, 0.0, threshold=skip).evaluated(generator) for _ in range(3)]
    draws.sort(key=lambda draw: draw.rates.filter(metric="fnmr")["estimate"][0])
    lowest, highest = (draw.rates.filter(metric="fnmr").row(0, named=True) for draw in (draws[0], draws[-1]))
    assert lowest["upper"] < highest["lower"]
    assert evenmatch.diff(draws[0], draws[-1]).failures == []


@pytest.mark.parametrize("folder", ["format-1", "release-1.1"])
def test_results_of_earlier_releases_are_compared_with_a_run_of_today(folder):
    result = evenmatch.diff(STORED / folder, evenmatch.evaluate(STORED / folder / "plan.toml", **QUICK))
    assert result.rate_changes["p_adjusted"].is_not_null().any() and result.rate_changes["change"].is_null().all()
    assert set(result.input_changes["change"]) == {"same"} and result.plan_changes["field"].to_list() == [
        "analysis.skip"
    ]
    assert result.rate_changes.filter(metric="false_reject").is_empty()  # It then left out the failures in a log.
