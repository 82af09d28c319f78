"""The checks that rates, means and quantiles share: one group's interval, and two groups' differentials.

Each takes arrays of estimates, with an item for each simulated study, and judges the rows that the product makes.
"""

from collections.abc import Iterator

from evenmatch.analysis.differentials import Family, pair_rows
from evenmatch.stats import mover
from evenmatch.stats.estimate import GroupEstimates, intervals
from validation.designs import plan_at
from validation.measure import TRIAL_LEVEL, Outcome, alarms, covers


def of_one(name: str, x: GroupEstimates, truth: float, alpha: float) -> Iterator[Outcome]:
    """The interval of a value, and its test against a benchmark that is the truth."""
    margins = (plan_at(alpha).analysis.z * x.trial_sd).tolist()
    p_values = mover.p_values_against(x, truth).tolist()
    studies = zip(x.value.tolist(), intervals(x, alpha).each(), margins, p_values, strict=True)
    for value, limits, margin, p_value in studies:
        yield covers(name, truth, value, limits)
        yield covers(name, truth, value, (value - margin, value + margin), TRIAL_LEVEL)
        yield alarms(f"{name} against a benchmark", p_value < alpha)
        yield alarms(f"{name} against a benchmark", abs(value - truth) > margin, TRIAL_LEVEL)


def of_two(
    name: str, metric: str, x: GroupEstimates, y: GroupEstimates, truths: tuple[float, float], alpha: float
) -> Iterator[Outcome]:
    """The intervals of the difference and the ratio or, where the groups are truly equal, their test."""
    family = Family(plan_at(alpha), "a", metric, "group")
    for rows in pair_rows([(family, {"x": x[study], "y": y[study]}) for study in range(len(x.value))]):
        for row in rows:
            trial_level = (row.trial_lower, row.trial_upper)
            if truths[0] != truths[1]:
                ratio = row.measure == "ratio"
                quantity = f"{name} {'ratio' if ratio else 'difference'}"
                truth = truths[0] / truths[1] if ratio else truths[0] - truths[1]
                yield covers(quantity, truth, row.estimate, (row.lower, row.upper), log=ratio)
                if row.trial_lower is not None:
                    yield covers(quantity, truth, row.estimate, trial_level, TRIAL_LEVEL, log=ratio)
            elif row.measure != "ratio":
                yield alarms(f"{name} of two groups", (row.p_value or 0) < alpha)
                yield alarms(f"{name} of two groups", not covers("", 0, 0, trial_level).hit, TRIAL_LEVEL)
