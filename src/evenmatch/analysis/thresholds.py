"""The operating point of a 1:1 system (6.3)."""

import math
from collections.abc import Iterator

from evenmatch._arrays import Ints
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.needs import ByLevel
from evenmatch.analysis.study import Measured, Study
from evenmatch.analysis.treatment import group_rule
from evenmatch.errors import InputError
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.base import Row
from evenmatch.result.rates import ThresholdRow
from evenmatch.result.study import NoteRow
from evenmatch.tally.passes import Counted
from evenmatch.tally.pool import Pool
from evenmatch.tally.rules import Rule, Target

_BETWEEN_DECISIONS = 0.5


def wanted_rule(study: Study, measured: Measured) -> tuple[Rule | Target, Ints | None]:
    """With each subject's group, if a target is to be met within groups."""
    threshold = study.plan.threshold_of(measured.system)
    if threshold and threshold.by_group:
        return group_rule(study, threshold.by_group, measured.sign), None
    if threshold and threshold.value is not None:
        return measured.sign * threshold.value, None
    if threshold and threshold.target_fmr is not None:
        groups = study.population.groupings[threshold.within].codes if threshold.within else None
        return Target(threshold.target_fmr), groups
    return _BETWEEN_DECISIONS, None


def baseline_need(study: Study, system: str) -> ByLevel:
    """What shows the FMR on the periods that a monitored system's threshold was set on."""
    threshold = study.plan.threshold_of(system)
    return ByLevel(study.population.groupings[threshold.within] if threshold and threshold.within else None, (PERIOD,))


def check_threshold(source: str, counted: Counted, pool: Pool) -> None:
    if not counted.record.rows:
        reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in counted.record.set_aside.items())
        raise InputError(f"{source}: no trial is left (set aside: {reasons or 'none'}). Check the subject ids.")
    if counted.rule == math.inf and counted.met:
        raise InputError(
            f"{source}: many non-mated trials have the largest score that a float can hold, so no threshold meets "
            "the target. If that score means that a comparison failed, list it in failure_values."
        )
    if not counted.met:
        scope = " within a group" * (pool.groups is not None) + " in the baseline" * (pool.periods is not None)
        raise InputError(
            f"{source}: has too few non-mated scores{scope} to set a threshold for a target FMR. "
            "Give the threshold as a value (threshold.value, or --threshold)."
        )


def threshold_rows(study: Study, measured: Measured, counted: Counted, fmr: Metric, pool: Pool) -> Iterator[Row]:
    system, threshold = measured.system, study.plan.threshold_of(measured.system)
    assert threshold is not None and isinstance(counted.rule, float)
    target, pools, note = (
        threshold.target_fmr,
        [fmr.split(threshold.within).pool if threshold.within else fmr.overall],
        None,
    )
    if target and pool.periods is not None and (periods := fmr.levels.get(baseline_need(study, system))):
        pools = [split.pool for (period,), split in periods.items() if period in pool.periods]
    trials, errors = sum(int(own.trials.sum()) // 2 for own in pools), sum(int(own.errors.sum()) // 2 for own in pools)
    if not counted.resolved:
        note = (
            f"These {trials:,} non-mated trials cannot resolve an FMR of {target:g}. The threshold "
            "lies just past their strictest score, and the true FMR there may be above the target."
        )
    elif target and errors < trials * target / 2:
        note = "Tied scores are never split, which leaves the achieved FMR below half of the target."
    elif not trials:
        note = "There are no non-mated scores, so the FMR at this threshold is unknown."
    yield ThresholdRow(
        system=system, value=measured.sign * counted.rule + 0.0, target=target, metric="fmr", note=note,
        achieved=errors / trials if trials else None, direction="distance" if measured.sign < 0 else "similarity",
    )  # fmt: skip
    if note and trials:
        yield NoteRow(system=system, text=note)
