"""Error rates standardised over strata, such as sites or age bands, with intervals clustered by person.

The rate is directly standardised: p = sum c_s p_s over the strata s, with weights c_s that add up to 1 and are the same
for every group. Its interval is that of `stats.rates` (Clopper and Pearson's, on an effective number of trials), with
each trial reweighted by a_s. This extension, and the overlap weights' use for error rates, are our own and have not
been published. ISO/IEC 19795-10 (6.10.2) asks that such other influences on performance be under control.

The symbols are those of `stats.rates`. Stratum s has N_s trials, X_s errors and the leverage h_s. For non-mated trials,
P2_s is the variance within pairs of people, which a sum over people counts twice. w_s is the size of the *unseen
cluster*: errors of one person or pair that the sample may have missed, for which the upper limit allows. In the
stratum, person i has M_is trials and the residual R_is, which is their errors minus p_s M_is::

    N = sum N_s;  a_s = c_s N / N_s;  X = sum a_s X_s
    M_i = sum_s a_s M_is;  R_i = sum_s a_s R_is / sqrt(1 - h_s)
    M2 = sum M_i^2;  M4 = sum M_i^4;  S2 = sum R_i^2;  S4 = sum R_i^4
    W = max(S2 - sum a_s^2 P2_s / (1 - h_s), sum a_s^2 max(P2_s, X_s (1 - p_s)))        the variance of X
    a = sum c_s a_s                                           the weight of an error that the sample missed
    w = (a + M2/N) / 2, or for pairs sum c_s a_s w_s;  for a target mix, at least max a_s w_s
    w' = (a + w) / 2, or for pairs w                          the unseen cluster in the limits for gaps
    h = (M2 - sum a_s^2 Q_s) / N^2                            the leverage from which H is worked out, for pairs

A person may be in one stratum or in many. With one stratum this is the interval of the crude, unadjusted rate.

References:
    Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data. Survey Methodology 24(2), 193-201.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import (
    RateDesigns,
    Rates,
    SubjectCounts,
    freedom_of_errors,
    hub_factors,
    total_trials_and_errors,
)

LEAST_SUBJECTS = 5
"""A stratum needs this many people of every group. With fewer, a heavily weighted one loses coverage."""


def has_enough_people(counts: SubjectCounts) -> bool:
    """Return whether one group has `LEAST_SUBJECTS` people in a stratum, none of whom is in every trial.

    If the input has no subject ids, each trial counts as a person.
    """
    if counts.independent:
        trials, _ = total_trials_and_errors(counts)
        return trials >= LEAST_SUBJECTS
    if len(counts.subjects) < LEAST_SUBJECTS:
        return False
    # Among several people, one can be in every trial only if the trials are of pairs.
    return counts.pairs is None or not RateDesigns.of(counts.trials, counts.pairs).degenerate


def overlap_weights(trials: ArrayLike) -> Floats:
    """Return the strata's weights c_s, in proportion to `1 / sum_g (1 / N_gs)`, from trials by group g and stratum s.

    These are overlap weights: a stratum's weight falls towards 0 as any one group's trials in it do.

    >>> overlap_weights([[80, 20], [20, 80]]).tolist()
    [0.5, 0.5]
    """
    weights = 1 / (1 / np.asarray(trials, np.float64)).sum(axis=0)
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class _Stratum:
    """What the standardised rate needs of one group's trials in one stratum."""

    trials: int
    errors: int
    subjects: Ints
    copies: Floats
    """How many people each of `subjects` stands for. It is 1, except for the two made-up subjects that `of` uses for
    trials without subject ids."""
    subject_trials: Floats
    """M_is."""
    residuals: Floats
    """R_is / sqrt(1 - h_s)."""
    leverage: float
    """h_s."""
    variance_within_pairs: float
    """P2_s."""
    cluster: float
    """w_s."""
    pair_trials_squared: float = 0.0
    """Q_s."""

    @classmethod
    def of(cls, counts: SubjectCounts, position: int, leverage: float, cluster: float) -> "_Stratum":
        """Return the stratum that has these counts, this `position` among the strata, and this h_s and w_s."""
        trials, errors = total_trials_and_errors(counts)
        rate = errors / trials
        if counts.independent:
            # Two made-up subjects, found in no other stratum, stand for the trials with an error and those without.
            return cls(
                trials,
                errors,
                subjects=2 * position + np.arange(2),
                copies=np.array([errors, trials - errors], np.float64),
                subject_trials=np.ones(2),
                residuals=np.array([1 - rate, -rate]) / math.sqrt(1 - 1 / trials),
                leverage=1 / trials,
                variance_within_pairs=0.0,
                cluster=1.0,
            )
        subject_trials = counts.trials.astype(np.float64)
        return cls(
            trials,
            errors,
            subjects=counts.subjects,
            copies=np.ones(len(subject_trials)),
            subject_trials=subject_trials,
            residuals=(counts.errors - rate * subject_trials) / math.sqrt(1 - leverage),
            leverage=leverage,
            variance_within_pairs=counts.pairs.variance_within_pairs(rate) if counts.pairs else 0.0,
            cluster=cluster,
            pair_trials_squared=counts.pairs.trials_squared if counts.pairs else 0.0,
        )


class _PersonSums(NamedTuple):
    """The number of people, and the sums M2, M4, S2 and S4 of their reweighted trials and residuals."""

    people: int
    m2: float
    m4: float
    s2: float
    s4: float


def _sum_over_people(strata: Sequence[_Stratum], trial_weights: Floats) -> _PersonSums:
    """Add up each person's reweighted trials and residuals over the strata, and return the sums of their powers.

    `trial_weights` holds a_s for each stratum.
    """
    # There is one entry for each person in each stratum.
    subjects = np.concatenate([stratum.subjects for stratum in strata])
    entry_trials = np.concatenate([stratum.subject_trials for stratum in strata])
    entry_residuals = np.concatenate([stratum.residuals for stratum in strata])
    entry_weights = np.repeat(trial_weights, [len(stratum.subjects) for stratum in strata])

    _, first_entry, person_of_entry = np.unique(subjects, return_index=True, return_inverse=True)
    copies = np.concatenate([stratum.copies for stratum in strata])[first_entry]
    squared_trials = np.bincount(person_of_entry, entry_weights * entry_trials) ** 2
    squared_residuals = np.bincount(person_of_entry, entry_weights * entry_residuals) ** 2
    return _PersonSums(
        people=int(copies.sum()),
        m2=float(copies @ squared_trials),
        m4=float(copies @ squared_trials**2),
        s2=float(copies @ squared_residuals),
        s4=float(copies @ squared_residuals**2),
    )


class _GroupFigures(NamedTuple):
    """All that the limits of one group's standardised rate depend on."""

    errors: float
    trials: float
    people: int
    effect: float
    """D."""
    cluster: float
    """w."""
    gap_cluster: float
    """w'."""
    freedom: float
    """v0."""
    hub_factor: float
    """H."""
    s2: float
    s4: float


def standardised_rates(
    groups: Sequence[Sequence[SubjectCounts]], weights: ArrayLike, *, target_mix: bool = False, published: bool = False
) -> Rates:
    """Return each group's rate at one mix of strata.

    Args:
        groups: For each group, its counts in each stratum. Each must pass `has_enough_people`.
        weights: c_s, which add up to 1.
        target_mix: The weights describe a target population and do not come from the data. A stratum with few trials
            may then have a large weight, so the unseen cluster is taken as at least `max a_s w_s`.
        published: Leave the allowance for an unseen cluster of errors out of the rates' own intervals.
    """
    figures = np.array([_figures_of_group(strata, weights, target_mix) for strata in groups])
    errors, trials, people, effect, cluster, gap_cluster, freedom, hub_factor, s2, s4 = figures.T
    designs = RateDesigns(
        trials,
        people,
        leverage=np.zeros(len(groups)),  # Each stratum's residuals have been enlarged for its own leverage.
        freedom=freedom,
        cluster=cluster,
        gap_cluster=gap_cluster,
        independent=np.zeros(len(groups), bool),  # Even single trials have a design effect once they are weighted.
        hub_factor=hub_factor,
    )
    error_freedom = freedom_of_errors(freedom, s2, s4)
    return Rates.from_design(designs, errors, effect=effect, error_freedom=error_freedom, published=published)


def _figures_of_group(strata: Sequence[SubjectCounts], weights: ArrayLike, target_mix: bool) -> _GroupFigures:
    """Reweight one group's trials to the mix of strata, and return the figures in this module's formulas."""
    designs = RateDesigns.of_groups(strata)
    prepared_strata = list(
        map(_Stratum.of, strata, range(len(strata)), designs.leverage.tolist(), designs.cluster.tolist())
    )
    figures = [
        (stratum.trials, stratum.errors, stratum.leverage, stratum.variance_within_pairs, stratum.cluster)
        for stratum in prepared_strata
    ]
    # These are N_s, X_s, h_s, P2_s and w_s, and the two weights below are c_s and a_s.
    trials, errors, leverages, within_pairs, clusters = np.array(figures).T
    stratum_weights = np.asarray(weights, np.float64)
    total_trials = float(trials.sum())
    trial_weights = stratum_weights * total_trials / trials
    sums = _sum_over_people(prepared_strata, trial_weights)

    # Where every trial is an error, rounding must not leave the rate just short of 1.
    total_errors = total_trials if np.array_equal(errors, trials) else float(trial_weights @ errors)
    rate = total_errors / total_trials
    clustered_variance = sums.s2 - trial_weights**2 @ (within_pairs / (1 - leverages))
    least_variance = trial_weights**2 @ np.maximum(within_pairs, errors * (1 - errors / trials))
    variance = float(max(clustered_variance, least_variance))
    effect = max(1.0, variance / (total_trials * rate * (1 - rate))) if 0 < rate < 1 else 1.0

    freedom = max(1.0, sums.m2**2 / sums.m4 - 1)
    hub_factor = 1.0
    trials_are_of_known_pairs = strata[0].pairs is not None and not strata[0].independent
    if trials_are_of_known_pairs:
        cluster = gap_cluster = float((stratum_weights * trial_weights) @ clusters)
        pair_trials_squared = trial_weights**2 @ [stratum.pair_trials_squared for stratum in prepared_strata]
        hub_factor = float(hub_factors((sums.m2 - pair_trials_squared) / total_trials**2, freedom))
    else:
        one_error = float(stratum_weights @ trial_weights)
        midway = (one_error + sums.m2 / total_trials) / 2
        one_event = one_error * strata[0].lump
        cluster = max(midway, one_event)
        gap_cluster = max((one_error + midway) / 2, one_event)
    if target_mix:
        cluster = gap_cluster = max(cluster, float((trial_weights * clusters).max()))

    return _GroupFigures(
        total_errors, total_trials, sums.people, effect, cluster, gap_cluster, freedom, hub_factor, sums.s2, sums.s4
    )


def remainder(
    crude: float, adjusted: Interval
) -> Literal["reversed", "still_there", "smaller", "mostly_accounted_for", "cannot_tell"]:
    """Return what is left of a gap after adjustment, from its crude ratio and the adjusted ratio's limits.

    The rule is our own. Let R be the crude ratio, and L and U the limits of the adjusted one. If R is below 1, the
    ratios are first inverted. The result is the first of these that holds:

    - "reversed" if U < 1;
    - "smaller" if L > 1 and U < R;
    - "still_there" if L > 1;
    - "mostly_accounted_for" if U < sqrt(R), so that under half of the gap can be left on the log scale;
    - "cannot_tell".

    >>> remainder(2.2, Interval(0.8, 1.2)), remainder(0.5, Interval(0.6, 0.9))
    ('mostly_accounted_for', 'smaller')
    """
    lower, upper = adjusted
    if crude < 1:
        crude = _reciprocal(crude)
        lower, upper = _reciprocal(upper), _reciprocal(lower)
    if upper < 1:
        return "reversed"
    # A crude ratio is infinite if one rate is 0. That says nothing of the gap's size, so nothing is called smaller.
    crude_size = crude if math.isfinite(crude) else 1.0
    if lower > 1:
        return "smaller" if upper < crude_size else "still_there"
    return "mostly_accounted_for" if upper < math.sqrt(crude_size) else "cannot_tell"


def _reciprocal(value: float) -> float:
    return 1 / value if value else math.inf
