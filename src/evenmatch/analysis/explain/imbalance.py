"""What a variable's groups are unbalanced in, and so what its findings are adjusted for unasked."""

from collections.abc import Iterator

import numpy as np

from evenmatch.analysis.balance import LEAST_GAP, condition_column, source_columns
from evenmatch.analysis.explain.adjusted import compared_groups
from evenmatch.analysis.explain.stratification import Stratification
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.study import Measured, Study
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.results import Results
from evenmatch.stats.association import Association
from evenmatch.stats.standardised import totals

MAX_FACTORS = 10
"""For one variable. Past that, those that go with it most are taken."""


def confounded_factors(plan: Plan, results: Results, system: str) -> dict[str, list[str]]:
    """By variable, the conditions and variables that the table of confounding flags."""
    adjustable = {*plan.condition_names, *plan.variables}
    rows = [row for row in results.confounding if row.confounded and row.system in (None, system)]
    factors: dict[str, list[str]] = {}
    for row in sorted(rows, key=lambda row: -round(row.cramers_v or 0, 9)):
        if row.factor in adjustable:
            factors.setdefault(row.variable, []).append(row.factor)
    return {variable: names[:MAX_FACTORS] for variable, names in factors.items()}


def unevenly_met(study: Study, measured: Measured, metric: Metric, variable: str) -> Iterator[str]:
    """The conditions whose shares of this metric's trials differ by group.

    The table of confounding asks only which levels a person met, and so misses regulars who meet every site, but one
    far more often. Here a group counts as its effective number of people, which makes the test cautious.
    """
    plan = study.plan
    columns = source_columns(plan, variable)
    names = [name for name in plan.condition_names if condition_column(plan, name) not in columns]
    cuts = {
        name: cut for name in names if (cut := Stratification.of(study, measured, variable, [name], in_bands=False))
    }
    rates = compared_groups(plan, metric, variable)[1] if cuts else {}
    sizes = {label: min(rate.freedom + 1, rate.trials) for label, rate in rates.items()}
    for name, cut in cuts.items():
        strata = cut.strata(metric) or {}
        known = [groups for stratum, groups in strata.items() if MISSING not in stratum]
        trials = np.array([[totals(groups[label])[0] if label in groups else 0 for groups in known] for label in sizes])
        if not trials.size:
            continue
        people = np.array([*sizes.values()])[:, None] * trials / trials.sum(axis=1, keepdims=True).clip(min=1)
        table = np.rint(people).astype(np.int64)
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if min(table.shape) > 1 and table.sum() > 3:
            found = Association.of_table(table)
            if found.p_value < plan.analysis.alpha and found.gaps.max() >= LEAST_GAP:
                yield name
