"""Where histograms are cut, and a quick way to find a score's bin."""

import math
import sys
from decimal import Decimal

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.tally.counters import lookup

SWEEP_STEPS = 30
_CELLS = 1 << 16
_WIDEST = 1e300
_ROUND_STEPS = ("1", "1.5", "2", "2.5", "3", "4", "5", "6", "8", "10")


class Bins:
    """Bin k holds the scores that reach k of the edges, exactly as `np.searchsorted` has it, but faster.

    An even grid names the bin of each cell's lowest score. A cell with one edge then needs one comparison.
    """

    def __init__(self, edges: Floats) -> None:
        self.edges = edges
        self.count = len(edges) + 1
        low, high = edges[[len(edges) // 200, -1 - len(edges) // 200]] if len(edges) else (0.0, 0.0)
        width = float(high) - float(low)
        usable = 1 / _WIDEST < width < _WIDEST
        self._origin, self._scale = (float(low) - width / 2, _CELLS / 2 / width) if usable else (0.0, 1.0)
        within = np.bincount(self._cells(edges), minlength=_CELLS)
        self._first = np.where(within > 1, -1, np.cumsum(within) - within)
        self._next = np.append(edges, np.inf)

    def of(self, scores: Floats) -> Ints:
        bins = lookup(self._first, self._cells(scores))
        bins += scores >= lookup(self._next, bins)
        crowded = np.flatnonzero(bins < 0)
        bins[crowded] = np.searchsorted(self.edges, scores[crowded], side="right")
        return bins

    def _cells(self, scores: Floats) -> Ints:
        with np.errstate(over="ignore"):
            place = scores - self._origin
            place *= self._scale
        return place.clip(0, _CELLS - 1, out=place).astype(np.intp)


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
