"""FDR, Inequity Rate and GARBE, with an audit of how they behave on these systems. Outside the standard."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.comparison.fronts import DEGENERACIES, Standing, front_of, steps, why_unranked
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.comparison import AggregateAgreementRow, AggregateAuditRow, AggregateRow, Degeneracy
from evenmatch.stats.aggregates import MEASURES, Measure, Terms, chance_rates, rank_agreement

_DRAWS = 500
_OUTSIDE = "Outside ISO/IEC 19795-10, which keeps the two kinds of error apart (6.4.1, 6.5.1)."
_UNDEFINED = {
    "ir": "Undefined, since a group has a rate of 0.",
    "garbe": "Undefined, since a rate is 0 in every group.",
}
_NO_RANKING = "Too few systems differ for a ranking."


def aggregate_rows(
    variable: str, fmr: Mapping[str, Standing], fnmr: Mapping[str, Standing],
    degenerate: Mapping[str, Degeneracy], weight: float, seed: int,
) -> Iterator[Row]:  # fmt: skip
    systems = list(dict.fromkeys((*fmr, *fnmr)))
    reasons = {system: _why_not(fmr.get(system), fnmr.get(system)) for system in systems}
    usable = [system for system in systems if reasons[system] is None]
    ranked = [system for system in usable if system not in degenerate]

    def terms(measure: Measure, names: Sequence[str]) -> Terms:
        return Terms.of(measure, np.array([fmr[n].rates for n in names]), np.array([fnmr[n].rates for n in names]))

    accuracy = np.array([fnmr[system].estimate for system in ranked], dtype=float)
    garbe = terms("garbe", ranked).value(weight) if ranked else np.array([])
    front = front_of({s: (a, g) for s, a, g in zip(ranked, accuracy.tolist(), garbe.tolist(), strict=True) if g >= 0})
    for system in systems:
        chance = None if reasons[system] else _chance(fmr[system], fnmr[system], seed)
        for measure in MEASURES:
            columns = {"estimate": None} if reasons[system] else _columns(terms(measure, [system]), chance, weight)
            undefined = reasons[system] or (_UNDEFINED[measure] if columns["estimate"] is None else None)
            yield AggregateRow(
                system=system,
                variable=variable,
                measure=measure,
                weight=weight,
                **columns,
                pareto=system in front if measure == "garbe" and len(systems) > 1 else None,
                note=joined(_OUTSIDE, undefined, DEGENERACIES[degenerate[system]] if system in degenerate else None),
            )
    yield from steps(variable, "fnmr", "garbe", front)
    if len(ranked) > 1:
        audited = {measure: terms(measure, ranked) for measure in MEASURES}
        entered = sum(system not in degenerate for system in systems)
        for each in audited.values():
            yield from _audit(variable, each, weight, entered)
        yield from _agreement(variable, audited, accuracy, weight)


def _why_not(fmr: Standing | None, fnmr: Standing | None) -> str | None:
    if fmr is None or fnmr is None:
        return "It needs both FMR and FNMR by group."
    return why_unranked(fmr) or why_unranked(fnmr)


def _columns(terms: Terms, chance: tuple[Floats, Floats] | None, weight: float) -> dict[str, Any]:
    return {
        "estimate": finite(terms.value(weight).item()),
        "false_match_term": finite(terms.false_match.item()),
        "false_non_match_term": finite(terms.false_non_match.item()),
        "false_match_share": finite(terms.false_match_share(weight).item()),
        "chance_median": _median(Terms.of(terms.measure, *chance).value(weight)) if chance else None,
    }


def _chance(fmr: Standing, fnmr: Standing, seed: int) -> tuple[Floats, Floats] | None:
    """Draws of both rates for groups that are truly equal. None without counts."""
    if any(row.errors is None for row in (*fmr.rows, *fnmr.rows)):
        return None
    rng = np.random.default_rng(seed)

    def draws(standing: Standing) -> Floats:
        errors, trials, effects = np.array(
            [(row.errors, row.trials, row.design_effect or 1.0) for row in standing.rows], dtype=float
        ).T
        effect = float(effects @ errors / errors.sum()) if errors.any() else 1.0
        return chance_rates(errors, trials, effect, _DRAWS, rng)

    return draws(fmr), draws(fnmr)


def _median(values: Floats) -> float | None:
    defined = values[np.isfinite(values)]
    return float(np.median(defined)) if len(defined) else None


def _audit(variable: str, terms: Terms, chosen: float, entered: int) -> Iterator[AggregateAuditRow]:
    for weight in sorted({chosen, *(tenths / 10 for tenths in range(11))}):
        values = terms.value(weight)
        defined = values[np.isfinite(values)]
        names = ("minimum", "lower_quartile", "median", "upper_quartile", "maximum")
        spread: dict[str, Any] = {}
        if len(defined):
            spread = dict(zip(names, np.percentile(defined, [0, 25, 50, 75, 100]).tolist(), strict=True))
        agreement = finite(rank_agreement(terms.unevenness(weight), terms.unevenness(chosen)))
        yield AggregateAuditRow(
            variable=variable,
            measure=terms.measure,
            weight=weight,
            systems=len(defined),
            undefined=entered - len(defined),
            **spread,
            false_match_share=_median(terms.false_match_share(weight)),
            rank_agreement=agreement,
            note=None if agreement is not None else _NO_RANKING if spread else "Undefined for every system.",
        )


def _agreement(
    variable: str, audited: Mapping[Measure, Terms], accuracy: Floats, weight: float
) -> Iterator[AggregateAgreementRow]:
    scores = {measure: terms.unevenness(weight) for measure, terms in audited.items()}
    rivals: list[tuple[Measure, Any, Floats]] = [(a, b, scores[b]) for a, b in combinations(MEASURES, 2)]
    for measure, terms in audited.items():
        rivals += [
            (measure, "false_match_term", terms.false_match),
            (measure, "false_non_match_term", terms.false_non_match),
            (measure, "fnmr", accuracy),
        ]
    for measure, versus, other in rivals:
        tau = finite(rank_agreement(scores[measure], other))
        yield AggregateAgreementRow(
            variable=variable,
            measure=measure,
            versus=versus,
            estimate=tau,
            systems=int(np.count_nonzero(~np.isnan(scores[measure] + other))),
            note=_NO_RANKING if tau is None else None,
        )
