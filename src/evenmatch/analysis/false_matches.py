"""From counts of pairs to FMR: overall and within each group (6.2.2), in all or by level."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import Counts, Curve, Split
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.trials.model import NON_MATED
from evenmatch.stats.rates import PairSums
from evenmatch.tally.counters import run_starts, values_at
from evenmatch.tally.pair_list import PairList
from evenmatch.tally.people import PairCounts
from evenmatch.tally.tail import Tail


class Side:
    """Non-mated trials, or the errors among them."""

    def __init__(self, counts: PairCounts, less: PairCounts | None = None) -> None:
        """`less` counts those of the trials that are to be left out."""
        self.counts, self._less = counts, less
        self.pairs = counts.pairs.listed(less.pairs if less else None)
        self._within: dict[str | None, tuple[Ints, Ints]] = {}

    def within(self, variable: str | None) -> tuple[Ints, Ints]:
        if variable not in self._within:
            rows, counts = self.counts.within(variable)
            if self._less is not None:
                counts = counts - values_at(*self._less.within(variable), rows)
            # Only the latest, so that many variables cost no memory.
            self._within = {name: kept for name, kept in self._within.items() if name is None}
            self._within[variable] = rows[counts > 0], counts[counts > 0]
        return self._within[variable]


@dataclass(frozen=True)
class FalseMatches:
    population: Population
    trials: Side
    errors: Side

    @cached_property
    def overall(self) -> Counts:
        return self.split(None).pool

    def split(self, variable: str | None) -> Split:
        """With no variable, all the pairs are the pool."""
        return self._split(variable)

    @cached_property
    def _split(self) -> Callable[[str | None], Split]:
        # Every analysis asks again, but many variables must cost no memory.
        return lru_cache(8)(lambda variable: self.splits(self._grouping(variable))[0])

    def splits(self, grouping: Grouping | None, levels: int = 1) -> list[Split]:
        name = grouping.name if grouping else None
        rows, trials = self.trials.within(name)
        errors = values_at(*self.errors.within(name), rows)
        return self._splits(grouping, levels, rows, trials, errors, self.trials.pairs, self.errors.pairs)

    def without(self, variable: str | None, people: Ints) -> Split:
        grouping, size = self._grouping(variable), len(self.population)
        gone, groups = np.isin(np.arange(size), people), self._codes(grouping)
        trials, errors = (
            _remaining(values_at(*side.within(variable), np.arange(size)), side.pairs, gone, groups)
            for side in (self.trials, self.errors)
        )
        rows = np.flatnonzero(trials := np.maximum(trials, errors))
        lists = [
            pairs and replace(pairs, count=pairs.count * ~(gone[pairs.probe] | gone[pairs.reference]))
            for pairs in (self.trials.pairs, self.errors.pairs)
        ]
        return self._splits(grouping, 1, rows, trials[rows], errors[rows], *lists)[0]

    def _splits(
        self, grouping: Grouping | None, levels: int, rows: Ints, trials: Ints, errors: Ints,
        listed: PairList | None, wrong: PairList | None,
    ) -> list[Split]:  # fmt: skip
        assert listed is not None
        labels, groups = grouping.labels if grouping else ("",), self._codes(grouping)
        size, (level, subjects) = levels * len(labels), np.divmod(rows, len(groups))
        cells = level * len(labels) + groups[subjects]

        shared = pair_trials_squared(cells, trials, *listed.within(groups, len(labels), levels), listed)
        squared = [None] * size if wrong is None else wrong.within(groups, len(labels), levels)[1].tolist()
        sums = list(map(PairSums, shared.tolist(), squared))
        everyone = Counts(subjects, trials, errors, None, self.population.anonymous)
        order = np.argsort(cells.astype(np.min_scalar_type(size)), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(cells, minlength=size))[:-1])
        counts = [replace(everyone.take(own), pairs=pairs) for own, pairs in zip(members, sums, strict=True)]
        ends = np.searchsorted(level, np.arange(levels + 1)).tolist()
        return [
            _pooled(
                dict(zip(labels, counts[index * len(labels) : (index + 1) * len(labels)], strict=True)),
                everyone.take(slice(ends[index], ends[index + 1])),
            )
            for index in range(levels)
        ]  # fmt: skip

    def _grouping(self, variable: str | None) -> Grouping | None:
        return None if variable is None else self.population.groupings[variable]

    def _codes(self, grouping: Grouping | None) -> Ints:
        return np.zeros(len(self.population), np.intp) if grouping is None else grouping.codes.astype(np.intp)


def pair_trials_squared(cells: Ints, trials: Ints, listed: Floats, squares: Floats, pairs: PairList) -> Floats:
    """Each cell's sum of the squared trials of its pairs, scaled up from the pairs that are listed.

    `cells` and `trials` have an entry for each person in a cell. `listed` and `squares` are sums for each cell.
    """
    # Where a sample of the pairs missed a small cell, it is taken to be like the rest.
    squares = np.where(listed > 0, squares, max(1.0, float(pairs.squares.sum())))
    listed = np.where(listed > 0, listed, max(1.0, float(pairs.count.sum())))
    total, most = (np.bincount(cells, terms, len(listed)) / 2 for terms in (trials, np.square(trials, dtype=float)))
    # An estimate from a sample must not say that pairs have more trials than their people do.
    return np.asarray(np.minimum(most, squares * (total / listed)))


def _pooled(groups: Mapping[str, Counts], pool: Counts) -> Split:
    """The split of groups that share no pair."""
    parts = [counts.pairs for counts in groups.values() if counts.pairs]
    squared = [part.errors_squared for part in parts if part.errors_squared is not None]
    sums = PairSums(sum(part.trials_squared for part in parts), sum(squared) if len(squared) == len(parts) else None)
    return Split(groups, replace(pool, pairs=sums))


def _remaining(counts: Ints, pairs: PairList | None, gone: Bools, groups: Ints) -> Ints:
    """Each person's same-group count, once some people are gone."""
    if pairs is not None and not pairs.sampled:
        lost = pairs.count * (
            (gone[pairs.probe] | gone[pairs.reference]) & (groups[pairs.probe] == groups[pairs.reference])
        )
        ends = np.bincount(pairs.probe, lost, len(counts)) + np.bincount(pairs.reference, lost, len(counts))
        return np.asarray(counts - ends.astype(np.int64))
    # Among millions of pairs, those who are gone are taken to have met everyone in proportion to their trials.
    total, theirs = np.bincount(groups, counts), np.bincount(groups, counts * gone)
    with_others = counts * gone * (total - theirs)[groups] / np.maximum(1, total[groups] - counts)
    left = counts * ~gone * (1 - np.bincount(groups, with_others) / np.maximum(1, total - theirs)).clip(0)[groups]
    order, rounded = np.argsort(groups, kind="stable"), np.empty_like(counts)
    rounded[order] = np.diff(np.round(np.cumsum(left[order])), prepend=0)
    return rounded


class ErrorPairs:
    """How false matches bunch in pairs of people, at each of some thresholds, as far as the kept tail shows."""

    def __init__(self, tail: Tail, thresholds: Floats, subjects: int) -> None:
        self._known, count = thresholds >= tail.lowest, len(thresholds)
        trials = tail.trials()[0]
        trials = trials.where(
            (trials.kind == NON_MATED) & (trials.score >= thresholds[self._known].min(initial=np.inf))
        )
        pair = np.minimum(trials.probe, trials.reference) * subjects + np.maximum(trials.probe, trials.reference)
        pair, unreached = np.divmod(
            np.sort(pair * count + count - np.searchsorted(thresholds, trials.score, "right")), count
        )
        starts = run_starts(pair)
        earlier = np.arange(len(pair)) - starts.repeat(np.diff(starts, append=len(pair)))
        # A pair's k-th false match adds 2k - 1 to the square of its count: 1 as any other does, and the rest here.
        self._low, self._high = np.divmod(pair[again := earlier > 0], subjects)
        self._unreached, self._excess = unreached[again], 2.0 * earlier[again]

    def curves(self, split: Split, groups: Ints, errors: Ints) -> dict[str, Curve]:
        count, own = len(self._known), groups[self._low]
        excess = np.bincount(
            own * count + self._unreached, self._excess * (own == groups[self._high]), len(split.groups) * count
        )
        beyond_one = excess.reshape(-1, count).cumsum(axis=1)[:, ::-1] * self._known
        return {
            label: Curve(counts, found := errors[counts.subjects], found.sum(axis=0) / 2 + more)
            for (label, counts), more in zip(split.groups.items(), beyond_one, strict=True)
        }
