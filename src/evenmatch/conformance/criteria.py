"""The verdicts on the plan's acceptance criteria.

A criterion is a limit that a buyer or a regulator sets on one measure of one metric, such as "no group's FNMR above
3%". It has no bearing on conformance with the standard. `limit_verdicts` holds each figure against the limit, and
`criterion_rules` judges any rules on how the figures are measured. This module gathers their rows, and sees to it that
nothing passes by refusing:

- A limit on FNMR must also hold on its *guard*, which counts the comparisons that gave no score as non-matches.
  Mated scores have no guard, so a limit on them cannot pass where there are such comparisons.
- A rate that adds up the failures of several *stages*, such as acquisition and comparison, cannot pass for a system
  whose inputs lack a stage that another system's cover. Nor can it pass if it was logged at another threshold.
- A log may *lack* trials that a rival faced. Its FRR and GFRR must then pass with those counted as failures too.

A row's `verdict` goes by the confidence interval, and its `point_verdict` by the estimate alone. `Evidence` is a result
together with its plan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.criterion_rules import rule_rows
from evenmatch.conformance.evidence import Breakdown, Evidence
from evenmatch.conformance.levels import ConditionLevel
from evenmatch.conformance.limit_verdicts import AppliedLimit, unable_to_pass, with_note_added
from evenmatch.conformance.planned import metric_concerns
from evenmatch.plan.analysis import Criterion
from evenmatch.plan.model import logs_verifications
from evenmatch.plan.systems import System
from evenmatch.result.base import grouped
from evenmatch.result.model import Results
from evenmatch.result.refusals import RATES_OVER_STAGES, stages_in_words
from evenmatch.result.values import Value
from evenmatch.result.verdicts import CriterionRow

_WIDENING_REASONS = (None, "zero_rate", "zero_replaced", "stand_in_largest", "no_errors")
"""The reasons of an inconclusive row which say no more than that its interval includes the limit."""


def criteria_rows(results: Results) -> Iterator[CriterionRow]:
    """Yield a verdict on everything that each criterion covers, whether or not it was measured."""
    if results.plan is None or not results.plan.criteria:
        return
    evidence = Evidence(results, results.plan)
    # Criteria may overlap, and then give two rows with the same key. The more severe one is kept.
    rows_by_key: dict[tuple[object, ...], CriterionRow] = {}
    for criterion in evidence.plan.criteria:
        systems = _systems_held_to(evidence, criterion)
        # A system that is not named gets no verdict. It still shows which stages and levels the others must cover.
        for system in systems_bound_by(evidence, criterion):
            limit = AppliedLimit(evidence, criterion, system, systems)
            for row in (*_limit_rows(limit), *rule_rows(evidence, criterion, system)):
                key = tuple(getattr(row, column) for column in row.key)
                if key not in rows_by_key or _severity(row) > _severity(rows_by_key[key]):
                    rows_by_key[key] = row
    yield from rows_by_key.values()


def _severity(row: CriterionRow) -> tuple[bool, bool]:
    """Return a sort key that is larger for a row that does not pass, and among equals for a "shall" than a "should"."""
    return row.verdict != "pass", row.level == "shall"


def systems_bound_by(evidence: Evidence, criterion: Criterion) -> list[str]:
    """Return the names of the systems that get a verdict on a criterion."""
    return list(dict.fromkeys(criterion.named_systems or _systems_held_to(evidence, criterion)))


def _systems_held_to(evidence: Evidence, criterion: Criterion) -> list[str]:
    """Return the names of the systems to which a criterion applies, unless it names its own.

    A limit on FMR applies to the 1:1 systems, for example. If no system is of the metric's kind, all the systems are
    returned, so that the criterion is reported as not measured and is not silently dropped.

    Nothing passes by withholding an input, such as a log. So a limit that applies to one 1:1 or 1:N system applies to
    every other of that kind, unless it applies to another system of the same vendor already.

    A limit against one system applies to every other, whatever its kind.
    """
    systems, metric = evidence.plan.systems, criterion.metric
    if criterion.versus_system is not None:
        return [name for name in systems if name != criterion.versus_system]
    concerned = [
        name
        for name, system in systems.items()
        if metric_concerns(system, metric) or (name, metric) in evidence.measured
    ]
    if not concerned:
        return list(systems)
    vendor_of = evidence.results.vendor_of
    vendors = {vendor_of(name) for name in concerned}
    kinds = {_kind_of(systems[name]) for name in concerned} - {None}
    return [
        name
        for name, system in systems.items()
        if name in concerned or (_kind_of(system) in kinds and vendor_of(name) not in vendors)
    ]


def _kind_of(system: System) -> str | None:
    """Return "1:1" or "1:N", or None for a system that only enrols people or captures samples."""
    if system.searches:
        return "1:N"
    return "1:1" if system.verifies or logs_verifications(system) else None


def _limit_rows(limit: AppliedLimit) -> list[CriterionRow]:
    """Return the verdicts on a limit, without any pass that the system could owe to refusing."""
    evidence, system, metric = limit.evidence, limit.system, limit.criterion.metric
    baseline = limit.criterion.versus_system
    rows = list(limit.rows())
    if (system, metric) not in evidence.measured:
        return rows
    lacks_trials = system in evidence.systems_with_note("lacking_trials")
    if metric == "fnmr":
        if baseline is None:  # A ratio to a baseline was held to its guard as it was judged.
            rows = _held_to_guard(limit, rows)
        if lacks_trials:
            note = "Some mated trials are lacking, and their conditions are not known, so it cannot pass."
            rows = [unable_to_pass(row, "refused", note) if row.by and row.verdict == "pass" else row for row in rows]
        if evidence.refusals.has_frr_beside_fnmr(system):
            rows = [with_note_added(row, _frr_note(evidence, row)) for row in rows]
    if metric in ("frr", "gfrr") and lacks_trials and evidence.refusals.logs_capture(system):
        rows = [_allowing_for_lacking_trials(evidence, row) for row in rows]
    if metric == "mated_score" and evidence.refusals.guard(system):
        note = "Some mated comparisons gave no score, and may have been the hardest, so it cannot pass."
        rows = [unable_to_pass(row, "refused", note) for row in rows]

    lacking = evidence.refusals.lacking_stages(system, limit.systems)
    if metric in RATES_OVER_STAGES and lacking and baseline is None:
        note = (
            f"Failures at {stages_in_words(lacking)} were measured for another system and not for this one, so it "
            "cannot pass."
        )
        rows = [unable_to_pass(row, "not_measured", note) for row in rows]
    rests_on_logged_outcomes = metric in RATES_OVER_STAGES or metric_entry(metric).of_whole_transactions
    if rests_on_logged_outcomes and {system, baseline}.intersection(evidence.systems_with_note("other_threshold")):
        note = "The attempts were decided at another threshold than the plan's, so it cannot pass."
        rows = [unable_to_pass(row, "other_threshold", note) for row in rows]
    return rows


def _allowing_for_lacking_trials(evidence: Evidence, row: CriterionRow) -> CriterionRow:
    """Return a verdict on a log's FRR or GFRR, which passes only if it would with the lacking trials as failures."""
    if row.verdict != "pass":
        return row
    lacking = evidence.overall_value(row.system, "comparison_failure")
    if row.variable and row.group:
        lacking = evidence.group_values(Breakdown(row.system, row.variable, "comparison_failure")).get(row.group)
    is_plain_rate = row.measure == "rate" and not row.by
    if is_plain_rate and lacking and (row.upper or 0) + (lacking.estimate or 0) <= row.limit:
        return row
    note = "Its log lacks attempts that another system faced. With those counted as failures it might not pass."
    return unable_to_pass(row, "refused", note)


def _held_to_guard(limit: AppliedLimit, rows: list[CriterionRow]) -> list[CriterionRow]:
    """Return the verdicts on FNMR, where each one passes only if the same figure of the guard does."""
    guard = limit.evidence.refusals.guard(limit.system)
    if guard is None:
        return rows
    on_guard = list(replace(limit, criterion=limit.criterion.model_copy(update={"metric": guard})).rows())
    same_figure = grouped(on_guard, lambda row: (row.by, row.by_level, row.variable, row.group, row.versus))
    same_variable = grouped(on_guard, lambda row: (row.by, row.by_level, row.variable))
    guarded = []
    for row in rows:
        # The two rates can have different groups as their baseline. Every figure of the variable must then pass.
        counterparts = same_figure.get((row.by, row.by_level, row.variable, row.group, row.versus))
        counterparts = counterparts or same_variable.get((row.by, row.by_level, row.variable)) or on_guard
        guarded.append(_guarded(row, counterparts))
    return guarded


def _guarded(row: CriterionRow, counterparts: Sequence[CriterionRow]) -> CriterionRow:
    """Return a verdict on FNMR, made inconclusive as far as it is better than the worst of the guard's verdicts."""
    guard = max(counterparts, key=lambda other: (other.point_verdict != "pass", other.verdict != "pass"))
    loses_pass = row.verdict == "pass" and guard.verdict != "pass"
    loses_point_pass = row.point_verdict == "pass" and guard.point_verdict != "pass"
    can_never_pass = row.verdict == "inconclusive" and row.estimate is not None and guard.verdict == "fail"
    if not (loses_pass or loses_point_pass or can_never_pass):
        return row

    columns: dict[str, object] = {}
    if row.verdict == "pass" or (row.verdict == "inconclusive" and row.reason in _WIDENING_REASONS):
        columns |= {"verdict": "inconclusive", "reason": "unscored"}
    if loses_point_pass:
        columns["point_verdict"] = "inconclusive"
    note = f"With the comparisons that gave no score counted as non-matches, {_figure_clause(guard)}."
    return with_note_added(row, note).model_copy(update=columns)


def _figure_clause(row: CriterionRow) -> str:
    """Give the figure of a row that does not pass, as in "it is 18.2% (15.9% to 20.7%), which does not pass"."""
    if row.estimate is None or row.lower is None or row.upper is None:
        return "it does not pass"
    show = _percent if MEASURES[row.measure].in_metric_units else "{:.3g}".format
    of_pair = f" for {row.group!r} against {row.versus!r}" if row.versus else ""
    return f"it is {show(row.estimate)} ({show(row.lower)} to {show(row.upper)}){of_pair}, which does not pass"


def _frr_note(evidence: Evidence, row: CriterionRow) -> str:
    """Give the FRR beside a verdict on FNMR: that of the row's group and level where there is one, or everyone's."""
    group = None if row.versus else row.group
    value: Value | None = None
    if row.by and row.by_level:
        at = ConditionLevel(row.by, row.by_level)
        value = evidence.level_figures.value(row.system, "frr", at, row.variable if group else None, group)
    elif row.variable and group:
        value = evidence.group_values(Breakdown(row.system, row.variable, "frr")).get(group)
    whose = "this group's" if group else "everyone's"
    where = " at this level" if row.by else ""
    if value is None or value.estimate is None:
        value, whose, where = evidence.overall_value(row.system, "frr"), "everyone's", ""
    assert value is not None
    return (
        f"FNMR leaves out attempts that reached no comparison: {whose} FRR{where} is {_percent(value.estimate or 0)}."
    )


def _percent(fraction: float) -> str:
    """Show a fraction as a percentage with three digits."""
    return f"{100 * fraction:.3g}%"
