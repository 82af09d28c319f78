"""Made-up results of several vendors under several criteria."""

from evenmatch.catalogue.metrics import metric_keys
from evenmatch.result.verdicts import CriterionRow
from tests.report.helpers import made, rate

SPANS = {"pass": (0.01, 0.005, 0.02), "inconclusive": (0.025, 0.02, 0.04), "fail": (0.06, 0.045, 0.08)}
"""An estimate with its interval that has each verdict under a limit near 3%."""


def judged(system, verdict, metric="fnmr", **columns):
    """A verdict on everyone's rate, under a limit of 3% unless `columns` says otherwise."""
    estimate, lower, upper = SPANS[verdict]
    given = {
        "variable": None, "group": None, "versus": None, "measure": "rate", "limit": 0.03, "estimate": estimate,
        "lower": lower, "upper": upper, "point_verdict": "fail" if verdict == "fail" else "pass",
    }  # fmt: skip
    return CriterionRow(system=system, metric=metric, verdict=verdict, **(given | columns))


def tender(*rows, vendors=None, **plan):
    """A result with these rows, and with an overall rate for each system and metric that has a verdict."""
    verdicts = [row for row in rows if isinstance(row, CriterionRow)]
    measured = dict.fromkeys((row.system, row.metric) for row in verdicts if row.reason != "not_measured")
    measured |= dict.fromkeys((row.versus_system, row.metric) for row in verdicts if row.versus_system)
    rates = [rate(None, 0.02).model_copy(update={"system": name, "metric": metric}) for name, metric in measured]
    systems = {row.system: {"comparisons": {"path": "scores.csv"}} for row in (*rates, *rows) if row.system}
    for system, vendor in (vendors or {}).items():
        systems[system]["vendor"] = vendor
    return made(*rates, *rows, systems=systems, **plan)


def large_tender(names, criteria):
    """Every third vendor passes, every third is unsettled on all but one criterion, and the rest fail on those."""
    metrics = metric_keys("rate")
    rows = []
    for place, name in enumerate(names):
        for number in range(criteria):
            verdict = "pass" if number == 1 else list(SPANS)[place % 3]
            rows.append(judged(name, verdict, metrics[number % len(metrics)], limit=0.03 + number / 10_000))
    return rows
