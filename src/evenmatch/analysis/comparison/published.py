"""Rates and differentials from the figures of published tables.

A figure is one rate of one system, for a group or overall. Where every group's figure comes with its counts of errors
and trials, the rows are those of an evaluation in which each trial is a different person. Otherwise there are
estimates only, with no interval and no test.

A *differential* is a measure of the gap between groups: a difference, a ratio, or a *summary* of all the groups, such
as the Gini. A group that is *withheld* has its rate shown and enters no differential. A figure whose `group` is None is
a total: of one variable's groups (their *pool*) or, if its `variable` is None too, of everyone.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from evenmatch.analysis.differentials import Withheld, compared_pairs, higher_group, too_few_subjects, zero_reason
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.rates import rows_of_metrics
from evenmatch.analysis.summaries import summaries_asked
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.analysis import Analysis
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Variable
from evenmatch.read.published.rates import PublishedFigure
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.study import NoteRow
from evenmatch.stats import summaries
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import Rates

MOST_SYSTEMS_RESAMPLED = 500
"""With more systems than this, two simulations that take half of the time are skipped: that of the *chance level*, the
value that a summary would have if the groups were equal, and that of its *trial-level interval*, by resampling
trials."""
_INDEPENDENT = "The interval assumes independent trials."
_NO_COUNTS = "Without counts there is no interval."
_Tables = dict[tuple[str, str], dict[str | None, list[PublishedFigure]]]
"""The figures by system and metric, then by variable."""


def _total_counts(figures: Sequence[PublishedFigure]) -> Counts:
    """Return the sum of some figures' counts. They are not known by person, so one made-up subject holds them all."""
    people = None
    if all(figure.subjects is not None for figure in figures):
        people = sum(figure.subjects or 0 for figure in figures)
    return Counts(
        subjects=np.array([0]),
        trials=np.array([sum(figure.trials or 0 for figure in figures)]),
        errors=np.array([sum(figure.errors or 0 for figure in figures)]),
        independent=True,
        stated_subjects=people,
    )


def published_rows(figures: Sequence[PublishedFigure], confidence: float) -> Iterator[Row]:
    """Yield the rates and differentials of every system in the figures, and then cautions on how to read them."""
    tables: _Tables = defaultdict(lambda: defaultdict(list))
    for figure in sorted(figures, key=_figure_order):
        tables[figure.system, figure.metric][figure.variable].append(figure)
    analysis = Analysis(confidence=confidence)
    resample = len({figure.system for figure in figures}) <= MOST_SYSTEMS_RESAMPLED
    variables = {figure.variable for figure in figures if figure.variable is not None}
    plans = {variable: _stand_in_plan(variable, analysis) for variable in variables}
    counted = _rows_from_counts(tables, plans, resample)

    for (system, metric), by_variable in tables.items():
        for variable, variable_figures in by_variable.items():
            totals = [figure for figure in variable_figures if figure.group is None]
            groups = {figure.group: figure for figure in variable_figures if figure.group is not None}
            for total in totals:
                yield _rate_row(total, analysis)
            if variable is None or not groups:
                continue
            if (system, metric, variable) not in counted:
                yield from _rows_without_counts(plans[variable], variable, groups)
                continue
            # Where the table has no total, the groups' sum is the variable's pool. It is the overall rate too, if the
            # table has no other figures of this system and metric.
            sums_wanted: list[str | None] = []
            if not totals:
                sums_wanted = [None, variable] if len(by_variable) == 1 else [variable]
            yield from _with_published_columns(counted[system, metric, variable], groups, sums_wanted)
    yield from _cautions(figures, resample)


def _figure_order(figure: PublishedFigure) -> tuple[str, ...]:
    """Return the key that sorts figures by system, metric, variable and group, with totals first."""
    return figure.system, figure.metric, figure.variable or "", figure.group or ""


def _stand_in_plan(variable: str, analysis: Analysis) -> Plan:
    """Return a plan with one variable and no systems, for the functions that take their settings from a plan."""
    return Plan.model_construct(format=1, systems={}, variables={variable: Variable()}, analysis=analysis)


def _rows_from_counts(
    tables: _Tables, plans: Mapping[str, Plan], resample: bool
) -> dict[tuple[str, str, str], list[Row]]:
    """Return the rows that an evaluation would give, with each trial taken as a person, by system, metric and variable.

    A variable is left out unless all its groups have counts. `plans` has a plan for each variable, and `resample` says
    whether summaries get a chance level and a trial-level interval.
    """
    metrics = {}
    for (system, metric), by_variable in tables.items():
        for variable, figures in by_variable.items():
            groups = {figure.group: figure for figure in figures if figure.group is not None}
            if variable is not None and groups and all(figure.errors is not None for figure in groups.values()):
                metrics[system, metric, variable] = plans[variable], _metric_of(system, metric, groups)
    return dict(zip(metrics, rows_of_metrics(list(metrics.values()), resample), strict=True))


def _metric_of(system: str, metric: str, groups: Mapping[str, PublishedFigure]) -> Metric:
    """Return the metric whose only variable has these groups, which all have counts."""
    pool = _total_counts(list(groups.values()))
    split = Split({group: _total_counts([figure]) for group, figure in groups.items()}, pool)
    return Metric(system, metric, overall=pool, split=lambda _variable: split)


def _with_published_columns(
    rows: Sequence[Row], groups: Mapping[str, PublishedFigure], sums_wanted: Sequence[str | None]
) -> Iterator[Row]:
    """Yield an evaluation's rows for these groups, with the table's numbers of people and a note on the intervals.

    `sums_wanted` has the `variable` of each row of the groups' sum to give: None for the overall rate, and the
    variable's name for its pool.
    """
    pool = _total_counts(list(groups.values()))
    for row in rows:
        if isinstance(row, DifferentialRow):
            yield row.model_copy(update={"note": joined(row.note, _INDEPENDENT)})
        elif not isinstance(row, RateRow):
            yield row
        elif row.group is not None:
            yield _as_published(row, groups[row.group].subjects, row.note)
        elif row.variable in sums_wanted:
            yield _as_published(row, pool.stated_subjects, "The groups' counts, added up.")


def _as_published(row: RateRow, people: int | None, note: str | None) -> RateRow:
    """Return a rate's row with the published number of `people`, and without the columns that need counts by person."""
    columns = {
        "subjects": people,
        "note": joined(note, _INDEPENDENT),
        "design_effect": None,
        "trials_per_subject": None,
    }
    return row.model_copy(update=columns)


def _rate_row(figure: PublishedFigure, analysis: Analysis) -> RateRow:
    """Return one figure as a row, with a Clopper-Pearson interval if it has counts."""
    lower = upper = None
    if figure.errors is not None and figure.trials:
        lower, upper = intervals(Rates.independent(figure.errors, figure.trials), analysis.alpha).each()[0]
    has_interval = lower is not None
    withheld = _why_figure_is_withheld(figure, analysis.min_subjects)
    reason: Reason | None = None
    if withheld:
        reason = withheld.reason
    elif not has_interval:
        reason = "no_counts"
    return RateRow(
        system=figure.system,
        variable=figure.variable,
        group=figure.group,
        metric=figure.metric,
        subjects=figure.subjects,
        trials=figure.trials,
        errors=figure.errors,
        estimate=figure.rate,
        lower=lower,
        upper=upper,
        withheld=withheld is not None,
        independent=has_interval,
        reason=reason,
        note=joined(withheld, _INDEPENDENT if has_interval else _NO_COUNTS),
    )


def _why_figure_is_withheld(figure: PublishedFigure, min_subjects: int) -> Withheld | None:
    """Return why a figure's group enters no differential, or None if it enters them.

    A group whose size the table does not give does enter them.
    """
    if figure.group == MISSING:
        return Withheld.because("missing_value", "People without a value enter no differential.")
    known_sizes = [size for size in (figure.subjects, figure.trials) if size is not None]
    if figure.group and any(size < min_subjects for size in known_sizes):
        return too_few_subjects(min_subjects)
    return None


def _rows_without_counts(plan: Plan, variable: str, groups: Mapping[str, PublishedFigure]) -> Iterator[Row]:
    """Yield the groups' rates, and then their differentials without intervals, where some groups lack counts."""
    rows = [_rate_row(figure, plan.analysis) for figure in groups.values()]
    yield from rows
    compared = {row.group or "": row for row in rows if not row.withheld}
    if len(compared) < 2:
        return
    rates = {group: row.estimate or 0.0 for group, row in compared.items()}
    subjects = {group: row.subjects or 0 for group, row in compared.items()}
    make_row = partial(DifferentialRow, system=rows[0].system, variable=variable, metric=rows[0].metric)

    for group, versus in compared_pairs(plan, variable, subjects):
        first, second = rates[group], rates[versus]
        make_pair_row = partial(make_row, group=group, versus=versus, higher=higher_group(group, first, versus, second))
        difference = first - second
        yield make_pair_row(
            measure="difference", estimate=difference, magnitude=abs(difference), reason="no_counts", note=_NO_COUNTS
        )
        has_zero = first == 0 or second == 0
        yield make_pair_row(
            measure="ratio",
            estimate=finite(first / second) if second else None,
            magnitude=None if has_zero else finite(max(first, second) / min(first, second)),
            reason=zero_reason(first, second) or "no_counts",
            note=f"A ratio over a rate of 0 is undefined. {_NO_COUNTS}" if has_zero else _NO_COUNTS,
        )

    values = list(rates.values())
    for entry in summaries_asked(plan, rows[0].metric):
        summary = summaries.summary_of(entry.key)
        estimate = finite(float(summary.estimate(values)))
        if estimate is None:
            note = joined(_why_summary_is_undefined(summary, values), _NO_COUNTS)
            yield make_row(measure=entry.key, estimate=None, reason=zero_reason(*values), note=note)
        else:
            yield make_row(measure=entry.key, estimate=estimate, reason="no_counts", note=_NO_COUNTS)


def _why_summary_is_undefined(summary: summaries.Summary, rates: Sequence[float]) -> str:
    """Return why a summary has no value for these rates, which come without counts."""
    if summary.replaces_zeros:
        # A zero rule would put a small value, such as 1 over the trials, in place of a rate of 0.
        return "Undefined: a rate is 0, and without counts no zero rule can replace it."
    if any(rates):
        return "Undefined: a rate is 0."
    return "No group has an error, so this is undefined."


def _cautions(figures: Sequence[PublishedFigure], resampled: bool) -> Iterator[NoteRow]:
    """Yield the notes on what figures with counts, and figures without, can and cannot show."""
    of_groups = [figure for figure in figures if figure.group is not None]
    some_have_counts = any(figure.errors is not None for figure in of_groups)
    some_lack_counts = any(figure.errors is None for figure in of_groups)
    if some_lack_counts:
        yield NoteRow(
            system=None,
            text="Rates without counts give estimates only, so a gap between two groups or two systems may be "
            "chance. Where the table gives no overall rate, it is the plain mean over the groups.",
        )
    if some_have_counts:
        yield NoteRow(
            system=None,
            text="Intervals from counts assume independent trials. Trials that share people are not "
            "independent, and the true intervals may be several times as wide.",
        )
    if some_have_counts and not resampled:
        yield NoteRow(
            system=None,
            level="note",
            text=f"With more than {MOST_SYSTEMS_RESAMPLED} systems, the summaries of groups have no chance level and "
            "no resampled interval. Compare fewer systems to get them.",
        )
    if some_have_counts and some_lack_counts:
        yield NoteRow(
            system=None,
            text="Some rates have counts and some do not, so some overall rates weigh the groups by their "
            "trials and others weigh them equally.",
        )
