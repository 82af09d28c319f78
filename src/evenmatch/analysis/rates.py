"""A metric's rows: its rates, and every differential of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.complement import complements
from evenmatch.analysis.differentials import Family, estimate_rows, named, ratio_cautions, why_null, why_withheld
from evenmatch.analysis.metric import Counts, Metric, Split, caution
from evenmatch.catalogue.measures import MEASURES, OUTSIDE_STANDARD, SUMMARIES, MeasureEntry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.analysis import ZeroRule
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.rates import DifferentialRow, RateRow, ZeroRuleRow
from evenmatch.stats import mover, summaries
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.rates import Rate

_REPLACED = (
    "A rate of 0 was replaced by the zero rule. The interval uses no such rule, so the estimate may lie outside it."
)


def metric_rows(plan: Plan, metric: Metric, resample: bool = True) -> Iterator[Row]:
    """Every row of a rate. For `resample`, see `rate_differentials`."""
    overall, independent = rate_of(plan, metric.overall), metric.overall.independent
    yield _rate_row(plan, metric, None, None, metric.overall, overall)
    yield from estimate_rows(plan, metric.system, metric.name, None, {}, overall, independent)
    for variable in plan.variable_names:
        split = metric.split(variable)
        rates = {label: rate_of(plan, counts) for label, counts in split.groups.items()}
        yield _rate_row(plan, metric, variable, None, split.pool, rate_of(plan, split.pool))
        for label, rate in rates.items():
            yield _rate_row(plan, metric, variable, label, split.groups[label], rate)
        family = Family(plan, metric.system, metric.name, variable, independent=independent)
        yield from rate_differentials(family, split, rates, resample, metric.overall)
        yield from _zero_rule_rows(family, {label: rates[label] for label in family.eligible(rates)})


def rate_of(plan: Plan, counts: Counts) -> Rate:
    return counts.rate(published=plan.analysis.interval == "korn_graubard")


def counted(plan: Plan, counts: Counts, rate: Rate | None = None) -> dict[str, Any]:
    """The columns of any `Counted` row, and its note."""
    rate = rate or rate_of(plan, counts)
    lower, upper = interval(rate, plan.analysis.alpha) if rate.trials else (None, None)
    return {
        "subjects": rate.subjects, "trials": rate.trials, "errors": rate.errors,
        "estimate": finite(rate.value), "lower": lower, "upper": upper, "note": _caution(counts, rate),
    }  # fmt: skip


def rate_differentials(
    family: Family, split: Split, rates: Mapping[str, Rate], resample: bool = True, overall: Counts | None = None
) -> list[DifferentialRow]:
    """Every differential of a rate over one variable.

    Without `resample`, the summaries have no chance level and no trial-level interval. `overall` is the trials of
    the overall row. Pairs have no ratio to all trials without it; for other trials it is the pool.
    """
    plan = family.plan
    eligible = {label: rates[label] for label in family.eligible(rates)}
    wholes = {"ratio_to_overall": split.pool}
    if split.pool.pairs is not None and overall is not None:
        wholes["ratio_to_all_trials"] = overall
    elif split.pool.pairs is None and plan.asks_for("ratio_to_all_trials", family.metric):
        wholes["ratio_to_all_trials"] = split.pool
    rows = list(family.between(rates))
    parts = [split.groups[label] for label in eligible]
    for measure, whole in wholes.items():
        rests = zip(eligible, complements(whole, parts, plan.analysis.interval == "korn_graubard"), strict=True)
        rows += (_to_whole(family, measure, label, eligible[label], rest) for label, rest in rests)
    rows += family.against_benchmark(eligible)
    if len(eligible) > 1:
        left_out = [label for label, rate in rates.items() if rate.trials and label not in eligible]
        rows += summary_rows(family, list(eligible.values()), left_out, resample)
    return family.adjusted(rows)


def summaries_asked(plan: Plan, metric: str) -> list[MeasureEntry]:
    """The summary measures to compute for a rate."""
    return [MEASURES[key] for key in SUMMARIES if not MEASURES[key].on_request or plan.asks_for(key, metric)]


def _caution(counts: Counts, rate: Rate) -> str | None:
    if not rate.trials:
        return "There are no such trials, so there is no rate."
    if counts.pairs is None:
        return caution(rate.degenerate, counts.independent)
    return caution(rate.degenerate, counts.independent, rate.freedom, counts.pairs.errors_squared is not None)


def _rate_row(
    plan: Plan, metric: Metric, variable: str | None, group: str | None, counts: Counts, rate: Rate
) -> RateRow:
    columns = counted(plan, counts, rate)
    withheld = None if group is None else why_withheld(plan, group, rate)
    columns["note"] = joined(withheld or columns["note"], metric.note)
    if rate.trials:
        margin = plan.analysis.z * rate.trial_sd
        columns |= {"trial_lower": rate.value - margin, "trial_upper": rate.value + margin}
        columns["design_effect"] = None if rate.degenerate else rate.design_effect
        columns |= counts.sharing()
    return RateRow(
        system=metric.system,
        variable=variable,
        group=group,
        metric=metric.name,
        withheld=bool(withheld),
        independent=counts.independent,
        reason=why_null(withheld, rate),
        **columns,
    )


def _to_whole(family: Family, measure: str, label: str, rate: Rate, rest: Rate) -> DifferentialRow:
    """A group's rate over that of the group and the rest together."""
    share = rate.trials / (rate.trials + rest.trials)
    pool = (rate.errors + rest.errors) / (rate.trials + rest.trials)
    row = partial(family.row, measure, group=label, ceiling=1 / share)
    if not rest.trials:
        note = "This group has all the trials of the pool, so there is nothing to compare it with."
        return row(1.0 if pool else math.nan, Interval(1.0, 1.0), 0.0, 1.0, note=note, reason="too_few_groups")
    limits = mover.ratio_to_pool(rate, rest, share, family.alpha)
    if not pool:
        note = "The pool has no errors, so the ratio is undefined."
        return row(math.nan, limits, math.nan, 1.0, note=note, reason="no_errors")
    sd = (1 - share) * math.hypot(rest.value * rate.trial_sd, rate.value * rest.trial_sd) / pool**2
    effect, capped = family.plan.effect_limit(family.metric, measure), None
    if effect and effect >= 1 / share:
        capped = "This group has so many of the trials that its ratio to overall cannot exceed the effect magnitude."
    p_value = mover.difference_p_value(rate, rest)
    return row(rate.value / pool, limits, sd, p_value, note=joined(ratio_cautions(rate), capped))


def summary_rows(
    family: Family, rates: Sequence[Rate], left_out: Sequence[str], resample: bool
) -> Iterator[DifferentialRow]:
    values, seed = np.array([rate.value for rate in rates]), family.plan.analysis.seed
    zeros = summaries.zero_replacements([rate.trials for rate in rates], family.plan.analysis.zero_rule)
    scope = f"Leaves out the withheld {named(left_out)}." if left_out else None
    p_value = summaries.any_differs(rates)
    by_chance: Floats = np.empty((0, len(rates)))
    resampled = by_chance
    if resample and values.any():
        by_chance, resampled = summaries.equal_groups(rates, seed), summaries.resampled_trials(rates, seed)
    for entry in summaries_asked(family.plan, family.metric):
        note = joined(None if entry.in_standard else OUTSIDE_STANDARD, scope)
        if not values.any():
            note = joined(note, "No group has an error, so this is undefined.")
            widest = Interval(entry.least, entry.most)
            yield family.row(entry.key, math.nan, widest, math.nan, 1.0, note=note, reason="no_errors")
            continue
        summary = summaries.summary_of(entry.key)
        estimate = float(summary.estimate(values, zeros))
        median, high = summaries.chance_level(summary.estimate(by_chance, zeros))
        reason: Reason | None = None
        if summary.replaces_zeros and not values.all():
            reason, note = "zero_replaced", joined(note, _REPLACED, _replaced_is_worst(values, zeros))
        elif math.isnan(estimate):
            reason, note = "zero_rate", joined(note, "A group has no errors, so this has only a lower limit.")
        yield family.row(
            entry.key, estimate, summary.limits(rates, family.alpha),
            summaries.trial_sd(summary.estimate(resampled, zeros)), p_value,
            chance_median=finite(median), chance_p95=finite(high), note=note, reason=reason,
        )  # fmt: skip


def _replaced_is_worst(values: np.ndarray, zeros: np.ndarray) -> str | None:
    if zeros[values == 0].max() >= values.max():
        return "The replaced rate is the largest, so a group without errors counts as the worst."
    return None


def _zero_rule_rows(family: Family, rates: Mapping[str, Rate]) -> Iterator[ZeroRuleRow]:
    values = np.array([rate.value for rate in rates.values()])
    if values.all() or not values.any():
        return
    for rule in get_args(ZeroRule):
        zeros = summaries.zero_replacements([rate.trials for rate in rates.values()], rule)
        replaced = [
            f"{zero:.3g} for {label}" for label, zero in zip(rates, zeros, strict=True) if not rates[label].errors
        ]
        yield ZeroRuleRow(
            system=family.system, variable=family.variable or "", metric=family.metric, rule=rule,
            estimate=float(summaries.max_over_geomean(values, zeros)),
            note=joined(f"In place of 0: {'; '.join(replaced)}.", _replaced_is_worst(values, zeros)) or "",
        )  # fmt: skip
