"""Failures to enrol and to acquire, durations (6.7) and exceptions (7.6)."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from evenmatch.analysis.durations import duration_rows
from evenmatch.analysis.funnel import funnel_rows
from evenmatch.analysis.metric import per_subject
from evenmatch.analysis.study import Measured, Study, Totals, ledger_rows
from evenmatch.read.transactions.log import STAGES, Log, read_log
from evenmatch.result.study import NoteRow

_RATES = {"enrol": "fter", "acquire": "ftar"}
_NOUNS = {"enrol": "enrolments", "acquire": "acquisitions"}


def measure_transactions(study: Study, measured: Measured) -> None:
    """Add what the system's log shows. Call it after the scores, whose mated trials end the funnel."""
    system, population = measured.system, study.population
    spec = study.plan.systems[system].transactions
    if spec is None:
        return
    log = read_log(study.plan, system, study.inputs, population)
    notes = [*log.notes, *_outside_the_log(measured, log)]
    for position, stage in enumerate(STAGES):
        notes += _measure_stage(study, measured, stage, log.transactions.filter(stage=position))
    opted_out = np.zeros(len(population), dtype=bool)
    for kind, people in log.exceptions.items():
        had_one = np.bincount(people, minlength=len(population))
        measured.metrics.append(
            per_subject(system, f"exception:{kind}", population, log.present.astype(np.int64), had_one)
        )
        opted_out[people] |= _plain(kind) in map(_plain, spec.opt_out)
    if "opt_out" in spec.model_fields_set and spec.opt_out and not opted_out.any():
        notes.append("The log has no exception of the kinds that the plan counts as opting out.")
    measured.roles["capture"] = log.present
    measured.facts.append(log.facts)
    measured.rows += funnel_rows(population, measured, log.present, opted_out)
    measured.rows += ledger_rows(system, {"transactions": log.ledger})
    measured.rows += (NoteRow(system=system, text=text) for text in notes)


def _measure_stage(study: Study, measured: Measured, stage: str, transactions: pl.DataFrame) -> list[str]:
    """Add a stage's failure rate and durations, and say what they leave out."""
    size, total = len(study.population), len(transactions)
    decided, timed = transactions.drop_nulls("failed"), transactions.drop_nulls("seconds")
    notes = []
    for rows, lacking, figure in ((decided, "outcome", "failure rate"), (timed, "duration", "durations")):
        if 0 < len(rows) < total:
            notes.append(
                f"Of {total:,} {_NOUNS[stage]} in the log, {total - len(rows):,} had no {lacking}, "
                f"and so no part in the {figure}."
            )
    if len(decided):
        subjects = decided["subject"].to_numpy()
        trials, errors = (
            np.bincount(own, minlength=size) for own in (subjects, subjects[decided["failed"].to_numpy()])
        )
        measured.metrics.append(per_subject(measured.system, _RATES[stage], study.population, trials, errors))
    if len(timed):
        subjects, seconds, name = (
            timed["subject"].to_numpy(),
            timed["seconds"].to_numpy(),
            f"{stage}_duration",
        )
        measured.totals[name] = Totals(
            np.bincount(subjects, minlength=size), np.bincount(subjects, seconds, size).astype(float)
        )
        measured.rows += duration_rows(study, measured.system, name, seconds, subjects)
    return notes


def _outside_the_log(measured: Measured, log: Log) -> Iterator[str]:
    if "probe" in measured.roles and (absent := int((measured.roles["probe"] & ~log.present).sum())):
        yield f"The funnel leaves out those people who have trials and no row in the log: {absent:,}."


def _plain(kind: str) -> str:
    return re.sub(r"[\W_]+", "", kind.casefold())
