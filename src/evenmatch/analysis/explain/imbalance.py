"""Unequal use: conditions of capture that every group met, but not equally often (ISO/IEC 19795-10, 6.10.2).

The result's table `confounding` says whether a variable, such as sex, goes with a condition, such as the device. Its
first test (`analysis.balance`) asks only which levels of the condition each person ever met. That misses a group that
uses one device more often, since people who come every day end up meeting every device. Nor can that test be made where
the trials have no subject ids, or are too many to keep each person's levels.

So where the first test flags nothing, this module tests whether the groups' *trials* are shared out alike among the
levels. It reads the table `strata`, which has the number of trials of each group at each level. A blank is a level.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evenmatch.analysis.balance import is_compared_on_purpose, untested_row, with_test, with_verdict
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.result.explain import StratumRow
from evenmatch.result.model import Results
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.stats.association import Association

_FEWEST_PEOPLE = 4
"""The variance of the test's statistic under permutation is defined only for this many people or more."""


def confounding_with_unequal_use(plan: Plan, results: Results, system: str) -> list[ConfoundingRow]:
    """Return a copy of the table `confounding`, with each unequal use in one system's trials flagged.

    A flagged row replaces the table's row for the same variable and condition, or is appended if there is none. The
    p-values get Bonferroni's adjustment for the number of combinations of variable, condition and metric. The table
    `strata` must already have this system's rows.
    """
    table = list(results.confounding)
    conditions = set(plan.condition_names)
    strata: dict[tuple[str, str, str], list[StratumRow]] = defaultdict(list)
    for stratum in results.strata:
        # `by` names the row's condition. A row without a variable is of everyone, and not of a group.
        if stratum.system == system and stratum.variable and stratum.by in conditions:
            strata[stratum.variable, stratum.by, stratum.metric].append(stratum)
    if not strata:
        return table

    people = _effective_people(results, system)
    positions = {(row.variable, row.factor): index for index, row in enumerate(table) if row.system in (None, system)}
    for (variable, condition, metric), stratum_rows in strata.items():
        # A variable that is made from the condition's own column, as in a study of sites, is not confounded with it.
        if is_compared_on_purpose(plan, condition, variable):
            continue
        position = positions.get((variable, condition))
        # A row without a system is about an attribute of people. That is the same in all of a person's trials, so
        # the test by people is enough.
        if position is not None and (table[position].confounded or table[position].system is None):
            continue
        row = _test_shares_of_trials(stratum_rows, people[variable, metric])
        if row is None or row.p_value is None:
            continue
        bonferroni = len(strata) * row.p_value
        row = with_verdict(plan, row, p_adjusted=bonferroni, trial_unit=metric_entry(metric).unit)
        if not row.confounded:
            continue
        if position is None:
            positions[variable, condition] = len(table)
            table.append(row)
        else:
            table[position] = row
    return table


def _effective_people(results: Results, system: str) -> dict[tuple[str | None, str], dict[str, float]]:
    """Return how many independent people each group's trials are worth, by `(variable, metric)` and then by group.

    This is Kish's effective size `(sum m_i)^2 / sum m_i^2`, where person i is in m_i trials, and at most the number of
    trials. It takes all of a person's trials to be alike, so a test that counts no more people than these is cautious.
    Groups that are `withheld` from comparisons, such as those with too few people, are left out.
    """
    people: dict[tuple[str | None, str], dict[str, float]] = defaultdict(dict)
    for rate in results.rates:
        if rate.system == system and rate.group and rate.trials and rate.trials_per_subject and not rate.withheld:
            people_per_trial = 2 if metric_entry(rate.metric).has_two_people else 1
            worth = rate.trials * min(1, people_per_trial / rate.trials_per_subject)
            people[rate.variable, rate.metric][rate.group] = worth
    return people


def _test_shares_of_trials(strata: Sequence[StratumRow], people: Mapping[str, float]) -> ConfoundingRow | None:
    """Return a row that tests whether the groups' trials are shared out alike among a condition's levels.

    `strata` are the rows of one variable, condition and metric. In the table of trials by group and level, each group's
    trials are scaled down to its effective number of `people`, and rounded. Pearson's statistic of that table is then
    tested. Return None if fewer than two groups, two levels or `_FEWEST_PEOPLE` people are left.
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
