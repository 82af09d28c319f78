"""The inputs of a 1:N system."""

from pydantic import Field

from evenmatch.plan.base import Section
from evenmatch.plan.files import Direction


class Identification(Section):
    """1:N searches."""

    rank: int | None = Field(None, ge=1)
    """The mate must also be within this rank."""
    direction: Direction = "similarity"
    """Whether higher scores (`similarity`) or lower ones (`distance`) are more alike."""
