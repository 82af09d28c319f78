from evenmatch.api.sample_size import size  # noqa: F401, E402  # moved
