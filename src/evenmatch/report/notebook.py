"""What a notebook asks of a result: one table of the groups, or one chart."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

import polars as pl

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.errors import InputError, suggestion
from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.plots.curves import Axis, Points, curves
from evenmatch.report.plots.forest import Line, forest
from evenmatch.report.plots.heat import heat_map
from evenmatch.report.plots.trend import trend
from evenmatch.report.view import Outcome, Span, View, grouped
from evenmatch.result.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PlotKind = Literal["forest", "det", "sweep", "cross_group", "distributions", "trend"]
MOST_LINES = 200
_EVERYONE = "Everyone"


class _GroupRow(Protocol):
    @property
    def system(self) -> str: ...
    @property
    def variable(self) -> str | None: ...
    @property
    def group(self) -> str | None: ...
    @property
    def metric(self) -> str: ...


R = TypeVar("R", bound=_GroupRow)


def _choice(what: str, asked: str | None, known: Iterable[str | None]) -> str | None:
    """The one that was asked for, or else the first."""
    names = [name for name in dict.fromkeys(known) if name is not None]
    if asked is not None and asked not in names:
        raise InputError(f"There are no such figures for the {what} {asked!r}. {suggestion(str(asked), names)}")
    return next(iter(names), None) if asked is None else asked


def _systems(view: View, system: str | None) -> list[str]:
    _choice("system", system, view.systems)
    return view.systems if system is None else [system]


def group_summary(results: Results, variable: str | None, system: str | None) -> pl.DataFrame:
    view = View(results)
    systems = _systems(view, system)
    outcomes = [o for o in view.outcomes if o.system in systems and metric_entry(o.metric).kind != "score"]
    variable = _choice("variable", variable, (name for outcome in outcomes for name in view.variables(outcome)))
    values = {
        outcome: view.groups(outcome, variable) if variable else {_EVERYONE: overall}
        for outcome in outcomes
        if (overall := view.overall(outcome)) or variable
    }
    groups = list(dict.fromkeys(group for some in values.values() for group in some))
    cells = {
        f"{outcome.system} " * (len(systems) > 1) + outcome.metric: [some.get(group) for group in groups]
        for outcome, some in values.items()
        if any(value and value.estimate is not None for value in some.values())
    }
    rows = [{name: cell for name, column in cells.items() if (cell := column[at])} for at in range(len(groups))]
    people = [max((cell.subjects for cell in row.values() if cell.subjects is not None), default=None) for row in rows]
    withheld = [", ".join(name for name, cell in row.items() if cell.withheld) or None for row in rows]
    figures = [
        pl.Series(name + suffix, [getattr(cell, field, None) for cell in column], pl.Float64)
        for name, column in cells.items()
        for field, suffix in (("estimate", ""), ("lower", "_lower"), ("upper", "_upper"))
    ]
    named = [pl.Series("group", groups, pl.String), pl.Series("people", people, pl.Int64)]
    return pl.DataFrame([*named, *figures, pl.Series("not_compared", withheld, pl.String)])


class _Request:
    """The rows that one chart is asked to show."""

    def __init__(self, results: Results, metric: str | None, variable: str | None, system: str | None) -> None:
        self.results, self.view = results, View(results)
        self.systems = _systems(self.view, system)
        self._metric, self._variable = metric, variable

    def metric(self, known: Iterable[str]) -> str:
        if not (ordered := sorted(set(known), key=metric_order)):
            return ""  # The table is empty, which the chart's own message explains.
        if self._metric and self._metric not in ordered and metric_entry(self._metric).error:
            # An error rate stands for the scores that it is counted on.
            for entry in map(metric_entry, ordered):
                if entry.kind == "score" and entry.trials == metric_entry(self._metric).trials:
                    return entry.key
        return _choice("metric", self._metric, ordered) or ""

    def variable(self, known: Iterable[str | None]) -> str | None:
        return _choice("variable", self._variable, known)

    def rows(self, table: Sequence[R]) -> list[R]:
        return [row for row in table if row.system in self.systems]

    def label(self, row: _GroupRow) -> str:
        return f"{row.system}: " * (len(self.systems) > 1) + (row.group or _EVERYONE)

    def lines(self, rows: Sequence[R], metric: str) -> dict[str, list[R]]:
        """Each group's rows, or everyone's where there is no variable. A withheld group has no line."""
        if not (rows := [row for row in rows if row.metric == metric]):
            return {}
        variable = self.variable(row.variable for row in rows)
        lines = grouped(
            (row for row in rows if row.variable == variable and (row.group is None) == (variable is None)), self.label
        )
        return {label: line for label, line in lines.items() if not self._withheld(line[0])}

    def _withheld(self, row: _GroupRow) -> bool:
        value = self.view.groups(Outcome(row.system, row.metric), row.variable or "").get(row.group or "")
        return value is not None and value.withheld

    @property
    def threshold(self) -> float | None:
        """The operating threshold, where the systems shown have just one."""
        values = {row.value for row in self.results.thresholds if row.system in self.systems}
        return values.pop() if len(values) == 1 else None


def _named(lines: Iterable[str]) -> list[str]:
    return list(lines)[: len(style.COLOURS)]


def _forest(asked: _Request) -> list[Picture]:
    view = asked.view
    metric = asked.metric(outcome.metric for outcome in view.outcomes if outcome.system in asked.systems)
    outcomes = [Outcome(system, metric) for system in asked.systems]
    variable = asked.variable(name for outcome in outcomes for name in view.variables(outcome))
    parts = {
        f"{outcome.system}, " * (len(outcomes) > 1) + (variable or ""): [
            Line(group, Span(value.estimate, value.lower, value.upper), "withheld" if value.withheld else "plain")
            for group, value in (
                view.groups(outcome, variable) if variable else {_EVERYONE: view.overall(outcome)}
            ).items()
            if value and value.estimate is not None
        ]
        for outcome in outcomes
    }
    if (lines := sum(map(len, parts.values()))) > MOST_LINES:
        raise InputError(f"{lines:,} groups pass the limit of {MOST_LINES} for a forest plot. Use `summary`.")
    entry = metric_entry(metric)
    return [forest(parts, entry.title, "", percent=entry.kind == "rate")] if lines else []


def _sweep(asked: _Request) -> list[Picture]:
    rows = asked.rows(asked.results.sweep)
    metric = asked.metric(row.metric for row in rows)
    found = asked.lines(rows, metric)
    lines = {label: [(row.threshold, row.estimate) for row in line] for label, line in found.items()}
    bands = {label: [(row.threshold, row.lower, row.upper) for row in line] for label, line in found.items()}
    y = Axis(metric_entry(metric).title, True, "log")
    return curves(lines, _named(lines), Axis("Threshold"), y, "", guide=asked.threshold, bands=bands)


def _det(asked: _Request) -> list[Picture]:
    rows = asked.rows(asked.results.sweep)
    entries = [entry for entry in map(metric_entry, {row.metric for row in rows}) if entry.error]
    chosen = metric_entry(asked.metric(entry.key for entry in entries))
    sides = {entry.error: entry for entry in entries if entry.inputs == chosen.inputs}
    if len(sides) < 2:
        return []
    x, y = sides["false_positive"], sides["false_negative"]
    alarms = {(label, row.threshold): row.estimate for label, line in asked.lines(rows, x.key).items() for row in line}
    operating = {(row.system, row.value) for row in asked.results.thresholds if row.system_group is None}
    lines: dict[str, Points] = {}
    marked: dict[str, Points] = {}
    for label, line in asked.lines(rows, y.key).items():
        traced = [(row, alarm) for row in line if (alarm := alarms.get((label, row.threshold)))]
        lines[label] = [(alarm, row.estimate) for row, alarm in traced]
        marked[label] = [(alarm, row.estimate) for row, alarm in traced if (row.system, row.threshold) in operating]
    return curves(lines, _named(lines), Axis(x.short, True, "log"), Axis(y.short, True, "log"), "", marked=marked)


def _cross_group(asked: _Request) -> list[Picture]:
    rows = [row for row in asked.results.cross_group if row.system in asked.systems]
    if not rows:
        return []
    asked.metric(outcome.metric for outcome in asked.view.outcomes if metric_entry(outcome.metric).paired)
    chosen = (rows[0].system, asked.variable(row.variable for row in rows))
    rates = {
        (row.probe_group, row.reference_group): row.estimate
        for row in rows
        if (row.system, row.variable) == chosen and row.estimate is not None
    }
    down, across = (list(dict.fromkeys(pair[side] for pair in rates)) for side in (0, 1))
    if max(len(down), len(across)) > MOST_LINES:
        raise InputError(f"A heat map has at most {MOST_LINES} groups. Use the table `cross_group`.")
    titles = (f"Probe{asked.view.of(chosen[0])}", "Reference (false matches per 10,000)")
    return [heat_map(rates, down, across, titles, "")] if rates else []


def _distributions(asked: _Request) -> list[Picture]:
    rows = [row for row in asked.rows(asked.results.score_bins) if row.end > row.start]
    metric = asked.metric(row.metric for row in rows)
    lines = {
        label: [((row.start + row.end) / 2, row.share / (row.end - row.start)) for row in line]
        for label, line in asked.lines(rows, metric).items()
    }
    y = Axis(f"Density of {metric_entry(metric).name}")
    return curves(lines, _named(lines), Axis("Score"), y, "", guide=asked.threshold)


def _trend(asked: _Request) -> list[Picture]:
    rows = asked.rows(asked.results.periods)
    metric = asked.metric(row.metric for row in rows)
    found = asked.lines(rows, metric)
    lines = {label: {row.period: Span(row.estimate, row.lower, row.upper) for row in found[label]} for label in found}
    variables = {line[0].variable for line in found.values()}
    alarmed = (
        row
        for row in asked.rows(asked.results.changes)
        if row.alarm and row.versus is None and row.metric == metric and row.variable in variables
    )
    alarms = {label: [row.period for row in some] for label, some in grouped(alarmed, asked.label).items()}
    shown = _named(sorted(lines, key=lambda label: label not in alarms))
    title = metric_entry(metric).title + f", {len(shown)} of {len(lines)} groups" * (len(shown) < len(lines))
    return trend({label: lines[label] for label in lines if label in shown}, Axis(title, True), "", alarms=alarms)


_CHARTS: dict[str, tuple[Callable[[_Request], list[Picture]], str]] = {
    "forest": (_forest, "a measured rate"),
    "det": (_det, "both kinds of error in the table `sweep`, which needs scores and can be skipped"),
    "sweep": (_sweep, "errors in the table `sweep`, which needs scores and can be skipped"),
    "cross_group": (_cross_group, "the table `cross_group`, from non-mated 1:1 trials and a variable"),
    "distributions": (_distributions, "the table `score_bins`, which needs 1:1 scores and can be skipped"),
    "trend": (_trend, "the table `periods`, from [monitor] in the plan"),
}


def plot(results: Results, kind: str, metric: str | None, variable: str | None, system: str | None) -> "Figure":
    if kind not in _CHARTS:
        raise InputError(f"{kind!r} is not a kind of plot. {suggestion(str(kind), _CHARTS)}")
    chart, needs = _CHARTS[kind]
    if not (pictures := chart(_Request(results, metric, variable, system))):
        raise InputError(f"This result has nothing for a {kind} plot. It takes {needs}, for groups that are compared.")
    return style.live_figure(pictures[0])
