"""Checks that the groups were sampled and treated alike (6.10.2).

The test plan's section `sampling` has true-or-false *promises*, such as `same_capture`, and a `control_strategy` for
other influences on performance. The data contradict these when a *factor*, such as the device or another variable, is
*confounded* with a variable, or "goes with" it: some groups met some of the factor's values more than others did. The
*deployment* is the real use of the system, for which the plan may state each group's share of the users.

Each check takes the `Evidence`, a result with its plan, and returns an `Assessment`: `declared` if it rests on the
tester's word, or `unmet(problem, plan key to change)`.
"""

import re

from evenmatch.conformance.assessment import Assessment, assess_promise, assess_statement, declared, unmet, worst
from evenmatch.conformance.checks.common import Check
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.variables import study_variables
from evenmatch.conformance.wording import quoted_series, series
from evenmatch.plan.variables import split_crossed_name
from evenmatch.result.scenario import ConfoundingRow

_METHOD_COLUMN = re.compile(r"(.*[ _])?method", re.IGNORECASE)
"""The name of a column that says how a person's value was established."""
_FORM_COLUMN = re.compile(r"form([ _]version)?", re.IGNORECASE)
"""The name of a column that says which questionnaire a person was given."""


def sample_representative(evidence: Evidence) -> Assessment:
    """Check that the plan says how typical its subjects are, and that their mix of groups is like the deployment's.

    A different mix is accepted if the plan's `control_strategy`, "balanced" or "fixed", makes it deliberate. A group of
    the deployment of which nobody was tested is never accepted.
    """
    sampling = evidence.plan.sampling
    statement = assess_statement(sampling.representativeness, "sampling.representativeness")
    shares = evidence.results.representation
    if statement.falls_short or not shares:
        return statement

    untested = [row.group for row in shares if row.stated_share and not row.subjects]
    if untested:
        problem = f"The deployment has {quoted_series(untested)}, and nobody of them was tested."
        return unmet(problem, "deployment.shares")
    differences = series(
        f"{row.group!r} is {row.sample_share:.0%} of the sample and {row.stated_share:.0%} of the users"
        for row in shares
        if row.departs  # The two shares differ by a notable factor, and by more than chance explains.
    )
    if not differences:
        return statement.followed_by("No group's share departs from that of the deployment.")
    if sampling.control_strategy in ("balanced", "fixed"):
        return statement.followed_by(f"By design, {differences}, so only the projected overall rates carry over.")
    return unmet(f"The sample is not like the deployment: {differences}.", "deployment.shares")


def promise_kept(field: str) -> Check:
    """Return a check that `sampling.FIELD` is true in the plan, and that no confounded factor contradicts it."""

    def check(evidence: Evidence) -> Assessment:
        plan_key = f"sampling.{field}"
        assessments = [assess_promise(getattr(evidence.plan.sampling, field), plan_key)]
        for row in _confounding_against(evidence, field):
            shortfall = unmet(f"In the data, {row.factor!r} goes with {row.variable!r}.", plan_key)
            if _is_adjusted_for(evidence, row):
                shortfall = shortfall.followed_by("The gaps are also given adjusted for it.")
            assessments.append(shortfall)
        return worst(assessments)

    return check


def everyone_asked_alike(evidence: Evidence) -> Assessment:
    """Check that the plan promises everyone the same options, and that the data show only one questionnaire."""
    plan_key = "sampling.same_options"
    assessments = [assess_promise(evidence.plan.sampling.same_options, plan_key)]
    for row in evidence.results.confounding:
        factor_varies = row.levels > 1
        if factor_varies and _FORM_COLUMN.fullmatch(row.factor):
            assessments.append(unmet(f"The data have {row.levels:,} values of {row.factor!r}.", plan_key))
    return worst(assessments)


def influences_controlled(evidence: Evidence) -> Assessment:
    """Check that the plan has a strategy for other influences on performance, and that the data bear it out.

    An influence that goes with a variable is acceptable if the plan adjusts for it, or samples the population as it is.
    """
    strategy = evidence.plan.sampling.control_strategy
    plan_key = "sampling.control_strategy"
    if strategy is None:
        return unmet(f"The plan has no {plan_key}.", plan_key, key_is_in_text=True)
    if strategy == "none":
        return unmet("Nothing is controlled.", plan_key)

    assessments = [declared(f"The strategy is {strategy}.")]
    kinds_of_variable = _kinds_of_each_variable(evidence)
    for row in _confounding_against(evidence, "control_strategy"):
        # Two variables of one kind, such as country and region of birth, or sex and gender, cannot be balanced
        # against each other. So it is no fault that they go together.
        factor_kinds = kinds_of_variable.get(row.factor, set())
        if any(factor_kinds & kinds_of_variable.get(part, set()) for part in evidence.plan.parts_of(row.variable)):
            continue
        fact = f"In the data, {row.factor!r} goes with {row.variable!r}"
        if _is_adjusted_for(evidence, row):
            assessments.append(declared(f"{fact}, and the plan's adjusted gaps hold it level."))
        elif strategy == "population":
            assessments.append(declared(f"{fact}, so a gap by either may be due to the other."))
        else:
            assessments.append(unmet(f"{fact}: it is not {strategy}, and the plan does not adjust for it.", plan_key))
    return worst(assessments)


def _kinds_of_each_variable(evidence: Evidence) -> dict[str, set[str]]:
    """Return the kinds of each variable, with gender counted as sex."""
    kinds_of_variable: dict[str, set[str]] = {}
    for variable in study_variables(evidence):
        kinds_of_variable[variable.name] = {"sex" if kind == "gender" else kind for kind in variable.kinds}
    return kinds_of_variable


def _confounding_against(evidence: Evidence, field: str) -> list[ConfoundingRow]:
    """Return the confounded factors that contradict one field of the plan's `sampling`, such as `same_capture`."""
    return [
        row for row in evidence.results.confounding if row.confounded and _sampling_field_of(evidence, row) == field
    ]


def _sampling_field_of(evidence: Evidence, row: ConfoundingRow) -> str:
    """Return the field of the plan's `sampling` that is contradicted if this row's factor is confounded."""
    condition = evidence.plan.conditions.get(row.factor)
    # A reading such as image quality is an influence on performance, and not a way of capture.
    if row.between_variables or (condition is not None and condition.continuous):
        return "control_strategy"
    if _METHOD_COLUMN.fullmatch(row.factor):
        return "same_measurement"
    if _FORM_COLUMN.fullmatch(row.factor):
        return "same_options"
    return "same_capture"


def _is_adjusted_for(evidence: Evidence, row: ConfoundingRow) -> bool:
    """Return whether the result has rates by the row's variable that are standardised over the row's factor.

    They count only if the plan asked for them and they could be estimated.
    """
    # `rate.by` joins the names of several factors with "+". The factor's own name is split in the same way, so that a
    # name with a plus sign in it, such as "LGBTQ+", still matches.
    factor_parts = set(split_crossed_name(row.factor))
    for rate in evidence.results.adjusted_rates:
        is_of_variable = rate.variable == row.variable and row.system in (None, rate.system)  # None is every system.
        is_planned_figure = rate.planned and rate.estimate is not None
        if is_of_variable and is_planned_figure and factor_parts.issubset(split_crossed_name(rate.by)):
            return True
    return False
