"""When a requirement applies.

A requirement lists its preconditions. If one does not hold, the requirement is `not_applicable` and its check is not
run. The table of requirements imports this module as `when`, so that an entry reads `when.HAS_SEARCHES`.

Each precondition looks at the `Evidence`, which is a result together with its test plan. A *differential* is one
comparison of groups by some *measure*, such as the ratio or max over geomean. A study *rests on* a measure if it has
differentials by that measure for the metrics that it set out to measure, and its plan's `analysis.measures` lists the
measure or is empty. *Historical* data were collected for a purpose other than this test.
"""

from collections.abc import Callable
from typing import NamedTuple

from evenmatch.conformance.assessment import AWAITS_DATA
from evenmatch.conformance.checks.measures import breakdowns_with_replaced_zero
from evenmatch.conformance.checks.reporting import binding_shortfalls
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import STANDARD_SUMMARIES, TWO_GROUP_MEASURES, uses_measure
from evenmatch.conformance.variables import study_variables
from evenmatch.plan.statements import is_answer


class Precondition(NamedTuple):
    """Something that must be true of a study for a requirement to apply to it."""

    holds: Callable[[Evidence], bool]
    otherwise: str
    """The sentence that says why the requirement does not apply."""


# ---- What the plan has


def _has_logs(evidence: Evidence) -> bool:
    """Return whether any system has a log of transactions."""
    return any(system.transactions for system in evidence.plan.systems.values())


def _is_live_test(evidence: Evidence) -> bool:
    """Return whether people used the system in the test, which is so in a scenario or an operational evaluation.

    If the plan does not give the type of evaluation, it counts as live when any system has a log of transactions.
    """
    if evidence.plan.evaluation is None:
        return _has_logs(evidence)
    return evidence.plan.evaluation in ("scenario", "operational")


HAS_VARIABLES = Precondition(lambda evidence: bool(evidence.plan.variables), "The plan has no variables.")
HAS_INTERSECTIONS = Precondition(lambda evidence: bool(evidence.plan.intersections), "The plan has no intersections.")
HAS_SELF_REPORT = Precondition(
    lambda evidence: any(variable.is_self_reported for variable in study_variables(evidence)),
    "No variable is stated to be self-reported.",
)
HAS_BUDGET = Precondition(lambda evidence: bool(evidence.plan.sample_size.budget), "The plan sets no budget.")
HAS_BENCHMARKS = Precondition(lambda evidence: bool(evidence.plan.benchmarks), "The plan has no benchmarks.")
HAS_CRITERIA = Precondition(lambda evidence: bool(evidence.plan.criteria), "The plan has no acceptance criteria.")
HAS_HYPOTHESES = Precondition(lambda evidence: bool(evidence.plan.hypotheses), "The plan has no hypotheses.")
HAS_REGRESSIONS = Precondition(lambda evidence: bool(evidence.plan.regressions), "The plan asks for no regression.")
IS_SAMPLE = Precondition(
    lambda evidence: evidence.plan.population == "sample", "The subjects are the whole population."
)
IS_LIVE_TEST = Precondition(_is_live_test, "The plan does not call this a scenario or operational test.")

# ---- What its systems are

HAS_SEARCHES = Precondition(lambda evidence: bool(evidence.searching_systems), "No system is 1:N.")
HAS_VERIFICATION = Precondition(lambda evidence: bool(evidence.verifying_systems), "No system is 1:1.")
HAS_MATCHING = Precondition(
    lambda evidence: bool(evidence.searching_systems or evidence.verifying_systems), "No system compares samples."
)
HAS_SCORES = Precondition(
    lambda evidence: any(system.has_scores for system in evidence.plan.systems.values()), "No system has scores."
)
HAS_LOGS = Precondition(_has_logs, "No system has transactions.")
HAS_GROUP_THRESHOLDS = Precondition(
    lambda evidence: bool(evidence.group_thresholds or evidence.systems_with_hidden_thresholds),
    "No system varies its threshold by group.",
)

# ---- What was measured


def _historical_data_fall_short(evidence: Evidence) -> bool:
    """Return whether the data may be historical, and the study also fails to meet the standard in some way.

    The data may be historical unless the plan calls them "dedicated". The study falls short if a "shall" on planning
    or running it (clauses 5 and 6) is not met, or the tester reports something in `data.other_nonconformities`.
    """
    data = evidence.plan.data
    if data.origin == "dedicated":
        return False
    return bool(binding_shortfalls(evidence)) or is_answer(data.other_nonconformities)


def rests_on(measure: str) -> Precondition:
    """Return the precondition that the study rests on a measure or, before there are data, that it is going to."""

    def holds(evidence: Evidence) -> bool:
        if evidence.before_data:
            return uses_measure(evidence.plan, measure)
        return bool(evidence.planned_differentials(measure))

    return Precondition(holds, f"The study does not rest on {measure}.")


HAS_DATA = Precondition(lambda evidence: not evidence.before_data, AWAITS_DATA.detail)
HAS_RATES = Precondition(lambda evidence: bool(evidence.results.rates), "There are no rates.")
HAS_FMR = Precondition(lambda evidence: evidence.has_metric("fmr"), "There are no non-mated comparisons.")
HAS_SWEEP = Precondition(lambda evidence: bool(evidence.results.sweep), "There are no curves across thresholds.")
HAS_DIFFERENTIALS = Precondition(lambda evidence: bool(evidence.results.differentials), "No differential was computed.")
HAS_GROUP_PAIRS = Precondition(
    lambda evidence: bool(evidence.differentials(*TWO_GROUP_MEASURES)), "No two groups were compared."
)
HAS_SUMMARIES = Precondition(
    lambda evidence: bool(evidence.differentials(*STANDARD_SUMMARIES)), "No summary of groups was computed."
)
HAS_SHORT_GROUPS = Precondition(lambda evidence: bool(evidence.short_groups), "No group is short of a target.")
PLANNED_METRIC_MEASURED = Precondition(
    lambda evidence: not evidence.metrics or any(evidence.breakdowns()), "No planned metric was measured by group."
)
"""Some planned metric was measured by group. It also holds if there are no metrics, which the check then reports."""
ZERO_REPLACED = Precondition(
    lambda evidence: bool(breakdowns_with_replaced_zero(evidence, evidence.differentials("max_over_geomean"))),
    "No zero rate was replaced.",
)
"""Some group's rate of 0 was replaced by a small value, so that max over geomean could be computed."""
RESTS_ON_REPLACED_ZERO = Precondition(
    lambda evidence: bool(breakdowns_with_replaced_zero(evidence, evidence.planned_differentials("max_over_geomean"))),
    "The study rests on no replaced zero rate.",
)
HISTORICAL_DATA_FALL_SHORT = Precondition(_historical_data_fall_short, "There are no historical data that fall short.")
