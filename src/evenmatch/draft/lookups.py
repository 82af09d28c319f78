"""The tables in which the ids of trials can be looked up: lists of people, and lists of samples with their people.

At this stage they are only candidates. One table may be offered several times, with different columns as its ids. Ids
*recur* if they are not different on every row.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl

from evenmatch.draft.columns import DataColumn, is_constant, share_constant, share_found
from evenmatch.draft.files import FilePreview, is_made_up_name
from evenmatch.draft.parts import alike_files, stacked, with_groups_of_paths
from evenmatch.draft.roles import id_columns
from evenmatch.vocabulary import (
    is_demographic_name,
    name_for_values,
    name_suggests,
    normalised_name,
    suggested_kind,
    words,
)

_MOST_GROUPS = 10  # A column with more different values than this may hold people. Any other holds groups.


@dataclass(frozen=True, eq=False)
class SubjectList:
    """A table that may list the people, and the column of their ids."""

    table: FilePreview
    ids: DataColumn

    @property
    def is_named_as_people(self) -> bool:
        """Whether the name of the column says that it holds people."""
        return _is_named_as_people(self.ids, self.table)

    @property
    def demographic_count(self) -> int:
        """How many of the table's columns are named as demographic variables."""
        return sum(map(is_demographic_name, self.table.columns))


@dataclass(frozen=True, eq=False)
class SampleList:
    """A table that may list the samples, with the columns of their ids and of their people."""

    table: FilePreview
    sample: DataColumn
    subject: DataColumn
    surely_lists_samples: bool
    """Whether a name or another table shows that `subject` holds people. If not, each row might be a person instead."""

    def people_of(self, samples: pl.Series) -> pl.Series:
        """Return the person of each of these samples, or null for a sample that is not listed."""
        rows = pl.DataFrame({"sample": self.sample.cells, "subject": self.subject.cells}).drop_nulls().unique("sample")
        return samples.replace_strict(rows["sample"], rows["subject"], default=None, return_dtype=pl.String)


class Lookups:
    """The possible lists of people and of samples among some tables.

    Making it also renames, in place, the columns of tables that have no header.
    """

    def __init__(self, tables: Sequence[FilePreview]) -> None:
        self.tables = list(tables)
        for table in tables:
            if len(table.made_up_header) > 1:
                _name_columns(table)
        self.whole_tables = [_whole_list(alike) for alike in _files_of_lists(tables)]
        """The same tables, with the files that make one list stacked. Any that could not join it come last."""
        self.whole_tables += [file for file in tables if not any(whole.includes(file) for whole in self.whole_tables)]
        tables = self.whole_tables

        self.sample_lists: list[SampleList] = []
        for table in tables:
            self.sample_lists += _sample_lists(table, tables)
        self._people_by_table: dict[DataColumn, list[tuple[SampleList, pl.Series]]] = {}

        # The likeliest come first. A list of samples also lists their people, but is the last resort.
        self.subject_lists: list[SubjectList] = []
        surely_of_samples = [samples.table for samples in self.sample_lists if samples.surely_lists_samples]
        for table in tables:
            if table not in surely_of_samples:
                self.subject_lists += [SubjectList(table, ids) for ids in _row_id_columns(table)]
        self.subject_lists.sort(
            key=lambda subjects: (_is_log(subjects.table), not subjects.is_named_as_people, -subjects.demographic_count)
        )
        self.subject_lists += [SubjectList(samples.table, samples.subject) for samples in self.sample_lists]

    def people_by_table(self, column: DataColumn) -> list[tuple[SampleList, pl.Series]]:
        """Return each list of samples that has at least half of a column's ids, with the person of each row."""
        # A column is tried beside every other, and is looked up only the first time.
        if column not in self._people_by_table:
            self._people_by_table[column] = [
                (samples, samples.people_of(column.cells))
                for samples in self.sample_lists
                if share_found(column.distinct, among=samples.sample.distinct) >= 0.5
            ]
        return self._people_by_table[column]

    def subject_list_of(self, *people: pl.Series) -> SubjectList | None:
        """Return a list that has at least half of the ids in each of these series, or None if no list has.

        A list with demographic columns is preferred. Unless a name says which of its table's columns holds the people,
        it is the one that has the most of these ids.
        """
        fitting = [
            subjects
            for subjects in self.subject_lists
            if all(share_found(ids, among=subjects.ids.distinct) >= 0.5 for ids in people)
        ]
        with_demographics = [subjects for subjects in fitting if subjects.demographic_count]
        likeliest = next(iter(with_demographics or fitting), None)
        if likeliest is None or likeliest.ids.is_named_as_people:
            return likeliest
        in_its_table = [subjects for subjects in fitting if subjects.table is likeliest.table]
        return max(in_its_table, key=lambda subjects: share_found(people[0], among=subjects.ids.distinct))

    def gives_to_others(self, samples: DataColumn, people: pl.Series) -> bool:
        """Return whether a table has these samples under other people, and only a part of the supposed `people`."""
        for listing in self.sample_lists:
            if listing.surely_lists_samples and 0.5 <= share_found(people, among=listing.subject.distinct) < 0.9:
                is_contradicted = (listing.people_of(samples.cells) != people).fill_null(False)
                if is_contradicted.sum() > len(people) / 2:
                    return True
        return False

    @property
    def likeliest_subject_list(self) -> SubjectList | None:
        """The first list with demographic columns or with ids that are named as people's, or None.

        This is the fallback for when the trials' ids lead to no list.
        """
        for subjects in self.subject_lists:
            if subjects.demographic_count or subjects.is_named_as_people:
                return subjects
        return None


def _is_log(table: FilePreview) -> bool:
    """Return whether a table has dates and several rows to a person, and none of the standard's variables."""
    people = [column for column in table.columns.values() if column.is_named_as_people]
    people_recur = bool(people) and all(2 * column.distinct_count < len(table.rows) for column in people)
    return people_recur and table.has_dates and not any(map(suggested_kind, table.columns))


def _files_of_lists(tables: Sequence[FilePreview]) -> list[list[FilePreview]]:
    """Return the files in sets that may be one list: they have the same columns, or describe people under one name."""
    sets: dict[object, list[FilePreview]] = defaultdict(list)
    for alike in alike_files(tables):
        first = alike[0]
        ids = _most_varied_ids(first)
        has_a_row_to_a_person = ids is not None and ids.is_unique and _is_named_as_people(ids, first)
        can_be_listed = not (first.made_up_header or first.sheet)
        if ids and has_a_row_to_a_person and can_be_listed and any(map(is_demographic_name, first.columns)):
            sets[ids.name] += alike
        else:
            sets[first] = alike
    return list(sets.values())


def _most_varied_ids(table: FilePreview) -> DataColumn | None:
    """Return the column of ids with the most different values. Of equals, one that is named as people's is taken."""
    ids = id_columns(table)
    return max(ids, key=lambda column: (column.distinct_count, _is_named_as_people(column, table)), default=None)


def _whole_list(files: Sequence[FilePreview]) -> FilePreview:
    """Return some files as one list, with any group that their paths give as a column.

    A file joins the longest if it has further ids or columns, and contradicts nothing that is there already.
    """
    longest, *others = sorted(files, key=lambda file: (-file.length, -file.rows.width))
    ids = _most_varied_ids(longest)
    if ids is None or longest.rows.width == 1 or any(map(is_made_up_name, longest.columns)):
        return longest
    parts = [longest]
    for file in others:
        listed = stacked(parts, path_columns={}).rows
        shared = [name for name in file.columns if name in listed.columns]
        further = file.rows.join(listed, on=shared, how="anti", nulls_equal=True)
        adds_something = len(further) > 0 or len(shared) < file.rows.width
        if ids.name in shared and adds_something and not share_found(further[ids.name], among=listed[ids.name]):
            parts.append(file)
    if len(parts) == 1:
        return longest
    whole = with_groups_of_paths([file for file in files if file in parts])
    if all(file.columns[ids.name].is_unique for file in parts):
        whole.rows = whole.rows.group_by(ids.name, maintain_order=True).agg(pl.all().drop_nulls().first())
        whole.length = len(whole.rows)
    return whole


def _is_named_as_people(column: DataColumn, table: FilePreview) -> bool:
    """Return whether a column is the table's `subject`, or has a name that speaks of people."""
    return column.name == table.column_for("subject") or column.is_named_as_people


def ids_apart_from_staff(table: FilePreview) -> list[DataColumn]:
    """Return a table's columns of ids, without any whose few values mostly have both sexes, as those of staff do."""
    ids = id_columns(table)
    for name, sexes in table.columns.items():
        if suggested_kind(name) in ("sex", "gender") or name_for_values(sexes.distinct[:_MOST_GROUPS]) == "sex":
            few = [column for column in ids if column.distinct_count <= _MOST_GROUPS]
            mixed = [column for column in few if share_constant(sexes.cells, within=column.cells) < 0.5]
            return [column for column in ids if column not in mixed]
    return ids


def _row_id_columns(table: FilePreview) -> list[DataColumn]:
    """Return the columns that may say which person each row of a table is about, likeliest first.

    Those named as people's come first. Any other must have more than one different id for every five rows.
    """
    if table.rows.width <= 1:
        return []
    ids = ids_apart_from_staff(table)
    named = [column for column in ids if _is_named_as_people(column, table)]
    named.sort(key=lambda column: not column.is_named_as_people)  # A bare `id` may only number a survey's responses.
    others = [column for column in ids if column not in named and column.distinct_count > len(table.rows) / 5]
    others.sort(
        key=lambda column: (
            -column.distinct_count,
            "id" not in words(column.name),
            name_suggests(column.name, "bookkeeping"),
        )
    )
    return [*named, *others]


def _name_columns(table: FilePreview) -> None:
    """Rename, in place, the columns of a table without a header, if its first column has a different id on every row.

    A list of samples gets the names `sample` and `subject`. A list of people gets `subject`, and its other columns are
    named after their values, such as `sex`, or else `group`. Two columns that are both unique are left alone.

    A file's name in Kaldi's style, such as `utt2spk` or `spk2gender`, says what the second column holds.
    """
    first, *others = table.columns.values()
    if not first.is_unique:
        return
    kaldi_name = re.fullmatch(r"\w+?2([a-z_]+)\b.*", PurePosixPath(table.path).name)
    stated_content = kaldi_name[1] if kaldi_name else None
    second = others[0]
    has_two_columns = len(others) == 1

    if stated_content is None:
        second_recurs = has_two_columns and not second.is_unique and not second.is_fractional
        lists_samples = second_recurs and second.distinct_count > _MOST_GROUPS
    else:
        lists_samples = stated_content == "spk"  # The second column holds speakers.
    if lists_samples:
        table.rename({first.name: "sample", second.name: "subject"})
        return
    if has_two_columns and second.is_unique:
        return

    new_names = {first.name: "subject"}
    for column in others:
        if stated_content and has_two_columns:
            name = stated_content
        else:
            name = name_for_values(column.distinct[:50]) or "group"
        if name in new_names.values():
            name = f"{name}_{len(new_names)}"
        new_names[column.name] = name
    table.rename(new_names)


def _sample_lists(table: FilePreview, all_tables: Sequence[FilePreview]) -> list[SampleList]:
    """Return the ways to read a table as a list of samples: its column of people, with each possible column of samples.

    The column of people is recognised by its name, by another table that lists them, or else by demographics that stay
    the same for each of its values. A column of samples has more different ids than that, or a usual name for samples,
    and each of its ids belongs to one person.
    """
    ids = [column for column in ids_apart_from_staff(table) if not name_suggests(column.name, "measurement")]
    sure_people_columns = [column for column in ids if column.is_named_as_people]
    sure_people_columns += [
        column for column in ids if normalised_name(column.name) in ("id", "label") and not column.is_unique
    ]
    sure_people_columns += _listed_elsewhere(ids, [other for other in all_tables if other is not table])
    subject = sure_people_columns[0] if sure_people_columns else _column_with_constant_demographics(table, ids)
    if subject is None:
        return []

    sample_lists = []
    for column in ids:
        may_be_samples = column.distinct_count > subject.distinct_count or column.name == table.column_for("sample")
        if may_be_samples and column is not subject and is_constant(subject.cells, within=column.cells):
            sample_lists.append(SampleList(table, column, subject, surely_lists_samples=bool(sure_people_columns)))
    return sample_lists


def _listed_elsewhere(ids: Sequence[DataColumn], other_tables: Sequence[FilePreview]) -> list[DataColumn]:
    """Return the columns of recurring ids that another table lists, with a row for each id."""
    row_ids = []
    for table in other_tables:
        row_ids += [column for column in _row_id_columns(table)[:1] if column.is_unique]

    def is_listed_in(column: DataColumn, listed: DataColumn) -> bool:
        """Return whether `listed` has over 90% of the column's ids, and is at most about twice as long as needed."""
        uses_much_of_list = 2 * column.distinct_count / listed.distinct_count > 0.9
        return uses_much_of_list and share_found(column.distinct, among=listed.distinct) > 0.9

    recurring = [column for column in ids if not column.is_unique and column.distinct_count > 3]
    return [column for column in recurring if any(is_listed_in(column, listed) for listed in row_ids)]


def _column_with_constant_demographics(table: FilePreview, ids: Sequence[DataColumn]) -> DataColumn | None:
    """Return the first column of many recurring ids within which no demographic variable changes."""
    demographics = [column for name, column in table.columns.items() if is_demographic_name(name)]
    for column in ids:
        could_be_people = _MOST_GROUPS < column.distinct_count < 0.9 * len(table.rows) and column.dates is None
        if could_be_people and all(is_constant(variable.cells, within=column.cells) for variable in demographics):
            return column
    return None


def table_listing(ids: DataColumn, tables: Sequence[FilePreview]) -> tuple[FilePreview, str] | None:
    """Return a table that lists these ids, and the name of the column that does so, or None if no table does.

    That column must have a different value on every row, and over half of the ids. One with the same name as `ids` is
    preferred.
    """
    listings = []
    for table in tables:
        for name, column in table.columns.items():
            if column.is_unique and share_found(ids.distinct, among=column.distinct) > 0.5:
                listings.append((table, name))
    same_name = [(table, name) for table, name in listings if normalised_name(name) == normalised_name(ids.name)]
    return next(iter(same_name or listings), None)
