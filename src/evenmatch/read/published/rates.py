"""Reading tables of published error rates or counts into one list of figures.

A *figure* is one rate of one system, for one group or for everyone. A *variable*, such as sex, is what the groups
belong to. A *long* table has a column `metric` and one figure on each row. A *wide* table names the metric in the
header of each column, as in `FNMR.Female`, so a row gives several figures.

`ColumnRoles` says which columns name each row's system, variable, group and metric. Each of its `FigureColumns` names
the columns that together give one figure: a rate, or counts, or both. A `Batch` holds a table's rows, and can name the
file and line of each. A *success rate*, such as TAR, is 1 minus an error rate.

Every row is accounted for in the *ledger*: as `used`, or under the reason why it was not.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import InputTable
from evenmatch.read.published.columns import (
    EVERYONE_NAMES,
    LOOSE_NAMES,
    ColumnRoles,
    FigureColumns,
    WrittenMetric,
    column_roles,
    metrics_to_read,
    parse_metric,
    summaries_among,
)

DEFAULT_VARIABLE = "group"
"""The variable that the groups belong to, in a table that names none."""
MAX_FIGURES = 200_000
MAX_GROUPS = 500

_MAX_COUNT = 1e15
_MOST_METRICS_LISTED = 20
_NOT_GIVEN = ("NA", "N/A", "n/a", "na", "-", "--", "–", "—", "#N/A", "null", "NULL", "None")
_SUMMARIES_OF_SYSTEMS = (
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "minimum",
    "max",
    "maximum",
    "std",
    "stdev",
    "std dev",
)
"""What a table may write in place of a system, on a row that sums up the others."""


@dataclass(frozen=True)
class PublishedFigure:
    """One rate of one system, with the counts behind it where the table gives them."""

    system: str
    variable: str | None
    group: str | None
    """None for a rate of everyone. If `variable` is given, that means all the groups of that variable together."""
    metric: str
    rate: float
    errors: int | None = None
    trials: int | None = None
    subjects: int | None = None


@dataclass
class Published:
    """All that was read from some tables of published rates."""

    figures: list[PublishedFigure] = field(default_factory=list)
    ledger: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many rows there were, by the table's name and by `used` or the reason why they were not used."""
    notes: list[str] = field(default_factory=list)


class _RowId(NamedTuple):
    """A table's name in the ledger, and a row's position in that table."""

    table: str
    position: int


@dataclass(frozen=True)
class _LocatedFigure:
    """A figure, with the row that it came from and the batch that can name that row's line."""

    figure: PublishedFigure
    batch: Batch
    row: _RowId


class _RateAndCounts(NamedTuple):
    """The numbers of one figure."""

    rate: float
    errors: int | None
    trials: int | None
    subjects: int | None


def read_published(tables: Sequence[InputTable]) -> Published:
    """Read the figures of several tables as one list. A figure may be repeated, but not contradicted."""
    published = Published()
    located: list[_LocatedFigure] = []
    reasons: dict[_RowId, str] = {}
    for table in tables:
        located += _read_table(table, published, reasons)
    published.notes = list(dict.fromkeys(published.notes))
    published.figures = _without_repeats(_with_one_spelling(located, published.notes), reasons)
    published.ledger.update((row.table, reason) for row, reason in reasons.items())
    _check_groups(published.figures, tables[0].name)
    return published


def _read_table(table: InputTable, published: Published, reasons: dict[_RowId, str]) -> list[_LocatedFigure]:
    """Return the figures of one table. This also adds to `published` and to `reasons`.

    `published` gets the table's notes, and the count of rows that the file's reader left out, such as comments.
    `reasons` gets a ledger reason for every other row. A row that may hold a figure gets `no_rate` for now, and
    `_without_repeats` later changes that to `used` or `duplicate` if it did give one.
    """
    table.check_same_columns()
    batch = table.whole(table.columns)
    roles = column_roles(table, published.notes)
    if len(batch) * len(roles.figures) > MAX_FIGURES:
        raise InputError(f"{table.name}: passes the limit of {MAX_FIGURES:,} rates.", "Split the table.")
    published.ledger.update({(table.name, reason): rows for reason, rows in batch.set_aside.items()})

    summary_rows = _summary_rows(batch, roles, published.notes)
    metrics, rows_of_other_metrics = _metrics_of_rows(table.name, batch, roles, published.notes)
    wanted_rows = []
    for row in range(len(batch)):
        if row in summary_rows:
            reason = "summary_row"
        elif row in rows_of_other_metrics:
            reason = "other_metric"
        else:
            reason = "no_rate"
            wanted_rows.append(row)
        reasons[_RowId(table.name, row)] = reason

    figures = list(_figures_of_rows(batch, wanted_rows, roles, metrics, published.notes)) if wanted_rows else []
    if not figures:
        raise InputError(f"{table.name}: holds no rate of a known metric, such as FMR or FNMR.", "Check the file.")
    located = [_LocatedFigure(figure, batch, _RowId(table.name, row)) for row, figure in figures]
    return _with_loose_names_read(located, published.notes)


def _with_loose_names_read(located: Sequence[_LocatedFigure], notes: list[str]) -> list[_LocatedFigure]:
    """Return the figures with FRR and FAR read as FNMR and FMR, and add a note that says so.

    Where a system has both FRR and FNMR for some group, the table tells them apart, and that system's FRR stays a rate
    of transactions. The same goes for FAR and FMR.
    """
    given = {(item.figure.system, item.figure.variable, item.figure.group, item.figure.metric) for item in located}
    told_apart = set()
    for system, variable, group, metric in given:
        if metric in LOOSE_NAMES and (system, variable, group, LOOSE_NAMES[metric]) in given:
            told_apart.add((system, metric))

    read = []
    for item in located:
        figure = item.figure
        if figure.metric in LOOSE_NAMES and (figure.system, figure.metric) not in told_apart:
            notes.append(f"{figure.metric.upper()} was read as {LOOSE_NAMES[figure.metric].upper()}.")
            figure = replace(figure, metric=LOOSE_NAMES[figure.metric])
        read.append(replace(item, figure=figure))
    return read


def _check_groups(figures: Sequence[PublishedFigure], table_name: str) -> None:
    """Refuse figures among which there is no group at all, or a variable with too many."""
    groups = {(figure.variable, figure.group) for figure in figures if figure.group}
    if not groups:
        raise InputError(
            f"{table_name}: gives no rate of any group.", "Add a `group` column, or name columns as FNMR.GROUP."
        )
    groups_per_variable = Counter(variable for variable, _ in groups)
    if max(groups_per_variable.values()) > MAX_GROUPS:
        raise InputError(f"{table_name}: passes the limit of {MAX_GROUPS} groups to a variable.", "Merge some.")


# What each row is about.


def _labels(batch: Batch, column: str | None) -> list[str | None]:
    """Return a column as text, with None for a blank. If there is no such column, every row is blank."""
    if not column:
        return [None] * len(batch)
    return batch.text(column).to_list()


def _summary_rows(batch: Batch, roles: ColumnRoles, notes: list[str]) -> set[int]:
    """Return the rows whose system or group is really a summary, such as "Total" or "Avg", and add a note on them."""
    name_by_row = {}
    for row, system in enumerate(_labels(batch, roles.system)):
        if system and _fold_label(system) in _SUMMARIES_OF_SYSTEMS:
            name_by_row[row] = system
    groups = _labels(batch, roles.group)
    summaries = summaries_among({group for group in groups if group})
    for row, group in enumerate(groups):
        if group and group in summaries:
            name_by_row[row] = group
    if name_by_row:
        listed = ", ".join(map(repr, sorted(set(name_by_row.values()))))
        notes.append(f"Rows that sum up other rows were set aside: {listed}.")
    return set(name_by_row)


def _metrics_of_rows(
    table_name: str, batch: Batch, roles: ColumnRoles, notes: list[str]
) -> tuple[list[WrittenMetric | None], set[int]]:
    """Return the metric of each row of a long table, and the set of rows whose metric is not to be read.

    The list has None for the rows in that set and for rows that name no metric, as all do in a wide table. `notes` gets
    a note on the metrics that are not read.
    """
    names = _labels(batch, roles.metric)
    parsed = {name: parse_metric(name) for name in dict.fromkeys(names) if name is not None}
    wanted = metrics_to_read(filter(None, parsed.values()), table_name, notes)
    other_names = [name for name, metric in parsed.items() if metric not in wanted]
    if other_names:
        listed = ", ".join(map(repr, other_names[:_MOST_METRICS_LISTED]))
        notes.append(f"Rows of metrics that are not compared were set aside: {listed}.")
    metric_by_name: dict[str | None, WrittenMetric | None] = {
        name: metric for name, metric in parsed.items() if metric in wanted
    }
    other_rows = {row for row, name in enumerate(names) if name and name not in metric_by_name}
    return [metric_by_name.get(name) for name in names], other_rows


def _figures_of_rows(
    batch: Batch, rows: list[int], roles: ColumnRoles, row_metrics: list[WrittenMetric | None], notes: list[str]
) -> Iterator[tuple[int, PublishedFigure]]:
    """Yield `(row, figure)` for each figure that these rows give, column by column.

    `row_metrics` holds the metric that each row of the whole batch names, which is used where the header names none.
    After the last figure, `notes` gets the number of cells without a rate, and of rates that were taken as totals.
    """
    wanted_batch = batch.take(np.array(rows))
    systems = _labels(batch, roles.system)
    variables = _labels(batch, roles.variable)
    groups = _labels(batch, roles.group)
    blank_cells = 0
    totals = 0
    for columns in roles.figures:
        metrics = [columns.metric or row_metrics[row] for row in rows]
        is_success_rate = [metric is not None and metric.is_success_rate for metric in metrics]
        all_numbers = _read_numbers(wanted_batch, columns, is_success_rate)
        for row, metric, numbers in zip(rows, metrics, all_numbers, strict=True):
            system = systems[row]
            if numbers is None:
                if system is not None:
                    blank_cells += 1
                continue
            if system is None or metric is None:
                column = roles.system if system is None else roles.metric
                raise batch.error(row, f"{column!r} is blank.", "Fill it in on every row, merged cells included.")
            variable, group = _variable_and_group(variables[row], columns.group or groups[row])
            if group is None:
                totals += 1
            elif roles.variable and variables[row] is None:
                raise batch.error(row, f"{roles.variable!r} is blank.", "Fill it in on every row of a group.")
            # `_with_loose_names_read` decides what a loose name means, once it can see the system's other figures.
            name = metric.written if metric.written in LOOSE_NAMES else metric.key
            yield row, PublishedFigure(system, variable, group, name, *numbers)
    if blank_cells:
        notes.append(f"Cells that give no rate, or no trials, were skipped: {blank_cells:,}.")
    if totals:
        notes.append(f"Rates with no group, or one such as “overall”, were taken as totals: {totals:,}.")


def _variable_and_group(variable: str | None, group: str | None) -> tuple[str | None, str | None]:
    """Return a figure's variable and group, given those that the table writes.

    A group that is blank or has a name such as "overall" becomes None, and then so does such a variable. A real group
    without a variable is put under `DEFAULT_VARIABLE`.
    """
    if group is not None and _fold_label(group) not in EVERYONE_NAMES:
        return variable or DEFAULT_VARIABLE, group
    if variable is None or variable.casefold() in EVERYONE_NAMES:
        return None, None
    return variable, None


# Rates and counts.


def _read_numbers(
    batch: Batch, columns: FigureColumns, is_success_rate: Sequence[bool]
) -> Iterator[_RateAndCounts | None]:
    """Yield each row's error rate and counts, or None where it gives no rate or has no trials.

    `is_success_rate` says which rows give a success rate. Where a row has errors and trials, its rate is worked out
    from them, and any written rate must agree to its last digit. A count of errors without trials is dropped if the
    row has a rate, and is otherwise an error.
    """
    rows = zip(
        _read_rates(batch, columns, is_success_rate),
        _read_counts(batch, columns.errors),
        _read_counts(batch, columns.trials),
        _read_counts(batch, columns.subjects),
        strict=True,
    )
    for row, (rate, errors, trials, subjects) in enumerate(rows):
        if errors is not None and trials is not None:
            if errors > trials:
                raise batch.error(row, f"{errors:,} errors in {trials:,} trials.", "Are the columns swapped?")
            if trials and rate is not None and abs(rate - errors / trials) > _unit_of_last_digit(rate):
                raise batch.error(
                    row,
                    f"the rate {rate:g} is not {errors:,} errors in {trials:,} trials.",
                    f"Correct it, or if it is a percentage name its column '{columns.rate} (%)'.",
                )
            yield (
                _RateAndCounts(rate=errors / trials, errors=errors, trials=trials, subjects=subjects)
                if trials
                else None
            )
        elif rate is None and errors is not None:
            raise batch.error(row, "gives errors without trials or a rate.", "Add one of them.")
        elif rate is None or trials == 0:
            yield None
        else:
            yield _RateAndCounts(rate=rate, errors=None, trials=trials, subjects=subjects)


def _unit_of_last_digit(rate: float) -> float:
    """Return the value of a 1 in a rate's last decimal place: 0.001 for 0.025."""
    return 10.0 ** int(Decimal(f"{rate:.9g}").as_tuple().exponent)


def _read_rates(batch: Batch, columns: FigureColumns, is_success_rate: Sequence[bool]) -> list[float | None]:
    """Return each row's error rate as a fraction, or None where none is written. A success rate is taken from 1.

    A number is a percentage if its cell or its column's name has a % sign. Success rates are also percentages if all
    those in the column are above 1.
    """
    if columns.rate is None:
        return [None] * len(batch)
    cells = [cell or "" for cell in batch.text(columns.rate).to_list()]
    if any("," in cell for cell in cells):  # No rate runs to thousands, so a comma is the decimal mark.
        batch = replace(batch, decimal=",")
    numbers = batch.numbers(columns.rate, missing=_NOT_GIVEN, percent=True).tolist()
    # Papers print a success rate of 95% as 95.0, without the sign. Above 1, it cannot be a fraction.
    success_rates = [number for number, is_success in zip(numbers, is_success_rate, strict=True) if is_success]
    success_rates_are_percent = not any(number <= 1 for number in success_rates)

    rates: list[float | None] = []
    for row, rate in enumerate(numbers):
        if math.isnan(rate):
            rates.append(None)
            continue
        is_percent = columns.is_percent or (is_success_rate[row] and success_rates_are_percent)
        if is_percent and "%" not in cells[row]:  # A cell with its own % sign has been divided already.
            rate /= 100
        if rate < 0 or rate > 1:
            raise batch.error(
                row,
                f"{columns.rate!r} holds {cells[row]!r}, which is not a rate from 0 to 1.",
                "Write a percentage as 1.5%, or end the column's name with (%).",
            )
        # Dividing by 100 leaves noise in the last digit, and 0.7% would not tie with 0.007.
        exact = Decimal(f"{rate:.15g}")
        error_rate = 1 - exact if is_success_rate[row] else exact
        rates.append(abs(float(error_rate)))  # `abs` turns -0 into 0.
    return rates


def _read_counts(batch: Batch, column: str | None) -> list[int | None]:
    """Return a column of counts, with None where none is written. If there is no such column, every row is None."""
    if column is None:
        return [None] * len(batch)
    batch = replace(batch, decimal=_decimal_mark_of_counts(batch, column))
    counts: list[int | None] = []
    for row, number in enumerate(batch.numbers(column, missing=_NOT_GIVEN).tolist()):
        if math.isnan(number):
            counts.append(None)
        elif 0 <= number <= _MAX_COUNT and number.is_integer():
            counts.append(int(number))
        else:
            raise batch.error(row, f"{column!r} holds {number:g}, which is not a count.", "Give a whole number.")
    return counts


def _decimal_mark_of_counts(batch: Batch, column: str) -> str | None:
    """Return the decimal mark with which to read a column of counts, so that its separators group thousands.

    Counts are whole, so 22,350 and 22.350 both mean 22350. The result is "." for the first and "," for the second, and
    None if the column has no grouped thousands. If every cell with a separator is like 22.000, and that separator is
    the file's likely decimal mark, the count could be 22 or 22000, and the column is refused.
    """
    cells = [cell or "" for cell in batch.text(column).to_list()]
    for separator, decimal_mark in ((",", "."), (".", ",")):
        rows = [row for row, cell in enumerate(cells) if separator in cell]
        grouped = re.compile(rf"[1-9]\d{{0,2}}([{separator}]\d{{3}})+")
        if not rows or not all(grouped.fullmatch(cells[row]) for row in rows):
            continue
        could_be_decimals = all(cells[row].partition(separator)[2] == "000" for row in rows)
        if could_be_decimals and separator == (batch.likely_decimal or "."):
            problem = f"{column!r} holds {cells[rows[0]]!r}, which may be thousands."
            raise batch.error(rows[0], problem, "Write plain digits.")
        return decimal_mark
    return None


# Joining the figures of all the tables.


def _fold_label(name: str) -> str:
    """Return a name in a form that is the same whatever its case, character width and final full stop or colon."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".:")


def _with_one_spelling(located: list[_LocatedFigure], notes: list[str]) -> list[_LocatedFigure]:
    """Return the figures with each system, variable and group under its commonest spelling."""
    figures = [entry.figure for entry in located]
    systems = _usual_spellings((figure.system for figure in figures), notes)
    variables = _usual_spellings((figure.variable for figure in figures), notes)
    groups_by_variable = defaultdict(list)
    for figure in figures:
        groups_by_variable[variables.get(figure.variable)].append(figure.group)
    groups = {variable: _usual_spellings(names, notes) for variable, names in groups_by_variable.items()}

    respelled = []
    for entry in located:
        variable = variables.get(entry.figure.variable)
        group = groups[variable].get(entry.figure.group)
        figure = replace(entry.figure, system=systems[entry.figure.system], variable=variable, group=group)
        respelled.append(replace(entry, figure=figure))
    return respelled


def _usual_spellings(names: Iterable[str | None], notes: list[str]) -> dict[str | None, str]:
    """Map each name to its commonest spelling among `names`, and add a note for each name that this changes.

    Two names are spellings of the same thing if `_fold_label` makes them equal, as with "Female" and "female".
    """
    counts = Counter(name for name in names if name is not None)
    usual_by_folded: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        usual = usual_by_folded.setdefault(_fold_label(name), name)
        if usual != name:
            notes.append(f"{name!r} was read as {usual!r}.")
    return {name: usual_by_folded[_fold_label(name)] for name in counts}


def _without_repeats(located: list[_LocatedFigure], reasons: dict[_RowId, str]) -> list[PublishedFigure]:
    """Return each figure once, and refuse two that contradict each other.

    In `reasons`, a row becomes `used` if any of its figures is kept, and `duplicate` if all are repeats.
    """
    first_by_identity: dict[tuple[str | None, ...], _LocatedFigure] = {}
    for entry in located:
        figure = entry.figure
        earliest = first_by_identity.setdefault((figure.system, figure.variable, figure.group, figure.metric), entry)
        if earliest is entry:
            reasons[entry.row] = "used"
        elif earliest.figure != figure:
            raise entry.batch.error(
                entry.row.position,
                f"the {figure.metric} of {figure.system!r} for {figure.group or 'everyone'!r} differs from that "
                f"in {earliest.batch.place(earliest.row.position)}.",
                "Keep one, or tell them apart by the system's name or a `variable` column.",
            )
        elif reasons[entry.row] != "used":
            reasons[entry.row] = "duplicate"
    return [entry.figure for entry in first_by_identity.values()]
