"""The result's table `strata`: rates at each level of a condition of capture, for everyone and by group.

A *stratum* is the trials at one level of a condition, such as one device, or at one combination of the levels of
several factors. The table lists every condition of the plan, and also each set of factors that the plan adjusts for.

In a row, `by` names the condition or factors, and `variable` names the demographic variable whose groups are shown, or
is None for everyone. A `Stratification` cuts a metric's trials into those strata and groups.

The species of an attack is listed too, as the condition `SPECIES`, whether or not the plan asks. It says nothing of
other trials, so only the rate of attacks is listed by it.
"""

from collections.abc import Iterator

from evenmatch.analysis.explain.stratification import (
    Stratification,
    StratumCounts,
    planned_adjustments,
    some_of,
    stratum_label,
)
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.needs import ByLevel, Needs
from evenmatch.analysis.rates import columns_of_rates
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import crossed_name
from evenmatch.read.people.groups import same_groups
from evenmatch.result.base import Row, joined
from evenmatch.result.explain import StratumRow
from evenmatch.result.study import NoteRow

MAX_STRATA = 20_000
"""The most rows of `strata` for one metric, variable and condition."""
_MOST_SPELLING_WARNINGS = 3


def needs(study: Study, system: str, conditions: ConditionLevels) -> Needs:
    """Return the counts by stratum that the table needs from the pass over a system's trials."""
    settings = study.plan.systems[system]
    # A log may hold impostors' attempts, though the plan does not say so.
    has_non_mated_trials = settings.verifies or settings.transactions is not None
    return Needs.merged(
        stratification.needs(for_pairs=has_non_mated_trials and by != SPECIES)
        for (_, by), stratification in _stratifications(study, conditions).items()
    )


def rows(study: Study, measurements: Measurements) -> Iterator[Row]:
    """Yield the rates by level, and then notes on levels that are too many, missing, or spelled nearly alike."""
    plan, system = study.plan, measurements.system
    stratifications = _stratifications(study, measurements.conditions)
    notes = {}
    spelled_alike: list[tuple[str, ...]] = []
    of_attacks = _conditions_of_attacks(measurements)
    for metric in measurements.metrics:
        for (variable, by), stratification in stratifications.items():
            if by in of_attacks and not (of_attacks[by] and metric_entry(metric.name).trial_kind == "attack"):
                continue
            strata = stratification.counts(metric, measurements.breakdowns) or {}
            if sum(map(len, strata.values())) > MAX_STRATA:
                names = f"{by} and {variable}" if variable else by
                notes[variable, by] = (
                    f"Rates by {names} are not listed, since they pass the limit of {MAX_STRATA:,} rows. "
                    "Merge levels, or cut a number into `bins` or `quantiles`."
                )
                continue
            yield from _stratum_rows(plan, metric, variable, by, strata)
            if variable is None and by in (*plan.condition_names, SPECIES):
                # `same_groups` gives the sets of labels that probably mean the same thing.
                spelled_alike += [(by, *levels) for levels in same_groups(level for (level,) in strata)]
            if variable is None and by in plan.conditions and (MISSING,) in strata:
                notes[variable, by] = (
                    f"Some trials have no value of “{by}”. They count in every crude rate, are listed as {MISSING} "
                    "among its levels, and are left out of any adjustment for it that the plan asks for."
                )
    for text in notes.values():
        yield NoteRow(system=system, level="note", text=text)
    for by, *levels in list(dict.fromkeys(spelled_alike))[:_MOST_SPELLING_WARNINGS]:
        text = f"The levels {some_of(map(repr, levels))} of {by} are kept apart. If they are one, spell them alike."
        yield NoteRow(system=system, text=text)


def _conditions_of_attacks(measurements: Measurements) -> dict[str, bool]:
    """Return the conditions that describe only attacks, each with whether it names anything.

    They are `SPECIES` and any other at whose levels there are only attacks, such as a plan's own name for the species.
    A lone species 1 names nothing, since it only says that a row is an attack.
    """
    conditions = {}
    for by in measurements.conditions:
        attack_levels: set[str] = set()
        other_levels: set[str] = set()
        for metric in measurements.metrics:
            is_of_attacks = metric_entry(metric.name).trial_kind == "attack"
            splits = measurements.breakdowns.by_level.get((metric.name, ByLevel(None, (by,))), {})
            (attack_levels if is_of_attacks else other_levels).update(level for (level,) in splits if level)
        if by == SPECIES:
            conditions[by] = bool(attack_levels - {"1"})
        elif attack_levels and not other_levels:
            conditions[by] = True
    return conditions


def _stratifications(study: Study, conditions: ConditionLevels) -> dict[tuple[str | None, str], Stratification]:
    """Return the stratifications that the table lists, by `(variable, by)`, except those that the data lack.

    A single continuous condition keeps the bins that the plan gives it. Any other continuous factor is cut into the
    *bands* that adjusted rates use, which are its deciles.
    """
    plan = study.plan
    wanted: list[tuple[str | None, tuple[str, ...]]] = []
    for condition in (*plan.condition_names, SPECIES):
        wanted += [(variable, (condition,)) for variable in (None, *plan.variable_names)]
    for adjustment in planned_adjustments(plan):
        wanted += [(None, adjustment.by), (adjustment.variable, adjustment.by)]

    stratifications = {}
    for variable, by in wanted:
        is_one_condition = len(by) == 1 and by[0] not in plan.variable_names
        stratification = Stratification.of(study, conditions, variable, by, in_bands=not is_one_condition)
        if stratification is not None:
            stratifications[variable, crossed_name(by)] = stratification
    return stratifications


def _stratum_rows(
    plan: Plan, metric: Metric, variable: str | None, by: str, strata: StratumCounts
) -> Iterator[StratumRow]:
    """Yield the rate of each group in each stratum."""
    if not strata:
        return
    cells: dict[tuple[tuple[str, ...], str], Counts] = {}
    for stratum, groups in strata.items():
        cells |= {(stratum, group): counts for group, counts in groups.items()}
    for (stratum, group), columns in zip(cells, columns_of_rates(plan, list(cells.values())), strict=True):
        if MISSING in stratum:
            columns["note"] = joined("These trials lack a value, so they enter no planned adjustment.", columns["note"])
        yield StratumRow(
            system=metric.system,
            variable=variable,
            group=group if variable else None,
            metric=metric.name,
            by=by,
            level=stratum_label(stratum),
            **columns,
        )
