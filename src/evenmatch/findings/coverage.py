"""What was measured for one vendor and not for another, so that a missing figure is never taken for a good one.

An *outcome* is a rate or a duration. Vendors are *rivals* unless one only searches a gallery and the other never does.
A system without a `vendor` in the plan stands for itself.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evenmatch.catalogue.metrics import is_exception, metric_entry, metric_order
from evenmatch.findings.index import ResultIndex
from evenmatch.findings.metric_kinds import is_duration, is_percentile, is_score, original_of
from evenmatch.findings.vendors import VendorVerdict

_ONLY_WHERE_THEY_OCCUR = ("comparison_failure", "fnmr_with_failures", "false_reject", "template_failure")
"""The rates that a result has only for a system that made such errors, so that their absence is no lack."""
_OUTCOME_OF_STAGE = {"enrol": "fter", "acquire": "ftar", "liveness": "bpcer"}


class Unmeasured(NamedTuple):
    """The outcomes that were measured for a rival and not here."""

    vendor: str
    system: str | None
    """None if they were measured for none of the vendor's systems."""
    metrics: list[str]


def find_unmeasured(index: ResultIndex, vendors: Sequence[VendorVerdict]) -> list[Unmeasured]:
    """Return what each vendor lacks beside its rivals, and what one of its systems lacks beside systems like it."""
    of_system = _measured_outcomes(index)
    of_vendor = {vendor.vendor: _union(of_system.get(name, set()) for name in vendor.systems) for vendor in vendors}
    # Most systems and vendors have the same outcomes, so each is set against the few distinct sets of them.
    of_systems, of_vendors = _distinct(of_system.values()), _distinct(of_vendor.values())
    found = []
    for vendor in vendors:
        own = of_vendor[vendor.vendor]
        of_rivals = _union(theirs for theirs in of_vendors if _tasks(theirs) & _tasks(own))
        found.append(Unmeasured(vendor.vendor, None, _worth_naming(of_rivals - own, own)))
        for system in vendor.systems:
            lacking = _lacking_in_system(system, vendor, of_system, of_systems) & own
            found.append(Unmeasured(vendor.vendor, system, _worth_naming(lacking, of_system.get(system, set()))))
    return [unmeasured for unmeasured in found if unmeasured.metrics]


def lacking_by_system(index: ResultIndex, vendors: Sequence[VendorVerdict]) -> dict[str, set[str]]:
    """Return the outcomes that each system lacks beside the systems of its kind, apart from kinds of exception."""
    of_system = _measured_outcomes(index)
    of_systems = _distinct(of_system.values())
    lacking = {}
    for vendor in vendors:
        for system in vendor.systems:
            outcomes = _lacking_in_system(system, vendor, of_system, of_systems)
            lacking[system] = {metric for metric in outcomes if not is_exception(metric)}
    return lacking


def _measured_outcomes(index: ResultIndex) -> dict[str, set[str]]:
    """Return each system's outcomes that have trials, and those of the stages that its inputs cover."""
    measured: dict[str, set[str]] = {system: set() for system in index.systems}
    for system_metric in index.system_metrics:
        system, metric = system_metric
        overall = index.overall(system_metric)
        has_trials = overall is None or overall.trials != 0
        # A public edition may leave out durations and exceptions that were measured.
        may_be_left_out = index.public and (is_duration(metric) or is_exception(metric))
        is_outcome = not (is_score(metric) or is_percentile(metric) or metric in _ONLY_WHERE_THEY_OCCUR)
        if has_trials and is_outcome and not may_be_left_out:
            measured[system].add(metric)
    for row in index.results.stages:
        if row.stage in _OUTCOME_OF_STAGE and row.system in measured:
            measured[row.system].add(_OUTCOME_OF_STAGE[row.stage])
    return measured


def _lacking_in_system(
    system: str, vendor: VendorVerdict, of_system: Mapping[str, set[str]], of_systems: Iterable[frozenset[str]]
) -> set[str]:
    """Return the outcomes of the systems that share one with this system, less those that it has or is given.

    It is given those of its vendor's systems that share none with it, such as a separate liveness check.
    `of_systems` are the distinct values of `of_system`.
    """
    own = of_system.get(system, set())
    of_like_systems = _union(theirs for theirs in of_systems if theirs & own)
    of_siblings = [of_system.get(sibling, set()) for sibling in vendor.systems]
    return of_like_systems - own - _union(theirs for theirs in of_siblings if not theirs & own)


def _worth_naming(lacking: set[str], measured: set[str]) -> list[str]:
    """Return the lacking outcomes in the report's order, with the near-copies of a rate only if nothing else lacks.

    A system that has a log is not said to lack a kind of exception, since it may have had none of that kind.
    """
    if any(metric_entry(metric).inputs == ("transactions",) for metric in measured):
        lacking = {metric for metric in lacking if not is_exception(metric)}
    originals = [metric for metric in lacking if original_of(metric) == metric]
    return sorted(originals or lacking, key=metric_order)


def _tasks(metrics: Iterable[str]) -> set[str]:
    """Return what some outcomes are about: searching a gallery, anything else, or both."""
    return {"search" if metric_entry(metric).is_of_searches else "other" for metric in metrics}


def _distinct(sets: Iterable[set[str]]) -> set[frozenset[str]]:
    return set(map(frozenset, sets))


def _union(sets: Iterable[Iterable[str]]) -> set[str]:
    return set().union(*sets)
