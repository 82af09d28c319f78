"""The rows of an error rate: its value for everyone and for each group, and every differential of it.

There are three kinds of differential. Two groups are compared by a difference and a ratio (see `differentials`). One
group is compared with a *whole* that it is part of, such as the pool of all groups. And a *summary*, such as the
largest rate over the smallest, describes all the groups at once.

- `Counts` holds each person's trials and errors. A non-mated trial is of a *pair* of people, and counts for both.
- A `Split` holds the counts of each group of one variable, and of their *pool*: all the groups' trials together. For
  pairs, the pool has only the pairs within a group.
- A group is *withheld* if it enters no differential, as when it has fewer than `analysis.min_subjects` people. The
  other groups are *eligible*.
- A `Family` makes the rows of one system, metric and variable, and adjusts their p-values together by Holm's method.
- A rate's interval is Korn and Graubard's, which allows for the clustering of trials by person (see `stats.rates`). The
  columns `trial_lower` and `trial_upper` hold the standard's normal interval, which takes trials as independent.
  `trial_sd` is the standard error for that one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.differentials import (
    Family,
    overall_differentials,
    ratio_cautions,
    reason_code,
    why_withheld,
)
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.summaries import summary_rows, zero_rule_rows
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.rates import RateDesigns, Rates
from evenmatch.stats.scalar_rates import Rate

_FEW_EFFECTIVE_SUBJECTS = 20
"""A rate of pairs gets a warning if its degrees of freedom, the effective number of people less one, are below this."""


def uses_published_interval(plan: Plan) -> bool:
    """Return whether the plan asks for Korn and Graubard's interval as published.

    By default the interval also allows for a cluster of errors that the sample missed, which is our own addition.
    """
    return plan.analysis.interval == "korn_graubard"


def with_analysis(plan: Plan, **settings: Any) -> Plan:
    """Return a copy of the plan with some settings of its `analysis` changed."""
    return plan.model_copy(update={"analysis": plan.analysis.model_copy(update=settings)})


def rate_of(plan: Plan, counts: Counts) -> Rate:
    """Return the rate of some counts, with the kind of interval that the plan asks for."""
    return counts.rate(published=uses_published_interval(plan))


def rate_columns(plan: Plan, counts: Counts, rate: Rate | None = None) -> dict[str, Any]:
    """Return the columns that every row of a rate has, with its note. Give `rate` if it is already worked out."""
    rate = rate or rate_of(plan, counts)
    lower, upper = interval(rate, plan.analysis.alpha) if rate.trials else (None, None)
    return {
        "subjects": rate.subjects,
        "trials": rate.trials,
        "errors": rate.errors,
        "estimate": finite(rate.value),
        "lower": lower,
        "upper": upper,
        "note": _rate_note(counts, rate),
    }


def _rate_note(counts: Counts, rate: Rate) -> str | None:
    """Return why there is no rate, or what a reader should know about its interval."""
    if not rate.trials:
        return "There are no such trials, so there is no rate."
    if counts.pairs is None:
        return interval_caution(rate.degenerate, counts.independent)
    pairs_kept = counts.pairs.errors_squared is not None
    return interval_caution(rate.degenerate, counts.independent, rate.freedom, pairs_kept)


def interval_caution(
    degenerate: bool, independent: bool, freedom: float | None = None, pairs_kept: bool = True
) -> str | None:
    """Return a warning about the interval of a rate that has trials, or None if none is needed.

    Args:
        degenerate: Whether one person is in every trial.
        independent: Whether the input has no subject ids.
        freedom: For trials of pairs, the interval's degrees of freedom.
        pairs_kept: For trials of pairs, whether the pairs that have errors were few enough to be listed.
    """
    if degenerate:
        return "The trials rest on too few people to show how people vary, so the interval rules nothing out."
    if independent:
        return "The trials name nobody, so the interval takes them as independent."
    cautions = []
    if freedom is not None and freedom < _FEW_EFFECTIVE_SUBJECTS:
        cautions.append("A few people take part in most of these pairs, so the interval may be too narrow.")
    if not pairs_kept:
        cautions.append(
            "Too many pairs have errors to keep them apart, which makes the interval wider than it need be."
        )
    return joined(*cautions)


def metric_rows(plan: Plan, metric: Metric, resample: bool = True) -> Iterator[Row]:
    """Yield every row of a rate: overall, and then by each variable. For `resample`, see `rate_differentials`."""
    independent = metric.overall.independent
    overall = rate_of(plan, metric.overall)
    yield _rate_row(plan, metric, variable=None, group=None, counts=metric.overall, rate=overall)
    of_everyone = Family(plan, metric.system, metric.name, variable=None, independent=independent)
    yield from overall_differentials(of_everyone, overall)
    for variable in plan.variable_names:
        split = metric.split(variable)
        rates = {label: rate_of(plan, counts) for label, counts in split.groups.items()}
        yield _rate_row(plan, metric, variable, group=None, counts=split.pool, rate=rate_of(plan, split.pool))
        for label, rate in rates.items():
            yield _rate_row(plan, metric, variable, label, split.groups[label], rate)
        family = Family(plan, metric.system, metric.name, variable, independent=independent)
        yield from rate_differentials(family, split, rates, resample, metric.overall)
        labels = list(family.eligible(rates))
        yield from zero_rule_rows(family, labels, Rates.of_groups([split.groups[label] for label in labels]))


def _rate_row(
    plan: Plan, metric: Metric, variable: str | None, group: str | None, counts: Counts, rate: Rate
) -> RateRow:
    """Return one row of the table `rates`.

    With `group` None it is the row of the variable's pool, and with `variable` None as well it is the overall row.
    """
    columns = rate_columns(plan, counts, rate)
    withheld = None if group is None else why_withheld(plan, group, rate)
    columns["note"] = joined(withheld or columns["note"], metric.note)
    if rate.trials:
        margin = plan.analysis.z * rate.trial_sd
        columns["trial_lower"] = rate.value - margin
        columns["trial_upper"] = rate.value + margin
        # A rate is `degenerate` if one person is in every trial, so that how people vary is unknown.
        columns["design_effect"] = None if rate.degenerate else rate.design_effect
        columns |= counts.repetition_columns()
    return RateRow(
        system=metric.system,
        variable=variable,
        group=group,
        metric=metric.name,
        withheld=bool(withheld),
        independent=counts.independent,
        reason=reason_code(withheld, rate),
        **columns,
    )


def rate_differentials(
    family: Family, split: Split, rates: Mapping[str, Rate], resample: bool = True, overall: Counts | None = None
) -> list[DifferentialRow]:
    """Return every differential of a rate over one variable, with adjusted p-values.

    Args:
        family: The system, metric and variable.
        split: The counts of each group, and of their pool.
        rates: Each group's rate, by its label.
        resample: Whether to simulate, for each summary, its chance level (its median and 95th percentile among groups
            that do not differ) and its interval with trials taken as independent.
        overall: For trials of pairs, the counts of all trials, including the pairs across groups. If it is given, each
            group gets a `ratio_to_all_trials`. For other trials it is ignored: all trials are then the pool, and that
            ratio is given only if the plan asks for it.
    """
    plan = family.plan
    eligible = {label: rates[label] for label in family.eligible(rates)}
    wholes = {"ratio_to_overall": split.pool}
    trials_are_of_pairs = split.pool.pairs is not None
    if trials_are_of_pairs and overall is not None:
        wholes["ratio_to_all_trials"] = overall
    elif not trials_are_of_pairs and plan.asks_for("ratio_to_all_trials", family.metric):
        wholes["ratio_to_all_trials"] = split.pool

    rows = list(family.between(rates))
    for measure, whole in wholes.items():
        rests = complement_rates(whole, [split.groups[label] for label in eligible], uses_published_interval(plan))
        for (label, rate), rest in zip(eligible.items(), rests, strict=True):
            rows.append(_ratio_to_whole_row(family, measure, label, rate, rest))
    rows += family.against_benchmark(eligible)
    if len(eligible) > 1:
        left_out = [label for label, rate in rates.items() if rate.trials and label not in eligible]
        rows += summary_rows(family, Rates.of_groups([split.groups[label] for label in eligible]), left_out, resample)
    return family.with_holm(rows)


def _ratio_to_whole_row(family: Family, measure: str, label: str, rate: Rate, rest: Rate) -> DifferentialRow:
    """Return the row of a group's rate divided by the rate of a whole that includes the group.

    `rate` is the group's, and `rest` is that of the whole's other trials. With s the group's share of the trials, the
    ratio is `rate / (s rate + (1 - s) rest)`. The p-value tests the group against the rest.
    """
    share = rate.trials / (rate.trials + rest.trials)
    pooled = (rate.errors + rest.errors) / (rate.trials + rest.trials)
    # The ratio is largest when the group has all the errors.
    ceiling = 1 / share
    row = partial(family.row, measure, group=label, ceiling=ceiling)
    if not rest.trials:
        note = "This group has all the trials of the pool, so there is nothing to compare it with."
        estimate = 1.0 if pooled else math.nan
        return row(estimate, Interval(1.0, 1.0), trial_sd=0.0, p_value=1.0, note=note, reason="too_few_groups")
    limits = mover.ratio_to_pool(rate, rest, share, family.alpha)
    if not pooled:
        note = "The pool has no errors, so the ratio is undefined."
        return row(math.nan, limits, trial_sd=math.nan, p_value=1.0, note=note, reason="no_errors")

    # By the delta method.
    trial_sd = (1 - share) * math.hypot(rest.value * rate.trial_sd, rate.value * rest.trial_sd) / pooled**2
    # The plan's effect magnitude is the smallest gap that matters in practice.
    effect_limit = family.plan.effect_limit(family.metric, measure)
    ceiling_note = None
    if effect_limit and effect_limit >= ceiling:
        ceiling_note = (
            "This group has so many of the trials that its ratio to overall cannot exceed the effect magnitude."
        )
    p_value = mover.difference_p_value(rate, rest)
    return row(rate.value / pooled, limits, trial_sd, p_value, note=joined(ratio_cautions(rate), ceiling_note))


class _PowerSums(NamedTuple):
    """The sums over people from which a rate's interval is worked out.

    Person i has M_i trials, X_i errors and the residual `R_i = X_i - p M_i`, where p is the rate. In order, the fields
    are the number of people, sum M_i, sum X_i, max M_i, sum M_i^2, sum M_i^4, sum R_i^2 and sum R_i^4.
    """

    subjects: float
    trials: float
    errors: float
    most_trials: float
    trials_squared: float
    trials_fourth: float
    residuals_squared: float
    residuals_fourth: float


def complement_rates(whole: Counts, parts: Sequence[Counts], published: bool = False) -> list[Rate]:
    """Return, for each of `parts`, the rate of the trials that are in `whole` and not in that part.

    Each part's trials must be among those of `whole`. For trials of pairs, a part has the pairs within one group, so
    its people stay in the complement with their pairs across groups. `published` is as in `uses_published_interval`.

    For speed, people who have the same numbers of trials and of errors are one *kind*, and each kind is summed once
    with a weight. The work for a part then grows with the number of its own people, and not with that of everyone.
    """
    if whole.independent:
        errors, trials = whole.total_errors, whole.total_trials
        return [Rate.independent(errors - part.total_errors, trials - part.total_trials) for part in parts]
    if not parts:
        return []

    # (trials, errors) is packed into a complex number, which `np.unique` sorts far faster than rows of two columns.
    kinds, kind_of_person, people_of_kind = np.unique(
        whole.trials + 1j * whole.errors, return_inverse=True, return_counts=True
    )
    sums_by_part = []
    for part in parts:
        # Take the part's people out of their kinds, and put each back alone, with what is left of their trials.
        rows = np.searchsorted(whole.subjects, part.subjects)
        people_outside_part = people_of_kind - np.bincount(kind_of_person[rows], minlength=len(kinds))
        sums_by_part.append(
            _power_sums(
                trials=np.concatenate((kinds.real, whole.trials[rows] - part.trials)),
                errors=np.concatenate((kinds.imag, whole.errors[rows] - part.errors)),
                people=np.concatenate((people_outside_part, np.ones(len(rows), np.int64))),
            )
        )
    sums = dict(zip(_PowerSums._fields, np.array(sums_by_part).T, strict=True))
    rest_trials = sums["trials"] / whole.people_per_trial
    rest_errors = sums["errors"] / whole.people_per_trial
    pair_trials_squared, pair_errors_squared = _complement_pair_sums(whole, parts, rest_trials)
    designs = RateDesigns.from_sums(
        rest_trials,
        second=sums["trials_squared"],
        fourth=sums["trials_fourth"],
        most=sums["most_trials"],
        pair_trials_squared=None if whole.pairs is None else pair_trials_squared,
    )
    designs = replace(designs, cluster=np.maximum(designs.cluster, whole.lump))
    rates = Rates.from_sums(
        designs,
        rest_errors,
        second=sums["residuals_squared"],
        fourth=sums["residuals_fourth"],
        pair_trials_squared=pair_trials_squared,
        pair_errors_squared=pair_errors_squared,
        published=published,
    )
    # `Rates` holds one array for each field of `Rate`. The items at one index are those of one part's complement.
    return [
        Rate(
            errors=float(rest_errors[index]),
            trials=float(rest_trials[index]),
            subjects=int(sums["subjects"][index]),
            design_effect=float(rates.design_effect[index]),
            near_effect=float(rates.near_effect[index]),
            far_effect=float(rates.far_effect[index]),
            freedom=float(rates.freedom[index]),
            degenerate=bool(rates.degenerate[index]),
        )
        for index in range(len(parts))
    ]


def _power_sums(trials: Floats, errors: Floats, people: Ints) -> _PowerSums:
    """Return the sums, given the trials and errors of each kind of person and how many people are of that kind."""
    people = np.where(trials > 0, people, 0)
    total_trials = float(people @ trials)
    total_errors = float(people @ errors)
    squared_trials = np.square(trials)
    squared_residuals = np.square(errors - total_errors / max(total_trials, 1) * trials)
    return _PowerSums(
        subjects=float(people.sum()),
        trials=total_trials,
        errors=total_errors,
        most_trials=trials[people > 0].max(initial=0),
        trials_squared=float(people @ squared_trials),
        trials_fourth=float(people @ np.square(squared_trials)),
        residuals_squared=float(people @ squared_residuals),
        residuals_fourth=float(people @ np.square(squared_residuals)),
    )


def _complement_pair_sums(whole: Counts, parts: Sequence[Counts], rest_trials: Floats) -> tuple[Floats, Floats]:
    """Return, for the complement of each part in `whole`, two sums over pairs: of squared trials, and squared errors.

    `rest_trials` is the number of trials in each complement. Both sums are 0 if the trials are not of pairs. The second
    is also 0 if too many pairs had errors to be listed.
    """
    trials_squared = np.zeros(len(parts))
    errors_squared = np.zeros(len(parts))
    for index, part in enumerate(parts):
        if whole.pairs and part.pairs:
            # With very many pairs these sums are estimated from a sample, so their difference could fall below the
            # number of trials, which a sum of squared counts never does.
            trials_squared[index] = max(rest_trials[index], whole.pairs.trials_squared - part.pairs.trials_squared)
            if whole.pairs.errors_squared is not None and part.pairs.errors_squared is not None:
                errors_squared[index] = whole.pairs.errors_squared - part.pairs.errors_squared
    return trials_squared, errors_squared
