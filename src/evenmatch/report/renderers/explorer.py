"""The figures that the HTML explorer shows. Each is copied from the results, and none is computed.

A system has a list of positions: the thresholds of its sweep, one of which is where it was evaluated. Each row of a
table has its figures by position. Adjusted figures, the intervals of ratios and verdicts exist only at that one.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.catalogue.reasons import REASONS
from evenmatch.report.renderers.outline import Node, clean
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import percent
from evenmatch.result.rates import Gap
from evenmatch.result.results import Results

MOST_FIGURES = 200_000
"""Rates by threshold, over all systems. Variables past it are left out, those with most groups first."""
MOST_PAIRS = 28
"""With more pairs of groups than this, a variable's ratios are only those to the overall rate."""

R = TypeVar("R")
_Key = tuple[str, str | None, str]
"""A system, a variable and a metric."""


def _by_table(rows: Iterable[R]) -> dict[_Key, list[R]]:
    def key(row: Any) -> _Key:
        return row.system, row.variable, row.metric

    return grouped(rows, key)


def _figures(row: object, *more: str) -> list[float | None]:
    values = (getattr(row, field, None) for field in ("estimate", "lower", "upper", *more))
    return [float(f"{value:.7g}") if isinstance(value, float) else value for value in values]


def _kept(share: float) -> str:
    return f"from {percent(share)} of its trials" if share < 1 else ""


def _gap_key(row: Any) -> tuple[str, str | None, str | None]:
    return row.measure, row.group, row.versus


def _gap_name(row: Gap) -> str:
    entry = MEASURES[row.measure]
    if entry.arity == "pair":
        return f"“{row.group}” {'over' if entry.parity else 'minus'} “{row.versus}”"
    return f"“{row.group}”, {entry.name}" if row.group else f"All groups, {entry.name}"


class _Explorer:
    def __init__(self, results: Results) -> None:
        self._thresholds = grouped(results.thresholds, lambda row: row.system)
        self._rates, self._sweep = _by_table(results.rates), _by_table(results.sweep)
        self._gaps, self._swept_gaps = _by_table(results.differentials), _by_table(results.sweep_differentials)
        self._adjusted, self._adjusted_gaps = (
            _by_table(results.adjusted_rates),
            _by_table(results.adjusted_differentials),
        )
        self._criteria = _by_table(row for row in results.criteria if row.rule is None)
        self._keys = grouped(dict.fromkeys((*self._sweep, *self._adjusted)), lambda key: key[0])
        self.left_out = self._too_large()

    def _too_large(self) -> list[str]:
        sizes = {
            variable: sum(len(self._sweep[key]) for key in keys)
            for variable, keys in grouped(self._sweep, lambda key: key[1]).items()
        }
        room, left_out = MOST_FIGURES, []
        for variable in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[variable]
            if room < 0 and variable is not None:
                left_out.append(variable)
        return left_out

    def system(self, name: str) -> Node | None:
        if not (keys := self._keys.get(name)):
            return None
        own = self._thresholds.get(name, [])
        evaluated = own[0].value if len(own) == 1 and own[0].system_group is None else None
        swept = sorted({row.threshold for key in keys for row in self._sweep.get(key, ())})
        # Thresholds by group, or a system's own decisions, have no place on the scale of one threshold.
        thresholds = swept if evaluated in swept else [evaluated, *swept]
        places = {threshold: place for place, threshold in enumerate(thresholds)}
        metrics = sorted({key[2] for key in keys}, key=metric_order)
        variables = [variable for variable in dict.fromkeys(key[1] for key in keys) if variable not in self.left_out]
        return {
            "name": clean(name),
            "thresholds": thresholds,
            "evaluated": places[evaluated],
            "distance": any(row.direction == "distance" for row in own),
            "variables": [
                self._variable([(name, variable, metric) for metric in metrics], places, places[evaluated])
                for variable in (variables if variables == [None] else filter(None, variables))
            ],
        }

    def _variable(self, keys: Sequence[_Key], places: dict[float | None, int], evaluated: int) -> Node:
        views = [{"by": None, "tables": [self._crude(key, places, evaluated) for key in keys if key in self._rates]}]
        for by in dict.fromkeys(row.by for key in keys for row in self._adjusted.get(key, ())):
            tables = [self._standardised(key, by, evaluated) for key in keys]
            views.append({"by": clean(by), "tables": [table for table in tables if table["rates"]]})  # type: ignore[dict-item]
        return {"name": clean(keys[0][1] or "Everyone"), "views": views}

    def _limits(self, key: _Key) -> dict[tuple[str, str | None, str | None], list[Node]]:
        return {
            gap: [
                {
                    "most": row.limit,
                    "verdict": row.verdict,
                    "either": MEASURES[row.measure].arity == "pair",
                    "advised": row.level == "should",
                }
                for row in rows
            ]
            for gap, rows in grouped(self._criteria.get(key, ()), _gap_key).items()
        }

    def _crude(self, key: _Key, places: dict[float | None, int], evaluated: int) -> Node:
        rates = []
        for each in dict.fromkeys((key, (key[0], None, key[2]))):
            limits, swept = self._limits(each), grouped(self._sweep.get(each, ()), lambda row: row.group)
            for row in self._rates.get(each, ()):
                if row.trials and (row.group is not None or row.variable is None):
                    at = {places[point.threshold]: _figures(point, "errors") for point in swept.get(row.group, ())}
                    if at.get(evaluated, [None, None])[1] is None:
                        at[evaluated] = _figures(row, "errors")
                    because = f": {REASONS[row.reason]}" if row.reason else ""
                    rates.append({
                        "name": clean(row.group or "Everyone"), "trials": row.trials, "at": at,
                        "remark": f"not compared{because}" if row.withheld else "",
                        "limits": limits.get(("rate", row.group, None), []),
                    })  # fmt: skip
        limits, swept_gaps, gaps = self._limits(key), grouped(self._swept_gaps.get(key, ()), _gap_key), []
        for gap in _shown(self._gaps.get(key, ()), limits):
            at = {places[point.threshold]: _figures(point) for point in swept_gaps.get(_gap_key(gap), ())}
            gaps.append(_gap(gap, at | {evaluated: _figures(gap)}, limits.get(_gap_key(gap), [])))
        return _table(key, rates, gaps)

    def _standardised(self, key: _Key, by: str, evaluated: int) -> Node:
        rates: list[Node] = [
            {
                "name": clean(row.group), "trials": None, "at": {evaluated: _figures(row)}, "limits": [],
                "remark": REASONS[row.reason] if row.reason else _kept(row.share_kept),
            }
            for row in self._adjusted.get(key, ())
            if row.by == by
        ]  # fmt: skip
        gaps = _shown([row for row in self._adjusted_gaps.get(key, ()) if row.by == by], ())
        return _table(key, rates, [_gap(gap, {evaluated: _figures(gap)}, []) for gap in gaps])


def _shown(gaps: Sequence[Gap], limited: Iterable[tuple[str, str | None, str | None]]) -> list[Gap]:
    """The ratios, and any other measure that a criterion limits."""
    measures = {measure for measure, _, _ in limited}
    measures |= {entry.key for entry in MEASURES.values() if entry.parity == 1 and entry.clause and entry.limitable}
    chosen = [gap for gap in gaps if gap.measure in measures]
    pairs = {(gap.group, gap.versus) for gap in chosen if MEASURES[gap.measure].arity == "pair"}
    return [gap for gap in chosen if len(pairs) <= MOST_PAIRS or MEASURES[gap.measure].arity != "pair"]


def _gap(gap: Gap, at: dict[int, list[float | None]], limits: list[Node]) -> Node:
    return {"name": clean(_gap_name(gap)), "points": MEASURES[gap.measure].in_metric_units, "at": at, "limits": limits}


def _table(key: _Key, rates: list[Node], gaps: list[Node]) -> Node:
    entry = metric_entry(key[2])
    return {"title": clean(entry.title), "short": clean(entry.short), "rates": rates, "gaps": gaps}


def explorer_data(results: Results) -> Node | None:
    """Nothing where there is neither a sweep nor an adjusted rate."""
    view, explorer = View(results), _Explorer(results)
    if not (systems := [found for name in view.systems if (found := explorer.system(name))]):
        return None
    return {"level": view.level, "systems": systems, "left_out": [clean(name) for name in explorer.left_out]}
