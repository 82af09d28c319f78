"""EER, AUC and the other threshold-free figures of 1:1 scores, for everyone and by group.

ISO/IEC 19795-10 allows none of them as a measure of the gap between groups (6.3, 7.4.4). So they get no test, and only
a *spread*: the standard deviation of the groups' values, and the largest over the smallest.

The figures come from histograms. Each *class* of scores, mated or non-mated, has thousands of *fine* bins for the
estimates. For the intervals, people are dealt into *folds*, and each fold is counted in fewer, *coarse* bins (see
`stats.error_curves`). `Counts` holds a group's trials by person. It is `independent` if the trials have no subject ids.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from evenmatch.analysis.decide.unscored import unscored_comparisons, unscored_note
from evenmatch.analysis.histograms import ScoreHistograms, SharedBins
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.rates import uses_published_interval
from evenmatch.analysis.study import Measurements
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, grouped, joined
from evenmatch.result.decide import AccuracyRow, AccuracySpreadRow
from evenmatch.result.rates import RateRow
from evenmatch.stats.accuracy import AccuracyFigure, TradeOff
from evenmatch.stats.error_curves import Clustering, ErrorCurves, FoldedScores
from evenmatch.stats.rates import RateDesigns

_RATES_WITH_REFUSALS = ("fnmr_with_failures", "false_reject")
_NEEDS_BOTH_CLASSES = "These figures need both mated and non-mated trials."
_NO_SUBJECT_IDS = "The trials name nobody, so the interval takes them as independent."
_UNDEFINED = AccuracyFigure(math.nan, math.nan, math.nan)
_GROUPS_AT_ONCE = 32
"""The limits of so many groups are worked out together. That shares the fixed costs and bounds the memory."""
_PEOPLE_AT_ONCE = 1 << 18


class _GroupTrials(NamedTuple):
    """One group's mated and non-mated trials. For everyone, `variable` and `label` are None."""

    variable: str | None
    label: str | None
    position: int
    """The group's position among the variable's groups, or 0 for everyone."""
    mated: Counts
    non_mated: Counts


class _GroupFigures(NamedTuple):
    """One group's figures by name, and the notes of those that have a note."""

    figures: dict[str, AccuracyFigure]
    notes: dict[str, str]
    has_dominant_subject: bool
    """Whether one person is in all the trials of a class."""


def rows(plan: Plan, measurements: Measurements) -> Iterator[Row]:
    """Yield the figures of everyone, and then those of each variable's groups with their spread.

    There are none for a system without 1:1 scores, or if the plan skips both the scores and the sweep.
    """
    rates = measurements.main_rates
    if not plan.gives_accuracy or measurements.scores.histograms is None or rates is None:
        return
    fmr, fnmr = rates
    histograms = measurements.scores.histograms
    unscored = unscored_note(unscored_comparisons(plan, measurements))
    figures: list[AccuracyRow] = []
    for groups in _in_batches(_all_groups(plan, fnmr, fmr)):
        figures += _rows_of_groups(plan, measurements.system, histograms, unscored, groups)
    yield from figures
    yield from _spread_rows(measurements.system, figures)


def _all_groups(plan: Plan, fnmr: Metric, fmr: Metric) -> Iterator[_GroupTrials]:
    """Yield the trials of everyone, and then those of each variable's groups."""
    yield _GroupTrials(variable=None, label=None, position=0, mated=fnmr.overall, non_mated=fmr.overall)
    for variable in plan.person_variable_names:
        mated, non_mated = fnmr.split(variable).groups, fmr.split(variable).groups
        for position, label in enumerate(mated):
            yield _GroupTrials(variable, label, position, mated[label], non_mated[label])


def _in_batches(groups: Iterable[_GroupTrials]) -> Iterator[list[_GroupTrials]]:
    """Yield the groups in batches, each of which ends once it has `_GROUPS_AT_ONCE` groups or `_PEOPLE_AT_ONCE`."""
    batch, people = [], 0
    for group in groups:
        batch.append(group)
        people += len(group.mated.subjects) + len(group.non_mated.subjects)
        if len(batch) == _GROUPS_AT_ONCE or people >= _PEOPLE_AT_ONCE:
            yield batch
            batch, people = [], 0
    if batch:
        yield batch


def rate_spread_rows(system: str, rates: Sequence[RateRow]) -> Iterator[AccuracySpreadRow]:
    """Yield the spread of the groups' FMR, FNMR, FPIR and FNIR at the operating threshold, from the table `rates`.

    The rates that add refused attempts to FNMR get one too, since refusing can make FNMR look even.
    """
    of_groups = []
    for row in rates:
        is_wanted = metric_entry(row.metric).error_type is not None or row.metric in _RATES_WITH_REFUSALS
        if is_wanted and row.system == system and row.group is not None:
            of_groups.append(row)
    yield from _spread_rows(system, of_groups)


def _rows_of_groups(
    plan: Plan, system: str, histograms: ScoreHistograms, unscored: str | None, groups: Sequence[_GroupTrials]
) -> Iterator[AccuracyRow]:
    """Yield each figure of some groups. With one class of trials its rows are empty, and with neither it has none.

    `unscored` is a note for every figure, if some comparisons that gave no score are left out.
    """
    names = _figure_names(plan)
    with_both_classes = [group for group in groups if len(group.mated.subjects) and len(group.non_mated.subjects)]
    figures_by_group = _figures_of_groups(plan, histograms, with_both_classes)
    for group in groups:
        figures = figures_by_group.get((group.variable, group.position))
        if figures is not None:
            yield from _group_rows(plan, system, group, names, figures, unscored)
        elif len(group.mated.subjects) or len(group.non_mated.subjects):
            for metric in names:
                yield AccuracyRow(
                    system=system,
                    variable=group.variable,
                    group=group.label,
                    metric=metric,
                    withheld=group.label is not None,
                    reason="no_trials",
                    note=_NEEDS_BOTH_CLASSES,
                )


def _group_rows(
    plan: Plan, system: str, group: _GroupTrials, names: Sequence[str], found: _GroupFigures, unscored: str | None
) -> Iterator[AccuracyRow]:
    """Yield the figures with these `names` of a group that has both classes of trials."""
    row = partial(AccuracyRow, system=system, variable=group.variable, group=group.label)
    is_group = group.label is not None
    left_out = _why_left_out_of_spread(plan, group, found.has_dominant_subject)
    for metric in names:
        figure = found.figures[metric]
        reason = left_out
        note = f"Left out of the spread, because {REASONS[left_out]}." if left_out and group.label else None
        if math.isnan(figure.estimate):
            reason = "no_trials"
        elif math.isnan(figure.lower):
            reason = left_out or "no_errors"
            note = joined(note, "Without an error, this figure has no interval.")
        yield row(
            metric=metric,
            estimate=finite(figure.estimate),
            lower=finite(figure.lower),
            upper=finite(figure.upper),
            withheld=is_group and left_out is not None,
            reason=reason,
            note=joined(note, found.notes.get(metric), unscored, _NO_SUBJECT_IDS if group.mated.independent else None),
        )


def _fmr_targets(plan: Plan) -> dict[str, float]:
    """Return the FMRs at which the plan wants FNMR, by the name of that figure."""
    return {f"fnmr_at_fmr:{np.format_float_positional(target)}": target for target in plan.accuracy.fmrs}


def _figure_names(plan: Plan) -> list[str]:
    """Return the names of the figures that the plan asks for."""
    names = ["eer", "auc", "min_dcf"]
    if plan.accuracy.llr:  # The plan says that the scores are log likelihood ratios.
        names.append("cllr")
    return [*names, *_fmr_targets(plan)]


def _figures_of_groups(
    plan: Plan, histograms: ScoreHistograms, groups: Sequence[_GroupTrials]
) -> dict[tuple[str | None, int], _GroupFigures]:
    """Return the figures of some groups that have both classes of trials, by the group's variable and position.

    Failed comparisons that count as non-matches enter every figure but Cllr.
    """
    if not groups:
        return {}
    curves = []
    scored_curves: dict[int, ErrorCurves | None] = {}  # Only of the groups whose Cllr must leave out failures.
    for number, group in enumerate(groups):
        bins = histograms.on_shared_edges(group.variable, group.position)
        mated, non_mated = _folded_scores(bins.mated), _folded_scores(bins.non_mated)
        if bins.mated.failed.any() or bins.non_mated.failed.any():
            if plan.accuracy.llr:
                has_scores = mated.counts.any() and non_mated.counts.any()
                scored_curves[number] = ErrorCurves(mated, non_mated) if has_scores else None
            mated = _with_failures(mated, bins.mated, group.mated)
            non_mated = _with_failures(non_mated, bins.non_mated, group.non_mated)
        curves.append(ErrorCurves(mated, non_mated))

    trade_offs, have_dominant_subject = _trade_offs(plan, groups, curves)
    targets = _fmr_targets(plan)
    by_group = {}
    for number, group in enumerate(groups):
        figures, notes = _figures(plan, trade_offs[number], targets, curves[number].fmr.trials)
        if number in scored_curves:
            figures["cllr"] = _cllr(plan, group, scored_curves[number])
            notes["cllr"] = "A failed comparison has no likelihood ratio, so it is left out of this figure."
        elif plan.accuracy.llr:
            figures["cllr"] = trade_offs[number].cllr()
        by_group[group.variable, group.position] = _GroupFigures(figures, notes, have_dominant_subject[number])
    return by_group


def _trade_offs(
    plan: Plan, groups: Sequence[_GroupTrials], curves: Sequence[ErrorCurves]
) -> tuple[list[TradeOff], list[bool]]:
    """Return each group's trade-off, and whether one person is in all its trials of a class."""
    mated = _clustering([group.mated for group in groups])
    non_mated = _clustering([group.non_mated for group in groups])
    trade_offs = TradeOff.of_groups(curves, mated, non_mated, plan.analysis.alpha, uses_published_interval(plan))
    if mated is None or non_mated is None:
        return trade_offs, [False] * len(groups)
    return trade_offs, (mated.designs.degenerate | non_mated.designs.degenerate).tolist()


def _clustering(groups: Sequence[Counts]) -> Clustering | None:
    """Return how some groups' trials of one class fall among people, or None if they have no subject ids."""
    if groups[0].independent:
        return None
    pair_trials_squared = np.array([counts.pairs.trials_squared if counts.pairs else 0.0 for counts in groups])
    return Clustering(RateDesigns.of_groups(groups), pair_trials_squared)


def _figures(
    plan: Plan, trade_off: TradeOff, targets: Mapping[str, float], non_mated_trials: int
) -> tuple[dict[str, AccuracyFigure], dict[str, str]]:
    """Return a group's figures but Cllr by name, and the notes of those that have one. `targets` are the FMRs."""
    min_dcf = trade_off.min_dcf(plan.accuracy.prior, plan.accuracy.cost_miss, plan.accuracy.cost_false_alarm)
    figures = {"eer": trade_off.eer(), "auc": trade_off.auc(), "min_dcf": min_dcf}
    notes = {}
    for name, target in targets.items():
        figure = figures[name] = trade_off.fnmr_at(target)
        if target * non_mated_trials < 1:
            notes[name] = f"There are too few non-mated trials to resolve an FMR of {100 * target:g}%."
        elif figure.upper == 1 and figure.estimate < 1:
            notes[name] = "An upper limit of 100% means that these data cannot show so low an FMR."
    return figures, notes


def _cllr(plan: Plan, group: _GroupTrials, scored: ErrorCurves | None) -> AccuracyFigure:
    """Return a group's Cllr from the curves of its trials that have a score, which are None if a class has none."""
    if scored is None:
        return _UNDEFINED
    [trade_off], _ = _trade_offs(plan, [group], [scored])
    return trade_off.cllr()


def _folded_scores(bins: SharedBins) -> FoldedScores:
    """Return a group's histogram of one class as `ErrorCurves` takes it."""
    # The first fine bin of each coarse bin.
    coarse_starts = np.append(0, np.searchsorted(bins.edges, bins.coarse_edges) + 1)
    return FoldedScores(bins.edges, bins.counts, bins.means, coarse_starts, bins.folds)


def _with_failures(scores: FoldedScores, bins: SharedBins, counts: Counts) -> FoldedScores:
    """Add the failed comparisons that count as non-matches, as one more bin that lies below every score."""
    return FoldedScores(
        edges=np.append(-np.inf, scores.edges),
        counts=np.append(counts.total_trials - scores.counts.sum(), scores.counts),
        means=np.append(-np.inf, scores.means),
        starts=np.append(0, scores.starts + 1),
        folds=np.column_stack((bins.failed, scores.folds)),
    )


def _why_left_out_of_spread(plan: Plan, group: _GroupTrials, has_dominant_subject: bool) -> Reason | None:
    """Return why a group does not enter the spread, or None if it does.

    As for differentials, a group is left out if it is the people without a value, if either class of its trials has
    fewer than `min_subjects` people, or if one person is in all the trials of a class.
    """
    if group.label == MISSING:
        return "missing_value"
    people = min(
        counts.total_trials if counts.independent else len(counts.subjects) for counts in (group.mated, group.non_mated)
    )
    if group.label is not None and people < plan.analysis.min_subjects:
        return "too_few_subjects"
    if has_dominant_subject:
        return "dominant_subject"
    return None


def _spread_rows(system: str, group_rows: Sequence[AccuracyRow | RateRow]) -> Iterator[AccuracySpreadRow]:
    """Yield how much each figure varies across a variable's groups, if at least two of them have it."""
    for (variable, metric), figures in grouped(group_rows, lambda row: (row.variable, row.metric)).items():
        values = [row.estimate for row in figures if not row.withheld and row.estimate is not None]
        if variable is not None and len(values) > 1:
            yield AccuracySpreadRow(
                system=system,
                variable=variable,
                metric=metric,
                groups=len(values),
                sd=_standard_deviation(values),
                max_over_min=finite(max(values) / min(values)) if min(values) else None,
            )


def _standard_deviation(values: Sequence[float]) -> float:
    """Return the sample standard deviation of values that are not negative. It is exactly 0 if they are all equal."""
    from_first = np.subtract(values, values[0])
    deviations = from_first - (from_first / len(values)).sum()
    return math.hypot(*(deviations / math.sqrt(len(values) - 1)).tolist())  # Unlike squares, this cannot overflow.
