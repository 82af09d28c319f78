"""What a finished study could have detected (ISO/IEC 19795-10, 7.4.2). Only result rows are read, and no trials.

For each comparison that was made, a row gives the smallest gap above a *baseline* value that groups of those sizes
would reveal with the plan's power. Where the plan names an *effect magnitude*, the smallest gap that matters, the row
also gives the power to find that gap, and the people per group that it would take.

A *family* is the comparisons of one system, metric and variable. Each is between two groups, or between a group and a
*benchmark*, a fixed value from the plan. A *level* is a true value of the metric. A *withheld* group is one that was
left out of the comparisons, as for having too few people.

`ObservedGroups` holds what the study found in one family's groups. Its `rates` are empty if the metric is a mean or a
quantile, and its `subject_share` is the share of score variance that is due to the person, which makes errors cluster.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch.analysis.power.groups import POOL, FamilyKey, ObservedGroups, observed_groups
from evenmatch.analysis.power.settle import add_more_subjects
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, joined
from evenmatch.result.model import Results
from evenmatch.result.power import BaselineSource, DetectableRow
from evenmatch.result.rates import DifferentialRow
from evenmatch.stats.power.gaps import GapTest, level_with_effect, subjects_for_gaps
from evenmatch.stats.power.groups import PlannedGroup

_WORLD_POPULATION = 1e10
"""A study that would need more people per group than this is reported as impossible."""
_POWER_DECIMALS = 4
_UNEVEN = "A few people have so many of a group's trials that it counts as a smaller group."
_TOO_FEW = "These sizes could not dependably reveal a gap of any size."


def add_power(results: Results) -> None:
    """Fill the table `detectable`, and the column `more_subjects` of the inconclusive differentials and criteria."""
    plan = results.plan
    if plan is None:
        return
    between_groups: dict[FamilyKey, list[DifferentialRow]] = defaultdict(list)
    against_benchmark: dict[FamilyKey, list[DifferentialRow]] = defaultdict(list)
    for row in results.differentials:
        key = FamilyKey(row.system, row.variable, row.metric)
        # Each pair of groups that was compared has exactly one row of these two measures.
        if row.measure in ("difference", "mean_difference"):
            between_groups[key].append(row)
        elif row.measure == "ratio_to_benchmark":
            against_benchmark[key].append(row)

    observed = observed_groups(plan, results)
    families = []
    for key, groups in observed.items():
        if key.variable is None:
            continue
        # A rate may have rows even if no two groups were compared: those of its withheld groups.
        if between_groups[key] or groups.rates:
            baseline, source = _baseline(plan.expected.get(key.metric), groups)
            families.append(_FamilyPower(plan, key, groups, between_groups[key], baseline, source))
        if against_benchmark[key]:
            benchmark = next(entry.value for entry in plan.benchmarks if entry.metric == key.metric)
            families.append(_FamilyPower(plan, key, groups, against_benchmark[key], benchmark, source="benchmark"))

    reaches: dict[_Comparison, _Reach] = {}
    required: dict[_FamilyPower, int] = {}
    for is_benchmark in (False, True):
        of_rates = [family for family in families if family.groups.rates and family.is_benchmark == is_benchmark]
        reaches |= _reaches(of_rates, plan.analysis.power, is_benchmark)
        required |= _required_subjects(of_rates, plan.analysis.power, is_benchmark)
    results.detectable = [row for family in families for row in family.rows(reaches, required.get(family))]
    add_more_subjects(plan, results, observed)


def _baseline(expected: float | None, groups: ObservedGroups) -> tuple[float | None, BaselineSource]:
    """Return the value from which gaps are measured, and where it comes from.

    It is the plan's `expected` value, unless that is None or lies outside the interval of all the groups together. Then
    it is the estimate of all the groups together or, for a rate without errors, that rate's upper limit.
    """
    pooled = groups.pooled
    if expected is not None:
        too_low = pooled.lower is not None and expected < pooled.lower
        too_high = pooled.upper is not None and expected > pooled.upper
        if not (too_low or too_high):
            return expected, "plan"
    if groups.rates and pooled.estimate == 0:
        return pooled.upper, "upper_limit"
    return pooled.estimate, "observed"


class _Sensitivity(NamedTuple):
    """What one comparison could have shown."""

    gap: float | None
    """The smallest difference from the baseline that it would reveal. None if it would reveal no gap of any size."""
    power: float | None = None
    """Its chance of finding the plan's effect magnitude."""
    required_subjects: int | None = None
    """The people per group that it would take to find that with the plan's power."""
    note: str | None = None


class _Comparison(NamedTuple):
    """Two groups of a family that were compared, or would have been, or one group against the benchmark."""

    family: "_FamilyPower"
    group: str | None
    versus: str | None
    withheld: bool = False

    @property
    def labels(self) -> list[str]:
        """The one or two groups."""
        return [label for label in (self.group, self.versus) if label is not None]


class _Reach(NamedTuple):
    """What the searches found for one comparison of rates."""

    level: float
    """The lowest level that it would reveal. NaN if there is none."""
    power: float
    """Its chance of finding the plan's effect magnitude. NaN if there is no such effect."""


@dataclass(frozen=True, eq=False)
class _FamilyPower:
    """The power of comparisons that share one Holm adjustment.

    Holm's method tests the smallest of m p-values at alpha / m, so that is the alpha at which a single gap is found.
    """

    plan: Plan
    key: FamilyKey
    groups: ObservedGroups
    differentials: Sequence[DifferentialRow]
    """One row for each comparison. Either all are between two groups, or all are against the benchmark."""
    baseline: float | None
    source: BaselineSource

    @property
    def is_benchmark(self) -> bool:
        """Whether the comparisons are against a benchmark."""
        return self.source == "benchmark"

    @property
    def comparisons(self) -> int:
        """The number of comparisons, and at least 1."""
        return max(1, len(self.differentials))

    @property
    def alpha(self) -> float:
        """The alpha of one comparison."""
        return self.plan.analysis.alpha / self.comparisons

    @property
    def contradicted_value(self) -> float | None:
        """The plan's expected value, if the data contradict it and so it is not the baseline. Otherwise None."""
        if self.source in ("plan", "benchmark"):
            return None
        return self.plan.expected.get(self.key.metric)

    @cached_property
    def planned_level(self) -> float | None:
        """The worse group's value if it lay above the baseline by the plan's effect magnitude.

        None if there is no effect magnitude or no baseline, or if the value is not above the baseline, or is a rate of
        1 or more.
        """
        effect = self.plan.effect.get(self.key.metric)
        if effect is None or self.baseline is None:
            return None
        # Given both a ratio and a difference, the smaller gap counts. A ratio raises only a positive baseline.
        ratio = effect.ratio if self.baseline > 0 else None
        level = level_with_effect(self.baseline, ratio, effect.difference)
        ceiling = 1 if self.groups.rates else math.inf
        # Against a huge baseline, a small difference is lost in rounding.
        return level if self.baseline < level < ceiling else None

    @cached_property
    def compared_rates(self) -> list[_Comparison]:
        """The comparisons of a rate: those that were made, and each withheld group against the largest group."""
        compared = [_Comparison(self, row.group, row.versus) for row in self.differentials]
        labelled = [rate for rate in self.groups.rates.values() if rate.label not in (POOL, MISSING)]
        if self.is_benchmark or not labelled:
            return compared
        not_withheld = [rate for rate in labelled if not rate.withheld]
        largest = max(not_withheld or labelled, key=lambda rate: rate.subjects)
        for rate in labelled:
            if rate.withheld and rate is not largest:
                compared.append(_Comparison(self, rate.label, largest.label, withheld=True))
        return compared

    def rows(self, reaches: Mapping[_Comparison, _Reach], required: int | None) -> Iterator[DetectableRow]:
        """Yield a row for each comparison. For a rate, `required` is the people per group that the effect needs."""
        if not self.groups.rates:
            for row in self.differentials:
                yield self._row(row.group, row.versus, self._sensitivity_of_means(row))
            return
        for compared in self.compared_rates:
            sensitivity = self._sensitivity_of_rates(compared, reaches.get(compared), required)
            yield self._row(compared.group, compared.versus, sensitivity, compared.withheld)

    def _row(
        self, group: str | None, versus: str | None, sensitivity: _Sensitivity, withheld: bool = False
    ) -> DetectableRow:
        """Return the row of one comparison."""
        ratio = None
        if sensitivity.gap is not None and self.baseline and metric_entry(self.key.metric).kind != "score":
            ratio = 1 + sensitivity.gap / self.baseline
        effect_note = None
        if self.key.metric in self.plan.effect and self.planned_level is None:
            effect_note = "The plan's effect magnitude gives no possible value at this baseline, so it has no power."
        return DetectableRow(
            **self.key._asdict(),
            group=group or "",
            versus=versus,
            withheld=withheld,
            baseline=self.baseline,
            baseline_source=self.source,
            contradicted=self.contradicted_value,
            difference=sensitivity.gap,
            ratio=finite(ratio),
            comparisons=self.comparisons,
            power=sensitivity.power,
            required_subjects=sensitivity.required_subjects,
            note=joined(sensitivity.note, effect_note, self._baseline_note()),
        )

    def _baseline_note(self) -> str | None:
        """Return what a reader should know where the baseline is not the obvious one."""
        sentences = []
        if self.contradicted_value is not None:
            sentences.append(f"The data contradict the plan's expected value of {self.contradicted_value:g}.")
        if self.source == "upper_limit":
            sentences.append("There are no errors, so these figures rest on the pooled rate's upper limit.")
        elif self.contradicted_value is not None:
            sentences.append("These figures rest on the observed one.")
        return joined(*sentences)

    def _detects_nothing(self, note: str, required: int | None = None) -> _Sensitivity:
        """Return the sensitivity of a comparison that could reveal no gap at all."""
        power = None if self.planned_level is None else 0.0
        return _Sensitivity(gap=None, power=power, required_subjects=required, note=note)

    def _sensitivity_of_rates(self, compared: _Comparison, reach: _Reach | None, required: int | None) -> _Sensitivity:
        """Return what the comparison of two groups' rates, or of one with the benchmark, could have shown."""
        if self.baseline == 1:
            return self._detects_nothing("Every trial is an error, so no rate can be higher.", required)
        if reach is None:
            return self._detects_nothing(_TOO_FEW, required)
        gap = finite(reach.level - (self.baseline or 0.0))
        is_uneven = any(label in self.groups.smaller_equivalents for label in compared.labels)
        return _Sensitivity(
            gap=gap,
            power=finite(round(reach.power, _POWER_DECIMALS)),
            required_subjects=required,
            note=joined(_TOO_FEW if gap is None else None, _UNEVEN if is_uneven else None, self.groups.note),
        )

    def _sensitivity_of_means(self, row: DifferentialRow) -> _Sensitivity:
        """Return what a comparison of means or quantiles could have shown, by the normal approximation.

        The standard error SE is the half-width of the row's interval over its z. With z_a the two-sided critical value,
        the detectable gap is `(z_a + z_power) SE`, and the power for a gap d is `Phi(d / SE - z_a)`.
        """
        if row.lower is None or row.upper is None:
            return self._detects_nothing(_TOO_FEW)
        # The interval against a benchmark is that of a ratio, and is turned back to the metric's units.
        scale = abs(self.baseline or 0) if self.is_benchmark else 1
        standard_error = scale * (row.upper - row.lower) / 2 / self.plan.analysis.z
        critical_z = -float(ndtri(self.alpha / 2))
        gap = (critical_z + float(ndtri(self.plan.analysis.power))) * standard_error
        if self.planned_level is None or self.baseline is None:
            return _Sensitivity(gap)

        planned_gap = self.planned_level - self.baseline
        power = float(ndtr(planned_gap / standard_error - critical_z)) if standard_error else 1.0
        power = round(power, _POWER_DECIMALS)
        # The detectable gap falls with the square root of the people. The variance of a difference goes with
        # 1 / n1 + 1 / n2, so two groups are worth two equal groups of their harmonic mean size.
        sizes = [self.groups.subjects[label] for label in (row.group, row.versus) if label is not None]
        harmonic_mean_size = len(sizes) / sum(1 / size for size in sizes)
        if gap / planned_gap > math.sqrt(_WORLD_POPULATION / harmonic_mean_size):
            return _Sensitivity(gap, power, note="No number of people would dependably reveal so small an effect.")
        required = max(2, math.ceil(harmonic_mean_size * (gap / planned_gap) ** 2))
        return _Sensitivity(gap, power, required)


def _reaches(families: Sequence[_FamilyPower], power: float, is_benchmark: bool) -> dict[_Comparison, _Reach]:
    """Return the detectable level and the power of these families' comparisons of rates, which are solved together.

    Either group may be the worse one, and the harder case counts. A comparison is left out if no rate can be higher
    than its baseline, or if one of its groups has no trials or has one person in all of them.
    """
    comparisons, groups = [], []
    for family in families:
        planned = {
            label: family.groups.planned(label) for label, rate in family.groups.rates.items() if rate.design_effect
        }
        for compared in family.compared_rates:
            if family.baseline != 1 and all(label in planned for label in compared.labels):
                comparisons.append(compared)
                groups.append([planned[label] for label in compared.labels])
    if not comparisons:
        return {}

    # The arrays have a row for each comparison, and a column for each choice of the worse group.
    shape = (len(comparisons), -1)
    worse = PlannedGroup.stacked([group for both in groups for group in both], shape)
    better = None if is_benchmark else PlannedGroup.stacked([group for both in groups for group in both[::-1]], shape)
    baselines = np.array([[compared.family.baseline or 0.0] for compared in comparisons])
    alphas = np.array([[compared.family.alpha] for compared in comparisons])
    test = GapTest(baselines, worse, better, alphas)
    levels = test.detectable_levels(power, tolerance=1e-3).max(axis=1)

    planned_levels = np.array([compared.family.planned_level for compared in comparisons], np.float64)
    has_effect = ~np.isnan(planned_levels)
    powers = np.full(len(comparisons), np.nan)
    if has_effect.any():
        # Where the plan has no effect, any level will do, since its power is dropped.
        powers[has_effect] = test.powers(np.where(has_effect, planned_levels, 0.5)[:, None]).min(axis=1)[has_effect]
    return dict(zip(comparisons, map(_Reach, levels.tolist(), powers.tolist()), strict=True))


def _required_subjects(families: Sequence[_FamilyPower], power: float, is_benchmark: bool) -> dict[_FamilyPower, int]:
    """Return the people per group needed to find the plan's effect magnitude, for the families that have such a number.

    Each person is taken to have trials as the people of the family's largest group had.
    """
    sized, largest_groups = [], []
    for family in families:
        # This leaves out the pool, which has no label, and the groups whose clustering is unknown.
        usable = [rate for rate in family.groups.rates.values() if rate.label and rate.design_effect]
        if family.planned_level is not None and family.baseline and usable:
            sized.append(family)
            largest_groups.append(max(usable, key=lambda rate: rate.subjects).as_planned(family.groups.subject_share))
    if not sized:
        return {}
    needed = subjects_for_gaps(
        PlannedGroup.stacked(largest_groups).sampling,
        baseline=np.array([family.baseline for family in sized]),
        level=np.array([family.planned_level for family in sized]),
        alpha=np.array([family.alpha for family in sized]),
        power=power,
        benchmark=is_benchmark,
    )
    return {family: int(people) for family, people in zip(sized, needed, strict=True) if not math.isnan(people)}
