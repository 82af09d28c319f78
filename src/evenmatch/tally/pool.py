from evenmatch.tally.target import TargetPool as Pool  # noqa: F401, E402  # moved
