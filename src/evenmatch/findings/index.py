"""Look-ups into the tables of a result, by system, metric, variable and group.

A result is a set of flat tables. `ResultIndex` groups their rows on first use, so that later questions need no search.

Terms:
    span: An estimate with the lower and upper limits of its interval.
    pool: All the groups of one variable together. The tables mark it with a group of None.
    withheld: A group that has figures but enters no comparison, for instance because it has too few people.
    gap: A row of the table of differentials, such as the ratio of two groups' rates.
    measure: The form of a gap, such as "difference", "ratio" or "gini".
    check: A row of the table `robustness`, which works a finding out again under other assumptions.
    public edition: A copy of a result for publication, without the figures that could identify a few people.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import base_metric, metric_order
from evenmatch.plan.analysis import Analysis, Effect
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import Span, grouped
from evenmatch.result.explain import AdjustedDifferentialRow
from evenmatch.result.findings import FindingRow
from evenmatch.result.model import Results
from evenmatch.result.power import DetectableRow
from evenmatch.result.rates import DifferentialRow, Gap, RateRow, RobustnessRow
from evenmatch.result.refusals import Refusals
from evenmatch.result.values import Value, values_of
from evenmatch.result.verdicts import CriterionRow

_ADJUSTED_CHECK_PREFIX = "adjusted:"


class SystemMetric(NamedTuple):
    """One metric of one system. Reports call it an outcome."""

    system: str
    metric: str


class HasInterval(Protocol):
    """Any row that has an estimate and the limits of its interval."""

    @property
    def estimate(self) -> float | None: ...

    @property
    def lower(self) -> float | None: ...

    @property
    def upper(self) -> float | None: ...


class _HasSystem(Protocol):
    """Any row that belongs to one system, or with None to the whole study."""

    @property
    def system(self) -> str | None: ...


RowOfSystem = TypeVar("RowOfSystem", bound=_HasSystem)


def span_of(row: HasInterval) -> Span:
    """Return a row's estimate and limits."""
    return Span(row.estimate, row.lower, row.upper)


def reversed_span(span: Span, measure: str) -> Span:
    """Return a comparison of two groups with the groups swapped: a difference is negated, and a ratio inverted.

    In a ratio, None stands for infinity, unless both limits are None, which means that there is no interval. A measure
    that has no direction, such as the Gini, is returned as it is.
    """
    entry = MEASURES[measure]
    if entry.computed_from != "pair" or not entry.signed:
        return span
    estimate, lower, upper = span
    is_difference = entry.parity == 0  # `parity` is the value where there is no gap, which for a ratio is 1.
    if is_difference:
        return Span(_negated(estimate), _negated(upper), _negated(lower))
    if lower is None and upper is None:
        return Span(1 / estimate if estimate else None, None, None)
    return Span(_reciprocal(estimate), _reciprocal(upper), 1 / lower if lower else None)


def _negated(value: float | None) -> float | None:
    return None if value is None else -value


def _reciprocal(ratio: float | None) -> float | None:
    """Return one over a ratio, where None stands for infinity both in the argument and in the result."""
    if ratio is None:
        return 0.0
    return 1 / ratio if ratio else None


def seen_from(group: str | None, row: AdjustedDifferentialRow | RobustnessRow | CriterionRow) -> Span:
    """Return the span of a row that compares two groups, reversed if that is needed to put `group` first."""
    if group is not None and row.versus == group:
        return reversed_span(span_of(row), row.measure)
    return span_of(row)


def gap_key(row: Gap | CriterionRow) -> tuple[object, ...]:
    """Return what identifies a gap, so that rows about the same gap can be matched across tables."""
    return row.system, row.variable, row.metric, row.measure, row.group, row.versus


def adjustment_of(check: RobustnessRow) -> str | None:
    """Return what a robustness check holds equal, such as "site" for the check "adjusted:site".

    Return None for a check that is not an adjustment.
    """
    if check.check.startswith(_ADJUSTED_CHECK_PREFIX):
        return check.check.removeprefix(_ADJUSTED_CHECK_PREFIX)
    return None


@dataclass(frozen=True)
class GroupPair:
    """Every measure of the gap between two groups, seen from the group with the higher value."""

    higher: str
    lower: str
    rows: dict[str, DifferentialRow]
    """The rows of the table of differentials, by measure. They may name the two groups in either order."""

    def span(self, measure: str) -> Span:
        """Return the higher group's difference from, or ratio to, the lower. All None if the measure is absent."""
        row = self.rows.get(measure)
        if row is None:
            return Span(None, None, None)
        if row.group == self.higher:
            return span_of(row)
        return reversed_span(span_of(row), measure)

    def trial_limits(self, measure: str) -> tuple[float | None, float | None]:
        """Return the limits of the interval of ISO/IEC 19795-10 (6.10.1), which takes trials to be independent.

        As in `span`, the higher group comes first. Both limits are None if there is no such interval.
        """
        row = self.rows.get(measure)
        if row is None or row.trial_lower is None or row.trial_upper is None:
            return None, None
        if row.group == self.higher:
            return row.trial_lower, row.trial_upper
        if measure != "ratio":
            return -row.trial_upper, -row.trial_lower
        if not row.estimate:
            return None, None
        # The interval is R - h to R + h. By the delta method that of 1 / R is 1 / R - h / R^2 to 1 / R + h / R^2.
        return row.trial_lower / row.estimate**2, row.trial_upper / row.estimate**2

    @property
    def significant(self) -> bool:
        """Whether any measure of the gap is significant, after Holm's adjustment among the variable's pairs."""
        return any(row.significant for row in self.rows.values())

    @property
    def tested(self) -> DifferentialRow:
        """The row whose test stands for the pair: a significant one if there is one, or else one with a p-value."""
        return min(self.rows.values(), key=lambda row: (not row.significant, row.p_adjusted is None))

    @property
    def gap_lower_limit(self) -> float:
        """The lower limit of the ratio or, without a ratio, of the difference. Minus infinity if there is no limit.

        The larger it is, the *clearer* the gap is said to be.
        """
        measure = next((measure for measure in ("ratio", "difference") if measure in self.rows), "mean_difference")
        lower_limit = self.span(measure).lower
        return -math.inf if lower_limit is None else lower_limit


_ValuesByVariable = dict[str | None, dict[str | None, Value]]
"""One metric's values by variable and then by group. The variable None is everyone, and the group None a pool."""


class ResultIndex:
    """A result, indexed by system, metric, variable and group."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.plan = results.plan
        self.analysis = results.plan.analysis if results.plan else Analysis()
        """The plan's settings for the analysis, or the defaults for a result without a plan."""
        self.public = results.provenance.public
        """Whether this is a public edition, from which small groups have been suppressed."""
        self.anonymous = results.provenance.anonymous
        """Whether the trials name nobody, so that each trial counts as a person."""
        self.census = results.plan is not None and results.plan.population == "census"
        """Whether everyone who uses the system was tested."""
        self._tables_by_system: dict[int, dict[str | None, list[Any]]] = {}
        self._pairs: dict[tuple[SystemMetric, str], list[GroupPair]] = {}

    def rows(self, table: list[RowOfSystem], system: str | None) -> list[RowOfSystem]:
        """Return one system's rows of a table of the result. With None, return the rows about the whole study."""
        # A list cannot be a key, so the cache goes by the table's identity.
        if id(table) not in self._tables_by_system:
            self._tables_by_system[id(table)] = grouped(table, lambda row: row.system)
        return self._tables_by_system[id(table)].get(system, [])

    @cached_property
    def refusals(self) -> Refusals:
        """What the result shows of the attempts that each system refused."""
        return Refusals(self.results)

    @cached_property
    def named_metrics(self) -> set[str]:
        """The metrics that the plan names: in its list of metrics, a hypothesis, a criterion or as `primary_error`."""
        if self.plan is None:
            return set()
        names = [*self.plan.analysis.metrics, self.plan.application.primary_error]
        names += [hypothesis.metric for hypothesis in self.plan.hypotheses]
        names += [criterion.metric for criterion in self.plan.criteria]
        return {name for name in names if name}

    def is_planned(self, metric: str) -> bool:
        """Return whether the plan names a metric. A percentile counts as named if its duration is."""
        return metric in self.named_metrics or base_metric(metric) in self.named_metrics

    def is_exploratory(self, metric: str) -> bool:
        """Return whether the plan lists its metrics, and names this one nowhere."""
        return bool(self.analysis.metrics) and not self.is_planned(metric)

    @cached_property
    def stored_findings(self) -> dict[tuple[SystemMetric, str], FindingRow]:
        """The rows of the table `findings`, by system and metric and by variable."""
        return {(SystemMetric(row.system, row.metric), row.variable): row for row in self.results.findings}

    @cached_property
    def _values(self) -> dict[SystemMetric, _ValuesByVariable]:
        """Every rate, duration and mean score of the result."""
        values: dict[SystemMetric, _ValuesByVariable] = {}
        for (system, variable, metric), by_group in values_of(self.results).items():
            values.setdefault(SystemMetric(system, metric), {})[variable] = by_group
        # A public edition has the gaps between durations, but no table of the durations themselves.
        for gap in self.results.differentials:
            values.setdefault(SystemMetric(gap.system, gap.metric), {}).setdefault(gap.variable, {})
        return values

    @cached_property
    def systems(self) -> list[str]:
        """The systems that have figures, in the plan's order."""
        with_figures = dict.fromkeys(system for system, _ in self._values)
        in_plan = self.plan.systems if self.plan else {}
        planned = [system for system in in_plan if system in with_figures]
        return list(dict.fromkeys([*planned, *with_figures]))

    @cached_property
    def system_metrics(self) -> list[SystemMetric]:
        """Every metric of every system, ordered by system and then as the catalogue lists the metrics."""
        position = {system: place for place, system in enumerate(self.systems)}
        return sorted(self._values, key=lambda key: (position[key.system], metric_order(key.metric)))

    @cached_property
    def system_metrics_by_system(self) -> dict[str, list[SystemMetric]]:
        """Each system's metrics, in the order of the catalogue."""
        return grouped(self.system_metrics, lambda system_metric: system_metric.system)

    def variables(self, system_metric: SystemMetric) -> list[str]:
        """Return the variables, intersections included, by which a metric was broken down."""
        return [variable for variable in self._values.get(system_metric, {}) if variable is not None]

    def value(self, system_metric: SystemMetric, variable: str | None, group: str | None) -> Value | None:
        """Return one group's value, or None if the result has none. A `group` of None asks for the pool."""
        return self._values.get(system_metric, {}).get(variable, {}).get(group)

    def overall(self, system_metric: SystemMetric, variable: str | None = None) -> Value | None:
        """Return the value for everyone or, given a variable, for its pool."""
        return self.value(system_metric, variable, group=None)

    def groups(self, system_metric: SystemMetric, variable: str) -> dict[str, Value]:
        """Return the value of each group of a variable, withheld groups included."""
        values = self._values.get(system_metric, {}).get(variable, {})
        return {group: value for group, value in values.items() if group is not None}

    def ranked_groups(self, system_metric: SystemMetric, variable: str) -> dict[str, Value]:
        """Return the groups' values by which a system is ranked against others. For FNMR they count its refusals."""
        system, metric = system_metric
        ranked_as = self.refusals.ranking_metric() if metric == "fnmr" else metric
        return self.groups(SystemMetric(system, self.refusals.source_of(system, ranked_as)), variable)

    def withheld_groups(self, system_metric: SystemMetric, variable: str) -> list[str]:
        """Return the withheld groups that have people in the trials, apart from the people without a value."""
        groups = self.groups(system_metric, variable)
        return [group for group, value in groups.items() if value.withheld and value.subjects and group != MISSING]

    @cached_property
    def rates(self) -> dict[SystemMetric, list[RateRow]]:
        """The rows of the table of rates, by system and metric."""
        return grouped(self.results.rates, lambda row: SystemMetric(row.system, row.metric))

    @cached_property
    def _gaps(self) -> dict[tuple[str, str, str | None], list[DifferentialRow]]:
        return grouped(self.results.differentials, lambda row: (row.system, row.metric, row.variable))

    def gaps(self, system_metric: SystemMetric, variable: str | None, *measures: str) -> list[DifferentialRow]:
        """Return a variable's differentials in any of these measures."""
        rows = self._gaps.get((*system_metric, variable), [])
        return [row for row in rows if row.measure in measures]

    def pairs(self, system_metric: SystemMetric, variable: str) -> list[GroupPair]:
        """Return the pairs of a variable's groups that were compared."""
        if (system_metric, variable) not in self._pairs:
            rows = self._gaps.get((*system_metric, variable), [])
            self._pairs[system_metric, variable] = _compared_pairs(rows)
        return self._pairs[system_metric, variable]

    @cached_property
    def _detectable(self) -> dict[tuple[str, str, str], list[DetectableRow]]:
        return grouped(self.results.detectable, lambda row: (row.system, row.metric, row.variable))

    def detectable(self, system_metric: SystemMetric, variable: str) -> list[DetectableRow]:
        """Return the rows that give the smallest gaps that the study could detect between a variable's groups."""
        return self._detectable.get((*system_metric, variable), [])

    @cached_property
    def _checks(self) -> dict[tuple[object, ...], list[RobustnessRow]]:
        return grouped(self.results.robustness, lambda row: (*gap_key(row), row.finding))

    def checks(self, gap: Gap | CriterionRow, finding: str = "significant") -> list[RobustnessRow]:
        """Return the robustness checks of a gap.

        `finding` says which claim was checked: that the gap is "significant", or that it "failed" a limit.
        A verdict at one level of a condition has no checks.
        """
        if isinstance(gap, CriterionRow) and gap.by:
            return []
        return self._checks.get((*gap_key(gap), finding), [])

    def effect(self, metric: str) -> Effect | None:
        """Return the size of gap that the plan says matters in this metric, if it says."""
        return self.plan.effect.get(metric) if self.plan else None


def _compared_pairs(gaps: list[DifferentialRow]) -> list[GroupPair]:
    """Gather one variable's differentials into pairs of groups, without the pairs that have no figures."""
    rows_by_pair: dict[tuple[str, str], dict[str, DifferentialRow]] = defaultdict(dict)
    for row in gaps:
        if row.group is not None and row.versus is not None:
            rows_by_pair[row.group, row.versus][row.measure] = row
    pairs = []
    for (group, versus), rows in rows_by_pair.items():
        if all(row.estimate is None and row.lower is None for row in rows.values()):
            continue
        if any(row.higher == versus for row in rows.values()):
            pairs.append(GroupPair(higher=versus, lower=group, rows=rows))
        else:
            pairs.append(GroupPair(higher=group, lower=versus, rows=rows))
    return pairs
