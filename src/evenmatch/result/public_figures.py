"""The figures that a result keeps for its public edition, the publishable copy, when a few people must be left out.

A total, less the groups that are shown, gives away a small group. So an evaluation works its figures out a second time
without the people of such groups (`analysis/public_figures.py`). They are no table of the result, and no report of the
full result shows them.
"""

from pydantic import BaseModel, ConfigDict

from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow
from evenmatch.result.verdicts import CriterionRow, SuppressedRow


class PublicFigures(BaseModel):
    """The tables that a public edition is made from, with the people of small groups left out of every figure."""

    model_config = ConfigDict(defer_build=True)

    rates: list[RateRow] = []
    durations: list[DurationRow] = []
    scores: list[ScoreRow] = []
    differentials: list[DifferentialRow] = []
    criteria: list[CriterionRow] = []
    suppressed: list[SuppressedRow] = []
    """What the edition must suppress even so."""
