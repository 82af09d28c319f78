from evenmatch.sizing.answer import size  # noqa: F401, E402  # moved
