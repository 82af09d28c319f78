"""Cutting batches of trials into chunks for the tallies, and joining batches together.

The input arrives in batches of two types. `Trials` are aligned arrays with a row for each trial, in any order. A
trial's *kind* is non-mated, mated or a presentation attack, and its score is NaN if the comparison failed. A trial that
was decided without a score has minus infinity for a non-match, and plus infinity for a match. A `Block` is
a matrix of non-mated scores, of probes by references. The tallies, which are the objects that count trials, take both
as `Chunk`s, in which each kind of trial has arrays of its own.

A batch may also have *conditions*, such as the device. Each is a `Levels`: a list of labels, and for each trial a code,
which is a position in that list or -1 for no value.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Levels, Trials
from evenmatch.read.trials.samples import NO_SAMPLE
from evenmatch.tally import kernel

CHUNK = 1 << 19
"""The rows in a chunk: enough that a table, once it is in the processor's cache, serves many additions."""
NO_TRIALS = Trials(
    probe=np.empty(0, np.int64), reference=np.empty(0, np.int64), score=np.empty(0), kind=np.empty(0, np.uint8)
)


@dataclass(frozen=True)
class Chunk:
    """Some trials, sorted by kind, in arrays of the types that the compiled loops take."""

    non_mated: Trials
    mated: Trials = NO_TRIALS
    attacks: Trials = NO_TRIALS
    failed: Trials = NO_TRIALS
    """The trials without a score, of every kind. All the others have one."""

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
    for start in range(0, len(batch), CHUNK):
        yield _sorted_by_kind(batch.take(slice(start, start + CHUNK)))


def kept_columns(trials: Trials, keep: Bools) -> tuple[Ints, Ints, Floats]:
    """Return the probes, references and scores of the rows to keep, in the types that the compiled loops take.

    This is quicker than `Trials.where` when many rows are kept.
    """
    probe = np.ascontiguousarray(trials.probe, np.int64)
    reference = np.ascontiguousarray(trials.reference, np.int64)
    score = np.ascontiguousarray(trials.score, np.float64)
    if keep.all():
        return probe, reference, score
    kept_probe = np.empty(len(keep), np.int64)
    kept_reference = np.empty(len(keep), np.int64)
    kept_score = np.empty(len(keep))
    count = kernel.copy_kept_rows(keep, probe, reference, score, kept_probe, kept_reference, kept_score)
    return kept_probe[:count], kept_reference[:count], kept_score[:count]


def _sorted_by_kind(trials: Trials) -> Chunk:
    """Return the trials as a chunk, with each kind, and the failed comparisons, in arrays of their own."""
    # Nearly all rows are scored non-mated trials, so those are taken out first.
    scored_non_mated = (trials.kind == NON_MATED) & ~np.isnan(trials.score)
    rest = trials.where(~scored_non_mated)
    failed = np.isnan(rest.score)
    return Chunk(
        non_mated=_kept_trials(trials, scored_non_mated, NON_MATED),
        mated=_kept_trials(rest, (rest.kind == MATED) & ~failed, MATED),
        attacks=_kept_trials(rest, (rest.kind == ATTACK) & ~failed, ATTACK),
        failed=_kept_trials(rest, failed, rest.kind[failed]),
    )


def _kept_trials(trials: Trials, keep: Bools, kind: int | Ints) -> Trials:
    """Return the trials where `keep` is true. `kind` is one kind for all of those, or an array of their kinds."""
    probe, reference, score = kept_columns(trials, keep)
    # A trial has a `label` only if the system has a threshold for each group. It says which of those applies.
    label = None if trials.label is None else trials.label[keep]
    conditions = {name: replace(levels, codes=levels.codes[keep]) for name, levels in trials.conditions.items()}
    return Trials(
        probe,
        reference,
        score,
        np.full(len(score), kind, np.uint8),
        label,
        conditions=conditions,
        samples=None if trials.samples is None else trials.samples.take(keep),
        probe_sample=None if trials.probe_sample is None else trials.probe_sample[keep],
        reference_sample=None if trials.reference_sample is None else trials.reference_sample[keep],
    )


def _chunks_of_block(block: Block, floor: float) -> Iterator[Chunk]:
    """Yield the cells of a block that reach `floor` as non-mated trials, some rows of the matrix at a time."""
    block_probe = np.ascontiguousarray(block.probe, np.int64)
    block_reference = np.ascontiguousarray(block.reference, np.int64)
    rows_per_chunk = max(1, CHUNK // max(1, len(block_reference)))
    for start in range(0, len(block_probe), rows_per_chunk):
        rows = slice(start, start + rows_per_chunk)
        matrix = np.ascontiguousarray(block.score[rows], np.float32)
        # The compiled loop fills the start of these arrays. A position is that of a cell in the flattened matrix.
        positions = np.empty(matrix.size, np.int64)
        probe = np.empty(matrix.size, np.int64)
        reference = np.empty(matrix.size, np.int64)
        score = np.empty(matrix.size)
        count = kernel.list_block_trials(
            matrix, block_probe[rows], block_reference, floor, positions, probe, reference, score
        )
        if not count:
            continue
        conditions = {}
        for name, levels in block.conditions.items():
            code_of_cell = np.broadcast_to(levels.codes, block.score.shape)[rows]
            conditions[name] = Levels(code_of_cell.take(positions[:count]), levels.labels)
        kind = np.full(count, NON_MATED, np.uint8)
        trials = Trials(probe[:count], reference[:count], score[:count], kind, conditions=conditions)
        if block.samples is not None:
            cells = slice(start * len(block_reference), None)
            trials = replace(trials, samples=block.samples.take(cells).take(positions[:count]))
        yield Chunk(trials)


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
