"""6.3: the threshold, or the rank, that decisions are made at."""

from collections.abc import Iterator

from evenmatch.conformance import planned
from evenmatch.conformance.conditions import varying
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.requirement import (
    DAMAGED,
    Finding,
    declared,
    deviation,
    met,
    not_applicable,
    unmet,
    worst,
)


def undeclared(system: str) -> Finding:
    detail = f"The scores and decisions of {system!r} show several thresholds, and the plan declares none by group."
    return unmet(detail, f"systems.{system}.threshold.by_group")


def threshold_chosen(evidence: Evidence) -> Finding:
    return worst(_threshold_findings(evidence), not_applicable("Searches are judged by rank alone."))


def _threshold_findings(evidence: Evidence) -> Iterator[Finding]:
    achieved = {row.system: row.achieved for row in evidence.results.thresholds}
    verb = "is to meet" if evidence.planning else "meets"
    for system, threshold in planned.thresholds(evidence.plan).items():
        key = planned.threshold_key(evidence.plan, system)
        target = threshold and (threshold.target_fmr or threshold.target_fpir)
        if system in evidence.hidden_thresholds:
            yield undeclared(system)
        elif threshold is None:
            yield unmet(f"{system!r} gives decisions, and the plan does not say at what threshold.", f"{key}.value")
        elif threshold.within is not None:
            yield deviation(
                f"The target is met on same-group pairs of {threshold.within!r}, not on all pairs.",
                f"{key}.within",
            )
        elif target and (achieved.get(system) or 0) > target * (1 + 1e-9):
            yield unmet(f"The threshold of {system!r} misses its target.", DAMAGED)
        elif target:
            yield met(f"The threshold {verb} a target of {target:g} on all groups together.")
        elif threshold.operational:
            yield declared("The threshold is the one meant for operation.")
        else:
            says_so = "is not" if threshold.operational is False else "is not stated to be"
            yield unmet(f"The fixed threshold {says_so} the one meant for operation.", f"{key}.operational")


def operating_point_given(evidence: Evidence) -> Finding:
    """Each system's threshold or rank, as it was applied."""
    rows = {row.system: row for row in evidence.results.thresholds}
    findings = []
    for name, system in evidence.plan.systems.items():
        threshold = planned.thresholds(evidence.plan).get(name)
        if name in evidence.hidden_thresholds:
            findings.append(undeclared(name))
        elif name in rows:
            point = (
                "a threshold for each group"
                if name in varying(evidence)
                else f"a {rows[name].direction} of {rows[name].value:.6g}"
            )
            findings.append(met(f"{name!r} decides at {point}."))
        elif system.searches and evidence.plan.threshold_of(name) is None:
            findings.append(met(f"{name!r} is judged by rank alone."))
        elif system.verifies and not system.has_scores and threshold is not None:
            findings.append(declared(f"{name!r} gives decisions, at the threshold that the plan states."))
        elif system.verifies or system.searches:
            findings.append(unmet(f"The threshold of {name!r} is not known.", f"systems.{name}.threshold.value"))
    return worst(findings)
