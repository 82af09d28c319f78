"""A short summary for the terminal, which leads with the findings."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO

import click

from evenmatch.errors import printable
from evenmatch.report.findings import Findings, all_findings
from evenmatch.report.sentences import headline, nothing_found, size, survival
from evenmatch.report.summary import (
    also_by,
    lead_sentence,
    notices,
    ranked,
    title_of,
    warnings,
    withheld_sentence,
)
from evenmatch.report.verdicts import conformance_sentence, criteria_by_rule, worst_verdict
from evenmatch.report.view import View
from evenmatch.report.wording import count, interval, metric_words, value_format
from evenmatch.result.results import Results

MOST = 6
"""Lines of one kind."""

Line = tuple[str, bool]
"""A paragraph, and whether it is bold."""

_ASCII = str.maketrans({"“": '"', "”": '"', "’": "'", "−": "-", "–": "-", "·": "|", "…": "...", "×": "x"})


def _items(title: str, texts: Sequence[str], most: int = MOST) -> Iterator[Line]:
    if texts:
        yield "", False
        yield title, True
    yield from ((f"- {text}", False) for text in texts[:most])
    if len(texts) > most:
        yield f"- and {len(texts) - most:,} more in the report", False


def _system(view: View, system: str) -> str:
    return f"{system}: " if view.named(system) else ""


def _gap(view: View, one: Findings) -> str:
    top = one.significant[0]
    parts = [f"{_system(view, one.outcome.system)}{headline(top)}.", size(view, top), survival(top.checks)]
    return " ".join(filter(None, [*parts, also_by(one)]))


def _overall(view: View, found: Sequence[Findings]) -> Iterator[str]:
    for row in view.results.thresholds:
        label = f" for {row.system_group}" if row.system_group is not None else ""
        yield f"{_system(view, row.system)}threshold{label} {row.value!r}"
    for one in found:
        metric = one.outcome.metric
        if (value := view.overall(one.outcome)) and value.lower is not None:
            show = value_format(metric)
            yield (
                f"{_system(view, one.outcome.system)}{metric_words(metric).short} {show(value.estimate)} "
                f"({interval(value.lower, value.upper, show)}), {count(value.subjects)} people"
            )


def _evaluation(view: View) -> Iterator[Line]:
    found = all_findings(view)
    yield lead_sentence(view, found), False
    yield from _items("Served worst", [_gap(view, one) for one in ranked(view, found)], 4)
    quiet = [
        f"{_system(view, one.outcome.system)}{metric_words(one.outcome.metric).short}: "
        + nothing_found([finding for finding in one.by_variable if finding.compared])
        for one in found
        if one.compared and not one.significant
    ]
    yield from _items("Not found", quiet, 4)
    yield from _items(f"Overall, with {view.level} intervals", list(_overall(view, found)), 12)
    rules = [
        (worst_verdict(row.verdict for row in rows), f"{_system(view, system)}{rule}")
        for (system, rule), rows in criteria_by_rule(view).items()
    ]
    yield from _items("Criteria", [f"{verdict}: {rule}" for verdict, rule in sorted(rules)])
    yield from _items("Warnings", [*filter(None, [withheld_sentence(view, found)]), *warnings(view)], 4)


def _lines(view: View) -> Iterator[Line]:
    kind = view.results.provenance.kind
    yield title_of(view), True
    yield from ((f"NOTICE: {text}", True) for text in notices(view))
    if kind == "evaluation":
        yield from _evaluation(view)
    else:
        yield from _items("Warnings", warnings(view))
    if len(view.systems) > 1 or kind == "comparison":
        from evenmatch.report.comparison import comparison_findings

        yield from _items("Systems compared", comparison_findings(view.results))
    if view.results.conformance:
        yield "", False
        yield conformance_sentence(view), False


def print_summary(results: Results, file: TextIO | None = None) -> None:
    stream = file or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    width = max(40, min(100, shutil.get_terminal_size((100, 24)).columns))
    for text, bold in _lines(View(results)):
        text = printable(text)
        if not encoding.lower().startswith("utf"):
            text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        indent = "  " * text.startswith("- ")
        text = textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)
        click.echo(click.style(text, bold=True) if bold else text, stream)
