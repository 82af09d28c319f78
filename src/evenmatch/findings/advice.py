"""The advice on thresholds: the loosest one that keeps every group's false positives within a limit, and its cost.

The table of advice has each group's rates at up to three kinds of threshold, told apart by a row's `basis`:

- "interval": the loosest threshold at which every group's whole interval is within the limit.
- "estimate": the loosest at which every group's estimate is.
- "per_group": a threshold for each group, which is not used here.

A row with a `reason` has no rate, and the reason says why.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.criteria import CriterionVerdict
from evenmatch.findings.index import ResultIndex
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import grouped
from evenmatch.result.decide import AdviceRow


@dataclass(frozen=True)
class ThresholdAdvice:
    """The advice for one system and the groups of one variable."""

    system: str
    variable: str
    metric: str
    """The false positive rate that is limited."""
    limit: float | None
    shown_threshold: float | None
    """The loosest threshold at which every group is shown, by its interval, to meet the limit."""
    estimated_threshold: float | None
    """The loosest threshold at which every group's estimate meets the limit."""
    cost: AdviceRow | None
    """The row of the group with the highest false negative rate at `shown_threshold` or, if that is None, at
    `estimated_threshold`."""
    obstacles: Sequence[AdviceRow]
    """The groups that no threshold can be shown to bring within the limit, for want of people."""
    untested_groups: Sequence[str]
    """The groups without such trials, of which the advice says nothing."""
    why_declined: str | None
    """Why no threshold was tried, if none was."""


def find_advice(index: ResultIndex) -> list[ThresholdAdvice]:
    """Return the advice for each system and variable whose rows include a rate of false positives."""
    advice = []
    for (system, variable), rows in grouped(index.results.advice, lambda row: (row.system, row.variable)).items():
        if variable is not None and any(metric_entry(row.metric).error_type == "false_positive" for row in rows):
            advice.append(_advice_from(system, variable, rows))
    return advice


def _advice_from(system: str, variable: str, rows: Sequence[AdviceRow]) -> ThresholdAdvice:
    """Return the advice in the rows of one system and variable."""
    false_positives = [row for row in rows if metric_entry(row.metric).error_type == "false_positive"]
    false_negatives = [row for row in rows if metric_entry(row.metric).error_type == "false_negative"]
    thresholds = {row.basis: row.threshold for row in false_positives if row.threshold is not None}
    basis = "interval" if "interval" in thresholds else "estimate"
    costs = [row for row in false_negatives if row.basis == basis and _names_a_group(row) and row.estimate is not None]
    with_reason = [row for row in false_positives if row.reason and _names_a_group(row)]
    # Where no threshold was tried, the only rows are about everyone, have no threshold, and say why in their note.
    tried = any(row.group or row.threshold is not None for row in rows)
    return ThresholdAdvice(
        system=system,
        variable=variable,
        metric=false_positives[0].metric,
        limit=false_positives[0].limit,
        shown_threshold=thresholds.get("interval"),
        estimated_threshold=thresholds.get("estimate"),
        cost=max(costs, key=lambda row: row.estimate or 0, default=None),
        obstacles=[
            row for row in with_reason if row.basis == "interval" and row.reason not in ("no_trials", "not_measured")
        ],
        untested_groups=list(dict.fromkeys(row.group or "" for row in with_reason if row.reason == "no_trials")),
        why_declined=None if tried else rows[0].note,
    )


def _names_a_group(row: AdviceRow) -> bool:
    """Return whether a row is about one group, and not about everyone or the people with no value."""
    return row.group not in (None, MISSING)


def metric_needing_advice(index: ResultIndex, criteria: Sequence[CriterionVerdict]) -> str | None:
    """Return the first false positive rate among `criteria` that has an interval and does not pass its limit.

    Return None if there is none, if the result has advice already, or if it is the edition made for publication.
    """
    if index.public or index.results.advice:
        return None
    for criterion in criteria:
        has_interval = criterion.deciding.lower is not None  # `deciding` is the figure that settled the verdict.
        if criterion.verdict == "pass" or criterion.rule.measure != "rate" or not has_interval:
            continue
        if metric_entry(criterion.rule.metric).error_type == "false_positive":
            return criterion.rule.metric
    return None
