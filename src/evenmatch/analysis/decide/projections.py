"""Rates projected for a deployment's users and gallery, and whether the sample is like those users.

See ISO/IEC 19795-10, 6.10.2. A plan's `deployment` names one variable. It may give `shares`, each group's part of the
users, which scaled to add up to 1 are the `mix`. Each rate whose trials belong to one person, and so not FMR, is
then reweighted to that mix. The deployment may also give a `gallery`: how many people of each group would be enrolled.
For a 1:1 system, the FPIR of searching that gallery is then projected from the FMRs within and across groups.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from evenmatch.analysis.decide.unscored import unscored_comparisons, unscored_note
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.rates import rate_columns, rate_of, uses_published_interval
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.analysis import Deployment
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import Row, joined
from evenmatch.result.decide import ProjectionRow, RepresentationRow
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.estimate import interval
from evenmatch.stats.projection import gallery_fpir
from evenmatch.stats.rates import Rates
from evenmatch.stats.standardised import has_enough_people, standardised_rate

_TOLERATED_FACTOR = 1.25
"""A group's share of the sample is not flagged while it is within this factor of its stated share of the users."""
_WHOLE_MIX = None
"""The `group` of the row that is about all the groups at the deployment's mix."""
_NOT_MEASURED = (
    "Projected from FMRs, not measured. Where a few people draw most false matches, the real FPIR can be below the "
    "interval."
)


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
        fmrs = {
            (row.probe_group, row.reference_group): row
            for row in cross_group
            if (row.system, row.variable) == (system, deployment.variable)
        }
        labels = study.population.groupings[deployment.variable].labels
        probe_groups = [label for label in labels if label != MISSING or label in deployment.mix]
        yield from _gallery_rows(deployment, system, probe_groups, fmrs)


def _projection_row(
    deployment: Deployment,
    system: str,
    metric: str,
    group: str | None,
    estimate_and_limits: Sequence[float] | None = None,
    **columns: object,
) -> ProjectionRow:
    """Return the row of one group or, where `group` is `_WHOLE_MIX`, of the whole mix.

    `estimate_and_limits` is `(estimate, lower, upper)`. If the plan gives the shares and the number of attempts, the
    row also has the number of errors to expect.
    """
    share = deployment.mix.get(group, 0.0) if deployment.shares and group is not _WHOLE_MIX else None
    if estimate_and_limits is not None:
        estimate, lower, upper = map(float, estimate_and_limits)
        columns |= {"estimate": estimate, "lower": lower, "upper": upper}
        if deployment.shares and deployment.attempts:
            columns["expected_errors"] = estimate * deployment.attempts * (1.0 if share is None else share)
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
    rates = {label: rate_of(plan, counts) for label, counts in groups.items()}
    too_small = [label for label, counts in groups.items() if not has_enough_people(counts)]
    if too_small:
        reason = "too_few_subjects" if any(rates[label].trials for label in too_small) else "no_trials"
        note = f"“{too_small[0]}” has a share of the users, and too few people with such trials to stand for them."
        yield row(_WHOLE_MIX, reason=reason, note=note)
    else:
        shares = [mix[label] for label in groups]
        published = uses_published_interval(plan)
        # `target_mix` says that the shares do not come from the data, so a small group may have a large one.
        mixed = standardised_rate(list(groups.values()), shares, target_mix=True, published=published)
        yield row(_WHOLE_MIX, (mixed.value, *interval(mixed, alpha)), note=joined(metric.note, caveat))
    for label, rate in rates.items():
        note = rate_columns(plan, groups[label], rate)["note"]
        if rate.trials:
            yield row(label, (rate.value, *interval(rate, alpha)), note=note)
        else:
            yield row(label, reason="no_trials", note=note)


def _gallery_rows(
    deployment: Deployment, system: str, probe_groups: Sequence[str], fmrs: Mapping[tuple[str, str], CrossGroupRow]
) -> Iterator[ProjectionRow]:
    """Yield the projected FPIR of the mix, if there is one, and then that of probes from each group.

    `fmrs` has the FMRs by `(probe's group, reference's group)`. For a probe from group g, and a gallery with N_h people
    of each group h, FPIR is `1 - prod_h (1 - FMR_gh)^N_h`. Its limits are the same formula of the FMRs' limits. The
    FPIR of the mix, and each of its limits, is the groups' mean weighted by their shares.
    """
    row = partial(_projection_row, deployment, system, "fpir", from_gallery=True)
    gallery = {group: people for group, people in deployment.gallery.items() if people}
    projected = {}
    group_rows = []
    for probe in probe_groups:
        untried = [group for group in gallery if (probe, group) not in fmrs]
        if untried:
            note = f"No non-mated trial has a probe from “{probe}” and a reference from “{untried[0]}”."
            group_rows.append(row(probe, reason="no_trials", note=note))
            continue
        cells = [fmrs[probe, group] for group in gallery]
        estimates_and_limits = np.array([(cell.estimate, cell.lower, cell.upper) for cell in cells], np.float64)
        projected[probe] = gallery_fpir(estimates_and_limits.T, list(gallery.values())).tolist()
        group_rows.append(row(probe, projected[probe], note=_NOT_MEASURED))

    mix = deployment.mix
    if any(group not in projected for group in mix):
        yield row(_WHOLE_MIX, reason="no_trials", note="A group with a share has no projection.")
    elif mix:
        weighted = np.array(list(mix.values())) @ [projected[group] for group in mix]
        yield row(_WHOLE_MIX, np.minimum(1.0, weighted).tolist(), note=_NOT_MEASURED)
    yield from group_rows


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
