"""Which groups a public result may show.

A total and all but one of its parts give away the last part. So what is suppressed under any total must be
several groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evenmatch.plan.model import Plan
from evenmatch.result.results import Results

DEFAULT_MIN_SUBJECTS = 20
_MISSING = "(missing)"
# Metrics of the same trials can be worked out from each other, so they suppress the same groups.
_TRIALS = {
    "fnmr": "mated", "false_reject": "mated", "comparison_failure": "mated", "mated_score": "mated",
    "fmr": "non-mated", "non_mated_score": "non-mated",
    "fnir": "mated searches", "misidentification": "mated searches", "fpir": "non-mated searches",
}  # fmt: skip


@dataclass(frozen=True)
class _Cell:
    people: int
    small: bool
    compared: bool
    """It enters the differentials."""
    all_errors: bool


_Breakdown = dict[str, _Cell]
"""One system's groups of one variable, for one metric. Only groups that have people."""


class Disclosure:
    """What may be shown of each system, metric, variable and group. Whatever it has not seen may not."""

    def __init__(self, results: Results) -> None:
        plan = results.plan
        self.least = max(2, plan.analysis.min_subjects if plan else DEFAULT_MIN_SUBJECTS)
        self.measured: set[tuple[str, str]] = set()
        self._totals: set[tuple[str, str, str | None]] = set()
        self._cells: dict[str, dict[tuple[str, str], _Breakdown]] = defaultdict(dict)
        self._collect(results)
        self._hidden = {variable: self._suppress(cells) for variable, cells in self._cells.items()}
        self.left_out = self._left_out(plan)

    def shows(self, system: str, metric: str, variable: str | None, group: str | None) -> bool:
        """Whether a group's value may be shown, or without a group the total's."""
        if variable in self.left_out:
            return False
        if variable is None:
            return (system, _base(metric), None) in self._totals
        breakdown = self._breakdown(system, metric, variable)
        if group is None:
            # Without any group, a pool only serves to isolate the pairs across groups.
            some = any(self.shows(system, metric, variable, name) for name in breakdown)
            return some and (system, _base(metric), variable) in self._totals
        return group in breakdown and group not in self._hidden[variable][_trials(metric)]

    def suppresses(self, system: str, metric: str, variable: str | None, *, compared: bool = False) -> bool:
        """Whether any group is suppressed or, with `compared`, any that entered the differentials."""
        return variable is not None and any(
            not self.shows(system, metric, variable, group) and (cell.compared or not compared)
            for group, cell in self._breakdown(system, metric, variable).items()
        )

    def shows_gap(self, system: str, metric: str, variable: str | None, group: str | None, versus: str | None) -> bool:
        """Whether every value behind a differential may be shown."""
        if variable is not None and group is None:
            known = variable not in self.left_out and bool(self._breakdown(system, metric, variable))
            return known and not self.suppresses(system, metric, variable, compared=True)
        return all(self.shows(system, metric, variable, name) for name in {group, versus or group})

    def _breakdown(self, system: str, metric: str, variable: str) -> _Breakdown:
        return self._cells.get(variable, {}).get((system, _base(metric)), {})

    def _collect(self, results: Results) -> None:
        for table in (results.rates, results.durations, results.scores):
            for row in table:
                # A published table may give no sizes. Its figures are public already.
                people = next((n for n in (row.subjects, row.trials) if n is not None), self.least)
                self.measured.add((row.system, row.metric))
                if row.variable is None or row.group is None:
                    if people >= self.least:
                        self._totals.add((row.system, row.metric, row.variable))
                elif people:
                    named = row.group != _MISSING
                    # A large group is withheld when one person is in all its trials.
                    small = people < self.least or (row.withheld and named)
                    all_errors = bool(row.trials) and getattr(row, "errors", None) == row.trials
                    cell = _Cell(people, small, named and not row.withheld, all_errors)
                    self._cells[row.variable].setdefault((row.system, row.metric), {})[row.group] = cell

    def _suppress(self, breakdowns: Mapping[tuple[str, str], _Breakdown]) -> dict[str, set[str]]:
        """One variable's suppressed groups by kind of trial: the same for every system."""
        sizes: dict[str, int] = defaultdict(int)
        kinds: dict[str, list[_Breakdown]] = defaultdict(list)
        for (_, metric), breakdown in breakdowns.items():
            kinds[_trials(metric)].append(breakdown)
            for group, cell in breakdown.items():
                sizes[group] = max(sizes[group], cell.people)
        hidden = {}
        for kind, alike in kinds.items():
            groups = {group for breakdown in alike for group, cell in breakdown.items() if cell.small}
            if kind == "non-mated" and len(sizes) > 1:
                # Where one group has all the pairs, the rest of the total belongs to groups of one person.
                groups.update(*(breakdown for breakdown in alike if len(breakdown) == 1))
            while spare := {g for each in alike if self._exposed(each, groups) for g in each.keys() - groups}:
                groups.add(min(spare, key=lambda group: (sizes[group], group)))
            hidden[kind] = groups
        return hidden

    def _exposed(self, breakdown: _Breakdown, hidden: set[str]) -> bool:
        """Whether the total, less the groups shown, says too much about the others."""
        cells = [cell for group, cell in breakdown.items() if group in hidden]
        return bool(cells) and (len(cells) == 1 or all(c.all_errors for c in cells))

    def _left_out(self, plan: Plan | None) -> set[str]:
        thin = {variable for variable, hidden in self._hidden.items() if any(hidden.values())}
        repeated = _recuts(plan, thin) if plan else set()
        if plan:
            parts = {crossed.name: crossed.of for crossed in plan.intersections}
        else:
            parts = {name: tuple(name.split("+")) for name in self._cells if "+" in name}
        return repeated | {
            name
            for name, of in parts.items()
            if name in thin or (thin | repeated).intersection(of) or self._isolates_few(name, parts)
        }

    def _isolates_few(self, name: str, parts: Mapping[str, Sequence[str]]) -> bool:
        """Whether a coarser group, less its cells here, leaves the few people who lack another value."""
        of = parts[name]
        coarser = {part: (part,) for part in of} | {k: tuple(v) for k, v in parts.items() if set(v) < set(of)}
        for key, fine in self._cells.get(name, {}).items():
            if _MISSING not in fine:
                continue
            for variable, some in coarser.items():
                coarse = self._cells.get(variable, {}).get(key, {})
                left = self._people_by_parts(coarse, some, some)
                taken = self._people_by_parts(fine, of, some)
                if left is None or taken is None:
                    return True
                if any(0 < people - taken.get(group, 0) < self.least for group, people in left.items()):
                    return True
        return False

    def _people_by_parts(
        self, breakdown: _Breakdown, of: Sequence[str], kept: Sequence[str]
    ) -> dict[tuple[str, ...], int] | None:
        """People by their groups of the `kept` variables. None if a label cannot be taken apart."""
        labels = [{g for cells in self._cells.get(part, {}).values() for g in cells} for part in of]
        people: dict[tuple[str, ...], int] = defaultdict(int)
        for group in breakdown.keys() - {_MISSING}:
            readings = list(_readings(group, labels))
            if len(readings) != 1:
                return None
            people[tuple(readings[0][of.index(part)] for part in kept)] += breakdown[group].people
        return people


def _readings(label: str, parts: Sequence[set[str]]) -> Iterable[tuple[str, ...]]:
    """Each way to read an intersection's label as groups of its variables, which may themselves hold a `+`."""
    if len(parts) == 1:
        return [(label,)] if label in parts[0] else []
    starts = [start for start in parts[0] if label.startswith(f"{start}+")]
    return [(start, *rest) for start in starts for rest in _readings(label[len(start) + 1 :], parts[1:])]


def _recuts(plan: Plan, thin: set[str]) -> set[str]:
    """All but one of the variables cut from each column, since two cuts differ by a few people."""
    by_column: dict[str, list[str]] = defaultdict(list)
    for name, variable in plan.variables.items():
        by_column[str(variable.column or name).strip().casefold()].append(name)
    return {name for names in by_column.values() for name in sorted(names, key=thin.__contains__)[1:]}


def _base(metric: str) -> str:
    return metric if metric.startswith("exception:") else metric.partition(":")[0]


def _trials(metric: str) -> str:
    return _TRIALS.get(metric, "transactions")
