"""The aggregates, which are outside the standard, and an audit of how they behave on the systems at hand.

An aggregate merges the unevenness of false matches and of false non-matches into one number, with a weight from 0 to 1
on the false matches. There are three: the Fairness Discrepancy Rate (FDR), the Inequity Rate (IR) and GARBE. The audit
needs several systems. It shows how each aggregate spreads across them, how it moves with the weight, and how far the
aggregates agree.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- The *front* is the Pareto front: the systems that no other beats on overall FNMR or on GARBE without losing on the
  other.
- An aggregate's `false_match_share` is the share that false matches contribute to its distance from its value for equal
  groups.
- The *headline variable* is the demographic variable that leads the comparison of the systems' FNMRs, usually the one
  with the highest significant Gini.
"""

from collections.abc import Iterator, Mapping, Sequence

from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Bullets,
    Cell,
    Column,
    Facts,
    Figure,
    Fold,
    Notice,
    Section,
    Stacked,
    Table,
    Text,
    folded_if_long,
    number_columns,
)
from evenmatch.report.plots.aggregates import share_plot, spread_plot, weight_plot
from evenmatch.report.plots.front import MOST_NAMED_SYSTEMS, PlottedSystem, front_plot
from evenmatch.report.sections.layout import ABOUT_FRONT_STEPS, fixed_decimals, front_step_cells
from evenmatch.report.sentences.audit import AGGREGATE_NAMES, aggregate_value, audit_paragraphs
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, count, listed, number, percent, stated
from evenmatch.result.base import Span, grouped
from evenmatch.result.comparison import AggregateAuditRow, AggregateRow
from evenmatch.result.model import Results

_OUTSIDE_THE_STANDARD = (
    "ISO/IEC 19795-10 keeps false matches and false non-matches apart (6.4.1, 6.5.1). The measures here "
    "merge them. They were asked for, and are no part of a conforming result."
)
_DEFINITIONS = Facts(
    [
        ("FDR", "Fairness Discrepancy Rate: 1 less the weighted sum of the widest gaps in FMR and in FNMR. 1 is even."),
        ("Inequity Rate", "The weighted geometric mean of the two ratios of highest to lowest rate. 1 is even."),
        ("GARBE", "The weighted mean of the Gini of FMR and the Gini of FNMR. 0 is even."),
    ]
)
_AGREEMENT_COLUMNS = {
    **AGGREGATE_NAMES,
    "false_match_term": "Its FMR term",
    "false_non_match_term": "Its FNMR term",
    "fnmr": "Overall FNMR",
}
"""The rankings of the systems that each aggregate's own ranking is compared with, and their titles."""


class _VariableAggregates:
    """The aggregates of all systems over the groups of one variable.

    Attributes:
        weight: The weight of false matches that the user chose.
        overall_fnmr: Each system's overall FNMR, where it is known.
        by_system: Each system's row for each aggregate, from the most accurate system on.
        audited_systems: `by_system` without the degenerate systems, such as one that accepts everyone.
        front: The systems on the Pareto front of overall FNMR against GARBE, from the most accurate on.
        audits: Each aggregate's audit, with a row for each weight. It is empty if there is only one system.
    """

    def __init__(self, results: Results, variable: str, rows: Sequence[AggregateRow]) -> None:
        self.results = results
        self.variable = variable
        self.weight = results.aggregates[0].weight
        self.overall_fnmr = _overall_fnmr(results, variable)

        def most_accurate_first(system: str) -> tuple[bool, float, str]:
            fnmr = self.overall_fnmr.get(system)
            return fnmr is None, fnmr or 0, system

        rows_by_system = grouped(rows, lambda row: row.system)
        self.by_system: dict[str, dict[str, AggregateRow]] = {}
        for system in sorted(rows_by_system, key=most_accurate_first):
            self.by_system[system] = {row.measure: row for row in rows_by_system[system]}

        degenerate = {row.system for row in results.systems if row.degenerate}
        self.audited_systems = {system: rows for system, rows in self.by_system.items() if system not in degenerate}
        self.front = [system for system, rows in self.by_system.items() if rows["garbe"].pareto]
        audit_rows = [row for row in results.aggregate_audit if row.variable == variable]
        self.audits: dict[str, list[AggregateAuditRow]] = grouped(audit_rows, lambda row: row.measure)


def _overall_fnmr(results: Results, variable: str) -> dict[str, float | None]:
    """Return each system's overall FNMR, from the table `systems` for this variable or else from the table `rates`."""
    fnmr = {row.system: row.estimate for row in results.rates if row.variable is None and row.metric == "fnmr"}
    for row in results.systems:
        if row.variable == variable and row.metric == "fnmr":
            fnmr[row.system] = row.estimate
    return fnmr


def aggregates_section(view: View) -> Section:
    """Return the section on the aggregates, which is empty unless they were asked for.

    The headline variable comes first, and is the only one with charts.
    """
    results = view.results
    if not results.aggregates:
        return EMPTY_SECTION
    weight = results.aggregates[0].weight
    blocks: list[Block] = [
        Notice(_OUTSIDE_THE_STANDARD, "notice"),
        Text(f"False matches have a weight of {stated(weight)} and false non-matches {stated(1 - weight)}."),
        _DEFINITIONS,
    ]

    rows_by_variable = grouped(results.aggregates, lambda row: row.variable)
    headline = view.findings.systems.headline_variables.get("fnmr")
    for variable in sorted(rows_by_variable, key=lambda name: name != headline):
        aggregates = _VariableAggregates(results, variable, rows_by_variable[variable])
        variable_blocks = list(_variable_blocks(aggregates, is_headline=variable == headline))
        follows_the_headline = headline in rows_by_variable and variable != headline
        if follows_the_headline and len(aggregates.by_system) > 1:
            blocks.append(Fold(f"Aggregates by {variable}", variable_blocks))
        else:
            blocks += variable_blocks
    if len(rows_by_variable) > 1 and any(isinstance(block, Figure) for block in blocks):
        blocks.append(Text(f"To save room, only the measures by {headline} are drawn.", "aside"))
    return Section("Outside the standard: merged measures", blocks)


def _variable_blocks(aggregates: _VariableAggregates, is_headline: bool) -> Iterator[Block]:
    """Yield the audit of one variable's aggregates, if there is one, and then the table of their values."""
    values = _values_table(aggregates)
    if not aggregates.audits:
        yield values
        return
    yield Text(f"How the measures behave on these systems, by {aggregates.variable}", "heading")
    yield Bullets(audit_paragraphs(aggregates.results, aggregates.variable))
    if is_headline:
        yield from _figures(aggregates)
    yield _front_table(aggregates)
    yield _spread_table(aggregates)
    yield _agreement_table(aggregates)
    # The blocks of any other variable may be folded as a whole, so its table is not folded again.
    yield folded_if_long(values) if is_headline else values


def _figures(aggregates: _VariableAggregates) -> Iterator[Figure]:
    """Yield the audit's two figures, unless every aggregate is undefined for every system."""
    # A row's `systems` is the number of systems for which the aggregate is defined.
    audits = {measure: audit for measure, audit in aggregates.audits.items() if audit[0].systems}
    if audits:
        yield _front_and_share_figure(aggregates, audits)
        yield _spread_and_weight_figure(aggregates, audits)


def _front_and_share_figure(
    aggregates: _VariableAggregates, audits: Mapping[str, Sequence[AggregateAuditRow]]
) -> Figure:
    """Return the figure of the front of FNMR against GARBE, and of the share that false matches make up."""
    rank_of = {system: rank for rank, system in enumerate(aggregates.front, 1)}
    points = []
    for system, rows in aggregates.audited_systems.items():
        garbe = rows["garbe"].estimate
        if garbe is not None:
            fnmr = aggregates.overall_fnmr.get(system)
            error_rate = Span(fnmr, lower=None, upper=None)
            unevenness = Span(garbe, lower=None, upper=None)
            points.append(PlottedSystem(system, error_rate, unevenness, rank_of.get(system)))

    pictures = []
    if points:
        pictures.append(
            front_plot(points, "FNMR against GARBE", x_title="Overall FNMR", y_title="GARBE", name="front garbe")
        )
    pictures.append(share_plot(audits, aggregates.weight))
    caption = (
        f"The front of FNMR against GARBE by {aggregates.variable}, and the share of each measure that false matches "
        "make up for the median system. On the diagonal, the two errors count as the weight says."
    )
    return Figure(caption, pictures)


def _spread_and_weight_figure(
    aggregates: _VariableAggregates, audits: Mapping[str, Sequence[AggregateAuditRow]]
) -> Figure:
    """Return the figure of each aggregate against the weight, and of its histogram if there are many systems."""
    pictures = []
    for measure, audit in audits.items():
        if len(aggregates.audited_systems) > MOST_NAMED_SYSTEMS:
            estimates = [rows[measure].estimate for rows in aggregates.audited_systems.values()]
            pictures.append(spread_plot(measure, [value for value in estimates if value is not None]))
        pictures.append(weight_plot(measure, audit))
    caption = (
        f"Each measure by {aggregates.variable}. The line is the median system, the dark band the middle half of the "
        "systems, and the light band all of them."
    )
    return Figure(caption, pictures)


def _values_table(aggregates: _VariableAggregates) -> Table:
    """Return the table of each system's aggregates, and of the share of each that false matches make up."""
    table_rows = []
    has_chance_levels = False
    for system, row_by_measure in aggregates.by_system.items():
        rows = [row_by_measure[measure] for measure in AGGREGATE_NAMES]
        values = [_value_cell(row) for row in rows]
        shares = [percent(row.false_match_share) for row in rows]
        table_rows.append([system, percent(aggregates.overall_fnmr.get(system)), *values, *shares])
        if any(row.chance_median is not None for row in rows):
            has_chance_levels = True

    notes = [
        f"{NO_VALUE} is undefined: the Inequity Rate where a rate is 0, GARBE where a rate is 0 in every group, and "
        "all three where a system lacks a group."
    ]
    if has_chance_levels:
        notes.append("“By chance” is the median that equal groups of these sizes would show.")
    numeric_columns = number_columns(
        "Overall FNMR", *AGGREGATE_NAMES.values(), "FMR share of FDR", "FMR share of IR", "FMR share of GARBE"
    )
    return Table(f"Merged measures by {aggregates.variable}", ["System", *numeric_columns], table_rows, notes)


def _value_cell(row: AggregateRow) -> Cell:
    """Return an aggregate's value, and under it the median that equal groups would show by chance, if known."""
    value = aggregate_value(row.measure, row.estimate)
    if row.chance_median is None:
        return value
    return Stacked(value, f"by chance {aggregate_value(row.measure, row.chance_median)}")


def _front_table(aggregates: _VariableAggregates) -> Table:
    """Return the table of the systems on the front of FNMR against GARBE, with what each step gives up and gains."""
    # A step leads from one system on the front to the `next`, which is less accurate and more even.
    step_to = {
        step.next: step
        for step in aggregates.results.front_steps
        if step.variable == aggregates.variable and step.measure == "garbe"
    }
    rows = []
    for rank, system in enumerate(aggregates.front, 1):
        fnmr = percent(aggregates.overall_fnmr.get(system))
        garbe = number(aggregates.by_system[system]["garbe"].estimate)
        rows.append([str(rank), system, fnmr, garbe, *front_step_cells(step_to.get(system))])
    numeric_columns = number_columns("Overall FNMR", "GARBE", "More errors per 10,000", "Change in GARBE")
    return Table(
        f"The front of FNMR against GARBE, by {aggregates.variable}",
        [Column("No.", "number"), "System", *numeric_columns],
        rows,
        notes=[ABOUT_FRONT_STEPS] if step_to else [],
    )


def _spread_table(aggregates: _VariableAggregates) -> Table:
    """Return the table of each aggregate's range and quartiles across the systems, at the chosen weight."""
    table_rows = []
    notes = []
    for measure, audit in aggregates.audits.items():
        name = AGGREGATE_NAMES[measure]
        for row in audit:
            if row.weight == aggregates.weight:
                quantiles = (row.minimum, row.lower_quartile, row.median, row.upper_quartile, row.maximum)
                cells = [aggregate_value(measure, value) for value in quantiles]
                table_rows.append([name, count(row.systems), *cells, percent(row.false_match_share)])
        undefined = [system for system, rows in aggregates.audited_systems.items() if rows[measure].estimate is None]
        if undefined:
            notes.append(f"{name} is undefined for {listed(undefined)}.")
    numeric_columns = number_columns(
        "Systems", "Least", "Lower quartile", "Median", "Upper quartile", "Most", "FMR share"
    )
    caption = f"Spread of each measure across systems, by {aggregates.variable}"
    return Table(caption, ["Measure", *numeric_columns], table_rows, notes)


def _agreement_table(aggregates: _VariableAggregates) -> Table:
    """Return the table of Kendall's tau between each aggregate's ranking of the systems and the other rankings."""
    tau_between: dict[tuple[str, str], float | None] = {}
    for row in aggregates.results.aggregate_agreement:
        if row.variable == aggregates.variable:
            tau_between[row.measure, row.versus] = row.estimate
            tau_between[row.versus, row.measure] = row.estimate

    rows = []
    for measure in aggregates.audits:
        tau_between[measure, measure] = 1.0
        taus = [fixed_decimals(tau_between.get((measure, other)), places=2) for other in _AGREEMENT_COLUMNS]
        rows.append([AGGREGATE_NAMES[measure], *taus])
    note = (
        "Kendall’s tau: 1 is the same order from best to worst, 0 is unrelated and −1 is the reverse. A measure "
        "that agrees closely with overall FNMR ranks accuracy more than evenness."
    )
    return Table(
        f"How far the measures agree in ranking the systems, by {aggregates.variable}",
        ["Measure", *number_columns(*_AGREEMENT_COLUMNS.values())],
        rows,
        [note],
    )
