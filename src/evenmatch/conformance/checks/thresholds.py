"""Checks of the threshold at which a system decides (6.3, 7.4.2), and of thresholds that vary by group (7.4.5).

A system that varies its threshold gives each person a label of its own, such as an estimated sex, and picks the
threshold by that label. The standard calls this *differential treatment*. Results are still broken down by the
*tester's label*, which is the person's group as the study recorded it. A system has *hidden thresholds* if its scores
and decisions show several thresholds that the test plan does not declare.

Each check takes the `Evidence`, a result with its plan, and returns an `Assessment`: `met`, `declared` (on the tester's
word), `unmet(problem, plan key to change)`, or a `deviation`, which is unmet and disclosed. A *breakdown* is one metric
of one system by one variable, and a *differential* is a comparison of its groups.
"""

from collections.abc import Callable
from typing import NamedTuple

from evenmatch.conformance import planned
from evenmatch.conformance.assessment import (
    RUN_AGAIN_KEY,
    Assessment,
    assess_statement,
    declared,
    deviation,
    met,
    not_applicable,
    unmet,
    worst,
)
from evenmatch.conformance.checks.common import Check
from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.pairing import same_group_target
from evenmatch.conformance.wording import quoted_series
from evenmatch.plan.labels import MISSING
from evenmatch.plan.systems import GroupThresholds, Threshold
from evenmatch.result.rates import LabelAgreementRow

_ROUNDING = 1e-9
_RANK_ALONE = not_applicable("Searches are judged by rank alone.")

# ---- The operating threshold


def well_chosen(evidence: Evidence) -> Assessment:
    """Check that each system's threshold is the one for real use, or meets a target on all groups together."""
    thresholds = planned.system_thresholds(evidence.plan)
    assessments = [_assess_choice(evidence, system, threshold) for system, threshold in thresholds.items()]
    return worst(assessments, if_none=_RANK_ALONE)


def _assess_choice(evidence: Evidence, system: str, threshold: Threshold | None) -> Assessment:
    """Assess whether one system's threshold was chosen as the standard asks.

    It must either meet a target FMR or FPIR over all trials, or be a fixed value that the plan calls `operational`. A
    target that is met only or mostly on pairs within groups is a deviation.
    `threshold` is None for a system that gives only decisions, at a threshold that the plan does not state.
    """
    key = planned.threshold_key(evidence.plan, system)
    if system in evidence.systems_with_hidden_thresholds:
        return _hidden_thresholds_shortfall(system)
    if threshold is None:
        problem = f"{system!r} gives decisions, and the plan neither states its threshold nor calls it undisclosed."
        return unmet(problem, f"{key}.undisclosed")

    target = threshold.target_fmr or threshold.target_fpir
    if target:
        achieved_rates = {row.system: row.achieved for row in evidence.results.thresholds}
        if (achieved_rates.get(system) or 0) > target * (1 + _ROUNDING):
            return unmet(f"The threshold of {system!r} misses its target.", RUN_AGAIN_KEY)
        same_group = same_group_target(evidence.plan, system, evidence.pairings.get(system, {}))
        if same_group is not None:
            return deviation(same_group.sentence, same_group.plan_key)
        meets = "is to meet" if evidence.before_data else "meets"
        return met(f"The threshold {meets} a target of {target:g} on all groups together.")

    if threshold.operational and threshold.undisclosed:
        return declared(f"{system!r} ran at the threshold meant for operation, which its maker does not disclose.")
    if threshold.operational:
        return declared("The threshold is the one meant for operation.")
    negation = "is not stated to be" if threshold.operational is None else "is not"
    kind = "undisclosed" if threshold.undisclosed else "fixed"
    return unmet(f"The {kind} threshold {negation} the one meant for operation.", f"{key}.operational")


def _hidden_thresholds_shortfall(system: str) -> Assessment:
    """Return `unmet` for a system that seems to use several thresholds which the plan does not declare."""
    problem = f"The scores and decisions of {system!r} show several thresholds, and the plan declares none by group."
    return unmet(problem, f"systems.{system}.threshold.by_group")


def operating_point_given(evidence: Evidence) -> Assessment:
    """Check that the result gives the threshold or the rank at which each system was judged."""
    plan = evidence.plan
    planned_thresholds = planned.system_thresholds(plan)
    applied_thresholds = {row.system: row for row in evidence.results.thresholds}
    assessments = []
    for name, system in plan.systems.items():
        applied, stated = applied_thresholds.get(name), planned_thresholds.get(name)
        # A system that `searches` is 1:N, and one that `verifies` is 1:1. One that does neither has no threshold.
        if name in evidence.systems_with_hidden_thresholds:
            assessments.append(_hidden_thresholds_shortfall(name))
        elif applied and name in evidence.group_thresholds:
            assessments.append(met(f"{name!r} decides at a threshold for each group."))
        elif applied:
            assessments.append(met(f"{name!r} decides at a {applied.direction} of {applied.value:.6g}."))
        elif system.searches and plan.threshold_of(name) is None:
            assessments.append(met(f"{name!r} is judged by rank alone."))
        elif stated is not None and stated.undisclosed:
            assessments.append(declared(f"{name!r} decides at its own threshold, which its maker does not disclose."))
        elif stated is not None and plan.gives_only_decisions(name):
            assessments.append(declared(f"{name!r} gives decisions, at the threshold that the plan states."))
        elif plan.gives_only_decisions(name):
            key = f"systems.{name}.threshold.undisclosed"
            assessments.append(unmet(f"The threshold of {name!r} is neither stated nor called undisclosed.", key))
        elif system.verifies or system.searches:
            assessments.append(unmet(f"The threshold of {name!r} is not known.", f"systems.{name}.threshold.value"))
    return worst(assessments)


def explained(evidence: Evidence) -> Assessment:
    """Check that the plan gives the reason for each system's threshold."""
    statements = []
    for system, threshold in planned.system_thresholds(evidence.plan).items():
        rationale = threshold.rationale if threshold else None
        statements.append(assess_statement(rationale, f"{planned.threshold_key(evidence.plan, system)}.rationale"))
    return worst(statements, if_none=_RANK_ALONE)


# ---- Thresholds that vary by group


class VaryingSystem(NamedTuple):
    """A system that varies its threshold by group, as the plan declares it."""

    name: str
    by_group: GroupThresholds
    """The thresholds, the column of the system's own labels, and the tester's variable that those labels stand for."""
    group_method: str | None
    """The plan's statement of how the system tells a person's group."""
    threshold_key: str
    """The plan key of its threshold."""


def each_varying_system(rule: Callable[[Evidence, VaryingSystem], Assessment]) -> Check:
    """Return a check that applies a rule to each system with thresholds by group, and gives the worst outcome.

    A system with hidden thresholds is `unmet` whatever the rule is.
    """

    def check(evidence: Evidence) -> Assessment:
        assessments = []
        for name, threshold in evidence.group_thresholds.items():
            assert threshold.by_group is not None
            key = planned.threshold_key(evidence.plan, name)
            assessments.append(rule(evidence, VaryingSystem(name, threshold.by_group, threshold.group_method, key)))
        assessments.extend(_hidden_thresholds_shortfall(name) for name in evidence.systems_with_hidden_thresholds)
        return worst(assessments)

    return check


def _error_breakdowns(evidence: Evidence, system: VaryingSystem) -> list[Breakdown]:
    """Return the breakdowns of a system's two error rates, by the variable that its thresholds depend on."""
    metrics = planned.SEARCH_RATES if evidence.plan.systems[system.name].searches else planned.COMPARISON_RATES
    return [Breakdown(system.name, system.by_group.variable, metric) for metric in metrics]


def _label_counts(evidence: Evidence, system: VaryingSystem) -> list[LabelAgreementRow]:
    """Return a system's non-empty cells in the cross-table of people by the tester's label and the system's label."""
    return [row for row in evidence.results.label_agreement if row.system == system.name and row.subjects]


def labelling_described(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that the plan says how the system tells a person's group."""
    return assess_statement(system.group_method, f"{system.threshold_key}.group_method")


def each_threshold_given(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that the result lists the same thresholds as the plan."""
    by_group = system.by_group
    # `system_group` is the system's own label, and `by_group.values` is the plan's threshold for each such label.
    applied = {row.system_group: row.value for row in evidence.results.thresholds if row.system == system.name}
    if sorted(applied.values()) != sorted(by_group.values.values()):
        problem = f"The thresholds of {system.name!r} are not those of the plan."
        return unmet(problem, f"{system.threshold_key}.by_group.values")
    # `side` says whether the label is that of the probe or of the reference.
    return met(f"{system.name!r} picks among {len(applied):,} thresholds by the {by_group.side}'s {by_group.column!r}.")


def error_rates_given(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that both error rates are given by the tester's groups."""
    for breakdown in _error_breakdowns(evidence, system):
        if not any(value.trials for value in evidence.group_values(breakdown).values()):
            problem = f"{system.name!r} has no {breakdown.metric} by {breakdown.variable!r}."
            return unmet(problem, f"systems.{system.name}")
    return met("The system's label picks the threshold, and the tester's label picks the group.")


def differentials_given(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that both error rates are compared between the tester's groups."""
    for breakdown in _error_breakdowns(evidence, system):
        if not evidence.differentials_of(breakdown, "difference", "ratio"):
            problem = f"{system.name!r} has no differential of {breakdown.metric} by {breakdown.variable!r}."
            return unmet(problem, f"systems.{system.name}")
    return met("Both kinds of error are compared at the thresholds that the system used.")


def each_group_compared(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that no group is left out of the comparisons of either error rate."""
    for breakdown in _error_breakdowns(evidence, system):
        differences = evidence.differentials_of(breakdown, "difference")
        compared = {row.group for row in differences} | {row.versus for row in differences}
        left_out = [label for label in evidence.group_values(breakdown) if label not in compared]
        if left_out:
            problem = f"{quoted_series(left_out)} has no differential of {breakdown.metric}."
            return unmet(problem, f"variables.{breakdown.variable}")
    return met("Every group is in a comparison.")


def counted_under_both_labels(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that people are counted under the tester's label as well as the system's."""
    if not evidence.group_sizes[system.by_group.variable] or not _label_counts(evidence, system):
        return unmet(f"The people of {system.name!r} are not counted under both labels.", "subjects")
    return met("People are counted under the tester's label and the system's.")


def treatment_notice_given(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that the result has the notice which calls the system's thresholds differential treatment."""
    notes = evidence.results.notes
    if not any(note.system == system.name and note.code == "differential_treatment" for note in notes):
        return unmet(f"The notice about {system.name!r} is missing.", f"systems.{system.name}")
    return met("A notice on the first page says so.")


def disagreement_given(evidence: Evidence, system: VaryingSystem) -> Assessment:
    """Check that the result tells how often the system's label differs from the tester's."""
    by_group = system.by_group
    column_key = f"{system.threshold_key}.by_group.column"
    variable = evidence.plan.variables.get(by_group.variable)
    testers_columns = variable.columns_of(by_group.variable) if variable else ()
    if planned.normalised(by_group.column) in map(planned.normalised, testers_columns):
        return unmet(f"The labels of {system.name!r} are the tester's own, so no disagreement can show.", column_key)

    rows = [row for row in _label_counts(evidence, system) if row.group != MISSING]
    if not rows:
        return unmet(f"The labels of {system.name!r} were not held against the tester's.", column_key)
    everyone = sum(row.subjects for row in rows)
    # `group` is the tester's label, and `system_group` the system's.
    differing = sum(row.subjects for row in rows if row.group.casefold() != row.system_group.casefold())
    return met(f"{differing:,} of the {everyone:,} labels of {system.name!r} differ from the tester's.")
