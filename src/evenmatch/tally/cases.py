"""Tallies of the trials and errors of each sample, and of chosen pairs of people. Only `inspect` asks for them.

A *tally* is filled in one reading of the trials, batch by batch, and can merge in the tally of another thread or
worker. A batch is either `Trials`, with a row for each trial, or a `Block`, which is a matrix of non-mated scores.

- A sample is known by its *key* (see `read/trials/samples.py`).
- A pair of people is known by one number, `lower * subjects + higher`, whichever of them was the probe.
- Trials and errors are those of FNMR and FMR. A *failed* comparison, which gave no score, is a trial that did not match
  if the *layout* says that failures count. Otherwise it is no trial. Presentation attacks are passed over.

The memory of each tally follows the number of samples or pairs, up to a limit, and not the number of trials.
"""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.read.formats.lookup import distinct_rows
from evenmatch.read.trials.facts import copied_text
from evenmatch.read.trials.model import MATED, NON_MATED, Block, Trials
from evenmatch.read.trials.samples import NO_SAMPLE, SampleColumn, sample_keys
from evenmatch.tally.batches import Chunk
from evenmatch.tally.hashing import scramble
from evenmatch.tally.keyed import KeyedRows, most_alike, summed
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.rules import Rule, threshold_range, thresholds_of

_SIEVE_CELLS_PER_PAIR = 16
_RECENT_KEYS = 1 << 20


def pair_numbers(first: Ints, second: Ints, subjects: int) -> Ints:
    """Return the number of each pair of people, which is the same in either order."""
    return np.asarray(np.minimum(first, second).astype(np.int64) * subjects + np.maximum(first, second))


class _Decided(NamedTuple):
    """Which of some trials count for FNMR and for FMR, and which are errors or have failed."""

    mated_trials: Bools
    false_non_matches: Bools
    non_mated_trials: Bools
    false_matches: Bools
    failed_comparisons: Bools


def _decide(trials: Trials, rule: Rule, count_failures: bool) -> _Decided:
    """Return what each trial counts as under a rule."""
    failed = np.isnan(trials.score)
    counts = ~failed | count_failures
    matches = trials.score >= thresholds_of(rule, trials)
    mated, non_mated = trials.kind == MATED, trials.kind == NON_MATED
    return _Decided(
        mated_trials=mated & counts,
        false_non_matches=mated & counts & ~matches,
        non_mated_trials=non_mated & counts,
        false_matches=non_mated & matches,
        failed_comparisons=(mated | non_mated) & failed,
    )


def _keys_of(trials: Trials) -> tuple[Ints, Ints]:
    """Return the keys of the probes' samples and of the references', which are `NO_SAMPLE` if none are named."""
    if trials.samples is None:
        unnamed = np.full(len(trials), NO_SAMPLE, np.int64)
        return unnamed, unnamed
    return trials.samples.keys(trials.probe, trials.reference)


class FalselyMatchedPairs(TallyPart):
    """A tally of the pairs of people that have a false match. If they are too many, it keeps the most alike."""

    def __init__(self, layout: TallyLayout, rule: Rule) -> None:
        self.floor, _ = threshold_range(rule)
        self._rule = rule
        self._subjects = layout.subjects
        self._rows = KeyedRows(partial(_highest_pairs, most=layout.limits.listed_cases))

    def add(self, chunk: Chunk) -> None:
        """Note the pairs of the chunk's false matches."""
        if len(chunk.non_mated):
            errors = chunk.non_mated.where(chunk.non_mated.score >= thresholds_of(self._rule, chunk.non_mated))
            pairs = pair_numbers(errors.probe, errors.reference, self._subjects)
            self._rows.add(pl.DataFrame({"pair": pairs, "score": errors.score}))

    def merge(self, other: Self) -> None:
        self._rows.merge(other._rows)

    def pairs(self) -> Ints:
        """Return the numbers of the pairs."""
        rows = self._rows.frame()
        return np.empty(0, np.int64) if rows is None else rows["pair"].to_numpy()


def _highest_pairs(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return each pair's highest score, for the `most` pairs in which that is highest."""
    return rows.group_by("pair").max().top_k(most, by=["score", "pair"])


class ChosenPairs:
    """Some pairs of people, among which any others can be looked up quickly."""

    def __init__(self, pairs: Ints) -> None:
        self._pairs = distinct(pairs)
        # Most trials are of other pairs. One look at a table of hashes rules out nearly all of those without a search.
        self._sieve = np.zeros(1 << (_SIEVE_CELLS_PER_PAIR * len(self._pairs)).bit_length(), np.bool_)
        self._sieve[self._cells(self._pairs)] = True

    def holds(self, pairs: Ints) -> Bools:
        """Return which of some pairs are among the chosen."""
        held = self._sieve[self._cells(pairs)]
        candidates = pairs[held]
        places = np.searchsorted(self._pairs, candidates).clip(max=len(self._pairs) - 1)
        held[held.copy()] = self._pairs[places] == candidates
        return held

    def _cells(self, pairs: Ints) -> Ints:
        return (scramble(pairs) & np.uint64(len(self._sieve) - 1)).view(np.int64)


class PairTotals(TallyPart):
    """A tally of all the trials of some chosen pairs of people."""

    floor = math.inf  # It takes whole batches.

    def __init__(self, layout: TallyLayout, rule: Rule, chosen: ChosenPairs) -> None:
        self._layout = layout
        self._rule = rule
        self._chosen = chosen
        self.totals = KeyedRows(partial(summed, keys=["pair"]))
        """Each `pair`'s `trials`, `errors` and `failed_comparisons`, and the number and the sum of its scores, as
        `scores` and `score_sum`."""
        self.closest = KeyedRows(partial(most_alike, key="pair"))
        """Each `pair`'s highest `score`, with the samples of that trial as `lower_key` and `higher_key`."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Count the batch's trials that are of a chosen pair."""
        subjects = self._layout.subjects
        if isinstance(batch, Block):
            trials = self._chosen_cells(batch)
        else:
            trials = batch.where(self._chosen.holds(pair_numbers(batch.probe, batch.reference, subjects)))
        if not len(trials):
            return
        pairs = pair_numbers(trials.probe, trials.reference, subjects)
        decided = _decide(trials, self._rule, self._layout.count_failures)
        counts = {
            "pair": pairs,
            "trials": decided.non_mated_trials,
            "errors": decided.false_matches,
            "failed_comparisons": decided.failed_comparisons,
            "scores": np.isfinite(trials.score),
            "score_sum": np.where(np.isfinite(trials.score), trials.score, 0.0),
        }
        self.totals.add(_with_wide_counts(summed(pl.DataFrame(counts), ["pair"])))

        probe_key, reference_key = _keys_of(trials)
        probe_is_lower = trials.probe < trials.reference
        scored = {
            "pair": pairs,
            "score": trials.score,
            "lower_key": np.where(probe_is_lower, probe_key, reference_key),
            "higher_key": np.where(probe_is_lower, reference_key, probe_key),
        }
        self.closest.add(most_alike(pl.DataFrame(scored).filter(~decided.failed_comparisons), "pair"))

    def merge(self, other: Self) -> None:
        self.totals.merge(other.totals)
        self.closest.merge(other.closest)

    def __getstate__(self) -> dict[str, object]:
        """Leave the chosen pairs out of a finished tally that a cluster's worker sends back."""
        return {name: value for name, value in vars(self).items() if name != "_chosen"}

    def _chosen_cells(self, block: Block) -> Trials:
        """Return the cells of a block that are of a chosen pair, as trials."""
        probes, probe_of_row = np.unique(block.probe, return_inverse=True)
        references, reference_of_column = np.unique(block.reference, return_inverse=True)
        is_chosen = self._chosen.holds(pair_numbers(probes[:, None], references[None, :], self._layout.subjects))
        cells = np.flatnonzero(is_chosen[:, reference_of_column][probe_of_row])
        rows, columns = np.divmod(cells, len(block.reference))
        return Trials(
            probe=block.probe[rows],
            reference=block.reference[columns],
            score=block.score[rows, columns].astype(np.float64),
            kind=np.full(len(cells), NON_MATED, np.uint8),
            samples=None if block.samples is None else block.samples.take(cells),
        )


class FailedPairings(TallyPart):
    """A tally of each person's non-mated comparisons that gave no score."""

    floor = math.inf  # No trial of a block has failed.

    def __init__(self, layout: TallyLayout) -> None:
        self.by_subject = np.zeros(layout.subjects, np.int64)

    def add(self, chunk: Chunk) -> None:
        """Count each such comparison for both of its people."""
        failed = chunk.failed.where(chunk.failed.kind == NON_MATED)
        np.add.at(self.by_subject, failed.probe, 1)
        np.add.at(self.by_subject, failed.reference, 1)

    def merge(self, other: Self) -> None:
        self.by_subject += other.by_subject


class ErringSamples(TallyPart):
    """A tally of the keys of the samples that have an error. If they are too many, it keeps the lowest keys."""

    def __init__(self, layout: TallyLayout, rule: Rule) -> None:
        self.floor, _ = threshold_range(rule)
        self._layout = layout
        self._rule = rule
        self._rows = KeyedRows(partial(_lowest_keys, most=layout.limits.listed_cases))

    def add(self, chunk: Chunk) -> None:
        """Note both samples of each of the chunk's errors."""
        for trials in chunk:
            decided = _decide(trials, self._rule, self._layout.count_failures)
            keys = np.concatenate(_keys_of(trials.where(decided.false_matches | decided.false_non_matches)))
            self._rows.add(pl.DataFrame({"key": keys[keys != NO_SAMPLE]}))

    def merge(self, other: Self) -> None:
        self._rows.merge(other._rows)

    def keys(self) -> Ints:
        """Return the keys."""
        rows = self._rows.frame()
        return np.empty(0, np.int64) if rows is None else rows["key"].to_numpy()


def _lowest_keys(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return the `most` lowest distinct keys."""
    return rows.unique().bottom_k(most, by="key")


class SampleTotals(TallyPart):
    """A tally of the trials and errors of each sample. A trial counts for both of its samples."""

    floor = math.inf  # It takes whole batches.

    def __init__(self, layout: TallyLayout, rule: Rule, only_keys: Ints | None = None) -> None:
        """Count the samples in `only_keys`. Without it, count all of them, but give up if they are too many."""
        self._layout = layout
        self._rule = rule
        self._only_keys = only_keys
        self._gave_up = False
        self._recent = _RecentKeys()
        self._start_empty()

    def _start_empty(self) -> None:
        self.totals = KeyedRows(partial(summed, keys=["key"]))
        """For each `key`, the counts that `_Decided` names, and four sums over its mated trials that did not fail:
        `mated_matches`, `mated_misses`, `mated_scores` and `mated_score_sum`."""
        self.names = KeyedRows(_named_once)
        """Each `key`'s `subject`, and its id as `sample`."""
        self.closest = KeyedRows(partial(most_alike, key="key"))
        """Each `key`'s highest non-mated `score`, with the other side's person and sample as `closest` and
        `closest_key`."""

    def is_complete(self) -> bool:
        """Return whether every sample that was to be counted is in the finished tally."""
        self.totals.frame()
        self._give_up_if_too_many()
        return not self._gave_up

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a batch for the samples on each of its sides."""
        if batch.samples is None or not len(batch) or self._gave_up:
            return
        if isinstance(batch, Block):
            self._add_block(batch)
        else:
            self._add_trials(batch)
        self._give_up_if_too_many()

    def merge(self, other: Self) -> None:
        self._gave_up |= other._gave_up
        self.totals.merge(other.totals)
        self.names.merge(other.names)
        self.closest.merge(other.closest)
        self._give_up_if_too_many()

    def __getstate__(self) -> dict[str, object]:
        """Leave the recent keys out of a finished tally that a cluster's worker sends back."""
        return {name: value for name, value in vars(self).items() if name != "_recent"}

    def _give_up_if_too_many(self) -> None:
        if self._only_keys is None and self.totals.keys_so_far > self._layout.limits.listed_cases:
            self._gave_up = True
        if self._gave_up:
            self._start_empty()

    def _add_trials(self, trials: Trials) -> None:
        """Count trials that are listed one by one."""
        assert trials.samples is not None
        decided = _decide(trials, self._rule, self._layout.count_failures)
        has_mated_score = decided.mated_trials & np.isfinite(trials.score)
        counted = {
            **decided._asdict(),
            "mated_matches": decided.mated_trials & ~decided.false_non_matches,
            "mated_misses": decided.false_non_matches & ~decided.failed_comparisons,
            "mated_scores": has_mated_score,
        }
        keys, people = _keys_of(trials), (trials.probe, trials.reference)
        # A trial counts once for a sample that is on both of its sides, and an attack counts for none.
        is_counted = (trials.kind == MATED) | (trials.kind == NON_MATED)
        counted_keys = np.concatenate(keys).reshape(2, -1)
        counted_keys[:, ~is_counted] = NO_SAMPLE
        counted_keys[1, keys[0] == keys[1]] = NO_SAMPLE
        first_places, numbers = distinct_rows(pl.Series(counted_keys.ravel()))
        distinct_keys, samples = counted_keys.ravel()[first_places], numbers.reshape(2, -1)
        is_wanted = self._is_wanted(distinct_keys)

        totals = {"key": distinct_keys}
        for name, marked in counted.items():
            totals[name] = np.bincount(samples.compress(marked, axis=1).ravel(), minlength=len(distinct_keys))
        mated_samples, mated_scores = samples.compress(has_mated_score, axis=1), trials.score[has_mated_score]
        score_sums = np.bincount(mated_samples.ravel(), np.tile(mated_scores, 2), len(distinct_keys))
        frame = pl.DataFrame(totals).with_columns(mated_score_sum=score_sums.astype(np.float64))
        self.totals.add(_with_wide_counts(frame.filter(is_wanted)))

        new_places = first_places[is_wanted & self._recent.note(distinct_keys)]
        side_of_new, row_of_new = np.divmod(new_places, len(trials))
        for side in (0, 1):
            rows = row_of_new[side_of_new == side]
            self._add_names(keys[side][rows], people[side][rows], trials.samples.take(rows).ids()[side])

        is_scored_pair = decided.non_mated_trials & ~decided.failed_comparisons
        pair_scores = np.where(is_scored_pair, trials.score, -np.inf)
        highest = np.full(len(distinct_keys), -np.inf)
        for of_side in samples:
            np.maximum.at(highest, of_side, pair_scores)
        highest[~is_wanted] = np.nan
        for side, other_side in ((0, 1), (1, 0)):
            best = np.flatnonzero(is_scored_pair & (pair_scores == highest.take(samples[side])))
            others = people[other_side][best], keys[other_side][best]
            self.closest.add(_closest_rows(keys[side][best], trials.score[best], *others))

    def _add_block(self, block: Block) -> None:
        """Count a matrix of non-mated scores, by its rows and then by its columns."""
        assert block.samples is not None and isinstance(self._rule, float)
        # A plain float would be rounded to the single precision of the matrix before it is compared.
        matches = block.score >= np.float64(self._rule)
        people = (block.probe, block.reference)
        row_keys, row_ids = _keys_and_ids(block.samples.probe, block.probe)
        column_keys, column_ids = _keys_and_ids(block.samples.reference, block.reference)
        keys, ids = (row_keys, column_keys), (row_ids, column_ids)
        for side, other_side in ((0, 1), (1, 0)):
            is_wanted = self._is_wanted(keys[side])
            totals = pl.DataFrame({"key": keys[side]}).with_columns(
                mated_trials=0,
                false_non_matches=0,
                non_mated_trials=len(people[other_side]),
                false_matches=np.count_nonzero(matches, axis=other_side),
                failed_comparisons=0,
                mated_matches=0,
                mated_misses=0,
                mated_scores=0,
                mated_score_sum=0.0,
            )
            self.totals.add(_with_wide_counts(totals.filter(is_wanted)))
            is_new = is_wanted & self._recent.note(keys[side])
            self._add_names(keys[side][is_new], people[side][is_new], ids[side].filter(is_new))

            partners = block.score.argmax(axis=other_side)
            scores = np.take_along_axis(block.score, np.expand_dims(partners, other_side), other_side).ravel()
            closest = _closest_rows(keys[side], scores, people[other_side][partners], keys[other_side][partners])
            self.closest.add(closest.filter(is_wanted))

    def _is_wanted(self, keys: Ints) -> Bools:
        """Return which of some keys are those of samples that are to be counted."""
        if self._only_keys is None:
            return np.asarray(keys != NO_SAMPLE)
        return np.isin(keys, self._only_keys)

    def _add_names(self, keys: Ints, subjects: Ints, ids: pl.Series) -> None:
        """Add the person and the id of some samples."""
        self.names.add(_with_wide_counts(pl.DataFrame({"key": keys, "subject": subjects, "sample": copied_text(ids)})))


class _RecentKeys:
    """The keys that were met last, one to a slot. Ids are slow to copy, and those of these keys need no second copy."""

    def __init__(self) -> None:
        self._slots = np.full(_RECENT_KEYS, NO_SAMPLE, np.int64)

    def note(self, keys: Ints) -> Bools:
        """Remember some keys, and return which of them may be new."""
        slots = keys % _RECENT_KEYS
        may_be_new: Bools = self._slots[slots] != keys
        self._slots[slots] = keys
        return may_be_new


def _keys_and_ids(column: SampleColumn | None, subjects: Ints) -> tuple[Ints, pl.Series]:
    """Return the keys and the ids of the samples along one side of a block, which are those of these people."""
    assert column is not None
    positions = np.arange(len(subjects))
    return sample_keys(subjects, column.hashes(positions)), column.ids(positions)


def _closest_rows(keys: Ints, scores: Floats, other_people: Ints, other_keys: Ints) -> pl.DataFrame:
    """Return some non-mated trials as rows of `SampleTotals.closest`."""
    rows = pl.DataFrame({"key": keys, "score": scores, "closest": other_people, "closest_key": other_keys})
    return rows.cast({"score": pl.Float64, "closest": pl.Int64})


def _named_once(rows: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each key."""
    return rows.unique("key")


def _with_wide_counts(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a frame with all its integers in 64 bits, so that its counts can be added to any others."""
    return rows.cast({pl.selectors.integer(): pl.Int64})
