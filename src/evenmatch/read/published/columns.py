"""What each column of a table of published figures holds."""

import re
from dataclasses import dataclass

from evenmatch.errors import InputError
from evenmatch.plan.base import RATE_METRICS
from evenmatch.read.formats.table import Table

SYSTEM_COLUMNS = ("system", "algorithm", "vendor", "model", "name")
HEADER_WORDS = ("system", "algorithm", "vendor", "group", "metric", "rate", "errors", "trials")
_SHORT = {"fte": "fter", "fta": "ftar"}
_LOOSE = {"far": "fmr", "frr": "fnmr"}
_METRIC = "|".join(sorted((*RATE_METRICS, *_SHORT, *_LOOSE), key=len, reverse=True))
_BETWEEN = r"[\s._:/]+"
_METRIC_FIRST = re.compile(rf"(?P<metric>{_METRIC})(?:(?:{_BETWEEN}|\s*-\s*)(?P<group>.+))?", re.I | re.S)
_METRIC_LAST = re.compile(rf"(?P<group>.+?){_BETWEEN}(?P<metric>{_METRIC})", re.I | re.S)
_OPERATING_POINT = re.compile(r"@|\b(?:fmr|far|fpir)\s*=|^at\s", re.I)
_PERCENT = re.compile(r"[\s._]*(?:[(\[]\s*(?:in\s*)?%\s*[)\]]|(?<![\d\s])\s*%)", re.I)
_LAYOUTS = (
    "Give a wide table (Algorithm, FNMR.GROUP, FMR.GROUP, ...) or a long one (system, group, metric, and rate "
    "or errors and trials)."
)


@dataclass(frozen=True)
class Values:
    """Columns that give one figure on each row."""

    rate: str | None
    percent: bool = False
    metric: str | None = None
    """The metric and group that the header names. Otherwise the rows name them."""
    group: str | None = None
    errors: str | None = None
    trials: str | None = None
    subjects: str | None = None


@dataclass(frozen=True)
class Columns:
    system: str
    variable: str | None
    group: str | None
    metric: str | None
    values: list[Values]
    notes: list[str]


def metric_named(name: str, notes: list[str]) -> str | None:
    """Our name for a metric, or None if it is not an error rate."""
    if name.casefold().startswith("exception:"):
        return f"exception:{name.partition(':')[2]}"
    key = re.sub(r"[\s-]+", "_", name.casefold())
    if key in _LOOSE and (note := f"{key.upper()} was read as {_LOOSE[key].upper()}.") not in notes:
        notes.append(note)
    return key if key in RATE_METRICS else (_SHORT | _LOOSE).get(key)


def columns_of(table: Table) -> Columns:
    notes: list[str] = []
    metric, group, variable = table.find("metric"), table.find("group"), table.find("variable")
    values = [_long(table)] if metric else _wide(table, notes)
    if not values:
        raise InputError(f"{table.name}: no column names a metric among {_listed(table.columns)}. {_LAYOUTS}")
    if metric:
        group = table.column("group", None)
    elif group and any(each.group for each in values):
        raise InputError(f"{table.name}: both the column {group!r} and the header name groups. {_LAYOUTS}")
    used = {metric, group, variable, *(c for v in values for c in (v.rate, v.errors, v.trials, v.subjects))}
    others = [column for column in table.columns if column not in used]
    system = next(filter(None, map(table.find, SYSTEM_COLUMNS)), others[0] if len(others) == 1 else None)
    if system is None:
        raise InputError(f"{table.name}: no column names the systems. Call it `system` or `algorithm`.")
    if unused := [column for column in others if column != system]:
        notes.append(f"Columns that were not used: {_listed(unused)}.")
    return Columns(system, variable, group, metric, values, notes)


def _long(table: Table) -> Values:
    plain = {_PERCENT.sub("", column).strip().casefold(): column for column in table.columns}
    rate = next((plain[name] for name in ("rate", "estimate", "value") if name in plain), None)
    errors, trials = table.find("errors"), table.find("trials")
    if rate is None and not (errors and trials):
        raise InputError(
            f"{table.name}: has a column `metric`, and needs `rate`, or `errors` and `trials`. "
            f"It has {_listed(table.columns)}."
        )
    percent = rate is not None and "%" in rate
    return Values(rate, percent, errors=errors, trials=trials, subjects=table.find("subjects"))


def _wide(table: Table, notes: list[str]) -> list[Values]:
    values = []
    for column in table.columns:
        name, percents = _PERCENT.subn("", column.strip())
        found = _METRIC_FIRST.fullmatch(name) or _METRIC_LAST.fullmatch(name)
        if found and not _OPERATING_POINT.search(found["group"] or ""):
            values.append(Values(column, percents > 0, metric_named(found["metric"], notes), found["group"]))
    return values


def _listed(columns: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, columns[:20])) + (", ..." if len(columns) > 20 else "")
