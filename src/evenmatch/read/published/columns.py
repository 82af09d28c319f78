"""What each column of a table of published figures holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evenmatch.catalogue.metrics import metric_keys
from evenmatch.errors import InputError
from evenmatch.read.formats.table import Table
from evenmatch.read.published.summaries import TOTALS, summaries_among

SYSTEM_COLUMNS = ("system", "algorithm", "vendor", "model", "name")
HEADER_WORDS = ("system", "algorithm", "vendor", "group", "metric", "rate", "errors", "trials")
_SHORT = {"fte": "fter", "fta": "ftar"}
_LOOSE = {"far": "fmr", "frr": "fnmr"}
_CLASSIFIERS = {"fpr": "fmr", "fnr": "fnmr"}
_SUCCESSES = {
    **dict.fromkeys(("tar", "tmr", "tpr", "gar", "gmr", "vr"), "fnmr"),
    **dict.fromkeys(("trr", "tnr", "tnmr"), "fmr"),
    **dict.fromkeys(("tpir", "dir"), "fnir"),
    "tnir": "fpir",
}
"""By success rate, the error rate that is one less it."""
_NAMES = {key: key for key in metric_keys("rate")} | _SHORT | _LOOSE | _CLASSIFIERS | _SUCCESSES
_METRIC = "|".join(sorted(_NAMES, key=len, reverse=True))
_BETWEEN = r"[\s._:/]+"
_LIMIT = r"(?:fmr|far|fpr|fpir)"
_AT = re.compile(rf"\s*(?:@|\bat\s)\s*(?:{_LIMIT}\s*[=:]?\s*)?\d*\.?\d+(?:e-?\d+)?\s*%?(?:\s*{_LIMIT}\b)?", re.I)
_METRIC_FIRST = re.compile(rf"(?P<metric>{_METRIC})(?:(?:{_BETWEEN}|\s*-\s*)(?P<group>.+))?", re.I | re.S)
_METRIC_LAST = re.compile(rf"(?P<group>.+?){_BETWEEN}(?P<metric>{_METRIC})", re.I | re.S)
_OPERATING_POINT = re.compile(r"@|\b(?:fmr|far|fpir)\s*=|^at\s", re.I)
_PERCENT = re.compile(r"[\s._]*(?:[(\[]\s*(?:in\s*)?%\s*[)\]]|(?<![\d\s])\s*%)", re.I)
_LAYOUTS = (
    "Give a wide table (Algorithm, FNMR.GROUP, FMR.GROUP, ...) or a long one (system, group, metric, and rate "
    "or errors and trials)."
)


@dataclass(frozen=True)
class Metric:
    """An error rate, as a table names it."""

    key: str
    written: str = ""
    at: str = ""
    """The operating point that the name states, such as `@FAR=1e-4`."""

    @property
    def is_success(self) -> bool:
        """Whether the table gives one less the error rate."""
        return self.written in _SUCCESSES

    @property
    def is_plain(self) -> bool:
        return not (self.at or self.is_success or self.written in _CLASSIFIERS)


@dataclass(frozen=True)
class Values:
    """Columns that give one figure on each row."""

    rate: str | None
    percent: bool = False
    metric: Metric | None = None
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


def metric_named(name: str) -> Metric | None:
    """None if it is neither an error rate nor a success rate."""
    if name.casefold().startswith("exception:"):
        return Metric(f"exception:{name.partition(':')[2]}")
    name, at = _without_point(name)
    written = re.sub(r"[\s-]+", "_", name.casefold())
    return Metric(_NAMES[written], written, at) if written in _NAMES else None


def _without_point(name: str) -> tuple[str, str]:
    found = _AT.search(name)
    return (_AT.sub(" ", name).strip(), "".join(found[0].split()).upper()) if found else (name, "")


def chosen(metrics: Iterable[Metric], table: str, notes: list[str]) -> set[Metric]:
    """Those to read. A success rate or a stated operating point serves only where the plain error rate is absent."""
    given = list(dict.fromkeys(metrics))
    plain = {metric.key for metric in given if metric.is_plain}
    kept = [metric for metric in given if metric.is_plain or metric.key not in plain]
    for metric in kept:
        if points := [other.at for other in kept if other.key == metric.key and other.at != metric.at]:
            raise InputError(
                f"{table}: it gives {metric.written.upper()} at several operating points, such as "
                f"{metric.at or points[0]}. Keep those of one."
            )
        if metric.is_success:
            notes.append(f"{metric.key.upper()} was taken as 1 minus {metric.written.upper()}.")
        elif metric.written in _LOOSE | _CLASSIFIERS:
            notes.append(f"{metric.written.upper()} was read as {metric.key.upper()}.")
        if metric.at:
            notes.append(
                f"{metric.written.upper()} is given {metric.at}. If that was set for each group apart, the groups had "
                "different thresholds, and their rates are not those of one working system."
            )
    return set(kept)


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
    values = _without_summaries(values, table.name, notes)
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
        name, at = _without_point(column.strip())
        name, percents = _PERCENT.subn("", name)
        found = _METRIC_FIRST.fullmatch(name) or _METRIC_LAST.fullmatch(name)
        if found and not _OPERATING_POINT.search(found["group"] or ""):
            written = found["metric"].casefold()
            group = found["group"] and re.sub(r"^[(\[](.+)[)\]]$", r"\1", found["group"]) if at else found["group"]
            values.append(Values(column, percents > 0, Metric(_NAMES[written], written, at), group))
    kept = chosen(filter(None, (each.metric for each in values)), table.name, notes)
    return [each for each in values if each.metric in kept]


def _without_summaries(values: list[Values], table: str, notes: list[str]) -> list[Values]:
    summaries = summaries_among(each.group for each in values if each.group)
    if not (left_out := [each.rate for each in values if each.group in summaries and each.rate]):
        return values
    kept = [each for each in values if each.group not in summaries]
    if not any(each.group and each.group.casefold() not in TOTALS for each in kept):
        raise InputError(
            f"{table}: gives no rate of any group, since {_listed(left_out)} only sum groups up. Give a column to "
            "each group, as FNMR.GROUP."
        )
    notes.append(f"Columns that sum up groups, and are none, were set aside: {_listed(left_out)}.")
    return kept


def _listed(columns: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, columns[:20])) + (", ..." if len(columns) > 20 else "")
