"""1:N systems: from candidate lists to FPIR, FNIR and what goes with them (6.2.3, 6.6)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from evenmatch._arrays import Bools, Floats
from evenmatch.analysis.events import HeldRates
from evenmatch.analysis.identification import tables
from evenmatch.analysis.identification.checks import cut_off_notes, design_notes, sanity_notes
from evenmatch.analysis.identification.outcomes import Decisions, Outcomes, Rule, tally_outcomes
from evenmatch.analysis.identification.treatment import group_threshold_rows
from evenmatch.analysis.metric import Curve, Metric, curves_of, neighbouring
from evenmatch.analysis.needs import AtThresholds, Nearby, Need
from evenmatch.analysis.study import Measured, Study, Totals, ledger_rows
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.read.searches.model import Searches
from evenmatch.read.searches.sources import read_searches
from evenmatch.read.trials.model import PERIOD, level_order
from evenmatch.result.base import Row, finite
from evenmatch.result.rates import ThresholdRow
from evenmatch.result.study import NoteRow
from evenmatch.tally.bins import sweep_grid
from evenmatch.tally.threshold import Cut, allowed_errors, cut


class Identification:
    def __init__(self, study: Study, measured: Measured, held: HeldRates) -> None:
        self._study, self._measured, self._held = study, measured, held
        self._searches = _open(study, measured, held)
        measured.conditions |= level_order(self._searches.conditions)
        self._metrics: list[Metric] = []
        """Those that a threshold moves."""

    def measure(self, needs: Sequence[Need]) -> None:
        study, measured, searches, name = self._study, self._measured, self._searches, self._measured.system
        outcomes = tally_outcomes(study, name, searches)
        measured.sign = outcomes.sign
        measured.rows += sanity_notes(study, outcomes)
        measured.rows += design_notes(outcomes)
        measured.rows += tables.gallery_rows(study, name, searches)
        if searches.table is not None:
            measured.rows += ledger_rows(name, {searches.table: dict(sorted(outcomes.best.ledger.items()))})
        _record_people(measured, outcomes)

        threshold = study.plan.threshold_of(name)
        if threshold is None:
            decisions = outcomes.decide(-math.inf)
            self._held.add(decisions.events("fnir"))
            measured.rows += tables.rank_rows(decisions)
            return
        if threshold.by_group is not None:
            decisions = outcomes.decide(outcomes.sign * np.array(list(threshold.by_group.values.values())))
            measured.rows += group_threshold_rows(study, threshold.by_group, decisions)
        else:
            chosen = _cut(outcomes, threshold.value, threshold.target_fpir)
            decisions = outcomes.decide(chosen.value)
            measured.rows += _threshold_rows(decisions, chosen, threshold.target_fpir)

        self._decisions, self._grid = decisions, _grid(outcomes, decisions.rule)
        for metric, (own, scores) in outcomes.deciding_scores().items():
            measured.deciding_scores[metric] = searches.subjects[own], scores[own]
            self._metrics.append(self._held.add(decisions.events(metric)))
        measured.rows += cut_off_notes(decisions)
        measured.rows += tables.rank_rows(decisions)
        measured.rows += tables.false_alert_rows(study, decisions)
        if "sweep" not in study.plan.analysis.skip:
            measured.sweep = AtThresholds(tuple(np.union1d(self._grid, decisions.rule).tolist()))
        self.meet([*needs, *filter(None, [measured.sweep])])

    def meet(self, needs: Sequence[Need]) -> None:
        for metric, need in product(self._metrics, needs):
            if isinstance(need, AtThresholds):
                metric.curves[need] = partial(self._curves, metric, np.array(need.thresholds))
            elif isinstance(need, Nearby):
                outcomes = self._decisions.outcomes
                for name, rule in neighbouring(self._decisions.rule, self._grid).items():
                    threshold = math.nan if isinstance(rule, np.ndarray) else outcomes.sign * rule + 0.0
                    metric.neighbours[name] = threshold, outcomes.decide(rule).metric(metric.name)

    def _curves(self, metric: Metric, thresholds: Floats, variable: str | None) -> dict[str, Curve]:
        (subjects, scores), width = self._measured.deciding_scores[metric.name], len(thresholds) + 1
        keys = subjects.astype(np.int64) * width + np.searchsorted(thresholds, scores, side="right")
        below = np.bincount(keys, minlength=len(self._study.population) * width).reshape(-1, width).cumsum(axis=1)
        misses = metric_entry(metric.name).error == "false_negative"
        return curves_of(metric, below[:, :-1] if misses else below[:, -1:] - below[:, :-1], variable)


def _open(study: Study, measured: Measured, held: HeldRates) -> Searches:
    plan, population, name = study.plan, study.population, measured.system
    if plan.systems[name].identification:
        searches = read_searches(plan, name, study.inputs, population)
    else:
        from evenmatch.read.embeddings.sources import read_vector_searches

        searches, made = read_vector_searches(plan, name, study.inputs, population)
        searches = replace(searches, ledger=made.ledger, facts=made.facts)
        held.add_templates(made)
    measured.rows += ledger_rows(name, searches.ledger)
    if searches.facts is not None:
        measured.facts.append(searches.facts)
    return searches


def _record_people(measured: Measured, outcomes: Outcomes) -> None:
    searches, size = outcomes.searches, len(outcomes.population)
    for role, people in (("probe", searches.subjects), ("gallery", searches.gallery)):
        measured.roles[role] = np.bincount(people, minlength=size)[:size] > 0
    # A list that was cut off hides its mate's worst scores, which would bias a regression.
    if searches.complete:
        scored = outcomes.best.mate > -np.inf
        subjects, scores = searches.subjects[scored], outcomes.sign * outcomes.best.mate[scored]
        sums = np.bincount(subjects, scores, size).astype(np.float64)
        measured.totals["mated_score"] = Totals(np.bincount(subjects, minlength=size), sums)


def _pool(searches: Searches) -> Bools:
    """The searches that a target is met on: the non-mated ones, of the baseline if the plan monitors."""
    if searches.baseline is None:
        return ~searches.mated
    period = searches.conditions[PERIOD]
    return np.asarray(
        ~searches.mated & np.array([*(label in searches.baseline for label in period.labels), False])[period.codes]
    )


def _cut(outcomes: Outcomes, value: float | None, target: float | None) -> Cut:
    if value is not None:
        return Cut(outcomes.sign * value)
    assert target is not None
    best = outcomes.best_other[_pool(outcomes.searches)]
    if not (best > -np.inf).any():
        cause = "no non-mated search has a candidate" if len(best) else "every search is mated"
        cause += " in the baseline" * (outcomes.searches.baseline is not None)
        raise InputError(
            f"{outcomes.searches.candidates.name}: {cause}, so there is no score to set a threshold for a "
            "target FPIR on. Give the threshold as threshold.value, or give only a `rank`."
        )
    chosen = cut(best, allowed_errors(target, len(best)))
    if chosen.value == math.inf:
        raise InputError(
            f"{outcomes.searches.candidates.name}: many non-mated searches have the largest score that a float can "
            "hold, so no threshold meets the target. If that score means a failure, list it in failure_values."
        )
    return chosen


def _threshold_rows(decisions: Decisions, chosen: Cut, target: float | None) -> Iterator[Row]:
    outcomes, (pool, alerts) = decisions.outcomes, decisions.trials_and_errors("fpir")
    pool = _pool(outcomes.searches) if target else pool
    rate = decisions.metric_of("fpir", pool, alerts).overall.rate()
    note = None
    if target and not chosen.resolved:
        note = (
            f"These {rate.trials:,} non-mated searches cannot resolve an FPIR of {target:g}. The threshold "
            "lies just past their strictest score, and the true FPIR there may be above the target."
        )
    elif target and rate.errors < allowed_errors(target, int(rate.trials)):
        if rate.errors == np.count_nonzero(outcomes.best_other[pool] > -np.inf):
            note = (
                "Every non-mated search that has a candidate alerts at this threshold, so the lists' own "
                "cut-off keeps the FPIR below the target."
            )
        elif rate.value < target / 2:
            note = "Tied scores are never split, which leaves the achieved FPIR below half of the target."
    elif not rate.trials:
        note = "Every search is mated, so the FPIR at this threshold is unknown."
    yield ThresholdRow(
        system=outcomes.system, value=outcomes.sign * chosen.value + 0.0, target=target,
        achieved=finite(rate.value), metric="fpir", direction=outcomes.direction, note=note,
    )  # fmt: skip
    if note and rate.trials:
        yield NoteRow(system=outcomes.system, text=note)


def _grid(outcomes: Outcomes, rule: Rule) -> Floats:
    mated, non_mated = outcomes.best.mate, outcomes.best_other[~outcomes.searches.mated]
    return sweep_grid(np.sort(mated[mated > -np.inf]), np.sort(non_mated[non_mated > -np.inf]), np.atleast_1d(rule))
