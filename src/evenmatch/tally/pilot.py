"""A sample of the scores, which places the tail that is kept, the histograms' edges and the sweep's grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import NON_MATED, Block, Reader, Source, Trials
from evenmatch.tally.batches import chunks
from evenmatch.tally.hashing import scramble
from evenmatch.tally.pool import Pool
from evenmatch.tally.runner import Runner

_MOST_PARTS = 8


@dataclass(frozen=True)
class Pilot:
    """Each array is ascending, and only `pool` has failures, as -inf."""

    mated: Floats
    non_mated: Floats
    pool: Floats
    mated_share: float
    fair: bool
    """Drawn from all the trials, so their order cannot have skewed it."""


def quick_pilot(runner: Runner, source: Source[Trials | Block], pool: Pool, rows: int) -> Pilot:
    """From the first rows of a few parts, or from all the rows of a small source."""
    if source.rows is not None and source.rows <= rows:
        return fair_pilot(runner, source, pool, rows)
    count = min(len(source.parts), _MOST_PARTS, max(2, len(source.parts) // 16))
    parts = [source.parts[(2 * index + 1) * len(source.parts) // (2 * count)] for index in range(count)]
    heads: Source[Any] = Source(_Heads(source.reader, rows // max(1, count)), parts, source.name, rows)
    return runner.fold(heads, partial(_Sample, pool, rows), "Sampling").pilot(fair=False)


def fair_pilot(runner: Runner, source: Source[Trials | Block], pool: Pool, rows: int) -> Pilot:
    """From a whole pass. The sample is the same however the parts are shared among workers."""
    return runner.fold(source, partial(_Sample, pool, rows), "Sampling").pilot(fair=True)


@dataclass(frozen=True)
class _Heads:
    reader: Reader[Trials | Block]
    rows: int

    def read(self, part: object) -> Iterator[Trials | Block]:
        wanted = self.rows
        for batch in self.reader.read(part):
            step = -(-len(batch) // wanted)
            if step > 1 and isinstance(batch, Block):
                conditions = {
                    name: replace(levels, codes=np.broadcast_to(levels.codes, batch.score.shape)[::step])
                    for name, levels in batch.conditions.items()
                }
                yield Block(batch.probe[::step], batch.reference, batch.score[::step], conditions)
            else:
                yield batch.take(slice(None, None, step)) if isinstance(batch, Trials) and step > 1 else batch
            wanted -= len(batch)
            if wanted <= 0:
                break


class _Reservoir:
    """The trials whose hash lies below a limit, which halves whenever they are too many.

    A trial's place in its batch is hashed too. Trials that name nobody are often alike in every column, and would
    otherwise be kept or lost all together.
    """

    def __init__(self, most: int) -> None:
        self._most, self._halvings, self._rows = most, 0, 0
        self._kept: list[tuple[Trials, Ints]] = []

    def add(self, trials: Trials, places: Ints) -> None:
        if self._halvings:
            seed = trials.score.view(np.int64) ^ (trials.probe << 20) ^ trials.reference ^ (places << 40)
            rows = np.flatnonzero(scramble(seed) >> np.uint64(64 - self._halvings) == 0)
            trials, places = trials.take(rows), places[rows]
        self._kept.append((trials, places))
        self._rows += len(trials)
        if self._rows > self._most:
            self._refill(self._halvings + 1, self._kept)

    def merge(self, other: Self) -> None:
        self._refill(max(self._halvings, other._halvings), self._kept + other._kept)

    @property
    def seen(self) -> int:
        """About how many trials it was given."""
        return self._rows << self._halvings

    def scores(self, pool: Pool | None = None) -> Floats:
        parts = [
            trials.score[~np.isnan(trials.score)] if pool is None else pool.scores(trials) for trials, _ in self._kept
        ]
        return np.sort(np.concatenate([np.empty(0), *parts]))

    def _refill(self, halvings: int, batches: list[tuple[Trials, Ints]]) -> None:
        self._halvings, self._rows, self._kept = halvings, 0, []
        for trials, places in batches:
            self.add(trials, places)


class _Sample:
    def __init__(self, pool: Pool, rows: int) -> None:
        self._pool, self._mated, self._non_mated = pool, _Reservoir(rows), _Reservoir(rows)

    def add(self, batch: Trials | Block) -> None:
        for chunk in chunks(batch):
            failed = chunk.failed.where(chunk.failed.kind == NON_MATED)
            for reservoir, trials in (
                (self._mated, chunk.mated), (self._non_mated, chunk.non_mated), (self._non_mated, failed),
            ):  # fmt: skip
                reservoir.add(trials, np.arange(len(trials)))

    def merge(self, other: Self) -> None:
        self._mated.merge(other._mated)
        self._non_mated.merge(other._non_mated)

    def pilot(self, fair: bool) -> Pilot:
        non_mated = self._non_mated.scores()
        pool = self._non_mated.scores(self._pool) if self._pool.restricted or self._pool.count_failures else non_mated
        share = self._mated.seen / max(1, self._mated.seen + self._non_mated.seen)
        return Pilot(self._mated.scores(), non_mated, pool, share, fair)
