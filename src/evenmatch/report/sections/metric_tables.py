"""The tables of each group's value in one outcome: the systems side by side, and the counts behind the values.

Most figures have two intervals. The one that is named by its confidence level (`view.confidence_label`) treats each
person's trials as a cluster, and every verdict rests on it. The "trial-level" one is the standard's (6.10.1), which
takes trials as independent.

- An `Outcome` is one metric, with the systems and variables to show.
- A variable's *pool* is the trials of all its groups together. For FMR it lacks the pairs of people from different
  groups.
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- A *gap* is a differential between groups in one *measure*, such as the ratio. `view.gaps` looks them up.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import base_metric, is_exception, metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, is_rate
from evenmatch.report.document import Cell, Column, Mark, Stacked, Table, banded, number_columns
from evenmatch.report.sections.layout import (
    NOT_MEASURED,
    Footnotes,
    group_row,
    rate_with_interval,
    trial_level_cell,
    under_label,
)
from evenmatch.report.sections.outcomes import Outcome
from evenmatch.report.topics import Topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    NO_VALUE,
    bare_percent,
    capital,
    count,
    interval,
    listed,
    measure_name,
    number,
    paragraph,
    percent,
    with_interval,
)
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.values import Value

MOST_SYSTEMS_ACROSS = 6
_MOST_SYSTEMS_ON_ONE_LINE = 4
"""With more systems across a table, each interval goes under its estimate."""
_WITHHELD = Mark("withheld", "quiet")
_TWO_READINGS_OF_OVERALL = (
    "“Overall” can be read in two ways. Ratio to overall divides by the same-group pairs, so that equal groups "
    "give 1. Ratio to all trials divides by everyone’s rate, whose pairs across groups match less often, so "
    "that every group can lie above 1. It serves a limit that refers to the whole population, "
    "and makes no finding."
)


def _listed_groups(view: View, measured: Sequence[SystemMetric], variable: str | None) -> list[str | None]:
    """Return the groups of a variable that get a row, and then None for its pool. Everyone's row is [None].

    A group needs trials in some system. A pool gets no row where it has the same number of trials as everyone.
    """
    if variable is None:
        return [None] if any(view.overall(key) for key in measured) else []
    groups: dict[str | None, None] = {}
    for key in measured:
        groups.update({group: None for group, value in view.groups(key, variable).items() if value.trials != 0})
    for key in measured:
        pool, everyone = view.overall(key, variable), view.overall(key)
        if pool and pool.trials != 0 and (everyone is None or pool.trials != everyone.trials):
            groups[None] = None
    return list(groups)


def _pool_label(metric: str, variable: str | None) -> str:
    """Return the name of the row for everyone, or for a variable's pool."""
    if variable is None:
        return EVERYONE
    return "Same-group pairs" if metric_entry(metric).has_two_people else "All groups"


def _omissions(view: View, outcome: Outcome) -> list[str]:
    """Return the notes that name the groups without trials, and say what else a table leaves out."""
    without_trials = []
    for variable in outcome.variables:
        with_a_row = _listed_groups(view, outcome.measured, variable)
        for key in outcome.measured:
            without_trials += [group for group in view.groups(key, variable) if group not in with_a_row]
    notes = []
    if without_trials:
        notes.append(f"No such trials, and so no figure: {listed(list(dict.fromkeys(without_trials)), most=8)}.")
    if any(view.findings.of(key).suppressed for key in outcome.measured):
        notes.append("Some groups are suppressed, and may be served worse.")
    if outcome.variables_left_out:
        notes.append(f"The workbook and results.json have the figures by {listed(outcome.variables_left_out)} too.")
    return notes


# The systems side by side


def values_table(view: View, outcome: Outcome, kind: str = "rates") -> Table:
    """Return the table with a row for each group, and each system's value and interval in a column.

    `kind` is the first word of the name of its file.
    """
    footnotes = Footnotes()
    parts = []
    for variable in (None, *outcome.variables):
        rows = []
        for group in _listed_groups(view, outcome.measured, variable):
            cells = [_value_cell(view, outcome, system, variable, group, footnotes) for system in outcome.systems]
            rows.append(group_row(group, cells, _pool_label(outcome.metric, variable)))
        parts.append((variable or "", rows))

    entry = metric_entry(outcome.metric)
    if is_rate(outcome.metric):
        caption = f"{entry.heading} by group, in per cent of {entry.unit}"
    else:
        caption = f"{entry.heading if is_percentile(outcome.metric) else f'Mean {entry.name}'} by group, in seconds"
    legend = []
    if any(row.group and row.basis == "groups" and row.standing != "lead" for row in outcome.findings):
        legend.append("* The group that is served worst, in an established or a confounded gap.")
    return Table(
        f"{caption}, with {view.confidence_label} intervals",
        ["Group", *number_columns(*(view.system_label(system) or "Value" for system in outcome.systems))],
        banded(parts),
        notes=[*legend, *_omissions(view, outcome), *footnotes.texts],
        name=f"{kind} {outcome.metric}",
        topics=outcome.topics("rates"),
    )


def _value_cell(
    view: View, outcome: Outcome, system: str, variable: str | None, group: str | None, footnotes: Footnotes
) -> Cell:
    """Return one system's value for one group. The group that is served worst in a gap is marked."""
    if system in outcome.unmeasured:
        return NOT_MEASURED
    value = view.value(SystemMetric(system, outcome.metric), variable, group)
    if value is None:
        return "not published" if view.public else NOT_MEASURED
    if value.trials == 0:
        return "no trials"
    citation = footnotes.cite(_caveat(value))

    finding = outcome.finding(system, variable)
    is_worst = False
    if finding and group is not None:
        is_worst = finding.group == group and finding.basis == "groups" and finding.standing != "lead"
    if len(outcome.systems) > _MOST_SYSTEMS_ON_ONE_LINE:
        show, show_limit = (percent, bare_percent) if is_rate(outcome.metric) else (number, number)
        estimate = paragraph(show(value.estimate), "*" if is_worst else "", citation)
        return Stacked(estimate, interval(value.lower, value.upper, show_limit))
    text = paragraph(value_text(outcome.metric, value), citation)
    if finding and is_worst:
        return Mark(f"{text} *", "bad" if finding.standing == "established" else "unsure")
    return text


def value_text(metric: str, value: Value) -> str:
    """Show a rate in per cent, or a duration in seconds without its unit, with its interval."""
    return rate_with_interval(value) if is_rate(metric) else with_interval(value.estimate, value.lower, value.upper)


def _caveat(value: Value) -> str:
    """Say why a group enters no comparison, or why its figures are incomplete. It is "" if there is nothing to say."""
    if value.reason is None:
        return ""
    if value.withheld:
        return f"Not compared, because {REASONS[value.reason]}."
    if value.reason == "suppressed":
        return "Some of the figures behind this one are suppressed."
    return f"The figure is uncertain or missing, because {REASONS[value.reason]}."


# The counts behind the values


def details_table(view: View, outcome: Outcome, kind: str) -> Table:
    """Return the table with a row for each system and group, which has the numbers of people and trials.

    `kind` is the first word of the name of its file. Where the outcome has just one system, this table takes the place
    of `values_table`.
    """
    if is_rate(outcome.metric):
        return _counts_table(view, outcome, kind)
    return _durations_table(view, outcome, kind)


def _details_topics(outcome: Outcome) -> list[Topic]:
    """Return the topics of `details_table`."""
    topics = [*outcome.topics("counts"), *outcome.topics("ratios_to_overall")]
    if len(outcome.systems) == 1:
        topics += outcome.topics("rates")
    return topics


def brief_counts_table(view: View, outcome: Outcome) -> Table:
    """Return the table of each group's counts alone, with the systems side by side."""
    parts = []
    for variable in (None, *outcome.variables):
        rows = []
        for group in _listed_groups(view, outcome.measured, variable):
            cells = [_counts_text(view.value(key, variable, group)) for key in outcome.measured]
            rows.append(group_row(group, cells, _pool_label(outcome.metric, variable)))
        parts.append((variable or "", rows))
    entry = metric_entry(outcome.metric)
    return Table(
        f"{entry.heading}: counts by group, out of {entry.unit}, with the number of people in brackets",
        ["Group", *number_columns(*(key.system for key in outcome.measured))],
        banded(parts),
        notes=["The workbook and results.json also have the trial-level intervals, and the ratios to overall."],
        name=f"counts {outcome.metric}",
        topics=outcome.topics("counts"),
    )


def _counts_text(value: Value | None) -> str:
    """Show a rate's errors and trials, and its people in brackets."""
    if value is None:
        return NO_VALUE
    return f"{count(value.errors)} of {count(value.trials)} ({count(value.subjects)})"


def _counts_table(view: View, outcome: Outcome, kind: str) -> Table:
    """Return the table of each group's counts and trial-level interval, with its ratio to the overall rate."""
    entry = metric_entry(outcome.metric)
    stands_alone = len(outcome.systems) == 1
    footnotes = Footnotes()
    parts: list[tuple[str, Sequence[Sequence[Cell]]]] = []
    for key in outcome.measured:
        system_rows = []
        for variable in (None, *outcome.variables):
            rows = _count_rows(view, key, variable, stands_alone, footnotes)
            if stands_alone:
                parts.append((variable or "", rows))
            else:
                system_rows += under_label(variable or "", rows)
        parts.append((key.system, system_rows))

    errors = "Cases" if is_exception(outcome.metric) else "Errors"  # An exception, such as needing help, is no error.
    columns: list[Column | str] = ["Group"] if stands_alone else ["Variable", "Group"]
    columns += number_columns("People", "Trials", errors, "Rate", f"{view.confidence_label} interval, %")
    columns += number_columns("Trial-level interval, %", f"Ratio to overall ({view.confidence_label} interval)")
    columns += [Column(capital(measure_name("ratio_to_all_trials")), "number"), "Note"]
    title = f"{entry.heading}: counts by group"
    if stands_alone:
        title = f"{entry.heading} by group{view.caption_suffix(outcome.systems[0])}"
    return Table(
        f"{title}. Trials are {entry.unit}",
        columns,
        banded(parts),
        notes=[*_ratios_legend(view, outcome), *_omissions(view, outcome), *footnotes.texts],
        name=f"{kind} {outcome.metric}",
        topics=_details_topics(outcome),
    )


def _count_rows(
    view: View, key: SystemMetric, variable: str | None, with_rates: bool, footnotes: Footnotes
) -> list[list[Cell]]:
    """Return the rows of one variable's groups and of their pool, or everyone's row if `variable` is None."""
    rate_of: dict[str | None, RateRow] = {row.group: row for row in view.rates.get(key, ()) if row.variable == variable}
    ratios_to_overall = {row.group: row for row in view.gaps(key, variable, "ratio_to_overall")}
    ratios_to_all_trials = {row.group: row for row in view.gaps(key, variable, "ratio_to_all_trials")}
    rows = []
    for group in _listed_groups(view, [key], variable):
        rate = rate_of[group]
        ratio = ratios_to_overall.get(group)
        cells = [
            count(rate.subjects),
            count(rate.trials),
            count(rate.errors),
            percent(rate.estimate) if with_rates else "",
            interval(rate.lower, rate.upper, bare_percent) if with_rates else "",
            trial_level_cell(rate, bare_percent),
            _WITHHELD if rate.withheld else _ratio_cell(ratio),
            _ratio_cell(ratios_to_all_trials.get(group)),
            footnotes.cite(rate.note, ratio.note if ratio and not rate.withheld else None),
        ]
        rows.append(group_row(group, cells, _pool_label(key.metric, variable)))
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


def _ratios_legend(view: View, outcome: Outcome) -> list[str]:
    """Return the notes that explain the star of the table of counts, and its two ratios."""
    ratios = []
    for key in outcome.measured:
        for variable in outcome.variables:
            ratios += view.gaps(key, variable, "ratio_to_overall", "ratio_to_all_trials")
    legend = []
    if any(row.significant for row in ratios):
        legend.append("* Significantly different from the variable’s groups taken together.")
    if metric_entry(outcome.metric).has_two_people and any(row.measure == "ratio_to_all_trials" for row in ratios):
        legend.append(_TWO_READINGS_OF_OVERALL)
    return legend


def _durations_table(view: View, outcome: Outcome, kind: str) -> Table:
    """Return the table of each group's mean duration, median and 95th percentile, and any ratio that is limited."""
    has_ratio = any((row.metric, row.measure) == (outcome.metric, "ratio_to_overall") for row in view.results.criteria)
    duration = base_metric(outcome.metric)
    footnotes = Footnotes()
    parts = []
    for key in outcome.measured:
        system = key.system
        durations = [row for row in view.rows(view.results.durations, system) if row.metric == duration and row.trials]
        system_rows = []
        for variable in (None, *outcome.variables):
            ratios = {row.group: row for row in view.gaps(key, variable, "ratio_to_overall") if has_ratio}
            rows = []
            for row in durations:
                if row.variable == variable and (row.group or variable is None):
                    figures: list[Cell] = [with_interval(*span) for span in row.figures.values()]
                    figures.append(_ratio_cell(ratios.get(row.group)))
                    remarks = [_WITHHELD if row.withheld else "", footnotes.cite(row.note)]
                    rows.append(group_row(row.group, [count(row.subjects), count(row.trials), *figures, *remarks]))
            system_rows += under_label(variable or "", rows)
        parts.append((view.system_label(system), system_rows))
    ratio_title = f"{metric_entry(outcome.metric).heading}: ratio to overall"
    columns = number_columns("People", "Trials", "Mean", "Median", "95th percentile", ratio_title)
    return Table(
        f"{metric_entry(duration).title} by group, in seconds, with {view.confidence_label} intervals",
        ["Variable", "Group", *columns, "", "Note"],
        banded(parts),
        notes=[*_omissions(view, outcome), *footnotes.texts],
        name=f"{kind} {outcome.metric}",
        topics=_details_topics(outcome),
    )


def pairs_caption(view: View, system_metric: SystemMetric) -> str:
    """Return the caption of a table with a row for each pair of groups."""
    title = metric_entry(system_metric.metric).title
    suffix = view.caption_suffix(system_metric.system)
    return f"{title}: each pair of groups{suffix}, with {view.confidence_label} intervals"
