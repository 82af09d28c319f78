"""Histograms and sums of scores by group, for the sweep (7.4.4) and for score differentials (6.9)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import chunks
from evenmatch.tally.bins import Bins, quantile_edges
from evenmatch.tally.counters import Amounts, accumulate, lookup
from evenmatch.tally.pairs import PartnerSums
from evenmatch.tally.profiles import FOLDS, Profiles

_LARGEST_SUMMED = 1e70
"""A regression takes fourth powers."""
_COARSE_BINS = 64
_FINE_BINS = 8192
_MAX_CELLS = 1 << 22
"""Bins times kinds of pair. With very many groups the histograms start coarser, and are refined where it matters."""


@dataclass(frozen=True)
class Scale:
    """How the scores of one class, mated or non-mated, are binned."""

    bins: Bins
    floors: Floats
    """Each bin's lower edge. The first has none, and takes its upper one."""
    coarse_edges: Floats
    coarse: Ints
    """Each bin's coarse bin."""
    centre: float
    """Taken off the scores before they are summed, to keep the sums precise."""

    @classmethod
    def of(cls, edges: Floats, coarse_edges: Floats, centre: float) -> "Scale":
        edges = np.unique(np.concatenate((edges, coarse_edges, [centre])))
        coarse = np.concatenate(([0], np.searchsorted(coarse_edges, edges, side="right")))
        return cls(Bins(edges), np.concatenate((edges[:1], edges)), coarse_edges, coarse, centre)

    @classmethod
    def for_sample(cls, ordered: Floats, grid: Floats, packs: Sequence[Profiles], fine: bool) -> "Scale":
        """The grid's thresholds are edges, so counts at them are exact."""
        if not fine or not len(ordered):
            return cls.of(grid, np.empty(0), 0.0)
        count = min(_FINE_BINS, max(256, _MAX_CELLS // sum(pack.kinship.count for pack in packs)))
        edges = np.concatenate((grid, quantile_edges(ordered, count)))
        return cls.of(edges, quantile_edges(ordered, _COARSE_BINS), float(ordered[len(ordered) // 2]))

    def refined(self, edges: Floats) -> "Scale":
        return Scale.of(np.concatenate((self.bins.edges, edges)), self.coarse_edges, self.centre)


@dataclass
class Histograms:
    """The scores of one class, by kind of pair (a mated trial's kind is its subject's profile)."""

    counts: Ints
    excess: Floats
    """The sum of the scores above their bin's lower edge."""
    squares: Floats
    """The sum of the squares of the centred scores."""
    folds: Ints
    """Counts by kind, fold and coarse bin. A non-mated trial is in the folds of both of its subjects."""

    @classmethod
    def empty(cls, kinds: int, scale: Scale, fine: bool) -> "Histograms":
        shape, kept = (kinds, scale.bins.count), kinds if fine else 0
        folds = np.zeros((kept, FOLDS, len(scale.coarse_edges) + 1), np.int64)
        return cls(np.zeros(shape, np.int64), np.zeros((kept, shape[1])), np.zeros(kept), folds)

    def arrays(self) -> tuple[Amounts, ...]:
        return self.counts, self.excess, self.squares, self.folds


class ClassTally:
    """All that is kept of the mated scores, or of the non-mated ones."""

    def __init__(self, packs: Sequence[Profiles], scale: Scale, mated: bool, fine: bool) -> None:
        self._packs, self.scale, self.mated, self._fine = packs, scale, mated, fine
        self._histograms = [
            Histograms.empty(pack.count if mated else pack.kinship.count, scale, fine) for pack in packs
        ]
        subjects = len(packs[0].codes)
        self.subject_sums = np.zeros(subjects if mated and fine else 0)
        self.partner_sums = PartnerSums(packs if fine and not mated else [], np.float64)
        self.lowest, self.highest = np.inf, -np.inf
        self._folds = [pack.folds * (len(scale.coarse_edges) + 1) for pack in packs if fine]

    def add(self, probe: Ints, reference: Ints, score: Floats) -> None:
        if not len(score):
            return
        scale, bins = self.scale, self.scale.bins.of(score)
        if self._fine:
            centred, excess, coarse = (
                score - scale.centre,
                score - lookup(scale.floors, bins),
                lookup(scale.coarse, bins),
            )
            self.lowest, self.highest = min(self.lowest, score.min()), max(self.highest, score.max())
            if self.mated:
                accumulate(self.subject_sums, probe, centred)
            else:
                self.partner_sums.add(probe, reference, centred)
            squares = np.square(centred)
        for index, (pack, kept) in enumerate(zip(self._packs, self._histograms, strict=True)):
            kinds = lookup(pack.codes, probe)
            if not self.mated:
                kinds *= pack.count
                kinds += lookup(pack.codes, reference)
                kinds = lookup(pack.kinship.of_pair, kinds)
            keys = kinds * scale.bins.count
            keys += bins
            accumulate(kept.counts.ravel(), keys)
            if self._fine:
                accumulate(kept.excess.ravel(), keys, excess)
                accumulate(kept.squares, kinds, squares)
                kinds *= kept.folds[0].size
                kinds += coarse
                for subjects in (probe,) if self.mated else (probe, reference):
                    keys = lookup(self._folds[index], subjects)
                    keys += kinds
                    accumulate(kept.folds.ravel(), keys)

    def merge(self, other: Self) -> None:
        for own, theirs in zip(self._histograms, other._histograms, strict=True):
            for total, more in zip(own.arrays(), theirs.arrays(), strict=True):
                total += more
        self.subject_sums += other.subject_sums
        self.partner_sums.merge(other.partner_sums)
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)

    @property
    def summable(self) -> bool:
        """False if the scores are so large, or so close together, that floats cannot hold their sums of squares."""
        low, high = float(self.lowest), float(self.highest)
        return max(-low, high) < _LARGEST_SUMMED and not 0 < high - low < 1 / _LARGEST_SUMMED

    def of(self, variable: str | None, group: int = 0) -> Histograms:
        """The sums over one group's trials, or over all of them."""
        kept, kinds = self._kinds(variable, group)
        return Histograms(*(array[kinds].sum(axis=0) for array in kept.arrays()))

    def counts(self, variable: str | None, group: int = 0) -> Ints:
        kept, kinds = self._kinds(variable, group)
        return np.asarray(kept.counts[kinds].sum(axis=0))

    def reaching(self, thresholds: Floats, variable: str | None, group: int = 0) -> Ints:
        """How many of a group's scores reach each of some edges."""
        from_top = np.cumsum(self.counts(variable, group)[::-1])[::-1]
        return from_top[np.searchsorted(self.scale.bins.edges, thresholds) + 1]

    def _kinds(self, variable: str | None, group: int) -> tuple[Histograms, Bools | slice]:
        index = next(i for i, pack in enumerate(self._packs) if variable is None or variable in pack.groups)
        pack = self._packs[index]
        kinds = slice(None) if variable is None else (pack if self.mated else pack.kinship).groups[variable] == group
        return self._histograms[index], kinds


class ScoreTally:
    """With `fine`, enough for score differentials. Without, only the sweep's counts."""

    def __init__(self, packs: Sequence[Profiles], mated: Scale, non_mated: Scale, fine: bool) -> None:
        self.mated = ClassTally(packs, mated, mated=True, fine=fine)
        self.non_mated = ClassTally(packs, non_mated, mated=False, fine=fine)

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, batch: Trials | Block) -> None:
        for trials in chunks(batch):
            scored = ~np.isnan(trials.score)
            mated, non_mated = np.flatnonzero(trials.mated & scored), scored > trials.mated
            for kept, rows in ((self.mated, mated), (self.non_mated, non_mated)):
                kept.add(trials.probe[rows], trials.reference[rows], trials.score[rows])

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Self) -> None:
        self.mated.merge(other.mated)
        self.non_mated.merge(other.non_mated)
