"""Counting each person's trials and errors, in total or broken down by conditions such as the site.

Every 1:1 rate and its interval are made from these counts. Mated trials and presentation attacks concern one person,
and are called *singles* here. Non-mated trials concern a pair, and are counted for both of its people. Each of the two
is the other's *partner*. A *failed* trial is one without a score.

Demographic variables are counted in *packs* of several at once. A person's *profile* is their combination of groups in
a pack's variables, and a pair's *pattern* says on which of those variables its two people agree: see `profiles.py`. In
a pack, `codes` holds each subject's profile and `count` the number of profiles.

A *level* is a combination of one value of each condition, known by a number. A `LevelCounter` is a flattened table of
counts, repeated for each level, and a *key* is the index of one of its cells. It is *dense* if it is an array, and
otherwise lists only the keys that occur. The *layout* holds the packs, the number of subjects and the limits on memory.

Trials arrive as `Chunk`s, which tell the kinds of trial apart, or as a `Block`, which is a matrix of non-mated scores.
A tally's `floor` is the lowest score of a block that it needs to be given as a chunk too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.read.trials.model import NON_MATED, Block, Levels, Trials
from evenmatch.tally import kernel
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import LevelCounter, sum_by_key, values_at
from evenmatch.tally.levels import LevelIndex
from evenmatch.tally.pairs import PairTable, Side
from evenmatch.tally.profiles import VariablePack, index_of_pack
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.rules import Rule, thresholds_of

MATED_SCORED, MATED_FAILED, ATTACK_SCORED, ATTACK_FAILED = range(4)
"""The columns of a person's counts of singles."""
_SINGLE_COLUMNS = 4
_AS_PROBE, _AS_REFERENCE = range(2)
"""The two roles that a person can have in a non-mated trial."""
_ERROR_SHARE = 1 / 16
"""A guess at the share of the trials that are errors. It serves only to choose between dense and sparse counters."""


class Strata(NamedTuple):
    """A request to break counts down by some conditions, with a count for each combination of their values."""

    conditions: tuple[str, ...]
    packs: Sequence[VariablePack]
    """The variables within whose groups non-mated trials are to be counted."""


class PairCounts:
    """The non-mated trials or errors of each person, in `counters`, and of each pair of people, in `pairs`.

    There is a counter for each pack of variables, with a row for each subject. Its columns are the person's role and
    the partner's profile, as the matrix of false matches across groups needs. When counting `by_level`, the rows are
    repeated for each level, and the columns are only the pairs' patterns, which is enough for rates within groups.
    """

    def __init__(self, layout: TallyLayout, packs: Sequence[VariablePack], by_level: bool, only_errors: bool) -> None:
        """`only_errors` says that only errors will be counted, which are far fewer than the trials."""
        self.packs = packs
        self.subjects = layout.subjects
        self._by_level = by_level
        self._column_counts = [pack.kinds.pattern_count if by_level else 2 * pack.count for pack in packs]
        # With too many pairs, a table of errors keeps nothing, and a table of trials keeps a sample of the pairs.
        if only_errors:
            dense_cells = layout.dense_cells(_ERROR_SHARE)
            self.pairs = PairTable(self.subjects, layout.limits.error_pairs, sample_size=None)
        else:
            dense_cells = layout.dense_cells()
            self.pairs = PairTable(self.subjects, layout.limits.exact_pairs, layout.limits.sampled_pairs)
        self.counters = [LevelCounter(self.subjects * columns, dense_cells) for columns in self._column_counts]

    def add(self, trials: Trials, keep: Bools | None = None, level: Ints | None = None) -> None:
        """Count the trials that `keep` marks, or all of them. `level` holds each trial's, if there are conditions."""
        probe, reference = trials.probe, trials.reference
        if keep is None:
            keep = np.ones(len(trials), np.bool_)
        for pack, counter in zip(self.packs, self.counters, strict=True):
            if counter.dense is not None and not self._by_level:
                counts, carried = counter.dense.bytes_to_fill(2 * len(trials))
                carries = kernel.count_partners(probe, reference, keep, pack.codes, pack.count, counts, carried)
                counter.dense.carry(carried[:carries])
                continue
            for role, people, partners in ((_AS_PROBE, probe, reference), (_AS_REFERENCE, reference, probe)):
                keys = self._keys(pack, role, people, partners)
                if level is not None:
                    keys += level * counter.stride  # That is the size of one level's table.
                counter.add(keys[keep])
        self.pairs.add(probe, reference, keep, level)

    def add_block(self, block: Block, levels: Ints | None = None) -> None:
        """Count every trial of a block, without its scores.

        If there are conditions, `levels` has the level of each of the probes' settings (rows) with each of the
        references' (columns).
        """
        probe_settings, reference_settings = block.settings_of_sides
        if levels is None:
            levels = np.zeros((probe_settings.max() + 1, reference_settings.max() + 1), np.int64)
        probes, references = Side.of(block.probe, probe_settings), Side.of(block.reference, reference_settings)
        roles = (_AS_PROBE, probes, references, levels), (_AS_REFERENCE, references, probes, levels.T)
        for pack, counter in zip(self.packs, self.counters, strict=True):
            for role, people, all_partners, level_of_settings in roles:
                # Partners of one profile and setting share a cell, so one of them stands for all.
                partners = all_partners.merged_by(pack.codes)
                rows, columns = np.divmod(
                    np.arange(len(people.subjects) * len(partners.subjects)), len(partners.subjects)
                )
                keys = self._keys(pack, role, people.subjects[rows], partners.subjects[columns])
                keys += level_of_settings[people.settings[rows], partners.settings[columns]] * counter.stride
                counter.add(keys, people.samples[rows] * partners.samples[columns])
        self.pairs.add_all_pairings(probes, references, levels)

    def merge(self, other: Self, levels: Ints | None = None) -> None:
        """Add another tally's counts.

        `levels[k]` is this tally's number for the other's level k. None means that both number their levels alike.
        """
        for counter, other_counter in zip(self.counters, other.counters, strict=True):
            counter.merge(other_counter, levels)
        self.pairs.merge(other.pairs, levels)

    def within(self, variable: str | None) -> tuple[Ints, Ints]:
        """Return each person's trials with partners in the same group of `variable`, or with anyone if that is None.

        The first array holds `level * subjects + subject`, ascending, for the people who have such trials. The second
        holds their numbers of trials.
        """
        index = index_of_pack(self.packs, variable)
        pack = self.packs[index]
        counter, column_count = self.counters[index], self._column_counts[index]
        if counter.dense is None:
            keys, counts = counter.items()
            rows, columns = np.divmod(keys, column_count)
            row_labels, column_labels = self._labels_that_agree(pack, variable, rows)
            is_wanted = row_labels == column_labels[columns]
            return sum_by_key(rows[is_wanted], counts[is_wanted])
        table = counter.dense.counts().reshape(-1, column_count)
        row_labels, column_labels = self._labels_that_agree(pack, variable, np.arange(len(table)))
        wanted_by_label = np.arange(row_labels.max(initial=0) + 1)[:, None] == column_labels
        totals = np.einsum("ij,ij->i", table, wanted_by_label.take(row_labels, axis=0), dtype=np.int64)
        rows = np.flatnonzero(totals)
        return rows, totals[rows]

    def _labels_that_agree(self, pack: VariablePack, variable: str | None, rows: Ints) -> tuple[Ints, Ints]:
        """Return a label for each of some rows and for every column. They are equal for trials within a group."""
        if self._by_level:
            return np.ones(len(rows), np.intp), pack.kinds.agreeing(variable).astype(np.intp)
        group_of_profile = _groups_of_profiles(pack, variable)
        return group_of_profile[pack.codes][rows], np.tile(group_of_profile, 2)

    def by_partner(self, variable: str | None) -> tuple[Ints, Ints, Ints, Ints]:
        """Return aligned arrays of subject, role (0 for probe, 1 for reference), partner's group, and trials.

        The subjects ascend, and the same subject, role and group may come several times. If `variable` is None, every
        partner is in group 0. This is only for counts that were not made `by_level`.
        """
        index = index_of_pack(self.packs, variable)
        pack, counter = self.packs[index], self.counters[index]
        group_of_profile = _groups_of_profiles(pack, variable)
        if counter.dense is None:
            keys, counts = counter.items()
            rows, profiles = np.divmod(keys, pack.count)
            return rows >> 1, rows & 1, group_of_profile[profiles], counts
        # This table has a row for each subject and role, at `2 * subject + role`.
        table = counter.dense.counts().reshape(-1, pack.count)
        group_count = group_of_profile.max(initial=0) + 1
        by_group = np.empty((group_count, len(table)), np.promote_types(table.dtype, np.int32))
        for group, totals in enumerate(by_group):
            np.einsum("ij->i", table[:, group_of_profile == group], dtype=totals.dtype, out=totals)
        rows, groups = np.divmod(np.flatnonzero((by_group != 0).T), group_count)
        return rows >> 1, rows & 1, groups, by_group[groups, rows].astype(np.int64)

    def _keys(self, pack: VariablePack, role: int, people: Ints, partners: Ints) -> Ints:
        """Return the counter's key for each trial, as counted for `people[i]` in this role, against `partners[i]`."""
        if self._by_level:
            return people * pack.kinds.pattern_count + pack.patterns_of(people, partners)
        return np.asarray((2 * people + role) * pack.count + pack.codes[partners])


def _groups_of_profiles(pack: VariablePack, variable: str | None) -> Ints:
    """Return the group of each of a pack's profiles. If `variable` is None, all are in group 0."""
    return np.zeros(pack.count, np.int64) if variable is None else pack.groups[variable]


class TrialCounts(TallyPart):
    """A tally of how many trials each person had, whatever their scores. No threshold changes it."""

    floor = math.inf  # It takes a block whole.

    def __init__(self, layout: TallyLayout, strata: Strata | None = None, errors: bool = False) -> None:
        """Start with no trials. With `strata`, the counts are broken down by their conditions.

        `errors` says that the tally will be given only the trials that are errors, and so needs less room.
        """
        conditions, packs = Strata(conditions=(), packs=layout.packs) if strata is None else strata
        self._layout = layout
        self.levels = LevelIndex(conditions)
        self.singles = LevelCounter(_SINGLE_COLUMNS * layout.subjects, layout.dense_cells())
        """Mated trials and attacks, as a flattened table of level by subject by column. The four columns are
        `MATED_SCORED`, `MATED_FAILED`, `ATTACK_SCORED` and `ATTACK_FAILED`."""
        self.pairs = PairCounts(layout, packs, by_level=strata is not None, only_errors=errors)
        """Non-mated trials. Those without a score are included only if failures count as non-matches."""
        self.failed_pairs: PairCounts | None = None
        """The trials in `pairs` that have no score, which a mean score must leave out. None unless failures count as
        non-matches, and also None with `strata` or `errors`."""
        if layout.count_failures and strata is None and not errors:
            self.failed_pairs = PairCounts(layout, packs, by_level=False, only_errors=False)
        self.failed_non_mated = 0
        """The number of non-mated trials without a score, whether or not they are in `pairs`."""

    @property
    def overflowed(self) -> bool:
        """Whether the conditions have too many levels, so that counting was given up."""
        return len(self.levels) > self._layout.limits.levels

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a block as a whole. All other trials come through `add`."""
        if not isinstance(batch, Block) or self.overflowed:
            return
        tables = batch.levels_by_settings()
        level = self._number_levels({name: replace(own, codes=own.codes.ravel()) for name, own in tables.items()})
        if not self.overflowed:
            probe_settings, _ = batch.settings_of_sides
            self.pairs.add_block(batch, None if level is None else level.reshape(probe_settings.max() + 1, -1))

    def add(self, chunk: Chunk) -> None:
        """Count each trial for its people."""
        if self.levels.conditions:
            self._add_pairs(chunk.non_mated)
        else:
            self.pairs.add(chunk.rows, chunk.is_non_mated)
        self._add_singles(chunk.mated, MATED_SCORED)
        self._add_singles(chunk.attacks, ATTACK_SCORED)
        if not len(chunk.failed):
            return
        failed_singles = chunk.failed.where(chunk.failed.kind != NON_MATED)
        failed_pairs = chunk.failed.where(chunk.failed.kind == NON_MATED)
        self._add_singles(failed_singles, np.where(failed_singles.mated, MATED_FAILED, ATTACK_FAILED))
        self.failed_non_mated += len(failed_pairs)
        if self._layout.count_failures:
            self._add_pairs(failed_pairs)
        if self.failed_pairs is not None:
            self.failed_pairs.add(failed_pairs)

    def merge(self, other: Self) -> None:
        """Add another tally's counts. Its levels are renumbered, and any that are new here are added."""
        levels = self.levels.number(other.levels.numbers) if self.levels.conditions else None
        if not self.overflowed:
            self._make_room_for_levels()
            self.singles.merge(other.singles, levels)
            self.pairs.merge(other.pairs, levels)
        if self.failed_pairs is not None and other.failed_pairs is not None:
            self.failed_pairs.merge(other.failed_pairs)
        self.failed_non_mated += other.failed_non_mated

    def numbered_like(self, other: "TrialCounts") -> "TrialCounts":
        """Return this tally of errors with its levels numbered as in `other`, the tally of all the same trials.

        Each tally numbers levels in the order in which it meets them, so two tallies cannot be compared without this.
        """
        if not self.levels.conditions:
            return self
        renumbered = TrialCounts(self._layout, Strata(self.levels.conditions, self.pairs.packs), errors=True)
        renumbered.levels.number(other.levels.numbers)  # Meeting the levels in this order gives them `other`'s numbers.
        renumbered.merge(self)
        return renumbered

    def by_person(self, rows: Ints) -> Ints:
        """Return the counts of singles with a row for each of `rows`, and the four columns of `singles`.

        Each of `rows` is `level * subjects + subject`, which is simply the subject if there are no conditions.
        """
        wanted = _SINGLE_COLUMNS * rows[:, None] + np.arange(_SINGLE_COLUMNS)
        return values_at(*self.singles.items(), wanted.ravel()).reshape(-1, _SINGLE_COLUMNS)

    def totals(self) -> tuple[int, int]:
        """Return the number of mated trials that have a score, and the number of non-mated trials."""
        keys, counts = self.singles.items()
        mated = int(counts[keys % _SINGLE_COLUMNS == MATED_SCORED].sum())
        _, counts_of_both_people = self.pairs.within(variable=None)
        return mated, int(counts_of_both_people.sum()) // 2

    def _add_pairs(self, trials: Trials) -> None:
        """Count some non-mated trials, unless the levels have become too many."""
        if not len(trials) or self.overflowed:
            return
        level = self._number_levels(trials.conditions)
        if not self.overflowed:
            self.pairs.add(trials, level=level)

    def _add_singles(self, trials: Trials, column: int | Ints) -> None:
        """Count some singles in one column, or each in its own column, unless the levels have become too many."""
        if not len(trials) or self.overflowed:
            return
        level = self._number_levels(trials.conditions)
        if not self.overflowed:
            rows = trials.probe if level is None else level * self._layout.subjects + trials.probe
            self.singles.add(_SINGLE_COLUMNS * rows + column)

    def _number_levels(self, conditions: Mapping[str, Levels]) -> Ints | None:
        """Return each trial's level, or None if there are no conditions. New levels may make the tally overflow."""
        if not self.levels.conditions:
            return None
        level = self.levels.of(conditions)
        if not self.overflowed:
            self._make_room_for_levels()
        return level

    def _make_room_for_levels(self) -> None:
        for counter in (self.singles, *self.pairs.counters):
            counter.make_room(len(self.levels))


class ErrorCounts(TallyPart):
    """A tally of each person's wrong decisions. A trial without a score is not counted here.

    The `rule` is one threshold for everyone, or a threshold for each demographic label that the system gives.
    """

    def __init__(self, layout: TallyLayout, rule: Rule, strata: Strata | None = None) -> None:
        self._rule = rule
        self.counts = TrialCounts(layout, strata, errors=True)
        # With a single threshold, no non-mated trial below it is an error.
        self.floor = rule if isinstance(rule, float) else -math.inf

    def add(self, chunk: Chunk) -> None:
        """Count the non-mated trials and attacks that match, and the mated trials that do not."""
        errors = Chunk.of(
            non_mated=chunk.non_mated_from(thresholds_of(self._rule, chunk.rows)),
            mated=self._decided_as(chunk.mated, match=False),
            attacks=self._decided_as(chunk.attacks, match=True),
        )
        self.counts.add(errors)

    def merge(self, other: Self) -> None:
        self.counts.merge(other.counts)

    def _decided_as(self, trials: Trials, match: bool) -> Trials:
        """Return the trials that reach their threshold or, if `match` is false, those that do not."""
        if not len(trials):
            return trials
        matches = trials.score >= thresholds_of(self._rule, trials)
        return trials.where(matches == match)
