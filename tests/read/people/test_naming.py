"""Whom a row names. The expected routes are worked out by hand from the order of precedence."""

import pytest

from evenmatch.plan.load import parse_plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES
from evenmatch.read.people.naming import Route, route_of_side
from tests.read.helpers import read, write

PATTERN, COLUMN, TABLE = Route.PATTERN, Route.SUBJECT_COLUMN, Route.SAMPLE_TABLE
BY_FOLDER = {"subject_pattern": "^([^/]+)/"}


@pytest.mark.parametrize(
    ("header", "keys", "sample_table", "each_side", "sides_alike"),
    [
        ("probe,reference,probe_subject,reference_subject", BY_FOLDER, True, [PATTERN] * 2, [PATTERN] * 2),
        ("probe,reference,probe_subject,reference_subject", {}, True, [COLUMN] * 2, [COLUMN] * 2),
        ("probe,reference", {}, True, [TABLE] * 2, [TABLE] * 2),
        ("probe,reference", {}, False, [None] * 2, [None] * 2),
        ("probe,reference,reference_subject", {}, True, [TABLE, COLUMN], [TABLE] * 2),
        ("probe,probe_subject", {}, True, [COLUMN, None], [COLUMN] * 2),
        ("probe,reference_subject", BY_FOLDER, False, [PATTERN, COLUMN], [PATTERN] * 2),
        ("probe,reference,who", BY_FOLDER | {"reference_subject": "who"}, False, [PATTERN, COLUMN], [PATTERN] * 2),
    ],
)
def test_the_route_of_each_side(tmp_path, header, keys, sample_table, each_side, sides_alike):
    cells = ",".join("a" for _ in header.split(","))
    write(tmp_path, "scores.csv", f"{header},score\n{cells},0.5\n")
    tables = {
        "format": 1,
        "threshold": {"value": 0.5},
        "systems": {"a": {"comparisons": {"path": "scores.csv"} | keys}},
    }
    if sample_table:
        tables["samples"] = {"path": "samples.csv"}
    plan = parse_plan(tables, "plan.toml")
    spec = plan.systems["a"].comparisons
    table = Inputs(tmp_path).table(spec, "scores")
    assert [route_of_side(plan, table, spec, side, sides_alike=False) for side in SIDES] == each_side
    assert [route_of_side(plan, table, spec, side, sides_alike=True) for side in SIDES] == sides_alike


def test_a_column_of_samples_that_every_file_has_is_preferred(tmp_path):
    header = "probe_subject_id,bio_ref_subject_id,probe_template_id,bio_ref_template_id,score"
    write(tmp_path, "1.csv", f"{header},probe_key\na,a,a/1,a/2,0.75,x\n")
    write(tmp_path, "2.csv", f"{header}\na,b,a/1,b/2,0.25\n")
    found = read(tmp_path, None, keys={"path": ["1.csv", "2.csv"], "layout": "bob_csv"} | BY_FOLDER)
    assert found.trials == [("a", "a", 0.75), ("a", "b", 0.25)]
