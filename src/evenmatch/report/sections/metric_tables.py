"""The tables of one metric of one system: each group's value, each pair of groups, and the summaries of all groups.

Most figures have two intervals. The one that is named by its confidence level (`view.confidence_label`) treats each
person's trials as a cluster, and every verdict rests on it. The "trial-level" one is the standard's (6.10.1), which
takes trials as independent.

- A variable's *pool* is the trials of all its groups together. For FMR it lacks the pairs of people from different
  groups.
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- The *planned effect* is the size of gap that the plan says matters. A row's `operational` says whether its interval
  exceeds that size, is within it, or is inconclusive.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A *gap* is a differential between groups in one *measure*, such as the ratio. `view.gaps` looks them up.
- A `GroupPair` holds the gaps between two groups, by measure. Its `higher` and `lower` are the groups' names.
"""

from collections.abc import Sequence

from evenmatch.catalogue.measures import SUMMARIES
from evenmatch.catalogue.metrics import is_exception, metric_entry
from evenmatch.findings.index import GroupPair, SystemMetric, reversed_span
from evenmatch.findings.metric_kinds import is_rate, is_score
from evenmatch.report.document import Cell, Column, Mark, Stacked, Table, banded, number_columns
from evenmatch.report.sections.layout import Footnotes, estimate_cell, rows_by_variable, trial_level_cell
from evenmatch.report.sections.selection import listed_pairs, most_pairs
from evenmatch.report.verdicts import mark, significance, survived
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    NumberFormat,
    bare_percent,
    capital,
    count,
    interval,
    listed,
    measure_name,
    number,
    p_value,
    percent,
    score,
    with_interval,
)
from evenmatch.result.base import grouped
from evenmatch.result.rates import DifferentialRow, RateRow, RobustnessRow
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow

_WITHHELD = Mark("withheld", "quiet")
_TWO_READINGS_OF_OVERALL = (
    "“Overall” can be read in two ways. Ratio to overall divides by the same-group pairs, so that equal groups "
    "give 1. Ratio to all trials divides by everyone’s rate, whose pairs across groups match less often, so "
    "that every group can lie above 1. It serves a limit that refers to the whole population, "
    "and makes no finding."
)
_ZERO_RULE_WORDS = {
    "one_over_trials": "one over the trials",
    "upper_bound": "upper 95% bound",
    "rule_of_three": "three over the trials",
}


# Each group's value


def rates_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of each group's counts and rate, with its ratio to the overall rate."""
    entry = metric_entry(system_metric.metric)
    footnotes = Footnotes()
    rates_by_variable = grouped(view.rates.get(system_metric, ()), lambda row: row.variable)
    rows = banded(
        (variable or "", _rate_rows(view, system_metric, variable, rates, footnotes))
        for variable, rates in rates_by_variable.items()
    )
    numeric_columns = number_columns(
        "People",
        "Trials",
        "Cases" if is_exception(system_metric.metric) else "Errors",  # An exception, such as needing help, is no error.
        "Rate",
        f"{view.confidence_label} interval, %",
        "Trial-level interval, %",
        f"Ratio to overall ({view.confidence_label} interval)",
        capital(measure_name("ratio_to_all_trials")),
    )
    return Table(
        f"{entry.heading} by group{view.caption_suffix(system_metric.system)}. Trials are {entry.unit}",
        ["Group", *numeric_columns, "Note"],
        rows,
        notes=[*_rates_legend(view, system_metric, list(rates_by_variable)), *footnotes.texts],
        name=view.file_name("rates", system_metric),
    )


def _rate_rows(
    view: View, system_metric: SystemMetric, variable: str | None, rates: Sequence[RateRow], footnotes: Footnotes
) -> list[list[Cell]]:
    """Return the rows of one variable's groups and then of their pool, or everyone's row if `variable` is None.

    A group without trials gets no row, and nor does a pool that has the same number of trials as everyone.
    """
    ratios_to_overall = {row.group: row for row in view.gaps(system_metric, variable, "ratio_to_overall")}
    ratios_to_all_trials = {row.group: row for row in view.gaps(system_metric, variable, "ratio_to_all_trials")}
    everyone = view.overall(system_metric)
    all_trials = everyone.trials if everyone else None
    if not variable:
        pool_label = EVERYONE
    elif metric_entry(system_metric.metric).has_two_people:  # Each trial has two people, as in FMR.
        pool_label = "Same-group pairs"
    else:
        pool_label = "All groups"

    rows: list[list[Cell]] = []
    for rate in sorted(rates, key=lambda row: row.group is None):
        pool_repeats_everyone = rate.group is None and rate.trials == all_trials
        if variable is not None and (rate.trials == 0 or pool_repeats_everyone):
            continue
        ratio = ratios_to_overall.get(rate.group)
        ratio_note = ratio.note if ratio and not rate.withheld else None
        rows.append(
            [
                rate.group or pool_label,
                count(rate.subjects),
                count(rate.trials),
                count(rate.errors),
                percent(rate.estimate),
                interval(rate.lower, rate.upper, bare_percent),
                trial_level_cell(rate, bare_percent),
                _WITHHELD if rate.withheld else _ratio_cell(ratio),
                _ratio_cell(ratios_to_all_trials.get(rate.group)),
                footnotes.cite(rate.note, ratio_note),
            ]
        )
    return rows


def _ratio_cell(ratio: DifferentialRow | None) -> Cell:
    """Return a group's ratio to the pool or to all trials, with its interval and with a star if it is significant."""
    if ratio is None or (ratio.estimate is None and ratio.lower is None):
        return ""
    text = with_interval(ratio.estimate, ratio.lower, ratio.upper)
    if not ratio.significant:
        return text
    is_worse = (ratio.estimate or 0) > 1
    return Mark(f"{text} *", "bad" if is_worse else "quiet")


def _rates_legend(view: View, system_metric: SystemMetric, variables: Sequence[str | None]) -> list[str]:
    """Return the notes that explain the table of rates: its star, its two ratios, and the groups that it lacks."""
    ratios_to_overall = _gaps(view, system_metric, variables, "ratio_to_overall")
    ratios_to_all_trials = _gaps(view, system_metric, variables, "ratio_to_all_trials")
    without_trials = [row.group for row in view.rates.get(system_metric, ()) if row.group and row.trials == 0]

    legend = []
    if any(row.significant for row in ratios_to_overall):
        legend.append("* Significantly different from the variable’s groups taken together.")
    if metric_entry(system_metric.metric).has_two_people and ratios_to_all_trials:
        legend.append(_TWO_READINGS_OF_OVERALL)
    if without_trials:
        legend.append(f"No such trials, and so no rate: {listed(without_trials, most=8)}.")
    return legend


def _gaps(
    view: View, system_metric: SystemMetric, variables: Sequence[str | None], *measures: str
) -> list[DifferentialRow]:
    """Return a metric's differentials in these measures, for all of these variables."""
    gaps = []
    for variable in variables:
        gaps += view.gaps(system_metric, variable, *measures)
    return gaps


def means_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of each group's mean score with its spread, or its mean duration with its percentiles."""
    footnotes = Footnotes()

    def cells_of(row: ScoreRow | DurationRow) -> list[Cell]:
        """Return the cells that follow a group's name."""
        if isinstance(row, ScoreRow):
            figures = [score(row.mean), interval(row.lower, row.upper, score), number(row.sd)]
        else:
            figures = [with_interval(*span) for span in row.figures.values()]  # The mean, median and 95th percentile.
        withheld = _WITHHELD if row.withheld else ""
        return [count(row.subjects), count(row.trials), *figures, withheld, footnotes.cite(row.note)]

    system, metric = system_metric
    all_means: list[ScoreRow | DurationRow] = [
        *view.rows(view.results.scores, system),
        *view.rows(view.results.durations, system),
    ]
    # A row with a variable and no group is that variable's pool, which is not shown.
    means = [row for row in all_means if row.metric == metric and row.trials and (row.group or not row.variable)]
    rows = rows_by_variable(means, cells_of)

    if is_score(metric):
        columns = number_columns("People", "Trials", "Mean", f"{view.confidence_label} interval", "Standard deviation")
        unit = "on the system’s own scale"
    else:
        columns = number_columns("People", "Trials", "Mean", "Median", "95th percentile")
        unit = f"in seconds, with {view.confidence_label} intervals"
    caption = f"{metric_entry(metric).title} by group{view.caption_suffix(system)}, {unit}"
    return Table(caption, ["Group", *columns, "", "Note"], rows, footnotes.texts)


# Each pair of groups


def pairs_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of the difference and the ratio between each two groups, with their tests."""
    if is_rate(system_metric.metric):
        show: NumberFormat = bare_percent
        unit = "percentage points"
    else:
        show = number
        unit = "seconds"

    footnotes = Footnotes()
    variables = view.variables(system_metric)
    parts = []
    for variable in variables:
        title, pairs = listed_pairs(view, system_metric, variable)
        parts.append((title, [_pair_row(view, pair, show, footnotes) for pair in pairs]))

    legend = []
    if any(row.more_subjects for row in _gaps(view, system_metric, variables, "ratio", "difference")):
        legend.append("“Needs” is about how many more people in each group would settle the verdict.")
    columns: list[Column | str] = [
        "Higher group",
        *number_columns(f"Difference, {unit}", "Ratio", "Trial-level difference / ratio", "Adjusted / raw p"),
        "Significant",
        "Planned effect",
        Column("Checks survived", "number"),
        "Note",
    ]
    return Table(
        pairs_caption(view, system_metric),
        columns,
        banded(parts),
        notes=[*legend, *footnotes.texts],
        name=view.file_name("pairs", system_metric),
    )


def pairs_caption(view: View, system_metric: SystemMetric) -> str:
    """Return the caption of a table with a row for each pair of groups."""
    title = metric_entry(system_metric.metric).title
    suffix = view.caption_suffix(system_metric.system)
    return f"{title}: each pair of groups{suffix}, with {view.confidence_label} intervals"


def _pair_row(view: View, pair: GroupPair, show_difference: NumberFormat, footnotes: Footnotes) -> list[Cell]:
    """Return one pair's row of `pairs_table`."""
    test = pair.tested  # The measure whose test stands for the pair: a significant one, if there is one.
    gaps = list(pair.rows.values())
    return [
        Stacked(pair.higher, f"over {pair.lower}"),
        estimate_cell(pair.span("difference"), show_difference),
        estimate_cell(pair.span("ratio")),
        _trial_limits_cell(pair, show_difference),
        "" if test.p_adjusted is None else Stacked(p_value(test.p_adjusted), p_value(test.p_value)),
        significance(pair.significant),
        _planned_effect_cell(gaps),
        survived(_robustness_checks(view, gaps)),
        footnotes.cite(*(gap.note for gap in gaps)),
    ]


def _trial_limits_cell(pair: GroupPair, show_difference: NumberFormat) -> Cell:
    """Return the trial-level interval of a pair's difference, and under it that of its ratio, or "" if it has none."""
    difference_limits = pair.trial_limits("difference")
    ratio_limits = pair.trial_limits("ratio")
    if all(limit is None for limit in (*difference_limits, *ratio_limits)):
        return ""
    return Stacked(interval(*difference_limits, show_difference), interval(*ratio_limits))


def _robustness_checks(view: View, gaps: Sequence[DifferentialRow]) -> list[RobustnessRow]:
    """Return the robustness checks of the last of a pair's measures that has any. That is usually its ratio.

    A check works a significant gap out again in another way, such as at a stricter threshold.
    """
    for gap in reversed(gaps):
        checks = view.checks(gap)
        if checks:
            return checks
    return []


def _planned_effect_cell(gaps: Sequence[DifferentialRow]) -> Cell:
    """Return how a pair's gap compares with the planned effect, or "" if the plan states none.

    If the difference and the ratio have different verdicts, both are given. An inconclusive verdict comes with how many
    more people each group needs, where that is known.
    """
    judged = [gap for gap in gaps if gap.operational]
    if not judged:
        return ""
    if len({gap.operational for gap in judged}) > 1:
        first, second = judged[:2]
        return Stacked(f"{first.measure} {first.operational}", f"{second.measure} {second.operational}")
    more_people = max(gap.more_subjects or 0 for gap in judged)
    if more_people:
        return Stacked("inconclusive", f"needs {more_people:,} more")
    return mark(judged[0].operational)


def percentiles_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of the gaps between each two groups in the median and the 95th percentile of a duration."""
    parts = []
    for variable in view.variables(system_metric):
        rows = _percentile_rows(view, system_metric, variable)
        # The pairs with the most significant gaps, which are the cells that are marked, come first.
        rows.sort(key=lambda row: -sum(isinstance(cell, Mark) for cell in row))
        room = most_pairs(view, system_metric, variable)
        title = variable
        if len(rows) > room:
            title += f": {room} of {len(rows):,} pairs; results.json has all"
        parts.append((title, rows[:room]))

    numeric_columns = number_columns(
        "Median: difference, s", "Median: ratio", "95th percentile: difference, s", "95th percentile: ratio"
    )
    system, metric = system_metric
    caption = f"{metric_entry(metric).title}: percentiles of each pair of groups{view.caption_suffix(system)}"
    return Table(
        caption,
        ["Groups", *numeric_columns],
        banded(parts),
        [f"With {view.confidence_label} intervals. * Significant."],
    )


def _percentile_rows(view: View, system_metric: SystemMetric, variable: str) -> list[list[Cell]]:
    """Return a row for each pair of groups, with the difference and ratio of their medians and 95th percentiles.

    The group with the higher median stands first in both. A pair without medians is ordered by its 95th percentiles.
    """
    system, metric = system_metric
    rows: dict[tuple[str, str], list[Cell]] = {}
    for pair in view.pairs(SystemMetric(system, f"{metric}:median"), variable):
        rows[pair.higher, pair.lower] = [f"{pair.higher} over {pair.lower}", *_percentile_cells(pair, reverse=False)]
    for pair in view.pairs(SystemMetric(system, f"{metric}:p95"), variable):
        if (pair.lower, pair.higher) in rows:
            rows[pair.lower, pair.higher] += _percentile_cells(pair, reverse=True)
        else:
            without_median: list[Cell] = [f"{pair.higher} over {pair.lower}", "", ""]
            row = rows.setdefault((pair.higher, pair.lower), without_median)
            row += _percentile_cells(pair, reverse=False)
    return list(rows.values())


def _percentile_cells(pair: GroupPair, reverse: bool) -> list[Cell]:
    """Return the cells of a pair's difference and ratio: of the higher group to the lower, or else the `reverse`."""
    cells: list[Cell] = []
    for measure in ("difference", "ratio"):
        span = pair.span(measure)
        if reverse:
            span = reversed_span(span, measure)
        text = with_interval(*span)
        cells.append(Mark(f"{text} *", "bad") if pair.significant else text)
    return cells


# All groups in one figure


def summaries_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of the measures that sum up all of a variable's groups, such as the Gini."""
    footnotes = Footnotes()
    rows: list[list[Cell]] = []
    for variable in view.variables(system_metric):
        for index, summary in enumerate(view.gaps(system_metric, variable, *SUMMARIES)):
            by_chance = ""
            if summary.chance_median is not None:
                by_chance = f"{number(summary.chance_median)} / {number(summary.chance_p95)}"
            rows.append(
                [
                    variable if index == 0 else "",
                    capital(measure_name(summary.measure)),
                    number(summary.estimate),
                    interval(summary.lower, summary.upper),
                    trial_level_cell(summary),
                    by_chance,
                    p_value(summary.p_value),
                    significance(summary.significant),
                    mark(summary.operational),
                    footnotes.cite(summary.note),
                ]
            )
    numeric_columns = number_columns(
        "Value", f"{view.confidence_label} interval", "Trial-level interval", "By chance: median / 95th", "p"
    )
    system, metric = system_metric
    return Table(
        f"{metric_entry(metric).title}: all groups in one figure{view.caption_suffix(system)}",
        ["Variable", "Summary", *numeric_columns, "Significant", "Planned effect", "Note"],
        rows,
        notes=footnotes.texts,
        name=view.file_name("summaries", system_metric),
    )


def zero_rules_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of the highest rate over the geometric mean, under each rule for replacing a rate of 0.

    A geometric mean cannot take a 0, so a *zero rule* puts a small rate in its place, such as one over the trials. The
    table has no rows if every group has errors.
    """
    system, metric = system_metric
    rows = []
    for row in view.rows(view.results.zero_rules, system):
        if row.metric == metric:
            rule = _ZERO_RULE_WORDS.get(row.rule, row.rule)
            if row.rule == view.analysis.zero_rule:
                rule += " (used)"
            rows.append([row.variable, rule, number(row.estimate), row.note])
    note = (
        "A geometric mean cannot take a zero, so a group without errors is given a small rate in this "
        "summary alone. That rate depends on the group’s number of trials. Where it would be the largest "
        "rate, there is no value."
    )
    return Table(
        f"{metric_entry(metric).title}: max over geomean under each zero rule{view.caption_suffix(system)}",
        ["Variable", "A zero becomes", Column("Value", "number"), Column("Effect", "prose")],
        rows,
        [note],
    )
