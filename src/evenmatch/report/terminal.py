"""A short summary for the terminal, which leads with the findings."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO

import click

from evenmatch.errors import printable
from evenmatch.report.caveats import false_alarm_sentence, notices, warnings, withheld_sentence
from evenmatch.report.findings import Findings, all_findings
from evenmatch.report.sentences import headline, nothing_found, size, survival
from evenmatch.report.summary import also_by, lead_sentence, ranked, title_of
from evenmatch.report.verdicts import conformance_sentence, criteria_by_rule, worst_verdict
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import count, metric_words, number, value_format, with_interval
from evenmatch.result.results import Results
from evenmatch.result.verdicts import ConformanceRow, ForecastRow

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
    thresholds = grouped(view.results.thresholds, lambda row: row.system)
    for system, outcomes in grouped((one.outcome for one in found), lambda outcome: outcome.system).items():
        parts = [
            f"threshold {row.value!r}" + f" for {row.system_group}" * (row.system_group is not None)
            for row in thresholds.get(system, ())
        ]
        for outcome in outcomes:
            if (value := view.overall(outcome)) and value.estimate is not None:
                shown = with_interval(value.estimate, value.lower, value.upper, value_format(outcome.metric))
                parts.append(f"{metric_words(outcome.metric).short} {shown}")
        yield f"{system}: {'; '.join(parts)}"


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
    yield from _items(f"Overall, with {view.level} intervals", list(_overall(view, found)))
    rules = [
        (worst_verdict(row.verdict for row in rows), f"{_system(view, system)}{rule}")
        for (system, rule), rows in criteria_by_rule(view).items()
    ]
    yield from _items("Criteria", [f"{verdict}: {rule}" for verdict, rule in sorted(rules)])
    yield from _items(
        "Warnings",
        [*filter(None, [withheld_sentence(view, found), false_alarm_sentence(view, found)]), *warnings(view)],
        4,
    )


def _forecast(row: ForecastRow) -> str:
    parts = [f"{count(row.subjects)} people a group planned"] if row.subjects else []
    parts += [f"{count(row.required_subjects)} needed"] if row.required_subjects else []
    parts += [f"detects a ratio of {number(row.detectable_ratio)}"] if row.detectable_ratio else []
    return f"{metric_words(row.metric).short} by {row.variable}: {', '.join(parts) or row.note}"


def _requirement(row: ConformanceRow) -> str:
    fields = ", ".join(field for field in (row.field or "").split(", ") if field not in row.detail)
    return f"{row.id} ({row.status}): {row.requirement.rstrip('.')}. {row.detail}" + f" [{fields}]" * bool(fields)


def _test_plan(view: View) -> Iterator[Line]:
    """Every gap, since closing them is what a plan is checked for."""
    results = view.results
    for level in ("shall", "should"):
        gaps = [
            _requirement(row)
            for row in results.conformance
            if row.level == level and row.status in ("unmet", "deviation")
        ]
        yield from _items(f"Gaps in what the standard says you {level} do", gaps, len(gaps))
    changes = [f"{row.field}: {row.planned or 'absent'} is now {row.found or 'absent'}" for row in results.departures]
    yield from _items("Changed since the plan was registered", changes, len(changes))
    yield from _items("Sizes", [_forecast(row) for row in results.forecast], 12)


def _lines(view: View) -> Iterator[Line]:
    kind = view.results.provenance.kind
    yield title_of(view), True
    yield from ((f"NOTICE: {text}", True) for text in notices(view))
    if kind == "evaluation":
        yield from _evaluation(view)
    else:
        yield from _test_plan(view) if kind == "plan" else ()
        yield from _items("Warnings", warnings(view))
    if len(view.systems) > 1 or kind == "comparison":
        from evenmatch.report.comparison.section import comparison_findings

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
