"""Simulated groups. A trial's latent score is normal: a part for each person, one for the pair, and noise."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.plan.model import Plan
from evenmatch.stats.rates import PairSums

CLUSTERING = {"no clustering": 0.0, "mild clustering": 0.2, "strong clustering": 0.5, "extreme clustering": 0.8}
"""The correlation of the latent scores of two trials of one person, or of one pair."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Who is in which trials. A unit is a person or, with `second`, a pair of people."""

    people: int
    first: Ints
    second: Ints | None
    trials: Ints
    """Of each unit."""

    @cached_property
    def total(self) -> int:
        return int(self.trials.sum())

    @cached_property
    def loads(self) -> Ints:
        return self.by_person(self.trials).astype(np.int64)

    @cached_property
    def units(self) -> Ints:
        """Each trial's unit."""
        return np.repeat(np.arange(len(self.trials)), self.trials)

    @cached_property
    def pair_trials_squared(self) -> float | None:
        return None if self.second is None else float(self.trials @ self.trials)

    def by_person(self, values: Ints | Floats) -> Floats:
        sums = np.bincount(self.first, values, self.people).astype(float)
        return sums if self.second is None else sums + np.bincount(self.second, values, self.people)

    def latent(self, generator: np.random.Generator, share: float, pair_share: float | None = None) -> Floats:
        """Each unit's part of the score, of variance `share`. By default a pair's own part is a third of it."""
        people = generator.standard_normal(self.people)
        if self.second is None:
            return math.sqrt(share) * people
        own = share / 3 if pair_share is None else pair_share
        both = math.sqrt((share - own) / 2) * (people[self.first] + people[self.second])
        return both + math.sqrt(own) * generator.standard_normal(len(both))

    def scores(self, generator: np.random.Generator, share: float, pair_share: float | None = None) -> Floats:
        """A standard normal score for each trial."""
        noise = math.sqrt(1 - share) * generator.standard_normal(self.total)
        return self.latent(generator, share, pair_share)[self.units] + noise

    def errors(
        self, generator: np.random.Generator, rate: float, share: float, pair_share: float | None = None
    ) -> Ints:
        """Each unit's errors, which is as good as drawing its trials one by one."""
        chances = ndtr((ndtri(rate) + self.latent(generator, share, pair_share)) / math.sqrt(1 - share))
        return generator.binomial(self.trials, chances)

    def counts(self, errors: Ints) -> Counts:
        """What the tally keeps of these errors."""
        pairs = self.pair_trials_squared and PairSums(self.pair_trials_squared, float(errors @ errors))
        return Counts(np.arange(self.people), self.loads, self.by_person(errors).astype(np.int64), pairs or None)

    def draw(self, generator: np.random.Generator, rate: float, share: float) -> Counts:
        return self.counts(self.errors(generator, rate, share))


@cache
def mated(people: int, trials: int) -> Layout:
    return Layout(people, np.arange(people), None, np.full(people, trials))


@cache
def uneven(people: int, trials: int) -> Layout:
    """Trials per person are lognormal, as in collections from the web."""
    shape = np.exp(0.8 * ndtri((np.arange(people) + 0.5) / people))
    return Layout(people, np.arange(people), None, np.ceil(trials * shape / shape.mean()).astype(np.int64))


@cache
def all_pairs(people: int, trials: int) -> Layout:
    first, second = np.triu_indices(people, 1)
    return Layout(people, first, second, np.full(len(first), trials))


@cache
def sparse(people: int, trials: int, partners: int = 10) -> Layout:
    """Each person meets so many others, their neighbours on a ring."""
    first = np.repeat(np.arange(people), partners // 2)
    second = (first + np.tile(np.arange(1, partners // 2 + 1), people)) % people
    return Layout(people, first, second, np.full(len(first), trials))


@cache
def few_references(people: int, trials: int, references: int = 10) -> Layout:
    """Every probe meets the same few references."""
    first, second = np.divmod(np.arange((people - references) * references), references)
    return Layout(people, first + references, second, np.full(len(first), trials))


DESIGNS = {
    "mated": mated, "mated, uneven": uneven, "all pairs": all_pairs, "sparse pairs": sparse,
    "10 references": few_references, "5 references": partial(few_references, references=5),
}  # fmt: skip


def pooled(groups: list[Counts]) -> Counts:
    """Groups that share no one, as one."""
    trials, errors = np.concatenate([g.trials for g in groups]), np.concatenate([g.errors for g in groups])
    sums = [group.pairs for group in groups if group.pairs]
    pairs = PairSums(sum(s.trials_squared for s in sums), sum(s.errors_squared or 0 for s in sums))
    return Counts(np.arange(len(trials)), trials, errors, pairs if sums else None)


@cache
def plan_at(alpha: float, metric: str = "fnmr", benchmark: float | None = None) -> Plan:
    """A plan with the default settings and one variable, `group`."""
    return Plan.model_validate(
        {
            "format": 1,
            "variables": {"group": {}},
            "threshold": {"value": 0},
            "systems": {"a": {"comparisons": {"path": "unused"}}},
            "analysis": {"confidence": 1 - alpha},
            "benchmarks": [{"metric": metric, "value": benchmark}] if benchmark else [],
        }
    )
