from evenmatch.api.arguments import TableLike as Table  # noqa: F401, E402  # moved
