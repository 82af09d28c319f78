from evenmatch.read.trials.system_labels import threshold_side as side_of  # noqa: F401, E402  # moved

__all__ = ["side_of"]  # moved
