"""A synthetic 1:1 matcher, and the exact error rates that it has.

Its scores are normal with unit variance. Part of that variance belongs to each person, and part to each pair of people,
so that trials which share people are correlated, as real ones are. With s the `subject_share`, n the `non_mated_share`,
p the `pair_share`, and u, v, w and e standard normal numbers:

    mated     = mean(person) + sqrt(s) u(person) + sqrt(1 - s) e
    non-mated = mean(cells) + sqrt(n) (v(probe) + v(reference)) + sqrt(p) w(pair) + sqrt(1 - 2n - p) e

A *cell* is a combination of the groups of the *crossed* variables, such as sex and region. The mean non-mated score
depends only on the cells of the two people. A *planted effect* shifts the mean score for some demographics. People and
cells are numbered from 0.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.synthetic.people import PlantedEffects, SyntheticPeople, random_stream, system_normals
from evenmatch.synthetic.truth import TrueValue, solve, true_averages, true_coefficients, true_quotients

FALL_FOR_EACH_DIFFERENCE = 0.3
"""How far the mean non-mated score falls for each crossed variable on which the two people differ."""
SAME_CELL_SHARE = 0.5
"""The share of non-mated references that are drawn from the probe's cell, and not from everyone."""
_PAIR_HASH_BITS = 16


class PartnerDraw:
    """Draws a reference for each non-mated probe: half of the time from the probe's cell, and else from everyone."""

    def __init__(self, cells: Ints) -> None:
        """`cells` holds each person's cell. People are lined up cell by cell, and drawn by their place in the line."""
        self._line = np.argsort(cells, kind="stable").astype(np.int32)
        self._place_in_line = np.argsort(self._line).astype(np.int32)
        sizes = np.bincount(cells).astype(np.int32)
        starts = np.cumsum(sizes, dtype=np.int32) - sizes
        self._size_of_cell = sizes[cells]
        self._start_of_cell = starts[cells]

    def draw(self, probe: Ints, random: np.random.Generator) -> Ints:
        """Return a reference for each probe, who is never the probe's own person."""
        same_cell = random.random(len(probe), dtype=np.float32) < SAME_CELL_SHARE
        first_place = np.where(same_cell, self._start_of_cell[probe], 0)
        choices = np.where(same_cell, self._size_of_cell[probe], len(self._line)) - 1
        place = first_place + (random.random(len(probe)) * choices).astype(np.int32)
        # The probe is not among the choices, so places from theirs onwards move up by one.
        place[place >= self._place_in_line[probe]] += 1
        return np.asarray(self._line[place], dtype=np.intp)


def pair_chances(people: SyntheticPeople) -> Floats:
    """Return the chance that `PartnerDraw` gives a probe one particular other person, as a matrix of cell by cell."""
    from_everyone = (1 - SAME_CELL_SHARE) / (len(people) - 1)
    from_same_cell = np.diag(SAME_CELL_SHARE / (people.cell_sizes - 1))
    return from_everyone + from_same_cell


def people_by_group_and_cell(
    people: SyntheticPeople, codes: Ints, group_count: int, weights: Floats | None = None
) -> Floats:
    """Return the number of people in each group (rows) and cell (columns).

    `codes` holds each person's group, from 0 to `group_count - 1`. With `weights`, each person counts as their weight.
    """
    cell_count = len(people.cells.labels)
    counts = np.bincount(codes * cell_count + people.cells.codes, weights, group_count * cell_count)
    return counts.reshape(group_count, cell_count).astype(float)


def sum_over_pairs(probes: Floats, references: Floats, values: Floats) -> Floats:
    """Return, for each group, the sum of a value over its ordered pairs of two different people.

    `probes` and `references` count people, with the shape (groups, cells), and every reference must be among the
    probes. `values[i, j]` is the value of a pair whose probe is in cell i and whose reference is in cell j.
    """
    over_all_pairs = ((probes @ values) * references).sum(axis=1)
    with_themselves = references @ np.diag(values)
    return np.asarray(over_all_pairs - with_themselves)


@dataclass(frozen=True)
class Matcher:
    """A matcher with given error rates and planted effects, which are in standard deviations of the score."""

    people: SyntheticPeople
    fmr: float
    """The overall false match rate at `threshold`."""
    fnmr: float
    """The false non-match rate, at `threshold`, of people whose planted effects add up to 0."""
    mated_effects: PlantedEffects
    non_mated_effects: PlantedEffects
    """The effects on the non-mated score, for groups of the crossed variables only. A pair gets its people's mean."""
    subject_share: float
    """The share of a mated score's variance that is due to the person."""
    non_mated_share: float
    """The share of a non-mated score's variance that is due to each of its two people."""
    pair_share: float
    """The share of a non-mated score's variance that is due to the pair."""
    seed: int
    system: int = 0
    """The system's position in the study, which picks its random numbers."""

    @cached_property
    def non_mated_means(self) -> Floats:
        """The mean non-mated score, by the cells of the two people."""
        effect_of_cell = self.people.by_cell(self.people.total_effect(self.non_mated_effects))
        means = np.add.outer(effect_of_cell, effect_of_cell) / 2
        for name in self.people.crossed:
            group_of_cell = self.people.by_cell(self.people.groups[name].codes)
            means[np.not_equal.outer(group_of_cell, group_of_cell)] -= FALL_FOR_EACH_DIFFERENCE
        return np.asarray(means)

    @cached_property
    def threshold(self) -> float:
        """The threshold at which the overall false match rate is exactly `fmr`."""
        everyone = self.people.cell_sizes[None].astype(float)  # People by group and cell, with a single group.
        chances = pair_chances(self.people)

        def fmr_at(threshold: float) -> float:
            errors = sum_over_pairs(everyone, everyone, chances * ndtr(self.non_mated_means - threshold))
            return float(errors[0]) / len(self.people)

        return solve(fmr_at, target=self.fmr, low=-20, high=20)

    @cached_property
    def mated_means(self) -> Floats:
        """For each person, the mean mated score of people with the same demographics."""
        return self.threshold - float(ndtri(self.fnmr)) + self.people.total_effect(self.mated_effects)

    @cached_property
    def _personal_mated_means(self) -> Floats:
        """Each person's own mean mated score, which includes their random effect."""
        normals = system_normals(self.seed, self.system, len(self.people), "mated")
        return self.mated_means + math.sqrt(self.subject_share) * normals

    @cached_property
    def _personal_non_mated_effects(self) -> Floats:
        """What each person adds to every non-mated score that they take part in."""
        normals = system_normals(self.seed, self.system, len(self.people), "non-mated")
        return math.sqrt(self.non_mated_share) * normals

    def scores(self, probe: Ints, reference: Ints, batch: int) -> Floats:
        """Return a score for each trial, given the numbers of its two people. A trial is mated if they are the same.

        `batch` selects the stream of random noise, so that different batches of trials get different noise.
        """
        noise = system_normals(self.seed, self.system, len(probe), "noise", batch)
        cells = self.people.cells.codes
        means = self.non_mated_means.astype(np.float32)

        # Every trial is scored as non-mated first, since nearly all are.
        score = means.ravel()[cells[probe] * len(means) + cells[reference]]
        score += self._personal_non_mated_effects[probe] + self._personal_non_mated_effects[reference]
        score += math.sqrt(self.pair_share) * self._pair_effects(probe, reference)
        score += math.sqrt(1 - 2 * self.non_mated_share - self.pair_share) * noise

        mated = np.flatnonzero(probe == reference)
        score[mated] = self._personal_mated_means[probe[mated]] + math.sqrt(1 - self.subject_share) * noise[mated]
        return np.asarray(score)

    @cached_property
    def _tokens(self) -> Ints:
        """A random odd 32-bit number for each person. The product of two, modulo 2^32, is a hash of the pair."""
        return random_stream(self.seed, "pairs").integers(0, 2**32, len(self.people), dtype=np.uint32) | 1

    def _pair_effects(self, probe: Ints, reference: Ints) -> Floats:
        """Return a standard normal number for each pair of people, which is the same whenever they meet.

        There are too many pairs to keep a number for each, so the top bits of their tokens' product pick a quantile.
        """
        pair_hash = (self._tokens[probe] * self._tokens[reference]) >> (32 - _PAIR_HASH_BITS)
        return _normal_quantiles()[pair_hash.astype(np.intp)]

    def truth(self, thresholds: Floats | None = None) -> Iterator[TrueValue]:
        """Yield the true rates and mean scores of every group, when everyone is a probe equally often.

        `thresholds` holds the threshold that applies where each person is the reference. By default it is `threshold`.
        """
        people = self.people
        if thresholds is None:
            thresholds = np.full(len(people), self.threshold)
        yield from true_averages(people, "fnmr", "rate", ndtr(thresholds - self.mated_means))
        yield from true_averages(people, "mated_score", "mean", self.mated_means)
        yield from true_coefficients("mated_score", self.mated_effects)

        chances = pair_chances(people)
        for variable, groups in people.groupings():
            probes = people_by_group_and_cell(people, groups.codes, len(groups.labels))
            errors = np.zeros(len(groups.labels))
            for threshold in np.unique(thresholds):
                has_threshold = thresholds == threshold
                references = people_by_group_and_cell(people, groups.codes, len(groups.labels), weights=has_threshold)
                errors += sum_over_pairs(probes, references, chances * ndtr(self.non_mated_means - threshold))
            trials = sum_over_pairs(probes, probes, chances)
            score_sums = sum_over_pairs(probes, probes, chances * self.non_mated_means)
            yield from true_quotients(variable, groups.labels, "fmr", "rate", sums=errors, weights=trials)
            yield from true_quotients(
                variable, groups.labels, "non_mated_score", "mean", sums=score_sums, weights=trials
            )


@cache
def _normal_quantiles() -> Floats:
    """Return an evenly spaced quantile of the standard normal distribution for each value of a pair's hash."""
    count = 1 << _PAIR_HASH_BITS
    return np.asarray(ndtri((np.arange(count) + 0.5) / count), dtype=np.float32)
