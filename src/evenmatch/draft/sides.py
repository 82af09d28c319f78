"""The ways in which a column of ids may lead to people, each of which is called a *side*.

The ids are those of people (the side is *direct*), or a table of samples gives the person of each id, or a part of each
id names the person. A *split* (`IdSplit`) cuts ids into *fields*, as `p017/img_2` into `p017`, `img` and `2`. A *span*
is a run of neighbouring fields.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from evenmatch.draft.columns import DataColumn, share_found
from evenmatch.draft.lookups import Lookups, SampleList
from evenmatch.draft.patterns import LETTERS_AND_NUMBER, IdSplit, possible_splits


@dataclass(frozen=True)
class LinkedSide:
    """A way from a column of ids to people."""

    column: DataColumn
    people: pl.Series
    """The person of each row."""
    sample_list: SampleList | None = None
    """The table in which the ids are looked up, if they are."""
    split: IdSplit | None = None
    """How the ids are split into fields, if they are."""
    person_span: range = range(0)
    """The positions of the fields that name the person. It is empty if the ids are not split."""
    fields: Sequence[pl.Series] = ()
    """The text of each field, on every row."""

    @classmethod
    def direct(cls, column: DataColumn) -> "LinkedSide":
        """Return the side whose ids are those of people as they stand."""
        return cls(column, people=column.cells)

    @property
    def is_direct(self) -> bool:
        """Whether the ids are those of people as they stand."""
        return self.sample_list is None and self.split is None


def sides_by_table(column: DataColumn, lookups: Lookups) -> list[LinkedSide]:
    """Return a side for each list of samples that has at least half of the column's ids."""
    return [LinkedSide(column, people, sample_list=samples) for samples, people in lookups.people_by_table(column)]


def sides_by_split(column: DataColumn, split: IdSplit) -> list[LinkedSide]:
    """Return a side for each span of the split's fields that may name the person."""
    whole = LinkedSide(column, column.cells, split=split, fields=split.apply(column.cells))
    return [side_of_span(whole, span) for span in split.spans()]


def side_of_span(side: LinkedSide, span: range) -> LinkedSide:
    """Return a copy of a side that splits its ids, in which another span names the person."""
    assert side.split is not None
    # The fields are joined again by the first character that may separate them.
    separator = side.split.fields[span[0]].ending.strip("[]\\")[:1]
    people = pl.select(pl.concat_str([side.fields[position] for position in span], separator=separator)).to_series()
    return replace(side, people=people, person_span=span)


def sides_by_any_split(column: DataColumn) -> Iterator[LinkedSide]:
    """Yield a side for each span of each split that fits the column's ids."""
    for split in possible_splits(column.distinct):
        yield from sides_by_split(column, split)


def _sides_by_listed_number(
    left: DataColumn, right: DataColumn, lookups: Lookups
) -> Iterator[tuple[LinkedSide, LinkedSide]]:
    """Yield the sides that take the person from the number in ids such as `f0001` and `s0001`.

    The letters may be a part of the person's id, so this needs a subject table that has nearly all the bare numbers.
    """
    if not lookups.subject_lists:
        return
    sides = []
    for column in (left, right):
        fields = LETTERS_AND_NUMBER.apply(column.cells)
        sides.append(LinkedSide(column, fields[1], split=LETTERS_AND_NUMBER, person_span=range(1, 2), fields=fields))
    letters = pl.concat([side.fields[0] for side in sides])
    if letters.has_nulls() or letters.n_unique() < 2:
        return
    numbers = pl.concat([side.people for side in sides])
    subjects = lookups.subject_list_of(numbers)
    if subjects and subjects.is_named_as_people and share_found(numbers, among=subjects.ids.distinct) > 0.9:
        yield sides[0], sides[1]


def pairs_of_sides(left: DataColumn, right: DataColumn, lookups: Lookups) -> Iterator[tuple[LinkedSide, LinkedSide]]:
    """Yield the possible pairs of a side for `left` and a side for `right`, the simplest first.

    The two sides use the same table of samples or the same split, or else at least one of them is direct. No split is
    tried if a column has fewer than three different ids, or if both hold numbers.
    """
    left_direct = LinkedSide.direct(left)
    right_direct = LinkedSide.direct(right)
    yield left_direct, right_direct

    left_sides = [left_direct, *sides_by_table(left, lookups)]
    right_sides = [right_direct, *sides_by_table(right, lookups)]
    for left_side, right_side in product(left_sides, right_sides):
        same_table = left_side.sample_list is not None and left_side.sample_list is right_side.sample_list
        if same_table or left_side.is_direct != right_side.is_direct:
            yield left_side, right_side

    if min(left.distinct_count, right.distinct_count) < 3 or (left.is_numeric and right.is_numeric):
        return
    for split in possible_splits(pl.concat([left.distinct[:10_000], right.distinct[:10_000]])):
        yield from zip(sides_by_split(left, split), sides_by_split(right, split), strict=True)
    yield from _sides_by_listed_number(left, right, lookups)
    for right_side in sides_by_any_split(right):
        yield left_direct, right_side
    for left_side in sides_by_any_split(left):
        yield left_side, right_direct
