"""Power calculations from the test plan alone: what the planned group sizes should be able to show (5.1, 6.10.3).

Each forecast is for a comparison of two groups of equal size. One has the *baseline*, which is the value that the plan
expects, and the other a higher value. A gap is *detectable* if the comparison finds it with the plan's power.

The plan may give three things for this: an *effect magnitude*, the smallest gap that would matter; a *target size*, in
people per group; and a *budget*, the most people that the study can afford in all. A `SamplingDesign` says how many
trials each person has and how alike they are, and a `GapTest` is the test between the two groups.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evenmatch.catalogue.metrics import base_metric, metric_detail, metric_entry
from evenmatch.conformance import planned
from evenmatch.conformance.evidence import Evidence
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, joined
from evenmatch.result.verdicts import ForecastRow
from evenmatch.stats.power.gaps import GapTest, comparisons_among, level_with_effect, required_subjects
from evenmatch.stats.power.groups import SamplingDesign

_QUANTILE_ERROR_FACTORS = {"median": 1.2533, "p95": 2.1132}
"""The standard error of a normal sample's quantile, over that of its mean: sqrt(p (1 - p)) / pdf(z_p)."""

# Variables with equally many groups ask the same questions, and each answer takes a search for a root.
_required_subjects = lru_cache(maxsize=256)(required_subjects)
_detectable_value = lru_cache(maxsize=256)(GapTest.detectable)


def forecast_rows(evidence: Evidence) -> Iterator[ForecastRow]:
    """Yield a forecast for each of the study's metrics and each variable, where the plan says enough for one."""
    plan = evidence.plan
    for metric in evidence.metrics:
        sampling = _planned_sampling(plan, metric)
        if sampling is None:
            continue
        for variable in plan.variable_names:
            group_count = planned.group_count(plan, variable)
            if group_count:
                yield _forecast_row(plan, variable, metric, group_count, sampling)


def _planned_sampling(plan: Plan, metric: str) -> SamplingDesign | None:
    """Return the sampling design that the plan expects for a metric: its trials per person and their correlation.

    Return None if the plan lacks a usable expected value or, for a score or a duration, a standard deviation.
    """
    kind = metric_entry(metric).kind
    baseline = plan.expected.get(metric)
    if baseline is None or (baseline <= 0 and kind != "score"):
        return None

    sd = None
    # What the plan says of a duration holds for its percentiles too, unless they have entries of their own.
    fallback_metric = metric
    if kind != "rate":
        sd = planned.expected_sd(plan, metric)
        if sd is None:
            return None
        # A percentile is treated as a mean with a larger standard deviation, so that it has the right standard error.
        sd *= _QUANTILE_ERROR_FACTORS.get(metric_detail(metric), 1)
        fallback_metric = base_metric(metric)

    stated = plan.sample_size
    # `partners` is how many others each person is compared with, and `subject_share` says how alike a person's trials
    # are. `SamplingDesign.planned` has defaults for whatever the plan leaves out.
    return SamplingDesign.planned(
        metric,
        stated.trials_per_subject.get(metric, stated.trials_per_subject.get(fallback_metric)),
        partners=stated.partners,
        subject_share=stated.subject_share.get(metric, stated.subject_share.get(fallback_metric)),
        sd=sd,
        baseline=baseline,
    )


def _forecast_row(plan: Plan, variable: str, metric: str, group_count: int, sampling: SamplingDesign) -> ForecastRow:
    """Return the forecast for one variable and metric.

    It has up to three parts, each only if the plan gives what it needs: the people per group that the effect magnitude
    requires; the interval width and the detectable gap at the target size; and the detectable gap if the budget is
    split evenly among the groups.
    """
    analysis = plan.analysis
    baseline = plan.expected[metric]
    is_score = planned.is_score(metric)
    # Bonferroni's correction for the number of pairs of groups that will be compared.
    has_baseline_group = plan.baseline_of(variable) is not None
    alpha = analysis.alpha / comparisons_among(group_count, baseline_named=has_baseline_group)
    figures: dict[str, Any] = {}
    notes = []
    if metric_entry(metric).kind == "duration" and metric_detail(metric):
        notes.append("This takes the durations to be about normal.")

    worse_value = _value_at_effect(plan, metric)
    if worse_value is not None:
        figures["required_subjects"] = _required_subjects(sampling, baseline, worse_value, alpha, analysis.power)
        if not figures["required_subjects"]:
            notes.append("No practicable size detects the plan's effect.")

    target = planned.smallest_target(plan, variable)
    if target is not None and target > 1:
        gap_test = GapTest.planned(sampling, target, baseline, alpha)
        # The interval that the study would report if both groups showed the baseline. Intervals are not corrected.
        interval = gap_test.expected(baseline, analysis.alpha)["difference"]
        figures["half_width"] = finite((interval.upper - interval.lower) / 2)
        detectable = _detectable_value(gap_test, analysis.power)
        if detectable is None:
            notes.append("The target size could not dependably reveal a gap of any size.")
        else:
            figures["detectable_difference"] = detectable - baseline
            figures["detectable_ratio"] = None if is_score else detectable / baseline

    affordable_size = (plan.sample_size.budget or 0) // group_count
    if affordable_size > 1:
        detectable = _detectable_value(GapTest.planned(sampling, affordable_size, baseline, alpha), analysis.power)
        if detectable is not None:
            figures["budget_effect"] = detectable - baseline if is_score else detectable / baseline

    return ForecastRow(
        variable=variable,
        metric=metric,
        groups=group_count,
        baseline=baseline,
        subjects=target,
        note=joined(*notes),
        **figures,
    )


def _value_at_effect(plan: Plan, metric: str) -> float | None:
    """Return a metric's expected value raised by the plan's effect magnitude, or None if there is no usable magnitude.

    If the magnitude is given both as a ratio and as a difference, the smaller rise counts. A score needs a difference.
    """
    effect = plan.effect.get(metric)
    if effect is None:
        return None
    baseline = plan.expected[metric]
    if not planned.is_score(metric):
        return level_with_effect(baseline, effect.ratio, effect.difference)
    if effect.difference is None:
        return None
    return level_with_effect(baseline, ratio=None, difference=effect.difference)
