"""Error rates of *events*: input rows that are held in memory, namely searches, transactions and templates.

Each event belongs to one person. Unlike 1:1 trials, events can be counted by any condition without reading the input
again. A *condition* is a circumstance such as the site, its values are its *levels*, and a `Level` is a tuple with one
label for each of several conditions. An analysis asks for such counts in its `Needs`, and gets them in `Breakdowns`.
"""

from dataclasses import replace

import numpy as np

from evenmatch.analysis.metric import Events, Metric, Split, single_person_levels, single_person_metric
from evenmatch.analysis.needs import Breakdowns, Needs, in_level_order
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.read.people.population import Population
from evenmatch.tally.levels import Level, LevelIndex


def event_metric(system: str, name: str, population: Population, events: Events) -> Metric:
    """Return the error rate of some events, as the metric `name`."""
    trials, errors = events.count_by(events.subjects, len(population))
    return replace(single_person_metric(system, name, population, trials, errors), events=events)


def event_breakdowns(study: Study, measurements: Measurements, needs: Needs) -> Breakdowns:
    """Return the counts by level that `needs.by_level` asks for, of every metric that has events.

    A need is skipped if the metric's events lack one of its conditions, or if `measurements` already has its counts.
    Conditions that have too many combinations are not counted, and are listed in `too_many_levels`.
    """
    by_level = {}
    too_many_levels = []
    for metric in measurements.metrics:
        if metric.events is None:
            continue
        for need in needs.by_level:
            # A need that has a grouping applies only to non-mated 1:1 trials, which have two people.
            applies = need.grouping is None and all(name in metric.events.conditions for name in need.conditions)
            if not applies or (metric.name, need) in measurements.breakdowns.by_level:
                continue
            levels = _count_by_level(study, metric.events, need.conditions, measurements.conditions)
            if levels is None:
                too_many_levels.append(need.conditions)
            else:
                by_level[metric.name, need] = levels
    return Breakdowns(by_level=by_level, too_many_levels=too_many_levels)


def _count_by_level(
    study: Study, events: Events, conditions: tuple[str, ...], level_order: ConditionLevels
) -> dict[Level, Split] | None:
    """Return each person's counts at each combination of the conditions' levels, in the order of the levels.

    Each `Split` has everyone in one group. Return None if there are more than `limits.levels` combinations.
    """
    # The index gives each combination a number as it meets it. Without conditions, every event is at level 0.
    level_index = LevelIndex(conditions)
    level_numbers = level_index.of(events.conditions) if conditions and len(events.subjects) else 0
    if len(level_index) > study.limits.levels:
        return None
    row_keys = level_numbers * len(study.population) + events.subjects.astype(np.int64)
    keys, key_positions = np.unique(row_keys, return_inverse=True)
    trials, errors = events.count_by(key_positions, len(keys))
    splits = single_person_levels(keys, trials, errors, study.population)
    levels_by_number = list(level_index.numbers)
    return in_level_order(splits, levels_by_number, orders=[level_order.get(name) for name in conditions])
