"""Rates and differentials across thresholds, and DET curves as an illustration (7.4.4)."""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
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
    numbers,
)
from evenmatch.report.plots.curves import Axis, Points, curves
from evenmatch.report.sections.parts import (
    EVERYONE,
    compared_groups,
    drawn_systems,
    featured_or_everyone,
    first_then_folded,
    for_systems,
    named_groups,
    not_drawn,
)
from evenmatch.report.sentences.study import gallery_sentence
from evenmatch.report.view import Outcome, View, grouped
from evenmatch.report.wording import count, interval, number, percent, points

LISTED_THRESHOLDS = 10


class _Sweep:
    """One system's sweep, for one variable or for everyone."""

    def __init__(self, view: View, outcomes: Sequence[Outcome], variable: str | None) -> None:
        self.view, self.outcomes, self.variable = view, outcomes, variable
        self.system = system = outcomes[0].system
        rows = [row for row in view.rows(view.results.sweep, system) if row.variable in (None, variable)]
        self.rows = grouped(
            sorted(rows, key=lambda row: row.threshold), lambda row: (row.metric, row.variable, row.group)
        )
        own = [row.value for row in view.rows(view.results.thresholds, system)]
        self.operating = own[0] if len(own) == 1 else None
        self.named = named_groups(view, outcomes, variable) if variable else [EVERYONE]
        self.about = (f" by {variable}" if variable else "") + view.of(system)
        gaps = (row for row in view.rows(view.results.sweep_differentials, system) if row.variable == variable)
        self.gaps = grouped(sorted(gaps, key=lambda row: row.threshold), lambda row: (row.metric, row.measure))

    def lines(self, outcome: Outcome) -> dict[str, Points]:
        groups = compared_groups(self.view, outcome, self.variable) if self.variable else [None]
        return {
            group or EVERYONE: [
                (row.threshold, row.estimate) for row in self.rows.get((outcome.metric, self.variable, group), ())
            ]
            for group in groups
        }

    def _alt(self, what: str) -> str:
        return f"{what} against the threshold{self.about}. The table of thresholds gives the values."

    def _name(self, kind: str) -> str:
        return f"{kind} {self.view.named(self.system)} {self.variable or ''}"

    def _rates(self, outcome: Outcome) -> list[Picture]:
        title = metric_entry(outcome.metric).title
        own = {name: (outcome.metric, self.variable, name if self.variable else None) for name in self.named}
        bands = {
            name: [(row.threshold, row.lower, row.upper) for row in self.rows.get(key, ()) if row.upper is not None]
            for name, key in own.items()
        }
        return curves(
            self.lines(outcome), self.named, Axis("Threshold"), Axis(title, True, "log"), self._alt(title),
            guide=self.operating, bands=bands, name=self.view.file_name("sweep", outcome, self.variable),
        )  # fmt: skip

    def _differentials(self) -> list[Picture]:
        two = len(self.named) == 2
        lines: dict[str, Points] = {}
        title = "Max over geomean"
        for outcome in self.outcomes:
            rows = self.gaps.get((outcome.metric, "ratio" if two else "max_over_geomean"), [])
            lines[metric_entry(outcome.metric).short] = [(row.threshold, row.estimate) for row in rows]
            title = f"Ratio of {rows[0].group} to {rows[0].versus}" if two and rows else title
        alt, name = self._alt(title), self._name("sweep differentials")
        return curves(
            lines, list(lines), Axis("Threshold"), Axis(title, scale="log"), alt, guide=self.operating, name=name
        )

    def _det(self) -> list[Picture]:
        if len(self.outcomes) != 2:
            return []
        misses, alarms = (self.lines(outcome) for outcome in self.outcomes)
        traced = {
            group: [
                (threshold, alarm, miss)
                for (threshold, miss), (_, alarm) in zip(misses[group], alarms[group], strict=False)
            ]
            for group in misses
            if group in alarms
        }
        lines = {group: [(alarm or 0, miss) for _, alarm, miss in found] for group, found in traced.items()}
        marked = {
            group: [(alarm or 0, miss) for at, alarm, miss in found if at == self.operating]
            for group, found in traced.items()
        }
        y, x = (metric_entry(outcome.metric).short for outcome in self.outcomes)
        alt = f"DET curves{self.about}, as an illustration only."
        return curves(
            lines,
            self.named,
            Axis(x, True, "log"),
            Axis(f"DET (illustration only): {y}", True, "log"),
            alt,
            marked=marked,
            name=self._name("det"),
        )

    def figures(self) -> list[Figure]:
        rates = [picture for outcome in self.outcomes for picture in self._rates(outcome)]
        line = " The upright line is the operating threshold." if self.operating is not None else ""
        if any(row.lower is not None for rows in self.rows.values() for row in rows):
            line += f" The bands are pointwise {self.view.level} intervals: each holds at its own threshold."
        gaps, det = self._differentials(), self._det()
        caption = (
            f"The differential across thresholds{self.about}, which grows noisy where errors are few. " if gaps else ""
        )
        caption += (
            "The DET curves are an illustration only, and no finding rests on them."
            + " The common threshold is marked on each." * (self.operating is not None)
        ) * bool(det)
        return [
            Figure(
                f"Error rates across thresholds{self.about}.{line} A curve ends where it has no errors.",
                rates,
            ),
            Figure(caption.strip(), [*gaps, *det]),
        ]

    def table(self) -> Table:
        every = sorted({row.threshold for rows in self.rows.values() for row in rows})
        stride = max(1, round(len(every) / LISTED_THRESHOLDS))
        start = every.index(self.operating) % stride if self.operating in every else 0
        shown = every[start::stride]
        digits = next((n for n in range(4, 17) if len({number(value, n) for value in shown}) == len(shown)), 17)
        rows: list[list[Cell]] = [
            [Mark(number(at, digits), "quiet") if at == self.operating else number(at, digits)] for at in shown
        ]
        titles = ["Threshold"]
        for outcome in self.outcomes:
            short = metric_entry(outcome.metric).short
            titles += [
                f"{short}: errors",
                f"{short}: everyone",
                f"{short}: groups, %",
                f"{short}: max over geomean",
            ]
            overall = {row.threshold: row for row in self.rows.get((outcome.metric, None, None), ())}
            groups = [dict(line) for line in self.lines(outcome).values()] if self.variable else []
            summary = {row.threshold: row.estimate for row in self.gaps.get((outcome.metric, "max_over_geomean"), ())}
            for cells, at in zip(rows, shown, strict=True):
                values = [value for group in groups if (value := group.get(at)) is not None]
                cells += [count(overall[at].errors), percent(overall[at].estimate)] if at in overall else ["", ""]
                cells += [
                    interval(min(values), max(values), points) if values else "",
                    number(summary[at]) if at in summary else "",
                ]
        note = f"Counts are exact. results.json has all {len(every)} thresholds, for every group."
        if self.operating in shown:
            note += " The operating threshold is shaded."
        if self.gaps:
            note += " Max over geomean follows the plan’s zero rule where a group has no errors."
        return Table(
            f"Error rates and differentials at selected thresholds{self.about}",
            numbers(*titles),
            rows,
            [note],
        )


def _system(view: View, system: str) -> Iterator[Block]:
    swept = {row.metric for row in view.rows(view.results.sweep, system) if row.trials}
    metrics = sorted((metric for metric in swept if metric_entry(metric).error), key=metric_order)
    if not metrics:
        return
    outcomes = [Outcome(system, metric) for metric in metrics]
    if gallery := gallery_sentence(view, system):
        yield Notice(gallery, "note")
    if len(view.rows(view.results.thresholds, system)) > 1:
        yield Text("This system varies its threshold by group. These results show what one common threshold would do.")
    variables = featured_or_everyone(view, outcomes)[: 1 if len(view.systems) > 1 else None]
    sweeps = [_Sweep(view, outcomes, variable) for variable in variables]
    parts: list[list[Block]] = [[*sweep.figures(), sweep.table()] for sweep in sweeps]
    if len(view.systems) > 2:
        parts[0][-1] = Fold("Rates and differentials at selected thresholds", [parts[0][-1]])
    yield from first_then_folded("The same for other variables", parts)
    yield from not_drawn(view, outcomes, [sweep.variable for sweep in sweeps], "sweep")


def tradeoff_section(view: View) -> Section:
    blocks = for_systems(view, drawn_systems(view), lambda system: _system(view, system))
    return Section("Across thresholds", blocks, "7.4.4")
