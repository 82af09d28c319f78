from evenmatch.plan.analysis import Advice  # noqa: F401, E402  # moved
from evenmatch.plan.analysis import Deployment  # noqa: F401, E402  # moved

__all__ = ["Advice", "Deployment"]  # moved
