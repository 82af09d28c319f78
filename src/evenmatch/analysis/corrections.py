"""Disclosing the tester's corrections: how many there were and why, whom they touched, and what they changed.

*Before* is the same study without the corrections, and *after* is the one that the report is about. No row that is
made here names anybody. The *ledger* counts the input rows by what became of them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evenmatch.analysis.census import group_counts
from evenmatch.analysis.study import Study
from evenmatch.read.demographics.corrections import sample_owners
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import surveys
from evenmatch.read.people.corrections import Corrections, Fate
from evenmatch.read.people.population import Population
from evenmatch.read.people.reasons import without_ids
from evenmatch.result.base import Row, grouped
from evenmatch.result.corrections import (
    CorrectedFigureRow,
    CorrectedFindingRow,
    CorrectedPeopleRow,
    CorrectedVerdictRow,
    CorrectionRow,
)
from evenmatch.result.model import Results
from evenmatch.result.study import LedgerRow


def correction_rows(study: Study, corrections: Corrections) -> Iterator[CorrectionRow]:
    """Yield the number of corrections of each kind for each reason. The reasons are cleared of ids."""
    ids: set[str] = set()
    for _, survey in surveys(study.inputs):
        ids |= survey.ids_in_reasons
    cleared = {reason: without_ids(reason, ids) for reason in {row.reason for row in corrections.rows}}
    by_kind = grouped(corrections.rows, lambda row: (row.action, row.sample is not None, cleared[row.reason]))
    for (action, is_of_sample, reason), rows in sorted(by_kind.items(), key=lambda item: item[0]):
        yield CorrectionRow(
            action=action,
            scope="sample" if is_of_sample else "subject",
            reason=reason,
            corrections=len(rows),
            disagreed=sum(corrections.precedence_of.get(row) in study.population.overruled for row in rows),
        )


def people_rows(inputs: Inputs, corrections: Corrections, before: Population | None) -> Iterator[CorrectedPeopleRow]:
    """Yield how many people the corrections touched, in all and in each of the groups that they were in `before`."""
    owners = sample_owners(inputs)
    touched: dict[str, set[str]] = {"excluded": set(), "merged": set(), "with_samples": set()}
    for row in corrections.rows:
        column = {Fate.EXCLUDED_SUBJECT: "excluded", Fate.MERGED_ID: "merged"}.get(row.fate, "with_samples")
        touched[column] |= {row.subject} if row.subject else owners[row.sample or ""]
    totals = {column: len(ids) for column, ids in touched.items()}
    yield CorrectedPeopleRow(variable=None, group=None, subjects=None if before is None else len(before), **totals)
    if before is None:
        return
    per_person = {"subjects": np.ones(len(before), np.bool_)}
    for column, ids in touched.items():
        per_person[column] = before.ids.is_in(pl.Series(list(ids), dtype=pl.String).implode()).to_numpy()
    for variable, group, sums in group_counts(before, per_person):
        if variable is not None:
            yield CorrectedPeopleRow(variable=variable, group=group, **sums)


def ledger_with_changes(study: Study, ledger: list[LedgerRow]) -> list[LedgerRow]:
    """Return the ledger with the numbers of each table's rows that the corrections gave to another person."""
    changed: dict[tuple[str | None, str], Counter[Fate]] = {}
    for table, survey in surveys(study.inputs):
        # A table's key is one such as `samples` or `systems.a.identification.gallery`.
        systems = [name for name in study.plan.systems if table.key.startswith(f"systems.{name}.")]
        system = max(systems, key=len, default=None)
        name = table.key.rpartition(".")[2]
        if system is not None and name == "samples":
            name = "embeddings"
        if name != "subjects":  # The row of a merged id is set aside there.
            changed.setdefault((system, name), Counter()).update(survey.changed_rows)
    rows = []
    for (system, name), entries in grouped(ledger, lambda row: (row.system, row.table)).items():
        rows += entries
        for fate, count in changed.get((system, name), Counter()).items():
            if count:
                rows.append(LedgerRow(system=system, table=name, reason=fate.ledger_reason, rows=0, changed=count))
    return rows


def change_rows(before: Results, after: Results) -> Iterator[Row]:
    """Yield every rate and threshold before and after, and the verdicts and findings that differ."""
    for key, old, new in _side_by_side(_figures(before), _figures(after), CorrectedFigureRow):
        yield CorrectedFigureRow(**key, before=old, after=new)

    verdicts = [_by_key(results.criteria, CorrectedVerdictRow, "verdict") for results in (before, after)]
    for key, old, new in _side_by_side(verdicts[0], verdicts[1], CorrectedVerdictRow):
        if old != new:
            yield CorrectedVerdictRow(**key, before=old, after=new)

    standings = [_by_key(results.findings, CorrectedFindingRow, "standing") for results in (before, after)]
    for key, old, new in _side_by_side(standings[0], standings[1], CorrectedFindingRow):
        if old != new and {old, new} != {"lead", None}:
            yield CorrectedFindingRow(**key, before=old, after=new)


Values = dict[tuple[Any, ...], Any]
"""One column of a table, by the values of each row's key."""


def _figures(results: Results) -> Values:
    """Return a result's thresholds, and its rates for everyone and for each group, by `CorrectedFigureRow.key`."""
    figures: Values = {(row.system, None, None, "threshold", row.system_group): row.value for row in results.thresholds}
    for rate in results.rates:
        if rate.variable is None or rate.group is not None:
            figures[rate.system, rate.variable, rate.group, rate.metric, None] = rate.estimate
    return figures


def _by_key(rows: Sequence[Row], row_type: type[Row], column: str) -> Values:
    """Return one column of some rows, by the columns that are the key of `row_type`."""
    return {tuple(getattr(row, name) for name in row_type.key): getattr(row, column) for row in rows}


def _side_by_side(before: Values, after: Values, row_type: type[Row]) -> Iterator[tuple[dict[str, Any], Any, Any]]:
    """Yield each key that either side has, as columns of `row_type`, with its value on each side or None."""
    for key in before | after:
        yield dict(zip(row_type.key, key, strict=True)), before.get(key), after.get(key)
