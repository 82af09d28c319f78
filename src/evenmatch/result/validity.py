"""Finding values in a stored result that no evaluation can have given.

A results.json can be edited or damaged and still be well formed, and a report would draw conclusions from it all the
same. So each row is checked by itself, and then rates, differentials and verdicts are checked against each other.

Each `_..._faults` function yields a phrase for every fault that it finds. Only the first fault is ever asked for, so a
check between rows may take it that the earlier checks have passed.

- A *differential* compares groups by some measure. The measure's `computed_from` is "pair" if it compares `group` with
  `versus`, and `least` and `most` bound its possible values.
- A *criterion* is a limit of the test plan. Its `verdict` goes by the interval, and `point_verdict` by the estimate.
- A variable's *pool* is the trials of all its groups together. Its row has a variable and no group.
- A result of the kind "comparison" is made from figures that were published or measured elsewhere, and has no plan.
- A *public edition* is a result from which small groups have been removed, or *suppressed*.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from evenmatch.catalogue.measures import MEASURES, MeasureEntry
from evenmatch.catalogue.metrics import is_metric, metric_entry, metric_keys
from evenmatch.plan.model import Plan
from evenmatch.result.base import SUPPRESSED, Row
from evenmatch.result.decide import AccuracyRow, AdviceRow
from evenmatch.result.diff import DiffTables, RateChangeRow, VerdictChangeRow
from evenmatch.result.model import Provenance, Results, row_types
from evenmatch.result.rates import DifferentialRow, Gap, RateRow
from evenmatch.result.verdicts import CriterionRow

_NON_NEGATIVE_COLUMNS = {
    "sd",
    "median",
    "p95",
    "magnitude",
    "design_effect",
    "expected_errors",
    "expected_errors_lower",
    "expected_errors_upper",
    "max_over_min",
}
"""The columns of floats that cannot be negative. No column of integers can be either."""
_FRACTION_COLUMNS = (
    "p_value",
    "p_adjusted",
    "trial_p_value",
    "power",
    "share",
    "share_kept",
    "others_share",
    "sample_share",
    "stated_share",
    "achieved",
    "target",
    "cramers_v",
    "gini",
    "gini_lower",
    "gini_upper",
    "worst_estimate",
)
"""The columns that lie from 0 to 1 in every table."""
_TABLES_OF_UNCOUNTED_RATES = {"accuracy", "adjusted_rates", "advice", "projections", "systems"}
"""The tables whose estimates lie from 0 to 1 (Cllr apart), although they have no columns of errors and trials."""
_TABLES_WITH_REPEATED_KEYS = ("notes", "score_bins", "verdict_changes")
"""A note may be given twice, a histogram of equal scores has bins without width, and a figure may have two limits."""
_THRESHOLD_FREE_METRIC = re.compile(rf"({'|'.join(metric_keys('curve'))})(:0\.\d+)?")
_ROUNDING = 1e-9
_OUTSIDE_INTERVAL = "the estimate lies outside its interval"

_Columns = Mapping[str, list[Any]]
"""A table's values, by column."""
_RateIndex = Mapping[tuple[str, str | None, str], Mapping[str | None, RateRow]]
"""Rates by system, variable and metric, and then by group."""


class _Fault(NamedTuple):
    """What is wrong within one row of a table."""

    position: int
    text: str


def first_impossibility(results: Results) -> str | None:
    """Return the first fault in a result, or None if it has no fault.

    The text starts with the table and the row's position from 0, as in "rates.3: errors is negative".
    """
    return next(_result_faults(results), None)


def _result_faults(results: Results) -> Iterator[str]:
    """Yield the faults of a whole result, each led by its place."""
    provenance = results.provenance
    if not 0 < provenance.confidence < 1:
        yield f"provenance.confidence: {provenance.confidence:g} is not between 0 and 1"
    for table in row_types():
        yield from _table_faults(results, table)

    # Faults between rows come last, since a fault within one row causes them too.
    rates: dict[tuple[str, str | None, str], dict[str | None, RateRow]] = defaultdict(dict)
    for rate in results.rates:
        rates[rate.system, rate.variable, rate.metric][rate.group] = rate
    for position, rate in enumerate(results.rates):
        for fault in _rate_faults(rate, rates, provenance):
            yield f"rates.{position}: {fault}"
    for position, gap in enumerate(results.differentials):
        for fault in _differential_faults(gap, rates, alpha=1 - provenance.confidence):
            yield f"differentials.{position}: {fault}"
    for position, criterion in enumerate(results.criteria):
        for fault in _verdict_faults(criterion, provenance.public):
            yield f"criteria.{position}: {fault}"
    yield from _diff_faults(results)
    if results.public_figures is not None:
        for fault in _result_faults(results.with_public_figures()):
            yield f"public_figures.{fault}"


def _table_faults(results: Results, table: str) -> Iterator[str]:
    """Yield the fault of a table's first row that is wrong by itself, or that repeats an earlier row's key."""
    rows = getattr(results, table)
    if not rows:
        return
    row_type = row_types()[table]
    # A table can have a million rows, so each check goes down the columns that it is about.
    cells = list(map(vars, rows))
    columns = {column: list(map(itemgetter(column), cells)) for column in row_type.model_fields}
    may_be_rounded = results.provenance.kind == "comparison"  # A published table may round its rates.
    faults = chain(
        _number_faults(table, columns, may_be_rounded),
        _name_faults(row_type, columns, _allowed_names(results.plan, table)),
        () if table in _TABLES_WITH_REPEATED_KEYS else _repeated_keys(row_type, columns),
    )
    if first := min(faults, key=lambda fault: fault.position, default=None):
        yield f"{table}.{first.position}: {first.text}"


def _repeated_keys(row_type: type[Row], columns: _Columns) -> Iterator[_Fault]:
    """Yield a fault for each row that has the key of an earlier one."""
    seen = set()
    for position, key in enumerate(zip(*(columns[column] for column in row_type.key), strict=True)):
        if key in seen:
            yield _Fault(position, f"an earlier row has the same {', '.join(row_type.key)}")
        seen.add(key)


def _allowed_names(plan: Plan | None, table: str) -> dict[str, set[str | None]]:
    """Return the values that a table may have in its columns `system` and `variable`, by column.

    Without a plan the dictionary is empty, and any name is allowed. So it is in the tables of changes, which also name
    what only an earlier plan had.
    """
    if plan is None or table in DiffTables.model_fields:
        return {}
    systems = {None, *plan.systems}
    if table == "findings":
        # A lead from the subgroup search names the variables that its subgroup crosses, which no plan lists.
        return {"system": systems}
    variables = {None, SUPPRESSED, *plan.variable_names}
    if table in ("periods", "changes"):
        # After a monitoring alarm, these tables also break rates down by conditions such as the device.
        variables.update(plan.condition_names)
    return {"system": systems, "versus_system": systems, "variable": variables}


def _is_above(first: float | None, second: float | None) -> bool:
    """Return whether both numbers are known, and the first is above the second by more than rounding."""
    return first is not None and second is not None and first > second and not _is_close(first, second)


def _is_close(first: float, second: float) -> bool:
    """Return whether two numbers are equal but for rounding."""
    return math.isclose(first, second, rel_tol=_ROUNDING, abs_tol=1e-12)


def _number_faults(table: str, columns: _Columns, may_be_rounded: bool) -> Iterator[_Fault]:
    """Yield the numbers in any table that are out of range or that contradict others of their row.

    With `may_be_rounded`, the estimate is not checked against the counts or the interval.
    """
    yield from _order_faults(table, columns)
    has_counts = "errors" in columns and "trials" in columns
    fractions = {column: columns[column] for column in _FRACTION_COLUMNS if column in columns}
    figures = {column: columns[column] for column in ("estimate", "lower", "upper") if column in columns}
    if has_counts:
        fractions |= figures
    elif table in _TABLES_OF_UNCOUNTED_RATES:
        for column, values in figures.items():
            of_metrics = zip(values, columns["metric"], strict=True)
            fractions[column] = [None if metric == "cllr" else value for value, metric in of_metrics]
    least, most = -_ROUNDING, 1 + _ROUNDING
    for column, values in fractions.items():
        for position, value in enumerate(values):
            if value is not None and not least <= value <= most:
                yield _Fault(position, f"{column} is {value:g}, and must lie from 0 to 1")
    for position in _rows_above(columns, "p_value", "p_adjusted"):
        yield _Fault(position, "p_value is above p_adjusted")

    if "estimate" not in columns or may_be_rounded:
        return
    if has_counts:
        yield from _count_faults(columns)
    if has_counts or table in _TABLES_OF_UNCOUNTED_RATES:
        for position in chain(_rows_above(columns, "lower", "estimate"), _rows_above(columns, "estimate", "upper")):
            yield _Fault(position, _OUTSIDE_INTERVAL)


def _rows_above(columns: _Columns, first: str, second: str) -> Iterator[int]:
    """Yield the position of each row in which one column is above another. There is none if either is absent."""
    if first in columns and second in columns:
        for position, (value, bound) in enumerate(zip(columns[first], columns[second], strict=True)):
            if _is_above(value, bound):
                yield position


def _order_faults(table: str, columns: _Columns) -> Iterator[_Fault]:
    """Yield the negative counts and sizes, each lower limit above its upper limit, and more errors than trials."""
    for column, values in columns.items():
        if column in _NON_NEGATIVE_COLUMNS or int in set(map(type, values)):
            for position, value in enumerate(values):
                if (value or 0) < 0:
                    yield _Fault(position, f"{column} is negative")
        if column.endswith("lower"):
            upper_column = column.replace("lower", "upper")
            for position in _rows_above(columns, column, upper_column):
                yield _Fault(position, f"{column} is above {upper_column}")
    if table == "durations":
        for position, mean in enumerate(columns["mean"]):
            if _is_above(0, mean):
                yield _Fault(position, "mean is negative")
    for position in _rows_above(columns, "errors", "trials"):
        errors, trials = columns["errors"][position], columns["trials"][position]
        yield _Fault(position, f"{errors:,} errors are more than the {trials:,} trials")


def _count_faults(columns: _Columns) -> Iterator[_Fault]:
    """Yield each estimate that is not its row's errors over its trials."""
    rows = zip(columns["estimate"], columns["errors"], columns["trials"], strict=True)
    for position, (estimate, errors, trials) in enumerate(rows):
        if estimate is None or errors is None or trials is None:
            continue
        if not (trials and _is_close(estimate, errors / trials)):
            yield _Fault(position, f"the estimate {estimate:g} is not {errors:,} errors over {trials:,} trials")


def _name_faults(
    row_type: type[Row], columns: _Columns, allowed_names: Mapping[str, set[str | None]]
) -> Iterator[_Fault]:
    """Yield a fault for each name in a table that cannot be there, at the first row that has it.

    That is a system or a variable that the plan lacks, or a metric or a measure that this kind of row never has.
    """
    for column, names in allowed_names.items():
        for name in set(columns.get(column, ())) - names:
            yield _Fault(columns[column].index(name), f"the plan has no {column} {name!r}")
    # A comparison has no plan, and the published tables behind it may have metrics of their own.
    has_plan = bool(allowed_names)
    for metric in set(columns.get("metric", ())):
        if issubclass(row_type, RateRow | DifferentialRow | CriterionRow) and has_plan and not is_metric(metric):
            yield _Fault(columns["metric"].index(metric), f"{metric!r} is not a metric")
        if issubclass(row_type, AdviceRow) and metric_entry(metric).error_type is None:
            yield _Fault(columns["metric"].index(metric), f"there is no advice on {metric!r}")
        if issubclass(row_type, AccuracyRow) and not _THRESHOLD_FREE_METRIC.fullmatch(metric):
            yield _Fault(columns["metric"].index(metric), f"{metric!r} is not a threshold-free figure")
    if issubclass(row_type, Gap | CriterionRow | VerdictChangeRow):
        for measure in set(columns["measure"]) - MEASURES.keys():
            yield _Fault(columns["measure"].index(measure), f"{measure!r} is not a measure")


def _rate_faults(row: RateRow, rates: _RateIndex, provenance: Provenance) -> Iterator[str]:
    """Yield what is impossible about a row of `rates`: its metric, its group, or its counts of people and trials.

    Counts are not checked in a comparison, since published figures may lack them.
    """
    metric = metric_entry(row.metric)
    if metric.kind != "rate":
        yield f"{row.metric!r} is not a rate"
    if row.variable is None and row.group is not None:
        yield f"the group {row.group!r} has no variable"
    if provenance.kind == "comparison":
        return

    people_per_trial = 2 if metric.has_two_people else 1
    if row.subjects is None or row.trials is None or row.errors is None:
        yield "a count is missing"
    elif row.subjects > row.trials * people_per_trial or (row.trials and not row.subjects):
        yield f"{row.subjects:,} people cannot have had {row.trials:,} trials"
    elif row.trials and None in (row.estimate, row.lower, row.upper):
        yield "there are trials, and no estimate or interval"
    elif row.variable is not None and row.group is None:
        yield from _pool_faults(row, rates, provenance.public)


def _pool_faults(pool: RateRow, rates: _RateIndex, is_public: bool) -> Iterator[str]:
    """Yield a fault if a variable's pool is not the sum of its groups, or is larger than the row for everyone.

    In a public edition the groups may add up to less than the pool, since some of them may be suppressed.
    """
    groups = [rate for label, rate in rates[pool.system, pool.variable, pool.metric].items() if label is not None]
    overall = rates.get((pool.system, None, pool.metric), {}).get(None)  # No variable and no group: everyone.
    for column in ("trials", "errors"):
        in_pool = getattr(pool, column)
        in_groups = sum(getattr(group, column) or 0 for group in groups)
        if in_groups > in_pool or (in_groups < in_pool and not is_public):
            yield f"the groups of {pool.variable!r} have {in_groups:,} {column}, and their pool {in_pool:,}"
        if overall is not None and _is_above(in_pool, getattr(overall, column)):
            yield f"the pool of {pool.variable!r} has more {column} than the overall row"


def _differential_faults(row: DifferentialRow, rates: _RateIndex, alpha: float) -> Iterator[str]:
    """Yield where a differential is out of its measure's range, or contradicts its p-value or its groups' rates.

    Its interval and its groups are checked only if it is a differential of rates by some variable.
    """
    measure = MEASURES[row.measure]
    if _is_above(measure.least, row.estimate) or _is_above(row.estimate, measure.most):
        yield f"the {measure.name} cannot be {row.estimate:g}"
    wrongly_significant = row.significant is True and _is_above(row.p_adjusted, alpha)
    wrongly_insignificant = row.significant is False and _is_above(alpha, row.p_adjusted)
    if wrongly_significant or wrongly_insignificant:
        yield f"`significant` contradicts the adjusted p-value of {row.p_adjusted:g}"
    if measure.computed_from == "pair" and row.higher not in (None, row.group, row.versus):
        yield f"`higher` names {row.higher!r}, which is not compared here"
    if metric_entry(row.metric).kind != "rate" or row.variable is None:
        return

    if _is_above(measure.least, row.lower) or _is_above(row.upper, measure.most):
        yield f"the interval has values that the {measure.name} cannot take"
    groups = rates.get((row.system, row.variable, row.metric), {})
    unknown_groups = [label for label in (row.group, row.versus) if label is not None and label not in groups]
    if unknown_groups:
        yield f"there is no rate for the group {unknown_groups[0]!r}"
    elif measure.computed_from == "pair":
        yield from _pair_faults(row, measure, groups)


def _pair_faults(row: DifferentialRow, measure: MeasureEntry, groups: Mapping[str | None, RateRow]) -> Iterator[str]:
    """Yield where the difference or ratio of two groups does not follow from their rates."""
    if row.group is None or row.versus is None:
        yield "a comparison of two groups does not name both"
        return
    group_rate = groups[row.group].estimate or 0.0
    versus_rate = groups[row.versus].estimate or 0.0
    expected: float | None
    is_difference = measure.in_metric_units
    if is_difference:
        expected = group_rate - versus_rate
    elif versus_rate:
        expected = group_rate / versus_rate
    else:
        expected = None

    if (row.estimate is None) != (expected is None) or not _is_close(row.estimate or 0, expected or 0):
        yield f"the {measure.name} does not follow from the two groups' rates"
    elif row.higher is not None and (row.higher == row.group) != (group_rate > versus_rate):
        yield "`higher` names the group with the lower rate"
    if _is_above(row.lower, row.estimate) or _is_above(row.estimate, row.upper):
        yield _OUTSIDE_INTERVAL


def _diff_faults(results: Results) -> Iterator[str]:
    """Yield the faults in the tables of what changed between two results, each led by its place."""
    provenance = results.provenance
    for position, change in enumerate(results.rate_changes):
        for fault in _change_faults(change, alpha=1 - provenance.confidence):
            yield f"rate_changes.{position}: {fault}"
    for position, flip in enumerate(results.verdict_changes):
        if (flip.old_limit, flip.new_limit) == (None, None):
            yield f"verdict_changes.{position}: there is no limit"
    is_about_changes = provenance.kind == "diff" or results.compared_results
    if is_about_changes and [row.side for row in results.compared_results] != ["old", "new"]:
        yield "compared_results: it must have the old result and then the new one"


def _change_faults(row: RateChangeRow, alpha: float) -> Iterator[str]:
    """Yield where the ratio of a new rate to an old one, or what is said of it, does not follow from the figures."""
    if not all(0 <= rate <= 1 for rate in (row.old or 0, row.new or 0)):
        yield "a rate must lie from 0 to 1"
    if row.estimate is not None and not (row.old and _is_close(row.estimate, (row.new or 0) / row.old)):
        yield "the ratio does not follow from the two rates"
    if row.change is None:
        return
    if row.p_adjusted is None or _is_above(row.p_adjusted, alpha):
        yield "`change` contradicts the adjusted p-value"
    if row.old is None or row.new is None or (row.change == "worse") != (row.new > row.old):
        yield "`change` contradicts the two rates"


def _verdict_faults(row: CriterionRow, is_public: bool) -> Iterator[str]:
    """Yield where a criterion's verdicts do not follow from its figures and its limit.

    A row with a `rule` says how figures were measured and has none of its own, so it is not checked. Nor is a verdict
    that a public edition gives without its figures.
    """
    if row.by_level is not None and row.by is None:
        yield f"the level {row.by_level!r} has no condition"
    if row.rule is not None or (is_public and row.lower is None and row.upper is None):
        return
    measure = MEASURES[row.measure]
    if measure.is_ratio and measure.computed_from == "pair" and row.limit < 1:
        yield "a limit on a ratio is at least 1"
        return

    least, most = measure.allowed_range(row.limit)
    lower = -math.inf if row.lower is None else row.lower
    upper = math.inf if row.upper is None else row.upper
    if row.verdict == "pass" and (lower < least or upper > most):
        yield "the verdict is a pass, and the interval is not within the limit"
    if row.verdict == "fail" and lower <= most and upper >= least:
        yield "the verdict is a fail, and the interval is not beyond the limit"
    if row.estimate is not None:
        wrong_verdict = "fail" if least <= row.estimate <= most else "pass"
        if row.point_verdict == wrong_verdict:
            yield "`point_verdict` contradicts the estimate"
