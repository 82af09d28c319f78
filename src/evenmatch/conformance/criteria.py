"""Acceptance criteria. They are the buyer's or the regulator's, and have no bearing on conformance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evenmatch.conformance.evidence import Evidence, Value
from evenmatch.conformance.planned import can_give
from evenmatch.conformance.wording import listed
from evenmatch.plan.analysis import Criterion
from evenmatch.plan.base import SCORE_METRICS, is_rate
from evenmatch.result.base import Verdict, joined
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.results import Results
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats.estimate import Interval, allowed_range

_SUMMARIES = ("max_over_geomean", "gini")


def criteria_rows(results: Results) -> Iterator[CriterionRow]:
    """A verdict for everything that each criterion covers, whether or not it was measured."""
    if results.plan is None or not results.plan.criteria:
        return
    evidence = Evidence(results, results.plan)
    rows: dict[tuple[object, ...], CriterionRow] = {}
    for criterion in evidence.plan.criteria:
        for system in _systems(evidence, criterion.metric):
            for row in _Application(evidence, criterion, system).rows():
                # Criteria may overlap, and then give the same row twice.
                key = tuple(getattr(row, column) for column in row.key)
                if key not in rows or rows[key].verdict == "pass":
                    rows[key] = row
    yield from rows.values()


def _systems(evidence: Evidence, metric: str) -> list[str]:
    """The systems that could have given the metric. If none could, all of them must answer for it."""
    able = [name for name, system in evidence.plan.systems.items() if can_give(system, metric)]
    return able or list(evidence.plan.systems)


@dataclass(frozen=True)
class _Application:
    """One criterion, applied to one system."""

    evidence: Evidence
    criterion: Criterion
    system: str

    def rows(self) -> Iterator[CriterionRow]:
        criterion, values = self.criterion, self.evidence.values
        overall = values.get((self.system, None, criterion.metric), {}).get(None)
        if overall is None or not overall.trials:
            yield self._open(None, None, f"This system has no trials that give {criterion.metric}.")
            return
        if criterion.measure == "rate" and criterion.scope != "groups":
            yield self._value_row(None, None, overall)
        if criterion.scope == "overall":
            return
        variables = [criterion.variable] if criterion.variable else self.evidence.plan.variable_names
        if not variables and (criterion.measure != "rate" or criterion.scope == "groups"):
            yield self._open(None, None, "The plan has no variables, so there are no groups to hold to this.")
        for variable in variables:
            yield from self._variable_rows(variable) or [
                self._open(variable, None, f"No {criterion.measure} of {criterion.metric} exists for these groups.")
            ]

    def _variable_rows(self, variable: str) -> list[CriterionRow]:
        criterion = self.criterion
        groups = self.evidence.groups(self.system, variable, criterion.metric)
        absent = [label for label in self.evidence.planned_groups(variable) or () if label not in groups]
        rows = [self._open(variable, label, "The plan has this group, and the data do not.") for label in absent]
        if criterion.measure == "rate":
            return [*(self._value_row(variable, label, value) for label, value in groups.items()), *rows]
        measure = criterion.measure
        gaps = self.evidence.gaps(
            self.system, variable, criterion.metric,
            "mean_difference" if measure == "difference" and criterion.metric in SCORE_METRICS else measure,
        )  # fmt: skip
        withheld = [label for label, value in groups.items() if value.withheld]
        if measure in _SUMMARIES:
            return [self._summary_row(gap, withheld + absent) for gap in gaps]
        compared = len(groups) - len(withheld)
        partial = measure != "ratio_to_overall" and len(gaps) < math.comb(compared, 2)
        note = "Groups are compared with the baseline only, not with each other." if partial else None
        return [
            *(self._gap_row(gap, note) for gap in gaps),
            *(self._open(variable, label, "The group is withheld, so it cannot pass.") for label in withheld),
            *rows,
        ]

    def _value_row(self, variable: str | None, group: str | None, value: Value) -> CriterionRow:
        if value.estimate is None:
            return self._open(variable, group, "The group has no such trials, so it cannot pass.")
        most = 1 if is_rate(self.criterion.metric) else None
        row = self._row(variable, group, None, value.estimate, value.lower, value.upper, self._cannot_fail(most))
        return _held_back(row, "The group is withheld, so it cannot pass.") if value.withheld else row

    def _gap_row(self, gap: DifferentialRow, note: str | None = None) -> CriterionRow:
        bounded = gap.measure == "gini" or (gap.measure == "difference" and is_rate(gap.metric))
        note = joined(self._cannot_fail(1 if bounded else gap.ceiling), note)
        row = self._row(gap.variable, gap.group, gap.versus, gap.estimate, gap.lower, gap.upper, note)
        if gap.estimate is not None:
            return row
        # A ratio of some errors to none has no estimate, being infinite.
        point = "fail" if gap.higher is not None else "inconclusive"
        return row.model_copy(update={"point_verdict": point, "note": joined(row.note, gap.note)})

    def _summary_row(self, gap: DifferentialRow, left_out: Sequence[str]) -> CriterionRow:
        row = self._gap_row(gap)
        return _held_back(row, f"It leaves out {listed(left_out)}, so it cannot pass.") if left_out else row

    def _cannot_fail(self, most: float | None) -> str | None:
        if most is None or most > self.criterion.limit:
            return None
        return f"This limit cannot be failed here: the value can be {most:.3g} at most."

    def _row(
        self, variable: str | None, group: str | None, versus: str | None,
        estimate: float | None, lower: float | None, upper: float | None, note: str | None,
    ) -> CriterionRow:  # fmt: skip
        criterion = self.criterion
        allowed = allowed_range(criterion.measure, criterion.limit)
        limits = Interval(-math.inf if lower is None else lower, math.inf if upper is None else upper)
        point: Verdict = "inconclusive" if estimate is None else Interval(estimate, estimate).against(*allowed)
        if estimate is not None and upper is None:
            note = joined("These data set no upper limit.", note)
        return CriterionRow(
            system=self.system, variable=variable, group=group, versus=versus, metric=criterion.metric,
            measure=criterion.measure, limit=criterion.limit, estimate=estimate, lower=lower, upper=upper,
            verdict=limits.against(*allowed), point_verdict=point, note=note,
        )  # fmt: skip

    def _open(self, variable: str | None, group: str | None, note: str) -> CriterionRow:
        return self._row(variable, group, None, None, None, None, note)


def _held_back(row: CriterionRow, note: str) -> CriterionRow:
    """The row without its passes. A failure stands."""
    update: dict[str, Any] = {"note": joined(note, row.note)}
    for column in ("verdict", "point_verdict"):
        if getattr(row, column) == "pass":
            update[column] = "inconclusive"
    return row.model_copy(update=update)
