"""Rates and differentials from published figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evenmatch.analysis.differentials import Withheld, compared_pairs, zero_reason
from evenmatch.analysis.metric import Counts, Metric, Split
from evenmatch.analysis.rates import metric_rows, summaries_asked
from evenmatch.plan.analysis import Analysis
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Variable
from evenmatch.read.people.population import MISSING
from evenmatch.read.published.rates import Figure
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.study import NoteRow
from evenmatch.stats import summaries
from evenmatch.stats.estimate import interval
from evenmatch.stats.rates import Rate

_INDEPENDENT = "The interval assumes independent trials."
MOST_SYSTEMS_RESAMPLED = 500
"""Past this, summaries get no chance level and no trial-level interval, which take half of the time."""
_NO_COUNTS = "Without counts there is no interval."


@dataclass(frozen=True)
class _Total(Counts):
    """Counts known only in total."""

    people: int | None = None

    @classmethod
    def of(cls, figures: Sequence[Figure]) -> "_Total":
        trials, errors = sum(f.trials or 0 for f in figures), sum(f.errors or 0 for f in figures)
        known = all(figure.subjects is not None for figure in figures)
        people = sum(figure.subjects or 0 for figure in figures) if known else None
        return cls(np.array([0]), np.array([trials]), np.array([errors]), independent=True, people=people)

    def rate(self, published: bool = False) -> Rate:
        rate = super().rate(published)
        return rate if self.people is None else replace(rate, subjects=self.people)


def published_rows(figures: Sequence[Figure], confidence: float) -> Iterator[Row]:
    tables: dict[tuple[str, str], dict[str | None, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for figure in sorted(figures, key=lambda f: (f.system, f.metric, f.variable or "", f.group or "")):
        tables[figure.system, figure.metric][figure.variable].append(figure)
    analysis = Analysis(confidence=confidence)
    resample = len({system for system, _ in tables}) <= MOST_SYSTEMS_RESAMPLED
    # The functions of an evaluation take their settings from a plan. This one has no systems.
    variables = dict.fromkeys({figure.variable for figure in figures if figure.variable is not None}, Variable())
    plans = {
        name: Plan.model_construct(format=1, systems={}, variables={name: variable}, analysis=analysis)
        for name, variable in variables.items()
    }
    for by_variable in tables.values():
        for variable, alike in by_variable.items():
            yield from (_rate_row(figure, analysis) for figure in alike if figure.group is None)
            groups = {figure.group: figure for figure in alike if figure.group is not None}
            if variable is None or not groups:
                continue
            plan = plans[variable]
            if all(figure.errors is not None for figure in groups.values()):
                totals = () if len(groups) < len(alike) else (None, variable) if len(by_variable) == 1 else (variable,)
                yield from _counted_rows(plan, variable, groups, totals, resample)
            else:
                rows = [_rate_row(figure, analysis) for figure in groups.values()]
                yield from rows
                yield from _estimates(plan, variable, [row for row in rows if not row.withheld])
    yield from _cautions(figures, resample)


def _counted_rows(
    plan: Plan, variable: str, groups: Mapping[str, Figure], totals: Sequence[str | None], resample: bool
) -> Iterator[Row]:
    """An evaluation's rows, with each trial taken as a person. `totals` are the sums that the table lacks."""
    figures = list(groups.values())
    pool = _Total.of(figures)
    split = Split({group: _Total.of([figure]) for group, figure in groups.items()}, pool)
    for row in metric_rows(plan, Metric(figures[0].system, figures[0].metric, pool, lambda _: split), resample):
        if isinstance(row, DifferentialRow):
            yield row.model_copy(update={"note": joined(row.note, _INDEPENDENT)})
        elif not isinstance(row, RateRow):
            yield row
        elif row.group is not None or row.variable in totals:
            people = pool.people if row.group is None else groups[row.group].subjects
            note = joined("The groups' counts, added up." if row.group is None else row.note, _INDEPENDENT)
            unknown = {"design_effect": None, "trials_per_subject": None}
            yield row.model_copy(update={"subjects": people, "note": note, **unknown})


def _rate_row(figure: Figure, analysis: Analysis) -> RateRow:
    lower = upper = None
    if figure.errors is not None and figure.trials:
        lower, upper = interval(Rate.independent(figure.errors, figure.trials), analysis.alpha)
    withheld = None
    if figure.group == MISSING:
        withheld = Withheld.because("missing_value", "People without a value enter no differential.")
    elif figure.group and any(n is not None and n < analysis.min_subjects for n in (figure.subjects, figure.trials)):
        sentence = f"Fewer than {analysis.min_subjects} people, so this group enters no differential."
        withheld = Withheld.because("too_few_subjects", sentence)
    return RateRow(
        system=figure.system, variable=figure.variable, group=figure.group, metric=figure.metric,
        subjects=figure.subjects, trials=figure.trials, errors=figure.errors, estimate=figure.rate,
        lower=lower, upper=upper, withheld=bool(withheld), independent=lower is not None,
        reason=withheld.reason if withheld else "no_counts" if lower is None else None,
        note=joined(withheld, _NO_COUNTS if lower is None else _INDEPENDENT),
    )  # fmt: skip


def _estimates(plan: Plan, variable: str, rows: Sequence[RateRow]) -> Iterator[DifferentialRow]:
    """The differentials of rates that come without counts."""
    if len(rows) < 2:
        return
    rates = {row.group or "": row.estimate or 0.0 for row in rows}
    gap = partial(DifferentialRow, system=rows[0].system, variable=variable, metric=rows[0].metric)
    for group, versus in compared_pairs(plan, variable, {row.group or "": row.subjects or 0 for row in rows}):
        x, y = rates[group], rates[versus]
        between = partial(gap, group=group, versus=versus, higher=None if x == y else group if x > y else versus)
        yield between(measure="difference", estimate=x - y, magnitude=abs(x - y), reason="no_counts", note=_NO_COUNTS)
        yield between(
            measure="ratio", estimate=finite(x / y) if y else None,
            magnitude=finite(max(x, y) / min(x, y)) if x and y else None, reason=zero_reason(x, y) or "no_counts",
            note=_NO_COUNTS if x and y else f"A ratio over a rate of 0 is undefined. {_NO_COUNTS}",
        )  # fmt: skip
    values = list(rates.values())
    for entry in summaries_asked(plan, rows[0].metric):
        summary = summaries.summary_of(entry.key)
        estimate, undefined = finite(float(summary.estimate(values))), None
        if estimate is None and summary.replaces_zeros:
            undefined = "Undefined: a rate is 0, and without counts no zero rule can replace it."
        elif estimate is None:
            undefined = "Undefined: a rate is 0." if any(values) else "No group has an error, so this is undefined."
        reason = zero_reason(*values) if undefined else "no_counts"
        yield gap(measure=entry.key, estimate=estimate, reason=reason, note=joined(undefined, _NO_COUNTS))


def _cautions(figures: Sequence[Figure], resampled: bool) -> Iterator[NoteRow]:
    counted = {figure.errors is not None for figure in figures if figure.group is not None}
    note = partial(NoteRow, system=None)
    if False in counted:
        yield note(
            text="Rates without counts give estimates only, so a gap between two groups or two systems may be "
            "chance. Where the table gives no overall rate, it is the plain mean over the groups."
        )
    if True in counted:
        yield note(
            text="Intervals from counts assume independent trials. Trials that share people are not "
            "independent, and the true intervals may be several times as wide."
        )
    if True in counted and not resampled:
        yield note(
            level="note",
            text=f"With more than {MOST_SYSTEMS_RESAMPLED} systems, the summaries of groups have no chance level and "
            "no resampled interval. Compare fewer systems to get them.",
        )
    if len(counted) > 1:
        yield note(
            text="Some rates have counts and some do not, so some overall rates weigh the groups by their "
            "trials and others weigh them equally."
        )
