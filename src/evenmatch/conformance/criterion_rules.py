"""The verdicts on a criterion's rules, which say how its figures must be measured, such as `one_threshold`.

A *criterion* is a limit that the plan sets on a system's performance. `Evidence` is a result together with its plan. A
*variable* is a demographic attribute, and has a *kind*, such as sex or age.
"""

from collections.abc import Iterator
from typing import NamedTuple

from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.planned import system_thresholds
from evenmatch.conformance.variables import study_variables
from evenmatch.conformance.wording import series
from evenmatch.plan.analysis import Criterion
from evenmatch.result.base import Verdict
from evenmatch.result.verdicts import CriterionRow, CriterionRule


class _RuleVerdict(NamedTuple):
    """The verdict on one rule of a criterion, with a note on what was found."""

    verdict: Verdict
    note: str


def rule_rows(evidence: Evidence, criterion: Criterion, system: str) -> Iterator[CriterionRow]:
    """Yield a verdict on each rule that the criterion has. `gallery_share` applies only to a 1:N system."""
    verdicts: dict[CriterionRule, _RuleVerdict] = {}
    if criterion.one_threshold:
        verdicts["one_threshold"] = _judge_one_threshold(evidence, system)
    if criterion.kinds:
        verdicts["kinds"] = _judge_kinds(evidence, criterion, system)
    if criterion.gallery_share and system in evidence.searching_systems:
        verdicts["gallery_share"] = _judge_gallery_share(evidence, system, criterion.gallery_share)
    for rule, (verdict, note) in verdicts.items():
        yield CriterionRow(
            system=system,
            variable=None,
            group=None,
            versus=None,
            metric=criterion.metric,
            measure=criterion.measure,
            limit=criterion.limit,
            rule=rule,
            versus_system=criterion.versus_system,
            level=criterion.level,
            estimate=None,
            lower=None,
            upper=None,
            verdict=verdict,
            point_verdict=verdict,
            reason="not_measured" if verdict == "inconclusive" else None,
            note=note,
        )


def _judge_one_threshold(evidence: Evidence, system: str) -> _RuleVerdict:
    """Return the verdict on whether the system decided every trial at the same threshold."""
    plan = evidence.plan
    if system in evidence.group_thresholds:
        return _RuleVerdict("fail", "The threshold depends on the group.")
    if system in evidence.systems_with_hidden_thresholds:
        return _RuleVerdict("fail", "The scores and decisions show more than one threshold.")
    threshold = system_thresholds(plan).get(system)
    if threshold is None:
        return _RuleVerdict("inconclusive", "The plan gives no threshold for this system.")
    if threshold.undisclosed:
        note = "The maker does not disclose the threshold, so it is not known to be the same for everyone."
        return _RuleVerdict("inconclusive", note)
    if not plan.systems[system].has_scores:
        return _RuleVerdict("pass", "The plan states one threshold for the system's decisions.")
    return _RuleVerdict("pass", "Every trial was decided at one threshold.")


def _judge_kinds(evidence: Evidence, criterion: Criterion, system: str) -> _RuleVerdict:
    """Return the verdict on whether groups were compared by each of the criterion's kinds of variable, such as sex.

    It fails if the study has no variable of some kind, and is inconclusive if it has one but compared no groups.
    """
    present_kinds: set[str] = set()
    compared_kinds: set[str] = set()
    for variable in study_variables(evidence):
        kinds = variable.kinds or {"other"}
        present_kinds.update(kinds)
        if len(evidence.compared_values(Breakdown(system, variable.name, criterion.metric))) > 1:
            compared_kinds.update(kinds)

    required_kinds = criterion.kinds
    absent = [kind for kind in required_kinds if kind not in present_kinds]
    if absent:
        return _RuleVerdict("fail", f"The study has no variable of the kind {series(absent)}.")
    not_compared = [kind for kind in required_kinds if kind not in compared_kinds]
    if not_compared:
        return _RuleVerdict("inconclusive", f"Fewer than two groups can be compared by {series(not_compared)}.")
    return _RuleVerdict("pass", f"Groups are compared by {series(required_kinds)}.")


def _judge_gallery_share(evidence: Evidence, system: str, least_share: float) -> _RuleVerdict:
    """Return the verdict on whether the test's gallery has `least_share` of the people enrolled in real use.

    The number in real use is the plan's `gallery.operational_size` or, without that, the sum of the groups in its
    `deployment.gallery`. With neither, the verdict is inconclusive.
    """
    plan = evidence.plan
    in_use = plan.gallery.operational_size
    if not in_use and plan.deployment:
        in_use = sum(plan.deployment.gallery.values())
    if not in_use:
        note = "The plan lacks gallery.operational_size, the people enrolled in real use."
        return _RuleVerdict("inconclusive", note)
    whole_galleries = [row for row in evidence.results.gallery if row.variable is None]
    tested = sum(row.subjects for row in whole_galleries if row.system == system)
    note = (
        f"The test gallery has {tested:,} people, against {in_use:,} in use. It needs {least_share * 100:g}% of that."
    )
    return _RuleVerdict("pass" if tested / in_use >= least_share else "fail", note)
