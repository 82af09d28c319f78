"""The sections on the plan, the people and the thresholds say once what several systems share."""

from evenmatch.report.document import Bullets, Ditto, Facts, Fold, Section, Table, Text
from evenmatch.report.sections.plan import plan_section
from evenmatch.report.sections.population import population_section
from evenmatch.report.sections.thresholds import planned_thresholds_section
from evenmatch.report.topics import statement_topic
from evenmatch.report.view import View
from evenmatch.result.scenario import PopulationRow
from evenmatch.result.searches import GalleryRow
from evenmatch.result.verdicts import DepartureRow
from tests.report.helpers import made, rate


def system(vendor, rationale="The production setting."):
    return {"vendor": vendor, "comparisons": {"path": "s.csv"}, "threshold": {"value": 0.5, "rationale": rationale}}


SYSTEMS = {"s": system("Acme") | {"label": "Acme selfie"}, "t": system("Bolt"), "u": system("Acme", "A guess.")}


def view_of(*rows, **plan):
    return View(
        made(*(rate(None, 0.1).model_copy(update={"system": name}) for name in SYSTEMS), *rows, systems=SYSTEMS, **plan)
    )


def blocks_in(section, kind, folds=False):
    found = []
    for block in section.blocks:
        if isinstance(block, kind):
            found.append(block)
        if isinstance(block, Section) or (folds and isinstance(block, Fold)):
            found += blocks_in(block, kind, folds)
    return found


def test_the_plan_connects_each_label_to_its_name_and_vendor():
    view = view_of()
    table = blocks_in(plan_section(view, view.plan), Table)[0]
    assert [row[:3] for row in table.rows] == [
        ["Acme", "Acme selfie", "s"],
        [Ditto("Acme"), "Acme (u)", "u"],
        ["Bolt", "Bolt", "t"],
    ]


def test_a_departure_is_a_sentence_and_the_tester_is_given_its_key():
    view = view_of(DepartureRow(source="plan", field="systems.s.threshold.value", planned="0.4", found="0.5"))
    section = plan_section(view, view.plan)
    assert blocks_in(section, Bullets)[0].items == [
        "The threshold of Acme selfie was raised from 0.4 to 0.5 after the plan was registered. No reason is given."
    ]
    assert "systems.s.threshold.value" in blocks_in(section, Text)[-1].text


def test_a_statement_that_thresholds_share_is_made_once():
    (facts,) = planned_thresholds_section(view_of().plan).blocks
    assert [label for label, _ in facts.items] == ["Rationale (Acme selfie and Bolt)", "Value", "Rationale (Acme (u))"]
    assert facts.topics_by_label["Rationale (Acme (u))"] == [statement_topic("threshold.rationale")]


def test_the_body_gives_the_range_of_head_counts_and_the_annex_each_distinct_set():
    counts = [
        PopulationRow(system=name, role="all", variable=None, group=None, subjects=subjects)
        for name, subjects in (("s", 90), ("t", 100), ("u", 90))
    ]
    view = view_of(*counts)
    section = population_section(view, view.plan)
    assert blocks_in(section, Table)[0].rows[0][-1] == "90 to 100"
    by_system = [table for table in blocks_in(section, Table, folds=True) if table.caption.startswith("People and")]
    assert [table.rows[0][3] for table in by_system] == ["90", "100"]


def test_like_galleries_share_a_table_and_unlike_ones_do_not():
    galleries = [
        GalleryRow(system=name, variable=None, group=None, references=size, subjects=size)
        for name, size in (("s", 50), ("t", 50), ("u", 60))
    ]
    view = view_of(*galleries)
    tables = [table for table in blocks_in(population_section(view, view.plan), Table) if "gallery" in table.caption]
    assert [table.rows[0][1] for table in tables] == ["50", "60"]


def test_a_separator_is_not_taken_for_a_placeholder():
    view = view_of(variables={"g": {"multi_select": ";"}})
    facts = blocks_in(population_section(view, view.plan), Facts, folds=True)
    assert any(("Answers are separated by", ";") in block.items for block in facts)
