"""The columns and fields that describe people or their trials: variables, conditions and dates."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

from evenmatch.draft.columns import Column, share_in, steadiness
from evenmatch.draft.files import Seen, is_unnamed
from evenmatch.draft.keys import Assumed, Draft, Keys, Noted, Open, listing
from evenmatch.draft.lookups import Roster
from evenmatch.draft.names import (
    is_demographic,
    kind_of,
    name_for,
    names_condition,
    names_instance,
    plain_name,
    probe_likeness,
    squashed,
    suggests,
    without_side,
)
from evenmatch.draft.sides import Link
from evenmatch.plan.variables import Variable
from evenmatch.read.formats.cells import BadCellError
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.people.groups import same_groups
from evenmatch.read.trials.columns import SIDES, side_names
from evenmatch.read.trials.conditions import CONDITIONS

_MOST_GROUPS = 50
_MOST_CODES = 12
_MOST_VARIABLES = 20
_FEWEST_PERIODS = 5
_QUARTILES = Noted(4, "or cut points of your own, such as bins = [30, 50]")


def add_subjects(draft: Draft, roster: Roster) -> set[str]:
    """The subject table and its variables. Gives the columns that it used."""
    table, people = roster.table, roster.ids
    table.settled["subject"] = people.name
    draft.subjects = table.keys("subject")
    dates = [column for column in table.columns.values() if column.dates is not None and column is not people]
    born = table.column("birth_date")
    visit = table.column("capture_date") or next((own.name for own in dates if own.name != born), None)
    used = {people.name}
    for column in table.columns.values():
        if column is not people and column not in dates and not _is_circumstance(column.name):
            steady = 1.0 if people.is_unique else steadiness(column.cells, people.cells)
            changes = steady < 1 and visit and is_demographic(column.name)
            if (steady == 1 or changes) and _add_variable(draft, column, people.count, whole=True):
                used |= {column.name, *_by_date(draft, table.columns[visit] if changes and visit else None)}
    if born and visit and "age" not in draft.variables:
        draft.variables["age"] = {"birth_date": born, "capture_date": visit, "quantiles": _QUARTILES}
        used |= {born, visit}
    return used | {name for name in table.columns if squashed(name) in CONDITIONS}


def _is_circumstance(name: str) -> bool:
    bookkeeping = names_condition(name) or suggests(name, "bookkeeping", "quality", "instance")
    return "method" in name.casefold() or (bookkeeping and "col" not in name.casefold() and not is_demographic(name))


def _by_date(draft: Draft, date: Column | None) -> set[str]:
    if date is None:
        return set()
    draft.subjects |= {
        "date": date.name,
        "rule": Noted("first", 'which value counts where a person\'s changes; or "last"'),
    }
    _ask_date_order(draft, date)
    return {date.name}


def _ask_date_order(draft: Draft, date: Column) -> None:
    try:
        as_dates(date.distinct, None)
    except BadCellError:
        question = f'the dates, such as {date.distinct[0]}, do not show it. Write "day_first" or "month_first"'
        draft.subjects["date_order"] = Open("day_first", question)


def _add_variable(draft: Draft, column: Column, people: int, name: str = "", whole: bool = False) -> Keys | None:
    """`whole` says that the column has every group. A `name` is given where the column is not the plan's `column`."""
    own = name or plain_name(column.name, draft.variables)
    kind = kind_of(own)
    if not own or (kind is None and len(draft.variables) >= _MOST_VARIABLES) or own in draft.conditions:
        return None
    if own in draft.variables:
        return draft.variables[own]
    keys: Keys = {} if name or own == column.name.strip().casefold() else {"column": column.name}
    keys |= {"kind": kind} if kind and Variable().kind_of(own) is None else {}
    missing: list[object] = [*column.marks]
    spellings = (
        column.cells.drop_nulls()
        .rename("group")
        .value_counts(name="rows")
        .sort("rows", "group", descending=[False, True])
    )
    groups = sorted({label.casefold(): label for label in spellings["group"] if label not in missing}.values())
    # Whole numbers that never repeat are ids.
    if column.is_numeric and len(groups) > _MOST_CODES and (len(groups) < people or column.is_fractional or kind):
        missing = [*column.words, *column.sentinels]
        keys["quantiles"] = _QUARTILES
    elif 2 <= len(groups) <= min(_MOST_GROUPS, max(2, people // 2)):
        spelt = [sorted(same, key=len) for same in same_groups(groups)]
        if respelt := {label: longest for *others, longest in spelt for label in others}:
            keys["map"] = Assumed(respelt, "these are taken for other spellings of the same groups")
        groups = [label for label in groups if label not in respelt]
        keys |= {"groups": Noted(groups, "as found in the data")} if whole else {}
    else:
        return None
    marks = listing(map(repr, missing))
    # NA is also North America, Namibia and Native American.
    if any(str(mark).casefold() in ("na", "none") for mark in missing) and not (
        column.is_numeric or kind in ("sex", "gender", "age", "skin_lightness") or name_for(groups) == "sex"
    ):
        keys.pop("groups", None)
        keys["missing"] = Open(missing, f"is {marks} a group? Write [] if so, or {missing} if it means unknown")
    elif missing:
        keys["missing"] = Assumed(missing, f"does {marks} mean unknown? It is taken to; if not, remove it here")
    draft.variables[own] = keys
    return keys


def instance_columns(columns: Iterable[Column]) -> list[str]:
    """Those of a table of samples that say which eye or finger each is of."""
    few = [own for own in columns if 1 < own.count <= 10 and not suggests(own.name, "condition")]
    return [own.name for own in few if names_instance(own.name) or name_for(own.distinct) == "instance"]


def instance_key(columns: Sequence[str]) -> Keys:
    """Several columns, such as a hand and a finger, are left for the reader to join."""
    note = 'this is taken to say which eye or finger a sample is of. If not, write ""'
    return (
        {"instance": columns[0] if names_instance(columns[0]) else Assumed(columns[0], note)}
        if len(columns) == 1
        else {}
    )


def pattern_of(draft: Draft, link: Link) -> Noted | None:
    """The `subject_pattern`, with a name for each field that tells a group, an instance or a condition."""
    sides = [side for side in link.sides if side.cut]
    if not sides or (cut := sides[0].cut) is None:
        return None
    span, names = sides[0].span, dict.fromkeys(link.instance_fields, "instance")
    people = pl.concat([side.people for side in sides])
    for at in range(len(cut.fields)):
        cells = pl.concat([side.fields[at] for side in sides])
        if at in names or span == range(at, at + 1) or not 1 < cells.n_unique() <= _MOST_CODES:
            continue
        values = cells.drop_nulls().unique()
        name = name_for(values)
        if steadiness(cells, people) == 1 and name != "instance" and (name or at < span[-1]):
            name = name or "group"
            free = name not in names.values() and "path" not in draft.subjects
            if free and _add_variable(draft, Column(cells.alias(name)), people.n_unique(), name) is not None:
                names[at] = name
        elif all(suggests(value, "condition") for value in values) and "capture" not in names.values():
            names[at], draft.conditions["capture"] = "capture", {}
    example = f"{sides[0].column.cells.drop_nulls()[0]} is a sample of {sides[0].people.drop_nulls()[0]}"
    example += ", and its `instance` an eye or finger" * bool(link.instance_fields)
    return (Noted if any(link.merit[:3]) and not link.instance_fields else Assumed)(cut.pattern(span, names), example)


def describe_rows(draft: Draft, seen: Seen, link: Link | None, taken: Collection[str]) -> set[str]:
    """Variables, conditions and dates from the other columns of trials or a log. Gives the columns that it used."""
    columns = [own for name, own in seen.columns.items() if name not in taken and own.count > 1]
    dates = [own for own in columns if own.dates is not None and own.name != seen.column("birth_date")]
    date = next(iter(dates), None)
    is_log = link is not None and link.is_log
    columns = [own for own in columns if own.dates is None and not own.is_counter]
    used = set() if "path" in draft.subjects else _variables_on_rows(draft, columns, link, date)
    used |= add_conditions(
        draft, [own for own in columns if own.name not in used], any_name=is_log and not seen.unnamed
    )
    if is_log and date is not None and date.dates is not None:
        for period, unit in ("month", "1mo"), ("week", "1w"):
            if date.dates.dt.truncate(unit).n_unique() >= _FEWEST_PERIODS:
                draft.monitor = {"date": date.name, "period": Noted(period, "rates by period, with an alarm")}
                _ask_date_order(draft, date)
                used.add(date.name)
                break
    return used | {name for name in seen.columns if squashed(name) in CONDITIONS}


def _variables_on_rows(draft: Draft, columns: Sequence[Column], link: Link | None, date: Column | None) -> set[str]:
    used: set[str] = set()
    columns = [own for own in columns if not _is_circumstance(own.name) and not suggests(own.name, "measurement")]
    for column in columns:
        told = is_demographic(column.name) or name_for(column.distinct[:50]) not in (None, "instance")
        if column.name in used or (is_unnamed(column.name) and not told):
            continue
        unnamed = (name_for(column.distinct[:50]) or "") if is_unnamed(column.name) else ""
        if link is None or len(link.sides) == 1 or link.is_log:
            people = link.sides[0].people if link else column.cells
            steady = steadiness(column.cells, people)
            shown = link is not None and steady == 1 and not people.is_unique().all()
            fits = (told or shown) and (steady == 1 or date is not None) and (link or column.count <= _MOST_CODES)
            count = people.n_unique() if link else len(people)
            if fits and link is None and probe_likeness(column.name):
                used |= _sided_variable(draft, column, columns, None)
            elif fits and (keys := _add_variable(draft, column, count, unnamed)) is not None:
                keys |= {"column": column.name} if unnamed else {}
                used |= {column.name, *_by_date(draft, date if steady < 1 else None)}
        else:
            used |= _sided_variable(draft, column, columns, link, unnamed)
    return used


def _sided_variable(
    draft: Draft, column: Column, columns: Sequence[Column], link: Link | None, name: str = ""
) -> set[str]:
    """A variable with a column for each side, or with one for both. Whose a column is shows in its values."""
    name = name or plain_name(without_side(column.name))
    pair = [own for own in columns if own is column or share_in(own.distinct, column.distinct) > 0.5]
    pair = [own for own in pair if is_unnamed(own.name) or without_side(own.name) == without_side(column.name)]
    pair.sort(key=lambda own: probe_likeness(own.name))
    sides = {}
    for at, (key, ordered) in enumerate((("probe", pair[::-1]), ("reference", pair))):
        steady = (own for own in ordered if link is None or steadiness(own.cells, link.sides[at].people) == 1)
        if (found := next(steady, None)) is not None:
            sides[key] = found.name
    if not sides or ("probe" not in sides and squashed(name) == squashed(column.name)):
        return set()
    people = pl.concat([side.people for side in link.sides]).n_unique() if link else len(column.cells)
    if (keys := _add_variable(draft, column, people, name)) is None:
        return set()
    for side, own in sides.items():
        if squashed(own) not in map(squashed, side_names("probe" if side == "probe" else "reference", name)):
            keys[f"{side}_column"] = own
    return set(sides.values())


def add_conditions(
    draft: Draft, columns: Sequence[Column], any_name: bool = False, of_samples: bool = False
) -> set[str]:
    """With `any_name`, a column of a few words is a condition whatever it is called."""
    used = set()
    for column in sorted(columns, key=lambda own: -probe_likeness(own.name)):
        name = without_side(column.name) if suggests(column.name, "probe", "reference") else column.name
        partners = [own.name for own in columns if without_side(own.name) == without_side(column.name)]
        both = all(
            any(squashed(usual) in map(squashed, partners) for usual in side_names(side, name)) for side in SIDES
        )
        keys: Keys = {"column": name if both else column.name}
        worded = any_name and not column.is_numeric and column.labels is None and column.count <= _MOST_CODES
        fits = names_condition(name) or suggests(name, "quality")
        fits = fits or (worded and not suggests(name, "bookkeeping", "instance"))
        # Only a version's number has a point and yet names something.
        fits = fits and (not column.is_fractional or (names_condition(name) and column.count <= _MOST_CODES))
        if suggests(name, "quality") and column.is_numeric and column.count > _MOST_CODES:
            name = "quality"
            keys |= {"quantiles": 3} | ({"side": "lower"} if both or of_samples else {})
            keys |= {"missing": missing} if (missing := [*column.words, *column.sentinels]) else {}
        elif not (fits and 1 < column.count <= _MOST_GROUPS) or is_demographic(name):
            continue
        name = plain_name(name)
        if squashed(str(keys["column"])) == squashed(name):
            del keys["column"]
        if name and name not in draft.variables and draft.conditions.setdefault(name, keys) == keys:
            used |= set(partners) if both else {column.name}
    return used
