"""A sample of the scores, which places the threshold's band, the histograms' edges and the sweep's grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Reader, Source, Trials
from evenmatch.tally.band import Pool
from evenmatch.tally.batches import chunks
from evenmatch.tally.hashing import scramble
from evenmatch.tally.runner import Runner

SAMPLE_ROWS = 1_000_000
_MOST_PARTS = 8


@dataclass(frozen=True)
class Pilot:
    """Each array is ascending, and only `pool` has failures, as -inf."""

    mated: Floats
    non_mated: Floats
    pool: Floats
    fair: bool
    """Drawn from all the trials, so their order cannot have skewed it."""


def glance(runner: Runner, source: Source[Trials | Block], pool: Pool) -> Pilot:
    """From the first rows of a few parts, or from all the rows of a small source."""
    if source.rows is not None and source.rows <= SAMPLE_ROWS:
        return survey(runner, source, pool)
    count = min(len(source.parts), _MOST_PARTS, max(2, len(source.parts) // 16))
    parts = [source.parts[(2 * index + 1) * len(source.parts) // (2 * count)] for index in range(count)]
    heads: Source[Any] = Source(_Heads(source.reader, SAMPLE_ROWS // max(1, count)), parts, source.name, SAMPLE_ROWS)
    return runner.fold(heads, partial(_Sample, pool), "Sampling").pilot(fair=False)


def survey(runner: Runner, source: Source[Trials | Block], pool: Pool) -> Pilot:
    """From a whole pass. The sample is the same however the parts are shared among workers."""
    return runner.fold(source, partial(_Sample, pool), "Sampling").pilot(fair=True)


@dataclass(frozen=True)
class _Heads:
    reader: Reader[Trials | Block]
    rows: int

    def read(self, part: object) -> Iterator[Trials | Block]:
        wanted = self.rows
        for batch in self.reader.read(part):
            step = -(-len(batch) // wanted)
            if step > 1 and isinstance(batch, Block):
                yield Block(batch.probe[::step], batch.reference, batch.score[::step])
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

    def __init__(self) -> None:
        self._halvings = self._rows = 0
        self._kept: list[tuple[Trials, Ints]] = []

    def add(self, trials: Trials, places: Ints) -> None:
        if self._halvings:
            seed = trials.score.view(np.int64) ^ (trials.probe << 20) ^ trials.reference ^ (places << 40)
            rows = np.flatnonzero(scramble(seed) >> np.uint64(64 - self._halvings) == 0)
            trials, places = trials.take(rows), places[rows]
        self._kept.append((trials, places))
        self._rows += len(trials)
        if self._rows > SAMPLE_ROWS:
            self._refill(self._halvings + 1, self._kept)

    def merge(self, other: Self) -> None:
        self._refill(max(self._halvings, other._halvings), self._kept + other._kept)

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
    def __init__(self, pool: Pool) -> None:
        self._pool, self._mated, self._non_mated = pool, _Reservoir(), _Reservoir()

    def add(self, batch: Trials | Block) -> None:
        for trials in chunks(batch):
            for reservoir, chosen in ((self._mated, trials.mated), (self._non_mated, ~trials.mated)):
                places = np.flatnonzero(chosen)
                reservoir.add(trials.take(places), places)

    def merge(self, other: Self) -> None:
        self._mated.merge(other._mated)
        self._non_mated.merge(other._non_mated)

    def pilot(self, fair: bool) -> Pilot:
        non_mated = self._non_mated.scores()
        plain = self._pool.groups is None and not self._pool.count_failures
        return Pilot(self._mated.scores(), non_mated, non_mated if plain else self._non_mated.scores(self._pool), fair)
