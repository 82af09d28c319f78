"""Continuous variables: readings, ages from dates, and values that cannot be right."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Kind
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.dates import order_shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import open_samples, subject_text
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.records import Records

POSSIBLE: dict[Kind | None, tuple[float, float, str]] = {
    "age": (0, 125, "below 0 or above 125"),
    "height": (1e-9, 280, "0 or less, or above 280"),
    "weight": (1e-9, 900, "0 or less, or above 900"),
    "skin_lightness": (1e-9, 100, "0 or less, or above 100"),
}
"""Wide enough for any usual unit."""


def impossible(name: str, kind: Kind | None, values: Floats, person: Ints) -> list[str]:
    """A warning, where some readings look like codes for "unknown". `values` has a row to each of `person`."""
    if kind not in POSSIBLE:
        return []
    lowest, highest, words = POSSIBLE[kind]
    people = len(np.unique(person[((values < lowest) | (values > highest)).any(axis=1)]))
    if not people:
        return []
    return [
        f"{people:,} {'person has' if people == 1 else 'people have'} a value of {name} that is {words}, and it was "
        f'used as given. If it stands for "unknown", list it in variables.{name}.missing.'
    ]


def readings(batch: Batch, name: str, columns: Sequence[str], missing: Sequence[str | float]) -> Floats:
    """A column of the matrix to each column of readings."""
    key = f"variables.{name}.missing"
    values = np.column_stack([batch.numbers(column, missing, key=key) for column in columns])
    if len(rows := np.flatnonzero(np.isinf(values).any(axis=1))):
        raise batch.error(rows[0], f"{name} is infinite. Correct it, or leave the cell blank.")
    return values


def dates_of(batch: Batch, columns: Sequence[str], order: DateOrder | None) -> list[pl.Series]:
    """Columns of one table are taken to agree on whether the day or the month is first."""
    orders = [order_shown(batch.text(column)) for column in columns]
    shared = next(filter(None, orders), None)
    return [batch.dates(column, order or own or shared) for column, own in zip(columns, orders, strict=True)]


def first_captures(plan: Plan, inputs: Inputs, name: str, ids: pl.Series) -> pl.DataFrame:
    """`person` and `date` from the sample table."""
    column = plan.variables[name].capture_date
    assert plan.samples is not None and column is not None
    table = open_samples(plan, inputs)
    subject = table.column(plan.samples.subject, "subject")
    column = table.column(column, f"variables.{name}.capture_date")
    batch = table.whole([subject, column])
    person = IdIndex(ids).exact(subject_text(plan, batch.required(subject)))
    dates = batch.dates(column, plan.subjects.date_order if plan.subjects else None)
    return pl.DataFrame({"person": person, "date": dates}).filter(pl.col("person") >= 0)


def ages(records: Records, name: str, born: pl.Series, captures: pl.DataFrame) -> pl.Series:
    """Each person's age in completed years at their first capture."""
    earliest = captures.group_by("person").agg(pl.col("date").min())
    captured = records.spread(earliest["person"], earliest["date"]).dt.date()
    born = records.settle(born.dt.date(), "the date of birth")
    if (person := first(born > captured)) is not None:
        raise InputError(
            f"{records.batch.place(int(np.argmax(records.person == person)))}: subject {shown(records.ids[person])} "
            f"was born on {born[person]}, after their first capture on {captured[person]}. Correct the date, or "
            f"list it in variables.{name}.missing."
        )

    def day_of_year(dates: pl.Series) -> pl.Series:
        return dates.dt.month().cast(pl.Int32) * 100 + dates.dt.day()

    before_birthday = (day_of_year(captured) < day_of_year(born)).cast(pl.Int32)
    return (captured.dt.year() - born.dt.year() - before_birthday).cast(pl.Float64)
