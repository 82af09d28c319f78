"""The subgroup search in whole evaluations, with planted subgroups and counts by plain filters."""

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.explain.helpers import attempts, evaluated, people

VARIABLES = {"sex": {}, "age": {"bins": [40]}, "town": {}}


def drawn(count, random):
    return people(
        count,
        sex=np.resize(["F", "M"], count),
        age=random.integers(18, 80, count),
        town=random.choice(list("abc"), count),
    )


def test_a_planted_subgroup_is_found_with_a_held_out_effect(tmp_path):
    random = np.random.default_rng(0)
    subjects, person = drawn(1000, random), np.arange(1000).repeat(10)
    cut = subjects["age"].sort()[799]
    inside = subjects.select((pl.col("sex") == "F") & (pl.col("age") > cut)).to_series().to_numpy()[person]
    trials = attempts(subjects, person, np.where(inside, 0.15, 0.03), random)
    row = evaluated(tmp_path, subjects, trials, VARIABLES, subgroups={}).subgroups.row(0, named=True)
    assert (row["rank"], row["description"], row["variables"]) == (1, f"sex = F and age > {cut}", "sex+age")
    assert (row["trials"], row["errors"], row["p_value"]) == (
        inside.sum(),
        (trials["score"].filter(inside) == 0).sum(),
        0.001,
    )
    assert row["held_out_description"] == row["description"] and 1 < row["held_out_lower"] < 5 < row["held_out_upper"]


@pytest.fixture(scope="module")
def same_sex():
    random = np.random.default_rng(0)
    subjects = drawn(300, random)
    pairs = subjects.join(subjects, on="sex").filter(pl.col("subject") < pl.col("subject_right"))
    inside = (
        pairs.select(pl.all_horizontal(pl.col("town", "town_right") == "a", pl.col("sex") == "M"))
        .to_series()
        .to_numpy()
    )
    trials = pairs.select(probe_subject="subject", reference_subject="subject_right", draw=random.random(len(pairs)))
    return subjects, trials, inside


@pytest.mark.parametrize("risk", [0.01, 0.06])
def test_pairs_of_one_sex_raise_a_lead_only_where_one_is_planted(tmp_path, same_sex, risk):
    subjects, trials, inside = same_sex
    wrong = trials["draw"].to_numpy() < np.where(inside, risk, 0.01)
    result = evaluated(tmp_path, subjects, trials.with_columns(score=1.0 * wrong), VARIABLES, subgroups={})
    row = result.subgroups.row(0, named=True)
    assert "chosen by “sex”" in row["note"] and row["significant"] == (risk > 0.01)
    if row["significant"]:
        assert (row["description"], row["trials"]) == ("sex = M and town = a", inside.sum())
        assert row["errors"] == wrong[inside].sum() and row["held_out_ratio"] > 2


def test_a_search_with_nothing_to_shuffle_says_so(tmp_path, same_sex):
    subjects, trials, _ = same_sex
    trials = trials.with_columns(score=1.0 * (pl.col("draw") < 0.01))
    result = evaluated(tmp_path, subjects, trials, VARIABLES, subgroups={"variables": ["sex"]})
    assert result.subgroups.is_empty() and result.notes["text"].str.contains("the pairs were chosen by “sex”").any()


@pytest.mark.parametrize(("count", "message"), [(13, "from 1 to 12 variables"), (12, "more than 50,000 subgroups")])
def test_too_large_a_search_is_refused_before_any_pass(tmp_path, count, message):
    random, passes = np.random.default_rng(0), []
    subjects = people(400, **{f"v{index}": random.random(400) for index in range(count)})
    variables = {name: {"quantiles": 2} for name in subjects.columns[1:]}
    with pytest.raises(evenmatch.InputError, match=message):
        evaluated(tmp_path, subjects, attempts(subjects, np.arange(400), 0.1, random), variables, passes, subgroups={})
    assert not passes
