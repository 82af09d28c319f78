"""Score differentials (6.9, 7.5): each group's mean and histogram of 1:1 scores, and the gaps between groups.

The distances between two groups' scores are worked out from histograms. Where the bins are too wide to give them
accurately, this analysis asks for finer bins in place of giving its rows.

The mated and the non-mated scores are the two *classes*, and are compared apart. A *tally* holds the histograms and
sums that were counted in a pass over the trials. A `Metric` serves here only for each person's number of trials that
have a score. A group is *withheld* if it enters no differential, as when it has too few people. A `Family` makes the
rows of one system, metric and variable, and adjusts their p-values together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import (
    Family,
    mean_differentials,
    overall_differentials,
    reason_code,
    why_withheld,
)
from evenmatch.analysis.distances import Distances, distance_rows, measure_distances
from evenmatch.analysis.histograms import ClassScores
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.analysis.study import Measurements, Study, Totals
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scores import ScoreBinRow, ScoreRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.means import Means

if TYPE_CHECKING:  # It brings the compiled counting loops, which only 1:1 trials need.
    from evenmatch.tally.scores import ScoreTally

MOST_REFINEMENTS = 3
"""How often the scores may be counted again in finer bins. After that, a rough distance is given with a note."""


@dataclass(frozen=True, eq=False)
class FinerBins:
    """A request to count the scores again, with these further bin edges for the mated and the non-mated histograms."""

    mated: Floats
    non_mated: Floats


@dataclass(frozen=True)
class _MeasuredVariable:
    """What one class's scores say of a variable's groups, or of everyone, before any row is made.

    It holds no histogram, so that of many variables takes little memory.
    """

    family: Family
    means: Mapping[str, Means]
    """Each group's mean, by its label. The next three fields are in the same order."""
    limits: Sequence[Interval]
    repetitions: Sequence[Mapping[str, Any]]
    """The columns that say how many trials a subject and a pair have."""
    plot_shares: Floats
    distances: Distances


def measure_scores(
    study: Study, measurements: Measurements, tally: "ScoreTally", may_refine: bool
) -> Measurements | FinerBins:
    """Return the rows about a system's scores, with each subject's total of mated scores for regression.

    If some bins are too wide and `may_refine` is set, return the further edges that are needed instead. If the scores
    are too large or too small for their squares to be summed, return only a warning.
    """
    system = measurements.system
    sign = measurements.scores.sign  # -1 for distances, which were negated before they were counted.
    histograms = measurements.scores.histograms
    assert histograms is not None
    if not (tally.mated.summable and tally.non_mated.summable):
        text = (
            "There are no score differentials: some scores are too large, or all are too small, to be squared. "
            "Rescale them, or list the ones that mean a failure in failure_values."
        )
        return Measurements(system, rows=[NoteRow(system=system, text=text)])

    mated_trials, non_mated_trials = histograms.scored
    mated, non_mated = ClassScores(tally.mated, sign), ClassScores(tally.non_mated, sign)
    mated_variables, mated_too_wide = _measure_class(study.plan, mated, mated_trials)
    non_mated_variables, non_mated_too_wide = _measure_class(study.plan, non_mated, non_mated_trials)
    if may_refine and (mated_too_wide.any() or non_mated_too_wide.any()):
        return FinerBins(mated.finer_edges(mated_too_wide), non_mated.finer_edges(non_mated_too_wide))
    totals = _totals_by_subject(mated, mated_trials.overall, len(study.population))
    rows = _class_rows(mated, mated_variables) + _class_rows(non_mated, non_mated_variables)
    return Measurements(system, totals={"mated_score": totals}, rows=rows)


def _totals_by_subject(scores: ClassScores, trials: Counts, subject_count: int) -> Totals:
    """Return how many scores each subject has, and their sum on the system's own scale."""
    counts = np.bincount(trials.subjects, trials.trials, subject_count).astype(np.int64)
    # The tally took a central value off each score before summing, which is added back here.
    sums = scores.tally.totals(np.arange(subject_count)) + scores.tally.scale.centre * counts
    return Totals(counts, scores.sign * sums)


def _measure_class(plan: Plan, scores: ClassScores, trials: Metric) -> tuple[list[_MeasuredVariable], Floats]:
    """Return what one class's scores say of everyone and then of each variable, and how much too wide each bin is.

    The first item is empty if there are no such scores. The second is 0 for every bin unless some distance between
    groups may be off by more than the tolerance. It then has each bin's largest possible error in such a distance, as a
    multiple of the tolerance.
    """
    variables: list[_MeasuredVariable] = []
    too_wide_by = np.zeros(len(scores.edges) - 1)
    if not trials.overall.total_trials:
        return variables, too_wide_by
    for variable in (None, *plan.person_variable_names):
        family = Family(plan, trials.system, trials.name, variable, independent=trials.overall.independent)
        counts = {EVERYONE: trials.overall} if variable is None else trials.split(variable).groups
        groups = scores.groups(variable, list(counts.values()))
        means = {label: groups.means[position] for position, label in enumerate(counts)}
        measured = _MeasuredVariable(
            family,
            means,
            limits=intervals(groups.means, family.alpha).each(),
            repetitions=[group.repetition_columns() if len(group.subjects) else {} for group in groups.counts],
            plot_shares=scores.plot_shares(groups.histograms),
            distances=measure_distances(list(counts), groups, family.pairs(means), too_wide_by),
        )
        variables.append(measured)
    return variables, too_wide_by


def _class_rows(scores: ClassScores, variables: Sequence[_MeasuredVariable]) -> list[Row]:
    """Return the rows of one class of scores, from what `_measure_class` gave."""
    if not variables:
        return []
    everyone, *variables = variables
    rows = [*_group_rows(scores, everyone), *overall_differentials(everyone.family, everyone.means[EVERYONE])]
    differences = mean_differentials([(variable.family, variable.means) for variable in variables])
    for variable, difference_rows in zip(variables, differences, strict=True):
        rows += _group_rows(scores, variable)
        rows += difference_rows
        rows += distance_rows(variable.family, variable.distances, scores.coarse_means)
    return rows


def _group_rows(scores: ClassScores, measured: _MeasuredVariable) -> Iterator[Row]:
    """Yield the mean score of each group, or of everyone, and the bins of its plot unless it is withheld."""
    family = measured.family
    system, metric, variable = family.system, family.metric, family.variable
    plot_shares = measured.plot_shares.round(9).tolist()
    for position, (label, mean) in enumerate(measured.means.items()):
        group = None if variable is None else label
        withheld = None if group is None else why_withheld(family.plan, group, mean)
        design_effect = why_no_design_effect = None
        if mean.degenerate:
            if mean.trials:
                why_no_design_effect = "One person is in every trial, so there is no interval."
        elif mean.sd:
            design_effect = float(mean.standard_error / mean.trial_sd) ** 2
        else:
            why_no_design_effect = "All these scores are equal, so there is no design effect."
        yield ScoreRow(
            system=system,
            variable=variable,
            group=group,
            metric=metric,
            subjects=int(mean.subjects),
            trials=int(mean.trials),
            mean=finite(float(mean.value)),
            sd=finite(float(mean.sd)),
            lower=finite(measured.limits[position].lower),
            upper=finite(measured.limits[position].upper),
            design_effect=design_effect,
            withheld=bool(withheld),
            reason=reason_code(withheld, mean),
            note=joined(withheld, why_no_design_effect),
            **measured.repetitions[position],
        )
        if not withheld:
            for (start, end), share in zip(scores.plot_bins, plot_shares[position], strict=True):
                yield ScoreBinRow(
                    system=system, variable=variable, group=group, metric=metric, start=start, end=end, share=share
                )
