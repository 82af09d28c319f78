"""Codes for results that were stored before rows had any. They follow from the numbers and the plan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.reasons import NoteCode, Reason
from evenmatch.plan.analysis import Analysis
from evenmatch.result.labels import MISSING, SUPPRESSED, TREATMENT
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow
from evenmatch.result.study import NAMELESS, NoteRow
from evenmatch.result.verdicts import CriterionRow

if TYPE_CHECKING:
    from evenmatch.result.results import Results

_Value = RateRow | ScoreRow | DurationRow
_Groups = Mapping[str | None, _Value]
# A stored public edition has this fact, and differential treatment, only as a fixed sentence in a note.
_SOME_SUPPRESSED = "Some groups behind this total are suppressed."


def add_codes(results: "Results") -> None:
    provenance = results.provenance
    least = (results.plan.analysis if results.plan else Analysis()).min_subjects
    values: dict[tuple[str, str | None, str], dict[str | None, _Value]] = defaultdict(dict)
    tables: list[list[Any]] = [results.rates, results.scores, results.durations]
    for table in tables:
        for at, row in enumerate(table):
            codes: dict[str, Any] = {"reason": _of_value(row, least)}
            if isinstance(row, RateRow):
                # Only a published table's counts come without the trials of a typical subject.
                tabled = not provenance.public and row.trials_per_subject is None
                counted = provenance.kind == "comparison" and row.lower is not None and (tabled or row.subjects is None)
                codes["independent"] = provenance.anonymous or counted
                if provenance.public and _SOME_SUPPRESSED in (row.note or ""):
                    codes["reason"] = "suppressed"
            table[at] = values[row.system, row.variable, row.metric][row.group] = row.model_copy(update=codes)
    for at, gap in enumerate(results.differentials):
        groups = values[gap.system, gap.variable, gap.metric]
        independent = provenance.anonymous or any(getattr(row, "independent", False) for row in groups.values())
        results.differentials[at] = gap.model_copy(update={"reason": _of_gap(gap, groups), "independent": independent})
    results.criteria = [
        row.model_copy(update={"reason": _of_criterion(row, values[row.system, row.variable, row.metric])})
        for row in results.criteria
    ]
    results.notes = list(_notes(results))
    if any(row.reason == "suppressed" for row in results.rates):
        results.provenance = provenance.model_copy(update={"suppressed": True})


def _of_value(row: _Value, least: int) -> Reason | None:
    if row.trials == 0:
        return "no_trials"
    if row.group == MISSING:
        return "missing_value"
    if row.withheld and any(count is not None and count < least for count in (row.subjects, row.trials)):
        return "too_few_subjects"
    if isinstance(row, RateRow) and row.errors is None:
        return "no_counts"
    unbounded = (row.lower, row.upper) == ((0, 1) if isinstance(row, RateRow) else (None, None))
    return "dominant_subject" if row.withheld or unbounded else None


def _of_gap(gap: DifferentialRow | CriterionRow, groups: _Groups) -> Reason | None:
    measure = MEASURES[gap.measure]
    rates = {label: row for label, row in groups.items() if isinstance(row, RateRow)}
    behind = {
        "pair": [row for label, row in rates.items() if label in (gap.group, gap.versus)],
        "summary": [row for label, row in rates.items() if label is not None and not row.withheld],
    }.get(measure.arity, [])
    zeros = [row.estimate == 0 for row in behind]
    if measure.arity == "reference" and (gap.lower, gap.upper) == (1, 1):
        return "too_few_groups"
    if measure.arity == "reference" and gap.estimate is None and gap.lower is not None:
        return "no_errors"
    if any(zeros) and not measure.in_metric_units:
        if all(zeros):
            return "no_errors"
        if measure.parity == 1:
            return "zero_replaced" if measure.arity == "summary" and gap.estimate is not None else "zero_rate"
    return "no_counts" if any(row.errors is None for row in behind) else None


def _of_criterion(row: CriterionRow, groups: _Groups) -> Reason | None:
    if row.group == SUPPRESSED:
        return "suppressed"
    if row.verdict != "inconclusive":
        return None
    if row.group is not None:
        return groups[row.group].reason or _of_gap(row, groups) if row.group in groups else "no_trials"
    if (row.estimate, row.lower, row.upper) == (None, None, None):
        return "not_measured" if row.variable is None else "too_few_groups"
    left_out = (value.reason for label, value in groups.items() if label != MISSING and value.reason)
    return next(left_out, None) or _of_gap(row, groups)


def _notes(results: "Results") -> Iterator[NoteRow]:
    varying = {row.system for row in results.thresholds if row.system_group is not None}
    for note in results.notes:
        code: NoteCode | None = None
        if note.level == "notice" and note.system in varying:
            code = "differential_treatment"
        elif note.level == "notice" and note.system is None and results.provenance.anonymous:
            code = "nameless"
        yield note.model_copy(update={"code": code})
    if results.provenance.public:
        for system in dict.fromkeys(row.system for row in results.rates if TREATMENT in (row.note or "")):
            yield NoteRow(system=system, level="notice", code="differential_treatment", text=TREATMENT)
        if results.provenance.anonymous:
            yield NoteRow(system=None, level="notice", code="nameless", text=NAMELESS)
