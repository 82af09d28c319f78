"""Differentials of any estimate: between two groups (6.4, 6.7) and against a benchmark (7.4.3).

A differential is a measure of the gap between groups, such as the difference or the ratio of their rates. This module
decides which groups are *withheld* from differentials and which pairs of the others are compared, and makes the rows.

The differentials of one system, metric and variable are a `Family`. Within it, the p-values of each measure are
adjusted together by Holm's method, and only the adjusted p-value decides whether a gap is significant.

An *estimate* is one group's rate, mean or quantile, as an array without dimensions. It has confidence limits that allow
for the clustering of trials by person, and its `trial_sd` is the standard error that it would have if trials were
independent. Intervals of differences and ratios are by MOVER, the method of variance estimates recovery (see
`stats.mover`). A search for p-values costs little more for many rows than for one, so the functions here take many
families at once, and join their estimates into arrays.

A *benchmark* is a fixed value that the plan gives for a metric. `joined` joins sentences into one note, and `finite`
turns NaN or infinity into None.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.metric import EVERYONE
from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, grouped, joined
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats import mover
from evenmatch.stats.estimate import GroupEstimates, Interval, intervals
from evenmatch.stats.rates import Rates

_MAX_GROUPS_LISTED = 20
_FEW_SUBJECTS = 100
"""A ratio gets a warning if one of its groups has fewer people than this."""
_FEW_ERRORS = 10
"""A ratio of rates gets a warning if one of its groups has some errors, but fewer than this."""

_OperationalVerdict = Literal["within", "exceeds", "inconclusive"]
_OPERATIONAL_VERDICTS: Mapping[str, _OperationalVerdict] = {
    "pass": "within",
    "fail": "exceeds",
    "inconclusive": "inconclusive",
}


class Withheld(str):
    """A sentence that says why a group or a system is left out of a comparison.

    It is a string, so that it can go straight into a row's column `note`. Its attribute `reason` is a short code for
    the same cause, such as "too_few_subjects", for the row's column `reason`.
    """

    reason: Reason

    @classmethod
    def because(cls, reason: Reason, sentence: str) -> "Withheld":
        """Return the sentence with its code attached."""
        withheld = cls(sentence)
        withheld.reason = reason
        return withheld


def listed_groups(groups: Sequence[str]) -> str:
    """Return the groups' names in quotation marks. Past the first twenty, only their number is given."""
    text = ", ".join(f"“{group}”" for group in groups[:_MAX_GROUPS_LISTED])
    if len(groups) > _MAX_GROUPS_LISTED:
        text += f" and {len(groups) - _MAX_GROUPS_LISTED} more"
    return text


def too_few_subjects(min_subjects: int) -> Withheld:
    """Return why a group of fewer than `min_subjects` people is withheld."""
    sentence = f"Fewer than {min_subjects} people, so this group enters no differential."
    return Withheld.because("too_few_subjects", sentence)


def why_withheld(plan: Plan, label: str | None, estimate: GroupEstimates) -> Withheld | None:
    """Return why a group enters no differential (6.10.3), or None if it does enter them. The label None is everyone."""
    if estimate.subjects == 0:
        sentence = "This group has no such trials, so it has no value and enters no differential."
        return Withheld.because("no_trials", sentence)
    if label == MISSING:
        return Withheld.because("missing_value", "People without a value count overall, and enter no differential.")
    if estimate.subjects < plan.analysis.min_subjects:
        return too_few_subjects(plan.analysis.min_subjects)
    if estimate.degenerate:  # One person is in every trial.
        sentence = "The trials rest on too few people to show how people vary, so this group enters no differential."
        return Withheld.because("dominant_subject", sentence)
    return None


def reason_code(withheld: Withheld | None, estimate: GroupEstimates) -> Reason | None:
    """Return the code for the column `reason` in the row of a rate or a mean.

    It says why the group is withheld, or else why the row has no value ("no_trials") or no useful interval
    ("dominant_subject": one person is in every trial). Return None if none of these applies.
    """
    if withheld:
        return withheld.reason
    if estimate.subjects == 0:
        return "no_trials"
    if estimate.degenerate:
        return "dominant_subject"
    return None


def compared_pairs(plan: Plan, variable: str, subjects: Mapping[str, int]) -> list[tuple[str, str]]:
    """Return the pairs of groups to compare, as `(group, versus)`.

    `subjects` maps the label of each group that is not withheld to its number of people. If the plan names no baseline
    group and there are at most `MAX_GROUPS_FOR_ALL_PAIRS` groups, every pair is compared, and `versus` is the label
    that sorts later. Otherwise each group is compared with the baseline. The largest group serves as the baseline if
    the plan names none, or names one that is not in `subjects`.
    """
    if not subjects:
        return []
    baseline = plan.baseline_of(variable)
    if baseline is None and len(subjects) <= mover.MAX_GROUPS_FOR_ALL_PAIRS:
        return [(min(pair), max(pair)) for pair in combinations(subjects, 2)]
    if baseline is None or baseline not in subjects:
        # Of groups that are equally large, the first by name.
        baseline = max(sorted(subjects), key=lambda label: subjects[label])
    return [(label, baseline) for label in subjects if label != baseline]


def higher_group(group: str, value: float, versus: str, versus_value: float) -> str | None:
    """Return the label of the group with the higher value, or None if the values are equal."""
    if value == versus_value:
        return None
    return group if value > versus_value else versus


@dataclass(frozen=True)
class Family:
    """The differentials of one system, metric and variable, whose p-values are adjusted together.

    Its methods take `groups`, the estimate of each group by label.
    """

    plan: Plan
    system: str
    metric: str
    variable: str | None
    """None for the overall value, which can only be held against a benchmark."""
    fixed_pairs: Sequence[tuple[str, str]] | None = None
    """The pairs to compare, where an earlier analysis has settled them."""
    independent: bool = False
    """Whether the input has no subject ids, so that the trials are taken as independent."""
    correlations: Mapping[tuple[str, str | None], float] | None = None
    """For groups that share people: the correlation of the estimates of each `(group, versus)` that is compared. With
    None for `versus`, it is that of the group with the rest of the pool."""
    correlation_matrix: Floats | None = None
    """For groups that share people: the correlations between all that are not withheld, for their summaries."""
    measures: Collection[str] | None = None
    """The only measures of rates that are wanted, where findings are being checked. None means all."""

    def wants(self, measure: str) -> bool:
        """Return whether the family is to have the rows of a measure."""
        return self.measures is None or measure in self.measures

    def correlation(self, group: str, versus: str | None) -> float:
        """Return an item of `correlations`, or 0 where the groups are different people."""
        return 0.0 if self.correlations is None else self.correlations[group, versus]

    @cached_property
    def _z(self) -> float:
        return self.plan.analysis.z

    @cached_property
    def alpha(self) -> float:
        """The significance level: 1 minus the plan's confidence level."""
        return self.plan.analysis.alpha

    @property
    def variable_name(self) -> str:
        """The variable, in a family that is known to have one."""
        assert self.variable is not None
        return self.variable

    def eligible(self, groups: Mapping[str, GroupEstimates]) -> list[str]:
        """Return the labels of the groups that are not withheld."""
        return [label for label, estimate in groups.items() if why_withheld(self.plan, label, estimate) is None]

    def pairs(self, groups: Mapping[str, GroupEstimates]) -> list[tuple[str, str]]:
        """Return the pairs to compare, as `(group, versus)`. No withheld group is in any."""
        if self.variable is None:
            return []
        subjects = {label: int(groups[label].subjects) for label in self.eligible(groups)}
        if self.fixed_pairs is not None:
            return [(group, versus) for group, versus in self.fixed_pairs if group in subjects and versus in subjects]
        return compared_pairs(self.plan, self.variable, subjects)

    def row(
        self,
        measure: str,
        estimate: float,
        limits: Interval,
        trial_sd: float,
        p_value: float,
        note: str | None = None,
        **columns: Any,
    ) -> DifferentialRow:
        """Return one differential as a row, before Holm's adjustment.

        Args:
            measure: The measure's key in the catalogue.
            estimate: Its value, or NaN.
            limits: Its interval, which allows for the clustering of trials by person.
            trial_sd: Its standard error if trials were independent, for the standard's own interval (6.10.1).
            p_value: The p-value of there being no gap.
            note: What a reader should know of it.
            **columns: Any other columns of `DifferentialRow`.
        """
        if math.isfinite(estimate) and not math.isfinite(limits.upper - limits.lower):
            note = joined(note, "These data leave the interval without a limit on one side.")
        trial_margin = self._z * trial_sd
        return DifferentialRow(
            system=self.system,
            variable=self.variable,
            metric=self.metric,
            measure=measure,
            estimate=finite(estimate),
            lower=finite(limits.lower),
            upper=finite(limits.upper),
            trial_lower=finite(estimate - trial_margin),
            trial_upper=finite(estimate + trial_margin),
            p_value=p_value,
            operational=self.operational_verdict(measure, limits),
            independent=self.independent,
            note=note,
            **columns,
        )

    def operational_verdict(self, measure: str, limits: Interval) -> _OperationalVerdict | None:
        """Return how an interval compares with the plan's `effect`, the smallest gap that matters in practice.

        It is "within" if the whole interval is inside the range that the effect allows, "exceeds" if it is wholly
        outside, and otherwise "inconclusive". Return None if the plan gives no effect for this metric and measure.
        """
        limit = self.plan.effect_limit(self.metric, measure)
        if limit is None:
            return None
        least, most = MEASURES[measure].allowed_range(limit)
        return _OPERATIONAL_VERDICTS[limits.against(least, most)]

    def between(self, groups: Mapping[str, GroupEstimates]) -> list[DifferentialRow]:
        """Return the difference and the ratio of each pair that is compared. For many families, use `pair_rows`."""
        return pair_rows([(self, groups)])[0]

    def with_holm(self, rows: list[DifferentialRow]) -> list[DifferentialRow]:
        """Return the rows grouped by measure, with `p_adjusted` and `significant` filled in.

        Holm's adjustment is made within each measure. The rows of a measure that only restates another, as
        `ratio_to_all_trials` does, are returned as they are: its `makes_findings` is false.
        """
        adjusted = []
        for measure, same_measure in grouped(rows, lambda row: row.measure).items():
            if not MEASURES[measure].makes_findings:
                adjusted += same_measure
                continue
            adjusted_p_values = mover.holm([row.p_value or 0.0 for row in same_measure])
            for row, p_adjusted in zip(same_measure, adjusted_p_values, strict=True):
                significant = p_adjusted < self.alpha
                note = joined(row.note, _disagreement_note(row, significant, comparisons=len(same_measure)))
                verdict = {"p_adjusted": p_adjusted, "significant": significant, "note": note}
                adjusted.append(row.model_copy(update=verdict))
        return adjusted


FamilyGroups = tuple[Family, Mapping[str, GroupEstimates]]
"""A family, with the estimate of each of its groups by label."""


class _Pair(NamedTuple):
    """Two groups that are compared, with their figures as plain numbers."""

    group: str
    versus: str
    first: float
    """The value of `group`."""
    second: float
    """The value of `versus`."""
    first_trial_sd: float
    second_trial_sd: float
    p_value: float
    """A difference of 0 and a ratio of 1 are the same hypothesis, so both rows have this p-value."""


def pair_rows(families: Sequence[FamilyGroups]) -> list[list[DifferentialRow]]:
    """Return, for each family, the difference and the ratio of each pair that is compared. Scores have no ratio.

    The families must have one confidence level, and estimates of one kind.
    """
    rows: list[list[DifferentialRow]] = [[] for _ in families]
    compared = []
    for number, (family, groups) in enumerate(families):
        # The summaries of two groups take their p-value from these rows.
        if family.wants("difference") or family.wants("ratio") or len(groups) == 2:
            compared += [(number, group, versus) for group, versus in family.pairs(groups)]
    if not compared:
        return rows

    first = _in_one_array([families[number][1][group] for number, group, _ in compared])
    second = _in_one_array([families[number][1][versus] for number, _, versus in compared])
    alpha = families[0][0].alpha
    correlations = np.array([families[number][0].correlation(group, versus) for number, group, versus in compared])
    differences = mover.difference(first, second, alpha, correlations).each()
    ratios = mover.ratio(first, second, alpha, correlations).each()
    cautions = ratio_cautions(first, second)
    p_values = mover.difference_p_values(first, second, correlations)
    figures = np.column_stack((first.value, second.value, first.trial_sd, second.trial_sd, p_values)).tolist()

    for position, (number, group, versus) in enumerate(compared):
        family = families[number][0]
        pair = _Pair(group, versus, *figures[position])
        rows[number].append(_difference_row(family, pair, differences[position]))
        if metric_entry(family.metric).kind != "score":
            rows[number].append(_ratio_row(family, pair, ratios[position], cautions[position]))
    return rows


def _in_one_array(estimates: Sequence[GroupEstimates]) -> GroupEstimates:
    """Return some estimates of one kind, of which there is at least one, as an array."""
    return type(estimates[0]).joined(estimates)


def _pair_columns(pair: _Pair) -> dict[str, Any]:
    """Return the columns that the difference and the ratio of a pair have in common."""
    higher = higher_group(pair.group, pair.first, pair.versus, pair.second)
    return {"group": pair.group, "versus": pair.versus, "higher": higher, "p_value": pair.p_value}


def _baseline_note(family: Family, pair: _Pair) -> str | None:
    """Return a sentence if a group is compared with another than the plan's baseline."""
    if family.plan.baseline_of(family.variable_name) in (None, pair.versus):
        return None
    return "The plan's baseline group is withheld, so the largest group stands in for it."


def _difference_row(family: Family, pair: _Pair, limits: Interval) -> DifferentialRow:
    """Return the row of the first value minus the second.

    For scores it has a Z test that takes trials as independent. For false positive rates that differ tenfold or
    more, it has a warning.
    """
    entry = metric_entry(family.metric)
    difference = pair.first - pair.second
    trial_sd = math.hypot(pair.first_trial_sd, pair.second_trial_sd)

    note = _baseline_note(family, pair)
    smaller, larger = sorted((pair.first, pair.second))
    if entry.error_type == "false_positive" and 0 < 10 * smaller <= larger:
        caution = "The rates differ tenfold or more, so the difference shows little but the larger one (6.4.2)."
        note = joined(note, caution)

    columns = _pair_columns(pair)
    if entry.kind == "score" and trial_sd > 0:
        z = difference / trial_sd
        columns |= {"trial_statistic": z, "trial_p_value": math.erfc(abs(z) / math.sqrt(2))}
    measure = "mean_difference" if entry.kind == "score" else "difference"
    return family.row(measure, difference, limits, trial_sd, note=note, magnitude=abs(difference), **columns)


def _ratio_row(family: Family, pair: _Pair, limits: Interval, caution: str | None) -> DifferentialRow:
    """Return the row of the first value over the second. Its magnitude is the larger over the smaller."""
    ratio = _quotient(pair.first, pair.second)
    # By the delta method.
    trial_sd = _quotient(math.hypot(pair.first_trial_sd, ratio * pair.second_trial_sd), pair.second)
    magnitude = _quotient(max(pair.first, pair.second), min(pair.first, pair.second))
    return family.row(
        "ratio",
        ratio,
        limits,
        trial_sd,
        note=joined(_baseline_note(family, pair), _zero_note(pair.first, pair.second), caution),
        magnitude=finite(magnitude),
        reason=zero_reason(pair.first, pair.second),
        **_pair_columns(pair),
    )


def benchmark_rows(families: Sequence[FamilyGroups]) -> list[list[DifferentialRow]]:
    """Return, for each family, the ratio to the plan's benchmark of each group that is not withheld.

    A benchmark is held against an estimate's own interval. That of a score may be negative. In a family without a
    variable the one estimate is everyone's, and its row names no group.
    """
    rows: list[list[DifferentialRow]] = [[] for _ in families]
    compared = []
    for number, (family, groups) in enumerate(families):
        for benchmark in family.plan.benchmarks:
            if benchmark.metric == family.metric:
                compared += [(number, label, benchmark.value) for label in family.eligible(groups)]
    if not compared:
        return rows

    estimates = _in_one_array([families[number][1][label] for number, label, _ in compared])
    own_limits = intervals(estimates, families[0][0].alpha).each()
    p_values = mover.p_values_against(estimates, [benchmark for _, _, benchmark in compared])
    figures = np.column_stack((estimates.value, estimates.trial_sd, p_values)).tolist()

    for position, (number, label, benchmark_value) in enumerate(compared):
        family = families[number][0]
        value, trial_sd, p_value = figures[position]
        row = family.row(
            "ratio_to_benchmark",
            estimate=value / benchmark_value,
            limits=Interval(*sorted(limit / benchmark_value for limit in own_limits[position])),
            trial_sd=trial_sd / abs(benchmark_value),
            p_value=p_value,
            group=None if family.variable is None else label,
        )
        rows[number].append(row)
    return rows


def overall_differentials(family: Family, overall: GroupEstimates) -> list[DifferentialRow]:
    """Return the only differential of everyone's rate, mean or quantile: its ratio to the plan's benchmark, if any.

    The family has no variable. There is no row if the estimate rests on too few people.
    """
    return family.with_holm(benchmark_rows([(family, {EVERYONE: overall})])[0])


def mean_differentials(families: Sequence[FamilyGroups]) -> list[list[DifferentialRow]]:
    """Return, for each family, the differentials of its means or quantiles: between groups, and to any benchmark."""
    parts = zip(families, pair_rows(families), benchmark_rows(families), strict=True)
    return [family.with_holm(between + to_benchmark) for (family, _), between, to_benchmark in parts]


def ratio_cautions(*sides: GroupEstimates) -> list[str | None]:
    """Return, for each of an array of ratios, a warning if one of its sides has too few people or errors."""
    has_few_people = np.any([side.subjects < _FEW_SUBJECTS for side in sides], axis=0)
    has_few_errors = np.zeros_like(has_few_people)
    for side in sides:
        if isinstance(side, Rates):
            has_few_errors |= (side.errors > 0) & (side.errors < _FEW_ERRORS)
    of_people = f"A group has fewer than {_FEW_SUBJECTS} people, which is few for a ratio (6.10.1)."
    of_errors = f"A group has fewer than {_FEW_ERRORS} errors, so one more moves the ratio a lot."
    return [
        joined(of_people if few_people else None, of_errors if few_errors else None)
        for few_people, few_errors in zip(has_few_people.tolist(), has_few_errors.tolist(), strict=True)
    ]


def zero_reason(*values: float) -> Reason | None:
    """Return why a ratio of these values is undefined or infinite, as a code for the column `reason`.

    It is "no_errors" if all the values are 0, "zero_rate" if only some are, and None if none is.
    """
    if all(values):
        return None
    return "zero_rate" if any(values) else "no_errors"


def _quotient(numerator: float, denominator: float) -> float:
    """Return the quotient, or NaN where the denominator is 0."""
    return numerator / denominator if denominator else math.nan


def _zero_note(numerator: float, denominator: float) -> str | None:
    """Return a sentence on what a ratio lacks because one of its values is 0, or None if neither is."""
    if numerator == 0 and denominator == 0:
        return "Both values are 0, so the ratio is undefined."
    if denominator == 0:
        return "A ratio over 0 has only a lower limit."
    if numerator == 0:
        return "The smaller value is 0, so the magnitude is infinite."
    return None


def _disagreement_note(row: DifferentialRow, significant: bool, comparisons: int) -> str | None:
    """Return a sentence for a row whose unadjusted interval and adjusted test disagree, or None if they agree.

    The interval shows a gap if it excludes *parity*, the value that means no gap: 0 for a difference and 1 for a ratio.
    `comparisons` is the number of p-values that were adjusted together.
    """
    parity = MEASURES[row.measure].parity or 0
    above_parity = row.lower is not None and row.lower > parity
    below_parity = row.upper is not None and row.upper < parity
    shows_gap = above_parity or below_parity
    if significant == shows_gap:
        return None
    if significant:
        return "The groups differ, though the interval is too wide to show the size of the gap."
    if comparisons > 1:
        return f"Taken alone this gap would stand out, but as one of {comparisons} comparisons it may be chance."
    return "The interval points to a gap, but the test of all groups together does not confirm it."
