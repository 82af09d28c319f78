"""Score differentials (6.9, 7.5): each group's mean and histogram, and the gaps between groups."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family, estimate_rows, why_withheld
from evenmatch.analysis.distances import distance_rows
from evenmatch.analysis.false_matches import FalseMatches, Side
from evenmatch.analysis.histograms import ClassScores, GroupScores
from evenmatch.analysis.metric import Metric, per_subject
from evenmatch.analysis.study import Measured, Study, Totals
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scores import ScoreBinRow, ScoreRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.estimate import interval
from evenmatch.tally.passes import Passes

_MOST_REFINEMENTS = 3


def measure_scores(study: Study, measured: Measured, passes: Passes, false_matches: FalseMatches, sign: float) -> None:
    system, attempts, tally = measured.system, passes.tally.attempts, passes.scores
    if not (tally.mated.summable and tally.non_mated.summable):
        text = (
            "There are no score differentials: some scores are too large, or all are too small, to be squared. "
            "Rescale them, or list the ones that mean a failure in failure_values."
        )
        measured.rows.append(NoteRow(system=system, text=text))
        return
    scored = attempts.mated - attempts.failed
    if attempts.failed_pairs is not None and attempts.failed_non_mated:
        false_matches = replace(false_matches, trials=Side.of(attempts.non_mated, less=attempts.failed_pairs))
    trials = (
        per_subject(system, "mated_score", study.population, scored, scored),
        Metric(system, "non_mated_score", false_matches.overall, false_matches.split),
    )
    for refinements_left in reversed(range(_MOST_REFINEMENTS + 1)):
        classes = [ClassScores(kept, sign) for kept in (tally.mated, tally.non_mated)]
        rows, slacks = zip(*(_class_rows(study.plan, *each) for each in zip(classes, trials, strict=True)), strict=True)
        if not refinements_left or not any(slack.any() for slack in slacks):
            break
        tally = passes.job.rescore(*map(ClassScores.finer_scale, classes, slacks))
    measured.rows += (*rows[0], *rows[1])
    sums = tally.mated.subject_sums + tally.mated.scale.centre * scored
    measured.totals["mated_score"] = Totals(scored, sign * sums)


def _class_rows(plan: Plan, scores: ClassScores, trials: Metric) -> tuple[list[Row], Floats]:
    """The rows, and how much each bin is too wide for the distances."""
    system, metric, slack = trials.system, trials.name, np.zeros(scores.kept.scale.bins.count)
    overall = scores.group(None, 0, trials.overall)
    if not overall.mean.trials:
        return [], slack
    cell: dict[str, Any] = {"system": system, "metric": metric, "variable": None, "group": None}
    rows = [*_describe(plan, cell, scores, overall), *estimate_rows(plan, system, metric, None, {}, overall.mean)]
    for variable in plan.variable_names:
        split = trials.split(variable).groups
        groups = {label: scores.group(variable, index, split[label]) for index, label in enumerate(split)}
        for label, group in groups.items():
            rows += _describe(plan, cell | {"variable": variable, "group": label}, scores, group)
        means = {label: group.mean for label, group in groups.items()}
        rows += estimate_rows(plan, system, metric, variable, means, overall.mean)
        family, distances = Family(plan, system, metric, variable), []
        for row, excess in distance_rows(family, groups, scores.centres):
            distances.append(row)
            slack = slack if excess is None else np.maximum(slack, excess)
        rows += family.adjusted(distances)
    return rows, slack


def _describe(plan: Plan, cell: dict[str, Any], scores: ClassScores, group: GroupScores) -> Iterator[Row]:
    mean, label = group.mean, cell["group"]
    withheld = None if label is None else why_withheld(plan, label, mean)
    lower, upper = interval(mean, plan.analysis.alpha)
    effect = lacking = None
    if mean.degenerate:
        lacking = "One person is in every trial, so there is no interval." if mean.trials else None
    elif mean.sd:
        effect = (mean.standard_error / mean.trial_sd) ** 2
    else:
        lacking = "All these scores are equal, so there is no design effect."
    yield ScoreRow(
        **cell, subjects=mean.subjects, trials=mean.trials, mean=finite(mean.value), sd=finite(mean.sd),
        lower=finite(lower), upper=finite(upper), design_effect=effect, withheld=bool(withheld),
        note=joined(withheld, lacking), **(group.counts.sharing() if mean.trials else {}),
    )  # fmt: skip
    if not withheld:
        for start, end, share in scores.plotted(group.histogram):
            yield ScoreBinRow(**cell, start=start, end=end, share=round(share, 9))
