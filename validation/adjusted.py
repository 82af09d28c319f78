"""Adjusted rates and gaps, where two groups meet two strata in opposite mixes and one stratum is four times worse."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch.analysis.differentials import Family, pair_rows
from evenmatch.analysis.explain.adjusted import AdjustedRates
from evenmatch.analysis.metric import Counts
from evenmatch.stats import mover
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import PairSums, Rates
from evenmatch.stats.standardised import overlap_weights
from validation.designs import CLUSTERING, Layout, all_pairs, mated, plan_at
from validation.measure import Outcome, Scenario, alarms, covers

DESIGNS = {
    "mated, strata of people": (mated(160, 5), mated(40, 5)),
    "mated, strata of trials": (mated(200, 4), mated(200, 1)),
    "all pairs, strata of people": (all_pairs(50, 2), all_pairs(25, 2)),
    "all pairs, strata of trials": (all_pairs(50, 4), all_pairs(50, 1)),
}
STRATA = np.array([1, 4])
"""Each stratum's rate, over the first's."""
STUDIES_AT_ONCE = 50
CRUDE = "crude"
NO_TARGET = "evenmatch, no target"
"""No power is promised here, so it is shown and not judged."""


def drawn(
    layouts: Sequence[Layout], rates: Sequence[float], share: float, generator: np.random.Generator
) -> tuple[list[Counts], Counts]:
    """A group's counts in each stratum, and in both together. Layouts of one size hold the same people."""
    first, second = layouts
    if first.people == second.people:
        latent = first.latent(generator, share)
        errors = [
            generator.binomial(layout.trials, ndtr((ndtri(rate) + latent) / math.sqrt(1 - share)))
            for layout, rate in zip(layouts, rates, strict=True)
        ]
        both = replace(first, trials=first.trials + second.trials).counts(errors[0] + errors[1])
        return [first.counts(errors[0]), second.counts(errors[1])], both
    one, other = (layout.draw(generator, rate, share) for layout, rate in zip(layouts, rates, strict=True))
    pairs = None
    if one.pairs and other.pairs:
        squares = (one.pairs.errors_squared or 0) + (other.pairs.errors_squared or 0)
        pairs = PairSums(one.pairs.trials_squared + other.pairs.trials_squared, squares)
    trials, errors_of_both = np.append(one.trials, other.trials), np.append(one.errors, other.errors)
    both = Counts(np.arange(len(trials)), trials, errors_of_both, pairs)
    return [one, replace(other, subjects=other.subjects + first.people)], both


def studies(design: str, errors: int, ratio: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """Group x has most of its trials in the better stratum, so its mix hides any gap against it."""
    layouts = {"x": DESIGNS[design], "y": DESIGNS[design][::-1]}
    trials = [[layout.total for layout in own] for own in layouts.values()]
    rates = {"y": STRATA * errors / (STRATA @ trials[1])}
    rates["x"] = ratio * rates["y"]
    truths = {group: float(overlap_weights(trials) @ rates[group]) for group in layouts}
    draws = [
        {group: drawn(own, rates[group].tolist(), share, generator) for group, own in layouts.items()}
        for _ in range(STUDIES_AT_ONCE)
    ]
    crude = {group: Rates.of_groups([counts[group][1] for counts in draws]) for group in layouts}
    adjusted = []
    for number, counts in enumerate(draws):
        strata = {(str(index),): {group: own[index] for group, (own, _) in counts.items()} for index in range(2)}
        adjusted.append(AdjustedRates.of(plan_at(0.05), {group: crude[group][number] for group in layouts}, strata))

    for group in layouts:
        own_rates = Rates.joined([each.rates[group] for each in adjusted])
        for value, limits in zip(own_rates.value.tolist(), intervals(own_rates, 0.05).each(), strict=True):
            yield covers("Adjusted rate", truths[group], value, limits)
    family = Family(plan_at(0.05), "a", "fnmr", "group")
    for difference, quotient in pair_rows([(family, each.rates) for each in adjusted]):
        truth = truths["x"] - truths["y"]
        yield covers("Adjusted difference", truth, difference.estimate, (difference.lower, difference.upper))
        yield covers("Adjusted ratio", ratio, quotient.estimate, (quotient.lower, quotient.upper), log=True)
        if ratio == 1:
            yield alarms("A gap that is wholly the mix", (quotient.p_value or 0) < 0.05)
        else:
            quantity = f"A twofold gap that the mix hides, {errors} errors"
            yield Outcome("power", quantity, (quotient.lower or 0) > 1, NO_TARGET)
    if ratio == 1:
        for lower, upper in mover.difference(crude["x"], crude["y"], 0.05).each():
            yield alarms("A gap that is wholly the mix", lower > 0 or upper < 0, CRUDE)


def scenarios() -> Iterator[Scenario]:
    for design, errors, ratio, (clustering, share) in itertools.product(DESIGNS, (10, 100), (1, 2), CLUSTERING.items()):
        labels = {"design": design, "size": f"{errors} errors", "truth": f"ratio {ratio}", "clustering": clustering}
        yield Scenario(labels, partial(studies, design, errors, ratio, share), 4, rounds=3, batched=True)
