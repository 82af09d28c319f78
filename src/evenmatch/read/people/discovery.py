"""The people of a study that has no subject table, and the demographics on its trial rows."""

from collections.abc import Iterator

import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.embeddings import samples as embeddings
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.limits import MAX_WHOLE_ROWS
from evenmatch.read.people.finder import SubjectNames, by_value
from evenmatch.read.people.ids import Seen
from evenmatch.read.searches import sources as searches
from evenmatch.read.transactions import log
from evenmatch.read.trials.sides import SIDES, Sides, combination, demographics, open_comparisons, variable_columns

SUBJECT = "(subject)"
_TABLE = "(table)"
_READERS = {
    "transactions": log.subject_ids,
    "identification": searches.subject_ids,
    "embeddings": embeddings.subject_ids,
}


def discover(plan: Plan, inputs: Inputs) -> tuple[Batch, bool]:
    """The distinct rows of `SUBJECT` and the variables' columns, and whether the trials name nobody."""
    tables = [open_comparisons(plan, name, inputs) for name, system in plan.systems.items() if system.comparisons]
    tables += filter(None, (searches.score_list_sides(plan, name, inputs) for name in plan.systems))
    anonymous = _is_anonymous(plan, tables)
    _check_columns(plan, tables, anonymous)
    schema = dict.fromkeys([SUBJECT, _TABLE, *(column for column, _ in variable_columns(plan))], pl.String)
    known, fresh = pl.DataFrame(schema=schema), list[pl.DataFrame]()
    numbers: dict[str, str] = {}
    for table, rows in _all_rows(plan, inputs, tables):
        number = numbers.setdefault(table, str(len(numbers)))
        fresh.append(rows.drop_nulls(SUBJECT).with_columns(pl.lit(number).alias(_TABLE)))
        if sum(map(len, fresh)) > max(len(known), 100_000):
            known, fresh = _distinct([known, *fresh]), []
    known = _distinct([known, *fresh])
    _check_spellings(inputs, known, list(numbers))
    known = known.drop(_TABLE).unique().sort(pl.all())
    name = ", ".join(sides.table.name for sides in tables)
    if known.is_empty():
        raise InputError(f"{name or 'The inputs'}: no row names a known subject. Check the [samples] table.")

    def place(row: int) -> str:
        return name if anonymous else f"{name}, subject {shown(known[SUBJECT][row])}"

    if not anonymous:
        _note_lone_columns(plan, inputs, tables, known)
    if not tables:
        return Batch(known, place, "subjects"), False
    return Batch(known, place, tables[0].table.key, decimal=tables[0].spec.decimal), anonymous


def _distinct(frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(frames, how="diagonal").unique()
    if len(rows) > MAX_WHOLE_ROWS:
        raise InputError(
            f"The trial rows describe more people than the limit of {MAX_WHOLE_ROWS:,}. Check the id columns."
        )
    # A copy, or the text would keep alive every batch that it came from.
    return rows.select(pl.all() + "")


def _check_spellings(inputs: Inputs, known: pl.DataFrame, tables: list[str]) -> None:
    """00123 and 123 are two people where one table has both. Where each table has its own, nothing says."""
    ids = known.select(SUBJECT, _TABLE)
    ids = ids.with_columns(value=by_value(ids[SUBJECT]))
    if ids["value"].equals(ids[SUBJECT]):
        return
    twins = ids.unique().filter(pl.col(SUBJECT).n_unique().over("value") > 1).sort("value", SUBJECT, _TABLE)
    apart = twins.filter(pl.len().over("value") == pl.col(_TABLE).n_unique().over("value"))
    if twins.is_empty():
        return
    (one, here, _), (other, there, _) = (apart if len(apart) else twins).unique(SUBJECT, maintain_order=True)[:2].rows()
    remedy = "write the ids alike, or give a subject table and set subjects.numeric_ids = true"
    if len(apart):
        raise InputError(
            f"{tables[int(here)]} has the subject {shown(one)}, and {tables[int(there)]} has {shown(other)}. If they "
            f"are one person, {remedy}; if not, list both in a subject table."
        )
    inputs.note(
        f"Some subject ids are one number written in two ways, and count as two people. If they are not, {remedy}."
    )


def _is_anonymous(plan: Plan, tables: list[Sides]) -> bool:
    nameless = [sides for sides in tables if sides.ids is None]
    others = any(getattr(system, source) for system in plan.systems.values() for source in _READERS)
    if nameless and (others or len(nameless) < len(tables)):
        raise InputError(
            f"{nameless[0].table.name}: these trials name nobody, and the plan's other inputs do. Give "
            f"{nameless[0].table.key} its subject ids, or a plan of its own."
        )
    return bool(nameless)


def _check_columns(plan: Plan, tables: list[Sides], anonymous: bool) -> None:
    found = [demographics(plan, sides, side) for sides in tables for side in SIDES]
    for column, name in variable_columns(plan):
        if not tables:
            raise InputError(
                f"variables.{name}: the plan has no [subjects] table to take it from. Add one; any table with a "
                "column of subject ids will do."
            )
        if not (all if anonymous else any)(column in columns for columns in found):
            raise InputError(
                f"{tables[0].table.name}: there is no subject table, and no columns 'probe_{column}' and "
                f"'reference_{column}' here. Give a subject table, or name the columns in "
                f"variables.{name}.probe_column and reference_column."
            )
        if anonymous and plan.variables[name].quantiles:
            raise InputError(f"variables.{name}: quantiles are of people, and the trials name nobody. Give `bins`.")


def _note_lone_columns(plan: Plan, inputs: Inputs, tables: list[Sides], known: pl.DataFrame) -> None:
    for column, name in variable_columns(plan):
        described = any(column in demographics(plan, sides, "reference") for sides in tables)
        if not described and known.drop_nulls(column)[SUBJECT].n_unique() < known[SUBJECT].n_unique():
            inputs.note(
                f"The trial rows give {name} for the probe only, so people who are only ever references have none. "
                f"If the column describes both sides, name it in variables.{name}.reference_column too."
            )


def _all_rows(plan: Plan, inputs: Inputs, tables: list[Sides]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each with the name of its table."""
    for sides in tables:
        yield from ((sides.table.name, rows) for rows in _trial_rows(plan, inputs, sides))
    for name, system in plan.systems.items():
        for source, subject_ids in _READERS.items():
            if getattr(system, source) is not None:
                yield from ((table, ids.unique().to_frame(SUBJECT)) for table, ids in subject_ids(plan, name, inputs))


def _trial_rows(plan: Plan, inputs: Inputs, sides: Sides) -> Iterator[pl.DataFrame]:
    names = SubjectNames(plan, inputs, sides.table.key, sides.spec.subject_pattern, sides.by_sample)
    described = [demographics(plan, sides, side) for side in SIDES]
    ids = [[column] for column in sides.ids] if sides.ids else [[], []]
    wanted = [list(dict.fromkeys([*id_column, *own.values()])) for id_column, own in zip(ids, described, strict=True)]
    if not any(wanted):
        yield pl.DataFrame({SUBJECT: ["all"]})
        return
    # The two sides share a memory where their rows mean the same.
    seen = [Seen(), Seen()] if any(described) else [Seen()] * 2
    for whole in sides.table.batches([*wanted[0], *wanted[1]]):
        for id_column, own, columns, memory in zip(ids, described, wanted, seen, strict=True):
            batch = whole.take(memory.new_rows(pl.DataFrame([whole.frame[column] for column in columns])))
            subjects = names.ids(batch, id_column[0]) if id_column else combination(batch, own)
            yield pl.DataFrame({SUBJECT: subjects} | {name: batch.text(column) for name, column in own.items()})
