from evenmatch.stats.isolation import light_cuts  # noqa: F401, E402  # moved
