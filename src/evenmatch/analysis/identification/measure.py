"""1:N systems: from candidate lists to FPIR, FNIR and what goes with them (6.2.3, 6.6)."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.identification import tables
from evenmatch.analysis.identification.checks import cut_off_notes, design_notes, sanity_notes
from evenmatch.analysis.identification.outcomes import Decisions, Outcomes, Rule, tally_outcomes
from evenmatch.analysis.identification.treatment import group_threshold_rows
from evenmatch.analysis.metric import Metric, Neighbour, neighbouring, per_subject
from evenmatch.analysis.study import Measured, Study, Totals, ledger_rows
from evenmatch.errors import InputError
from evenmatch.read.searches.model import Searches
from evenmatch.read.searches.sources import read_searches
from evenmatch.result.base import Row, finite
from evenmatch.result.rates import ThresholdRow
from evenmatch.result.study import NoteRow
from evenmatch.tally.bins import sweep_grid
from evenmatch.tally.threshold import Cut, allowed_errors, cut


def measure_searches(study: Study, measured: Measured) -> None:
    plan, name = study.plan, measured.system
    searches = _open(study, measured)
    outcomes = tally_outcomes(study, name, searches)
    measured.rows += sanity_notes(study, outcomes)
    measured.rows += design_notes(outcomes)
    measured.rows += tables.gallery_rows(study, name, searches)
    if searches.table is not None:
        measured.rows += ledger_rows(name, {searches.table: dict(sorted(outcomes.best.ledger.items()))})
    _record_people(measured, outcomes)

    threshold = plan.threshold_of(name)
    if threshold is None:
        decisions = outcomes.decide(-math.inf)
        measured.metrics.append(decisions.metric("fnir"))
        measured.rows += tables.rank_rows(decisions)
        return
    if threshold.by_group is not None:
        decisions = outcomes.decide(outcomes.sign * np.array(list(threshold.by_group.values.values())))
        measured.rows += group_threshold_rows(study, threshold.by_group, decisions)
    else:
        chosen = _cut(outcomes, threshold.value, threshold.target_fpir)
        decisions = outcomes.decide(chosen.value)
        measured.rows += _threshold_rows(decisions, chosen, threshold.target_fpir)

    grid = _grid(outcomes, decisions.rule)
    measured.metrics += [
        replace(decisions.metric(metric), neighbours=partial(_neighbours, decisions, grid, metric))
        for metric in ("fpir", "fnir", "misidentification")
    ]
    measured.rows += cut_off_notes(decisions)
    measured.rows += tables.rank_rows(decisions)
    measured.rows += tables.false_alert_rows(study, decisions)
    if "sweep" not in plan.analysis.skip:
        measured.rows += tables.sweep_rows(outcomes, np.union1d(grid, decisions.rule))


def _open(study: Study, measured: Measured) -> Searches:
    plan, population, name = study.plan, study.population, measured.system
    if plan.systems[name].identification:
        searches = read_searches(plan, name, study.inputs, population)
    else:
        from evenmatch.read.embeddings.sources import read_vector_searches

        searches, made = read_vector_searches(plan, name, study.inputs, population)
        searches = replace(searches, ledger=made.ledger, facts=made.facts)
        if made.failed_templates.any():
            failures = per_subject(name, "template_failure", population, made.templates, made.failed_templates)
            measured.metrics.append(failures)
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


def _cut(outcomes: Outcomes, value: float | None, target: float | None) -> Cut:
    if value is not None:
        return Cut(outcomes.sign * value)
    assert target is not None
    best = outcomes.best_other[~outcomes.searches.mated]
    if not (best > -np.inf).any():
        cause = "no non-mated search has a candidate" if len(best) else "every search is mated"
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
    outcomes, rate = decisions.outcomes, decisions.metric("fpir").overall.rate()
    note = None
    if target and not chosen.resolved:
        note = (
            f"These {rate.trials:,} non-mated searches cannot resolve an FPIR of {target:g}. The threshold "
            "lies just past their strictest score, and the true FPIR there may be above the target."
        )
    elif target and rate.errors < allowed_errors(target, int(rate.trials)):
        if rate.errors == np.count_nonzero(outcomes.best_other[~outcomes.searches.mated] > -np.inf):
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


def _neighbours(decisions: Decisions, grid: Floats, metric: str) -> dict[Neighbour, tuple[float, Metric]]:
    outcomes = decisions.outcomes
    return {
        name: (
            math.nan if isinstance(rule, np.ndarray) else outcomes.sign * rule + 0.0,
            outcomes.decide(rule).metric(metric),
        )
        for name, rule in neighbouring(decisions.rule, grid).items()
    }
