from evenmatch.plan.statements import PLACEHOLDER  # noqa: F401, E402  # moved
from evenmatch.plan.statements import is_answer  # noqa: F401, E402  # moved
from evenmatch.plan.statements import is_stated  # noqa: F401, E402  # moved

__all__ = ["PLACEHOLDER", "is_answer", "is_stated"]  # moved
