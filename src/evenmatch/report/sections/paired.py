"""Whether one system is really better than another, where both were tried on the same people.

Each row sets a first `system` against a second (`versus`), in an overall rate, in one group's rate, or in evenness (the
Gini). The intervals are paired: they allow for the same people being hard for both systems.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A metric's *headline variable* is the demographic variable that leads the comparison of the systems in that metric,
  usually the one with the highest significant Gini.
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- The *main* error rates are FMR, FNMR, FPIR and FNIR.
- A row's `better` names the system that is significantly lower, or is None. A row is *unconfirmed* if its interval
  excludes 0 and it still names no better system.
"""

from collections.abc import Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.systems import MAIN_METRICS, is_unconfirmed
from evenmatch.report.document import (
    Block,
    Cell,
    Column,
    Fold,
    Mark,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import estimate_cell, fixed_decimals
from evenmatch.report.sections.selection import left_out_note
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, bare_percent, p_value
from evenmatch.result.base import grouped
from evenmatch.result.comparison import SystemDifferenceRow

_MOST_GROUP_WINS = 24
_SYSTEMS_COLUMN = Column("First system, against the second")
_UNDECIDED = "comparisons, in which neither system is shown to be better"

_ComparisonKey = tuple[str | None, ...]
"""The two systems, the variable, the group and the metric. A difference and its ratio have the same key."""


def thresholds_share_a_target(view: View, metric: str) -> bool:
    """Return whether every system's threshold was chosen to give one and the same value of this rate."""
    targets = {row.target for row in view.results.thresholds if row.metric == metric}
    return len(targets) == 1 and None not in targets  # A threshold that the plan fixes has the target None.


def paired_section(view: View) -> Section:
    """Return the section with the paired comparisons. All but the main overall rates may be folded away."""
    introduction = (
        f"Each row is the first system less the second, with a paired {view.confidence_label} "
        "interval. It allows for people who are hard for both systems, so it can tell two systems apart even where "
        "their own intervals overlap. The verdict comes from the p-value, which is adjusted for the number of "
        "comparisons. “Not shown” does not mean that the systems are equal. “Not confirmed” marks a gap that "
        "stands out alone but may be chance among so many, that chance in setting the thresholds could explain, "
        "that does not hold once refused attempts are counted, or that favours a system which cannot tell people apart."
    )
    ratios = {_comparison_key(row): row for row in _comparisons(view, "ratio")}
    differences = _comparisons(view, "difference")
    main_rates, other_rates = _overall_tables(view, [row for row in differences if row.variable is None], ratios)
    group_rates = _groups_table(view, [row for row in differences if row.variable is not None], ratios)
    evenness = _evenness_table(view)
    blocks: list[Block] = [Text(introduction), folded_if_long(main_rates)]
    details: list[Block] = [other_rates]
    # A report that only compares systems has room for more, and has no other place for it.
    if view.results.provenance.kind == "comparison":
        blocks += [folded_if_long(group_rates), folded_if_long(evenness)]
    else:
        details += [group_rates, evenness]
    return Section("Is one system really better?", [*blocks, Fold("System against system, in detail", details)])


def _comparisons(view: View, measure: str) -> list[SystemDifferenceRow]:
    """Return the comparisons in one measure, ordered by variable and then by metric."""
    rows = [row for row in view.results.system_differences if row.measure == measure]
    rows.sort(key=lambda row: metric_order(row.metric))
    in_order = []
    for variable_rows in grouped(rows, lambda row: row.variable).values():
        in_order += variable_rows
    return in_order


def _comparison_key(row: SystemDifferenceRow) -> _ComparisonKey:
    return row.system, row.versus, row.variable, row.group, row.metric


def _overall_tables(
    view: View, differences: Sequence[SystemDifferenceRow], ratios: Mapping[_ComparisonKey, SystemDifferenceRow]
) -> tuple[Table, Table]:
    """Return the table of the main overall error rates and those that add refusals, and the table of the others."""
    equalised_metrics = [metric for metric in MAIN_METRICS if thresholds_share_a_target(view, metric)]
    ranking_metric = view.refusals.ranking_metric()  # FNMR with the refusals that all the systems can show.
    shortfalls = {shortfall.metric for shortfall in view.findings.trade_offs.shortfalls}  # The first page cites these.
    main = []
    others = []
    for row in differences:
        # If the thresholds were set to make a rate equal, it goes in the second table unless the systems still differ.
        is_equal_by_design = row.metric in equalised_metrics and not row.better
        is_main = row.metric in (*MAIN_METRICS, "frr", "gfrr", ranking_metric, *shortfalls)
        if is_main and not is_equal_by_design:
            main.append(row)
        elif row.better or is_equal_by_design or not view.is_exploratory(row.metric):
            others.append(row)
    left_out = left_out_note(len(differences) - len(main) - len(others), _UNDECIDED, "system_differences")
    notes = [
        f"The thresholds were set to give the systems one {metric_entry(metric).short}." for metric in equalised_metrics
    ]
    return (
        _rates_table("Overall error rates, system against system", main, ratios, notes),
        _rates_table("Other overall rates, system against system", others, ratios, left_out),
    )


def _groups_table(
    view: View, differences: Sequence[SystemDifferenceRow], ratios: Mapping[_ComparisonKey, SystemDifferenceRow]
) -> Table:
    """Return the table of the groups for which one system has significantly fewer errors. A note counts the rest.

    If there are many, those go first in which the winner is not the one that is better overall, since they tell most.
    """
    overall_winners = {
        (row.system, row.versus, row.metric): row.better for row in _comparisons(view, "difference") if not row.variable
    }

    def most_telling_first(row: SystemDifferenceRow) -> tuple[bool, ...]:
        repeats_overall = overall_winners.get((row.system, row.versus, row.metric)) == row.better
        is_on_first_page = row in view.findings.trade_offs.reversals
        is_intersection = view.results.is_intersection(row.variable or "")
        return not is_on_first_page, repeats_overall, row.metric not in MAIN_METRICS, is_intersection

    decided = [row for row in differences if row.better]
    kept = set(sorted(decided, key=most_telling_first)[:_MOST_GROUP_WINS])
    note = f"In {len(differences) - len(decided):,} of {len(differences):,} comparisons neither is shown to be better."
    if len(kept) < len(decided):
        note += (
            f" Of the others, {len(decided) - len(kept):,} are left out, first those that repeat the overall verdict."
        )
    notes = [f"{note} The table “system_differences” of results.json has all."]
    shown = [row for row in decided if row in kept]
    return _rates_table("Groups in which one system has fewer errors", shown, ratios, notes)


def _rates_table(
    caption: str,
    differences: Sequence[SystemDifferenceRow],
    ratios: Mapping[_ComparisonKey, SystemDifferenceRow],
    notes: Sequence[str] = (),
) -> Table:
    """Return a table of these differences between two systems' rates, each with its ratio and its verdict."""
    parts = []
    for metric, metric_differences in grouped(differences, lambda row: row.metric).items():
        rows = []
        for row in metric_differences:
            group = f"{row.group} ({row.variable})" if row.group else ""
            ratio = ratios.get(_comparison_key(row))
            ratio_cell = estimate_cell(ratio) if ratio else NO_VALUE
            figures = [estimate_cell(row, bare_percent), ratio_cell, p_value(row.p_adjusted)]
            rows.append([_systems_cell(row), _verdict_cell(row), group, *figures])
        parts.append((metric_entry(metric).title, rows))
    columns: list[Column | str] = [
        _SYSTEMS_COLUMN,
        "Fewer errors",
        "Group",
        *number_columns("Difference, in points", "Ratio", "Adjusted p"),
    ]
    topics = list(dict.fromkeys(topic("group_wins" if row.group else "comparison", row.metric) for row in differences))
    return Table(caption, columns, banded(parts), notes, topics=topics)


def _evenness_table(view: View) -> Table:
    """Return the table of the differences between two systems' Ginis.

    It has each main error rate by its headline variable, and whatever else shows one system to be more even.
    """
    headlines = view.findings.systems.headline_variables
    differences = _comparisons(view, "gini_difference")
    shown = [
        row
        for row in differences
        if row.better or (row.metric in MAIN_METRICS and row.variable == headlines.get(row.metric))
    ]
    parts = []
    for metric, metric_differences in grouped(shown, lambda row: row.metric).items():
        rows = [
            [
                _systems_cell(row),
                _verdict_cell(row),
                row.variable or "",
                estimate_cell(row, fixed_decimals),
                p_value(row.p_adjusted),
            ]
            for row in metric_differences
        ]
        parts.append((metric_entry(metric).title, rows))
    columns: list[Column | str] = [
        _SYSTEMS_COLUMN,
        "More even",
        "Variable",
        *number_columns("Difference in Gini", "Adjusted p"),
    ]
    notes = left_out_note(len(differences) - len(shown), _UNDECIDED, "system_differences")
    topics = [topic("evenness", row.metric, row.better, row.variable) for row in shown if row.better]
    return Table("Evenness, system against system", columns, banded(parts), notes, topics=topics)


def _systems_cell(row: SystemDifferenceRow) -> Cell:
    return Stacked(row.system, f"against {row.versus}")


def _verdict_cell(row: SystemDifferenceRow) -> Cell:
    """Return a comparison's verdict: the name of the better system, if one is."""
    if row.better:
        return Mark(row.better, "good")
    return Mark("not confirmed", "unsure") if is_unconfirmed(row) else Mark("not shown", "quiet")
