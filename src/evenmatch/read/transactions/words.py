"""What the words in a log mean: its stages, its outcomes and its exceptions.

A row of a log is of one *stage*. A `verify` row is a whole attempt to be verified, and its outcome says how far the
attempt got. A row of `enrol`, `acquire` or `liveness` just succeeds or fails. An *exception* is anything that needed
special handling.

`spec` is the log's section of the user's plan, whose `values` give the meaning of the laboratory's own codes. A key
there such as "Result:1" holds for the code 1 in the column `Result` only. `columns` maps a setting of the plan, such as
"outcome", to the log's column for it, for the columns that the log has.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.plan.files import Transactions
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.formats.container import matching_columns
from evenmatch.read.trials.levels import named_levels
from evenmatch.read.trials.model import Levels

MAX_EXCEPTION_KINDS = 50

BLANK = -1
"""The number of a blank stage, and of a blank outcome."""
ENROL, ACQUIRE, LIVENESS, VERIFY, OTHER = range(5)
"""The numbers of the stages."""
FAILURE = len(Outcome)
"""The number of an outcome that says only that the row failed. A success has the number of a match."""
_SUCCESS, _NOT_AN_ATTEMPT, _UNKNOWN = FAILURE + 1, FAILURE + 2, FAILURE + 3

_STAGE_OF_MEANING = {"enrol": ENROL, "acquire": ACQUIRE, "liveness": LIVENESS, "verify": VERIFY, "other": OTHER}
_OUTCOME_OF_MEANING = {
    **{outcome.word: int(outcome) for outcome in Outcome},
    "success": _SUCCESS,
    "failure": FAILURE,
    "other": _NOT_AN_ATTEMPT,
}
_USUAL_WORDS = {
    "enrol": "enrol enroll enrolment enrollment",
    "acquire": "acquire acquisition",
    "liveness": "liveness pad",
    "verify": "verify verification",
    "other": "other",
    "success": "success succeeded successful ok pass passed",
    "failure": "failure failed fail fte",
    "match": "match matched accept accepted",
    "non_match": "nonmatch nomatch notmatched mismatch reject rejected",
    "not_acquired": "notacquired fta failuretoacquire failedtoacquire",
    "not_live": "notlive",
    "no_score": "noscore",
    "gave_up": "gaveup abandoned",
}
"""The words that need no entry in the plan, for each meaning. Case, spaces, hyphens and underscores are ignored."""
_VERIFY_OUTCOMES = "match, non_match, not_acquired, not_live, no_score or gave_up"


class RowMeanings(NamedTuple):
    """The stage and the outcome of each row of a log."""

    stage: Ints
    outcome: Ints
    """An `Outcome`, `FAILURE` or `BLANK`. It is `BLANK` in a row of the stage `OTHER`."""
    says_success: Bools
    """Which rows are matches only in that they say "success" or the like."""
    opt_outs: Levels
    """The code in the column of outcomes, in the rows where the plan counts that code as opting out."""


def read_meanings(spec: Transactions, batch: Batch, columns: Mapping[str, str]) -> RowMeanings:
    """Return what each row's stage and outcome mean. A word that has no meaning, or no single one, is an error.

    A row of the stage "other" may hold any outcome. Someone who opts out in a row of another stage has given up.
    """
    stage = _read_stages(spec, batch, columns.get("stage"))
    if "outcome" not in columns:
        blank = np.full(len(batch), BLANK, np.int8)
        return RowMeanings(stage, blank, np.zeros(len(batch), np.bool_), Levels(blank.copy(), ()))

    column = columns["outcome"]
    explained = _explained_words(spec, column, _OUTCOME_OF_MEANING)
    words = named_levels(batch, column, [word for word in spec.missing if _code(word) not in explained])
    outcome_of_word = _look_up(words.labels, explained, _OUTCOME_OF_MEANING)
    opts_out = is_opt_out(spec, words.labels)
    outcome_of_word[opts_out & (outcome_of_word == _UNKNOWN)] = Outcome.GAVE_UP
    outcome = outcome_of_word[words.codes]
    row_opts_out = opts_out[words.codes]
    if "" in explained:
        outcome[(stage == VERIFY) & (outcome == BLANK)] = explained[""]
    stage[(outcome == _NOT_AN_ATTEMPT) | (row_opts_out & (stage == BLANK))] = OTHER
    outcome[stage == OTHER] = BLANK

    is_unclear = (outcome == _UNKNOWN) | ((outcome == FAILURE) & (stage == VERIFY))
    if is_unclear.any():
        row = int(is_unclear.argmax())
        word = words.labels[words.codes[row]] if words.codes[row] >= 0 else ""
        problem = f"column {column!r} holds {quote_cell(word)}"
        if outcome[row] == FAILURE:
            problem += ", which does not say at which stage this attempt to be verified failed"
        expected, example = (
            (_VERIFY_OUTCOMES, "non_match") if stage[row] == VERIFY else ("success or failure", "failure")
        )
        raise batch.error(row, f"{problem}.", _advice(batch, word, expected, example), key=f"{batch.key}.values")
    says_success = outcome == _SUCCESS
    outcome[says_success] = Outcome.MATCH
    return RowMeanings(stage, outcome, says_success, Levels(np.where(row_opts_out, words.codes, BLANK), words.labels))


def _read_stages(spec: Transactions, batch: Batch, column: str | None) -> Ints:
    """Return the number of each row's stage."""
    if column is None:
        return np.full(len(batch), _STAGE_OF_MEANING[spec.only_stage] if spec.only_stage else BLANK, np.int8)
    words = named_levels(batch, column)
    explained = _explained_words(spec, column, _STAGE_OF_MEANING)
    stage: Ints = _look_up(words.labels, explained, _STAGE_OF_MEANING)[words.codes]
    if (stage == _UNKNOWN).any():
        row = int((stage == _UNKNOWN).argmax())
        word = words.labels[words.codes[row]]
        advice = _advice(batch, word, "enrol, acquire, liveness, verify or other", "verify")
        raise batch.error(row, f"column {column!r} holds {quote_cell(word)}.", advice, key=f"{batch.key}.values")
    return stage


def _advice(batch: Batch, word: str, expected: str, example: str) -> str:
    """Return the remedy for a word that has no meaning."""
    return (
        f"It must be {expected}. Say what it means in {batch.key}.values, as in "
        f'{{ "{quote_cell(word)[1:-1]}" = "{example}" }}.'
    )


def _explained_words(spec: Transactions, column: str, number_of_meaning: Mapping[str, int]) -> dict[str, int]:
    """Return the number of each code to which the plan gives one of these meanings in a column."""
    in_any_column = {}
    in_this_column = {}
    for word, meaning in spec.values.items():
        if meaning not in number_of_meaning:
            continue
        in_any_column[_code(word)] = number_of_meaning[meaning]
        prefix, colon, code = word.partition(":")
        if colon and matching_columns(prefix, [column]):
            in_this_column[_code(code)] = number_of_meaning[meaning]
    return in_any_column | in_this_column


def _look_up(words: Sequence[str], explained: Mapping[str, int], number_of_meaning: Mapping[str, int]) -> Ints:
    """Return the number of each word, followed by `BLANK`, which the position -1 of a blank cell selects."""
    usual: dict[str, int] = {}
    for meaning, number in number_of_meaning.items():
        usual |= dict.fromkeys(_USUAL_WORDS[meaning].split(), number)
    numbers = []
    for word in words:
        usual_number = usual.get(re.sub(r"[-_ ]", "", word.lower()), _UNKNOWN)
        numbers.append(explained.get(_code(word), usual_number))
    return np.array([*numbers, BLANK], np.int8)


def _code(word: str) -> str:
    """Return a code in lower case, without surrounding spaces, and with 1 for 1.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", word.strip().lower())


def is_opt_out(spec: Transactions, words: Sequence[str]) -> Bools:
    """Return which words the plan counts as opting out, ignoring case and punctuation. One more False follows."""
    spellings = {_letters_and_digits(kind) for kind in spec.opt_out}
    return np.array([*(_letters_and_digits(word) in spellings for word in words), False])


def _letters_and_digits(text: str) -> str:
    """Return a text without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", _code(text).casefold())


def read_exceptions(spec: Transactions, batch: Batch, column: str | None) -> Levels:
    """Return each row's kind of exception. Spellings that differ only in case are left apart."""
    if column is None:
        return Levels(np.full(len(batch), BLANK, np.int8), ())
    exceptions = named_levels(batch, column, spec.missing)
    kind_count = len({label.lower() for label in exceptions.labels})
    if kind_count > MAX_EXCEPTION_KINDS:
        rarest = int(np.bincount(exceptions.codes[exceptions.codes >= 0]).argmin())
        raise batch.error(
            int((exceptions.codes == rarest).argmax()),
            f"column {column!r} holds {kind_count:,} kinds of exception, such as "
            f"{quote_cell(exceptions.labels[rarest])}, which passes the limit of {MAX_EXCEPTION_KINDS}. "
            "Give a few short codes in place of free text.",
        )
    return exceptions


def rows_by_exception(*sources: Levels) -> dict[str, Ints]:
    """Return the rows that have each kind of exception. Spellings that differ only in case become the commonest."""
    frames = []
    for exceptions in sources:
        rows = np.flatnonzero(exceptions.codes >= 0)
        kinds = pl.Series(exceptions.labels, dtype=pl.String).gather(exceptions.codes[rows])
        frames.append(pl.DataFrame({"row": rows, "kind": kinds}))
    found = pl.concat(frames).with_columns(folded=pl.col("kind").str.to_lowercase())
    spellings = found.group_by("kind", "folded").len().sort("len", "kind", descending=[True, False])
    commonest = spellings.filter(pl.col("folded").is_first_distinct()).sort("kind")
    return {
        kind: found.filter(folded=folded)["row"].unique().sort().to_numpy()
        for kind, folded in commonest.select("kind", "folded").iter_rows()
    }
