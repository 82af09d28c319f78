"""Systems that vary their threshold by group (7.4.5)."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.needs import ByLevel
from evenmatch.analysis.rates import counted
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.files import Direction
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import Row
from evenmatch.result.rates import LabelAgreementRow, ThresholdRow, TreatmentRow
from evenmatch.result.study import NoteRow
from evenmatch.tally.rules import LABEL, MISLABELLED, UNKNOWN, UNMATCHED, GroupRule


def group_rule(study: Study, spec: GroupThresholds, sign: float) -> GroupRule:
    """Labels agree when they are spelled alike, regardless of case and surrounding spaces."""
    grouping = study.population.groupings[spec.variable]
    positions = {label.strip().casefold(): position for position, label in enumerate(spec.values)}
    expected = [
        UNKNOWN if group == MISSING else positions.get(group.casefold(), UNMATCHED) for group in grouping.labels
    ]
    return GroupRule(sign * np.array(list(spec.values.values())), spec.side, np.array(expected)[grouping.codes])


def treatment_rows(
    study: Study, system: str, direction: Direction, labelled: Bools, slices: Sequence[dict[str, Counts]]
) -> Iterator[Row]:
    """The tables and the notice.

    `labelled` says whether each subject (columns) ever had each label (rows). `slices` holds the counts of the false
    positive and the false negative metric for each label, then for the rightly and for the wrongly labelled.
    """
    threshold = study.plan.threshold_of(system)
    assert threshold is not None and threshold.by_group is not None
    spec = threshold.by_group
    yield NoteRow(
        system=system, level="notice", code="differential_treatment",
        text="Differential treatment: this system treats demographic groups differently. A person's threshold depends "
        f"on the {spec.variable} that it assigns to them (7.4.5).",
    )  # fmt: skip
    keys: list[tuple[str | None, bool | None]] = [
        *((label, None) for label in spec.values),
        (None, False),
        (None, True),
    ]
    for (label, mislabelled), metrics in zip(keys, slices, strict=True):
        for metric, counts in metrics.items():
            columns = counted(study.plan, counts)
            yield TreatmentRow(system=system, system_group=label, mislabelled=mislabelled, metric=metric, **columns)
            if label is not None and metric_entry(metric).error == "false_positive":
                yield ThresholdRow(
                    system=system, system_group=label, value=spec.values[label], achieved=columns["estimate"],
                    metric="fmr" if metric == "fmr" else "fpir", direction=direction,
                    note=None if columns["trials"] else "No non-mated trial had this label.",
                )  # fmt: skip
    yield from _agreement_rows(study, system, spec, labelled)


def verification_rows(
    study: Study, measured: Measured, given: tuple[Ints, Ints, Sequence[str | None]]
) -> Iterator[Row]:
    """`given` holds each subject and label that occur together, as `Presence.rows` has them."""
    threshold, (subjects, level, labels) = study.plan.threshold_of(measured.system), given
    assert threshold is not None and threshold.by_group is not None
    labelled = np.zeros((len(threshold.by_group.values), len(study.population)), bool)
    labelled[np.array(labels, np.intp)[level], subjects] = True
    levels = [*((LABEL, str(label)) for label in range(len(labelled))), (MISLABELLED, "no"), (MISLABELLED, "yes")]
    metrics = [metric for metric in measured.metrics if metric_entry(metric.name).error]

    def counts(metric: Metric, condition: str, label: str) -> Counts:
        split = metric.levels[ByLevel(None, (condition,))].get((label,))
        return split.pool if split else metric.overall.take(slice(0))

    slices = [{metric.name: counts(metric, *level) for metric in metrics} for level in levels]
    return treatment_rows(study, measured.system, "distance" if measured.sign < 0 else "similarity", labelled, slices)


def _agreement_rows(study: Study, system: str, spec: GroupThresholds, labelled: Bools) -> Iterator[Row]:
    if study.population.anonymous:
        yield NoteRow(
            system=system,
            text="The trials name nobody, so the people whom the system mislabels cannot be counted.",
        )
        return
    grouping = study.population.groupings[spec.variable]
    table = np.array([np.bincount(grouping.codes[people], minlength=len(grouping.labels)) for people in labelled])
    for group, column in zip(grouping.labels, table.T, strict=True):
        for label, subjects in zip(spec.values, column, strict=True):
            yield LabelAgreementRow(
                system=system, variable=spec.variable, group=group, system_group=label, subjects=subjects
            )
    if several := int(np.count_nonzero(labelled.sum(axis=0) > 1)):
        text = f"The system gave {several:,} people more than one label. They are counted under each."
        yield NoteRow(system=system, text=text, level="note")
    if (group_rule(study, spec, 1.0).expected < 0).all():
        yield NoteRow(
            system=system,
            text=f"None of the system's labels is a group of {spec.variable}, so everyone counts as mislabelled. "
            f"If they are only spelled differently, rename the groups with variables.{spec.variable}.map.",
        )
