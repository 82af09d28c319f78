from evenmatch.stats.power.groups import MOST_SUBJECTS  # noqa: F401, E402  # moved
