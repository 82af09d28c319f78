"""Reading a transaction log: enrolments and attempts to be verified, with their outcomes, scores and durations.

A row of the log is of one *stage*. A `verify` row is a whole attempt to be verified, and a row of `acquire` or
`liveness` is one step of such an attempt. A row may also record an *exception*, which is anything that needed special
handling. The log is held in memory whole. `parsing.py` reads its rows, and `transactions.py` says which attempts and
transactions they make.

- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes.
- A *genuine* row is neither an impostor's attempt nor a presentation attack.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.catalogue.outcomes import CoveredStage, Outcome
from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.naming import Naming
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.claims import PeopleOfLog, find_attack_labels
from evenmatch.read.transactions.columns import find_claimed_column
from evenmatch.read.transactions.parsing import ParsedLog, open_log, parse_log
from evenmatch.read.transactions.roll_up import RollUpRule
from evenmatch.read.transactions.trials import trials_of
from evenmatch.read.transactions.words import BLANK
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.conditions import ConditionEdges
from evenmatch.read.trials.facts import condition_facts
from evenmatch.read.trials.model import Levels, Trials
from evenmatch.read.trials.sides import SidedTable

STAGES = ("enrol", "acquire", "liveness")
"""The stages that have a failure rate of their own."""


@dataclass(frozen=True)
class Log:
    """A system's transaction log, as the analyses use it. Only `attempts` and `trials` hold any but genuine rows."""

    transactions: pl.DataFrame
    """A row for each transaction of enrolment or acquisition, and for each liveness check: `subject`, `stage` (a
    position in `STAGES`), `failed` and `seconds`. The last two may be null. `verify` rows give these too."""
    present: Bools
    """For each subject number, whether that person has a row in the log."""
    facts: pl.DataFrame
    """The conditions under which each person was seen, as distinct rows of `subject`, `fact` (the condition's name) and
    `value` (its level)."""
    ledger: Mapping[str, int]
    """How many rows were "used", and how many were left out for each reason."""
    notes: tuple[str, ...]
    conditions: Mapping[str, Levels]
    """The levels of each row of `transactions`. A transaction of several attempts has those of its first."""
    baseline: frozenset[str] | None
    """If the plan has a [monitor] section: the names of the first periods, with which later ones are compared."""
    row_subjects: Ints
    """The subject number of each row of the log. Exceptions are counted in these rows, and not in transactions."""
    row_conditions: Mapping[str, Levels]
    """The levels of each row of the log."""
    exception_rows: Mapping[str, Ints]
    """For each kind of exception, the rows of the log that have it. An outcome that is an opt-out counts as one."""
    attempts: Attempts | None
    """The attempts to be verified, up to `max_attempts`, sorted by transaction and then in their order. One that was
    compared with several references has a row for each. None if the log tells of no such attempt."""
    transaction_numbers: Ints
    """For each of `attempts`, its transaction, numbered from 0. This holds whether or not the log has ids."""
    has_transaction_ids: bool
    """Whether the log gives transaction ids. `attempts` keeps them only if the system has a table of trials too."""
    roll_up: RollUpRule | None
    """The plan's rule, or the default for this log."""
    stages: frozenset[CoveredStage]
    """The stages of which the log has outcomes."""
    trials: Trials | None
    """Those of `attempts` that are 1:1 trials too, if any."""
    trial_rows: Ints
    """The position of each of `trials` among `attempts`."""


def open_log_table(plan: Plan, system: str, inputs: Inputs) -> SidedTable:
    """Return a system's log, unread, together with the column that identifies the person of each row."""
    spec, table = open_log(plan, system, inputs)
    naming = Naming(table.column(spec.subject, "subject"))
    reference_column = find_claimed_column(spec, table)
    if reference_column is None:
        return SidedTable.of_one_person(table, naming)
    labels = find_attack_labels(spec, table, used=[naming.column, reference_column])
    return SidedTable.of_one_person(PeopleOfLog(table, naming.column, reference_column, labels), naming)


def read_log(
    plan: Plan, system: str, inputs: Inputs, population: Population, edges: ConditionEdges | None = None
) -> Log:
    """Return a system's transactions, attempts, trials and exceptions.

    `edges` are the bins of continuous conditions that another input of the system has set.
    """
    read_ahead = _logs_read_ahead(inputs).pop(system, None)
    if read_ahead is not None and not edges:
        return read_ahead
    parsed = parse_log(plan, system, inputs, population, edges or {})
    grouped = parsed.grouped
    subjects = parsed.subjects[parsed.genuine]
    row_conditions = {name: levels.take(parsed.genuine) for name, levels in parsed.conditions.items()}
    first_rows = grouped.transactions["row"].to_numpy().astype(np.intp)
    # Putting millions of rows in another order mostly waits for memory, so a second thread takes a share of it.
    with ThreadPoolExecutor(1) as pool:
        facts = pool.submit(condition_facts, subjects, row_conditions, parsed.subject_conditions)
        conditions = {name: pool.submit(levels.take, first_rows) for name, levels in parsed.conditions.items()}
        attempts = trials = None
        trial_rows: Ints = np.empty(0, np.intp)
        if len(grouped.attempts):
            attempts = _as_attempts(parsed)
            has_scores = plan.systems[system].has_scores
            trials, trial_rows = trials_of(attempts, parsed.is_verify_row, parsed.species, has_scores)
            if trials is not None and parsed.quality is not None:
                trials = replace(trials, quality=parsed.quality[attempts.frame["row"].to_numpy()[trial_rows]])
    return Log(
        transactions=grouped.transactions.select("subject", "stage", "failed", "seconds"),
        present=np.bincount(subjects, minlength=len(population)) > 0,
        facts=facts.result(),
        ledger=parsed.ledger,
        notes=parsed.notes,
        conditions={name: levels.result() for name, levels in conditions.items()},
        baseline=parsed.baseline,
        row_subjects=subjects,
        row_conditions=row_conditions,
        exception_rows=parsed.exception_rows,
        attempts=attempts,
        transaction_numbers=grouped.attempts["number"].to_numpy(),
        has_transaction_ids=grouped.has_ids,
        roll_up=grouped.rule,
        stages=grouped.stages,
        trials=trials,
        trial_rows=trial_rows,
    )


def read_log_ahead(plan: Plan, system: str, inputs: Inputs, population: Population) -> Log:
    """Return a system's log, and keep it for the next call of `read_log` with these inputs, which need not read it."""
    log = _logs_read_ahead(inputs)[system] = read_log(plan, system, inputs, population)
    return log


def _logs_read_ahead(inputs: Inputs) -> dict[str, Log]:
    """Return the logs that `read_log_ahead` has kept, by system."""
    return inputs.once("logs read ahead", dict)


def _as_attempts(parsed: ParsedLog) -> Attempts:
    """Return a log's attempts to be verified in the form that all inputs share. Only a comparison keeps its score."""
    attempts = parsed.grouped.attempts
    rows = attempts["row"].to_numpy().astype(np.intp)
    transaction = pl.lit(None, pl.String) if parsed.ids is None else pl.lit(parsed.ids.gather(attempts["row"]))
    outcome = pl.when(pl.col("outcome") != BLANK).then("outcome").cast(pl.UInt8)
    scores = None
    if parsed.scores.scores is not None:
        scores = parsed.scores.scores[rows]
        scores[~attempts["outcome"].is_in([Outcome.MATCH, Outcome.NON_MATCH]).to_numpy()] = np.nan
    return Attempts(
        attempts.select(
            "subject", "reference", "kind", transaction=transaction, attempt="attempt", outcome=outcome, row="row"
        ),
        conditions={name: levels.take(rows) for name, levels in parsed.conditions.items()},
        scores=scores,
        labels=None if parsed.scores.labels is None else parsed.scores.labels[rows],
        place=parsed.place,
    )
