"""Rates for a deployment's own mix of people and gallery, and whether the sample has that mix (6.10.2)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from evenmatch.analysis.metric import Metric
from evenmatch.analysis.rates import counted, rate_of
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.decide import Deployment
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import Row
from evenmatch.result.decide import ProjectionRow, RepresentationRow
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.estimate import interval
from evenmatch.stats.projection import gallery_fpir
from evenmatch.stats.rates import Rates
from evenmatch.stats.standardised import standardised_rate, supports

_TOLERATED_FACTOR = 1.25
_NOT_MEASURED = (
    "Projected from FMRs, not measured. Where a few people draw most false matches, the real FPIR can be below the "
    "interval."
)


def check_groups(study: Study, deployment: Deployment) -> None:
    labels = study.population.groupings[deployment.variable].labels
    for key, amounts in (("shares", deployment.shares), ("gallery", deployment.gallery)):
        for group, amount in amounts.items():
            if amount and group not in labels:
                raise InputError(
                    f"{study.plan.file or 'The plan'}: deployment.{key}: nobody in the data has the "
                    f"{deployment.variable} {group!r}, so there is no rate to project. {suggestion(group, labels)}"
                )


def projection_rows(
    study: Study, deployment: Deployment, measured: Measured, cross_group: Sequence[CrossGroupRow]
) -> Iterator[Row]:
    if deployment.shares:
        for metric in measured.metrics:
            if not metric_entry(metric.name).paired:
                yield from _mix_rows(study.plan, deployment, metric)
        yield from _representation_rows(study, deployment, measured)
    if deployment.gallery and study.plan.systems[measured.system].verifies:
        cells = {
            (row.probe_group, row.reference_group): row
            for row in cross_group
            if (row.system, row.variable) == (measured.system, deployment.variable)
        }
        labels = study.population.groupings[deployment.variable].labels
        probes = [label for label in labels if label != MISSING or label in deployment.mix]
        yield from _gallery_rows(deployment, measured.system, probes, cells)


def _row(
    deployment: Deployment, system: str, metric: str, group: str | None, span: Sequence[float] = (), **columns: object
) -> ProjectionRow:
    """`span` is an estimate and its limits."""
    share = deployment.mix.get(group, 0.0) if deployment.shares and group is not None else None
    if len(span):
        columns |= dict(zip(("estimate", "lower", "upper"), map(float, span), strict=True))
        if deployment.shares and deployment.attempts:
            columns["expected_errors"] = float(span[0]) * deployment.attempts * (1.0 if share is None else share)
    key = {"system": system, "variable": deployment.variable, "group": group, "metric": metric}
    return ProjectionRow.model_validate(key | {"share": share} | columns)


def _mix_rows(plan: Plan, deployment: Deployment, metric: Metric) -> Iterator[ProjectionRow]:
    row, alpha = partial(_row, deployment, metric.system, metric.name), plan.analysis.alpha
    mix = deployment.mix
    groups = {label: counts for label, counts in metric.split(deployment.variable).groups.items() if label in mix}
    rates = {label: rate_of(plan, counts) for label, counts in groups.items()}
    if thin := [label for label, counts in groups.items() if not supports(counts)]:
        reason = "too_few_subjects" if any(rates[label].trials for label in thin) else "no_trials"
        note = f"“{thin[0]}” has a share of the users, and too few people with such trials to stand for them."
        yield row(None, reason=reason, note=note)
    else:
        published = plan.analysis.interval == "korn_graubard"
        mixed = standardised_rate(
            list(groups.values()), [mix[label] for label in groups], target_mix=True, published=published
        )
        yield row(None, (mixed.value, *interval(mixed, alpha)), note=metric.note)
    for label, rate in rates.items():
        note = counted(plan, groups[label], rate)["note"]
        if rate.trials:
            yield row(label, (rate.value, *interval(rate, alpha)), note=note)
        else:
            yield row(label, reason="no_trials", note=note)


def _gallery_rows(
    deployment: Deployment, system: str, probes: Sequence[str], cells: Mapping[tuple[str, str], CrossGroupRow]
) -> Iterator[ProjectionRow]:
    row = partial(_row, deployment, system, "fpir", from_gallery=True)
    gallery = {group: people for group, people in deployment.gallery.items() if people}
    spans, rows, mix = {}, [], deployment.mix
    for probe in probes:
        if absent := next((group for group in gallery if (probe, group) not in cells), None):
            note = f"No non-mated trial has a probe from “{probe}” and a reference from “{absent}”."
            rows.append(row(probe, reason="no_trials", note=note))
            continue
        found = [cells[probe, group] for group in gallery]
        fmrs = np.array([(cell.estimate, cell.lower, cell.upper) for cell in found], np.float64)
        spans[probe] = gallery_fpir(fmrs.T, list(gallery.values())).tolist()
        rows.append(row(probe, spans[probe], note=_NOT_MEASURED))
    if not mix.keys() <= spans.keys():
        yield row(None, reason="no_trials", note="A group with a share has no projection.")
    elif mix:
        yield row(
            None, np.minimum(1.0, np.array(list(mix.values())) @ [spans[group] for group in mix]), note=_NOT_MEASURED
        )
    yield from rows


def _representation_rows(study: Study, deployment: Deployment, measured: Measured) -> Iterator[RepresentationRow]:
    if study.population.anonymous or not measured.metrics:
        return
    grouping, mix = study.population.groupings[deployment.variable], deployment.mix
    tested = np.zeros(len(grouping.codes), bool)
    for metric in measured.metrics:
        tested[metric.overall.subjects] = True
    sizes = np.bincount(grouping.codes[tested], minlength=len(grouping.labels)).tolist()
    people = {
        label: size
        for label, size in zip(grouping.labels, sizes, strict=True)
        if label in mix or (size and label != MISSING)
    }
    if not (total := sum(people.values())):
        return
    shares, stated = Rates.independent(list(people.values()), total), np.array([mix.get(label, 0) for label in people])
    tail = study.plan.analysis.alpha / 2 / len(people)
    beyond_chance = (stated < shares.lower(tail)) | (stated > shares.upper(tail))
    far = np.maximum(stated, shares.value) > _TOLERATED_FACTOR * np.minimum(stated, shares.value)
    for index, (label, size) in enumerate(people.items()):
        yield RepresentationRow(
            system=measured.system, variable=deployment.variable, group=label, subjects=size, sample_share=size / total,
            stated_share=stated[index], departs=bool(beyond_chance[index] and far[index]),
        )  # fmt: skip
