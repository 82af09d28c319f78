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

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.index import SystemMetric, span_of
from evenmatch.plan.labels import MISSING
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Ditto,
    Figure,
    Fold,
    Picture,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.plots.forest import ForestLine, forest
from evenmatch.report.sections.explanation import (
    explaining_section,
    tabled_systems,
    untabled_note,
)
from evenmatch.report.sections.layout import two_line_cell
from evenmatch.report.sections.selection import left_out_note, main_metrics_first
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count, percent
from evenmatch.result.base import grouped
from evenmatch.result.explain import StratumRow

_INTRODUCTION = (
    "The error rates at each level of a condition, such as a site or a camera. Where groups have like rates at each "
    "level and unlike ones overall, their gap goes with the levels that they met."
)
_MOST_LEVELS_IN_THE_TABLE = 12
_MOST_METRICS_IN_THE_TABLE = 5
_MOST_UNFOLDED_ROWS = 24
_MOST_PLOTS = 4
_MOST_UNFOLDED_PLOTS = 2
_MOST_LINES_IN_A_PLOT = 30
_MOST_GROUPS_IN_A_PLOT = 6


class _LevelsPlotKey(NamedTuple):
    """What one plot shows: a system's metric, for the groups of a variable, at the levels of a condition."""

    system: str
    metric: str
    variable: str | None
    condition: str


def conditions_section(view: View) -> Section:
    """Return the section with the systems' rates by condition. It is empty if no condition has several levels."""
    strata = _varying_strata(view)
    if not strata:
        return EMPTY_SECTION
    overall = grouped((row for row in strata if row.variable is None), lambda row: row.system)

    def leading_metric(system: str) -> str:
        return main_metrics_first(row.metric for row in overall[system])[0]

    blocks: list[Block] = []
    # Systems that share their leading metric, as all 1:1 systems do, share a table.
    for systems in grouped(overall, leading_metric).values():
        rows = [row for system in systems for row in overall[system]]
        blocks += [folded_if_long(table, _MOST_UNFOLDED_ROWS) for table in _overall_tables(view, rows)]
    blocks += _figures(view, [row for row in strata if row.variable])
    blocks += [Text(note, "aside") for note in untabled_note(view, "strata")]
    has_verdicts = any(row.by for row in view.results.criteria)  # A limit may hold at each level.
    return explaining_section("Rates by condition", "conditions", _INTRODUCTION, blocks, has_verdicts=has_verdicts)


def _varying_strata(view: View) -> list[StratumRow]:
    """Return each system's rates by the conditions with several levels, since one would repeat the overall rates."""
    if view.plan is None:
        return []
    # The species of attack stand with the attacks. They are repeated here only if the plan names that condition.
    conditions = [name for name in view.plan.condition_names if name != SPECIES or name in view.plan.conditions]
    varying = []
    for system in tabled_systems(view):
        strata = [row for row in view.rows(view.results.strata, system) if row.by in conditions]
        for rows in grouped(strata, lambda row: row.by).values():
            if len({row.level for row in rows if row.variable is None}) > 1:
                varying += rows
    return varying


def _levels_to_show(rows: Sequence[StratumRow], most: int) -> list[str]:
    """Return the levels in the order of `rows`, keeping only the `most` whose rates have the highest lower limits."""
    surely_highest_first = dict.fromkeys(row.level for row in sorted(rows, key=lambda row: -(row.lower or 0)))
    kept = list(surely_highest_first)[:most]
    return [level for level in dict.fromkeys(row.level for row in rows) if level in kept]


def _cited_metrics(view: View) -> set[str]:
    """Return the metrics that are judged by level, stand out at one, or have a finding that a condition bears on."""
    cited = {row.metric for row in view.results.criteria if row.by and row.by != SPECIES}
    cited.update(level.row.metric for level in view.findings.worst_levels)
    cited.update(row.metric for row in view.findings.table if row.by or row.standing == "confounded")
    return cited


def _cited_levels(view: View, system: str, condition: str) -> set[str | None]:
    """Return a system's levels of a condition that stand out, or that decide a criterion."""
    rows = [level.row for level in view.findings.worst_levels]
    deciding = [criterion.deciding for criterion in view.findings.criteria]
    cited: set[str | None] = {row.level for row in rows if (row.system, row.by) == (system, condition)}
    return cited | {row.level for row in deciding if (row.system, row.by) == (system, condition)}


def _overall_tables(view: View, rows: Sequence[StratumRow]) -> list[Table]:
    """Return the table of everyone's rates at each level, or several if one cannot hold the metrics that are cited."""
    all_metrics = main_metrics_first(row.metric for row in rows)
    cited = _cited_metrics(view).intersection(all_metrics)
    most_wanted = sorted(all_metrics, key=lambda metric: (metric not in cited, view.is_exploratory(metric)))
    table_count = max(1, math.ceil(len(cited) / _MOST_METRICS_IN_THE_TABLE))
    metrics = main_metrics_first(most_wanted[: table_count * _MOST_METRICS_IN_THE_TABLE])
    tables = []
    for start in range(0, len(metrics), _MOST_METRICS_IN_THE_TABLE):
        its_metrics = metrics[start : start + _MOST_METRICS_IN_THE_TABLE]
        tables.append(_overall_table(view, rows, its_metrics, metrics_left_out=len(all_metrics) - len(metrics)))
    return tables


def _overall_table(view: View, all_rows: Sequence[StratumRow], metrics: Sequence[str], metrics_left_out: int) -> Table:
    """Return the table of everyone's rates, with a row for each system and level and a column for each metric."""
    shown = [row for row in all_rows if row.metric in metrics and row.trials]

    parts = []
    levels_left_out = 0
    for condition, condition_rows in grouped(shown, lambda row: row.by).items():
        table_rows: list[list[Cell]] = []
        for system, rows in grouped(condition_rows, lambda row: row.system).items():
            rows_by_level = grouped(rows, lambda row: row.level)
            kept = {*_levels_to_show(rows, _MOST_LEVELS_IN_THE_TABLE), *_cited_levels(view, system, condition)}
            levels = [level for level in rows_by_level if level in kept]
            levels_left_out += len(rows_by_level) - len(levels)
            name = view.system_label(system)
            for level in levels:
                cells = _level_row(level, {row.metric: row for row in rows_by_level[level]}, metrics)
                table_rows.append([Ditto(name) if name and level != levels[0] else name, *cells])
        parts.append((condition, table_rows))

    metric_titles = [capital(metric_entry(metric).label) for metric in metrics]
    return Table(
        f"Everyone’s rates at each level, with {view.confidence_label} intervals",
        ["System", "Level", *number_columns("People", "Trials", "Errors", *metric_titles)],
        banded(parts),
        notes=[
            *left_out_note(levels_left_out, what="levels", result_table="strata"),
            *left_out_note(metrics_left_out, what="metrics", result_table="strata"),
        ],
        name="levels",
        topics=list(dict.fromkeys(topic("conditions", row.metric, row.system, row.by) for row in shown)),
    )


def _level_row(level: str, rate_by_metric: Mapping[str, StratumRow], metrics: Sequence[str]) -> list[Cell]:
    """Return a level's row. Each metric has its own counts, so they are given only if the table has just one metric."""
    counts = ["", "", ""]
    if len(metrics) == 1:
        rate = rate_by_metric[metrics[0]]
        counts = [count(rate.subjects), count(rate.trials), count(rate.errors)]
    return [level, *counts, *(two_line_cell(rate_by_metric.get(metric), percent) for metric in metrics)]


def _figures(view: View, group_strata: Sequence[StratumRow]) -> list[Block]:
    """Return the figures of the groups' rates at each level. Those that bear on no gap are folded away."""
    rows_by_plot = grouped(group_strata, lambda row: _LevelsPlotKey(row.system, row.metric, row.variable, row.by))
    adjusted = {_LevelsPlotKey(row.system, row.metric, row.variable, row.by) for row in view.results.adjusted_rates}
    plots = _plots_to_draw(view, list(rows_by_plot), adjusted)
    if not plots:
        return []
    unfolded = [key for key in plots if key in adjusted and _has_gap(view, key)][:_MOST_UNFOLDED_PLOTS]

    def figures_of(keys: Sequence[_LevelsPlotKey]) -> list[Block]:
        figures: list[Block] = []
        for system, system_keys in grouped(keys, lambda key: key.system).items():
            caption = (
                f"Each group’s rate at each level, with {view.confidence_label} intervals"
                f"{view.caption_suffix(system)}. A cross marks too few people to compare."
            )
            pictures = [_levels_plot(view, rows_by_plot[key]) for key in system_keys]
            topics = [topic("conditions", key.metric, system, key.variable) for key in system_keys]
            figures.append(Figure(caption, pictures, topics))
        return figures

    remark = "Only the most telling are drawn. The table “strata” of results.json has every variable, group and level."
    return [
        *figures_of(unfolded),
        Fold("Each group’s rate at each level", figures_of([key for key in plots if key not in unfolded])),
        Text(remark, "aside"),
    ]


def _has_gap(view: View, key: _LevelsPlotKey) -> bool:
    """Return whether the groups of a plot have a gap over all levels together, which is more than a lead."""
    findings = view.findings.of(SystemMetric(key.system, key.metric))
    return any(finding.variable == key.variable for finding in findings.gaps)


def _plots_to_draw(
    view: View, candidates: Sequence[_LevelsPlotKey], adjusted: Collection[_LevelsPlotKey]
) -> list[_LevelsPlotKey]:
    """Return the few candidates that are drawn, with those that show a gap first.

    A candidate's rates must have been `adjusted` (standardised) for its condition, or else it must be of a plain
    variable and a condition that `plan.conditions` lists.
    """
    declared_conditions = view.plan.conditions if view.plan else ()
    plain_variables = view.plan.variables if view.plan else ()
    wanted = [
        key
        for key in candidates
        if key in adjusted or (key.condition in declared_conditions and key.variable in plain_variables)
    ]
    metrics = main_metrics_first(key.metric for key in wanted)

    def most_telling_first(key: _LevelsPlotKey) -> tuple[int, ...]:
        is_plain = key.variable in plain_variables
        return (
            not _has_gap(view, key),
            key not in adjusted,
            view.is_exploratory(key.metric),
            not is_plain,
            metrics.index(key.metric),
        )

    return sorted(wanted, key=most_telling_first)[:_MOST_PLOTS]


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
