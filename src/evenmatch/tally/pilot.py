"""Drawing a sample of the scores before the main pass.

The main pass, which reads and counts all the trials, must know beforehand where to put the edges of its histograms, at
which thresholds to count errors, and which trials to keep in order to find the threshold for a target FMR. This *pilot*
sample tells it. No error count or operating threshold that is reported comes from the sample.

A `Source` is the input, cut into *parts* that can be read independently. They give batches, which are `Trials` (a row
for each trial) or a `Block` (a matrix of non-mated scores). `runner.run_pass` adds all of a source's batches to a
tally, here a `PilotTally`. The *pool* is the set of non-mated trials on which a target FMR is to be met.
"""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import NON_MATED, Block, Source, Trials
from evenmatch.tally.batches import CHUNK, Chunk
from evenmatch.tally.hashing import scramble
from evenmatch.tally.request import PassTally, TallyPart
from evenmatch.tally.runner import Runner
from evenmatch.tally.target import TargetPool

_FEWEST_FOR_DECILES = 50
_HASH_BITS = 32
_MOST_DEVIATIONS_TO_A_CUT = 2.1
"""A little more than the limit in `analysis/absent_signs.py`, since a sample's mean and deviation are not exact."""


@dataclass(frozen=True)
class PilotSample:
    """Ascending samples of the scores."""

    mated: Floats
    non_mated: Floats
    pool: Floats
    """The sampled scores of the pool's trials. If the pool includes failed comparisons, they are minus infinity here.
    Trials that were decided without a score are infinite too. The other two samples include neither."""
    mated_share: float
    """The share of the trials that are mated."""
    fair: bool
    """Whether the sample was drawn from all the trials, so that their order cannot have biased it."""
    in_order_of_score: bool = False
    """Whether some stretch of the input has far higher non-mated scores than another, as when rows are sorted by
    score. Only a fair sample of such an input is of any use."""

    @property
    @np.errstate(over="ignore", invalid="ignore")
    def lacks_lower_tail(self) -> bool:
        """Whether the lowest non-mated score is so near their mean that a fair sample will be searched for a cut."""
        scores = self.non_mated
        return len(scores) > 0 and bool(scores.mean() - scores[0] <= _MOST_DEVIATIONS_TO_A_CUT * scores.std())


def quick_pilot(runner: Runner, starts: Source[Trials | Block], pool: TargetPool, rows: int) -> PilotSample:
    """Sample about `rows` trials from the `starts` of some parts of an input (see `sources.py`)."""
    return _sampling_pass(runner, starts, pool, rows).sample(fair=False)


def fair_pilot(runner: Runner, source: Source[Trials | Block], pool: TargetPool, rows: int) -> PilotSample:
    """Sample up to `rows` mated trials and up to `rows` non-mated ones, from the whole source.

    The sample is the same for any number of threads or workers.
    """
    return _sampling_pass(runner, source, pool, rows).sample(fair=True)


def _sampling_pass(runner: Runner, source: Source[Trials | Block], pool: TargetPool, rows: int) -> "PilotTally":
    """Make a pass that only samples the trials."""
    request = [partial(PilotTally, pool, rows)]
    (tally,) = runner.run_pass(source, partial(PassTally, request), "Sampling").parts
    assert isinstance(tally, PilotTally)
    return tally


@lru_cache(1)
def _hashes_of_places() -> Ints:
    """Return a random-looking number for each row that a chunk can have, which is under twice `CHUNK`."""
    return np.random.PCG64(0).random_raw(CHUNK).view(np.uint32)


class _Reservoir:
    """A random sample of at most `size` trials, which does not depend on the order of the batches.

    It keeps the trials whose hash lies below a limit, and halves the limit whenever they are too many. The hash is of a
    trial's row number, and of the first and the last of the rows that came with it. It is not of the trial itself,
    since trials without subject ids are often alike in every column, and would be kept or lost all together.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._halvings = 0
        """How many times the limit has been halved. A trial is kept if this many leading bits of its hash are 0."""
        self._rows = 0
        self._kept: list[tuple[Trials, Ints]] = []
        """Batches of the sampled trials, each with their hashes."""

    def add(self, trials: Trials, is_offered: Bools | bool = True) -> None:
        """Offer the sample those of a chunk's trials that `is_offered` marks, or all of them."""
        if not len(trials):
            return
        ends = trials.take(np.array([0, -1]))
        identity = ends.score.view(np.int64) ^ (ends.probe << 20) ^ ends.reference ^ np.array([0, len(trials) << 40])
        self._keep(trials, _hashes_of_places()[: len(trials)] ^ scramble(identity).sum().astype(np.uint32), is_offered)

    def _keep(self, trials: Trials, hashes: Ints, is_offered: Bools | bool = True) -> None:
        """Keep the offered trials whose hashes are below the limit. If they are then too many, halve the limit."""
        rows = np.flatnonzero((hashes < 1 << (_HASH_BITS - self._halvings)) & is_offered)
        # The ids of the samples would hold on to the whole batch.
        self._kept.append((replace(trials, samples=None).take(rows), hashes[rows]))
        self._rows += len(rows)
        if self._rows > self._size:
            self._resample(self._halvings + 1, self._kept)

    def merge(self, other: Self) -> None:
        self._resample(max(self._halvings, other._halvings), self._kept + other._kept)

    @property
    def trials_offered(self) -> int:
        """An estimate of how many trials the sample was drawn from."""
        return self._rows << self._halvings

    def scores(self, pool: TargetPool | None = None) -> Floats:
        """Return the sampled scores in ascending order, without those of failed comparisons.

        Given a `pool`, return only the scores of its trials, with minus infinity for any failure that it includes.
        """
        parts: list[Floats] = [np.empty(0)]
        for trials, _ in self._kept:
            if pool is None:
                parts.append(trials.score[~np.isnan(trials.score)])
            else:
                parts.append(pool.scores(trials))
        return np.sort(np.concatenate(parts))

    def _resample(self, halvings: int, batches: list[tuple[Trials, Ints]]) -> None:
        """Start again with a new limit, and offer these batches."""
        self._halvings = halvings
        self._rows = 0
        self._kept = []
        for trials, hashes in batches:
            self._keep(trials, hashes)


class PilotTally(TallyPart):
    """A tally that samples the mated trials and the non-mated ones separately."""

    def __init__(self, pool: TargetPool, rows: int) -> None:
        self._pool = pool
        self._mated = _Reservoir(rows)
        self._non_mated = _Reservoir(rows)
        self._deciles: list[Floats] = []
        """The lowest and the highest decile of the non-mated scores of each chunk."""

    def add(self, chunk: Chunk) -> None:
        self._mated.add(chunk.mated)
        self._non_mated.add(chunk.rows, chunk.is_non_mated)
        self._non_mated.add(chunk.failed, chunk.failed.kind == NON_MATED)
        spread = slice(None, None, max(1, len(chunk.rows) // (16 * _FEWEST_FOR_DECILES)))
        scores = np.sort(chunk.rows.score[spread][chunk.is_non_mated[spread]])
        if len(scores) >= _FEWEST_FOR_DECILES:
            self._deciles.append(scores[[len(scores) // 10, 9 * len(scores) // 10]])

    def merge(self, other: Self) -> None:
        self._mated.merge(other._mated)
        self._non_mated.merge(other._non_mated)
        self._deciles += other._deciles

    def sample(self, fair: bool) -> PilotSample:
        """Return what was sampled. `fair` says whether the tally was given all the trials."""
        non_mated = self._non_mated.scores()
        pool_scores = non_mated
        # The pool differs from the scored non-mated trials if it leaves some of them out, or includes failures.
        if self._pool.restricted or self._pool.count_failures:
            pool_scores = self._non_mated.scores(self._pool)
        trials = self._mated.trials_offered + self._non_mated.trials_offered
        mated_share = self._mated.trials_offered / max(1, trials)
        mated = self._mated.scores()
        lower, upper = np.reshape(self._deciles, (-1, 2)).T
        return PilotSample(
            mated[np.isfinite(mated)],
            non_mated[np.isfinite(non_mated)],
            pool_scores,
            mated_share,
            fair,
            in_order_of_score=bool(lower.max(initial=-np.inf) > upper.min(initial=np.inf)),
        )
