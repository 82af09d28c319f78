"""The variance that a rate takes from a threshold that was set on the data.

A threshold that gives a target FMR on one sample gives another true FMR than one that was set on a second sample, and
so another FNMR. A stored interval holds at its own threshold and leaves that out. By the delta method, the variance to
add is the square of the rate's *slope* against the logarithm of the FMR, times the variance of that logarithm. The
same goes for a target FPIR. The *sweep* is the table of rates at some 30 other thresholds.
"""

import math
from collections import defaultdict

import numpy as np
from scipy.special import ndtri

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.diffing.matching import Run
from evenmatch.result.rates import RateRow
from evenmatch.result.refusals import RATES_WITH_REFUSALS

_LEAST_LOG_STEP = 0.7
"""The slope is taken over at least this far to each side, a factor of 2, so that it rests on enough errors."""


def threshold_values(run: Run, system: str) -> dict[str | None, float]:
    """Return a system's threshold under None, or its several thresholds by its own labels."""
    return {row.system_group: row.value for row in run.results.thresholds if row.system == system}


class ThresholdChance:
    """Gives the variance that chance in setting a result's thresholds adds to each of its rates."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._targeted = {row.system: row.metric for row in run.results.thresholds if row.target is not None}
        self._sweeps: dict[tuple[str | None, ...], dict[float, float]] = defaultdict(dict)
        for point in run.results.sweep:
            if point.estimate is not None:
                self._sweeps[point.system, point.metric, point.variable, point.group][point.threshold] = point.estimate

    def variance(self, row: RateRow) -> float:
        """Return the variance to add to a rate. It is 0 for a fixed threshold, and for the rate that has the target."""
        metric = "fnmr" if row.metric in RATES_WITH_REFUSALS else row.metric  # Refusals do not move with a threshold.
        entry = metric_entry(metric)
        target = self._run.rates.get((row.system, self._targeted.get(row.system, ""), None, None))
        if target is None or not target.trials or not entry.by_threshold or entry.error_type == "false_positive":
            return 0.0
        # The threshold lies just beyond the next false positive, which counts where there is none.
        false_positives = (target.errors or 0) + 1
        log_variance = (target.design_effect or 1.0) / false_positives
        target_rate = false_positives / (target.trials + 1)
        step = max(_LEAST_LOG_STEP, math.sqrt(log_variance))
        slope = self._slope_in_sweep(row, metric, target.metric, math.log(target_rate), step)
        if slope is None:
            slope = _slope_of_normal_scores(row.estimate or 0.0, target_rate)
        return slope**2 * log_variance

    def _slope_in_sweep(
        self, row: RateRow, metric: str, target_metric: str, log_target: float, step: float
    ) -> float | None:
        """Return the slope over `step` to each side of `log_target`, or None if the sweep does not reach there."""
        rates = self._sweeps[row.system, metric, row.variable, row.group]
        curve = []
        for threshold, false_positive_rate in self._sweeps[row.system, target_metric, None, None].items():
            if false_positive_rate and threshold in rates:
                curve.append((math.log(false_positive_rate), rates[threshold]))
        if not curve:
            return None
        log_rates, values = np.array(sorted(curve)).T
        start, end = max(log_target - step, log_rates[0]), min(log_target + step, log_rates[-1])
        if end - start < step / 2:
            return None
        first, last = np.interp([start, end], log_rates, values)
        return float((last - first) / (end - start))


def _slope_of_normal_scores(rate: float, target_rate: float) -> float:
    """Return the size of the slope if both kinds of score were normal with one spread, which is steeper than most."""
    if not (0 < rate < 1 and 0 < target_rate < 1):
        return 0.0
    return target_rate * math.exp((ndtri(target_rate) ** 2 - ndtri(rate) ** 2) / 2)
