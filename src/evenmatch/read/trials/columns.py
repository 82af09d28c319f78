from evenmatch.read.people.columns import SIDES, side_names  # noqa: F401, E402  # moved

__all__ = ["SIDES", "side_names"]  # moved
