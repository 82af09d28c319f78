"""1:N systems that vary their threshold by group (7.4.5)."""

from collections.abc import Iterator

import numpy as np

from evenmatch.analysis.identification.outcomes import Decisions
from evenmatch.analysis.metric import Counts
from evenmatch.analysis.study import Study
from evenmatch.analysis.treatment import group_rule, treatment_rows
from evenmatch.plan.systems import GroupThresholds
from evenmatch.result.base import Row
from evenmatch.tally.rules import UNKNOWN


def group_threshold_rows(study: Study, spec: GroupThresholds, decisions: Decisions) -> Iterator[Row]:
    outcomes, searches, size = decisions.outcomes, decisions.outcomes.searches, len(study.population)
    assert searches.labels is not None
    labels, count = outcomes.mate_labels, len(spec.values)
    expected = group_rule(study, spec, outcomes.sign).expected[searches.subjects]
    masks = [labels == label for label in range(count)]
    masks += [labels == expected, (labels != expected) & (expected != UNKNOWN)]
    (non_mated, alerts), (mated, misses) = map(decisions.trials_and_errors, ("fpir", "fnir"))

    slices: list[dict[str, Counts]] = []
    for index, mask in enumerate(masks):
        counts = {}
        if not outcomes.by_reference:
            counts["fpir"] = decisions.metric_of("fpir", non_mated & mask, alerts).overall
        elif index < count:
            # A non-mated search meets every label in the gallery, and has none of its own to be wrong.
            on_label = np.count_nonzero(decisions.alerting[:, index : index + 1], axis=1) > 0
            counts["fpir"] = decisions.metric_of("fpir", non_mated, on_label).overall
        slices.append(counts | {"fnir": decisions.metric_of("fnir", mated & mask, misses).overall})

    labelled = np.zeros((count, size), bool)
    if outcomes.by_reference:
        enrolled = searches.gallery[searches.gallery < size]
        labelled[searches.labels[enrolled], enrolled] = True
    else:
        labelled[labels, searches.subjects] = True
    return treatment_rows(study, outcomes.system, outcomes.direction, labelled, slices)
