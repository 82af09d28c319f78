"""Checks of a 1:N system's gallery, which several clauses ask for.

The gallery is the enrolled references that each search goes through. Its size and its mix of groups affect the error
rates, so they must be known and reported.

Each check takes the `Evidence`, a result with its test plan, and returns an `Assessment` such as `met(...)` or
`unmet(problem, plan key to change)`. `worst` combines several. `MISSING` labels the references whose group is unknown.
"""

from evenmatch.conformance.assessment import Assessment, declared, met, unmet, worst
from evenmatch.conformance.checks.common import allowing_for_disclosure
from evenmatch.conformance.evidence import MOST_UNKNOWN_SHARE, Evidence
from evenmatch.conformance.wording import count_of, quoted_series
from evenmatch.plan.labels import MISSING


def _references_by_group(evidence: Evidence, system: str, variable: str | None) -> dict[str | None, int]:
    """Return the number of references in each group of a variable, in one system's gallery.

    With None for the variable, the only entry is the size of the whole gallery, under the key None.
    """
    rows = evidence.results.gallery
    return {row.group: row.references for row in rows if row.system == system and row.variable == variable}


def _gallery_size(evidence: Evidence, system: str) -> int | None:
    """Return the number of references in a system's whole gallery, if they were counted."""
    return _references_by_group(evidence, system, variable=None).get(None)


def size_known(evidence: Evidence) -> Assessment:
    """Check that each gallery's references were counted."""
    assessments = []
    for system in evidence.searching_systems:
        size = _gallery_size(evidence, system)
        if size:
            assessments.append(met(f"{system!r} searched {count_of(size, 'reference')}."))
        else:
            assessments.append(unmet(f"The gallery of {system!r} was not counted.", f"systems.{system}"))
    return worst(assessments)


def groups_known(evidence: Evidence) -> Assessment:
    """Check that at most `MOST_UNKNOWN_SHARE` of each gallery's references lack a value, for each variable."""
    assessments = []
    for system in evidence.searching_systems:
        size = _gallery_size(evidence, system) or 0
        of_gallery = f"of the {size:,} references of {system!r}"
        for variable in evidence.plan.variables:
            references = _references_by_group(evidence, system, variable)
            known = sum(count for label, count in references.items() if label != MISSING)
            unknown = size - known
            if not known or unknown > MOST_UNKNOWN_SHARE * size:
                unknown_share = 1 - known / max(size, 1)
                problem = f"{variable!r} is unknown for {unknown:,} {of_gallery} ({unknown_share:.0%})."
                assessments.append(unmet(problem, "subjects"))
            elif unknown > 0:
                assessments.append(met(f"{variable!r} is known for {known:,} {of_gallery}."))
    return worst(assessments, if_none=met("Every reference has its groups."))


def counted_by_group(evidence: Evidence) -> Assessment:
    """Check that each gallery's size and groups are known, and that each variable's groups add up to that size."""
    assessments = [size_known(evidence)]
    for system in evidence.searching_systems:
        size = _gallery_size(evidence, system)
        miscounted = [
            variable
            for variable in evidence.plan.variable_names
            if sum(_references_by_group(evidence, system, variable).values()) != size
        ]
        if miscounted:
            problem = f"The groups of {quoted_series(miscounted)} do not add up to the gallery of {system!r}."
            assessments.append(unmet(problem, f"systems.{system}"))
    # 6.2.3-a is the requirement that `groups_known` checks. A deviation that is disclosed there is one here too.
    groups = allowing_for_disclosure(evidence, "6.2.3-a", groups_known(evidence))
    if groups.falls_short:
        assessments.append(groups)
    return worst(assessments)


def counted_apart_from_probes(evidence: Evidence) -> Assessment:
    """Check that each 1:N system's probes were counted, as well as its gallery."""
    with_probes = {row.system for row in evidence.results.population if row.role == "probe"}
    uncounted = [system for system in evidence.searching_systems if system not in with_probes]
    if uncounted:
        return unmet(f"The probes of {quoted_series(uncounted)} were not counted.", f"systems.{uncounted[0]}")
    size = size_known(evidence)
    if size.falls_short:
        return size
    return met("Probes and gallery are counted apart, and rates go by the probe's group.")


def representative_or_balanced(evidence: Evidence) -> Assessment:
    """Check that the plan says how the gallery is made up, and that a gallery called balanced is so.

    To be balanced by any one variable is enough. A gallery called representative rests on the tester's word.
    """
    design = evidence.plan.gallery.design
    if design is None:
        return unmet("The plan does not say how the gallery is made up.", "gallery.design")
    if design == "representative" or evidence.before_data:
        return declared(f"The gallery is {design}.", "Results hold for this gallery only.")

    assessments = []
    for system in evidence.searching_systems:
        balanced_by = [name for name in evidence.plan.variable_names if _is_balanced(evidence, system, name)]
        if balanced_by:
            balance = f"The gallery of {system!r} is balanced by {quoted_series(balanced_by)}."
            assessments.append(met(balance, "Results hold for it only."))
        else:
            assessments.append(unmet(f"The gallery of {system!r} is balanced by no variable.", "gallery.design"))
    return worst(assessments)


def _is_balanced(evidence: Evidence, system: str, variable: str) -> bool:
    """Return whether all of a gallery's references have a group, and are split evenly among two groups or more."""
    references = _references_by_group(evidence, system, variable)
    if references.get(MISSING):
        return False
    counts = [count for count in references.values() if count]
    # Groups may differ by one reference, since the gallery's size need not be a multiple of the number of groups.
    return len(counts) > 1 and max(counts) - min(counts) <= 1
