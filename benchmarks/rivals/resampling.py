"""Rates with percentile intervals from resampled trials, in pandas with SciPy, fairlearn or score-analysis.

The third argument names the library, and the fourth the number of resamples.
"""

import json
import sys
import time

import numpy as np
import pandas as pd


def with_scipy(trials, threshold, resamples):
    from scipy import stats

    for _, wrong in ((trials.score >= threshold) != trials.mated).groupby([trials.group, trials.mated]):
        stats.bootstrap((wrong.to_numpy(),), np.mean, n_resamples=resamples, method="percentile", batch=50, rng=0)


def with_fairlearn(trials, threshold, resamples):
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate

    MetricFrame(
        metrics={"fmr": false_positive_rate, "fnmr": false_negative_rate},
        y_true=trials.mated.astype(int), y_pred=(trials.score >= threshold).astype(int),
        sensitive_features=trials.group, n_boot=resamples, ci_quantiles=[0.025, 0.975], random_state=0,
    )  # fmt: skip


def with_score_analysis(trials, threshold, resamples):
    from score_analysis import BootstrapConfig, GroupScores

    mated, others = trials[trials.mated], trials[~trials.mated]
    scores = GroupScores(
        mated.score.to_numpy(), others.score.to_numpy(),
        pos_groups=mated.group.to_numpy(str), neg_groups=others.group.to_numpy(str),
    )  # fmt: skip
    config = BootstrapConfig(nb_samples=resamples, bootstrap_method="quantile")
    scores.bootstrap_ci(lambda drawn: np.stack([drawn.group_fpr(threshold), drawn.group_fnr(threshold)]), config=config)


def main(scores, subjects, library, resamples):
    trials, people = pd.read_parquet(scores), pd.read_parquet(subjects).set_index("subject")
    trials["mated"] = trials.probe_subject == trials.reference_subject
    tail = np.sort(trials.score[~trials.mated].to_numpy())[::-1]
    threshold = tail[tail > tail[len(tail) // 1000]].min()
    resample = {"scipy": with_scipy, "fairlearn": with_fairlearn, "score-analysis": with_score_analysis}[library]
    counts, extra = {}, 0.0
    for groups in (people.sex, people.region, people.sex + "+" + people.region):
        trials["group"] = trials.probe_subject.map(groups)
        within = trials[trials.group == trials.reference_subject.map(groups)]
        sums = ((within.score >= threshold) != within.mated).groupby([within.group, ~within.mated]).agg(["size", "sum"])
        for (group, _), row in sums.iterrows():
            counts.setdefault(group, []).extend(map(int, row))
        if resamples == 1000:
            resample(within, threshold, resamples)
            continue
        # Timing two sizes takes the imports and the set-up out of the cost of a resample.
        marks = []
        for size in (1, 1, 1 + resamples):
            marks.append(time.perf_counter())
            resample(within, threshold, size)
        small, large = marks[2] - marks[1], time.perf_counter() - marks[2]
        extra += (large - small) / resamples * 999 - small - large
    print(json.dumps({"threshold": float(threshold), "counts": counts, "extrapolated_seconds": extra}))


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))
