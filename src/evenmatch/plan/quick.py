from evenmatch.plan.load import advice_without_plan  # noqa: F401, E402  # moved
from evenmatch.plan.load import quick_plan  # noqa: F401, E402  # moved

__all__ = ["advice_without_plan", "quick_plan"]  # moved
