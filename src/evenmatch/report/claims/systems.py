"""Which systems are short-listed, and what must be said in the same breath."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenmatch.catalogue.measures import EVENNESS
from evenmatch.catalogue.metrics import METRICS, metric_order
from evenmatch.catalogue.reasons import Reason
from evenmatch.report.view import Outcome, View, grouped
from evenmatch.result.comparison import SystemDifferenceRow, SystemRow
from evenmatch.result.results import Results

MAIN_METRICS = tuple(key for key, entry in METRICS.items() if entry.error)


def fronts(results: Results) -> dict[str, dict[str, list[SystemRow]]]:
    """By variable and metric, the systems from the most accurate on."""
    rows = sorted(
        results.systems,
        key=lambda row: (metric_order(row.metric), row.estimate is None, row.estimate or 0, row.gini or 0, row.system),
    )
    by_variable = grouped(rows, lambda row: row.variable)
    order = dict.fromkeys(row.variable for row in results.systems)
    return {variable: grouped(by_variable[variable], lambda row: row.metric) for variable in order}


def headline_variables(view: View) -> dict[str, str]:
    """By metric, the variable with the widest significant gap, or else the finest: another could hide a group."""
    rows = (row for row in view.results.systems if row.gini is not None or row.pareto)
    headlines = {}
    for metric, placed in grouped(rows, lambda row: row.metric).items():

        def rank(own: Sequence[SystemRow]) -> tuple[float, ...]:
            keys = [(Outcome(row.system, row.metric), row.variable) for row in own]
            gaps = [gap.estimate or 0 for key in keys for gap in view.gaps(*key, EVENNESS) if gap.significant]
            return len(own), max(gaps, default=0), max(len(view.groups(*key)) for key in keys)

        headlines[metric] = max(grouped(placed, lambda row: row.variable).values(), key=rank)[0].variable
    return headlines


def short_list(view, rows):  # moved
    return view.findings.systems.short_lists.get((rows[0].variable, rows[0].metric))
