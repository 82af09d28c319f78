"""How an attempt to be verified can end.

An *attempt* is one presentation of a person to a system. It passes through up to three *stages*: the system acquires a
sample, checks that it is of a live person, and compares it with a reference. A *transaction* is one visit of a person,
who may make several attempts. Every input that tells of attempts, whatever its layout, is read into these outcomes.
"""

from enum import IntEnum
from typing import Literal


class Outcome(IntEnum):
    """The ways in which an attempt ends. An array of outcomes holds these numbers."""

    NOT_ACQUIRED = 0
    """The system got no usable sample."""
    NOT_LIVE = 1
    """The liveness check refused the sample."""
    NO_SCORE = 2
    """The sample reached the comparison, which gave no result."""
    NON_MATCH = 3
    MATCH = 4
    GAVE_UP = 5
    """The person left without presenting again."""

    @property
    def word(self) -> str:
        """The outcome's name in a plan, such as `not_live`."""
        return self.name.lower()


OutcomeWord = Literal["not_acquired", "not_live", "no_score", "non_match", "match", "gave_up"]

CoveredStage = Literal["enrol", "acquire", "liveness", "compare"]
"""A stage at which a system's inputs can show that a person was turned away."""

SPECIES = "attack_type"
"""The name of the condition that holds the species of a presentation attack, such as a print or a mask."""
