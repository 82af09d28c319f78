"""From 1:1 false match rates to the false positives of a search."""

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats


@np.errstate(divide="ignore")
def gallery_fpir(fmrs: ArrayLike, people: ArrayLike) -> Floats:
    """`1 - prod (1 - FMR_h)^N_h` along the last axis, for a gallery with N_h > 0 people of each group h.

    It takes a probe's comparisons as independent, so it overstates where a few probes draw most false matches.

    >>> round(float(gallery_fpir([1e-4, 2e-5], [3000, 7000])), 6)
    0.355974
    """
    return np.asarray(0.0 - np.expm1(np.log1p(-np.asarray(fmrs, np.float64)) @ np.asarray(people, np.float64)))
