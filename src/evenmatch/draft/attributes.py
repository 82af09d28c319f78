"""Drafting the plan's settings for what describes people and trials: variables, conditions, instances and periods.

A *variable*, such as sex, is a property of a person, whose values are *groups*. It comes from a subject table, from the
columns of the trials, or from the fields of sample ids. Its *kind* is which of the standard's variables it is, if any.
A *condition*, such as the device, is a circumstance of a trial, whose values are *levels*. An *instance* is one of a
person's eyes or fingers. A *period* is a week or a month over which rates are monitored. Other terms used here:

- *Keys* (`Keys`) are settings of the plan, the TOML file that configures an evaluation. A `Draft` collects them.
- A value in the plan may be wrapped with a remark for the user: `Noted` only explains the value, `Assumed` asks the
  user to check it, and `Open` is a question that the user must answer, whose value is only a stand-in.
- A `FilePreview` holds some rows of a data file as text, and a `DataColumn` is one column of it.
- A *link* (`PeopleLink`) says how the ids in a table lead to people. It has a *side* for the probe and one for the
  reference. A side's ids may be `split` into *fields*, as `female/p017/2` is into three, of which those in
  `person_span` name the person.
- `name_for_values` guesses what a column holds from its values: "sex" for F and M, or "instance" for left and right.
- `probe_likeness` is above 0 for a name that points to the probe, below 0 for the reference, and otherwise 0.

Most functions that add to the draft return the names of the columns that they used, so that the user can be told of the
rest.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from evenmatch.draft.columns import DataColumn, is_constant, share_found
from evenmatch.draft.files import FilePreview, is_made_up_name
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, comma_list
from evenmatch.draft.linking import MOST_INSTANCES, PeopleLink
from evenmatch.draft.lookups import SubjectList
from evenmatch.read.formats.cells import BadCellError
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.people.columns import SIDES, Side, side_names
from evenmatch.read.people.groups import same_groups
from evenmatch.read.trials.condition_locations import CONDITIONS
from evenmatch.vocabulary import (
    VariableKind,
    exact_kind,
    is_age_of_thing,
    is_condition_name,
    is_demographic_name,
    is_instance_name,
    name_for_values,
    name_suggests,
    normalised_name,
    probe_likeness,
    suggested_kind,
    without_side,
)

_MOST_GROUPS = 50  # The most groups of a variable, and the most levels of a condition.
_MOST_CODES = 12  # Numbers with no more different values than this are codes for groups, and not measurements.
_MOST_VARIABLES = 20  # Beyond this, only variables of the standard's kinds are added.
_FEWEST_PERIODS = 5  # The fewest weeks or months that are worth monitoring.
_QUARTILES = Noted(4, "or cut points of your own, such as bins = [30, 50]")


# ---- The subject table


def add_subject_table(draft: Draft, subjects: SubjectList) -> set[str]:
    """Add the subject table and a variable for each column that describes its people. Return the columns used."""
    table = subjects.table
    people = subjects.ids
    table.assigned_columns["subject"] = people.name
    draft.subjects = table.plan_keys("subject")

    dates = [column for column in table.columns.values() if column.dates is not None and column is not people]
    birth_date = table.column_for("birth_date")  # The name of the column with a usual name for that, or None.
    other_dates = [column.name for column in dates if column.name != birth_date]
    visit_date = table.column_for("capture_date") or next(iter(other_dates), None)

    used = {people.name}
    for column in table.columns.values():
        if column is people or column in dates or _is_circumstance(column.name):
            continue
        # A value that differs between a person's rows needs a date to choose by.
        changes = not people.is_unique and not is_constant(column.cells, within=people.cells)
        if changes and not (visit_date and is_demographic_name(column.name)):
            continue
        if _add_variable(draft, column, people.distinct_count, list_groups=True):
            used.add(column.name)
            if changes and visit_date:
                _choose_values_by_date(draft, table.columns[visit_date])
                used.add(visit_date)

    if birth_date and visit_date and "age" not in draft.variables:
        draft.variables["age"] = {"birth_date": birth_date, "capture_date": visit_date, "quantiles": _QUARTILES}
        used |= {birth_date, visit_date}
    return used | _default_condition_columns(table)


def _default_condition_columns(table: FilePreview) -> set[str]:
    """Return the columns, such as `device` and `site`, that an evaluation reads as conditions without being told."""
    return {name for name in table.columns if normalised_name(name) in CONDITIONS}


def _is_circumstance(name: str) -> bool:
    """Return whether a column seems to record how the data were collected, and not what a person is like."""
    if "method" in name.casefold():
        return True
    names_a_colour = "col" in name.casefold()  # `eye_colour` describes a person, although "eye" suggests an instance.
    if names_a_colour or is_demographic_name(name):
        return False
    return is_condition_name(name) or name_suggests(name, "bookkeeping", "quality", "instance")


def _choose_values_by_date(draft: Draft, date: DataColumn) -> None:
    """Add the keys that choose the earliest value for a person whose value of a variable changes from row to row."""
    draft.subjects["date"] = date.name
    draft.subjects["rule"] = Noted("first", 'which value counts where a person\'s changes; or "last"')
    _ask_date_order(draft, date)


def _ask_date_order(draft: Draft, date: DataColumn) -> None:
    """Add an open `date_order`, if the dates do not show whether the day or the month comes first."""
    try:
        as_dates(date.distinct, None)  # With no order given, this raises an error for ambiguous dates.
    except BadCellError:
        question = f'the dates, such as {date.distinct[0]}, do not show it. Write "day_first" or "month_first"'
        draft.subjects["date_order"] = Open("day_first", question)


# ---- One variable


def _add_variable(
    draft: Draft, column: DataColumn, people_count: int, name: str = "", list_groups: bool = False
) -> Keys | None:
    """Add a variable with the values of a column, and return its keys, to which the caller may add.

    By default the variable is named after the column. If `name` is given, no key says which column it comes from, and
    that is left to the caller. With `list_groups`, the groups found are written in the plan.

    If the draft already has the variable, its keys are returned unchanged. None is returned, and nothing added, if the
    values make no groups, a condition has the same name, or there are too many variables already.
    """
    keys: Keys = {}
    if not name:
        name = _readable_name(column.name, taken=draft.variables)
        if name != column.name.strip().casefold():
            keys["column"] = column.name
    # `suggested_kind` finds a kind anywhere in a name, as in `age_band`, and `exact_kind` only if it is the whole name.
    kind = suggested_kind(name)
    if not name or name in draft.conditions or (kind is None and len(draft.variables) >= _MOST_VARIABLES):
        return None
    if name in draft.variables:
        return draft.variables[name]
    if kind and exact_kind(name) is None:  # An evaluation would not tell the kind from this name.
        keys["kind"] = kind

    grouping = _grouping_keys(column, kind, people_count, list_groups)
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


def _grouping_keys(column: DataColumn, kind: VariableKind | None, people_count: int, list_groups: bool) -> Keys | None:
    """Return the keys that make groups of a column's values, or None if there would be too few groups or too many.

    Numbers with many different values are cut into quartiles. Otherwise each value is a group, once other spellings of
    it are merged and marks such as "NA" are set aside. With `list_groups`, the keys also list the groups. If "NA" or
    "none" could be a real group, the user is asked about it, and the groups are not listed.
    """
    marks = column.missing_marks
    groups = _commonest_spellings(column, marks)
    # Whole numbers that never repeat are ids, unless the name says otherwise.
    could_be_ids = len(groups) >= people_count and not column.is_fractional and kind is None
    if column.is_numeric and len(groups) > _MOST_CODES and not could_be_ids:
        # `sentinels` are codes such as -1 or 999 that lie far from the column's other numbers.
        return {"quantiles": _QUARTILES} | _assumed_missing([*column.non_numbers, *column.sentinels])
    most_groups = min(_MOST_GROUPS, max(2, people_count // 2))  # Groups must average at least two people.
    if not 2 <= len(groups) <= most_groups:
        return None

    keys: Keys = {}
    respellings: dict[str, str] = {}
    for spellings in same_groups(groups):  # Such as ["F", "Female", "woman"].
        *shorter, longest = sorted(spellings, key=len)
        respellings |= dict.fromkeys(shorter, longest)
    if respellings:
        keys["map"] = Assumed(respellings, "these are taken for other spellings of the same groups")
        groups = [group for group in groups if group not in respellings]

    # "NA" and "none" may be real groups (NA is also North America, Namibia and Native American), so the user is asked.
    has_ambiguous_mark = any(mark.casefold() in ("na", "none") for mark in marks)
    mark_cannot_be_a_group = column.is_numeric or kind in ("sex", "gender", "age", "skin_lightness")
    if has_ambiguous_mark and not mark_cannot_be_a_group and name_for_values(groups) != "sex":
        question = f"is {comma_list(map(repr, marks))} a group? Write [] if so, or {marks} if it means unknown"
        return keys | {"missing": Open(marks, question)}
    if list_groups:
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
        if not 1 < column.distinct_count <= MOST_INSTANCES or name_suggests(column.name, "condition"):
            continue
        if is_instance_name(column.name) or name_for_values(column.distinct) == "instance":
            names.append(column.name)
    return names


def instance_key(columns: Sequence[str]) -> Keys:
    """Return the key `instance`, given the names of the columns of instances, if there is exactly one.

    Several get no key: an evaluation by itself combines columns such as `hand` and `finger`.
    """
    if len(columns) != 1:
        return {}
    name = columns[0]
    if is_instance_name(name):
        return {"instance": name}
    return {"instance": Assumed(name, 'this is taken to say which eye or finger a sample is of. If not, write ""')}


# ---- The fields of sample ids


def add_id_fields(draft: Draft, link: PeopleLink) -> Noted | None:
    """Add any variables and condition in the fields of a link's ids, and return the plan's `subject_pattern`.

    That is the regular expression that takes the person out of an id. It also has a named group for each field that was
    added, and for the instance. It is None if the ids are not split.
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
    # A link is corroborated if it rests on names, labels or a table of people, and not only on the scores.
    return Noted(pattern, example) if link.is_corroborated else Assumed(pattern, example)


def _add_id_field(
    draft: Draft, texts: pl.Series, people: pl.Series, precedes_person: bool, taken: Collection[str]
) -> str | None:
    """Add one field of the ids as a variable or a condition, and return the name that it gets, or None if not added.

    `texts` has the field's text in each id, and `people` has each id's person. `taken` has the names of other fields.

    The field is a variable if each person has one value, and either the values are typical of a variable or the field
    comes before the person's, as a group's folder does. It is then added only if there is no subject table. It is the
    condition "capture" if every value has a word for a condition, as "cam1" does.
    """
    values = texts.drop_nulls().unique()
    typical_of = name_for_values(values)
    if is_constant(texts, within=people) and typical_of != "instance" and (typical_of or precedes_person):
        name = typical_of or "group"
        if name in taken or draft.has_subject_table:
            return None
        keys = _add_variable(draft, DataColumn(texts.alias(name)), people.n_unique(), name)
        return None if keys is None else name
    if all(name_suggests(value, "condition") for value in values) and "capture" not in taken:
        draft.conditions["capture"] = {}
        return "capture"
    return None


# ---- The other columns of trials and logs


def add_row_attributes(draft: Draft, table: FilePreview, link: PeopleLink | None, taken: Collection[str]) -> set[str]:
    """Add the variables, conditions and periods in a table of trials or transactions. Return the columns used.

    The columns in `taken` are passed over. Variables are added only if the draft has no subject table, and periods only
    if the table has one person per row, as a gate's log has.
    """
    untaken = [column for name, column in table.columns.items() if name not in taken and column.distinct_count > 1]
    birth_date = table.column_for("birth_date")
    date = next((column for column in untaken if column.dates is not None and column.name != birth_date), None)
    columns = [column for column in untaken if column.dates is None and not column.is_row_number]
    has_one_person_per_row = link is not None and link.has_one_person_per_row

    used: set[str] = set()
    if not draft.has_subject_table:
        used |= _add_row_variables(draft, columns, link, date)
    unused = [column for column in columns if column.name not in used]
    used |= add_conditions(draft, unused, accept_any_name=has_one_person_per_row and not table.made_up_header)
    if has_one_person_per_row and date is not None and (period := _monitoring_period(date)):
        draft.monitor = {"date": date.name, "period": Noted(period, "rates by period, with an alarm")}
        _ask_date_order(draft, date)
        used.add(date.name)
    return used | _default_condition_columns(table)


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
    """Add the variables in these columns of a table of trials, and return the columns used.

    `date` is the table's column of dates, if it has one. It is used where a person's value changes from row to row.
    """
    columns = [
        column
        for column in columns
        if not (
            _is_circumstance(column.name) or name_suggests(column.name, "measurement") or is_age_of_thing(column.name)
        )
    ]
    used: set[str] = set()
    for column in columns:
        typical_of = name_for_values(column.distinct[:50])
        looks_demographic = is_demographic_name(column.name) or typical_of not in (None, "instance")
        if column.name in used or (is_made_up_name(column.name) and not looks_demographic):
            continue
        # A column without a header is named after its values. For any other, "" means that its own name is used.
        name = typical_of if typical_of and is_made_up_name(column.name) else ""
        if link is not None and len(link.sides) == 2 and not link.has_one_person_per_row:
            used |= _add_sided_variable(draft, column, columns, link, name)
        elif link is not None:
            person_of_row = link.sides[0].people
            used |= _add_variable_of_one_side(draft, column, name, person_of_row, date, looks_demographic)
        elif looks_demographic and column.distinct_count <= _MOST_CODES:
            # The trials name nobody, so each counts as a person.
            if probe_likeness(column.name) != 0:  # The name points to one side, as `probe_sex` does.
                used |= _add_sided_variable(draft, column, columns, link=None)
            elif _add_row_variable(draft, column, people_count=len(column.cells), name=name):
                used.add(column.name)
    return used


def _add_row_variable(draft: Draft, column: DataColumn, people_count: int, name: str) -> bool:
    """Add a variable from one column of the trials, under `name` unless that is empty. Return whether it was added."""
    keys = _add_variable(draft, column, people_count, name)
    if keys is not None and name:
        keys["column"] = column.name
    return keys is not None


def _add_variable_of_one_side(
    draft: Draft, column: DataColumn, name: str, people: pl.Series, date: DataColumn | None, looks_demographic: bool
) -> set[str]:
    """Add a variable from rows that each name one person, if the column describes them. Return the columns used.

    A column that is constant for each person is added if it `looks_demographic` or if some people have several rows. A
    column that changes for some person is added only if it `looks_demographic` and there is a `date` to choose by.
    """
    if is_constant(column.cells, within=people):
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
    """Add a variable from trials with two people, as from `probe_sex` and `ref_sex`. Return the columns used.

    `column` is one of the variable's columns, and the other side's is looked for among `columns`. A single column may
    describe both sides, or only one. If `name` is empty, the variable is named after the column. `link` is None if the
    trials name nobody.
    """
    name = name or _readable_name(without_side(column.name))
    column_of_side = _columns_of_sides(column, columns, link)
    # A column with the variable's bare name would be read as the probe's.
    is_misleading = "probe" not in column_of_side and normalised_name(name) == normalised_name(column.name)
    if not column_of_side or is_misleading:
        return set()
    keys = _add_variable(draft, column, link.people_count if link else len(column.cells), name)
    if keys is None:
        return set()
    for side, column_name in column_of_side.items():
        # A column with a usual name for its side, such as `probe_sex` or `sex_probe`, is found without a key.
        if normalised_name(column_name) not in map(normalised_name, side_names(side, name)):
            keys[f"{side}_column"] = column_name
    return set(column_of_side.values())


def _columns_of_sides(column: DataColumn, columns: Sequence[DataColumn], link: PeopleLink | None) -> dict[Side, str]:
    """Return, for "probe" and "reference", the name of the column that gives that side's value of a variable.

    The candidates are `column` and those of `columns` with similar values and the same name apart from the side. A
    side's column must be constant for each of that side's people, and the names decide among several that are. A side
    without such a column is left out.
    """
    alike = []
    for other in columns:
        has_like_values = other is column or share_found(other.distinct, among=column.distinct) > 0.5
        if has_like_values and (is_made_up_name(other.name) or without_side(other.name) == without_side(column.name)):
            alike.append(other)
    alike.sort(key=lambda other: probe_likeness(other.name))

    column_of_side: dict[Side, str] = {}
    for number, side in enumerate(SIDES):
        likeliest_first = reversed(alike) if side == "probe" else alike
        for other in likeliest_first:
            if link is None or is_constant(other.cells, within=link.sides[number].people):
                column_of_side[side] = other.name
                break
    return column_of_side


# ---- Conditions


def add_conditions(
    draft: Draft, columns: Sequence[DataColumn], accept_any_name: bool = False, of_samples: bool = False
) -> set[str]:
    """Add the conditions among some columns, and return the columns used.

    With `accept_any_name`, a column of a few different words is a condition even if its name does not suggest one.
    `of_samples` says that the columns are of a sample table, and so describe both sides of a trial. A column of quality
    scores becomes the condition "quality", cut into thirds.
    """
    used: set[str] = set()
    for column in sorted(columns, key=lambda column: -probe_likeness(column.name)):
        bare_name = without_side(column.name) if name_suggests(column.name, "probe", "reference") else column.name
        # These are the column and any that differ from it only in the side, as `probe_device` and `ref_device` do.
        partners = [other.name for other in columns if without_side(other.name) == without_side(column.name)]
        on_both_sides = all(_has_column_for_side(partners, side, bare_name) for side in SIDES)

        if name_suggests(bare_name, "quality") and column.is_numeric and column.distinct_count > _MOST_CODES:
            name = "quality"
            keys = _quality_keys(column, has_two_values=on_both_sides or of_samples)
        elif _has_levels_of_a_condition(column, bare_name, accept_any_name):
            name = _readable_name(bare_name)
            keys = {}
        else:
            continue
        column_in_plan = bare_name if on_both_sides else column.name
        if normalised_name(column_in_plan) != normalised_name(name):
            keys = {"column": column_in_plan} | keys
        if not name or name in draft.variables:
            continue
        # An earlier condition of this name is kept. The column then counts as used only if it has the same keys.
        draft.conditions.setdefault(name, keys)
        if draft.conditions[name] == keys:
            used.update(partners if on_both_sides else [column.name])
    return used


def _has_column_for_side(columns: Sequence[str], side: Side, name: str) -> bool:
    """Return whether one of the columns is where an evaluation looks for a side's `name`, such as `probe_device`."""
    return not set(map(normalised_name, columns)).isdisjoint(map(normalised_name, side_names(side, name)))


def _quality_keys(column: DataColumn, has_two_values: bool) -> Keys:
    """Return the keys that cut a quality score into thirds.

    If a trial `has_two_values`, the probe's and the reference's, the lower one counts.
    """
    keys: Keys = {"quantiles": 3}
    if has_two_values:
        keys["side"] = "lower"
    if missing := [*column.non_numbers, *column.sentinels]:  # Words such as "NA", and outlying codes such as -1.
        keys["missing"] = missing
    return keys


def _has_levels_of_a_condition(column: DataColumn, name: str, accept_any_name: bool) -> bool:
    """Return whether a column, whose name without its side is `name`, holds the levels of a condition."""
    if is_demographic_name(name) or not 1 < column.distinct_count <= _MOST_GROUPS:
        return False
    has_few_values = column.distinct_count <= _MOST_CODES
    if column.is_fractional:
        # Fractions are measurements, unless there are only a few under a name such as `sdk_version`.
        return is_condition_name(name) and has_few_values
    if is_condition_name(name) or name_suggests(name, "quality"):
        return True
    holds_few_words = has_few_values and not column.is_numeric and not column.holds_yes_no
    return accept_any_name and holds_few_words and not name_suggests(name, "bookkeeping", "instance")
