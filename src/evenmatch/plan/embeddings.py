from evenmatch.plan.systems import DrawnGallery  # noqa: F401, E402  # moved
from evenmatch.plan.systems import Embeddings  # noqa: F401, E402  # moved
from evenmatch.plan.systems import PairList  # noqa: F401, E402  # moved

__all__ = ["DrawnGallery", "Embeddings", "PairList"]  # moved
