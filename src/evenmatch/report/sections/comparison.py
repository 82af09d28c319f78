"""Systems compared with each other: their rates by group, and their accuracy against their evenness.

A system's evenness in an error rate is the Gini of that rate over a variable's groups, where 0 is even. The short list
is the Pareto front: the systems that no other beats on the overall rate or on the Gini without losing on the other.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A metric's *headline variable* is the demographic variable that leads the comparison of the systems in that metric,
  usually the one with the highest significant Gini.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- The *leading* rankings are those of the main error rates (FMR, FNMR, FPIR and FNIR), each by its headline variable.
- A *degenerate* system is one whose evenness means nothing, such as one that accepts everyone.
- A *ranking* is the systems' rows for one metric and variable, from the most accurate system on.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from evenmatch.catalogue.measures import EVENNESS
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import span_of
from evenmatch.findings.systems import MAIN_METRICS
from evenmatch.report.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Figure,
    Fold,
    Mark,
    Notice,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.plots.front import MOST_NAMED_SYSTEMS, MOST_NUMBERED_SYSTEMS, PlottedSystem, front_plot
from evenmatch.report.sections.layout import ABOUT_FRONT_STEPS, estimate_cell, fixed_decimals, front_step_cells
from evenmatch.report.sections.paired import paired_section, thresholds_share_a_target
from evenmatch.report.sections.selection import main_metrics_first
from evenmatch.report.sentences.systems import (
    SHORT_LIST_MEANING,
    cost_of_evenness,
    degenerate_warnings,
    refusals_clause,
    which_system,
)
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, listed, percent
from evenmatch.result.base import Span, grouped
from evenmatch.result.comparison import SystemRow
from evenmatch.result.rates import RateRow

_FRONTS_TITLE = "Accuracy against evenness"
_FRONTS_INTRODUCTION = (
    "Evenness alone is no reason to choose a system: one that accepts everyone treats all groups alike. So each "
    "error rate is set beside its Gini, and the short list is the Pareto front: the systems that no other "
    "beats on one count without losing on the other. Which step along it is worth taking depends on what each "
    "kind of error costs in use. The lists rest on estimates, so a near miss may be chance."
)
_DEGENERACY_LABELS = {
    "accepts_everyone": "accepts nearly everyone",
    "rejects_everyone": "rejects nearly everyone",
    "no_better_than_chance": "hardly better than chance",
}
_FEW_SYSTEMS = 3
"""With no more systems than this, a ranking is short, and only the leading ones get a plot and a short list."""
_MOST_VARIABLES_PLOTTED = 4
_MOST_GROUPS = 48
_GROUPS_ACROSS_A_TABLE = 8
_GROUPS_ACROSS_A_TABLE_WITH_INTERVALS = 4
_MOST_UNFOLDED_RATE_ROWS = 12
_SYSTEM_COLUMNS: list[Column | str] = [*number_columns("Overall", "Gini"), "Worst group", Column("Its rate", "number")]
"""The columns that `_system_cells` fills."""

_RankingsByMetric = Mapping[str, Sequence[SystemRow]]
"""Each metric's systems by one variable, from the most accurate on."""


def comparison_sections(view: View) -> list[Section]:
    """Return the sections that compare systems.

    In the report of an evaluation they are subsections of one section. A result of the kind "comparison", which sets
    earlier results side by side, has them as its main sections.
    """
    results = view.results
    sections = []
    if results.system_differences:  # These are tests between two systems that faced the same people.
        sections.append(paired_section(view))
    is_comparison = results.provenance.kind == "comparison"
    if results.systems and is_comparison:
        warnings = [Notice(warning) for warning in degenerate_warnings(view)]
        blocks: list[Block] = [Text(_FRONTS_INTRODUCTION), *warnings, *_leading_blocks(view), *_detail_blocks(view)]
        sections.append(Section(_FRONTS_TITLE, blocks, topics=[topic("comparison")]))
    if is_comparison:
        return [*sections, Section("Rates by group", list(_rate_blocks(view, results.rates)))]
    if not sections and not results.systems:
        return []

    # An evaluation has the systems' rates side by side among its results. Here the sentences name the short lists.
    blocks = [Bullets(which_system(view))]
    if results.systems:
        blocks.append(Text(SHORT_LIST_MEANING, "aside"))
        fronts: list[Block] = [Text(_FRONTS_INTRODUCTION), *_leading_blocks(view)]
        if _has_few_systems(view):
            blocks.append(Fold(_FRONTS_TITLE, [*fronts, *_undrawn_remark(_other_variables(view))]))
        else:
            sections.append(Section(_FRONTS_TITLE, [*fronts, *_detail_blocks(view)]))
    return [Section("Systems compared", [*blocks, *sections], topics=[topic("comparison")])]


def leading_front(view: View) -> Section:
    """Return a section with only the leading plots and short lists, for the four-page brief."""
    return Section(_FRONTS_TITLE, _leading_blocks(view))


# Accuracy against evenness


def _leading_rankings(view: View) -> _RankingsByMetric:
    """Return each main error rate's ranking by its headline variable, or each metric's if there is no main one."""
    comparison = view.findings.systems
    metrics = main_metrics_first(comparison.headline_variables)
    main_metrics = [metric for metric in metrics if metric in MAIN_METRICS]
    return {
        metric: comparison.rankings[comparison.headline_variables[metric]][metric] for metric in main_metrics or metrics
    }


def _has_few_systems(view: View) -> bool:
    """Return whether no metric ranks more than a few systems. Those of 1:1 and of 1:N are never ranked together."""
    return all(len(ranking) <= _FEW_SYSTEMS for ranking in _leading_rankings(view).values())


def _leading_blocks(view: View) -> list[Block]:
    """Return the plots and the short lists of the leading rankings."""
    rankings = _leading_rankings(view)
    if not rankings:
        return []
    return [*_front_figure(view, rankings), _short_lists_table(view, rankings)]


def _other_variables(view: View) -> dict[str, _RankingsByMetric]:
    """Return the rankings that are not leading ones, by variable."""
    headlines = view.findings.systems.headline_variables
    others: dict[str, _RankingsByMetric] = {}
    for variable in view.findings.systems.rankings:
        rankings = _rankings_to_show(view, variable)
        not_leading = {metric: ranking for metric, ranking in rankings.items() if headlines.get(metric) != variable}
        if not_leading:
            others[variable] = not_leading
    return others


def _detail_blocks(view: View) -> list[Block]:
    """Return a fold with the tables of every system, on the front or off it.

    With more than a few systems it also has the other short lists, and the first of their plots.
    """
    details: list[Block] = []
    undrawn = []
    for position, (variable, rankings) in enumerate(_other_variables(view).items(), 1):
        if _has_few_systems(view) or position >= _MOST_VARIABLES_PLOTTED:
            undrawn.append(variable)
        else:
            details.extend(_front_figure(view, rankings))
        if not _has_few_systems(view):
            details.append(_short_lists_table(view, rankings))
    for variable in view.findings.systems.rankings:
        details.append(_every_system_table(view, variable, _rankings_to_show(view, variable)))
    return [Fold("Every system, on the front or off it", details), *_undrawn_remark(undrawn)]


def _undrawn_remark(variables: Collection[str]) -> list[Text]:
    """Return a remark that names the variables by which some front is not drawn, or an empty list if there are none."""
    if not variables:
        return []
    names = listed(list(variables), joiner="or")
    remark = f"To save room, other fronts by {names} are not drawn. The table “systems” of results.json has all."
    return [Text(remark, "aside")]


def _variables_of(rankings: _RankingsByMetric) -> list[str]:
    return list(dict.fromkeys(ranking[0].variable for ranking in rankings.values()))


def _rankings_to_show(view: View, variable: str) -> _RankingsByMetric:
    """Return a variable's rankings in the main error rates, or in all of its metrics if it has none of those."""
    rankings = view.findings.systems.rankings[variable]
    main_rankings = {metric: ranking for metric, ranking in rankings.items() if metric in MAIN_METRICS}
    return main_rankings or rankings


def _on_the_front(ranking: Sequence[SystemRow]) -> list[SystemRow]:
    return [row for row in ranking if row.pareto]


def _counts_refusals(ranking: Sequence[SystemRow]) -> bool:
    """Return whether this is a ranking in FNMR whose figures count refused attempts as errors."""
    return any(row.metric == "fnmr" and row.ranked_by for row in ranking)


def _ranking_title(view: View, ranking: Sequence[SystemRow]) -> str:
    """Return the title of a ranking's rows in a table."""
    title = metric_entry(ranking[0].metric).title
    return title + refusals_clause(view.refusals.ranking_metric()) if _counts_refusals(ranking) else title


def _gini_span(row: SystemRow) -> Span:
    return Span(row.gini, row.gini_lower, row.gini_upper)


def _front_figure(view: View, rankings: _RankingsByMetric) -> Iterator[Figure]:
    """Yield a figure with a plot for each metric that has at least two systems to draw, if any metric has."""
    pictures = []
    has_numbers = False
    has_intervals = False
    for metric, ranking in rankings.items():
        rank_of = {row.system: rank for rank, row in enumerate(_on_the_front(ranking), 1)}
        points = [
            PlottedSystem(row.system, span_of(row), _gini_span(row), rank_of.get(row.system))
            for row in ranking
            if row.estimate is not None and row.gini is not None and not row.degenerate
        ]
        if len(points) < 2:
            continue
        entry = metric_entry(metric)
        short = f"{entry.short} with refusals" if _counts_refusals(ranking) else entry.short
        x_title = f"Overall {short}"
        variable = ranking[0].variable
        y_title = f"Gini of {short}" if len(_variables_of(rankings)) == 1 else f"Gini by {variable}"
        pictures.append(front_plot(points, entry.title, x_title, y_title, name=f"front {metric} {variable}"))
        if len(points) > MOST_NAMED_SYSTEMS:
            has_numbers = True
        elif any(row.lower is not None for row in ranking):
            has_intervals = True
    if not pictures:
        return

    caption = f"Accuracy against evenness by {listed(_variables_of(rankings))}. Down and to the left is better."
    if has_numbers:
        caption += " Numbers are those of the short list."
    if any(len(_on_the_front(ranking)) > MOST_NUMBERED_SYSTEMS for ranking in rankings.values()):
        caption += f" They stop at {MOST_NUMBERED_SYSTEMS}."
    if has_intervals:
        caption += f" Thin lines are each system’s own {view.confidence_label} intervals."
    yield Figure(caption, pictures)


def _system_cells(row: SystemRow) -> list[Cell]:
    """Return a system's overall rate, its Gini, its worst group, and that group's rate."""
    return [
        estimate_cell(row, percent),
        estimate_cell(_gini_span(row), fixed_decimals),
        row.worst_group or NO_VALUE,
        percent(row.worst_estimate),
    ]


def _short_lists_table(view: View, rankings: _RankingsByMetric) -> Table:
    """Return the table of each metric's short list, with what each step down the list gives up and gains.

    Each metric's rows come under its title. If every system's threshold was set for the same value of a metric, their
    rates hardly differ, and a note says that the list then turns on evenness.
    """
    # A step leads from one system on the front to the `next`, which is less accurate and more even by the Gini.
    step_to = {
        (step.metric, step.next): step
        for step in view.results.front_steps
        if step.metric in rankings and step.variable == rankings[step.metric][0].variable and step.measure == EVENNESS
    }
    variables = _variables_of(rankings)
    parts = []
    for metric, ranking in rankings.items():
        rows = [
            [str(rank), row.system, *_system_cells(row), *front_step_cells(step_to.get((metric, row.system)))]
            for rank, row in enumerate(_on_the_front(ranking), 1)
        ]
        by_variable = f", by {ranking[0].variable}" if len(variables) > 1 else ""
        parts.append((_ranking_title(view, ranking) + by_variable, rows))

    notes = list(_costs_of_evenness(view, rankings))
    if step_to:
        notes.append(ABOUT_FRONT_STEPS)
    for metric in rankings:
        if thresholds_share_a_target(view, metric):
            short = metric_entry(metric).short
            notes.append(f"The thresholds aim at one {short}, so that list turns mostly on the Gini.")
    step_columns = number_columns("More errors per 10,000", "Change in Gini")
    return Table(
        f"Short lists by {listed(variables)}, from the most accurate to the most even",
        [Column("No.", "number"), "System", *_SYSTEM_COLUMNS, *step_columns],
        banded(parts),
        notes=notes,
        name=f"short lists {' '.join(variables)}",
    )


def _costs_of_evenness(view: View, rankings: _RankingsByMetric) -> Iterator[str]:
    """Yield a note for each metric whose most even system needs a caveat, such as being worse for every group."""
    for metric, ranking in rankings.items():
        short_list = view.findings.systems.short_lists.get((ranking[0].variable, metric))
        if short_list and short_list.most_even:
            cost = cost_of_evenness(short_list)
            if cost:
                yield f"In {metric_entry(metric).short}, {short_list.most_even.system} is the most even. {cost}"


def _every_system_table(view: View, variable: str, rankings: _RankingsByMetric) -> Table:
    """Return the table of all systems, whether on the front or not, with the degenerate ones last."""
    # This measure is the highest group's rate over the geometric mean of all the groups' rates.
    max_over_geomean = {
        (row.system, row.metric): row
        for row in view.results.differentials
        if row.measure == "max_over_geomean" and row.variable == variable
    }
    has_undefined_summary = False
    parts = []
    systems_by_note: dict[tuple[str, str], list[str]] = {}
    for metric, ranking in rankings.items():
        rows = []
        for row in sorted(ranking, key=lambda row: row.degenerate is not None):
            summary = max_over_geomean.get((row.system, row.ranked_by or metric))
            has_undefined_summary |= summary is not None and summary.estimate is None
            summary_cell = estimate_cell(summary) if summary else NO_VALUE
            rows.append([row.system, _place_cell(row), *_system_cells(row), summary_cell])
            if row.note and not row.degenerate:
                systems_by_note.setdefault((metric_entry(metric).short, row.note), []).append(row.system)
        parts.append((_ranking_title(view, ranking), rows))

    notes = [f"{metric} of {listed(systems, most=30)}: {note}" for (metric, note), systems in systems_by_note.items()]
    if has_undefined_summary:
        notes.append("Max over geomean is undefined without errors, or where a rate is 0 and has no counts.")
    columns: list[Column | str] = ["System", "Place", *_SYSTEM_COLUMNS, Column("Max over geomean", "number")]
    return Table(f"Every system by {variable}", columns, banded(parts), notes)


def _place_cell(row: SystemRow) -> Cell:
    """Return whether a system is on the front, or why it could not be. The cell of any other system is empty."""
    if row.degenerate:
        return Mark(_DEGENERACY_LABELS[row.degenerate], "bad")
    if row.pareto:
        return Mark("on the front", "good")
    if row.gini is None:
        return Mark("not ranked", "quiet")
    return ""


# Rates by group


def _rate_blocks(view: View, rates: Sequence[RateRow]) -> Iterator[Block]:
    """Yield an introduction, and tables of those `rates` that are of a group, with a row for each system."""
    group_rates = [row for row in rates if row.variable is not None and row.group is not None]
    if not group_rates:
        return
    introduction = "The figures that were compared."
    if any(row.lower is not None for row in group_rates):
        introduction += f" Under a rate is its {view.confidence_label} interval."
    yield Text(f"{introduction} The results file also holds each difference and ratio.")
    for rows in grouped(group_rates, lambda row: (row.variable, row.metric)).values():
        yield from _rate_tables(rows)


def _rate_tables(rates: Sequence[RateRow]) -> Sequence[Block]:
    """Return the tables of one metric by one variable. The groups are columns, so many groups take several tables.

    If the tables have many rows between them, they are folded away.
    """
    all_groups = list(dict.fromkeys(row.group or "" for row in rates))
    groups = all_groups[:_MOST_GROUPS]
    caption = f"{metric_entry(rates[0].metric).title} by {rates[0].variable}"
    if len(groups) < len(all_groups):
        caption += f": the first {len(groups)} of {len(all_groups):,} groups; results.json has all"

    cells_by_system: dict[str, dict[str | None, Cell]] = {}
    for row in rates:
        # A withheld group enters no comparison, for instance because it has too few people.
        cell = Stacked(percent(row.estimate), "not compared") if row.withheld else estimate_cell(row, percent)
        cells_by_system.setdefault(row.system, {})[row.group] = cell

    has_intervals = any(row.lower is not None for row in rates)
    groups_across = _GROUPS_ACROSS_A_TABLE_WITH_INTERVALS if has_intervals else _GROUPS_ACROSS_A_TABLE
    tables = []
    for start in range(0, len(groups), groups_across):
        table_groups = groups[start : start + groups_across]
        rows = []
        for system, cells in cells_by_system.items():
            rows.append([system, *(cells.get(group, NO_VALUE) for group in table_groups)])
        tables.append(Table(caption, ["System", *number_columns(*table_groups)], rows))

    if len(cells_by_system) * len(tables) > _MOST_UNFOLDED_RATE_ROWS:
        return [Fold(caption, tables)]
    return tables
