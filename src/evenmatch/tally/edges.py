"""Where histograms are cut, and where the sweep stops."""

import math
import sys
from decimal import Decimal

import numpy as np

from evenmatch._arrays import Floats

SWEEP_STEPS = 30
_WIDEST = 1e300
_ROUND_STEPS = ("1", "1.5", "2", "2.5", "3", "4", "5", "6", "8", "10")


def quantile_edges(ordered: Floats, count: int) -> Floats:
    """About `count` of a sample's values, evenly spread by rank, and closer together in both tails."""
    distinct = ordered[np.concatenate(([True], ordered[1:] > ordered[:-1]))]
    if len(distinct) <= count:
        return distinct
    tail = np.geomspace(1, len(ordered) / 16, count // 16).astype(np.intp)
    even = ordered[np.linspace(0, len(ordered) - 1, count).astype(np.intp)]
    # A value with many ties gets a bin to itself.
    past_ties = np.nextafter(even[1:][even[1:] == even[:-1]], sys.float_info.max)
    return np.unique(np.concatenate((even, past_ties, ordered[tail], ordered[-tail])))


def sweep_grid(mated: Floats, non_mated: Floats, operating: Floats) -> Floats:
    """Some 30 round thresholds, from one in five false matches to none, around the operating ones (7.4.4).

    The samples are ascending.
    """
    distinct = np.unique(np.concatenate((mated, non_mated)))
    if len(distinct) <= SWEEP_STEPS:
        return distinct
    marks = [float(np.quantile(non_mated, share, method="lower")) for share in (0.8, 0.9999) if len(non_mated)]
    marks += [float(np.quantile(mated, share, method="lower")) for share in (0.02, 0.3) if len(mated)]
    low, high = min(marks), max(marks)
    if low == high:
        low, high = float(distinct[0]), float(distinct[-1])
    if not 1 / _WIDEST < high - low < _WIDEST:
        # Round steps would overflow or vanish.
        return distinct[np.linspace(0, len(distinct) - 1, SWEEP_STEPS).astype(np.intp)]
    margin = (high - low) / 10
    for value in operating.tolist():
        if distinct[0] <= value <= float(distinct[-1]) + margin and abs(value) < _WIDEST:
            low, high = min(low, value - margin), max(high, value + margin)
    rough = high / SWEEP_STEPS - low / SWEEP_STEPS
    unit = Decimal(10) ** math.floor(math.log10(rough))
    step = min((Decimal(step) * unit for step in _ROUND_STEPS), key=lambda step: abs(float(step) - rough))
    first, last = math.floor(low / float(step)), math.ceil(high / float(step))
    return np.unique([float(step * index) for index in range(first, last + 1)])
