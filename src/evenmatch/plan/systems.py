"""The systems under test and their thresholds."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evenmatch.plan.base import Probability, Section
from evenmatch.plan.embeddings import Embeddings
from evenmatch.plan.files import Comparisons
from evenmatch.plan.identification import Identification
from evenmatch.plan.statements import ThresholdStatements
from evenmatch.plan.transactions import Transactions


class GroupThresholds(Section):
    """The thresholds of a system that varies them by group (7.4.5)."""

    column: str
    """The label that the system gives each person: a column of the trial rows or of the subject table."""
    variable: str
    """The plan's variable that those labels estimate."""
    side: Literal["probe", "reference"] = "probe"
    """Whose label picks the threshold."""
    values: dict[str, float] = Field(min_length=1)
    """The threshold for each of the system's labels."""


class Threshold(ThresholdStatements):
    """The operating point (6.3). Give one of `value`, `target_fmr`, `target_fpir` and `by_group`."""

    value: float | None = None
    """A fixed threshold."""
    target_fmr: Probability | None = None
    """Take the loosest observed score whose false match rate is at most this."""
    target_fpir: Probability | None = None
    """The same for the false positive identification rate."""
    within: str | None = None
    """Meet `target_fmr` on this variable's same-group pairs only. That departs from 6.3."""
    by_group: GroupThresholds | None = None
    """Thresholds that the system varies by group."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = (self.value, self.target_fmr, self.target_fpir, self.by_group)
        if sum(rule is not None for rule in rules) != 1:
            raise ValueError("give exactly one of `value`, `target_fmr`, `target_fpir` and `by_group`")
        if self.within is not None and self.target_fmr is None:
            raise ValueError("`within` goes with `target_fmr`")
        return self


class System(Section):
    """A system: one source of scores, a transaction log, or both."""

    comparisons: Comparisons | None = None
    """1:1 scores or decisions."""
    embeddings: Embeddings | None = None
    """Vectors to make trials from."""
    identification: Identification | None = None
    """1:N searches."""
    transactions: Transactions | None = None
    """Enrolments, acquisitions, durations and exceptions."""
    threshold: Threshold | None = None
    """This system's threshold, in place of the plan's."""

    @property
    def searches(self) -> bool:
        """Whether its scores are 1:N."""
        made = self.embeddings is not None and self.embeddings.trials == "searches"
        return made or self.identification is not None

    @property
    def verifies(self) -> bool:
        """Whether it has 1:1 trials."""
        return not self.searches and (self.comparisons is not None or self.embeddings is not None)

    @property
    def has_scores(self) -> bool:
        if self.comparisons is not None:
            return self.comparisons.decision is None
        return self.verifies or self.searches

    @model_validator(mode="after")
    def _one_source_of_scores(self) -> Self:
        sources = sum(source is not None for source in (self.comparisons, self.embeddings, self.identification))
        if sources > 1:
            raise ValueError(
                "give one of `comparisons`, `embeddings` and `identification`; make the other a second system"
            )
        if sources == 0 and self.transactions is None:
            raise ValueError("give `comparisons`, `embeddings`, `identification` or `transactions`")
        return self
