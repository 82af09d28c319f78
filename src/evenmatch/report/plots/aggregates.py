"""Charts of how the aggregates behave across many systems.

The aggregates are the Fairness Discrepancy Rate (FDR), the Inequity Rate, and the Gini Aggregation Rate for Biometric
Equitability (GARBE).

Each aggregate merges the unevenness of false matches and of false non-matches into one
number, with a weight from 0 to 1 on the false matches. An *audit* is one aggregate's rows, one for each weight. A row
has the aggregate's quantiles across the systems, and its `false_match_share`: the median share that false matches
contribute to the aggregate's distance from its value for equal groups.

- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments. Its `alt` text describes it for a
  reader who cannot see it.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.sentences.audit import AGGREGATE_NAMES, aggregate_value
from evenmatch.report.wording import listed, percent
from evenmatch.result.comparison import AggregateAuditRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VALUE_WHEN_EVEN = {"fdr": 1, "ir": 1, "garbe": 0}
"""Each aggregate's value where all groups are equal."""
_UNBOUNDED = ("ir",)
"""These aggregates have no upper bound and are drawn on a log scale. The others lie from 0 to 1."""
_HISTOGRAM_BINS = 40
_WEIGHT_TITLE = "Weight of false matches"


def spread_plot(measure: str, values: Sequence[float]) -> Picture:
    """Return a histogram of one aggregate's values across systems.

    A bounded aggregate is drawn over its whole range, to show how little of that range the systems use.
    """
    least = aggregate_value(measure, min(values))
    most = aggregate_value(measure, max(values))
    alt = f"Histogram of {AGGREGATE_NAMES[measure]} for {len(values)} systems, from {least} to {most}."
    return Picture(f"spread {measure}", alt, style.HALF_WIDTH, _draw_spread, {"measure": measure, "values": values})


def _draw_spread(measure: str, values: Sequence[float]) -> Axes:
    """Draw the histogram that `spread_plot` describes."""
    if measure in _UNBOUNDED:
        # The bins are equal on a log scale, from 1 to just beyond the largest value.
        log_of_last_edge = math.log(max(2.0, *values)) * 1.001
        edges = [math.exp(log_of_last_edge * step / _HISTOGRAM_BINS) for step in range(_HISTOGRAM_BINS + 1)]
    else:
        edges = [step / _HISTOGRAM_BINS for step in range(_HISTOGRAM_BINS + 1)]

    axes = style.canvas(style.HALF_WIDTH, height=1.75)
    axes.hist(values, edges, color=style.BLUE, histtype="stepfilled")
    style.set_ticks(axes, "x", log=measure in _UNBOUNDED)
    axes.yaxis.get_major_locator().set_params(nbins=4, integer=True)  # type: ignore[call-arg]
    name = AGGREGATE_NAMES[measure]
    axes.set(title=f"{name} across systems", xlabel=f"{name} ({_VALUE_WHEN_EVEN[measure]} is even)", ylabel="Systems")
    return axes


def weight_plot(measure: str, audit: Sequence[AggregateAuditRow]) -> Picture:
    """Return a chart of one aggregate against the weight, with its median, quartiles and range across the systems.

    `audit` has that aggregate's rows, from weight 0 to weight 1.
    """
    first = aggregate_value(measure, audit[0].median)
    last = aggregate_value(measure, audit[-1].median)
    alt = f"The median {AGGREGATE_NAMES[measure]} goes from {first} at weight 0 to {last} at weight 1."
    return Picture(f"weight {measure}", alt, style.HALF_WIDTH, _draw_weight, {"measure": measure, "audit": audit})


def _draw_weight(measure: str, audit: Sequence[AggregateAuditRow]) -> Axes:
    """Draw the chart that `weight_plot` describes."""

    def column(field: str) -> list[float]:
        return [getattr(row, field) for row in audit]

    weights = column("weight")
    axes = style.canvas(style.HALF_WIDTH, height=1.75)
    axes.fill_between(weights, column("minimum"), column("maximum"), color=style.BLUE, alpha=0.12, linewidth=0)
    axes.fill_between(
        weights, column("lower_quartile"), column("upper_quartile"), color=style.BLUE, alpha=0.3, linewidth=0
    )
    axes.plot(weights, column("median"), color=style.BLUE)
    style.set_ticks(axes, "y", log=measure in _UNBOUNDED and max(column("maximum")) > 10)
    axes.set(title=f"{AGGREGATE_NAMES[measure]} as the weight moves", xlabel=_WEIGHT_TITLE, xlim=(0, 1))
    return axes


def share_plot(audits: Mapping[str, Sequence[AggregateAuditRow]], weight: float) -> Picture:
    """Return a chart of each aggregate's `false_match_share`, against the weight that is put on false matches.

    `audits` has each aggregate's rows. The text for a reader who cannot see the chart gives the shares at `weight`.
    """
    shares = []
    for measure, audit in audits.items():
        for row in audit:
            if row.weight == weight:
                shares.append(f"{percent(row.false_match_share)} of {AGGREGATE_NAMES[measure]}")
    alt = f"At weight {weight:g}, false matches make up {listed(shares)}."
    return Picture("false match share", alt, style.HALF_WIDTH, _draw_share, {"audits": audits})


def _draw_share(audits: Mapping[str, Sequence[AggregateAuditRow]]) -> Axes:
    """Draw the chart that `share_plot` describes."""
    labels = [AGGREGATE_NAMES[measure] for measure in audits]
    legend_height = style.legend_height(labels)
    axes = style.canvas(style.HALF_WIDTH, height=2.9 + legend_height, bottom=0.42 + legend_height)
    handles = []
    for index, audit in enumerate(audits.values()):
        weights = [row.weight for row in audit]
        shares = [math.nan if row.false_match_share is None else row.false_match_share for row in audit]
        handles += axes.plot(weights, shares, marker=style.line_marker(index), markersize=3, **style.line_style(index))
    axes.set(title="The share that false matches make up", xlabel=_WEIGHT_TITLE)
    style.set_ticks(axes, "y", percent=True)
    style.add_legend(axes, handles, labels)
    return axes
