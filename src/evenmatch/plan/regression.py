"""Regression models that the plan asks for (6.8)."""

from evenmatch.plan.base import MetricName, Section


class Regression(Section):
    """Candidate models of one outcome."""

    metric: MetricName
    """The outcome, with one value per person."""
