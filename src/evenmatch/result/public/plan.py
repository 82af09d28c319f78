"""The plan of a public edition, which is the copy of a result that is fit to publish.

Nothing is copied unless it is named here. A `Disclosure` says which variables may be shown, and `PublicNames` gives the
aliases of the systems, and a stand-in for any other name that would give a system away.
"""

from typing import Any

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.plan.analysis import Condition, Criterion
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import System
from evenmatch.plan.variables import Variable
from evenmatch.result.base import SUPPRESSED
from evenmatch.result.model import Results
from evenmatch.result.public.blinding import PublicNames, vendor_aliases
from evenmatch.result.public.disclosure import Disclosure

_ANALYSIS_KEYS = {"confidence", "power", "min_subjects", "zero_rule", "interval", "seed", "measures"}
_CRITERION_KEYS = {"measure", "limit", "scope", "level", "one_threshold", "kinds", "gallery_share"}


def public_plan(results: Results, plan: Plan, disclosure: Disclosure, names: PublicNames) -> Plan:
    """Return a plan that has the settings and limits of the real one, placeholders for systems, and no statements."""
    published = set(plan.variable_names) - disclosure.omitted_variables
    metrics = list(dict.fromkeys(names.metric(metric) for metric in results.planned_metrics))

    keys = plan.model_dump(include={"format", "evaluation", "population"}, exclude_unset=True)
    keys["analysis"] = plan.analysis.model_dump(include=_ANALYSIS_KEYS) | {"metrics": metrics}
    keys["variables"] = {
        names.variable(name): _public_variable_keys(results, name, variable, disclosure, names)
        for name, variable in plan.variables.items()
        if name in published
    }
    keys["intersections"] = [
        {"of": [names.variable(part) for part in intersection.of]}
        for intersection in plan.intersections
        if published.issuperset((intersection.name, *intersection.of))
    ]
    vendors = vendor_aliases(results, names.aliases)
    keys["systems"] = {
        alias: _placeholder_system(plan.systems.get(name), vendors.get(results.vendor_of(name)))
        for name, alias in names.aliases.items()
    }
    keys["effect"] = {
        names.metric(metric): effect.model_dump(include={"ratio", "difference"})
        for metric, effect in plan.effect.items()
    }
    keys["conditions"] = {
        names.label(name): _public_condition_keys(plan.conditions.get(name, Condition()), names)
        for name in _named_conditions(results, plan)
    }
    keys["criteria"] = [
        _public_criterion_keys(criterion, names)
        for criterion in plan.criteria
        if criterion.variable is None or criterion.variable in published
    ]
    keys["benchmarks"] = [
        {"metric": names.metric(benchmark.metric), "value": benchmark.value}
        for benchmark in plan.benchmarks
        if benchmark.metric not in disclosure.rare_exceptions
    ]
    return Plan.model_validate(keys)


def _public_variable_keys(
    results: Results, name: str, variable: Variable, disclosure: Disclosure, names: PublicNames
) -> dict[str, Any]:
    """Return the keys by which a report words a variable and its published groups. None tells of another group."""
    shown = [row for row in results.groups if row.variable == name and disclosure.shows_group(name, row.group)]
    keys = variable.model_dump(include={"kind", "scale"})
    keys |= {"label": names.wording(variable.label), "unit": names.wording(variable.unit)}
    group_labels = {}
    for row in shown:
        if label := names.wording(variable.group_labels.get(row.group)):
            group_labels[names.label(row.group)] = label
    edges = {edge for row in shown for edge in (row.lower_edge, row.upper_edge) if edge is not None}
    keys |= {"group_labels": group_labels, "bins": sorted(edges)}
    return {key: value for key, value in keys.items() if value}


def _named_conditions(results: Results, plan: Plan) -> list[str]:
    """Return the conditions that an edition may name: in a criterion, as a confounder, or as held equal."""
    named = {row.factor for row in results.confounding if row.confounded}
    for finding in results.findings:
        named.update(results.parts_of(finding.by) if finding.by else ())
    in_criteria = [criterion.each for criterion in plan.criteria if criterion.each and criterion.each != SPECIES]
    with_label = [name for name, condition in plan.conditions.items() if condition.label and name in named]
    return list(dict.fromkeys([*in_criteria, *with_label]))


def _public_condition_keys(condition: Condition, names: PublicNames) -> dict[str, Any]:
    """Return the keys by which a report words a condition and its levels."""
    keys = {"label": names.wording(condition.label), "bins": condition.bins, "quantiles": condition.quantiles}
    return {key: value for key, value in keys.items() if value}


def _public_criterion_keys(criterion: Criterion, names: PublicNames) -> dict[str, Any]:
    """Return the keys of a criterion as the public plan has them."""
    keys = criterion.model_dump(include=_CRITERION_KEYS)
    keys["metric"] = names.metric(criterion.metric)
    keys["variable"] = names.variable(criterion.variable) if criterion.variable else criterion.variable
    if criterion.versus_system is not None:
        keys["versus_system"] = names.system(criterion.versus_system)
    if criterion.named_systems:
        # The aliases are sorted, because the plan's order could tell which system is which.
        keys["system"] = sorted({names.system(name) for name in criterion.named_systems})
    if criterion.each:
        keys["each"] = SPECIES if criterion.each == SPECIES else names.label(criterion.each)
    return keys


def _placeholder_system(system: System | None, vendor_alias: str | None) -> dict[str, Any]:
    """Return a system's section of the public plan, with a placeholder for every file and column name.

    Besides the vendor's alias it keeps one fact: whether the system's inputs hold only people's own attempts, since a
    report then must not warn that there are no non-mated ones.
    """
    comparisons = {"path": SUPPRESSED, "decision": SUPPRESSED}
    if system is not None and system.has_only_own_attempts:
        comparisons["subject"] = SUPPRESSED
    if vendor_alias is None:
        return {"comparisons": comparisons}
    return {"comparisons": comparisons, "vendor": vendor_alias}
