"""Notes on columns that might explain a gap between groups, and that nothing reads.

A *condition* is a circumstance of capture, such as the camera. Only a few are read without a key in the plan.
"""

from collections.abc import Collection, Iterator, Mapping

import polars as pl
from pydantic import BaseModel

from evenmatch.plan.model import Plan
from evenmatch.read.trials.date_column import unreadable_date_columns
from evenmatch.read.views import AnyTable
from evenmatch.vocabulary import name_suggests, normalised_name, without_side


def unread_column_notes(
    plan: Plan, table: AnyTable, subject_table: pl.DataFrame, conditions: Collection[str], has_dates: bool
) -> Iterator[str]:
    """Yield a note for each unread column that is named like a condition, and for any dates that were given up.

    `conditions` names those that are read wherever they are found, and `has_dates` says whether the table's are.
    """
    if not has_dates:
        for column in unreadable_date_columns(table, subject_table):
            if normalised_name(column) not in _names_in(plan, conditions):
                yield (
                    f"Too few cells of the column {column!r} are dates, so no gap was checked against it. To have it "
                    f'read as it is, add [conditions.date] with column = "{column}".'
                )
    for column in (*table.columns, *subject_table.columns):
        if not name_suggests(column, "condition") or name_suggests(column, "score", "measurement", "person", "sample"):
            continue
        name = normalised_name(without_side(column))
        if _names_in(plan, conditions).isdisjoint({name, normalised_name(column)}):
            yield (
                f"The column {column!r} looks like a condition of capture, and was not read. To check whether it "
                f'explains a gap, add [conditions.{name}] with column = "{column}".'
            )


def _names_in(plan: Plan, conditions: Collection[str]) -> set[str]:
    """Return every name that the plan mentions, and those of the conditions. A column so named has a use."""
    return {normalised_name(text) for text in (*_texts_in(plan), *conditions)}


def _texts_in(setting: object) -> Iterator[str]:
    """Yield the texts in some settings, at any depth, with the keys of their mappings."""
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, BaseModel):
        yield from _texts_in([getattr(setting, name) for name in setting.model_fields_set])
    elif isinstance(setting, Mapping):
        yield from _texts_in(list(setting.items()))
    elif isinstance(setting, list | tuple):
        for item in setting:
            yield from _texts_in(item)
