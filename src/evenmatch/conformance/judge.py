"""Judging a result against its test plan and ISO/IEC 19795-10, and listing what fails under the option `--strict`.

A *requirement* is something that the standard asks of a study. Its check returns an `Assessment`: a status such as
`met` or `unmet`, with an explanation. A `Rollup` is a requirement that is judged by the worst of several others. A
*criterion* is a limit that the plan sets on a system's performance, and is *binding* if its level is "shall". A
*monitoring alarm* says that error rates have changed over time by more than chance explains.
"""

from collections import Counter
from collections.abc import Iterator

from evenmatch.conformance.assessment import Assessment, not_applicable, worst
from evenmatch.conformance.checks.common import allowing_for_disclosure
from evenmatch.conformance.departures import departure_rows
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.forecast import forecast_rows
from evenmatch.conformance.hypotheses import hypothesis_rows
from evenmatch.conformance.registration import Registration
from evenmatch.conformance.table import REQUIREMENTS, Requirement, Rollup
from evenmatch.conformance.wording import series
from evenmatch.errors import printable
from evenmatch.result.base import grouped
from evenmatch.result.model import Results
from evenmatch.result.verdicts import PLAN_KEY_SEPARATOR, ConformanceRow


def judge(results: Results, registration: Registration | None = None) -> None:
    """Fill a result's tables `forecast`, `departures`, `hypotheses` and `conformance`, in place.

    A result without a plan is left unchanged. `registration` is the dated copy of the plan, if one was stored.
    """
    if results.plan is None:
        return
    evidence = Evidence(results, results.plan, registration)
    results.forecast = list(forecast_rows(evidence))
    results.departures = list(departure_rows(evidence))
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


def strict_failures(results: Results) -> list[str]:
    """Return a line for each binding criterion that does not pass, each alarm, and each "shall" that falls short.

    What is wrong with the system comes before what is wrong with the paperwork, since a terminal shows only the first
    few lines.
    """
    lines = [*_failed_limits(results), *_failed_rules(results), *_alarms(results), *_requirements_not_met(results)]
    return [printable(line) for line in lines]


def _failed_limits(results: Results) -> list[str]:
    """Return a line for each binding limit that a system does not pass. Failures come before inconclusive ones."""
    # A row with a `rule` judges how figures were measured, and not the limit.
    rows = [row for row in results.criteria if row.level == "shall" and not row.rule]
    rows_by_limit = grouped(rows, lambda row: (row.system, row.metric, row.measure, row.limit))
    failed = []
    inconclusive = []
    for (system, metric, measure, limit), limit_rows in rows_by_limit.items():
        counts = Counter(row.verdict for row in limit_rows)
        verdict_counts = ", ".join(
            f"{counts[verdict]:,} {verdict}" for verdict in ("fail", "inconclusive", "pass") if counts[verdict]
        )
        line = f"{system!r} does not pass the limit of {limit:g} on {metric} {measure}: {verdict_counts}."
        if counts["fail"]:
            failed.append(line)
        elif counts["inconclusive"]:
            inconclusive.append(line)
    return failed + inconclusive


def _failed_rules(results: Results) -> Iterator[str]:
    """Yield a line for each rule of a binding criterion, such as `one_threshold`, that a system does not pass."""
    for row in results.criteria:
        if row.level == "shall" and row.rule and row.verdict != "pass":
            yield f"{row.system!r} does not pass the rule {row.rule} on {row.metric}. {row.note}"


def _alarms(results: Results) -> Iterator[str]:
    """Yield a line for each system and metric that raised a monitoring alarm."""
    alarms = [row for row in results.changes if row.alarm]
    for (system, metric), rows in grouped(alarms, lambda row: (row.system, row.metric)).items():
        first_period = min(row.period for row in rows)
        yield f"{system!r} raised a monitoring alarm on {metric}, first in {first_period}."


def _requirements_not_met(results: Results) -> Iterator[str]:
    """Yield a line for each "shall" of the standard that falls short."""
    for row in results.conformance:
        if row.level == "shall" and row.falls_short:
            standing = "unmet" if row.status == "unmet" else "a deviation"
            yield f"{row.id} is {standing}: {row.requirement}. {row.detail}"
