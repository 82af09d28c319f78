"""A scan of subgroups for an excess of errors, tested by shuffling attributes among people.

A subgroup with x of the t errors, where e are expected, scores the log likelihood ratio of a Poisson scan::

    L = x ln(x/e) + (t - x) ln((t - x)/(t - e)) if x > e, else 0

For single-subject trials, people are weighted so that one person's run of errors counts for little::

    rho = min(1, (D - 1)/(M2/N - 1));  k_i = 1/(1 + (M_i - 1) rho)
    t = sum k_i X_i;  x = the same inside;  e = t (sum inside k_i M_i)/(sum k_i M_i)

For pairs, t counts the pairs of people with an error and x those with both inside. With m_i = M_i / sum M::

    e = t ((sum inside m_i)^2 - sum inside m_i^2)/(1 - sum m_i^2)

Whole rows of attributes are shuffled B times among people with about as many trials, and everything is searched
again: p = (1 + the number of shuffles whose largest L reaches the subgroup's)/(B + 1). Where pairs were chosen by some
attributes, people change places only within their values, and e is scaled to what separate shuffles give on average.
The weights, the treatment of pairs and the detection of such attributes are our own, and have not been published.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.rates import Rate
from evenmatch.stats.subgroups.candidates import Attribute, Candidates, combined

SHUFFLES = 999
_CELLS_AT_ONCE = 2_000_000
_PAIRS_BY_CANDIDATES = 80_000_000
_FEWEST_PAIRS, _MOST_PAIRS = 4_000, 20_000
_PAIRING_SAMPLE, _PAIRING_SHUFFLES, _PAIRING_Z, _PAIRING_GAP = 50_000, 30, 4.0, 0.002


class Pairs(NamedTuple):
    """Pairs of people, each by their position among those searched."""

    first: Ints
    second: Ints

    def sample(self, most: int, generator: np.random.Generator) -> "Pairs":
        if len(self.first) <= most:
            return self
        rows = generator.choice(len(self.first), most, replace=False)
        return Pairs(self.first[rows], self.second[rows])


def likelihood_ratio(inside: Floats, expected: Floats, total: float) -> Floats:
    """L, from x, e and t.

    >>> round(float(likelihood_ratio(np.array(6.0), np.array(2.1), 7.0)), 4)
    4.7097
    """
    ratio = rel_entr(inside, expected) + rel_entr(np.maximum(total - inside, 0), np.maximum(total - expected, 0))
    return np.where((inside > expected * (1 + 1e-9)) & (expected > 0), ratio, 0.0)


@dataclass(frozen=True)
class SubjectErrors:
    """Single-subject trials, each person's times k_i."""

    trials: Floats
    errors: Floats

    @classmethod
    def of(cls, trials: Ints, errors: Ints) -> "SubjectErrors":
        load = float(np.square(trials, dtype=np.float64).sum() / trials.sum())
        rho = min(1.0, (Rate.from_subjects(trials, errors).design_effect - 1) / (load - 1)) if load > 1 else 0.0
        weights = 1 / (1 + (trials - 1) * rho)
        return cls(weights * trials, weights * errors)

    @property
    def total(self) -> float:
        return float(self.errors.sum())

    def among(self, people: Bools) -> "SubjectErrors":
        return SubjectErrors(self.trials * people, self.errors * people)

    def counts(self, candidates: Candidates, profiles: Ints) -> tuple[Floats, Floats]:
        """x and e, by candidate and dealing."""
        expected = self.trials * (self.total / self.trials.sum())
        return candidates.sums(profiles, self.errors), candidates.sums(profiles, expected)


@dataclass(frozen=True)
class PairErrors:
    """Non-mated trials: each person's number of them, and the distinct pairs with an error."""

    trials: Floats
    pairs: Pairs

    @classmethod
    def of(cls, trials: Ints, pairs: Pairs, candidates: int, generator: np.random.Generator) -> "PairErrors":
        """Past some thousands of pairs a sample of them stands in, which costs power and leaves the test exact."""
        keys = np.unique(np.minimum(*pairs).astype(np.int64) * len(trials) + np.maximum(*pairs))
        most = min(_MOST_PAIRS, max(_FEWEST_PAIRS, _PAIRS_BY_CANDIDATES // candidates))
        return cls(trials.astype(np.float64), Pairs(*np.divmod(keys, len(trials))).sample(most, generator))

    @property
    def total(self) -> float:
        return float(len(self.pairs.first))

    def among(self, people: Bools) -> "PairErrors":
        kept = people[self.pairs.first] & people[self.pairs.second]
        return PairErrors(self.trials * people, Pairs(self.pairs.first[kept], self.pairs.second[kept]))

    def counts(self, candidates: Candidates, profiles: Ints) -> tuple[Floats, Floats]:
        """x and e, by candidate and dealing."""
        first, second = self.pairs
        inside = np.column_stack([candidates.pairs_inside(dealt[first], dealt[second]) for dealt in profiles])
        shares = self.trials / self.trials.sum()
        both = candidates.sums(profiles, shares) ** 2 - candidates.sums(profiles, shares**2)
        return inside.astype(np.float64), self.total * both / (1 - shares @ shares)


class Shuffler:
    """Deals people's values out again within deciles of their trials, and within the values of some attributes."""

    def __init__(self, trials: Ints, fixed: Sequence[Attribute], generator: np.random.Generator) -> None:
        deciles = np.searchsorted(np.quantile(trials, np.arange(1, 10) / 10), trials)
        blocks = combined([deciles, *(attribute.codes for attribute in fixed)])[1]
        self._order = np.argsort(blocks, kind="stable")
        self._place = np.argsort(self._order)
        self._ends = np.cumsum(np.bincount(blocks))[:-1]
        self._generator = generator
        self.restricted = bool(fixed)

    def deal(self, values: Ints, times: int) -> Ints:
        """A row for each shuffle."""
        dealt = np.tile(values[self._order], (times, 1))
        for block in np.split(dealt, self._ends, axis=1):
            self._generator.permuted(block, axis=1, out=block)
        return dealt.take(self._place, axis=1)


def pairing_attributes(
    attributes: Sequence[Attribute], pairs: Pairs, weights: Ints, generator: np.random.Generator
) -> list[Attribute]:
    """The attributes that non-mated pairs were chosen by, such as sex where impostors are of the same sex.

    The statistic is the share of trials between like people, less the share that pairing at random would give. It
    must lie over 4 standard deviations from what shuffles give. The furthest attribute is taken first, and the rest
    are tested again within its values, so that one which merely goes with it can still be searched. `weights` holds
    each pair's trials.
    """
    if len(weights) > _PAIRING_SAMPLE:
        rows = generator.choice(len(weights), _PAIRING_SAMPLE, replace=False)
        pairs, weights = Pairs(pairs.first[rows], pairs.second[rows]), weights[rows]
    people, ends = np.unique(np.concatenate(pairs), return_inverse=True)
    (first, second), shares = ends.reshape(2, -1), weights / weights.sum()
    loads = np.bincount(ends, np.tile(shares / 2, 2))

    def excess(codes: Ints) -> float:
        return float(shares @ (codes[first] == codes[second]) - np.square(np.bincount(codes, loads)).sum())

    chosen, left = list[Attribute](), list(attributes)
    while left and len(people):
        shuffler = Shuffler(np.ones(len(people), np.intp), [attribute.take(people) for attribute in chosen], generator)
        orders = [people, *shuffler.deal(people, _PAIRING_SHUFFLES)]
        found = np.array([[excess(attribute.codes[order]) for attribute in left] for order in orders])
        gaps = np.abs(found[0] - found[1:].mean(axis=0)) / (_PAIRING_Z * found[1:].std(axis=0, ddof=1) + _PAIRING_GAP)
        if gaps.max() <= 1:
            break
        chosen.append(left.pop(int(gaps.argmax())))
    return chosen


class Scan:
    """Every candidate's L, and the largest L of each shuffle."""

    def __init__(
        self, candidates: Candidates, errors: SubjectErrors | PairErrors, shuffler: Shuffler, shuffles: int = SHUFFLES
    ) -> None:
        self._candidates, self._errors, self._shuffler = candidates, errors, shuffler
        self._scale: Floats = np.ones((len(candidates), 1))
        if shuffler.restricted:
            # One more error on each side keeps the scale of a small subgroup near 1.
            sums = np.ones((2, len(candidates), 1))
            for counts in self._shuffled(1 + shuffles // 5):
                sums += np.sum(counts, axis=2, keepdims=True)
            self._scale = sums[0] / sums[1]
        self.scores = self._scores(errors)
        self.maxima = np.concatenate(
            [
                likelihood_ratio(inside, expected * self._scale, errors.total).max(axis=0)
                for inside, expected in self._shuffled(shuffles)
            ]
        )

    def _shuffled(self, times: int) -> Iterator[tuple[Floats, Floats]]:
        candidates = self._candidates
        step = max(1, _CELLS_AT_ONCE // max(len(candidates.profiles), *candidates.from_cells.shape))
        for start in range(0, times, step):
            yield self._errors.counts(candidates, self._shuffler.deal(candidates.profiles, min(step, times - start)))

    def _scores(self, errors: SubjectErrors | PairErrors) -> Floats:
        inside, expected = errors.counts(self._candidates, self._candidates.profiles[None])
        return likelihood_ratio(inside, expected * self._scale, errors.total)[:, 0]

    def p_value(self, index: int) -> float:
        return (1 + int((self.maxima >= self.scores[index] - 1e-9).sum())) / (1 + len(self.maxima))

    def leaders(self, most: int) -> list[int]:
        """The highest scores, without a candidate that is mostly the same people as a higher one (Jaccard over 1/2)."""
        candidates, scores, found = self._candidates, self.scores.round(9), list[int]()
        profiles = candidates.profiles[None]
        sizes = candidates.sums(profiles, np.ones(profiles.size))[:, 0]
        while len(found) < most and scores.max() > 0:
            found.append(best := int(scores.argmax()))
            shared = candidates.sums(profiles, candidates.inside(best).astype(np.float64))[:, 0]
            scores[2 * shared > sizes + sizes[best] - shared] = 0
        return found

    def best_among(self, people: Bools) -> int | None:
        """The candidate that a search of only these people picks."""
        errors = self._errors.among(people)
        if not errors.total:
            return None
        scores = self._scores(errors).round(9)
        return int(scores.argmax()) if scores.max() > 0 else None
