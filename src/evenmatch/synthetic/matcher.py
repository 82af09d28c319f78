"""A 1:1 matcher whose scores follow a probit model with random effects of people and of pairs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.synthetic.people import Effects, People, normals, stream
from evenmatch.synthetic.truth import Fact, averages, coefficients, quotients, solve

UNLIKE = 0.3
"""How far a non-mated score falls for each crossed variable on which the two people differ."""
SAME_CELL = 0.5
"""The share of non-mated references that are drawn from the probe's cell, and not from everyone."""


class Partners:
    """Draws the references of non-mated trials."""

    def __init__(self, cells: Ints) -> None:
        self._order = np.argsort(cells, kind="stable").astype(np.int32)
        self._place = np.argsort(self._order).astype(np.int32)
        sizes = np.bincount(cells).astype(np.int32)
        self._size, self._start = sizes[cells], (np.cumsum(sizes, dtype=np.int32) - sizes)[cells]

    def draw(self, probe: Ints, random: np.random.Generator) -> Ints:
        alike = random.random(len(probe), dtype=np.float32) < SAME_CELL
        everyone = len(self._order)
        others = everyone - 1 + alike * (self._size[probe] - everyone)
        place = alike * self._start[probe] + (random.random(len(probe)) * others).astype(np.int32)
        place += place >= self._place[probe]
        return np.asarray(self._order[place], dtype=np.intp)


def pair_weights(people: People) -> Floats:
    """By the cells of probe and reference, the chance that `Partners` gives a probe one particular person."""
    return (1 - SAME_CELL) / (len(people) - 1) + np.diag(SAME_CELL / (people.cell_sizes - 1))


def cell_counts(people: People, codes: Ints, groups: int, weights: Floats | None = None) -> Floats:
    """People by group and cell."""
    cells = len(people.cells.labels)
    counts = np.bincount(codes * cells + people.cells.codes, weights, groups * cells)
    return counts.reshape(groups, cells).astype(float)


def sum_over_pairs(probes: Floats, references: Floats, values: Floats) -> Floats:
    """A value summed over each group's ordered pairs of two people. `references` are among `probes`."""
    return np.asarray(((probes @ values) * references).sum(axis=1) - references @ np.diag(values))


@dataclass(frozen=True)
class Matcher:
    """Scores have unit variance about a mean that the planted effects set."""

    people: People
    fmr: float
    """The overall rate at `threshold`."""
    fnmr: float
    """The rate at `threshold` of a person on whom no effect bears."""
    mated_effects: Effects
    non_mated_effects: Effects
    """On groups of the crossed variables only. A pair has the mean of its two people's."""
    subject_share: float
    non_mated_share: float
    pair_share: float
    seed: int
    system: int = 0

    @cached_property
    def non_mated_means(self) -> Floats:
        """By the cells of the two people."""
        own = self.people.by_cell(self.people.shift(self.non_mated_effects))
        means = np.add.outer(own, own) / 2
        for name in self.people.crossed:
            codes = self.people.by_cell(self.people.groups[name].codes)
            means -= UNLIKE * np.not_equal.outer(codes, codes)
        return np.asarray(means)

    @cached_property
    def threshold(self) -> float:
        sizes, weights = self.people.cell_sizes[None].astype(float), pair_weights(self.people)

        def fmr(threshold: float) -> float:
            errors = sum_over_pairs(sizes, sizes, weights * ndtr(self.non_mated_means - threshold))
            return float(errors[0]) / len(self.people)

        return solve(fmr, self.fmr, -20, 20)

    @cached_property
    def mated_means(self) -> Floats:
        return self.threshold - float(ndtri(self.fnmr)) + self.people.shift(self.mated_effects)

    @cached_property
    def _own(self) -> tuple[Floats, Floats]:
        """Each person's mean mated score, and their part of a non-mated one."""
        mated, non_mated = (
            math.sqrt(share) * normals(self.seed, self.system, len(self.people), purpose)
            for share, purpose in ((self.subject_share, "mated"), (self.non_mated_share, "non-mated"))
        )
        return self.mated_means + mated, non_mated

    def scores(self, probe: Ints, reference: Ints, batch: int) -> Floats:
        mated_own, non_mated_own = self._own
        noise = normals(self.seed, self.system, len(probe), "noise", batch)
        cells, means = self.people.cells.codes, self.non_mated_means.astype(np.float32)
        score = means.ravel()[cells[probe] * len(means) + cells[reference]]
        score += non_mated_own[probe] + non_mated_own[reference]
        score += math.sqrt(self.pair_share) * self._pair_effects(probe, reference)
        score += math.sqrt(1 - 2 * self.non_mated_share - self.pair_share) * noise
        mated = np.flatnonzero(probe == reference)
        score[mated] = mated_own[probe[mated]] + math.sqrt(1 - self.subject_share) * noise[mated]
        return np.asarray(score)

    @cached_property
    def _tokens(self) -> Ints:
        return stream(self.seed, "pairs").integers(0, 2**32, len(self.people), dtype=np.uint32) | 1

    def _pair_effects(self, probe: Ints, reference: Ints) -> Floats:
        """A normal deviate for each unordered pair, from a hash, since there are too many pairs to keep."""
        return _normal_quantiles()[(self._tokens[probe] * self._tokens[reference] >> 16).astype(np.intp)]

    def truth(self, thresholds: Floats | None = None) -> Iterator[Fact]:
        """The rates when probes are drawn evenly. `thresholds` holds each person's, as the reference."""
        people = self.people
        thresholds = np.full(len(people), self.threshold) if thresholds is None else thresholds
        yield from averages(people, "fnmr", "rate", ndtr(thresholds - self.mated_means))
        yield from averages(people, "mated_score", "mean", self.mated_means)
        yield from coefficients("mated_score", self.mated_effects)
        weights = pair_weights(people)
        for variable, groups in people.groupings():
            probes = cell_counts(people, groups.codes, len(groups.labels))
            errors = np.zeros(len(groups.labels))
            for threshold in np.unique(thresholds):
                references = cell_counts(people, groups.codes, len(groups.labels), thresholds == threshold)
                errors += sum_over_pairs(probes, references, weights * ndtr(self.non_mated_means - threshold))
            trials = sum_over_pairs(probes, probes, weights)
            scores = sum_over_pairs(probes, probes, weights * self.non_mated_means)
            yield from quotients(variable, groups.labels, "fmr", "rate", errors, trials)
            yield from quotients(variable, groups.labels, "non_mated_score", "mean", scores, trials)


@cache
def _normal_quantiles() -> Floats:
    return np.asarray(ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)), dtype=np.float32)
