"""A scan of candidate subgroups for an excess of errors, tested by shuffling attributes among people.

A *candidate* is a subgroup such as "sex = F and age > 61", which is defined by some *attributes* of people. A person's
*profile* is their combination of values of all the attributes. `candidates.sums(shuffles, values)` adds up people's
values inside each candidate, under each shuffle of the profiles.

A subgroup with x of the t errors, where e are expected, scores the log likelihood ratio of a Poisson scan::

    L = x ln(x/e) + (t - x) ln((t - x)/(t - e)) if x > e, else 0

For single-subject trials, people are weighted so that one person's run of errors counts for little. Person i has M_i
of the N trials and X_i errors, and D is the design effect of the overall rate::

    rho = min(1, (D - 1)/(sum M_i^2 / N - 1));  k_i = 1/(1 + (M_i - 1) rho)
    t = sum k_i X_i;  x = the same inside;  e = t (sum inside k_i M_i)/(sum k_i M_i)

For non-mated trials, t counts the pairs of people with a false match, and x those pairs with both people inside the
subgroup. With m_i = M_i / sum M::

    e = t ((sum inside m_i)^2 - sum inside m_i^2)/(1 - sum m_i^2)

People's profiles are shuffled B times among people with about as many trials, and all the candidates are searched again
each time. The p-value is (1 + the number of shuffles whose largest L reaches the subgroup's L)/(B + 1).

A study may have chosen its non-mated pairs by some attributes, as when it pairs only people of the same sex. Those
attributes are then *fixed*: profiles are shuffled only among people with the same values of them. Each candidate's e is
also rescaled, so that it matches the candidate's mean x over a separate set of such shuffles. The weights, the
treatment of pairs and the detection of such attributes are our own, and unpublished.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.stats.rates import Rates
from evenmatch.stats.subgroups.candidates import Attribute, CandidateSubgroups, distinct_combinations

SHUFFLES = 999
_SCORE_DECIMALS = 9
_ROUNDING = 1e-9
"""Scores and counts that differ by no more than rounding are ties."""
_NUMBERS_AT_ONCE = 2_000_000
"""Shuffles are done in batches whose arrays hold about this many numbers."""

# To bound the time, the pairs with an error are sampled. The sample's size is `_PAIRS_TIMES_CANDIDATES` over the number
# of candidates, but from `_FEWEST_PAIRS` to `_MOST_PAIRS`.
_PAIRS_TIMES_CANDIDATES = 80_000_000
_FEWEST_PAIRS = 4_000
_MOST_PAIRS = 20_000

# The test of whether pairs were chosen by an attribute, which `pairing_attributes` describes.
_PAIRING_SAMPLE = 50_000
_PAIRING_SHUFFLES = 30
_PAIRING_STANDARD_DEVIATIONS = 4.0
_PAIRING_LEAST_EXCESS = 0.002


class SubjectPairs(NamedTuple):
    """Pairs of people, each by their position among those searched."""

    first: Ints
    second: Ints

    def take(self, rows: Ints | Bools) -> "SubjectPairs":
        """Return only these pairs."""
        return SubjectPairs(self.first[rows], self.second[rows])

    def sample(self, most: int, generator: np.random.Generator) -> "SubjectPairs":
        """Return a random sample of `most` pairs, or all of them if there are no more than that."""
        if len(self.first) <= most:
            return self
        return self.take(generator.choice(len(self.first), most, replace=False))


def likelihood_ratio(inside: Floats, expected: Floats, total: float) -> Floats:
    """Return the score L of subgroups that have `inside` of the `total` errors, where `expected` are expected.

    >>> round(float(likelihood_ratio(np.array(6.0), np.array(2.1), 7.0)), 4)
    4.7097
    """
    outside = np.maximum(total - inside, 0)
    expected_outside = np.maximum(total - expected, 0)
    log_ratio = rel_entr(inside, expected) + rel_entr(outside, expected_outside)
    has_excess = (inside > expected * (1 + _ROUNDING)) & (expected > 0)
    return np.where(has_excess, log_ratio, 0.0)


@dataclass(frozen=True)
class SubjectErrors:
    """Each person's single-subject trials and errors, both times that person's weight k_i."""

    trials: Floats
    errors: Floats

    @classmethod
    def of(cls, trials: Ints, errors: Ints) -> "SubjectErrors":
        """Return the counts weighted by k_i, which is 1 over the design effect of person i's own trials."""
        typical_trials = float(np.square(trials, dtype=np.float64).sum() / trials.sum())
        correlation = 0.0
        if typical_trials > 1:
            design_effect = float(Rates.from_subjects(trials, errors).design_effect)
            correlation = min(1.0, (design_effect - 1) / (typical_trials - 1))
        weights = 1 / (1 + (trials - 1) * correlation)
        return cls(weights * trials, weights * errors)

    @property
    def total(self) -> float:
        """t, the sum of everyone's weighted errors."""
        return float(self.errors.sum())

    def among(self, people: Bools) -> "SubjectErrors":
        """Return the counts of only these people, with 0 for everyone else."""
        return SubjectErrors(np.where(people, self.trials, 0.0), np.where(people, self.errors, 0.0))

    def observed_and_expected(self, candidates: CandidateSubgroups, shuffles: Ints) -> tuple[Floats, Floats]:
        """Return x and e by candidate and shuffle. `shuffles` has a row for each, with everyone's profile."""
        expected = self.trials * (self.total / self.trials.sum())
        return candidates.sums(shuffles, self.errors), candidates.sums(shuffles, expected)


@dataclass(frozen=True)
class PairErrors:
    """Non-mated trials: each person's number of them, and the distinct pairs of people with an error."""

    trials: Floats
    pairs: SubjectPairs

    @classmethod
    def of(cls, trials: Ints, pairs: SubjectPairs, candidates: int, generator: np.random.Generator) -> "PairErrors":
        """Return the errors to be searched, from each person's `trials` and the `pairs` with a false match.

        A pair may be listed several times and in either order, and counts once. If the pairs are too many for a search
        of this number of `candidates`, a random sample of them is kept. That costs power, but leaves the test exact.
        """
        people = len(trials)
        keys = np.minimum(pairs.first, pairs.second).astype(np.int64) * people + np.maximum(pairs.first, pairs.second)
        distinct_pairs = SubjectPairs(*np.divmod(distinct(keys), people))
        most = min(_MOST_PAIRS, max(_FEWEST_PAIRS, _PAIRS_TIMES_CANDIDATES // candidates))
        return cls(trials.astype(np.float64), distinct_pairs.sample(most, generator))

    @property
    def total(self) -> float:
        """t, the number of pairs with an error."""
        return float(len(self.pairs.first))

    def among(self, people: Bools) -> "PairErrors":
        """Return the trials of only these people, and the errors between two of them."""
        both_kept = people[self.pairs.first] & people[self.pairs.second]
        return PairErrors(np.where(people, self.trials, 0.0), self.pairs.take(both_kept))

    def observed_and_expected(self, candidates: CandidateSubgroups, shuffles: Ints) -> tuple[Floats, Floats]:
        """Return x and e by candidate and shuffle. `shuffles` has a row for each, with everyone's profile."""
        first, second = self.pairs
        inside = [candidates.pairs_inside(profiles[first], profiles[second]) for profiles in shuffles]
        shares = self.trials / self.trials.sum()
        # Draw two people, with chances in proportion to their trials. These are the chance that they are different
        # people, and the chance that they are different people who are both inside the candidate.
        chance_different = 1 - shares @ shares
        chance_different_inside = candidates.sums(shuffles, shares) ** 2 - candidates.sums(shuffles, shares**2)
        return np.column_stack(inside).astype(np.float64), self.total * chance_different_inside / chance_different


class Shuffler:
    """Shuffles values among people, within blocks.

    The people of a block are in the same decile of `trials`, and have the same value of each `fixed` attribute.

    Attributes:
        restricted: Whether any attribute is fixed.
    """

    def __init__(self, trials: Ints, fixed: Sequence[Attribute], generator: np.random.Generator) -> None:
        deciles = np.searchsorted(np.quantile(trials, np.arange(1, 10) / 10), trials)
        _, blocks = distinct_combinations([deciles, *(attribute.codes for attribute in fixed)])
        self._by_block = np.argsort(blocks, kind="stable")
        self._back_to_people = np.argsort(self._by_block)
        self._block_ends = np.cumsum(np.bincount(blocks))[:-1]
        self._generator = generator
        self.restricted = bool(fixed)

    def shuffle(self, values: Ints, times: int) -> Ints:
        """Return an array with `times` rows, each of which is a new shuffle of people's `values`."""
        shuffled = np.tile(values[self._by_block], (times, 1))
        for block in np.split(shuffled, self._block_ends, axis=1):
            self._generator.permuted(block, axis=1, out=block)
        return shuffled.take(self._back_to_people, axis=1)


def pairing_attributes(
    attributes: Sequence[Attribute], pairs: SubjectPairs, pair_trials: Ints, generator: np.random.Generator
) -> list[Attribute]:
    """Return the attributes that non-mated pairs were chosen by, such as sex where impostors are of the same sex.

    `pair_trials` holds each pair's number of trials. An attribute's statistic is the share of trials between two people
    with the same value of it, minus the share that pairing at random would give. The attribute is chosen if its
    statistic differs from the mean over shuffles of the people by more than 4 of their standard deviations plus 0.002.

    The attribute that differs most is chosen first. The rest are then tested again with the chosen ones fixed, so that
    an attribute which is merely correlated with a chosen one can still be searched.
    """
    if len(pair_trials) > _PAIRING_SAMPLE:
        rows = generator.choice(len(pair_trials), _PAIRING_SAMPLE, replace=False)
        pairs, pair_trials = pairs.take(rows), pair_trials[rows]
    people, positions = np.unique(np.concatenate(pairs), return_inverse=True)
    first, second = positions.reshape(2, -1)
    pair_shares = pair_trials / pair_trials.sum()
    person_shares = np.bincount(positions, np.tile(pair_shares / 2, 2))

    def excess_of_like_pairs(attribute: Attribute, order: Ints) -> float:
        """Return the attribute's statistic, if the i-th of `people` is given the value of the person `order[i]`."""
        codes = attribute.codes[order]
        observed = pair_shares @ (codes[first] == codes[second])
        at_random = np.square(np.bincount(codes, person_shares)).sum()
        return float(observed - at_random)

    chosen: list[Attribute] = []
    remaining = list(attributes)

    def excesses(order: Ints) -> list[float]:
        return [excess_of_like_pairs(attribute, order) for attribute in remaining]

    while remaining and len(people):
        fixed = [attribute.take(people) for attribute in chosen]
        # Giving everyone the same number of trials leaves only the fixed attributes to divide people into blocks.
        equal_trials = np.ones(len(people), np.intp)
        shuffler = Shuffler(equal_trials, fixed, generator)
        by_chance = np.array([excesses(order) for order in shuffler.shuffle(people, _PAIRING_SHUFFLES)])
        allowed = _PAIRING_STANDARD_DEVIATIONS * by_chance.std(axis=0, ddof=1) + _PAIRING_LEAST_EXCESS
        times_allowed = np.abs(np.array(excesses(people)) - by_chance.mean(axis=0)) / allowed
        if times_allowed.max() <= 1:
            break
        chosen.append(remaining.pop(int(times_allowed.argmax())))
    return chosen


class Scan:
    """A finished search of every candidate, in the real data and in shuffles of it.

    Attributes:
        scores: Each candidate's L.
        maxima: The largest L of each shuffle.
    """

    def __init__(
        self,
        candidates: CandidateSubgroups,
        errors: SubjectErrors | PairErrors,
        shuffler: Shuffler,
        shuffles: int = SHUFFLES,
    ) -> None:
        self._candidates = candidates
        self._errors = errors
        self._shuffler = shuffler
        self._expected_scale: Floats = np.ones((len(candidates), 1))
        """The factor by which each candidate's e is rescaled. It is 1 unless some attributes are fixed."""
        if shuffler.restricted:
            self._expected_scale = self._observed_over_expected(shuffles=1 + shuffles // 5)
        self.scores = self._scores(errors)
        maxima = []
        for observed, expected in self._shuffled_counts(shuffles):
            maxima.append(likelihood_ratio(observed, expected * self._expected_scale, errors.total).max(axis=0))
        self.maxima = np.concatenate(maxima)

    def _observed_over_expected(self, shuffles: int) -> Floats:
        """Return, as a column, each candidate's sum of x over its sum of e in this number of shuffles.

        Where pairs were chosen by some attributes, the formula for e is biased, and this ratio corrects it.
        """
        # Starting both sums at one error keeps the ratio of a small subgroup near 1.
        observed_sum = np.ones((len(self._candidates), 1))
        expected_sum = np.ones((len(self._candidates), 1))
        for counts in self._shuffled_counts(shuffles):
            observed, expected = np.sum(counts, axis=2, keepdims=True)
            observed_sum += observed
            expected_sum += expected
        return observed_sum / expected_sum

    def _shuffled_counts(self, shuffles: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield the observed and expected errors by candidate and shuffle, for a batch of shuffles at a time."""
        candidates = self._candidates
        # The largest array of a shuffle has an item for each person, each candidate or each cell of a cross-table.
        numbers_per_shuffle = max(len(candidates.profiles), *candidates.from_cells.shape)
        batch_size = max(1, _NUMBERS_AT_ONCE // numbers_per_shuffle)
        sizes = [min(batch_size, shuffles - start) for start in range(0, shuffles, batch_size)]
        # Another thread draws the next batch while this one is searched.
        with ThreadPoolExecutor(1) as executor:
            draws = (executor.submit(self._shuffler.shuffle, candidates.profiles, times) for times in sizes)
            drawing = next(draws, None)
            while drawing is not None:
                shuffled = drawing.result()
                drawing = next(draws, None)
                yield self._errors.observed_and_expected(candidates, shuffled)

    def _scores(self, errors: SubjectErrors | PairErrors) -> Floats:
        """Return each candidate's L for these errors, with people's real profiles."""
        unshuffled = self._candidates.profiles[None]  # The real profiles, in the shape of a single shuffle.
        observed, expected = errors.observed_and_expected(self._candidates, unshuffled)
        return likelihood_ratio(observed, expected * self._expected_scale, errors.total)[:, 0]

    def p_value(self, index: int) -> float:
        """Return a candidate's p-value, which allows for every candidate having been searched."""
        as_high = np.count_nonzero(self.maxima >= self.scores[index] - _ROUNDING)
        return (1 + int(as_high)) / (1 + len(self.maxima))

    def leaders(self, most: int) -> list[int]:
        """Return the positions of up to `most` candidates with the highest scores above 0, the highest first.

        A candidate that is mostly the same people as a higher one (a Jaccard index over 1/2) is passed over.
        """
        candidates = self._candidates
        unshuffled = candidates.profiles[None]  # The real profiles, in the shape of a single shuffle.
        sizes = candidates.sums(unshuffled, np.ones(len(candidates.profiles)))[:, 0]
        scores = self.scores.round(_SCORE_DECIMALS)
        leaders: list[int] = []
        while len(leaders) < most and scores.max() > 0:
            best = int(scores.argmax())
            leaders.append(best)
            in_both = candidates.sums(unshuffled, candidates.inside(best).astype(np.float64))[:, 0]
            in_either = sizes + sizes[best] - in_both
            scores[2 * in_both > in_either] = 0
        return leaders

    def best_among(self, people: Bools) -> int | None:
        """Return the position of the candidate with the highest L when only the trials of these people are counted.

        `people` is a mask over everyone. The result is None if no candidate has an excess of errors among them.
        """
        errors = self._errors.among(people)
        if not errors.total:
            return None
        scores = self._scores(errors).round(_SCORE_DECIMALS)
        return int(scores.argmax()) if scores.max() > 0 else None
