"""The summary of a result that a command prints.

That of an evaluation has the verdicts, then a small table of each group's rates, and then a few sentences. The
sentences are those of the report's first page. `view` holds the result's tables (`view.results`), look-ups into them,
and what was concluded from them (`view.findings`).
"""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TextIO

import click

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import printable
from evenmatch.report.document import Linked
from evenmatch.report.plan_gaps import grouped_gaps
from evenmatch.report.sentences import standing, study, verdicts
from evenmatch.report.sentences.amendments import amendment_sentences
from evenmatch.report.sentences.audit import audit_headline
from evenmatch.report.sentences.changes import diff_summary, revision_lines
from evenmatch.report.sentences.criteria import conformance_sentence
from evenmatch.report.sentences.departures import departure_sentence
from evenmatch.report.sentences.page import PageText, page_text
from evenmatch.report.sentences.suspects import suspect_sentences
from evenmatch.report.sentences.systems import which_system
from evenmatch.report.terminal_table import group_table
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import count, first_few, number, paragraph
from evenmatch.result.verdicts import ForecastRow

_MOST_WARNINGS = 6
_MOST_IN_LONG_LIST = 12
_MOST_REASONS = 2
"""The number of a vendor's criteria that get a sentence each."""
_ROOM_FOR_FINDINGS = 1000
_ROOM_FOR_WARNINGS = 600
"""The number of characters after which a list takes no further item."""
_ROOM_FOR_EACH_SYSTEM = 100
"""After verdicts, the further findings get this many characters for each system that has a gap."""
_NARROWEST = 40
_WIDEST = 100
"""The limits of a line's width in characters, whatever the terminal's."""
_THE_REST = "the full report"
_BULLET = "- "
_TO_ASCII = str.maketrans({"“": '"', "”": '"', "’": "'", "−": "-", "–": "-", "·": "|", "…": "...", "×": "x"})


class _Paragraph(NamedTuple):
    """A text that starts on a line of its own, and is wrapped when it is printed."""

    text: str
    bold: bool = False
    is_table_line: bool = False
    """Whether it is laid out already, and must not be wrapped."""


_BLANK_LINE = _Paragraph("")


def print_summary(view: View, file: TextIO | None = None) -> None:
    """Print the summary of a result, wrapped to the terminal's width and in characters that it can show."""
    stream = file or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    columns = shutil.get_terminal_size(fallback=(_WIDEST, 24)).columns
    width = max(_NARROWEST, min(_WIDEST, columns))
    for text, bold, is_table_line in _summary(view, width):
        text = printable(text)
        if not encoding.lower().startswith("utf"):
            text = text.translate(_TO_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        if not is_table_line:
            indent = " " * len(_BULLET) if text.startswith(_BULLET) else ""
            text = textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)
        click.echo(click.style(text, bold=True) if bold else text, stream)


def _summary(view: View, width: int) -> Iterator[_Paragraph]:
    """Yield the whole summary of an evaluation, a comparison of systems, a test plan or a diff."""
    kind = view.results.provenance.kind
    if kind == "diff":
        yield from _diff(view)
        return
    yield _Paragraph(study.report_title(view), bold=True)
    for notice in first_few(study.notices(view), _MOST_WARNINGS, _THE_REST):
        yield _Paragraph(f"NOTICE: {notice}", bold=True)
    if kind == "plan":
        yield from _test_plan(view)
    if kind == "evaluation":
        yield from _evaluation(view, width)
    else:
        yield from _titled_list("Warnings", study.notes_at_level(view, "warning"), _MOST_WARNINGS)
        yield from _titled_list("Which system?", which_system(view))
    # How a measure that merges FMR and FNMR, such as FDR, behaves across the systems.
    yield from _titled_list("Outside the standard", audit_headline(view), _MOST_WARNINGS)
    if view.results.conformance:
        yield _BLANK_LINE
        yield _Paragraph(conformance_sentence(view))


def _titled_list(title: str, items: Sequence[str], most: int | None = None) -> Iterator[_Paragraph]:
    """Yield a title and at most `most` of its items, or nothing if there are no items. None sets no limit."""
    if not items:
        return
    yield _BLANK_LINE
    yield _Paragraph(title, bold=True)
    for item in first_few(items, most or len(items), _THE_REST):
        yield _Paragraph(_BULLET + item)


def _evaluation(view: View, width: int) -> Iterator[_Paragraph]:
    """Yield the verdicts, the table, the findings and the warnings. It opens as the report's first page does."""
    page = page_text(view)
    for warning in page.grave_warnings:
        yield _Paragraph(f"WARNING: {warning}", bold=True)
    has_verdicts = any(vendor.verdict for vendor in view.findings.vendors)
    opening = verdicts.verdict_sentence(view) or verdicts.no_verdict_sentence(view)
    yield _Paragraph(opening or page.lead, bold=bool(opening))
    for item in _vendor_items(view) if has_verdicts else _items_without_verdicts(view):
        yield _Paragraph(_BULLET + item)

    if table := group_table(view, width):
        yield _BLANK_LINE
        for line in table.lines:
            yield _Paragraph(line, is_table_line=True)
        yield _Paragraph(table.note)

    findings = [page.lead] if opening else []
    findings += verdicts.trade_off_sentences(view)[:1]
    if has_verdicts:
        # The verdicts have taken the room, so what is left goes to what has not been said.
        gaps = [item.text for item in standing.gaps_beyond_conclusion(view)]
        systems = max(1, len({row.system for row in view.findings.table if row.standing != "lead"}))
        room = min(_ROOM_FOR_FINDINGS, systems * _ROOM_FOR_EACH_SYSTEM)
        findings += _within([*gaps, *_headed_items(page.remarks)], room)
    else:
        items = [*_card_items(view, page), *_headed_items(page.other_gaps | page.remarks)]
        findings += _within(items, _ROOM_FOR_FINDINGS)
    yield from _titled_list("Findings", findings)
    yield from _titled_list("What changed since the last issue", revision_lines(view))
    if view.findings.advice:
        yield from _titled_list("Which threshold?", [item.text for item in page.thresholds])
    yield from _titled_list("Warnings", _within(_warnings(view), _ROOM_FOR_WARNINGS))


def _diff(view: View) -> Iterator[_Paragraph]:
    """Yield what changed between two results."""
    lists = diff_summary(view)
    title, *opening = lists.pop("")
    yield _Paragraph(title, bold=True)
    yield from map(_Paragraph, opening)
    for heading, items in lists.items():
        yield from _titled_list(heading, items)


def _vendor_items(view: View) -> list[str]:
    """Return an item for each box of the first page's verdicts, with the flags first and then the reasons."""
    items = []
    for box in verdicts.vendor_boxes(view, _MOST_REASONS):
        texts = [part.text if isinstance(part, Linked) else part for part in (*box.flags, *box.reasons)]
        if box.members:
            items.append(paragraph(f"{texts[0]}: each {box.verdict.text.lower()}.", *texts[1:]))
        else:
            items.append(paragraph(f"{box.name}: {box.verdict.text.lower()}.", *texts))
    return items


def _items_without_verdicts(view: View) -> list[str]:
    """Return the amendments, the recommended limits that are missed, and what was never measured."""
    items = amendment_sentences(view.results.amendments)
    for vendor in view.findings.vendors:
        items += [f"{vendor.vendor}: {item.text}" for item in verdicts.missed_recommendations(vendor)]
    return items + [item.text for item in verdicts.unmeasured_items(view.findings.unmeasured)]


def _card_items(view: View, page: PageText) -> list[str]:
    """Return the leading gaps with their figures."""
    items = []
    for cards in page.cards.values():
        for gap, card in cards:
            system = view.system_label(gap.system_metric.system)
            items.append(paragraph(f"{system}:" if system else "", f"{card.title}.", card.text))
    return items


def _headed_items(lists: Mapping[str, Sequence[Linked]]) -> list[str]:
    """Return each item of some lists after its heading. The suspect identities are left to the warnings."""
    items = []
    for title, remarks in lists.items():
        items += [f"{title}: {remark.text}" for remark in remarks if remark.evidence != topic("suspects")]
    return items


def _warnings(view: View) -> list[str]:
    """Return what the tester may have to act on, such as suspect identities, and then the study's limits."""
    of_analysis = study.note_texts(view, view.findings.caveats.other_warnings)
    return [*suspect_sentences(view), *of_analysis, *study.study_limits(view)]


def _within(items: Sequence[str], room: int) -> list[str]:
    """Return the items that start within this many characters. The last ends with a count of the rest."""
    kept = 0
    while kept < len(items) and sum(map(len, items[:kept])) < room:
        kept += 1
    if kept == len(items):
        return list(items)
    return [*items[: kept - 1], f"{items[kept - 1]} ({len(items) - kept:,} more in the report.)"]


def _test_plan(view: View) -> Iterator[_Paragraph]:
    """Yield what the check of a plan found: its shortfalls from the standard, its changes, and its sample sizes.

    The list of shortfalls is never cut short, since closing them is what the check is for.
    """
    results = view.raw  # The tester needs the plan's own keys here, and not their labels.
    for level in ("shall", "should"):
        shortfalls = [row for row in results.conformance if row.level == level and row.falls_short]
        yield from _titled_list(
            f"Gaps in what the standard says you {level} do", grouped_gaps(shortfalls, results.plan)
        )
    changes = [f"{row.field}: {departure_sentence(row, view, when='')}" for row in results.departures]
    yield from _titled_list("Changed since the plan was registered", changes)
    yield from _titled_list("Sizes", [_forecast_item(row) for row in results.forecast], _MOST_IN_LONG_LIST)


def _forecast_item(forecast: ForecastRow) -> str:
    """Give the planned and needed size of the groups for one metric and variable, or why they are unknown."""
    figures = []
    if forecast.subjects:
        figures.append(f"{count(forecast.subjects)} people a group planned")
    if forecast.required_subjects:
        figures.append(f"{count(forecast.required_subjects)} needed")
    if forecast.detectable_ratio:
        figures.append(f"detects a ratio of {number(forecast.detectable_ratio)}")
    return f"{metric_entry(forecast.metric).label} by {forecast.variable}: {', '.join(figures) or forecast.note}"
