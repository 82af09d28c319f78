"""Published tables and the results of earlier evaluations, joined into one comparison of systems.

No trials are read. The comparison is a result of its own, which holds every source's rates and differentials, the
fronts and aggregates that follow from them, and warnings on why the systems may not be comparable.

A *source* is one earlier result, or all the published tables together. A *figure* is one rate in such a table. A
*front* is the Pareto front of the systems' overall error rate against its Gini over groups, and the *aggregates* are
measures that merge FMR with FNMR. The *ledger* counts the input rows that were used or dropped, by table and reason.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evenmatch.analysis.comparison.published import published_rows
from evenmatch.analysis.comparison.systems import rows_from_rates
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.read.published.rates import DEFAULT_VARIABLE, Published, PublishedFigure
from evenmatch.result.base import Row
from evenmatch.result.model import Provenance, Results
from evenmatch.result.public.edition import public_notices
from evenmatch.result.study import LedgerRow, NoteRow, not_an_evaluation_notice


def compare_sources(
    provenance: Provenance, published: Published, earlier: Mapping[str, Results], weight: float | None
) -> Results:
    """Return the comparison of all the systems in some published tables and earlier results.

    Args:
        provenance: The record of this run. If there are earlier results, their confidence level replaces its own.
        published: What was read from the tables.
        earlier: Each earlier result, under a name that tells it from the others.
        weight: The weight of false matches in the aggregates, or None for no aggregates.
    """
    confidence = _shared_confidence(earlier, default=provenance.confidence)
    results = Results(provenance=provenance.model_copy(update={"confidence": confidence}))
    results.add([not_an_evaluation_notice()])

    results.add(published_rows(_with_variables(published.figures, earlier), confidence))
    results.add(NoteRow(system=None, text=text) for text in dict.fromkeys(published.notes))
    for (table, reason), row_count in sorted(published.ledger.items()):
        results.add([LedgerRow(system=None, table=table, reason=reason, rows=row_count)])

    # The published tables count as one source. A system's name that two sources use gets its source's name added.
    sources_with_name = Counter(_systems_of(results))
    for evaluation in earlier.values():
        sources_with_name.update(_systems_of(evaluation))
    for source, evaluation in earlier.items():
        if not evaluation.rates:
            raise InputError(f"{source}: holds no error rates. Give the results.json of an evaluation.")
        new_names = {}
        for system in _systems_of(evaluation):
            new_names[system] = f"{system} ({source})" if sources_with_name[system] > 1 else system
        results.add(_carried_rows(evaluation, new_names))
        results.add(_carried_notes(source, evaluation, new_names))
        results.add([LedgerRow(system=None, table=source, reason="used", rows=len(evaluation.rates))])

    results.add(rows_from_rates(results, weight, provenance.seed))
    results.add(_different_trials_note(results))
    results.add(_unmatched_system_notes(results))
    return results


def _shared_confidence(earlier: Mapping[str, Results], default: float) -> float:
    """Return the confidence level of the earlier results' intervals, or raise `InputError` if they differ in it."""
    levels = {source: results.provenance.confidence for source, results in earlier.items()}
    if len(set(levels.values())) > 1:
        listed = ", ".join(f"{level:g} in {source}" for source, level in levels.items())
        raise InputError(f"The intervals are at different levels: {listed}. Evaluate at one `analysis.confidence`.")
    return next(iter(levels.values()), default)


def _systems_of(results: Results) -> set[str]:
    """Return the names of the systems that have any rate."""
    return {row.system for row in results.rates}


def _with_variables(figures: Sequence[PublishedFigure], earlier: Mapping[str, Results]) -> list[PublishedFigure]:
    """Return the figures, with a variable's name filled in where their table named none, if it can be inferred.

    Such figures come with `DEFAULT_VARIABLE`. If exactly one variable of the earlier results has all their groups, they
    take its name. Otherwise they are returned as they are.
    """
    groups_by_variable = defaultdict(set)
    for results in earlier.values():
        for row in results.rates:
            groups_by_variable[row.variable].add(row.group)
    unassigned = {figure.group for figure in figures if figure.variable == DEFAULT_VARIABLE}
    fitting = [variable for variable, groups in groups_by_variable.items() if unassigned <= groups]
    if len(fitting) != 1:
        return list(figures)
    return [
        replace(figure, variable=fitting[0]) if figure.variable == DEFAULT_VARIABLE else figure for figure in figures
    ]


def _carried_rows(evaluation: Results, new_names: Mapping[str, str]) -> Iterator[Row]:
    """Yield the rows of an earlier result that concern its error rates, with each system under its new name."""
    rate_metrics = {row.metric for row in evaluation.rates}
    rate_differentials = [row for row in evaluation.differentials if row.metric in rate_metrics]
    rows: list[Any] = [
        *evaluation.thresholds,
        *evaluation.rates,
        *rate_differentials,
        *evaluation.zero_rules,  # One summary under each way of replacing a rate of 0.
        *evaluation.gallery,
        *evaluation.stages,
    ]
    for row in rows:
        if row.system in new_names:
            yield row.model_copy(update={"system": new_names[row.system]})


def _carried_notes(source: str, evaluation: Results, new_names: Mapping[str, str]) -> Iterator[NoteRow]:
    """Yield an earlier result's warnings and notices, but not its plain notes.

    One that is not about a compared system names its `source`. If the result is a *public edition*, from which some
    figures were removed for publication, the notices that say so are yielded too.
    """
    # An earlier result that is itself a comparison has the notice "not_an_evaluation", which this one has already.
    notes = [note for note in evaluation.notes if note.level != "note" and note.kind != "not_an_evaluation"]
    notes += [NoteRow(system=None, text=text) for text in public_notices(evaluation)]
    for note in notes:
        if note.system is not None and note.system in new_names:
            yield note.model_copy(update={"system": new_names[note.system]})
        else:
            yield note.model_copy(update={"system": None, "text": f"From {source}: {note.text}"})


def _different_trials_note(results: Results) -> Iterator[NoteRow]:
    """Yield a warning if the systems have different numbers of trials behind the same rate of the same group."""
    trial_counts: dict[tuple[str, str | None, str | None], set[int]] = defaultdict(set)
    for row in results.rates:
        if row.trials is not None:
            trial_counts[row.metric, row.variable, row.group].add(row.trials)
    differing = {metric_entry(metric).short for (metric, _, _), counts in trial_counts.items() if len(counts) > 1}
    if differing:
        yield NoteRow(
            system=None,
            text=f"The systems did not face the same trials: the numbers behind {' and '.join(sorted(differing))} "
            "differ. A gap between two systems may come from who was tried.",
        )


def _unmatched_system_notes(results: Results) -> Iterator[NoteRow]:
    """Yield a warning for each of several systems that shares no metric and variable with any other."""
    unmatched = _systems_of(results)
    if len(unmatched) < 2:
        return
    systems_by_front: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in results.rates:
        if row.variable is not None:
            systems_by_front[row.metric, row.variable].add(row.system)
    for systems in systems_by_front.values():
        if len(systems) > 1:
            unmatched -= systems
    for system in sorted(unmatched):
        yield NoteRow(
            system=system,
            text=f"{system} is on no front, since no other system has its metrics by a variable of the same name. "
            "A table names its variable in a column `variable`.",
        )
