"""Questions about a metric, asked by its key in the tables, such as "fnmr".

A duration has a key for its mean, such as "enrol_duration", and one for each percentile, such as "enrol_duration:p95".
"""

from evenmatch.catalogue.metrics import METRICS, metric_entry

_ORIGINALS = {"frr": "fnmr", "gfrr": "fnmr", "false_reject": "fnmr", "fnmr_with_failures": "fnmr", "far": "fmr"}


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


def original_of(metric: str) -> str:
    """Return the error rate that a metric is a near-copy of, such as "fnmr" for "frr". Otherwise return the metric.

    A near-copy counts the same errors by transaction, or with refusals added, and so tends to show the same gaps.
    """
    return _ORIGINALS.get(metric, metric)
