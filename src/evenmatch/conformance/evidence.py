"""A result and its plan, indexed for the questions that the checks ask."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from evenmatch.catalogue.metrics import metric_order
from evenmatch.conformance import planned
from evenmatch.conformance.registration import Registration
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import MAX_GROUPS, crossed_label
from evenmatch.result.base import grouped
from evenmatch.result.labels import MISSING
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.results import Results
from evenmatch.result.values import Value, ValueIndex, values_of

MOST_UNKNOWN = 0.1
"""Past this share of people without a value, the groups no longer describe those who were tested."""

Family = tuple[str, str, str]
"""A system, a variable and a metric."""


@dataclass(frozen=True)
class Evidence:
    results: Results
    plan: Plan
    registration: Registration | None = None

    @property
    def planning(self) -> bool:
        """There are no data yet."""
        return self.results.provenance.kind == "plan"

    @cached_property
    def values(self) -> ValueIndex:
        return values_of(self.results)

    def groups(self, system: str, variable: str, metric: str) -> dict[str, Value]:
        """Each group's value, without the pool, the people who have no group, and the groups outside the study."""
        values, outside = self.values.get((system, variable, metric), {}), {MISSING, *self.untested[variable]}
        return {label: value for label, value in values.items() if label is not None and label not in outside}

    @cached_property
    def untested(self) -> dict[str, dict[str, int]]:
        """By variable, the groups of the subject table that no trial has and the plan does not name, with sizes."""
        found: dict[str, dict[str, int]] = defaultdict(dict)
        tried = {(key[1], label) for key, values in self.values.items() for label in values if values[label].trials}
        for row in self.results.groups:
            name, label = row.variable, row.group
            if label != MISSING and (name, label) not in tried and label not in self.sizes[name]:
                named = (*(self.planned_groups(name) or ()), *planned.singled_out(self.plan, name))
                if planned.folded(label) not in map(planned.folded, named):
                    found[name][label] = row.subjects
        return found

    @cached_property
    def unknown(self) -> dict[str, tuple[int, int]]:
        """By variable, the people without a value and all people, in the role of a system where that share is most."""
        found: dict[str, tuple[int, int]] = {}
        rows = [row for row in self.results.population if row.role not in ("gallery", "all") and row.subjects]
        everyone = {(row.system, row.role): row.subjects for row in rows if row.variable is None}
        for row in rows:
            if row.variable in self.plan.variables and row.group == MISSING and (row.system, row.role) in everyone:
                counts = (found.get(row.variable, (0, 1)), (row.subjects, everyone[row.system, row.role]))
                found[row.variable] = max(counts, key=lambda pair: pair[0] / pair[1])
        return found

    @cached_property
    def levels(self) -> dict[tuple[str, str], set[str]]:
        """By variable and factor, the factor's values among the people who have a group."""
        found = defaultdict(set)
        for row in self.results.balance:
            if row.subjects and row.group != MISSING:
                found[row.variable, row.factor].add(row.level)
        return dict(found)

    @cached_property
    def hidden_thresholds(self) -> list[str]:
        """The systems whose scores and decisions show several thresholds that the plan does not declare."""
        notes = self.results.notes
        return list(dict.fromkeys(note.system for note in notes if note.code == "hidden_thresholds" and note.system))

    def compared(self, family: Family) -> dict[str, Value]:
        return {label: value for label, value in self.groups(*family).items() if not value.withheld}

    @cached_property
    def _gaps(self) -> dict[tuple[str, str | None, str, str], list[DifferentialRow]]:
        return grouped(self.results.differentials, lambda row: (row.system, row.variable, row.metric, row.measure))

    def gaps(self, system: str, variable: str, metric: str, *measures: str) -> list[DifferentialRow]:
        return [row for measure in measures for row in self._gaps.get((system, variable, metric, measure), ())]

    def all_gaps(self, *measures: str) -> list[DifferentialRow]:
        return [row for key, rows in self._gaps.items() if key[3] in measures for row in rows]

    def relied_on(self, *measures: str) -> list[DifferentialRow]:
        """The differentials of the study's own metrics and measures, as against those that come for free."""
        named = self.plan.analysis.measures
        chosen = [measure for measure in measures if measure in named or not named]
        return [row for row in self.all_gaps(*chosen) if row.metric in self.metrics]

    @cached_property
    def measured(self) -> set[tuple[str, str]]:
        """Each system and metric that has trials."""
        return {
            (system, metric)
            for (system, variable, metric), values in self.values.items()
            if variable is None and any(value.trials for value in values.values())
        }

    def has(self, metric: str) -> bool:
        """Whether any system gives the metric or, before there are data, could give it."""
        if self.planning:
            return any(planned.can_give(system, metric) for system in self.plan.systems.values())
        return any(name == metric for _, name in self.measured)

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the study is about: the plan's, or else the main error rates that it has."""
        return self.results.planned_metrics or tuple(filter(self.has, planned.MAIN_METRICS))

    @cached_property
    def exploratory(self) -> list[str]:
        """The rates and durations that were compared between groups although the plan chose other metrics."""
        compared = {metric for _, _, metric, measure in self._gaps if measure == "ratio"}
        whole = (metric for metric in compared if metric.partition(":")[0] not in compared - {metric})
        return sorted(filter(self.results.is_exploratory, whole), key=metric_order)

    def families(self, *metrics: str) -> Iterator[Family]:
        """Every measured system and metric, with every variable. Default: the study's own metrics."""
        for system in self.plan.systems:
            for metric in metrics or self.metrics:
                if (system, metric) in self.measured:
                    yield from ((system, variable, metric) for variable in self.plan.variable_names)

    @property
    def anonymous(self) -> bool:
        """The trials name nobody, so people cannot be counted."""
        return self.results.provenance.anonymous

    @cached_property
    def sizes(self) -> dict[str, dict[str, int]]:
        """By variable and group, the people who took part. Where they are anonymous, 0 for each group."""
        found: dict[str, dict[str, int]] = {name: {} for name in self.plan.variable_names}
        everyone = [row for row in self.results.population if row.system is None and row.subjects]
        for row in self.results.groups if self.anonymous else everyone:
            if row.variable is not None and row.group is not None and row.group != MISSING:
                found[row.variable][row.group] = 0 if self.anonymous else row.subjects
        return found

    @cached_property
    def _planned_groups(self) -> dict[str, tuple[str, ...] | None]:
        found: dict[str, tuple[str, ...] | None] = {}
        for name in self.plan.variables:
            spelling = {planned.folded(label): label for label in self.sizes[name]}
            labels = planned.groups_of(self.plan, name) or ()
            found[name] = tuple(spelling.get(planned.folded(label), label) for label in labels) or None
        for crossed in self.plan.intersections:
            parts = [found[part] or tuple(self.sizes[part]) for part in crossed.of]
            known = 0 < (planned.group_count(self.plan, crossed.name) or 0) <= MAX_GROUPS and all(parts)
            found[crossed.name] = tuple(map(crossed_label, product(*parts))) if known else None
        return found

    def planned_groups(self, variable: str) -> tuple[str, ...] | None:
        """The groups that the plan expects, spelt as in the data."""
        return self._planned_groups[variable]

    @cached_property
    def shortfalls(self) -> dict[str, dict[str, tuple[int, int]]]:
        """By variable and group, the people found and the target, where there are too few."""
        found: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
        for variable, sizes in () if self.anonymous else self.sizes.items():
            for label in dict.fromkeys([*sizes, *(self.planned_groups(variable) or ())]):
                target = planned.target_of(self.plan, variable, label)
                if target is not None and sizes.get(label, 0) < target:
                    found[variable][label] = sizes.get(label, 0), target
        return dict(found)

    def unplanned(self, variable: str) -> list[str]:
        """Groups in the data that the plan does not have."""
        groups = self.planned_groups(variable)
        return [label for label in self.sizes[variable] if groups and label not in (*groups, planned.MULTIPLE)]
