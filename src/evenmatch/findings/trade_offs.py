"""What a buyer gives up by choosing one system over another.

A system's *shortfall* is an overall rate that is higher than a rival's. A system is *more even* if its errors fall more
equally on the groups. It can be so by serving everyone badly, so evenness is always given with any shortfall.

A *paired test* compares two systems on the same people, and names no winner that may owe its lead to refusing. A result
without such tests, as a public edition is, has only its estimates to go by.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenmatch.catalogue.measures import SAME_OPERATING_POINT
from evenmatch.catalogue.metrics import is_exception, metric_order
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.findings.systems import MAIN_METRICS, BetterRival, SystemComparison, loser
from evenmatch.result.base import grouped
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.result.values import Value

_COMPARED_BY_ESTIMATES = (*MAIN_METRICS, "fter", "iapar")
"""The rates that mean the same for every system, whichever stages its inputs cover."""


class Shortfall(NamedTuple):
    """A system's overall rate beside a rival's lower one."""

    system: str
    rival: str
    metric: str
    rate: float
    rival_rate: float
    is_shown: bool
    """Whether a paired test shows it. If none does, it rests on the estimates alone."""

    @property
    def ratio(self) -> float:
        """How many times the rival's rate it is, which is infinite if the rival made no error."""
        return self.rate / self.rival_rate if self.rival_rate else float("inf")


class MoreEven(NamedTuple):
    """A system whose errors fall more evenly on the groups of a variable than a rival's do."""

    system: str
    rival: str
    metric: str
    variable: str
    is_shown: bool
    cost: Shortfall | None
    """Its shortfall against that rival in the same rate, if it has one."""
    better_rival: BetterRival | None
    """A system that nonetheless serves every group at least as well."""


@dataclass(frozen=True)
class TradeOffs:
    """The few differences between systems that a buyer should weigh first."""

    more_even: Sequence[MoreEven]
    """At most one for each rate. Those that have a cost come first."""
    shortfalls: Sequence[Shortfall]
    """Each vendor's widest shortfall, from the widest down, for the vendors whose evenness is not given with a cost."""
    reversals: Sequence[SystemDifferenceRow]
    """The groups that a system serves significantly worse than a rival does, although it is better overall."""
    is_tested: bool
    """Whether the result has paired tests."""
    unlike_strictness: bool
    """Whether the systems differ so much in false positives that their other errors are not like for like."""


def find_trade_offs(index: ResultIndex, comparison: SystemComparison) -> TradeOffs:
    """Return the trade-offs between a result's systems. With one system there are none."""
    is_tested = bool(comparison.paired)
    if is_tested:
        shortfalls = _shown_shortfalls(index, comparison)
        more_even = _shown_more_even(index, comparison, shortfalls)
    else:
        shortfalls = _estimated_shortfalls(index, comparison)
        more_even = _seemingly_more_even(index, comparison)
    more_even.sort(key=lambda even: even.cost is None)

    costs = [even.cost for even in more_even if even.cost]
    told = {index.results.vendor_of(cost.system) for cost in costs}
    # The outcomes that the plan names come first, and then the widest.
    ranked = sorted(shortfalls, key=lambda shortfall: (index.is_exploratory(shortfall.metric), -shortfall.ratio))
    by_vendor = grouped(ranked, lambda shortfall: index.results.vendor_of(shortfall.system))
    return TradeOffs(
        more_even=more_even,
        shortfalls=[of_vendor[0] for vendor, of_vendor in by_vendor.items() if vendor not in told],
        reversals=[win for paired in comparison.paired if paired.more_accurate for win in paired.group_wins],
        is_tested=is_tested,
        unlike_strictness=_has_unlike_strictness(index),
    )


def _shortfall(index: ResultIndex, system: str, rival: str, metric: str, is_shown: bool) -> Shortfall | None:
    """Return a system's shortfall against a rival, or None unless both have the rate and the system's is higher."""
    own, theirs = (_overall_rate(index, name, metric) for name in (system, rival))
    if own is None or theirs is None or own <= theirs:
        return None
    return Shortfall(system, rival, metric, own, theirs, is_shown)


def _overall(index: ResultIndex, system: str, metric: str) -> Value | None:
    """Return everyone's value, under whichever name the system's figures of this metric are stored."""
    return index.overall(SystemMetric(system, index.refusals.source_of(system, metric)))


def _overall_rate(index: ResultIndex, system: str, metric: str) -> float | None:
    """Return everyone's rate, or None if the system has none."""
    overall = _overall(index, system, metric)
    return overall.estimate if overall else None


def _shown_shortfalls(index: ResultIndex, comparison: SystemComparison) -> list[Shortfall]:
    """Return every shortfall in an error rate that a paired test shows."""
    shortfalls = []
    for test in index.results.system_differences:
        is_overall_error = test.variable is None and is_rate(test.metric) and not is_exception(test.metric)
        if is_overall_error and test.measure == "difference" and test.better not in (None, *comparison.degenerate):
            shortfalls.append(_shortfall(index, loser(test), test.better or "", test.metric, is_shown=True))
    return [shortfall for shortfall in shortfalls if shortfall]


def _shown_more_even(
    index: ResultIndex, comparison: SystemComparison, shortfalls: Sequence[Shortfall]
) -> list[MoreEven]:
    """Return, for each rate, the system that paired tests show to be more even than most others."""
    shown = {(shortfall.system, shortfall.rival, shortfall.metric): shortfall for shortfall in shortfalls}
    found = []
    for paired in comparison.paired:
        if not paired.more_even or paired.evenness_variable is None:
            continue
        winner, metric = paired.more_even[0], paired.metric
        # It is set against the most accurate system that it beats, which is where evenness costs most.
        rival = min(winner.beaten, key=lambda name: _overall_rate(index, name, metric) or 0)
        cost = shown.get((winner.system, rival, metric))
        if cost is None and winner.better_rival:
            cost = _shortfall(index, winner.system, rival, metric, is_shown=False)
        found.append(MoreEven(winner.system, rival, metric, paired.evenness_variable, True, cost, winner.better_rival))
    return found


def _fair_metric(index: ResultIndex, metric: str) -> str:
    """Return the rate by which estimates of a metric are compared. For FNMR it counts the systems' refusals."""
    return index.refusals.ranking_metric() if metric == "fnmr" else metric


def _estimated_shortfalls(index: ResultIndex, comparison: SystemComparison) -> list[Shortfall]:
    """Return each system's shortfall against the system with the lowest estimate, where their intervals lie apart."""
    shortfalls = []
    for main_metric in _COMPARED_BY_ESTIMATES:
        metric = _fair_metric(index, main_metric)
        rates = {name: _overall_rate(index, name, metric) for name in index.systems}
        entrants = [name for name, rate in rates.items() if rate is not None and name not in comparison.degenerate]
        best = min(entrants, key=lambda name: rates[name] or 0, default="")
        apart = [name for name in entrants if _lie_apart(index, name, best, metric)]
        shortfalls += [_shortfall(index, name, best, metric, is_shown=False) for name in apart]
    return [shortfall for shortfall in shortfalls if shortfall]


def _lie_apart(index: ResultIndex, system: str, rival: str, metric: str) -> bool:
    """Return whether a system's interval lies wholly above a rival's, or either has no interval to say otherwise."""
    own, theirs = (_overall(index, name, metric) for name in (system, rival))
    if own is None or theirs is None or own.lower is None or theirs.upper is None:
        return True
    return own.lower > theirs.upper


def _seemingly_more_even(index: ResultIndex, comparison: SystemComparison) -> list[MoreEven]:
    """Return, for each main error rate, a system that looks more even than a more accurate one by the estimates.

    That is the most even system of a short list or, without one, one of `comparison.even_but_worse`.
    """
    candidates = []
    for short_list in comparison.headline_short_lists:
        if short_list.most_even:
            names = short_list.most_even.system, short_list.front[0].system
            candidates.append((*names, short_list.metric, short_list.variable, short_list.better_rival))
    for finding, better_rival in comparison.even_but_worse:
        system, metric = finding.system_metric
        if metric in MAIN_METRICS:
            candidates.append((system, better_rival.system, metric, finding.variable, better_rival))

    by_metric: dict[str, MoreEven] = {}
    for system, rival, metric, variable, better in candidates:
        cost = _shortfall(index, system, rival, _fair_metric(index, metric), is_shown=False)
        by_metric.setdefault(metric, MoreEven(system, rival, metric, variable, False, cost, better))
    return sorted(by_metric.values(), key=lambda even: metric_order(even.metric))


def _has_unlike_strictness(index: ResultIndex) -> bool:
    """Return whether the systems' overall rates of false positives lie far apart."""
    for metric in ("fmr", "fpir"):
        overall_rates = [_overall_rate(index, system, metric) for system in index.systems]
        rates = [rate for rate in overall_rates if rate is not None]
        if rates and max(rates) > SAME_OPERATING_POINT * min(rates):
            return True
    return False
