"""Each finding worked out again, adjusted for each condition and variable that its groups are unbalanced in.

A *finding* is a gap between groups that is significant, or a result that fails a limit of the plan. Its variable, such
as sex, may be *confounded* with some *factors*, such as site or age: its groups differ in them. A *recheck* cuts the
trials into *strata*, one for each combination of the factors' levels, and gives every group the same *mix* of strata
(direct standardisation). Rates before that are *crude*, and after it *adjusted*. The *remainder* is a code for what is
left of a gap, such as "still_there", "smaller" or "reversed".

A finding stays in the report whatever is left of it, since those people were served worse. An imbalance can also hide a
gap, so groups that show none are compared again too. A gap that appears only then is not counted as a finding.

Where each trial has two people, as for FMR, a group holds only the pairs within it. The *pool* of a variable's groups
is then less than *all trials*, which include the pairs across groups.

The pipeline calls `adjustments_to_try`, counts what `needs` asks for, and passes those `breakdowns` to `rows`.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from evenmatch.analysis.differentials import Family
from evenmatch.analysis.explain.adjusted import AdjustedRates, compared_groups
from evenmatch.analysis.explain.stratification import Stratification, Stratum, StratumCounts, planned_adjustments
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.analysis.needs import Breakdowns, Needs
from evenmatch.analysis.rates import rate_of
from evenmatch.analysis.robustness import FindingToCheck, cases_of_metric
from evenmatch.analysis.study import Measurements, Study
from evenmatch.analysis.summaries import summary_rows
from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import crossed_name
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow, Remainder, RobustnessRow
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.rates import PairSums
from evenmatch.stats.scalar_rates import Rate

MAX_FACTORS = 10
"""The most factors that one variable is adjusted for. Of more, those with the largest Cramér's V are taken."""
_MOST_JOINT_FACTORS = 3
"""A finding with several confounders is also adjusted for up to this many of the strongest at once."""
_LEAST_SHARE_KEPT = 0.5
"""Two groups are adjusted without the others if the strata common to all hold less than this share of either's
trials."""
_RATIO_TO_ALL = "ratio_to_all_trials"
_GAP_REMAINS = ("still_there", "smaller")
"""The remainders with which a gap is taken to be still significant, in the same direction."""
# The labels under which one group and the rest of the trials are adjusted, as if they were two groups.
_GROUP = "group"
_REST = "rest"

_Factors: TypeAlias = tuple[str, ...]
"""The names of the conditions and variables that are held equal together."""


@dataclass(frozen=True)
class Recheck:
    """One metric and variable, to be adjusted for some factors."""

    metric: Metric
    variable: str
    by: _Factors
    findings: Sequence[FindingToCheck]
    """Empty if the groups are compared only in case the imbalance hides a gap."""
    stratification: Stratification
    """Cuts the trials into the strata of `by`, and into the variable's groups within each."""
    of_everyone: Stratification | None
    """Cuts all trials into the same strata, and not into groups. None unless a finding is a ratio to all trials."""
    planned: bool
    """Whether the plan asks for this adjustment, so that its adjusted rates are in the result already."""
    joint: bool
    """Whether this is the extra recheck for several confounders at once, which may explain what none does alone."""


def adjustments_to_try(study: Study, results: Results, measurements: Measurements) -> list[Recheck]:
    """Return one system's rechecks, for each metric and each variable that is confounded or has a planned adjustment.

    A variable is adjusted for each of its confounders alone, and for each set of factors that the plan lists. If it has
    findings and several confounders, it is also adjusted for the strongest of them together.
    """
    plan = study.plan
    if "robustness" in plan.analysis.skip:
        return []
    confounders = _confounders(plan, results, measurements.system)
    planned = planned_adjustments(plan)
    factors_of: dict[str, list[_Factors]] = {}
    for variable, names in confounders.items():
        factors_of[variable] = [(name,) for name in names]
    for variable, by in planned:
        factors_of.setdefault(variable, []).append(by)
    if not factors_of:
        return []

    rechecks = []
    for metric in measurements.metrics:
        for variable, findings in _findings_by_variable(plan, results, metric, factors_of).items():
            to_try = list(factors_of[variable])
            if findings and len(confounders.get(variable, ())) > 1:
                to_try.append(tuple(confounders[variable][:_MOST_JOINT_FACTORS]))
            needs_everyone = any(finding.measure == _RATIO_TO_ALL for finding in findings)
            for by in dict.fromkeys(to_try):
                stratification = Stratification.of(study, measurements.conditions, variable, by)
                if stratification is None:  # This system's data lack one of the factors.
                    continue
                recheck = Recheck(
                    metric=metric,
                    variable=variable,
                    by=by,
                    findings=findings,
                    stratification=stratification,
                    of_everyone=replace(stratification, groups=None) if needs_everyone else None,
                    planned=(variable, by) in planned,
                    joint=by not in factors_of[variable],
                )
                rechecks.append(recheck)
    return rechecks


def needs(rechecks: Sequence[Recheck]) -> Needs:
    """Return what must be counted for these rechecks."""
    several = []
    for recheck in rechecks:
        for_pairs = metric_entry(recheck.metric.name).has_two_people
        several.append(recheck.stratification.needs(for_pairs))
        if recheck.of_everyone is not None:
            several.append(recheck.of_everyone.needs(for_pairs))
    return Needs.merged(several)


def rows(plan: Plan, rechecks: Sequence[Recheck], breakdowns: Breakdowns) -> Iterator[Row]:
    """Yield a row of the table `robustness` for each finding in each recheck, and the adjusted rates behind them.

    If the plan itself asked for the adjustment, its rates are in the result already, and are not repeated. If it did
    not, and no two groups have a significant crude gap, the adjusted differences and ratios are yielded too, since they
    may show a hidden gap. A recheck of several factors jointly has no rows if it gives no adjusted rates.
    """
    for recheck in rechecks:
        metric, findings = recheck.metric, recheck.findings
        strata = recheck.stratification.counts(metric, breakdowns)
        if strata is None:
            continue
        of_everyone = recheck.of_everyone.counts(metric, breakdowns) if recheck.of_everyone else None
        family, crude = compared_groups(plan, metric, recheck.variable)
        by = crossed_name(recheck.by)
        adjuster = _FindingAdjuster(metric, family, crude, by, strata, strata_of_everyone=of_everyone or {})
        adjusted = adjuster.all_groups
        if recheck.joint and not adjusted.rates:
            continue
        for finding in findings:
            yield adjuster.row(finding)
        if not recheck.planned and (findings or adjusted.rates):
            yield from adjusted.rate_rows(family, by, planned=False)
            # Only a finding that compares two groups has a `versus`.
            has_crude_gap = any(finding.kind == "significant" and finding.versus for finding in findings)
            if not has_crude_gap:
                yield from adjusted.differential_rows(family, by)


def _confounders(plan: Plan, results: Results, system: str) -> dict[str, list[str]]:
    """Return, by variable, the conditions and variables that it is confounded with, the strongest first."""
    adjustable = {*plan.condition_names, *plan.variables}
    confounded = [row for row in results.confounding if row.confounded and row.system in (None, system)]
    confounders: dict[str, list[str]] = {}
    # Rounding keeps floating-point error from ordering factors that are equally strong.
    for row in sorted(confounded, key=lambda row: -round(row.cramers_v or 0, 9)):
        if row.factor in adjustable:
            confounders.setdefault(row.variable, []).append(row.factor)
    return {variable: names[:MAX_FACTORS] for variable, names in confounders.items()}


def _findings_by_variable(
    plan: Plan, results: Results, metric: Metric, variables: Collection[str]
) -> dict[str, list[FindingToCheck]]:
    """Return a metric's findings about the groups of each of these `variables`.

    A variable without findings gets an empty list, so that it is checked for a hidden gap. It is left out instead if it
    crosses several variables, or if the metric's trials have two people, for which the input would be read again.
    """
    by_variable: dict[str, list[FindingToCheck]] = {}
    if not metric_entry(metric.name).has_two_people:
        by_variable = {variable: [] for variable in variables if variable in plan.variables}
    # Each case holds the findings of one variable. A summary, such as the Gini, is about all of a variable's groups.
    for finding in chain.from_iterable(case.findings for case in cases_of_metric(plan, results, metric)):
        is_about_groups = finding.group or MEASURES[finding.measure].computed_from == "summary"
        if finding.variable in variables and is_about_groups:
            by_variable.setdefault(finding.variable or "", []).append(finding)
    return by_variable


class _AdjustedFinding(NamedTuple):
    """A finding's measure, worked out from adjusted rates. If `limits` is None, `note` says why that failed."""

    note: str | None
    estimate: float = math.nan
    limits: Interval | None = None
    significant: bool = False
    """Whether it is significant in the direction of the finding."""
    remainder: Remainder | None = None


@dataclass(frozen=True)
class _FindingAdjuster:
    """Works out the findings of one metric and variable again, adjusted for one set of factors."""

    metric: Metric
    family: Family
    """Holds the plan and the variable, and makes the differentials."""
    crude: Mapping[str, Rate]
    """The crude rate of each group that is compared."""
    by: str
    """The factors' names, joined by `+`."""
    strata: StratumCounts
    """The counts by stratum and group."""
    strata_of_everyone: StratumCounts
    """Everyone's trials, pairs across groups included. Empty unless a finding needs them."""

    @cached_property
    def all_groups(self) -> AdjustedRates:
        """The rates at the mix of strata that all the groups share."""
        return AdjustedRates.of(self.family.plan, self.crude, self.strata)

    def row(self, finding: FindingToCheck) -> RobustnessRow:
        """Return the row that gives a finding's adjusted value, and says whether the finding `survives`.

        A significant gap survives if it is still significant. A failed limit survives if the whole adjusted interval is
        still beyond the limit, and the gap is not reversed. The measure's `computed_from` says what it is made of: all
        the groups ("summary"), two groups ("pair"), or one group.
        """
        entry = MEASURES[finding.measure]
        if entry.computed_from == "summary":
            adjusted = self._summary(finding)
        elif entry.computed_from == "pair":
            adjusted = self._between_two_groups(finding)
        elif finding.measure in ("ratio_to_overall", _RATIO_TO_ALL):
            adjusted = self._ratio_to_whole(finding)
        else:
            adjusted = self._one_rate(finding)
        survives = adjusted.significant
        if finding.kind == "failed" and adjusted.limits:
            fails = adjusted.limits.against(*entry.allowed_range(finding.limit)) == "fail"
            survives = fails and adjusted.remainder != "reversed"
        lower, upper = adjusted.limits or (None, None)
        return RobustnessRow(
            system=self.metric.system,
            variable=finding.variable,
            metric=self.metric.name,
            measure=finding.measure,
            group=finding.group,
            versus=finding.versus,
            finding=finding.kind,
            check=f"adjusted:{self.by}",
            estimate=finite(adjusted.estimate),
            lower=finite(lower),
            upper=finite(upper),
            survives=survives,
            remainder=adjusted.remainder,
            note=adjusted.note,
        )

    @cached_property
    def _summaries(self) -> dict[str, DifferentialRow]:
        """The summaries of the adjusted rates, by measure."""
        rates = list(self.all_groups.rates.values())
        if not rates:
            return {}
        return {row.measure: row for row in summary_rows(self.family, rates, left_out=[], resample=False)}

    def _summary(self, finding: FindingToCheck) -> _AdjustedFinding:
        """Return the adjusted value of a measure that sums up all the groups, such as the Gini."""
        note = self.all_groups.note(self.by)
        row = self._summaries.get(finding.measure)
        if row is None:
            return _AdjustedFinding(note)
        limits = Interval(row.lower or 0.0, math.inf if row.upper is None else row.upper)
        significant = row.p_value is not None and row.p_value < self.family.alpha
        return _AdjustedFinding(note, math.nan if row.estimate is None else row.estimate, limits, significant)

    def _between_two_groups(self, finding: FindingToCheck) -> _AdjustedFinding:
        """Return the adjusted difference or ratio of two groups, with a MOVER interval from the two rates' limits.

        It is taken at the mix of all the groups. If that mix keeps less than `_LEAST_SHARE_KEPT` of either group's
        trials, it is taken at a mix of these two alone.
        """
        group = finding.group or ""
        versus = finding.versus or ""
        alpha = self.family.alpha
        adjusted = self.all_groups
        mix_note = None
        if len(self.crude) > 2 and min(adjusted.share_kept(group), adjusted.share_kept(versus)) < _LEAST_SHARE_KEPT:
            two_groups = {group: self.crude[group], versus: self.crude[versus]}
            adjusted = AdjustedRates.of(self.family.plan, two_groups, self.strata)
            mix_note = "At a mix of these two groups alone, since too few levels have every group."
        remainder = adjusted.remainder(group, versus, alpha)
        note = adjusted.note(self.by)
        if not adjusted.rates:
            return _AdjustedFinding(note, remainder=remainder)
        first, second = adjusted.rates[group], adjusted.rates[versus]
        if MEASURES[finding.measure].effect == "ratio":
            estimate = first.value / second.value if second.errors else math.nan
            limits = mover.ratio(first, second, alpha)
        else:
            estimate = first.value - second.value
            limits = mover.difference(first, second, alpha)
        return _AdjustedFinding(
            joined(mix_note, note), estimate, limits, significant=remainder in _GAP_REMAINS, remainder=remainder
        )

    @cached_property
    def _pool(self) -> Counts:
        """The trials of all the variable's groups together."""
        return self.metric.split(self.family.variable_name).pool

    @cached_property
    def _pool_by_stratum(self) -> dict[Stratum, Counts]:
        return {stratum: _pooled(list(groups.values())) for stratum, groups in self.strata.items()}

    def _ratio_to_whole(self, finding: FindingToCheck) -> _AdjustedFinding:
        """Return the adjusted ratio of a group's rate to that of a whole, which is the groups' pool or all trials.

        The group and the rest of the whole are adjusted to one mix, which gives the rates g and r. With s the group's
        crude share of the whole's trials, the ratio is `g / (s g + (1 - s) r)`.
        """
        plan = self.family.plan
        alpha = self.family.alpha
        label = finding.group or ""
        if finding.measure == _RATIO_TO_ALL:
            whole = rate_of(plan, self.metric.overall)
            whole_by_stratum = {stratum: groups[EVERYONE] for stratum, groups in self.strata_of_everyone.items()}
        else:  # The measure is `ratio_to_overall`, whose whole is the pool.
            whole = rate_of(plan, self._pool)
            whole_by_stratum = self._pool_by_stratum
        crude_group = self.crude[label]
        crude_rest = Rate(whole.errors - crude_group.errors, whole.trials - crude_group.trials, whole.subjects)
        strata = {}
        for stratum, groups in self.strata.items():
            if label in groups and stratum in whole_by_stratum:
                rest_counts = _subtracted(whole_by_stratum[stratum], groups[label])
                strata[stratum] = {_GROUP: groups[label], _REST: rest_counts}
        adjusted = AdjustedRates.of(plan, {_GROUP: crude_group, _REST: crude_rest}, strata)
        remainder = adjusted.remainder(_GROUP, _REST, alpha)
        note = adjusted.note(self.by)
        if not adjusted.rates:
            return _AdjustedFinding(note, remainder=remainder)
        group, rest = adjusted.rates[_GROUP], adjusted.rates[_REST]
        share = crude_group.trials / whole.trials
        pooled = share * group.value + (1 - share) * rest.value
        estimate = group.value / pooled if pooled else math.nan
        limits = mover.ratio_to_pool(group, rest, share, alpha)
        return _AdjustedFinding(note, estimate, limits, significant=remainder in _GAP_REMAINS, remainder=remainder)

    def _one_rate(self, finding: FindingToCheck) -> _AdjustedFinding:
        """Return a group's adjusted rate or, if the measure is the ratio to a benchmark, that rate over the benchmark.

        A benchmark is a fixed rate that the plan gives for the metric. The ratio is significant if its whole interval
        is on the same side of 1 as the crude ratio. For a plain rate that flag means nothing: such a finding is a
        failed limit, and is judged against the limit.
        """
        note = self.all_groups.note(self.by)
        rate = self.all_groups.rates.get(finding.group or "")
        if rate is None:
            return _AdjustedFinding(note if self.all_groups.reason else "This group has too few people to adjust.")
        benchmarks = {benchmark.metric: benchmark.value for benchmark in self.family.plan.benchmarks}
        is_the_rate_itself = MEASURES[finding.measure].computed_from == "value"
        divisor = 1.0 if is_the_rate_itself else benchmarks[self.metric.name]
        lower, upper = interval(rate, self.family.alpha)
        limits = Interval(lower / divisor, upper / divisor)
        significant = limits.lower > 1 if (finding.estimate or 0) > 1 else limits.upper < 1
        return _AdjustedFinding(note, rate.value / divisor, limits, significant)


def _pooled(groups: Sequence[Counts]) -> Counts:
    """Return the counts by person of several groups as one, in order of subject. The groups share no person.

    The interval of a rate of two-person trials also needs `pairs`: the sum over pairs of people of (the pair's
    trials)², and that of (the pair's errors)². The groups share no pair, so their sums add up. All the groups
    agree on `independent`, which says that each trial is taken for a person of its own.
    """
    subjects = np.concatenate([group.subjects for group in groups])
    trials = np.concatenate([group.trials for group in groups])
    errors = np.concatenate([group.errors for group in groups])
    sums = [group.pairs for group in groups if group.pairs]
    pairs = None
    if sums:
        pairs = PairSums(sum(part.trials_squared for part in sums), sum(part.errors_squared or 0 for part in sums))
    return Counts(subjects, trials, errors, pairs, groups[0].independent, groups[0].lump).take(np.argsort(subjects))


def _subtracted(whole: Counts, part: Counts) -> Counts:
    """Return the counts by person of the trials that are in `whole` and not in `part`, which is a subset of them."""
    trials, errors = whole.trials.copy(), whole.errors.copy()
    positions = np.searchsorted(whole.subjects, part.subjects)
    trials[positions] -= part.trials
    errors[positions] -= part.errors
    pairs = None
    if whole.pairs and part.pairs:
        # Among very many pairs these sums of squares are estimated, so their difference can be impossibly small. The
        # sum of the pairs' squared trials is at least the number of trials, and `trials` counts each trial twice.
        trials_squared = max(float(trials.sum()) / 2, whole.pairs.trials_squared - part.pairs.trials_squared)
        errors_squared = max(0.0, (whole.pairs.errors_squared or 0) - (part.pairs.errors_squared or 0))
        pairs = PairSums(trials_squared, errors_squared)
    return replace(whole, trials=trials, errors=errors, pairs=pairs).take(trials > 0)
