"""Adjusted rates and gaps, where two groups meet two strata in opposite mixes and one stratum is four times worse."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.adjusted import AdjustedRates
from evenmatch.analysis.metric import Counts
from evenmatch.stats.estimate import interval
from evenmatch.stats.rates import PairSums
from evenmatch.stats.scalar_mover import difference_p_value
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


def study(design: str, errors: int, ratio: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """Group x has most of its trials in the better stratum, so its mix hides any gap against it."""
    layouts = {"x": DESIGNS[design], "y": DESIGNS[design][::-1]}
    trials = [[layout.total for layout in own] for own in layouts.values()]
    rates = {"y": STRATA * errors / (STRATA @ trials[1])}
    rates["x"] = ratio * rates["y"]
    counts = {group: drawn(own, rates[group].tolist(), share, generator) for group, own in layouts.items()}
    crude = {group: both.rate() for group, (_, both) in counts.items()}
    strata = {(str(index),): {group: own[index] for group, (own, _) in counts.items()} for index in range(2)}
    adjusted = AdjustedRates.of(plan_at(0.05), crude, strata)
    truths = {group: float(overlap_weights(trials) @ rates[group]) for group in layouts}
    for group, rate in adjusted.rates.items():
        yield covers("Adjusted rate", truths[group], rate.value, interval(rate, 0.05))
    for row in Family(plan_at(0.05), "a", "fnmr", "group").between(adjusted.rates):
        is_ratio = row.measure == "ratio"
        truth = ratio if is_ratio else truths["x"] - truths["y"]
        yield covers(f"Adjusted {row.measure}", truth, row.estimate, (row.lower, row.upper), log=is_ratio)
        if is_ratio and ratio == 1:
            yield alarms("A gap that is wholly the mix", (row.p_value or 0) < 0.05)
            yield alarms("A gap that is wholly the mix", difference_p_value(crude["x"], crude["y"]) < 0.05, CRUDE)
        elif is_ratio:
            quantity = f"A twofold gap that the mix hides, {errors} errors"
            yield Outcome("power", quantity, (row.lower or 0) > 1, NO_TARGET)


def scenarios() -> Iterator[Scenario]:
    for design, errors, ratio, (clustering, share) in itertools.product(DESIGNS, (10, 100), (1, 2), CLUSTERING.items()):
        labels = {"design": design, "size": f"{errors} errors", "truth": f"ratio {ratio}", "clustering": clustering}
        yield Scenario(labels, partial(study, design, errors, ratio, share), 250, rounds=3)
