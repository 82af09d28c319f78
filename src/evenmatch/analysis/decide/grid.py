"""The thresholds that are tried for advice."""

import sys
from collections.abc import Mapping

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.metric import members
from evenmatch.analysis.study import Measured
from evenmatch.read.people.population import Grouping

_STEPS = 100
_MOST_OWN_THRESHOLDS = 64


def advice_grid(measured: Measured, metric: str, grouping: Grouping, trials: Mapping[str, int], limit: float) -> Floats:
    """Ascending thresholds, given the trials of each group that must meet the limit. Empty if there is no score.

    They take the worst group's rate from the limit to a hundredth of it in even steps of its logarithm, and then to 0.
    Each group's own threshold for the limit is among them, or with very many groups one near it.
    """
    levels = np.append(np.geomspace(limit, limit / 100, _STEPS), 0.0)
    allowed = {group: _allowed_errors(levels, count) for group, count in trials.items()}
    if metric in measured.deciding_scores:
        candidates, beyond = _of_searches(measured, metric, grouping, allowed)
    else:
        candidates, beyond = _of_comparisons(measured, grouping, allowed)
    if not len(candidates):
        return candidates
    chosen = candidates[np.searchsorted(candidates, beyond).clip(max=len(candidates) - 1)]
    own = np.unique(chosen[:, 0])
    own = own[np.linspace(0, len(own) - 1, _MOST_OWN_THRESHOLDS).astype(np.intp)]
    return np.union1d(own, chosen.max(axis=0))


def _allowed_errors(rates: Floats, trials: int) -> Floats:
    # The product alone can fall just short of a whole number, as 0.29 * 100 does.
    nearest = np.rint(rates * trials)
    return np.asarray(nearest - (nearest / trials > rates))


def _of_searches(
    measured: Measured, metric: str, grouping: Grouping, allowed: Mapping[str, Floats]
) -> tuple[Floats, Floats]:
    """The thresholds to choose from, and for each group and level the least that allows no more errors."""
    subjects, scores = measured.deciding_scores[metric]
    rows, beyond = members(grouping, subjects), []
    for group, errors in allowed.items():
        from_top = np.append(np.sort(scores[rows[group]])[::-1], -np.inf)
        beyond.append(_just_above(from_top[errors.astype(np.intp).clip(max=len(from_top) - 1)]))
    seen = np.unique(np.concatenate([values[values > -np.inf] for _, values in measured.deciding_scores.values()]))
    return np.append(seen, _just_above(seen[-1:])), np.array(beyond)


def _of_comparisons(measured: Measured, grouping: Grouping, allowed: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The same from histograms, whose edges are observed scores."""
    assert measured.scores is not None
    everyone = measured.scores(None, 0)
    edges = everyone[0].edges
    if not any(kind.counts.any() for kind in everyone):
        return np.empty(0), np.empty(0)
    bounds = np.append(edges, _just_above(np.max([edges[-1], *(kind.means[-1] for kind in everyone)])))
    beyond = []
    for index, group in enumerate(grouping.labels):
        if group in allowed:
            counts = measured.scores(grouping.name, index)[1].counts
            reaching = counts.sum() - np.cumsum(counts)
            beyond.append(bounds[np.searchsorted(-reaching, -allowed[group])])
    # Typed into a plan, a round number also matches the float32 score just below it, and so gives other counts.
    observed = np.any([(kind.counts[1:] > 0) & (kind.means[1:] == edges) for kind in everyone], axis=0)
    rounded = np.isin(edges, measured.sweep.thresholds if measured.sweep else ())
    return np.append(edges[observed | ~rounded], bounds[-1]), np.array(beyond)


def _just_above(scores: Floats) -> Floats:
    return np.nextafter(scores, sys.float_info.max)
