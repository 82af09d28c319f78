"""Error rates of *events*: input rows that are held in memory, namely searches, attempts, transactions and templates.

Each event belongs to one person or, if it is an impostor's, to two. Unlike 1:1 trials, events can be counted by any
condition without reading the input again. A *condition* is a circumstance such as the site, its values are its
*levels*, and a `Level` is a tuple with one label for each of several conditions. An analysis asks for such counts in
its `Needs`, and gets them in `Breakdowns`.
"""

from dataclasses import replace

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.metric import Events, Metric, Split, single_person_levels, single_person_metric
from evenmatch.analysis.needs import Breakdowns, ByLevel, Needs, in_level_order
from evenmatch.analysis.pair_events import pair_levels, pair_metric
from evenmatch.analysis.study import ConditionLevels, Measurements, Study
from evenmatch.read.people.population import Population
from evenmatch.read.trials.model import PERIOD
from evenmatch.tally.levels import Level, LevelIndex


def event_metric(system: str, name: str, population: Population, events: Events) -> Metric:
    """Return the error rate of some events, as the metric `name`."""
    if events.partners is not None:
        return pair_metric(system, name, population, events)
    trials, errors = events.count_by(events.subjects, len(population))
    return replace(single_person_metric(system, name, population, trials, errors, events.lump), events=events)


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
            # A need that has a grouping applies only to events that have two people.
            fits_people = need.grouping is None or metric.events.partners is not None
            applies = fits_people and all(name in metric.events.conditions for name in need.conditions)
            if not applies or (metric.name, need) in measurements.breakdowns.by_level:
                continue
            events = metric.events
            if PERIOD in need.conditions and events.by_period is not None:
                events = events.by_period
            levels = _count_by_level(study, events, need, measurements.conditions)
            if levels is None:
                too_many_levels.append(need.conditions)
            else:
                by_level[metric.name, need] = levels
    return Breakdowns(by_level=by_level, too_many_levels=too_many_levels)


def _count_by_level(
    study: Study, events: Events, need: ByLevel, level_order: ConditionLevels
) -> dict[Level, Split] | None:
    """Return each person's counts at each combination of the conditions' levels, in the order of the levels.

    Each `Split` is by the need's grouping. Return None if there are more than `limits.levels` combinations.
    """
    conditions = need.conditions
    # The index gives each combination a number as it meets it. Without conditions, every event is at level 0.
    level_index = LevelIndex(conditions)
    level_numbers = np.zeros(len(events.subjects), np.int32)
    if conditions:
        for rows in events.slices():
            level_numbers[rows] = level_index.of({name: events.conditions[name].take(rows) for name in conditions})
    if len(level_index) > study.limits.levels:
        return None
    if events.partners is None:
        splits = _single_person_splits(study.population, events, level_numbers, len(level_index))
    else:
        splits = pair_levels(study.population, events, level_numbers, need.grouping)
    levels_by_number = list(level_index.numbers)
    return in_level_order(splits, levels_by_number, orders=[level_order.get(name) for name in conditions])


def _single_person_splits(population: Population, events: Events, levels: Ints, level_count: int) -> dict[int, Split]:
    """Return each person's counts at each level, by the level's number. `levels` holds that of each event."""
    fits_32_bits = level_count * len(population) <= np.iinfo(np.int32).max
    row_keys: Ints = levels.astype(np.int32) if fits_32_bits else levels.astype(np.int64)
    row_keys *= len(population)
    row_keys += events.subjects
    if level_count * len(population) <= len(row_keys):
        # With more rows than keys, a count for every key is smaller and quicker than a sort of the rows.
        keys, key_positions = np.arange(level_count * len(population)), row_keys
    else:
        keys, key_positions = np.unique(row_keys, return_inverse=True)
    trials, errors = events.count_by(key_positions, len(keys))
    return single_person_levels(keys, trials, errors, population, events.lump)
