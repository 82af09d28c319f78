"""What each table holds, and which of its columns may hold ids, scores, labels and decisions.

A column's *role* is what it holds, such as "subject". `table.column_for(role)` gives the column that was put in
`table.assigned_columns` for the role, or else one with a usual name for it. A *label* says whether a trial is truly
mated, and a *decision* whether the system took it for a match. A *log of transactions* records how enrolments and
captures went. A *measurement* is a number recorded beside a score, such as a quality or a time. An *attribute* is a
demographic variable, or the age of something such as a template.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Literal, get_args

import numpy as np

from evenmatch.catalogue.metrics import METRICS
from evenmatch.draft.columns import MATCH, NON_MATCH, DataColumn, separation, share_found
from evenmatch.draft.files import FilePreview, is_made_up_name
from evenmatch.errors import InputError
from evenmatch.read.trials.model import MATED, NON_MATED
from evenmatch.vocabulary import (
    is_attribute_name,
    is_condition_name,
    is_demographic_name,
    is_person_id_name,
    is_score_name,
    is_survey_record,
    name_suggests,
    normalised_name,
    probe_likeness,
    time_unit,
    words,
)

TableContent = Literal["vectors", "comparisons", "candidates", "attempts", "transactions", "rates", "attacks", "other"]
"""What a file holds: embeddings, 1:1 trials, the candidate lists of 1:N searches, a log with a row to an attempt, any
other log of transactions, published error rates, nothing but attacks, or something else, such as people, samples or the
labels of trials."""

_MOST_ID_COLUMNS = 12
_MOST_CODES = 12  # Whole numbers with no more different values than this are codes, and not scores.
_LEAST_OVERLAP_OF_SIDES = 0.3  # Two columns are probes and references if more than this share of the ids is in both.
_LABEL_WORDS = "(?i)target|genuine|impost|mated|same|different"


# ---- What a table holds


def tables_by_content(
    previews: Sequence[FilePreview], known: Mapping[FilePreview, TableContent]
) -> dict[TableContent, list[FilePreview]]:
    """Return the files grouped by what they hold, judged from each file alone and then in the light of the others.

    `known` has the files whose content has been settled already.

    Raises:
        InputError: Every file is a table of published rates, for which no plan is needed.
    """
    by_content: dict[TableContent, list[FilePreview]] = {content: [] for content in get_args(TableContent)}
    for table in previews:
        by_content[known.get(table) or _content_of(table)].append(table)
    if by_content["rates"] and len(by_content["rates"]) == len(previews):
        raise InputError(
            f"{previews[0]}: this is a table of rates, which needs no plan. Give it to `evenmatch compare`."
        )

    for table in list(by_content["comparisons"]):
        if _describes_people_or_samples(table, by_content["comparisons"]):
            by_content["comparisons"].remove(table)
            by_content["other"].append(table)

    # If no file seems to hold trials, one may be a log whose scores have an unusual name.
    if len(by_content["other"]) == len(previews):
        for table in list(by_content["other"]):
            if score := _only_fractional_column(table):
                table.assigned_columns["score"] = score
                by_content["other"].remove(table)
                by_content["comparisons"].append(table)
    return by_content


def _content_of(table: FilePreview) -> TableContent:
    """Return what a file holds, going by that file alone. The surer signs are tried first."""
    if table.form == "vectors":
        return "vectors"
    has_named_scores = any(map(is_score_name, table.columns))
    is_nist_search_log = table.layout == "frte_1ton"  # A `layout` is a known file format of another tool.
    if is_nist_search_log or (table.column_for("search") and has_named_scores):
        return "candidates"
    if _assign_if_ranked_lists(table):
        return "candidates"
    if (has_named_scores and score_columns(table)) or _is_log_of_decisions(table):
        return "comparisons"
    if _is_log_of_transactions(table):
        return "transactions"
    if _holds_rates(table) and not has_two_sides(table):
        return "rates"
    if score_columns(table) or _holds_decided_trials(table):
        return "comparisons"
    return "transactions" if "outcome" in map(normalised_name, table.columns) else "other"


def _assign_if_ranked_lists(table: FilePreview) -> bool:
    """Return whether a table holds the ranked candidates of 1:N searches. If so, assign its search and reference.

    It does if searches recur, none has a rank twice, and there are at least twice as many references as ranks. Each
    search then lists only its best few references, which are not a fair sample of 1:1 trials.
    """
    ids = [column for column in id_columns(table) if not name_suggests(column.name, "measurement", "condition")]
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
    table.assigned_columns.update(search=search.name, reference=reference.name)
    return True


def _is_log_of_decisions(table: FilePreview) -> bool:
    """Return whether a table is a gate's log of 1:1 decisions: it has dates and a column of decisions.

    A table with stages, exceptions or start times, or with "enrol" in its name, is not.
    """
    decision = decision_column(table)
    if decision is None or "enrol" in table.name.casefold():
        return False
    if any(map(table.column_for, ("stage", "exception", "start"))):
        return False
    # A column `outcome` of "success" and "failure" is how evenmatch's own logs of transactions are written.
    values = set(map(normalised_name, decision.distinct))
    if normalised_name(decision.name) == "outcome" and values <= {"success", "failure"}:
        return False
    return table.has_dates


def _is_log_of_transactions(table: FilePreview) -> bool:
    """Return whether it has times, exceptions, or stages with outcomes, and is no list of samples or trials."""
    stage = table.column_for("stage")
    outcome = table.column_for("outcome")
    is_timed = duration_column(table) or (table.column_for("start") and table.column_for("end"))
    if not (is_timed or table.column_for("exception") or (stage and outcome)):
        return False
    has_samples = table.column_for("sample") or any(column.names_files for column in table.columns.values())
    lists_samples = has_samples and not (stage or outcome)  # The duration is then that of a recording.
    is_survey = sum(map(is_survey_record, table.columns)) > 1 and not (stage or table.column_for("exception"))
    return not (label_column(table) or lists_samples or is_survey or has_two_sides(table))


def _holds_rates(table: FilePreview) -> bool:
    """Return whether the names of error rates head its columns, or fill most of one column."""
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
    return decision.holds_yes_no or has_two_sides(table)


def has_two_sides(table: FilePreview) -> bool:
    """Return whether two of a table's columns share many ids, as those of probes and references do."""
    ids = [
        column
        for column in id_columns(table)
        if column.distinct_count > 3 and not name_suggests(column.name, "measurement")
    ]
    # Any two columns of small numbers would share their values.
    ids = [column for column in ids if not column.is_numeric or is_person_id_name(column.name)]
    return any(
        share_found(first.distinct, among=second.distinct) > _LEAST_OVERLAP_OF_SIDES
        for first, second in combinations(ids, 2)
    )


def _describes_people_or_samples(table: FilePreview, trial_tables: Sequence[FilePreview]) -> bool:
    """Return whether a table that seemed to hold scores really lists the people or samples of `trial_tables`.

    It must have a column of unique ids, and no labels or pairs of ids. It must also have demographics and no dates, or
    else list nearly all the recurring ids of a column in one of the other tables.
    """
    unique_ids = [column for column in id_columns(table) if column.is_unique and not column.is_row_number]
    others = [other for other in trial_tables if other is not table and list(other.columns) != list(table.columns)]
    if not others or label_column(table) or has_two_sides(table):
        return False
    if unique_ids and any(map(is_demographic_name, table.columns)) and not table.has_dates:
        return True
    row_ids = unique_ids[:1]
    if sum(map(is_survey_record, table.columns)) > 1:
        # A survey's own ids come before the study's, and a few people may have filled it in twice.
        row_ids = [column for column in id_columns(table) if column.distinct_count > 0.8 * len(table.rows)]
    for other in others:
        for column, ids in product(id_columns(other), row_ids):
            if not column.is_unique and share_found(column.distinct, among=ids.distinct) > 0.9:
                return True
    return False


def _only_fractional_column(table: FilePreview) -> str | None:
    """Return the name of a table's only column of fractions that could be scores, or None.

    The table must look like a log: it has dates, and some id recurs.
    """
    names = [
        name
        for name, column in table.columns.items()
        if column.is_fractional and not is_attribute_name(name) and not name_suggests(name, "measurement")
    ]
    if table.has_dates and len(names) == 1 and not all(column.is_unique for column in id_columns(table)):
        return names[0]
    return None


# ---- The roles of columns


def id_columns(table: FilePreview) -> list[DataColumn]:
    """Return the columns that may hold ids of people or samples, in the table's order.

    Of more than `_MOST_ID_COLUMNS`, those named as people's are kept first, and then those with the most values.
    """
    possible = [column for column in table.columns.values() if _may_hold_ids(column)]
    ranked = sorted(possible, key=lambda column: (not is_person_id_name(column.name), -column.distinct_count))
    return [column for column in possible if column in ranked[:_MOST_ID_COLUMNS]]


def _may_hold_ids(column: DataColumn) -> bool:
    """Return whether nothing in a column's name or values rules out that it holds ids."""
    if not column.cells.count() or column.is_fractional or is_score_name(column.name) or is_attribute_name(column.name):
        return False
    if column.has_blank_header and column.is_row_number:
        return False
    return column.is_named_as_people or (column.distinct_count > 1 and not column.holds_yes_no and column.dates is None)


def score_columns(table: FilePreview) -> list[DataColumn]:
    """Return the columns that may hold scores, likeliest first. A column of only 0 and 1 never does."""
    numeric = [column for column in table.columns.values() if column.is_numeric and not column.holds_yes_no]
    assigned = table.assigned_columns.get("score")
    named = [column for column in numeric if is_score_name(column.name) or column.name == assigned]
    unexplained = [column for column in numeric if column not in named and not has_another_meaning(column)]
    fractions = [column for column in unexplained if column.is_fractional]
    # Scores usually follow the ids, so of whole numbers the last column is the likeliest.
    integers = [column for column in reversed(unexplained) if _may_hold_whole_scores(column)]
    if named:
        return [*named, *fractions, *integers]
    if len(fractions) == len(table.columns):
        return fractions
    return _scores_without_a_name(table, fractions, integers)


def has_another_meaning(column: DataColumn) -> bool:
    """Return whether a column of numbers is shown by its name or its values to be something other than scores."""
    name = column.name
    if column.is_row_number or column.dates is not None or "id" in words(name):
        return True
    return is_attribute_name(name) or is_condition_name(name) or name_suggests(name, "measurement", "person", "sample")


def _may_hold_whole_scores(column: DataColumn) -> bool:
    """Return whether a column holds many different whole numbers, which do not simply rise from row to row."""
    if column.is_fractional or column.distinct_count <= _MOST_CODES:
        return False
    return not (np.diff(column.numbers) > 0).all()


def _scores_without_a_name(
    table: FilePreview, fractions: list[DataColumn], integers: list[DataColumn]
) -> list[DataColumn]:
    """Return those of the columns of `fractions` and `integers` that may be scores, where none is named as scores.

    The result is empty unless the rows look like trials. Whole numbers could be ids, so they are ruled out if the table
    has only two possible columns of ids. If it has labels, they must also separate mated from non-mated trials.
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
    if table.made_up_header:  # The file has no header.
        lists_trials = ids_recur or (len(ids) >= 2 and bool(fractions))
    else:
        lists_trials = (ids_recur and not table.column_for("subject")) or has_two_sides(table)
        if decision_column(table) and table.has_dates:  # It is a log of decisions.
            integers = []
    if not lists_trials:
        return []
    return fractions + integers if len(ids) > 2 else fractions


def label_column(table: FilePreview) -> DataColumn | None:
    """Return the column that says which trials are mated, or None.

    Among the columns of yes and no, the first choice has a usual name such as `label`. The second has words such as
    "genuine", and the third is in a file without a header.
    """
    decision_name = table.column_for("decision")
    flags = [column for name, column in table.columns.items() if column.holds_yes_no and name != decision_name]
    named = [column for column in flags if column.name == table.column_for("mated")]
    worded = [column for column in flags if column.distinct.str.contains(_LABEL_WORDS).any()]
    unnamed = [column for column in flags if is_made_up_name(column.name) and column.distinct_count > 1]
    if len(unnamed) > 1:
        # Flags that a threshold on the scores would give are decisions, so they come last.
        scores = [column for column in table.columns.values() if column.is_fractional]
        unnamed.sort(key=lambda column: any(threshold_from_decisions(column, score) is not None for score in scores))
    return next(iter(named + worded + unnamed), None)


def decision_column(table: FilePreview) -> DataColumn | None:
    """Return the column that says what the system decided, as flags or in words such as "granted" and "denied".

    A status such as OK or FAIL is none, if every failure has the same score: it says whether a comparison was made.
    """
    column = _column_of_verdicts(table)
    if column is None:
        return None
    failed = column.decided_as(NON_MATCH)
    if column.cells.filter(failed).str.contains("(?i)^fail(ed|ure)?$").all():
        for name, score in table.columns.items():
            if is_score_name(name) and score.is_numeric and score.cells.filter(failed).drop_nulls().n_unique() == 1:
                return None
    return column


def _column_of_verdicts(table: FilePreview) -> DataColumn | None:
    """Return the column whose name and words are those of a system's decisions."""
    names = [name for name in table.columns if is_score_name(name)]
    if usual_name := table.column_for("decision"):
        names.insert(0, usual_name)
    for name in names:
        if table.columns[name].holds_yes_no or normalised_name(name) == "decision":
            return table.columns[name]
    if verdict_name := table.column_for("verdict"):  # A vaguer name, such as `status` or `event`.
        verdict = table.columns[verdict_name]
        if not verdict.holds_yes_no and {MATCH, NON_MATCH} <= set(verdict.decisions.values()):
            return verdict
    return None


def duration_column(table: FilePreview) -> str | None:
    """Return the name of the column of durations: one with a usual name or, in a log, one that names its unit."""
    if usual_name := table.column_for("duration"):
        return usual_name
    if table.column_for("stage") or table.column_for("subject"):
        return next((name for name in table.columns if time_unit(name)), None)
    return None


def threshold_from_decisions(decisions: DataColumn, score: DataColumn) -> float | None:
    """Return a threshold on the scores that reproduces these decisions, or None if there is none.

    It is the score of the weakest match, rounded towards the non-matches to as few decimals as still exclude them.
    If six decimals do not exclude them, it is not rounded.
    """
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
                # The inner rounding removes floating-point error, so that 0.29 is not floored to 0.28.
                rounded_down: float = math.floor(round(lowest_match * 10**decimals, 6)) / 10**decimals
                if rounded_down > highest_non_match:
                    return sign * rounded_down
            return sign * float(lowest_match)
    return None
