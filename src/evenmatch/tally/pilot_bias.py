"""Telling, once all the trials have been counted, whether the *pilot* misled.

The pilot is the sample of scores that placed the edges of the histograms and the thresholds of the sweep. If it came
from a few stretches of the input, the order of the rows may have biased it.
"""

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.people import TrialCounts
from evenmatch.tally.pilot import PilotSample
from evenmatch.tally.scores import ScoreTally

_MOST_PILOT_BIAS = 0.1
"""The Kolmogorov-Smirnov distance between a pilot and all the scores past which the pilot is drawn again."""


def pilot_was_biased(
    pilot: PilotSample, attempts: TrialCounts, histograms: ScoreTally | None, errors: GridErrors | None
) -> bool:
    """Return whether the pilot's mated or non-mated scores are distributed unlike those that the pass then counted.

    The two cumulative distributions are compared at the histograms' edges or, without histograms, at the sweep's
    thresholds. If neither was counted, the pilot placed nothing that could be wrong, and the result is False.
    """
    mated_shares: Floats | None = None
    non_mated_shares: Floats | None = None
    if histograms is not None:
        # These are the edges that both kinds of score share. Without a variable, a histogram is of all the trials.
        edges = histograms.scales.shared.edges
        mated_shares = _shares_below_edges(histograms.mated.on_shared_edges(variable=None).counts)
        non_mated_shares = _shares_below_edges(histograms.non_mated.on_shared_edges(variable=None).counts)
    elif errors is not None:
        edges = errors.thresholds
        mated_trials, non_mated_trials = attempts.totals()
        if mated_trials:
            mated_shares = errors.false_non_matches().sum(axis=0) / mated_trials
        if non_mated_trials:
            # A false match is counted for both of its people.
            non_mated_shares = 1 - errors.false_matches(variable=None).sum(axis=0) / 2 / non_mated_trials
    else:
        return False

    for shares, sample in ((mated_shares, pilot.mated), (non_mated_shares, pilot.non_mated)):
        if shares is not None:
            sample_shares = np.searchsorted(sample, edges) / max(1, len(sample))
            if np.abs(shares - sample_shares).max() > _MOST_PILOT_BIAS:
                return True
    return False


def _shares_below_edges(counts: Ints) -> Floats | None:
    """Return the share of a histogram's scores that lies below each inner edge, or None if it is empty."""
    return np.cumsum(counts)[:-1] / counts.sum() if counts.any() else None
