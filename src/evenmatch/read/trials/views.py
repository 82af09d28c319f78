from evenmatch.read.views import AnyTable  # noqa: F401, E402  # moved
from evenmatch.read.views import TableView as View  # noqa: F401, E402  # moved

__all__ = ["AnyTable", "View"]  # moved
