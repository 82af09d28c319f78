"""The summary of a result that a command prints. It has the words of the report's first page, laid out as lists.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *gap* is a differential between groups, such as the ratio of their FNMRs.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
- A *card* is the first page's box of text on one gap. Only a few leading gaps get one.
- `MetricFindings` is what was found in one metric of one system. `view.findings.metrics_with_gap` lists those that show
  an established or a confounded gap.
"""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import click

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import printable
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.plan_gaps import grouped_gaps
from evenmatch.report.sentences.audit import audit_headline
from evenmatch.report.sentences.criteria import conformance_sentence, rule_and_scope
from evenmatch.report.sentences.gaps import detection_limit_phrase, low_power_sentence
from evenmatch.report.sentences.grounds import verdict_grounds
from evenmatch.report.sentences.page import page_text
from evenmatch.report.sentences.study import notes_at_level, notices, why_not_compared_clause
from evenmatch.report.sentences.systems import which_system
from evenmatch.report.summary import report_title
from evenmatch.report.view import View
from evenmatch.report.wording import (
    count,
    first_few,
    listed,
    number,
    paragraph,
    percent,
    short_threshold,
    value_format,
    with_interval,
)
from evenmatch.result.base import grouped
from evenmatch.result.model import Results
from evenmatch.result.verdicts import ForecastRow

_MOST_WARNINGS = 6
_MOST_METRICS = 4
_MOST_CRITERIA = 10
_MOST_IN_LONG_LIST = 12
_NARROWEST = 40
_WIDEST = 100
"""The limits of a line's width in characters, whatever the terminal's."""
_BULLET = "- "
_TO_ASCII = str.maketrans({"“": '"', "”": '"', "’": "'", "−": "-", "–": "-", "·": "|", "…": "...", "×": "x"})


class _Paragraph(NamedTuple):
    """A text that starts on a line of its own, and is wrapped when it is printed."""

    text: str
    bold: bool = False


_BLANK_LINE = _Paragraph("")


def print_summary(results: Results, file: TextIO | None = None) -> None:
    """Print the summary of a result, wrapped to the terminal's width and in characters that it can show."""
    stream = file or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    columns = shutil.get_terminal_size(fallback=(_WIDEST, 24)).columns
    width = max(_NARROWEST, min(_WIDEST, columns))
    for text, bold in _summary(View(results)):
        text = printable(text)
        if not encoding.lower().startswith("utf"):
            text = text.translate(_TO_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        indent = " " * len(_BULLET) if text.startswith(_BULLET) else ""
        text = textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)
        click.echo(click.style(text, bold=True) if bold else text, stream)


def _summary(view: View) -> Iterator[_Paragraph]:
    """Yield the whole summary of an evaluation, a comparison of systems or a test plan."""
    kind = view.results.provenance.kind
    yield _Paragraph(report_title(view), bold=True)
    for notice in first_few(notices(view), _MOST_WARNINGS):
        yield _Paragraph(f"NOTICE: {notice}", bold=True)
    if kind == "plan":
        yield from _test_plan(view.results)
    if kind == "evaluation":
        yield from _evaluation(view)
    else:
        yield from _titled_list("Warnings", notes_at_level(view, "warning"), _MOST_WARNINGS)
        yield from _titled_list("Which system?", which_system(view), _MOST_IN_LONG_LIST)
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
    for item in first_few(items, most or len(items)):
        yield _Paragraph(_BULLET + item)


def _evaluation(view: View) -> Iterator[_Paragraph]:
    """Yield the findings of an evaluation, then its overall figures, its verdicts and its warnings."""
    page = page_text(view)
    for warning in page.grave_warnings:
        yield _Paragraph(f"WARNING: {warning}", bold=True)
    yield _Paragraph(page.lead)
    for title, cards in page.cards.items():
        items = [f"{_system_prefix(view, gap.system_metric.system)}{card.title}. {card.text}" for gap, card in cards]
        yield from _titled_list(title, items)
    for title, remarks in page.remarks.items():
        yield from _titled_list(title, [remark.text for remark in remarks])
    yield from _metrics_without_gap(view)
    yield from _titled_list(f"Overall, with {view.confidence_label} intervals", _overall_figures(view))
    species_title = f"Attacks accepted, by species, with {view.confidence_label} intervals"
    yield from _titled_list(species_title, _species_figures(view), _MOST_IN_LONG_LIST)
    yield from _titled_list("Criteria", _criteria_verdicts(view), _MOST_CRITERIA)
    yield from _titled_list("Which threshold?", [item.text for item in page.thresholds])
    yield from _titled_list("Which system?", which_system(view))
    # The limits are sentences on what the study cannot show.
    yield from _titled_list("Warnings", [item.text for item in page.cautions])


def _system_prefix(view: View, names: str) -> str:
    """Return the start of an item that names its systems, such as "a and b: ". A result of one system gets ""."""
    return f"{names}: " if view.system_label(names) else ""


def _short_name(metric_findings: MetricFindings) -> str:
    """Return the short name of the metric, such as "FNMR"."""
    return metric_entry(metric_findings.system_metric.metric).short


def _metric_label(view: View, metric_findings: MetricFindings) -> str:
    """Name a metric with its system, and say so if it is exploratory."""
    label = _system_prefix(view, metric_findings.system_metric.system) + _short_name(metric_findings)
    return f"{label} (exploratory)" if metric_findings.exploratory else label


def _metrics_without_gap(view: View) -> Iterator[_Paragraph]:
    """Yield the metrics that have no established or confounded gap.

    First come those in which groups were compared, each with the size of gap that could have been missed. Then come
    those in which no groups were compared, each with the reason.
    """
    with_gap = {(row.system, row.metric) for row in view.findings.table if row.standing != "lead"}
    without_gap = [metric for metric in view.findings.metrics if metric.system_metric not in with_gap]
    compared = [metric for metric in without_gap if metric.compared]
    items = []
    for metric in compared:
        size = detection_limit_phrase(metric.detection_limit) or "unknown size"
        missed = f"the study could have missed a gap of {size}"
        items.append(paragraph(f"{_metric_label(view, metric)}: {missed}.", low_power_sentence(metric)))
    yield from _titled_list("No gap was established in these outcomes", items, _MOST_METRICS)
    # If nothing at all was compared, the opening paragraph has already said why.
    if compared or view.findings.metrics_with_gap:
        not_compared = [metric for metric in without_gap if not metric.compared]
        items = [f"{_metric_label(view, metric)}: {why_not_compared_clause([metric])}." for metric in not_compared]
        yield from _titled_list("Not compared", items, _MOST_METRICS)


def _overall_figures(view: View) -> list[str]:
    """Return an item for each system, with its thresholds and its figures for everyone.

    Rates of the same basis stand together after it, as in "per attempt: FNMR 2.00%, FMR 0.100%".
    """
    items = []
    for system, metrics in grouped(view.findings.metrics, lambda metric: metric.system_metric.system).items():
        figures = []
        for threshold in view.rows(view.results.thresholds, system):
            # `system_group` is the system's own label for a group, where it varies its threshold by group.
            for_group = "" if threshold.system_group is None else f" for {threshold.system_group}"
            figures.append(f"threshold {short_threshold(threshold.value)}{for_group}")
        figures_by_basis: dict[str, list[str]] = {}
        for metric in metrics:
            overall = metric.overall
            if overall and overall.estimate is not None:
                show = value_format(metric.system_metric.metric)
                value = with_interval(overall.estimate, overall.lower, overall.upper, show)
                basis = metric_entry(metric.system_metric.metric).basis
                figures_by_basis.setdefault(basis, []).append(f"{_short_name(metric)} {value}")
        figures += figures_by_basis.pop("", [])  # Their names say what they are of.
        figures += [f"{basis}: {', '.join(alike)}" for basis, alike in figures_by_basis.items()]
        if figures:
            items.append(f"{system}: {'; '.join(figures)}")
    return items


def _species_figures(view: View) -> list[str]:
    """Return an item for each system whose attacks name their species, with the species accepted most often first."""
    items = []
    for system_metric in view.system_metrics:
        figures = []
        for row in view.by_species(system_metric):
            rate = with_interval(row.estimate, row.lower, row.upper, percent)
            figures.append(f"{row.level} {count(row.errors)} of {count(row.trials)}, {rate}")
        if figures:
            items.append(f"{system_metric.system}: {'; '.join(first_few(figures, _MOST_IN_LONG_LIST))}")
    return items


def _criteria_verdicts(view: View) -> list[str]:
    """Return an item for each verdict on an acceptance criterion: the failures, then the inconclusive, then the passes.

    Systems that have the same verdict on a criterion for the same reason share one item.
    """
    alike = grouped(
        view.findings.criteria_gravest_first,
        lambda criterion: (criterion.verdict, rule_and_scope(criterion), verdict_grounds(view, criterion)),
    )
    items = []
    for (verdict, rule, grounds), criteria in alike.items():
        systems = listed([criterion.system for criterion in criteria])
        items.append(paragraph(f"{verdict}: {_system_prefix(view, systems)}{rule}.", grounds))
    return items


def _test_plan(results: Results) -> Iterator[_Paragraph]:
    """Yield what the check of a plan found: its shortfalls from the standard, its changes, and its sample sizes.

    The list of shortfalls is never cut short, since closing them is what the check is for.
    """
    for level in ("shall", "should"):
        shortfalls = [row for row in results.conformance if row.level == level and row.falls_short]
        yield from _titled_list(
            f"Gaps in what the standard says you {level} do", grouped_gaps(shortfalls, results.plan)
        )
    changes = [f"{row.field}: {row.planned or 'absent'} is now {row.found or 'absent'}" for row in results.departures]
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
