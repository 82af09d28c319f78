"""The tables that list people or samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl

from evenmatch.draft.columns import Column, share_in, steadiness
from evenmatch.draft.files import Seen
from evenmatch.draft.names import is_demographic, name_for, names_people, squashed, suggests, words
from evenmatch.draft.roles import id_columns

_MOST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Roster:
    """A column that may list the people."""

    table: Seen
    ids: Column


@dataclass(frozen=True, eq=False)
class SampleList:
    table: Seen
    sample: Column
    subject: Column
    is_sure: bool
    """If not, its rows may as well be people."""

    def people(self, samples: pl.Series) -> pl.Series:
        rows = pl.DataFrame({"sample": self.sample.cells, "subject": self.subject.cells}).drop_nulls().unique("sample")
        return samples.replace_strict(rows["sample"], rows["subject"], default=None, return_dtype=pl.String)


class Lookups:
    def __init__(self, tables: Sequence[Seen]) -> None:
        self.tables = list(tables)
        for table in tables:
            if len(table.unnamed) > 1:
                _name_columns(table)
        self.samples = [found for table in tables for found in _sample_lists(table, tables)]
        listed = [found.table for found in self.samples if found.is_sure]
        self.rosters = [Roster(table, ids) for table in tables if table not in listed for ids in _keys(table)]
        self.rosters.sort(key=lambda roster: (not _says_subject(roster), -_demographics(roster.table)))
        self.rosters += [Roster(found.table, found.subject) for found in self.samples]

    def roster_of(self, *sides: pl.Series) -> Roster | None:
        """The one that lists most of the people on each side."""
        found = [roster for roster in self.rosters if min(share_in(side, roster.ids.distinct) for side in sides) >= 0.5]
        described = [roster for roster in found if _demographics(roster.table)]
        return next(iter(described or found), None)

    @property
    def likeliest(self) -> Roster | None:
        """The subject table, where no trial leads to one."""
        return next((roster for roster in self.rosters if _demographics(roster.table) or _says_subject(roster)), None)


def _says_subject(roster: Roster) -> bool:
    return roster.ids.name == roster.table.column("subject") or names_people(roster.ids.name)


def _demographics(table: Seen) -> int:
    return sum(map(is_demographic, table.columns))


def _keys(table: Seen) -> list[Column]:
    """The columns that may be the table's ids, likeliest first."""
    ids = id_columns(table)
    named = [column for column in ids if column.name == table.column("subject") or names_people(column.name)]
    rest = [column for column in ids if column not in named and column.count > len(table.rows) / 5]
    rest.sort(key=lambda column: (-column.count, "id" not in words(column.name), suggests(column.name, "bookkeeping")))
    return [*named, *rest] if table.rows.width > 1 else []


def _name_columns(table: Seen) -> None:
    """Of a list without a header, such as Kaldi's `utt2spk` or `spk2gender`."""
    first, *others = table.columns.values()
    told = re.fullmatch(r"(\w+?)2([a-z_]+)\b.*", PurePosixPath(table.paths[0]).name)
    if not first.is_unique:
        return
    repeating = len(others) == 1 and not others[0].is_unique and not others[0].is_fractional
    if (told and told[2] == "spk") or (not told and repeating and others[0].count > _MOST_GROUPS):
        table.rename({first.name: "sample", others[0].name: "subject"})
    elif not (len(others) == 1 and others[0].is_unique):
        names = {first.name: "subject"}
        for column in others:
            name = told[2] if told and len(others) == 1 else name_for(column.distinct[:50]) or "group"
            names[column.name] = name if name not in names.values() else f"{name}_{len(names)}"
        table.rename(names)


def _sample_lists(table: Seen, tables: Sequence[Seen]) -> list[SampleList]:
    """With a column of people that its name, another table or the demographics beside it give away."""
    ids = [column for column in id_columns(table) if not suggests(column.name, "measurement")]
    elsewhere = [ids for other in tables if other is not table for ids in _keys(other)[:1] if ids.is_unique]

    def is_listed(column: Column) -> bool:
        shares = (min(share_in(column.distinct, own.distinct), 2 * column.count / own.count) for own in elsewhere)
        return not column.is_unique and column.count > 3 and any(share > 0.9 for share in shares)

    named = [column for column in ids if names_people(column.name)]
    named += [column for column in ids if squashed(column.name) in ("id", "label") and not column.is_unique]
    told = [*named, *filter(is_listed, ids)]
    traits = [column for name, column in table.columns.items() if is_demographic(name)]
    repeating = [own for own in ids if _MOST_GROUPS < own.count < 0.9 * len(table.rows) and own.dates is None]
    likely = [own for own in repeating if all(steadiness(trait.cells, own.cells) == 1 for trait in traits)]
    for subject in (told or likely)[:1]:
        samples = [own for own in ids if own.count > subject.count or own.name == table.column("sample")]
        samples = [own for own in samples if own is not subject and steadiness(subject.cells, own.cells) == 1]
        return [SampleList(table, sample, subject, bool(told)) for sample in samples]
    return []
