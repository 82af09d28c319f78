"""Which groups a public result may show.

A total, less the groups that are shown, gives the others together. So they must be several groups, with enough people
between them. What two variables give away together depends on who is in each group: an evaluation works that out
(`analysis/overlaps.py`) and records it in the table `suppressed`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from evenmatch.catalogue.metrics import Trials, metric_entry
from evenmatch.plan.analysis import Analysis
from evenmatch.result.labels import MISSING
from evenmatch.result.results import Results
from evenmatch.result.verdicts import SuppressedRow

_MOST_TO_ENUMERATE = 10_000_000


@dataclass(frozen=True)
class _Cell:
    people: int | None
    """None for a figure from a published table without counts."""
    trials: int
    small: bool
    compared: bool
    """It enters the differentials."""
    all_errors: bool


_Breakdown = dict[str, _Cell]
"""One system's groups of one variable, for one metric. Only groups that have people."""


class Disclosure:
    """What may be shown of each system, metric, variable and group. Whatever it has not seen may not.

    Metrics of the same trials can be worked out from each other, so they suppress the same groups, in every system.
    """

    def __init__(self, results: Results) -> None:
        """By the rules for one variable at a time."""
        plan = results.plan
        self.least = max(2, (plan.analysis if plan else Analysis()).min_subjects)
        self.left_out: set[str] = set()
        self.unproven: set[str] = set()
        """Variables left out only because nothing records how they overlap with others."""
        self._totals: dict[tuple[str, str, str | None], _Cell] = {}
        self._cells: dict[str, dict[tuple[str, str], _Breakdown]] = defaultdict(dict)
        self._collect(results)
        self.rare = self._rare_exceptions(results)
        """The metrics that are a kind of exception which too few people had."""
        self._parts = (
            {crossed.name: crossed.of for crossed in plan.intersections}
            if plan
            else {name: tuple(name.split("+")) for name in self._cells if "+" in name}
        )
        self._hidden: dict[str, dict[Trials, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._overlaps: dict[str, str] = {}
        for variable, breakdowns in self._cells.items():
            for trials in {metric_entry(metric).trials for _, metric in breakdowns}:
                small = (group for cells in self._alike(variable, trials) for group in cells if cells[group].small)
                self.hide(variable, trials, small)

    @classmethod
    def of(cls, results: Results) -> Self:
        """By every rule."""
        self = cls(results)
        for row in results.suppressed:
            if row.metric is None or row.group is None:
                self.left_out.add(row.variable)
            else:
                self._hidden[row.variable][metric_entry(row.metric).trials].add(row.group)
        if not results.provenance.overlaps_checked:
            self._assume_overlaps()
        return self

    def shows(self, system: str, metric: str, variable: str | None, group: str | None) -> bool:
        """Whether a group's value may be shown, or without a group the total's."""
        if variable in self.left_out or metric in self.rare:
            return False
        entry = metric_entry(metric)
        if variable is not None and group is not None:
            known = group in self._breakdown(system, metric, variable)
            return known and group not in self._hidden[variable][entry.trials]
        total = self._totals.get((system, _base(metric), variable))
        if total is None or (total.small and total.people != 0):
            return False
        if variable is None:
            return True
        # A pool of pairs, less the groups shown, would tell the pairs within suppressed groups from those across them.
        groups = self._breakdown(system, metric, variable).keys()
        hidden = groups & self._hidden[variable][entry.trials]
        return len(hidden) < len(groups) and not (hidden and entry.paired)

    def suppresses(self, system: str, metric: str, variable: str | None, *, compared: bool = False) -> bool:
        """Whether any group is suppressed or, with `compared`, any that entered the differentials."""
        if variable is None:
            return False
        cells = self._breakdown(system, metric, variable)
        whole = variable in self.left_out or metric in self.rare
        hidden = cells.keys() if whole else cells.keys() & self._hidden[variable][metric_entry(metric).trials]
        return any(cells[group].compared or not compared for group in hidden)

    @property
    def suppresses_anything(self) -> bool:
        few = any(total.small and total.people for key, total in self._totals.items() if key[2] is None)
        return few or bool(self.rare) or any(map(self._thinned, self._cells))

    def shown_groups(self, variable: str, trials: Trials) -> set[str]:
        groups = {group for cells in self._alike(variable, trials) for group in cells}
        return set() if variable in self.left_out else groups - self._hidden[variable][trials]

    def in_order_of_preference(self) -> list[str]:
        """Of two variables that overlap, the later gives way. One that has lost groups comes later."""
        return sorted(self._cells, key=lambda name: (name in self._parts, self._thinned(name)))

    def hide(self, variable: str, trials: Trials, groups: Iterable[str], overlaps: str | None = None) -> None:
        """Suppress some groups, and then the smallest others until no total gives them away."""
        hidden, alike = self._hidden[variable][trials], self._alike(variable, trials)
        hidden.update(groups)
        if overlaps is not None:
            self._overlaps.setdefault(variable, overlaps)
        while spare := [
            (cells[group].people or 0, group)
            for cells in alike
            if self._exposed([cells[group] for group in cells.keys() & hidden])
            for group in cells.keys() - hidden
        ]:
            hidden.add(min(spare)[1])

    def settle(self, variable: str) -> None:
        """Leave out whole an intersection that has nothing left to show, or a variable that another has emptied.

        An intersection's margins are published too, and between them they can fill a gap. So for each kind of trial,
        it loses every cell if it or one of its parts has lost any.
        """
        hidden, parts = self._hidden[variable], self._parts.get(variable, ())
        for trials in hidden if parts else ():
            if any(name in self.left_out or self._hidden[name].get(trials) for name in (variable, *parts)):
                hidden[trials] |= self.shown_groups(variable, trials)
        if (parts or variable in self._overlaps) and not any(self.shown_groups(variable, trials) for trials in hidden):
            self.left_out.add(variable)

    def rows(self) -> Iterator[SuppressedRow]:
        for variable, breakdowns in self._cells.items():
            lost: Iterable[tuple[str | None, str | None]] = dict.fromkeys(
                (metric, group)
                for (_, metric), cells in breakdowns.items()
                for group in cells
                if group in self._hidden[variable][metric_entry(metric).trials]
            )
            for metric, group in [(None, None)] if variable in self.left_out else lost:
                yield SuppressedRow(
                    variable=variable, metric=metric, group=group, overlaps=self._overlaps.get(variable)
                )

    def _collect(self, results: Results) -> None:
        for table in (results.rates, results.durations, results.scores):
            for row in table:
                people = row.trials if row.subjects is None else row.subjects
                dominated = row.reason == "dominant_subject" or (row.withheld and row.group != MISSING)
                small = dominated or (people is not None and people < self.least)
                all_errors = bool(row.trials) and getattr(row, "errors", None) == row.trials
                cell = _Cell(people, row.trials or 0, small, not row.withheld, all_errors)
                if row.variable is None or row.group is None:
                    self._totals[row.system, row.metric, row.variable] = cell
                elif people != 0:
                    self._cells[row.variable].setdefault((row.system, row.metric), {})[row.group] = cell

    def _rare_exceptions(self, results: Results) -> set[str]:
        """A kind of exception is free text from the log, and picks out the people who had it as a group does."""
        people = defaultdict(list)
        for row in results.rates:
            if row.variable is None and row.errors is not None and is_exception(row.metric):
                people[row.metric].append(row.errors)
        return {metric for metric, counts in people.items() if min(filter(None, counts), default=0) < self.least}

    def _breakdown(self, system: str, metric: str, variable: str) -> _Breakdown:
        return self._cells.get(variable, {}).get((system, _base(metric)), {})

    def _alike(self, variable: str, trials: Trials) -> list[_Breakdown]:
        breakdowns = self._cells.get(variable, {}).items()
        return [cells for (_, metric), cells in breakdowns if metric_entry(metric).trials == trials]

    def _thinned(self, variable: str) -> bool:
        return variable in self.left_out or any(self._hidden[variable].values())

    def _exposed(self, hidden: list[_Cell]) -> bool:
        """Whether the total, less the groups shown, says too much about these."""
        people = sum(cell.people or 0 for cell in hidden)
        return bool(hidden) and (len(hidden) == 1 or people < self.least or all(cell.all_errors for cell in hidden))

    def _assume_overlaps(self) -> None:
        """With only the groups' sizes to go by, take any overlap that they leave possible for a fact."""
        published: list[str] = []
        for variable in self.in_order_of_preference():
            for (system, metric), cells in self._cells[variable].items():
                trials = metric_entry(metric).trials
                shown = cells.keys() & self.shown_groups(variable, trials)
                if shown and self._may_leave_few(system, metric, [cells[group] for group in shown]):
                    self.hide(variable, trials, shown)
            self.settle(variable)
            if variable not in self.left_out and any(self._may_overlap(variable, other) for other in published):
                self.left_out.add(variable)
                self.unproven.add(variable)
            published.append(variable)

    def _may_leave_few(self, system: str, metric: str, shown: list[_Cell]) -> bool:
        """Whether the overall row, less these groups, may leave the trials of only a few people."""
        total = self._totals.get((system, metric, None))
        if total is None or not total.people:
            return False
        people = total.people - sum(cell.people or 0 for cell in shown)
        trials = total.trials - sum(cell.trials for cell in shown)
        # Few pairs across groups suggest that pairs were meant to stay within them.
        strays = metric_entry(metric).paired and trials < total.trials * min(0.25, 2 * self.least / total.people)
        return trials > 0 and (0 < people < self.least or strays)

    def _everyone(self, system: str, metric: str) -> int:
        total = self._totals.get((system, metric, None))
        return (total.people or 0) if total else 0

    def _sizes(self, system: str, metric: str, variable: str) -> list[int]:
        """Of the groups shown."""
        cells = self._breakdown(system, metric, variable).items()
        return [cell.people for group, cell in cells if cell.people and self.shows(system, metric, variable, group)]

    def _may_overlap(self, first: str, second: str) -> bool:
        for name, parts in self._parts.items():
            complete = not any(MISSING in cells for cells in self._cells.get(name, {}).values())
            if {first, second} <= {name, *parts} and name in self._cells and complete and not self._thinned(name):
                return False
        for system, metric in self._cells[first]:
            mine, theirs = (self._sizes(system, metric, name) for name in (first, second))
            if not mine or not theirs:
                continue
            everyone = max(sum(mine), sum(theirs), self._everyone(system, metric))
            if everyone > _MOST_TO_ENUMERATE:
                return True
            ours, others = _unions(mine, everyone), _unions(theirs, everyone)
            if any(ours & (others << gap) or others & (ours << gap) for gap in range(min(self.least, everyone))):
                return True
        return False


def _unions(sizes: list[int], everyone: int) -> int:
    """A bit for the size of each union of groups and of its complement, other than nobody and everyone."""
    bits = 1
    for size in (*sizes, everyone - sum(sizes)):
        bits |= bits << size
    return bits & ~(1 | 1 << everyone)


def is_exception(metric: str) -> bool:
    return metric.startswith("exception:")


def _base(metric: str) -> str:
    """A duration's percentiles have its people."""
    return metric.partition(":")[0] if metric_entry(metric).kind == "duration" else metric
