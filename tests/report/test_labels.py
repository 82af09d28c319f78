"""Labels change what things are called, and nothing else. Expected labels are written out by hand."""

import dataclasses
import io
import re
import zipfile
from pathlib import Path
from typing import Literal, get_args, get_origin

import openpyxl
import pytest
from pydantic import BaseModel

import evenmatch
from evenmatch.findings.find import find
from evenmatch.findings.index import ResultIndex
from evenmatch.findings.table import findings_of
from evenmatch.findings.vendors import verdict_rows
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import crossed_label, split_crossed_label
from evenmatch.report.build import build
from evenmatch.report.labels.file_names import with_plain_file_names
from evenmatch.report.labels.names import Labels
from evenmatch.report.labels.tables import columns_with_names
from evenmatch.report.labels.texts import FormulaLabels, NoteLabels, SubgroupLabels
from evenmatch.report.renderers.outline import drawings, outline, walk
from evenmatch.report.view import View
from evenmatch.report.wording import system_name, systems_named
from evenmatch.result.model import row_types
from evenmatch.result.public.edition import make_public
from evenmatch.result.storage import read_results
from evenmatch.result.study import GroupRow
from tests.report.helpers import HOSTILE, first_page, made, parsed, rate, render, terminal_of, two_groups, words_of

STORED = sorted((Path(__file__).parents[1] / "compatibility").glob("*/results.json"))
SCORES = {"comparisons": {"path": "scores.csv"}}
NO_NAMES = {
    *("metric", "measure", "ranked_by", "rule", "reason", "period", "since", "table", "stage", "step"),
    *("id", "clause", "requirement", "statement", "field", "planned", "found"),
    *("parts", "names", "unplanned"),  # Of a departure, whose sentence looks up the labels by its plan key.
    *("title", "number", "created", "version", "sha256", "old", "new", "old_sha256", "new_sha256"),
}
"""The columns of text that hold no name, or only the plan's keys and the tester's words, which stay as they are."""


def with_plan(results, change):
    """A copy of a result after `change` has edited the keys of its plan."""
    keys = results.plan.model_dump(exclude_unset=True)
    change(keys)
    return results.model_copy(update={"plan": Plan.model_validate(keys)})


def misleadingly_labelled(results):
    """A result with labels that sort the other way round, hold plus signs, and suggest other kinds of variable."""

    def label_everything(keys):
        for number, system in enumerate(keys["systems"].values()):
            system["label"] = f"Maker+{99 - number}"
        suggestive = ["site", "age", "sex", "date", "visit"]
        for number, (name, variable) in enumerate(keys["variables"].items()):
            variable["label"] = f"{suggestive[number % 5]} +{99 - number}"
            groups = [row.group for row in results.groups if row.variable == name and row.group != "(missing)"]
            variable["group_labels"] = {group: f"G+{99 - place}, x" for place, group in enumerate(groups)}
        for number, condition in enumerate(keys.get("conditions", {}).values()):
            condition["label"] = f"gender {99 - number}"

    return with_plan(results, label_everything)


def unlabelled(results):
    def take_labels_out(keys):
        for table in ("systems", "variables", "conditions"):
            for section in keys.get(table, {}).values():
                section.pop("label", None)
                section.pop("group_labels", None)

    return with_plan(results, take_labels_out)


def without_words(value):
    """Findings as nested lists, with every number, truth value and length, but no text."""
    if isinstance(value, str):
        return value if value in ("pass", "fail", "inconclusive", "established", "confounded", "lead") else ""
    if isinstance(value, BaseModel):
        return [without_words(item) for _, item in value]
    if dataclasses.is_dataclass(value):
        return [without_words(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        return [without_words(item) for item in value.values()]
    if isinstance(value, list | tuple):
        return [without_words(item) for item in value]
    if isinstance(value, set | frozenset):
        return len(value)
    return value if isinstance(value, int | float | None) else type(value).__name__


def assert_decides_the_same(results):
    view = View(misleadingly_labelled(results))
    assert without_words(view.findings) == without_words(find(ResultIndex(results)))
    assert without_words(verdict_rows(view.results)) == without_words(verdict_rows(results))
    worked_out_again, expected = findings_of(view.results), findings_of(results)
    assert without_words(worked_out_again) == without_words(expected)
    named = [(view.labels.system_key(row.system), view.labels.variable_key(row.variable)) for row in worked_out_again]
    assert named == [(row.system, row.variable) for row in expected]


def test_labels_change_no_finding_of_the_demo(demo):
    assert_decides_the_same(demo)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parent.name)
def test_labels_change_no_finding_of_a_stored_result(path):
    assert_decides_the_same(read_results(path))


def holds_free_text(annotation):
    if get_origin(annotation) is Literal:
        return False
    return annotation is str or any(holds_free_text(argument) for argument in get_args(annotation))


def test_every_column_of_text_is_labelled_or_known_to_hold_no_name():
    missed = [
        (table, column)
        for table, row_type in row_types().items()
        for column, field in row_type.model_fields.items()
        if holds_free_text(field.annotation) and column not in {*NO_NAMES, *columns_with_names(row_type)}
    ]
    assert missed == []


def test_no_cell_of_the_demo_keeps_a_name_and_the_stored_result_is_untouched(demo):
    before = demo.model_copy(deep=False, update={"rates": list(demo.rates)})
    view = View(demo)
    names = {"installed", "candidate", "skin_lightness", "sex+age", "F", "M", "<45", "58+", "<30", "F+50+"}
    for table in row_types():
        if hasattr(view.results, table):
            rows = getattr(view.results, table)
        else:
            long_table = getattr(view, table)
            parts = [(system, variable) for system in view.systems for variable in long_table.stored(system)]
            rows = [row for part in parts for row in long_table.rows(*part)]
        assert len(rows) == len(getattr(demo, table))
        cells = {cell for row in rows for cell in vars(row).values() if isinstance(cell, str)}
        assert not cells & names, table
    assert demo == before and demo.rates[0].system == "installed"


def test_the_labelled_plan_names_what_the_labelled_tables_do(demo):
    view = View(demo)
    plan = view.plan
    assert list(plan.systems) == view.systems == ["Installed matcher", "Candidate matcher"]
    assert plan.variable_names == ["sex", "age", "skin tone", "sex with age"]
    assert view.results.parts_of("sex with age") == ("sex", "age")
    assert plan.variables["skin tone"].kind_of("skin tone") == "skin_lightness"
    first = plan.hypotheses[0]
    assert (first.system, first.variable) == ("Installed matcher", "skin tone")
    assert (first.group, first.versus) == ("Darker skin", "Lighter skin")
    ages = ["under 30 years", "30 to under 50 years", "50 years or more"]
    assert list(plan.deployment.shares) == list(view.groups(view.system_metrics[0], "age")) == ages
    assert plan.crossed_group(["Women", "50 years or more"]) == "Women, 50 years or more"
    assert "Women, 50 years or more" in view.groups(view.system_metrics[0], "sex with age")
    assert view.labels.group_key("sex with age", "Women, 50 years or more") == "F+50+"


@pytest.mark.parametrize(
    ("variable", "group", "label"),
    [
        ({"bins": [45], "unit": "L*"}, "<45", "under 45 L*"),
        ({"bins": [40, 60], "unit": "years"}, "40 to <60", "40 to under 60 years"),
        ({"quantiles": 3}, "1.75+", "1.75 or more"),
        ({"bins": [-30, 10], "unit": "°"}, "-30 to <10", "−30 to under 10°"),
        ({"bins": [45], "unit": "TODO"}, "45+", "45 or more"),
        ({"bins": [45]}, "(missing)", "(missing)"),
        ({"multi_select": ";"}, "(multiple)", "more than one answer"),
        ({}, "60+", "60+"),
        ({}, "south_asian", "south_asian"),
        ({"group_labels": {"female": "Women"}}, "Female", "Women"),
    ],
)
def test_a_groups_label(variable, group, label):
    assert Labels(made(variables={"g": variable})).group("g", group) == label


def test_names_that_would_look_alike_stay_apart():
    labels = Labels(made(variables={"skin_tone": {}, "skin tone": {}, "g": {"group_labels": {"a": "b"}}}))
    assert [labels.variable(name) for name in ("skin_tone", "skin tone")] == ["skin tone", "skin tone (skin tone)"]
    assert [labels.group("g", name) for name in "ab"] == ["b", "b (b)"]


@pytest.mark.parametrize("parts", [["F", "50+"], ["50+", "F"], ["a+b", "c"], ["a", "b+c"], ['x"y', "1e+15+", "+"]])
def test_a_crossed_group_splits_into_its_parts(parts):
    assert split_crossed_label(crossed_label(parts), len(parts)) == parts


@pytest.fixture
def labels():
    variables = {
        "sex": {"label": "Gender", "group_labels": {"F": "Women"}},
        "age_years": {"label": "Age", "bins": [30], "unit": "years"},
    }
    groups = [("sex", "F"), ("sex", "M"), ("age_years", "<30"), ("age_years", "30+")]
    rows = [GroupRow(variable=variable, group=group, subjects=1) for variable, group in groups]
    return Labels(made(*rows, variables=variables, systems={"s": SCORES | {"label": "Acme 2"}}))


def test_formulas_and_subgroups_are_labelled(labels):
    names = ["sex", "age_years"]
    formulas, subgroups = FormulaLabels(names, labels), SubgroupLabels(names, labels)
    assert formulas.labelled("sex + log(age_years) + age_years^2") == "Gender + log(Age) + Age^2"
    assert formulas.labelled("sex[F]:bins(age_years)[<30]") == "Gender[Women]:bins(Age)[under 30 years]"
    assert subgroups.labelled("sex = F and age_years > 61") == "Gender = Women and Age over 61 years"
    assert subgroups.labelled("age_years <= 26.5") == "Age up to 26.5 years"


def test_a_note_gets_labels_but_keeps_what_the_user_must_type(labels):
    notes = NoteLabels(labels)
    assert notes.labelled("'s' lacks 'F' and <30 in age_years.", ["sex", "age_years"]) == (
        "'Acme 2' lacks 'Women' and under 30 years in Age."
    )
    untouched = "Set variables.age_years.bins, or pass bins={'age_years': [...]}. 'F', 'f' are one sex; it's so."
    assert notes.labelled(untouched, []) == untouched
    of_inputs = NoteLabels(labels, columns=["sex"])
    assert of_inputs.labelled("No column 'sex' gives “sex” “F”.", []) == "No column 'sex' gives “Gender” “Women”."


def test_a_system_is_named_without_clutter_where_its_name_reads_as_one():
    assert [system_name(name) for name in ("Aurora IDV 4.1", "new", "B2")] == [
        "Aurora IDV 4.1",
        "system “new”",
        "system “B2”",
    ]
    assert systems_named(["Aurora", "Borealis"]) == "Aurora and Borealis"


def test_files_are_named_alike_whatever_the_labels(demo):
    def file_names(results):
        view = View(results)
        document = outline(with_plain_file_names(build(view, False), view.labels))
        tables = [node["name"] for node, _ in walk(document) if node["type"] == "table"]
        return tables, [drawing.name for drawing in drawings(document)]

    tables, figures = file_names(demo)
    assert (tables, figures) == file_names(unlabelled(demo))
    assert "accuracy-installed" in tables
    assert any("skin_lightness" in name for name in figures)


def test_people_read_labels_and_programs_get_names(demo, demo_plan):
    for text in (first_page(demo), terminal_of(demo)):
        assert "Installed matcher" in text and "Darker skin" in text
        assert not re.search(r"skin_lightness|<45|58\+|“installed”", text)
    result = evenmatch.load(demo_plan.parent)
    assert result.summary("skin_lightness", system="installed")["group"].to_list() == ["<45", "45 to <58", "58+"]
    axes = result.plot("forest", metric="fnmr", variable="skin_lightness", system="installed").axes[0]
    assert "Darker skin" in [text.get_text() for text in (*axes.get_yticklabels(), *axes.texts)]
    with pytest.raises(evenmatch.InputError, match="Did you mean 'skin_lightness'"):
        result.plot("forest", variable="skin_lightnes")


def test_the_workbook_has_labels_on_its_first_sheet_and_names_in_its_tables():
    results = made(*two_groups(True), variables={"g": {"group_labels": {"B": "Bees"}}})
    files = render(results, ["xlsx", "csv"])
    book = openpyxl.load_workbook(io.BytesIO(files["results.xlsx"]))
    assert "Bees" in [row[0] for row in book["Summary"].values]
    assert [row[2] for row in book["rates"].values] == ["group", None, "A", "B"]
    assert "The group B of g is shown as “Bees”." in [row[1] for row in book["About"].values]
    assert b"Bees" not in files["rates.csv"]


def test_hostile_labels_stay_text():
    groups = {f"g{number}": label for number, label in enumerate(HOSTILE)}
    results = made(
        rate(None, 0.1),
        *(rate(name, 0.01 * number) for number, name in enumerate(groups, 1)),
        variables={"g": {"label": r"\1 \g<0> <i>v</i>", "group_labels": groups}},
        systems={"s": SCORES | {"label": "<script>alert(3)</script> #x $", "vendor": "=2+2"}},
    )
    files = render(results, ["html", "pdf", "docx", "xlsx"])
    html = files["report.html"].decode()
    assert "<script>alert" not in html and "<i>v" not in html
    assert all(label in words_of(html) for label in ("<script>alert(1)</script>", "{{ 7*7 }}", r"\1 \g<0> <i>v</i>"))
    assert "i" not in {tag for tag, attributes in parsed(html).tags if not attributes}
    assert b"<script>" not in zipfile.ZipFile(io.BytesIO(files["report.docx"])).read("word/document.xml")
    sheet = openpyxl.load_workbook(io.BytesIO(files["results.xlsx"]))["Summary"]
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}
    assert "\x1b" not in terminal_of(results)


def test_a_systems_own_words_for_groups_still_agree_with_the_testers():
    stored = read_results(next(path for path in STORED if path.parent.name == "format-1"))

    def agreeing(results):
        return [row.system_group.casefold() == row.group.casefold() for row in results.label_agreement]

    view = View(misleadingly_labelled(stored))
    assert agreeing(view.results) == agreeing(stored) and any(agreeing(stored))
    system = view.results.label_agreement[0].system
    thresholds = view.plan.threshold_of(system).by_group.values
    assert set(thresholds) == {row.system_group for row in view.results.thresholds if row.system == system}


def test_a_public_edition_shows_no_systems_label_or_vendor(demo):
    def name_a_vendor(keys):
        keys["systems"]["installed"]["vendor"] = "Zorblax"

    public = make_public(with_plan(demo, name_a_vendor), findings_of)
    text = first_page(public) + terminal_of(public) + public.to_json().decode()
    assert "Darker skin" in text
    assert not re.search("Zorblax|Installed matcher|Candidate matcher", text)
