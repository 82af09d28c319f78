"""Suspects are planted in synthetic trials. Counts come from those trials, and checks from a fresh evaluation."""

import numpy as np
import polars as pl
import pytest

from tests.analysis.helpers import analysed, assert_same_tables, plan_for

PEOPLE, SAMPLES, THRESHOLD = 60, 4, 2.8
KEY = ["variable", "metric", "measure", "group", "versus"]
SKIP = {"skip": ["scores", "sweep"]}
# Even ids are F. Ids 0, 2 and 4 are one person, as are 6 and 8, 10 and 12, and 14 and 15, who are of different groups.
SAME_AS = {2: 0, 4: 0, 8: 6, 12: 10, 15: 14}
PAIRS = [(0, 2), (0, 4), (2, 4), (6, 8), (10, 12), (14, 15)]
MISLABELLED = {(20, 1): 22, (24, 0): 27}
BAD_CAPTURES = [(person, 3) for person in range(30, 60, 2)]


def planted(same_as=SAME_AS, mislabelled=MISLABELLED):
    """All the pairs of samples. Two of one person score about 8, unless one is a bad capture, and others about 0."""
    owner, number = np.divmod(np.arange(PEOPLE * SAMPLES), SAMPLES)
    samples = list(zip(owner.tolist(), number.tolist(), strict=True))
    truly = np.array([mislabelled.get(sample, same_as.get(sample[0], sample[0])) for sample in samples])
    is_good = np.array([sample not in BAD_CAPTURES for sample in samples])
    first, second = np.triu_indices(len(samples), 1)
    is_alike = (truly[first] == truly[second]) & is_good[first] & is_good[second]
    trials = pl.DataFrame(
        {
            "probe_subject": owner[first],
            "reference_subject": owner[second],
            "probe": first,
            "reference": second,
            "score": np.random.default_rng(0).normal(8 * is_alike),
        }
    )
    return trials, pl.DataFrame({"subject": range(PEOPLE), "sex": ["F", "M"] * (PEOPLE // 2), "site": "a"})


def evaluated(folder, trials, subjects, threshold=None, files=1, limits=None, **more):
    plan = plan_for(folder, trials, subjects, threshold or {"value": THRESHOLD}, files, **{"analysis": SKIP} | more)
    return analysed(plan | {"variables": {"sex": {}}, "intersections": []}, **(limits or {}))


def between(pairs):
    return pl.any_horizontal((pl.col("probe_subject") == a) & (pl.col("reference_subject") == b) for a, b in pairs)


IS_MATED = pl.col("probe_subject") == pl.col("reference_subject")
IS_ERROR = (pl.col("score") >= THRESHOLD) != IS_MATED
OF_STRAY_SAMPLE = pl.any_horizontal(pl.col("probe", "reference").is_in([20 * SAMPLES + 1, 24 * SAMPLES]))
IS_LEFT_OUT = between([*PAIRS, (20, 22), (24, 27)]) | (IS_MATED & OF_STRAY_SAMPLE)
MORE = {
    "analysis": SKIP | {"metrics": ["fmr", "fnmr", "far", "frr", "false_reject"]},
    "criteria": [{"metric": "fmr", "limit": 0.002, "scope": "overall"}],
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return evaluated(tmp_path_factory.mktemp("study"), *planted(), **MORE)


def test_the_table_counts_what_was_planted(result):
    trials, _ = planted()
    in_f = (pl.col("probe_subject") % 2 == 0) & (pl.col("reference_subject") % 2 == 0)
    for metric, group, of_rate, pairs, samples in [
        ("fmr", None, ~IS_MATED, 6, 2),
        ("fmr", "F", ~IS_MATED & in_f, 5, 1),
        ("far", "F", ~IS_MATED & in_f, 5, 1),
        ("fnmr", None, IS_MATED, 0, 2),
        ("frr", "F", IS_MATED & in_f, 0, 2),
    ]:
        errors = trials.filter(of_rate & IS_ERROR)
        made = len(errors.filter(IS_LEFT_OUT))
        row = result.suspects.filter(pl.col("group").eq_missing(group), metric=metric)
        assert row.select("pairs", "samples", "errors", "share").row(0) == (pairs, samples, made, made / len(errors))
    assert result.suspects.filter(group="M")["errors"].sum() == 0


def test_the_check_equals_an_evaluation_without_those_trials(result, tmp_path):
    trials, subjects = planted()
    fresh = evaluated(tmp_path, trials.filter(~IS_LEFT_OUT), subjects, **MORE)
    checks = result.robustness.filter(check="without_suspects")
    joined = checks.filter(finding="significant").join(fresh.differentials, on=KEY, nulls_equal=True)
    for column in ("estimate", "lower", "upper"):
        assert joined[column].to_list() == pytest.approx(joined[f"{column}_right"].to_list())
    # The gap in false matches came from the duplicates. That in rejections came from bad captures, and is real.
    survival = {"fmr": False, "far": False, "fnmr": True, "frr": True, "false_reject": True}
    assert set(joined.select("metric", "survives").rows()) == set(survival.items())
    (failed,) = checks.filter(finding="failed").select("estimate", "survives").rows()
    assert failed == (fresh.criteria["estimate"].item(), False)

    # No suspects are left, so each finding is repeated as it stands.
    assert fresh.suspects.select("pairs", "samples", "searched").unique().rows() == [(0, 0, True)]
    unchanged = fresh.robustness.filter(check="without_suspects").join(fresh.differentials, on=KEY, nulls_equal=True)
    assert unchanged["survives"].all() and unchanged["lower"].to_list() == unchanged["lower_right"].to_list() != []


@pytest.mark.parametrize("way", ["shuffled", "distances", "sampled pairs", "all skipped", "few kept"])
def test_other_ways_find_the_same_suspects(result, tmp_path, way):
    trials, subjects = planted()
    settings = {
        "shuffled": {"files": 7},
        "distances": {"comparisons": {"direction": "distance"}, "threshold": {"value": -THRESHOLD}},
        "sampled pairs": {"limits": {"exact_pairs": 500, "sampled_pairs": 400}},
        "all skipped": {"analysis": MORE["analysis"] | {"skip": ["scores", "sweep", "robustness"]}},
        "few kept": {"limits": {"pilot_rows": 8000}},
    }[way]
    trials = trials.sample(fraction=1, shuffle=True, seed=1)
    if way == "distances":
        trials = trials.with_columns(-pl.col("score"))
    assert_same_tables(result, evaluated(tmp_path, trials, subjects, **MORE | settings), ["suspects"])


@pytest.mark.parametrize(
    ("reported", "threshold"),
    [
        (pl.when(pl.col("score") >= 3.5).then("score").otherwise(0.0), 3.5),
        (pl.col("score").clip(upper_bound=4.5), THRESHOLD),
        (pl.when(pl.col("score") >= 4).then(100.0).otherwise(0.0), 50),
        (pl.col("score").exp(), 16),
        (1 / (1 + (3 * (3 - pl.col("score"))).exp()), 0.5),
    ],
    ids=["floor", "ceiling", "floor and ceiling", "likelihood ratio", "probability"],
)
def test_the_way_that_scores_are_reported_does_not_matter(tmp_path, reported, threshold):
    trials, subjects = planted()
    found = evaluated(tmp_path, trials.with_columns(score=reported), subjects, {"value": threshold}).suspects
    assert found.select("pairs", "samples", "searched").row(0) == (len(PAIRS), len(MISLABELLED), True)


def test_decisions_with_many_false_matches_cannot_be_searched(tmp_path):
    trials, subjects = planted()
    decisions = trials.with_columns((pl.col("score") >= 2).cast(pl.Float64)).unique(
        ["probe_subject", "reference_subject"], keep="first"
    )
    assert not evaluated(tmp_path, decisions, subjects, {"value": 0.5}).suspects["searched"].any()


def test_a_threshold_above_the_mates_still_finds_them(tmp_path):
    found = evaluated(tmp_path, *planted(), threshold={"target_fmr": 0.0005}).suspects.filter(pl.col("group").is_null())
    assert found.select("metric", "pairs", "samples").rows() == [("fmr", 6, 2), ("fnmr", 0, 2)]
    assert "too strict" in found["note"][1]


def test_without_sample_ids_only_pairs_are_looked_for(tmp_path):
    trials, subjects = planted()
    row = evaluated(tmp_path, trials.drop("probe", "reference"), subjects).suspects.row(0, named=True)
    assert (row["pairs"], row["samples"], row["searched"]) == (6, 0, True) and "Only pairs" in row["note"]


def test_a_search_that_cannot_be_made_claims_nothing(tmp_path):
    trials, subjects = planted()
    result = evaluated(tmp_path, trials.filter(~IS_MATED), subjects)
    assert result.suspects["searched"].to_list() == [False] and "mated" in result.suspects["note"].item()
    assert len(result.robustness) and "without_suspects" not in result.robustness["check"]
