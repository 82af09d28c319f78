"""Systems of one evaluation against each other, person by person."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from evenmatch.analysis.differentials import why_withheld
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, joined
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.stats import mover
from evenmatch.stats.paired import PairedGini, PairedRates
from evenmatch.stats.rates import Design, Rate

MAX_SYSTEMS_FOR_ALL_PAIRS = 12
_UNPAIRED = "The trials name nobody, so the interval is not paired and takes them as independent."


def pair(first: Counts, second: Counts, published: bool = False) -> PairedRates:
    """One rate of two systems. People whom only one of them tried add nothing to the correlation."""
    return _paired(first, second, first.rate(published), second.rate(published))


def _paired(first: Counts, second: Counts, x: Rate, y: Rate) -> PairedRates:
    if first.independent or second.independent or not (x.trials and y.trials):
        return PairedRates(x, y)
    _, here, there = np.intersect1d(first.subjects, second.subjects, assume_unique=True, return_indices=True)
    products = (first.errors - x.value * first.trials)[here] @ (second.errors - y.value * second.trials)[there]
    cluster = max(Design.of(counts.trials, counts.pairs).cluster for counts in (first, second))
    bound = None
    if first.pairs and second.pairs:
        squares = first.pairs.errors_squared, second.pairs.errors_squared
        bound = math.inf if squares[0] is None or squares[1] is None else math.sqrt(squares[0] * squares[1])
    return PairedRates.from_residuals(x, y, float(products), cluster, bound)


def paired_rows(plan: Plan, metrics: Sequence[Metric], degenerate: set[str]) -> Iterator[SystemDifferenceRow]:
    """The comparisons of one metric, given each system's counts of it. No `degenerate` system is called better."""
    published = plan.analysis.interval == "korn_graubard"
    systems = [metric.system for metric in metrics]
    if len(systems) <= MAX_SYSTEMS_FOR_ALL_PAIRS:
        compared = list(combinations(systems, 2))
    else:
        compared = [(systems[0], other) for other in systems[1:]]
    for variable in (None, *plan.variable_names):
        cells: dict[str, dict[str | None, tuple[Counts, Rate]]] = {}
        for metric in metrics:
            groups = {None: metric.overall} if variable is None else metric.split(variable).groups
            rated = {label: (counts, counts.rate(published)) for label, counts in groups.items()}
            cells[metric.system] = {k: v for k, v in rated.items() if not why_withheld(plan, k or "", v[1])}
        rows: list[SystemDifferenceRow] = []
        for system, versus in compared:
            ours, theirs = cells[system], cells[versus]
            pairs = {k: _paired(ours[k][0], theirs[k][0], ours[k][1], theirs[k][1]) for k in ours if k in theirs}
            row = partial(SystemDifferenceRow, system=system, versus=versus, variable=variable, metric=metrics[0].name)
            note = _UNPAIRED if metrics[0].overall.independent else None
            rows += _rate_rows(row, pairs, plan.analysis.alpha, note)
            if len(pairs) > 1:
                if len(pairs) < max(len(ours), len(theirs)):
                    note = joined(note, f"Over the {len(pairs)} groups that are withheld for neither system.")
                rows.append(_gini_row(row, PairedGini(list(pairs.values())), plan.analysis.alpha, note))
        yield from _judged(rows, plan.analysis.alpha, degenerate)


def _rate_rows(
    row: "partial[SystemDifferenceRow]", pairs: Mapping[str | None, PairedRates], alpha: float, note: str | None
) -> Iterator[SystemDifferenceRow]:
    for group, both in pairs.items():
        x, y = both.first.value, both.second.value
        shared = partial(row, group=group, correlation=both.correlation, p_value=both.p_value())
        lower, upper = both.difference(alpha)
        yield shared(measure="difference", estimate=x - y, lower=lower, upper=upper, note=note)
        lower, upper = both.ratio(alpha)
        unbounded = "A ratio over 0 has no estimate and no upper limit." if not y else None
        yield shared(
            measure="ratio", estimate=x / y if y else None, lower=finite(lower), upper=finite(upper),
            note=joined(note, unbounded or ("The upper limit is infinite." if math.isinf(upper) else None)),
        )  # fmt: skip


def _gini_row(
    row: "partial[SystemDifferenceRow]", ginis: PairedGini, alpha: float, note: str | None
) -> SystemDifferenceRow:
    lower, upper = ginis.interval(alpha)
    undefined = "A system has no errors, so its Gini is undefined." if math.isnan(ginis.value) else None
    return row(
        group=None, measure="gini_difference", estimate=finite(ginis.value), lower=lower, upper=upper,
        correlation=ginis.correlation, p_value=ginis.p_value(), note=joined(note, undefined),
    )  # fmt: skip


def _judged(rows: list[SystemDifferenceRow], alpha: float, degenerate: set[str]) -> Iterator[SystemDifferenceRow]:
    families = defaultdict(list)
    for row in rows:
        families[row.measure].append(row)
    for family in families.values():
        for row, adjusted in zip(family, mover.holm([row.p_value or 0.0 for row in family]), strict=True):
            lower = row.versus if (row.lower or 0) > (1 if row.measure == "ratio" else 0) else row.system
            better, note = (lower if adjusted < alpha else None), None
            if better in degenerate:
                better, note = None, "The lower value is that of a system that does not tell people apart."
            elif better is None and (row.p_value or 0.0) < alpha:
                note = f"Taken alone this gap would stand out, but as one of {len(family)} it may be chance."
            yield row.model_copy(update={"p_adjusted": adjusted, "better": better, "note": joined(row.note, note)})
