"""A copy of a plan that holds labels wherever the plan names a system, a variable, a condition or a group.

The copy answers every question as the plan does, only in labels. It is never validated or stored. Column names, the
choices that people were offered, regression formulas and the tester's statements stay as they were written.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from evenmatch.plan.analysis import Criterion, Deployment
from evenmatch.plan.model import Plan
from evenmatch.plan.statements import Hypothesis
from evenmatch.plan.systems import System, Threshold
from evenmatch.plan.variables import Intersection, Variable
from evenmatch.report.labels.names import Labels, crossed_groups_label
from evenmatch.vocabulary import VariableKind

_Section = TypeVar("_Section", bound=BaseModel)


class _LabelledVariable(Variable):
    """A variable that stands under its label. What its name suggests still goes by its name."""

    _name: str

    def kind_of(self, name: str) -> VariableKind | None:
        return super().kind_of(self._name)

    def is_circumstance(self, name: str) -> bool:
        return super().is_circumstance(self._name)

    def columns_of(self, name: str) -> tuple[str, ...]:
        return super().columns_of(self._name)


class _LabelledIntersection(Intersection):
    """An intersection whose `name` is its label."""

    _label: str

    @property
    def name(self) -> str:
        return self._label


class _LabelledPlan(Plan):
    """A plan that knows how labels, and not names, are crossed."""

    _labels: Labels
    _condition_names: list[str]

    @property
    def condition_names(self) -> list[str]:
        return list(self._condition_names)

    def parts_of(self, name: str) -> tuple[str, ...]:
        return self._labels.parts.get(name, (name,))

    def crossed_group(self, parts: Sequence[str]) -> str:
        return crossed_groups_label(parts)


def labelled_plan(plan: Plan, labels: Labels) -> Plan:
    """Return the plan with labels in place of names."""
    copy = _copy_as(
        _LabelledPlan,
        plan,
        systems={labels.system(name): _system(system, labels) for name, system in plan.systems.items()},
        variables={labels.variable(name): _variable(name, plan.variables[name], labels) for name in plan.variables},
        intersections=tuple(_intersection(intersection, labels) for intersection in plan.intersections),
        conditions=_renamed(plan.conditions, labels.variable),
        threshold=_threshold(plan.threshold, labels),
        criteria=tuple(_criterion(criterion, labels) for criterion in plan.criteria),
        hypotheses=tuple(_hypothesis(hypothesis, labels) for hypothesis in plan.hypotheses),
        adjust=tuple(_with_labels(adjust, labels.variable, "variable", "by") for adjust in plan.adjust),
        discard=plan.discard and _with_labels(plan.discard, labels.variable, "quality"),
        subgroups=plan.subgroups and _with_labels(plan.subgroups, labels.variable, "variables"),
        advice=plan.advice and _with_labels(plan.advice, labels.variable, "variable"),
        deployment=plan.deployment and _deployment(plan.deployment, labels),
    )
    copy._labels = labels
    copy._condition_names = [labels.variable(name) for name in plan.condition_names]
    copy._file = plan.file
    return copy


def system_group_label(variable: str, system_group: str, labels: Labels) -> str:
    """Return the label of a system's own word for a group: that of the tester's group with that name, in any case.

    `variable` is the name of the variable that the system estimates to pick a threshold.
    """
    for group in labels.groups_of(variable):
        if group.casefold() == system_group.strip().casefold() and labels.group(variable, group) != group:
            return labels.group(variable, group)
    return system_group


def _copy_as(kind: type[_Section], section: BaseModel, **changes: Any) -> _Section:
    """Return a copy of a section as an instance of `kind`. The same keys count as set by the plan's author."""
    return kind.model_construct(set(section.model_fields_set), **(dict(section) | changes))


def _with_labels(section: _Section, label_of: Callable[[str], str], *keys: str) -> _Section:
    """Return a copy of a section in which the names under these keys are replaced by their labels."""
    changes = {key: _renamed(getattr(section, key), label_of) for key in keys}
    return _copy_as(type(section), section, **changes)


def _renamed(value: Any, label_of: Callable[[str], str]) -> Any:
    """Return the label of a name, the labels of a list of names, or a table with labels for its keys.

    Anything else, such as None or a number, is returned as it is.
    """
    if isinstance(value, str):
        return label_of(value)
    if isinstance(value, Mapping):
        return {label_of(name): item for name, item in value.items()}
    if isinstance(value, Iterable):
        return tuple(label_of(name) for name in value)
    return value


def _system(system: System, labels: Labels) -> System:
    embeddings = system.embeddings
    if embeddings:
        gallery = embeddings.gallery and _with_labels(embeddings.gallery, labels.variable, "by")
        embeddings = _copy_as(type(embeddings), _with_labels(embeddings, labels.variable, "within"), gallery=gallery)
    return _copy_as(System, system, threshold=_threshold(system.threshold, labels), embeddings=embeddings)


def _threshold(threshold: Threshold | None, labels: Labels) -> Threshold | None:
    if threshold is None:
        return None
    by_group = threshold.by_group
    if by_group:
        by_group = _with_labels(by_group, partial(system_group_label, by_group.variable, labels=labels), "values")
        by_group = _with_labels(by_group, labels.variable, "variable")
    return _copy_as(Threshold, _with_labels(threshold, labels.variable, "within"), by_group=by_group)


def _variable(name: str, variable: Variable, labels: Labels) -> Variable:
    variable = _with_labels(variable, partial(labels.group, name), "baseline", "groups", "target_subjects")
    copy = _copy_as(_LabelledVariable, variable)
    copy._name = name
    return copy


def _intersection(intersection: Intersection, labels: Labels) -> Intersection:
    name = intersection.name
    intersection = _with_labels(intersection, partial(labels.group, name), "baseline", "target_subjects")
    copy = _copy_as(_LabelledIntersection, _with_labels(intersection, labels.variable, "of"))
    copy._label = labels.variable(name)
    return copy


def _criterion(criterion: Criterion, labels: Labels) -> Criterion:
    criterion = _with_labels(criterion, labels.system, "system", "versus_system")
    return _with_labels(criterion, labels.variable, "variable", "each")


def _hypothesis(hypothesis: Hypothesis, labels: Labels) -> Hypothesis:
    if hypothesis.variable is not None:
        hypothesis = _with_labels(hypothesis, partial(labels.group, hypothesis.variable), "group", "versus")
    return _with_labels(_with_labels(hypothesis, labels.variable, "variable"), labels.system, "system")


def _deployment(deployment: Deployment, labels: Labels) -> Deployment:
    deployment = _with_labels(deployment, partial(labels.group, deployment.variable), "shares", "gallery")
    return _with_labels(deployment, labels.variable, "variable")
