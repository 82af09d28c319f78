"""The mated comparisons that gave no score and that FNMR leaves out, as the figures for decisions must allow for them.

A system can improve any figure that is made from its scores alone by refusing to score hard samples.
"""

import numpy as np

from evenmatch.analysis.metric import Curve, Metric
from evenmatch.analysis.study import Measurements
from evenmatch.plan.model import Plan


def unscored_comparisons(plan: Plan, measurements: Measurements) -> Metric | None:
    """Return the metric `comparison_failure` if some mated comparisons gave no score and FNMR leaves them out."""
    if plan.systems[measurements.system].counts_failures:
        return None
    for metric in measurements.metrics:
        if metric.name == "comparison_failure" and metric.overall.total_errors:
            return metric
    return None


def unscored_note(unscored: Metric | None) -> str | None:
    """Return the sentence for a figure that leaves these comparisons out, or None if there are none."""
    if unscored is None:
        return None
    counts = unscored.overall
    return (
        f"This leaves out the {counts.total_errors:,} of {counts.total_trials:,} mated comparisons that gave no score, "
        "so it flatters a system or a group that has more of them."
    )


def with_unscored(curves: dict[str | None, Curve], unscored: Metric, variable: str) -> dict[str | None, Curve]:
    """Return the curves of FNMR, for everyone (None) and by group, with the unscored comparisons as non-matches."""
    guarded: dict[str | None, Curve] = {}
    for group, counts in [(None, unscored.overall), *unscored.split(variable).groups.items()]:
        if not len(counts.subjects):
            continue
        errors = np.repeat(counts.errors[:, None], curves[None].errors.shape[1], axis=1)
        if group in curves:
            errors[np.searchsorted(counts.subjects, curves[group].counts.subjects)] += curves[group].errors
        guarded[group] = Curve(counts, errors)
    return guarded
