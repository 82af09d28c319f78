"""What the standard asks a tester to state. None of it changes a number."""

from evenmatch.plan.base import Section


class VariableStatements(Section):
    method: str | None = None
    """How each person's value was established."""


class IntersectionStatements(Section):
    method_statement: str | None = None
    """How the intersection's groups were established (5.2.4)."""


class ThresholdStatements(Section):
    rationale: str | None = None
    """Why this threshold was chosen (7.4.2)."""


class AnalysisStatements(Section):
    description: str | None = None
    """The intended analyses and the conclusions to be attempted (5.1)."""


class PlanStatements(Section):
    objectives: str | None = None
    """The aims of the evaluation (5.1)."""
