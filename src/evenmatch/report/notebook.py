"""What a notebook asks of a result: one table of the groups (`Result.summary`), or one chart (`Result.plot`).

The user may name a system, a metric and a variable. If no system is named, all are shown. If no metric or variable is
named, the first one that the result has figures for is used. This module only picks the rows: `charts` and `plots` draw
them, just as they do for the report. The user gives the plan's names. The table has those too, and charts show labels.

- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- A `View` is a result with look-ups by system, metric, variable and group. A row with no variable is for everyone.
- A *sweep* is a group's error rate at each of a range of thresholds.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from evenmatch.catalogue.metrics import is_metric, metric_entry, metric_order
from evenmatch.errors import InputError, suggestion
from evenmatch.findings.index import ResultIndex, SystemMetric, span_of
from evenmatch.findings.metric_kinds import is_rate, is_score
from evenmatch.report import charts, style
from evenmatch.report.document import Picture
from evenmatch.report.labels.tables import LongTable
from evenmatch.report.plots.forest import ForestLine, forest
from evenmatch.report.plots.heat import heat_map
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, chart_title
from evenmatch.result.base import GroupValue, Row, grouped
from evenmatch.result.explain import ChangeRow
from evenmatch.result.model import Results
from evenmatch.result.values import Value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_GROUPS = 200
"""A forest plot or a heat map of more groups than this would be too large to read."""

_RowT = TypeVar("_RowT", bound=GroupValue)
_LongRowT = TypeVar("_LongRowT", bound=Row)


def _choose(what: str, requested: str | None, available: Iterable[str | None]) -> str | None:
    """Return the name that the user asked for, or else the first available one, or None if there is none.

    Raise an `InputError` if the name is not available. `what` is "system", "metric" or "variable", for its message.
    """
    names = [name for name in dict.fromkeys(available) if name is not None]
    if requested is None:
        return names[0] if names else None
    if requested not in names:
        raise InputError(f"There are no such figures for the {what} {requested!r}. {suggestion(str(requested), names)}")
    return requested


def _choose_systems(view: ResultIndex, requested: str | None) -> list[str]:
    """Return the one system that the user asked for, or else all of them."""
    if requested is None:
        return view.systems
    _choose("system", requested, view.systems)  # Called only to raise an error if there is no such system.
    return [requested]


def _variables_of(view: ResultIndex, system_metrics: Iterable[SystemMetric]) -> list[str]:
    """Return the variables by which any of these metrics was split. A variable may be listed more than once."""
    variables = []
    for system_metric in system_metrics:
        variables += view.variables(system_metric)
    return variables


def _values_by_group(view: ResultIndex, system_metric: SystemMetric, variable: str | None) -> dict[str, Value]:
    """Return a metric's value for each group of the variable, or for everyone where there is no variable."""
    if variable:
        return view.groups(system_metric, variable)
    overall = view.overall(system_metric)
    return {EVERYONE: overall} if overall else {}


# The table


def group_summary(results: Results, variable: str | None, system: str | None) -> pl.DataFrame:
    """Return a table with a row for each group, and the estimate and limits of each rate and duration as columns.

    A group that has neither people in any trial nor a figure is left out.
    """
    view = ResultIndex(results)
    systems = _choose_systems(view, system)
    system_metrics = [key for key in view.system_metrics if key.system in systems and not is_score(key.metric)]
    variable = _choose("variable", variable, _variables_of(view, system_metrics))

    is_occupied: dict[str, bool] = {}
    values_by_column = {}
    for system_metric in system_metrics:
        values = _values_by_group(view, system_metric, variable)
        for group, value in values.items():
            is_occupied[group] = is_occupied.get(group, False) or value.estimate is not None or bool(value.subjects)
        if any(value.estimate is not None for value in values.values()):
            column = f"{system_metric.system} {system_metric.metric}" if len(systems) > 1 else system_metric.metric
            values_by_column[column] = values
    return _summary_frame([group for group, occupied in is_occupied.items() if occupied], values_by_column)


def _summary_frame(groups: Sequence[str], values_by_column: Mapping[str, Mapping[str, Value]]) -> pl.DataFrame:
    """Return the frame of `group_summary`, from each column's values by group.

    A group's metrics may rest on different numbers of people, and the column `people` gives the largest. The column
    `not_compared` names the metrics in which the group is withheld.
    """
    people = []
    not_compared = []
    for group in groups:
        group_values = {column: values[group] for column, values in values_by_column.items() if group in values}
        counts = [value.subjects for value in group_values.values() if value.subjects is not None]
        people.append(max(counts, default=None))
        withheld = [column for column, value in group_values.items() if value.withheld]
        not_compared.append(", ".join(withheld) or None)

    series = [pl.Series("group", groups, pl.String), pl.Series("people", people, pl.Int64)]
    for column, values in values_by_column.items():
        for field, suffix in (("estimate", ""), ("lower", "_lower"), ("upper", "_upper")):
            figures = [getattr(values[group], field) if group in values else None for group in groups]
            series.append(pl.Series(column + suffix, figures, pl.Float64))
    series.append(pl.Series("not_compared", not_compared, pl.String))
    return pl.DataFrame(series)


# The charts


def _is_main_error_rate(metric: str) -> bool:
    """Return whether a metric is FMR, FNMR, FPIR or FNIR."""
    return metric_entry(metric).error_type is not None


class _PlotRequest:
    """The systems, metric and variable that a user asked to see, and the means to pick their rows from a table."""

    def __init__(
        self, results: Results, metric: str | None, variable: str | None, system: str | None, axes_count: int
    ) -> None:
        self.view = View(results)
        self.results = self.view.results
        labels = self.view.labels
        self.systems = [labels.system(name) for name in _choose_systems(ResultIndex(results), system)]
        self._metric = metric
        self._variable = variable
        self.names_a_variable = variable is not None
        self.axes_count = axes_count  # How many axes the user gave to draw into.

    def choose_metric(self, available: Iterable[str]) -> str:
        """Return the metric to draw: the one that the user named, or else the first available in the catalogue's order.

        If the user named an error rate that this chart lacks, return the scores of the same kind of trial where the
        chart has them, such as the mated scores for FNMR. If no metric is available, return "". No row has that metric,
        so nothing is drawn, and `plot` says what is lacking.
        """
        metrics = sorted(set(available), key=metric_order)
        if not metrics:
            return ""
        if self._metric and self._metric not in metrics and _is_main_error_rate(self._metric):
            trial_kind = metric_entry(self._metric).trial_kind
            for metric in metrics:
                if is_score(metric) and metric_entry(metric).trial_kind == trial_kind:
                    return metric
        if self._metric and self._metric not in metrics and is_metric(self._metric):
            # The name is spelt rightly, and the nearest one may be the opposite error, as `fmr` is of `frr`.
            choices = ", ".join(map(repr, metrics))
            raise InputError(f"There are no such figures for the metric {self._metric!r}. Choose from: {choices}.")
        return _choose("metric", self._metric, metrics) or ""

    def choose_variable(self, available: Iterable[str | None]) -> str | None:
        """Return the label of the variable to split by, or None if there is none and the chart is of everyone."""
        labels = self.view.labels
        name = _choose("variable", self._variable, (labels.variable_key(label) for label in available if label))
        return None if name is None else labels.variable(name)

    def system_rows(self, table: Sequence[_RowT]) -> list[_RowT]:
        """Return a table's rows of the systems to show."""
        return [row for row in table if row.system in self.systems]

    def long_rows(self, table: LongTable[_LongRowT]) -> list[_LongRowT]:
        """Return a long table's rows of the systems to show."""
        return table.labelled(row for system in self.systems for row in table.all_stored(system))

    def label(self, row: GroupValue | ChangeRow) -> str:
        """Return the legend's name for a row's group, with the system where several are shown."""
        group = row.group or EVERYONE
        return f"{row.system}: {group}" if len(self.systems) > 1 else group

    def rows_by_label(self, rows: Sequence[_RowT], metric: str) -> dict[str, list[_RowT]]:
        """Return one metric's rows for each group, or for everyone where there is no variable.

        Groups that are withheld from comparisons are left out.
        """
        rows = [row for row in rows if row.metric == metric]
        if not rows:
            return {}
        variable = self.choose_variable(row.variable for row in rows)
        if variable is None:
            rows = [row for row in rows if row.variable is None and row.group is None]
        else:
            rows = [row for row in rows if row.variable == variable and row.group is not None]
        by_label = grouped(rows, self.label)
        return {label: group_rows for label, group_rows in by_label.items() if not self._is_withheld(group_rows[0])}

    def _is_withheld(self, row: GroupValue) -> bool:
        """Return whether a row's group enters no comparison, as when it has too few people."""
        if row.variable is None:  # The row is for everyone.
            return False
        values = self.view.groups(SystemMetric(row.system, row.metric), row.variable)
        return row.group in values and values[row.group].withheld

    def shared_threshold(self, systems: Collection[str]) -> float | None:
        """Return the operating threshold if it is the same for all of these systems, and otherwise None."""
        thresholds = {row.value for row in self.results.thresholds if row.system in systems}
        return thresholds.pop() if len(thresholds) == 1 else None

    def panels(self, lines: Mapping[str, list[_RowT]]) -> list[tuple[dict[str, list[_RowT]], float | None]]:
        """Return the lines of each panel of a chart whose axis is the score, with the threshold to mark in it.

        Systems with different thresholds may score on different scales, so each gets a panel. So does each system if
        the user gave several axes.
        """
        lines_by_system: dict[str, dict[str, list[_RowT]]] = {}
        for label, rows in lines.items():
            lines_by_system.setdefault(rows[0].system, {})[label] = rows
        threshold = self.shared_threshold(lines_by_system)
        if threshold is not None and self.axes_count <= 1:
            return [(dict(lines), threshold)]
        return [(own_lines, self.shared_threshold([system])) for system, own_lines in lines_by_system.items()]


def _labels_to_colour(labels: Iterable[str]) -> list[str]:
    """Return the first labels, as many as a chart has colours for."""
    return list(labels)[: style.MOST_COLOURED_LINES]


def _forest(request: _PlotRequest) -> list[Picture]:
    """Return the forest plot of each group's value, with the systems one under another."""
    view = request.view
    metric = request.choose_metric(key.metric for key in view.system_metrics if key.system in request.systems)
    system_metrics = [SystemMetric(system, metric) for system in request.systems]
    variable = request.choose_variable(_variables_of(view, system_metrics))

    parts = {}
    for system_metric in system_metrics:
        heading = variable or ""
        if len(system_metrics) > 1:
            heading = f"{system_metric.system}, {variable}" if variable else system_metric.system
        parts[heading] = [
            ForestLine(group, span_of(value), "withheld" if value.withheld else "plain")
            for group, value in _values_by_group(view, system_metric, variable).items()
            if value.estimate is not None
        ]

    line_count = sum(len(lines) for lines in parts.values())
    if line_count > _MOST_GROUPS:
        raise InputError(f"{line_count:,} groups pass the limit of {_MOST_GROUPS} for a forest plot. Use `summary`.")
    if line_count == 0:
        return []
    return [forest(parts, chart_title(metric), alt="", percent=is_rate(metric))]


def _sweep(request: _PlotRequest) -> list[Picture]:
    """Return the chart of an error rate against the threshold."""
    rows = request.long_rows(request.view.sweep)
    metric = request.choose_metric(row.metric for row in rows)
    pictures = []
    for sweeps, threshold in request.panels(request.rows_by_label(rows, metric)):
        pictures += charts.sweep_chart(sweeps, _labels_to_colour(sweeps), metric, threshold=threshold)
    return pictures


def _det(request: _PlotRequest) -> list[Picture]:
    """Return the DET chart of the chosen error rate and its opposite, such as FNMR and FMR.

    It has a curve for each group if there is one system or the user named a variable, and otherwise for each system.
    """
    if request.names_a_variable or len(request.systems) == 1:
        return _det_of_groups(request)
    available: list[str] = []
    for of_searches, metrics in charts.DET_METRICS.items():
        if any(charts.det_rates(request.view, system, of_searches) for system in request.systems):
            available += metrics
    if not available:
        return []
    chosen = metric_entry(request.choose_metric(available))
    return charts.systems_det_chart(request.view, request.systems, chosen.is_of_searches)


def _det_of_groups(request: _PlotRequest) -> list[Picture]:
    """Return the DET chart with a curve for each group, if both of its error rates were swept."""
    rows = request.long_rows(request.view.sweep)
    swept_metrics = {row.metric for row in rows}
    error_rates = [metric_entry(metric) for metric in swept_metrics if _is_main_error_rate(metric)]
    if not error_rates:
        return []
    chosen = metric_entry(request.choose_metric(entry.key for entry in error_rates))
    # The two rates must come from the same kind of input, so that FMR goes with FNMR and FPIR with FNIR.
    alike = [entry for entry in error_rates if entry.is_of_searches == chosen.is_of_searches]
    entry_by_error_type = {entry.error_type: entry for entry in alike}
    if len(entry_by_error_type) < 2:
        return []
    false_positive = entry_by_error_type["false_positive"]
    false_negative = entry_by_error_type["false_negative"]

    all_false_positives = request.rows_by_label(rows, false_positive.key)
    false_negatives = request.rows_by_label(rows, false_negative.key)
    # Only the thresholds at which a group has false positives are passed on. A group with no false positive at any
    # threshold then has no curve, and stays out of the legend.
    false_positives = {
        label: [row for row in all_false_positives.get(label, ()) if row.estimate] for label in false_negatives
    }
    # A threshold with a `system_group` is one of several that a system varies by group, and gets no marker.
    common_thresholds = [row for row in request.results.thresholds if row.system_group is None]
    return charts.det_chart(
        false_positives,
        false_negatives,
        _labels_to_colour(false_negatives),
        x_title=false_positive.label,
        y_title=false_negative.label,
        operating_points={(row.system, row.value) for row in common_thresholds},
    )


def _cross_group(request: _PlotRequest) -> list[Picture]:
    """Return the heat map of the FMR for each pairing of groups, for the first system that has one."""
    rows = request.long_rows(request.view.cross_group)
    if not rows:
        return []
    # The map is always of the FMR. This call only refuses a request for a metric that is not about non-mated pairs.
    entries = [metric_entry(key.metric) for key in request.view.system_metrics]
    request.choose_metric(entry.key for entry in entries if entry.has_two_people and not entry.of_whole_transactions)
    system = rows[0].system
    variable = request.choose_variable(row.variable for row in rows)
    rates = {
        (row.probe_group, row.reference_group): row.estimate
        for row in rows
        if row.system == system and row.variable == variable and row.estimate is not None
    }
    if not rates:
        return []

    probe_groups = list(dict.fromkeys(probe for probe, _ in rates))
    reference_groups = list(dict.fromkeys(reference for _, reference in rates))
    if max(len(probe_groups), len(reference_groups)) > _MOST_GROUPS:
        raise InputError(f"A heat map has at most {_MOST_GROUPS} groups. Use the table `cross_group`.")
    row_title = f"Probe{request.view.caption_suffix(system)}"
    column_title = "Reference (false matches per 10,000)"
    return [heat_map(rates, probe_groups, reference_groups, row_title, column_title, alt="")]


def _distributions(request: _PlotRequest) -> list[Picture]:
    """Return the chart of each group's distribution of mated or of non-mated scores."""
    bins = charts.drawable_bins(request.long_rows(request.view.score_bins))
    metric = request.choose_metric(row.metric for row in bins)
    pictures = []
    for histograms, threshold in request.panels(request.rows_by_label(bins, metric)):
        pictures += charts.distribution_chart(histograms, _labels_to_colour(histograms), metric, threshold=threshold)
    return pictures


def _trend(request: _PlotRequest) -> list[Picture]:
    """Return the chart of a rate by period. Where there are too many groups, those with an alarm are kept first."""
    rows = request.system_rows(request.results.periods)
    metric = request.choose_metric(row.metric for row in rows)
    periods = request.rows_by_label(rows, metric)

    variables = {group_rows[0].variable for group_rows in periods.values()}
    changes = [
        row
        for row in request.results.changes
        if row.system in request.systems and row.metric == metric and row.variable in variables
    ]
    # An alarm marks a period in which a rate rose by more than chance explains.
    # One with `versus` is on the ratio of two groups, and belongs to neither group's line.
    alarms = grouped((row for row in changes if row.alarm and row.versus is None), request.label)

    kept = _labels_to_colour(sorted(periods, key=lambda label: label not in alarms))
    title = metric_entry(metric).title
    if len(kept) < len(periods):
        title += f", {len(kept)} of {len(periods)} groups"
    kept_periods = {label: group_rows for label, group_rows in periods.items() if label in kept}
    return charts.trend_chart(kept_periods, alarms, title, shade_baseline=False)


def _discard(request: _PlotRequest) -> list[Picture]:
    """Return the charts of each group's FNMR, and of the share that it loses, as attempts are discarded."""
    rows = request.system_rows(request.results.discard)
    curves = request.rows_by_label(rows, request.choose_metric(row.metric for row in rows))
    turned_away = {label for label, curve in curves.items() if any(row.turned_away for row in curve)}
    kept = _labels_to_colour(sorted(curves, key=lambda label: label not in turned_away))
    pictures = charts.discard_charts(curves, [label for label in curves if label in kept])
    return pictures[:1] if request.axes_count == 1 else pictures


class _ChartKind(NamedTuple):
    """One kind of chart that `plot` offers."""

    pictures: Callable[[_PlotRequest], list[Picture]]
    """Returns a picture for each panel, or an empty list if the result has nothing to draw."""
    needs: str
    """What a result must hold for it, in words for the error message."""
    takes_transactions: bool = False
    """Whether it can show a rate of whole transactions, such as the FRR."""


_CHART_KINDS = {
    "forest": _ChartKind(_forest, "a measured rate", takes_transactions=True),
    "det": _ChartKind(_det, "both kinds of error in the table `sweep`, which needs scores and can be skipped"),
    "sweep": _ChartKind(_sweep, "errors in the table `sweep`, which needs scores and can be skipped"),
    "cross_group": _ChartKind(_cross_group, "the table `cross_group`, from non-mated 1:1 trials and a variable"),
    "distributions": _ChartKind(_distributions, "the table `score_bins`, which needs 1:1 scores and can be skipped"),
    "trend": _ChartKind(_trend, "the table `periods`, from [monitor] in the plan", takes_transactions=True),
    "discard": _ChartKind(_discard, "the table `discard`, from [discard] in the plan"),
}


def plot(
    results: Results, kind: str, metric: str | None, variable: str | None, system: str | None, ax: Any = None
) -> "Figure":
    """Return one chart as a Matplotlib figure, or raise an `InputError` that says why it cannot be drawn.

    `ax` is the user's axes to draw into, or a sequence with axes for each panel. Without it, the figure is a new one.
    """
    if kind not in _CHART_KINDS:
        raise InputError(f"{kind!r} is not a kind of plot. {suggestion(str(kind), _CHART_KINDS)}")
    chart = _CHART_KINDS[kind]
    if metric and metric_entry(metric).of_whole_transactions and not chart.takes_transactions:
        raise InputError(
            f"A {kind} plot is of single comparisons. {metric!r} is a rate of whole transactions, and holds only at "
            "the threshold that was run, since that decided who tried again.",
            "Draw its forest or trend plot, or name a rate of attempts: 'fnmr' or 'fmr'.",
        )
    all_axes = _axes_list(ax)
    pictures = chart.pictures(_PlotRequest(results, metric, variable, system, len(all_axes)))
    if not pictures:
        raise InputError(
            f"This result has nothing for a {kind} plot. It takes {chart.needs}, for groups that are compared."
        )
    if not all_axes:
        return style.live_figure(*pictures)
    if len(pictures) == 1 and len(all_axes) > 1:
        raise InputError(f"This {kind} plot has one panel, and `ax` holds {len(all_axes)} axes.", "Give one of them.")
    if kind == "discard" and len(pictures) != len(all_axes):
        raise InputError(f"A discard plot has two panels, and `ax` holds {len(all_axes)} axes.", "Give one or two.")
    if len(pictures) != len(all_axes):
        raise InputError(
            f"This {kind} plot has a panel for each of {len(pictures)} systems, since their scores may be on different "
            "scales.",
            f"Add system= to draw one of them, or give a list of {len(pictures)} axes as `ax`.",
        )
    figures = [style.draw_into(picture, axes) for picture, axes in zip(pictures, all_axes, strict=True)]
    return figures[0]


def _axes_list(ax: Any) -> list["Axes"]:
    """Return the argument `ax` as a list. It may be None, one Matplotlib axes, or a list or an array of them."""
    from matplotlib.axes import Axes

    if ax is None:
        return []
    all_axes = list(np.ravel(ax))
    if not all_axes or not all(isinstance(axes, Axes) for axes in all_axes):
        raise InputError(f"ax: give Matplotlib axes, as from `figure, ax = plt.subplots()`, not {type(ax).__name__}.")
    return all_axes
