"""From the outcomes of a 1:N system's searches to FPIR, FNIR and what goes with them (6.2.3, 6.6).

This sets the threshold, and warns of searches that seem misread or that cannot show what is asked of them.

- A search is *mated* if its subject is in the gallery, and that entry is its *mate*. Every other candidate is an
  *other*. An *alert* is a candidate whose score reaches the threshold.
- `SearchOutcomes` keeps a few scores of each search, such as `best.mate` and `best_other`. Higher is more alike, and
  minus infinity stands for no score. `outcomes.decide(threshold)` gives the alerts, as `SearchDecisions`.
- A search's *deciding score* for a metric is the one that is compared with the threshold: the mate's for FNIR, and the
  best other's for FPIR and misidentification.
- A candidate list is *cut off* if the system returned only its best candidates, and not the whole gallery.
- A system may give people a demographic *label*, and have a threshold for each label. If `by_reference` is set, the
  candidate's label picks the threshold, and otherwise the probe's does.
- The *sweep* is the rates at a grid of thresholds. A `Curve` holds each person's errors at several thresholds.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.analysis.absent_signs import abruptness, is_looser_than_cut
from evenmatch.analysis.identification import tables
from evenmatch.analysis.identification.mating import check_mates
from evenmatch.analysis.identification.outcomes import SearchDecisions, SearchOutcomes
from evenmatch.analysis.identification.suspects import (
    NO_SCORES,
    SearchSuspects,
    find_search_suspects,
    not_searched,
    rates_without,
)
from evenmatch.analysis.metric import Counts, Curve, Metric, single_person_curves
from evenmatch.analysis.needs import (
    AtThresholds,
    Breakdowns,
    CurvesByVariable,
    NearbyRate,
    Needs,
)
from evenmatch.analysis.repeats import check_candidate_rows
from evenmatch.analysis.sanity import check_codes, direction_notes
from evenmatch.analysis.study import DecidingScores, Measurements, Study, SystemScores, Totals, ledger_rows
from evenmatch.analysis.thresholds import OperatingPoint, on_own_scale, threshold_rows
from evenmatch.analysis.treatment import LabelCounts, group_rule, treatment_rows
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import Threshold
from evenmatch.questions import Answer, Question
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.base import Row
from evenmatch.result.study import NoteRow
from evenmatch.tally.edges import neighbouring_thresholds, sweep_grid
from evenmatch.tally.rules import UNKNOWN, GroupRule
from evenmatch.tally.threshold import TargetThreshold, allowed_errors, loosest_threshold

_FEWEST_MATES = 3
"""With fewer listed mates than this, the direction of the scores is not checked, since chance could reverse it."""
_ALERTS_HAVE_NO_ORDER = (
    "The alerts have no scores, and so no order. A mated search counts as a misidentification if it has any alert on "
    "someone else, and a search with several false alerts is put down to the person whose id comes first."
)


@dataclass(frozen=True)
class CountedSearches:
    """A 1:N system's searches at its operating threshold, with the scores from which to count them at others."""

    decisions: SearchDecisions
    metrics: Mapping[str, Metric]
    suspects: SearchSuspects
    deciding: Mapping[str, DecidingScores] = field(default_factory=dict)
    grid: Floats | None = None
    """The thresholds of the sweep, without the operating one. None if the plan gives only a rank or the system gives
    only alerts, so that the searches can be counted at no other threshold."""


def measure_searches(study: Study, outcomes: SearchOutcomes) -> tuple[CountedSearches, Measurements]:
    """Return the searches as counted at the plan's threshold, and the system's measurements.

    If the plan gives only a rank and no threshold, the only metric is FNIR.
    """
    counted, measurements = _count_and_measure(study, outcomes)
    suspects = rates_without(counted.suspects, counted.decisions, counted.metrics)
    return counted, replace(measurements, suspects=suspects)


def _count_and_measure(study: Study, outcomes: SearchOutcomes) -> tuple[CountedSearches, Measurements]:
    """Return the counted searches and their measurements, in the way that the plan's threshold or its lack allows."""
    name = outcomes.settings.system
    sign = outcomes.settings.sign
    searches = outcomes.searches
    check_candidate_rows(study, name, outcomes.best.spot_check)
    rows: list[Row] = [*_reading_notes(study.plan, outcomes), *_design_notes(outcomes)]
    check_mates(study, outcomes)
    rows += tables.gallery_rows(study, name, searches)
    if searches.table is not None:
        # The candidates were read from a table, and not computed from embeddings. The ledger says how many of its rows
        # were used, and why the others were not.
        rows += ledger_rows(name, {searches.table: dict(sorted(outcomes.best.ledger.items()))})
    roles = _roles(outcomes)
    if study.plan.gives_only_decisions(name):
        decisions = outcomes.decide(threshold=-math.inf)  # Every listed candidate is an alert.
        rows += tables.false_alert_rows(study, decisions)
        rows.append(NoteRow(system=name, level="note", text=_ALERTS_HAVE_NO_ORDER))
        metrics = {metric: decisions.metric(metric) for metric in outcomes.deciding_scores()}
        counted = CountedSearches(decisions, metrics, not_searched(decisions, NO_SCORES))
        return counted, Measurements(name, metrics=list(metrics.values()), roles=roles, rows=rows)

    totals = _mated_score_totals(outcomes)
    threshold = study.plan.threshold_of(name)
    if threshold is None:
        # Only the rank decides, so every listed candidate counts as an alert, and FNIR is the only rate.
        decisions = outcomes.decide(threshold=-math.inf)
        rows += tables.rank_rows(decisions)
        fnir = decisions.metric("fnir")
        counted = CountedSearches(decisions, {"fnir": fnir}, find_search_suspects(decisions))
        return counted, Measurements(
            name, metrics=[fnir], scores=SystemScores(sign), totals=totals, roles=roles, rows=rows
        )

    decisions, rows_on_threshold = _decide(study, outcomes, threshold)
    rows += rows_on_threshold
    rows += _cut_off_notes(study.plan, decisions)
    rows += tables.rank_rows(decisions)
    rows += tables.false_alert_rows(study, decisions)

    deciding = outcomes.deciding_scores()
    metrics = {metric: decisions.metric(metric) for metric in deciding}
    grid = _sweep_grid(decisions)
    counted = CountedSearches(decisions, metrics, find_search_suspects(decisions), deciding, grid)
    sweep, breakdowns = None, Breakdowns()
    if "sweep" not in study.plan.analysis.skip:
        sweep = AtThresholds(tuple(np.union1d(grid, decisions.threshold).tolist()))
        breakdowns = search_breakdowns(counted, Needs(at_thresholds=[sweep]))
    return counted, Measurements(
        name,
        metrics=list(metrics.values()),
        breakdowns=breakdowns,
        scores=SystemScores(sign, sweep, deciding=deciding),
        totals=totals,
        roles=roles,
        rows=rows,
    )


def search_breakdowns(counted: CountedSearches, needs: Needs) -> Breakdowns:
    """Return the counts at other thresholds that `needs` asks for. Counts by condition come from `analysis.events`."""
    if counted.grid is None:
        return Breakdowns()
    outcomes = counted.decisions.outcomes
    curves: dict[tuple[str, AtThresholds], CurvesByVariable] = {}
    for need in needs.at_thresholds:
        for name in counted.metrics:
            curves[name, need] = partial(_curves, counted, name, np.array(need.thresholds))
    nearby = defaultdict(list)
    if needs.nearby:
        for side, moved in neighbouring_thresholds(counted.decisions.threshold, counted.grid).items():
            decisions = outcomes.decide(moved)
            # With a threshold for each label, `moved` is an array, and there is no one threshold to report.
            threshold = math.nan if isinstance(moved, np.ndarray) else on_own_scale(moved, outcomes.settings.sign)
            for name in counted.metrics:
                nearby[name].append(NearbyRate(side, threshold, decisions.metric(name)))
    return Breakdowns(curves=curves, nearby=dict(nearby))


def _curves(counted: CountedSearches, name: str, thresholds: Floats, variable: str | None) -> dict[str, Curve]:
    """Return one metric's curve for each group of a variable, or for everyone. `thresholds` must be ascending."""
    subjects, scores = counted.deciding[name]
    subject_count = len(counted.decisions.outcomes.population)
    # Count the searches by subject (rows) and by how many thresholds their score reaches (columns). The running sum
    # in column k is then the subject's searches that score below threshold k, and the last column has all of them.
    width = len(thresholds) + 1
    keys = subjects.astype(np.int64) * width + np.searchsorted(thresholds, scores, side="right")
    cumulative = np.bincount(keys, minlength=subject_count * width).reshape(-1, width).cumsum(axis=1)
    below_threshold, all_searches = cumulative[:, :-1], cumulative[:, -1:]
    errors = below_threshold if metric_entry(name).error_type == "false_negative" else all_searches - below_threshold
    return single_person_curves(counted.metrics[name], errors, variable)


def _sweep_grid(decisions: SearchDecisions) -> Floats:
    """Return the thresholds of the sweep, placed by the mates' scores and the best scores of non-mated searches."""
    outcomes = decisions.outcomes
    mated = outcomes.best.mate[outcomes.mate_listed]
    non_mated = outcomes.best_other[~outcomes.searches.mated]
    return sweep_grid(np.sort(mated), np.sort(non_mated[non_mated > -np.inf]), np.atleast_1d(decisions.threshold))


def _roles(outcomes: SearchOutcomes) -> dict[str, Bools]:
    """Return which subjects were searched for, and which are in the gallery."""
    subject_count = len(outcomes.population)
    # People who only pad the gallery, and are not subjects of the study, have numbers from `subject_count` up.
    return {
        "probe": np.bincount(outcomes.searches.subjects, minlength=subject_count)[:subject_count] > 0,
        "gallery": np.bincount(outcomes.searches.gallery, minlength=subject_count)[:subject_count] > 0,
    }


def _mated_score_totals(outcomes: SearchOutcomes) -> dict[str, Totals]:
    """Return the number and the sum of each subject's mated scores, for regression, on the system's own scale.

    The result is empty if the lists may have been cut off, since that hides the worst mated scores and would bias a
    regression.
    """
    lists_may_be_cut_off = not outcomes.searches.complete
    if lists_may_be_cut_off:
        return {}
    subject_count = len(outcomes.population)
    subjects = outcomes.searches.subjects[outcomes.mate_listed]
    scores = outcomes.settings.sign * outcomes.best.mate[outcomes.mate_listed]
    sums = np.bincount(subjects, scores, subject_count).astype(np.float64)
    return {"mated_score": Totals(np.bincount(subjects, minlength=subject_count), sums)}


def _decide(study: Study, outcomes: SearchOutcomes, threshold: Threshold) -> tuple[SearchDecisions, list[Row]]:
    """Return the alerts at the plan's threshold, and the rows that report that threshold."""
    name, sign = outcomes.settings.system, outcomes.settings.sign
    if threshold.by_group is not None:
        rule = group_rule(study, threshold.by_group, sign)
        decisions = outcomes.decide(rule.thresholds)
        return decisions, list(treatment_rows(study, name, sign, _label_counts(decisions, rule)))
    if threshold.value is not None:
        chosen = TargetThreshold(sign * threshold.value)
    else:
        assert threshold.target_fpir is not None
        chosen = _threshold_for_target(outcomes, threshold.target_fpir)
    decisions = outcomes.decide(chosen.value)
    return decisions, list(threshold_rows(name, sign, _operating_point(decisions, chosen, threshold.target_fpir)))


def _target_pool(searches: Searches) -> Bools:
    """Return which searches a target FPIR is met on: the non-mated ones.

    If the plan monitors the system over time, only those in the periods of the baseline count.
    """
    if searches.baseline is None:
        return ~searches.mated
    period = searches.conditions[PERIOD]
    # A search without a date has the code -1, which picks the last entry.
    is_baseline = np.array([*(label in searches.baseline for label in period.labels), False])
    return np.asarray(~searches.mated & is_baseline[period.codes])


def _threshold_for_target(outcomes: SearchOutcomes, target: float) -> TargetThreshold:
    """Return the loosest threshold that meets a target FPIR, or raise an `InputError` if there is none."""
    searches = outcomes.searches
    best = outcomes.best_other[_target_pool(searches)]
    if not (best > -np.inf).any():
        cause = "no non-mated search has a candidate" if len(best) else "every search is mated"
        if searches.baseline is not None:
            cause += " in the baseline"
        raise InputError(
            f"{searches.candidates.name}: {cause}, so there is no score to set a threshold for a "
            "target FPIR on. Give the threshold as threshold.value, or give only a `rank`."
        )
    chosen = loosest_threshold(best, allowed_errors(target, len(best)))
    if chosen.value == math.inf:
        raise InputError(
            f"{searches.candidates.name}: many non-mated searches have the largest score that a float can "
            "hold, so no threshold meets the target. If that score means a failure, list it in failure_values."
        )
    return chosen


def _operating_point(decisions: SearchDecisions, chosen: TargetThreshold, target: float | None) -> OperatingPoint:
    """Return the threshold, with the number of non-mated searches that it is judged on and their false alerts.

    `target` is the plan's target FPIR, or None if the plan gives the threshold itself.
    """
    outcomes = decisions.outcomes
    pool = _target_pool(outcomes.searches) if target else ~outcomes.searches.mated
    search_count = int(np.count_nonzero(pool))
    alerts = int(np.count_nonzero(decisions.events("fpir").is_error & pool))
    below_half_target = limited_by_lists = False
    if target and alerts < allowed_errors(target, search_count):
        below_half_target = alerts / search_count < target / 2
        # If every search that has a candidate alerts already, no looser threshold would give more alerts.
        limited_by_lists = alerts == np.count_nonzero(outcomes.best_other[pool] > -np.inf)
    return OperatingPoint(
        metric="fpir",
        threshold=chosen.value,
        target=target,
        trials=search_count,
        errors=alerts,
        resolved=chosen.resolved,  # False if even the highest score, as the threshold, allows too many alerts.
        below_half_target=below_half_target,
        limited_by_lists=limited_by_lists,
    )


def _label_counts(decisions: SearchDecisions, rule: GroupRule) -> LabelCounts:
    """Return FPIR and FNIR by the label that picked the threshold, and by whether that label was right (7.4.5).

    A label is right if it is `rule.expected`, the label of the group that the tester recorded for the person.
    """
    outcomes = decisions.outcomes
    searches, by_reference = outcomes.searches, outcomes.settings.by_reference
    labels = outcomes.mate_labels
    fpir, fnir = decisions.events("fpir"), decisions.events("fnir")

    def counts_among(chosen: Bools) -> dict[str, Counts]:
        """Return the counts of FPIR and FNIR among the chosen searches.

        With `by_reference` there is only FNIR, since a non-mated search then has no label of its own.
        """
        counts = {}
        if not by_reference:
            counts["fpir"] = outcomes.metric("fpir", replace(fpir, is_trial=fpir.is_trial & chosen)).overall
        counts["fnir"] = outcomes.metric("fnir", replace(fnir, is_trial=fnir.is_trial & chosen)).overall
        return counts

    by_label = []
    for label in range(len(rule.thresholds)):
        counts = counts_among(labels == label)
        if by_reference:
            # A label's FPIR is the share of all non-mated searches that alert on a candidate with that label. A label
            # that nobody has may lack its column in `other_alerts`, and the slice is then empty.
            alerts_on_label = np.count_nonzero(decisions.other_alerts[:, label : label + 1], axis=1) > 0
            counts = {"fpir": outcomes.metric("fpir", replace(fpir, is_error=alerts_on_label)).overall, **counts}
        by_label.append(counts)

    subject_count = len(outcomes.population)
    had_label = np.zeros((len(rule.thresholds), subject_count), bool)
    if by_reference:
        assert searches.labels is not None
        enrolled = searches.gallery[searches.gallery < subject_count]  # Without the people who only pad the gallery.
        had_label[searches.labels[enrolled], enrolled] = True
    else:
        had_label[labels, searches.subjects] = True

    # A person without a recorded group, whose expected label is `UNKNOWN`, is neither rightly labelled nor mislabelled.
    expected = rule.expected[searches.subjects]
    return LabelCounts(
        by_label=by_label,
        rightly_labelled=counts_among(labels == expected),
        mislabelled=counts_among((labels != expected) & (expected != UNKNOWN)),
        had_label=had_label,
    )


def _reading_notes(plan: Plan, outcomes: SearchOutcomes) -> Iterator[NoteRow]:
    """Raise a `Question` if the scores of a table of candidates seem misread, or warn if the plan has answered it."""
    name, best = outcomes.settings.system, outcomes.best
    computed_from_embeddings = plan.systems[name].identification is None
    if computed_from_embeddings or plan.gives_only_decisions(name):
        return
    mates = best.mate[outcomes.mate_listed]
    # The two ends of each list stand for the scores of the other candidates.
    ends = np.concatenate((outcomes.best_other, best.weakest[best.other_rows > 1]))
    check_codes(
        plan, name, outcomes.searches.candidates.name, best.sanity.extreme_scores, mates, ends[np.isfinite(ends)]
    )
    if len(mates) >= _FEWEST_MATES:
        # The mates' scores are compared with the mean of the others in each list, and not with the best of them, which
        # in a large gallery often beats a true mate. Clipping keeps each mean within its list despite rounding.
        others_listed = best.other_rows
        has_others = others_listed > 0
        means = best.other_sum[has_others] / others_listed[has_others]
        means = np.clip(means, best.weakest[has_others], outcomes.best_other[has_others])
        yield from direction_notes(plan, name, outcomes.searches.candidates.name, mates, np.sort(means))


def _design_notes(outcomes: SearchOutcomes) -> Iterator[NoteRow]:
    """Yield the warnings from reading the searches, and notes if no search is mated or some returned no candidate."""
    searches, system = outcomes.searches, outcomes.settings.system
    for text in searches.warnings:
        yield NoteRow(system=system, text=text)
    if not searches.mated.any():
        yield NoteRow(
            system=system,
            code="no_mated_trials",
            text="No search is of a person in the gallery, so there is no FNIR. If some should be, check "
            "that the searches and the gallery name subjects alike.",
        )
    empty = int(np.count_nonzero(np.maximum(outcomes.best.mate, outcomes.best_other) == -np.inf))
    if empty:
        yield NoteRow(
            system=system,
            level="note",
            text=f"{empty:,} of {len(searches.subjects):,} searches returned no candidate. Each counts as a "
            "miss if it is mated, and as correct if it is not.",
        )


def _ask_about_cut(plan: Plan, outcomes: SearchOutcomes, threshold: float, lengths: Ints) -> None:
    """Raise a `Question` if candidate lists of these `lengths` seem cut at a score above the threshold."""
    settings, best = outcomes.settings, outcomes.best
    spec = plan.systems[settings.system].identification
    if spec is None or spec.candidates is None or "complete" in spec.candidates.confirmed:
        return
    weakest = np.sort(best.weakest[lengths > 0])
    is_cut_by_length = lengths.min() == lengths.max()
    if is_cut_by_length or not is_looser_than_cut(threshold, weakest) or abruptness(weakest) <= 0:
        return
    cut = on_own_scale(float(weakest[0]), settings.sign)
    problem = (
        f"{outcomes.searches.candidates.name}: its scores end abruptly at {cut:g}, and the threshold "
        f"{on_own_scale(threshold, settings.sign):g} is looser. Candidates that the lists leave out may reach it."
    )
    section = ("systems", settings.system, "identification", "candidates")
    answers = [
        Answer("the lists were cut off there", deed=f"give a threshold of {cut!r} or stricter, or export longer lists"),
        Answer("they hold every candidate that reaches the threshold", section, {"confirmed": ["complete"]}),
    ]
    raise Question(problem, answers)


def _cut_off_notes(plan: Plan, decisions: SearchDecisions) -> Iterator[NoteRow]:
    """Yield at most one warning that the candidate lists were cut off where they may hide alerts.

    - By score: the threshold is looser than the weakest score in any list.
    - By length: a mated search lacks its mate, although its list is as long as any and even its weakest candidate
      alerts. This does not matter if the plan sets a rank.

    There is no warning if every list is as long as the gallery, or if no scores were read from a table.
    """
    outcomes = decisions.outcomes
    best = outcomes.best
    searches = outcomes.searches
    settings = outcomes.settings
    extreme_scores = best.sanity.extreme_scores  # The lowest and the highest scores of all the lists, ascending.
    whole_gallery_was_scored = searches.complete
    if whole_gallery_was_scored or not len(extreme_scores):
        return
    others_listed = best.other_rows
    lengths = np.where(outcomes.mate_listed, others_listed + 1, others_listed)
    if lengths.min() >= len(distinct(searches.gallery)):
        return

    loosest = float(np.min(decisions.threshold))
    weakest = float(extreme_scores[0])
    if loosest < weakest:
        _ask_about_cut(plan, outcomes, loosest, lengths)
        yield NoteRow(
            system=settings.system,
            text=f"The threshold {on_own_scale(loosest, settings.sign):g} is looser than the candidate lists' own "
            f"cut-off: their weakest score is {on_own_scale(weakest, settings.sign):g}. If the system left out "
            "candidates between the two, FPIR is higher and FNIR lower than shown.",
        )
        return

    missed_in_full_list = searches.mated & ~outcomes.mate_listed & (lengths == lengths.max())
    may_hide_mate = int(np.count_nonzero(missed_in_full_list & (best.weakest >= np.max(decisions.threshold))))
    if may_hide_mate and settings.rank is None:
        yield NoteRow(
            system=settings.system,
            text=f"In {may_hide_mate:,} missed searches the list ends while its candidates still reach the "
            "threshold, so the mate may lie beyond its cut-off. FNIR holds for lists of this length.",
        )
