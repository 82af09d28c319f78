"""Discard curves, against a plain loop over the mated attempts."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import evenmatch
from evenmatch.report.document import Text
from evenmatch.report.sections.discard import discard_section
from evenmatch.report.view import View
from tests.analysis.helpers import QUICK, analysed, interval, plan_for, study

MATED = pl.col("probe_subject") == pl.col("reference_subject")
CHECKED_SHARES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.29, 0.3)
SETTINGS = {"format": 1, "variables": {"sex": {}}, "analysis": {"skip": QUICK, "min_subjects": 3}}
SETTINGS |= {"discard": {"quality": "quality"}}


def with_quality(digits=9, blank=0.0, lower_for_f=0.0, **options):
    trials, subjects = study(5, **options)
    rng = np.random.default_rng(6)
    is_f = trials["probe_subject"].is_in(subjects.filter(sex="F")["subject"].implode()).to_numpy()
    quality = np.nan_to_num(trials["score"].to_numpy()) + rng.normal(-2, 1, len(trials)) - lower_for_f * is_f
    quality[rng.random(len(trials)) < blank] = np.nan
    return trials.with_columns(quality=pl.Series(quality.round(digits), nan_to_null=True)), subjects


def plan_of(folder, trials, subjects, files=1, comparisons=None, **more):
    plan = plan_for(folder, trials, subjects, {"value": 1.5}, files, comparisons, intersections=[])
    return plan | SETTINGS | more


def assert_equals_loop(result, attempts, subjects, threshold=1.5, count_failures=False):
    """`attempts` has the subject, score and quality of each mated attempt. A missing quality is None."""
    sex = dict(subjects.select("subject", "sex").rows())
    qualities = sorted({quality for _, _, quality in attempts if quality is not None})
    for share in CHECKED_SHARES:
        for value in qualities:
            below = sum(quality is not None and quality < value for _, _, quality in attempts)
            if below > Fraction(str(share)) * len(attempts):
                break
            cut = value
        rows = result.discard.filter(share=share).to_dicts()
        assert [row["group"] for row in rows] == [None, "F", "M"]
        for row in rows:
            own = [attempt for attempt in attempts if row["group"] in (None, sex[attempt[0]])]
            lost = [((who,), quality is not None and quality < cut) for who, _, quality in own]
            kept = [(who, score) for who, score, quality in own if quality is None or quality >= cut]
            rest = [((who,), not score >= threshold) for who, score in kept if count_failures or not math.isnan(score)]
            assert row["cut"] == cut
            assert row["discarded"] == sum(is_lost for _, is_lost in lost) / len(own)
            assert (row["attempts"], row["trials"], row["unscored"]) == (len(own), len(rest), len(kept) - len(rest))
            assert row["estimate"] == sum(error for _, error in rest) / len(rest)
            if share == 0.1:
                assert (row["lower"], row["upper"]) == pytest.approx(interval(rest))
                assert (row["discarded_lower"], row["discarded_upper"]) == pytest.approx(interval(lost))
    columns = ["variable", "group", "subjects", "trials", "errors", "estimate", "lower", "upper"]
    fnmr = result.rates.filter(pl.col("variable").is_null() | pl.col("group").is_in(["F", "M"]), metric="fnmr")
    assert result.discard.filter(share=0).select(columns).equals(fnmr.select(columns))


def attempts_of(trials, quality="quality"):
    return trials.filter(MATED).select("probe_subject", "score", quality).rows()


@pytest.mark.parametrize(
    ("digits", "failures", "conditions"),
    [(0, "exclude", {}), (9, "non_match", {"quality": {}}), (2, "exclude", {"quality": {"bins": [0.5]}})],
)
def test_curves_with_ties_blanks_and_failures_whatever_is_declared(tmp_path, digits, failures, conditions):
    trials, subjects = with_quality(digits, blank=0.05, failed=0.05)
    result = analysed(plan_of(tmp_path, trials, subjects, 2, {"failures": failures}, conditions=conditions))
    assert_equals_loop(result, attempts_of(trials), subjects, count_failures=failures == "non_match")
    assert result.notes["text"].str.contains("mated attempts have no quality").any()
    assert ("gave no score" in (result.discard["note"][0] or "")) == (failures == "exclude")


def test_cuts_are_exact_where_the_qualities_are_too_many_to_hold(tmp_path):
    trials, subjects = with_quality(rows=30_000)
    passes = []
    result = analysed(plan_of(tmp_path, trials, subjects, files=4), passes, distinct_scores=10)
    ranked = trials.filter(MATED)["quality"].sort()
    cuts = result.discard.filter(pl.col("variable").is_null())["cut"]
    assert cuts.to_list() == [ranked[percent * len(ranked) // 100] for percent in range(31)]
    assert passes.count("Ranking qualities") > 1


@pytest.mark.parametrize("cuts", [{"quantiles": 2}, {}])
def test_the_column_the_side_and_the_missing_values_of_the_condition_hold(tmp_path, cuts):
    trials, subjects = with_quality(2)
    trials = trials.with_columns(probe_q="quality", reference_q=pl.col("quality").shift(1, fill_value=-99))
    trials = trials.with_columns(
        reference_q=pl.when(pl.int_range(pl.len()) % 9 == 0).then(-99).otherwise("reference_q")
    )
    condition = {"column": "q", "side": "lower", "missing": [-99], **cuts}
    result = analysed(plan_of(tmp_path, trials, subjects, conditions={"quality": condition}))
    lower = pl.when(pl.col("reference_q") != -99).then(pl.min_horizontal("probe_q", "reference_q"))
    assert_equals_loop(result, attempts_of(trials, lower), subjects)


def test_quality_from_the_sample_table(tmp_path):
    trials, subjects = with_quality()
    trials = trials.with_columns(probe=pl.format("p{}", pl.int_range(pl.len())), reference="reference_subject")
    probes = trials.select(sample="probe", subject="probe_subject", quality="quality")
    samples = pl.concat([probes, subjects.select(sample="subject", subject="subject", quality=9.0)])
    samples.write_csv(tmp_path / "samples.csv")
    scores = trials.select("probe", "reference", "score")
    result = analysed(plan_of(tmp_path, scores, subjects, samples={"path": str(tmp_path / "samples.csv")}))
    assert_equals_loop(result, attempts_of(trials), subjects)


def test_a_pair_of_embeddings_has_the_lower_of_its_qualities(tmp_path):
    _, subjects = study(5)
    rng = np.random.default_rng(7)
    owners = subjects["subject"].to_numpy().repeat(4)
    vectors = rng.normal(size=(24, 8)).repeat(4, axis=0) + rng.normal(size=(96, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    quality = rng.random(96)
    order = rng.permutation(96)
    np.save(tmp_path / "vectors.npy", vectors[order])
    pl.DataFrame({"subject": owners[order].tolist(), "quality": quality[order]}).write_parquet(tmp_path / "s.parquet")
    subjects.write_csv(tmp_path / "subjects.csv")
    embeddings = {"path": str(tmp_path / "vectors.npy"), "samples": str(tmp_path / "s.parquet")}
    plan = SETTINGS | {"subjects": {"path": str(tmp_path / "subjects.csv")}, "threshold": {"value": 0.3}}
    result = analysed(plan | {"systems": {"a": {"embeddings": embeddings}}})
    attempts = []
    for first in range(96):
        for second in range(first):
            if owners[first] == owners[second]:
                attempts.append((owners[first], vectors[first] @ vectors[second], min(quality[[first, second]])))
    assert_equals_loop(result, attempts, subjects, threshold=0.3)


def test_quality_from_a_log_with_scores(tmp_path):
    trials, subjects = with_quality()
    trials.filter(MATED).select("score", "quality", subject="probe_subject").write_csv(tmp_path / "log.csv")
    log = {"path": str(tmp_path / "log.csv"), "only_stage": "verify", "score": "score"}
    result = analysed(plan_of(tmp_path, trials, subjects, systems={"a": {"transactions": log}}))
    assert_equals_loop(result, attempts_of(trials), subjects)


def test_a_bad_column_is_an_error_before_any_pass_and_one_system_without_it_gets_a_note(tmp_path):
    trials, subjects = with_quality()
    passes = []
    with pytest.raises(evenmatch.InputError, match=r"no column 'quality'.*Did you mean 'qualty'"):
        analysed(plan_of(tmp_path / "absent", trials.rename({"quality": "qualty"}), subjects), passes)
    words = plan_of(tmp_path / "words", trials.with_columns(quality=pl.lit("good")), subjects)
    plan = plan_of(tmp_path / "numbers", trials, subjects)
    with pytest.raises(evenmatch.InputError, match=r"words.*'quality'.*'good'"):
        analysed(plan | {"systems": plan["systems"] | {"b": words["systems"]["a"]}}, passes)
    assert not passes

    without = plan_of(tmp_path / "without", trials.drop("quality"), subjects)
    result = analysed(plan | {"systems": {"b": without["systems"]["a"]} | plan["systems"]})
    assert set(result.discard["system"]) == {"a"}
    assert result.notes.filter(pl.col("text").str.contains("no discard curves"))["system"].to_list() == ["b"]


@pytest.mark.parametrize("lower_for_f", [0.0, 2.0])
def test_the_report_names_a_group_only_if_it_is_turned_away(tmp_path, lower_for_f):
    trials, subjects = with_quality(lower_for_f=lower_for_f, people=100, rows=3000)
    result = evenmatch.evaluate(plan_of(tmp_path, trials, subjects))
    blocks = discard_section(View(result._results)).blocks
    text = " ".join(block.text for block in blocks if isinstance(block, Text))
    assert ("It turns away “F” (sex)" in text) == bool(lower_for_f)
    assert set(result.discard.filter("turned_away")["group"]) == ({"F"} if lower_for_f else set())
    if lower_for_f:
        assert len(result.plot("discard").axes) == 2
        axes = Figure().subplots()
        result.plot("discard", ax=axes)
        assert list(axes.lines[0].get_ydata()) == result.discard.filter(group="F")["estimate"].to_list()
