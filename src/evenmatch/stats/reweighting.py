"""Error rates of groups whose trials are weighted so that every group has the same mix of levels.

`stats.standardised` estimates a rate in each stratum, and so needs several people of every group there. With 200 days
and a few people on each, that leaves almost nothing. Here a stratum needs only one trial of every group.

A *cell* is the trials of one group that agree in every *margin*. A margin is one way to sort trials into levels, such
as by the probe's day or by the reference's day. With N_gs the trials of group g at level s, each of them gets the
weight `w_s / N_gs`, where `w_s = 1 / sum_g (1 / N_gs)`. For two groups, those are Mantel and Haenszel's weights. With
several margins the step is repeated on each in turn, until the groups agree in all of them (raking).

The interval is that of `stats.rates`, from each person's weighted trials and errors. The weights are scaled so that the
trials add up to Kish's effective number. A person's residual is taken from the group's rate and not from the level's,
so the differences between levels count as noise. They cancel in a gap, whose interval is therefore cautious.

References:
    Deming, W. E. and Stephan, F. F. (1940). On a least squares adjustment of a sampled frequency table when the
    expected marginal totals are known. Annals of Mathematical Statistics 11(4), 427-444.

    Mantel, N. and Haenszel, W. (1959). Statistical aspects of the analysis of data from retrospective studies of
    disease. Journal of the National Cancer Institute 22(4), 719-748.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.rates import PairSums, Rates
from evenmatch.stats.standardised import LEAST_SUBJECTS

_MOST_ROUNDS = 200
_TOLERANCE = 1e-3
"""The groups agree in a margin once a step changes their weighted trials by less than this share."""


@np.errstate(divide="ignore")
def balancing_weights(groups: Ints, margins: Sequence[Ints], trials: Floats, group_count: int) -> Floats:
    """Return a weight for the trials of each cell, with which all the groups have one mix of each margin's levels.

    The arrays hold each cell's group, levels and trials. A level that some group lacks gets the weight 0. If the
    groups cannot be brought to agree, so does every cell.

    >>> groups, days = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    >>> balancing_weights(groups, [days], np.array([80.0, 20.0, 20.0, 80.0]), 2).round(3).tolist()
    [0.4, 1.6, 1.6, 0.4]
    """
    weighted = trials.astype(np.float64)
    for _ in range(_MOST_ROUNDS):
        moved = 0.0
        for levels in margins:
            level_count = int(levels.max(initial=0)) + 1
            places = groups * level_count + levels
            totals = np.bincount(places, weighted, group_count * level_count)
            harmonic_means = group_count / (1 / totals.reshape(group_count, level_count)).sum(axis=0)
            balanced = weighted * harmonic_means[levels] / np.where(totals > 0, totals, 1.0)[places]
            moved += float(np.abs(balanced - weighted).sum())
            weighted = balanced
        if moved <= _TOLERANCE * weighted.sum():
            return np.asarray(weighted / trials)
    return np.zeros(len(trials))


@dataclass(frozen=True)
class CellCounts:
    """Trials and errors by cell and by person. A *part* is some of one person's trials or errors in one cell.

    The trial of a pair is in a part of each of its two people.
    """

    margins: Sequence[Ints]
    """For each margin, each cell's level."""
    trials: Floats
    """Each cell's trials, of which it has at least one."""
    pair_squares: tuple[Floats, Floats] | None
    """For trials of pairs, each cell's sums over its pairs of their squared trials and of their squared errors."""
    part_cells: Ints
    part_subjects: Ints
    part_trials: Ints
    part_errors: Ints
    independent: bool = False
    """Whether the input has no subject ids, so that each trial is treated as coming from a different person."""
    lump: int = 1
    """The number of errors that one event is known to bring at once."""

    def balanced_rates(self, groups: Ints, group_count: int) -> Rates | None:
        """Return each group's rate at one mix of levels, or None if that leaves some group too few people.

        `groups` holds each cell's group, or -1 to leave the cell out.
        """
        is_used = groups >= 0
        margins = [levels[is_used] for levels in self.margins]
        weights = np.zeros(len(groups))
        weights[is_used] = balancing_weights(groups[is_used], margins, self.trials[is_used], group_count)
        rates = []
        for group in range(group_count):
            rate = self._weighted_rate(np.where(groups == group, weights, 0.0))
            if rate is None:
                return None
            rates.append(rate)
        return Rates.joined(rates)

    def _weighted_rate(self, weights: Floats) -> Rates | None:
        """Return the rate of the trials under these weights of the cells, or None if too few people have weight."""
        if not weights.any():
            return None
        weights = weights * (weights @ self.trials) / (weights**2 @ self.trials)
        parts = np.flatnonzero((weights > 0)[self.part_cells])
        part_weights, subjects = weights[self.part_cells[parts]], self.part_subjects[parts]
        trials = np.bincount(subjects, part_weights * self.part_trials[parts]).astype(np.float64)
        errors = np.bincount(subjects, part_weights * self.part_errors[parts]).astype(np.float64)
        if self.independent:
            effective_trials = weights @ self.trials
            rate = Rates.independent(effective_trials * (errors.sum() / trials.sum()), effective_trials)
        else:
            pairs = None
            if self.pair_squares is not None:
                trials_squared, errors_squared = self.pair_squares
                pairs = PairSums(float(weights**2 @ trials_squared), float(weights**2 @ errors_squared))
            rate = Rates.from_subjects(trials, errors, pairs, lump=self.lump)
        if rate.degenerate or rate.subjects < LEAST_SUBJECTS:
            return None
        return _on_trials(rate, float(self.trials[weights > 0].sum()))


def _on_trials(rate: Rates, trials: float) -> Rates:
    """Return a rate with the same value and limits, stated for its real number of trials and not the effective one."""
    factor = trials / rate.trials
    return replace(
        rate,
        errors=np.asarray(rate.value * trials),
        trials=np.asarray(trials),
        design_effect=rate.design_effect * factor,
        near_effect=rate.near_effect * factor,
        far_effect=rate.far_effect * factor,
        gap_effect=rate.gap_effect * factor,
    )
