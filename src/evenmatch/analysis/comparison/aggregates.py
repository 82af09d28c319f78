"""The aggregates FDR, Inequity Rate and GARBE of each system, with an audit of how they behave on these systems.

An aggregate merges two *terms*: how far the groups' FMRs spread, and how far their FNMRs do. ISO/IEC 19795-10 does not
allow that. `weight` goes to the false-match term, and `1 - weight` to the other. FDR is the Fairness Discrepancy Rate,
and GARBE the Gini Aggregation Rate for Biometric Equitability. `stats.aggregates` has the formulas.

The audit shows how far the ranking of the systems depends on the weight, and on which aggregate is used. Rankings are
by *unevenness*, an aggregate on a scale where 0 is even and more is worse, and are compared by Kendall's tau-b.

`SystemRates` holds one system's rates of one metric. Its *compared* groups are those that most of the systems have.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.comparison.fronts import (
    DEGENERACY_NOTES,
    SystemCosts,
    SystemRates,
    front_steps,
    pareto_front,
    why_unranked,
)
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.comparison import AggregateAgreementRow, AggregateAuditRow, AggregateRow, Degeneracy
from evenmatch.stats.aggregates import (
    AGGREGATE_MEASURES,
    AggregateMeasure,
    AggregateTerms,
    chance_rates,
    rank_agreement,
)

_CHANCE_DRAWS = 500
_AUDITED_WEIGHTS = tuple(tenths / 10 for tenths in range(11))
_PERCENTILE_COLUMNS = {"minimum": 0, "lower_quartile": 25, "median": 50, "upper_quartile": 75, "maximum": 100}
_OUTSIDE_STANDARD = "Outside ISO/IEC 19795-10, which keeps the two kinds of error apart (6.4.1, 6.5.1)."
_WHY_UNDEFINED = {
    "ir": "Undefined, since a group has a rate of 0.",
    "garbe": "Undefined, since a rate is 0 in every group.",
}
_NO_RANKING = "Too few systems differ for a ranking."


class _ChanceDraws(NamedTuple):
    """Simulated rates of one system's groups if they were truly equal, by draw and group."""

    fmr: Floats
    fnmr: Floats


def aggregate_rows(
    variable: str,
    fmr: Mapping[str, SystemRates],
    fnmr: Mapping[str, SystemRates],
    degenerate: Mapping[str, Degeneracy],
    weight: float,
    seed: int,
) -> Iterator[Row]:
    """Yield each system's aggregates over one variable, the Pareto front of FNMR against GARBE, and the audit.

    `fmr` and `fnmr` hold the rates by system. A `degenerate` system, which does not tell people apart, gets its
    aggregates but is not ranked. The audit needs at least two ranked systems.
    """
    systems = list(dict.fromkeys((*fmr, *fnmr)))
    obstacles = {system: _why_no_aggregates(fmr.get(system), fnmr.get(system)) for system in systems}
    not_degenerate = [system for system in systems if system not in degenerate]
    ranked = [system for system in not_degenerate if obstacles[system] is None]

    def terms_of(measure: AggregateMeasure, names: Sequence[str]) -> AggregateTerms:
        fmrs = np.array([fmr[name].compared_rates for name in names])
        fnmrs = np.array([fnmr[name].compared_rates for name in names])
        return AggregateTerms.of(measure, fmrs, fnmrs)

    overall_fnmrs = np.array([fnmr[system].overall_rate for system in ranked], dtype=float)
    front = _garbe_front(ranked, overall_fnmrs, terms_of("garbe", ranked).value(weight)) if ranked else {}

    for system in systems:
        obstacle = obstacles[system]
        chance = None if obstacle else _chance_draws(fmr[system], fnmr[system], seed)
        degeneracy_note = DEGENERACY_NOTES[degenerate[system]] if system in degenerate else None
        refusals_note = fnmr[system].refusals_note if system in fnmr else None
        for measure in AGGREGATE_MEASURES:
            figures = {"estimate": None} if obstacle else _figures(terms_of(measure, [system]), chance, weight)
            why_undefined = None
            if figures["estimate"] is None:
                why_undefined = obstacle or _WHY_UNDEFINED[measure]
            has_front = measure == "garbe" and len(systems) > 1
            yield AggregateRow(
                system=system,
                variable=variable,
                measure=measure,
                weight=weight,
                **figures,
                pareto=(system in front) if has_front else None,
                note=joined(_OUTSIDE_STANDARD, why_undefined, degeneracy_note, refusals_note),
            )
    yield from front_steps(variable, metric="fnmr", measure="garbe", front=front)

    if len(ranked) > 1:
        terms_by_measure = {measure: terms_of(measure, ranked) for measure in AGGREGATE_MEASURES}
        for terms in terms_by_measure.values():
            yield from _audit_rows(variable, terms, weight, system_count=len(not_degenerate))
        yield from _agreement_rows(variable, terms_by_measure, overall_fnmrs, weight)


def _why_no_aggregates(fmr: SystemRates | None, fnmr: SystemRates | None) -> str | None:
    """Return why a system lacks the rates for any aggregate, or None if it has them."""
    if fmr is None or fnmr is None:
        return "It needs both FMR and FNMR by group."
    return why_unranked(fmr) or why_unranked(fnmr)


def _garbe_front(systems: Sequence[str], overall_fnmrs: Floats, garbes: Floats) -> dict[str, SystemCosts]:
    """Return the Pareto front of overall FNMR against GARBE, among the systems whose GARBE is defined."""
    points = {}
    for system, fnmr, garbe in zip(systems, overall_fnmrs.tolist(), garbes.tolist(), strict=True):
        if not np.isnan(garbe):
            points[system] = SystemCosts(fnmr, garbe)
    return pareto_front(points)


def _figures(terms: AggregateTerms, chance: _ChanceDraws | None, weight: float) -> dict[str, Any]:
    """Return the numeric columns of one system's row of one aggregate."""
    # The aggregate's median among groups that do not truly differ.
    chance_median = None
    if chance is not None:
        chance_median = _median_of_defined(AggregateTerms.of(terms.measure, chance.fmr, chance.fnmr).value(weight))
    return {
        "estimate": finite(terms.value(weight).item()),
        "false_match_term": finite(terms.false_match.item()),
        "false_non_match_term": finite(terms.false_non_match.item()),
        "false_match_share": finite(terms.false_match_share(weight).item()),
        "chance_median": chance_median,
    }


def _chance_draws(fmr: SystemRates, fnmr: SystemRates, seed: int) -> _ChanceDraws | None:
    """Return draws of both rates for equal groups of this system's sizes, or None if a rate comes without counts.

    Every group is given the pooled rate. Its errors are binomial, on its trials over the design effect, which is the
    mean of the groups' design effects weighted by their errors.
    """
    if any(row.errors is None for row in (*fmr.compared_rows, *fnmr.compared_rows)):
        return None
    rng = np.random.default_rng(seed)

    def draws(rates: SystemRates) -> Floats:
        by_group = [(row.errors, row.trials, row.design_effect or 1.0) for row in rates.compared_rows]
        errors, trials, effects = np.array(by_group, dtype=float).T
        pooled_effect = float(effects @ errors / errors.sum()) if errors.any() else 1.0
        return chance_rates(errors, trials, pooled_effect, _CHANCE_DRAWS, rng)

    return _ChanceDraws(draws(fmr), draws(fnmr))


def _median_of_defined(values: Floats) -> float | None:
    """Return the median of the finite values, or None if there is none."""
    defined = values[np.isfinite(values)]
    return float(np.median(defined)) if len(defined) else None


def _audit_rows(
    variable: str, terms: AggregateTerms, chosen_weight: float, system_count: int
) -> Iterator[AggregateAuditRow]:
    """Yield, for each weight, an aggregate's quartiles over the systems, and how its ranking of them changes.

    The change is Kendall's tau-b against the ranking at `chosen_weight`. `terms` are those of the ranked systems.
    `system_count` is their number plus that of the systems which lack the rates for any aggregate.
    """
    for weight in sorted({chosen_weight, *_AUDITED_WEIGHTS}):
        values = terms.value(weight)
        defined = values[np.isfinite(values)]
        percentiles: dict[str, Any] = {}
        if len(defined):
            figures = np.percentile(defined, list(_PERCENTILE_COLUMNS.values())).tolist()
            percentiles = dict(zip(_PERCENTILE_COLUMNS, figures, strict=True))

        agreement = finite(rank_agreement(terms.unevenness(weight), terms.unevenness(chosen_weight)))
        note = None
        if agreement is None:
            note = _NO_RANKING if len(defined) else "Undefined for every system."
        yield AggregateAuditRow(
            variable=variable,
            measure=terms.measure,
            weight=weight,
            systems=len(defined),
            undefined=system_count - len(defined),
            **percentiles,
            false_match_share=_median_of_defined(terms.false_match_share(weight)),
            rank_agreement=agreement,
            note=note,
        )


def _agreement_rows(
    variable: str, terms_by_measure: Mapping[AggregateMeasure, AggregateTerms], overall_fnmrs: Floats, weight: float
) -> Iterator[AggregateAgreementRow]:
    """Yield Kendall's tau-b between each aggregate's ranking of the systems and several other rankings.

    Those are by each other aggregate, by each of its own two terms, and by overall FNMR.
    """
    unevenness = {measure: terms.unevenness(weight) for measure, terms in terms_by_measure.items()}

    def row(measure: AggregateMeasure, versus: Any, versus_values: Floats) -> AggregateAgreementRow:
        """Return the row of `measure` against the ranking that `versus` names, over the systems that have both."""
        tau = finite(rank_agreement(unevenness[measure], versus_values))
        both_defined = ~(np.isnan(unevenness[measure]) | np.isnan(versus_values))
        return AggregateAgreementRow(
            variable=variable,
            measure=measure,
            versus=versus,
            estimate=tau,
            systems=int(np.count_nonzero(both_defined)),
            note=_NO_RANKING if tau is None else None,
        )

    for measure, other in combinations(AGGREGATE_MEASURES, 2):
        yield row(measure, other, unevenness[other])
    for measure, terms in terms_by_measure.items():
        yield row(measure, "false_match_term", terms.false_match)
        yield row(measure, "false_non_match_term", terms.false_non_match)
        yield row(measure, "fnmr", overall_fnmrs)
