"""EER, AUC and the other threshold-free figures, by group. The standard allows none as a differential (6.3, 7.4.4)."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evenmatch.analysis.binned import Binned
from evenmatch.analysis.decide.rates import main_rates
from evenmatch.analysis.metric import Counts
from evenmatch.analysis.study import Measured
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.decide import AccuracyRow, AccuracySpreadRow
from evenmatch.stats.accuracy import Figure, Scores, TradeOff
from evenmatch.stats.rates import Designs
from evenmatch.stats.standardised import totals

_ONE_KIND = "These figures need both mated and non-mated trials."
_NAMELESS = "The trials name nobody, so the interval takes them as independent."
_UNDEFINED = Figure(math.nan, math.nan, math.nan)


def accuracy_rows(plan: Plan, measured: Measured) -> Iterator[Row]:
    rates = main_rates(measured)
    if measured.scores is None or rates is None:
        return
    fmr, fnmr = rates
    yield from _group_rows(plan, measured, None, 0, None, (fnmr.overall, fmr.overall))
    for variable in plan.variable_names:
        mated, non_mated = fnmr.split(variable).groups, fmr.split(variable).groups
        rows: list[AccuracyRow] = []
        for index, group in enumerate(mated):
            rows += _group_rows(plan, measured, variable, index, group, (mated[group], non_mated[group]))
        yield from rows
        yield from _spread_rows(variable, rows)


def _group_rows(
    plan: Plan, measured: Measured, variable: str | None, index: int, group: str | None, counts: tuple[Counts, Counts]
) -> Iterator[AccuracyRow]:
    """`counts` are the group's mated and non-mated trials."""
    assert measured.scores is not None
    row = partial(AccuracyRow, system=measured.system, variable=variable, group=group)
    settings, tested = plan.accuracy, [bool(len(kind.subjects)) for kind in counts]
    targets = {f"fnmr_at_fmr:{np.format_float_positional(target)}": target for target in settings.fmrs}
    if not all(tested):
        if any(tested):
            for metric in ("eer", "auc", "min_dcf", *["cllr"] * settings.llr, *targets):
                yield row(metric=metric, withheld=group is not None, reason="no_trials", note=_ONE_KIND)
        return

    trade_off = partial(TradeOff, alpha=plan.analysis.alpha, published=plan.analysis.interval == "korn_graubard")
    binned = measured.scores(variable, index)
    scored = [_scores(bins, kind) for bins, kind in zip(binned, counts, strict=True)]
    failed = any(bins.failed.any() for bins in binned)
    mated, non_mated = map(_with_failures, scored, binned, counts) if failed else scored
    curve = trade_off(mated, non_mated)
    figures = {"eer": curve.eer(), "auc": curve.auc(), "min_dcf": curve.min_dcf(settings.prior)}
    notes = {}
    if settings.llr and not failed:
        figures["cllr"] = curve.cllr()
    elif settings.llr:
        figures["cllr"] = trade_off(*scored).cllr() if all(scores.trials for scores in scored) else _UNDEFINED
        notes["cllr"] = "A failed comparison has no likelihood ratio, so it is left out of this figure."
    for metric, target in targets.items():
        figures[metric] = curve.fnmr_at(target)
        if target * non_mated.trials < 1:
            notes[metric] = f"There are too few non-mated trials to resolve an FMR of {100 * target:g}%."
        elif figures[metric].estimate < figures[metric].upper == 1:
            notes[metric] = "An upper limit of 100% means that these data cannot show so low an FMR."

    apart = _set_apart(plan, group, counts, (mated, non_mated))
    for metric, figure in figures.items():
        reason, note = apart, f"Left out of the spread, because {REASONS[apart]}." if apart and group else None
        if math.isnan(figure.estimate):
            reason = "no_trials"
        elif math.isnan(figure.lower):
            reason, note = apart or "no_errors", joined(note, "Without an error, this figure has no interval.")
        estimate, lower, upper = map(finite, figure)
        yield row(
            metric=metric, estimate=estimate, lower=lower, upper=upper, withheld=bool(apart) and group is not None,
            reason=reason, note=joined(note, notes.get(metric), _NAMELESS if counts[0].independent else None),
        )  # fmt: skip


def _scores(binned: Binned, counts: Counts) -> Scores:
    starts = np.append(0, np.searchsorted(binned.edges, binned.coarse_edges) + 1)
    return Scores(
        binned.edges, binned.counts, binned.means, starts, binned.folds,
        None if counts.independent else Designs.of(counts.trials, counts.pairs),
        counts.pairs.trials_squared if counts.pairs else 0.0,
    )  # fmt: skip


def _with_failures(scores: Scores, binned: Binned, counts: Counts) -> Scores:
    """Failed comparisons that count as non-matches are tied below every score."""
    return replace(
        scores,
        edges=np.append(-np.inf, scores.edges),
        counts=np.append(totals(counts)[0] - scores.trials, scores.counts),
        means=np.append(-np.inf, scores.means),
        starts=np.append(0, scores.starts + 1),
        folds=np.column_stack((binned.failed, scores.folds)),
    )


def _set_apart(plan: Plan, group: str | None, counts: Sequence[Counts], scores: Sequence[Scores]) -> Reason | None:
    """The rules that keep a group out of differentials keep it out of the spread too."""
    if group == MISSING:
        return "missing_value"
    people = min(totals(kind)[0] if kind.independent else len(kind.subjects) for kind in counts)
    if group is not None and people < plan.analysis.min_subjects:
        return "too_few_subjects"
    return "dominant_subject" if any(kind.design is not None and kind.design.degenerate for kind in scores) else None


def _spread_rows(variable: str, rows: Sequence[AccuracyRow]) -> Iterator[AccuracySpreadRow]:
    estimates = defaultdict(list)
    for row in rows:
        if not row.withheld and row.estimate is not None:
            estimates[row.system, row.metric].append(row.estimate)
    for (system, metric), values in estimates.items():
        if len(values) > 1:
            yield AccuracySpreadRow(
                system=system, variable=variable, metric=metric, groups=len(values), sd=statistics.stdev(values),
                max_over_min=finite(max(values) / min(values)) if min(values) else None,
            )  # fmt: skip
