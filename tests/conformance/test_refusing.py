"""No verdict, comparison, short list or "served worst" gains by refusing. Expected counts are those planted here."""

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.findings.find import find
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.report.sentences.grounds import verdict_grounds
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from evenmatch.result.refusals import Refusals

PEOPLE = [f"p{number:03}" for number in range(200)]
SEX = {person: "FM"[number % 2] for number, person in enumerate(PEOPLE)}
MISS, HIT = 0.1, 0.9


def scores(misses, blanks=None, attempts=10):
    """Each person's mated scores. `misses` and `blanks` say how many of each sex's 1,000 are so, spread evenly."""
    rows = []
    for sex in "FM":
        people = [person for person in PEOPLE if SEX[person] == sex]
        outcomes = [MISS] * misses[sex] + [None] * (blanks or {}).get(sex, 0)
        outcomes += [HIT] * (attempts * len(people) - len(outcomes))
        rows += [(people[place % len(people)], score) for place, score in enumerate(outcomes)]
    return pl.DataFrame(
        [(person, person, score) for person, score in rows],
        schema={"probe_subject": pl.String, "reference_subject": pl.String, "score": pl.Float64},
        orient="row",
    )


def log(misses, not_acquired):
    """A log with one attempt to a transaction, laid out as `scores` is."""
    return scores(misses, not_acquired).select(
        subject="probe_subject",
        stage=pl.lit("verify"),
        transaction=pl.int_range(pl.len()),
        attempt=1,
        outcome=pl.col("score").replace_strict({MISS: "non_match", HIT: "match", None: "not_acquired"}),
        score="score",
    )


def evaluated(folder, frames, **keys):
    pl.DataFrame({"subject": list(SEX), "sex": list(SEX.values())}).write_csv(folder / "subjects.csv")
    sections = {}
    for name, frame in frames.items():
        path = str(folder / f"{name}.csv")
        frame.write_csv(path)
        is_log = "stage" in frame.columns
        sections[name] = (
            {"transactions": {"path": path, "score": "score"}} if is_log else {"comparisons": {"path": path}}
        )
    plan = {
        "format": 1,
        "subjects": {"path": str(folder / "subjects.csv")},
        "variables": {"sex": {}},
        "threshold": {"value": 0.5},
        "analysis": {"skip": ["scores", "sweep", "robustness"]},
        "systems": sections,
    }
    return evenmatch.evaluate(plan | keys)


def tables(result):
    return result._results


def overall_test(result, metric):
    rows = [row for row in tables(result).system_differences if row.variable is None and row.measure == "difference"]
    return next((row for row in rows if row.metric == metric), None)


def short_list(result, metric="fnmr"):
    return [row.system for row in find(ResultIndex(tables(result))).systems.short_lists["sex", metric].front]


def test_women_without_scores_do_not_pass_and_are_served_worst(tmp_path):
    result = evaluated(
        tmp_path,
        {"a": scores({"F": 0, "M": 50}, {"F": 157})},
        criteria=[{"metric": "fnmr", "limit": 0.1}],
        hypotheses=[
            {"id": "H1", "statement": "Lower", "variable": "sex", "metric": "fnmr", "expect": "lower", "group": "F"}
        ],
        benchmarks=[{"metric": "fnmr", "value": 0.1}],
    )
    rows = {row.group: row for row in tables(result).criteria}
    assert (rows["F"].verdict, rows["F"].point_verdict, rows["F"].reason) == ("inconclusive",) * 2 + ("unscored",)
    assert "15.7%" in rows["F"].note and rows["F"].more_subjects is None
    assert rows["M"].verdict == "pass"
    assert tables(result).hypotheses[0].outcome == "inconclusive"
    benchmarks = [row for row in tables(result).differentials if row.measure == "ratio_to_benchmark"]
    assert {row.group: row.significant for row in benchmarks} == {None: None, "F": None, "M": True}

    findings = find(ResultIndex(tables(result)))
    assert {gap.worst for gap in findings.gaps} == {"F"}
    assert findings.of(SystemMetric("a", "fnmr")).by_variable[0].worst is None


@pytest.mark.parametrize(
    ("measure", "limit"),
    [("ratio", 1.6), ("difference", 0.06), ("ratio_to_all_trials", 1.3), ("max_over_min", 1.6), ("gini", 0.25)],
)
def test_every_measure_is_held_to_the_guard(tmp_path, measure, limit):
    criteria = [{"metric": "fnmr", "measure": measure, "limit": limit}]
    verdicts = {}
    for name, system in {
        "one_blank": scores({"F": 200, "M": 200}, {"F": 1}),
        "refuses": scores({"F": 140, "M": 200}, {"F": 300}),
    }.items():
        rows = tables(evaluated(tmp_path, {name: system}, criteria=criteria)).criteria
        verdicts[name] = {(row.verdict, row.reason) for row in rows}
    assert verdicts["one_blank"] == {("pass", None)}
    assert ("inconclusive", "unscored") in verdicts["refuses"]


def test_mean_scores_are_not_made_equal_by_refusing(tmp_path):
    systems = {"even": scores({"F": 20, "M": 20}), "refuses": scores({"F": 20, "M": 20}, {"F": 200})}
    criteria = [{"metric": "mated_score", "measure": "difference", "limit": 0.05}]
    rows = tables(evaluated(tmp_path, systems, criteria=criteria, analysis={"skip": ["sweep"]})).criteria
    assert [(row.verdict, row.reason) for row in rows] == [("pass", None), ("inconclusive", "refused")]


def test_groups_are_not_equivalent_by_refusing(tmp_path):
    hypothesis = {"id": "H1", "statement": "Alike", "variable": "sex", "metric": "fnmr", "expect": "equivalent"}
    systems = {"even": scores({"F": 200, "M": 200}, {"F": 1}), "refuses": scores({"F": 140, "M": 200}, {"F": 300})}
    result = evaluated(tmp_path, systems, hypotheses=[hypothesis], effect={"fnmr": {"ratio": 1.6}})
    assert [row.outcome for row in tables(result).hypotheses] == ["supported", "inconclusive"]


def test_a_quality_gate_does_not_win(tmp_path):
    systems = {"old": scores({"F": 60, "M": 50}), "new": scores({"F": 5, "M": 5}, {"F": 130, "M": 130})}
    result = evaluated(tmp_path, systems)
    assert (overall_test(result, "fnmr").better, overall_test(result, "fnmr").reason) == (None, "unscored")
    assert overall_test(result, "false_reject").better == "old"
    assert overall_test(result, "false_reject").estimate == pytest.approx((110 - 270) / 2000)
    assert short_list(result) == ["old"]

    separately = [evaluated(tmp_path, {name: frame}) for name, frame in systems.items()]
    assert short_list(evenmatch.compare(separately)) == ["old"]


def test_refusing_at_capture_does_not_win_and_frr_stands_beside_the_verdict(tmp_path):
    systems = {"old": log({"F": 60, "M": 50}, {"F": 1}), "new": log({"F": 0, "M": 30}, {"F": 200, "M": 60})}
    result = evaluated(tmp_path, systems, criteria=[{"metric": "fnmr", "limit": 0.1}])
    assert (overall_test(result, "fnmr").better, overall_test(result, "fnmr").reason) == (None, "refused")
    assert overall_test(result, "frr").better == "old"
    assert short_list(result) == ["old"]

    with_a_third = evaluated(tmp_path, systems | {"plain": scores({"F": 200, "M": 100})})
    assert short_list(with_a_third) == ["old"]

    notes = {row.group: row.note for row in tables(result).criteria if row.system == "new"}
    assert "14.5%" in notes[None] and "20%" in notes["F"]
    view = View(tables(result))
    assert "14.5%" in verdict_grounds(view, view.findings.criteria[1])
    # The gap is told once, in transactions, and men are not called worst for their FNMR.
    gaps = [gap for gap in view.findings.gaps if gap.system_metric.metric not in ("ftar", "bpcer")]
    assert [(*gap.system_metric, gap.worst) for gap in gaps] == [("new", "frr", "F")]


def test_refusing_at_capture_does_not_beat_a_system_without_a_log(tmp_path):
    plain = scores({"F": 150, "M": 100})
    for misses in ({"F": 0, "M": 0}, {"F": 10, "M": 5}):
        result = evaluated(tmp_path, {"plain": plain, "refuser": log(misses, {"F": 160, "M": 100})})
        assert (overall_test(result, "fnmr").better, overall_test(result, "fnmr").reason) == (None, "refused")
        assert short_list(result) == ["plain"]
    # A lead that is larger than the refusals stands.
    result = evaluated(tmp_path, {"plain": plain, "better": log({"F": 10, "M": 5}, {"F": 5, "M": 5})})
    assert overall_test(result, "fnmr").better == "better"


def test_calling_a_non_match_giving_up_wins_nothing(tmp_path):
    honest = log({"F": 150, "M": 100}, {})
    relabelled = honest.with_columns(
        pl.col("outcome").replace({"non_match": "gave_up"}), pl.when(pl.col("score") == HIT).then("score")
    )
    result = evaluated(tmp_path, {"honest": honest, "relabelled": relabelled})
    assert [row.metric for row in tables(result).system_differences if row.better == "relabelled"] == []
    assert "honest" in short_list(result)


def test_a_system_without_a_log_neither_wins_nor_passes_on_frr(tmp_path):
    systems = {"logged": log({"F": 20, "M": 20}, {"F": 40, "M": 40}), "plain": scores({"F": 20, "M": 20})}
    result = evaluated(tmp_path, systems, criteria=[{"metric": "frr", "limit": 0.2, "scope": "overall"}])
    assert [(row.verdict, row.reason) for row in tables(result).criteria] == [
        ("pass", None),
        ("inconclusive", "not_measured"),
    ]
    assert overall_test(result, "frr") is None and overall_test(result, "false_reject") is None
    assert not [row for row in tables(result).systems if row.metric in ("frr", "false_reject")]
    assert Refusals(tables(result)).not_measured_alike() == {"plain": {"acquire", "liveness"}}


def test_a_public_edition_keeps_the_stages_and_hides_a_small_group_in_every_rate_that_adds_it_up(tmp_path):
    # Only five women have a row of enrolment, so GFRR less FRR would tell how many of those five failed.
    enrolments = pl.DataFrame({"subject": PEOPLE[:10:2] + PEOPLE[1::2], "stage": "enrol", "outcome": "success"})
    logged = pl.concat([log({"F": 20, "M": 20}, {"F": 40}), enrolments], how="diagonal")
    public = make_public(tables(evaluated(tmp_path, {"logged": logged, "plain": scores({"F": 90, "M": 90})})))
    by_group = {row.metric for row in public.rates if row.group}
    assert "fnmr" in by_group and not by_group & {"fter", "gfrr"}
    assert Refusals(public).not_measured_alike() == {"System B": {"enrol", "acquire", "liveness"}}


def test_failures_that_fnmr_already_counts_need_no_guard(tmp_path):
    scores({"F": 20, "M": 20}, {"F": 40}).write_csv(tmp_path / "trials.csv")
    pl.DataFrame({"subject": PEOPLE, "stage": "acquire", "outcome": "failure"}).write_csv(tmp_path / "log.csv")
    guards = []
    for failures in ("exclude", "non_match"):
        system = {
            "comparisons": {"path": str(tmp_path / "trials.csv"), "failures": failures},
            "transactions": {"path": str(tmp_path / "log.csv")},
        }
        guards.append(Refusals(tables(evaluated(tmp_path, {}, systems={"a": system}))).guard("a"))
    assert guards == ["fnmr_with_failures", None]


def test_no_limit_on_frr_passes_at_another_threshold(tmp_path):
    criteria = [{"metric": "frr", "limit": 0.2, "scope": "overall"}]
    result = evaluated(tmp_path, {"a": log({"F": 50, "M": 50}, {})}, criteria=criteria, threshold={"value": -0.5})
    assert [(row.verdict, row.reason, row.more_subjects) for row in tables(result).criteria] == [
        ("inconclusive", "other_threshold", None)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_blanking_non_matches_never_helps(tmp_path, seed):
    """The reference is the same study before any score was blanked."""
    rng = np.random.default_rng(seed)
    systems = {name: scores({sex: int(rng.integers(40, 200)) for sex in "FM"}) for name in "abc"}
    criteria = [
        {"metric": "fnmr", "limit": 0.1},
        {"metric": "fnmr", "measure": "ratio", "limit": 2},
        {"metric": "fnmr", "measure": "gini", "limit": 0.3},
    ]

    def standing(frame):
        result = evaluated(tmp_path, systems | {"a": frame}, criteria=criteria)
        results = tables(result)
        findings = find(ResultIndex(results))
        gains = {
            ("pass", row.measure, row.group) for row in results.criteria if (row.system, row.verdict) == ("a", "pass")
        }
        for row in results.criteria:
            if (row.system, row.point_verdict) == ("a", "pass"):
                gains.add(("point", row.measure, row.group))
        for row in results.system_differences:
            if row.better == "a":  # A win with refusals counted stands for a win in FNMR.
                gains.add(("better", row.versus, row.measure, row.group))
        if "a" in short_list(result):
            gains.add(("listed",))
        gains |= {("worst", gap.worst) for gap in findings.of(SystemMetric("a", "fnmr")).significant if gap.worst}
        return gains, [row.system for row in findings.systems.rankings["sex"]["fnmr"]].index("a")

    frame = systems["a"]
    chance = {sex: rng.choice([0.3, 0.9]) for sex in "FM"}
    is_blanked = pl.Series(rng.random(len(frame)) < [chance[SEX[person]] for person in frame["probe_subject"]])
    blanked = frame.with_columns(score=pl.when(is_blanked & (pl.col("score") == MISS)).then(None).otherwise("score"))
    gains_before, rank_before = standing(frame)
    gains_after, rank_after = standing(blanked)
    assert gains_after <= gains_before
    assert rank_after >= rank_before
