"""The links of a whole report. The expected targets are chosen by reading the demo's report."""

import io
import re

import docx
import pytest
from pypdf import PdfReader

from evenmatch.api.check import check
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.table import REQUIREMENTS
from evenmatch.report.build import build
from evenmatch.report.renderers.outline import cell_text, outline, walk
from evenmatch.report.sections import requirement_evidence
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from tests.report.helpers import html_of, parsed, render


@pytest.fixture(scope="module")
def report(demo):
    return outline(build(View(demo)))


def target_words(document):
    """By id, the words that tell what a place is: a caption, a title, or a fact's label and value."""
    words = {}
    for node, _ in walk(document):
        words[node.get("id")] = node.get("caption") or node.get("title") or node.get("text", "")
        if node["type"] == "facts":
            for fact_id, (label, value) in zip(node["entry_ids"], node["entries"], strict=True):
                words[fact_id] = f"{label}: {cell_text(value)}"
    return words


def requirement_links(document):
    (table,) = [node for node, _ in walk(document) if node.get("caption") == "Every requirement that applies"]
    return {row["cells"][0]: row["cells"][-1] for row in table["rows"] if "cells" in row}


def test_every_requirement_has_a_place_and_no_other_id_has_one():
    tables = [requirement_evidence._STATEMENTS, requirement_evidence._PLACES, requirement_evidence._VARIABLE_FIELDS]
    listed = [ids for table in tables for ids in table.values()]
    listed += [outcomes.ids for outcomes in requirement_evidence._OUTCOMES]
    assert set(" ".join(listed).split()) == set(REQUIREMENTS)


def test_every_requirement_that_applies_has_a_link(demo, demo_plan, report):
    test_plan = check(demo_plan)._results
    for results, document in ((demo, report), (test_plan, outline(build(View(test_plan))))):
        linked = {name for name, cell in requirement_links(document).items() if cell}
        assert linked == {row.id for row in results.conformance if row.status != "not_applicable"}


def test_a_requirement_links_to_the_statement_or_table_that_answers_it(demo, report):
    words = target_words(report)
    found = {name: words[cell["link"]["id"]] for name, cell in requirement_links(report).items()}
    plan = demo.plan
    expected = {
        "5.1-j": plan.design.controls.strip(),
        "5.2.2.1-c": plan.variables["sex"].method_statement.strip(),
        "5.2.3.4-b": plan.variables["skin_lightness"].instrument.strip(),
        "6.8-a": plan.variables["age"].grouping_rationale.strip(),
        "7.2-a": plan.application.use_case.strip(),
        "7.4.2-f": plan.threshold.rationale.strip(),
        "6.2.2-a": "(FMR) by group",
        "6.7-a": "(FtER) by group",
        "6.9-b": "Mated scores",
        "6.10.1-b": "Trial-level interval",
        "7.3-f": "by group",
        "7.4.2-e": "thresholds",
        "7.4.2-k": "gaps between groups",
        "7.4.3-c": "enchmark",
        "7.4.4-b": "thresholds",
    }
    assert {name: found[name] for name, part in expected.items() if part not in found[name]} == {}


def test_every_finding_tile_and_criterion_has_a_link(report):
    cited = [node for node, _ in walk(report) if node["type"] == "card"]
    for node in report["summary"]:
        if node["type"] in ("tiles", "bullets"):
            cited += node["entries"]
        elif node["type"] == "verdicts":
            cited += [reason for vendor in node["entries"] for reason in (*vendor["reasons"], *vendor["flags"])]
        elif node.get("is_matrix"):
            cited += [cell for row in node["rows"] for cell in row.get("cells", [])[1:] if "tone" in cell]
    assert len(cited) > 15
    assert [item for item in cited if isinstance(item, str) or not item["link"]] == []


def test_a_card_links_to_figures_of_its_own_metric(demo, report):
    words = target_words(report)
    cards = [node for node in report["summary"] if node["type"] == "card"]
    metrics = {row.metric for row in demo.findings}
    for card in cards:
        (metric,) = [metric for metric in metrics if f"({metric_entry(metric).short})" in words[card["link"]["id"]]]
        assert metric_entry(metric).unit in card["text"]
    assert cards


def test_every_link_in_html_has_one_target(demo, demo_files):
    brief = render(demo, ["html"], brief=True)["report.html"].decode()
    for html in (demo_files["report.html"].decode(), brief, html_of(make_public(demo))):
        tags = parsed(html).tags
        ids = [given["id"] for _, given in tags if "id" in given]
        assert len(ids) == len(set(ids))
        assert {given["href"].removeprefix("#") for tag, given in tags if tag == "a"} <= set(ids)


def test_the_pdf_has_every_link_and_each_leads_to_a_page(report, demo_files):
    reader = PdfReader(io.BytesIO(demo_files["report.pdf"]))
    links = [annotation.get_object() for page in reader.pages for annotation in page.get("/Annots", [])]
    named = set(reader.named_destinations)
    assert len(links) > len(requirement_links(report))
    for link in links:
        destination = link["/Dest"]
        assert destination in named if isinstance(destination, str) else destination[0].get_object()["/Type"] == "/Page"


def test_every_link_in_word_has_one_bookmark(laboratory):
    body = docx.Document(io.BytesIO(render(laboratory, ["docx"])["report.docx"])).element.body
    bookmarks = body.xpath(".//w:bookmarkStart/@w:name")
    assert len(bookmarks) == len(set(bookmarks)) and all(re.fullmatch(r"\w{1,40}", name) for name in bookmarks)
    assert set(body.xpath(".//w:hyperlink/@w:anchor")) <= set(bookmarks)
