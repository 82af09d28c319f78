"""Each system's accuracy beside its evenness, and the Pareto fronts of the two."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from evenmatch.analysis.differentials import Withheld, named
from evenmatch.catalogue.measures import EVENNESS
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import finite, joined
from evenmatch.result.comparison import Degeneracy, FrontMeasure, FrontStepRow, SystemRow
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.results import Results
from evenmatch.stats.pareto import on_front
from evenmatch.stats.summaries import gini

NEARLY_ALL = 0.9
"""A system is degenerate when either error rate, or their sum, reaches this."""
DEGENERACIES: Mapping[Degeneracy, str] = {
    "accepts_everyone": "It accepts nearly everyone, so its evenness means nothing, and it is on no front.",
    "rejects_everyone": "It rejects nearly everyone, so its evenness means nothing, and it is on no front.",
    "no_better_than_chance": "It is hardly better than chance, so its evenness means nothing, and it is on no front.",
}


@dataclass(frozen=True)
class Standing:
    """One system's rates of one metric, over one variable."""

    overall: RateRow | None
    own: Mapping[str, RateRow]
    """Its groups that are not withheld."""
    groups: Sequence[str]
    """The groups on which the systems are compared: those that most of them have."""
    withheld: Mapping[str, RateRow]
    """Its other groups, but for people without a value."""

    @cached_property
    def lacking(self) -> list[str]:
        return [group for group in self.groups if group not in self.own]

    @cached_property
    def rows(self) -> list[RateRow]:
        """Its rates of the compared groups. None of them if it lacks one, which might be its worst."""
        return [] if self.lacking or len(self.groups) < 2 else [self.own[group] for group in self.groups]

    @property
    def rates(self) -> list[float]:
        return [row.estimate or 0.0 for row in self.rows]

    @property
    def estimate(self) -> float | None:
        if self.overall is not None:
            return self.overall.estimate
        rates = self.rates or [row.estimate or 0.0 for row in self.own.values()]
        return math.fsum(rates) / len(rates) if rates else None


Standings = Mapping[tuple[str, str], Mapping[str, Standing]]
"""By variable and metric, then by system."""


def standings_of(results: Results) -> Standings:
    totals = {(r.system, r.variable, r.metric): r for r in results.rates if r.group is None and r.estimate is not None}
    tables: dict[tuple[str, str], dict[str, dict[str, RateRow]]] = defaultdict(dict)
    withheld: dict[tuple[str, str, str], dict[str, RateRow]] = defaultdict(dict)
    for row in results.rates:
        if row.variable is not None and row.group is not None:
            own = tables[row.variable, row.metric].setdefault(row.system, {})
            if not row.withheld and row.group != MISSING and row.estimate is not None:
                own[row.group] = row
            elif row.group != MISSING:
                withheld[row.system, row.variable, row.metric][row.group] = row
    standings = {}
    for (variable, metric), systems in tables.items():
        seen = Counter(group for own in systems.values() for group in own)
        entrants = sum(len(own) > 1 for own in systems.values())
        groups = sorted(group for group, times in seen.items() if 2 * times > entrants)
        standings[variable, metric] = {
            system: Standing(
                totals.get((system, None, metric)) or totals.get((system, variable, metric)),
                own, groups, withheld[system, variable, metric],
            )
            for system, own in systems.items()
        }  # fmt: skip
    return standings


def overall_rates(results: Results, standings: Standings) -> dict[str, dict[str, float]]:
    """By metric, each system's overall rate."""
    overall: dict[str, dict[str, float]] = defaultdict(dict)
    for row in results.rates:
        if row.variable is None and row.estimate is not None:
            overall[row.metric][row.system] = row.estimate
    for (_, metric), systems in sorted(standings.items()):
        for system, standing in systems.items():
            if standing.estimate is not None:
                overall[metric].setdefault(system, standing.estimate)
    return overall


def degeneracies(overall: Mapping[str, Mapping[str, float]]) -> dict[str, Degeneracy]:
    """The systems that do not tell people apart, and so can be perfectly even."""
    found: dict[str, Degeneracy] = {}
    for positive, negative in (("fmr", "fnmr"), ("fmr", "false_reject"), ("fpir", "fnir"), ("", "fter"), ("", "ftar")):
        accepted, rejected = overall.get(positive, {}), overall.get(negative, {})
        for system in {*accepted, *rejected}:
            wrong = accepted.get(system, 0.0), rejected.get(system, 0.0)
            if wrong[0] >= NEARLY_ALL:
                found.setdefault(system, "accepts_everyone")
            elif wrong[1] >= NEARLY_ALL:
                found.setdefault(system, "rejects_everyone")
            elif sum(wrong) >= NEARLY_ALL:
                found.setdefault(system, "no_better_than_chance")
    return found


def front_rows(
    results: Results, standings: Standings, degenerate: Mapping[str, Degeneracy]
) -> Iterator[SystemRow | FrontStepRow]:
    ginis = {(r.system, r.variable, r.metric): r for r in results.differentials if r.measure == EVENNESS}
    compared = len({row.system for row in results.rates}) > 1
    for (variable, metric), systems in standings.items():
        if compared and len(systems) == 1:
            continue
        rows = [
            _system_row(system, variable, metric, each, ginis.get((system, variable, metric)), degenerate.get(system))
            for system, each in systems.items()
        ]
        points = {
            row.system: (row.estimate, row.gini)
            for row in rows
            if row.estimate is not None and row.gini is not None and not row.degenerate
        }
        front = front_of(points)
        yield from (row.model_copy(update={"pareto": True}) if row.system in front else row for row in rows)
        yield from steps(variable, metric, EVENNESS, front)


def front_of(points: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """The systems on the front, from the most accurate to the most even."""
    # Rates in the same proportions have the same Gini, whatever the last digits of a float say.
    settled = {name: (float(f"{rate:.12g}"), round(spread, 12)) for name, (rate, spread) in points.items()}
    kept = [name for name, keep in zip(settled, on_front(list(settled.values())), strict=True) if keep]
    return {name: settled[name] for name in sorted(kept, key=lambda name: (settled[name], name))}


def steps(
    variable: str, metric: str, measure: FrontMeasure, front: Mapping[str, tuple[float, float]]
) -> Iterator[FrontStepRow]:
    first_at: dict[tuple[float, float], str] = {}
    for system, point in front.items():
        first_at.setdefault(point, system)
    for (here, system), (there, following) in pairwise(first_at.items()):
        yield FrontStepRow(
            variable=variable, metric=metric, measure=measure, system=system, next=following,
            estimate_change=there[0] - here[0], measure_change=there[1] - here[1],
        )  # fmt: skip


def why_unranked(standing: Standing) -> Withheld | None:
    """Why a system has no Gini to rank it by. The code is that of the first group that it cannot use."""
    if len(standing.groups) < 2:
        sentence = "The systems have fewer than two groups in common, so evenness cannot be compared."
        unusable = list(standing.withheld) if len(standing.own) < 2 else []
    elif unusable := standing.lacking:
        sentence = f"It has no usable rate for {named(unusable)}, so it cannot be ranked with the others."
    else:
        return None
    by_reason: dict[Reason, list[str]] = defaultdict(list)
    for group in unusable:
        row = standing.withheld.get(group)
        by_reason[(row.reason if row else None) or "not_measured"].append(group)
    causes = [f"For {named(groups)}, {REASONS[reason]}." for reason, groups in by_reason.items()]
    return Withheld.because(next(iter(by_reason), "too_few_groups"), " ".join([sentence, *causes]))


def _system_row(
    system: str, variable: str, metric: str, standing: Standing, own_gini: DifferentialRow | None,
    degenerate: Degeneracy | None,
) -> SystemRow:  # fmt: skip
    rates, overall = standing.rates, standing.overall
    every = {group: row.estimate or 0.0 for group, row in sorted(standing.own.items())}
    worst = max(every, key=every.__getitem__, default=None)
    others = bool(rates) and len(every) > len(rates)
    limits = own_gini if any(rates) and not others else None
    flawless, unranked = bool(rates) and not any(rates), why_unranked(standing)
    return SystemRow(
        system=system, variable=variable, metric=metric, estimate=standing.estimate,
        lower=overall.lower if overall else None, upper=overall.upper if overall else None,
        gini=finite(float(gini(rates))) if rates else None,
        gini_lower=limits.lower if limits else None, gini_upper=limits.upper if limits else None,
        worst_group=worst if len(set(every.values())) > 1 else None,
        worst_estimate=None if worst is None else every[worst],
        # Without a Gini it can neither be beaten in both nor beat another.
        pareto=flawless and not degenerate, degenerate=degenerate,
        reason=unranked.reason if unranked else "no_errors" if flawless else None,
        note=joined(
            DEGENERACIES[degenerate] if degenerate else None,
            unranked,
            "No group has an error, so the Gini is undefined." if flawless else None,
            f"The Gini is over the {len(rates)} groups that most systems have." if others else None,
        ),
    )  # fmt: skip
