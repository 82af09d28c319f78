from evenmatch.result.study import NOT_AN_EVALUATION  # noqa: F401, E402  # moved

__all__ = ["NOT_AN_EVALUATION"]  # moved
