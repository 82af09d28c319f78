"""The changes since a plan was registered that could have moved a verdict.

To *register* a plan is to store a dated copy of it before the test. Whoever has seen the data can make a system pass by
changing a limit, a threshold or the way in which the figures are made. Such a change is an *amendment*, and it stands
beside the verdicts of the systems that it concerns, whether or not the tester explains it.

A *plan key* is a dotted name in the plan's TOML, such as `variables.age.bins`. `Evidence` is a result together with its
plan and the registered copy.
"""

from collections.abc import Iterator
from typing import Any

from evenmatch.conformance.criteria import systems_bound_by
from evenmatch.conformance.departures import paired_criteria, plan_changes
from evenmatch.conformance.evidence import Evidence
from evenmatch.plan.analysis import Criterion
from evenmatch.plan.model import Plan
from evenmatch.plan.statements import AnalysisStatements, ThresholdStatements, VariableStatements
from evenmatch.plan.systems import Threshold
from evenmatch.result.verdicts import AmendmentRow

_TABLES_OF_NAMED_ENTRIES = ("conditions", "intersections", "systems", "variables")
_TABLES_BEHIND_FIGURES = ("analysis", "samples", "subjects", *_TABLES_OF_NAMED_ENTRIES)
_HARMLESS_KEYS = {*AnalysisStatements.model_fields, *VariableStatements.model_fields, "skip"} - {"groups"}
"""The keys of those tables that cannot bring a pass about: the statements, and the analyses to skip. A planned group
that has no people keeps a limit from passing, so `groups` is not one of them."""
_THRESHOLD_NUMBERS = ("value", "target_fmr", "target_fpir")


def amendment_rows(evidence: Evidence) -> Iterator[AmendmentRow]:
    """Yield the amendments to the criteria, then those to the thresholds, and then the others."""
    if evidence.registration is None:
        return
    before, after = evidence.registration.plan, evidence.plan
    for number, (old, new) in paired_criteria(before.criteria, after.criteria).items():
        yield from _criterion_rows(evidence, f"criteria.{number}", old, new)
    for system in after.systems:
        if system in before.systems:
            yield from _threshold_rows(system, before.threshold_of(system), after.threshold_of(system))
    yield from _other_rows(before, after)


def _criterion_rows(
    evidence: Evidence, key: str, old: Criterion | None, new: Criterion | None
) -> Iterator[AmendmentRow]:
    """Yield a row for each system on which a criterion now makes another demand. None stands for no criterion."""
    bound_before = systems_bound_by(evidence, old) if old else []
    bound_now = systems_bound_by(evidence, new) if new else []
    for system in evidence.plan.systems:
        was = old if system in bound_before else None
        now = new if system in bound_now else None
        criterion = now or was
        if criterion is None or (was and now and _demand(was) == _demand(now)):
            continue
        row = AmendmentRow(
            system=system,
            field=key,
            change="criterion",
            metric=criterion.metric,
            measure=criterion.measure,
            old=was.limit if was else None,
            new=now.limit if now else None,
            old_level=was.level if was else None,
            new_level=now.level if now else None,
        )
        if was is None:
            row = row.model_copy(update={"change": "added"})
        elif now is None:
            row = row.model_copy(update={"change": "removed"})
        elif _demand(was) | {"limit": now.limit} == _demand(now):
            row = row.model_copy(update={"change": "limit"})
        elif _demand(was) | {"limit": now.limit, "level": now.level} == _demand(now):
            row = row.model_copy(update={"change": "level"})
        yield row


def _demand(criterion: Criterion) -> dict[str, Any]:
    """Return the keys of a criterion that say what it demands of a system."""
    return criterion.model_dump(exclude={"source", "system"})


def _threshold_rows(system: str, old: Threshold | None, new: Threshold | None) -> Iterator[AmendmentRow]:
    """Yield a row if a system's threshold is set in another way. It has figures if just one number changed."""
    settings = set(Threshold.model_fields) - set(ThresholdStatements.model_fields)
    changed = [name for name in settings if getattr(old, name, None) != getattr(new, name, None)]
    if not changed:
        return
    row = AmendmentRow(system=system, field="threshold", change="threshold")
    if old and new and len(changed) == 1 and changed[0] in _THRESHOLD_NUMBERS:
        name = changed[0]
        row = row.model_copy(update={"measure": name, "old": getattr(old, name), "new": getattr(new, name)})
    yield row


def _other_rows(before: Plan, after: Plan) -> Iterator[AmendmentRow]:
    """Yield a row for each table of the plan in which the data, the groups or the statistics are set otherwise."""
    tables = []
    for departure in plan_changes(before, after):
        table, *keys = departure.parts
        if table in _TABLES_OF_NAMED_ENTRIES:
            keys = keys[1:]  # The name of the variable, system or other entry.
        is_setting = not keys or keys[0] not in (*_HARMLESS_KEYS, "threshold")
        if table in _TABLES_BEHIND_FIGURES and is_setting:
            tables.append(table)
    for table in dict.fromkeys(tables):
        yield AmendmentRow(system=None, field=table, change="other")
