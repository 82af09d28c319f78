"""From counts of pairs to FMR: overall, within each group (6.2.2), and between groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Split, members
from evenmatch.read.people.population import Grouping, Population
from evenmatch.stats.rates import PairSums
from evenmatch.tally.pairs import PairCounts, PairList, PartnerSums


@dataclass(frozen=True)
class Side:
    """Non-mated trials, or the errors among them, with their pairs listed."""

    subjects: PartnerSums
    pairs: PairList | None
    less: PartnerSums | None = None

    @classmethod
    def of(cls, counts: PairCounts, less: PairCounts | None = None) -> "Side":
        """`less` counts those of the trials that are to be left out."""
        if less is None:
            return cls(counts.subjects, counts.pairs.listed())
        return cls(counts.subjects, counts.pairs.listed(less.pairs), less.subjects)

    def by_subject(self, subjects: Ints, variable: str | None, group: int, roles: Sequence[int] = (0, 1)) -> Ints:
        """Some subjects' trials with a group's partners (or, with no variable, all), as probe (0) or reference (1)."""
        counts = self.subjects.of(subjects, variable, group, roles)
        return counts if self.less is None else counts - self.less.of(subjects, variable, group, roles)

    def without(self, people: Ints) -> "Side":
        """Only the list of pairs changes."""
        if (pairs := self.pairs) is None:
            return self
        kept = ~(np.isin(pairs.probe, people) | np.isin(pairs.reference, people))
        return replace(self, pairs=replace(pairs, count=pairs.count * kept))

    def sums(self, grouping: Grouping | None, ordered: bool) -> tuple[Floats, Floats] | None:
        """For each probe group and reference group, the listed pairs' counts and the sum of their squares."""
        if (pairs := self.pairs) is None:
            return None
        if grouping is None:
            return np.array([[pairs.count.sum()]]), np.array([[pairs.squares().sum()]])
        size = len(grouping.labels)
        codes = grouping.codes.astype(np.intp)
        cells = codes[pairs.probe] * size + codes[pairs.reference]
        totals, squares = (
            np.bincount(cells, terms, size * size).reshape(size, size)
            for terms in (pairs.count, pairs.squares(ordered))
        )
        return totals.astype(np.float64), squares.astype(np.float64)


@dataclass(frozen=True)
class FalseMatches:
    population: Population
    trials: Side
    errors: Side

    @cached_property
    def overall(self) -> Counts:
        return _Cells(self, None).within(0)

    def split(self, variable: str | None) -> Split:
        """With no variable, all the pairs are the pool."""
        cells = _Cells(self, variable)
        return pooled({label: cells.within(index) for index, label in enumerate(cells.people)})

    def between(self, variable: str, ordered: bool) -> Iterator[tuple[str, str, Counts]]:
        """Each probe group and reference group that has trials."""
        plain, directed = _Cells(self, variable), _Cells(self, variable, ordered)
        grouping = self.population.groupings[variable]
        everyone, size = np.arange(len(self.population)), len(grouping.labels)
        by_reference = [
            np.bincount(
                grouping.codes, self.trials.by_subject(everyone, variable, group, [0] if ordered else [0, 1]), size
            )
            for group in range(size)
        ]
        for row, column in np.argwhere(np.transpose(by_reference)).tolist():
            counts = plain.within(row) if row == column else directed.between(row, column)
            yield grouping.labels[row], grouping.labels[column], counts


def pooled(groups: Mapping[str, Counts]) -> Split:
    """The split of groups that share no pair."""
    subjects = np.concatenate([counts.subjects for counts in groups.values()])
    order = np.argsort(subjects)
    owner = np.repeat(np.arange(len(groups)), [len(counts.subjects) for counts in groups.values()])[order]
    trials = np.concatenate([counts.trials for counts in groups.values()])[order]
    errors = np.concatenate([counts.errors for counts in groups.values()])[order]

    def sums(left_out: str | None) -> PairSums:
        parts = [counts.pairs for label, counts in groups.items() if counts.pairs and label != left_out]
        squared = [part.errors_squared for part in parts if part.errors_squared is not None]
        return PairSums(
            sum(part.trials_squared for part in parts), sum(squared) if len(squared) == len(parts) else None
        )

    pool = Counts(subjects[order], trials, errors, sums(None), next(iter(groups.values())).independent)
    return Split(groups, pool, lambda label: replace(pool.take(owner != list(groups).index(label)), pairs=sums(label)))


def remaining(source: FalseMatches, variable: str | None, people: Ints, lost: Mapping[str, tuple[Ints, Ints]]) -> Split:
    """A variable's split without some people, given the trials and errors that each group's subjects lose."""
    cells = _Cells(
        replace(source, trials=source.trials.without(people), errors=source.errors.without(people)), variable
    )
    groups = {}
    for index, (label, subjects) in enumerate(cells.people.items()):
        trials, errors = (side.by_subject(subjects, variable, index) for side in (source.trials, source.errors))
        groups[label] = cells.counts(subjects, trials - lost[label][0], errors - lost[label][1], [(index, index)])
    return pooled(groups)


def people_by_group(population: Population, variable: str | None) -> dict[str, Ints]:
    everyone = np.arange(len(population))
    return {"": everyone} if variable is None else members(population.groupings[variable], everyone)


class _Cells:
    """The cells of one variable's matrix of probe group by reference group."""

    def __init__(self, source: FalseMatches, variable: str | None, ordered: bool = False) -> None:
        self._source, self._variable, self._ordered = source, variable, ordered
        grouping = None if variable is None else source.population.groupings[variable]
        self.people = people_by_group(source.population, variable)
        self._members = list(self.people.values())
        listed = source.trials.sums(grouping, ordered)
        assert listed is not None
        self._listed, self._trial_squares = listed
        self._error_squares = errors[1] if (errors := source.errors.sums(grouping, ordered)) else None

    def within(self, group: int) -> Counts:
        return self.counts(self._members[group], *self._sides(group, group, (0, 1)), [(group, group)])

    def between(self, probe: int, reference: int) -> Counts:
        probes = self._sides(probe, reference, (0,) if self._ordered else (0, 1))
        references = self._sides(reference, probe, (1,) if self._ordered else (0, 1))
        return self.counts(
            np.concatenate((self._members[probe], self._members[reference])),
            np.concatenate((probes[0], references[0])),
            np.concatenate((probes[1], references[1])),
            [(probe, reference)] if self._ordered else [(probe, reference), (reference, probe)],
        )

    def counts(self, subjects: Ints, trials: Ints, errors: Ints, cells: list[tuple[int, int]]) -> Counts:
        listed, squares = (float(sum(table[cell] for cell in cells)) for table in (self._listed, self._trial_squares))
        if not listed:
            # The sample of pairs missed this small cell, so it is taken to be like the rest.
            listed, squares = max(1.0, float(self._listed.sum())), max(1.0, float(self._trial_squares.sum()))
        errors_squared = (
            None if self._error_squares is None else float(sum(self._error_squares[cell] for cell in cells))
        )
        # An estimate from a sample must not say that pairs have more trials than their people do.
        most = float(np.square(trials, dtype=np.float64).sum()) / 2
        pairs = PairSums(min(most, squares * (float(trials.sum()) / 2 / listed)), errors_squared)
        return Counts(subjects, trials, errors, pairs, self._source.population.anonymous).take(trials > 0)

    def _sides(self, own: int, partner: int, roles: tuple[int, ...]) -> tuple[Ints, Ints]:
        trials, errors = (
            side.by_subject(self._members[own], self._variable, partner, roles)
            for side in (self._source.trials, self._source.errors)
        )
        return trials, errors
