"""Criteria against another system, and `--fail-on`. Expected ratios come from counting the planted errors."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import evenmatch
from evenmatch.cli import main

PEOPLE, TRIALS = 400, 5
SUBJECT = np.repeat(np.arange(PEOPLE), TRIALS)
IS_WOMAN = SUBJECT % 2 == 0
HARDNESS = np.random.default_rng(0).random(len(SUBJECT))
OLD = HARDNESS < 0.08
WORSE_FOR_WOMEN = OLD | (IS_WOMAN & (HARDNESS < 0.16))
NO_ERRORS = HARDNESS < 0
GATE = {"metric": "fnmr", "measure": "ratio_to_system", "versus_system": "acme", "limit": 1.25}


def scores(errors, refused=NO_ERRORS, first_person=0):
    score = pl.Series(np.where(refused, np.nan, np.where(errors, 0.1, 0.9))).fill_nan(None)
    people = SUBJECT + first_person
    return pl.DataFrame({"probe_subject": people, "reference_subject": people, "score": score})


def write_study(folder, old, new, thin=0, **keys):
    people = np.arange(2 * PEOPLE)
    sex = np.where(people < thin, "X", np.where(people % 2 == 0, "F", "M"))
    pl.DataFrame({"subject": people, "sex": sex}).write_csv(folder / "subjects.csv")
    lines = ["format = 1", 'subjects.path = "subjects.csv"', "variables.sex = {}", "threshold.value = 0.5"]
    lines.append('analysis.skip = ["scores", "sweep"]')
    for name, frame in {"acme": old, "zenith": new}.items():
        if frame is not None:
            frame.write_csv(folder / f"{name}.csv")
            lines.append(f'systems.{name}.comparisons.path = "{name}.csv"')
    criterion = [f"{key} = {value!r}" for key, value in (GATE | keys).items() if value is not None]
    (folder / "plan.toml").write_text("\n".join([*lines, "[[criteria]]", *criterion]))
    return folder / "plan.toml"


def judged(folder, old, new, **keys):
    result = evenmatch.evaluate(write_study(folder, old, new, **keys))
    return {row["group"]: row for row in result.criteria.iter_rows(named=True)}


def column(rows, name):
    return {group: row[name] for group, row in rows.items()}


def test_a_rate_that_doubles_in_one_group_fails_there_in_every_output(tmp_path):
    result = evenmatch.evaluate(write_study(tmp_path, scores(OLD), scores(WORSE_FOR_WOMEN), scope="groups"))
    women, men = result.criteria.iter_rows(named=True)
    assert (women["system"], women["versus_system"], women["group"]) == ("zenith", "acme", "F")
    assert (women["verdict"], men["verdict"]) == ("fail", "pass")
    assert women["estimate"] == pytest.approx(WORSE_FOR_WOMEN[IS_WOMAN].sum() / OLD[IS_WOMAN].sum())
    (line,) = result.failures_on("fail")
    assert "times that of 'acme' for 'F' (sex)" in line
    assert result.failures_on("inconclusive") == []
    assert result.failures == [line, *result.failures_on("conformance")]

    result.write(tmp_path / "full")
    assert "times that of “acme” for “F” (sex)" in (tmp_path / "full/report.html").read_text()
    result.public().write(tmp_path / "public", "json")
    text = (tmp_path / "public/results.json").read_text()
    assert "acme" not in text
    assert "zenith" not in text
    public = evenmatch.load(tmp_path / "public/results.json").criteria
    assert public.select("system", "versus_system", "verdict").row(0) == ("System B", "System A", "fail")


@pytest.mark.parametrize(
    ("old", "new", "verdict", "reason"),
    [
        pytest.param(scores(OLD), scores(OLD), "pass", None, id="identical"),
        pytest.param(scores(OLD), scores(NO_ERRORS), "pass", None, id="flawless"),
        pytest.param(scores(NO_ERRORS), scores(OLD), "fail", None, id="flawless baseline"),
        pytest.param(scores(NO_ERRORS), scores(NO_ERRORS), "inconclusive", "no_errors", id="both flawless"),
        pytest.param(scores(OLD), scores(OLD, HARDNESS < 0.2), "inconclusive", "unscored", id="refuses"),
        pytest.param(scores(OLD), scores(OLD).filter(HARDNESS > 0.2), "inconclusive", "unscored", id="drops rows"),
        pytest.param(
            scores(OLD).filter(HARDNESS < 0.98),
            scores(OLD).filter(HARDNESS > 0.2),
            "inconclusive",
            "unscored",
            id="both drop",
        ),
        pytest.param(scores(OLD, HARDNESS < 0.06), scores(OLD), "inconclusive", "baseline_refused", id="old refuses"),
        pytest.param(scores(OLD, HARDNESS > 0.7), scores(OLD, HARDNESS > 0.7), "pass", None, id="both refuse"),
        pytest.param(
            scores(OLD, HARDNESS > 0.6), scores(HARDNESS < 0.16, HARDNESS > 0.6), "fail", None, id="both refuse, worse"
        ),
    ],
)
def test_verdicts_with_zero_rates_and_refusals(tmp_path, old, new, verdict, reason):
    rows = judged(tmp_path, old, new)
    assert {(row["verdict"], row["reason"]) for row in rows.values()} == {(verdict, reason)}
    assert set(rows) == {None, "F", "M"}


def test_different_people_get_a_wider_interval_and_a_number_that_would_settle_it(tmp_path):
    rows = judged(tmp_path, scores(OLD), scores(OLD, first_person=PEOPLE), scope="groups")
    assert set(column(rows, "verdict").values()) == {"inconclusive"}
    assert all(column(rows, "more_subjects").values())


def test_a_thin_group_cannot_pass_and_is_not_published(tmp_path):
    result = evenmatch.evaluate(write_study(tmp_path, scores(OLD), scores(OLD), thin=4, limit=1000))
    thin = result.criteria.filter(group="X").row(0, named=True)
    assert (thin["verdict"], thin["reason"]) == ("inconclusive", "too_few_subjects")
    assert "X" not in result.public().criteria["group"]


def test_a_metric_that_the_systems_lack_is_not_measured(tmp_path):
    assert column(judged(tmp_path, scores(OLD), scores(OLD), metric="ftar"), "reason") == {None: "not_measured"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"versus_system": "acne"}, "'acne' is not a system"),
        ({"versus_system": None}, "needs `versus_system`"),
        ({"measure": "rate", "limit": 0.1}, "`versus_system` goes with"),
        ({"metric": "mated_score"}, "goes with an error rate"),
        ({"metric": "iapar"}, "each species"),
        ({"each": "device"}, "`each` does not go"),
        ({"limit": 0}, "above 0"),
        ({"new": None}, "two systems or more"),
    ],
)
def test_a_gate_that_cannot_work_is_a_plan_error(tmp_path, keys, message):
    with pytest.raises(evenmatch.InputError, match=message):
        evenmatch.check(write_study(tmp_path, **({"old": scores(OLD), "new": scores(OLD)} | keys)))


@pytest.mark.parametrize(
    ("level", "options", "status", "said"),
    [
        ("shall", ["--fail-on", "alarm", "--fail-on", "fail"], 3, "times that of 'acme' for 'F'"),
        ("shall", ["--fail-on", "alarm"], 0, "1 criterion did not pass"),
        ("should", ["--fail-on", "fail,inconclusive"], 0, "Nothing was tested"),
        ("should", ["--fail-on", "conformance"], 3, "is unmet"),
        ("shall", ["--fail-on", "fial"], 2, "is not one of"),
        ("shall", ["--fail-on", ""], 2, "Give any of"),
    ],
)
def test_fail_on_chooses_what_gives_status_3(tmp_path, level, options, status, said):
    plan = write_study(tmp_path, scores(OLD), scores(WORSE_FOR_WOMEN), level=level)
    run = CliRunner().invoke(
        main, ["evaluate", str(plan), "--out", str(tmp_path / "out"), "--format", "json", *options]
    )
    assert run.exit_code == status
    assert said in run.stderr
    assert (tmp_path / "out/results.json").exists() == (status != 2)


def with_unlabelled(folder, unlabelled, new):
    plan = write_study(folder, scores(OLD), new, thin=unlabelled, scope="groups")
    subjects = folder / "subjects.csv"
    subjects.write_text(subjects.read_text().replace(",X", ","))
    return evenmatch.evaluate(plan)


@pytest.mark.parametrize(("unlabelled", "in_public"), [(100, "fail"), (4, "inconclusive")])
def test_people_without_a_value_can_fail_the_gate(tmp_path, unlabelled, in_public):
    is_unlabelled = unlabelled > SUBJECT
    result = with_unlabelled(tmp_path, unlabelled, scores(OLD | is_unlabelled))
    (row,) = result.criteria.filter(verdict="fail").iter_rows(named=True)
    assert row["group"] == "(missing)"
    assert row["estimate"] == pytest.approx(1 / OLD[is_unlabelled].mean())
    assert "'(missing)'" in result.failures_on("fail")[0]
    assert result.public().failures_on(in_public)
    assert ("(missing)" in result.public().criteria["group"]) == (in_public == "fail")


def test_people_without_a_value_stop_the_gate_if_refused_and_not_for_being_few(tmp_path):
    assert with_unlabelled(tmp_path, 4, scores(OLD)).criteria["verdict"].to_list() == ["pass", "pass"]
    refused = with_unlabelled(tmp_path, 100, scores(OLD, refused=(SUBJECT < 100) & (abs(HARDNESS - 0.3) > 0.25)))
    assert refused.criteria.filter(group="(missing)").select("verdict", "reason").row(0) == ("inconclusive", "unscored")
    left_out = with_unlabelled(tmp_path, 100, scores(OLD).filter(SUBJECT >= 100))
    assert left_out.criteria.filter(group="(missing)")["reason"].to_list() == ["no_trials"]


@pytest.mark.parametrize("system", ["zenith", ["zenith"]])
def test_a_limit_holds_only_for_the_systems_that_it_names(tmp_path, system):
    keys = {"measure": "rate", "versus_system": None, "limit": 0.12, "system": system}
    result = evenmatch.evaluate(write_study(tmp_path, scores(WORSE_FOR_WOMEN), scores(OLD), **keys))
    assert result.criteria.select("system", "verdict").unique().rows() == [("zenith", "pass")]
    result.public().write(tmp_path / "public", "json")
    text = (tmp_path / "public/results.json").read_text()
    assert "zenith" not in text
    assert json.loads(text)["plan"]["criteria"][0]["system"] == ["System A"]


@pytest.mark.parametrize(("system", "fault"), [("zenit", "is not a system"), ([], "empty"), ("acme", "against itself")])
def test_a_criterion_must_name_systems_that_it_can_judge(tmp_path, system, fault):
    with pytest.raises(evenmatch.InputError, match=fault):
        evenmatch.check(write_study(tmp_path, scores(OLD), scores(OLD), system=system))
