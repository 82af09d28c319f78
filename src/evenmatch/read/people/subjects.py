from evenmatch.read.demographics.subjects import read_population  # noqa: F401, E402  # moved

__all__ = ["read_population"]  # moved
