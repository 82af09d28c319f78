"""Restoring to a stored result what its file, results.json, does not hold.

Three things can be lacking:

- No file holds the sentences of a conformance row one by one, or marks the notice "this is not an evaluation" that
  opens a comparison of published figures. Both are recovered from the stored text.
- The earliest files have no *codes*, which are the columns that programs read in place of English notes: a row's
  `reason` (why a number is missing or a group is withheld) and `independent` (its interval treats trials as
  independent), and a note's `code`. These are worked out from the numbers and the plan.
- Files up to release 1.1 have no table `amendments`. It is worked out from their departures.

This is the only module that may recognise a text of ours, because a stored text can no longer change.

A *gap*, or differential, compares groups by some measure. The measure's `computed_from` says what it compares: two
groups ("pair"), all groups ("summary"), or a group and an overall value or benchmark ("reference"). A *withheld* group
is kept out of the differentials. A *public edition* is a result with names and small groups removed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.reasons import NoteCode, Reason
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import SUPPRESSED, grouped
from evenmatch.result.model import Provenance, Results
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.study import NoteRow, nameless_notice, treatment_notice
from evenmatch.result.values import ValueRow
from evenmatch.result.verdicts import AmendmentRow, ConformanceRow, CriterionRow, DetailSentence

_RowsByGroup = Mapping[str | None, ValueRow]
"""The rows of one system, variable and metric, by group. The key None is the row for all the groups together."""

# These are the texts as they were stored. They must stay as they are even if the product's wording changes.
_STORED_NOT_AN_EVALUATION = (
    "This compares figures that were measured elsewhere. It is not an evaluation that conforms to "
    "ISO/IEC 19795-10, and it cannot confirm that the systems faced the same trials."
)
_STORED_SOME_SUPPRESSED = "Some groups behind this total are suppressed."
_STORED_TREATMENT = "This system sets its threshold by demographic group, which is differential treatment (7.4.5)."
_STORED_THRESHOLD_SETTINGS = ("value", "target_fmr", "target_fpir", "within")

# The space between a full stop and a capital letter or a quoted name.
_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z'])")


def restore(results: Results) -> None:
    """Complete a result that has just been read from a file, in place."""
    # The release that added the codes also added the key `overlaps_checked`, so a file without that key has no codes.
    if "overlaps_checked" not in results.provenance.model_fields_set:
        add_codes(results)
    if "amendments" not in results.model_fields_set:
        results.amendments = list(_amendments_among_departures(results))
    results.conformance = [row.with_sentences(_stored_sentences(row)) for row in results.conformance]
    results.notes = [
        note.as_kind("not_an_evaluation") if note.text == _STORED_NOT_AN_EVALUATION else note for note in results.notes
    ]


def _amendments_among_departures(results: Results) -> Iterator[AmendmentRow]:
    """Yield the changes of criteria and thresholds that the departures of a result of release 1.1 or before show."""
    plan = results.plan
    if plan is None:
        return
    changed = {row.field: row for row in results.departures if row.source == "plan"}
    for system, settings in plan.systems.items():
        key = f"systems.{system}.threshold" if settings.threshold else "threshold"
        keys = [key, f"systems.{system}.threshold", *(f"{key}.{name}" for name in _STORED_THRESHOLD_SETTINGS)]
        if any(name in changed for name in keys) or any(name.startswith(f"{key}.by_group") for name in changed):
            yield AmendmentRow(system=system, field="threshold", change="threshold")

    # Criteria were compared by their position in the plan, under keys such as "criteria.2" and "criteria.2.limit".
    of_criteria = [name for name in changed if name.startswith("criteria.") and not name.endswith(".source")]
    for number, names in grouped(of_criteria, lambda name: int(name.split(".")[1])).items():
        key = f"criteria.{number}"
        if number > len(plan.criteria):
            yield AmendmentRow(system=None, field=key, change="removed")
            continue
        criterion = plan.criteria[number - 1]
        columns: dict[str, Any] = {"change": "added" if key in names else "criterion"}
        if names == [f"{key}.limit"]:
            columns = {"change": "limit", "old": changed[names[0]].planned}
        columns |= {"metric": criterion.metric, "measure": criterion.measure, "new": criterion.limit}
        for system in dict.fromkeys(row.system for row in results.criteria if row.metric == criterion.metric):
            yield AmendmentRow(system=system, field=key, **columns)


def _stored_sentences(row: ConformanceRow) -> list[DetailSentence]:
    """Return the sentences of a stored row's detail, each with those of the row's plan keys that it spells out."""
    sentences = []
    for text in _SENTENCE_BREAK.split(row.detail):
        named_keys = tuple(key for key in row.plan_keys if _spells_out(text, key))
        sentences.append(DetailSentence(text, named_keys))
    return sentences


def _spells_out(text: str, plan_key: str) -> bool:
    """Return whether a plan key stands in a text by itself, and not as part of a longer word or key."""
    return re.search(rf"(?:^|[\s,]){re.escape(plan_key)}(?:[\s,]|\. |\.*$)", text) is not None


def add_codes(results: Results) -> None:
    """Add the codes, in place, to a result that was written before they existed, as an evaluation would set them."""
    provenance = results.provenance
    coded_rows: dict[tuple[str, str | None, str], dict[str | None, ValueRow]] = defaultdict(dict)
    tables: list[list[Any]] = [results.rates, results.scores, results.durations]
    for table in tables:
        for position, row in enumerate(table):
            coded_row = row.model_copy(update=_codes_of_value(row, provenance, results.min_subjects))
            table[position] = coded_row
            coded_rows[row.system, row.variable, row.metric][row.group] = coded_row

    for position, gap in enumerate(results.differentials):
        groups = coded_rows[gap.system, gap.variable, gap.metric]
        independent = provenance.anonymous or any(getattr(row, "independent", False) for row in groups.values())
        codes = {"reason": _reason_for_gap(gap, groups), "independent": independent}
        results.differentials[position] = gap.model_copy(update=codes)

    for position, criterion in enumerate(results.criteria):
        groups = coded_rows[criterion.system, criterion.variable, criterion.metric]
        results.criteria[position] = criterion.model_copy(update={"reason": _reason_for_verdict(criterion, groups)})

    results.notes = list(_coded_notes(results))
    if any(row.reason == "suppressed" for row in results.rates):
        results.provenance = provenance.model_copy(update={"suppressed": True})


def _codes_of_value(row: ValueRow, provenance: Provenance, min_subjects: int) -> dict[str, Any]:
    """Return the codes for a row of rates, scores or durations, by column: `reason`, and for a rate `independent`."""
    codes: dict[str, Any] = {"reason": _reason_for_value(row, min_subjects)}
    if isinstance(row, RateRow):
        codes["independent"] = provenance.anonymous or _has_interval_from_published_counts(row, provenance)
        if provenance.public and _STORED_SOME_SUPPRESSED in (row.note or ""):
            codes["reason"] = "suppressed"
    return codes


def _has_interval_from_published_counts(row: RateRow, provenance: Provenance) -> bool:
    """Return whether a rate's interval was worked out from the bare counts in someone's published table."""
    if provenance.kind != "comparison" or row.lower is None:
        return False
    if row.subjects is None:
        return True
    # A rate that evenmatch measured has `trials_per_subject`, unless it is from a public edition, which omits it.
    return row.trials_per_subject is None and not provenance.public


def _reason_for_value(row: ValueRow, min_subjects: int) -> Reason | None:
    """Return why a rate, score or duration is withheld or lacks a number. Return None if neither is the case."""
    if row.trials == 0:
        return "no_trials"
    if row.group == MISSING:
        return "missing_value"
    if row.withheld and any(count is not None and count < min_subjects for count in (row.subjects, row.trials)):
        return "too_few_subjects"
    if isinstance(row, RateRow) and row.errors is None:
        return "no_counts"
    # Where one person is in every trial, nothing is known of how people vary, and the interval is as wide as can be.
    widest_interval = (0, 1) if isinstance(row, RateRow) else (None, None)
    if row.withheld or (row.lower, row.upper) == widest_interval:
        return "dominant_subject"
    return None


def _reason_for_gap(gap: DifferentialRow | CriterionRow, groups: _RowsByGroup) -> Reason | None:
    """Return why a differential lacks a number or rests on a replaced rate of 0, or None if it does neither."""
    measure = MEASURES[gap.measure]
    if measure.computed_from == "reference":
        # A group that has all the trials is compared with itself, so its ratio is exactly 1.
        if (gap.lower, gap.upper) == (1, 1):
            return "too_few_groups"
        if gap.estimate is None and gap.lower is not None:
            return "no_errors"
        return None

    rates = _rates_behind(gap, groups)
    is_zero = [rate.estimate == 0 for rate in rates]
    is_difference = measure.in_metric_units  # A difference has no trouble with a rate of 0.
    if any(is_zero) and not is_difference:
        if all(is_zero):
            return "no_errors"
        if measure.is_ratio:
            was_replaced = measure.computed_from == "summary" and gap.estimate is not None
            return "zero_replaced" if was_replaced else "zero_rate"
    if any(rate.errors is None for rate in rates):
        return "no_counts"
    return None


def _rates_behind(gap: DifferentialRow | CriterionRow, groups: _RowsByGroup) -> list[RateRow]:
    """Return the rates that a comparison of two groups, or a summary of all groups, was worked out from."""
    rates = [row for row in groups.values() if isinstance(row, RateRow)]
    computed_from = MEASURES[gap.measure].computed_from
    if computed_from == "pair":
        return [rate for rate in rates if rate.group in (gap.group, gap.versus)]
    if computed_from == "summary":
        return [rate for rate in rates if rate.group is not None and not rate.withheld]
    return []


def _reason_for_verdict(row: CriterionRow, groups: _RowsByGroup) -> Reason | None:
    """Return why the verdict on an acceptance criterion is inconclusive.

    Return None for a pass or a fail, and where the only cause is that the interval includes the limit.
    """
    if row.group == SUPPRESSED:
        return "suppressed"
    if row.verdict != "inconclusive":
        return None
    if row.group is not None:
        if row.group not in groups:
            return "no_trials"
        return groups[row.group].reason or _reason_for_gap(row, groups)
    if (row.estimate, row.lower, row.upper) == (None, None, None):
        return "not_measured" if row.variable is None else "too_few_groups"
    # A summary of all groups cannot pass while it leaves one of them out.
    for label, value_row in groups.items():
        if label != MISSING and value_row.reason:
            return value_row.reason
    return _reason_for_gap(row, groups)


def _coded_notes(results: Results) -> Iterator[NoteRow]:
    """Yield the notes with their codes, and then the notices that an early public edition did not store as notes."""
    provenance = results.provenance
    # A threshold has a `system_group` only if it is one of several that a system picks among by group.
    systems_with_group_thresholds = {row.system for row in results.thresholds if row.system_group is not None}
    for note in results.notes:
        code: NoteCode | None = None
        if note.level == "notice" and note.system in systems_with_group_thresholds:
            code = "differential_treatment"
        elif note.level == "notice" and note.system is None and provenance.anonymous:
            code = "nameless"
        yield note.model_copy(update={"code": code})

    if provenance.public:
        # Such an edition told of differential treatment only in the notes of its rates.
        for system in dict.fromkeys(row.system for row in results.rates if _STORED_TREATMENT in (row.note or "")):
            yield treatment_notice(system)
        if provenance.anonymous:
            yield nameless_notice()
