from evenmatch.plan.analysis import USUAL_CONDITIONS  # noqa: F401, E402  # moved
from evenmatch.plan.analysis import Condition  # noqa: F401, E402  # moved
from evenmatch.plan.analysis import Monitor  # noqa: F401, E402  # moved

__all__ = ["Condition", "Monitor", "USUAL_CONDITIONS"]  # moved
