"""Tables of published rates or counts, wide or long."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from evenmatch.errors import InputError
from evenmatch.read.batch import Batch
from evenmatch.read.published_columns import Columns, Values, columns_of, metric_named
from evenmatch.read.table import Table

DEFAULT_VARIABLE = "group"
MAX_FIGURES = 200_000
MAX_GROUPS = 500
_NOT_GIVEN = ("NA", "N/A", "n/a", "na", "-", "--", "–", "—", "#N/A", "null", "NULL", "None")
_TOTALS = ("overall", "all", "total", "(all)", "(overall)", "all groups", "everyone")


@dataclass(frozen=True)
class Figure:
    """One rate of one system."""

    system: str
    variable: str | None
    group: str | None
    """None for the overall rate, or with a variable for its pool."""
    metric: str
    rate: float
    errors: int | None = None
    trials: int | None = None
    subjects: int | None = None


@dataclass
class Published:
    figures: list[Figure] = field(default_factory=list)
    ledger: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows by table and reason."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Entry:
    figure: Figure
    batch: Batch
    row: tuple[str, int]
    """The table's name in the ledger, and the row's position in it."""


def read_published(tables: Sequence[Table]) -> Published:
    """The figures of several tables as one. A figure may be repeated, but not contradicted."""
    published = Published()
    entries: list[_Entry] = []
    reasons: dict[tuple[str, int], str] = {}
    for table in tables:
        batch, columns = table.whole(), columns_of(table)
        if len(batch) * len(columns.values) > MAX_FIGURES:
            raise InputError(f"{table.name}: passes the limit of {MAX_FIGURES:,} rates. Split the table.")
        published.notes += columns.notes
        published.ledger.update({(table.name, reason): rows for reason, rows in batch.set_aside.items()})
        reasons |= {(table.name, row): "no_rate" for row in range(len(batch))}
        metrics, others = _metrics(batch, columns, published.notes)
        reasons |= {(table.name, row): "other_metric" for row in others}
        found = [
            _Entry(figure, batch, (table.name, row))
            for row, figure in _figures(batch, columns, metrics, published.notes)
        ]
        if not found:
            raise InputError(f"{table.name}: holds no rate of a known metric, such as FMR or FNMR. Check the file.")
        entries += found
    published.figures = _without_repeats(_one_spelling(entries, published.notes), reasons)
    published.ledger.update((table, reason) for (table, _), reason in reasons.items())
    groups = Counter(variable for variable, _ in {(f.variable, f.group) for f in published.figures if f.group})
    if not groups:
        raise InputError(
            f"{tables[0].name}: gives no rate of any group. Add a `group` column, or name columns as FNMR.GROUP."
        )
    if max(groups.values()) > MAX_GROUPS:
        raise InputError(f"{tables[0].name}: passes the limit of {MAX_GROUPS} groups to a variable. Merge some.")
    return published


def _metrics(batch: Batch, columns: Columns, notes: list[str]) -> tuple[list[str | None], list[int]]:
    """Each row's metric where a column names it, and the rows of other metrics."""
    if columns.metric is None:
        return [None] * len(batch), []
    names = batch.text(columns.metric).to_list()
    known = {name: metric_named(name, notes) for name in dict.fromkeys(names) if name is not None}
    if others := [repr(name) for name, metric in known.items() if metric is None]:
        notes.append(f"Rows of metrics that are not compared were set aside: {', '.join(others[:20])}.")
    return [known.get(name) for name in names], [i for i, name in enumerate(names) if name and not known[name]]


def _figures(
    batch: Batch, columns: Columns, metrics: list[str | None], notes: list[str]
) -> Iterator[tuple[int, Figure]]:
    def labels(column: str | None) -> list[str | None]:
        return batch.text(column).to_list() if column else [None] * len(batch)

    named = labels(columns.metric)
    wanted = np.array([bool(metric) or name is None for metric, name in zip(metrics, named, strict=True)])
    rows, kept = np.flatnonzero(wanted).tolist(), batch.where(wanted, "other_metric")
    systems, variables, groups = labels(columns.system), labels(columns.variable), labels(columns.group)
    blanks = totals = 0
    for values in columns.values:
        for row, numbers in zip(rows, _numbers(kept, values), strict=True):
            system, metric = systems[row], values.metric or metrics[row]
            if numbers is None:
                blanks += system is not None
                continue
            if system is None or metric is None:
                column = columns.system if system is None else columns.metric
                raise batch.error(row, f"{column!r} is blank. Fill it in on every row, merged cells included.")
            group, variable = values.group or groups[row], variables[row]
            if group is None or group.casefold() in _TOTALS:
                totals += 1
                group, variable = None, None if (variable or "all").casefold() in _TOTALS else variable
            elif variable is None and columns.variable:
                raise batch.error(row, f"{columns.variable!r} is blank. Fill it in on every row of a group.")
            else:
                variable = variable or DEFAULT_VARIABLE
            yield row, Figure(system, variable, group, metric, *numbers)
    if blanks:
        notes.append(f"Cells that give no rate, or no trials, were skipped: {blanks:,}.")
    if totals:
        notes.append(f"Rates with no group, or one such as “overall”, were taken as totals: {totals:,}.")


def _numbers(batch: Batch, values: Values) -> Iterator[tuple[float, int | None, int | None, int | None] | None]:
    """Each row's rate, errors, trials and subjects. None where it gives no rate."""
    counts = (_counts(batch, column) for column in (values.errors, values.trials, values.subjects))
    for row, (rate, errors, trials, subjects) in enumerate(zip(_rates(batch, values), *counts, strict=True)):
        if errors is not None and trials is not None:
            if errors > trials:
                raise batch.error(row, f"{errors:,} errors in {trials:,} trials. Are the columns swapped?")
            if trials and rate is not None and abs(rate - errors / trials) > _last_digit(rate):
                raise batch.error(
                    row,
                    f"the rate {rate:g} is not {errors:,} errors in {trials:,} trials. Correct it, or if it is a "
                    f"percentage name its column '{values.rate} (%)'.",
                )
            yield (errors / trials, errors, trials, subjects) if trials else None
        elif rate is None and errors is not None:
            raise batch.error(row, "gives errors without trials or a rate. Add one of them.")
        else:
            yield None if rate is None or trials == 0 else (rate, None, trials, subjects)


def _rates(batch: Batch, values: Values) -> list[float | None]:
    if values.rate is None:
        return [None] * len(batch)
    texts = batch.text(values.rate).to_list()
    if any("," in (text or "") for text in texts):  # No rate runs to thousands.
        batch = replace(batch, decimal=",")
    rates: list[float | None] = []
    for row, number in enumerate(batch.numbers(values.rate, missing=_NOT_GIVEN, percent=True).tolist()):
        rate = number / 100 if values.percent and "%" not in (texts[row] or "") else number
        if rate < 0 or rate > 1:
            raise batch.error(
                row,
                f"{values.rate!r} holds {texts[row]!r}, which is not a rate from 0 to 1. Write a percentage as "
                "1.5%, or end the column's name with (%).",
            )
        # Dividing by 100 leaves noise in the last digit, and 0.7% would not tie with 0.007.
        rates.append(None if math.isnan(rate) else abs(float(f"{rate:.15g}")))
    return rates


def _counts(batch: Batch, column: str | None) -> list[int | None]:
    if column is None:
        return [None] * len(batch)
    numbers = replace(batch, decimal=_mark_in_counts(batch, column)).numbers(column, missing=_NOT_GIVEN).tolist()
    for row, number in enumerate(numbers):
        if not math.isnan(number) and not (0 <= number <= 1e15 and number.is_integer()):
            raise batch.error(row, f"{column!r} holds {number:g}, which is not a count. Give a whole number.")
    return [None if math.isnan(number) else int(number) for number in numbers]


def _mark_in_counts(batch: Batch, column: str) -> str | None:
    """Counts are whole, so 22,350 and 22.350 are both thousands. Only 22.000 can be in doubt."""
    texts = [text or "" for text in batch.text(column).to_list()]
    for mark, other in (",.", ".,"):
        marked = [(row, text) for row, text in enumerate(texts) if mark in text]
        if marked and all(re.fullmatch(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+", text) for _, text in marked):
            doubtful = all(text.partition(mark)[2] == "000" for _, text in marked)
            if doubtful and mark == (batch.likely_decimal or "."):
                row, text = marked[0]
                raise batch.error(row, f"{column!r} holds {text!r}, which may be thousands. Write plain digits.")
            return other
    return None


def _last_digit(rate: float) -> float:
    return 10.0 ** int(Decimal(f"{rate:.9g}").as_tuple().exponent)


def _one_spelling(entries: list[_Entry], notes: list[str]) -> list[_Entry]:
    """Names that differ only in case are one, under their commonest spelling."""
    figures = [entry.figure for entry in entries]
    systems = _spellings((figure.system for figure in figures), notes)
    variables = _spellings((figure.variable for figure in figures), notes)
    by_variable = defaultdict(list)
    for figure in figures:
        by_variable[variables.get(figure.variable)].append(figure.group)
    groups = {variable: _spellings(names, notes) for variable, names in by_variable.items()}
    spelled = []
    for entry, old in zip(entries, figures, strict=True):
        variable = variables.get(old.variable)
        new = replace(old, system=systems[old.system], variable=variable, group=groups[variable].get(old.group))
        spelled.append(replace(entry, figure=new))
    return spelled


def _spellings(names: Iterable[str | None], notes: list[str]) -> dict[str | None, str]:
    counts = Counter(name for name in names if name is not None)
    chosen: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        if (usual := chosen.setdefault(name.casefold(), name)) != name:
            notes.append(f"{name!r} was read as {usual!r}.")
    return {name: chosen[name.casefold()] for name in counts}


def _without_repeats(entries: list[_Entry], reasons: dict[tuple[str, int], str]) -> list[Figure]:
    seen: dict[tuple[str | None, ...], _Entry] = {}
    for entry in entries:
        figure = entry.figure
        first = seen.setdefault((figure.system, figure.variable, figure.group, figure.metric), entry)
        if first is entry:
            reasons[entry.row] = "used"
        elif first.figure != figure:
            raise entry.batch.error(
                entry.row[1],
                f"the {figure.metric} of {figure.system!r} for {figure.group or 'everyone'!r} differs from that "
                f"in {first.batch.place(first.row[1])}. Keep one, or tell them apart by the system's name or a "
                "`variable` column.",
            )
        elif reasons[entry.row] != "used":
            reasons[entry.row] = "duplicate"
    return [entry.figure for entry in seen.values()]
