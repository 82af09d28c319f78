"""Each person's value of a demographic variable."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import MAX_GROUPS, Variable
from evenmatch.read.finder import open_samples, subject_text
from evenmatch.read.groups import binned, named
from evenmatch.read.inputs import Inputs
from evenmatch.read.people import People
from evenmatch.read.population import MISSING, Grouping

MULTIPLE = "(multiple)"
_POSSIBLE = {"age": (0, 122), "skin_lightness": (1, 100), "weight": (0.2, 700), "height": (0.2, 275)}
"""Wide enough for any common unit."""


def read_variable(plan: Plan, inputs: Inputs, people: People, name: str, anonymous: bool) -> Grouping:
    variable, key = plan.variables[name], f"variables.{name}"
    missing = (*variable.missing, *(plan.subjects.missing if plan.subjects else ()))
    column_key = f"{key}.{'birth_date' if variable.birth_date else 'column'}"
    columns = [people.column(column, column_key) for column in variable.columns_of(name)]
    if not variable.continuous:
        return named(name, people.one(name, _labels(people, name, variable, columns[0], missing)))
    if anonymous and variable.quantiles:
        raise InputError(f"{key}.quantiles: these are of people, and the trials name nobody. Give {key}.bins.")
    if variable.birth_date:
        values = seen = _ages(plan, inputs, people, name, columns[0])
    else:
        readings = pl.DataFrame(
            {str(at): people.rows.numbers(column, missing, key=f"{key}.missing") for at, column in enumerate(columns)},
            nan_to_null=True,
        )
        seen = pl.concat(readings.get_columns())
        if len(infinite := seen.is_infinite().arg_true()):
            raise people.rows.error(
                infinite[0] % len(readings), f"{name} is infinite. Correct it, or list it in {key}.missing."
            )
        if variable.average:
            totals = people.each(readings.sum_horizontal(), pl.col("value").sort().sum())
            counts = people.each(readings.select(pl.all().is_not_null()).sum_horizontal(), pl.col("value").sum())
            values = totals / counts
        else:
            values = people.one(name, readings.mean_horizontal())
    low, high = _POSSIBLE.get(variable.kind_of(name) or "", (-np.inf, np.inf))
    if len(odd := seen.filter(~seen.is_between(low, high))):
        people.notes.append(
            f"{len(odd):,} values of {name} are not possible, such as {odd.sort()[0]:g}, and were used as they are. "
            f"If they mean unknown, list them in {key}.missing."
        )
    return binned(name, values.cast(pl.Float64).to_numpy(), variable)


def _labels(people: People, name: str, variable: Variable, column: str, missing: Sequence[str | float]) -> pl.Series:
    """Each row's group."""
    text = people.rows.text(column)
    if (distinct := text.n_unique()) > 20 * MAX_GROUPS and not variable.map:
        raise _too_many(people, name, distinct)
    unknown = {_folded(value if isinstance(value, str) else f"{value:.15g}") for value in (*missing, MISSING)}
    renamed = {_folded(old): new.strip() for old, new in variable.map.items()}
    groups: dict[str, str] = {}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, rows in text.drop_nulls().alias("cell").value_counts().rows():
        whole = _folded(cell) in renamed or _folded(cell) in unknown or not variable.multi_select
        answers = [answer.strip() for answer in ([cell] if whole else cell.split(variable.multi_select))]
        answers = [renamed.get(_folded(answer), answer) for answer in answers if _folded(answer) not in unknown]
        if chosen := {_folded(answer): answer for answer in answers if answer and answer != MISSING}:
            label = MULTIPLE if len(chosen) > 1 else chosen.popitem()[1]
            groups[cell] = _folded(label)
            spellings[_folded(label)][label] += rows
    if len(spellings) > MAX_GROUPS:
        raise _too_many(people, name, len(spellings))
    commonest = {group: min(seen, key=lambda label: (-seen[label], label)) for group, seen in spellings.items()}
    # The plan's own spelling wins, so that its baseline and its map keep their meaning.
    commonest |= {_folded(label): label for label in (*renamed.values(), *filter(None, [variable.baseline]))}
    if merged := sorted(" and ".join(map(repr, sorted(seen))) for seen in spellings.values() if len(seen) > 1):
        people.notes.append(
            f"Spellings of {name} that differ only in case or spaces were merged: {'; '.join(merged[:10])}."
        )
    return text.replace_strict(
        {cell: commonest[group] for cell, group in groups.items()}, default=None, return_dtype=pl.String
    )


def _ages(plan: Plan, inputs: Inputs, people: People, name: str, column: str) -> pl.Series:
    """Completed years at the first capture."""
    capture, key = plan.variables[name].capture_date or "", f"variables.{name}.capture_date"
    order = plan.subjects.date_order if plan.subjects else None
    born = people.one(name, people.rows.dates(column, order).dt.date(), may_change=False)
    if plan.samples is not None and (found := (table := open_samples(plan, inputs)).find(capture)):
        subject = table.column(plan.samples.subject, "subject")
        rows = table.whole([subject, found])
        days = pl.DataFrame({"subject": subject_text(plan, rows.required(subject)), "day": rows.dates(found, order)})
        earliest = days.group_by("subject").min()
        captured = people.ids.to_frame().join(earliest, on="subject", how="left", maintain_order="left")["day"]
    else:
        captured = people.each(people.rows.dates(people.column(capture, key), order), pl.col("value").min())
    later, earlier = (day.dt.strftime("%Y%m%d").cast(pl.Int64) for day in (captured, born))
    return ((later - earlier) // 10_000).cast(pl.Float64)


def _too_many(people: People, name: str, values: int) -> InputError:
    return InputError(
        f"{people.rows.place(0).rpartition(',')[0]}: {name} has {values:,} different values, past the limit of "
        f"{MAX_GROUPS:,} groups. If it is a measurement, give variables.{name}.bins or quantiles; otherwise merge "
        f"groups with variables.{name}.map."
    )


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
