"""Rates of events that each have two people, such as an impostor's transaction against another person's reference.

As for FMR, an event counts for both of its people, and a group's rate takes the events in which both are of that group.
The interval also needs two sums over the unordered pairs of people: of each pair's squared number of trials, and of
errors. A *level* is a combination of the values of some conditions, known by a number. A `Split` has the counts of each
group of a variable, and of their *pool*: all the groups' events together.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.metric import EVERYONE, Counts, Events, Metric, PairDetails, Split, positions_by_group
from evenmatch.read.people.population import Grouping, Population
from evenmatch.stats.rates import PairSums
from evenmatch.tally.pair_list import CountedPairs


@dataclass(frozen=True)
class PairTotals:
    """The trials and errors of each unordered pair of people, as aligned arrays."""

    population: Population
    first: Ints
    second: Ints
    trials: Ints
    errors: Ints

    @classmethod
    def of(cls, population: Population, events: Events, rows: Ints | Bools) -> Self:
        """Return the totals of some rows of the events."""
        assert events.partners is not None
        subjects, partners = events.subjects[rows].astype(np.int64), events.partners[rows].astype(np.int64)
        keys = np.minimum(subjects, partners) * len(population) + np.maximum(subjects, partners)
        pairs, pair_of_row, trials = np.unique(keys, return_inverse=True, return_counts=True)
        errors = np.bincount(pair_of_row[events.is_error[rows]], minlength=len(pairs))
        first, second = np.divmod(pairs, len(population))
        return cls(population, first, second, trials, errors)

    def take(self, rows: Ints | Bools) -> Self:
        """Return some of the pairs."""
        return replace(
            self, first=self.first[rows], second=self.second[rows], trials=self.trials[rows], errors=self.errors[rows]
        )

    def counts(self) -> Counts:
        """Return each person's trials and errors in these pairs."""
        subjects, positions = np.unique(np.concatenate([self.first, self.second]), return_inverse=True)
        trials = np.bincount(positions, np.tile(self.trials, 2)).astype(np.int64)
        errors = np.bincount(positions, np.tile(self.errors, 2)).astype(np.int64)
        sums = PairSums(float(np.square(self.trials).sum()), float(np.square(self.errors).sum()))
        return Counts(subjects, trials, errors, sums, independent=self.population.anonymous)

    def split(self, grouping: Grouping | None) -> Split:
        """Return the counts within each group. With no grouping, everyone is one group."""
        if grouping is None:
            everyone = self.counts()
            return Split({EVERYONE: everyone}, everyone)
        within = self.take(grouping.codes[self.first] == grouping.codes[self.second])
        rows_by_group = positions_by_group(grouping, within.first)
        return Split({label: within.take(rows).counts() for label, rows in rows_by_group.items()}, within.counts())

    def split_by_variable(self, variable: str) -> Split:
        """Return the counts within each group of a variable."""
        return self.split(self.population.groupings[variable])

    def split_without(self, variable: str | None, people: Ints) -> Split:
        """Return a variable's split without any pair that one of `people` is in."""
        others = self.take(~np.isin(self.first, people) & ~np.isin(self.second, people))
        return others.split(None) if variable is None else others.split_by_variable(variable)

    def listed(self, counts: Ints) -> CountedPairs:
        """Return the pairs whose item of `counts` is not 0, with that count."""
        rows = np.flatnonzero(counts)
        zeros = np.zeros(len(rows), np.int64)
        return CountedPairs(self.first[rows], self.second[rows], counts[rows], zeros, sampled=False, level=zeros)


def pair_metric(system: str, name: str, population: Population, events: Events) -> Metric:
    """Return the error rate of some events that have `partners`."""
    totals = PairTotals.of(population, events, events.is_trial)
    details = PairDetails(totals.listed(totals.trials), totals.listed(totals.errors), totals.split_without)
    return Metric(system, name, totals.counts(), totals.split_by_variable, pairs=details, events=events)


def pair_levels(population: Population, events: Events, levels: Ints, grouping: Grouping | None) -> dict[int, Split]:
    """Return the split by a grouping at each level that has trials. `levels` holds the number of each event's level."""
    rows = np.flatnonzero(events.is_trial)
    rows = rows[np.argsort(levels[rows], kind="stable")]
    numbers, starts = np.unique(levels[rows], return_index=True)
    splits = {}
    for number, rows_of_level in zip(numbers.tolist(), np.split(rows, starts)[1:], strict=True):
        split = PairTotals.of(population, events, rows_of_level).split(grouping)
        if len(split.pool.subjects):
            splits[number] = split
    return splits
