"""The tables of the distributions of comparison scores (6.9).

A *subject-aware* interval allows for the correlation among one person's trials. A group is *withheld* if it is kept out
of the comparisons of groups, usually for having too few people. Its `reason` is a code that says why.
"""

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import GroupValue, Span, Tables


class ScoreRow(GroupValue):
    """The mean and spread of mated or non-mated scores, for everyone or for one group."""

    subjects: int
    trials: int
    mean: float | None
    sd: float | None
    lower: float | None
    """The subject-aware interval of the mean."""
    upper: float | None
    design_effect: float | None = None
    """How many times the variance of independent trials the mean has."""
    trials_per_subject: float | None = None
    """The trials that a typical trial's subject has."""
    trials_per_pair: float | None = None
    """For non-mated trials, the trials that a typical trial's pair of people has."""
    withheld: bool = False
    reason: Reason | None = None
    note: str | None = None

    @property
    def figures(self) -> dict[str, Span]:
        """The mean with its interval, by the name of its metric. Rows of rates and durations have this too."""
        return {self.metric: Span(self.mean, self.lower, self.upper)}


class ScoreBinRow(GroupValue):
    """One bar of a histogram of scores."""

    key = (*GroupValue.key, "start")
    start: float
    end: float
    share: float
    """The share of the group's scores from `start` to `end`."""


class ScoreTables(Tables):
    """The tables of the distributions of scores."""

    scores: list[ScoreRow] = []
    """Mean mated and non-mated scores, on the system's own scale."""
    score_bins: list[ScoreBinRow] = []
    """Coarse histograms, for plots. They leave out the outermost 0.05% of scores on each side."""
