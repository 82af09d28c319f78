"""Which systems are short-listed, and what must be said in the same breath."""

from collections import Counter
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


class Outdone(NamedTuple):
    """A system serves no group better than another does, by the estimates of the groups that both have."""

    by: str
    strictly: bool
    """It serves every group worse."""


def outdone(view: View, outcome: Outcome, variable: str, rivals: Iterable[str]) -> Outdone | None:
    own, found = view.groups(outcome, variable), []
    for rival in rivals:
        theirs = view.groups(Outcome(rival, outcome.metric), variable)
        pairs = [(one, theirs[group]) for group, one in own.items() if group in theirs]
        gaps = [(a.estimate or 0) - (b.estimate or 0) for a, b in pairs if not a.withheld and not b.withheld]
        if gaps and min(gaps) >= 0 and max(gaps) > 0:
            found.append(Outdone(rival, min(gaps) > 0))
    return max(found, key=lambda one: one.strictly, default=None)


@dataclass(frozen=True)
class ShortList:
    metric: str
    variable: str
    entrants: int
    front: Sequence[SystemRow]
    """From the most accurate on."""
    most_even: SystemRow | None
    """Where that is another system than the most accurate."""
    outdone: Outdone | None
    """Of the most even system."""
    evenness: SystemDifferenceRow | None
    """The paired test of the most even against the most accurate, if there is one."""


def short_list(view: View, rows: Sequence[SystemRow]) -> ShortList | None:
    """Of one metric and variable, whose rows run from the most accurate system on."""
    front = [row for row in rows if row.pareto]
    if len(rows) < 2 or not front:
        return None
    metric, variable = front[0].metric, front[0].variable
    even = min((row for row in front if row.gini is not None), key=lambda row: row.gini or 0, default=front[0])
    if (even.estimate, even.gini) == (front[0].estimate, front[0].gini):
        return ShortList(metric, variable, len(rows), front, None, None, None)
    better = outdone(view, Outcome(even.system, metric), variable, (row.system for row in rows if not row.degenerate))
    key = metric, variable, "gini_difference", {even.system, front[0].system}
    tests = (
        r for r in view.results.system_differences if (r.metric, r.variable, r.measure, {r.system, r.versus}) == key
    )
    return ShortList(metric, variable, len(rows), front, even, better, next(tests, None))


def short_lists(view: View) -> Iterator[ShortList]:
    tables, headlines = fronts(view.results), headline_variables(view)
    for metric in MAIN_METRICS:
        if metric in headlines and (found := short_list(view, tables[headlines[metric]][metric])):
            yield found


def unranked(view: View) -> dict[Reason, list[str]]:
    """The systems that a short list lacks, by the reason. Degenerate ones are flagged apart."""
    headlines = headline_variables(view)
    found: dict[Reason, dict[str, None]] = {}
    for (metric, variable), rows in grouped(view.results.systems, lambda row: (row.metric, row.variable)).items():
        if metric not in MAIN_METRICS or headlines.get(metric, variable) != variable:
            continue
        groups = {row.system: view.groups(Outcome(row.system, metric), variable) for row in rows}
        ranked = [row.system for row in rows if row.gini is not None or row.pareto]
        seen = Counter(
            group
            for name in ranked or groups
            for group in groups[name]
            if not ranked or not groups[name][group].withheld
        )
        needed = [group for group, times in seen.items() if times >= len(ranked)]
        for row in rows:
            if row.gini is not None or row.pareto or row.degenerate:
                continue
            own, overall = groups[row.system], view.overall(Outcome(row.system, metric))
            if overall is not None and overall.trials == 0 and not ranked:
                continue  # No system has a list to be missing from.
            lacking = [own[group].reason if group in own else "not_measured" for group in needed]
            reason = row.reason or next((one for one in lacking if one and one != "missing_value"), None)
            found.setdefault(reason or "too_few_groups", {})[row.system] = None
    return {reason: list(systems) for reason, systems in found.items()}
