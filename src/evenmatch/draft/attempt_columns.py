"""Which tables are logs of attempts or hold only attacks, and which of their columns say what happened.

An *attempt* is one presentation of a person to a system, and a *transaction* is one visit, with one attempt or several.
A *log of attempts* has a row for each, with a *code* for how it ended. A log *by stage* only says whether enrolments
and captures succeeded. The *species* of a presentation attack is its kind, such as a print or a mask.
"""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from evenmatch.draft.codes import outcome_in, stage_in, success_or_failure_in
from evenmatch.draft.columns import DataColumn, share_found
from evenmatch.draft.files import FilePreview
from evenmatch.draft.keys import Keys, Open, values_for
from evenmatch.draft.lookups import ids_apart_from_staff, table_listing
from evenmatch.draft.roles import (
    TableContent,
    decision_column,
    duration_column,
    id_columns,
    label_column,
    score_columns,
)
from evenmatch.read.trials.labels import NO_ATTACK_WORDS
from evenmatch.read.trials.model import ATTACK, MATED
from evenmatch.vocabulary import (
    is_attribute_name,
    is_condition_name,
    is_score_name,
    name_suggests,
    normalised_name,
    probe_likeness,
    words,
)

HANDFUL = 5
"""A column with no more different values than this holds people only if its name says so."""
_MOST_CODES = 60
_MOST_ATTEMPTS = 30  # A column with more different numbers than this does not number the attempts of a transaction.
_FEWEST_ROWS_OF_A_PERSON = 1.25  # In a log without scores. A survey has fewer, even if some filled it in twice.
_TYPICAL_SPECIES = "(?i)print|replay|mask|deepfake|silicone|gelatin|latex|morph"


def logs_and_attacks(previews: Sequence[FilePreview]) -> dict[FilePreview, TableContent]:
    """Return the files that are logs of "attempts" or hold only "attacks", and assign the roles of the logs' columns.

    A file of attacks is set apart only if there are other files of results, of whose system it can be a part.
    """
    tables = [table for table in previews if table.form == "table" and not (table.layout or table.made_up_header)]
    results = [table for table in tables if outcome_column(table) or named_scores(table)]
    attacks = [table for table in results if _holds_only_attacks(table, results)]
    contents: dict[FilePreview, TableContent] = {}
    roles_by_columns: dict[tuple[str, ...], dict[str, str]] = {}
    roles_of = {table: _roles_in_log(table, tables) for table in results if table not in attacks}
    for table, roles in roles_of.items():
        if roles and _is_log_of_attempts(table, roles):
            roles_by_columns[tuple(table.columns)] = roles
    # One month of a log may happen to have no failures, so files with the same columns are read alike.
    for table, roles in roles_of.items():
        if roles and tuple(table.columns) in roles_by_columns:
            table.assigned_columns |= roles_by_columns[tuple(table.columns)]
            contents[table] = "attempts"

    # A column of codes under an unusual name, such as `RC`, holds the outcomes in the laboratory's other files too.
    for table, roles in product(tables, roles_by_columns.values()):
        if table not in results and roles.get("outcome") in table.columns:
            table.assigned_columns["outcome"] = roles["outcome"]
            if _holds_only_attacks(table, results):
                attacks.append(table)

    others = [table for table in previews if table not in attacks]
    if attacks and (contents or any(score_columns(table) or decision_column(table) for table in others)):
        for table in attacks:
            contents[table] = "attacks"
    return contents


# ---- Logs of attempts


def _roles_in_log(table: FilePreview, tables: Sequence[FilePreview]) -> dict[str, str]:
    """Return the names of a table's columns by their roles in a log, or nothing if it names no people."""
    outcome = outcome_column(table)
    if table.column_for("search") or table.column_for("rank"):
        return {}
    found = {"outcome": outcome, "stage": _stage_column(table), "attempt": attempt_column(table)}
    roles = {role: column.name for role, column in found.items() if column}
    ids = [column for column in id_columns(table) if column not in found.values()]
    ids = [column for column in ids if not name_suggests(column.name, "transaction", "visit")]
    others = [other for other in tables if other is not table]
    people = [column for column in ids_apart_from_staff(table) if column in ids and column.is_named_as_people]
    people += [column for column in ids if column.distinct_count > HANDFUL and table_listing(column, others)]
    people += [column for column in ids if column.name == table.column_for("subject")]
    if not people:
        return {}

    sides = [people[0], *(column for column in ids if _names_the_same_people(column, people[0]))][:2]
    sides.sort(key=lambda column: (column.cells.null_count(), -probe_likeness(column.name)))
    roles["subject"] = sides[0].name
    if len(sides) == 2:
        if (sides[0].cells != sides[1].cells).fill_null(False).all():  # Every row is an impostor's.
            return {}
        roles["reference_subject"] = sides[1].name
    if outcome and "stage" not in roles and (stage := _stage_by_scores(table, roles)):
        roles["stage"] = stage
    return roles


def _stage_by_scores(table: FilePreview, roles: dict[str, str]) -> str | None:
    """Return a column of a few codes, one of which nearly everyone has and none has a score for, as with enrolment."""
    scores = named_scores(table)
    if not scores:
        return None
    people = table.columns[roles["subject"]]
    for name, column in table.columns.items():
        may_be_stages = 1 < column.distinct_count <= HANDFUL and not column.cells.has_nulls()
        if not may_be_stages or name in roles.values() or name_suggests(name, "condition", "transaction", "visit"):
            continue
        if any(outcome_in(code) or success_or_failure_in(code) for code in column.distinct):
            continue
        for code in _scores_by_code(column, scores[0]).filter(scored=0)["code"]:
            if people.cells.filter(column.cells == code).n_unique() > 0.9 * people.distinct_count:
                return name
    return None


def _scores_by_code(column: DataColumn, score: DataColumn) -> pl.DataFrame:
    """Return a row for each `code` of a column, with how many rows are `scored`, and their `lowest` and `highest`."""
    rows = pl.DataFrame({"code": column.cells, "score": pl.Series(score.numbers, nan_to_null=True)})
    return rows.group_by("code").agg(scored=pl.count("score"), lowest=pl.min("score"), highest=pl.max("score"))


def _names_the_same_people(column: DataColumn, people: DataColumn) -> bool:
    """Return whether a column holds the ids of a column of people. Small numbers would by chance, so need a name."""
    is_named = name_suggests(column.name, "person", "probe", "reference") or "claim" in column.name.casefold()
    if column is people or (column.is_numeric and not is_named):
        return False
    return share_found(column.distinct, among=people.distinct) > 0.5


def _is_log_of_attempts(table: FilePreview, roles: dict[str, str]) -> bool:
    """Return whether a table with these roles tells more than a table of comparisons or a log by stage can."""
    if "outcome" not in roles:  # The scores must then decide, and its enrolments are no failed comparisons.
        return "stage" in roles and {"enrol", "verify"} <= set(map(stage_in, table.columns[roles["stage"]].distinct))
    outcome = table.columns[roles["outcome"]]
    codes = [code for code in outcome.distinct if code not in outcome.missing_marks]
    scores = named_scores(table)
    numbers_attempts = "attempt" in roles or any(name_suggests(name, "transaction") for name in table.columns)
    only_says_how_steps_went = not scores and all(map(success_or_failure_in, codes))
    label = label_column(table)
    has_second_side = "reference_subject" in roles or (label is not None and not label.labelled_as(MATED).all())
    for column in id_columns(table):
        if column.name not in roles.values() and name_suggests(column.name, "reference"):
            has_second_side = has_second_side or not is_condition_name(column.name)

    if "stage" in roles:
        stage_codes = table.columns[roles["stage"]].distinct
        stages = set(map(stage_in, stage_codes))
        if only_says_how_steps_went:
            return "verify" in stage_codes.str.to_lowercase() or ("verify" in stages and numbers_attempts)
        if "verify" in stages or None not in stages:
            return "verify" in stages
        return "enrol" in stages or not has_second_side

    if only_says_how_steps_went or (not scores and "enrol" in table.name.casefold()):
        return False
    has_one_scored_code = bool(scores) and len(_scores_by_code(outcome, scores[0]).filter(pl.col("scored") > 0)) == 1
    if has_one_scored_code and (has_second_side or not any(map(outcome_in, codes))):
        return False  # The codes say no more than whether there is a score.
    failures = [code for code in codes if outcome.decisions.get(code) is None and not _states_a_decision(code)]
    if numbers_attempts:
        return bool(failures) or not has_second_side
    if has_second_side or not failures:
        return False
    if not scores and table.has_dates and [outcome_in(code) for code in failures] == ["not_acquired"]:
        return False  # A gate's decisions with one kind of failure lose nothing as comparisons.
    people = table.columns[roles["subject"]]
    fewest_rows = 1 if scores else _FEWEST_ROWS_OF_A_PERSON
    people_recur = people.cells.count() > fewest_rows * people.distinct_count
    return any(map(_states_a_decision, codes)) or (people_recur and bool(scores or duration_column(table)))


def _states_a_decision(code: str) -> bool:
    """Return whether a code plainly means a match or a non-match."""
    return outcome_in(code) in ("match", "non_match")


def named_scores(table: FilePreview) -> list[DataColumn]:
    """Return the columns of numbers that are named as scores."""
    named = [column for column in table.columns.values() if is_score_name(column.name)]
    return [column for column in named if column.is_numeric and not column.holds_yes_no]


def outcome_column(table: FilePreview) -> DataColumn | None:
    """Return the column of codes that says how each row ended, or None.

    It is the column whose codes name the most ends of an attempt. Failing that it is named for results, or else has
    two codes that divide the scores at a threshold, and others that have no score.
    """
    with_other_roles = (label_column(table), _stage_column(table), attempt_column(table))
    decision = decision_column(table)
    possible = []
    for column in table.columns.values():
        most_codes = min(max(2 * HANDFUL, column.cells.count() // 2), _MOST_CODES)  # Codes recur, and ids do not.
        has_codes = column.has_at_most(most_codes) and column.distinct_count > 0 and not column.is_fractional
        if has_codes and column not in with_other_roles:
            possible.append(column)
    usual_names = (table.column_for("outcome"), table.column_for("verdict"))
    named = [column for column in possible if column.name in usual_names or name_suggests(column.name, "outcome")]
    named += [column for column in possible if column is decision]
    worded = [column for column in possible if len(set(map(outcome_in, column.distinct)) - {None}) > 1]
    if named or worded:
        return max(named + worded, key=_likeness_to_outcomes)

    scores = named_scores(table)
    if not scores or not np.isnan(scores[0].numbers).any():
        return None
    for column in possible:
        by_code = _scores_by_code(column, scores[0])
        scored = by_code.filter(pl.col("scored") > 0).sort("lowest")
        if len(scored) == 2 < len(by_code) and scored["highest"][0] <= scored["lowest"][1]:
            return column
    return None


def _likeness_to_outcomes(column: DataColumn) -> tuple[int, int, int]:
    """Return the evidence that a column holds the outcomes, most important first: its words, fullness and variety."""
    meanings = set(map(outcome_in, column.distinct))
    return len(meanings & {"match", "non_match"}), column.cells.count(), column.distinct_count


def _stage_column(table: FilePreview) -> DataColumn | None:
    """Return the column with a usual name for stages, or else one whose values name both enrolment and verification."""
    if usual_name := table.column_for("stage"):
        return table.columns[usual_name]
    for column in table.columns.values():
        if column.distinct_count <= HANDFUL * 2:
            stages = set(map(stage_in, column.distinct))
            if "enrol" in stages and len(stages) > 1 and not name_suggests(column.name, "outcome"):
                return column
    return None


# ---- Transactions and their attempts


def attempt_column(table: FilePreview) -> DataColumn | None:
    """Return the column that numbers the attempts within a transaction, such as `Try` or `attempt_no`, or None."""
    for column in table.columns.values():
        if not name_suggests(column.name, "attempt"):
            continue
        if column.is_numeric and not column.is_fractional and column.distinct_count <= _MOST_ATTEMPTS:
            return column
    return None


def transaction_keys(table: FilePreview, people: Sequence[str]) -> Keys:
    """Return the keys `transaction` and `attempt` of a table, and assign those roles to its columns.

    `people` names the columns that say whose each row is, and any column of stages. The transactions are in a column
    that is named for them, or else in the only one within which no attempt's number recurs. A column such as `session`
    that nothing bears out is a question.
    """
    attempt = attempt_column(table)
    others = [column for column in table.columns.values() if _may_hold_transactions(column) and column is not attempt]
    others = [column for column in others if column.name not in (*people, *table.assigned_columns.values())]
    named = [column for column in others if name_suggests(column.name, "transaction")]
    visits = [column for column in others if name_suggests(column.name, "visit")]
    question = None
    if attempt is None:
        transaction = next(iter(named), None)
        if not named and visits and table.rows.select(*people, visits[0].name).is_duplicated().any():
            transaction = visits[0]
            question = f"are a person's rows with one {transaction.name} attempts at one transaction?"
    else:
        table.assigned_columns["attempt"] = attempt.name
        fitting = [column for column in others if _numbers_run_within(table, attempt, [*people, column.name])]
        likeliest_first = [column for column in (*named, *visits) if column in fitting] + named
        if not likeliest_first and not _numbers_run_within(table, attempt, people):
            likeliest_first = fitting
        transaction = next(iter(likeliest_first), None)

    keys: Keys = {}
    if transaction is not None:
        table.assigned_columns["transaction"] = transaction.name
        if normalised_name(transaction.name) != "transaction":
            answers = values_for("transaction", {transaction.name: "they are", None: "each row is a transaction"})
            keys["transaction"] = Open(transaction.name, question, answers) if question else transaction.name
    if attempt is not None and normalised_name(attempt.name) != "attempt":
        keys["attempt"] = attempt.name
    return keys


def _may_hold_transactions(column: DataColumn) -> bool:
    """Return whether nothing in a column's name or values rules out that it tells transactions apart."""
    if column.is_fractional or not column.distinct_count or is_attribute_name(column.name):
        return False
    return not name_suggests(column.name, "score", "measurement", "outcome") and "type" not in words(column.name)


def _numbers_run_within(table: FilePreview, attempt: DataColumn, names: Sequence[str]) -> bool:
    """Return whether the rows that agree in these columns have different attempts' numbers, from the first onwards.

    Nearly all will do, since the rows of a long file that were read may begin or end within a transaction.
    """
    number = pl.Series("attempt's number", attempt.numbers, nan_to_null=True)
    rows = table.rows.select(*dict.fromkeys(names), number).drop_nulls(number.name)
    numbers = pl.col(number.name)
    runs = (numbers.n_unique() == pl.len()) & (numbers.min() == number.min())
    groups = rows.group_by(*dict.fromkeys(names)).agg(runs=runs)
    return int(groups["runs"].sum()) > 0.99 * len(groups)


# ---- Attacks


def species_column(table: FilePreview) -> DataColumn | None:
    """Return the column that names the species of attacks, by its name or by several typical values, or None."""
    for column in table.columns.values():
        if not 0 < column.distinct_count <= _MOST_CODES or column.is_fractional or column.holds_yes_no:
            continue
        name_words = set(words(column.name)) - {"type", "kind", "class", "name", "probe", "presentation"}
        is_named = bool(name_words) and all(name_suggests(word, "species") for word in name_words)
        typical = column.distinct.str.extract(f"({_TYPICAL_SPECIES})").str.to_lowercase().drop_nulls()
        if is_named or typical.n_unique() > 1:
            return column
    return None


def _holds_only_attacks(table: FilePreview, results: Sequence[FilePreview]) -> bool:
    """Return whether every row gives a species of attack or, where none does, the file is named for attacks.

    A file so named that has the same columns as other `results` is one part of a table whose paths give the labels.
    """
    label = label_column(table)
    if label is not None and not label.labelled_as(ATTACK).all():
        return False
    if species := species_column(table):
        marks_genuine_rows = species.distinct.str.to_lowercase().is_in(list(NO_ATTACK_WORDS))
        return not (species.cells.has_nulls() or species.missing_marks or marks_genuine_rows.any())
    alike = [other for other in results if list(other.columns) == list(table.columns)]
    is_labelled_by_path = any(re.search("(?i)impost", other.path) for other in alike) and len(alike) > 2
    return name_suggests(table.name, "presentation_attack") and not is_labelled_by_path
