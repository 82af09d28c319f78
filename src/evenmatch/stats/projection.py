"""The false positive identification rate (FPIR) of a search, projected from 1:1 false match rates (FMR)."""

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats


@np.errstate(divide="ignore")
def gallery_fpir(fmrs: ArrayLike, people: ArrayLike) -> Floats:
    """Return the chance that a probe falsely matches anyone in a gallery: `1 - prod_h (1 - FMR_h)^N_h`.

    `people` holds N_h > 0, the gallery's number of people of each group h. `fmrs` has the probe's FMR against each
    group along its last axis. This takes a probe's comparisons as independent, so it overstates FPIR where a few probes
    draw most of the false matches.

    >>> round(float(gallery_fpir([1e-4, 2e-5], [3000, 7000])), 6)
    0.355974
    """
    log_chance_of_no_match = np.log1p(-np.asarray(fmrs, np.float64)) @ np.asarray(people, np.float64)
    # Subtracting from 0.0 gives 0.0 where a minus sign would give -0.0.
    return np.asarray(0.0 - np.expm1(log_chance_of_no_match))
