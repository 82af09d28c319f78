"""Conditions that every group met, but unequally often (6.10.2).

The check of balance asks which levels each person met, and regulars of a gate come to meet them all. So where it
flags nothing, the groups' shares of trials are tested too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evenmatch.analysis.balance import LEAST_GAP, described
from evenmatch.analysis.needs import Steps
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.read.people.population import MISSING
from evenmatch.result.explain import StratumRow
from evenmatch.result.results import Results
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.stats.association import Association


def unequal_use(study: Study, results: Results, measured: Measured) -> Steps:
    """Flags such rows of `confounding`. It goes by `strata`, and so must come after the rates by level."""
    yield []

    system = measured.system
    places = [
        place for place, row in enumerate(results.confounding) if row.system == system and row.p_value is not None
    ]
    if not places:
        return
    strata: dict[tuple[str | None, str, str], list[StratumRow]] = defaultdict(list)
    for stratum in results.strata:
        if stratum.system == system and stratum.level != MISSING:
            strata[stratum.variable, stratum.by, stratum.metric].append(stratum)
    # A group counts as its effective number of people, which makes the test cautious.
    people: dict[tuple[str | None, str], dict[str, float]] = defaultdict(dict)
    for rate in results.rates:
        if rate.system == system and rate.group and rate.trials and rate.trials_per_subject and not rate.withheld:
            ends = 2 if metric_entry(rate.metric).paired else 1
            people[rate.variable, rate.metric][rate.group] = ends * rate.trials / rate.trials_per_subject
    tests = len(results.confounding) * len(measured.metrics)
    for place in places:
        row = results.confounding[place]
        for metric in () if row.confounded else measured.metrics:
            found = _by_trials(row, strata[row.variable, row.factor, metric.name], people[row.variable, metric.name])
            p_adjusted = tests * found.p_value if found and found.p_value is not None else 1
            if found and p_adjusted < study.plan.analysis.alpha and (found.gap or 0) >= LEAST_GAP:
                note = (
                    f"{found.share:.0%} of the {metric_entry(metric.name).unit} of group {found.group} had "
                    f"{row.factor} {found.level}, against {found.others_share:.0%} of the others’. A gap by "
                    f"{row.variable} may be due to {row.factor}."
                )
                update = {"p_adjusted": p_adjusted, "confounded": True, "by_trials": True, "note": note}
                results.confounding[place] = found.model_copy(update=update)
                break


def _by_trials(row: ConfoundingRow, strata: Sequence[StratumRow], people: Mapping[str, float]) -> ConfoundingRow | None:
    kept = [stratum for stratum in strata if stratum.group in people]
    groups, rows = np.unique([stratum.group or "" for stratum in kept], return_inverse=True)
    levels, columns = np.unique([stratum.level for stratum in kept], return_inverse=True)
    if min(len(groups), len(levels)) < 2:
        return None
    trials = np.zeros((len(groups), len(levels)))
    trials[rows, columns] = [stratum.trials for stratum in kept]
    sizes = np.array([people[group] for group in groups])
    table = np.rint(sizes[:, None] * trials / trials.sum(axis=1, keepdims=True)).astype(np.int64)
    rows, columns = np.flatnonzero(table.any(axis=1)), np.flatnonzero(table.any(axis=0))
    if min(len(rows), len(columns)) < 2 or table.sum() < 4:
        return None
    return described(
        row, Association.of_table(table[rows][:, columns]), groups[rows].tolist(), levels[columns].tolist()
    )
