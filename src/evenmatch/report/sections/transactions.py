"""The table that sets each system's rates of whole transactions beside those of single attempts, and the funnel.

An *attempt* is one presentation of a person, and a *transaction* is one visit, with all its attempts. A person can be
turned away at four *stages*: enrolment, acquisition, the liveness check and the comparison. A system's inputs *cover* a
stage if they can show that. The *funnel* counts each person at the first stage that lost them.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *block* is a piece of a document, such as a paragraph or a table. An empty block is not printed.
- `footnotes.cite` records notes for printing under a table, and returns their numbers for a cell.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import (
    Block,
    Cell,
    Fold,
    Mark,
    Notice,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import (
    NOT_MEASURED,
    Footnotes,
    first_then_folded,
    group_row,
    rate_with_interval,
    under_label,
)
from evenmatch.report.sentences.study import note_texts
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, capital, count, paragraph, percent
from evenmatch.result.base import grouped
from evenmatch.result.scenario import FunnelRow

_INTRODUCTION = (
    "An attempt is one presentation to the system. A transaction is one visit, in which a person may try again, and it "
    "succeeds if any attempt matches."
)
_RATE_INTRODUCTIONS = {
    "frr": "The false reject rate (FRR) is the share of genuine transactions that did not succeed, whatever the cause.",
    "gfrr": "The generalised rate (GFRR) also counts the people who could never enrol.",
    "far": "The false accept rate (FAR) is the share of impostors’ transactions that succeeded.",
}
_UNLIKE_STAGES = (
    "The systems’ inputs cover different stages. A rate counts no failure at a stage that was not measured, so FRR, "
    "GFRR and rejected attempts can be compared only between systems with the same stages."
)
_NOT_MEASURED = Mark(NOT_MEASURED, "quiet")
_MOST_SYSTEMS_ACROSS = 4
_STAGE_TITLES: dict[CoveredStage, str] = {
    "enrol": "Enrolment",
    "acquire": "Acquisition",
    "liveness": "Liveness check",
    "compare": "Comparison",
}
_RATES_BY_HEADING = {
    "Transactions": ("fter", "ftar", "frr", "gfrr", "far"),
    "Single attempts, of which each retry is one": ("bpcer", "fnmr", "false_reject", "fmr", "iapar"),
}
"""The rates of the overview, in the order in which a person meets them."""
_STEPS = ("opted_out", "not_enrolled", "not_acquired", "not_live", "not_matched", "unfinished", "served")
"""The steps of the funnel, by their columns in the result."""
_NOTE_CODES = ("comparisons_as_transactions", "other_threshold")
"""The codes of the notes that say how the rates of transactions were counted."""


def transactions_section(view: View) -> Section:
    """Return the section with everyone's rates of transactions and of attempts, and where people were lost."""
    blocks = [*_overview_blocks(view), *_funnel_blocks(view)]
    return Section("Transactions", blocks, clause="7.4.2", topics=[topic("stages")])


# The overview


def _overview_blocks(view: View) -> Iterator[Block]:
    """Yield the introduction, the notes and the table of everyone's rates, if any system has a rate of transactions."""
    metrics = {metric for _, metric in view.system_metrics if metric_entry(metric).of_whole_transactions}
    if not metrics:
        return
    yield Text(paragraph(_INTRODUCTION, *(text for metric, text in _RATE_INTRODUCTIONS.items() if metric in metrics)))
    for text in note_texts(view, [note for note in view.results.notes if note.code in _NOTE_CODES]):
        yield Notice(text, "note")

    systems = [system for system in view.systems if _has_overview_rate(view, system)]
    tables = []
    for start in range(0, len(systems), _MOST_SYSTEMS_ACROSS):
        tables.append([_overview_table(view, systems[start : start + _MOST_SYSTEMS_ACROSS], all_systems=systems)])
    yield from first_then_folded("Transactions and attempts of the other systems", tables)


def _is_measured(view: View, system: str, metric: str) -> bool:
    """Return whether the result has a system's rate for everyone."""
    overall = view.overall(SystemMetric(system, metric))
    return overall is not None and overall.estimate is not None


def _has_overview_rate(view: View, system: str) -> bool:
    """Return whether a system has any rate of the overview. A 1:N system without a log has none."""
    metrics = chain.from_iterable(_RATES_BY_HEADING.values())
    return any(_is_measured(view, system, metric) for metric in metrics)


def _stages_of(view: View, system: str) -> frozenset[CoveredStage]:
    """Return the stages that a system's inputs cover. Where the result lists none, that is the comparison alone."""
    stages: list[CoveredStage] = [row.stage for row in view.rows(view.results.stages, system)]
    return frozenset(stages or ["compare"])


def _overview_table(view: View, systems: Sequence[str], all_systems: Sequence[str]) -> Table:
    """Return the table with a column for each of `systems`, and a row for each rate that any of `all_systems` has."""
    footnotes = Footnotes()
    parts = []
    for heading, metrics in _RATES_BY_HEADING.items():
        rows: list[list[Cell]] = []
        for metric in metrics:
            if any(_is_measured(view, system, metric) for system in all_systems):
                entry = metric_entry(metric)
                cells = [_rate_cell(view, SystemMetric(system, metric), footnotes) for system in systems]
                rows.append([Stacked(entry.heading, entry.unit), *cells])
        parts.append((heading, rows))
    parts.append(("Stages at which the data can show a failure", _stage_rows(view, systems)))

    stages_differ = len({_stages_of(view, system) for system in all_systems}) > 1
    return Table(
        f"Everyone’s rates of transactions and of attempts, with counts and {view.confidence_label} intervals",
        ["Rate, and what it is of", *number_columns(*(view.system_label(system) or "Everyone" for system in systems))],
        banded(parts),
        notes=[_UNLIKE_STAGES, *footnotes.texts] if stages_differ else footnotes.texts,
        name="transactions",
        topics=[topic("stages")],
    )


def _rate_cell(view: View, system_metric: SystemMetric, footnotes: Footnotes) -> Cell:
    """Return everyone's rate with its interval, over its counts. A rate of whole transactions also cites its note."""
    rate = next((row for row in view.rates.get(system_metric, ()) if row.variable is None), None)
    if rate is None or rate.estimate is None:
        return _NOT_MEASURED
    citation = footnotes.cite(rate.note) if metric_entry(rate.metric).of_whole_transactions else ""
    return Stacked(
        rate_with_interval(rate),
        paragraph(f"{count(rate.errors)} of {count(rate.trials)}", citation),
    )


def _stage_rows(view: View, systems: Sequence[str]) -> list[list[Cell]]:
    """Return a row for each stage, which says whose inputs cover it. There are none if the result does not tell."""
    if not view.results.stages:
        return []
    rows = []
    for stage, title in _STAGE_TITLES.items():
        row: list[Cell] = [title]
        for system in systems:
            row.append("measured" if stage in _stages_of(view, system) else _NOT_MEASURED)
        rows.append(row)
    return rows


# The funnel


def _funnel_blocks(view: View) -> Iterator[Block]:
    """Yield the table of where each system lost people, and the folded one of each group."""
    rows = [row for row in view.results.funnel if row.took_part]
    if not rows:
        return
    caption = "From taking part to being matched: people, each counted at the first step that lost them"
    yield folded_if_long(_funnel_table(view, [row for row in rows if row.variable is None], caption, "funnel"))
    tables = []
    systems = list(dict.fromkeys(row.system for row in rows if row.variable))
    for start in range(0, len(systems), _MOST_SYSTEMS_ACROSS):
        some_systems = systems[start : start + _MOST_SYSTEMS_ACROSS]
        of_groups = [row for row in rows if row.variable and row.system in some_systems]
        tables.append(_funnel_table(view, of_groups, f"{caption}, by group", "funnel by group"))
    yield Fold("Where each group’s people were lost", tables)


def _unmeasured_steps(view: View, system: str) -> list[str]:
    """Return the steps of the funnel at which a system's inputs cannot show that anyone was lost."""
    is_measured = {
        "not_enrolled": _is_measured(view, system, "fter"),
        "not_acquired": _is_measured(view, system, "ftar"),
        "not_live": "liveness" in _stages_of(view, system),
        "not_matched": any(row.not_matched is not None for row in view.rows(view.results.funnel, system)),
    }
    return [step for step in is_measured if not is_measured[step]]


def _funnel_table(view: View, rows: Sequence[FunnelRow], caption: str, name: str) -> Table:
    """Return the table that counts the people lost at each step on the way to being matched.

    A step that was not measured says so, since its zeros would say that nobody was lost there. If it was measured for
    no system, it has no column.
    """
    by_system = grouped(rows, lambda row: row.system)
    unmeasured = {system: _unmeasured_steps(view, system) for system in by_system}
    steps = [step for step in _STEPS if any(step not in lacking for lacking in unmeasured.values())]
    parts = []
    for system, of_system in by_system.items():
        table_rows = []
        for variable, of_variable in grouped(of_system, lambda row: row.variable).items():
            variable_rows = []
            for row in of_variable:
                cells = [count(row.took_part)]
                for step in steps:
                    is_measured = step not in unmeasured[system]
                    cells.append(_people_cell(getattr(row, step), row.took_part) if is_measured else NOT_MEASURED)
                variable_rows.append(group_row(row.group, cells) if variable else ["", *cells])
            table_rows += under_label(variable or view.system_label(system) or EVERYONE, variable_rows)
        parts.append((view.system_label(system) if of_system[0].variable else "", table_rows))

    without_column = [_step_title(step).lower() for step in _STEPS if step not in steps]
    first_title = "System" if len(view.systems) > 1 else "People"
    if any(row.variable for row in rows):
        first_title = "Variable"
    return Table(
        caption,
        [first_title, "Group", *number_columns("Took part", *(_step_title(step) for step in steps))],
        banded(parts),
        notes=[f"Not measured, and so without a column: {', '.join(without_column)}."] if without_column else [],
        name=name,
    )


def _step_title(step: str) -> str:
    """Return the title of a column of the funnel, from its name in the result."""
    return "Record ends early" if step == "unfinished" else capital(step.replace("_", " "))


def _people_cell(people: int | None, took_part: int) -> str:
    """Return a number of people with their share of those who took part."""
    if not people:
        return count(people)
    return f"{people:,} ({percent(people / took_part)})"
