"""The codes that say why a number is missing, why a group is withheld, and what kind of note a note is.

A row of a result has such a code beside its note in English. People read the note, and programs read only the code.

A group is *withheld* if it is kept out of the comparisons between groups. The *zero rule* replaces a rate of 0 by a
small value, so that a geometric mean can be taken. Figures are *suppressed* in a result that is made fit to publish.
The *strata* are the levels of a condition, such as the devices, over which rates are standardised.
"""

from typing import Literal

Reason = Literal[
    "no_trials",
    "missing_value",
    "too_few_subjects",
    "dominant_subject",
    "no_errors",
    "zero_rate",
    "zero_replaced",
    "no_counts",
    "no_common_strata",
    "too_few_groups",
    "not_measured",
    "suppressed",
    "no_level",
    "unscored",
    "refused",
    "baseline_refused",
    "other_threshold",
    "stand_in_largest",
    "gallery_too_large",
    "not_all_pairs",
    "no_subject_ids",
]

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
    "no_level": "some trials have no value of the condition",
    "unscored": "it would not pass if the comparisons that gave no score were counted as non-matches",
    "refused": "the system may owe it to the attempts that it refused",
    "baseline_refused": "the other system may owe its lower rate to the attempts that it left out",
    "other_threshold": "the transactions were run at another threshold than the plan's",
    "stand_in_largest": "what stands in for a rate of 0 would be the largest rate",
    "gallery_too_large": "the gallery is larger than the test can show",
    "not_all_pairs": "the test did not compare every probe with every reference exactly once",
    "no_subject_ids": "the trials name nobody",
}
"""Each reason in words, as a clause that can follow "because"."""

NoteCode = Literal[
    "no_mated_trials",
    "no_non_mated_trials",
    "few_subjects",
    "mostly_ungrouped",
    "mostly_set_aside",
    "hidden_thresholds",
    "repeated_trials",
    "nameless",
    "differential_treatment",
    "encoding",
    "other_threshold",
    "too_many_species",
    "comparisons_as_transactions",
    "lacking_trials",
]
"""The kinds of note that results.json marks in the column `code`, so that programs can recognise them."""

NoteKind = NoteCode | Literal["not_an_evaluation"]
"""Every kind of note that evenmatch recognises, whether or not results.json has a code for it."""

FAILURE_KINDS = ("fail", "inconclusive", "conformance", "alarm")
"""What `--fail-on` chooses among: two verdicts on a criterion, a "shall" of the standard, and a monitoring alarm."""
