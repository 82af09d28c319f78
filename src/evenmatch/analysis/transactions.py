"""What a log of transactions shows: failures to enrol and to acquire, durations (6.7) and exceptions (7.6).

It also gives the *funnel*, which shows where people are lost between taking part and being matched.

A *log* has a row for each attempt of a person at one *stage*: `enrol`, `acquire` or `liveness`. One or more attempts
make a *transaction*. `log.transactions` has a row for each, with the columns `subject`, `stage` (a position in
`STAGES`), `failed` and `seconds`, and the last two may be null. An *exception* is anything that needed special
handling, and the log names its kind. `Events` marks which rows are the trials of a rate, and which are its errors.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.census import group_counts
from evenmatch.analysis.durations import duration_rows
from evenmatch.analysis.events import event_metric
from evenmatch.analysis.metric import Events, Metric
from evenmatch.analysis.study import Measurements, Study, Totals, ledger_rows
from evenmatch.catalogue.metrics import METRICS
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.log import STAGES, Log
from evenmatch.result.base import Row
from evenmatch.result.scenario import FunnelRow
from evenmatch.result.study import NoteRow

_FAILURE_RATES: dict[str, str] = {
    entry.trial_kind: entry.key for entry in METRICS.values() if entry.kind == "rate" and entry.trial_kind in STAGES
}
"""The name of each stage's failure rate, such as `fter` for `enrol`."""
_FUNNEL_STEPS = {
    "not_enrolled": ("fter",),
    "not_acquired": ("ftar",),
    "not_matched": ("false_reject", "fnmr", "fnir"),
}
"""Each step at which people can be lost, with the rates that can show it. The first of them that has trials is used."""


def measure_log(study: Study, log: Log, earlier: Measurements) -> Measurements:
    """Return the measurements of a system's log: failure rates, durations, exceptions, the funnel and warnings.

    `earlier` holds the measurements of the system's trials or searches, if it has any. They are read for the funnel,
    and are not part of what is returned.
    """
    system, population = earlier.system, study.population
    settings = study.plan.systems[system].transactions
    assert settings is not None
    notes = [*log.notes, *_absent_people_notes(earlier, log)]

    metrics = _failure_metrics(system, population, log)
    totals = {}
    rows: list[Row] = []
    for position, stage in enumerate(STAGES):
        transactions = log.transactions.filter(stage=position)
        notes += _incomplete_transaction_notes(stage, transactions)
        timed = transactions.drop_nulls("seconds")
        name = f"{stage}_duration"
        if len(timed) and name in METRICS:  # The stage `liveness` has no metric of duration.
            subjects, seconds = timed["subject"].to_numpy(), timed["seconds"].to_numpy()
            sums = np.bincount(subjects, seconds, len(population)).astype(float)
            totals[name] = Totals(np.bincount(subjects, minlength=len(population)), sums)
            rows += duration_rows(study, system, name, seconds, subjects)

    metrics += _exception_metrics(system, population, log)
    opted_out = _opted_out(population, log, settings.opt_out)
    plan_lists_opt_out_kinds = "opt_out" in settings.model_fields_set and bool(settings.opt_out)
    if plan_lists_opt_out_kinds and not opted_out.any():
        notes.append("The log has no exception of the kinds that the plan counts as opting out.")

    rows += _funnel_rows(system, population, [*earlier.metrics, *metrics], took_part=log.present, opted_out=opted_out)
    rows += ledger_rows(system, {"transactions": log.ledger})
    rows += [NoteRow(system=system, text=text) for text in notes]
    return Measurements(
        system, metrics=metrics, totals=totals, roles={"capture": log.present}, facts=[log.facts], rows=rows
    )


def _failure_metrics(system: str, population: Population, log: Log) -> list[Metric]:
    """Return the failure rate of each stage that has transactions with an outcome."""
    transactions = log.transactions
    subjects = transactions["subject"].to_numpy()
    failed = transactions["failed"].fill_null(False).to_numpy()
    metrics = []
    for position, stage in enumerate(STAGES):
        has_outcome = (transactions["stage"] == position) & transactions["failed"].is_not_null()
        if has_outcome.any():
            events = Events(subjects, is_trial=has_outcome.to_numpy(), is_error=failed, conditions=log.conditions)
            metrics.append(event_metric(system, _FAILURE_RATES[stage], population, events))
    return metrics


def _exception_metrics(system: str, population: Population, log: Log) -> list[Metric]:
    """Return, for each kind of exception, the share of the people in the log who had one."""
    # Exceptions are counted in the log's own rows, which are attempts, and not in its transactions.
    every_row = np.ones(len(log.row_subjects), bool)
    metrics = []
    for kind, rows in log.exception_rows.items():
        has_exception = np.bincount(rows, minlength=len(every_row)) > 0
        events = Events(
            log.row_subjects, is_trial=every_row, is_error=has_exception, conditions=log.row_conditions, per_person=True
        )
        metrics.append(event_metric(system, f"exception:{kind}", population, events))
    return metrics


def _opted_out(population: Population, log: Log, opt_out_kinds: Sequence[str]) -> Bools:
    """Return which subjects had an exception of one of `opt_out_kinds`, ignoring case, spaces and punctuation."""
    spellings = {_letters_and_digits(kind) for kind in opt_out_kinds}
    opted_out = np.zeros(len(population), dtype=bool)
    for kind, rows in log.exception_rows.items():
        if _letters_and_digits(kind) in spellings:
            opted_out[log.row_subjects[rows]] = True
    return opted_out


def _letters_and_digits(text: str) -> str:
    """Return a text without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _incomplete_transaction_notes(stage: str, transactions: pl.DataFrame) -> Iterator[str]:
    """Yield a warning if some but not all of a stage's transactions lack an outcome, and likewise a duration."""
    total = len(transactions)
    for column, lacking, figure in (("failed", "outcome", "failure rate"), ("seconds", "duration", "durations")):
        without = transactions[column].null_count()
        if 0 < without < total:
            yield (
                f"Of {total:,} {METRICS[_FAILURE_RATES[stage]].unit} in the log, {without:,} had no {lacking}, "
                f"and so no part in the {figure}."
            )


def _absent_people_notes(earlier: Measurements, log: Log) -> Iterator[str]:
    """Yield a warning if some people have trials or searches but are not in the log."""
    if "probe" in earlier.roles:
        absent = int((earlier.roles["probe"] & ~log.present).sum())
        if absent:
            yield f"The funnel leaves out those people who have trials and no row in the log: {absent:,}."


def _funnel_rows(
    system: str, population: Population, metrics: Sequence[Metric], took_part: Bools, opted_out: Bools
) -> Iterator[FunnelRow]:
    """Yield the funnel, for everyone and by group. `took_part` and `opted_out` are masks over the subjects.

    Each person who took part is counted once: as having opted out, or else at the first step where they tried and never
    succeeded. A person who is lost at no step is *served* if they succeeded at the last step that was measured, and
    *unfinished* if they have no trial at that step. A step that no metric measures is skipped.
    """
    counts_by_metric = {metric.name: metric.overall for metric in metrics if len(metric.overall.subjects)}
    people = {"took_part": took_part, "opted_out": opted_out}
    remaining = took_part & ~opted_out
    succeeded = np.ones(len(population), dtype=bool)
    for step, metric_names in _FUNNEL_STEPS.items():
        counts = next((counts_by_metric[name] for name in metric_names if name in counts_by_metric), None)
        if counts is None:
            continue
        succeeded = _as_mask(population, counts.subjects[counts.errors < counts.trials])
        people[step] = remaining & _as_mask(population, counts.subjects) & ~succeeded
        remaining = remaining & ~people[step]
    people["unfinished"] = remaining & ~succeeded
    people["served"] = remaining & succeeded

    if_not_measured = {"not_enrolled": 0, "not_acquired": 0, "not_matched": None}
    for variable, group, counts_by_step in group_counts(population, people):
        identifying_columns = {"system": system, "variable": variable, "group": group}
        yield FunnelRow.model_validate(identifying_columns | if_not_measured | counts_by_step)


def _as_mask(population: Population, subjects: Ints) -> Bools:
    """Return, for each person of the population, whether they are among these subjects."""
    mask = np.zeros(len(population), dtype=bool)
    mask[subjects] = True
    return mask
