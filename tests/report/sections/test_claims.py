"""The report shows what its links and its conformance table claim. Expected values are read from the result's rows."""

import io
from dataclasses import replace
from datetime import datetime

import polars as pl
import pypdf
import pytest

import evenmatch
from evenmatch.report.build import build
from evenmatch.report.document import Document, Notice, Section, Table, Text
from evenmatch.report.renderers.outline import cell_text, outline, walk
from evenmatch.report.renderers.paper import for_paper
from evenmatch.report.renderers.pdf import to_pdf
from evenmatch.report.sections.conditions import conditions_section
from evenmatch.report.sections.findings import findings_section
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import number
from evenmatch.result.explain import StratumRow
from evenmatch.result.study import NoteRow
from tests.report.helpers import made, write_study
from tests.report.sections.test_outcomes import blocks_in, rate, study, tables_named

_PLAN = """
format = 1
subjects.path = "people.parquet"
variables.g = { label = "Home region" }
analysis = { metrics = ["fnmr"], min_subjects = 10, skip = ["scores", "robustness"] }
effect.fnmr.ratio = 1.5
deviations = [{ field = "variables.g", reason = "Merged." }, { field = "6.10.3-j", reason = "Too few came." }]
criteria = [
    { metric = "fnmr", measure = "ratio_to_overall", limit = 1.1, system = "fixed" },
    { metric = "fnmr", measure = "difference", limit = 0.01, system = "fixed" },
]
[systems.fixed]
vendor = "Acme"
comparisons.path = "s0.parquet"
threshold = { value = 2.0 }
[systems.varying]
comparisons.path = "guessed.parquet"
threshold.by_group = { column = "guess", variable = "g", values = { A = 2.0, B = 2.1, C = 2.0 } }
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    plan = write_study(folder, ["A", "B", "C"], systems=2)
    people = pl.read_parquet(folder / "people.parquet").rename({"subject": "probe_subject", "g": "guess"})
    pl.read_parquet(folder / "s1.parquet").join(people, on="probe_subject").write_parquet(folder / "guessed.parquet")
    plan.write_text(_PLAN)
    return evenmatch.evaluate(plan)._results


@pytest.fixture(scope="module")
def nodes(results):
    return [node for node, _ in walk(outline(build(View(results))))]


def table_with(caption, nodes):
    (table,) = [node for node in nodes if node["type"] == "table" and caption in node["caption"]]
    return table


def rows_of(table):
    return [row["cells"] for row in table["rows"] if "cells" in row]


def words_of(table):
    cells = [cell_text(cell) for row in rows_of(table) for cell in row]
    return " | ".join([*(column["title"] for column in table["columns"]), *cells])


def target_of(cell, nodes):
    (target,) = [node for node in nodes if cell["link"]["id"] in (node.get("id"), *node.get("entry_ids", ()))]
    return target


def test_thresholds_by_group_give_the_unplanned_error_its_full_tables(results, nodes):
    by_name = {node["name"]: words_of(node) for node in nodes if node["type"] == "table"}
    rates = [row for row in results.rates if (row.system, row.metric) == ("varying", "fmr") and row.group]
    assert len(rates) == 3 and tables_named("rates fmr", results, folded=False)
    for row in rates:
        assert f"{row.group} | {row.subjects} | {row.trials} | {row.errors}" in by_name["counts-fmr"]
    assert by_name["pairs-fmr"].count(" / ") == 1 + 2 * 3  # A column's title, and three pairs in each system.


def test_an_outcome_that_the_standard_names_has_its_groups_in_the_annex():
    rows = [rate("s", metric, 10, group) for metric in ("fnmr", "ftar") for group in (None, "A")]
    results = study(*rows, analysis={"metrics": ["fnmr"]})
    (table,) = tables_named("rates ftar", results)
    assert table.rows[-1][0] == "A" and not tables_named("rates ftar", results, folded=False)


def test_a_requirement_lands_on_what_it_asks_for(nodes):
    links = {row[0]: row[-1] for row in rows_of(table_with("Every requirement that applies", nodes))}
    assert "People | Trials" in words_of(target_of(links["7.4.2-b"], nodes))
    assert "Planned effect" in words_of(target_of(links["7.4.2-m"], nodes))
    assert "trial level" in words_of(target_of(links["6.5.1-b"], nodes))
    assert target_of(links["7.4.2-f"], nodes)["entries"][0][0].startswith("Rationale")


def test_a_criterion_on_a_gap_lands_on_a_table_with_that_gap(results, nodes):
    linked = [cell for row in rows_of(table_with("Each criterion", nodes)) for cell in row if "link" in cell]
    ratio, difference = [words_of(target_of(cell, nodes)) for cell in linked if cell["link"] and "tone" not in cell]
    highest = max(row.estimate for row in results.criteria if row.measure == "ratio_to_overall")
    assert "Ratio to overall" in ratio and f"{number(highest)} (" in ratio
    assert "Difference, pp" in difference


def test_declared_departures_are_sentences(nodes):
    texts = [node["text"] for node in nodes if node["type"] == "text" and "declares a departure" in node["text"]]
    assert "the variable “Home region”. The tester’s reason: Merged." in texts[0]
    assert "6.10.3-j, “The chosen groups can show the effect" in texts[1]


def test_a_system_without_a_vendor_says_so(nodes):
    assert [cell_text(row[0]) for row in rows_of(table_with("systems under test", nodes))] == ["Acme", "none named"]


def test_the_body_has_the_first_warning_of_each_kind():
    notes = []
    for code in ("few_subjects", "encoding"):
        notes += [NoteRow(system=None, level="warning", code=code, text=f"{code} {n}.") for n in range(7)]
    blocks = list(blocks_in([findings_section(View(made(*notes)))]))
    assert [block.text for block in blocks if isinstance(block, Notice)] == ["few_subjects 0.", "encoding 0."]
    assert sum(len(getattr(block, "items", ())) for block in blocks) == 12


def test_no_metric_that_stands_out_at_a_level_is_cut():
    metrics = ["fnmr", "fmr", "fter", "ftar", "frr", "bpcer", "false_reject"]
    rows = []
    for metric in metrics:
        rows.append(rate("s", metric, 105))
        for level, errors in (("old", 200), ("new", 10)):
            figures = rate("s", metric, errors).model_dump(include=set(StratumRow.model_fields))
            figures |= {"lower": errors / 1200, "upper": errors / 800}
            rows.append(StratumRow(**figures, by="phone", level=level))
    view = View(study(*rows, conditions={"phone": {}}, analysis={"metrics": metrics[:5]}))
    shown = {topic[1] for block in blocks_in(conditions_section(view).blocks) for topic in getattr(block, "topics", ())}
    standing_out = {level.row.metric for level in view.findings.worst_levels}
    assert standing_out - set(metrics[:5]) and standing_out <= shown


def test_a_long_unbroken_name_takes_no_more_than_its_share():
    titles = ["Group", "Cygnus_Recognition_Systems_UltraMatch_2027_release", "b", "c"]
    table = Table("Rates", titles, [["A", *["1.00% (0.500 to 2.00)"] * 3]])
    (node,) = for_paper(outline(Document("", "", "", [], [Section("S", [table])])))["sections"][0]["blocks"]
    assert node["widths"][1] / sum(node["widths"]) < 0.45


def test_a_heading_and_its_note_stay_with_the_table():
    sections = []
    for n in range(24):  # The tables differ in length, so that the sections start at many heights.
        table = Table(f"Caption{n}x", ["Group"], [["row"]] * (9 + n * 7 % 23))
        sections.append(Section(f"Heading{n}x", [Notice("A note.", "note"), Text("An opening."), table]))
    document = outline(Document("Report", "Title", "", [], sections, contents=False))
    pages = pypdf.PdfReader(io.BytesIO(to_pdf(document | {"cover": None, "created": datetime(2026, 1, 1)}))).pages
    for text in (page.extract_text() for page in pages):
        assert [n for n in range(24) if (f"Heading{n}x" in text) != (f"Caption{n}x" in text)] == []


def test_claims_between_systems_land_on_the_table_that_shows_them(demo):
    view = View(demo)
    evenness = next(row for row in demo.system_differences if row.measure == "gini_difference")
    shown = evenness.model_copy(update={"better": evenness.system})
    with_winner = View(demo.model_copy(update={"system_differences": [*demo.system_differences, shown]}))
    winner = with_winner.results.system_differences[-1]
    claims = [
        Text("More even.", evidence=topic("evenness", winner.metric, winner.better, winner.variable)),
        Text("Never measured.", evidence=topic("unmeasured")),
    ]
    nodes = [node for node, _ in walk(outline(replace(build(with_winner), summary=claims)))]
    assert "Difference in Gini" in words_of(target_of(nodes[0], nodes))
    lacking = [lack.system or lack.vendor for lack in view.findings.unmeasured]
    assert lacking and [row[0] for row in rows_of(target_of(nodes[1], nodes))] == lacking
