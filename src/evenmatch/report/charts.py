"""The charts that both the report and `Result.plot` draw from the rows of a result.

The caller chooses the groups, and passes each group's rows under the label that the legend should show. The functions
here turn those rows into points and axes. Each returns a list of its pictures, which is empty if there is nothing to
draw. Forest plots and heat maps need no such step: `plots.forest` and `plots.heat` take the estimates as they are.

These arguments mean the same in every function:

- `coloured`: the labels of the curves that get a colour and a place in the legend. The other curves are grey.
- `alt`: what the picture shows, for a reader who cannot see it.
- `name`: the words that name the picture's file.

A `Picture` is a chart that is not drawn yet. A *sweep* is one group's error rate at each of a range of thresholds.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric, span_of
from evenmatch.report.document import Picture
from evenmatch.report.plots.curves import Axis, curves
from evenmatch.report.plots.det import DetCurve, det_of_systems
from evenmatch.report.plots.trend import trend
from evenmatch.report.view import View
from evenmatch.report.wording import chart_title, listed
from evenmatch.result.base import Span
from evenmatch.result.discard import DiscardRow
from evenmatch.result.explain import ChangeRow, PeriodRow
from evenmatch.result.rates import SweepRow
from evenmatch.result.scores import ScoreBinRow

DET_METRICS = {False: ("fmr", "fnmr"), True: ("fpir", "fnir")}
"""The false positive and the false negative rate of a DET chart, by whether it is of 1:N searches."""


def sweep_chart(
    sweeps: Mapping[str, Sequence[SweepRow]],
    coloured: Sequence[str],
    metric: str,
    *,
    threshold: float | None,
    alt: str = "",
    name: str = "",
) -> list[Picture]:
    """Return the chart of each group's error rate against the threshold, on a log scale and with its intervals.

    An upright line marks `threshold`, the one at which the system operates.
    """
    lines = {}
    bands = {}
    for label, rows in sweeps.items():
        lines[label] = [(row.threshold, row.estimate) for row in rows]
        bands[label] = [(row.threshold, row.lower, row.upper) for row in rows]
    y = Axis(chart_title(metric), percent=True, scale="log")
    return curves(lines, coloured, Axis("Threshold"), y, alt, guide=threshold, bands=bands, name=name)


def det_chart(
    false_positives: Mapping[str, Sequence[SweepRow]],
    false_negatives: Mapping[str, Sequence[SweepRow]],
    coloured: Sequence[str],
    *,
    x_title: str,
    y_title: str,
    operating_points: Collection[tuple[str, float | None]],
    alt: str = "",
    name: str = "",
) -> list[Picture]:
    """Return the detection error trade-off (DET) chart: each group's false negative against its false positive rate.

    A group needs a sweep of both rates, and its curve has a point for each threshold that is in both. The points at
    `operating_points`, which are given as (system, threshold), get a marker.
    """
    lines: dict[str, list[tuple[float, float | None]]] = {}
    marked: dict[str, list[tuple[float, float | None]]] = {}
    for label, rows in false_negatives.items():
        if label not in false_positives:
            continue
        # An unknown rate is taken as 0, which a log axis leaves out.
        false_positive_rate_at = {row.threshold: row.estimate or 0 for row in false_positives[label]}
        lines[label] = []
        marked[label] = []
        for row in rows:
            if row.threshold not in false_positive_rate_at:
                continue
            point = (false_positive_rate_at[row.threshold], row.estimate)
            lines[label].append(point)
            if (row.system, row.threshold) in operating_points:
                marked[label].append(point)
    x = Axis(x_title, percent=True, scale="log")
    y = Axis(y_title, percent=True, scale="log")
    return curves(lines, coloured, x, y, alt, marked=marked, name=name)


def det_rates(view: View, system: str, of_searches: bool) -> tuple[Span, Span] | None:
    """Return everyone's false positive and false negative rate at a system's operating point, or None without both."""
    x, y = (view.overall(SystemMetric(system, metric)) for metric in DET_METRICS[of_searches])
    if x is None or y is None or x.estimate is None or y.estimate is None:
        return None
    return span_of(x), span_of(y)


def systems_det_chart(view: View, systems: Sequence[str], of_searches: bool, name: str = "") -> list[Picture]:
    """Return the DET chart with everyone's curve for each of these systems, either for 1:N searches or for 1:1 trials.

    Each system's operating point is marked. A system without a sweep, such as one that gives only decisions, has that
    point alone. A system that lacks one of the two rates is left out.
    """
    false_positive, false_negative = DET_METRICS[of_searches]
    det_curves = []
    for system in systems:
        rates = det_rates(view, system, of_searches)
        if rates is None:
            continue
        of_everyone = view.sweep.rows(system, None)
        x_at = {row.threshold: row.estimate for row in of_everyone if row.metric == false_positive}
        y_at = {row.threshold: row.estimate for row in of_everyone if row.metric == false_negative}
        points = [(x_at[threshold] or 0.0, y_at[threshold] or 0.0) for threshold in sorted(x_at.keys() & y_at.keys())]
        det_curves.append(DetCurve(system, points, *rates))
    x_title = metric_entry(false_positive).label
    y_title = f"DET (illustration only): {metric_entry(false_negative).label}"
    alt = f"DET curves of {listed([curve.name for curve in det_curves])}, as an illustration only."
    return det_of_systems(det_curves, x_title, y_title, alt, name)


def discard_charts(rows: Mapping[str, Sequence[DiscardRow]], coloured: Sequence[str], name: str = "") -> list[Picture]:
    """Return two charts against the share of everyone's attempts that is discarded, with their intervals.

    The first has each group's FNMR among the attempts that are kept, and the second the share that it loses.
    """
    rates, rate_bands, losses, loss_bands = {}, {}, {}, {}
    for label, curve in rows.items():
        rates[label] = [(row.share, row.estimate) for row in curve]
        rate_bands[label] = [(row.share, row.lower, row.upper) for row in curve]
        losses[label] = [(row.share, row.discarded) for row in curve]
        loss_bands[label] = [(row.share, row.discarded_lower, row.discarded_upper) for row in curve]
    x = Axis("Share of all attempts discarded, at most", percent=True)
    rate_axis = Axis("FNMR of the attempts that are kept", percent=True)
    loss_axis = Axis("Share of the group’s attempts discarded", percent=True)
    rate_alt = "Each group’s FNMR against the share of all attempts that is discarded for low quality."
    loss_alt = "The share of its attempts that each group loses, against the share of all attempts that is discarded."
    return [
        *curves(rates, coloured, x, rate_axis, rate_alt, bands=rate_bands, name=f"{name} fnmr".strip()),
        *curves(losses, coloured, x, loss_axis, loss_alt, bands=loss_bands, name=f"{name} lost".strip()),
    ]


def drawable_bins(bins: Iterable[ScoreBinRow]) -> list[ScoreBinRow]:
    """Return the bins of a histogram without those of no width, which have no density to draw."""
    return [row for row in bins if row.end > row.start]


def distribution_chart(
    histograms: Mapping[str, Sequence[ScoreBinRow]],
    coloured: Sequence[str],
    metric: str,
    *,
    threshold: float | None,
    alt: str = "",
    name: str = "",
) -> list[Picture]:
    """Return the chart of the density of each group's scores, with an upright line at `threshold`."""
    lines = {}
    for label, bins in histograms.items():
        midpoints = [(row.start + row.end) / 2 for row in bins]
        densities = [row.share / (row.end - row.start) for row in bins]
        lines[label] = list(zip(midpoints, densities, strict=True))
    y = Axis(f"Density of {metric_entry(metric).name}")
    return curves(lines, coloured, Axis("Score"), y, alt, guide=threshold, name=name)


def trend_chart(
    periods: Mapping[str, Sequence[PeriodRow]],
    alarms: Mapping[str, Sequence[ChangeRow]],
    title: str,
    *,
    shade_baseline: bool,
    alt: str = "",
    name: str = "",
) -> list[Picture]:
    """Return the chart of each group's rate by period, with a ring around each of its `alarms`.

    `alarms` has, for each group, the periods in which its rate rose by more than chance explains. `shade_baseline`
    shades the first periods, which set the level that later ones are compared with.

    Every group gets a colour, so pass no more groups than `style.MOST_COLOURED_LINES`.
    """
    lines = {}
    baseline_periods: set[str] = set()
    for label, rows in periods.items():
        lines[label] = {row.period: span_of(row) for row in rows}
        if shade_baseline:
            baseline_periods.update(row.period for row in rows if row.baseline)
    alarm_periods = {label: [row.period for row in rows] for label, rows in alarms.items()}
    return trend(lines, title, alt, alarms=alarm_periods, baseline_count=len(baseline_periods), name=name)
