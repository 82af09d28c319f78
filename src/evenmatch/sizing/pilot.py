"""What a pilot's results.json says about the study that follows it."""

from dataclasses import dataclass
from pathlib import Path

from scipy.special import stdtrit

from evenmatch.analysis.power.groups import ENOUGH_ERRORS, MOST_PAIRED_SHARE, MOST_SHARE, ObservedRate, subject_share
from evenmatch.catalogue.metrics import metric_entry, metric_keys
from evenmatch.errors import InputError, suggestion
from evenmatch.result.results import Results, read_results
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow
from evenmatch.result.values import values_of
from evenmatch.stats.power.groups import PAIR_SHARE

_PLENTY_OF_ERRORS = 200
"""With this many, errors show their own clustering better than the bulk of the scores does."""


@dataclass(frozen=True)
class Pilot:
    baseline: float | None
    sd: float | None
    subject_share: float | None
    evidence: str
    """What the share rests on."""


def read_pilot(path: Path, metric: str, system: str | None) -> Pilot:
    results = read_results(path)
    measured = {(name, each) for name, _, each in values_of(results)}
    systems = sorted({name for name, each in measured if each == metric})
    if not systems:
        metrics = sorted({each for _, each in measured})
        raise InputError(f"{path}: this pilot did not measure {metric}. {suggestion(metric, metrics)}")
    if system is None and len(systems) > 1:
        raise InputError(f"{path}: has several systems. Pick one with --system: {', '.join(systems)}.")
    if system is not None and system not in systems:
        raise InputError(f"{path}: has no {metric} of system {system!r}. {suggestion(system, systems)}")
    return (_of_rate if metric_entry(metric).kind == "rate" else _of_mean)(results, system or systems[0], metric)


def _of_rate(results: Results, system: str, metric: str) -> Pilot:
    entry = metric_entry(metric)
    rows = [row for row in results.rates if (row.system, row.metric) == (system, metric) and row.trials]
    # A group's FMR counts same-group pairs only, so the overall row is no guide to it.
    variable = next((row.variable for row in rows if row.group), None)
    groups = [ObservedRate.of(row) for row in rows if row.variable == variable and (row.group or variable is None)]
    whole = [ObservedRate.of(row) for row in rows if row.variable is None and not entry.paired] or groups
    baseline = sum(seen.errors for seen in whole) / max(1, sum(seen.trials for seen in whole))
    share, errors = subject_share(groups), round(sum(seen.rare for seen in groups))
    evidence = f"how its {errors:,} errors cluster in people"
    if errors < _PLENTY_OF_ERRORS:
        behind = (
            key for key in metric_keys("score") if entry.by_threshold and metric_entry(key).trials == entry.trials
        )
        scores = _of_mean(results, system, next(behind, ""))
        if scores.subject_share is not None or errors < ENOUGH_ERRORS:
            share, evidence = scores.subject_share, scores.evidence
    return Pilot(baseline if 0 < baseline < 1 else None, None, share, evidence)


def _of_mean(results: Results, system: str, metric: str) -> Pilot:
    rows: list[ScoreRow | DurationRow] = [*results.scores, *results.durations]
    row = next((row for row in rows if (row.system, row.metric, row.variable) == (system, metric, None)), None)
    if row is None or not row.sd or row.lower is None or row.upper is None or row.mean is None:
        return Pilot(row.mean if row else None, None, None, "")
    if isinstance(row, ScoreRow):
        effect, load, pair = row.design_effect or 1, row.trials_per_subject or 1, row.trials_per_pair
    else:
        # Skewness may have lengthened one side of the interval. The other is a plain t margin.
        alpha = results.plan.analysis.alpha if results.plan else 0.05
        error = min(row.upper - row.mean, row.mean - row.lower) / -float(stdtrit(row.subjects - 1, alpha / 2))
        effect, load, pair = row.trials * (error / row.sd) ** 2, row.trials / row.subjects, None
    share = None
    if load > 1 and pair:
        # A mean's variance counts what lies within a pair under both of its people.
        share = (effect / 2 - 1 - (pair - 1) * PAIR_SHARE) / (load + pair - 2)
        share = min(max(share, 0.0), MOST_PAIRED_SHARE)
    elif load > 1:
        share = min(max((effect - 1) / (load - 1), 0.0), MOST_SHARE)
    return Pilot(row.mean, row.sd, share, f"the {metric} values of its {row.subjects:,} people")
