"""Choosing, from a sample of the scores, the edges of the histograms and the thresholds of the sweep.

The *sweep* is the table of error rates at a range of thresholds around the *operating* threshold, which is the one at
which the system is evaluated (ISO/IEC 19795-10, 7.4.4). A higher score means more alike.
"""

import math
import sys
from decimal import Decimal
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats

SWEEP_STEPS = 30
WIDEST_RANGE = 1e300
"""Arithmetic on a range of scores overflows if the range is wider than this, and underflows if it is narrower than 1
over this."""
_ROUND_STEPS = ("1", "1.5", "2", "2.5", "3", "4", "5", "6", "8", "10")

Neighbour = Literal["looser_threshold", "stricter_threshold"]


def quantile_edges(ascending: Floats, count: int, rounded: bool = False) -> Floats:
    """Return about `count` edges for a histogram, at evenly spaced quantiles of an ascending sample of scores.

    The lowest and the highest sixteenth of the sample get further edges, at geometrically spaced ranks. If the sample
    has at most `count` distinct values, those are the edges. If not, `rounded` moves the evenly spaced ones a little,
    to round binary numbers, among which a score's bin is quick to find.
    """
    is_new = np.concatenate(([True], ascending[1:] > ascending[:-1]))
    distinct = ascending[is_new]
    if len(distinct) <= count:
        return distinct
    tail_ranks = np.geomspace(1, len(ascending) / 16, count // 16).astype(np.intp)
    even_edges = ascending[np.linspace(0, len(ascending) - 1, count).astype(np.intp)]
    # A value that many scores share gets a bin to itself, by an edge at the next float above it.
    tied = even_edges[1:][even_edges[1:] == even_edges[:-1]]
    above_ties = np.nextafter(tied, sys.float_info.max)
    if rounded:
        even_edges = _rounded_in_binary(even_edges)
    return np.unique(np.concatenate((even_edges, above_ties, ascending[tail_ranks], ascending[-tail_ranks])))


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _rounded_in_binary(edges: Floats) -> Floats:
    """Round each of some ascending edges to as few binary digits as moves it by a quarter of a bin at most.

    The first and the last edge stay as they are, and so does one that equals its neighbour.
    """
    gaps = np.diff(edges, prepend=edges[0], append=edges[-1])
    units = np.exp2(np.floor(np.log2(np.minimum(gaps[:-1], gaps[1:]) / 2)))
    rounded = np.round(edges / units) * units
    return np.where(np.isfinite(rounded), rounded, edges)


def sweep_grid(mated: Floats, non_mated: Floats, operating: Floats) -> Floats:
    """Return some 30 round thresholds for the sweep, given ascending samples of the scores.

    They cover an FMR from 20% to 0.01% and an FNMR from 2% to 30%. The range is stretched to surround each of the
    `operating` thresholds, unless that lies outside the scores. If the scores have at most 30 distinct values, those
    values are the thresholds. If the range is too wide or too narrow for arithmetic, 30 of the distinct values are
    taken, evenly spaced by rank.
    """
    distinct = np.unique(np.concatenate((mated, non_mated)))
    if len(distinct) <= SWEEP_STEPS:
        return distinct
    low, high = _range_of_interest(mated, non_mated)
    if low == high:
        low, high = float(distinct[0]), float(distinct[-1])
    if not 1 / WIDEST_RANGE < high - low < WIDEST_RANGE:
        return distinct[np.linspace(0, len(distinct) - 1, SWEEP_STEPS).astype(np.intp)]

    margin = (high - low) / 10
    for threshold in operating.tolist():
        among_scores = distinct[0] <= threshold <= float(distinct[-1]) + margin
        if among_scores and abs(threshold) < WIDEST_RANGE:
            low = min(low, threshold - margin)
            high = max(high, threshold + margin)

    step = _nearest_round_step(high / SWEEP_STEPS - low / SWEEP_STEPS)
    first = math.floor(low / float(step))
    last = math.ceil(high / float(step))
    return np.unique([float(step * index) for index in range(first, last + 1)])


def neighbouring_thresholds(operating: float | Floats, grid: Floats) -> dict[Neighbour, float | Floats]:
    """Return the nearest looser and stricter thresholds of the grid that are over half a step from the operating one.

    The grid is ascending, higher is stricter, and a step is the grid's smallest spacing. If the grid has no such
    threshold on one side, the operating threshold is moved by one step. If `operating` is an array, with a threshold
    for each group, all are moved by one step. A grid of fewer than two thresholds gives an empty result.
    """
    if len(grid) < 2:
        return {}
    step = float(np.diff(grid).min())
    if isinstance(operating, np.ndarray):
        return {"looser_threshold": operating - step, "stricter_threshold": operating + step}
    below = grid[grid < operating - step / 2]
    above = grid[grid > operating + step / 2]
    return {
        "looser_threshold": float(below[-1]) if len(below) else operating - step,
        "stricter_threshold": float(above[0]) if len(above) else operating + step,
    }


def _range_of_interest(mated: Floats, non_mated: Floats) -> tuple[float, float]:
    """Return the lowest and highest of four thresholds: those for FMRs of 20% and 0.01%, and FNMRs of 2% and 30%."""
    thresholds = []
    for sample, shares in ((non_mated, (0.8, 0.9999)), (mated, (0.02, 0.3))):
        if len(sample):
            thresholds += [float(np.quantile(sample, share, method="lower")) for share in shares]
    return min(thresholds), max(thresholds)


def _nearest_round_step(rough_step: float) -> Decimal:
    """Return the nearest number such as 0.02, 0.025 or 0.03. As a Decimal, its multiples are round too."""
    unit = Decimal(10) ** math.floor(math.log10(rough_step))
    candidates = [Decimal(step) * unit for step in _ROUND_STEPS]
    return min(candidates, key=lambda step: abs(float(step) - rough_step))
