"""Unequal use: conditions that every group met, but not equally often (6.10.2).

The check of balance asks which levels each person met, and the regulars of a gate come to meet them all. Nor can that
check be made where trials name nobody, or are too many to keep each person's levels. So where it flags nothing, the
groups' shares of trials are tested too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evenmatch.analysis.balance import is_compared_on_purpose, untested_row, with_test, with_verdict
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.explain import StratumRow
from evenmatch.result.model import Results
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.stats.association import Association

_FEWEST_PEOPLE = 4


def confounding_with_unequal_use(plan: Plan, results: Results, system: str) -> list[ConfoundingRow]:
    """Return the table `confounding`, with a system's unequal use flagged in its rows or added to them.

    The shares of trials come from the table `strata`, which must already have this system's rows.
    """
    table = list(results.confounding)
    conditions = set(plan.condition_names)
    strata: dict[tuple[str, str, str], list[StratumRow]] = defaultdict(list)
    for stratum in results.strata:
        if stratum.system == system and stratum.variable and stratum.by in conditions and stratum.level != MISSING:
            strata[stratum.variable, stratum.by, stratum.metric].append(stratum)
    if not strata:
        return table

    people = _effective_people(results, system)
    positions = {(row.variable, row.factor): index for index, row in enumerate(table) if row.system in (None, system)}
    for (variable, condition, metric), stratum_rows in strata.items():
        if is_compared_on_purpose(plan, condition, variable):
            continue
        position = positions.get((variable, condition))
        # A row without a system is of an attribute, which is the same in all of a person's trials. Its test is enough.
        if position is not None and (table[position].confounded or table[position].system is None):
            continue
        row = _test_shares_of_trials(stratum_rows, people[variable, metric])
        if row is None or row.p_value is None:
            continue
        bonferroni = len(strata) * row.p_value
        row = with_verdict(plan, row, bonferroni, trial_unit=metric_entry(metric).unit)
        if not row.confounded:
            continue
        if position is None:
            positions[variable, condition] = len(table)
            table.append(row)
        else:
            table[position] = row
    return table


def _effective_people(results: Results, system: str) -> dict[tuple[str | None, str], dict[str, float]]:
    """Return, by variable and metric, how many independent people each compared group's trials are worth.

    This takes all of a person's trials to be alike, so a test that counts no more people than these is cautious.
    """
    people: dict[tuple[str | None, str], dict[str, float]] = defaultdict(dict)
    for rate in results.rates:
        if rate.system == system and rate.group and rate.trials and rate.trials_per_subject and not rate.withheld:
            people_per_trial = 2 if metric_entry(rate.metric).paired else 1
            worth = rate.trials * min(1, people_per_trial / rate.trials_per_subject)
            people[rate.variable, rate.metric][rate.group] = worth
    return people


def _test_shares_of_trials(strata: Sequence[StratumRow], people: Mapping[str, float]) -> ConfoundingRow | None:
    """Return the test of whether the groups' trials fall alike on a condition's levels, or None if too few do.

    Each group's trials are scaled down to its effective number of `people`.
    """
    compared = [stratum for stratum in strata if stratum.group in people]
    groups, group_numbers = np.unique([stratum.group or "" for stratum in compared], return_inverse=True)
    levels, level_numbers = np.unique([stratum.level for stratum in compared], return_inverse=True)
    if len(groups) < 2 or len(levels) < 2:
        return None
    trials = np.zeros((len(groups), len(levels)))
    trials[group_numbers, level_numbers] = [stratum.trials for stratum in compared]
    sizes = np.array([people[group] for group in groups])
    table = np.rint(sizes[:, None] * trials / trials.sum(axis=1, keepdims=True)).astype(np.int64)

    rows = np.flatnonzero(table.any(axis=1))
    columns = np.flatnonzero(table.any(axis=0))
    if len(rows) < 2 or len(columns) < 2 or table.sum() < _FEWEST_PEOPLE:
        return None
    first = compared[0]
    row = untested_row(
        system=first.system, variable=first.variable, factor=first.by, by_trials=True, levels=len(levels)
    )
    association = Association.of_table(table[rows][:, columns])
    return with_test(row, association, groups[rows].tolist(), levels[columns].tolist())
