"""The balance of one variable against another. Expected shares are those that each table is built with."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import evenmatch
from tests.analysis.helpers import QUICK


def evaluated(folder, people, variables, **keys):
    people = people.with_columns(subject=pl.format("s{}", pl.int_range(pl.len())))
    people.write_csv(folder / "people.csv")
    people.select(probe_subject="subject", reference_subject="subject", score=1.0).write_csv(folder / "scores.csv")
    plan = {
        "format": 1, "subjects": {"path": folder / "people.csv"}, "variables": variables, "threshold": {"value": 0.5},
        "systems": {"a": {"comparisons": {"path": folder / "scores.csv"}}}, "analysis": {"skip": QUICK},
    }  # fmt: skip
    return evenmatch.evaluate(plan | keys)


def test_sex_that_goes_with_age_is_flagged_both_ways_and_a_balanced_region_is_not(tmp_path):
    people = pl.DataFrame(
        {
            "sex": ["F"] * 100 + ["M"] * 100 + [None] * 10,
            "age": [22] * 90 + [70] * 90 + [22] * 30,
            "region": ["x", "y"] * 105,
        }
    )
    variables = {"sex": {}, "age": {"bins": [50]}, "decade": {"column": "age", "bins": [30]}, "region": {}}
    result = evaluated(tmp_path, people, variables, intersections=[{"of": ["sex", "region"]}])
    rows = {(row["variable"], row["factor"]): row for row in result.confounding.to_dicts()}
    row = rows["sex", "age"]
    assert (row["group"], row["level"], row["share"], row["others_share"]) == ("F", "<50", 0.9, 0.2)
    assert row["confounded"] and row["between_variables"] and rows["age", "sex"]["confounded"]
    assert rows["sex+region", "age"]["confounded"]
    assert not rows["sex", "region"]["confounded"]
    assert not rows.keys() & {("age", "decade"), ("sex+region", "sex"), ("age", "sex+region")}
    shares = result.balance.filter(variable="sex", factor="age", group="M").select("level", "subjects")
    assert dict(shares.rows()) == {"<50": 20, "50+": 80}
    assert result.balance.filter(factor="region").is_empty()


def test_the_test_of_two_variables_agrees_with_scipy(tmp_path):
    table = np.array([[400, 350, 250], [450, 300, 260]])
    cells = np.repeat(np.arange(6), table.ravel())
    result = evaluated(tmp_path, pl.DataFrame({"a": cells // 3, "b": cells % 3}), {"a": {}, "b": {}})
    assert result.confounding["p_value"].to_list() == pytest.approx([chi2_contingency(table).pvalue] * 2, rel=0.02)


def test_of_many_variables_only_the_confounded_pairs_are_listed(tmp_path):
    values = np.random.default_rng(0).integers(0, 2, (16, 200))
    values[1] = values[0]
    people = pl.DataFrame({f"v{index}": column for index, column in enumerate(values)})
    result = evaluated(tmp_path, people, {name: {} for name in people.columns})
    assert result.confounding.select("variable", "factor").rows() == [("v0", "v1"), ("v1", "v0")]
