"""Regression coefficients, for mean scores, mean durations and rates."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.regression import FitError, fit
from validation.designs import CLUSTERING, Layout, uneven
from validation.measure import Outcome, Scenario, alarms, covers

NAMES = ("(intercept)", "age", "minority", "irrelevant")
KINDS = [("mean score", 60), ("mean duration", 300), ("rate with 30 errors", 300), ("rate with 300 errors", 600)]


def study(kind: str, layout: Layout, share: float, alpha: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """A skewed continuous variable, a group of a third of the people, and a variable with no effect."""
    people = layout.people
    design = np.column_stack(
        [
            np.ones(people),
            generator.gamma(4, 0.5, people) - 2,
            np.arange(people) % 3 == 0,
            generator.standard_normal(people),
        ]
    )
    trials = None
    outcome: Floats | Ints
    if kind.startswith("rate"):
        truth = np.array([logit(int(kind.split()[2]) / layout.total) - 0.3, 0.3, 0.5, 0])
        # The probit model keeps each person's mean rate at the logistic one, however errors cluster.
        latent = ndtri(expit(design @ truth)) + layout.latent(generator, share)
        trials, outcome = layout.trials, generator.binomial(layout.trials, ndtr(latent / math.sqrt(1 - share)))
    else:
        truth, noise = np.array([10, 1, 2, 0]), layout.scores(generator, share)
        if kind == "mean duration":
            values = (design @ truth)[layout.units] * np.exp(0.6 * noise - 0.18)
        else:
            values = (design @ truth)[layout.units] + noise * (1 + design[layout.units, 2])
        outcome = np.bincount(layout.units, values) / layout.trials
    try:
        found = fit(design, NAMES, outcome, trials)
    except FitError:
        return
    family = "Logistic" if found.logistic else "Linear"
    inference = found.infer(design, np.eye(4))
    for index, term in ((1, "slope"), (2, "group effect"), (3, None)):
        estimate = float(found.coefficients[index])
        if term:
            half_width = float(inference.half_widths(alpha)[index])
            yield covers(f"{family} {term}", truth[index], estimate, (estimate - half_width, estimate + half_width))
        else:
            yield alarms(f"{family} coefficient", bool(inference.p_values(found.coefficients)[index] < alpha))


def scenarios() -> Iterator[Scenario]:
    for (i, (kind, people)), (j, (clustering, share)) in itertools.product(
        enumerate(KINDS), enumerate(CLUSTERING.items())
    ):
        labels = {"design": f"{kind}, {people} people", "clustering": clustering, "size": kind}
        for alpha in (0.05, 0.1) if (i + j) % 2 else (0.05,):
            yield Scenario(labels, partial(study, kind, uneven(people, 5), share, alpha), 1000, alpha, rounds=4)
