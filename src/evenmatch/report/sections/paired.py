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
    Fold,
    Mark,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import estimate_cell, fixed_decimals
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, bare_percent, p_value
from evenmatch.result.base import grouped
from evenmatch.result.comparison import SystemDifferenceRow

_ComparisonKey = tuple[str | None, ...]
"""The two systems, the variable, the group and the metric. A difference and its ratio have the same key."""


def thresholds_share_a_target(view: View, metric: str) -> bool:
    """Return whether every system's threshold was chosen to give one and the same value of this rate."""
    targets = {row.target for row in view.results.thresholds if row.metric == metric}
    return len(targets) == 1 and None not in targets  # A threshold that the plan fixes has the target None.


def main_headline_variables(view: View) -> set[str]:
    """Return the headline variables of the main error rates."""
    headlines = view.findings.systems.headline_variables
    return {variable for metric, variable in headlines.items() if metric in MAIN_METRICS}


def paired_section(view: View) -> Section:
    """Return the section with the paired comparisons. Those of the minor rates and variables are folded away."""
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
    group_rates = _groups_table([row for row in differences if row.variable is not None], ratios)
    main_evenness, other_evenness = _evenness_tables(view)
    blocks: list[Block] = [
        Text(introduction),
        folded_if_long(main_rates),
        folded_if_long(group_rates),
        folded_if_long(main_evenness),
        Fold("System against system, in detail", [other_rates, other_evenness]),
    ]
    return Section("Is one system really better?", blocks)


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
    main = []
    others = []
    for row in differences:
        # If the thresholds were set to make a rate equal, it goes in the second table unless the systems still differ.
        is_equal_by_design = row.metric in equalised_metrics and not row.better
        is_main = row.metric in (*MAIN_METRICS, "frr", "gfrr", ranking_metric)
        if is_main and not is_equal_by_design:
            main.append(row)
        else:
            others.append(row)
    notes = [
        f"The thresholds were set to give the systems one {metric_entry(metric).short}." for metric in equalised_metrics
    ]
    return (
        _rates_table("Overall error rates, system against system", main, ratios, notes),
        _rates_table("Other overall rates, system against system", others, ratios),
    )


def _groups_table(
    differences: Sequence[SystemDifferenceRow], ratios: Mapping[_ComparisonKey, SystemDifferenceRow]
) -> Table:
    """Return the table of the groups for which one system has significantly fewer errors. A note counts the rest."""
    decided = [row for row in differences if row.better]
    undecided_count = sum(row.better is None for row in differences)
    note = (
        f"In {undecided_count:,} of {len(differences):,} comparisons neither is shown to be better. "
        "The results file has them all."
    )
    return _rates_table("Groups in which one system has fewer errors", decided, ratios, [note])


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
            rows.append(
                [row.system, row.versus, group, estimate_cell(row, bare_percent), ratio_cell, *_test_cells(row)]
            )
        parts.append((metric_entry(metric).title, rows))
    numeric_columns = number_columns("Difference, in points", "Ratio", "Adjusted p")
    return Table(caption, ["First", "Second", "Group", *numeric_columns, "Fewer errors"], banded(parts), notes)


def _evenness_tables(view: View) -> tuple[Table, Table]:
    """Return the table of the main error rates' Ginis by the headline variables, and the table of the others.

    A rate that is not a main one is listed only where one system is shown to be more even.
    """
    headlines = main_headline_variables(view)
    main = []
    others = []
    for row in _comparisons(view, "gini_difference"):
        if row.metric in MAIN_METRICS and row.variable in headlines:
            main.append(row)
        elif row.metric in MAIN_METRICS or row.better:
            others.append(row)
    return (
        _gini_table("Evenness, system against system", main),
        _gini_table("Other evenness, system against system", others),
    )


def _gini_table(caption: str, differences: Sequence[SystemDifferenceRow]) -> Table:
    """Return a table of these differences between two systems' Ginis, each with its verdict."""
    parts = []
    for metric, metric_differences in grouped(differences, lambda row: row.metric).items():
        rows = [
            [row.system, row.versus, row.variable or "", estimate_cell(row, fixed_decimals), *_test_cells(row)]
            for row in metric_differences
        ]
        parts.append((metric_entry(metric).title, rows))
    numeric_columns = number_columns("Difference in Gini", "Adjusted p")
    return Table(caption, ["First", "Second", "Variable", *numeric_columns, "More even"], banded(parts))


def _test_cells(row: SystemDifferenceRow) -> list[Cell]:
    """Return a comparison's adjusted p-value, and its verdict: the name of the better system, if one is."""
    if row.better:
        verdict = Mark(row.better, "good")
    elif is_unconfirmed(row):
        verdict = Mark("not confirmed", "unsure")
    else:
        verdict = Mark("not shown", "quiet")
    return [p_value(row.p_adjusted), verdict]
