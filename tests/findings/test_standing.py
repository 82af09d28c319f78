"""The standing and the rank of findings. Expected values follow by hand from the rule in docs/methods.md."""

import json

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.findings.table import findings_of
from evenmatch.report.sentences.page import page_text
from evenmatch.report.view import View
from evenmatch.result.explain import AdjustedDifferentialRow
from evenmatch.result.rates import RobustnessRow
from evenmatch.result.scenario import ConfoundingRow
from tests.findings.odd_studies import evaluated, trials_of
from tests.report.helpers import first_page, gap, made, rate

VARIABLES = {"g": {}, "h": {}}


def pair(p_value, group="B", versus="A", ratio=4.0, lower=2.0, **where):
    """The rows of one group with `ratio` times the rate of another."""
    test = {"higher": group, "p_adjusted": p_value}
    rows = [
        rate(versus, 0.01),
        rate(group, 0.01 * ratio),
        gap("difference", group, versus, (0.01 * ratio - 0.01, 0.005, 0.2), p_value < 0.05, **test),
        gap("ratio", group, versus, (ratio, lower, 20), p_value < 0.05, **test),
    ]
    return [row.model_copy(update=where) for row in rows]


def check(name, survives, lower=0.5, **where):
    columns = {"system": "s", "variable": "g", "metric": "fnmr", "measure": "ratio", "group": "B", "versus": "A"}
    figures = {"estimate": lower and 1.5 * lower, "lower": lower, "upper": lower and 5 * lower}
    return RobustnessRow(**columns | where, **figures, finding="significant", check=name, survives=survives)


def goes_with(factor, confounded=True):
    return ConfoundingRow(
        system="s", variable="g", factor=factor, between_variables=factor in VARIABLES, cramers_v=0.5,
        p_value=0 if confounded else 0.6, confounded=confounded,
    )  # fmt: skip


def table(*rows, columns=("variable", "metric", "standing"), **plan):
    results = made(*rows, **{"variables": VARIABLES} | plan)
    return [tuple(getattr(row, name) for name in columns) for row in findings_of(results)]


def opening(*rows, **plan):
    return page_text(View(made(*rows, **{"variables": VARIABLES} | plan))).lead


@pytest.mark.parametrize(
    ("rows", "standing", "note", "words"),
    [
        ([goes_with("day"), check("adjusted:day", True, 2)], "established", "differ in day", "but the gap remains"),
        ([goes_with("day"), check("adjusted:day", False)], "confounded", "not survive", "cannot separate day from g"),
        ([goes_with("day"), check("adjusted:day", False, None)], "confounded", "no common strata", "differed in day"),
        ([goes_with("day")], "established", "for day was not run", "not checked against day"),
        ([goes_with("h"), check("adjusted:h", False)], "established", "not survive", "also differed in h"),
        ([goes_with("day", False), check("adjusted:day", False)], "established", "not survive", "not served equally"),
        ([check("without_top_subjects", False)], "established", "", "not served equally"),
    ],
)
def test_only_a_lost_condition_or_date_confounds(rows, standing, note, words):
    ((found, found_note),) = table(*pair(1e-6), *rows, columns=("standing", "note"))
    assert found == standing and note in (found_note or "")
    sentence = opening(*pair(1e-6), *rows)
    assert (
        words in sentence and ". " not in sentence and "“B” (g)" in sentence and "rate of wrong rejections" in sentence
    )
    assert ("not served equally" in sentence) == (standing == "established")


@pytest.mark.parametrize(("p_value", "standing"), [(0.039, "established"), (0.041, "lead")])
def test_an_exploratory_test_costs_a_planned_one_a_quarter(p_value, standing):
    rows = [*pair(p_value), *pair(0.011, metric="fmr")]  # The levels are 0.05 / 1.25 and a quarter of that.
    assert table(*rows, analysis={"metrics": ["fnmr"]}) == [("g", "fnmr", standing), ("g", "fmr", "lead")]


@pytest.mark.parametrize(
    ("people", "tests", "p_value", "standing"),
    [(50, 2, 0.037, "established"), (50, 2, 0.038, "lead"), (800, 2, 0.012, "established"), (800, 2, 0.013, "lead"),
     (800, 1, 0.049, "established")],
)  # fmt: skip
def test_the_level_leans_towards_the_smaller_group_faring_worse(people, tests, p_value, standing):
    better, worse, *gaps = pair(p_value)  # The better group has 200 people, so the weight is 3/2 or 1/2.
    rows = [better, worse.model_copy(update={"subjects": people}), *gaps]
    assert table(*rows, *(pair(0.5, variable="h") if tests == 2 else ())) == [("g", "fnmr", standing)]


def test_every_system_counts_and_a_lead_stays_out_of_the_opening():
    rows = [*pair(0.03), *pair(0.5, system="t")]
    assert table(*rows) == [("g", "fnmr", "lead")]
    assert opening(*rows).startswith("No gap was established") and "“B”" not in opening(*rows)


def test_ranks_go_by_standing_hypothesis_plan_checks_and_lower_limit():
    rows = [
        *pair(0.04, lower=3.9, metric="fter"),
        *pair(1e-6, lower=3.8), goes_with("day"), check("adjusted:day", False),
        *pair(1e-6, lower=3.5, metric="ftar"), check("looser_threshold", False, metric="ftar"),
        *pair(1e-6, lower=2.5, metric="ftar", variable="h"),
        *pair(1e-6, lower=3.0, metric="fter", variable="h"),
        *pair(1e-6, lower=1.5, metric="fmr"),
        *pair(1e-6, lower=1.2, variable="h"),
    ]  # fmt: skip
    hypothesis = {"id": "H", "statement": "x", "metric": "fnmr", "variable": "h", "expect": "different"}
    order = table(
        *rows, columns=("metric", "variable"), hypotheses=[hypothesis], criteria=[{"metric": "fmr", "limit": 1}]
    )
    assert order == [
        ("fnmr", "h"),
        ("fmr", "g"),
        ("fter", "h"),
        ("ftar", "h"),
        ("ftar", "g"),
        ("fnmr", "g"),
        ("fter", "g"),
    ]


def test_a_fragile_group_does_not_take_the_place_of_a_firm_one():
    rows = [*pair(1e-6), *pair(0.04, "few", ratio=9, lower=1.1)[1:], *pair(0.5, variable="h")]
    assert table(*rows, columns=("group", "versus", "standing")) == [("B", "A", "established")]


@pytest.mark.parametrize(("lower", "expected"), [(3.5, ("B", "established")), (1.05, ("C", "confounded"))])
def test_a_confounded_group_does_not_hide_one_whose_gap_clearly_remains(lower, expected):
    rows = [*pair(1e-6), *pair(1e-6, "C", ratio=9)[1:], goes_with("day"), check("adjusted:day", False, group="C")]
    assert table(*rows, check("adjusted:day", True, lower), columns=("group", "standing")) == [expected]


@pytest.mark.parametrize(("versus", "first"), [("A+y", "g"), ("B+y", "g+h")])
def test_an_intersection_leads_only_if_no_variable_explains_it(versus, first):
    rows = [*pair(1e-6), *pair(0.5, "x", "y", variable="h"), *pair(1e-6, "B+x", versus, 6, 3, variable="g+h")]
    assert table(*rows, intersections=[{"of": ["g", "h"]}])[0][0] == first


def test_a_confounded_gap_does_not_come_back_unchecked_under_another_name():
    rows = [*pair(1e-6), goes_with("day"), check("adjusted:day", False), *pair(1e-6, metric="frr")]
    rows += [*pair(0.5, "x", "y", variable="h"), *pair(1e-6, "B+x", "A+y", variable="g+h")]
    assert table(*rows, columns=("standing",), intersections=[{"of": ["g", "h"]}]) == [("confounded",)] * 3


@pytest.mark.parametrize(
    ("p_value", "others", "standing"), [(1e-6, [], "established"), (0.02, [], "lead"), (1e-6, ["day"], "lead")]
)
def test_a_planned_gap_in_like_conditions_must_meet_the_same_bar(p_value, others, standing):
    adjusted = AdjustedDifferentialRow(
        system="s", variable="g", metric="fnmr", measure="ratio", group="B", versus="A", by="site", estimate=2,
        lower=1.5, upper=3, significant=True, p_adjusted=p_value,
    )  # fmt: skip
    rows = [*pair(0.5), adjusted, *map(goes_with, ["site", *others])]
    assert table(*rows) == [("g", "fnmr", standing)]
    assert ("a higher rate of wrong rejections at the same site" in opening(*rows)) == (standing == "established")


def test_every_systems_gap_is_named_with_its_outcome():
    rows = []
    for system in "stu":
        rows += [
            *pair(1e-6, system=system),
            *pair(1e-6, "F", "M", lower=1.5, system=system, variable="h", metric="fmr"),
        ]
        rows += pair(0.5, "F", "M", system=system, variable="h")
    text = first_page(made(*rows))
    assert "“s”, “t” and “u”: Group “F” (h) fares worse in the rate of false matches." in text
    assert "No gap" not in text


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A study in which 25 people, too few to publish beside 3 others, fare worst, and B fares worse than A."""
    folder = tmp_path_factory.mktemp("standing")
    groups = np.repeat(["A", "B", "few", "thin"], [200, 200, 25, 3])
    people = np.arange(len(groups)).repeat(10)
    chance = np.select([groups == "B", groups == "few"], [0.12, 0.5], 0.02)[people]
    log = trials_of(np.random.default_rng(0), people, people, chance)
    results = evaluated(folder, pl.DataFrame({"subject": range(len(groups)), "g": groups}), {"acme": log})
    return json.loads(results.to_json())


def opened(tmp_path, document):
    (tmp_path / "results.json").write_text(json.dumps(document))
    return evenmatch.load(tmp_path)


def test_the_table_is_worked_out_for_a_result_that_lacks_it(tmp_path, stored):
    result = opened(tmp_path, {name: value for name, value in stored.items() if name != "findings"})
    assert result.findings.to_dicts() == stored["findings"]
    assert result.findings.select("group", "versus", "standing", "rank").rows() == [("few", "A", "established", 1)]
    result.write(tmp_path / "out", ["csv"])
    assert next((tmp_path / "out").rglob("findings.csv"))


def test_a_stored_table_is_what_the_page_shows(tmp_path, stored):
    (row,) = stored["findings"]
    assert "equally: group “B”" in first_page(opened(tmp_path, stored | {"findings": [row | {"group": "B"}]})._results)
    for rows in ([row | {"standing": "lead"}], []):
        assert "No gap was established" in first_page(opened(tmp_path, stored | {"findings": rows})._results)


def test_a_public_edition_keeps_the_gap_that_it_may_show(tmp_path, stored):
    assert opened(tmp_path, stored).public().findings["group"].to_list() == ["few"]  # The 3 are left out.
    public = opened(tmp_path, {name: value for name, value in stored.items() if name != "public_figures"}).public()
    columns = ("system", "group", "versus", "standing", "rank")
    assert public.findings.select(columns).rows() == [("System A", "B", "A", "established", 1)]
    assert "equally: group “B”" in first_page(public._results) and b'"few"' not in public._results.to_json()
