"""The tables of a plan whose rows are people's, and who is in those rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.read.embeddings.samples import vector_sides
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import open_samples, positions_in, read_samples, sample_rows
from evenmatch.read.searches.sources import search_sides
from evenmatch.read.transactions.log import log_sides
from evenmatch.read.trials.columns import SIDES, Side, side_column
from evenmatch.read.trials.conditions import is_declared, locate, wanted_conditions
from evenmatch.read.trials.levels import moments
from evenmatch.read.trials.model import ATTACK, NON_MATED, PERIOD
from evenmatch.read.trials.sides import Sides, combination, open_comparisons
from evenmatch.read.trials.unnamed import UNNAMED, names_by_side, unnamed_among, unnamed_people

SUBJECT = "(subject)"
DATE = "(date)"
Described = Mapping[Side, Mapping[str, str]]
"""For each side, the columns that describe its people, by the plan's name for them."""


def all_sides(plan: Plan, inputs: Inputs) -> list[Sides]:
    """Every table whose rows are people's trials, searches, vectors or transactions."""
    found: list[Sides | None] = []
    for name, system in plan.systems.items():
        found.append(open_comparisons(plan, name, inputs) if system.comparisons else None)
        found.append(search_sides(plan, name, inputs) if system.identification else None)
        found.append(vector_sides(plan, name, inputs) if system.embeddings else None)
        found.append(log_sides(plan, name, inputs) if system.transactions else None)
    return list(filter(None, found))


def unnamed_ids(plan: Plan, inputs: Inputs) -> list[pl.Series]:
    """Ids for the people whom no table can list."""
    tables = (open_comparisons(plan, name, inputs) for name, system in plan.systems.items() if system.comparisons)
    return [unnamed_among(unnamed_people(plan, inputs, sides)) for sides in tables if sides.unnamed]


def check_conditions(plan: Plan, inputs: Inputs, subject_columns: Sequence[str]) -> None:
    """Refuses a declared condition, or a monitor's date, that no input has."""
    for name, spec in wanted_conditions(plan).items():
        tables = all_sides(plan, inputs) if is_declared(plan, name) else []
        if tables and not any(
            locate(plan, inputs, name, own.table, own.samples, subject_columns, not own.compares) for own in tables
        ):
            known = [column for own in tables for column in own.table.columns[:200]]
            known += [*(open_samples(plan, inputs).columns if plan.samples else ()), *subject_columns]
            column, key = spec.column or name, "monitor.date" if name == PERIOD else f"conditions.{name}.column"
            remedy = f"{suggestion(column, dict.fromkeys(known))} The plan's key for it is {key}."
            if column in known:
                remedy = "The sample table has it, and the trials need their sample ids: set `probe` and `reference`."
            raise InputError(
                f"{tables[0].table.name}: no column {column!r} here or in the plan's other inputs. {remedy}"
            )


def _dates(plan: Plan, inputs: Inputs, sides: Sides, needed: bool) -> tuple[str, Callable[[Batch], pl.Series]] | None:
    """The column that dates a table's rows, and how."""
    table, spec = sides.table, plan.subjects
    stated = spec.date if spec and spec.path == () else None
    if (name := (plan.monitor.date if plan.monitor else None) or stated) is None:
        return None
    order, sample = spec.date_order if spec else None, sides.samples.get("probe")
    if column := side_column(table, "probe", name) or table.find(name):
        return column, lambda batch: moments(batch, column, order)
    if plan.samples and sample and (listed := open_samples(plan, inputs).find(name)):
        dates = moments(sample_rows(plan, inputs, [listed]), listed, order).extend_constant(None, 1)
        return sample, lambda batch: dates.gather(positions_in(read_samples(plan, inputs).index, batch, sample))
    if needed and name == stated:
        table.column(name, "subjects.date")
    return None


def _distinct(batch: Batch, columns: Sequence[str], rows: Ints) -> Ints:
    """Of some rows, the first with each combination of cells."""
    encoded = map(batch.encoded, columns)
    cells = pl.DataFrame({str(at): own if codes is None else codes for at, (codes, own) in enumerate(encoded)})
    cells = cells if len(rows) == len(batch) else cells[rows]
    firsts = cells.select((pl.struct(pl.all()) if len(columns) > 1 else pl.first()).arg_unique())
    return rows.take(firsts.to_series().to_numpy())


def people_in(plan: Plan, inputs: Inputs, sides: Sides, described: Described, dated: bool) -> Iterator[pl.DataFrame]:
    """Rows of `SUBJECT`, the described columns and any date. Without dates, a batch's repeats are left out."""
    names = names_by_side(plan, inputs, sides)
    wanted = {
        side: list(dict.fromkeys([*(names[side][:1] if names else ()), *described[side].values()]))
        for side in (SIDES[:1] if sides.one_person else SIDES)
    }
    if not any(wanted.values()):
        yield pl.DataFrame({SUBJECT: ["all"]})
        return
    dates = _dates(plan, inputs, sides, any(described.values())) if dated else None
    columns = [*(column for own in wanted.values() for column in own), *sides.labels.columns, *(dates or ())[:1]]
    for whole in sides.table.batches(list(dict.fromkeys(columns))):
        kinds, when = sides.labels.of(whole), dates[1](whole) if dates else None
        for side, own in wanted.items():
            rows: Ints = np.arange(len(whole))
            if kinds is not None and side == (sides.unnamed or "probe") and not sides.one_person:
                # An attack has one person, as has a mated trial of which one side is named.
                rows = np.flatnonzero(kinds == NON_MATED if sides.unnamed else kinds != ATTACK)
            rows = rows if when is not None else _distinct(whole, own, rows)
            batch = whole.take(rows)
            subjects = names[side][1].ids(batch, names[side][0]) if names else combination(batch, dict(described[side]))
            values = {name: batch.text(column) for name, column in described[side].items()}
            frame = pl.DataFrame({SUBJECT: subjects} | values | ({} if when is None else {DATE: when.gather(rows)}))
            yield frame.filter(pl.col(SUBJECT).str.starts_with(UNNAMED)) if side == sides.unnamed else frame
