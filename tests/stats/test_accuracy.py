"""The vector was worked out from the formulas, apart from this code. Other values come from sorting the scores."""

import numpy as np
import pytest

from evenmatch.stats.accuracy import TradeOff
from evenmatch.stats.error_curves import Clustering, ErrorCurves, FoldedScores
from evenmatch.stats.rates import PairSums, RateDesigns

LLRS = np.array([-3.0, -1, 1, 3])


def _scores(folds, pairs=None):
    folds = np.array(folds)
    counts, designs = folds.sum(axis=0) // (2 if pairs else 1), RateDesigns.of(folds.sum(axis=1)[None], pairs)
    clustering = Clustering(designs, np.array([pairs.trials_squared if pairs else 0.0]))
    return FoldedScores(np.array([-2.0, 0, 2]), counts, LLRS, np.arange(4), folds), clustering


def test_vector():
    mated, mated_clustering = _scores([(0, 1, 4, 15)] * 6 + [(2, 4, 6, 8)] * 2)
    non_mated, non_mated_clustering = _scores([(28, 5, 2, 0)] * 6 + [(20, 9, 5, 1)] * 2, PairSums(700, None))
    [curve] = TradeOff.of_groups([ErrorCurves(mated, non_mated)], mated_clustering, non_mated_clustering, 0.05)
    assert (curve.fnmr[2], curve.fmr[2]) == pytest.approx((0.1125, 0.085714), abs=1e-6)
    assert curve.eer() == pytest.approx((0.103448, 0.019263, 0.540531), abs=1e-6)
    assert 1 - np.array(curve.auc()) == pytest.approx((0.043527, 0.419093, 0.007168), abs=1e-6)
    assert curve.cllr() == pytest.approx((0.366844, 0.160089, 1.039006), abs=1e-6)
    # Eight people cannot show an FMR of 1%.
    assert curve.fnmr_at(0.01).upper == 1


def test_two_trials_in_one_bin_keep_their_order():
    def figures(mated_mean):
        kinds = [
            FoldedScores(
                np.array([-0.5, 0.5]), np.array(counts), np.array([-1, mean, 1]), np.array([0]), np.array([[10]])
            )
            for counts, mean in (((0, 1, 9), mated_mean), ((9, 1, 0), 0.0))
        ]
        [curve] = TradeOff.of_groups([ErrorCurves(*kinds)], None, None, 0.05)
        return curve.eer().estimate, curve.auc().estimate

    assert figures(0.1) == (0, 1)
    assert figures(0.0) == pytest.approx((0.05, 0.995))
    assert figures(-0.1) == pytest.approx((0.1, 0.99))


def test_groups_have_the_same_figures_together_as_alone():
    rng = np.random.default_rng(0)
    # Small counts leave some bins and folds empty, so the groups' curves differ in length.
    groups = [
        [rng.poisson(scale * np.array(means), (8, 4)) for means in ([0, 1, 2, 9], [9, 2, 1, 0])]
        for scale in (0.1, 1, 30)
    ]

    def figures(some_groups):
        curves = [ErrorCurves(_scores(mated)[0], _scores(non_mated)[0]) for mated, non_mated in some_groups]
        by_class = np.array(some_groups).sum(axis=-1).swapaxes(0, 1)
        clusterings = [Clustering(RateDesigns.of(trials, None), np.zeros(len(curves))) for trials in by_class]
        trade_offs = TradeOff.of_groups(curves, *clusterings, 0.05)
        return np.array([(each.eer(), each.auc(), each.min_dcf(0.1), each.fnmr_at(0.1)) for each in trade_offs])

    alone = np.concatenate([figures([group]) for group in groups])
    assert figures(groups) == pytest.approx(alone, rel=1e-12, nan_ok=True)
