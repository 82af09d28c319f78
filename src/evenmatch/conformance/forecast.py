"""What the planned sizes should be able to show, before there are data (5.1, 6.10.3)."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance import planned
from evenmatch.conformance.evidence import Evidence
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, joined
from evenmatch.result.verdicts import ForecastRow
from evenmatch.stats.power.gaps import Gap, comparisons_among, raised, required_subjects
from evenmatch.stats.power.groups import Sampling

# The standard error of a normal sample's quantile, over that of its mean.
_QUANTILE_ERROR = {"median": 1.2533, "p95": 2.1132}


def forecast_rows(evidence: Evidence) -> Iterator[ForecastRow]:
    plan = evidence.plan
    for metric in evidence.metrics:
        if (sampling := _sampling(plan, metric)) is not None:
            for variable in plan.variable_names:
                if groups := planned.group_count(plan, variable):
                    yield _row(plan, variable, metric, groups, sampling)


def _sampling(plan: Plan, metric: str) -> Sampling | None:
    size, kind, baseline = plan.sample_size, metric_entry(metric).kind, plan.expected.get(metric)
    if baseline is None or (baseline <= 0 and kind != "score"):
        return None
    base, statistic, sd = metric, "", None
    if kind != "rate":
        base, _, statistic = metric.partition(":")
        if (sd := planned.sd_of(plan, metric)) is None:
            return None
    return Sampling.planned(
        metric, size.trials_per_subject.get(metric, size.trials_per_subject.get(base)),
        partners=size.partners, subject_share=size.subject_share.get(metric, size.subject_share.get(base)),
        sd=sd and sd * _QUANTILE_ERROR.get(statistic, 1), baseline=baseline,
    )  # fmt: skip


def _row(plan: Plan, variable: str, metric: str, groups: int, sampling: Sampling) -> ForecastRow:
    analysis, baseline, effect = plan.analysis, plan.expected[metric], plan.effect.get(metric)
    subjects, kind = planned.least_target(plan, variable), metric_entry(metric).kind
    is_score = kind == "score"
    columns: dict[str, Any] = {"variable": variable, "metric": metric, "groups": groups, "baseline": baseline}
    alpha = analysis.alpha / comparisons_among(groups, plan.baseline_of(variable) is not None)
    notes = ["This takes the durations to be about normal." if kind == "duration" and ":" in metric else None]
    if effect is not None and not (is_score and effect.difference is None):
        level = raised(baseline, None if is_score else effect.ratio, effect.difference)
        columns["required_subjects"] = _required(sampling, baseline, level, alpha, analysis.power)
        notes.append(None if columns["required_subjects"] else "No practicable size detects the plan's effect.")
    if subjects is not None and subjects > 1:
        gap = Gap.planned(sampling, subjects, baseline, alpha)
        limits = gap.expected(baseline, analysis.alpha)["difference"]
        columns["half_width"] = finite((limits.upper - limits.lower) / 2)
        if (worse := _detectable(gap, analysis.power)) is None:
            notes.append("The target size could not dependably reveal a gap of any size.")
        else:
            columns |= {
                "detectable_difference": worse - baseline,
                "detectable_ratio": None if is_score else worse / baseline,
            }
    if (affordable := (plan.sample_size.budget or 0) // groups) > 1:
        worse = _detectable(Gap.planned(sampling, affordable, baseline, alpha), analysis.power)
        columns["budget_effect"] = worse and (worse - baseline if is_score else worse / baseline)
    return ForecastRow(**columns, subjects=subjects, note=joined(*notes))


# Variables with equally many groups ask the same questions.
_required = lru_cache(maxsize=256)(required_subjects)
_detectable = lru_cache(maxsize=256)(Gap.detectable)
