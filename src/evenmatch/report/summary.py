"""The first page of a report, which is written for the buyer of a system.

The page of an evaluation opens with one verdict to a vendor, then the matrix of vendors by criteria, the trade-off
between the systems, and whether the groups were served equally. With one system and no criteria it opens with the last.
A row of *tiles* (boxes with one headline number) follows, and a *card* (a box of text) for each leading gap. A
comparison of systems and a test plan have shorter pages.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *gap* is a differential between groups, such as the ratio of their FNMRs.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- A finding's *standing* is `established`, `confounded` or `lead`, by the rule in `findings/standing.py`.
- An *amendment* is a change to the plan, after it was registered, that could have moved a verdict.
- A *notice* is a statement that no report may leave off its first page, such as that thresholds differ by group.
"""

from collections.abc import Iterator, Mapping, Sequence

from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    Block,
    Bullets,
    Document,
    Linked,
    Notice,
    Prose,
    Text,
    Tile,
    Tiles,
    Tone,
    Verdicts,
)
from evenmatch.report.glance import glance_table
from evenmatch.report.matrix import matrix_tables
from evenmatch.report.sections.changes import diff_page, revision_blocks
from evenmatch.report.sentences.amendments import AMENDED, amendment_sentences
from evenmatch.report.sentences.names import vendor_noun
from evenmatch.report.sentences.page import meaning_of_terms, page_text
from evenmatch.report.sentences.study import MOST_NOTICES, notes_at_level, notices, report_title, small_print
from evenmatch.report.sentences.systems import SHORT_LIST_MEANING, which_system
from evenmatch.report.sentences.trade_offs import trade_off_items
from evenmatch.report.sentences.verdicts import (
    FEW_VENDORS,
    no_verdict_sentence,
    unmeasured_items,
    vendor_boxes,
    verdict_sentence,
)
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count, counted, first_few, listed, paragraph, system_name

_MOST_WARNINGS_OF_COMPARISON = 12

_KIND_NAMES = {"evaluation": "Evaluation report", "comparison": "Comparison of systems", "plan": "Test plan"}


def first_page(view: View) -> Document:
    """Return a document that has its titles and its first page, and no sections."""
    kind = view.results.provenance.kind
    if kind == "diff":
        return diff_page(view)
    if kind == "evaluation":
        blocks = _evaluation_page(view)
    elif kind == "comparison":
        blocks = _comparison_page(view)
    else:
        blocks = _test_plan_page(view)

    kind_name = _KIND_NAMES[kind]
    if view.public:
        kind_name += ", public edition"
    if kind != "comparison":
        kind_name += " · ISO/IEC 19795-10:2024"
    return Document(kind_name, report_title(view), _subtitle(view), list(blocks), sections=[])


def _subtitle(view: View) -> str:
    """Return the laboratory, the type of evaluation, the systems and the date, as far as they are known."""
    plan = view.plan
    parts = []
    if plan and is_stated(plan.laboratory):
        parts.append(plan.laboratory)
    if plan and plan.evaluation:
        parts.append(f"{capital(plan.evaluation)} evaluation")
    if len(view.systems) > 1 and vendor_noun(view) == "vendor":
        parts.append(f"{counted(len(view.findings.vendors), 'vendor')}, with {counted(len(view.systems), 'system')}")
    elif len(view.systems) > 1:
        parts.append(counted(len(view.systems), "system"))
    elif view.systems and view.systems[0] != "system":  # That is the default name, which tells nothing.
        parts.append(capital(system_name(view.systems[0])))
    date = view.results.provenance.created[: len("YYYY-MM-DD")]
    return " · ".join([*parts, date])


def _evaluation_page(view: View) -> Iterator[Block]:
    """Yield the blocks of an evaluation's first page."""
    page = page_text(view)
    # The grave warnings are signs that the input was misread, so they come before any verdict or finding.
    for warning in page.grave_warnings:
        yield Notice(warning)
    if opening := verdict_sentence(view) or no_verdict_sentence(view):
        yield from _decision_blocks(view, opening)
        yield from revision_blocks(view)
        yield Text("Were the groups served equally?", "heading")
        yield Text(page.lead, evidence=page.lead_evidence)
    else:
        yield Text(page.lead, "lead", evidence=page.lead_evidence)
        yield from _amendment_blocks(view)
        yield from _unmeasured_blocks(view)
        yield from _notice_blocks(view)
        yield from revision_blocks(view)
    yield _evaluation_tiles(view)
    if view.plan and is_stated(view.plan.conclusions):
        yield Text("The tester’s conclusions", "heading")
        yield Prose(view.plan.conclusions)
    for heading, cards in page.cards.items():
        yield Text(heading, "heading")
        yield from (card for _, card in cards)
    yield from _headed_lists(page.other_gaps | page.remarks)  # Such as the leads, and since when errors rose.
    if len(view.systems) == 1 or not view.findings.criteria:  # Otherwise the matrix has set the systems side by side.
        yield glance_table(view)
    yield from _headed_lists({"Which threshold?": page.thresholds, "Read with care": page.cautions})
    yield Text(paragraph(meaning_of_terms(view), small_print(view)), "aside")


def _decision_blocks(view: View, opening: str) -> Iterator[Block]:
    """Yield the opening answer, each vendor's verdict, the notices, the matrix and the trade-offs."""
    vendors = view.findings.vendors
    trade_offs = list(_headed_lists({"The trade-off": trade_off_items(view)}))
    yield Text(opening, "lead")
    if not any(vendor.verdict for vendor in vendors):
        yield from _amendment_blocks(view)
        yield from trade_offs
        yield from _unmeasured_blocks(view)
        yield from _notice_blocks(view)
        yield from matrix_tables(view)
        return

    verdicts = Verdicts(vendor_boxes(view))
    # A few verdicts come before the notices, which would push them off the first screen. Many would bury the notices.
    if len(vendors) > FEW_VENDORS:
        yield from _notice_blocks(view)
        yield verdicts
    else:
        yield verdicts
        yield from _notice_blocks(view)
    yield from matrix_tables(view)
    yield from trade_offs


def _amendment_blocks(view: View) -> Iterator[Block]:
    """Yield the amendments, for a page that has no verdicts to set them beside."""
    if amendments := amendment_sentences(view.results.amendments):
        yield Notice(paragraph(*amendments), "notice", topic("departures"))


def _unmeasured_blocks(view: View) -> Iterator[Block]:
    """Yield what was not measured, for such a page."""
    for unmeasured in unmeasured_items(view.findings.unmeasured):
        yield Notice(unmeasured.text, "notice", unmeasured.evidence)


def _comparison_page(view: View) -> Iterator[Block]:
    """Yield the blocks of the first page of a comparison of systems."""
    yield from _notice_blocks(view)
    yield from _headed_lists({"Which system?": [Linked(text, topic("comparison")) for text in which_system(view)]})
    if len(view.systems) > 1 and any(row.pareto for row in view.results.systems):
        yield Text(SHORT_LIST_MEANING, "aside")
    warnings = notes_at_level(view, "warning")
    for warning in first_few(warnings, _MOST_WARNINGS_OF_COMPARISON, where="the stored results"):
        yield Notice(warning)


def _test_plan_page(view: View) -> Iterator[Block]:
    """Yield the blocks of the first page of a test plan, which has no results."""
    plan = view.plan
    assert plan is not None
    if is_stated(plan.objectives):
        yield Prose(plan.objectives)
    yield from _notice_blocks(view)
    criteria = counted(len(plan.criteria), "acceptance criterion", "acceptance criteria")
    tiles = [
        Tile("Systems", count(len(plan.systems)), listed(list(plan.systems), most=3)),
        Tile("Variables", count(len(plan.variable_names)), listed(plan.variable_names, most=4)),
        Tile("Hypotheses", count(len(plan.hypotheses)), f"and {criteria}"),
    ]
    if conformance := _conformance_tile(view):
        tiles.append(conformance)
    yield Tiles(tiles)
    for warning in notes_at_level(view, "warning"):
        yield Notice(warning)
    yield Text("This plan holds no results. Requirements that need data are judged in the evaluation.", "aside")


def _notice_blocks(view: View) -> list[Notice]:
    return [Notice(text, "notice") for text in first_few(notices(view), MOST_NOTICES)]


def _headed_lists(lists: Mapping[str, Sequence[str | Linked]]) -> Iterator[Block]:
    """Yield each list that is not empty, under its heading."""
    for heading, items in lists.items():
        if items:
            yield Text(heading, "heading")
            yield Bullets(items)


def _evaluation_tiles(view: View) -> Tiles:
    """Return the row of headline figures, without those that the study has nothing for."""
    tiles = [_people_tile(view), _gaps_tile(view), _conformance_tile(view)]
    return Tiles([tile for tile in tiles if tile is not None])


def _people_tile(view: View) -> Tile | None:
    """Return the tile that says how many people were tested, and by how many variables they were grouped.

    It is None if the result has no count of people. `view.anonymous` means that the trials do not say whose they are.
    """
    if view.anonymous:
        return Tile("People tested", "not known", "the trials name nobody", "unsure", topic("population"))
    if not view.findings.head_count:
        return None
    detail = "the whole population" if view.census else "a sample"
    if view.public:  # A public edition has only the number of people behind each rate, so the count is a lower bound.
        detail = f"or more: {detail}"
    variables = {variable for system_metric in view.system_metrics for variable in view.variables(system_metric)}
    if variables:
        detail += f", grouped in {counted(len(variables), 'way')}"
    evidence = topic("rates") if view.public else topic("population")
    return Tile("People tested", count(view.findings.head_count), detail, evidence=evidence)


def _gaps_tile(view: View) -> Tile | None:
    """Return the tile that counts the established gaps, the confounded ones and the leads, without their repeats."""
    if not any(metric.compared or metric.significant for metric in view.findings.metrics):
        return None
    standings = view.findings.standing_counts
    detail = "between groups"
    if standings["confounded"]:
        detail += f"; {standings['confounded']} more may be due to something else"
    if standings["lead"]:
        detail += f"; {counted(standings['lead'], 'lead')} to follow up"
    tone: Tone = "quiet"
    if standings["established"]:
        tone = "bad"
    elif standings["confounded"]:
        tone = "unsure"
    return Tile("Gaps established", count(standings["established"]), detail, tone, topic("findings"))


def _conformance_tile(view: View) -> Tile | None:
    """Return the tile that counts the standard's mandatory requirements that are met or declared.

    "Met" was checked by evenmatch, "declared" is the tester's word, and a "deviation" is a shortfall that the tester
    disclosed. The tile is None if the result was not judged against the standard.
    """
    if not view.results.conformance:
        return None
    counts = view.findings.requirement_counts
    reservations = []
    if counts["deviation"]:
        reservations.append(f"{counted(counts['deviation'], 'deviation')} disclosed")
    if counts["unmet"]:
        reservations.append(f"{counts['unmet']} unmet")
    if view.results.amendments:
        reservations.append(f"the plan was {AMENDED}")
    met = f"of the standard’s requirements are met ({counts['met']}) or declared by the tester ({counts['declared']})"
    value = f"{counts['met'] + counts['declared']} of {counts.total()}"
    tone: Tone = "unsure" if reservations else "good"
    return Tile("Conformance", value, "; ".join([met, *reservations]), tone, topic("conformance"))
