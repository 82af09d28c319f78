"""The system's labels in a search, where a person is ranked once and so needs one threshold."""

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.formats.batch import Batch
from evenmatch.read.people.system_labels import SystemLabels, group_rule


def side_of(plan: Plan, system: str) -> str | None:
    """Whose label picks the threshold, where it varies by group."""
    return rule.side if (rule := group_rule(plan, system)) else None


def search_labels(
    labels: SystemLabels | None, searches: Batch, subjects: Ints, references: Batch, people: Ints
) -> Ints | None:
    """In the form of `Searches.labels`."""
    if labels is None:
        return None
    if not labels.by_reference:
        return labels.of(searches, subjects)
    return label_of_each_person(people, labels.of(references, people), labels.rule, references.key)


def label_of_each_person(people: Ints, labels: Ints, spec: GroupThresholds, name: str) -> Ints:
    """From each reference's label. -1 for people who are not enrolled."""
    by_person = np.full(int(people.max()) + 1, -1)
    by_person[people] = labels
    if conflicts := len(np.unique(people[by_person[people] != labels])):
        raise InputError(
            f"{name}: the references of {conflicts:,} enrolled people disagree on {spec.column!r}. A person "
            "is ranked by their best reference and needs one threshold, so give all their references one "
            "label."
        )
    return by_person
