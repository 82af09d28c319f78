"""What a log of transactions shows: failures to enrol and to acquire, durations (6.7) and exceptions (7.6).

A *log* has a row for each attempt of a person at one *stage*: `enrol`, `acquire` or `liveness`. One or more attempts
make a *transaction*. `log.transactions` has a row for each, with the columns `subject`, `stage` (a position in
`STAGES`), `failed` and `seconds`, and the last two may be null. An *exception* is anything that needed special
handling, and the log names its kind. `Events` marks which rows are the trials of a rate, and which are its errors.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evenmatch.analysis.durations import duration_rows
from evenmatch.analysis.events import event_metric
from evenmatch.analysis.metric import Events, Metric
from evenmatch.analysis.study import Durations, Measurements, Study, Totals, ledger_rows
from evenmatch.catalogue.metrics import METRICS
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.log import STAGES, Log
from evenmatch.result.base import Row
from evenmatch.result.study import NoteRow

_FAILURE_RATES: dict[str, str] = {
    entry.trial_kind: entry.key for entry in METRICS.values() if entry.kind == "rate" and entry.trial_kind in STAGES
}
"""The name of each stage's failure rate, such as `fter` for `enrol`."""


def measure_log(study: Study, system: str, log: Log) -> Measurements:
    """Return the measurements of a system's log: failure rates, durations, exceptions and warnings."""
    population = study.population
    notes = list(log.notes)

    metrics = _failure_metrics(system, population, log)
    totals, durations = {}, {}
    rows: list[Row] = []
    for position, stage in enumerate(STAGES):
        is_of_stage = log.transactions["stage"] == position
        notes += _incomplete_transaction_notes(stage, log.transactions, is_of_stage)
        is_timed = is_of_stage & log.transactions["seconds"].is_not_null()
        timed = log.transactions.select("subject", "seconds").filter(is_timed)
        name = f"{stage}_duration"
        if len(timed) and name in METRICS:  # The stage `liveness` has no metric of duration.
            subjects, seconds = timed["subject"].to_numpy(), timed["seconds"].to_numpy()
            durations[name] = Durations(subjects, seconds, is_timed.to_numpy(), log.conditions)
            subjects = subjects.astype(np.intp)  # NumPy would otherwise make this copy for each count.
            sums = np.bincount(subjects, seconds, len(population)).astype(float)
            totals[name] = Totals(np.bincount(subjects, minlength=len(population)), sums)
            rows += duration_rows(study, system, name, seconds, subjects)

    metrics += _exception_metrics(system, population, log)
    rows += ledger_rows(system, {"transactions": log.ledger})
    rows += [NoteRow(system=system, text=text) for text in notes]
    return Measurements(
        system,
        metrics=metrics,
        totals=totals,
        durations=durations,
        roles={"capture": log.present},
        facts=[log.facts],
        rows=rows,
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


def _incomplete_transaction_notes(stage: str, transactions: pl.DataFrame, is_of_stage: pl.Series) -> Iterator[str]:
    """Yield a warning if some but not all of a stage's transactions lack an outcome, and likewise a duration."""
    total = int(is_of_stage.sum())
    for column, lacking, figure in (("failed", "outcome", "failure rate"), ("seconds", "duration", "durations")):
        without = int((transactions[column].is_null() & is_of_stage).sum())
        if 0 < without < total:
            yield (
                f"Of {total:,} {METRICS[_FAILURE_RATES[stage]].unit} in the log, {without:,} had no {lacking}, "
                f"and so no part in the {figure}."
            )
