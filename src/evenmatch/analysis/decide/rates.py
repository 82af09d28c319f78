"""The two rates that a threshold trades against each other."""

from evenmatch.analysis.metric import Metric
from evenmatch.analysis.study import Measured
from evenmatch.catalogue.metrics import metric_entry


def main_rates(measured: Measured) -> tuple[Metric, Metric] | None:
    """FMR and FNMR, or FPIR and FNIR, if the system has both."""
    by_error = {metric_entry(metric.name).error: metric for metric in measured.metrics}
    if "false_positive" in by_error and "false_negative" in by_error:
        return by_error["false_positive"], by_error["false_negative"]
    return None
