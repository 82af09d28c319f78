"""Differentials of any estimate: between two groups (6.4, 6.7) and against a benchmark (7.4.3)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import finite, joined
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats import mover
from evenmatch.stats.estimate import Estimate, Interval, interval
from evenmatch.stats.rates import Rate

MAX_GROUPS_FOR_ALL_PAIRS = 12
_NAMED_GROUPS = 20
_FEW_SUBJECTS = 100
_FEW_ERRORS = 10
_OPERATIONAL = {"pass": "within", "fail": "exceeds", "inconclusive": "inconclusive"}


class Withheld(str):
    """The sentence that says why a group or a system is left out of a comparison, with its code."""

    reason: Reason

    @classmethod
    def because(cls, reason: Reason, sentence: str) -> "Withheld":
        withheld = cls(sentence)
        withheld.reason = reason
        return withheld


def named(groups: Sequence[str]) -> str:
    more = f" and {len(groups) - _NAMED_GROUPS} more" if len(groups) > _NAMED_GROUPS else ""
    return ", ".join(groups[:_NAMED_GROUPS]) + more


def why_withheld(plan: Plan, label: str, estimate: Estimate) -> Withheld | None:
    """Why a group enters no differential (6.10.3), if it does not."""
    because, least = Withheld.because, plan.analysis.min_subjects
    if estimate.subjects == 0:
        return because("no_trials", "This group has no such trials, so it has no value and enters no differential.")
    if label == MISSING:
        return because("missing_value", "People without a value count overall, and enter no differential.")
    if estimate.subjects < least:
        return because("too_few_subjects", f"Fewer than {least} people, so this group enters no differential.")
    if estimate.degenerate:
        sentence = "The trials rest on too few people to show how people vary, so this group enters no differential."
        return because("dominant_subject", sentence)
    return None


def why_null(withheld: Withheld | None, estimate: Estimate) -> Reason | None:
    """The `reason` of the row of a rate or a mean, be it a group's or everyone's."""
    if withheld:
        return withheld.reason
    if estimate.subjects == 0:
        return "no_trials"
    return "dominant_subject" if estimate.degenerate else None


def compared_pairs(plan: Plan, variable: str, subjects: Mapping[str, int]) -> list[tuple[str, str]]:
    """Each `group` and `versus`, given the people in each group that enters differentials."""
    baseline = plan.baseline_of(variable)
    if not subjects or (baseline is None and len(subjects) <= MAX_GROUPS_FOR_ALL_PAIRS):
        return [(min(pair), max(pair)) for pair in combinations(subjects, 2)]
    if baseline is None or baseline not in subjects:
        baseline = min(subjects, key=lambda label: (-subjects[label], label))
    return [(label, baseline) for label in subjects if label != baseline]


@dataclass(frozen=True)
class Family:
    """The differentials of one system, metric and variable, which are adjusted together."""

    plan: Plan
    system: str
    metric: str
    variable: str | None
    fixed_pairs: Sequence[tuple[str, str]] | None = None
    """The pairs to compare, where an earlier analysis has settled them."""
    independent: bool = False
    """The trials name nobody."""

    @property
    def alpha(self) -> float:
        return self.plan.analysis.alpha

    def row(
        self, measure: str, estimate: float, limits: Interval, trial_sd: float, p_value: float, **columns: Any
    ) -> DifferentialRow:
        margin = self.plan.analysis.z * trial_sd
        if finite(estimate) is not None and not math.isfinite(limits.upper - limits.lower):
            columns["note"] = joined(columns.get("note"), "These data leave the interval without a limit on one side.")
        return DifferentialRow(
            system=self.system, variable=self.variable, metric=self.metric, measure=measure,
            estimate=finite(estimate), lower=finite(limits.lower), upper=finite(limits.upper),
            trial_lower=finite(estimate - margin), trial_upper=finite(estimate + margin),
            p_value=p_value, operational=self._operational(measure, limits), independent=self.independent, **columns,
        )  # fmt: skip

    def _operational(self, measure: str, limits: Interval) -> Any:
        limit = self.plan.effect_limit(self.metric, measure)
        return None if limit is None else _OPERATIONAL[limits.against(*MEASURES[measure].allowed_range(limit))]

    def eligible(self, groups: Mapping[str, Estimate]) -> list[str]:
        return [label for label, estimate in groups.items() if why_withheld(self.plan, label, estimate) is None]

    def pairs(self, groups: Mapping[str, Estimate]) -> list[tuple[str, str]]:
        sizes = {label: groups[label].subjects for label in self.eligible(groups)}
        if self.fixed_pairs is not None:
            return [pair for pair in self.fixed_pairs if sizes.keys() >= set(pair)]
        return compared_pairs(self.plan, self.variable or "", sizes)

    def between(self, groups: Mapping[str, Estimate]) -> Iterator[DifferentialRow]:
        """The difference and the ratio of each pair that is compared. Scores have no ratio."""
        baseline = self.plan.baseline_of(self.variable or "")
        for group, versus in self.pairs(groups):
            x, y = groups[group], groups[versus]
            p_value = mover.difference_p_value(x, y)
            higher = None if x.value == y.value else group if x.value > y.value else versus
            shared = {"group": group, "versus": versus, "higher": higher}
            stand_in = None
            if baseline not in (None, versus):
                stand_in = "The plan's baseline group is withheld, so the largest group stands in for it."
            gap, sd = x.value - y.value, math.hypot(x.trial_sd, y.trial_sd)
            scores = metric_entry(self.metric).kind == "score"
            yield self.row(
                "mean_difference" if scores else "difference", gap, mover.difference(x, y, self.alpha), sd, p_value,
                magnitude=abs(gap), note=joined(stand_in, self._far_apart(x, y)), **shared,
                **(_trial_z(gap, sd) if scores else {}),
            )  # fmt: skip
            if not scores:
                value = _over(x.value, y.value)
                yield self.row(
                    "ratio", value, mover.ratio(x, y, self.alpha),
                    _over(math.hypot(x.trial_sd, value * y.trial_sd), y.value), p_value,
                    magnitude=finite(_over(max(x.value, y.value), min(x.value, y.value))),
                    note=joined(stand_in, _zero_note(x, y), ratio_cautions(x, y)), **shared,
                    reason=zero_reason(x.value, y.value),
                )  # fmt: skip

    def against_benchmark(self, groups: Mapping[str, Estimate] | Mapping[None, Estimate]) -> Iterator[DifferentialRow]:
        for benchmark in self.plan.benchmarks:
            if benchmark.metric == self.metric:
                yield from (self._over_constant(label, x, benchmark.value) for label, x in groups.items())

    def _over_constant(self, label: str | None, x: Estimate, level: float) -> DifferentialRow:
        return self.row(
            "ratio_to_benchmark", x.value / level,
            Interval(*sorted(limit / level for limit in interval(x, self.alpha))), x.trial_sd / abs(level),
            mover.p_value(lambda alpha: interval(x, alpha), level), group=label,
        )  # fmt: skip

    def _far_apart(self, x: Estimate, y: Estimate) -> str | None:
        low, high = sorted((x.value, y.value))
        if metric_entry(self.metric).error == "false_positive" and 0 < 10 * low <= high:
            return "The rates differ tenfold or more, so the difference shows little but the larger one (6.4.2)."
        return None

    def adjusted(self, rows: list[DifferentialRow]) -> list[DifferentialRow]:
        """The rows with Holm's p-values and the verdict of the test, measure by measure."""
        by_measure = defaultdict(list)
        for row in rows:
            by_measure[row.measure].append(row)
        adjusted = []
        for measure, family in by_measure.items():
            if not MEASURES[measure].makes_findings:
                adjusted += family
                continue
            for row, p_adjusted in zip(family, mover.holm([row.p_value or 0.0 for row in family]), strict=True):
                significant = p_adjusted < self.alpha
                note = joined(row.note, _disagreement(row, significant, len(family)))
                adjusted.append(
                    row.model_copy(update={"p_adjusted": p_adjusted, "significant": significant, "note": note})
                )
        return adjusted


def estimate_rows(
    plan: Plan,
    system: str,
    metric: str,
    variable: str | None,
    groups: Mapping[str, Estimate],
    overall: Estimate,
    independent: bool = False,
) -> list[DifferentialRow]:
    """The differentials of a mean or quantile over one variable. With no variable, `overall` against a benchmark."""
    family = Family(plan, system, metric, variable, independent=independent)
    if variable is None:
        return family.adjusted(
            list(family.against_benchmark({None: overall} if family.eligible({"": overall}) else {}))
        )
    eligible = {label: groups[label] for label in family.eligible(groups)}
    return family.adjusted([*family.between(groups), *family.against_benchmark(eligible)])


def ratio_cautions(*estimates: Estimate) -> str | None:
    few_people = any(estimate.subjects < _FEW_SUBJECTS for estimate in estimates)
    few_errors = any(isinstance(estimate, Rate) and 0 < estimate.errors < _FEW_ERRORS for estimate in estimates)
    return joined(
        f"A group has fewer than {_FEW_SUBJECTS} people, which is few for a ratio (6.10.1)." if few_people else None,
        f"A group has fewer than {_FEW_ERRORS} errors, so one more moves the ratio a lot." if few_errors else None,
    )


def zero_reason(*values: float) -> Reason | None:
    """Why a ratio of these values is undefined or infinite, if it is."""
    if all(values):
        return None
    return "zero_rate" if any(values) else "no_errors"


def _over(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def _zero_note(x: Estimate, y: Estimate) -> str | None:
    if y.value == 0:
        return (
            "Both values are 0, so the ratio is undefined."
            if x.value == 0
            else "A ratio over 0 has only a lower limit."
        )
    return "The smaller value is 0, so the magnitude is infinite." if x.value == 0 else None


def _trial_z(gap: float, sd: float) -> dict[str, float]:
    return {"trial_statistic": gap / sd, "trial_p_value": math.erfc(abs(gap / sd) / math.sqrt(2))} if sd > 0 else {}


def _disagreement(row: DifferentialRow, significant: bool, comparisons: int) -> str | None:
    """A sentence for a row whose interval seems to say something other than its test."""
    parity = MEASURES[row.measure].parity or 0
    apart = (row.lower is not None and row.lower > parity) or (row.upper is not None and row.upper < parity)
    if significant and not apart:
        return "The groups differ, though the interval is too wide to show the size of the gap."
    if apart and not significant:
        if comparisons > 1:
            return f"Taken alone this gap would stand out, but as one of {comparisons} comparisons it may be chance."
        return "The interval points to a gap, but the test of all groups together does not confirm it."
    return None
