"""Batches of trials in chunks, with each kind of trial apart."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Levels, Trials
from evenmatch.tally import kernel

CHUNK = 1 << 19
"""Rows at a time: enough that each table is brought into the processor's cache for many additions."""
NO_TRIALS = Trials(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0, np.uint8))


@dataclass(frozen=True)
class Chunk:
    """Only `failed` has trials without a score. The arrays are of the types that the kernel takes."""

    non_mated: Trials
    mated: Trials = NO_TRIALS
    attacks: Trials = NO_TRIALS
    failed: Trials = NO_TRIALS

    def __iter__(self) -> Iterator[Trials]:
        return filter(len, (self.non_mated, self.mated, self.attacks, self.failed))


def chunks(batch: Trials | Block, floor: float = -math.inf) -> Iterator[Chunk]:
    """Of a block, only the trials that reach the floor."""
    if isinstance(batch, Block):
        return _of_block(batch, floor)
    return (_by_kind(batch.take(slice(start, start + CHUNK))) for start in range(0, len(batch), CHUNK))


def _by_kind(trials: Trials) -> Chunk:
    kinds, score = np.ascontiguousarray(trials.kind, np.uint8), np.ascontiguousarray(trials.score, np.float64)
    people = np.ascontiguousarray(trials.probe, np.int64), np.ascontiguousarray(trials.reference, np.int64)
    rows, parts, left = np.empty(len(score), np.int64), [], len(score)
    for kind in (NON_MATED, MATED, ATTACK):
        own = rows[: kernel.scored_rows(kinds, score, kind, rows) if left else 0]
        columns = np.empty_like(own), np.empty_like(own), np.empty(len(own))
        kernel.gather(own, *people, score, *columns)
        label = None if trials.label is None else trials.label[own]
        conditions = {name: levels.take(own) for name, levels in trials.conditions.items()}
        parts.append(Trials(*columns, np.full(len(own), kind, np.uint8), label, conditions=conditions))
        left -= len(own)
    if left:
        parts.append(Trials(*people, score, kinds, trials.label, conditions=trials.conditions).where(np.isnan(score)))
    return Chunk(*parts)


def _of_block(block: Block, floor: float) -> Iterator[Chunk]:
    probe, reference = (np.ascontiguousarray(side, np.int64) for side in (block.probe, block.reference))
    step = max(1, CHUNK // max(1, len(reference)))
    for start in range(0, len(probe), step):
        rows = slice(start, start + step)
        matrix = np.ascontiguousarray(block.score[rows], np.float32)
        cells, first, second = (np.empty(matrix.size, np.int64) for _ in range(3))
        scores = np.empty(matrix.size)
        if count := kernel.block_rows(matrix, probe[rows], reference, floor, cells, first, second, scores):
            conditions = {
                name: Levels(np.broadcast_to(levels.codes, block.score.shape)[rows].take(cells[:count]), levels.labels)
                for name, levels in block.conditions.items()
            }
            kinds = np.zeros(count, np.uint8)
            yield Chunk(Trials(first[:count], second[:count], scores[:count], kinds, conditions=conditions))


def concatenated(batches: Sequence[Trials]) -> Trials:
    if not (batches := list(filter(len, batches))):
        return NO_TRIALS
    columns = zip(*((batch.probe, batch.reference, batch.score, batch.kind) for batch in batches), strict=True)
    probe, reference, score, kind = map(np.concatenate, columns)
    labels = [batch.label for batch in batches if batch.label is not None]
    conditions = {name: _joined([batch.conditions[name] for batch in batches]) for name in batches[0].conditions}
    return Trials(probe, reference, score, kind, np.concatenate(labels) if labels else None, conditions=conditions)


def _joined(parts: Sequence[Levels]) -> Levels:
    numbers: dict[str, int] = {}
    codes: list[Ints] = []
    for part in parts:
        used, places = np.unique(part.codes, return_inverse=True)
        own = [-1 if code < 0 else numbers.setdefault(part.labels[code], len(numbers)) for code in used.tolist()]
        codes.append(np.array(own, np.int32)[places])
    return Levels(np.concatenate(codes), tuple(numbers))
