from evenmatch.plan.statements import Hypothesis  # noqa: F401, E402  # moved

__all__ = ["Hypothesis"]  # moved
