"""How a table of comparisons names the two people of a trial, and what it says about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs

Side = Literal["probe", "reference"]
SIDES: tuple[Side, Side] = ("probe", "reference")
_PREFIXES = {"probe": ("probe",), "reference": ("reference", "bio_ref", "ref")}


@dataclass(frozen=True)
class Sides:
    table: Table
    spec: Comparisons
    ids: tuple[str, str] | None
    """The columns that name the probe and the reference. None if the trials name nobody."""
    by_sample: bool
    """Whether those hold sample ids."""
    mated: str | None


def open_comparisons(plan: Plan, system: str, inputs: Inputs) -> Sides:
    spec = plan.systems[system].comparisons
    assert spec is not None
    key = f"systems.{system}.comparisons"
    table = inputs.table(spec, key)
    mated = table.column(spec.mated, "mated") if spec.mated else table.find("mated")
    named = (spec.probe_subject, spec.reference_subject)
    direct = named != ("probe_subject", "reference_subject") or any(map(table.find, named))
    by_sample = spec.subject_pattern is not None or (not direct and plan.samples is not None)
    if table.numbered and (by_sample or plan.subjects):
        raise InputError(
            f"{table.name}: an OpenBR matrix names no samples. List them in {key}.probe_list and reference_list."
        )
    if by_sample:
        ids = table.column(spec.probe, "probe"), table.column(spec.reference, "reference")
    elif not direct and mated is not None and plan.subjects is None:
        return Sides(table, spec, None, False, mated)
    elif not direct and table.find(spec.probe) and table.find(spec.reference):
        raise InputError(
            f"{table.name}: nothing says whose samples {spec.probe!r} and {spec.reference!r} are. Give "
            f"{key}.subject_pattern or a [samples] table; or, if those columns hold subject ids, name them in "
            "`probe_subject` and `reference_subject`."
        )
    else:
        ids = table.column(named[0], "probe_subject"), table.column(named[1], "reference_subject")
    if ids[0] == ids[1]:
        raise InputError(f"{table.name}: {key} takes both the probe and the reference from {ids[0]!r}. Change one.")
    return Sides(table, spec, ids, by_sample, mated)


def side_names(side: Side, name: str) -> list[str]:
    """What a column about one side may be called, such as `probe_sex` or `sex_probe`."""
    return [spelling for word in _PREFIXES[side] for spelling in (f"{word}_{name}", f"{name}_{word}")]


def side_column(table: Table, side: Side, name: str) -> str | None:
    return next(filter(None, map(table.find, side_names(side, name))), None)


def variable_columns(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each column that a variable needs, with that variable's name."""
    for name, variable in plan.variables.items():
        for column in (*variable.columns_of(name), *filter(None, [variable.capture_date])):
            yield column, name


def demographics(plan: Plan, sides: Sides, side: Side) -> dict[str, str]:
    """By the name that the plan has for it, each column of the trial rows that describes one side."""
    table, found = sides.table, {}
    for column, name in variable_columns(plan):
        variable = plan.variables[name]
        given = variable.probe_column if side == "probe" else variable.reference_column
        if given is not None and column == variable.columns_of(name)[0]:
            own = table.find(given) or table.column(given, f"variables.{name}.{side}_column")
        else:
            # A lone column describes the probe. Where nobody is named, it is the group of the whole trial.
            lone = side == "probe" or (sides.ids is None and not variable.probe_column)
            own = side_column(table, side, column) or (table.find(column) if lone else None) or ""
        if own:
            found[column] = own
    return found


def combination(batch: Batch, columns: dict[str, str]) -> pl.Series:
    """What stands for a subject id where the trials name nobody."""
    if not columns:
        return pl.repeat("all", len(batch), eager=True)
    cells = [batch.text(column).fill_null("").str.replace_all("\x1f", "\x1f\x1e") for column in columns.values()]
    return pl.select(pl.concat_str(pl.lit("all"), *cells, separator="\x1f")).to_series()
