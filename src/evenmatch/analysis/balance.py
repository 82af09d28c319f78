"""Whether the groups were tested under the same conditions, and are alike in the other variables (6.10.2).

A *factor* is anything but the variable itself that could explain a gap between its groups: a condition of capture such
as the site or the device, the method or the form by which a person's group was recorded, or another variable. A
factor's values are its *levels*. People who have no value of a condition are at the level `MISSING`.

Each factor is tested against each variable, with the person and not the trial as the unit. The test (`Association`)
refers Pearson's statistic for the table of groups by levels to its distribution under permutation of the groups. A
group's *gap* is the total variation distance, from 0 to 1, between its shares of the levels and everyone else's. A
variable is *confounded* with a factor if the test is significant after Holm's adjustment, and the gap is at least
`LEAST_GAP`.

A test over hundreds of days is weak against a slow drift, as when one group tends to come earlier. So many dates, days
or sessions are also merged into a few *spans* of time. The better of the two tests is taken, with its p-value doubled.

`took_part` marks the subjects who appear in any system's data. An *intersection* is a variable that crosses others,
such as sex and age. A `Grouping` gives each subject's group in `codes`, as a position in `labels`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.cross_tables import CrossTables
from evenmatch.analysis.people_values import PeopleValues, numbered
from evenmatch.analysis.study import Measurements, Study
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.read.formats.dates import evident_date_order, iso_days
from evenmatch.read.people.groups import group_order
from evenmatch.read.people.population import Grouping
from evenmatch.read.trials.condition_locations import CONDITIONS, DATE, OCCASIONS, UNREAD_DATE
from evenmatch.read.trials.date_column import date_column_of
from evenmatch.read.trials.levels import date_order_of
from evenmatch.read.trials.species import is_named_like_species
from evenmatch.result.base import Row
from evenmatch.result.scenario import BalanceRow, ConfoundingRow
from evenmatch.stats.association import Association, p_values_of_tables
from evenmatch.stats.mover import holm

LEAST_GAP = 0.1
"""A smaller total variation distance is not called confounding, however significant it is."""
_MOST_SHOWN_LEVELS = 20
_OTHER_LEVELS = "(other)"
_PERIOD_FORMATS = ("%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q%q", "%Y")
"""Days, weeks, months, quarters and years. Dates are shown in the first of these that gives few enough levels."""
_SPANS = 5
_MOST_TESTED_CELLS = 5_000_000
"""A factor is not tested if its table of groups by levels would have more cells than this."""
_MOST_LISTED_PAIRS = 200
"""With more pairs of variables than this, only confounded pairs get a row of `confounding`, and no pair gets rows of
`balance`."""


@dataclass(frozen=True)
class _BalanceFactor:
    """One factor, and the values of it that each person had."""

    system: str | None
    """The system whose data record the factor, or None if it comes from the subject table."""
    name: str
    values: PeopleValues


class _ShownLevels(NamedTuple):
    """A factor's values, merged into few enough levels to read. Each array has an item for each person and level."""

    labels: list[str]
    subjects: Ints
    codes: Ints
    parts: Floats
    """A person who had k values counts 1 / k for each. This is the sum of those fractions at the level."""


def balance_rows(study: Study, systems: Sequence[Measurements], took_part: Bools) -> Iterator[Row]:
    """Yield each group's shares of each factor's levels, and the test of each variable against each factor.

    The shares are rows of the table `balance`, and the tests are rows of `confounding`. The p-values are adjusted in
    two families: those of one variable against another, and all the rest.
    """
    plan = study.plan
    factors = list(_subject_factors(study, took_part))
    for system in systems:
        factors += _trial_factors(plan, system)
    tests = []
    for factor in factors:
        if _only_names_visits(factor):
            continue
        levels = _shown_levels(factor)
        in_spans = _in_spans(factor)
        for variable, grouping in study.population.groupings.items():
            if not is_compared_on_purpose(plan, factor.name, variable):
                yield from _share_rows(factor, levels, variable, grouping)
                row = _test_factor(factor, variable, grouping, plan.analysis.min_subjects)
                if in_spans is not None:
                    row = _better_test(row, _test_factor(in_spans, variable, grouping, plan.analysis.min_subjects))
                tests.append(row)
    adjusted_p_values = iter(holm([row.p_value for row in tests if row.p_value is not None]))
    for row in tests:
        yield row if row.p_value is None else with_verdict(plan, row, next(adjusted_p_values))
    # A factor without a system is a column of the subject table, and so may also be a variable.
    already_tested = {(row.variable, row.factor) for row in tests if row.system is None}
    yield from _between_variable_rows(study, took_part, already_tested)


def _only_names_visits(factor: _BalanceFactor) -> bool:
    """Return whether a factor is a session that no two people share, and so an id and not a circumstance."""
    if factor.name != "session":
        return False
    is_shared = np.bincount(factor.values.codes) > 1
    return bool((factor.values.labels.filter(is_shared) == MISSING).all())


def source_columns(plan: Plan, variable: str) -> set[str]:
    """Return the names of the input columns from which a variable or intersection is made, in lower case.

    Two variables that share a column are related by construction, so neither is tested against, or adjusted for, the
    other.
    """
    columns: list[str | None] = []
    for part in plan.parts_of(variable):
        columns += plan.variables[part].columns_of(part)
        # Without a subject table, the variable is read from this column of the trials.
        columns.append(plan.variables[part].probe_column)
    return {column.strip().casefold() for column in columns if column}


def is_compared_on_purpose(plan: Plan, condition: str, variable: str) -> bool:
    """Return whether the variable is made of the condition's column, as in a study that compares sites."""
    column = condition
    if condition in plan.conditions:
        column = plan.conditions[condition].column or condition
    return column.strip().casefold() in source_columns(plan, variable)


def untested_row(**columns: Any) -> ConfoundingRow:
    """Return a row of the table `confounding` that has no test yet."""
    return ConfoundingRow(cramers_v=None, p_value=None, confounded=False, **columns)


def with_test(
    row: ConfoundingRow, association: Association, groups: Sequence[str], levels: Sequence[str]
) -> ConfoundingRow:
    """Return a copy of the row with the test's result, and with the group and the level that stand out most.

    Of the groups whose gap is at least `LEAST_GAP`, the one named has the largest Pearson statistic against everyone
    else. If there is no such group, it is the one with the largest gap. The level named is the one at which that
    group's share most exceeds everyone else's. `groups` and `levels` name the rows and the columns of the association's
    table.
    """
    gaps, shares_of_rest = association.distances_from_rest, association.shares_of_rest
    # A small group can have a large gap by chance, so the choice goes by the statistic, which allows for size.
    may_be_named = gaps >= min(LEAST_GAP, gaps.max())
    evidence = np.where(may_be_named, association.statistics_against_rest, -1)
    # Rounding makes the first of several equal ones win on every machine.
    group = int(np.argmax(np.round(evidence, 9)))
    level = int(np.argmax(np.round(association.shares[group] - shares_of_rest[group], 9)))
    return row.model_copy(
        update={
            "cramers_v": association.cramers_v,
            "p_value": association.p_value,
            "group": groups[group],
            "gap": float(gaps[group]),
            "level": levels[level],
            "share": round(float(association.shares[group, level]), 12),
            "others_share": abs(round(float(shares_of_rest[group, level]), 12)),
        }
    )


def with_verdict(plan: Plan, row: ConfoundingRow, p_adjusted: float, trial_unit: str | None = None) -> ConfoundingRow:
    """Return a tested row with its adjusted p-value, whether it is confounded, and if so a note that says how.

    If the shares are of trials and not of people, `trial_unit` is the word for those trials.
    """
    confounded = p_adjusted < plan.analysis.alpha and (row.gap or 0) >= LEAST_GAP
    note = None
    if confounded:
        if trial_unit is None:
            whose, others = f"group “{row.group}”", "the others"
        else:
            whose, others = f"the {trial_unit} of group “{row.group}”", "the others’"
        note = (
            f"{row.share:.0%} of {whose} had “{row.factor}” at “{row.level}”, against {row.others_share:.0%} of "
            f"{others}. A gap by “{row.variable}” may be due to “{row.factor}”."
        )
    return row.model_copy(update={"p_adjusted": p_adjusted, "confounded": confounded, "note": note})


def _subject_factors(study: Study, took_part: Bools) -> Iterator[_BalanceFactor]:
    """Yield the factors that are columns of the subject table: the usual conditions, and how groups were recorded."""
    methods = dict.fromkeys(f"{study.plan.section_of(name)}_method" for name in study.plan.variables)
    for name in (*CONDITIONS, "method", *methods, "form", "form_version"):
        column = _subject_dates(study) if name == DATE else _subject_column(study, name)
        if column is None:
            continue
        values = _values_of_participants(column, took_part)
        if len(values):
            values = _with_blanks(values, took_part) if name in CONDITIONS else values
            yield _BalanceFactor(system=None, name=name, values=PeopleValues.of(values))


def _with_blanks(values: pl.DataFrame, people: Bools) -> pl.DataFrame:
    """Return the rows of `subject` and `value`, with one at `MISSING` for each of these people who has none."""
    lacks_value = people.copy()
    lacks_value[values["subject"].to_numpy()] = False
    subjects = pl.Series("subject", np.flatnonzero(lacks_value), values["subject"].dtype)
    return pl.concat([values, subjects.to_frame().with_columns(value=pl.lit(MISSING))]) if len(subjects) else values


def _subject_column(study: Study, name: str) -> pl.Series | None:
    """Return each person's value in a column of the subject table, whatever the case and spacing of its name."""
    table = study.population.columns
    by_name = {column.strip().casefold().replace(" ", "_"): column for column in table.columns}
    column = by_name.get(name.casefold().replace(" ", "_"))
    return None if column is None else table[column].str.strip_chars().replace("", None)


def _subject_dates(study: Study) -> pl.Series | None:
    """Return the day on which each person came, if the subject table has that. A cell that is no date is kept."""
    table, plan = study.population.columns, study.plan
    column = _subject_column(study, DATE)
    if column is None:
        name = date_column_of(table)
        column = None if name is None else _subject_column(study, name)
    if column is None:
        return None
    cells = column.drop_nulls().unique()
    days = iso_days(cells, date_order_of(plan) or evident_date_order(cells))
    days = days.fill_null(cells.str.replace(r",?[ T]+\d{1,2}:\d\d.*$", ""))
    return column.replace_strict(cells, days, default=None, return_dtype=pl.String)


def values_of_people(study: Study, system: Measurements, name: str) -> pl.DataFrame:
    """Return the distinct rows of `subject` and `value` of a condition: in a system's data, or the subject table."""
    rows = _recorded_values(system, name)
    if len(rows):
        pairs = PeopleValues.of(rows)
        return pl.DataFrame({"subject": pairs.subjects.astype(np.int32), "value": pairs.labels.gather(pairs.codes)})
    column = _subject_dates(study) if name == DATE else _subject_column(study, name)
    return rows if column is None else _values_of_participants(column, np.ones(len(column), bool))


def _values_of_participants(column: pl.Series, took_part: Bools) -> pl.DataFrame:
    """Return rows of `subject` and `value` for those who took part and have a value, given everyone's value."""
    return column.to_frame("value").with_row_index("subject").filter(took_part).drop_nulls()


def _trial_factors(plan: Plan, system: Measurements) -> Iterator[_BalanceFactor]:
    """Yield the conditions that a system's trials, searches or transactions record."""
    # Someone who was never compared, as after failing to enrol, may have met no device at all, and that is no blank.
    captured = system.roles.get("probe", system.roles.get("capture"))
    for name in dict.fromkeys((*CONDITIONS, *plan.conditions)):
        values = _recorded_values(system, name)
        if len(values):
            if captured is not None and not is_named_like_species(name):  # Only attacks have a species.
                values = _with_blanks(values, captured)
            yield _BalanceFactor(system.system, name, PeopleValues.of(values))


def _recorded_values(system: Measurements, name: str) -> pl.DataFrame:
    """Return the rows of `subject` and `value` that a system's data have for a condition. They may repeat."""
    if not system.facts or name not in system.conditions:
        return pl.DataFrame(schema={"subject": pl.Int32, "value": pl.String})
    # A row of facts is `subject`, `fact` (here the name of a condition) and `value`. `UNREAD_DATE` is the name for
    # dates that could not be parsed, and were kept as written.
    facts = pl.concat([frame.lazy() for frame in system.facts], how="vertical_relaxed")
    is_wanted = pl.col("fact").is_in([name, UNREAD_DATE] if name == DATE else [name])
    return facts.filter(is_wanted).select("subject", "value").drop_nulls().collect()


def _shown_levels(factor: _BalanceFactor) -> _ShownLevels:
    """Return a factor's values as shown. Dates are merged into periods, and the rarest levels into "(other)"."""
    values = factor.values
    levels = _in_periods(values.labels) if factor.name == DATE else values.labels
    counts = pl.DataFrame({"level": levels, "len": np.bincount(values.codes)})
    by_frequency = counts.group_by("level").agg(pl.sum("len")).sort("len", "level", descending=[True, False])["level"]
    if len(by_frequency) > _MOST_SHOWN_LEVELS:
        is_common = pl.col("level").is_in(by_frequency[: _MOST_SHOWN_LEVELS - 1].implode())
        counts = counts.with_columns(level=pl.when(is_common).then("level").otherwise(pl.lit(_OTHER_LEVELS)))
    labels, level_of_value = numbered(counts["level"])
    cells, values_in_cell = np.unique(values.subjects * len(labels) + level_of_value[values.codes], return_counts=True)
    subjects, codes = np.divmod(cells, len(labels))
    return _ShownLevels(labels.to_list(), subjects, codes, values_in_cell / np.bincount(values.subjects)[subjects])


def _in_periods(dates: pl.Series) -> pl.Series:
    """Return some different dates in the first of `_PERIOD_FORMATS` that gives at most `_MOST_SHOWN_LEVELS` periods.

    They are returned unchanged if no format does, or if under half are dates of the form YYYY-MM-DD. Any other text is
    kept as it is.
    """
    days = dates.str.to_date("%Y-%m-%d", strict=False)
    if 2 * days.count() > len(days):
        for period_format in _PERIOD_FORMATS:
            periods = days.dt.strftime(period_format).fill_null(dates)
            if periods.n_unique() <= _MOST_SHOWN_LEVELS:
                return periods
    return dates


def _in_spans(factor: _BalanceFactor) -> _BalanceFactor | None:
    """Return many dates, days or sessions merged into `_SPANS` spans of time, or None for any other factor.

    Values are put in order by the numbers in them, so that "day 9" comes before "day 10". One without a number, such as
    "unknown", is in no span.
    """
    if factor.name not in OCCASIONS:
        return None
    has_number = factor.values.labels.str.contains(r"\d").to_numpy()
    if has_number.sum() <= _MOST_SHOWN_LEVELS:
        return None
    dated = factor.values.where(has_number[factor.values.codes])
    padded = dated.labels.str.replace_all(r"(\d+)", "0" * 12 + "${1}").str.replace_all(r"0*(\d{12})", "${1}")
    spans = np.array_split(padded.arg_sort().to_numpy(), _SPANS)
    names = [f"{dated.labels[int(span[0])]} to {dated.labels[int(span[-1])]}" for span in spans]
    labels, span_codes = numbered(pl.Series(names))
    span_of_value = np.empty(len(padded), np.uint8)
    for span, code in zip(spans, span_codes, strict=True):
        span_of_value[span] = code
    return replace(factor, values=PeopleValues.of_codes(labels, dated.subjects, span_of_value[dated.codes]))


def _better_test(by_value: ConfoundingRow, by_span: ConfoundingRow) -> ConfoundingRow:
    """Return the row that has the smaller p-value, which is doubled since there were two to choose from."""
    tested = [row for row in (by_value, by_span) if row.p_value is not None]
    if not tested:
        return by_value
    better = min(tested, key=lambda row: row.p_value or 0.0)
    p_value = min(1.0, len(tested) * (better.p_value or 0.0))
    return better.model_copy(update={"p_value": p_value, "levels": by_value.levels})


def _share_rows(factor: _BalanceFactor, shown: _ShownLevels, variable: str, grouping: Grouping) -> Iterator[BalanceRow]:
    """Yield how many people of each group had each level, and the level's share."""
    labels = shown.labels
    cells = grouping.codes[shown.subjects].astype(np.intp) * len(labels) + shown.codes
    cell_count = len(grouping.labels) * len(labels)
    people = np.bincount(cells, minlength=cell_count).reshape(-1, len(labels))
    parts = np.bincount(cells, shown.parts, cell_count).reshape(-1, len(labels))
    levels = sorted(range(len(labels)), key=lambda level: (labels[level] == _OTHER_LEVELS, group_order(labels[level])))
    for group in np.flatnonzero(people.any(axis=1)):
        shares = (parts[group] / parts[group].sum()).tolist()
        for level in levels:
            yield BalanceRow(
                system=factor.system,
                variable=variable,
                factor=factor.name,
                group=grouping.labels[group],
                level=labels[level],
                subjects=int(people[group, level]),
                share=round(shares[level], 12),
            )


def _test_factor(factor: _BalanceFactor, variable: str, grouping: Grouping, min_subjects: int) -> ConfoundingRow:
    """Return the test of a factor against a variable, or a row that says why there is no test.

    A group is left out if it is `MISSING`, or if fewer than `min_subjects` (at least 2) of its people have a value of
    the factor.
    """
    level_count = len(factor.values.labels)
    row = untested_row(system=factor.system, variable=variable, factor=factor.name, levels=level_count)
    if level_count == 1:
        return row.model_copy(update={"note": "Everyone had the same value."})
    sizes = np.bincount(grouping.codes[factor.values.people], minlength=len(grouping.labels))
    is_compared = (sizes >= max(2, min_subjects)) & (np.array(grouping.labels) != MISSING)
    compared = np.flatnonzero(is_compared)
    if len(compared) < 2:
        return row.model_copy(update={"note": "Fewer than two groups have enough people to compare."})
    if len(compared) * level_count > _MOST_TESTED_CELLS:
        return row.model_copy(update={"note": "The factor has too many different values to test."})

    values = factor.values.where(is_compared[grouping.codes][factor.values.subjects])
    position_among_compared = np.cumsum(is_compared) - 1
    association = Association.of(values.spread, position_among_compared[grouping.codes[values.people]])
    groups = [grouping.labels[code] for code in compared]
    return with_test(row, association, groups, values.labels.to_list())


class _VariableTable(NamedTuple):
    """The people by the groups of two variables, and the labels of the rows and the columns."""

    people: Ints
    groups: list[str]
    levels: list[str]


class _VariableTables:
    """Tabulates one variable against another, among the people who took part."""

    def __init__(self, study: Study, took_part: Bools) -> None:
        self._groupings = study.population.groupings
        self._took_part = took_part
        self._tables = CrossTables(list(self._groupings.values()), np.flatnonzero(took_part))
        self._least_subjects = max(2, study.plan.analysis.min_subjects)

    def has_all_groups(self, variable: str) -> bool:
        """Return whether a test keeps all of a variable's people: none lacks a value, and no group is too small."""
        if MISSING in self._groupings[variable].labels:
            return False
        return bool((np.bincount(self._groupings[variable].codes[self._took_part]) >= self._least_subjects).all())

    def table(self, variable: str, factor: str) -> _VariableTable | None:
        """Return the table of a variable against another variable, `factor`, whose groups serve as the levels.

        People who lack either value are left out, and then so are the groups of `variable` that have too few people.
        Return None if fewer than two groups, or fewer than two levels, remain.
        """
        groups, levels = self._groupings[variable].labels, self._groupings[factor].labels
        table = self._tables.table(self._groupings[factor], self._groupings[variable]).T.astype(np.int64, order="C")
        # `MISSING` is always the last label.
        if MISSING in groups:
            table = table[:-1]
        if MISSING in levels:
            table = table[:, :-1]
        rows = np.flatnonzero(table.sum(axis=1) >= self._least_subjects)
        columns = np.flatnonzero(table[rows].any(axis=0))
        if len(rows) < 2 or len(columns) < 2:
            return None
        return _VariableTable(
            table[rows][:, columns], [groups[row] for row in rows], [levels[column] for column in columns]
        )


def _between_variable_rows(
    study: Study, took_part: Bools, already_tested: Collection[tuple[str, str]]
) -> Iterator[Row]:
    """Yield the test of each variable and intersection against every other variable.

    These p-values are adjusted together by Holm's method. A confounded pair also gets its rows of shares, subject to
    `_MOST_LISTED_PAIRS`. `already_tested` holds the pairs of (variable, factor) to skip.
    """
    plan, groupings = study.plan, study.population.groupings
    tables = _VariableTables(study, took_part)
    p_values = _between_variable_p_values(study, tables, already_tested)
    list_all = len(p_values) <= _MOST_LISTED_PAIRS
    for (variable, factor), p_adjusted in zip(p_values, holm(list(p_values.values())), strict=True):
        if not (list_all or p_adjusted < plan.analysis.alpha):
            continue
        # The table is made again, since keeping those of all pairs of many variables would cost too much memory.
        table = tables.table(variable, factor)
        if table is None:
            continue
        row = untested_row(
            system=None, variable=variable, factor=factor, between_variables=True, levels=len(table.levels)
        )
        row = with_verdict(
            plan, with_test(row, Association.of_table(table.people), table.groups, table.levels), p_adjusted
        )
        if list_all or row.confounded:
            yield row
        if list_all and row.confounded:
            column = pl.Series(groupings[factor].labels).replace(MISSING, None).gather(groupings[factor].codes)
            values = PeopleValues.of(_values_of_participants(column, took_part))
            as_factor = _BalanceFactor(system=None, name=factor, values=values)
            yield from _share_rows(as_factor, _shown_levels(as_factor), variable, groupings[variable])


def _between_variable_p_values(
    study: Study, tables: _VariableTables, already_tested: Collection[tuple[str, str]]
) -> dict[tuple[str, str], float]:
    """Return the unadjusted p-value of each pair (variable or intersection, other variable) that can be tested."""
    names = study.population.groupings
    columns = {name: source_columns(study.plan, name) for name in names}
    complete = {name for name in names if tables.has_all_groups(name)}
    p_values: dict[tuple[str, str], float] = {}
    factors = study.plan.without_sample_variables().variables
    for variable in names:
        own_p_values, to_test = {}, {}
        for factor in factors:
            if (variable, factor) in already_tested or columns[variable] & columns[factor]:
                continue
            if (factor, variable) in p_values and variable in complete and factor in complete:
                # With nobody left out, a pair's test is the same either way round.
                own_p_values[factor] = p_values[factor, variable]
            elif (table := tables.table(variable, factor)) is not None:
                to_test[factor] = table.people
        own_p_values.update(zip(to_test, p_values_of_tables(list(to_test.values())).tolist(), strict=True))
        p_values.update({(variable, factor): own_p_values[factor] for factor in factors if factor in own_p_values})
    return p_values
