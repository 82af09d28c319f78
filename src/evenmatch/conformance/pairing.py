"""Whether a target FMR was met on pairs of people from all groups, as 6.3 asks, or on pairs within groups.

People of one group are more alike than people at large, so a threshold that is set on such *same-group* pairs is
stricter than the one that gives the target on everyone. The plan may ask for such pairs. A list of trials may also
have been made of them, which the table `cross_group` shows: it counts the trials by the groups of their two people.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from evenmatch.conformance import planned
from evenmatch.conformance.wording import quoted_series
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.result.rates import CrossGroupRow

_MOST_OF_EXPECTED = 0.25
"""Pairs were chosen within groups if those across groups are at most this share of what random pairing would give."""
_LEAST_EXPECTED = 10
"""Where random pairing would give fewer trials across groups than this, chance could explain that there are few."""


class SameGroupTarget(NamedTuple):
    """How a system's target FMR came to be met on same-group pairs."""

    sentence: str
    plan_key: str
    """The key of the plan that brings it about."""


def same_group_target(
    plan: Plan | None, system: str, pairings: Mapping[str, Sequence[CrossGroupRow]]
) -> SameGroupTarget | None:
    """Return how a system's target FMR is met only or mostly on same-group pairs.

    Return None if the system has no such target, or if neither the plan nor the trials show that. `pairings` are
    its rows of the table `cross_group`, by variable.
    """
    threshold = plan.threshold_of(system) if plan else None
    if plan is None or threshold is None or threshold.target_fmr is None:
        return None
    if threshold.within is not None:
        return _only_within([threshold.within], f"{planned.threshold_key(plan, system)}.within")
    embeddings = plan.systems[system].embeddings
    if embeddings is not None and embeddings.within is not None:
        return _only_within([embeddings.within], f"systems.{system}.embeddings.trials")

    shares_across = {}
    for variable, rows in pairings.items():
        share = _share_across_if_avoided(rows)
        if share is not None:
            shares_across[variable] = share
    if not shares_across:
        return None
    # An intersection is named only where none of the single variables explains it.
    variables = [variable for variable in shares_across if variable in plan.variables] or list(shares_across)
    if not any(shares_across[variable] for variable in variables):
        return _only_within(variables, f"systems.{system}")
    sentence = (
        f"The target is met mostly on same-group pairs of {quoted_series(variables)}, not on all pairs: the trials "
        "have far fewer pairs across groups than random pairing would give."
    )
    return SameGroupTarget(sentence, f"systems.{system}")


def _only_within(variables: Sequence[str], plan_key: str) -> SameGroupTarget:
    """Return the account of a target that is met on no pair across the groups of these variables."""
    sentence = f"The target is met on same-group pairs of {quoted_series(variables)}, not on all pairs."
    return SameGroupTarget(sentence, plan_key)


def _share_across_if_avoided(cells: Sequence[CrossGroupRow]) -> float | None:
    """Return the share of one variable's trials that are across groups if such pairs were avoided, and otherwise None.

    The measure is random pairing of the same probes with the same references, since most pairs lie within a group
    anyway where one group has most of the people. Trials of someone who has no value are left out.
    """
    as_probe: dict[str, int] = defaultdict(int)
    as_reference: dict[str, int] = defaultdict(int)
    across = 0
    for probe_group, reference_group, trials in map(attrgetter("probe_group", "reference_group", "trials"), cells):
        if MISSING not in (probe_group, reference_group):
            as_probe[probe_group] += trials
            as_reference[reference_group] += trials
            if probe_group != reference_group:
                across += trials
    if len(as_probe) < 2:
        return None
    if across == 0:
        return 0.0

    total = sum(as_probe.values())
    expected_within = sum(trials * as_reference[group] for group, trials in as_probe.items()) / total
    expected_across = total - expected_within
    if expected_across >= _LEAST_EXPECTED and across <= _MOST_OF_EXPECTED * expected_across:
        return across / total
    return None
