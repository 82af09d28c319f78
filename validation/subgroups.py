"""The subgroup search: its shuffle test, and the effect that it gives from held-out people."""

import itertools
import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats import mover
from evenmatch.stats.rates import Rates
from evenmatch.stats.subgroups.candidates import Attribute, CandidateSubgroups
from evenmatch.stats.subgroups.scan import PairErrors, Scan, Shuffler, SubjectErrors, SubjectPairs, pairing_attributes
from validation.adjusted import NO_TARGET
from validation.designs import CLUSTERING, Layout, sparse, uneven
from validation.measure import Outcome, Scenario, alarms, covers

SHUFFLES = 59
"""Fewer than in an evaluation, for speed. At most 3 in 60 is a test of exactly 5%, with a little less power."""
OWN_INTERVAL = "the winner's own interval"


@cache
def attributes_of(people: int) -> list[Attribute]:
    generator = np.random.default_rng(people)
    return [
        Attribute.categorical("sex", np.arange(people) % 2, "FM"),
        Attribute.categorical("region", generator.integers(0, 4, people), "abcd"),
        Attribute.categorical("glasses", generator.integers(0, 2, people), "ny"),
        Attribute.continuous("age", generator.uniform(18, 80, people)),
        Attribute.continuous("height", generator.normal(170, 9, people)),
    ]


@cache
def candidates_of(people: int, fixed: tuple[str, ...]) -> CandidateSubgroups:
    candidates = CandidateSubgroups.of(attributes_of(people), 30, 50_000, fixed)
    assert candidates is not None
    return candidates


@cache
def same_sex(people: int, partners: int) -> Layout:
    ring = sparse(people, 1, partners)
    assert ring.second is not None
    return Layout(people, ring.first, (2 * ring.second - ring.first) % people, ring.trials)


def planted(people: int) -> Bools:
    """Women in the oldest fifth: a tenth of everyone."""
    sex, _, _, age, _ = attributes_of(people)
    return np.asarray((sex.codes == 0) & (age.codes == 4))


def ratio_to_rest(
    layout: Layout, errors: Ints, rates: Floats, inside: Bools, used: Bools
) -> tuple[float, tuple[float, float]]:
    """The true ratio of some people's rate to that of the rest, and its interval."""
    sides = inside & used, ~inside & used
    truths = [np.average(rates[side], weights=layout.trials[side]) for side in sides]
    one, other = (Rates.from_subjects(layout.trials[side], errors[side]) for side in sides)
    return float(truths[0] / truths[1]), mover.ratio(one, other, 0.05).each()[0]


def study(layout: Layout, rate: float, ratio: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    people, truly = layout.people, planted(layout.people)
    rates = rate * np.where(truly[layout.first] & (True if layout.second is None else truly[layout.second]), ratio, 1)
    errors = generator.binomial(
        layout.trials, ndtr((ndtri(rates) + layout.latent(generator, share)) / math.sqrt(1 - share))
    )
    if not errors.any():
        return
    fixed: list[Attribute] = []
    if layout.second is not None:
        fixed = pairing_attributes(
            attributes_of(people), SubjectPairs(layout.first, layout.second), layout.trials, generator
        )
    candidates = candidates_of(people, tuple(attribute.name for attribute in fixed))
    observed = (
        SubjectErrors.of(layout.trials, errors)
        if layout.second is None
        else PairErrors.of(
            layout.loads, SubjectPairs(layout.first[errors > 0], layout.second[errors > 0]), len(candidates), generator
        )
    )
    scan = Scan(candidates, observed, Shuffler(layout.loads, fixed, generator), SHUFFLES)
    best, name = int(scan.scores.argmax()), "FNMR" if layout.second is None else "FMR"
    found, inside = scan.p_value(best) <= 0.05, candidates.inside(best)
    if ratio == 1:
        yield alarms(f"Any subgroup, {name}", found)
    else:
        alike = 2 * (inside & truly).sum() >= (inside | truly).sum()
        yield Outcome("power", f"A lead, {name} {ratio:g} times", found, NO_TARGET)
        yield Outcome("power", f"A lead like the planted one, {name} {ratio:g} times", found and alike, NO_TARGET)
    half = generator.permutation(people) % 2 == 0
    if layout.second is None and (pick := scan.best_among(half)) is not None:
        truth, limits = ratio_to_rest(layout, errors, rates, candidates.inside(pick), ~half)
        yield covers("Subgroup's ratio to the rest", truth, None, limits)
        truth, limits = ratio_to_rest(layout, errors, rates, inside, np.ones(people, bool))
        yield covers("Subgroup's ratio to the rest", truth, None, limits, OWN_INTERVAL)


def scenarios() -> Iterator[Scenario]:
    designs = [
        ("mated, 30 errors", uneven(1000, 10), 0.003, 1, 300), ("mated, 300 errors", uneven(1000, 10), 0.03, 1, 300),
        ("mated, 300 errors", uneven(1000, 10), 0.03, 3, 150), ("any pairs", sparse(400, 1, 40), 0.02, 1, 200),
        ("pairs of one sex", same_sex(400, 40), 0.02, 1, 200), ("pairs of one sex", same_sex(400, 40), 0.02, 10, 60),
    ]  # fmt: skip
    for (design, layout, rate, ratio, runs), clustering in itertools.product(
        designs, ("no clustering", "strong clustering")
    ):
        labels = {"design": design, "truth": f"ratio {ratio}", "clustering": clustering}
        yield Scenario(labels, partial(study, layout, rate, ratio, CLUSTERING[clustering]), runs, rounds=3)
