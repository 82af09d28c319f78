"""Several systems against each other: fronts, paired differences, aggregates, and why they may not be comparable.

A *front* is the Pareto front of the systems' overall error rate against the Gini of that rate over a variable's groups.
The *aggregates* are measures, such as GARBE, that merge FMR with FNMR, with a `weight` on the false matches. Both need
only a result's rates, so they serve published tables too. Paired differences need each person's counts, which only an
evaluation has.

A system that does not tell people apart is *degenerate*. It is on no front, and is never called the better of two.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evenmatch.analysis.comparison.aggregates import aggregate_rows
from evenmatch.analysis.comparison.baseline import baseline_rows
from evenmatch.analysis.comparison.fronts import (
    DEGENERACY_NOTES,
    RatesBySystem,
    degenerate_systems,
    front_rows,
    overall_rates,
    rates_by_system,
)
from evenmatch.analysis.comparison.paired import allowing_for_thresholds, paired_rows
from evenmatch.analysis.comparison.refusing import allowing_for_refusals
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.study import Measurements
from evenmatch.catalogue.measures import SAME_OPERATING_POINT
from evenmatch.catalogue.metrics import METRICS, metric_entry
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row
from evenmatch.result.comparison import Degeneracy, SystemDifferenceRow, SystemRow
from evenmatch.result.model import Results
from evenmatch.result.refusals import COMPARED_AT_SAME_STAGES, Refusals, stages_in_words
from evenmatch.result.study import NoteRow


def comparison_rows(results: Results, systems: Sequence[Measurements]) -> list[Row]:
    """Return the comparison of an evaluation's systems, whose rates and differentials are already in `results`.

    A single system gets only its aggregates, and only if the plan asks for them.
    """
    plan = results.plan
    assert plan is not None
    weight = plan.analysis.weight if plan.analysis.aggregate else None
    rows = rows_from_rates(results, weight, plan.analysis.seed, fronts=len(systems) > 1)
    if len(systems) <= 1:
        return rows

    refusals = Refusals(results)
    measured = dict.fromkeys(metric.name for system in systems for metric in system.metrics)
    names = list(measured)
    if "fnmr_with_failures" not in measured and any(refusals.guard(system.system) for system in systems):
        names.append("fnmr_with_failures")
    comparable = [metrics for name in names for metrics in _comparable_metrics(refusals, systems, name)]

    # An evaluation always has everyone's rates, so no tables by group are needed to stand in for them.
    degenerate = degenerate_systems(overall_rates(results, tables={}))
    paired: list[SystemDifferenceRow] = []
    for metrics in comparable:
        paired += paired_rows(plan, metrics, degenerate)
    paired = list(allowing_for_refusals(results, list(allowing_for_thresholds(results, paired))))
    # A rate that no system reports is listed only if the systems are ranked by it.
    listed = {*measured, refusals.ranking_metric()}
    rows += [row for row in paired if row.metric in listed]
    rows += baseline_rows(plan, refusals, systems)

    for metrics in comparable:
        if _is_first_of_its_kind_of_trial(metrics[0].name):
            rows += _different_trials_notes(metrics)
    rows += _different_ranks_note(plan)
    return rows


def _comparable_metrics(refusals: Refusals, systems: Sequence[Measurements], name: str) -> Iterator[list[Metric]]:
    """Yield the systems' counts of one metric, in sets of two or more that may be compared with each other.

    A system that refused nothing takes part in the rates that add refusals to FNMR with its FNMR. The rates that count
    failures before the comparison have a set for each combination of stages that the systems' inputs cover.
    """
    sets: dict[frozenset[str], list[Metric]] = defaultdict(list)
    for system in systems:
        stages = refusals.stages(system.system) if name in COMPARED_AT_SAME_STAGES else frozenset()
        source = refusals.source_of(system.system, name)
        sets[stages] += [metric for metric in system.metrics if metric.name == source]
    for metrics in sets.values():
        only_repeats_fnmr = name != "fnmr" and all(metric.name == "fnmr" for metric in metrics)
        if len(metrics) > 1 and not only_repeats_fnmr:
            yield [replace(metric, name=name) for metric in metrics]


def rows_from_rates(results: Results, weight: float | None, seed: int, fronts: bool = True) -> list[Row]:
    """Return what can be compared from a result's rates alone.

    With `fronts`, these are the fronts and the warnings about different operating points and galleries. Unless `weight`
    is None, they include the aggregates.
    """
    if not fronts and weight is None:
        return []
    tables = rates_by_system(results)
    overall = overall_rates(results, tables)
    degenerate = degenerate_systems(overall)
    rows: list[Row] = []
    if fronts:
        rows += front_rows(results, tables, degenerate)
        # A degenerate system that has no row to say so gets a note.
        with_rows = {row.system for row in rows if isinstance(row, SystemRow)}
        for system in sorted(degenerate.keys() - with_rows):
            rows.append(NoteRow(system=system, text=DEGENERACY_NOTES[degenerate[system]]))
        for entry in METRICS.values():
            if entry.error_type == "false_positive":
                by_system = overall.get(entry.key, {})
                rates = {system: rate for system, rate in by_system.items() if system not in degenerate}
                rows += _different_operating_points_note(results, entry.key, rates, len(rates) < len(by_system))
        rows += _different_galleries_note(results)
        rows += _different_stages_notes(results)
    if weight is not None:
        rows += _aggregates_of_every_variable(tables, degenerate, weight, seed)
    return rows


def _aggregates_of_every_variable(
    tables: RatesBySystem, degenerate: Mapping[str, Degeneracy], weight: float, seed: int
) -> Iterator[Row]:
    """Yield the aggregates of each variable that has both FMR and FNMR, or a note if there is no such variable."""
    variables = [variable for variable, metric in tables if metric == "fmr" and (variable, "fnmr") in tables]
    for variable in variables:
        yield from aggregate_rows(variable, tables[variable, "fmr"], tables[variable, "fnmr"], degenerate, weight, seed)
    if not variables:
        yield NoteRow(system=None, text="There are no aggregates: they need both FMR and FNMR by group.")


def _different_operating_points_note(
    results: Results, metric: str, rates: Mapping[str, float], omits_degenerate: bool
) -> Iterator[NoteRow]:
    """Yield a warning if the systems' overall false positive `rates`, or their targets for that rate, differ."""
    if len(rates) < 2:
        return
    lowest, highest = min(rates.values()), max(rates.values())
    targets = {row.target for row in results.thresholds if row.metric == metric and row.target is not None}
    if highest > SAME_OPERATING_POINT * lowest or len(targets) > 1:
        verb = "are not" if results.thresholds else "may not be"
        among = ", among those that tell people apart" if omits_degenerate else ""
        yield NoteRow(
            system=None,
            text=f"The systems {verb} at the same operating point: their overall {metric_entry(metric).short} runs "
            f"from {100 * lowest:.3g}% to {100 * highest:.3g}%{among}. A looser threshold buys fewer false negatives, "
            "so a system may look better for that reason alone.",
        )


def _is_first_of_its_kind_of_trial(metric: str) -> bool:
    """Return whether a metric is the first in the catalogue with its kind of trial, such as mated comparisons.

    Only that metric gets a warning that the systems' trials differ, so that the warning comes once. Metrics that count
    samples get none.
    """
    trial_kind = metric_entry(metric).trial_kind
    if trial_kind == "sample":
        return False
    first_of_kind = next((entry.key for entry in METRICS.values() if entry.trial_kind == trial_kind), None)
    return metric == first_of_kind


def _different_trials_notes(metrics: Sequence[Metric]) -> Iterator[NoteRow]:
    """Yield a warning for each system whose people, or their numbers of trials, differ from the first system's."""
    first = metrics[0]
    for metric in metrics[1:]:
        same_people = np.array_equal(first.overall.subjects, metric.overall.subjects)
        if same_people and np.array_equal(first.overall.trials, metric.overall.trials):
            continue
        size, first_size = _size_in_words(metric.overall), _size_in_words(first.overall)
        how = "they are spread differently over the people" if size == first_size else f"{size} against {first_size}"
        yield NoteRow(
            system=metric.system,
            text=f"Its {metric_entry(metric.name).short} does not rest on the same trials as that of "
            f"{first.system!r}: {how}. A gap between the two may come from who was tried, or from "
            "failures that were left out.",
        )


def _size_in_words(counts: Counts) -> str:
    """Return a phrase such as "1,500 trials of 100 people"."""
    people = counts.total_trials if counts.independent else np.count_nonzero(counts.trials)
    return f"{counts.total_trials:,} trials of {people:,} people"


def _different_stages_notes(results: Results) -> Iterator[NoteRow]:
    """Yield a note for each system whose inputs lack a stage at which another system's FRR counts failures."""
    for system, stages in Refusals(results).not_measured_alike().items():
        yield NoteRow(
            system=system,
            level="note",
            text=f"Its failures at {stages_in_words(stages)} were not measured, so its rates of rejection are not "
            "compared with those of a system whose failures were.",
        )


def _different_galleries_note(results: Results) -> Iterator[NoteRow]:
    """Yield a warning if the systems searched galleries of different sizes."""
    # The row without a variable is that of the whole gallery.
    sizes = {(row.references, row.subjects) for row in results.gallery if row.variable is None}
    if len(sizes) > 1:
        text = "The systems searched galleries of different sizes, and a larger gallery raises both error rates."
        yield NoteRow(system=None, text=text)


def _different_ranks_note(plan: Plan) -> Iterator[NoteRow]:
    """Yield a warning if the systems' searches count as found at different ranks."""
    sources = [system.identification or system.embeddings for system in plan.systems.values() if system.searches]
    ranks = {source.rank for source in sources if source}
    if len(ranks) > 1:
        yield NoteRow(system=None, text="The systems were judged at different ranks, so their FNIRs are not alike.")
