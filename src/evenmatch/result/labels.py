from evenmatch.result.base import MISSING  # noqa: F401, E402  # moved
from evenmatch.result.base import SUPPRESSED  # noqa: F401, E402  # moved
from evenmatch.result.study import NOT_LOST  # noqa: F401, E402  # moved

__all__ = ["MISSING", "NOT_LOST", "SUPPRESSED"]  # moved
