"""Error rates and differentials across thresholds, with DET curves as an illustration (7.4.4).

A sweep holds exact counts of errors at each of a range of thresholds. It shows whether a gap that is seen at the
operating threshold, the one at which the system was evaluated, would also be seen at others.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- A *folded* block is collapsed on a screen, and moved to the annex on paper.
- A *differential* is a measure of the gap between groups. *Max over geomean* is the highest group's rate over the
  geometric mean of all the groups' rates.
- A `Picture` is a chart that is not drawn yet. Functions return a list of them, which is empty if there is nothing to
  draw.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.index import SystemMetric
from evenmatch.report.charts import DET_METRICS, det_chart, det_rates, sweep_chart, systems_det_chart
from evenmatch.report.document import (
    Block,
    Cell,
    Figure,
    Fold,
    Mark,
    Notice,
    Picture,
    Section,
    Table,
    Text,
    number_columns,
)
from evenmatch.report.plots.curves import Axis, Points, curves
from evenmatch.report.sections.explanation import tabled_systems
from evenmatch.report.sections.layout import NOT_MEASURED
from evenmatch.report.sections.selection import (
    charted_groups,
    charted_variables,
    coloured_groups,
    leading_systems,
    left_out_note,
    single_threshold,
    undrawn_variables_remark,
)
from evenmatch.report.sentences.study import gallery_sentence
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    bare_percent,
    capital,
    count,
    interval,
    number,
    paragraph,
    percent,
    system_name,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.rates import SweepDifferentialRow, SweepRow

_LISTED_THRESHOLDS = 10
"""The table lists about this many of the sweep's thresholds."""
_FEWEST_DIGITS = 4
_MOST_DIGITS = 17
"""This many significant digits tell any two floats apart."""


def sweep_section(view: View) -> Section:
    """Return the section with all the systems' DET curves, each one's table across thresholds, and a few charts.

    Where there is one system, its first variable's charts are in the body. All else is folded away.
    """
    blocks: list[Block] = [_systems_det_figure(view)]
    details: list[Block] = []
    swept = {system: _swept_error_rates(view, system) for system in view.systems}
    drawn = leading_systems(view, [key for keys in swept.values() for key in keys])
    for system in drawn:
        variables = charted_variables(view, swept[system])
        sweeps = [_VariableSweep(view, swept[system], variable) for variable in variables]
        place = blocks if len(view.systems) == 1 else details
        place += _remarks(view, system)
        for sweep in sweeps:
            place += [_rates_figure(sweep), _differentials_and_det_figure(sweep)]
            details.append(_thresholds_table(sweep))
            place = details
        details += undrawn_variables_remark(view, swept[system], variables, result_table="sweep")
    undrawn = [system for system in view.systems if swept[system] and system not in drawn]
    tabled = [system for system in undrawn if system in tabled_systems(view)]
    for system in tabled:
        variable = charted_variables(view, swept[system])[0]
        details += [*_remarks(view, system), _thresholds_table(_VariableSweep(view, swept[system], variable))]
    notes = left_out_note(len(undrawn), "systems’ charts", "sweep")
    notes += left_out_note(len(undrawn) - len(tabled), "systems’ tables", "sweep")
    details += [Text(note, "aside") for note in notes]
    blocks.append(Fold("Each group’s rates, and the gaps, across thresholds", details))
    return Section("Across thresholds", blocks, clause="7.4.4", topics=[topic("sweep")])


def _swept_error_rates(view: View, system: str) -> list[SystemMetric]:
    """Return those of FNMR, FMR, FNIR and FPIR that a system has across thresholds, in that order."""
    swept = {row.metric for row in view.sweep.all_stored(system) if row.trials}
    return [
        SystemMetric(system, metric) for metric in sorted(swept, key=metric_order) if metric_entry(metric).error_type
    ]


def _systems_det_figure(view: View) -> Figure:
    """Return the figure with the DET curves of all 1:1 systems in one chart, and of all 1:N systems in another."""
    if len(view.systems) == 1:
        return Figure("", [])
    pictures = [
        *systems_det_chart(view, view.systems, of_searches=False, name="det"),
        *systems_det_chart(view, view.systems, of_searches=True, name="det searches"),
    ]
    sentences = [
        "Each system’s trade-off between its two errors, for everyone together. Lower and further left is better.",
        "A marker is the system’s operating point, and a marker without a curve is a system that has no figures at "
        "other thresholds, as when it gives only decisions.",
        "The DET curves are an illustration only, and no finding rests on them.",
    ]
    if any(metric_entry(metric).is_of_searches for _, metric in view.system_metrics):
        sentences.append("Search results hold for the tested gallery only.")
    without_point = [
        system for system in view.systems if not any(det_rates(view, system, kind) for kind in DET_METRICS)
    ]
    if without_point:
        sentences.append(f"One of the two errors was {NOT_MEASURED} for {systems_named(without_point)}.")
    return Figure(paragraph(*sentences), pictures)


def _remarks(view: View, system: str) -> Iterator[Block]:
    """Yield what must be known to read one system's charts: its gallery, and that it varies its threshold."""
    about_the_gallery = gallery_sentence(view, system, most_variables=0)
    if about_the_gallery:
        yield Notice(about_the_gallery, "note")
    if len(view.rows(view.results.thresholds, system)) > 1:
        who = capital(system_name(system)) if view.system_label(system) else "This system"
        yield Text(f"{who} varies its threshold by group. These results show what one common threshold would do.")


class _VariableSweep:
    """The sweep of one system's error rates, split by one variable, or for everyone if `variable` is None.

    Attributes:
        rates: The rows for everyone and for the variable, from the lowest threshold on.
        differentials: The variable's differentials, in the same order.
        operating_threshold: The system's threshold, or None if it has none or varies it by group.
        coloured_groups: The labels of the curves that get a colour.
        caption_suffix: The end of a caption, which names the variable and, where there are several, the system.
    """

    def __init__(self, view: View, system_metrics: Sequence[SystemMetric], variable: str | None) -> None:
        self.view = view
        self.system_metrics = system_metrics
        self.system = system_metrics[0].system
        self.variable = variable

        rates = view.sweep.rows(self.system, None)
        if variable is not None:
            rates = [*rates, *view.sweep.rows(self.system, variable)]
        self.rates = sorted(rates, key=lambda row: row.threshold)
        self._rates_by_curve = grouped(self.rates, lambda row: (row.metric, row.variable, row.group))
        gaps = view.sweep_differentials.rows(self.system, variable)
        self.differentials = sorted(gaps, key=lambda row: row.threshold)

        self.operating_threshold = single_threshold(view, self.system)
        self.coloured_groups = coloured_groups(view, system_metrics, variable)
        by_variable = f" by {variable}" if variable else ""
        self.caption_suffix = by_variable + view.caption_suffix(self.system)

    def overall_rates(self, metric: str) -> list[SweepRow]:
        """Return everyone's rate at each threshold."""
        return self._rates_by_curve.get((metric, None, None), [])

    def group_rates(self, system_metric: SystemMetric) -> dict[str, list[SweepRow]]:
        """Return each compared group's rate at each threshold, by the label of its curve."""
        return {
            label: self._rates_by_curve.get((system_metric.metric, self.variable, group), [])
            for label, group in charted_groups(self.view, system_metric, self.variable).items()
        }

    def differential(self, metric: str, measure: str) -> list[SweepDifferentialRow]:
        """Return one measure of the gap between groups at each threshold."""
        return [row for row in self.differentials if row.metric == metric and row.measure == measure]

    def alt_text(self, what: str) -> str:
        """Return the description of a chart of `what` against the threshold, for a reader who cannot see it."""
        return f"{what} against the threshold{self.caption_suffix}. The table of thresholds gives the values."

    def file_name(self, kind: str) -> str:
        """Return the words that name the file of a chart which shows all of the error rates."""
        return f"{kind} {self.view.system_label(self.system)} {self.variable or ''}"


def _rates_figure(sweep: _VariableSweep) -> Figure:
    """Return the figure with a chart for each error rate against the threshold."""
    pictures = []
    for system_metric in sweep.system_metrics:
        pictures += sweep_chart(
            sweep.group_rates(system_metric),
            sweep.coloured_groups,
            system_metric.metric,
            threshold=sweep.operating_threshold,
            alt=sweep.alt_text(metric_entry(system_metric.metric).title),
            name=sweep.view.file_name("sweep", system_metric, sweep.variable),
        )
    caption = f"Error rates across thresholds{sweep.caption_suffix}."
    if sweep.operating_threshold is not None:
        caption += " The upright line is the operating threshold."
    if any(row.lower is not None for row in sweep.rates):
        caption += f" The bands are pointwise {sweep.view.confidence_label} intervals: each holds at its own threshold."
    caption += " A curve ends where it has no errors."
    return Figure(caption, pictures, [topic("sweep")])


def _differentials_and_det_figure(sweep: _VariableSweep) -> Figure:
    """Return the figure with the chart of the differentials and the DET chart, as far as each can be drawn."""
    differentials = _differentials_pictures(sweep)
    det = _det_pictures(sweep)
    sentences = []
    if differentials:
        sentences.append(
            f"The differential across thresholds{sweep.caption_suffix}, which grows noisy where errors are few."
        )
    if det:
        sentences.append("The DET curves are an illustration only, and no finding rests on them.")
        if sweep.operating_threshold is not None:
            sentences.append("The common threshold is marked on each.")
    return Figure(" ".join(sentences), [*differentials, *det])


def _differentials_pictures(sweep: _VariableSweep) -> list[Picture]:
    """Return the chart of a differential against the threshold, with a curve for each error rate.

    The differential is the ratio of the two groups if there are just two, and otherwise max over geomean.
    """
    has_two_groups = len(sweep.coloured_groups) == 2
    measure = "ratio" if has_two_groups else "max_over_geomean"
    title = "Max over geomean"
    lines: dict[str, Points] = {}
    for _, metric in sweep.system_metrics:
        rows = sweep.differential(metric, measure)
        lines[metric_entry(metric).label] = [(row.threshold, row.estimate) for row in rows]
        if has_two_groups and rows:
            title = f"Ratio of {rows[0].group} to {rows[0].versus}"
    return curves(
        lines,
        list(lines),
        Axis("Threshold"),
        Axis(title, scale="log"),
        alt=sweep.alt_text(title),
        guide=sweep.operating_threshold,
        name=sweep.file_name("sweep differentials"),
    )


def _det_pictures(sweep: _VariableSweep) -> list[Picture]:
    """Return the DET chart, if the system has exactly two error rates to set against each other."""
    if len(sweep.system_metrics) != 2:
        return []
    # In the catalogue's order a false negative rate comes before its false positive rate.
    false_negative, false_positive = sweep.system_metrics
    return det_chart(
        sweep.group_rates(false_positive),
        sweep.group_rates(false_negative),
        sweep.coloured_groups,
        x_title=metric_entry(false_positive.metric).label,
        y_title=f"DET (illustration only): {metric_entry(false_negative.metric).label}",
        operating_points=[(sweep.system, sweep.operating_threshold)],
        alt=f"DET curves{sweep.caption_suffix}, as an illustration only.",
        name=sweep.file_name("det"),
    )


def _thresholds_table(sweep: _VariableSweep) -> Table:
    """Return the table of the rates and differentials at about ten evenly spaced thresholds of the sweep."""
    all_thresholds = sorted({row.threshold for row in sweep.rates})
    thresholds = _evenly_spaced(all_thresholds, including=sweep.operating_threshold)
    digits = _digits_to_tell_apart(thresholds)

    rows: list[list[Cell]] = []
    for threshold in thresholds:
        text = number(threshold, digits)
        rows.append([Mark(text, "quiet") if threshold == sweep.operating_threshold else text])
    titles = ["Threshold"]
    for system_metric in sweep.system_metrics:
        short = metric_entry(system_metric.metric).short
        titles += [f"{short}: errors", f"{short}: everyone", f"{short}: groups, %", f"{short}: max over geomean"]
        for row, cells in zip(rows, _metric_cells(sweep, system_metric, thresholds), strict=True):
            row.extend(cells)

    note = f"Counts are exact. results.json has all {len(all_thresholds)} thresholds, for every group."
    if sweep.operating_threshold in thresholds:
        note += " The operating threshold is shaded."
    if sweep.differentials:  # The zero rule says which small rate stands in for 0 in the geometric mean.
        note += " Max over geomean follows the plan’s zero rule where a group has no errors."
    caption = f"Error rates and differentials at selected thresholds{sweep.caption_suffix}"
    return Table(caption, number_columns(*titles), rows, [note], topics=[topic("sweep", "table")])


def _evenly_spaced(thresholds: list[float], including: float | None) -> list[float]:
    """Return every nth threshold, so that there are about ten. `including` is among them if it is in the list."""
    stride = max(1, round(len(thresholds) / _LISTED_THRESHOLDS))
    start = thresholds.index(including) % stride if including in thresholds else 0
    return thresholds[start::stride]


def _digits_to_tell_apart(thresholds: Sequence[float]) -> int:
    """Return the fewest significant digits, from four on, at which no two of these thresholds look the same."""
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        if len({number(threshold, digits) for threshold in thresholds}) == len(thresholds):
            return digits
    return _MOST_DIGITS


def _metric_cells(
    sweep: _VariableSweep, system_metric: SystemMetric, thresholds: Sequence[float]
) -> Iterator[list[str]]:
    """Yield four cells for each threshold: all errors, everyone's rate, the groups' range, and max over geomean."""
    overall_at = {row.threshold: row for row in sweep.overall_rates(system_metric.metric)}
    summary_at = {row.threshold: row.estimate for row in sweep.differential(system_metric.metric, "max_over_geomean")}
    group_rates_at: dict[float, list[float]] = {}
    if sweep.variable:
        for rows in sweep.group_rates(system_metric).values():
            for row in rows:
                if row.estimate is not None:
                    group_rates_at.setdefault(row.threshold, []).append(row.estimate)

    for threshold in thresholds:
        overall = overall_at.get(threshold)
        group_rates = group_rates_at.get(threshold)
        yield [
            count(overall.errors) if overall else "",
            percent(overall.estimate) if overall else "",
            interval(min(group_rates), max(group_rates), bare_percent) if group_rates else "",
            number(summary_at[threshold]) if threshold in summary_at else "",
        ]
