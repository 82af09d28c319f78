"""The table `notes` of a public edition, which is the copy of a result that is fit to publish.

No note of the full result is copied, since it may name systems, files and suppressed groups. A `Disclosure` says which
groups may be shown. The *ledger* counts input rows by whether they were used.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from evenmatch.catalogue.reasons import NoteCode
from evenmatch.plan.labels import MISSING
from evenmatch.result.findings import FindingRow
from evenmatch.result.model import Results
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.result.public.rows import key_of
from evenmatch.result.study import (
    REASONS_THAT_LOSE_NO_DATA,
    NoteRow,
    lacking_trials_notice,
    nameless_notice,
    treatment_notice,
)

_UNPROVEN_NOTICE = (
    "These results do not record who is in each group, so a variable that might nearly coincide with another is left "
    "out. A new evaluation records it."
)
_LEFT_OUT_NOTICE = (
    "Some people, whose groups are too small to publish, are left out of every figure. The thresholds, and every pass "
    "or failure, are those of the full evaluation, which counts them."
)
_FURTHER_GAPS_NOTICE = "The full report establishes gaps that this edition cannot show."
_MISREADING_WARNINGS: dict[NoteCode, str] = {
    "no_mated_trials": "There are no mated trials, so the data may have been misread.",
    "no_non_mated_trials": "There are no non-mated trials, so the data may have been misread.",
    "few_subjects": "The trials have only a handful of people, so the data may have been misread.",
    "mostly_ungrouped": "Most people have no group in some variable, so its findings may not hold for them.",
    "mostly_set_aside": "Most rows were set aside, so the data may have been misread.",
    "hidden_thresholds": "The scores and decisions show more than one threshold, which the plan does not declare.",
    "other_threshold": "The transactions were run at another threshold than the plan's.",
    "repeated_trials": "Some trials seem to be given more than once, which can make the intervals too narrow.",
}
"""The public wording of each sign that a study's data were misread."""

_HANDFUL_OF_PEOPLE = 20
"""A study gets the warning `few_subjects` if it has fewer people than both this and `Disclosure.min_people`."""


def public_notes(results: Results, disclosure: Disclosure) -> Iterator[NoteRow]:
    """Yield the warnings that the data may have been misread, and then the notices for the first page."""
    yield from _warnings_from_private_rows(results, disclosure)
    for note in results.notes:
        if note.code is not None and note.code in _MISREADING_WARNINGS:
            yield NoteRow(system=note.system, level=note.level, code=note.code, text=_MISREADING_WARNINGS[note.code])
        if note.code == "lacking_trials" and note.system is not None:
            yield _lacking_trials_notice(results, disclosure, note.system)

    # These two notices follow from the tables, whatever became of the notes.
    # A threshold has a `system_group` only if it is one of several that a system picks among by group.
    for system in dict.fromkeys(row.system for row in results.thresholds if row.system_group is not None):
        yield treatment_notice(system)
    if results.provenance.anonymous:
        yield nameless_notice()
    if disclosure.unproven:
        yield NoteRow(system=None, level="notice", text=_UNPROVEN_NOTICE)


def left_out_notices(full: Results, published: Sequence[FindingRow]) -> Iterator[NoteRow]:
    """Yield a notice if an edition leaves some people out, which says neither how many nor whom.

    A gap that is not among the `published` findings must not then be taken for one that was not found.
    """
    if full.public_figures is None:
        return
    text = _LEFT_OUT_NOTICE
    shown = {key_of(row) for row in published}
    if any(row.standing == "established" and key_of(row) not in shown for row in full.findings):
        text += f" {_FURTHER_GAPS_NOTICE}"
    yield NoteRow(system=None, level="notice", text=text)


def _lacking_trials_notice(results: Results, disclosure: Disclosure, system: str) -> NoteRow:
    """Return the notice that a system lacks trials, with only such counts of failed comparisons as may be shown."""
    total = None
    by_group = {}
    for row in results.rates:
        is_of_failures = (row.system, row.metric) == (system, "comparison_failure")
        if not is_of_failures or not disclosure.shows(row.system, row.metric, row.variable, row.group):
            continue
        if row.variable is None or row.group is None:
            total = row.errors
        else:
            by_group[row.variable, row.group] = row.errors or 0
    # If most of the failures are in groups that are hidden, naming the others would point at the wrong people.
    shown: Counter[str] = Counter()
    for (variable, _), count in by_group.items():
        shown[variable] += count
    telling = {place: count for place, count in by_group.items() if 2 * shown[place[0]] > (total or 0)}
    return lacking_trials_notice(system, total, telling)


def _warnings_from_private_rows(results: Results, disclosure: Disclosure) -> Iterator[NoteRow]:
    """Yield the warnings of misread data that a report normally derives from rows which the public edition omits.

    There are three signs: most rows of an input were set aside, only a handful of people took part, or most people have
    no value for a variable and the row that shows it is suppressed.
    """
    rows_kept_less_rows_lost: Counter[tuple[str | None, str]] = Counter()
    for entry in results.ledger:
        rows_kept_less_rows_lost[entry.system, entry.table] += (
            entry.rows if entry.reason in REASONS_THAT_LOSE_NO_DATA else -entry.rows
        )
    for (system, _), surplus in rows_kept_less_rows_lost.items():
        if surplus < 0:
            yield _misreading_warning("mostly_set_aside", system)

    overall_people = {(row.system, row.metric): row.subjects or 0 for row in results.rates if row.variable is None}
    most_people = max(overall_people.values(), default=0)
    if not results.provenance.anonymous and 0 < most_people < min(disclosure.min_people, _HANDFUL_OF_PEOPLE):
        yield _misreading_warning("few_subjects")

    for row in results.rates:
        if row.group == MISSING:
            # Without an overall row, the infinite default means that no majority is found.
            is_majority = 2 * (row.subjects or 0) > overall_people.get((row.system, row.metric), math.inf)
            if is_majority and not disclosure.shows(row.system, row.metric, row.variable, row.group):
                yield _misreading_warning("mostly_ungrouped")


def _misreading_warning(code: NoteCode, system: str | None = None) -> NoteRow:
    """Return the public warning for one sign of misread data."""
    return NoteRow(system=system, code=code, text=_MISREADING_WARNINGS[code])
