"""What the results.json of a pilot study says about the sample size of the study that follows it.

Its main use is the *subject share*: the share of the variance of the scores or durations that lies between people. The
larger that is, the less a further trial of the same person adds. For non-mated trials, which have two people, a further
*pair share* is due to the pair. The *design effect* is the variance of an estimate, over the variance that as many
independent trials would give.

In the results, a row is of one group of a variable (such as F of sex), or of everyone if its `variable` is None.
"""

from dataclasses import dataclass
from pathlib import Path

from scipy.special import stdtrit

from evenmatch.analysis.power.groups import (
    ENOUGH_ERRORS,
    MOST_PAIRED_SHARE,
    MOST_SHARE,
    ObservedRate,
    estimate_subject_shares,
)
from evenmatch.catalogue.metrics import is_metric, metric_entry, metric_keys
from evenmatch.errors import InputError, suggestion
from evenmatch.result.model import Results
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow
from evenmatch.result.storage import read_results
from evenmatch.result.values import values_of
from evenmatch.stats.power.groups import PAIR_SHARE

_PLENTY_OF_ERRORS = 200
"""With at least this many errors, the subject share is estimated from the errors themselves. So many show their own
clustering better than the bulk of the scores does."""


@dataclass(frozen=True)
class Pilot:
    """What a pilot measured of one metric. Each value is None where the pilot cannot tell it."""

    baseline: float | None = None
    sd: float | None = None
    subject_share: float | None = None
    share_evidence: str = ""
    """What the subject share rests on, as the end of a sentence."""


def fill_from_pilot(arguments: dict[str, object], pilot: Pilot) -> list[str]:
    """Fill in, in place, the `arguments` of `size` that are None and that a pilot gives. Return a sentence on each."""
    sentences = []
    if arguments["baseline"] is None and arguments["benchmark"] is None and pilot.baseline is not None:
        arguments["baseline"] = pilot.baseline
        sentences.append("The baseline is the pilot's value over all groups.")
    if arguments["sd"] is None and pilot.sd is not None:
        arguments["sd"] = pilot.sd
        sentences.append("The standard deviation is the pilot's.")
    if arguments["subject_share"] is None:
        arguments["subject_share"] = pilot.subject_share
        if pilot.subject_share is None:
            sentences.append("The pilot has too few errors or repeated trials to give the subject share.")
        else:
            sentences.append(f"The subject share is the pilot's, from {pilot.share_evidence}.")
    return sentences


def read_pilot(path: Path, metric: str, system: str | None) -> Pilot:
    """Return what a results.json says of a metric. `system` may be left out if only one has that metric."""
    results = read_results(path)
    systems_by_metric: dict[str, set[str]] = {}
    for system_name, _variable, metric_name in values_of(results):
        systems_by_metric.setdefault(metric_name, set()).add(system_name)
    if metric not in systems_by_metric:
        measured = sorted(systems_by_metric)
        # The name that is nearest to a rightly spelt one may be the opposite error, as `fmr` is of `frr`.
        nearest = f"It has {', '.join(measured)}." if is_metric(metric) else suggestion(metric, measured)
        raise InputError(f"{path}: this pilot did not measure {metric}. {nearest}")

    systems = sorted(systems_by_metric[metric])
    if system is None:
        if len(systems) > 1:
            raise InputError(f"{path}: has several systems. Pick one with --system: {', '.join(systems)}.")
        system = systems[0]
    elif system not in systems:
        raise InputError(f"{path}: has no {metric} of system {system!r}. {suggestion(system, systems)}")
    if metric_entry(metric).kind == "rate":
        return _pilot_of_rate(results, system, metric)
    return _pilot_of_mean(results, system, metric)


def _pilot_of_rate(results: Results, system: str, metric: str) -> Pilot:
    """Return the pilot's error rate over all groups, and the subject share for that rate.

    The share is estimated from how the errors cluster in people, within the groups of the first variable. With fewer
    than `_PLENTY_OF_ERRORS`, the share of the underlying scores is preferred. If the scores give none, the errors are
    used after all, provided that there are `ENOUGH_ERRORS`.
    """
    rows = [row for row in results.rates if (row.system, row.metric) == (system, metric) and row.trials]
    # An `ObservedRate` has a row's errors and trials, and what is known of how they fall among people.
    overall = [ObservedRate.of(row) for row in rows if row.variable is None]
    first_variable = next((row.variable for row in rows if row.group), None)
    if first_variable is None:
        groups = overall
    else:
        groups = [ObservedRate.of(row) for row in rows if row.variable == first_variable and row.group]

    # A group's FMR or FAR counts same-group pairs only, so the overall row is no guide to it.
    pooled = groups if metric_entry(metric).has_two_people or not overall else overall
    rate = sum(observed.errors for observed in pooled) / max(1, sum(observed.trials for observed in pooled))
    baseline = rate if 0 < rate < 1 else None

    # In a group whose rate is above one half, the successes are counted in place of the errors.
    errors = round(sum(observed.rarer_outcomes for observed in groups))
    if errors < _PLENTY_OF_ERRORS:
        scores = _pilot_of_scores_behind(results, system, metric)
        if scores.subject_share is not None or errors < ENOUGH_ERRORS:
            return Pilot(baseline, subject_share=scores.subject_share, share_evidence=scores.share_evidence)
    evidence = f"how its {errors:,} errors cluster in people"
    return Pilot(baseline, subject_share=estimate_subject_shares([groups])[0], share_evidence=evidence)


def _pilot_of_scores_behind(results: Results, system: str, rate_metric: str) -> Pilot:
    """Return what the pilot says of the scores that a threshold turns into an error rate, if the rate has any."""
    rate = metric_entry(rate_metric)
    for score_metric in metric_keys("score"):
        if rate.by_threshold and metric_entry(score_metric).trial_kind == rate.trial_kind:
            return _pilot_of_mean(results, system, score_metric)
    return Pilot()


def _pilot_of_mean(results: Results, system: str, metric: str) -> Pilot:
    """Return the overall mean and standard deviation of a score or duration, and the subject share that they imply.

    If the pilot has no standard deviation or no confidence interval for it, only the mean is returned.
    """
    rows: list[ScoreRow | DurationRow] = [*results.scores, *results.durations]
    row = next((row for row in rows if (row.system, row.metric, row.variable) == (system, metric, None)), None)
    if row is None:
        return Pilot()
    if not row.sd or row.lower is None or row.upper is None or row.mean is None:
        return Pilot(baseline=row.mean)

    if isinstance(row, ScoreRow):
        share = _share_from_design_effect(row.design_effect or 1, row.trials_per_subject or 1, row.trials_per_pair)
    else:
        # A duration's design effect is worked back from its confidence interval. One side of the interval may have
        # been lengthened for skewness, so the shorter side is used: it is t times the standard error.
        alpha = results.plan.analysis.alpha if results.plan else 0.05
        t_quantile = -float(stdtrit(row.subjects - 1, alpha / 2))
        standard_error = min(row.upper - row.mean, row.mean - row.lower) / t_quantile
        design_effect = row.trials * (standard_error / row.sd) ** 2
        share = _share_from_design_effect(design_effect, row.trials / row.subjects, per_pair=None)
    evidence = f"the {metric} values of its {row.subjects:,} people"
    return Pilot(baseline=row.mean, sd=row.sd, subject_share=share, share_evidence=evidence)


def _share_from_design_effect(effect: float, per_subject: float, per_pair: float | None) -> float | None:
    """Return the subject share that gives a mean this design effect, or None if each person has only one trial.

    Each person is in m = `per_subject` trials. Where a trial has one person (`per_pair` is None), this solves
    `effect = 1 + (m - 1) share`. Where each pair of people has k = `per_pair` trials, it solves

    `effect / 2 = 1 + (k - 1) PAIR_SHARE + (m + k - 2) share`,

    with the default pair share. The result is clipped to the range that a share can have.
    """
    if per_subject <= 1:
        return None
    if not per_pair:
        return min(max((effect - 1) / (per_subject - 1), 0.0), MOST_SHARE)
    # The effect is halved since the variance behind it is a sum over people, which counts each pair under both of them.
    share = (effect / 2 - 1 - (per_pair - 1) * PAIR_SHARE) / (per_subject + per_pair - 2)
    return min(max(share, 0.0), MOST_PAIRED_SHARE)
