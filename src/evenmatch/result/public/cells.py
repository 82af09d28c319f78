from evenmatch.result.public.disclosure import Disclosure  # noqa: F401, E402  # moved

__all__ = ["Disclosure"]  # moved
