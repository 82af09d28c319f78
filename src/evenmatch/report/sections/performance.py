"""The main results: each metric by group with its differentials (7.4.2).

The rates of whole transactions, which are visits with all their attempts, are laid out in the same way in a section of
their own. So are the rates of exceptions (7.6), which are cases in which a person could not use the system in the
ordinary way, such as being referred to an operator.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *block* is a piece of a document, such as a paragraph or a table. An empty block is not printed.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- The *main* error rates are FMR, FNMR, FPIR and FNIR. Only their catalogue entries have an `error_type`.
- In a study of very many systems, only the first ones are *tabled* (get tables), and only a few are *drawn* (get
  charts).
"""

from collections.abc import Callable, Iterable, Iterator

from evenmatch.catalogue.metrics import is_exception, metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_duration, is_percentile, is_score
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import (
    Block,
    Facts,
    Fold,
    Notice,
    Prose,
    Section,
    Text,
    folded,
    folded_if_long,
)
from evenmatch.report.sections import metric_tables
from evenmatch.report.sections.detectable import detectable_section
from evenmatch.report.sections.forests import forest_figure
from evenmatch.report.sections.layout import per_system_blocks
from evenmatch.report.sections.pairings import false_alert_blocks, false_match_blocks
from evenmatch.report.sections.ranks import rank_blocks
from evenmatch.report.sections.regression import regression_section
from evenmatch.report.sections.selection import MOST_SYSTEMS_TABLED, drawn_systems, has_many_systems
from evenmatch.report.sections.species import species_table
from evenmatch.report.sections.thresholds import thresholds_section
from evenmatch.report.sections.transactions import funnel_section, overview_blocks
from evenmatch.report.sentences.study import gallery_sentence
from evenmatch.report.view import View
from evenmatch.report.wording import systems_named

_ABOUT_INTERVALS = (
    "Each result has two intervals. The first counts people, because one person’s trials tend to fail together, and "
    "every verdict rests on it. The trial-level one is the standard’s (6.10.1), which takes trials as independent. In "
    "a plot, an arrowhead marks an interval that runs on. A difference of rates is in percentage points (pp)."
)
_ABOUT_SUMMARIES = (
    "Max over geomean is 1 and the Gini 0 when all groups are equal. Chance alone lifts both, so what equal groups "
    "would show stands beside them. “Planned effect” says whether a gap is within the size that the plan says "
    "matters, or exceeds it. Max over geomean sets the worst group against a mean, so it can be within that size "
    "when a pair of groups is not."
)
_FURTHER_BLOCKS_BY_TRIAL_KIND = {
    "non_mated": false_match_blocks,
    "non_mated_search": false_alert_blocks,
    "mated_search": rank_blocks,
}
"""What follows the tables of a main error rate, by the kind of trials that it is counted on."""


def performance_section(view: View) -> Section:
    """Return the section of the main results.

    It has the thresholds and then, for each system, each rate and duration by group. It ends with the smallest gaps
    that the study could have detected, and any regressions.
    """

    def blocks_of(system: str) -> Iterator[Block]:
        for system_metric in _reported_metrics(view, system):
            entry = metric_entry(system_metric.metric)
            if not is_exception(entry.key) and not entry.of_whole_transactions:
                yield _metric_section(view, system_metric)

    blocks: list[Block] = [
        Text(_ABOUT_INTERVALS),
        Text(_ABOUT_SUMMARIES),
        thresholds_section(view),
        *_for_tabled_systems(view, blocks_of),
        detectable_section(view),
        regression_section(view),
    ]
    return Section("Differential performance", blocks, clause="7.4.2")


def transactions_section(view: View) -> Section:
    """Return the section with an overview, each rate of whole transactions by group, and where people were lost."""

    def blocks_of(system: str) -> Iterator[Block]:
        for system_metric in _reported_metrics(view, system):
            if metric_entry(system_metric.metric).of_whole_transactions:
                yield _metric_section(view, system_metric)
        if view.rows(view.results.funnel, system):
            yield funnel_section(view, system)

    return Section("Transactions", [*overview_blocks(view), *_for_tabled_systems(view, blocks_of)], clause="7.4.2")


def exceptions_section(view: View) -> Section:
    """Return the section with the rates of exceptions by group, after the plan's procedures for handling them."""

    def blocks_of(system: str) -> Iterator[Block]:
        for system_metric in _reported_metrics(view, system):
            if is_exception(system_metric.metric):
                yield _metric_section(view, system_metric)

    blocks = _for_tabled_systems(view, blocks_of)
    procedures = view.plan.application.exception_procedures if view.plan else None
    if blocks and is_stated(procedures):
        blocks.insert(0, Facts([("Procedures", Prose(procedures))]))
    return Section("Exception handling", blocks, clause="7.6")


def _for_tabled_systems(view: View, blocks_of: Callable[[str], Iterable[Block]]) -> list[Block]:
    """Return the blocks of each system that gets tables, after a remark if only some of the systems get charts."""
    blocks = per_system_blocks(view, view.systems[:MOST_SYSTEMS_TABLED], blocks_of)
    drawn = drawn_systems(view)
    if blocks and drawn != view.systems:
        blocks.insert(0, Text(f"To save room, only {systems_named(drawn)} have figures.", "aside"))
    return blocks


def _reported_metrics(view: View, system: str) -> Iterator[SystemMetric]:
    """Yield a system's metrics that get a subsection, which leaves out those without any trials.

    A duration's percentiles are shown with its mean, and scores have a section of their own.
    """
    for system_metric in view.system_metrics_by_system[system]:
        if is_score(system_metric.metric) or is_percentile(system_metric.metric):
            continue
        overall = view.overall(system_metric)
        if overall is None or overall.trials != 0:
            yield system_metric


def _metric_section(view: View, system_metric: SystemMetric) -> Section:
    """Return the subsection of one metric of one system: its forest plots and its tables.

    A metric of 1:N searches starts with a note on the gallery, and one of attacks with each species' rate. For a system
    that gets charts, FMR and FPIR end with heat maps of who is mistaken for whom, and FNIR with the misses by rank.
    """
    system, metric = system_metric
    entry = metric_entry(metric)
    has_charts = system in drawn_systems(view)

    blocks: list[Block] = [folded_if_long(species_table(view, system_metric))]
    if entry.is_of_searches:
        about_the_gallery = gallery_sentence(view, system)
        if about_the_gallery:
            blocks.append(Notice(about_the_gallery, "note"))
    if has_charts:
        blocks.append(forest_figure(view, system_metric))
    blocks += _table_blocks(view, system_metric)
    if has_charts and entry.error_type is not None and entry.trial_kind in _FURTHER_BLOCKS_BY_TRIAL_KIND:
        blocks += _FURTHER_BLOCKS_BY_TRIAL_KIND[entry.trial_kind](view, system_metric)

    title = entry.title
    if view.is_exploratory(metric):
        title += ", exploratory"
    return Section(title, blocks)


def _table_blocks(view: View, system_metric: SystemMetric) -> list[Block]:
    """Return a metric's tables: of the groups, of summaries such as the Gini, of zero rules, and of pairs of groups.

    A *zero rule* gives a group without errors a small rate, so that the geometric mean of the rates is not 0. Its table
    shows the highest rate over that mean under each such rule.

    With many systems all are folded away. Otherwise the groups' table is open unless it is long, and for a main error
    rate so are the summaries and the pairs. A duration also gets a folded table of its percentiles.
    """
    entry = metric_entry(system_metric.metric)
    if is_duration(system_metric.metric):
        groups = metric_tables.means_table(view, system_metric)
    else:
        groups = metric_tables.rates_table(view, system_metric)
    summaries = metric_tables.summaries_table(view, system_metric)
    zero_rules = metric_tables.zero_rules_table(view, system_metric)
    pairs = metric_tables.pairs_table(view, system_metric)

    blocks: list[Block]
    if has_many_systems(view):
        blocks = [Fold(f"{entry.title}: counts, summaries and pairs", [groups, summaries, zero_rules, pairs])]
    elif entry.error_type is not None:
        blocks = [
            folded_if_long(groups),
            folded_if_long(summaries, longest=20),
            folded(zero_rules),
            folded_if_long(pairs, longest=12),
        ]
    else:
        blocks = [folded_if_long(groups), Fold(f"{entry.title}: summaries and pairs", [summaries, zero_rules, pairs])]
    if is_duration(system_metric.metric):
        percentiles = metric_tables.percentiles_table(view, system_metric)
        blocks.append(Fold(f"{entry.title}: pairs by percentile", [percentiles]))
    return blocks
