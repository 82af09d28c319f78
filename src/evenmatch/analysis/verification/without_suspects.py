"""The rates of a 1:1 system without the trials of its suspects, which are likely errors of ground truth.

As little as possible is left out, so that a real gap keeps its evidence. A rate of false matches loses the trials
between the two ids of a suspect pair, and between the owner of a suspect sample and the person whom it matches. A rate
of rejections loses the mated trials of suspect samples. All other trials of those people stay, as does the threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.study import Measurements, Study, WithoutSuspects
from evenmatch.analysis.suspects import Suspects, SuspectSample
from evenmatch.analysis.verification.pair_sizes import PairSizes
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.result.base import joined
from evenmatch.stats.rates import PairSums

_THRESHOLD_NOTE = (
    "The threshold for the target FMR was set with the suspects’ trials included. If they are errors of ground truth, "
    "it is too strict, and rejections are overstated."
)


def rates_without(study: Study, measurements: Measurements, suspects: Suspects) -> dict[str, WithoutSuspects]:
    """Return, by name, each of a system's rates that suspects can move, without their trials."""
    subject_count = len(study.population)
    owners = np.array([sample.subject for sample in suspects.samples], np.int64)
    others = np.array([sample.other for sample in suspects.samples], np.int64)
    of_samples = np.sort(np.column_stack([owners, others]), axis=1)
    lost_pairs = np.unique(np.concatenate([suspects.pairs, of_samples]), axis=0)

    threshold = study.plan.threshold_of(measurements.system)
    rejection_note = suspects.note
    if len(lost_pairs) and threshold is not None and threshold.target_fmr is not None:
        rejection_note = joined(_THRESHOLD_NOTE, suspects.note)

    rates = {}
    for metric in measurements.metrics:
        entry = metric_entry(metric.name)
        if metric.pairs is not None:
            remaining = _without_pairs(metric, lost_pairs, subject_count)
            note = suspects.note if remaining else "The pairs with errors were too many to leave the suspects out."
            rates[metric.name] = WithoutSuspects(remaining, suspects.pairs, owners, note, others)
        elif entry.trial_kind == "verify" or (entry.trial_kind == "mated" and entry.by_threshold):
            remaining = _without_samples(metric, suspects.samples, subject_count)
            rates[metric.name] = WithoutSuspects(remaining, suspects.pairs[:0], owners, rejection_note)
    if suspects.searched:
        return rates
    return {name: rate._replace(metric=None) for name, rate in rates.items()}


@dataclass(frozen=True)
class _LostPairs:
    """Pairs of people whose trials are to be left out."""

    people: Ints
    """A row of two subject numbers for each pair."""
    trials: Ints
    errors: Ints

    def within(self, counts: Counts) -> Bools:
        """Return whether both people of each pair are among those who were counted."""
        return np.asarray(counts.has(self.people).all(axis=1))

    def taken_from(self, counts: Counts, chosen: Bools) -> Counts:
        """Return some counts without the chosen pairs, whose trials must all be among them."""
        if not chosen.any():
            return counts
        assert counts.pairs is not None
        lost_trials, lost_errors = self.trials[chosen], self.errors[chosen]
        positions = np.searchsorted(counts.subjects, self.people[chosen])
        trials, errors = counts.trials.copy(), counts.errors.copy()
        np.subtract.at(trials, positions, lost_trials[:, None])
        np.subtract.at(errors, positions, lost_errors[:, None])
        # A pair's trials may be an estimate, which must not take away more than there are.
        trials = np.maximum(trials, errors)
        trials_squared = max(trials.sum() / 2, counts.pairs.trials_squared - np.square(lost_trials, dtype=float).sum())
        errors_squared = counts.pairs.errors_squared
        if errors_squared is not None:
            errors_squared -= float(np.square(lost_errors, dtype=float).sum())
        sums = PairSums(float(trials_squared), errors_squared)
        return replace(counts, trials=trials, errors=errors, pairs=sums).take(trials > 0)


def _without_pairs(metric: Metric, people: Ints, subject_count: int) -> Metric | None:
    """Return a rate of trials with two people, without those of some pairs. `people` has a row for each pair.

    Return None if the pairs that have errors were too many to list.
    """
    if not len(people):
        return metric
    assert metric.pairs is not None and metric.pairs.with_trials is not None
    if metric.pairs.with_errors is None:
        return None
    errors = PairSizes(metric.pairs.with_errors, subject_count).of(*people.T)
    trials = np.maximum(errors, PairSizes(metric.pairs.with_trials, subject_count).of(*people.T))
    lost = _LostPairs(people, trials, errors)

    def split(variable: str) -> Split:
        whole = metric.split(variable)
        groups = {}
        in_pool = np.zeros(len(people), bool)
        for label, counts in whole.groups.items():
            in_group = lost.within(counts)
            groups[label] = lost.taken_from(counts, in_group)
            in_pool |= in_group
        return Split(groups, lost.taken_from(whole.pool, in_pool))

    return Metric(metric.system, metric.name, lost.taken_from(metric.overall, lost.within(metric.overall)), split)


def _without_samples(metric: Metric, samples: Sequence[SuspectSample], subject_count: int) -> Metric:
    """Return a rate of rejections without the mated trials of some samples.

    Which transactions a sample spoilt is not known. So a rate of transactions loses one rejection for each of the
    sample's false non-matches, as far as its owner has any, which is the most that the sample can have caused.
    """
    if not samples:
        return metric
    lost_errors, lost_matches = np.zeros(subject_count, np.int64), np.zeros(subject_count, np.int64)
    for sample in samples:
        lost_errors[sample.subject] += sample.errors
        lost_matches[sample.subject] += sample.trials - sample.errors

    def remaining(counts: Counts) -> Counts:
        errors = (counts.errors - lost_errors[counts.subjects]).clip(min=0)
        matches = (counts.trials - counts.errors - lost_matches[counts.subjects]).clip(min=0)
        return replace(counts, trials=errors + matches, errors=errors).take(errors + matches > 0)

    def split(variable: str) -> Split:
        whole = metric.split(variable)
        return Split({label: remaining(counts) for label, counts in whole.groups.items()}, remaining(whole.pool))

    return Metric(metric.system, metric.name, remaining(metric.overall), split)
