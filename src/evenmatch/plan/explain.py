"""The keys that explain a gap: conditions, adjustment, the subgroup search and monitoring."""

from pydantic import Field

from evenmatch.plan.base import Section
from evenmatch.plan.conditions import Condition, Monitor


class Adjust(Section):
    """Rates and differentials standardised over conditions or other variables (6.10.2)."""

    variable: str | None = None
    """The variable whose gaps are adjusted. Default: every variable."""
    by: tuple[str, ...] = Field(min_length=1)
    """Conditions or other variables, taken jointly."""


class Subgroups(Section):
    """A search for the worst-served combination of up to three variables. The bare table turns it on."""

    variables: tuple[str, ...] | None = None
    """The variables to search. Default: all."""


class ExplainKeys(Section):
    conditions: dict[str, Condition] = {}
    """Attributes of a trial or sample, by name. `device`, `site` and `operator` need no entry."""
    adjust: tuple[Adjust, ...] = ()
    """Adjusted gaps."""
    subgroups: Subgroups | None = None
    """The subgroup search."""
    monitor: Monitor | None = None
    """Rates by period, with an alarm."""
