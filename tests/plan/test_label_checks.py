"""The checks of labels and vendors: when the plan is read, and when the people are."""

import json
import re

import polars as pl
import pytest

from evenmatch.errors import InputError
from evenmatch.plan.load import as_plan, parse_plan
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Variable
from evenmatch.read.demographics.group_labels import check_group_labels
from evenmatch.read.people.groups import categorical
from evenmatch.result.storage import read_results


def plan_keys(systems=None, **keys):
    scores = {"comparisons": {"path": "scores.csv"}}
    systems = {name: scores | settings for name, settings in (systems or {"a": {}}).items()}
    return {"format": 1, "threshold": {"value": 0.5}, "systems": systems, **keys}


def groups(**keys):
    return {"variables": {"v": keys}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"systems": {"a": {"label": "Acme"}, "b": {"label": "ACME"}}}, "also the label of the system 'b'"),
        ({"systems": {"a": {"label": "b"}, "b": {"label": "Bolt"}}}, "also the name of the system 'b'"),
        ({"systems": {"a": {"vendor": "b"}, "b": {}}}, "set systems.b.vendor"),
        ({"systems": {"a": {"vendor": "Acme"}, "b": {"label": "Acme"}}}, "set systems.b.vendor"),
        ({"systems": {"a": {"vendor": "Face Co"}, "b": {"vendor": "faceco"}}}, "differs only in case or spacing"),
        ({"variables": {"v": {"label": "Skin tone"}, "skin_tone": {}}}, "variables.v.label: 'Skin tone'"),
        ({"variables": {"v": {}}, "conditions": {"c": {"label": "v"}}}, "conditions.c.label: 'v'"),
        (groups(group_labels={"F": "x", "M": "x"}), "also the label of the group 'M'"),
        (groups(groups=["F", "M"], group_labels={"F": "M"}), "also the name of the group 'M'"),
        (groups(bins=[30], group_labels={"30+": "Under 30"}), "also the label of the group '<30'"),
        (groups(group_labels={"F": "x", "f": "y"}), "'f' is there twice"),
        (groups(group_labels={"F": "Everyone"}), "reports already use 'Everyone'"),
        (groups(group_labels={"(missing)": "Not stated"}), "takes no label"),
        (
            groups(bins=[45, 58], group_labels={"<45": "a", "45-58": "b", "58+": "c"}),
            "'45-58' is not a group of v. Did you mean '45 to <58'? Its groups are '<45', '45 to <58', '58+'.",
        ),
        (groups(groups=["Woman", "Man"], group_labels={"Women": "W"}), "Did you mean 'Woman'?"),
        ({"report": {"supersedes": "old/results.json"}}, "`supersedes` needs a `reason`"),
    ],
)
def test_a_plan_is_refused(keys, message):
    with pytest.raises(InputError, match=f"^plan.toml: .*{re.escape(message)}"):
        parse_plan(plan_keys(**keys), "plan.toml")


@pytest.mark.parametrize(
    "keys",
    [
        {"systems": {"acme": {"label": "Acme", "vendor": "Acme"}, "b": {"vendor": "Acme"}}},
        {"variables": {"skin_tone": {}, "skin tone": {}}},
        groups(groups=["A"], multi_select=";", map={"x": "B"}, group_labels={"a": "1", "B": "2", "(multiple)": "3"}),
        groups(quantiles=2, group_labels={"<41": "Younger"}),
    ],
)
def test_a_plan_is_accepted(keys):
    assert parse_plan(plan_keys(**keys), "plan.toml").format == 1


def test_a_plan_made_in_python_is_checked_but_a_stored_result_is_not(tmp_path):
    keys = plan_keys(**groups(bins=[45, 58], group_labels={"45-58": "Medium"}))
    with pytest.raises(InputError, match="is not a group"):
        as_plan(Plan(**keys))
    stored = {"format": 1, "provenance": {"version": "1", "created": "2026-01-02T03:04:05Z"}, "plan": keys}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert read_results(tmp_path / "results.json").plan.variables["v"].group_labels == {"45-58": "Medium"}


def notes_on(**keys):
    return check_group_labels("sex", Variable(**keys), categorical("sex", pl.Series(["F", "M", None])))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"group_labels": {"Female": "Women", "M": "Men"}}, "Did you mean 'F'? Its groups are 'F', 'M'."),
        ({"group_labels": {"1": "Women", "M": "Men"}, "map": {"1": "F"}}, "Did you mean 'F'?"),
        ({"group_labels": {"1": "Women", "2": "Men"}}, "'1' is not a group of sex. Its groups are 'F', 'M'."),
        ({"group_labels": {"F": "m"}}, "also the name of the group 'M'"),
    ],
)
def test_the_people_show_a_label_to_be_wrong(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        notes_on(**keys)


def test_a_group_that_has_nobody_does_not_stop_a_run():
    assert notes_on(group_labels={"X": "Non-binary"}, options_presented=["F", "M", "X"]) == []
    assert notes_on(group_labels={"F": "Women", "X": "Non-binary"}) == [
        "Nobody is in the group 'X', so its label in variables.sex.group_labels is not used."
    ]
