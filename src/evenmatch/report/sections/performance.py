"""Rates and their differentials, benchmarks, and exceptions (7.4.2, 7.4.3, 7.6)."""

from collections.abc import Iterator

from evenmatch.plan.model import Plan
from evenmatch.plan.statements_text import is_stated
from evenmatch.report.caveats import gallery_sentence
from evenmatch.report.document import (
    Block,
    Cell,
    Facts,
    Fold,
    Notice,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    numbers,
)
from evenmatch.report.sections import pairings, tables
from evenmatch.report.sections.detectable import detectable_section
from evenmatch.report.sections.forests import forest_figure
from evenmatch.report.sections.parts import EVERYONE, each_system
from evenmatch.report.sections.regression import regression_section
from evenmatch.report.sections.thresholds import thresholds_section
from evenmatch.report.view import Outcome, View, grouped
from evenmatch.report.wording import count, is_duration, is_score, metric_words, percent, stated, value_format

_MAIN = ("fnmr", "fmr", "fnir", "fpir")
_SEARCH = ("fnir", "fpir", "misidentification")
_EXTRAS = {"fmr": pairings.cross_group, "fpir": pairings.false_alerts, "fnir": pairings.ranks}

_READING = (
    "Each result has two intervals. The first counts people, because one person’s trials tend to fail together, and "
    "every verdict rests on it. The trial-level one is the standard’s (6.10.1), which takes trials as independent. In "
    "a plot, an arrowhead marks an interval that runs on. A difference of rates is in percentage points (pp).",
    "Max over geomean is 1 and the Gini 0 when all groups are equal. Chance alone lifts both, so what equal groups "
    "would show stands beside them. “Planned effect” says whether a gap is within the size that the plan says "
    "matters, or exceeds it. Max over geomean sets the worst group against a mean, so it can be within that size "
    "when a pair of groups is not.",
)


def _outcome(view: View, outcome: Outcome) -> Section:
    metric, words = outcome.metric, metric_words(outcome.metric)
    blocks: list[Block] = []
    if metric in _SEARCH and (gallery := gallery_sentence(view, outcome.system)):
        blocks.append(Notice(gallery, "note"))
    groups = tables.durations_table(view, outcome) if is_duration(metric) else tables.rates_table(view, outcome)
    summaries, pairs = tables.summaries_table(view, outcome), tables.pairs_table(view, outcome)
    zeros = tables.zero_rules_table(view, outcome)
    figure = forest_figure(view, outcome)
    if len(view.systems) > 2:
        blocks += [
            figure,
            Fold(f"{words.title}: counts, summaries and pairs", [groups, summaries, zeros, pairs]),
        ]
    elif metric in _MAIN:
        blocks += [
            figure,
            folded_if_long(groups),
            folded_if_long(summaries, 20),
            folded_if_long(zeros, 0),
            folded_if_long(pairs, 12),
        ]
    else:
        blocks += [
            figure,
            folded_if_long(groups),
            Fold(f"{words.title}: summaries and pairs", [summaries, zeros, pairs]),
        ]
    if is_duration(metric):
        blocks.append(Fold(f"{words.title}: pairs by percentile", [tables.percentiles_table(view, outcome)]))
    if metric in _EXTRAS:
        blocks += _EXTRAS[metric](view, outcome)
    return Section(words.title, blocks)


def _funnel(view: View, system: str) -> Section:
    def lost(people: int | None, total: int) -> str:
        if not people or not total:
            return "" if people is None else count(people)
        return f"{people:,} ({percent(people / total)})"

    parts = []
    for variable, rows in grouped((r for r in view.results.funnel if r.system == system), lambda r: r.variable).items():
        cells: list[list[Cell]] = []
        for row in rows:
            steps = (
                row.opted_out,
                row.not_enrolled,
                row.not_acquired,
                row.not_matched,
                row.unfinished,
                row.served,
            )
            cells.append(
                [
                    row.group or EVERYONE,
                    count(row.took_part),
                    *(lost(step, row.took_part) for step in steps),
                ]
            )
        parts.append((variable or "", cells))
    columns = numbers(
        "Took part", "Opted out", "Not enrolled", "Not acquired", "Not matched", "Record ends early", "Served"
    )
    caption = f"People, each counted at the first step that lost them{view.of(system)}"
    return Section(
        "From taking part to being matched",
        [folded_if_long(Table(caption, ["Group", *columns], banded(parts)))],
    )


def _own_outcomes(view: View, system: str, exceptions: bool) -> list[Outcome]:
    """A duration's percentiles go with its mean, and scores have a section of their own."""
    return [
        outcome
        for outcome in view.outcomes
        if outcome.system == system
        and not is_score(outcome.metric)
        and (outcome.metric.startswith("exception:") if exceptions else ":" not in outcome.metric)
    ]


def performance_section(view: View) -> Section:
    parts = [
        (
            system,
            [
                *(_outcome(view, outcome) for outcome in _own_outcomes(view, system, False)),
                _funnel(view, system),
            ],
        )
        for system in view.systems
    ]
    blocks = [*map(Text, _READING), thresholds_section(view), *each_system(view, parts)]
    return Section("Differential performance", [*blocks, detectable_section(view), regression_section(view)], "7.4.2")


def _benchmarks(view: View, plan: Plan) -> Iterator[Block]:
    for benchmark in plan.benchmarks:
        words = metric_words(benchmark.metric)
        level = value_format(benchmark.metric)(benchmark.value)
        yield Facts(
            [
                (
                    f"Benchmark for the {words.name}",
                    level + (f". {benchmark.source}" if is_stated(benchmark.source) else ""),
                )
            ]
        )
        for outcome in view.outcomes:
            if outcome.metric == benchmark.metric:
                yield folded_if_long(
                    tables.benchmark_table(view, outcome, benchmark.value), 40 if len(view.systems) < 3 else 0
                )


def benchmarks_section(view: View, plan: Plan) -> Section:
    test = (
        f"The test is two-sided, at the level {stated(view.analysis.alpha)}. It inverts each group’s "
        "subject-aware interval: the p-value is the level at which that interval just reaches the "
        "benchmark, adjusted by Holm’s method over the groups of a variable. Each ratio is the group’s "
        "value over the benchmark."
    )
    return Section("Benchmarks", [Text(test), *_benchmarks(view, plan)] if plan.benchmarks else [], "7.4.3")


def exceptions_section(view: View) -> Section:
    parts = [(system, [_outcome(view, one) for one in _own_outcomes(view, system, True)]) for system in view.systems]
    procedures = view.plan.application.exception_procedures if view.plan else None
    stated_ = (
        [Facts([("Procedures", procedures)])] if is_stated(procedures) and any(found for _, found in parts) else []
    )
    return Section("Exception handling", [*stated_, *each_system(view, parts)], "7.6")
