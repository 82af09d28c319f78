"""Tables of published rates or counts, wide or long."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import Table
from evenmatch.read.published.columns import Columns, Metric, chosen, columns_of, metric_named
from evenmatch.read.published.numbers import numbers_of
from evenmatch.read.published.summaries import OF_SYSTEMS, TOTALS, summaries_among

DEFAULT_VARIABLE = "group"
MAX_FIGURES = 200_000
MAX_GROUPS = 500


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
        table.check_same_columns()
        batch, columns = table.whole(table.columns), columns_of(table)
        if len(batch) * len(columns.values) > MAX_FIGURES:
            raise InputError(f"{table.name}: passes the limit of {MAX_FIGURES:,} rates. Split the table.")
        published.notes += columns.notes
        published.ledger.update({(table.name, reason): rows for reason, rows in batch.set_aside.items()})
        reasons |= {(table.name, row): "no_rate" for row in range(len(batch))}
        unwanted = _summary_rows(batch, columns, published.notes)
        metrics, others = _metrics(table.name, batch, columns, published.notes)
        unwanted = dict.fromkeys(others, "other_metric") | unwanted
        reasons |= {(table.name, row): reason for row, reason in unwanted.items()}
        rows = [row for row in range(len(batch)) if row not in unwanted]
        figures = _figures(batch, rows, columns, metrics, published.notes) if rows else ()
        found = [_Entry(figure, batch, (table.name, row)) for row, figure in figures]
        if not found:
            raise InputError(f"{table.name}: holds no rate of a known metric, such as FMR or FNMR. Check the file.")
        entries += found
    published.notes = list(dict.fromkeys(published.notes))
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


def _metrics(table: str, batch: Batch, columns: Columns, notes: list[str]) -> tuple[list[Metric | None], list[int]]:
    """Each row's metric where a column names it, and the rows of other metrics."""
    if columns.metric is None:
        return [None] * len(batch), []
    names = batch.text(columns.metric).to_list()
    named = {name: metric_named(name) for name in dict.fromkeys(names) if name is not None}
    kept = chosen(filter(None, named.values()), table, notes)
    known = {name: metric for name, metric in named.items() if metric in kept}
    if others := [repr(name) for name in named if name not in known]:
        notes.append(f"Rows of metrics that are not compared were set aside: {', '.join(others[:20])}.")
    return [known.get(name) for name in names], [row for row, name in enumerate(names) if name and name not in known]


def _summary_rows(batch: Batch, columns: Columns, notes: list[str]) -> dict[int, str]:
    """Rows that sum up others, and would be taken for systems or groups."""
    names = enumerate(batch.text(columns.system).to_list())
    found = {row: name for row, name in names if name and _folded(name) in OF_SYSTEMS}
    groups = batch.text(columns.group).to_list() if columns.group else []
    summaries = summaries_among(set(filter(None, groups)))
    found |= {row: name for row, name in enumerate(groups) if name in summaries}
    if found:
        notes.append(
            f"Rows that sum up other rows were set aside: {', '.join(map(repr, sorted(set(found.values()))))}."
        )
    return dict.fromkeys(found, "summary_row")


def _figures(
    batch: Batch, rows: list[int], columns: Columns, metrics: list[Metric | None], notes: list[str]
) -> Iterator[tuple[int, Figure]]:
    def labels(column: str | None) -> list[str | None]:
        return batch.text(column).to_list() if column else [None] * len(batch)

    kept = batch.take(np.array(rows))
    systems, variables, groups = labels(columns.system), labels(columns.variable), labels(columns.group)
    blanks = totals = 0
    for values in columns.values:
        named = [values.metric or metrics[row] for row in rows]
        figures = numbers_of(kept, values, [metric is not None and metric.is_success for metric in named])
        for row, metric, numbers in zip(rows, named, figures, strict=True):
            system = systems[row]
            if numbers is None:
                blanks += system is not None
                continue
            if system is None or metric is None:
                column = columns.system if system is None else columns.metric
                raise batch.error(row, f"{column!r} is blank. Fill it in on every row, merged cells included.")
            group, variable = values.group or groups[row], variables[row]
            if group is None or _folded(group) in TOTALS:
                totals += 1
                group, variable = None, None if (variable or "all").casefold() in TOTALS else variable
            elif variable is None and columns.variable:
                raise batch.error(row, f"{columns.variable!r} is blank. Fill it in on every row of a group.")
            else:
                variable = variable or DEFAULT_VARIABLE
            yield row, Figure(system, variable, group, metric.key, *numbers)
    if blanks:
        notes.append(f"Cells that give no rate, or no trials, were skipped: {blanks:,}.")
    if totals:
        notes.append(f"Rates with no group, or one such as “overall”, were taken as totals: {totals:,}.")


def _one_spelling(entries: list[_Entry], notes: list[str]) -> list[_Entry]:
    """Names that differ only in case, width or a full stop are one, under their commonest spelling."""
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
        if (usual := chosen.setdefault(_folded(name), name)) != name:
            notes.append(f"{name!r} was read as {usual!r}.")
    return {name: chosen[_folded(name)] for name in counts}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".:")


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
