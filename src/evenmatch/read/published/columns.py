"""Working out what each column of a table of published error rates holds.

A *long* table has a column `metric`, and one figure on each row. A *wide* table has a row for each system, and names
the metric, and usually the group, in the header of each column, as in `FNMR.Female`.

Papers name a metric in many ways, may give a success rate such as TAR in place of an error rate, and may add an
*operating point* such as `@FAR=1e-4`. They also put *summaries* such as `Avg` or `Max/Min` among their groups.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenmatch.catalogue.metrics import metric_keys
from evenmatch.errors import InputError
from evenmatch.read.formats.table import InputTable

HEADER_WORDS = ("system", "algorithm", "vendor", "group", "metric", "rate", "errors", "trials")
"""Column names by which the header of such a table is recognised."""
EVERYONE_NAMES = (
    "overall",
    "all",
    "total",
    "(all)",
    "(overall)",
    "all groups",
    "everyone",
    "pooled",
    "combined",
    "aggregate",
)
"""What a table may write in place of a group, for the rate of all groups together."""

_SYSTEM_COLUMNS = ("system", "algorithm", "vendor", "model", "name")
_RATE_COLUMNS = ("rate", "estimate", "value")
_MOST_COLUMNS_LISTED = 20
_LAYOUT_ADVICE = (
    "Give a wide table (Algorithm, FNMR.GROUP, FMR.GROUP, ...) or a long one (system, group, metric, and rate "
    "or errors and trials)."
)

# Other names for metrics, each with the key of the error rate that it is read as.
_ABBREVIATIONS = {"fte": "fter", "fta": "ftar"}
LOOSE_NAMES = {"far": "fmr", "frr": "fnmr"}
"""Names of rates of transactions, which most papers use for the rates of single comparisons."""
_CLASSIFIER_NAMES = {"fpr": "fmr", "fnr": "fnmr"}
_SUCCESS_RATES = {
    **dict.fromkeys(("tar", "tmr", "tpr", "gar", "gmr", "vr"), "fnmr"),
    **dict.fromkeys(("trr", "tnr", "tnmr"), "fmr"),
    **dict.fromkeys(("tpir", "dir"), "fnir"),
    "tnir": "fpir",
}
"""For each success rate, the error rate that is 1 minus it."""
_METRIC_KEYS = (
    {key: key for key in metric_keys("rate")} | _ABBREVIATIONS | LOOSE_NAMES | _CLASSIFIER_NAMES | _SUCCESS_RATES
)

# The parts of a column's name.
_ANY_METRIC = "|".join(sorted(_METRIC_KEYS, key=len, reverse=True))
_GAP = r"[\s._:/]+"
_METRIC_THEN_GROUP = re.compile(rf"(?P<metric>{_ANY_METRIC})(?:(?:{_GAP}|\s*-\s*)(?P<group>.+))?", re.I | re.S)
_GROUP_THEN_METRIC = re.compile(rf"(?P<group>.+?){_GAP}(?P<metric>{_ANY_METRIC})", re.I | re.S)
_FIXED_RATE = r"(?:fmr|far|fpr|fpir)"
_OPERATING_POINT = re.compile(
    rf"\s*(?:@|\bat\s)\s*(?:{_FIXED_RATE}\s*[=:]?\s*)?\d*\.?\d+(?:e-?\d+)?\s*%?(?:\s*{_FIXED_RATE}\b)?", re.I
)
"""An operating point, such as `@FAR=1e-4` or `at 0.1% FMR`."""
_UNREAD_OPERATING_POINT = re.compile(r"@|\b(?:fmr|far|fpir)\s*=|^at\s", re.I)
"""A sign that what would be taken for a group is an operating point in some other form."""
_PERCENT_SIGN = re.compile(r"[\s._]*(?:[(\[]\s*(?:in\s*)?%\s*[)\]]|(?<![\d\s])\s*%)", re.I)
"""A mark such as `(%)`, which says that a column holds percentages. The % of a number, as in `top 10%`, is none."""

# The words of which the name of a summary is made.
_STATISTIC_WORDS = (
    "avg ave average mean median geomean gmean sum std stdev stddev stderr sem sigma deviation var variance mad iqr "
    "min max minimum maximum worst best range spread gap diff difference differential delta disparity ratio ser gini "
    "garbe fdr bias skew skewness fairness threshold rank count trials errors interval \u03b4 \u03c3 \u03bc ±"
)
_STATISTIC_CODES = "sd se cv ci ir n"
"""Short names of statistics. One of these alone is taken for a group if other groups have two-letter names, since SE is
also Sweden."""
_QUALIFIER_WORDS = (
    "standard dev error err macro micro weighted unweighted geo geometric abs absolute rel relative case group groups "
    "overall all of to over across index coefficient lower upper low high lo hi bound limit 90 95 99"
)
"""Words that may stand beside a statistic's name, as in `weighted mean`, but do not make a summary by themselves."""


@dataclass(frozen=True)
class WrittenMetric:
    """An error rate, as a table names it."""

    key: str
    """The catalogue's key for the error rate, such as `fnmr`."""
    written: str = ""
    """The table's name for it, in lower case, such as `frr` or `tar`."""
    operating_point: str = ""
    """The operating point that the name states, such as `@FAR=1E-4`."""

    @property
    def is_success_rate(self) -> bool:
        """Whether the table gives 1 minus the error rate."""
        return self.written in _SUCCESS_RATES

    @property
    def is_plain_error_rate(self) -> bool:
        """Whether the table gives the error rate itself, under a biometric name and with no operating point."""
        return not (self.operating_point or self.is_success_rate or self.written in _CLASSIFIER_NAMES)


@dataclass(frozen=True)
class FigureColumns:
    """The columns that together give one figure on each row: a rate, or counts, or both."""

    rate: str | None
    is_percent: bool = False
    """Whether the name of the rate's column says that it holds percentages."""
    metric: WrittenMetric | None = None
    """The metric, if the header names it. Otherwise each row does."""
    group: str | None = None
    """The group, if the header names it."""
    errors: str | None = None
    trials: str | None = None
    subjects: str | None = None


@dataclass(frozen=True)
class ColumnRoles:
    """Which columns of a table name each row's system, variable, group and metric, and which hold its figures."""

    system: str
    variable: str | None
    group: str | None
    metric: str | None
    figures: list[FigureColumns]


def column_roles(table: InputTable, notes: list[str]) -> ColumnRoles:
    """Return the role of each column of a wide or long table. What was assumed or left out is added to `notes`."""
    metric = table.find("metric")
    group = table.find("group")
    variable = table.find("variable")
    figures = [_long_figure_columns(table)] if metric else _wide_figure_columns(table, notes)
    if not figures:
        raise InputError(f"{table.name}: no column names a metric among {_listed(table.columns)}.", _LAYOUT_ADVICE)
    if metric:
        group = table.column("group")
    elif group and any(columns.group for columns in figures):
        raise InputError(f"{table.name}: both the column {group!r} and the header name groups.", _LAYOUT_ADVICE)

    assigned = {metric, group, variable}
    for columns in figures:
        assigned |= {columns.rate, columns.errors, columns.trials, columns.subjects}
    remaining = [column for column in table.columns if column not in assigned]
    figures = _without_summary_columns(figures, table.name, notes)
    system = _system_column(table, remaining)
    unused = [column for column in remaining if column != system]
    if unused:
        notes.append(f"Columns that were not used: {_listed(unused)}.")
    return ColumnRoles(system, variable, group, metric, figures)


def _system_column(table: InputTable, remaining: Sequence[str]) -> str:
    """Return the column that names the systems: one with a usual name, or else the only one that has no other role."""
    for name in _SYSTEM_COLUMNS:
        column = table.find(name)
        if column:
            return column
    if len(remaining) == 1:
        return remaining[0]
    raise InputError(f"{table.name}: no column names the systems.", "Call it `system` or `algorithm`.")


def _long_figure_columns(table: InputTable) -> FigureColumns:
    """Return the columns of a long table that hold its rates and counts."""
    by_plain_name = {_PERCENT_SIGN.sub("", column).strip().casefold(): column for column in table.columns}
    rate = next((by_plain_name[name] for name in _RATE_COLUMNS if name in by_plain_name), None)
    errors = table.find("errors")
    trials = table.find("trials")
    if rate is None and not (errors and trials):
        raise InputError(
            f"{table.name}: has a column `metric`, and needs `rate`, or `errors` and `trials`. "
            f"It has {_listed(table.columns)}."
        )
    is_percent = rate is not None and "%" in rate
    return FigureColumns(rate, is_percent, errors=errors, trials=trials, subjects=table.find("subjects"))


def _wide_figure_columns(table: InputTable, notes: list[str]) -> list[FigureColumns]:
    """Return the columns of a wide table whose names give a metric that is to be read."""
    figures = list(filter(None, map(_parse_column_name, table.columns)))
    metrics = metrics_to_read((columns.metric for columns in figures if columns.metric), table.name, notes)
    return [columns for columns in figures if columns.metric in metrics]


def _parse_column_name(column: str) -> FigureColumns | None:
    """Return what a name such as `FNMR.Female (%)` says of its column, or None if it names no metric."""
    name, operating_point = _split_operating_point(column.strip())
    name, percent_signs = _PERCENT_SIGN.subn("", name)
    parts = _METRIC_THEN_GROUP.fullmatch(name) or _GROUP_THEN_METRIC.fullmatch(name)
    if parts is None or _UNREAD_OPERATING_POINT.search(parts["group"] or ""):
        return None
    group = parts["group"]
    if group and operating_point:  # As in `TAR@FAR=1e-4 (Asian)`, whose brackets are no part of the group's name.
        group = re.sub(r"^[(\[](.+)[)\]]$", r"\1", group)
    written = parts["metric"].casefold()
    metric = WrittenMetric(_METRIC_KEYS[written], written, operating_point)
    return FigureColumns(column, percent_signs > 0, metric, group)


def parse_metric(name: str) -> WrittenMetric | None:
    """Return the metric that a cell of a long table names, or None if it is no error rate or success rate.

    A name such as `exception:opt_out` is accepted too. It is the rate of one kind of exception to the normal procedure,
    and any word may follow the colon.
    """
    if name.casefold().startswith("exception:"):
        return WrittenMetric(f"exception:{name.partition(':')[2]}")
    name, operating_point = _split_operating_point(name)
    written = re.sub(r"[\s-]+", "_", name.casefold())
    if written not in _METRIC_KEYS:
        return None
    return WrittenMetric(_METRIC_KEYS[written], written, operating_point)


def _split_operating_point(name: str) -> tuple[str, str]:
    """Return a name without its operating point, and that point in capitals and without spaces, or ""."""
    match = _OPERATING_POINT.search(name)
    if match is None:
        return name, ""
    return _OPERATING_POINT.sub(" ", name).strip(), "".join(match[0].split()).upper()


def metrics_to_read(metrics: Iterable[WrittenMetric], table_name: str, notes: list[str]) -> set[WrittenMetric]:
    """Return those of a table's metrics that are to be read, and add to `notes` how each was understood.

    A success rate, or a rate at a stated operating point, is read only where the plain error rate is absent.
    """
    given = list(dict.fromkeys(metrics))
    plain_keys = {metric.key for metric in given if metric.is_plain_error_rate}
    kept = [metric for metric in given if metric.is_plain_error_rate or metric.key not in plain_keys]
    for metric in kept:
        written = metric.written.upper()
        for other in kept:
            if other.key == metric.key and other.operating_point != metric.operating_point:
                example = metric.operating_point or other.operating_point
                problem = f"{table_name}: it gives {written} at several operating points, such as {example}."
                raise InputError(problem, "Keep those of one.")
        if metric.is_success_rate:
            notes.append(f"{metric.key.upper()} was taken as 1 minus {written}.")
        elif metric.written in _CLASSIFIER_NAMES:
            notes.append(f"{written} was read as {metric.key.upper()}.")
        if metric.operating_point:
            notes.append(
                f"{written} is given {metric.operating_point}. If that was set for each group apart, the groups had "
                "different thresholds, and their rates are not those of one working system."
            )
    return set(kept)


def _without_summary_columns(figures: list[FigureColumns], table_name: str, notes: list[str]) -> list[FigureColumns]:
    """Return the figures' columns without those whose group is a summary, and add a note about them."""
    summaries = summaries_among(columns.group for columns in figures if columns.group)
    left_out = [columns.rate for columns in figures if columns.group in summaries and columns.rate]
    if not left_out:
        return figures
    kept = [columns for columns in figures if columns.group not in summaries]
    if not any(columns.group and columns.group.casefold() not in EVERYONE_NAMES for columns in kept):
        raise InputError(
            f"{table_name}: gives no rate of any group, since {_listed(left_out)} only sum groups up.",
            "Give a column to each group, as FNMR.GROUP.",
        )
    notes.append(f"Columns that sum up groups, and are none, were set aside: {_listed(left_out)}.")
    return kept


def summaries_among(names: Iterable[str]) -> set[str]:
    """Return those of the supposed names of groups that are really summaries, such as a mean over the groups.

    Such a name is either a statistic alone, as `Avg`, `Std. dev.` or `Max/Min`, or a statistic after or before another
    of the names, as `North CI low` or `Mean North` beside `North`.
    """
    words_of = {name: tuple(re.findall(r"[^\W_]+|±", name.casefold())) for name in names}
    all_names = set(words_of.values())
    codes = set(_STATISTIC_CODES.split())
    statistics = set(_STATISTIC_WORDS.split())
    groups_have_codes = any(len(name) == 2 and name.isalpha() and name.casefold() not in codes for name in words_of)
    if not groups_have_codes:
        statistics |= codes
    statistics_after_group = statistics | codes | {"lower", "upper"}
    qualifiers = set(_QUALIFIER_WORDS.split())

    def is_statistic(words: Sequence[str], statistic_words: set[str]) -> bool:
        """Return whether the words hold a statistic, and otherwise only qualifiers."""
        return not statistic_words.isdisjoint(words) and set(words) <= statistic_words | qualifiers

    summaries = set()
    for name, words in words_of.items():
        if is_statistic(words, statistics):
            summaries.add(name)
        for split in range(1, len(words)):
            start, end = words[:split], words[split:]
            follows_group = start in all_names and is_statistic(end, statistics_after_group)
            precedes_group = end in all_names and is_statistic(start, statistics)
            if follows_group or precedes_group:
                summaries.add(name)
    return summaries


def _listed(columns: Sequence[str]) -> str:
    """Return column names in quotes for a message. After `_MOST_COLUMNS_LISTED` of them, the list ends in "..."."""
    listed = ", ".join(map(repr, columns[:_MOST_COLUMNS_LISTED]))
    return f"{listed}, ..." if len(columns) > _MOST_COLUMNS_LISTED else listed
