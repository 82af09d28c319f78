"""When a requirement applies."""

from evenmatch.conformance.checks.per_variable import variables
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import STANDARD_SUMMARIES, TWO_GROUP_MEASURES
from evenmatch.conformance.requirement import AWAITS_DATA, Condition
from evenmatch.plan.systems import Threshold


def searching(evidence: Evidence) -> list[str]:
    return [name for name, system in evidence.plan.systems.items() if system.searches]


def verifying(evidence: Evidence) -> list[str]:
    return [name for name, system in evidence.plan.systems.items() if system.verifies]


def varying(evidence: Evidence) -> dict[str, Threshold]:
    """The systems whose threshold depends on the group."""
    thresholds = {name: evidence.plan.threshold_of(name) for name in evidence.plan.systems}
    return {name: threshold for name, threshold in thresholds.items() if threshold and threshold.by_group}


def uses(*measures: str) -> Condition:
    def holds(evidence: Evidence) -> bool:
        named = evidence.plan.analysis.measures
        if evidence.planning:
            return not named or any(measure in named for measure in measures)
        return bool(evidence.relied_on(*measures))

    return Condition(holds, f"The study does not rest on {' or '.join(measures)}.")


DATA = Condition(lambda e: not e.planning, AWAITS_DATA.detail)
VARIABLES = Condition(lambda e: e.plan.variables, "The plan has no variables.")
INTERSECTIONS = Condition(lambda e: e.plan.intersections, "The plan has no intersections.")
SEARCHES = Condition(searching, "No system is 1:N.")
VERIFIES = Condition(verifying, "No system is 1:1.")
MATCHES = Condition(lambda e: searching(e) or verifying(e), "No system compares samples.")
SCORES = Condition(lambda e: any(s.has_scores for s in e.plan.systems.values()), "No system has scores.")
LOGS = Condition(lambda e: any(s.transactions for s in e.plan.systems.values()), "No system has transactions.")
VARYING = Condition(lambda e: varying(e) or e.hidden_thresholds, "No system varies its threshold by group.")
SAMPLE = Condition(lambda e: e.plan.population == "sample", "The subjects are the whole population.")
BUDGET = Condition(lambda e: e.plan.sample_size.budget, "The plan sets no budget.")
BENCHMARKS = Condition(lambda e: e.plan.benchmarks, "The plan has no benchmarks.")
DIFFERENTIALS = Condition(lambda e: e.results.differentials, "No differential was computed.")
PLANNED_MEASURED = Condition(lambda e: not e.metrics or any(e.families()), "No planned metric was measured by group.")
PAIRS = Condition(lambda e: e.all_gaps(*TWO_GROUP_MEASURES), "No two groups were compared.")
LIVE = Condition(
    lambda e: e.plan.evaluation in ("scenario", "operational") or (e.plan.evaluation is None and LOGS.holds(e)),
    "The plan does not call this a scenario or operational test.",
)
CRITERIA = Condition(lambda e: e.plan.criteria, "The plan has no acceptance criteria.")
FMR = Condition(lambda e: e.has("fmr"), "There are no non-mated comparisons.")
RATES = Condition(lambda e: e.results.rates, "There are no rates.")
REGRESSIONS = Condition(lambda e: e.plan.regressions, "The plan asks for no regression.")
SELF_REPORT = Condition(
    lambda e: any(var.self_reported for var in variables(e)),
    "No variable is stated to be self-reported.",
)
SHORT = Condition(lambda e: e.shortfalls, "No group is short of a target.")
HYPOTHESES = Condition(lambda e: e.plan.hypotheses, "The plan has no hypotheses.")
SWEPT = Condition(lambda e: e.results.sweep, "There are no curves across thresholds.")
SUMMARISED = Condition(lambda e: e.all_gaps(*STANDARD_SUMMARIES), "No summary of groups was computed.")
