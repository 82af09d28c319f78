"""Rates projected for a deployment's users and gallery, and whether the sample is like those users.

See ISO/IEC 19795-10, 6.10.2. A plan's `deployment` names one variable. It may give `shares`, each group's part of the
users, which scaled to add up to 1 are the `mix`. Each rate whose trials belong to one person, and so not FMR, is
then reweighted to that mix. The deployment may also give a `gallery`: how many people of each group would be enrolled.
For a 1:1 system, the FPIR of searching that gallery is then projected from its non-mated trials (see `gallery`).
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from evenmatch.analysis.decide.gallery import gallery_projections, projection_of_mix
from evenmatch.analysis.decide.unscored import unscored_comparisons, unscored_note
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.rates import columns_of_rates, uses_published_interval
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.analysis import Deployment
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, joined
from evenmatch.result.decide import ProjectionRow, RepresentationRow
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import Rates
from evenmatch.stats.standardised import has_enough_people, standardised_rates

_TOLERATED_FACTOR = 1.25
"""A group's share of the sample is not flagged while it is within this factor of its stated share of the users."""
_WHOLE_MIX = None
"""The `group` of the row that is about all the groups at the deployment's mix."""


def check_groups(study: Study) -> None:
    """Raise an `InputError` if the plan's deployment has people of a group that nobody in the data is in."""
    deployment = study.plan.deployment
    if deployment is None:
        return
    labels = study.population.groupings[deployment.variable].labels
    for key, amounts in (("shares", deployment.shares), ("gallery", deployment.gallery)):
        for group, amount in amounts.items():
            if amount and group not in labels:
                raise InputError(
                    f"{study.plan.file or 'The plan'}: deployment.{key}: nobody in the data has the "
                    f"{deployment.variable} {group!r}, so there is no rate to project. {suggestion(group, labels)}"
                )


def rows(study: Study, measurements: Measurements, cross_group: Sequence[CrossGroupRow]) -> Iterator[Row]:
    """Yield the projections to the plan's deployment, if it has one.

    `cross_group` is the result's table of FMRs by the probe's group and the reference's group.
    """
    deployment, system = study.plan.deployment, measurements.system
    if deployment is None:
        return
    if deployment.shares:
        for metric in measurements.metrics:
            if not metric_entry(metric.name).has_two_people:
                unscored = unscored_comparisons(study.plan, measurements) if metric.name == "fnmr" else None
                yield from _mix_rows(study.plan, deployment, metric, unscored_note(unscored))
        yield from _representation_rows(study, deployment, measurements)
    if deployment.gallery and study.plan.systems[system].verifies:
        yield from _gallery_rows(study, deployment, measurements, cross_group)


def _projection_row(
    deployment: Deployment,
    system: str,
    metric: str,
    group: str | None,
    estimate_and_limits: Sequence[float | None] = (None, None, None),
    **columns: object,
) -> ProjectionRow:
    """Return the row of one group or, where `group` is `_WHOLE_MIX`, of the whole mix.

    `estimate_and_limits` is `(estimate, lower, upper)`. If the plan gives the shares and the number of attempts, the
    row also has the number of errors to expect at each of the three that is known.
    """
    share = deployment.mix.get(group, 0.0) if deployment.shares and group is not _WHOLE_MIX else None
    columns |= zip(("estimate", "lower", "upper"), estimate_and_limits, strict=True)
    if deployment.shares and deployment.attempts:
        error_columns = ("expected_errors", "expected_errors_lower", "expected_errors_upper")
        for column, rate in zip(error_columns, estimate_and_limits, strict=True):
            if rate is not None:
                columns[column] = rate * deployment.attempts * (1.0 if share is None else share)
    key = {"system": system, "variable": deployment.variable, "group": group, "metric": metric}
    return ProjectionRow.model_validate({**key, "share": share, **columns})


def _mix_rows(plan: Plan, deployment: Deployment, metric: Metric, caveat: str | None) -> Iterator[ProjectionRow]:
    """Yield a metric's rate at the deployment's mix, and then the rate of each group in the mix.

    The rate at the mix is `sum_g share_g rate_g`. It has no value if any group in the mix has too few people.
    `caveat` is added to its note.
    """
    row = partial(_projection_row, deployment, metric.system, metric.name)
    alpha, mix = plan.analysis.alpha, deployment.mix
    groups = {label: counts for label, counts in metric.split(deployment.variable).groups.items() if label in mix}
    rates = dict(zip(groups, columns_of_rates(plan, list(groups.values())), strict=True))
    too_small = [label for label, counts in groups.items() if not has_enough_people(counts)]
    if too_small:
        reason = "too_few_subjects" if any(groups[label].total_trials for label in too_small) else "no_trials"
        note = f"“{too_small[0]}” has a share of the users, and too few people with such trials to stand for them."
        yield row(_WHOLE_MIX, reason=reason, note=note)
    else:
        shares = [mix[label] for label in groups]
        published = uses_published_interval(plan)
        # `target_mix` says that the shares do not come from the data, so a small group may have a large one.
        mixed = standardised_rates([list(groups.values())], shares, target_mix=True, published=published)
        (limits,) = intervals(mixed, alpha).each()
        yield row(_WHOLE_MIX, (mixed.value.item(), *limits), note=joined(metric.note, caveat))
    for label, rate in rates.items():
        if rate["trials"]:
            yield row(label, (rate["estimate"], rate["lower"], rate["upper"]), note=rate["note"])
        else:
            yield row(label, reason="no_trials", note=rate["note"])


def _gallery_rows(
    study: Study, deployment: Deployment, measurements: Measurements, cross_group: Sequence[CrossGroupRow]
) -> Iterator[ProjectionRow]:
    """Yield the projected FPIR of the mix, if there is one, and then that of probes from each group."""
    row = partial(_projection_row, deployment, measurements.system, "fpir", from_gallery=True)
    by_group = gallery_projections(study, deployment, measurements, cross_group)
    if deployment.mix:
        of_mix = projection_of_mix(by_group, deployment.mix)
        yield row(_WHOLE_MIX, of_mix.fpir, reason=of_mix.reason, note=of_mix.note)
    for group, projection in by_group.items():
        yield row(group, projection.fpir, reason=projection.reason, note=projection.note)


def _representation_rows(
    study: Study, deployment: Deployment, measurements: Measurements
) -> Iterator[RepresentationRow]:
    """Yield each group's share of the people tested beside its stated share of the users, and whether they differ.

    A share `departs` if the stated one lies outside the binomial interval of the sampled one, with Bonferroni's
    adjustment for the number of groups, and the two differ by more than `_TOLERATED_FACTOR`. There are no rows if the
    trials have no subject ids.
    """
    if study.population.anonymous:
        return
    grouping, mix = study.population.groupings[deployment.variable], deployment.mix
    was_tested = np.zeros(len(grouping.codes), bool)
    for metric in measurements.metrics:
        was_tested[metric.overall.subjects] = True
    sizes = np.bincount(grouping.codes[was_tested], minlength=len(grouping.labels)).tolist()
    people = {
        label: size
        for label, size in zip(grouping.labels, sizes, strict=True)
        if label in mix or (size and label != MISSING)
    }
    total = sum(people.values())
    if not total:
        return

    sampled = Rates.independent(list(people.values()), total)
    stated = np.array([mix.get(label, 0) for label in people])
    bonferroni_tail = study.plan.analysis.alpha / 2 / len(people)
    beyond_chance = (stated < sampled.lower(bonferroni_tail)) | (stated > sampled.upper(bonferroni_tail))
    far_apart = np.maximum(stated, sampled.value) > _TOLERATED_FACTOR * np.minimum(stated, sampled.value)
    for position, (label, size) in enumerate(people.items()):
        yield RepresentationRow(
            system=measurements.system,
            variable=deployment.variable,
            group=label,
            subjects=size,
            sample_share=size / total,
            stated_share=stated[position],
            departs=bool(beyond_chance[position] and far_apart[position]),
        )
