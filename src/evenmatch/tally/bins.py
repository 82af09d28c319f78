from evenmatch.tally.edges import quantile_edges  # noqa: F401, E402  # moved
from evenmatch.tally.edges import sweep_grid  # noqa: F401, E402  # moved
