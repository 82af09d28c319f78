from evenmatch.draft.assemble import assemble  # noqa: F401, E402  # moved
