"""The period from which each metric is monitored, which is its *onset*.

Some metrics are reported only once the data call for them, as the rate of failed comparisons is once one has failed.
If such a metric were then monitored from the start, a later period would add rows and alarms to earlier ones. So its
onset is the first period by whose end the data called for it. The periods before its onset still count as "before".
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.explain.stratification import StratumCounts
from evenmatch.analysis.metric import EVERYONE
from evenmatch.analysis.study import Study
from evenmatch.catalogue.metrics import base_metric

_OF_FAILURES = ("comparison_failure", "template_failure", "exception")
"""The metrics that the data call for with their first error."""
_REPEATS = {
    "false_reject": ("fnmr",),
    "fnmr_with_failures": ("fnmr", "false_reject"),
    "frr": ("fnmr", "false_reject"),
    "gfrr": ("frr",),
    "far": ("fmr",),
}
"""The metrics that the data call for once they no longer just repeat the counts of one of these others."""


def onsets(study: Study, everyone: Mapping[str, StratumCounts], periods: Sequence[str]) -> dict[str, int]:
    """Return the position in `periods` of each metric's onset, given everyone's counts by metric and period.

    The position lies past the end if the metric has no onset. A metric that the plan asks for is there from the start.
    """
    totals = {metric: _totals(by_period, periods) for metric, by_period in everyone.items()}
    positions = {}
    for metric, own in totals.items():
        positions[metric] = 0
        if study.asks_for_metric(metric):
            continue
        if base_metric(metric) in _OF_FAILURES:
            _, errors = own.T
            positions[metric] = _first(errors > 0)
        for other in _REPEATS.get(metric, ()):
            if other in totals:
                differs = (own != totals[other]).any(axis=1)
                positions[metric] = max(positions[metric], _first(differs))
    return positions


def _totals(by_period: StratumCounts, periods: Sequence[str]) -> Ints:
    """Return a row for each period, with everyone's numbers of trials and of errors."""
    totals = np.zeros((len(periods), 2), np.int64)
    for index, period in enumerate(periods):
        if (period,) in by_period:
            counts = by_period[period,][EVERYONE]
            totals[index] = counts.total_trials, counts.total_errors
    return totals


def _first(holds: Bools) -> int:
    """Return the first position at which something holds, or the position past the end if it never does."""
    return int(np.append(holds, True).argmax())
