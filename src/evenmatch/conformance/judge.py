"""Judging a result against its test plan and ISO/IEC 19795-10.

A *requirement* is something that the standard asks of a study. Its check returns an `Assessment`: a status such as
`met` or `unmet`, with an explanation. A `Rollup` is a requirement that is judged by the worst of several others.
"""

from evenmatch.conformance.amendments import amendment_rows
from evenmatch.conformance.assessment import Assessment, not_applicable, worst
from evenmatch.conformance.checks.common import allowing_for_disclosure
from evenmatch.conformance.departures import departure_rows
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.forecast import forecast_rows
from evenmatch.conformance.hypotheses import hypothesis_rows
from evenmatch.conformance.registration import Registration
from evenmatch.conformance.table import REQUIREMENTS, Requirement, Rollup
from evenmatch.conformance.wording import series
from evenmatch.result.model import Results
from evenmatch.result.verdicts import PLAN_KEY_SEPARATOR, ConformanceRow


def judge(results: Results, registration: Registration | None = None) -> None:
    """Fill a result's tables `forecast`, `departures`, `amendments`, `hypotheses` and `conformance`, in place.

    A result without a plan is left unchanged. `registration` is the dated copy of the plan, if one was stored.
    """
    if results.plan is None:
        return
    evidence = Evidence(results, results.plan, registration)
    results.forecast = list(forecast_rows(evidence))
    results.departures = list(departure_rows(evidence))
    results.amendments = list(amendment_rows(evidence))
    results.hypotheses = [] if evidence.before_data else list(hypothesis_rows(evidence))

    # Each row is added as soon as it is made, because the checks of historical data look at the earlier rows.
    results.conformance = []
    assessor = _Assessor(evidence)
    for requirement in REQUIREMENTS.values():
        results.conformance.append(_conformance_row(requirement, assessor.assess(requirement)))


def _conformance_row(requirement: Requirement, assessment: Assessment) -> ConformanceRow:
    """Return the row of the conformance table that records an assessment."""
    row = ConformanceRow(
        id=requirement.id,
        clause=requirement.clause,
        level=requirement.level,
        requirement=requirement.text,
        status=assessment.status,
        detail=assessment.detail,
        field=PLAN_KEY_SEPARATOR.join(assessment.plan_keys) or None,
    )
    return row.with_sentences(assessment.sentences)


class _Assessor:
    """An assessor of requirements that remembers its answers, since one requirement can be part of several others."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._assessments: dict[str, Assessment] = {}

    def assess(self, requirement: Requirement) -> Assessment:
        """Return how the study stands against a requirement. If it is unmet and the plan says so, it is a deviation."""
        if requirement.id not in self._assessments:
            assessment = self._run_check(requirement)
            self._assessments[requirement.id] = allowing_for_disclosure(self._evidence, requirement.id, assessment)
        return self._assessments[requirement.id]

    def _run_check(self, requirement: Requirement) -> Assessment:
        """Return what a requirement's check finds, or why the requirement does not apply."""
        for precondition in requirement.preconditions:
            if not precondition.holds(self._evidence):
                return not_applicable(precondition.otherwise)
        if isinstance(requirement.check, Rollup):
            return self._roll_up(requirement.check)
        return requirement.check(self._evidence)

    def _roll_up(self, rollup: Rollup) -> Assessment:
        """Return the worst assessment among a rollup's parts and its own check.

        The parts' explanations are replaced by a pointer, such as "See 7.3-e and 7.3-f". It names the parts that fall
        short or, if none does, all those that apply. If no part applies, the rollup's own check decides alone.
        """
        parts = {id: self.assess(REQUIREMENTS[id]) for id in rollup.ids}
        applicable_ids = [id for id, part in parts.items() if part.status != "not_applicable"]
        if not applicable_ids:
            if rollup.own_check:
                return rollup.own_check(self._evidence)
            return not_applicable("None of its parts applies.")
        short_ids = [id for id in applicable_ids if parts[id].falls_short]
        worst_part = worst(parts.values()).reworded(f"See {series(short_ids or applicable_ids)}.")
        if rollup.own_check:
            return worst([rollup.own_check(self._evidence), worst_part])
        return worst_part
