"""Why a number is missing or a group is withheld. A code stands beside the English note, which no code reads."""

from typing import Literal

Reason = Literal[
    "no_trials", "missing_value", "too_few_subjects", "dominant_subject", "no_errors", "zero_rate", "zero_replaced",
    "no_counts", "no_common_strata", "too_few_groups", "not_measured", "suppressed",
]  # fmt: skip

REASONS: dict[Reason, str] = {
    "no_trials": "there are no trials of that kind",
    "missing_value": "these people have no value for the variable",
    "too_few_subjects": "there are too few people",
    "dominant_subject": "one person is in most of the trials",
    "no_errors": "there are no errors",
    "zero_rate": "a rate is 0",
    "zero_replaced": "a rate of 0 was replaced by the zero rule",
    "no_counts": "the table gives no counts",
    "no_common_strata": "no level has enough people of every group",
    "too_few_groups": "fewer than two groups can be compared",
    "not_measured": "the data do not give this metric",
    "suppressed": "the figures are suppressed",
}
"""Each as a clause that can follow "because"."""

NoteCode = Literal[
    "no_mated_trials", "no_non_mated_trials", "few_subjects", "mostly_ungrouped", "mostly_set_aside",
    "hidden_thresholds", "repeated_trials", "nameless", "differential_treatment", "encoding",
]  # fmt: skip
"""The notes of a study that other code must recognise."""
