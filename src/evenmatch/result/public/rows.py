"""Copying a row into the public edition, the publishable copy of a result, and deciding whether it may be.

A `Disclosure` says which groups may be shown. A *differential*, or *gap*, compares groups. A variable's *pool* is the
trials of all its groups together, and its row has a variable and no group.
"""

from typing import Any, TypeVar

from evenmatch.result.base import Row
from evenmatch.result.corrections import CorrectedVerdictRow
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.verdicts import CriterionRow

AnyRow = TypeVar("AnyRow", bound=Row)

VALUE_COLUMNS = ("system", "metric", "variable", "group", "estimate", "lower", "upper", "reason")
GAP_COLUMNS = (*VALUE_COLUMNS, "measure", "versus", "more_subjects")


def copy_row(row: AnyRow, columns: tuple[str, ...], **replacements: Any) -> AnyRow:
    """Return a new row with only these columns of the old one, and with the given values for some columns."""
    copied = {column: getattr(row, column) for column in columns}
    return type(row)(**(copied | replacements))


def key_of(row: Row) -> tuple[Any, ...]:
    """Return the values that tell a row from the others of its table."""
    return tuple(getattr(row, column) for column in row.key)


def shows_gap(disclosure: Disclosure, row: DifferentialRow | CriterionRow | CorrectedVerdictRow) -> bool:
    """Return whether every value behind a differential or a verdict may be shown."""
    is_summary = row.variable is not None and row.group is None
    if is_summary:
        if row.variable in disclosure.omitted_variables or row.metric in disclosure.rare_exceptions:
            return False
        return not disclosure.suppresses_compared_group(row.system, row.metric, row.variable)

    groups = [row.group]
    if row.measure == "ratio_to_overall":
        groups.append(None)  # None is the pool, which a group's ratio to it would give away.
    elif row.versus:
        groups.append(row.versus)
    # Together with this system's rate, a ratio to another system would give away that one's.
    other_system = None if isinstance(row, DifferentialRow) else row.versus_system
    if other_system and not disclosure.shows(other_system, row.metric, row.variable, row.group):
        return False
    return all(disclosure.shows(row.system, row.metric, row.variable, group) for group in groups)
