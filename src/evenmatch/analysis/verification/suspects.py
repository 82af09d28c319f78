"""Looking for suspect identities among the trials that the first pass over a 1:1 system kept.

A *suspect* is a pair of ids that score like one person, or a sample that scores like an impostor against its own person
and like a mate of someone else. `stats.suspects` has the rule, and says what a *mate-like* score and an *innocent* tail
are. The trials come from the `Tail`, which holds the highest non-mated scores and the lowest mated ones, so the input
is not read again. Higher is more alike, whatever the system's own scale.

A sample is *estranged* if over half of its mated trials score like an impostor's. A dark or blurred capture is
estranged too, so that alone makes no suspect. A trial has two *sides*: its probe and its reference.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.suspects import Suspects, SuspectSample
from evenmatch.analysis.verification.outcomes import CountedTrials
from evenmatch.analysis.verification.pair_sizes import PairSizes, pair_keys
from evenmatch.read.trials.model import NON_MATED, Trials
from evenmatch.read.trials.samples import NO_SAMPLE
from evenmatch.stats import suspects as rule
from evenmatch.tally.counters import values_at
from evenmatch.tally.people import MATED_SCORED
from evenmatch.tally.rules import thresholds_of
from evenmatch.tally.tail import Tail

_LEAST_TRIALS_SEARCHED, _MOST_TRIALS_SEARCHED = 20_000, 200_000
"""The bounds on how many of the highest non-mated scores are searched, which keep the search quick."""
_LEAST_PAIRS_SEARCHED = 400
"""Within those bounds, the search takes as many scores as this many pairs have."""
_IMPOSTOR_SHARE = 0.01
"""A mated trial looks like an impostor's unless it is above all but this share of the non-mated scores."""
_SAMPLE_CAUTION = 3
"""Samples are allowed this many times fewer innocents than pairs, since one bad capture holds many real errors."""
_NO_TAIL = "the non-mated scores are too few, too coarse or too much cut off to show how high an impostor can score"
_NO_SAMPLES = "Only pairs of ids were looked for, since no ids of samples were read."


class _Yardsticks(NamedTuple):
    """What scores are judged against."""

    mates: rule.MateScores
    innocent: rule.UpperTail | None
    """None if censored scores leave no tail to extend."""
    pair_sizes: PairSizes
    """The non-mated trials of each pair of people."""


class _Estranged(NamedTuple):
    """The estranged samples."""

    keys: Ints
    """Ascending."""
    owners_samples: Ints
    """For each, how many samples its owner is known to have."""
    non_mated_trials: float
    """About how many non-mated trials they had in all."""


class _Sides(NamedTuple):
    """Both sides of some trials: first every probe, and then every reference."""

    subject: Ints
    sample: Ints
    """The sample's key, or `NO_SAMPLE` for a side that names none."""
    score: Floats

    @classmethod
    def of(cls, trials: Trials) -> "_Sides":
        """Return the sides of trials that name their samples."""
        assert trials.probe_sample is not None and trials.reference_sample is not None
        subject = np.concatenate([trials.probe, trials.reference])
        sample = np.concatenate([trials.probe_sample, trials.reference_sample])
        return cls(subject, sample, np.tile(trials.score, 2))


def find_suspects(trials: CountedTrials) -> Suspects:
    """Return the suspects of a 1:1 system that has scores, or the reason why they cannot be looked for."""
    tail = trials.passes.tail
    assert tail is not None
    if trials.outcomes.population.anonymous:
        return _not_searched("the trials have no subject ids")
    mates = _mate_scores(trials, tail)
    if mates is None:
        return _not_searched("too few mated trials score well enough to show what a mate scores")
    non_mated = trials.metrics["fmr"].overall
    if not non_mated.total_trials:
        return _not_searched("there are no non-mated trials")
    if tail.lowest == math.inf:
        return _not_searched("the false matches are too many to be kept in memory")

    mate_like = mates.mate_like
    high = _highest_non_mated(trials, tail, mates)
    _, mated = tail.trials()
    note = _NO_SAMPLES if mated.probe_sample is None or (len(high) and high.probe_sample is None) else None
    if mates.scale.of(np.array([tail.lowest]))[0] <= mate_like and not (high.score >= mate_like).any():
        return Suspects(note=note)
    subject_count = len(trials.outcomes.population)
    pairs, pair_of_trial = np.unique(pair_keys(high.probe, high.reference, subject_count), return_inverse=True)
    has_floor = mates.scale.floor is not None
    innocent = rule.innocent_tail(high.score, pair_of_trial, non_mated.total_trials, mate_like, has_floor)

    details = trials.metrics["fmr"].pairs
    assert details is not None and details.with_trials is not None
    against = _Yardsticks(mates, innocent, PairSizes(details.with_trials, subject_count))
    is_suspect = _are_suspect_pairs(trials, pairs, pair_of_trial, high.score, against)
    if is_suspect is None:
        return _not_searched(_NO_TAIL)
    pairs = pairs[is_suspect]
    samples: Sequence[SuspectSample] = ()
    if note is None:
        samples, pairs = _suspect_samples(trials, mated, high.where(high.score >= mate_like), pairs, against)
    return Suspects(np.column_stack(np.divmod(pairs, subject_count)), samples, note=note)


def _not_searched(reason: str) -> Suspects:
    """Return the outcome of a search that cannot be made."""
    return Suspects(searched=False, note=f"Suspect identities were not looked for, since {reason}.")


def _mate_scores(trials: CountedTrials, tail: Tail) -> rule.MateScores | None:
    """Return what a mate scores. Unless all the mated scores were kept, it is judged from the pilot, a sample."""
    pilot = trials.first_pass.pilot
    assert pilot is not None
    scores = pilot.mated
    if tail.highest == math.inf:
        _, mated = tail.trials()
        scores = mated.score[np.isfinite(mated.score)]
    return rule.MateScores.of(scores, pilot.pool)


def _highest_non_mated(trials: CountedTrials, tail: Tail, mates: rule.MateScores) -> Trials:
    """Return the non-mated trials with the highest finite scores, rescaled. Tied trials are all taken, or none."""
    high, _ = tail.trials()
    high = replace(high, score=mates.scale.of(high.score))
    is_wanted = (high.kind == NON_MATED) & np.isfinite(high.score)
    trials_per_pair = trials.metrics["fmr"].overall.repetition_columns().get("trials_per_pair", 1.0)
    scores = high.score[is_wanted]
    # The search must reach well below the suspects, however many there are, to see the innocent scores.
    wanted = max(int(_LEAST_PAIRS_SEARCHED * trials_per_pair), 2 * int(np.count_nonzero(scores >= mates.mate_like)))
    most = min(max(wanted, _LEAST_TRIALS_SEARCHED), _MOST_TRIALS_SEARCHED)
    if len(scores) > most:
        scores.partition(-most - 1)
        is_wanted &= high.score > scores[-most - 1]
    return high.where(is_wanted)


def _are_suspect_pairs(
    trials: CountedTrials, pairs: Ints, pair_of_trial: Ints, scores: Floats, against: _Yardsticks
) -> Bools | None:
    """Return the result of `rule.suspect_pairs` for the keys `pairs`, in which `pair_of_trial` has positions."""
    fmr, subject_count = trials.metrics["fmr"], len(trials.outcomes.population)
    sizes = against.pair_sizes
    pair_trials = np.maximum(sizes.of(*np.divmod(pairs, subject_count)), np.bincount(pair_of_trial))

    # The list may be a sample of the pairs, so it is scaled up. No class is smaller than what has been seen of it.
    seen = np.bincount(rule.size_classes(pair_trials), minlength=rule.CLASS_COUNT)
    listed = np.bincount(rule.size_classes(sizes.counts), minlength=rule.CLASS_COUNT)
    class_sizes = np.maximum(seen, listed * (fmr.overall.total_trials / max(1, int(sizes.counts.sum()))))
    return rule.suspect_pairs(scores, pair_of_trial, pair_trials, class_sizes, against.innocent, against.mates)


def _suspect_samples(
    trials: CountedTrials, mated: Trials, mate_like: Trials, pairs: Ints, against: _Yardsticks
) -> tuple[list[SuspectSample], Ints]:
    """Return the suspect samples, and those of the suspect `pairs` that no such sample explains.

    `mated` are the kept mated trials, and `mate_like` the non-mated trials that score like mated ones. A sample
    explains a pair if it is in all of the pair's mate-like trials. Otherwise the pair explains the sample.
    """
    subject_count = len(trials.outcomes.population)
    sides = _Sides.of(mate_like)
    other = np.roll(sides.subject, len(mate_like))
    pair_of_side = pair_keys(sides.subject, other, subject_count)
    estranged = _estranged_samples(trials, replace(mated, score=against.mates.scale.of(mated.score)), against)
    matches = _matches_of_others(estranged, sides, other, against)
    matches = matches[np.lexsort((other[matches], -sides.score[matches], sides.sample[matches]))]
    _, best_of_each_sample = np.unique(sides.sample[matches], return_index=True)
    chosen, explained = [], []
    for row in matches[best_of_each_sample].tolist():
        if pair_of_side[row] in pairs:
            on_owners_side = (pair_of_side == pair_of_side[row]) & (sides.subject == sides.subject[row])
            if (sides.sample[on_owners_side] != sides.sample[row]).any():
                continue
            explained.append(pair_of_side[row])
        chosen.append(row)

    trial_counts, error_counts = _mated_counts(trials, mated, sides.sample[chosen])
    columns = [sides.subject[chosen], sides.sample[chosen], other[chosen], trial_counts, error_counts]
    samples = [SuspectSample(*values) for values in np.column_stack(columns).tolist()]
    return sorted(samples), pairs[~np.isin(pairs, explained)]


def _matches_of_others(estranged: _Estranged, sides: _Sides, other: Ints, against: _Yardsticks) -> Ints:
    """Return the positions of the sides of mate-like trials at which an estranged sample matches another person.

    `other` has the person on the other side. The score must pass the innocent bound, and at least half of the sample's
    trials with that person must be mate-like. Those trials are taken to be an equal share of its owner's.
    Where scores are censored, matching that person again and again takes the place of passing the bound.
    """
    owners_samples = values_at(estranged.keys, estranged.owners_samples, sides.sample)
    is_estranged = owners_samples > 0
    # Two bad captures may match each other, so the sample on the other side must be at home with its own person.
    rows = np.flatnonzero(is_estranged & ~np.roll(is_estranged, len(other) // 2))
    sample_and_other = np.column_stack([sides.sample[rows], other[rows]])
    _, position, mate_like_trials = np.unique(sample_and_other, axis=0, return_inverse=True, return_counts=True)
    trials_with_other = against.pair_sizes.of(sides.subject[rows], other[rows]) / owners_samples[rows]
    is_usual = 2 * mate_like_trials[position.ravel()] >= trials_with_other
    is_extreme = np.zeros(len(rows), bool)
    if against.innocent is not None:
        is_extreme = sides.score[rows] > against.innocent.bound(_SAMPLE_CAUTION * estranged.non_mated_trials)
    if against.mates.scale.is_censored:
        is_extreme |= rule.are_past_flukes(mate_like_trials)[position.ravel()]
    return rows[is_usual & is_extreme]


def _estranged_samples(trials: CountedTrials, mated: Trials, against: _Yardsticks) -> _Estranged:
    """Return the samples that score like an impostor's in over half of their mated trials."""
    subject_count = len(trials.outcomes.population)
    impostor_like = against.mates.mate_like
    if against.innocent is not None:
        impostor_like = min(impostor_like, math.nextafter(against.innocent.exceeded_by(_IMPOSTOR_SHARE), math.inf))
    may_have_one = np.zeros(subject_count, bool)
    may_have_one[_owners_of_mostly_low_samples(mated, impostor_like)] = True
    if not may_have_one.any():
        return _Estranged(np.empty(0, np.int64), np.empty(0, np.int64), 0.0)
    mated = mated.where(may_have_one[mated.probe])
    sides = _Sides.of(mated)
    samples, first_side, sample_of_side = np.unique(sides.sample, return_index=True, return_inverse=True)
    owner = sides.subject[first_side]
    samples_of_owner = np.bincount(owner)[owner]

    # Of very many mated trials only the lowest are kept. A person's others are shared out among their samples.
    not_kept = trials.outcomes.attempts_by_subject[:, MATED_SCORED] - np.bincount(mated.probe, minlength=subject_count)
    sample_trials = np.bincount(sample_of_side) + 2 * not_kept[owner] / samples_of_owner
    is_estranged = 2 * np.bincount(sample_of_side, sides.score < impostor_like) > sample_trials
    is_estranged &= samples != NO_SAMPLE

    non_mated = trials.metrics["fmr"].overall
    non_mated_trials = values_at(non_mated.subjects, non_mated.trials, owner) / samples_of_owner
    return _Estranged(samples[is_estranged], samples_of_owner[is_estranged], non_mated_trials[is_estranged].sum())


def _owners_of_mostly_low_samples(mated: Trials, impostor_like: float) -> Ints:
    """Return the people who have a sample that scores below `impostor_like` in over half of these mated trials."""
    low = _Sides.of(mated.where(mated.score < impostor_like))
    samples, first_side, low_trials = np.unique(low.sample, return_index=True, return_counts=True)
    of_all_sides = np.sort(_Sides.of(mated).sample)
    all_trials = np.searchsorted(of_all_sides, samples, side="right") - np.searchsorted(of_all_sides, samples)
    return low.subject[first_side[2 * low_trials > all_trials]]


def _mated_counts(trials: CountedTrials, mated: Trials, samples: Ints) -> tuple[Ints, Ints]:
    """Return the kept mated trials, and the errors, of each of some ascending samples. No trial counts twice."""
    if not len(samples):
        return samples, samples
    positions = values_at(samples, np.arange(1, len(samples) + 1), _Sides.of(mated).sample)
    of_probe, of_reference = np.split(positions, 2)
    # Position 0 takes the trials of all other samples.
    position = np.where(of_probe > 0, of_probe, of_reference)
    is_error = mated.score < thresholds_of(trials.first_pass.rule, mated)
    size = len(samples) + 1
    return np.bincount(position, minlength=size)[1:], np.bincount(position[is_error], minlength=size)[1:]
