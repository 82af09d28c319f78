"""Cutting batches of trials down to what a tally needs."""

from collections.abc import Iterator

import numpy as np

from evenmatch.read.trials.model import Block, Trials

CHUNK = 1 << 18
"""Rows at a time, so that the arrays of one step are still in the processor's cache for the next."""


def chunks(batch: Trials | Block) -> Iterator[Trials]:
    if isinstance(batch, Trials):
        yield from (batch.take(slice(start, start + CHUNK)) for start in range(0, len(batch), CHUNK))
        return
    step = max(1, CHUNK // len(batch.reference))
    for start in range(0, len(batch.probe), step):
        probe, score = batch.probe[start : start + step], batch.score[start : start + step]
        yield Trials(
            np.repeat(probe, len(batch.reference)), np.tile(batch.reference, len(probe)),
            score.astype(np.float64).ravel(), np.zeros(score.size, bool),
        )  # fmt: skip


def reaching(block: Block, level: float) -> Trials:
    """The trials of a block whose score is at least `level`."""
    with np.errstate(over="ignore"):
        # The float32 just below, since rounding the level could lose a score that reaches it.
        rough = np.nextafter(np.float32(level), np.float32(-np.inf))
    rows, columns = np.divmod(np.flatnonzero(block.score >= rough), len(block.reference))
    score = block.score[rows, columns].astype(np.float64)
    return Trials(block.probe[rows], block.reference[columns], score, np.zeros(len(score), bool)).where(score >= level)


def concatenated(batches: list[Trials]) -> Trials:
    empty = Trials(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0, bool))
    columns = zip(
        *((batch.probe, batch.reference, batch.score, batch.mated) for batch in (empty, *batches)),
        strict=True,
    )
    probe, reference, score, mated = map(np.concatenate, columns)
    return Trials(probe, reference, score, mated)
