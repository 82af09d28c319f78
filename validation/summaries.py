"""The summary measures, the test that any group differs, and Holm's adjustment."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from evenmatch.analysis.metric import Counts
from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.stats import mover, summaries
from evenmatch.stats.equal_rates import equal_rates_p_values
from evenmatch.stats.rates import Rates
from validation.designs import CLUSTERING, DESIGNS, Layout, plan_at, pooled
from validation.measure import TRIAL_LEVEL, Outcome, Scenario, alarms, covers

SIZES = [("mated", 100, 10), ("all pairs", 30, 3), ("sparse pairs", 80, 3), ("mated", 500, 1)]
GROUPS = (2, 3, 8, 16)
ERRORS = (5, 100)
TRUTHS = ("equal groups", "one group twice as bad", "a threefold spread", "half of the groups five times as bad")
UNEQUAL_SIZES = (0.5, 1.0, 1.5)
"""The groups of a scenario of unequal sizes take these multiples of its people in turn."""
_BATCH = 150
_RESAMPLED = 15
"""The standard's resampling is slow, and so far off that this many studies of each batch show it."""


def true_rates(truth: str, groups: int, rate: float) -> list[float]:
    if truth == "a threefold spread":
        return list(rate * np.linspace(0.5, 1.5, groups))
    if truth == "half of the groups five times as bad":
        return [rate if index < groups // 2 else rate / 5 for index in range(groups)]
    return [rate * (2 if index == 0 and truth != "equal groups" else 1) for index in range(groups)]


def studies(
    layouts: Sequence[Layout], truths: list[float], share: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """A batch of studies, each with a group for each layout."""
    counts = [
        [layout.draw(generator, truth, share) for layout, truth in zip(layouts, truths, strict=True)]
        for _ in range(_BATCH)
    ]
    positions = np.arange(_BATCH * len(layouts)).reshape(_BATCH, -1)
    rates = Rates.of_groups(list(itertools.chain.from_iterable(counts)))[positions]
    yield from summary_outcomes(rates[rates.errors.any(axis=-1)], truths, alpha)
    if len(set(truths)) == 1:
        yield from false_alarms(counts, rates, alpha)


def summary_outcomes(rates: Rates, truths: list[float], alpha: float) -> Iterator[Outcome]:
    analysis = plan_at(alpha).analysis
    zeros = summaries.zero_replacements(rates.trials[0], analysis.zero_rule)
    resampled = [summaries.resampled_trials(rates[study], 0) for study in range(_RESAMPLED)]
    for key in SUMMARIES:
        summary = summaries.summary_of(key)
        name = MEASURES[key].name.capitalize() + (" of equal groups" if len(set(truths)) == 1 else "")
        truth, values = float(summary.estimate(truths)), summary.estimate(rates.value, zeros).tolist()
        for value, limits in zip(values, summary.intervals(rates, alpha, zeros).each(), strict=True):
            yield covers(name, truth, value, limits)
        if MEASURES[key].in_standard:
            for value, draws in zip(values, resampled, strict=False):
                margin = analysis.z * float(summaries.trial_sd(summary.estimate(draws, zeros)))
                yield covers(name, truth, value, (value - margin, value + margin), TRIAL_LEVEL)


def false_alarms(counts: list[list[Counts]], rates: Rates, alpha: float) -> Iterator[Outcome]:
    """What the tests find in studies of equal groups."""
    for p_value in equal_rates_p_values(rates):
        yield alarms("Any group differs", p_value < alpha)
    for p_value in equal_rates_p_values(Rates.independent(rates.errors, rates.trials)):
        yield alarms("Any group differs", p_value < alpha, TRIAL_LEVEL)

    # Holm's method finds something just when the least p-value is under alpha over the number of tests.
    groups = len(counts[0])
    if groups <= mover.MAX_GROUPS_FOR_ALL_PAIRS:
        first, second = np.triu_indices(groups, 1)
    else:
        largest = int(rates.trials[0].argmax())
        first, second = np.delete(np.arange(groups), largest), np.full(groups - 1, largest)
    lower, upper = mover.difference(rates[:, first], rates[:, second], alpha / len(first))
    for found in ((lower > 0) | (upper < 0)).any(axis=-1):
        yield alarms("Any pair, after Holm", found)

    rests = Rates.of_groups([pooled(study[1:]) for study in counts])
    lower, upper = mover.difference(rates[:, 0], rests, alpha)
    for found in (lower > 0) | (upper < 0):
        yield alarms("A group against overall", found)


def scenarios() -> Iterator[Scenario]:
    """Every number of groups meets every clustering and truth. Designs, sizes, errors and confidence take turns."""
    grid = itertools.product(enumerate(GROUPS), enumerate(CLUSTERING.items()), enumerate(TRUTHS))
    for (i, groups), (j, (clustering, share)), (k, truth) in grid:
        for turn, errors in enumerate(ERRORS):
            if k and (i + j + k + turn) % 2:
                continue
            # People with one trial each cannot cluster.
            sizes = SIZES[:-1] if share else SIZES
            design, people, trials = sizes[(i + j + 2 * k + turn) % len(sizes)]
            alpha = 0.1 if (i + 2 * j + turn) % 4 == 3 else 0.05
            are_unequal = (2 * i + j + k + turn) % 3 == 2
            multiples = itertools.islice(itertools.cycle(UNEQUAL_SIZES if are_unequal else [1]), groups)
            layouts = [DESIGNS[design](round(people * multiple), trials) for multiple in multiples]
            labels = {
                "design": f"{design}, {people} people by {trials}" + (", unequal sizes" if are_unequal else ""),
                "groups": f"{groups} groups", "truth": truth, "clustering": clustering, "size": f"{errors} errors",
            }  # fmt: skip
            truths = true_rates(truth, groups, errors / DESIGNS[design](people, trials).total)
            yield Scenario(labels, partial(studies, layouts, truths, share, alpha), 4, alpha, batched=True)
