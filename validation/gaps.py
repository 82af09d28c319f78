"""The checks that rates, means and quantiles share: one group's interval, and two groups' differentials."""

from collections.abc import Iterator

from evenmatch.analysis.differentials import Family
from evenmatch.stats.estimate import Estimate, interval
from validation.designs import plan_at
from validation.measure import TRIAL_LEVEL, Outcome, alarms, covers


def of_one(name: str, metric: str, x: Estimate, truth: float, alpha: float, warned: bool = False) -> Iterator[Outcome]:
    """The interval of a value, and its test against a benchmark that is the truth."""
    plan = plan_at(alpha, metric, truth)
    margin = plan.analysis.z * x.trial_sd
    yield covers(name, truth, x.value, interval(x, alpha), warned=warned)
    yield covers(name, truth, x.value, (x.value - margin, x.value + margin), TRIAL_LEVEL)
    for row in Family(plan, "a", metric, "group").against_benchmark({"x": x}):
        yield alarms(f"{name} against a benchmark", (row.p_value or 0) < alpha, warned=warned)
        yield alarms(f"{name} against a benchmark", abs(x.value - truth) > margin, TRIAL_LEVEL)


def of_two(
    name: str, metric: str, x: Estimate, y: Estimate, truths: tuple[float, float], alpha: float, warned: bool = False
) -> Iterator[Outcome]:
    """The intervals of the difference and the ratio or, where the groups are truly equal, their test."""
    for row in Family(plan_at(alpha), "a", metric, "group").between({"x": x, "y": y}):
        trial_level = (row.trial_lower, row.trial_upper)
        if truths[0] != truths[1]:
            ratio = row.measure == "ratio"
            quantity = f"{name} {'ratio' if ratio else 'difference'}"
            truth = truths[0] / truths[1] if ratio else truths[0] - truths[1]
            yield covers(quantity, truth, row.estimate, (row.lower, row.upper), warned=warned, log=ratio)
            if row.trial_lower is not None:
                yield covers(quantity, truth, row.estimate, trial_level, TRIAL_LEVEL, log=ratio)
        elif row.measure != "ratio":
            yield alarms(f"{name} of two groups", (row.p_value or 0) < alpha, warned=warned)
            yield alarms(f"{name} of two groups", not covers("", 0, 0, trial_level).hit, TRIAL_LEVEL)
