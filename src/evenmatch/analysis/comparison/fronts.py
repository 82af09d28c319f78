"""Each system's accuracy beside its evenness, and the Pareto fronts of the two.

Accuracy is a system's overall error rate, and evenness the Gini of that rate over a variable's groups. A system is on
the front if no other is at least as good in both and better in one.

A system that does not tell people apart is *degenerate*. It can be perfectly even, so it is kept off every front. Nor
may a system gain by refusing attempts, so FNMR is ranked with the refusals counted as errors (see `result.refusals`).

All systems' Ginis are taken over the same *compared* groups, which are those that most systems have. A group's rate is
*usable* unless it is missing, is that of the people without a value (`MISSING`), or is *withheld* from comparisons, as
for having too few people. In a row of rates, `group` is None for the *pool* of a variable's groups, and `variable` is
None too for everyone. `EVENNESS` is the name of the measure, "gini".
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from evenmatch.analysis.differentials import Withheld, listed_groups
from evenmatch.catalogue.measures import EVENNESS
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import finite, grouped, joined
from evenmatch.result.comparison import Degeneracy, FrontMeasure, FrontStepRow, SystemRow
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.refusals import COMPARED_AT_SAME_STAGES, RATES_WITH_REFUSALS, Refusals
from evenmatch.stats.pareto import on_front
from evenmatch.stats.summaries import gini

NEARLY_ALL = 0.9
"""A system is degenerate when either error rate, or their sum, reaches this."""
DEGENERACY_NOTES: Mapping[Degeneracy, str] = {
    "accepts_everyone": "It accepts nearly everyone, so its evenness means nothing, and it is on no front.",
    "rejects_everyone": "It rejects nearly everyone, so its evenness means nothing, and it is on no front.",
    "no_better_than_chance": "It is hardly better than chance, so its evenness means nothing, and it is on no front.",
}
_EVEN_BY_REFUSING = "It refuses attempts and serves every group worse than another system, so it is on no front."
_BEATEN_AT_CAPTURE = "It loses its lead once the refusals that were logged are counted, so it is off this front."
_OPPOSED_RATES = (("fmr", "fnmr"), ("fmr", "false_reject"), ("fpir", "fnir"), (None, "fter"), (None, "ftar"))
"""Pairs of a rate of wrongly accepting people and a rate of wrongly rejecting them. Failure to enrol and failure to
acquire only reject people, so they are paired with None."""


@dataclass(frozen=True)
class SystemRates:
    """One system's rates of one metric, overall and in the groups of one variable."""

    overall: RateRow | None
    """The rate of everyone, or else of the variable's pool. A published table may have neither."""
    usable: Mapping[str, RateRow]
    """Its groups that have a rate and are not withheld."""
    withheld: Mapping[str, RateRow]
    """Its groups that are not usable, except for the people without a value."""
    compared_groups: Sequence[str]
    """The groups on which the systems are compared: those that most of them have."""
    ranked_by: str | None = None
    """The metric that these rates are taken from, where it stands in for the table's own."""

    @property
    def refusals_note(self) -> str | None:
        """A sentence that says which refusals these rates count as errors, if they stand in for FNMR."""
        if self.ranked_by is None or self.ranked_by == "fnmr":
            return None
        name = metric_entry(self.ranked_by).name
        return f"These figures are those of the {name}, so that no system gains by refusing."

    @cached_property
    def lacking_groups(self) -> list[str]:
        """The compared groups for which it has no usable rate."""
        return [group for group in self.compared_groups if group not in self.usable]

    @cached_property
    def compared_rows(self) -> list[RateRow]:
        """Its rows of the compared groups.

        Empty if fewer than two groups are compared, or if the system lacks one of them, which might be its worst.
        """
        if self.lacking_groups or len(self.compared_groups) < 2:
            return []
        return [self.usable[group] for group in self.compared_groups]

    @property
    def compared_rates(self) -> list[float]:
        """The rates in `compared_rows`."""
        return [row.estimate or 0.0 for row in self.compared_rows]

    @property
    def overall_rate(self) -> float | None:
        """The overall rate or, where there is none, the plain mean over groups."""
        if self.overall is not None:
            return self.overall.estimate
        rates = self.compared_rates or [row.estimate or 0.0 for row in self.usable.values()]
        return math.fsum(rates) / len(rates) if rates else None


RatesBySystem = Mapping[tuple[str, str], Mapping[str, SystemRates]]
"""By variable and metric, then by system."""


class SystemCosts(NamedTuple):
    """A system's two costs. Lower is better in both."""

    rate: float
    unevenness: float


def rates_by_system(results: Results) -> RatesBySystem:
    """Return each system's rates, for each variable and metric that has any groups."""
    totals = {}
    group_rows: dict[tuple[str, str], list[RateRow]] = defaultdict(list)
    for row in results.rates:
        if row.group is None:
            if row.estimate is not None:
                totals[row.system, row.variable, row.metric] = row
        elif row.variable is not None:
            group_rows[row.variable, row.metric].append(row)

    refusals = Refusals(results)
    tables = {}
    for variable, metric in group_rows:
        by_system = _rows_to_rank(refusals, group_rows, variable, metric)
        usable = {system: _by_group(filter(_is_usable, system_rows)) for system, system_rows in by_system.items()}
        compared_groups = _groups_of_most_systems(list(usable.values()))
        table = {}
        for system, system_rows in by_system.items():
            source = system_rows[0].metric
            of_everyone, of_pool = totals.get((system, None, source)), totals.get((system, variable, source))
            overall = of_everyone or of_pool
            withheld = _by_group(row for row in system_rows if row.group != MISSING and not _is_usable(row))
            ranked_by = None if source == metric else source
            table[system] = SystemRates(overall, usable[system], withheld, compared_groups, ranked_by)
        tables[variable, metric] = table
    return tables


def _rows_to_rank(
    refusals: Refusals, group_rows: Mapping[tuple[str, str], Sequence[RateRow]], variable: str, metric: str
) -> dict[str, list[RateRow]]:
    """Return, by system, the groups' rows by which the systems are ranked in one metric.

    `group_rows` has the rows by variable and metric. A rate that counts failures before the comparison ranks only
    systems whose inputs cover the same stages: of the sets with several systems, the one that covers most.
    """
    own_rows = grouped(group_rows[variable, metric], lambda row: row.system)
    ranked_as = refusals.ranking_metric() if metric == "fnmr" else metric
    # A system that refused nothing has only FNMR, which stands in for the rates that add refusals to it.
    systems = dict.fromkeys([*own_rows, *(row.system for row in group_rows.get((variable, "fnmr"), ()))])
    sources = {system: refusals.source_of(system, ranked_as) for system in systems}
    rows_by_source = {
        source: grouped(group_rows.get((variable, source), ()), lambda row: row.system)
        for source in set(sources.values())
    }
    by_system = {}
    for system, source in sources.items():
        rows = rows_by_source[source].get(system) or own_rows.get(system)
        if rows:
            by_system[system] = rows
    if metric not in COMPARED_AT_SAME_STAGES:
        return by_system
    by_stages = grouped(by_system, refusals.stages)
    candidates = dict.fromkeys(refusals.stages(system) for system in own_rows)
    stages = max(candidates, key=lambda stages: (len(by_stages[stages]) > 1, len(stages), len(by_stages[stages])))
    return {system: by_system[system] for system in by_stages[stages]}


def _is_usable(row: RateRow) -> bool:
    """Return whether a group's rate can enter a comparison."""
    return not row.withheld and row.group != MISSING and row.estimate is not None


def _by_group(rows: Iterable[RateRow]) -> dict[str, RateRow]:
    return {row.group: row for row in rows if row.group is not None}


def _groups_of_most_systems(usable_by_system: Sequence[Mapping[str, RateRow]]) -> list[str]:
    """Return the groups that are usable in more than n / 2 systems, where n systems have two or more usable groups."""
    systems_with_group: Counter[str] = Counter()
    for usable in usable_by_system:
        systems_with_group.update(usable.keys())
    rankable = [usable for usable in usable_by_system if len(usable) > 1]
    return sorted(group for group, systems in systems_with_group.items() if 2 * systems > len(rankable))


def overall_rates(results: Results, tables: RatesBySystem) -> dict[str, dict[str, float]]:
    """Return the overall rates by metric and then by system.

    Where the result has no rate of everyone, the `overall_rate` of the first variable in `tables` stands in.
    """
    overall: dict[str, dict[str, float]] = defaultdict(dict)
    for row in results.rates:
        if row.variable is None and row.estimate is not None:
            overall[row.metric][row.system] = row.estimate
    for variable, metric in sorted(tables):
        for system, rates in tables[variable, metric].items():
            if rates.overall_rate is not None:
                overall[metric].setdefault(system, rates.overall_rate)
    return overall


def degenerate_systems(overall: Mapping[str, Mapping[str, float]]) -> dict[str, Degeneracy]:
    """Return each system that does not tell people apart, with how it fails, from the rates by metric and system."""
    degenerate: dict[str, Degeneracy] = {}
    for accepting_metric, rejecting_metric in _OPPOSED_RATES:
        accepting = overall.get(accepting_metric, {}) if accepting_metric else {}
        rejecting = overall.get(rejecting_metric, {})
        for system in {*accepting, *rejecting}:
            wrongly_accepted = accepting.get(system, 0.0)
            wrongly_rejected = rejecting.get(system, 0.0)
            if wrongly_accepted >= NEARLY_ALL:
                degenerate.setdefault(system, "accepts_everyone")
            elif wrongly_rejected >= NEARLY_ALL:
                degenerate.setdefault(system, "rejects_everyone")
            elif wrongly_accepted + wrongly_rejected >= NEARLY_ALL:
                degenerate.setdefault(system, "no_better_than_chance")
    return degenerate


def front_rows(
    results: Results, tables: RatesBySystem, degenerate: Mapping[str, Degeneracy]
) -> Iterator[SystemRow | FrontStepRow]:
    """Yield, for each variable and metric, a row for each system and then the steps along their front.

    Among several systems, a variable and metric that only one of them has is passed over.
    """
    ginis = {(row.system, row.variable, row.metric): row for row in results.differentials if row.measure == EVENNESS}
    refusals = Refusals(results)
    several_systems = len({row.system for row in results.rates}) > 1
    for (variable, metric), table in tables.items():
        if several_systems and len(table) == 1:
            continue
        rows = []
        for system, rates in table.items():
            gini_row = ginis.get((system, variable, rates.ranked_by or metric))
            rows.append(_system_row(system, variable, metric, rates, gini_row, degenerate.get(system)))
        barred = dict.fromkeys(_even_by_refusing(refusals, metric, table, degenerate), _EVEN_BY_REFUSING)
        if metric == "fnmr":
            with_logs = tables.get((variable, "false_reject"), {})
            barred |= dict.fromkeys(_beaten_at_capture(refusals, with_logs, degenerate), _BEATEN_AT_CAPTURE)
            for system in table:
                if refusals.leads_any_by_refusing(system, table):
                    barred[system] = _BEATEN_AT_CAPTURE
        front = _front_of(table, left_out={*degenerate, *barred})
        for row in rows:
            if row.system in barred:
                note = joined(row.note, barred[row.system])
                yield row.model_copy(update={"pareto": False, "reason": "refused", "note": note})
            else:
                yield row.model_copy(update={"pareto": True}) if row.system in front else row
        yield from front_steps(variable, metric, EVENNESS, front)


def _front_of(table: Mapping[str, SystemRates], left_out: Collection[str]) -> dict[str, SystemCosts]:
    """Return the front of the systems that have both an overall rate and a Gini, apart from those left out."""
    points = {}
    for system, rates in table.items():
        if rates.overall_rate is not None and any(rates.compared_rates) and system not in left_out:
            points[system] = SystemCosts(rates.overall_rate, float(gini(rates.compared_rates)))
    return pareto_front(points)


def _beaten_at_capture(
    refusals: Refusals, rejections: Mapping[str, SystemRates], degenerate: Mapping[str, Degeneracy]
) -> list[str]:
    """Return the systems that refuse at capture, and are off the front of `false_reject`, whose table is `rejections`.

    Where only some systems have a log, FNMR cannot be ranked with those refusals counted. Those that have one must
    still not beat each other by refusing.
    """
    if refusals.ranking_metric() == "false_reject":
        return []
    diluted = _even_by_refusing(refusals, "false_reject", rejections, degenerate)
    front = _front_of(rejections, left_out={*degenerate, *diluted})
    return [
        system
        for system, rates in rejections.items()
        if refusals.logs_capture(system)
        and refusals.shows_refusals(system)
        and any(rates.compared_rates)
        and system not in (*front, *degenerate)
    ]


def _even_by_refusing(
    refusals: Refusals, metric: str, table: Mapping[str, SystemRates], degenerate: Mapping[str, Degeneracy]
) -> set[str]:
    """Return the systems that refuse attempts and, with those counted, serve every group worse than some rival does.

    Refusals that fall on all groups alike bring their rates closer in proportion, so they lower the Gini.
    """
    ranked = {system: rates for system, rates in table.items() if rates.compared_rates and system not in degenerate}
    diluted = set()
    for system, rates in ranked.items():
        if (rates.ranked_by or metric) not in RATES_WITH_REFUSALS or not refusals.shows_refusals(system):
            continue
        for rival in ranked.values():
            if all(theirs < own for theirs, own in zip(rival.compared_rates, rates.compared_rates, strict=True)):
                diluted.add(system)
    return diluted


def pareto_front(points: Mapping[str, SystemCosts]) -> dict[str, SystemCosts]:
    """Return the systems on the front with their rounded costs, from the most accurate to the most even."""
    # Rates in the same proportions have the same Gini. Rounding keeps floating-point error from breaking that tie.
    rounded = {
        system: SystemCosts(float(f"{point.rate:.12g}"), round(point.unevenness, 12))
        for system, point in points.items()
    }
    is_on_front = on_front(list(rounded.values()))
    systems = [system for system, kept in zip(rounded, is_on_front, strict=True) if kept]
    systems.sort(key=lambda system: (rounded[system], system))
    return {system: rounded[system] for system in systems}


def front_steps(
    variable: str, metric: str, measure: FrontMeasure, front: Mapping[str, SystemCosts]
) -> Iterator[FrontStepRow]:
    """Yield what each step along a front loses in accuracy and gains in evenness.

    `front` is in the order that `pareto_front` gives. Of several systems at one point, only the first is named.
    """
    system_at: dict[SystemCosts, str] = {}
    for system, point in front.items():
        system_at.setdefault(point, system)
    for point, next_point in pairwise(system_at):
        yield FrontStepRow(
            variable=variable,
            metric=metric,
            measure=measure,
            system=system_at[point],
            next=system_at[next_point],
            estimate_change=next_point.rate - point.rate,
            measure_change=next_point.unevenness - point.unevenness,
        )


def why_unranked(rates: SystemRates) -> Withheld | None:
    """Return why a system lacks the groups for a Gini to rank it by, or None if it has them.

    The answer is a string of sentences with a code, `reason`. That is the reason of the first group that the system
    cannot use, or "too_few_groups" if no group is to blame.
    """
    if len(rates.compared_groups) < 2:
        sentence = "The systems have fewer than two groups in common, so evenness cannot be compared."
        # Its withheld groups are to blame only if they leave it without two of its own.
        unusable = list(rates.withheld) if len(rates.usable) < 2 else []
    elif rates.lacking_groups:
        unusable = rates.lacking_groups
        sentence = f"It has no usable rate for {listed_groups(unusable)}, so it cannot be ranked with the others."
    else:
        return None

    def reason_of(group: str) -> Reason:
        row = rates.withheld.get(group)
        return row.reason if row and row.reason else "not_measured"

    causes = [
        f"For {listed_groups(groups)}, {REASONS[reason]}." for reason, groups in grouped(unusable, reason_of).items()
    ]
    first_reason = reason_of(unusable[0]) if unusable else "too_few_groups"
    return Withheld.because(first_reason, " ".join([sentence, *causes]))


def _system_row(
    system: str,
    variable: str,
    metric: str,
    rates: SystemRates,
    gini_row: DifferentialRow | None,
    degeneracy: Degeneracy | None,
) -> SystemRow:
    """Return one system's accuracy and evenness, before the front is drawn.

    `gini_row` is the Gini over all of this system's usable groups, from the table `differentials`. Its confidence
    limits are copied only if those are exactly the compared groups, and some group has an error.
    """
    compared = rates.compared_rates
    has_no_errors = bool(compared) and not any(compared)
    has_more_groups = bool(compared) and len(rates.usable) > len(compared)
    if has_more_groups or not any(compared):
        gini_row = None

    # No group is named the worst if all have the same rate.
    by_group = {group: rates.usable[group].estimate or 0.0 for group in sorted(rates.usable)}
    worst_group = None
    if len(set(by_group.values())) > 1:
        worst_group = max(by_group, key=lambda group: by_group[group])

    notes = []
    reason: Reason | None = None
    if degeneracy:
        notes.append(DEGENERACY_NOTES[degeneracy])
    unranked = why_unranked(rates)
    if unranked:
        reason = unranked.reason
        notes.append(unranked)
    elif has_no_errors:
        reason = "no_errors"
        notes.append("No group has an error, so the Gini is undefined.")
    if has_more_groups:
        notes.append(f"The Gini is over the {len(compared)} groups that most systems have.")

    return SystemRow(
        system=system,
        variable=variable,
        metric=metric,
        estimate=rates.overall_rate,
        lower=rates.overall.lower if rates.overall else None,
        upper=rates.overall.upper if rates.overall else None,
        gini=finite(float(gini(compared))) if compared else None,
        gini_lower=gini_row.lower if gini_row else None,
        gini_upper=gini_row.upper if gini_row else None,
        worst_group=worst_group,
        worst_estimate=max(by_group.values(), default=None),
        # A system without errors has no Gini. Nothing can beat it, so it is on the front, and it pushes no other off.
        pareto=has_no_errors and not degeneracy,
        degenerate=degeneracy,
        ranked_by=rates.ranked_by,
        reason=reason,
        note=joined(*notes, rates.refusals_note),
    )
