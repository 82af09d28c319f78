"""The summary measures, the test that any group differs, and Holm's adjustment."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from evenmatch.analysis.differentials import Family
from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats import summaries
from validation.designs import CLUSTERING, DESIGNS, Layout, plan_at, pooled
from validation.measure import TRIAL_LEVEL, Outcome, Scenario, alarms, covers

SIZES = [("mated", 100, 10), ("all pairs", 30, 3), ("sparse pairs", 80, 3)]
GROUPS = (2, 3, 8, 16)
ERRORS = (5, 100)
TRUTHS = ("equal groups", "one group twice as bad", "a threefold spread")
_TRIAL_LEVEL_SHARE = 0.2
"""The standard's resampling is slow, and so far off that a fifth of the studies shows it."""


def true_rates(truth: str, groups: int, rate: float) -> list[float]:
    if truth == "a threefold spread":
        return list(rate * np.linspace(0.5, 1.5, groups))
    return [rate * (2 if index == 0 and truth != "equal groups" else 1) for index in range(groups)]


def study(
    layout: Layout, truths: list[float], share: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    counts = [layout.draw(generator, truth, share) for truth in truths]
    rates = [each.rate() for each in counts]
    values, plan = np.array([rate.value for rate in rates]), plan_at(alpha)
    zeros = summaries.zero_replacements([rate.trials for rate in rates], plan.analysis.zero_rule)
    resample, equal = generator.random() < _TRIAL_LEVEL_SHARE, len(set(truths)) == 1
    for key in SUMMARIES if values.any() else ():
        summary, name = summaries.summary_of(key), MEASURES[key].name.capitalize()
        truth, value = float(summary.estimate(truths, zeros)), float(summary.estimate(values, zeros))
        name += " of equal groups" if equal else ""
        yield covers(name, truth, None if np.isnan(value) else value, summary.limits(rates, alpha))
        if resample and MEASURES[key].in_standard:
            margin = plan.analysis.z * summaries.trial_sd(summary.estimate(summaries.resampled_trials(rates, 0), zeros))
            yield covers(name, truth, value, (value - margin, value + margin), TRIAL_LEVEL)
    if equal:
        yield alarms("Any group differs", summaries.equal_rates_p_value(rates) < alpha)
        independent = [type(rate).independent(int(rate.errors), int(rate.trials)) for rate in rates]
        yield alarms("Any group differs", summaries.equal_rates_p_value(independent) < alpha, TRIAL_LEVEL)
        # Holm's method finds something just when the least p-value is under alpha over the number of tests.
        labelled = {f"{index:02}": rate for index, rate in enumerate(rates)}
        pairs = Family(plan, "a", "fnmr", "group").pairs(labelled)
        gaps = (mover.difference(labelled[x], labelled[y], alpha / len(pairs)) for x, y in pairs)
        yield alarms("Any pair, after Holm", any(gap.lower > 0 or gap.upper < 0 for gap in gaps))
        rest = pooled(counts[1:]).rate()
        yield alarms("A group against overall", mover.difference_p_value(rates[0], rest) < alpha)


def scenarios() -> Iterator[Scenario]:
    """Every number of groups meets every clustering and truth. Designs, errors and confidence take turns."""
    grid = itertools.product(enumerate(GROUPS), enumerate(CLUSTERING.items()), enumerate(TRUTHS))
    for (i, groups), (j, (clustering, share)), (k, truth) in grid:
        for turn, errors in enumerate(ERRORS):
            if k and (i + j + k + turn) % 2:
                continue
            design, people, trials = SIZES[(i + j + k + turn) % 3]
            layout, alpha = DESIGNS[design](people, trials), 0.1 if (i + 2 * j + turn) % 4 == 3 else 0.05
            labels = {
                "design": f"{design}, {people} people by {trials}", "groups": f"{groups} groups", "truth": truth,
                "clustering": clustering, "size": f"{errors} errors",
            }  # fmt: skip
            truths = true_rates(truth, groups, errors / layout.total)
            yield Scenario(labels, partial(study, layout, truths, share, alpha), 300, alpha)
