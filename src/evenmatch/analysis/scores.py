"""Score differentials (6.9, 7.5): each group's mean and histogram of 1:1 scores, and the gaps between groups.

The distances between two groups' scores are worked out from histograms. Where the bins are too wide to give them
accurately, the scores are counted again in finer bins. No row is made until the bins are final.

The mated and the non-mated scores are the two *classes*, and are compared apart. A *tally* holds the histograms and
sums that were counted in a pass over the trials. A `Metric` serves here only for each person's number of trials that
have a score. A group is *withheld* if it enters no differential, as when it has too few people. A `Family` makes the
rows of one system, metric and variable, and adjusts their p-values together.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family, mean_differentials, reason_code, why_withheld
from evenmatch.analysis.distances import Distances, distance_rows, measure_distances, uncertainty_of
from evenmatch.analysis.histograms import ClassScores
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.analysis.rows import many_rows
from evenmatch.analysis.study import Measurements, Study, Totals
from evenmatch.analysis.threads import for_each_variable, result_of
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scores import ScoreBinRow, ScoreRow
from evenmatch.result.study import NoteRow
from evenmatch.stats.distance_intervals import DistanceIntervals
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.means import Means

if TYPE_CHECKING:  # It brings the compiled counting loops, which only 1:1 trials need.
    from evenmatch.tally.scales import Scales
    from evenmatch.tally.scores import ScoreTally

MOST_REFINEMENTS = 3
"""How often the scores may be counted again in finer bins. After that, a rough distance is given with a note."""


@dataclass(frozen=True)
class _GroupMeans:
    """The mean scores of one class for a variable's groups, or for everyone. Finer bins do not change them."""

    family: Family
    of_pairs: bool
    """Whether each trial is of two people, as non-mated ones are."""
    means: Mapping[str, Means]
    """Each group's mean, by its label. The next two fields are in the same order."""
    limits: Sequence[Interval]
    repetitions: Sequence[Mapping[str, Any]]
    """The columns that say how many trials a subject and a pair have."""
    shown: Collection[str]
    """The labels of the groups that are not withheld."""


@dataclass(frozen=True)
class _Distributions:
    """What one class's histograms say. It keeps none of them, so it takes little memory even with many variables."""

    plot_bins: list[list[float]]
    """The start and the end of each bin of a plot."""
    plot_shares: list[dict[str, Floats]]
    """For each of the class's `_GroupMeans`, the share in each of those bins of each group that is shown."""
    distances: list[Distances]
    """For each of the class's `_GroupMeans`."""
    finer_edges: Floats
    """The further bin edges that the distances need. It is empty if they are all within the tolerance."""


class ComparedScores(NamedTuple):
    """All that the rows about one class of scores need, for a variable's groups or for everyone."""

    groups: _GroupMeans
    plot_bins: list[list[float]]
    plot_shares: dict[str, Floats]
    distances: Distances


class PendingScoreRows:
    """The rows about every system's scores, whose costliest part is worked out in the background."""

    def __init__(self, background: Executor) -> None:
        self._background = background
        self._compared: list[ComparedScores] = []
        self._uncertainties: list[Future[DistanceIntervals]] = []

    def add(self, compared: Sequence[ComparedScores]) -> None:
        """Start on the intervals of some distances. That is work for NumPy and SciPy, which let other threads run."""
        for scores in compared:
            self._compared.append(scores)
            self._uncertainties.append(self._background.submit(uncertainty_of, scores.groups.family, scores.distances))

    def by_system(self) -> dict[str, list[Row]]:
        """Return the means, the plots and the differentials of each system that has any. This may have to wait."""
        mean_gaps = mean_differentials([(scores.groups.family, scores.groups.means) for scores in self._compared])
        rows: dict[str, list[Row]] = {}
        for scores, gaps, uncertainty in zip(self._compared, mean_gaps, self._uncertainties, strict=True):
            family = scores.groups.family
            of_system = rows.setdefault(family.system, [])
            of_system += _mean_rows(scores.groups)
            of_system += many_rows(ScoreBinRow, _plot_columns(family, scores.plot_bins, scores.plot_shares))
            of_system += gaps
            of_system += distance_rows(family, scores.distances, result_of(uncertainty))
        return rows


def measure_scores(
    study: Study, measurements: Measurements, count_again: Callable[["Scales"], "ScoreTally"]
) -> tuple[Measurements, list[ComparedScores]]:
    """Return each subject's total of mated scores for regression, and the comparisons of a system's scores.

    `count_again` makes another pass over the trials, and is called if some bins prove too wide. If the scores are too
    large or too small for their squares to be summed, return only a warning.
    """
    system = measurements.system
    sign = measurements.scores.sign  # -1 for distances, which were negated before they were counted.
    histograms = measurements.scores.histograms
    assert histograms is not None
    tally = histograms.tally
    if not (tally.mated.summable and tally.non_mated.summable):
        text = (
            "There are no score differentials: some scores are too large, or all are too small, to be squared. "
            "Rescale them, or list the ones that mean a failure in failure_values."
        )
        return Measurements(system, rows=[NoteRow(system=system, text=text)]), []

    classes = _classes(tally, sign)
    totals = _totals_by_subject(classes[0], histograms.scored[0].overall, len(study.population))
    # These have an item for each class that has scores, by its position in `classes`.
    means, distributions = {}, {}
    for position, trials in enumerate(histograms.scored):
        if trials.overall.total_trials:
            means[position] = _group_means(study.plan, classes[position], trials)
            distributions[position] = _distributions(classes[position], means[position])

    scales = tally.scales
    for _ in range(MOST_REFINEMENTS):
        edges = {position: found.finer_edges for position, found in distributions.items() if len(found.finer_edges)}
        if not edges:
            break
        scales = scales.refined(mated=edges.get(0, np.empty(0)), non_mated=edges.get(1, np.empty(0)))
        del classes  # With very many groups there is no room for two refined tallies.
        classes = _classes(count_again(scales), sign)
        for position in edges:
            distributions[position] = _distributions(classes[position], means[position])

    compared = []
    for position, found in distributions.items():
        for groups, plot_shares, distances in zip(means[position], found.plot_shares, found.distances, strict=True):
            compared.append(ComparedScores(groups, found.plot_bins, plot_shares, distances))
    return Measurements(system, totals={"mated_score": totals}), compared


def _classes(tally: "ScoreTally", sign: float) -> tuple[ClassScores, ClassScores]:
    """Return the mated scores and the non-mated ones."""
    return ClassScores(tally.mated, sign), ClassScores(tally.non_mated, sign)


def _totals_by_subject(scores: ClassScores, trials: Counts, subject_count: int) -> Totals:
    """Return how many scores each subject has, and their sum on the system's own scale."""
    counts = np.bincount(trials.subjects, trials.trials, subject_count).astype(np.int64)
    # The tally took a central value off each score before summing, which is added back here.
    sums = scores.tally.totals(np.arange(subject_count)) + scores.tally.scale.centre * counts
    return Totals(counts, scores.sign * sums)


def _group_means(plan: Plan, scores: ClassScores, trials: Metric) -> list[_GroupMeans]:
    """Return the means of one class for everyone, and then for each variable."""

    def means_of(variable: str | None) -> _GroupMeans:
        family = Family(plan, trials.system, trials.name, variable, independent=trials.overall.independent)
        counts = {EVERYONE: trials.overall} if variable is None else trials.split(variable).groups
        together = scores.means(variable, list(counts.values()))
        means = {label: together[position] for position, label in enumerate(counts)}
        shown = {EVERYONE} if variable is None else set(family.eligible(means))
        limits = intervals(together, family.alpha).each()
        repetitions = [counts[label].repetition_columns() if mean.trials else {} for label, mean in means.items()]
        return _GroupMeans(family, trials.overall.pairs is not None, means, limits, repetitions, shown)

    return for_each_variable(means_of, (None, *plan.person_variable_names), len(trials.overall.subjects))


def _distributions(scores: ClassScores, by_variable: Sequence[_GroupMeans]) -> _Distributions:
    """Return the plots of one class's groups and the distances between them."""
    plot_shares, distances = [], []
    too_wide_by = np.zeros(len(scores.edges) - 1)
    for groups in by_variable:
        histograms = {}
        for index, label in enumerate(groups.means):
            if label in groups.shown:
                histograms[label] = scores.group(groups.family.variable, index)
        plot_shares.append({label: scores.plot_shares(group.histogram) for label, group in histograms.items()})
        distances.append(
            measure_distances(groups.family, groups.means, histograms, scores, groups.of_pairs, too_wide_by)
        )
    return _Distributions(scores.plot_bins, plot_shares, distances, scores.finer_edges(too_wide_by))


def _plot_columns(
    family: Family, bins: Sequence[Sequence[float]], plot_shares: Mapping[str, Floats]
) -> Iterator[dict[str, Any]]:
    """Yield the columns of each bin of each group's plot."""
    for label, shares in plot_shares.items():
        group = None if family.variable is None else label
        key = {"system": family.system, "variable": family.variable, "group": group, "metric": family.metric}
        for (start, end), share in zip(bins, shares.round(9).tolist(), strict=True):
            yield {**key, "start": start, "end": end, "share": share}


def _mean_rows(groups: _GroupMeans) -> Iterator[ScoreRow]:
    """Yield the mean score of each group, or of everyone."""
    family = groups.family
    for (label, mean), limits, repetition in zip(groups.means.items(), groups.limits, groups.repetitions, strict=True):
        group = None if family.variable is None else label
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
            system=family.system,
            variable=family.variable,
            group=group,
            metric=family.metric,
            subjects=int(mean.subjects),
            trials=int(mean.trials),
            mean=finite(float(mean.value)),
            sd=finite(float(mean.sd)),
            lower=finite(limits.lower),
            upper=finite(limits.upper),
            design_effect=design_effect,
            withheld=bool(withheld),
            reason=reason_code(withheld, mean),
            note=joined(withheld, why_no_design_effect),
            **repetition,
        )
