"""What each table is for, and which of its columns may hold ids, scores, labels and decisions.

A label says whether a trial is truly mated. A decision says whether the system took it for a match.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, get_args

import numpy as np

from evenmatch.catalogue.metrics import METRICS
from evenmatch.draft.columns import BONA_FIDE, MATCH, NON_MATCH, DataColumn, separation, share_known
from evenmatch.draft.files import FilePreview, is_unnamed
from evenmatch.errors import InputError
from evenmatch.read.trials.model import MATED, NON_MATED
from evenmatch.vocabulary import (
    is_demographic,
    names_attribute,
    names_condition,
    names_people,
    names_scores,
    probe_likeness,
    squashed,
    suggests,
    time_unit,
    words,
)

Role = Literal["vectors", "comparisons", "candidates", "transactions", "rates", "attacks", "other"]
"""What a file holds: embeddings, 1:1 trials, the candidate lists of 1:N searches, a log of transactions, published
error rates, nothing but attacks, or something else, such as people, samples or a key."""

_MOST_ID_COLUMNS = 12
_MOST_CODES = 12  # Whole numbers with no more different values than this are codes, and not scores.
_LABEL_WORDS = "(?i)target|genuine|impost|mated|same|different"


# ---- The roles of tables


def tables_by_role(previews: Sequence[FilePreview]) -> dict[Role, list[FilePreview]]:
    """Return the files under their roles, which are judged from each file alone and then in the light of the others."""
    by_role: dict[Role, list[FilePreview]] = {role: [] for role in get_args(Role)}
    for table in previews:
        by_role[_role_of(table)].append(table)
    if by_role["rates"] and len(by_role["rates"]) == len(previews):
        raise InputError(
            f"{previews[0]}: this is a table of rates, which needs no plan. Give it to `evenmatch compare`."
        )

    for table in list(by_role["comparisons"]):
        if _describes_people_or_samples(table, by_role["comparisons"]):
            by_role["comparisons"].remove(table)
            by_role["other"].append(table)

    # Attacks alone would pass for a system that has only mated trials.
    attacks = [table for table in by_role["comparisons"] if _holds_only_attacks(table)]
    if len(attacks) < len(by_role["comparisons"]):
        by_role["attacks"] = attacks
        by_role["comparisons"] = [table for table in by_role["comparisons"] if table not in attacks]

    # If no file seems to hold trials, one may be a log whose scores have an unusual name.
    if len(by_role["other"]) == len(previews):
        for table in list(by_role["other"]):
            if score := _only_fractional_column(table):
                table.settled_columns["score"] = score
                by_role["other"].remove(table)
                by_role["comparisons"].append(table)
    return by_role


def _role_of(table: FilePreview) -> Role:
    """Return the role that a file has, going by that file alone. The surer signs are tried first."""
    if table.form == "vectors":
        return "vectors"
    has_named_scores = any(map(names_scores, table.columns))
    if table.layout == "frte_1ton" or (table.column_for("search") and has_named_scores):
        return "candidates"
    if _settle_ranked_lists(table):
        return "candidates"
    if (has_named_scores and score_columns(table)) or _is_log_of_decisions(table):
        return "comparisons"
    if _is_log_of_transactions(table):
        return "transactions"
    if _holds_rates(table) and not _has_two_sides(table):
        return "rates"
    if score_columns(table) or _holds_decided_trials(table):
        return "comparisons"
    return "transactions" if "outcome" in map(squashed, table.columns) else "other"


def _settle_ranked_lists(table: FilePreview) -> bool:
    """Return whether a table has only the first few ranks of each search, and if so settle its columns of ids.

    Such rows are no fair sample of 1:1 trials.
    """
    ids = [column for column in id_columns(table) if not suggests(column.name, "measurement", "condition")]
    rank = table.columns.get(table.column_for("rank") or "")
    if rank is None or not rank.is_numeric or len(ids) < 2:
        return False
    if not any(column.is_fractional for column in table.columns.values()):
        return False

    search = table.columns.get(table.column_for("search") or "")
    if search is None:
        search = max(ids, key=lambda column: probe_likeness(column.name))
    scores = score_columns(table)
    other_ids = [column for column in ids if column is not search and column not in scores]
    usual_name = table.column_for("reference")
    reference = max(other_ids, key=lambda column: (column.name == usual_name, column.distinct_count), default=None)

    repeats_a_rank = table.rows.select(search.name, rank.name).is_duplicated().any()
    if reference is None or repeats_a_rank or search.is_unique or reference.distinct_count < 2 * rank.distinct_count:
        return False
    table.settled_columns.update(search=search.name, reference=reference.name)
    return True


def _is_log_of_decisions(table: FilePreview) -> bool:
    """Return whether it is a gate's log: dated, with what was decided, and with nothing that a scenario test logs."""
    decision = decision_column(table)
    if decision is None or "enrol" in table.name.casefold():
        return False
    if any(map(table.column_for, ("stage", "exception", "start"))):
        return False
    # These are the very words of a plan's log of transactions.
    if squashed(decision.name) == "outcome" and set(map(squashed, decision.distinct)) <= {"success", "failure"}:
        return False
    return table.is_dated


def _is_log_of_transactions(table: FilePreview) -> bool:
    """Return whether it has times, exceptions, or stages with outcomes, and is no list of samples or trials."""
    stage = table.column_for("stage")
    outcome = table.column_for("outcome")
    is_timed = duration_column(table) or (table.column_for("start") and table.column_for("end"))
    if not (is_timed or table.column_for("exception") or (stage and outcome)):
        return False
    lists_samples = table.column_for("sample") and not (stage or outcome)
    return not (label_column(table) or lists_samples or _has_two_sides(table))


def _holds_rates(table: FilePreview) -> bool:
    """Return whether the names of error rates head its columns, or fill most of one."""
    metrics = {"tar", "tpr"}
    for entry in METRICS.values():
        metrics.update((entry.key, *entry.also_called))
    if any(metrics.intersection(words(name)) for name in table.columns):
        return True
    return any(cells.str.to_lowercase().is_in(metrics).sum() > len(table.rows) / 2 for cells in table.rows)


def _holds_decided_trials(table: FilePreview) -> bool:
    """Return whether its rows are trials with decisions, and not people with an outcome each."""
    decision = decision_column(table)
    if decision is None or table.column_for("subject"):
        return False
    return decision.labels is not None or _has_two_sides(table)


def _has_two_sides(table: FilePreview) -> bool:
    """Return whether two of its columns share many ids, as those of probes and references do."""
    ids = [
        column for column in id_columns(table) if column.distinct_count > 3 and not suggests(column.name, "measurement")
    ]
    # Any two columns of small numbers would share their values.
    ids = [column for column in ids if not column.is_numeric or names_people(column.name)]
    return any(share_known(first.distinct, second.distinct) > 0.3 for first, second in combinations(ids, 2))


def _describes_people_or_samples(table: FilePreview, trial_tables: Sequence[FilePreview]) -> bool:
    """Return whether it lists people or samples for the trials, and only happens to have a column called a score."""
    unique_ids = [column for column in id_columns(table) if column.is_unique and not column.is_counter]
    others = [other for other in trial_tables if other is not table and list(other.columns) != list(table.columns)]
    if not unique_ids or not others or label_column(table) or _has_two_sides(table):
        return False
    if any(map(is_demographic, table.columns)) and not table.is_dated:
        return True
    for other in others:
        for column in id_columns(other):
            if not column.is_unique and share_known(column.distinct, unique_ids[0].distinct) > 0.9:
                return True
    return False


def _holds_only_attacks(table: FilePreview) -> bool:
    """Return whether a file is named for attacks, and has a column that gives a kind of attack on every row."""
    if not suggests(table.name, "attack"):
        return False
    kinds = [column for name, column in table.columns.items() if suggests(name, "attack") and not column.is_fractional]
    return any(
        not column.cells.has_nulls() and not column.cells.is_in(BONA_FIDE).any() and column.labels is None
        for column in kinds
    )


def _only_fractional_column(table: FilePreview) -> str | None:
    """Return the one column of fractions that could be scores, in a dated table in which some id recurs."""
    names = [
        name
        for name, column in table.columns.items()
        if column.is_fractional and not names_attribute(name) and not suggests(name, "measurement")
    ]
    if table.is_dated and len(names) == 1 and not all(column.is_unique for column in id_columns(table)):
        return names[0]
    return None


# ---- The roles of columns


def id_columns(table: FilePreview) -> list[DataColumn]:
    """Return the columns that may name people or samples, in the table's order. Of very many, the likeliest."""
    possible = [column for column in table.columns.values() if _may_hold_ids(column)]
    ranked = sorted(possible, key=lambda column: (not names_people(column.name), -column.distinct_count))
    return [column for column in possible if column in ranked[:_MOST_ID_COLUMNS]]


def _may_hold_ids(column: DataColumn) -> bool:
    """Return whether nothing in a column's name or values rules out that it holds ids."""
    if not column.distinct_count or column.is_fractional or names_scores(column.name) or names_attribute(column.name):
        return False
    if column.has_blank_header and column.is_counter:
        return False
    return names_people(column.name) or (column.distinct_count > 1 and column.labels is None and column.dates is None)


def score_columns(table: FilePreview) -> list[DataColumn]:
    """Return the columns that may hold scores, likeliest first. A column of only 0 and 1 never does."""
    numeric = [column for column in table.columns.values() if column.is_numeric and column.labels is None]
    settled = table.settled_columns.get("score")
    named = [column for column in numeric if names_scores(column.name) or column.name == settled]
    unexplained = [column for column in numeric if column not in named and not _has_another_meaning(column)]
    fractions = [column for column in unexplained if column.is_fractional]
    # Scores usually follow the ids, so of whole numbers the last column is the likeliest.
    integers = [column for column in reversed(unexplained) if _may_hold_whole_scores(column)]
    if named:
        return [*named, *fractions, *integers]
    if len(fractions) == len(table.columns):
        return fractions
    return _scores_without_a_name(table, fractions, integers)


def _has_another_meaning(column: DataColumn) -> bool:
    """Return whether a column of numbers is shown by its name or its values to be something other than scores."""
    name = column.name
    if column.is_counter or column.dates is not None or "id" in words(name):
        return True
    return names_attribute(name) or names_condition(name) or suggests(name, "measurement", "person", "sample")


def _may_hold_whole_scores(column: DataColumn) -> bool:
    """Return whether a column holds many different whole numbers, which do not simply rise from row to row."""
    if column.is_fractional or column.distinct_count <= _MOST_CODES:
        return False
    return not (np.diff(column.numbers) > 0).all()


def _scores_without_a_name(
    table: FilePreview, fractions: list[DataColumn], integers: list[DataColumn]
) -> list[DataColumn]:
    """Return which of these columns may be scores, where no name says so. None may, unless the rows look like trials.

    Whole numbers may be ids as well, so they count only where two other columns are left for the ids.
    """
    ids = id_columns(table)
    label = label_column(table)
    if label is not None:
        if len(ids) == 2:  # Sorted ids can seem to tell the labels apart.
            return fractions
        mated = label.labelled_as(MATED)
        non_mated = label.labelled_as(NON_MATED)
        return fractions + [column for column in integers if separation(column.numbers, mated, non_mated)]

    # Ages in a list of people look the same as scores in a list of trials, but there each person comes once.
    ids_recur = len(ids) >= 2 and not any(column.is_unique for column in ids[:2])
    if table.made_up_header:
        lists_trials = ids_recur or (len(ids) >= 2 and bool(fractions))
    else:
        lists_trials = (ids_recur and not table.column_for("subject")) or _has_two_sides(table)
        if decision_column(table) and table.is_dated:
            integers = []
    if not lists_trials:
        return []
    return fractions + integers if len(ids) > 2 else fractions


def label_column(table: FilePreview) -> DataColumn | None:
    """Return the column that says which trials are mated, where its name, its words or the lack of a header show it."""
    decision_name = table.column_for("decision")
    flags = [column for name, column in table.columns.items() if column.labels is not None and name != decision_name]
    named = [column for column in flags if column.name == table.column_for("mated")]
    worded = [column for column in flags if column.distinct.str.contains(_LABEL_WORDS).any()]
    unnamed = [column for column in flags if is_unnamed(column.name) and column.distinct_count > 1]
    if len(unnamed) > 1:
        # Flags that a threshold on the scores would give are decisions, so they come last.
        scores = [column for column in table.columns.values() if column.is_fractional]
        unnamed.sort(key=lambda column: any(threshold_behind(column, score) is not None for score in scores))
    return next(iter(named + worded + unnamed), None)


def decision_column(table: FilePreview) -> DataColumn | None:
    """Return the column that says what the system decided, as flags or in words such as "granted" and "denied"."""
    names = [name for name in table.columns if names_scores(name)]
    if usual_name := table.column_for("decision"):
        names.insert(0, usual_name)
    for name in names:
        if table.columns[name].labels is not None or squashed(name) == "decision":
            return table.columns[name]
    if verdict_name := table.column_for("verdict"):
        verdict = table.columns[verdict_name]
        if verdict.labels is None and {MATCH, NON_MATCH} <= set(verdict.decisions.values()):
            return verdict
    return None


def duration_column(table: FilePreview) -> str | None:
    """Return the name of the column of durations: one with a usual name or, in a log, one that names its unit."""
    if usual_name := table.column_for("duration"):
        return usual_name
    if table.column_for("stage") or table.column_for("subject"):
        return next((name for name in table.columns if time_unit(name)), None)
    return None


def threshold_behind(decisions: DataColumn, score: DataColumn) -> float | None:
    """Return the roundest threshold on the scores that gives these decisions, if any does."""
    scored = ~np.isnan(score.numbers)
    matches = score.numbers[decisions.decided_as(MATCH) & scored]
    non_matches = score.numbers[decisions.decided_as(NON_MATCH) & scored]
    if not len(matches) or not len(non_matches):
        return None
    for sign in (1, -1):  # Similarities, and then distances.
        lowest_match = (sign * matches).min()
        highest_non_match = (sign * non_matches).max()
        if lowest_match >= highest_non_match:
            for decimals in range(7):
                rounded_down: float = math.floor(round(lowest_match * 10**decimals, 6)) / 10**decimals
                if rounded_down > highest_non_match:
                    return sign * rounded_down
            return sign * float(lowest_match)
    return None
