"""Error rates at each level of a condition.

A condition is a circumstance of the trials, such as the site or the camera, and its levels are its values, such as each
site. In the result's table `strata`, the column `by` names the condition.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- An *intersection* is a variable that crosses others, such as sex with age. A *plain* variable is one that is not an
  intersection, and `plan.variables` holds only those.
- A `StratumRow` is an error rate at one level, for everyone (its `variable` is None) or for one group.
- `MISSING` is the label of the people who have no value for a variable.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.index import span_of
from evenmatch.report.document import (
    Block,
    Cell,
    Figure,
    Picture,
    Section,
    Table,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.plots.forest import ForestLine, forest
from evenmatch.report.sections.layout import explanatory_section, two_line_cell
from evenmatch.report.sections.selection import left_out_note, main_metrics_first
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count, percent
from evenmatch.result.base import MISSING, grouped
from evenmatch.result.explain import StratumRow

_INTRODUCTION = (
    "The error rates at each level of a condition, such as a site or a camera. Where groups have like rates at each "
    "level and unlike ones overall, their gap goes with the levels that they met."
)
_MOST_LEVELS_IN_THE_TABLE = 12
_MOST_METRICS_IN_THE_TABLE = 5
_MOST_PLOTS = 4
_MOST_LINES_IN_A_PLOT = 30
_MOST_GROUPS_IN_A_PLOT = 6


class _LevelsPlotKey(NamedTuple):
    """What one plot shows: a metric, for the groups of a variable, at the levels of a condition."""

    metric: str
    variable: str | None
    condition: str


def conditions_section(view: View) -> Section:
    """Return the section with each system's rates by condition. It is empty if no condition has several levels."""
    has_verdicts = any(row.by for row in view.results.criteria)  # A limit may hold at each level.
    return explanatory_section(view, "Rates by condition", _INTRODUCTION, _system_blocks, has_verdicts=has_verdicts)


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield one system's table of everyone's rates at each level, and a figure of the groups' rates."""
    if view.plan is None:
        return
    # The species of attack stand with the attacks. They are repeated here only if the plan names that condition.
    conditions = [name for name in view.plan.condition_names if name != SPECIES or name in view.plan.conditions]
    strata = [row for row in view.rows(view.results.strata, system) if row.by in conditions]
    overall_by_condition = {}
    for condition, rows in grouped((row for row in strata if row.variable is None), lambda row: row.by).items():
        # With only one level, a condition's rates would repeat the overall ones.
        if len({row.level for row in rows}) > 1:
            overall_by_condition[condition] = rows
    if not overall_by_condition:
        return
    yield folded_if_long(_overall_table(view, system, overall_by_condition), longest=24)

    group_strata = [row for row in strata if row.variable and row.by in overall_by_condition]
    rows_by_plot = grouped(group_strata, lambda row: _LevelsPlotKey(row.metric, row.variable, row.by))
    plots = _plots_to_draw(view, system, list(rows_by_plot))
    if plots:
        caption = (
            f"Each group’s rate at each level, with {view.confidence_label} intervals{view.caption_suffix(system)}. "
            "A cross marks too few people to compare. "
            "The table “strata” of results.json has every variable, group and level."
        )
        yield Figure(caption, [_levels_plot(view, rows_by_plot[key]) for key in plots])


def _levels_to_show(rows: Sequence[StratumRow], most: int) -> list[str]:
    """Return the levels in the order of `rows`, keeping only the `most` whose rates have the highest lower limits."""
    surely_highest_first = dict.fromkeys(row.level for row in sorted(rows, key=lambda row: -(row.lower or 0)))
    kept = list(surely_highest_first)[:most]
    return [level for level in dict.fromkeys(row.level for row in rows) if level in kept]


def _overall_table(view: View, system: str, by_condition: Mapping[str, Sequence[StratumRow]]) -> Table:
    """Return the table of everyone's rates, with a row for each level and a column for each metric."""
    rates_by_level: dict[tuple[str, str], dict[str, StratumRow]] = {}
    all_metrics = set()
    for condition, rows in by_condition.items():
        for row in rows:
            rates_by_level.setdefault((condition, row.level), {})[row.metric] = row
            all_metrics.add(row.metric)
    metrics = main_metrics_first(all_metrics)[:_MOST_METRICS_IN_THE_TABLE]

    parts = []
    levels_shown = 0
    for condition, rows in by_condition.items():
        levels = _levels_to_show(rows, _MOST_LEVELS_IN_THE_TABLE)
        parts.append((condition, [_level_row(level, rates_by_level[condition, level], metrics) for level in levels]))
        levels_shown += len(levels)

    metric_titles = [capital(metric_entry(metric).label) for metric in metrics]
    return Table(
        f"Everyone’s rates at each level, with {view.confidence_label} intervals{view.caption_suffix(system)}",
        ["Level", *number_columns("People", "Trials", "Errors", *metric_titles)],
        banded(parts),
        notes=[
            *left_out_note(len(rates_by_level) - levels_shown, what="levels", result_table="strata"),
            *left_out_note(len(all_metrics) - len(metrics), what="metrics", result_table="strata"),
        ],
        name=f"levels {view.system_label(system)}",
    )


def _level_row(level: str, rate_by_metric: Mapping[str, StratumRow], metrics: Sequence[str]) -> list[Cell]:
    """Return a level's row. Each metric has its own counts, so they are given only if the table has just one metric."""
    counts = ["", "", ""]
    if len(metrics) == 1:
        rate = rate_by_metric[metrics[0]]
        counts = [count(rate.subjects), count(rate.trials), count(rate.errors)]
    return [level, *counts, *(two_line_cell(rate_by_metric.get(metric), percent) for metric in metrics)]


def _plots_to_draw(view: View, system: str, candidates: Sequence[_LevelsPlotKey]) -> list[_LevelsPlotKey]:
    """Return the few candidates that are drawn.

    First come those whose rates were also adjusted (standardised) for the condition. Then come those of a plain
    variable and a condition that `plan.conditions` lists. No others are drawn.
    """
    adjusted = {(row.metric, row.variable, row.by) for row in view.rows(view.results.adjusted_rates, system)}
    declared_conditions = view.plan.conditions if view.plan else ()
    plain_variables = view.plan.variables if view.plan else ()
    wanted = [
        key
        for key in candidates
        if key in adjusted or (key.condition in declared_conditions and key.variable in plain_variables)
    ]
    metrics = main_metrics_first(key.metric for key in wanted)
    wanted.sort(key=lambda key: (key not in adjusted, key.variable not in plain_variables, metrics.index(key.metric)))
    return wanted[:_MOST_PLOTS]


def _levels_plot(view: View, all_rows: Sequence[StratumRow]) -> Picture:
    """Return a forest plot of the largest groups' rates, with a subheading for each level of one condition."""
    rows_by_group = grouped((row for row in all_rows if row.group != MISSING), lambda row: row.group)
    largest_first = sorted(rows_by_group, key=lambda group: -sum(row.trials for row in rows_by_group[group]))
    groups = largest_first[:_MOST_GROUPS_IN_A_PLOT]
    rows = [row for row in all_rows if row.group in groups]
    rows_by_level = grouped(rows, lambda row: row.level)

    first = all_rows[0]
    parts = {}
    for level in _levels_to_show(rows, most=_MOST_LINES_IN_A_PLOT // max(1, len(groups))):
        lines = []
        for row in rows_by_level[level]:
            has_enough_people = row.subjects >= view.analysis.min_subjects
            # A "withheld" line is drawn as a grey cross.
            lines.append(ForestLine(row.group or "", span_of(row), "plain" if has_enough_people else "withheld"))
        parts[f"{first.by} {level}"] = lines

    title = f"{capital(metric_entry(first.metric).label)} by {first.by} and {first.variable}"
    name = f"levels {view.system_label(first.system)} {first.metric} {first.variable} {first.by}"
    return forest(parts, title, alt=f"{title}, with intervals.", percent=True, name=name)
