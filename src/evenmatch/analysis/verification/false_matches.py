"""From counts of non-mated trials to FMR (6.2.2): overall, within each group, and across groups.

A non-mated trial has two people, and is counted for both, so sums over people are halved. A group's FMR counts the
trials in which both people are of that group. Its interval (see `stats.rates`) needs each person's trials and errors,
and also two sums over the pairs of people: of each pair's squared number of trials, and of errors (`PairSums`). Those
come from `CountedPairs`, which lists pairs with their counts. Among very many pairs, the list of trials is only a
random sample, and the list of errors is None.

- `Counts` holds each person's trials and errors. A `Split` has the `Counts` of each group of a variable, and of their
  *pool*: all the groups' trials together. A `Grouping` gives each subject's group as a number, its *code*.
- A *level* is one combination of the values of some conditions, such as a site and a device. Levels are numbered.
- Counts by person are kept as ascending *keys* with a count for each. A key is `level * subjects + subject`, where
  `subjects` is the number of people, and the level is 0 unless the trials were counted by level.
  `values_at(keys, counts, wanted)` looks up the count of each wanted key, which is 0 if the key is absent.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import EVERYONE, Counts, Curve, Split, errors_of, pooled_pair_sums
from evenmatch.analysis.rates import interval_cautions, uses_published_interval
from evenmatch.analysis.rows import many_rows
from evenmatch.analysis.threads import for_each_variable
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.trials.model import NON_MATED
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.rates import PairSums, RateDesigns, Rates
from evenmatch.tally.counters import run_starts, sum_by_key, values_at
from evenmatch.tally.pair_list import CountedPairs
from evenmatch.tally.people import PairCounts
from evenmatch.tally.scales import BinFinder
from evenmatch.tally.tail import Tail

FEWEST_REMEMBERED_SPLITS = 8
_MOST_REMEMBERED_PEOPLE = 1 << 22
"""Further splits are remembered while those of all the systems together hold at most this many people's counts."""
_REMEMBERING = threading.Lock()
"""Several threads may ask for splits at once."""


def splits_to_remember(system_count: int, subject_count: int) -> int:
    """Return how many variables' splits each system of a study may keep in memory."""
    return max(FEWEST_REMEMBERED_SPLITS, _MOST_REMEMBERED_PEOPLE // max(1, system_count * subject_count))


class NonMatedCounts:
    """Non-mated trials, or the errors among them, by person and by pair."""

    def __init__(self, counts: PairCounts, left_out: PairCounts | None = None) -> None:
        """Take the counts of a pass over the trials. `left_out` counts a subset of them, which is subtracted."""
        self.counts = counts
        self.pairs = counts.pairs.listed(left_out.pairs if left_out else None)
        """Each pair of people with its count. Of very many pairs, it is a sample for trials, and None for errors."""
        self._left_out = left_out
        self._remembered: dict[str | None, tuple[Ints, Ints]] = {}

    def within_groups(self, variable: str | None) -> tuple[Ints, Ints]:
        """Return keys, and each key's count with partners of the person's own group. Counts of 0 are left out.

        If `variable` is None, every partner counts.
        """
        within = self._remembered.get(variable)
        if within is None:
            keys, counts = self.counts.within(variable)
            if self._left_out is not None:
                counts = counts - values_at(*self._left_out.within(variable), keys)
            within = keys[counts > 0], counts[counts > 0]
            # To bound the memory, only the answers for None and for the latest variable are kept. The dictionary is
            # replaced and not changed, since another thread may be reading it.
            earlier = self._remembered
            self._remembered = {variable: within, None: earlier[None]} if None in earlier else {variable: within}
        return within

    @cached_property
    def pairs_to_square(self) -> CountedPairs | None:
        """The pairs that `_sums_of_squares` needs: all of a sample, and of a full list those with a count above 1."""
        if self.pairs is None or self.pairs.sampled:
            return self.pairs
        return self.pairs.where(self.pairs.count + self.pairs.reverse > 1)


class _WithinGroups(NamedTuple):
    """Each key's trials and errors with partners of the same group, and the `pairs_to_square` of each."""

    keys: Ints
    trials: Ints
    errors: Ints
    trial_pairs: CountedPairs | None
    error_pairs: CountedPairs | None


@dataclass(frozen=True)
class FalseMatches:
    """A system's non-mated trials and the false matches among them."""

    population: Population
    trials: NonMatedCounts
    errors: NonMatedCounts
    lump: int = 1
    """As in `Counts`."""
    remembered_splits: int = FEWEST_REMEMBERED_SPLITS
    """Several analyses ask for the same splits, so up to this many are kept."""

    @cached_property
    def overall(self) -> Counts:
        """The counts of all the trials."""
        return self.split(variable=None).pool

    def split(self, variable: str | None) -> Split:
        """Return the counts within each group of a variable. With no variable, everyone is one group."""
        remembered = self._remembered
        split = remembered.get(variable)
        if split is None:
            split = self.splits_by_level(self._grouping(variable), level_count=1)[0]
            with _REMEMBERING:
                if len(remembered) >= self.remembered_splits:
                    # Every analysis takes the variables in the same order, so the earliest are the ones to keep.
                    remembered.popitem()
                remembered[variable] = split
        return split

    @cached_property
    def _remembered(self) -> dict[str | None, Split]:
        return {}

    def splits_by_level(self, grouping: Grouping | None, level_count: int) -> list[Split]:
        """Return the split by a grouping at each level, in order of number. With no grouping, everyone is one group."""
        name = grouping.name if grouping else None
        keys, trials = self.trials.within_groups(name)
        errors = values_at(*self.errors.within_groups(name), keys)
        within = _WithinGroups(keys, trials, errors, self.trials.pairs_to_square, self.errors.pairs_to_square)
        return self._splits(grouping, level_count, within)

    def split_without(self, variable: str | None, people: Ints) -> Split:
        """Return a variable's split without any trial in which one of `people` (subject numbers) took part."""
        gone = np.zeros(len(self.population), bool)
        gone[people] = True
        groups = self.group_codes(variable)

        def remaining(counted: NonMatedCounts) -> Ints:
            subjects, of_subjects = counted.within_groups(variable)
            counts = np.zeros(len(gone), np.int64)
            counts[subjects] = of_subjects
            return _counts_without(counts, counted.pairs, gone, groups)

        trials = remaining(self.trials)
        errors = remaining(self.errors)
        # The trials that remain may be an estimate, which must not fall below the errors.
        trials = np.maximum(trials, errors)
        subjects = np.flatnonzero(trials)
        within = _WithinGroups(
            keys=subjects,
            trials=trials[subjects],
            errors=errors[subjects],
            trial_pairs=_pairs_without(self.trials.pairs_to_square, gone),
            error_pairs=_pairs_without(self.errors.pairs_to_square, gone),
        )
        return self._splits(self._grouping(variable), level_count=1, within=within)[0]

    def group_codes(self, variable: str | None) -> Ints:
        """Return the number of each subject's group, which is 0 for everyone where there is no variable."""
        return self._codes(self._grouping(variable))

    def _splits(self, grouping: Grouping | None, level_count: int, within: _WithinGroups) -> list[Split]:
        """Divide counts by key into a split for each level, in order of number.

        A *cell* is one group at one level, and has the number `level * len(labels) + group`.
        """
        labels = grouping.labels if grouping else (EVERYONE,)
        groups = self._codes(grouping)
        cell_count = level_count * len(labels)
        level, subjects = np.divmod(within.keys, len(groups))
        cells = level * len(labels) + groups[subjects]

        def listed_sums(pairs: CountedPairs) -> tuple[Floats, Floats]:
            return pairs.within(groups, len(labels), level_count)

        everyone = Counts(
            subjects, within.trials, within.errors, pairs=None, independent=self.population.anonymous, lump=self.lump
        )
        assert within.trial_pairs is not None
        trials_squared = _sums_of_squares(cells, within.trials, within.trial_pairs, listed_sums)
        errors_squared: list[float | None] = [None] * cell_count
        if within.error_pairs is not None:
            errors_squared = _sums_of_squares(cells, within.errors, within.error_pairs, listed_sums).tolist()
        pair_sums = map(PairSums, trials_squared.tolist(), errors_squared)
        cell_counts = [
            replace(counts, pairs=sums)
            for counts, sums in zip(everyone.divided(cells, cell_count), pair_sums, strict=True)
        ]

        level_starts = np.searchsorted(level, np.arange(level_count + 1)).tolist()
        splits = []
        for number in range(level_count):
            by_group = dict(zip(labels, cell_counts[number * len(labels) : (number + 1) * len(labels)], strict=True))
            pool = everyone.take(slice(level_starts[number], level_starts[number + 1]))
            splits.append(Split(by_group, replace(pool, pairs=pooled_pair_sums(by_group.values()))))
        return splits

    def _grouping(self, variable: str | None) -> Grouping | None:
        return None if variable is None else self.population.groupings[variable]

    def _codes(self, grouping: Grouping | None) -> Ints:
        return np.zeros(len(self.population), np.intp) if grouping is None else grouping.codes.astype(np.intp)


def _sums_of_squares(
    cells: Ints, counts: Ints, pairs: CountedPairs, listed_sums: Callable[[CountedPairs], tuple[Floats, Floats]]
) -> Floats:
    """Return, for each cell, the sum over its pairs of each pair's squared number of trials, or of errors.

    A cell is any numbered set of trials, such as those within one group. If the pairs are only a sample, their sum of
    squares is multiplied by the cell's trials over its listed trials.

    Args:
        cells: The cell of each item of `counts`.
        counts: The trials, or the errors, of one person in one cell.
        pairs: The `pairs_to_square` of all cells.
        listed_sums: Returns, for each cell, the sum of the counts of its listed pairs, and that of their squares.
    """
    listed, squares = listed_sums(pairs)
    cell_totals = np.bincount(cells, counts, len(listed)) / 2
    if not pairs.sampled:
        # Every other pair has the count 1, which is its own square.
        return np.asarray(squares + (cell_totals - listed))
    # Where the sample has no pair of a cell, the sums over the whole list stand in for the cell's own.
    all_listed, all_squares = pairs.totals
    squares = np.where(listed > 0, squares, max(1.0, all_squares))
    listed = np.where(listed > 0, listed, max(1.0, all_listed))
    # An estimate from a sample must not say that pairs have more trials than their people do.
    upper_bound = np.bincount(cells, np.square(counts, dtype=float), len(listed)) / 2
    return np.asarray(np.minimum(upper_bound, squares * (cell_totals / listed)))


def _pairs_without(pairs: CountedPairs | None, gone: Bools) -> CountedPairs | None:
    """Return a list of pairs without those that have someone who is gone."""
    return None if pairs is None else pairs.where(~pairs.involves(gone))


def _counts_without(counts: Ints, pairs: CountedPairs | None, gone: Bools, groups: Ints) -> Ints:
    """Return each subject's trials or errors with partners of the same group, once the people in `gone` are removed.

    `counts`, `gone` and `groups` are indexed by subject. The answer is exact if `pairs` lists every pair. Otherwise
    each person who is gone is taken to have met the others of their group in proportion to those others' counts, so
    everyone who stays in a group loses the same share.
    """
    if pairs is not None and not pairs.sampled:
        lost = pairs.where(pairs.involves(gone))
        lost = lost.where(groups[lost.probe] == groups[lost.reference])
        lost_by_subject = np.bincount(np.append(lost.probe, lost.reference), np.tile(lost.count, 2), len(counts))
        return np.asarray(counts - lost_by_subject.astype(np.int64))

    counts_of_gone = np.where(gone, counts, 0)
    group_total = np.bincount(groups, counts)
    group_staying = group_total - np.bincount(groups, counts_of_gone)
    # For each person who is gone, the part of their count that is with partners who stay.
    gone_with_staying = counts_of_gone * group_staying[groups] / np.maximum(1, group_total[groups] - counts)
    share_kept = (1 - np.bincount(groups, gone_with_staying) / np.maximum(1, group_staying)).clip(0)
    remaining = np.where(gone, 0, counts) * share_kept[groups]
    # Rounding the running sum, and not each count, keeps every group's total right.
    order = np.argsort(groups, kind="stable")
    rounded = np.empty_like(counts)
    rounded[order] = np.diff(np.round(np.cumsum(remaining[order])), prepend=0)
    return rounded


class RepeatedFalseMatches:
    """Gives the sum over pairs of each pair's squared number of false matches, at each of some thresholds.

    A pair's k-th false match adds 2k - 1 to the square of its count. That is 1, as for any false match, and an *excess*
    of 2(k - 1). So the sum of squares is the number of false matches plus their excess, and only a pair's second and
    later false matches need be kept here.

    They come from the `Tail`: the trials that were kept in memory, which include every non-mated trial that scored
    `tail.lowest` or more. At a looser threshold the excess is unknown and is taken as 0, which gives a lower bound.
    """

    def __init__(self, tail: Tail, thresholds: Floats, subject_count: int) -> None:
        """Find the repeated false matches. `thresholds` are ascending."""
        steps = len(thresholds)
        self._in_tail = thresholds >= tail.lowest
        trials, _mated_trials = tail.trials()
        is_match = (trials.kind == NON_MATED) & (trials.score >= thresholds[self._in_tail].min(initial=np.inf))
        probe, reference = trials.probe[is_match], trials.reference[is_match]

        # `unreached` is the number of thresholds above a trial's score. Packing it with the number of the unordered
        # pair into one integer sorts the trials by pair, and within a pair from the highest score down. There may be
        # millions, so the work is done in place.
        packed = np.minimum(probe, reference)
        packed *= subject_count
        packed += np.maximum(probe, reference, out=probe)
        packed *= steps
        packed += steps - BinFinder(thresholds, usual_scores=thresholds).bins_of(trials.score[is_match])
        packed.sort()
        pair = np.floor_divide(packed, steps, out=probe)

        repeats = np.flatnonzero(pair[1:] == pair[:-1]) + 1
        repeated_pair = pair[repeats]
        starts = run_starts(repeated_pair)
        earlier_in_pair = np.arange(1, len(repeats) + 1) - starts.repeat(np.diff(starts, append=len(repeats)))
        self._first_person, self._second_person = np.divmod(repeated_pair, subject_count)
        self._unreached = packed[repeats] - steps * repeated_pair
        """How many of the thresholds are too strict for each false match."""
        self._excess = 2.0 * earlier_in_pair

    def curves(self, split: Split, groups: Ints, errors: Ints) -> dict[str, Curve]:
        """Return each group's false matches at each threshold, with the sums of their squares over pairs.

        `groups` has each subject's group as a position in `split.groups`. `errors` has the false matches within groups,
        with a row for each subject and a column for each threshold.
        """
        steps = len(self._in_tail)
        group = groups[self._first_person]
        excess_within = np.where(group == groups[self._second_person], self._excess, 0.0)
        by_step = np.bincount(group * steps + self._unreached, excess_within, len(split.groups) * steps)
        # A false match that fails to reach u thresholds counts at all but the u strictest: hence the reversed sum.
        excess = np.where(self._in_tail, by_step.reshape(-1, steps).cumsum(axis=1)[:, ::-1], 0.0)
        curves = {}
        for (label, counts), group_excess in zip(split.groups.items(), excess, strict=True):
            group_errors = errors_of(errors, counts.subjects)
            curves[label] = Curve(counts, group_errors, errors_squared=group_errors.sum(axis=0) / 2 + group_excess)
        return curves


class _CrossGroupCells(NamedTuple):
    """The cells that have trials, in the matrix of FMR by probe's group and reference's group, as aligned arrays."""

    numbers: Ints
    """Each is `probe's group * number of groups + reference's group`."""
    subjects: Ints
    """The number of people in each cell."""
    trials: Ints
    errors: Ints
    rates: Rates


def cross_group_rows(plan: Plan, system: str, false_matches: FalseMatches, ordered: bool) -> Iterator[CrossGroupRow]:
    """Yield, for each variable, the FMR for each pairing of a probe's group with a reference's group.

    If the pairs are not `ordered` into probe and reference, the matrix is symmetric.
    """
    groupings = [false_matches.population.groupings[variable] for variable in plan.person_variable_names]
    rows_of = partial(_cross_group_rows, plan, system, false_matches, ordered=ordered)
    for rows in for_each_variable(rows_of, groupings, len(false_matches.population)):
        yield from rows


def _cross_group_rows(
    plan: Plan, system: str, false_matches: FalseMatches, grouping: Grouping, ordered: bool
) -> list[CrossGroupRow]:
    """Return the rows of one variable's matrix."""
    cells = _cross_group_cells(plan, false_matches, grouping, ordered)
    if cells is None:
        return []
    probe_groups, reference_groups = np.divmod(cells.numbers, len(grouping.labels))
    positions = np.arange(len(cells.numbers))
    if not ordered:
        mirrored = np.flatnonzero(probe_groups != reference_groups)
        positions = np.append(positions, mirrored)
        probe_groups, reference_groups = (
            np.append(probe_groups, reference_groups[mirrored]),
            np.append(reference_groups, probe_groups[mirrored]),
        )
    in_order = np.column_stack((probe_groups, reference_groups, positions))[
        np.lexsort((reference_groups, probe_groups))
    ]

    subjects = cells.subjects.tolist()
    trials = cells.trials.tolist()
    errors = cells.errors.tolist()
    lower, upper = (limits.tolist() for limits in cells.rates.intervals(plan.analysis.alpha))
    notes = interval_cautions(
        cells.rates, false_matches.population.anonymous, pairs_kept=false_matches.errors.pairs is not None
    )
    columns = (
        {
            "system": system,
            "variable": grouping.name,
            "probe_group": grouping.labels[probe_group],
            "reference_group": grouping.labels[reference_group],
            "subjects": subjects[position],
            "trials": trials[position],
            "errors": errors[position],
            "estimate": errors[position] / trials[position],
            "lower": lower[position],
            "upper": upper[position],
            "note": notes[position],
        }
        for probe_group, reference_group, position in in_order.tolist()
    )
    return list(many_rows(CrossGroupRow, columns))


def _cross_group_cells(
    plan: Plan, false_matches: FalseMatches, grouping: Grouping, ordered: bool
) -> _CrossGroupCells | None:
    """Return the FMR of each pairing of a probe's group with a reference's group, or None if there are no trials.

    All cells are worked out at once, since there may be very many. The keys are sorted by cell, so each cell's people
    are one run of the arrays, and `reduceat` sums over each run. The interval needs the second and fourth powers of
    each person's trials M_i and of their residual `X_i - p M_i`, where X_i is their errors and p the cell's rate.
    """
    keys, person_trials = _by_cell_and_person(false_matches.trials, grouping, ordered)
    if not len(keys):
        return None
    person_errors = values_at(*_by_cell_and_person(false_matches.errors, grouping, ordered), keys)
    starts = run_starts(keys // len(grouping.codes))
    numbers = keys[starts] // len(grouping.codes)
    people = np.diff(starts, append=len(keys))
    trials = np.add.reduceat(person_trials, starts) // 2
    errors = np.add.reduceat(person_errors, starts) // 2
    if false_matches.population.anonymous:
        # The input has no subject ids, so each trial is taken to be of a different person.
        return _CrossGroupCells(
            numbers, subjects=trials, trials=trials, errors=errors, rates=Rates.independent(errors, trials)
        )

    trial_pairs, error_pairs = false_matches.trials.pairs_to_square, false_matches.errors.pairs_to_square
    assert trial_pairs is not None
    cell_of_person = np.arange(len(numbers)).repeat(people)
    listed_sums = partial(_listed_sums, grouping=grouping, ordered=ordered, cells=numbers)
    trials_squared = _sums_of_squares(cell_of_person, person_trials, trial_pairs, listed_sums)
    # If the pairs with errors were too many to list, their sum of squares is given as 0, which widens the interval.
    errors_squared: Floats = np.zeros(len(numbers))
    if error_pairs is not None:
        errors_squared = _sums_of_squares(cell_of_person, person_errors, error_pairs, listed_sums)

    squared_person_trials = np.square(person_trials, dtype=np.float64)
    squared_residuals = np.square(person_errors - (errors / trials)[cell_of_person] * person_trials)
    designs = RateDesigns.from_sums(
        trials,
        second=np.add.reduceat(squared_person_trials, starts),
        fourth=np.add.reduceat(squared_person_trials**2, starts),
        most=np.maximum.reduceat(person_trials, starts),
        pair_trials_squared=trials_squared,
    )
    rates = Rates.from_sums(
        designs,
        errors,
        second=np.add.reduceat(squared_residuals, starts),
        fourth=np.add.reduceat(squared_residuals**2, starts),
        pair_trials_squared=trials_squared,
        pair_errors_squared=errors_squared,
        published=uses_published_interval(plan),
    )
    return _CrossGroupCells(numbers, people, trials, errors, rates)


def _cell_numbers(probe_group: Ints, reference_group: Ints, size: int, ordered: bool) -> Ints:
    """Return each pairing's cell in a matrix of `size` groups. Unordered pairings go in its upper triangle."""
    if ordered:
        return probe_group * size + reference_group
    return np.asarray(np.minimum(probe_group, reference_group) * size + np.maximum(probe_group, reference_group))


def _by_cell_and_person(counted: NonMatedCounts, grouping: Grouping, ordered: bool) -> tuple[Ints, Ints]:
    """Return each person's count in each cell of the cross-group matrix: ascending keys, and the count of each key.

    Here a key is `cell * subjects + subject`, with the cell numbered by `_cell_numbers`.
    """
    subjects, is_reference, partner_group, counts = counted.counts.by_partner(grouping.name)
    size = len(grouping.labels)
    # There may be tens of millions of items, so groups and cells are narrow integers, which also sort much faster.
    narrow_type = np.min_scalar_type(size**2)
    subject_group, partner_group = grouping.codes.astype(narrow_type).take(subjects), partner_group.astype(narrow_type)
    probe_group = np.where(is_reference, partner_group, subject_group)
    reference_group = np.where(is_reference, subject_group, partner_group)
    cells = _cell_numbers(probe_group, reference_group, size, ordered)
    order = np.argsort(cells, kind="stable")
    keys = cells.take(order).astype(np.int64) * len(grouping.codes) + subjects.take(order)
    return sum_by_key(keys, counts.take(order))


def _listed_sums(pairs: CountedPairs, grouping: Grouping, ordered: bool, cells: Ints) -> tuple[Floats, Floats]:
    """Return, for each of these cells of the cross-group matrix, the sums of its pairs' counts and of their squares."""
    size = len(grouping.labels)
    codes = grouping.codes.astype(np.int64)
    probe_group, reference_group = codes.take(pairs.probe), codes.take(pairs.reference)
    squares = pairs.squares
    cell_of_pair = _cell_numbers(probe_group, reference_group, size, ordered)
    if ordered:
        # `pairs.squares` treats (A, B) and (B, A) as one pair, which is right within a group. Across groups the two
        # orders lie in different cells, so each is squared alone.
        squares = squares - pairs.count * pairs.reverse * (probe_group != reference_group)
    return (
        np.bincount(cell_of_pair, pairs.count, size**2)[cells].astype(float),
        np.bincount(cell_of_pair, squares, size**2)[cells].astype(float),
    )
