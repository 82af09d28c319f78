"""What `inspect` finds: the people, samples and pairs behind the errors, with their ids.

Ids are personal data, so none of this is part of results.json.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl


class ErrorKind(NamedTuple):
    """One kind of error, and the columns that count it."""

    errors: str
    trials: str | None
    """None for errors that are made in other people's trials."""
    words: str


ERROR_KINDS = {
    "fnmr": ErrorKind("false_non_matches", "mated_trials", "false non-matches"),
    "fmr": ErrorKind("false_matches", "non_mated_trials", "false matches"),
    "fnir": ErrorKind("false_negatives", "mated_searches", "false negatives"),
    "fpir": ErrorKind("false_positives", "non_mated_searches", "false positives"),
    "misidentification": ErrorKind("misidentifications", "mated_searches", "misidentifications"),
    "returned": ErrorKind("wrongly_returned", None, "times wrongly returned"),
    "frr": ErrorKind("false_rejects", "genuine_transactions", "false rejects"),
    "far": ErrorKind("false_accepts", "impostor_transactions", "false accepts"),
    "fter": ErrorKind("failures_to_enrol", "enrolments", "failures to enrol"),
    "ftar": ErrorKind("failures_to_acquire", "acquisitions", "failures to acquire"),
    "bpcer": ErrorKind("liveness_rejects", "liveness_checks", "false alarms of liveness"),
    "iapar": ErrorKind("attacks_accepted", "attacks", "attacks accepted"),
}
"""Every kind of error, by the metric that it belongs to if there is one."""


class GroupColumns(NamedTuple):
    """The names of the columns that hold the groups of one variable."""

    subject: str
    other: str
    """In `pairs`, the column for the second person."""


RecordedIds = Mapping[tuple[str, str | None], Sequence[str]]
"""The subject ids under which the inputs have what corrections gave to a person. The key is that person with a
reassigned sample, or with None for the ids that were merged into theirs."""


class InspectedCases(NamedTuple):
    """The three tables of an inspection, and what it takes to explain them."""

    title: str | None
    people: pl.DataFrame
    samples: pl.DataFrame
    pairs: pl.DataFrame
    variables: Mapping[str, GroupColumns]
    """The columns of each variable, by its name. Intersections are not among them."""
    notes: Mapping[str, Sequence[str]]
    """For every system, in the plan's order, sentences without ids on what is missing and why."""
    recorded_ids: RecordedIds | None = None
