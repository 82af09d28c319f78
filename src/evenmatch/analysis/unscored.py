"""Taking back what a differential of FNMR says in a system's favour, where it rests on comparisons without a score.

A *differential* compares groups with each other or with a benchmark. It speaks for the system if its interval is
`within` the gap that the plan says would matter, or if it is significantly below the benchmark. The *guard* of FNMR
counts the comparisons that gave no score as non-matches, and must say the same.
"""

import math

from evenmatch.analysis.differentials import Family
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.refusals import Refusals
from evenmatch.stats.estimate import Interval

_GapKey = tuple[str | None, ...]
_NOT_BORNE_OUT = (
    "This favours the system only while the comparisons that gave no score are left out, so there is no verdict."
)


def guarded_differentials(plan: Plan, results: Results) -> list[DifferentialRow]:
    """Return the table of differentials, without the favourable verdicts on FNMR that its guard does not bear out."""
    refusals = Refusals(results)
    guards = {system: refusals.guard(system) for system in plan.systems}
    if not any(guards.values()):
        return results.differentials

    # The guard's interval for each gap. Its ratio to FNMR's benchmark comes from its rates.
    limits: dict[_GapKey, Interval] = {}
    for gap in results.differentials:
        if gap.metric == guards[gap.system]:
            lower = -math.inf if gap.lower is None else gap.lower
            limits[_key(gap)] = Interval(lower, math.inf if gap.upper is None else gap.upper)
    for benchmark in plan.benchmarks:
        for rate in results.rates:
            if benchmark.metric == "fnmr" and rate.metric == guards[rate.system] and rate.upper is not None:
                ratio = Interval((rate.lower or 0) / benchmark.value, rate.upper / benchmark.value)
                limits[rate.system, rate.variable, "ratio_to_benchmark", rate.group, None] = ratio

    rows = []
    for gap in results.differentials:
        if gap.metric == "fnmr" and guards[gap.system]:
            rows.append(_guarded(plan, gap, limits.get(_key(gap), Interval(-math.inf, math.inf))))
        else:
            rows.append(gap)
    return rows


def _key(gap: DifferentialRow) -> _GapKey:
    return gap.system, gap.variable, gap.measure, gap.group, gap.versus


def _guarded(plan: Plan, gap: DifferentialRow, guard: Interval) -> DifferentialRow:
    """Return a differential of FNMR, less any favourable verdict that the guard's interval does not bear out."""
    taken_back: dict[str, object] = {}
    family = Family(plan, gap.system, gap.metric, gap.variable)
    if gap.operational == "within" and family.operational_verdict(gap.measure, guard) != "within":
        taken_back["operational"] = "inconclusive"
    beats_benchmark = gap.measure == "ratio_to_benchmark" and gap.significant and (gap.estimate or 0) < 1
    if beats_benchmark and guard.upper >= 1:
        taken_back["significant"] = None
    if not taken_back:
        return gap
    note = joined(gap.note, _NOT_BORNE_OUT)
    return gap.model_copy(update=taken_back | {"reason": "unscored", "note": note})
