from evenmatch.tally.target import search_for_threshold as select  # noqa: F401, E402  # moved
