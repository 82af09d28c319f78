"""Cutting batches of trials into chunks for the tallies, and joining batches together.

The input arrives in batches of two types. `Trials` are aligned arrays with a row for each trial, in any order. A
trial's *kind* is non-mated, mated or a presentation attack, and its score is NaN if the comparison failed. A trial that
was decided without a score has minus infinity for a non-match, and plus infinity for a match. A `Block` is
a matrix of non-mated scores, of probes by references. The tallies, which are the objects that count trials, take both
as `Chunk`s, which tell the kinds of trial apart.

A batch may also have *conditions*, such as the device. Each is a `Levels`: a list of labels, and for each trial a code,
which is a position in that list or -1 for no value.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Levels, Trials
from evenmatch.read.trials.samples import NO_SAMPLE
from evenmatch.tally import kernel

CHUNK = 1 << 19
"""About the rows in a chunk: enough that a table, once it is in the processor's cache, serves many additions."""
NO_TRIALS = Trials(
    probe=np.empty(0, np.int64), reference=np.empty(0, np.int64), score=np.empty(0), kind=np.empty(0, np.uint8)
)


@dataclass(frozen=True)
class Chunk:
    """Some trials, in arrays of the types that the compiled loops take.

    Nearly all rows of a large input are non-mated trials with a score. Those stay where they came, and are only marked.
    The few others are copied into arrays of their own.
    """

    rows: Trials
    is_non_mated: Bools
    """Which of the `rows` are non-mated and have a score."""
    mated: Trials = NO_TRIALS
    attacks: Trials = NO_TRIALS
    failed: Trials = NO_TRIALS
    """The trials without a score, of every kind. All the others have one."""

    @classmethod
    def of(
        cls,
        non_mated: Trials = NO_TRIALS,
        mated: Trials = NO_TRIALS,
        attacks: Trials = NO_TRIALS,
        failed: Trials = NO_TRIALS,
    ) -> "Chunk":
        """Return the chunk of some trials that are sorted by kind already."""
        return cls(non_mated, np.ones(len(non_mated), np.bool_), mated, attacks, failed)

    @cached_property
    def non_mated(self) -> Trials:
        """A copy of the non-mated trials that have a score. It takes time, so the usual tallies do without it."""
        return _kept_trials(self.rows, self.is_non_mated)

    def non_mated_from(self, floor: float | Floats) -> Trials:
        """Return the non-mated trials whose score reaches a floor: one for all the rows, or one for each."""
        return self.rows.where(self.is_non_mated & (self.rows.score >= floor))

    def __iter__(self) -> Iterator[Trials]:
        """Yield the trials of each kind that has any."""
        for trials in (self.non_mated, self.mated, self.attacks, self.failed):
            if len(trials):
                yield trials


def chunks(batch: Trials | Block, floor: float = -math.inf) -> Iterator[Chunk]:
    """Yield a batch in chunks. The trials of a block that score below `floor` are left out."""
    if isinstance(batch, Block):
        yield from _chunks_of_block(batch, floor)
        return
    for rows in _even_slices(len(batch)):
        yield _chunk_of_rows(batch.take(rows))


def _even_slices(length: int) -> Iterator[slice]:
    """Yield slices of about `CHUNK` rows, and of equal sizes, that cover `length` rows."""
    size = max(1, math.ceil(length / max(1, round(length / CHUNK))))
    for start in range(0, length, size):
        yield slice(start, start + size)


def _chunk_of_rows(trials: Trials) -> Chunk:
    """Return some trials of any kinds as a chunk."""
    rows = replace(
        trials,
        probe=np.ascontiguousarray(trials.probe, np.int64),
        reference=np.ascontiguousarray(trials.reference, np.int64),
        score=np.ascontiguousarray(trials.score, np.float64),
    )
    is_other = (rows.kind != NON_MATED) | np.isnan(rows.score)
    others = rows.where(is_other)
    has_score = ~np.isnan(others.score)
    return Chunk(
        rows,
        is_non_mated=~is_other,
        mated=others.where((others.kind == MATED) & has_score),
        attacks=others.where((others.kind == ATTACK) & has_score),
        failed=others.where(~has_score),
    )


def _kept_trials(trials: Trials, keep: Bools) -> Trials:
    """Return the non-mated trials where `keep` is true. This is quicker than `Trials.where` when most are kept."""
    if keep.all():
        return trials
    probe = np.empty(len(keep), np.int64)
    reference = np.empty(len(keep), np.int64)
    score = np.empty(len(keep))
    count = kernel.copy_kept_rows(keep, trials.probe, trials.reference, trials.score, probe, reference, score)
    # A trial has a `label` only if the system has a threshold for each group. It says which of those applies.
    label = None if trials.label is None else trials.label[keep]
    conditions = {name: replace(levels, codes=levels.codes[keep]) for name, levels in trials.conditions.items()}
    return Trials(
        probe[:count],
        reference[:count],
        score[:count],
        np.full(count, NON_MATED, np.uint8),
        label,
        conditions=conditions,
        samples=None if trials.samples is None else trials.samples.take(keep),
        probe_sample=None if trials.probe_sample is None else trials.probe_sample[keep],
        reference_sample=None if trials.reference_sample is None else trials.reference_sample[keep],
    )


def _chunks_of_block(block: Block, floor: float) -> Iterator[Chunk]:
    """Yield the cells of a block that reach `floor` as non-mated trials."""
    # A cell's position is its place in the flattened matrix.
    all_positions = np.flatnonzero(block.score >= _least_float32_from(floor))
    for piece in _even_slices(len(all_positions)):
        positions = all_positions[piece]
        rows = positions // len(block.reference)
        columns = positions - rows * len(block.reference)
        trials = Trials(
            probe=block.probe.astype(np.int64).take(rows),
            reference=block.reference.astype(np.int64).take(columns),
            score=block.score[rows, columns].astype(np.float64),
            kind=np.full(len(positions), NON_MATED, np.uint8),
            conditions=block.levels_at(rows, columns),
            samples=None if block.samples is None else block.samples.take(positions),
        )
        yield Chunk.of(trials)


@np.errstate(over="ignore")
def _least_float32_from(floor: float) -> np.float32:
    """Return the least float32 that reaches `floor`. A matrix can be compared with that without being widened."""
    rounded = np.float32(floor)
    if float(rounded) >= floor:
        return rounded
    return np.float32(np.nextafter(rounded, np.float32(np.inf)))


def concatenated(batches: Sequence[Trials]) -> Trials:
    """Return the trials of several batches as one batch, leaving out any notes that the reader attached to them.

    The keys of samples are kept, if they have been worked out.
    """
    batches = [batch for batch in batches if len(batch)]
    if not batches:
        return NO_TRIALS
    threshold_labels = [batch.label for batch in batches if batch.label is not None]
    conditions = {}
    for name in batches[0].conditions:
        conditions[name] = _concatenated_levels([batch.conditions[name] for batch in batches])
    return Trials(
        probe=np.concatenate([batch.probe for batch in batches]),
        reference=np.concatenate([batch.reference for batch in batches]),
        score=np.concatenate([batch.score for batch in batches]),
        kind=np.concatenate([batch.kind for batch in batches]),
        label=np.concatenate(threshold_labels) if threshold_labels else None,
        conditions=conditions,
        probe_sample=_concatenated_keys(batches, [batch.probe_sample for batch in batches]),
        reference_sample=_concatenated_keys(batches, [batch.reference_sample for batch in batches]),
    )


def _concatenated_keys(batches: Sequence[Trials], keys_of_batch: Sequence[Ints | None]) -> Ints | None:
    """Join the keys of one side's samples. Some batches may have none, and if all have none the result is None."""
    if all(keys is None for keys in keys_of_batch):
        return None
    filled = []
    for batch, keys in zip(batches, keys_of_batch, strict=True):
        filled.append(np.full(len(batch), NO_SAMPLE, np.int64) if keys is None else keys)
    return np.concatenate(filled)


def _concatenated_levels(parts: Sequence[Levels]) -> Levels:
    """Join one condition of several batches, each of which numbers the condition's labels in its own way."""
    code_of_label: dict[str, int] = {}
    codes: list[Ints] = []
    for part in parts:
        used_codes, places = np.unique(part.codes, return_inverse=True)
        new_codes = []
        for code in used_codes.tolist():
            if code < 0:
                new_codes.append(-1)
            else:
                new_codes.append(code_of_label.setdefault(part.labels[code], len(code_of_label)))
        codes.append(np.array(new_codes, np.int32)[places])
    return Levels(np.concatenate(codes), tuple(code_of_label))
