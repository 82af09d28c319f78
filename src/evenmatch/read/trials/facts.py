"""Which samples each person gave, and the conditions of their capture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.dates import plain_days
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.limits import MAX_FACT_ROWS
from evenmatch.read.people.finder import open_samples, read_samples
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.trials.sides import Sides, side_names

CONDITIONS = ("device", "site", "operator", "date")
UNREAD_DATE = "date_as_written"
"""The fact of a date that cannot be put in ISO 8601 without guessing."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Facts:
    columns: dict[str, str]
    """By fact, its column on the trial rows."""
    date_order: DateOrder | None
    samples: IdIndex | None = None
    conditions: pl.DataFrame | None = None
    """A column to each fact that the sample table holds, and a row to each of `samples`."""

    def of(self, batch: Batch, probe: Ints, reference: Ints) -> pl.DataFrame:
        found = []
        for fact, column in self.columns.items():
            subjects = reference if fact == "reference_sample" else probe
            rows = _distinct(subjects, batch.frame[column])
            values = Batch(batch.frame[column].to_frame(), batch.place, batch.key).take(rows).text(column)
            found.append(_rows(subjects[rows], fact, values, self.date_order))
            if fact == "probe_sample" and self.samples is not None and self.conditions is not None:
                described = self.conditions[self.samples.exact(values)]
                found += [
                    _rows(subjects[rows], condition.name, condition, self.date_order).unique()
                    for condition in described
                ]
        return pl.concat(found)


def _distinct(subjects: Ints, values: pl.Series) -> Ints:
    """A row for each pair of subject and value, told apart by a hash, which is far quicker than by text."""
    keys = values.hash().to_numpy() ^ (subjects.astype(np.uint64) * _MIX)
    return pl.Series(keys).arg_unique().to_numpy()


def _rows(subjects: Ints, fact: str, values: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    facts = pl.repeat(fact, len(values), eager=True)
    if fact == "date":
        days = plain_days(values, order)
        facts, values = facts.set(days.is_null(), UNREAD_DATE), days.fill_null(values)
    rows = pl.DataFrame({"subject": subjects.astype(np.int64), "fact": facts, "value": values}).drop_nulls()
    # A copy of the text, which would otherwise keep its whole batch alive.
    return rows.with_columns(pl.col("value") + "")


def condition_columns(table: Table) -> dict[str, str]:
    """The conditions of capture that a table has, and their columns."""
    return {name: column for name in CONDITIONS if (column := table.find_in_all(name))}


def conditions(plan: Plan, rows: Batch, columns: Mapping[str, str]) -> dict[str, pl.Series]:
    """By fact, the text of a table that is held whole."""
    found = {name: rows.text(column) for name, column in columns.items()}
    if "date" in found:
        try:
            days = rows.dates(columns["date"], plan.subjects.date_order if plan.subjects else None)
            found["date"] = days.dt.strftime("%Y-%m-%d")
        except InputError:
            # No rate depends on this column, and the plan did not ask for it.
            found[UNREAD_DATE] = found.pop("date")
    return found


def sample_facts(subjects: Ints, values: pl.DataFrame) -> pl.DataFrame:
    """Columns of text, a row to a sample, in the form of `Trials.facts`."""
    if not values.width:
        return pl.DataFrame(schema={"subject": pl.Int64, "fact": pl.String, "value": pl.String})
    wide = values.with_columns(subject=pl.Series(subjects, dtype=pl.Int64))
    return wide.unpivot(index="subject", variable_name="fact").drop_nulls().unique()


def find_facts(plan: Plan, inputs: Inputs, sides: Sides) -> Facts | None:
    table, spec, find = sides.table, sides.spec, sides.table.find_in_all
    if sides.ids is None:
        return None
    found = {"probe_sample": find(spec.probe), "reference_sample": find(spec.reference)}
    if not sides.by_sample:
        found = {fact: column for fact, column in found.items() if column not in sides.ids}
    found |= {name: next(filter(None, map(find, [*side_names("probe", name), name])), None) for name in CONDITIONS}
    columns = {fact: column for fact, column in found.items() if column is not None}
    if columns and table.rows > MAX_FACT_ROWS:
        inputs.note(
            f"Samples and capture conditions are not counted in a table of more than {MAX_FACT_ROWS:,} comparisons, "
            "since that would hold too much of it in memory. No rate depends on them."
        )
        return None
    facts = Facts(columns, plan.subjects.date_order if plan.subjects else None)
    if sides.by_sample and spec.subject_pattern is None:
        return _with_sample_table(plan, inputs, facts, [name for name in CONDITIONS if name not in columns])
    return facts if columns else None


def _with_sample_table(plan: Plan, inputs: Inputs, facts: Facts, wanted: Sequence[str]) -> Facts:
    assert plan.samples is not None
    table = open_samples(plan, inputs)
    found = {name: column for name, column in condition_columns(table).items() if name in wanted}
    if not found:
        return facts
    sample = table.column(plan.samples.sample, "sample")
    batch = table.whole([sample, *found.values()])
    # `read_samples` keeps the first row of each sample too.
    rows = batch.required(sample).is_first_distinct()
    conditions = pl.DataFrame({name: batch.text(column) for name, column in found.items()}).filter(rows)
    return replace(facts, samples=read_samples(plan, inputs).index, conditions=conditions)
