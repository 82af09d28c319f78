"""What a result has that may stop a build, for the options `--fail-on` and `--strict`.

A *criterion* is a limit that the plan sets on a system's performance, and is *binding* if its level is "shall". A
*requirement* is something that the standard asks of a study. A *monitoring alarm* says that error rates have changed
over time by more than chance explains. `FAILURE_KINDS` names the kinds of failure among which a user chooses. A
result that has the changes from an earlier one, as a diff does, can also fail on `worse`.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import FAILURE_KINDS, REASONS
from evenmatch.errors import InputError, printable, suggestion
from evenmatch.result.base import grouped
from evenmatch.result.model import Results
from evenmatch.result.verdicts import CriterionRow

_WORSE = "worse"


def failures_on(results: Results, kinds: Collection[str] | None = None) -> list[str]:
    """Return a line for each failure of these kinds. The default is all `FAILURE_KINDS`, and for a diff `worse`.

    What is wrong with the system comes before what is wrong with the paperwork, since a terminal shows only the first
    few lines.
    """
    usual_kinds = (_WORSE,) if results.provenance.kind == "diff" else FAILURE_KINDS
    choices = dict.fromkeys([*usual_kinds, _WORSE] if results.compared_results else usual_kinds)
    if kinds is None:
        kinds = usual_kinds
    if not kinds:
        raise InputError(f"Name what to fail on: any of {', '.join(choices)}.")
    for kind in kinds:
        if kind not in choices:
            raise InputError(f"{kind!r} is not one of {', '.join(choices)}. {suggestion(kind, choices)}")
    lines = [*_failed_limits(results, kinds), *_failed_rules(results, kinds)]
    if _WORSE in kinds:
        lines += [*_worse_verdicts(results), *_worse_rates(results)]
    if "alarm" in kinds:
        lines += _alarms(results)
    if "conformance" in kinds:
        lines += _requirements_not_met(results)
    return [printable(line) for line in lines]


def idle_warnings(results: Results, kinds: Collection[str]) -> list[str]:
    """Return a warning for each kind of failure that was asked for, and that this plan could never give."""
    warnings = []
    of_criteria = [kind for kind in kinds if kind in ("fail", "inconclusive")]
    if of_criteria and not any(row.level == "shall" for row in results.criteria):
        warnings.append(
            f"Nothing was tested for {' or '.join(of_criteria)}, so no system could be stopped by it. "
            'Add [[criteria]] to the plan, with the level "shall".'
        )
    if "alarm" in kinds and not results.changes:
        warnings.append("No alarm could be raised. That needs [monitor] in the plan, and periods after its baseline.")
    if _WORSE in kinds:
        warnings += _not_tested_for_worse(results)
    return warnings


def _not_tested_for_worse(results: Results) -> Iterator[str]:
    """Yield a warning for each way in which something could have got worse without being a failure."""
    if any(note.code == "order" for note in results.change_notes):
        yield "The new result is the earlier of the two. Check that they were given as OLD and then NEW."
    if all(row.p_adjusted is None for row in results.rate_changes):
        yield "No rate could be tested, so none could be shown to be worse."
    elif results.unmatched or any(row.reason in ("other_meaning", "other_stages") for row in results.rate_changes):
        yield "Some systems, rates or groups were not compared, and could be worse. The report names them."


def _whom(variable: str | None, *groups: str | None) -> str:
    """Name the people whom a figure is about."""
    named = " and ".join(repr(group) for group in groups if group)
    if variable is None:
        return "everyone"
    return f"{named} ({variable})" if named else f"the groups by {variable}"


def _worse_verdicts(results: Results) -> Iterator[str]:
    """Yield a line for each vendor's verdict that got worse, and for each such verdict on a binding criterion."""
    for vendor in results.vendor_changes:
        if vendor.change == _WORSE:
            yield f"The verdict on {vendor.vendor!r} went from {vendor.old} to {vendor.new}."
    for row in results.verdict_changes:
        if row.change == _WORSE and row.new_level == "shall":
            demand = f"the rule {row.rule}" if row.rule else f"the limit of {row.new_limit:g}"
            whom = _whom(row.variable, row.group, row.versus) + (f" at {row.by_level!r}" if row.by_level else "")
            moved = (
                f"from {row.old} to {row.new}" if row.old_level == "shall" else f"from no binding verdict to {row.new}"
            )
            yield f"{row.system!r} went {moved} under {demand} on {row.metric} {row.measure}, for {whom}."


def _worse_rates(results: Results) -> Iterator[str]:
    """Yield a line for each rate that is shown to be worse, with the clearest first."""
    worse = [row for row in results.rate_changes if row.change == _WORSE]
    for row in sorted(worse, key=lambda row: (row.variable is not None, -(row.lower or 0))):
        old, new = 100 * (row.old or 0), 100 * (row.new or 0)
        whom = _whom(row.variable, row.group)
        yield f"{row.system!r} is worse in {metric_entry(row.metric).short} for {whom}: {old:.3g}% became {new:.3g}%."


def _failed_limits(results: Results, verdicts: Collection[str]) -> list[str]:
    """Return a line for each binding limit under which a figure has one of these verdicts. Failed limits come first."""
    # A row with a `rule` judges how figures were measured, and not the limit.
    rows = [row for row in results.criteria if row.level == "shall" and not row.rule]
    rows_by_limit = grouped(rows, lambda row: (row.system, row.metric, row.measure, row.versus_system, row.limit))
    failed = []
    inconclusive = []
    for (system, metric, measure, versus_system, limit), limit_rows in rows_by_limit.items():
        counts = Counter(row.verdict for row in limit_rows)
        if not any(verdict in verdicts for verdict in counts):
            continue
        verdict_counts = ", ".join(
            f"{counts[verdict]:,} {verdict}" for verdict in ("fail", "inconclusive", "pass") if counts[verdict]
        )
        line = f"{system!r} does not pass the limit of {limit:g} on {metric} {measure}: {verdict_counts}."
        if versus_system is not None:
            line += f" {_against_baseline(limit_rows)}"
        if counts["fail"]:
            failed.append(line)
        else:
            inconclusive.append(line)
    return failed + inconclusive


def _against_baseline(rows: Sequence[CriterionRow]) -> str:
    """Say for whom a system is furthest from passing a limit against another system, and by how much."""
    unpassed = [row for row in rows if row.verdict != "pass"]
    failed = [row for row in unpassed if row.verdict == "fail"]
    # Refusals lower a group's ratio, so the group that they keep from passing need not have the highest.
    refused_groups = [row for row in unpassed if row.reason == "unscored" and row.group]
    row = max(failed or refused_groups or unpassed, key=lambda row: row.estimate or row.lower or 0)
    if row.reason == "not_measured":
        return row.note or f"It was not measured against {row.versus_system!r}."
    whom = "everyone"
    if row.variable:
        whom = f"{row.group!r} ({row.variable})" if row.group else f"the groups by {row.variable}"
    if refused_groups and not failed:
        whom = ", ".join(dict.fromkeys(f"{each.group!r} ({each.variable})" for each in refused_groups))
    if row.verdict == "inconclusive":
        why = REASONS[row.reason] if row.reason else "the interval includes the limit"
        return f"Against {row.versus_system!r} it is not settled for {whom}, because {why}."
    times = f"at least {row.lower:.3g}" if row.estimate is None else f"{row.estimate:.3g}"
    return f"Its {metric_entry(row.metric).short} is {times} times that of {row.versus_system!r} for {whom}."


def _failed_rules(results: Results, verdicts: Collection[str]) -> Iterator[str]:
    """Yield a line for each rule of a binding criterion, such as `one_threshold`, that has one of these verdicts."""
    for row in results.criteria:
        if row.level == "shall" and row.rule and row.verdict in verdicts:
            yield f"{row.system!r} does not pass the rule {row.rule} on {row.metric}. {row.note}"


def _alarms(results: Results) -> Iterator[str]:
    """Yield a line for each system and metric that raised a monitoring alarm."""
    alarms = [row for row in results.changes if row.alarm]
    for (system, metric), rows in grouped(alarms, lambda row: (row.system, row.metric)).items():
        first_period = min(row.period for row in rows)
        yield f"{system!r} raised a monitoring alarm on {metric}, first in {first_period}."


def _requirements_not_met(results: Results) -> Iterator[str]:
    """Yield a line for each "shall" of the standard that falls short."""
    for row in results.conformance:
        if row.level == "shall" and row.falls_short:
            standing = "unmet" if row.status == "unmet" else "a deviation"
            yield f"{row.id} is {standing}: {row.requirement}. {row.detail}"
