"""The rows of a log as numbers: who, at which stage, with what outcome and score, and for how long.

A row of the stage `verify` is a whole attempt to be verified. A row of `acquire` or `liveness` is one step of such an
attempt. `words.py` has the numbers of the stages and outcomes.

`spec` is the log's section of the user's plan, and `columns` maps a setting there, such as "attempt", to the log's
column for it, for the columns that the log has.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.errors import InputError
from evenmatch.plan.files import Transactions
from evenmatch.questions import Answer, Question
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.formats.nested import stands_in_list
from evenmatch.read.transactions.claims import Claims
from evenmatch.read.transactions.times import Clock
from evenmatch.read.transactions.words import BLANK, OTHER, VERIFY, RowMeanings, is_opt_out
from evenmatch.read.trials.model import ATTACK, MATED, Levels

TRANSACTION_KEY = ("subject", "reference", "kind", "id")
"""The columns that the attempts of one transaction have in common."""


@dataclass(frozen=True)
class LogCells:
    """A whole log, with the plan's account of it."""

    spec: Transactions
    batch: Batch
    columns: Mapping[str, str]
    clock: Clock

    def error(self, row: int, problem: str, remedy: str, setting: str | None = None) -> InputError:
        """Return an error about a row. `setting` is the key of the log's section that would settle it."""
        return self.batch.error(row, problem, remedy, key=f"{self.batch.key}.{setting}" if setting else None)


@dataclass(frozen=True)
class RowTimes:
    """When each row of a log began and ended, in seconds, with NaN for a blank."""

    start: Floats | None
    """None in a log that gives durations."""
    end: Floats | None
    """The duration, in a log that gives durations. None in a log with neither."""

    def seconds(self, rows: Ints) -> Floats:
        """Return the durations of some rows."""
        if self.end is None:
            return np.full(len(rows), np.nan)
        return self.end[rows] if self.start is None else self.end[rows] - self.start[rows]

    def is_timed(self, row_count: int) -> Bools:
        """Return which of the log's rows have a duration."""
        timed = np.zeros(row_count, np.bool_) if self.end is None else ~np.isnan(self.end)
        return timed if self.start is None else timed & ~np.isnan(self.start)


def read_times(log: LogCells, stage: Ints) -> RowTimes:
    """Return the times of a log's rows. Those of a row of the stage "other" are not read."""
    columns = log.columns
    if "duration" not in columns and "end" not in columns:
        return RowTimes(None, None)
    rows = np.flatnonzero(stage != OTHER)
    end = np.full(len(stage), np.nan)
    if "duration" in columns:
        end[rows] = log.clock.take(rows, [columns["duration"]]).durations(columns["duration"])
        return RowTimes(None, end)
    start = np.full(len(stage), np.nan)
    names = [columns["start"], columns["end"]]
    start[rows], end[rows] = log.clock.take(rows, names).spans(*names)
    return RowTimes(start, end)


def read_rows(
    log: LogCells, claims: Claims, meanings: RowMeanings, times: RowTimes, id_hashes: pl.Series | None
) -> pl.DataFrame:
    """Return a frame of the rows that have a stage. A blank stage beside an outcome or a duration is an error.

    The frame has these columns:

    - `row`, the position in the log; `subject`, `reference` and `kind`, as in `Claims`; `stage` and `outcome`.
    - `timed`, which says whether the row has a duration.
    - `id`, the row's entry in `id_hashes`, which is null where its transaction id is blank.
    """
    stage = meanings.stage
    timed = times.is_timed(len(stage))
    lacks_stage = (stage == BLANK) & (timed | (meanings.outcome != BLANK))
    if lacks_stage.any():
        raise log.error(
            int(lacks_stage.argmax()),
            f"this row has an outcome or a duration, and column {log.columns['stage']!r} is blank.",
            "Write enrol, acquire, liveness, verify or other.",
        )
    rows = pl.DataFrame(
        {
            "subject": claims.subject,
            "reference": claims.reference,
            "kind": claims.kind,
            "stage": stage,
            "outcome": meanings.outcome,
            "timed": timed,
        }
    )
    hashes = pl.lit(None, pl.UInt64) if id_hashes is None else id_hashes
    rows = rows.with_columns(id=hashes).with_row_index("row")
    return _with_claims_of_transactions(rows, claims).filter(~pl.col("stage").is_in([BLANK, OTHER]))


def _with_claims_of_transactions(rows: pl.DataFrame, claims: Claims) -> pl.DataFrame:
    """Return the rows, with those that leave their claim blank given to the impostor or attack whose they are.

    A log may name the reference only where there was a comparison, and the species only where something was presented.
    Such a row would pass for a genuine failure. It takes the claim of its transaction if that has no genuine row.
    """
    if (claims.kind == MATED).all() or not rows["id"].count():
        return rows
    not_genuine = pl.col("kind") != MATED
    was_compared = (pl.col("stage") == VERIFY) & pl.col("outcome").is_in([Outcome.MATCH, Outcome.NON_MATCH])
    gave_up = pl.col("outcome") == Outcome.GAVE_UP
    is_silent = ~not_genuine & (gave_up | ~(was_compared | pl.Series(claims.names_reference)))
    marked = rows.with_columns(silent=is_silent).drop_nulls("id")

    key = ["subject", "id"]
    genuine = marked.filter(~not_genuine & ~pl.col("silent")).select(key)
    claimed = marked.filter(not_genuine).select(*key, "reference", "kind").sort("reference", "kind")
    claimed = claimed.unique(key, keep="first").join(genuine, on=key, how="anti")
    heirs = marked.filter("silent").drop("reference", "kind").join(claimed, on=key)
    # An attack's id may be that of a genuine transaction of the person attacked, so only giving up goes with it.
    heirs = heirs.filter((pl.col("kind") != ATTACK) | gave_up)
    return rows.with_columns(rows[name].scatter(heirs["row"], heirs[name]) for name in ("reference", "kind"))


def complete_outcomes(
    log: LogCells,
    meanings: RowMeanings,
    exceptions: Levels,
    id_hashes: pl.Series | None,
    scores: Floats | None,
    thresholds: Floats | float | None,
) -> None:
    """Fill in the blank outcomes of `verify` rows in `meanings`, so that no attempt is lost.

    The row's score decides, at its entry in `thresholds`. If the log has scores and this row has none, `absent`
    decides. A row that only records an exception is no attempt, but a transaction with nothing else ends unmatched.
    Any other blank outcome is an error, unless the log has neither outcomes nor scores.

    In a log that has no non-match, "success" may only mean that there was a score, so there too the score decides.
    """
    outcome = meanings.outcome
    if "outcome" not in log.columns and scores is None:
        return
    is_verify_row = meanings.stage == VERIFY
    if scores is not None and thresholds is not None:
        is_undecided = outcome == BLANK
        if not (is_verify_row & (outcome == Outcome.NON_MATCH)).any():
            is_undecided |= meanings.says_success
        scored = np.flatnonzero(is_verify_row & is_undecided & ~np.isnan(scores))
        matches = scores[scored] >= (thresholds[scored] if isinstance(thresholds, np.ndarray) else thresholds)
        outcome[scored] = np.where(matches, Outcome.MATCH, Outcome.NON_MATCH)
    rows = np.flatnonzero(is_verify_row & (outcome == BLANK))
    if not len(rows):
        return

    only_exception = (exceptions.codes[rows] >= 0) & _are_blank(log, rows, ("attempt", "score", "duration", "end"))
    opts_out = is_opt_out(log.spec, exceptions.labels)[exceptions.codes[rows]]
    if id_hashes is None:
        rows = rows[~(only_exception & opts_out)]
    else:
        outcome[rows[only_exception & ~opts_out & id_hashes.gather(rows).is_not_null().to_numpy()]] = Outcome.GAVE_UP
        rows = rows[~only_exception]

    key = log.batch.key
    if scores is not None:
        scored = rows[~np.isnan(scores[rows])]
        if len(scored):
            remedy = f"Give the outcome in a column that {key}.outcome names, or the threshold that was run as `value`."
            raise log.error(scored[0], "this attempt has a score, and no outcome.", remedy, "outcome")
        outcome[rows] = _outcomes_without_scores(log, rows)
    elif len(rows):
        raise log.error(
            rows[0],
            f"column {log.columns['outcome']!r} is blank, so nothing says how this attempt to be verified ended.",
            f'Fill it in, or say what a blank means in {key}.values, as in {{ "" = "no_score" }}.',
            "values",
        )


def _outcomes_without_scores(log: LogCells, rows: Ints) -> Ints:
    """Return how some attempts ended that have neither an outcome nor a score, or ask if their lists are empty."""
    column = log.columns["score"]
    is_blank = log.batch.take(rows).text(column).is_null().to_numpy()
    if log.spec.absent is None and stands_in_list(column) and is_blank.any():
        problem = (
            f"{log.batch.place(int(rows[is_blank.argmax()]))}: the list that holds {column!r} is empty, and no outcome "
            f"says how the attempt ended. That is so in {is_blank.sum():,} rows."
        )
        answers = [
            Answer("an empty list means that the two did not match", log.clock.section, {"absent": "non_match"}),
            Answer("it means that no comparison could be made", log.clock.section, {"absent": "not_compared"}),
        ]
        raise Question(problem, answers)
    return np.where(is_blank & (log.spec.absent == "non_match"), Outcome.NON_MATCH, Outcome.NO_SCORE)


def _are_blank(log: LogCells, rows: Ints, keys: tuple[str, ...]) -> Bools:
    """Return which of some rows are blank in every column that has one of these plan keys."""
    blank = np.ones(len(rows), np.bool_)
    for key in keys:
        if key in log.columns:
            column = log.columns[key]
            blank &= log.batch.take(rows).blanked([column], log.spec.missing).raw(column).is_null().to_numpy()
    return blank


def check_scores(log: LogCells, meanings: RowMeanings, scores: Floats) -> None:
    """Refuse a score in a row whose outcome says that there was none.

    A placeholder is no score: 0, or a number below every score of a comparison, or a negative one if those have none.
    A sample that was not live may have a score, since a system can compare it while it checks it.
    """
    outcome = meanings.outcome
    has_score = (meanings.stage == VERIFY) & ~np.isnan(scores)
    rows = np.flatnonzero(has_score & np.isin(outcome, [Outcome.NOT_ACQUIRED, Outcome.NO_SCORE, Outcome.GAVE_UP]))
    if not len(rows):
        return
    compared = scores[has_score & np.isin(outcome, [Outcome.MATCH, Outcome.NON_MATCH])]
    suspect = scores[rows]
    is_placeholder = (suspect == 0) | (len(compared) == 0)
    if len(compared):
        has_other_sign = (suspect > 0) & (compared.max() <= 0) | (suspect < 0) & (compared.min() >= 0)
        is_repeated_extreme = (suspect < compared.min()) & (suspect == suspect[0]).all() & (len(rows) > 1)
        is_placeholder |= has_other_sign | is_repeated_extreme
    if not is_placeholder.all():
        row = int(rows[is_placeholder.argmin()])
        cell = log.batch.take(np.array([row])).text(log.columns["score"])[0]
        raise log.error(
            row,
            f"this attempt has two outcomes: it is {Outcome(outcome[row]).word}, and has the score {quote_cell(cell)}.",
            f"Correct the row. If that number stands for no score, list it in {log.batch.key}.failure_values.",
            "failure_values",
        )
