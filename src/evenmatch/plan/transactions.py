from evenmatch.plan.files import Transactions  # noqa: F401, E402  # moved

__all__ = ["Transactions"]  # moved
