"""Change over time: the rates in each period, and the alarms.

The first periods are the baseline. After it, each period is compared with all before it. An alarm is raised on a rate
when it gets worse than chance explains, and on the ratio of two groups' rates (a row with `versus`) when that moves.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- An *intersection* is a variable that crosses others, such as sex with age. A *plain* variable is one that is not an
  intersection, and `plan.variables` holds only those.
- A `ChangeRow` is a rate, or such a ratio, in one period over its value in all earlier periods. It is `watched` if it
  could raise an alarm.
- An `Alarm` gathers one metric's alarms: the first of each rate or ratio, as its `leading` one and the `others`. Its
  `places` are the levels of conditions, such as one site, at which the rate rose most.
"""

from collections.abc import Iterator, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.plan.labels import MISSING
from evenmatch.report.charts import trend_chart
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Figure,
    Fold,
    Mark,
    Picture,
    Section,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.sections.explanation import (
    explaining_section,
    system_band,
    undrawn_systems_remark,
)
from evenmatch.report.sections.layout import two_line_cell
from evenmatch.report.sections.selection import left_out_note, main_metrics_first
from evenmatch.report.style import MOST_COLOURED_LINES
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    capital,
    count,
    number,
    percent,
    stated_percent,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.explain import ChangeRow, PeriodRow

_MOST_CHARTS = 3
_MOST_SYSTEMS_DRAWN = 6
_MOST_ALARMS = 20
_MOST_METRICS_IN_THE_TABLE = 2
_MOST_PERIODS_IN_THE_TABLE = 12


def monitoring_section(view: View) -> Section:
    """Return the section with the systems' alarms and trends. It is empty if the plan monitors nothing."""
    introduction = (
        "Each period is compared with all before it, at one threshold. After the baseline, an alarm is raised when "
        "the latest 1, 2, 4 or 8 periods are worse than chance explains, or the ratio of two groups has moved. If "
        f"nothing changes, the chance that a system ever raises one is about {stated_percent(view.analysis.alpha)} "
        "or less, however often you look. The intervals make no such allowance. An alarm says when, and not why: a "
        "change of season or of who comes can raise one too. After an alarm, start a new baseline."
    )
    systems = [system for system in view.systems if view.rows(view.results.periods, system)]
    if not systems:
        return EMPTY_SECTION
    alarms = {system: _first_alarms(view, system) for system in systems}
    blocks: list[Block] = [_alarms_table(view, alarms)]
    quiet = [system for system in systems if not alarms[system]]
    for is_watched, alike in grouped(quiet, lambda system: _is_watched(view, system)).items():
        whose = f" for {systems_named(alike)}" if len(alike) < len(systems) else ""
        if is_watched:
            blocks.append(Text(f"No alarm was raised{whose}."))
        else:
            blocks.append(Text(f"Nothing is watched yet{whose}, so no alarm could be raised."))

    drawn = sorted(systems, key=lambda system: not alarms[system])[:_MOST_SYSTEMS_DRAWN]
    tables = []
    for system in drawn:
        changes_to_show = _changes_to_show(view, system, alarms[system])
        # Among several systems, each gets a chart of its first alarm and, where that rose most at one place, a second.
        most_charts = _MOST_CHARTS if len(systems) == 1 else 1 + len(changes_to_show) - len(alarms[system])
        blocks.append(_trends_figure(view, system, changes_to_show, most_charts))
        metrics = [row.metric for row in changes_to_show]
        metrics += main_metrics_first(row.metric for row in view.rows(view.results.periods, system))
        tables.append(_periods_table(view, system, list(dict.fromkeys(metrics))))
    blocks += tables if len(tables) == 1 else [Fold("Everyone’s rates by period", tables)]
    blocks += undrawn_systems_remark(len(systems) - len(drawn), "periods")
    return explaining_section("Change over time", "monitoring", introduction, blocks)


def _is_watched(view: View, system: str) -> bool:
    return any(row.watched for row in view.rows(view.results.changes, system))


def _first_alarms(view: View, system: str) -> list[ChangeRow]:
    """Return the first alarm of each of a system's rates and ratios.

    Rates come before ratios, then the earlier alarm, and then the change with the higher lower limit.
    """
    first_alarms = []
    for alarm in view.findings.alarms:
        if alarm.system_metric.system == system:
            first_alarms += [alarm.leading, *alarm.others]
    return sorted(first_alarms, key=lambda row: (row.versus is not None, row.period, -(row.lower or 0)))


def _changes_to_show(view: View, system: str, first_alarms: Sequence[ChangeRow]) -> list[ChangeRow]:
    """Return a system's alarms, and second the one level of a condition, such as a site, at which a rate rose most."""
    alarms = [alarm for alarm in view.findings.alarms if alarm.system_metric.system == system]
    located_rise = alarms[0].places[:1] if alarms else ()
    return [*first_alarms[:1], *located_rise, *first_alarms[1:]]


def _alarms_table(view: View, alarms: Mapping[str, Sequence[ChangeRow]]) -> Table:
    """Return the table of each system's alarms: what changed, when, and by how much."""
    parts = []
    topics = []
    for system, rows in alarms.items():
        parts.append((system_band(view, system), [_alarm_row(alarm) for alarm in rows[:_MOST_ALARMS]]))
        topics += [topic("monitoring", alarm.metric, system, alarm.variable) for alarm in rows[:_MOST_ALARMS]]
    left_out = sum(len(rows[_MOST_ALARMS:]) for rows in alarms.values())
    return Table(
        "The first alarm of each rate and ratio",
        ["Metric", "Of", "Raised in", "Since", *number_columns("Change since", "That period’s change")],
        banded(parts),
        notes=[
            "A change is the later value over that of all earlier periods.",
            *left_out_note(left_out, what="alarms", result_table="changes"),
        ],
        name="alarms",
        topics=topics,
    )


def _alarm_row(alarm: ChangeRow) -> list[Cell]:
    """Return an alarm's row: its metric, whose rate or ratio changed, when, and by what factor.

    An alarm may rest on all the periods from `since` to `period`, and `change_since` is their change taken together.
    """
    whose = EVERYONE
    if alarm.variable:
        groups = " over ".join(group for group in (alarm.group, alarm.versus) if group)
        whose = f"{alarm.variable} {groups}"
    metric = capital(metric_entry(alarm.metric).label)
    return [metric, whose, alarm.period, alarm.since or "", number(alarm.change_since), two_line_cell(alarm)]


def _trends_figure(view: View, system: str, changes_to_show: Sequence[ChangeRow], most_charts: int) -> Figure:
    """Return the figure of a few trend charts: those that show these changes, and then those of plain variables."""
    periods = view.rows(view.results.periods, system)
    metrics = main_metrics_first(row.metric for row in periods)
    plain_variables = view.plan.variables if view.plan else ()
    in_usual_order = sorted(periods, key=lambda row: (row.variable not in plain_variables, metrics.index(row.metric)))
    rows: list[ChangeRow | PeriodRow] = [*changes_to_show, *in_usual_order]
    charts = list(dict.fromkeys((row.metric, row.variable) for row in rows))

    pictures = []
    for metric, variable in charts[:most_charts]:
        pictures += trend_pictures(view, SystemMetric(system, metric), variable)
    caption = (
        f"Rates by period, with {view.confidence_label} intervals{view.caption_suffix(system)}. "
        "A ring marks an alarm on a group’s own rate. "
        "The table “periods” of results.json has every metric and variable."
    )
    topics = [topic("monitoring", metric, system, variable) for metric, variable in charts[:most_charts]]
    return Figure(caption, pictures, topics)


def trend_pictures(view: View, system_metric: SystemMetric, variable: str | None) -> list[Picture]:
    """Return the chart of one metric by period, for a variable's groups, or for everyone if `variable` is None.

    If there are more groups than colours, those with an alarm are kept first and then those with most trials. The chart
    comes in a list, which is empty if no rate is known.
    """
    system, metric = system_metric
    periods = [
        row
        for row in view.rows(view.results.periods, system)
        if row.metric == metric and row.variable == variable and row.group != MISSING
    ]
    alarms = [
        row
        for row in view.rows(view.results.changes, system)
        if row.metric == metric and row.variable == variable and row.alarm and not row.versus
    ]
    periods_by_group = grouped(periods, lambda row: row.group or EVERYONE)
    alarms_by_group = grouped(alarms, lambda row: row.group or EVERYONE)

    def alarmed_then_largest(group: str) -> tuple[bool, int]:
        return group not in alarms_by_group, -sum(row.trials for row in periods_by_group[group])

    kept = sorted(periods_by_group, key=alarmed_then_largest)[:MOST_COLOURED_LINES]
    title = capital(metric_entry(metric).label)
    if variable:
        title += f" by {variable}"
    if len(kept) < len(periods_by_group):
        title += f", {len(kept)} of {len(periods_by_group):,} groups"
    return trend_chart(
        {group: rows for group, rows in periods_by_group.items() if group in kept},
        alarms_by_group,
        title,
        shade_baseline=True,
        alt=f"{title} in each period, with intervals.",
        name=f"trend {view.system_label(system)} {metric} {variable or ''}",
    )


def _periods_table(view: View, system: str, metrics: Sequence[str]) -> Table:
    """Return the table of everyone's rate in the latest periods, for the first few of these metrics."""
    overall_periods = [row for row in view.rows(view.results.periods, system) if row.variable is None]
    overall_changes = [row for row in view.rows(view.results.changes, system) if row.variable is None]
    periods_by_metric = grouped(overall_periods, lambda row: row.metric)
    shown_metrics = [metric for metric in metrics if metric in periods_by_metric][:_MOST_METRICS_IN_THE_TABLE]

    parts = []
    for metric in shown_metrics:
        latest = periods_by_metric[metric][-_MOST_PERIODS_IN_THE_TABLE:]
        change_by_period = {row.period: row for row in overall_changes if row.metric == metric}
        parts.append((metric_entry(metric).title, _period_rows(latest, change_by_period)))

    most_periods = max((len(periods_by_metric[metric]) for metric in shown_metrics), default=0)
    return Table(
        f"Everyone’s rates by period, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        ["Period", *number_columns("People", "Trials", "Errors", "Rate", "Over all before"), "Status"],
        banded(parts),
        notes=[
            *left_out_note(most_periods - _MOST_PERIODS_IN_THE_TABLE, what="periods", result_table="periods"),
            *left_out_note(len(periods_by_metric) - len(shown_metrics), what="metrics", result_table="periods"),
        ],
        name=f"periods {view.system_label(system)}",
    )


def _period_rows(periods: Sequence[PeriodRow], change_by_period: Mapping[str, ChangeRow]) -> Iterator[list[Cell]]:
    """Yield a row for each period of one metric, with its counts, its change, and whether it raised an alarm."""
    first_alarm_period = min((period for period, change in change_by_period.items() if change.alarm), default=None)
    for row in periods:
        change = change_by_period.get(row.period)
        status: Cell = "baseline" if row.baseline else ""
        if change and change.alarm:
            # Only the first alarm says "since". An alarm looks back over 1, 2, 4 or 8 periods, so the start of a later
            # one says little of when the change began.
            status = Mark(f"alarm, since {change.since}" if row.period == first_alarm_period else "alarm again", "bad")
        counts = [count(row.subjects), count(row.trials), count(row.errors)]
        yield [row.period, *counts, two_line_cell(row, percent), two_line_cell(change), status]
