"""A result and its test plan, indexed for the questions that the conformance checks ask.

- A *variable* is a demographic attribute, such as sex, or an *intersection* of several, such as "sex+age". A *single*
  variable is one that is not an intersection.
- A *differential* compares groups' values of a metric, such as FNMR, by some *measure*, such as the ratio.
- The *study's metrics* are those that it set out to measure. Any other metric that the data give is *exploratory*.
- A variable's *pool* is the trials of all its groups together. People with no value for it are in the group `MISSING`.
- A group is *withheld* if it is kept out of the differentials, usually for having fewer people than the plan's
  `analysis.min_subjects`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple, Protocol

from evenmatch.catalogue.metrics import base_metric, metric_order
from evenmatch.catalogue.reasons import NoteCode
from evenmatch.conformance import planned
from evenmatch.conformance.levels import LevelFigures
from evenmatch.conformance.registration import Registration
from evenmatch.plan.answers import AnswerVariable
from evenmatch.plan.labels import MISSING, MULTIPLE, YES
from evenmatch.plan.model import Plan, logs_verifications
from evenmatch.plan.systems import Threshold
from evenmatch.plan.variables import MAX_GROUPS, crossed_label
from evenmatch.result.base import grouped
from evenmatch.result.comparison import SystemRatioRow
from evenmatch.result.model import Results
from evenmatch.result.rates import CrossGroupRow, DifferentialRow
from evenmatch.result.refusals import Refusals
from evenmatch.result.values import Value, ValueIndex, by_system_and_variable, values_of

MOST_UNKNOWN_SHARE = 0.1
"""The largest acceptable share of people who have no value for a variable.

With more than this, the variable's groups no longer describe the people who were tested.
"""


class Breakdown(NamedTuple):
    """One metric of one system, broken down by the groups of one variable."""

    system: str
    variable: str
    metric: str


class _RowOfBreakdown(Protocol):
    """A row of any table that has the columns `system`, `variable` and `metric`."""

    @property
    def system(self) -> str: ...
    @property
    def variable(self) -> str | None: ...
    @property
    def metric(self) -> str: ...


def breakdown_of(row: _RowOfBreakdown) -> Breakdown:
    """Return the breakdown that a row belongs to. A row about everyone gets the variable ""."""
    return Breakdown(row.system, row.variable or "", row.metric)


class UnknownValues(NamedTuple):
    """How many people have no value for a variable, out of how many."""

    people: int
    everyone: int

    @property
    def share(self) -> float:
        """Their share of everyone."""
        return self.people / self.everyone

    @property
    def are_too_many(self) -> bool:
        """Whether their share exceeds `MOST_UNKNOWN_SHARE`."""
        return self.people > MOST_UNKNOWN_SHARE * self.everyone


class ShortGroup(NamedTuple):
    """A group that has fewer people than the plan's target for it."""

    label: str
    people: int
    target: int


@dataclass(frozen=True)
class Evidence:
    """All that a check can go by: a result, its plan, and any dated copy of the plan that was registered beforehand."""

    results: Results
    plan: Plan
    registration: Registration | None = None

    @property
    def before_data(self) -> bool:
        """Whether only a plan is being checked, so that nothing has been measured yet."""
        return self.results.provenance.kind == "plan"

    @property
    def anonymous(self) -> bool:
        """Whether the trials have no subject ids, so that people cannot be counted."""
        return self.results.provenance.anonymous

    # ---- Systems

    @property
    def searching_systems(self) -> list[str]:
        """The names of the 1:N systems."""
        return [name for name, system in self.plan.systems.items() if system.searches]

    @property
    def verifying_systems(self) -> list[str]:
        """The names of the 1:1 systems, with those whose only decisions are in a log."""
        names = []
        for name, system in self.plan.systems.items():
            logs_decisions = logs_verifications(system) or (name, "fnmr") in self.measured
            if system.verifies or (logs_decisions and not system.searches):
                names.append(name)
        return names

    @cached_property
    def group_thresholds(self) -> dict[str, Threshold]:
        """The plan's threshold for each system whose threshold depends on the group."""
        thresholds = {name: self.plan.threshold_of(name) for name in self.plan.systems}
        return {name: threshold for name, threshold in thresholds.items() if threshold and threshold.by_group}

    @property
    def systems_with_hidden_thresholds(self) -> list[str]:
        """The systems whose scores and decisions show several thresholds that the plan does not declare."""
        return self.systems_with_note("hidden_thresholds")

    def systems_with_note(self, code: NoteCode) -> list[str]:
        """Return the systems on which the result has a note with this code."""
        systems = [note.system for note in self.results.notes if note.code == code and note.system]
        return list(dict.fromkeys(systems))

    @cached_property
    def refusals(self) -> Refusals:
        """What the result shows of the attempts that each system refused."""
        return Refusals(self.results)

    # ---- Metrics

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """The study's metrics.

        They are those that the plan names. If it names none, they are whichever of FMR, FNMR, FPIR, FNIR, FtER and FtAR
        the systems give.
        """
        return self.results.planned_metrics or tuple(filter(self.has_metric, planned.MAIN_METRICS))

    @cached_property
    def exploratory_metrics(self) -> list[str]:
        """The rates and durations that were compared between groups although the plan chose other metrics."""
        # Only rates and durations have ratios. Scores have none.
        compared = {row.metric for row in self.differentials("ratio")}
        metrics = []
        for metric in compared:
            # `enrol_duration:p95` is not listed separately if `enrol_duration` was compared too.
            is_percentile_of_another = base_metric(metric) != metric and base_metric(metric) in compared
            if self.results.is_exploratory(metric) and not is_percentile_of_another:
                metrics.append(metric)
        return sorted(metrics, key=metric_order)

    @cached_property
    def measured(self) -> set[tuple[str, str]]:
        """Each pair of a system and a metric for which there are trials."""
        # The variable None holds the value over everyone.
        return {
            (system, metric)
            for (system, variable, metric), by_group in self.values.items()
            if variable is None and any(value.trials for value in by_group.values())
        }

    def has_metric(self, metric: str) -> bool:
        """Return whether any system gives the metric or, before there are data, could give it."""
        if self.before_data:
            return any(planned.can_give(system, metric) for system in self.plan.systems.values())
        return any(measured_metric == metric for _, measured_metric in self.measured)

    def breakdowns(self, *metrics: str) -> Iterator[Breakdown]:
        """Yield every breakdown of these metrics that was measured. The default is the study's metrics."""
        for system, metric in product(self.plan.systems, metrics or self.metrics):
            if (system, metric) in self.measured:
                for variable in self.plan.variable_names:
                    yield Breakdown(system, variable, metric)

    # ---- Values and differentials

    @cached_property
    def values(self) -> ValueIndex:
        """Every rate, mean and percentile, by system, variable and metric, and then by group."""
        return values_of(self.results)

    @cached_property
    def level_figures(self) -> LevelFigures:
        """The rates and differentials at each level of a condition, such as each phone."""
        return LevelFigures(self.results)

    @cached_property
    def system_ratios(self) -> dict[tuple[str | None, ...], SystemRatioRow]:
        """Each ratio of one system to another, by the two systems, the variable, the group and the metric."""
        return {
            (row.system, row.versus_system, row.variable, row.group, row.metric): row
            for row in self.results.system_ratios
        }

    @cached_property
    def pairings(self) -> dict[str, dict[str, list[CrossGroupRow]]]:
        """The rows of the table `cross_group`, by system and then by variable."""
        return by_system_and_variable(self.results.cross_group)

    @cached_property
    def swept_thresholds(self) -> Counter[str]:
        """The number of thresholds at which the sweep has rates, for each system that it has."""
        distinct = dict.fromkeys(map(attrgetter("system", "threshold"), self.results.sweep))
        return Counter(system for system, _ in distinct)

    def overall_value(self, system: str, metric: str) -> Value | None:
        """Return the value over everyone, which `values` has under the variable None and the group None."""
        return self.values.get((system, None, metric), {}).get(None)

    def group_values(self, breakdown: Breakdown) -> dict[str, Value]:
        """Return each group's value by its label, withheld groups included.

        The pool, whose label is None, the group `MISSING` and the `untested_groups` are left out.
        """
        left_out = {MISSING, *self.untested_groups(breakdown.variable)}
        by_group = self.values.get(breakdown, {})
        return {label: value for label, value in by_group.items() if label is not None and label not in left_out}

    def compared_values(self, breakdown: Breakdown) -> dict[str, Value]:
        """Return the value of each group that enters the differentials, and so is not withheld."""
        return {label: value for label, value in self.group_values(breakdown).items() if not value.withheld}

    def differentials(self, *measures: str) -> list[DifferentialRow]:
        """Return all the differentials by these measures."""
        rows = []
        for (_, _, _, measure), measure_rows in self._differentials.items():
            if measure in measures:
                rows.extend(measure_rows)
        return rows

    def differentials_of(self, breakdown: Breakdown, *measures: str) -> list[DifferentialRow]:
        """Return one breakdown's differentials by these measures."""
        rows: list[DifferentialRow] = []
        for measure in measures:
            rows.extend(self._differentials.get((*breakdown, measure), ()))
        return rows

    def planned_differentials(self, *measures: str) -> list[DifferentialRow]:
        """Return the differentials by these measures that the plan chose to draw its conclusions from.

        Their metric is one of the study's metrics, and their measure is in `analysis.measures` or that list is empty.
        """
        planned_measures = [measure for measure in measures if planned.uses_measure(self.plan, measure)]
        return [row for row in self.differentials(*planned_measures) if row.metric in self.metrics]

    @cached_property
    def compared_groups(self) -> dict[Breakdown, set[str]]:
        """The groups that the differentials name, for each breakdown by a variable that has differentials."""
        groups: dict[Breakdown, set[str]] = {}
        for (system, variable, metric, _), rows in self._differentials.items():
            if variable is not None:
                named = groups.setdefault(Breakdown(system, variable, metric), set())
                named.update(label for row in rows for label in (row.group, row.versus) if label is not None)
        return groups

    @cached_property
    def _differentials(self) -> dict[tuple[str, str | None, str, str], list[DifferentialRow]]:
        """The differentials, by system, variable, metric and measure."""
        return grouped(self.results.differentials, lambda row: (row.system, row.variable, row.metric, row.measure))

    # ---- Groups and their people

    @cached_property
    def group_sizes(self) -> dict[str, dict[str, int]]:
        """The number of people who took part, by variable and group. Where they are anonymous, each group has 0."""
        sizes: dict[str, dict[str, int]] = {variable: {} for variable in self.plan.variable_names}
        if self.anonymous:
            for group in self.results.groups:
                if group.group != MISSING:
                    sizes[group.variable][group.group] = 0
            return sizes
        for row in self.results.population:
            is_across_systems = row.system is None
            if is_across_systems and row.subjects and row.variable is not None and row.group not in (None, MISSING):
                sizes[row.variable][row.group] = row.subjects
        return sizes

    def is_unused_answer(self, variable: str) -> bool:
        """Return whether a variable is of an answer that nobody in the study gave, and that it did not plan for."""
        entry = self.plan.variables.get(variable)
        if not isinstance(entry, AnswerVariable) or entry.is_planned or self.before_data:
            return False
        return YES not in self.group_sizes[variable]

    def planned_groups(self, variable: str) -> tuple[str, ...]:
        """Return the groups that the plan expects, spelt as in the data. It is empty if the plan does not list them."""
        return self._planned_groups[variable]

    def unplanned_groups(self, variable: str) -> list[str]:
        """Return the groups that are in the data and not in the plan. If the plan lists no groups, the list is empty.

        The group of people who gave several answers never counts as unplanned.
        """
        expected = self.planned_groups(variable)
        if not expected:
            return []
        return [label for label in self.group_sizes[variable] if label not in (*expected, MULTIPLE)]

    def untested_groups(self, variable: str) -> list[str]:
        """Return the groups of the table of subjects that are outside the study: in no trial, and not in the plan."""
        return self._untested_groups.get(variable, [])

    @cached_property
    def short_groups(self) -> dict[str, list[ShortGroup]]:
        """The groups below their target size, for each variable that has any. Empty if people cannot be counted."""
        if self.anonymous:
            return {}
        short_groups = defaultdict(list)
        for variable, sizes in self.group_sizes.items():
            for label in dict.fromkeys([*sizes, *self.planned_groups(variable)]):
                people = sizes.get(label, 0)
                target = planned.target_size(self.plan, variable, label)
                if target is not None and people < target:
                    short_groups[variable].append(ShortGroup(label, people, target))
        return dict(short_groups)

    @cached_property
    def unknown_values(self) -> dict[str, UnknownValues]:
        """How many people have no value, for each single variable that some people lack.

        The count is taken in whichever system and role, such as probe or reference, has the largest share of them.
        Galleries are not considered here.
        """
        rows = [row for row in self.results.population if row.role not in ("gallery", "all") and row.subjects]
        # A row without a variable counts everyone in its role.
        people_in_role = {(row.system, row.role): row.subjects for row in rows if row.variable is None}
        largest: dict[str, UnknownValues] = {}
        for row in rows:
            everyone = people_in_role.get((row.system, row.role))
            if row.variable in self.plan.variables and row.group == MISSING and everyone is not None:
                unknown = UnknownValues(row.subjects, everyone)
                if row.variable not in largest or unknown.share > largest[row.variable].share:
                    largest[row.variable] = unknown
        return largest

    @cached_property
    def factor_levels(self) -> dict[tuple[str, str], set[str]]:
        """The values that each factor takes among the people who have a group, keyed by (variable, factor).

        A factor is a circumstance of the test, such as `device`, or a column such as `sex_method`.
        """
        levels = defaultdict(set)
        for row in self.results.balance:
            if row.subjects and row.group != MISSING:
                levels[row.variable, row.factor].add(row.level)
        return dict(levels)

    @cached_property
    def _planned_groups(self) -> dict[str, tuple[str, ...]]:
        """The groups that the plan expects, by variable.

        None are listed for an intersection whose number of groups is unknown, or is above `MAX_GROUPS`.
        """
        groups: dict[str, tuple[str, ...]] = {}
        for variable in self.plan.variables:
            data_spelling = {planned.normalised(label): label for label in self.group_sizes[variable]}
            labels = () if self.is_unused_answer(variable) else planned.group_labels(self.plan, variable)
            groups[variable] = tuple(data_spelling.get(planned.normalised(label), label) for label in labels)
        for intersection in self.plan.intersections:
            cell_count = planned.group_count(self.plan, intersection.name)
            if cell_count is None or cell_count > MAX_GROUPS:
                groups[intersection.name] = ()
                continue
            # The plan knows how many quantiles a variable has, but only the data can name them.
            groups_of_parts = [groups[part] or tuple(self.group_sizes[part]) for part in intersection.of]
            groups[intersection.name] = tuple(crossed_label(cell) for cell in product(*groups_of_parts))
        return groups

    @cached_property
    def _untested_groups(self) -> dict[str, list[str]]:
        """By variable, the groups of the table of subjects that are in no trial and that the plan never mentions."""
        with_trials: set[tuple[str | None, str | None]] = set()
        for (_, variable, _), by_group in self.values.items():
            with_trials.update((variable, label) for label, value in by_group.items() if value.trials)

        untested = defaultdict(list)
        for row in self.results.groups:
            variable, label = row.variable, row.group
            if label == MISSING or (variable, label) in with_trials or label in self.group_sizes[variable]:
                continue
            in_plan = (*self.planned_groups(variable), *planned.mentioned_groups(self.plan, variable))
            if planned.normalised(label) not in map(planned.normalised, in_plan):
                untested[variable].append(label)
        return dict(untested)
