"""Questions about a metric, asked by its key in the tables, such as "fnmr".

A duration has a key for its mean, such as "enrol_duration", and one for each percentile, such as "enrol_duration:p95".
"""

from evenmatch.catalogue.metrics import METRICS, metric_entry


def is_rate(metric: str) -> bool:
    """Return whether the metric is a count of errors over a count of trials."""
    return metric_entry(metric).kind == "rate"


def is_score(metric: str) -> bool:
    """Return whether the metric describes scores, before any threshold is applied."""
    return metric_entry(metric).kind == "score"


def is_duration(metric: str) -> bool:
    """Return whether the metric is the mean or a percentile of a time taken."""
    return metric_entry(metric).kind == "duration"


def is_percentile(metric: str) -> bool:
    """Return whether the metric is a percentile of a duration, and not its mean."""
    return is_duration(metric) and metric not in METRICS


def includes_false_non_matches(metric: str) -> bool:
    """Return whether the metric counts all false non-matches and more, and so tends to repeat what FNMR shows.

    An example is "false_reject", which adds the mated comparisons that failed to give a score. In the catalogue such a
    metric is one of mated trials that the threshold moves, and that exists only where there are failures.
    """
    entry = metric_entry(metric)
    return entry.occasional and entry.by_threshold and entry.trial_kind == "mated"
