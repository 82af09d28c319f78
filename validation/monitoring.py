"""Changes between periods, and the alarm over 24 looks after a baseline of three periods."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.monitor import Watch
from evenmatch.analysis.metric import Counts
from validation.adjusted import NO_TARGET
from validation.designs import CLUSTERING, Layout, mated, plan_at, sparse
from validation.measure import Outcome, Scenario, alarms, covers

BASELINE, LOOKS = 3, 24
CHANGED_FROM, SOON = BASELINE + 6, 4
"""A rate doubles at the seventh look, and should be caught within this many."""
PERIODS = [f"{index:02}" for index in range(BASELINE + LOOKS)]
A_REGULAR = "one person in a tenth of the trials"
EVERY_PERIOD = "each period's own interval"


def periods_of(
    layout: Layout, rates: list[float], share: float, replaced: float, generator: np.random.Generator
) -> Iterator[Counts]:
    """After each period a share of the people, `replaced`, give way to new ones."""
    latent, ids = layout.latent(generator, share), np.arange(layout.people)
    for rate in rates:
        counts = layout.counts(generator.binomial(layout.trials, ndtr((ndtri(rate) + latent) / math.sqrt(1 - share))))
        yield replace(counts, subjects=ids).take(np.argsort(ids))
        if replaced:
            new = generator.random(layout.people) < replaced
            latent, ids = np.where(new, layout.latent(generator, share), latent), ids + layout.people * new


def study(design: str, errors: int, doubles: bool, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    layout, replaced, groups = DESIGNS[design]
    periods = PERIODS[: CHANGED_FROM + SOON] if doubles else PERIODS
    strata: dict[tuple[str, ...], dict[str, Counts]] = {(period,): {} for period in periods}
    for group in groups:
        worse = doubles and group == groups[0]
        rates = [errors / layout.total * (2 if worse and index >= CHANGED_FROM else 1) for index in range(len(periods))]
        for period, counts in zip(periods, periods_of(layout, rates, share, replaced, generator), strict=True):
            strata[period,][group] = counts
    watch = Watch(Family(plan_at(0.05), "a", "fnmr", "group"), strata, periods, BASELINE)
    rows = [row for row in watch.change_rows(watch.series) if row.watched]
    if doubles:
        caught = any(row.alarm and row.period >= PERIODS[CHANGED_FROM] for row in rows)
        yield Outcome("power", f"A doubling within {SOON} periods, {errors} errors a period", caught, NO_TARGET)
    else:
        yield alarms(f"Any alarm in {LOOKS} looks", any(row.alarm for row in rows))
        yield alarms(f"Any alarm in {LOOKS} looks", any((row.lower or 0) > 1 for row in rows), EVERY_PERIOD)
    for row in rows:
        if row.period <= PERIODS[CHANGED_FROM] and row.lower is not None:
            truth = 2 if doubles and row.period == PERIODS[CHANGED_FROM] and row.group == groups[0] else 1
            yield covers(
                f"Change of a {'ratio' if row.versus else 'rate'}",
                truth,
                row.estimate,
                (row.lower, row.upper),
                log=True,
            )


def with_a_regular(people: int, trials: int, share: float) -> Layout:
    """One of the people, such as a member of staff, makes this share of the trials."""
    layout = mated(people, trials)
    return replace(layout, trials=np.append(round(layout.total * share / (1 - share)), layout.trials[1:]))


DESIGNS = {
    "the same people": (mated(200, 5), 0.0, "x"),
    "half are new each period": (mated(200, 5), 0.5, "x"),
    "the same pairs": (sparse(200, 1), 0.0, "x"),
    A_REGULAR: (with_a_regular(200, 5, 0.1), 0.0, "x"),
    "two groups": (mated(200, 5), 0.1, "xy"),
}


def scenarios() -> Iterator[Scenario]:
    for design, errors, doubles, clustering in itertools.product(
        DESIGNS, (10, 50), (False, True), ("no clustering", "strong clustering")
    ):
        if doubles and design == A_REGULAR:
            continue  # The intervals are too wide to show one, as the report warns.
        truth = "a doubling" if doubles else "no change"
        labels = {"design": design, "size": f"{errors} errors", "truth": truth, "clustering": clustering}
        runs = 40 if doubles else 120 // len(DESIGNS[design][2])
        yield Scenario(labels, partial(study, design, errors, doubles, CLUSTERING[clustering]), runs, rounds=3)
