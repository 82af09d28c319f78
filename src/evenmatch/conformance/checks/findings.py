"""7.4.2 to 7.6: what is reported with each differential."""

from collections import Counter

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance import planned
from evenmatch.conformance.checks.measures import family_of, given_by_group
from evenmatch.conformance.departures import reason_for
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import DECISION_RATES, TWO_GROUP_MEASURES
from evenmatch.conformance.requirement import (
    DAMAGED,
    NO_METRICS,
    Finding,
    declared,
    for_families,
    met,
    not_applicable,
    statement,
    unmet,
    worst,
)
from evenmatch.conformance.wording import listed, metric_name, series


def groups_named(evidence: Evidence) -> Finding:
    wanting = (family_of(row) for row in evidence.all_gaps(*TWO_GROUP_MEASURES) if None in (row.group, row.versus))
    return for_families(wanting, "A comparison does not name its groups", DAMAGED, "Each comparison names its groups.")


def shortfall_explained(evidence: Evidence) -> Finding:
    plan = evidence.plan
    keys = {name: f"{planned.key_of(plan, name)}.target_subjects" for name in evidence.shortfalls}
    if wanting := [name for name, key in keys.items() if reason_for(plan, key) is None]:
        return unmet(f"{listed(wanting)} fell short of the target, and no deviation says why.", "deviations")
    return declared(f"A deviation explains the sizes of {listed(keys)}.")


def detectable_given(evidence: Evidence) -> Finding:
    # Sizes too small to detect anything have no figure, and a note that says so.
    shown = {(row.system, row.variable, row.metric) for row in evidence.results.detectable if row.baseline is not None}
    lacking = [f for f in evidence.families() if f not in shown and evidence.gaps(*f, *TWO_GROUP_MEASURES)]
    field = f"expected.{lacking[0][2]}" if lacking else ""
    return for_families(lacking, "There is no detectable effect", field, "Each comparison has its detectable effect.")


def threshold_explained(evidence: Evidence) -> Finding:
    plan = evidence.plan
    return worst(
        (
            statement(threshold.rationale if threshold else None, f"{planned.threshold_key(plan, system)}.rationale")
            for system, threshold in planned.thresholds(plan).items()
        ),
        not_applicable("Searches are judged by rank alone."),
    )


def values_given(evidence: Evidence) -> Finding:
    return given_by_group(evidence, evidence.metrics, "Each metric is given for each group.")


def gaps_given(evidence: Evidence) -> Finding:
    measures = (*TWO_GROUP_MEASURES, "ratio_to_benchmark")
    wanting = (family for family in evidence.families() if not evidence.gaps(*family, *measures))
    detail = "Each metric has its differentials for each variable."
    found = for_families(wanting, "Too few groups could be compared", "variables", detail)
    return found if evidence.metrics else NO_METRICS


def intervals_given(evidence: Evidence) -> Finding:
    # Beyond the study's own metrics, a percentile of few durations may be unbounded.
    wanting = (
        family_of(row)
        for row in evidence.results.differentials
        if row.estimate is not None and row.lower is None and row.upper is None
        if row.metric in evidence.metrics or metric_entry(row.metric).kind == "rate"
    )
    detail = f"Each has a {evidence.plan.analysis.confidence * 100:g}% interval."
    return for_families(wanting, "A differential has no interval", "analysis.min_subjects", detail)


def interval_method(evidence: Evidence) -> Finding:
    found, analysis = intervals_given(evidence), evidence.plan.analysis
    unit = "trials, since no people are named" if evidence.anonymous else "people"
    method = met(f"The method is {analysis.interval!r}. It counts {unit}, and the seed is {analysis.seed}.")
    return found if found.falls_short else method


def both_verdicts(evidence: Evidence) -> Finding:
    if not evidence.metrics:
        return NO_METRICS
    gaps, names = [], series(map(metric_name, evidence.metrics))
    for family in evidence.families():
        rows = evidence.gaps(*family, *TWO_GROUP_MEASURES)
        if any(row.significant is None for row in rows):
            gaps.append(unmet(f"A gap in {family[2]} was not tested.", DAMAGED))
        if rows and all(row.operational is None for row in rows):
            gaps.append(unmet(f"Nothing says whether a gap in {family[2]} matters.", f"effect.{family[2]}"))
    return worst(gaps, met(f"Each gap in {names} is tested against parity and held against the effect magnitude."))


def hypotheses_judged(evidence: Evidence) -> Finding:
    outcomes = {row.id: row for row in evidence.results.hypotheses}

    def finding(name: str, computed: bool, verdict: str | None) -> Finding:
        if name not in outcomes or not (computed or verdict):
            return unmet(f"Hypothesis {name!r} has no outcome.", f"hypotheses.{name}.outcome")
        return met("Outcomes follow from the findings.") if computed else declared(f"The tester judged {name!r}.")

    return worst(finding(entry.id, entry.expect is not None, entry.outcome) for entry in evidence.plan.hypotheses)


def benchmarks_sourced(evidence: Evidence) -> Finding:
    def finding(metric: str, value: float, source: str | None) -> Finding:
        if not evidence.has(metric):
            return unmet(f"No system gives {metric}, so its benchmark is idle.", "benchmarks")
        if source is not None and statement(source, "").falls_short:
            return statement(source, f"benchmarks.{metric}.source")
        return declared(f"The benchmark for {metric} is {value:g}.")

    return worst(finding(entry.metric, entry.value, entry.source) for entry in evidence.plan.benchmarks)


def benchmarks_tested(evidence: Evidence) -> Finding:
    tested = {row.metric for row in evidence.all_gaps("ratio_to_benchmark") if row.p_value is not None}
    if idle := [entry.metric for entry in evidence.plan.benchmarks if entry.metric not in tested]:
        return unmet(f"Nothing was tested against the benchmark for {series(idle)}.", "benchmarks")
    alpha = evidence.plan.analysis.alpha
    return met(f"The test is two-sided at alpha {alpha:g}, from each group's interval, with Holm's adjustment.")


def one_operating_point(evidence: Evidence) -> Finding:
    fixed = {row.system for row in evidence.results.thresholds}
    unfixed = {row.system for row in evidence.results.sweep} - fixed
    if loose := sorted(filter(evidence.plan.threshold_of, unfixed)):
        return unmet(f"{listed(loose)} has curves and no threshold.", DAMAGED)
    return met("Differentials are taken at the operating threshold. Curves only illustrate them.")


def swept(evidence: Evidence) -> Finding:
    results = evidence.results
    with_gaps = {row.system for row in results.sweep_differentials}
    compared = {row.system for row in results.differentials if row.variable and row.metric in DECISION_RATES}
    if wanting := [row.system for row in results.sweep if row.system in compared - with_gaps]:
        return unmet(f"{listed(wanting)} has rates across thresholds, and no differentials.", DAMAGED)
    counts = Counter(system for system, _ in dict.fromkeys((row.system, row.threshold) for row in results.sweep))
    return met(f"The rates of {listed(counts)} are given at {min(counts.values()):,} thresholds or more.")


def exceptions_counted(evidence: Evidence) -> Finding:
    kinds = sorted({metric for _, metric in evidence.measured if metric.startswith("exception:")})
    if not kinds:
        return unmet("No log records an exception.", "systems.NAME.transactions.exception")
    return given_by_group(evidence, kinds, f"Given by group: {listed(kind.partition(':')[2] for kind in kinds)}.")
