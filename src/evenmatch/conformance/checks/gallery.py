"""Checks of a 1:N system's gallery, which several clauses ask for."""

from collections import defaultdict

from evenmatch.conformance.conditions import searching
from evenmatch.conformance.evidence import MOST_UNKNOWN, Evidence
from evenmatch.conformance.requirement import Finding, declared, disclosed, met, unmet, worst
from evenmatch.conformance.wording import counted, listed
from evenmatch.result.labels import MISSING


def _references(evidence: Evidence, system: str) -> dict[str | None, dict[str | None, int]]:
    """By variable and group. The whole gallery is under None and None."""
    found: dict[str | None, dict[str | None, int]] = defaultdict(dict)
    for row in evidence.results.gallery:
        if row.system == system:
            found[row.variable][row.group] = row.references
    return found


def gallery_total(evidence: Evidence) -> Finding:
    def finding(system: str) -> Finding:
        if total := _references(evidence, system)[None].get(None):
            return met(f"{system!r} searched {counted(total, 'reference')}.")
        return unmet(f"The gallery of {system!r} was not counted.", f"systems.{system}")

    return worst(map(finding, searching(evidence)))


def gallery_counted(evidence: Evidence) -> Finding:
    gaps = []
    for system in searching(evidence):
        references = _references(evidence, system)
        total = references[None].get(None)
        wrong = [name for name in evidence.plan.variable_names if sum(references[name].values()) != total]
        if wrong:
            problem = f"The groups of {listed(wrong)} do not add up to the gallery of {system!r}."
            gaps.append(unmet(problem, f"systems.{system}"))
    # Whoever discloses the unknown references once has disclosed them for every clause.
    labelled = disclosed(evidence, "6.2.3-a", gallery_labelled(evidence))
    return worst([gallery_total(evidence), *gaps, *([labelled] if labelled.falls_short else [])])


def gallery_labelled(evidence: Evidence) -> Finding:
    findings = []
    for system in searching(evidence):
        references = _references(evidence, system)
        total = references[None].get(None, 0)
        for name in evidence.plan.variables:
            known = sum(count for label, count in references[name].items() if label != MISSING)
            if not known or total - known > MOST_UNKNOWN * total:
                share = f"{total - known:,} of the {total:,} references of {system!r} ({1 - known / max(total, 1):.0%})"
                findings.append(unmet(f"{name!r} is unknown for {share}.", "subjects"))
            elif known < total:
                findings.append(met(f"{name!r} is known for {known:,} of the {total:,} references of {system!r}."))
    return worst(findings, met("Every reference has its groups."))


def gallery_kept_apart(evidence: Evidence) -> Finding:
    probed = {row.system for row in evidence.results.population if row.role == "probe"}
    if lacking := [name for name in searching(evidence) if name not in probed]:
        return unmet(f"The probes of {listed(lacking)} were not counted.", f"systems.{lacking[0]}")
    if (total := gallery_total(evidence)).falls_short:
        return total
    return met("Probes and gallery are counted apart, and rates go by the probe's group.")


def gallery_design(evidence: Evidence) -> Finding:
    design = evidence.plan.gallery.design
    if design is None:
        return unmet("The plan does not say how the gallery is made up.", "gallery.design")
    if design == "representative" or evidence.planning:
        return declared(f"The gallery is {design}. Results hold for this gallery only.")

    def finding(system: str) -> Finding:
        references = _references(evidence, system)
        # A drawn gallery that cannot be split evenly is one reference out.
        even = [
            name
            for name in evidence.plan.variable_names
            if MISSING not in {label for label, count in references[name].items() if count}
            and len(counts := [count for count in references[name].values() if count]) > 1
            and max(counts) - min(counts) <= 1
        ]
        if even:
            return met(f"The gallery of {system!r} is balanced by {listed(even)}. Results hold for it only.")
        return unmet(f"The gallery of {system!r} is balanced by no variable.", "gallery.design")

    return worst(map(finding, searching(evidence)))
