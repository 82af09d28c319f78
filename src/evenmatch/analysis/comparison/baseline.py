"""Each system's rate over that of a *baseline* system, for the criteria that limit `ratio_to_system`.

The intervals allow for both systems having faced the same people (`stats.paired`). People whom only one system tried
add no correlation, so systems with different people get the interval of independent rates.

A rate of false negatives leaves out the attempts that gave no score, so a system can lower it by refusing hard samples.
Its *guards* are the same rate with such attempts counted as errors. Each row therefore also has the ratio of the
guards, on which a pass must hold, and a lenient lower limit, on which a failure must hold.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch._sorting import distinct
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.pairing import FalseMatchList, GroupedSystem, paired_rates
from evenmatch.analysis.rates import uses_published_interval
from evenmatch.analysis.study import Measurements
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite
from evenmatch.result.comparison import SystemRatioRow
from evenmatch.result.refusals import COMPARED_AT_SAME_STAGES, Refusals
from evenmatch.stats.paired import PairedRates

_SHARED_IN_ONE_LIST = 0.8
"""Two systems were given one list of trials if both have at least this share of the shorter list."""


class _BothRates(NamedTuple):
    """One rate of a system, and the same rate of its baseline."""

    system: Metric
    baseline: Metric
    fills_in: bool = False
    """Whether the trials that only one of the two has count as errors of the other."""


def baseline_rows(plan: Plan, refusals: Refusals, systems: Sequence[Measurements]) -> Iterator[SystemRatioRow]:
    """Yield the ratios that the plan's criteria limit. Two systems that did not measure a rate alike get none."""
    metrics = {system.system: {metric.name: metric for metric in system.metrics} for system in systems}
    limited = dict.fromkeys((each.metric, each.versus_system) for each in plan.criteria if each.versus_system)
    for name, baseline in limited:
        for system in metrics:
            if system == baseline or name not in metrics[system] or name not in metrics[baseline]:
                continue
            if name in COMPARED_AT_SAME_STAGES and refusals.stages(system) != refusals.stages(baseline):
                continue
            rates = _BothRates(metrics[system][name], metrics[baseline][name])
            yield from _ratio_rows(plan, rates, _guards(refusals, metrics, rates))


def _guards(refusals: Refusals, metrics: Mapping[str, Mapping[str, Metric]], rates: _BothRates) -> list[_BothRates]:
    """Return the guards of a rate. `metrics` has every system's rates by name."""
    name, system, baseline = rates.system.name, rates.system.system, rates.baseline.system
    if metric_entry(name).error_type != "false_negative":
        return []
    if name != "fnmr":
        return [rates._replace(fills_in=_share_a_list(rates.system.overall, rates.baseline.overall))]

    own = metrics[system][refusals.source_of(system, "fnmr_with_failures")]
    theirs = metrics[baseline][refusals.source_of(baseline, "fnmr_with_failures")]
    # Where people try again until they match, the better system has fewer trials and has left none out.
    both_have_retries = _has_retries(metrics[system], own) and _has_retries(metrics[baseline], theirs)
    guards = [_BothRates(own, theirs, fills_in=_share_a_list(own.overall, theirs.overall) and not both_have_retries)]
    have_like_logs = refusals.logs_capture(system) and refusals.stages(system) == refusals.stages(baseline)
    if have_like_logs and "false_reject" in metrics[system] and "false_reject" in metrics[baseline]:
        guards.append(_BothRates(metrics[system]["false_reject"], metrics[baseline]["false_reject"]))
    return guards


def _has_retries(metrics: Mapping[str, Metric], attempts: Metric) -> bool:
    """Return whether a system has fewer transactions than attempts, given its rates by name."""
    return "frr" in metrics and metrics["frr"].overall.total_trials < attempts.overall.total_trials


def _share_a_list(first: Counts, second: Counts) -> bool:
    """Return whether two systems seem to have been given one list of trials, less the rows that each could not score.

    That is so if, person by person, the system with more trials has most of those of the other.
    """
    if first.independent or second.independent:
        return False
    shared = first.total_trials + second.total_trials - _filled_in(first, second).total_trials
    return shared >= _SHARED_IN_ONE_LIST * min(first.total_trials, second.total_trials)


def _filled_in(counts: Counts, other: Counts) -> Counts:
    """Return the counts with a further error for each trial that a person has in `other` and lacks here."""
    subjects = distinct(np.concatenate((counts.subjects, other.subjects)))
    trials, errors, other_trials = np.zeros((3, len(subjects)), np.int64)
    positions = np.searchsorted(subjects, counts.subjects)
    trials[positions] = counts.trials
    errors[positions] = counts.errors
    other_trials[np.searchsorted(subjects, other.subjects)] = other.trials
    lacking = np.maximum(0, other_trials - trials)
    return replace(counts, subjects=subjects, trials=trials + lacking, errors=errors + lacking)


def _paired(plan: Plan, rates: _BothRates, groups: Mapping[str | None, Sequence[str | None]]) -> PairedRates:
    """Return the two systems' rates in these groups of each variable, one after another."""
    own_matches, their_matches = FalseMatchList.of(rates.system), FalseMatchList.of(rates.baseline)
    published = uses_published_interval(plan)
    parts = []
    for variable, labels in groups.items():
        own, theirs = _counts_in(rates.system, variable, labels), _counts_in(rates.baseline, variable, labels)
        if rates.fills_in:
            own, theirs = list(map(_filled_in, own, theirs)), list(map(_filled_in, theirs, own))
        # The lists do not say in which group of a variable with `per = "sample"` a false match is.
        has_lists = variable not in plan.sample_variable_names
        first = GroupedSystem.of(own, own_matches if has_lists else None, published)
        parts.append(paired_rates(first, GroupedSystem.of(theirs, their_matches if has_lists else None, published)))
    return PairedRates.joined(parts)


def _counts_in(metric: Metric, variable: str | None, labels: Sequence[str | None]) -> list[Counts]:
    """Return a rate's counts in some groups of a variable. With no variable, the one group is everyone."""
    if variable is None:
        return [metric.overall]
    groups = metric.split(variable).groups
    nobody = metric.overall.take(slice(0))
    return [groups.get(label or "", nobody) for label in labels]


def _ratio_rows(plan: Plan, rates: _BothRates, guards: Sequence[_BothRates]) -> Iterator[SystemRatioRow]:
    """Yield the ratio for everyone, and for each group in which both systems have trials."""
    groups: dict[str | None, list[str | None]] = {None: [None]}
    for name in plan.variable_names:
        if labels := rates.system.split(name).groups:
            groups[name] = list(labels)
    places = [(variable, label) for variable, its_labels in groups.items() for label in its_labels]

    alpha = plan.analysis.alpha
    measured = _paired(plan, rates, groups)
    limits = measured.ratio(alpha)
    guarded = [_paired(plan, guard, groups) for guard in guards]
    guarded_limits = [guard.ratio(alpha) for guard in guarded]
    lenient_lower = limits.lower
    for guard in guarded:
        lenient_lower = np.fmin(lenient_lower, _lenient_lower_limits(measured, limits.lower, guard))

    for at, (variable, label) in enumerate(places):
        if not (measured.first.trials[at] and measured.second.trials[at]):
            continue
        guard_columns: dict[str, Any] = {}
        highest_upper = -math.inf
        for guard, (lower, upper) in zip(guarded, guarded_limits, strict=True):
            left_out = int(guard.first.trials[at] - measured.first.trials[at])
            if left_out > 0 and not upper[at] <= highest_upper:
                highest_upper = upper[at]
                guard_columns = {
                    "left_out": left_out,
                    "guard_estimate": _estimate(guard, at),
                    "guard_lower": finite(float(lower[at])),
                    "guard_upper": finite(float(upper[at])),
                }
        yield SystemRatioRow(
            system=rates.system.system,
            versus_system=rates.baseline.system,
            variable=variable,
            group=label,
            metric=rates.system.name,
            estimate=_estimate(measured, at),
            lower=finite(float(limits.lower[at])),
            upper=finite(float(limits.upper[at])),
            correlation=float(measured.correlation[at]),
            lenient_lower=finite(float(lenient_lower[at])),
            **guard_columns,
        )


def _estimate(rates: PairedRates, at: int) -> float | None:
    """Return one ratio of the system's rate to the baseline's, or None if the baseline has no errors."""
    divisor = float(rates.second.value[at])
    return float(rates.first.value[at]) / divisor if divisor > 0 else None


@np.errstate(divide="ignore", invalid="ignore")
def _lenient_lower_limits(measured: PairedRates, lower: Floats, guard: PairedRates) -> Floats:
    """Return the ratios' `lower` limits, were the baseline wrong on all that it left out beyond the system's share.

    Attempts that both left out alike excuse nothing. The rest raise the baseline's rate, and the upper limit of the
    inverse ratio is moved by as much as its estimate.
    """
    own_share = 1 - measured.first.trials / guard.first.trials
    their_share = 1 - measured.second.trials / guard.second.trials
    spared = np.maximum(0.0, their_share - own_share) * guard.second.trials
    rise = (measured.second.errors + spared) / (measured.second.trials + spared) - measured.second.value
    return np.where(spared > 0, 1 / (1 / lower + rise / measured.first.value), lower)
