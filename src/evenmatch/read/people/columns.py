"""The two sides of a comparison, and how to find each side's columns in a table.

The probe is the sample that is presented, and the reference is the enrolled sample that it is compared with.
"""

from typing import Literal

from evenmatch.read.views import AnyTable

Side = Literal["probe", "reference"]
SIDES: tuple[Side, Side] = ("probe", "reference")
OTHER_SIDE: dict[Side, Side] = {"probe": "reference", "reference": "probe"}

_WORDS_FOR_SIDE = {"probe": ("probe",), "reference": ("reference", "bio_ref", "ref")}


def side_names(side: Side, name: str) -> list[str]:
    """Return the names that one side's column may have, such as `probe_sex` and `sex_probe` for `sex`."""
    names = []
    for word in _WORDS_FOR_SIDE[side]:
        names += [f"{word}_{name}", f"{name}_{word}"]
    return names


def side_column(table: AnyTable, side: Side, name: str) -> str | None:
    """Return the table's column that gives `name` for one side, or None."""
    for spelling in side_names(side, name):
        column = table.find(spelling)
        if column:
            return column
    return None


def sample_column_in_all(table: AnyTable, name: str) -> str | None:
    """Return the column of sample ids if every file has it, under any name that the layout's tool has used."""
    other_names = table.layout.also.get(name, ()) if table.layout else ()
    for spelling in (name, *other_names):
        column = table.find_in_all(spelling)
        if column:
            return column
    return None


def find_sample_column(table: AnyTable, name: str) -> str | None:
    """Return the column of sample ids even if only the first file has it, which is an error once it is read."""
    return sample_column_in_all(table, name) or table.find(name)


def require_sample_column(table: AnyTable, name: str, key: str) -> str:
    """Return a column of sample ids that must be there. The error names `key`, the plan's key for it."""
    return sample_column_in_all(table, name) or table.column(name, key)
