"""Names for the array types that the packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Index = int | slice | list[int] | Ints | Bools | tuple[Any, ...] | None
"""What picks some items of an array."""
