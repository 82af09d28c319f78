"""Each group against a benchmark: a fixed value of a metric that the plan names, such as a published rate (7.4.3).

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- A *trial-level* interval is the standard's own, which takes trials as independent. The main intervals are
  *subject-aware*: they allow for one person's trials being correlated.
- The *planned effect* is the size of gap that the plan says matters. A row's `operational` says whether its interval
  exceeds that size, is within it, or is inconclusive.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_score
from evenmatch.plan.model import Plan
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Column,
    Facts,
    Fold,
    Mark,
    Section,
    Table,
    Text,
    folded_if_long,
    number_columns,
    prose_columns,
)
from evenmatch.report.sections.layout import NOT_MEASURED, Footnotes, rows_by_variable, trial_level_cell, two_line_cell
from evenmatch.report.topics import topic
from evenmatch.report.verdicts import mark, significance
from evenmatch.report.view import View
from evenmatch.report.wording import count, interval, listed, number, p_value, stated, systems_named, value_format
from evenmatch.result.rates import DifferentialRow


def benchmarks_section(view: View, plan: Plan) -> Section:
    """Return the section that states each of the plan's benchmarks, with a table for each system."""
    if not plan.benchmarks:
        return EMPTY_SECTION
    about_the_test = (
        f"The test is two-sided, at the level {stated(view.analysis.alpha)}. It inverts each group’s "
        "subject-aware interval: the p-value is the level at which that interval just reaches the "
        "benchmark, adjusted by Holm’s method over the groups of a variable. Each ratio is the group’s "
        "value over the benchmark."
    )
    blocks: list[Block] = [Text(about_the_test)]
    for benchmark in plan.benchmarks:
        description = value_format(benchmark.metric)(benchmark.value)
        if is_stated(benchmark.source):
            description += f". {benchmark.source}"
        blocks.append(Facts([(f"Benchmark for the {metric_entry(benchmark.metric).name}", description)]))
        measured = [key for key in view.system_metrics if key.metric == benchmark.metric]
        tables = [_benchmark_table(view, key, benchmark.value) for key in measured]
        lacking = [system for system in view.systems if SystemMetric(system, benchmark.metric) not in measured]
        if lacking:
            blocks.append(Text(f"This was {NOT_MEASURED} for {systems_named(lacking)}.", "aside"))
        if len(tables) == 1:
            blocks.append(folded_if_long(tables[0]))
        else:
            blocks.append(folded_if_long(_overview_table(view, measured, benchmark.value)))
            blocks.append(Fold("Each group of each system against the benchmark", tables))
    return Section("Benchmarks", blocks, clause="7.4.3", topics=[topic("benchmarks")])


def _ratios(view: View, system_metric: SystemMetric) -> list[DifferentialRow]:
    """Return everyone's and each group's ratio to the benchmark."""
    ratios = []
    for variable in (None, *view.variables(system_metric)):  # None stands for everyone.
        ratios += view.gaps(system_metric, variable, "ratio_to_benchmark")
    return ratios


def _overview_table(view: View, system_metrics: Sequence[SystemMetric], benchmark: float) -> Table:
    """Return the table with a row for each system: everyone's ratio, and the groups on either side of the benchmark."""
    rows: list[list[Cell]] = []
    for system_metric in system_metrics:
        ratios = _ratios(view, system_metric)
        everyone = next((ratio for ratio in ratios if ratio.variable is None), None)
        row = [system_metric.system, two_line_cell(everyone)]
        for above in (True, False):
            on_this_side = [ratio for ratio in ratios if ratio.significant and _is_above(ratio, benchmark) == above]
            names = [f"{ratio.group} ({ratio.variable})" if ratio.group else "everyone" for ratio in on_this_side]
            row.append(listed(names, most=6) or "none")
        rows.append(row)
    columns: list[Column | str] = ["System", *number_columns("Everyone over the benchmark")]
    columns += prose_columns("Significantly above it", "Significantly below it")
    return Table(f"Each system against the benchmark, with {view.confidence_label} intervals", columns, rows)


def _benchmark_table(view: View, system_metric: SystemMetric, benchmark: float) -> Table:
    """Return the table of everyone's and each group's value, its ratio to the benchmark, and the test of that ratio."""
    system, metric = system_metric
    footnotes = Footnotes()
    show = value_format(metric)

    def cells_of(ratio: DifferentialRow) -> list[Cell]:
        """Return the cells that follow a group's name, given the row of its ratio to the benchmark."""
        value = view.value(system_metric, ratio.variable, ratio.group)
        return [
            count(value.subjects) if value else "",
            show(value.estimate) if value else "",
            number(ratio.estimate),
            interval(ratio.lower, ratio.upper),
            trial_level_cell(ratio),
            p_value(ratio.p_adjusted),
            _significance_cell(ratio, benchmark),
            mark(ratio.operational),
            footnotes.cite(ratio.note),
        ]

    rows = rows_by_variable(_ratios(view, system_metric), cells_of)
    numeric_columns = number_columns(
        "People",
        "Value",
        "Over the benchmark",
        f"{view.confidence_label} interval",
        "Trial-level interval",
        "p adjusted",
    )
    caption = f"{metric_entry(metric).title} against the benchmark{view.caption_suffix(system)}"
    columns: list[Column | str] = ["Group", *numeric_columns, "Significant", "Planned effect", "Note"]
    return Table(caption, columns, rows, footnotes.texts, topics=[topic("benchmarks", metric, system)])


def _is_above(ratio: DifferentialRow, benchmark: float) -> bool:
    """Return whether a value lies above the benchmark, given its ratio to it."""
    ratio_is_over_one = (ratio.estimate or 0) > 1
    # A mean score may be negative. Against a negative benchmark, a ratio over 1 means a lower value.
    return ratio_is_over_one if benchmark > 0 else not ratio_is_over_one


def _significance_cell(ratio: DifferentialRow, benchmark: float) -> Cell:
    """Return "above" or "below" if a group differs significantly from the benchmark, and otherwise "no" or a dash."""
    if not ratio.significant:
        return significance(ratio.significant)
    is_above = _is_above(ratio, benchmark)
    side = "above" if is_above else "below"
    if is_score(ratio.metric):
        return Mark(side, "quiet")  # A score is no better or worse for being high.
    return Mark(side, "bad" if is_above else "good")
