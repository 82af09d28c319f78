from evenmatch.plan.systems import CompleteScores  # noqa: F401, E402  # moved
from evenmatch.plan.systems import Identification  # noqa: F401, E402  # moved

__all__ = ["CompleteScores", "Identification"]  # moved
