"""Sentences on where a study departs from its plan, and on how one version of a plan differs from another.

A `DepartureRow` is about one *plan key*, such as `variables.age.bins`. Its `planned` and `found` are the two values: a
text as it is, a number or a list in JSON, and a whole table in braces. A row of release 1.1 or before has only those,
and may get a plainer sentence. The rows are those of `view.raw`, which have the plan's own names.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.departures import data_departures
from evenmatch.conformance.evidence import Evidence
from evenmatch.findings.criteria import AcceptanceRule
from evenmatch.findings.metric_kinds import is_duration, is_rate
from evenmatch.plan.model import Plan
from evenmatch.report.labels.names import Labels
from evenmatch.report.sentences.criteria import limit_with_unit
from evenmatch.report.sentences.plan_words import field_words, in_words, key_words
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    listed,
    measure_name,
    paragraph,
    people,
    percent,
    quoted,
    stated,
    stated_percent,
    system_name,
    systems_named,
)
from evenmatch.result.verdicts import DepartureRow

AFTER_REGISTRATION = "after the plan was registered"

_FIELDS_IN_PERCENT = {"confidence", "power", "target_fmr", "target_fpir", "fmr", "fpir", "shares", "proportions"}
_LONGEST_QUOTATION = 30
"""The most words of a statement that a sentence quotes."""
_WORDS_OF_CONTEXT = 3
"""How many unchanged words are quoted on each side of those that changed. Shorter texts are quoted whole."""
_SHORT_TEXT = 8
"""A text of at most this many words is treated as a value, and a longer one as a statement."""
_MOST_GROUPS_NAMED = 12


def departure_sentence(row: DepartureRow, view: View, when: str = AFTER_REGISTRATION) -> str:
    """Say what a departure is, without its reason. `when` says when the plan changed, and may be empty."""
    parts = row.parts or parts_of_key(row.field, view.raw.plan)
    if row.source == "data":
        return _data_sentence(_with_figures(row, view), parts, view.labels)
    row = _with_criterion(row, parts, view.raw.plan)
    return _change_sentence(row, parts, view.labels, f" {when}" if when else "")


def reason_sentence(row: DepartureRow) -> str:
    """Give the tester's reason for a departure, or say that there is none."""
    if row.reason is None:
        return "No reason is given."
    return f"The tester’s reason: {_with_full_stop(' '.join(row.reason.split()))}"


def _with_full_stop(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def parts_of_key(key: str, plan: Plan | None) -> tuple[str, ...]:
    """Split a key at its dots, except those within the name of one of the plan's systems, variables or conditions."""
    table, _, rest = key.partition(".")
    names = [*plan.systems, *plan.variable_names, *plan.conditions] if plan else []
    for name in sorted(names, key=len, reverse=True):
        if f"{rest}.".startswith(f"{name}."):
            return (table, name, *rest.removeprefix(name).split(".")[1:])
    return tuple(key.split("."))


def _with_figures(row: DepartureRow, view: View) -> DepartureRow:
    """Return a row on the data with its groups and numbers. An old row's are worked out again, if they can be."""
    if row.parts or view.raw.plan is None:
        return row
    for again in data_departures(Evidence(view.raw, view.raw.plan)):
        if (again.field, again.planned, again.found) == (row.field, row.planned, row.found):
            return again
    return row


def _with_criterion(row: DepartureRow, parts: Sequence[str], plan: Plan | None) -> DepartureRow:
    """Return a row on a criterion with that criterion's metric and measure, which an old row has only in its plan."""
    if parts[0] != "criteria" or row.metric or plan is None or int(parts[1]) > len(plan.criteria):
        return row
    criterion = plan.criteria[int(parts[1]) - 1]
    return row.model_copy(update={"metric": criterion.metric, "measure": criterion.measure})


# Changes to the plan


def _change_sentence(row: DepartureRow, parts: Sequence[str], labels: Labels, when: str) -> str:
    """Say how the value of one key changed. `when` is empty or starts with a space."""
    subject = capital(_subject(row, parts, labels))
    show = _number_format(row, parts)
    old, new = _decoded(row.planned), _decoded(row.found)

    if old is None or new is None:
        value, numbers = (new, row.found_numbers) if old is None else (old, row.planned_numbers)
        verb = "added" if old is None else "removed"
        if numbers:
            return f"{subject} ({_level_words(row, show(numbers[0]))}) was {verb}{when}."
        if _is_table(value):
            return f"{subject} was {verb}{when}."
        if _is_statement(value):
            return f"{subject} was {verb}{when}: “{_shortened(value.split())}”"
        if old is None:
            return f"{subject} was set to {_value_words(parts, value, show)}{when}."
        return f"{subject} ({_value_words(parts, value, show)}) was removed{when}."

    if isinstance(old, str) and isinstance(new, str) and (_is_statement(old) or _is_statement(new)):
        was, now = _changed_words(old.split(), new.split())
        return f"{subject} was reworded{when}. Where it read “{was}”, it now reads “{now}”."
    verb = "changed"
    if _is_number(old) and _is_number(new) and parts[-1] != "seed":
        verb = "raised" if new > old else "lowered"
    return f"{subject} was {verb} from {_value_words(parts, old, show)} to {_value_words(parts, new, show)}{when}."


def _subject(row: DepartureRow, parts: Sequence[str], labels: Labels) -> str:
    """Name what changed. A criterion is named by what it limits."""
    if row.metric is None or row.measure is None:
        return key_words(parts, labels)
    name = metric_entry(row.metric).name
    limit = f"the limit on the {name}"
    if row.measure != "rate":
        limit = f"the limit on gaps in the {name} ({measure_name(row.measure)})"
    if row.names and parts[-1] != "system":
        limit += f" for {systems_named([labels.system(system) for system in row.names])}"
    return limit if parts[-1] == "limit" else field_words(parts[2:], limit)


def _number_format(row: DepartureRow, parts: Sequence[str]) -> Callable[[float], str]:
    """Return the function that shows a number of this key with its unit."""
    metric, measure = row.metric, row.measure
    if metric and measure and (len(parts) == 2 or parts[-1] == "limit"):
        return lambda limit: limit_with_unit(AcceptanceRule(metric, measure, limit))
    if parts[0] in ("benchmarks", "expected") or (parts[0], parts[-1]) == ("effect", "difference"):
        if is_rate(parts[1]):
            return stated_percent
        if is_duration(parts[1]):
            return lambda seconds: f"{stated(seconds)} s"
    is_by_metric = parts[0] in ("effect", "sample_size")  # There `fmr` is a metric's name, and not a limit.
    if not is_by_metric and not _FIELDS_IN_PERCENT.isdisjoint([*parts[-2:], measure]):
        return stated_percent
    return stated


def _level_words(row: DepartureRow, level: str) -> str:
    """Return the level of what was added or removed, and for a threshold that is set by a target, what it is of."""
    if row.measure in ("target_fmr", "target_fpir"):
        return f"a target {metric_entry(row.measure.removeprefix('target_')).short} of {level}"
    return level


def _decoded(text: str | None) -> Any:
    """Return the number, truth value or list that a row holds in JSON, and any other text as it is."""
    if text is None:
        return None
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, int | float | list) else text


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_table(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("{") and value.endswith("}")


def _is_statement(value: Any) -> bool:
    return isinstance(value, str) and not _is_table(value) and len(value.split()) > _SHORT_TEXT


def _value_words(parts: Sequence[str], value: Any, show: Callable[[float], str]) -> str:
    """Show a value: a number with its unit, and anything else in quotation marks."""
    if _is_number(value):
        return show(value)
    if value == []:
        return "none"
    if _is_table(value):
        return f"“{value[1:-1]}”"
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        tables = [{key: item for key, item in table.items() if item is not None} for table in value]
        return quoted([in_words("", table) for table in tables])
    return f"“{in_words(parts[-1], value).removesuffix('.')}”"


def _changed_words(old: Sequence[str], new: Sequence[str]) -> tuple[str, str]:
    """Return the stretch of two versions of a statement in which they differ, with a few words on each side."""
    shorter = min(len(old), len(new))
    same_at_start = 0
    while same_at_start < shorter and old[same_at_start] == new[same_at_start]:
        same_at_start += 1
    same_at_end = 0
    while same_at_start + same_at_end < shorter and old[-1 - same_at_end] == new[-1 - same_at_end]:
        same_at_end += 1

    dropped_at_start = max(0, same_at_start - _WORDS_OF_CONTEXT)
    dropped_at_end = max(0, same_at_end - _WORDS_OF_CONTEXT)
    stretches = []
    for words in (old, new):
        kept = list(words[dropped_at_start : len(words) - dropped_at_end])
        if dropped_at_start:
            kept.insert(0, "…")
        if dropped_at_end:
            kept.append("…")
        stretches.append(_shortened(kept).removesuffix("."))
    return stretches[0], stretches[1]


def _shortened(words: Sequence[str]) -> str:
    """Join the words of a quotation, and cut a long one short."""
    if len(words) > _LONGEST_QUOTATION:
        words = [*words[:_LONGEST_QUOTATION], "…"]
    return " ".join(words)


# Data that are not as planned


def _data_sentence(row: DepartureRow, parts: Sequence[str], labels: Labels) -> str:
    """Say what the plan called for, and what the data have."""
    if not row.names and not row.unplanned:
        return f"For {key_words(parts, labels)}, the plan called for {row.planned}; the data have {row.found}."
    if parts[-1] == "metrics":
        names = listed([f"the {metric_entry(metric).name}" for metric in row.names])
        return f"The plan called for {names}, for which the data have no trials."
    if parts[-1] in ("target_fmr", "target_fpir"):
        return _missed_target_sentence(row, parts[-1].removeprefix("target_"), labels)

    variable = labels.variable(parts[1])
    groups = [labels.group(parts[1], group) for group in row.names]
    if parts[-1] == "target_subjects":
        return _short_groups_sentence(row, variable, groups)
    sentences = []
    if groups:
        sentences.append(f"The plan called for {_groups_words(groups, variable)}; nobody there took part.")
    if row.unplanned:
        unplanned = [labels.group(parts[1], group) for group in row.unplanned]
        sentences.append(f"The data have {_groups_words(unplanned, variable)}, which the plan did not call for.")
    return paragraph(*sentences)


def _groups_words(groups: Sequence[str], variable: str) -> str:
    return f"the {'group' if len(groups) == 1 else 'groups'} {quoted(groups, _MOST_GROUPS_NAMED)} ({variable})"


def _short_groups_sentence(row: DepartureRow, variable: str, groups: Sequence[str]) -> str:
    """Say how many people the plan called for in each group that is too small, and how many took part."""
    sizes = list(zip(groups, map(int, row.planned_numbers), map(int, row.found_numbers), strict=True))
    if len(sizes) == 1:
        _, target, found = sizes[0]
        took_part = f"{found:,}" if found else "nobody"
        return f"The plan called for {people(target)} in {_groups_words(groups, variable)}; {took_part} took part."
    shortfalls = [f"{found:,} of {target:,} in “{group}”" for group, target, found in sizes]
    return (
        f"Fewer people took part than the plan called for in {len(sizes):,} groups ({variable}): "
        f"{listed(shortfalls, _MOST_GROUPS_NAMED)}."
    )


def _missed_target_sentence(row: DepartureRow, metric: str, labels: Labels) -> str:
    """Say what rate a threshold was to give, and what each system's gives."""
    rates = [
        f"{percent(rate) if rate else '0%'} for {system_name(labels.system(system))}"
        for system, rate in zip(row.names, row.found_numbers, strict=True)
    ]
    target = stated_percent(row.planned_numbers[0])
    return f"The plan called for a {metric_entry(metric).name} of {target}; the threshold gives {listed(rates)}."
