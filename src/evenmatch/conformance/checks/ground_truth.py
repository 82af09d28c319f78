"""5.2: how each demographic variable is established."""

from evenmatch.conformance import planned
from evenmatch.conformance.checks.per_variable import (
    FROM_SAMPLE,
    Var,
    has_groups,
    method_in,
    sources_of,
    variables,
    volunteered_or,
)
from evenmatch.conformance.evidence import MOST_UNKNOWN, Evidence
from evenmatch.conformance.requirement import (
    NO_VARIABLES,
    Check,
    Finding,
    declared,
    deviation,
    met,
    not_applicable,
    stated,
    unmet,
    worst,
)
from evenmatch.conformance.wording import counted, listed, series
from evenmatch.plan.statements_text import is_answer
from evenmatch.plan.variables import Kind

_SEXES = (("f", "m"), ("female", "male"), ("woman", "man"), ("women", "men"))
_MOST_GENDERS = 5


def variables_identified(evidence: Evidence) -> Finding:
    if not evidence.plan.variables:
        return NO_VARIABLES
    gaps = []
    for var in variables(evidence):
        labels = set(map(planned.folded, var.labels))
        if not var.kinds and var.spec.kind is None:
            gaps.append(var.gap("is of no stated kind", "kind"))
        elif not var.kinds and any(labels.issuperset(pair) for pair in _SEXES) and len(labels) <= _MOST_GENDERS:
            gaps.append(var.gap("has the groups of sex or gender, and is of neither kind", "kind"))
    for row in evidence.results.departures:
        table, _, name = row.field.partition(".")
        if table in ("variables", "intersections") and name in evidence.plan.variable_names and row.planned is None:
            late = f"{name!r} was added after the plan was registered, so its results are exploratory."
            gaps.append(deviation(late, row.field) if row.reason else unmet(late, "deviations"))
    return worst(gaps, met(f"The variables are {listed(evidence.plan.variables)}."))


def values_in_groups(var: Var) -> Finding:
    if unplanned := var.evidence.unplanned(var.name):
        return var.gap(f"has {listed(unplanned)} in the data and not in the plan", "groups")
    found = has_groups(var)
    if found.falls_short or var.evidence.planning:
        return found
    return met("The data have no group that the plan lacks.")


def groups_belong_to_people(evidence: Evidence) -> Finding:
    if evidence.anonymous:
        return unmet("The trials do not say whose samples they compare.", "subjects")
    gaps = [var.gap("has a value for nobody", "column") for var in variables(evidence) if not evidence.sizes[var.name]]
    if unknown := sum(row.rows for row in evidence.results.ledger if row.reason == "unknown_subject"):
        gaps.append(deviation(f"Set aside for naming someone unknown: {counted(unknown, 'row')}.", "subjects"))
    gaps += [
        unmet(f"{name!r} is unknown for {people:,} of {everyone:,} people ({people / everyone:.0%}).", "subjects")
        for name, (people, everyone) in evidence.unknown.items()
        if people > MOST_UNKNOWN * everyone and evidence.sizes[name]
    ]
    remark = f" Some of them have no value for {listed(evidence.unknown)}." if evidence.unknown else ""
    return worst(gaps, met(f"Every trial belongs to known people.{remark}"))


def collected_for_purpose(evidence: Evidence) -> Finding:
    origin = evidence.plan.data.origin
    if origin is None:
        return unmet("The plan does not say whether the data were collected for this test.", "data.origin")
    if origin == "historical":
        return deviation("The data were collected for another purpose.", "data.origin")
    return stated("data.identity_ground_truth")(evidence)


def resolution_stated(var: Var) -> Finding:
    step = [] if var.spec.resolution else [var.gap("has no stated resolution", "resolution")]
    return worst([var.says("unit"), *step])


def ethnicity_source(var: Var) -> Finding:
    evaluation = var.evidence.plan.evaluation
    if evaluation is None and "id_document" in var.methods:
        return unmet("Identity data may give ethnicity in an operational test only.", "evaluation")
    return volunteered_or(*(["id_document"] if evaluation == "operational" else []))(var)


def several_choices(var: Var) -> Finding:
    if var.spec.multi_select is None:
        return var.gap("takes one choice only", "multi_select")
    return declared(f"People who chose several are a group of their own in {var.name!r}.")


def options_in_plan(var: Var) -> Finding:
    registration = var.evidence.registration
    first = registration.plan.variables.get(var.name, var.spec) if registration else var.spec
    if var.spec.options_presented and not first.options_presented:
        return var.gap("had no choices in the registered plan", "options_presented")
    if not var.spec.options_presented:
        return var.gap("has no list of choices", "options_presented")
    return met(f"The plan lists {counted(len(var.spec.options_presented), 'choice')} for {var.name!r}.")


def not_a_proxy(claimed: tuple[Kind, ...], source: Kind | None = None) -> Check:
    """A check that no variable passes something else off as one of the `claimed` kinds."""

    def check(evidence: Evidence) -> Finding:
        everything = variables(evidence)
        gaps = [
            var.breach(f"comes from {series(sorted(found))}", "derived_from" if var.spec.derived_from else "column")
            for var in everything
            for claim in claimed
            if claim in var.kinds
            if (found := {kind for kind in sources_of(var) if kind != claim and source in (None, kind)})
        ]
        subject = source or claimed[0]
        if not gaps and not any(subject in var.kinds for var in everything):
            return not_applicable(f"No variable is of the kind {subject}.")
        return worst(gaps, declared("No name, column or derivation in the plan shows such a proxy."))

    return check


def departs_on_ethnicity(var: Var) -> bool:
    known = var.spec.method is not None and (var.spec.voluntary is not None or not var.self_reported)
    return sources_of(var) != {"ethnicity"} or (known and ethnicity_source(var).falls_short)


def granularity_explained(var: Var) -> Finding:
    if var.spec.finer_than_country is None:
        return var.gap("may or may not be finer than a country", "finer_than_country")
    return var.says("grouping_rationale")


def measured_with_unit(var: Var) -> Finding:
    unit = [] if is_answer(var.spec.unit) else [var.gap("has no unit", "unit")]
    return worst([method_in("self_report", "measured")(var), *unit])


def lightness_is_l_star(var: Var) -> Finding:
    if var.spec.scale is None:
        return var.gap("has no stated scale", "scale")
    if var.spec.scale != "cielab_l":
        return var.breach(f"is on the scale {var.spec.scale}", "scale")
    edges = [row.lower_edge for row in var.evidence.results.groups if row.variable == var.name]
    if any(edge is not None and not 0 <= edge <= 100 for edge in [*edges, *(var.spec.bins or ())]):
        return var.gap("is cut outside 0 to 100, so it cannot be L*", "scale")
    return method_in("measured", "photographic")(var)


def lightness_read_by_meter(var: Var) -> Finding:
    return worst([method_in("measured")(var), var.says("instrument")])


def camera_calibrated(var: Var) -> Finding:
    if var.methods & {"photographic", *FROM_SAMPLE} and not var.spec.calibrated_in_environment:
        return var.breach("comes from images of a camera that was not calibrated on site", "calibrated_in_environment")
    return var.method_is(lambda method: True)


def not_measured_l_star(var: Var) -> bool:
    return var.spec.scale not in (None, "cielab_l") or bool(var.methods - {"measured", "photographic"})


def intersections_established(evidence: Evidence) -> Finding:
    parts = {var.name: var for var in variables(evidence)}
    return worst(
        declared("Stated in the plan.")
        if is_answer(crossed.method_statement)
        else worst(parts[name].says("method_statement") for name in crossed.of)
        for crossed in evidence.plan.intersections
    )
