"""Drafting the keys for what describes people and their trials: variables, conditions, instances and periods.

A variable, such as sex, is a property of a person, and comes from a subject table, from the columns of the trials, or
from the fields of sample ids. A condition, such as the device, is a circumstance of a trial. An instance is which of a
person's eyes or fingers a sample is of.

The functions that add to the draft return the names of the columns that they used, so that the user can be told of
the rest.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from evenmatch.draft.columns import DataColumn, is_constant_within, share_known
from evenmatch.draft.files import FilePreview, is_unnamed
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, comma_list
from evenmatch.draft.linking import MOST_INSTANCES, PeopleLink
from evenmatch.draft.lookups import SubjectList
from evenmatch.read.formats.cells import BadCellError
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.people.columns import SIDES, Side, side_names
from evenmatch.read.people.groups import same_groups
from evenmatch.read.trials.conditions import CONDITIONS
from evenmatch.vocabulary import (
    VariableKind,
    exact_kind,
    is_demographic,
    name_for_values,
    names_age_of_thing,
    names_condition,
    names_instance,
    probe_likeness,
    squashed,
    suggested_kind,
    suggests,
    without_side,
)

_MOST_GROUPS = 50  # The most groups of a variable, and the most levels of a condition.
_MOST_CODES = 12  # Numbers with no more different values than this are codes for groups, and not measurements.
_MOST_VARIABLES = 20  # Beyond this, only variables of the standard's kinds are added.
_FEWEST_PERIODS = 5
_QUARTILES = Noted(4, "or cut points of your own, such as bins = [30, 50]")


# ---- The subject table


def add_subject_table(draft: Draft, subjects: SubjectList) -> set[str]:
    """Add the subject table and a variable for each column that describes its people. Return the columns used."""
    table = subjects.table
    people = subjects.ids
    table.settled_columns["subject"] = people.name
    draft.subjects = table.plan_keys("subject")

    dates = [column for column in table.columns.values() if column.dates is not None and column is not people]
    birth_date = table.column_for("birth_date")
    other_dates = [column.name for column in dates if column.name != birth_date]
    visit_date = table.column_for("capture_date") or next(iter(other_dates), None)

    used = {people.name}
    for column in table.columns.values():
        if column is people or column in dates or _is_circumstance(column.name):
            continue
        # A value that differs between a person's rows needs a date to choose by.
        changes = not people.is_unique and not is_constant_within(column.cells, people.cells)
        if changes and not (visit_date and is_demographic(column.name)):
            continue
        if _add_variable(draft, column, people.distinct_count, has_every_group=True):
            used.add(column.name)
            if changes and visit_date:
                _choose_values_by_date(draft, table.columns[visit_date])
                used.add(visit_date)

    if birth_date and visit_date and "age" not in draft.variables:
        draft.variables["age"] = {"birth_date": birth_date, "capture_date": visit_date, "quantiles": _QUARTILES}
        used |= {birth_date, visit_date}
    return used | _read_without_keys(table)


def _read_without_keys(table: FilePreview) -> set[str]:
    """Return the columns, such as `device` and `site`, that an evaluation reads as conditions without being told."""
    return {name for name in table.columns if squashed(name) in CONDITIONS}


def _is_circumstance(name: str) -> bool:
    """Return whether a column seems to record how the data were collected, and not what a person is like."""
    if "method" in name.casefold():
        return True
    if "col" in name.casefold() or is_demographic(name):  # As in `eye_colour`.
        return False
    return names_condition(name) or suggests(name, "bookkeeping", "quality", "instance")


def _choose_values_by_date(draft: Draft, date: DataColumn) -> None:
    """Add the keys by which a person whose value changes gets the earliest one."""
    draft.subjects["date"] = date.name
    draft.subjects["rule"] = Noted("first", 'which value counts where a person\'s changes; or "last"')
    _ask_date_order(draft, date)


def _ask_date_order(draft: Draft, date: DataColumn) -> None:
    """Add an open `date_order`, if the dates do not show whether the day or the month comes first."""
    try:
        as_dates(date.distinct, None)
    except BadCellError:
        question = f'the dates, such as {date.distinct[0]}, do not show it. Write "day_first" or "month_first"'
        draft.subjects["date_order"] = Open("day_first", question)


# ---- One variable


def _add_variable(
    draft: Draft, column: DataColumn, people_count: int, name: str = "", has_every_group: bool = False
) -> Keys | None:
    """Add a variable with the values of a column, and return its keys, or None if the values make no groups.

    By default it is named after the column. With a `name`, the caller says in the keys where its values come from.
    A variable that the draft already has stays as it is.
    """
    keys: Keys = {}
    if not name:
        name = _readable_name(column.name, taken=draft.variables)
        if name != column.name.strip().casefold():
            keys["column"] = column.name
    kind = suggested_kind(name)
    if not name or name in draft.conditions or (kind is None and len(draft.variables) >= _MOST_VARIABLES):
        return None
    if name in draft.variables:
        return draft.variables[name]
    if kind and exact_kind(name) is None:
        keys["kind"] = kind

    grouping = _grouping_keys(column, kind, people_count, has_every_group)
    if grouping is None:
        return None
    keys |= grouping
    draft.variables[name] = keys
    return keys


def _readable_name(column: str, taken: Collection[str] = ()) -> str:
    """Return a name that reads well in a report: `Age (years)` gives `age` or, if that is taken, `age_years`."""

    def tidied(text: str) -> str:
        return "_".join(re.sub(r"[+*()\[\]?:]", " ", text).casefold().split())

    short = tidied(re.sub(r"\(.*\)\s*$", "", column))
    return short if short and short not in taken else tidied(column)


def _grouping_keys(
    column: DataColumn, kind: VariableKind | None, people_count: int, has_every_group: bool
) -> Keys | None:
    """Return the keys that make groups of a column's values, or None if there are too few or too many."""
    marks = column.missing_marks
    groups = _commonest_spellings(column, marks)
    # Whole numbers that never repeat are ids, unless the name says otherwise.
    could_be_ids = len(groups) >= people_count and not column.is_fractional and kind is None
    if column.is_numeric and len(groups) > _MOST_CODES and not could_be_ids:
        return {"quantiles": _QUARTILES} | _assumed_missing([*column.non_numbers, *column.sentinels])
    if not 2 <= len(groups) <= min(_MOST_GROUPS, max(2, people_count // 2)):
        return None

    keys: Keys = {}
    respellings: dict[str, str] = {}
    for spellings in same_groups(groups):
        *shorter, longest = sorted(spellings, key=len)
        respellings |= dict.fromkeys(shorter, longest)
    if respellings:
        keys["map"] = Assumed(respellings, "these are taken for other spellings of the same groups")
        groups = [group for group in groups if group not in respellings]

    # NA is also North America, Namibia and Native American.
    has_ambiguous_mark = any(mark.casefold() in ("na", "none") for mark in marks)
    has_no_such_group = column.is_numeric or kind in ("sex", "gender", "age", "skin_lightness")
    if has_ambiguous_mark and not has_no_such_group and name_for_values(groups) != "sex":
        question = f"is {comma_list(map(repr, marks))} a group? Write [] if so, or {marks} if it means unknown"
        return keys | {"missing": Open(marks, question)}
    if has_every_group:
        keys["groups"] = Noted(groups, "as found in the data")
    return keys | _assumed_missing(marks)


def _commonest_spellings(column: DataColumn, left_out: Collection[str]) -> list[str]:
    """Return a column's different values, sorted. Of those that differ only in case, the commonest is kept."""
    counts = column.cells.drop_nulls().rename("value").value_counts(name="rows")
    rarest_first = counts.sort("rows", "value", descending=[False, True])["value"]
    return sorted({value.casefold(): value for value in rarest_first if value not in left_out}.values())


def _assumed_missing(values: Sequence[object]) -> Keys:
    """Return the key `missing`, which takes these values to mean unknown, or no key if there are none."""
    if not values:
        return {}
    question = f"does {comma_list(map(repr, values))} mean unknown? It is taken to; if not, remove it here"
    return {"missing": Assumed(values, question)}


# ---- Instances


def instance_columns(columns: Iterable[DataColumn]) -> list[str]:
    """Return the names of those columns of a table of samples that say which eye or finger each sample is of."""
    names = []
    for column in columns:
        if not 1 < column.distinct_count <= MOST_INSTANCES or suggests(column.name, "condition"):
            continue
        if names_instance(column.name) or name_for_values(column.distinct) == "instance":
            names.append(column.name)
    return names


def instance_key(columns: Sequence[str]) -> Keys:
    """Return the key `instance` for a single such column. An evaluation itself joins a hand and a finger."""
    if len(columns) != 1:
        return {}
    name = columns[0]
    if names_instance(name):
        return {"instance": name}
    return {"instance": Assumed(name, 'this is taken to say which eye or finger a sample is of. If not, write ""')}


# ---- The fields of sample ids


def add_id_fields(draft: Draft, link: PeopleLink) -> Noted | None:
    """Add the variables and the condition that the fields of a link's ids hold, and return its `subject_pattern`.

    The pattern has a named group for each such field, and for the instance. It is None if the ids are not split.
    """
    sides = [side for side in link.sides if side.split]
    if not sides:
        return None
    first = sides[0]
    assert first.split is not None
    people = pl.concat([side.people for side in sides])
    field_names = dict.fromkeys(link.instance_fields, "instance")
    for position in range(len(first.split.fields)):
        texts = pl.concat([side.fields[position] for side in sides])
        is_the_person = list(first.person_span) == [position]
        if position in field_names or is_the_person or not 1 < texts.n_unique() <= _MOST_CODES:
            continue
        precedes_person = position < first.person_span[-1]
        if name := _add_id_field(draft, texts, people, precedes_person, taken=field_names.values()):
            field_names[position] = name

    pattern = first.split.subject_pattern(first.person_span, field_names)
    example = f"{first.column.cells.drop_nulls()[0]} is a sample of {first.people.drop_nulls()[0]}"
    if link.instance_fields:
        return Assumed(pattern, f"{example}, and its `instance` an eye or finger")
    return Noted(pattern, example) if link.is_corroborated else Assumed(pattern, example)


def _add_id_field(
    draft: Draft, texts: pl.Series, people: pl.Series, precedes_person: bool, taken: Collection[str]
) -> str | None:
    """Add a field of the ids as a variable or a condition, and return its name, unless it is neither or that is taken.

    It is a variable if each person has one value, and the values are typical of one or, as a folder's name does,
    the field comes before the person's.
    """
    values = texts.drop_nulls().unique()
    typical_of = name_for_values(values)
    if is_constant_within(texts, people) and typical_of != "instance" and (typical_of or precedes_person):
        name = typical_of or "group"
        if name in taken or draft.has_subject_table:
            return None
        keys = _add_variable(draft, DataColumn(texts.alias(name)), people.n_unique(), name)
        return None if keys is None else name
    if all(suggests(value, "condition") for value in values) and "capture" not in taken:
        draft.conditions["capture"] = {}
        return "capture"
    return None


# ---- The other columns of trials and logs


def add_row_attributes(draft: Draft, table: FilePreview, link: PeopleLink | None, taken: Collection[str]) -> set[str]:
    """Add the variables, conditions and periods in the columns that are not `taken`. Return the columns used."""
    free = [column for name, column in table.columns.items() if name not in taken and column.distinct_count > 1]
    birth_date = table.column_for("birth_date")
    date = next((column for column in free if column.dates is not None and column.name != birth_date), None)
    columns = [column for column in free if column.dates is None and not column.is_counter]
    is_log = link is not None and link.is_log

    used: set[str] = set()
    if not draft.has_subject_table:
        used |= _add_row_variables(draft, columns, link, date)
    unused = [column for column in columns if column.name not in used]
    used |= add_conditions(draft, unused, any_name=is_log and not table.made_up_header)
    if is_log and date is not None and (period := _monitoring_period(date)):
        draft.monitor = {"date": date.name, "period": Noted(period, "rates by period, with an alarm")}
        _ask_date_order(draft, date)
        used.add(date.name)
    return used | _read_without_keys(table)


def _monitoring_period(date: DataColumn) -> str | None:
    """Return the longest period, month or week, of which a column of dates has enough to show a change."""
    assert date.dates is not None
    for period, polars_unit in (("month", "1mo"), ("week", "1w")):
        if date.dates.dt.truncate(polars_unit).n_unique() >= _FEWEST_PERIODS:
            return period
    return None


def _add_row_variables(
    draft: Draft, columns: Sequence[DataColumn], link: PeopleLink | None, date: DataColumn | None
) -> set[str]:
    """Add the variables that stand on the rows of the trials, for want of a subject table. Return the columns used."""
    columns = [
        column
        for column in columns
        if not (
            _is_circumstance(column.name) or suggests(column.name, "measurement") or names_age_of_thing(column.name)
        )
    ]
    used: set[str] = set()
    for column in columns:
        typical_of = name_for_values(column.distinct[:50])
        looks_demographic = is_demographic(column.name) or typical_of not in (None, "instance")
        if column.name in used or (is_unnamed(column.name) and not looks_demographic):
            continue
        # A column without a header is named after its values.
        name = typical_of if typical_of and is_unnamed(column.name) else ""
        if link is not None and len(link.sides) == 2 and not link.is_log:
            used |= _add_sided_variable(draft, column, columns, link, name)
        elif link is not None:
            used |= _add_variable_of_one_side(draft, column, name, link.sides[0].people, date, looks_demographic)
        elif looks_demographic and column.distinct_count <= _MOST_CODES:
            # The trials name nobody, so each counts as a person.
            if probe_likeness(column.name):
                used |= _add_sided_variable(draft, column, columns, None)
            elif _add_row_variable(draft, column, len(column.cells), name):
                used.add(column.name)
    return used


def _add_row_variable(draft: Draft, column: DataColumn, people_count: int, name: str) -> bool:
    """Add a variable that one column of the trials holds, under `name` if that is given. Return whether it could be."""
    keys = _add_variable(draft, column, people_count, name)
    if keys is not None and name:
        keys["column"] = column.name
    return keys is not None


def _add_variable_of_one_side(
    draft: Draft, column: DataColumn, name: str, people: pl.Series, date: DataColumn | None, looks_demographic: bool
) -> set[str]:
    """Add a variable from rows that each name one person, if the column describes them. Return the columns used.

    It does if it looks demographic, or if people recur and it stays the same for each. One that changes needs a date.
    """
    if is_constant_within(column.cells, people):
        people_recur = not people.is_unique().all()
        if (looks_demographic or people_recur) and _add_row_variable(draft, column, people.n_unique(), name):
            return {column.name}
    elif looks_demographic and date is not None and _add_row_variable(draft, column, people.n_unique(), name):
        _choose_values_by_date(draft, date)
        return {column.name, date.name}
    return set()


def _add_sided_variable(
    draft: Draft, column: DataColumn, columns: Sequence[DataColumn], link: PeopleLink | None, name: str = ""
) -> set[str]:
    """Add a variable that has a column for each side of a trial, or one for both. Return the columns used.

    `column` is one of them, and its partner is looked for among `columns`.
    """
    name = name or _readable_name(without_side(column.name))
    column_of_side = _columns_of_sides(column, columns, link)
    # A column with the variable's bare name would be read as the probe's.
    is_misleading = "probe" not in column_of_side and squashed(name) == squashed(column.name)
    if not column_of_side or is_misleading:
        return set()
    keys = _add_variable(draft, column, link.people_count if link else len(column.cells), name)
    if keys is None:
        return set()
    for side, column_name in column_of_side.items():
        if squashed(column_name) not in map(squashed, side_names(side, name)):
            keys[f"{side}_column"] = column_name
    return set(column_of_side.values())


def _columns_of_sides(column: DataColumn, columns: Sequence[DataColumn], link: PeopleLink | None) -> dict[Side, str]:
    """Return which of the columns that are like this one describes each side, where one does.

    A side's column stays the same for each of that side's people. Where that does not decide, the names do.
    """
    alike = []
    for other in columns:
        has_like_values = other is column or share_known(other.distinct, column.distinct) > 0.5
        if has_like_values and (is_unnamed(other.name) or without_side(other.name) == without_side(column.name)):
            alike.append(other)
    alike.sort(key=lambda other: probe_likeness(other.name))

    column_of_side: dict[Side, str] = {}
    for number, side in enumerate(SIDES):
        likeliest_first = reversed(alike) if side == "probe" else alike
        for other in likeliest_first:
            if link is None or is_constant_within(other.cells, link.sides[number].people):
                column_of_side[side] = other.name
                break
    return column_of_side


# ---- Conditions


def add_conditions(
    draft: Draft, columns: Sequence[DataColumn], any_name: bool = False, of_samples: bool = False
) -> set[str]:
    """Add the conditions among some columns, and return the columns used.

    With `any_name`, a column of a few words is a condition whatever it is called. `of_samples` says that the columns
    are of a sample table, and so describe both sides of a trial.
    """
    used: set[str] = set()
    for column in sorted(columns, key=lambda column: -probe_likeness(column.name)):
        bare_name = without_side(column.name) if suggests(column.name, "probe", "reference") else column.name
        partners = [other.name for other in columns if without_side(other.name) == without_side(column.name)]
        on_both_sides = all(_has_column_for_side(partners, side, bare_name) for side in SIDES)

        if suggests(bare_name, "quality") and column.is_numeric and column.distinct_count > _MOST_CODES:
            name = "quality"
            keys = _quality_keys(column, has_two_values=on_both_sides or of_samples)
        elif _has_levels_of_a_condition(column, bare_name, any_name):
            name = _readable_name(bare_name)
            keys = {}
        else:
            continue
        source = bare_name if on_both_sides else column.name
        if squashed(source) != squashed(name):
            keys = {"column": source} | keys
        # Another table may have given a condition of this name, which stands.
        if name and name not in draft.variables and draft.conditions.setdefault(name, keys) == keys:
            used.update(partners if on_both_sides else [column.name])
    return used


def _has_column_for_side(columns: Sequence[str], side: Side, name: str) -> bool:
    """Return whether one of the columns is where an evaluation looks for a side's `name`, such as `probe_device`."""
    return not set(map(squashed, columns)).isdisjoint(map(squashed, side_names(side, name)))


def _quality_keys(column: DataColumn, has_two_values: bool) -> Keys:
    """Return the keys that cut a quality score into thirds. Of a trial's two values, the lower counts."""
    keys: Keys = {"quantiles": 3}
    if has_two_values:
        keys["side"] = "lower"
    if missing := [*column.non_numbers, *column.sentinels]:
        keys["missing"] = missing
    return keys


def _has_levels_of_a_condition(column: DataColumn, name: str, any_name: bool) -> bool:
    """Return whether a column, whose name without its side is `name`, holds the levels of a condition."""
    if is_demographic(name) or not 1 < column.distinct_count <= _MOST_GROUPS:
        return False
    has_few_values = column.distinct_count <= _MOST_CODES
    if column.is_fractional:
        # Only a version's number has a point and yet names something.
        return names_condition(name) and has_few_values
    if names_condition(name) or suggests(name, "quality"):
        return True
    holds_few_words = has_few_values and not column.is_numeric and column.labels is None
    return any_name and holds_few_words and not suggests(name, "bookkeeping", "instance")
