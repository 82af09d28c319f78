"""Checks of a system that varies its threshold by group (7.4.5)."""

from collections.abc import Callable

from evenmatch.conformance.checks.threshold import undeclared
from evenmatch.conformance.conditions import varying
from evenmatch.conformance.evidence import Evidence, Family
from evenmatch.conformance.planned import COMPARISON_RATES, SEARCH_RATES, folded, threshold_key
from evenmatch.conformance.requirement import Check, Finding, met, statement, unmet, worst
from evenmatch.conformance.wording import listed
from evenmatch.plan.systems import GroupThresholds
from evenmatch.result.labels import MISSING


def _each(rule: Callable[[Evidence, str, GroupThresholds], Finding]) -> Check:
    def check(evidence: Evidence) -> Finding:
        found = (rule(evidence, name, entry.by_group) for name, entry in varying(evidence).items() if entry.by_group)
        return worst([*found, *map(undeclared, evidence.hidden_thresholds)])

    check.__name__ = rule.__name__
    return check


def _families(evidence: Evidence, system: str, policy: GroupThresholds) -> list[Family]:
    metrics = SEARCH_RATES if evidence.plan.systems[system].searches else COMPARISON_RATES
    return [(system, policy.variable, metric) for metric in metrics]


@_each
def method_stated(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    return statement(varying(evidence)[system].group_method, f"{threshold_key(evidence.plan, system)}.group_method")


@_each
def thresholds_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    applied = {row.system_group: row.value for row in evidence.results.thresholds if row.system == system}
    if sorted(applied.values()) != sorted(policy.values.values()):
        return unmet(
            f"The thresholds of {system!r} are not those of the plan.",
            f"{threshold_key(evidence.plan, system)}.by_group.values",
        )
    return met(f"{system!r} picks among {len(applied):,} thresholds by the {policy.side}'s {policy.column!r}.")


@_each
def rates_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    for family in _families(evidence, system, policy):
        if not any(value.trials for value in evidence.groups(*family).values()):
            return unmet(f"{system!r} has no {family[2]} by {policy.variable!r}.", f"systems.{system}")
    return met("The system's label picks the threshold, and the tester's label picks the group.")


@_each
def gaps_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    for family in _families(evidence, system, policy):
        if not evidence.gaps(*family, "difference", "ratio"):
            return unmet(f"{system!r} has no differential of {family[2]} by {policy.variable!r}.", f"systems.{system}")
    return met("Both kinds of error are compared at the thresholds that the system used.")


@_each
def each_group_compared(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    for family in _families(evidence, system, policy):
        compared = {label for row in evidence.gaps(*family, "difference") for label in (row.group, row.versus)}
        if left_out := [label for label in evidence.groups(*family) if label not in compared]:
            return unmet(f"{listed(left_out)} has no differential of {family[2]}.", f"variables.{policy.variable}")
    return met("Every group is in a comparison.")


def _agreement(evidence: Evidence, system: str) -> list[tuple[str, str, int]]:
    rows = evidence.results.label_agreement
    return [(row.group, row.system_group, row.subjects) for row in rows if row.system == system and row.subjects]


@_each
def groups_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    if not evidence.sizes[policy.variable] or not _agreement(evidence, system):
        return unmet(f"The people of {system!r} are not counted under both labels.", "subjects")
    return met("People are counted under the tester's label and the system's.")


@_each
def notice_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    if not any(row.system == system and row.code == "differential_treatment" for row in evidence.results.notes):
        return unmet(f"The notice about {system!r} is missing.", f"systems.{system}")
    return met("A notice on the first page says so.")


@_each
def disagreement_given(evidence: Evidence, system: str, policy: GroupThresholds) -> Finding:
    key = f"{threshold_key(evidence.plan, system)}.by_group.column"
    variable = evidence.plan.variables.get(policy.variable)
    if variable and folded(policy.column) in map(folded, variable.columns_of(policy.variable)):
        return unmet(f"The labels of {system!r} are the tester's own, so no disagreement can show.", key)
    rows = [row for row in _agreement(evidence, system) if row[0] != MISSING]
    if not rows:
        return unmet(f"The labels of {system!r} were not held against the tester's.", key)
    differing = sum(people for group, label, people in rows if group.casefold() != label.casefold())
    return met(f"{differing:,} of the {sum(row[2] for row in rows):,} labels of {system!r} differ from the tester's.")
