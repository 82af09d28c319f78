from evenmatch.result.model import InputFile  # noqa: F401, E402  # moved
from evenmatch.result.model import Provenance  # noqa: F401, E402  # moved
from evenmatch.result.model import Results  # noqa: F401, E402  # moved
from evenmatch.result.model import row_types  # noqa: F401, E402  # moved
from evenmatch.result.storage import read_results  # noqa: F401, E402  # moved

__all__ = ["InputFile", "Provenance", "Results", "read_results", "row_types"]  # moved
