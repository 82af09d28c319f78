"""Errors and warnings for scores that seem to have been misread, for 1:1 and 1:N alike.

Two mistakes are common: distances that were taken for similarities, and a code such as -1, which a system writes for
a failed comparison, that was taken for a score.
"""

import math
from collections.abc import Iterator

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.result.study import NoteRow

_ALWAYS_REVERSED = 0.25
_NEVER_REVERSED = 0.45
_STANDARD_ERRORS = 4
"""Scores count as reversed if the chance that a mated one beats a non-mated one is so many standard errors below a
half. They always do if it is below `_ALWAYS_REVERSED`, and never if it is `_NEVER_REVERSED` or more."""


def direction_notes(plan: Plan, name: str, source: str, mated: Floats, non_mated: Floats) -> Iterator[NoteRow]:
    """Yield a warning if a system's mated scores are clearly the lower ones. The non-mated scores are ascending.

    Raises:
        InputError: If they are, and the plan could state the direction of the scores but does not.
    """
    if not _mated_are_lower(mated, non_mated):
        return
    system = plan.systems[name]
    if system.searches:
        section = "identification"
        evidence = "mates score below other candidates"
        flag = ""
        warning = "Mates score as less alike than other candidates."
    else:
        section = "comparisons"
        evidence = "mated scores lie below non-mated ones"
        flag = " (or give --direction distance)"
        warning = "Mated trials score as less alike than non-mated ones."
    settings = system.identification or system.comparisons
    if settings is not None and "direction" not in settings.model_fields_set:
        raise InputError(
            f'{source}: {evidence}, so these look like distances. Add direction = "distance" to '
            f'systems.{name}.{section}{flag}. If they are similarities, state direction = "similarity".'
        )
    yield NoteRow(system=name, text=f"{warning} Check the direction of the scores.")


def _mated_are_lower(mated: Floats, non_mated: Floats) -> bool:
    """Return whether mated scores are clearly the lower ones, by their ranks as in the Mann-Whitney test."""
    if not len(mated) or not len(non_mated):
        return False
    doubled_ranks = np.searchsorted(non_mated, mated, side="left") + np.searchsorted(non_mated, mated, side="right")
    chance_above = float(doubled_ranks.mean()) / (2 * len(non_mated))
    standard_error = math.sqrt((len(mated) + len(non_mated) + 1) / (12 * len(mated) * len(non_mated)))
    return chance_above < max(_ALWAYS_REVERSED, min(_NEVER_REVERSED, 0.5 - _STANDARD_ERRORS * standard_error))


def stray_code_notes(system: str, extremes: Floats, sign: float) -> Iterator[NoteRow]:
    """Yield a warning if a score looks like a code for failure, given the two lowest and two highest distinct ones."""
    code = _stray_code(np.sort(sign * extremes))
    if code is not None:
        yield NoteRow(
            system=system,
            text=f"The score {code:g} stands apart from all the others, and was counted as a real score. "
            "If it means that a comparison failed, list it in failure_values.",
        )


def _stray_code(extremes: Floats) -> float | None:
    """Return a whole number at either end of the scores that lies far from the rest, if there is one."""
    if len(extremes) < 3:
        return None
    lowest, second_lowest, second_highest, highest = map(float, extremes[[0, 1, -2, -1]])
    gap_below = second_lowest - lowest
    range_above = highest - second_lowest
    # -1 is so usual a code that a smaller gap is enough.
    if lowest == -1 and (second_lowest >= 0 or gap_below > range_above / 4):
        return lowest
    if len(extremes) == 3:
        return None
    if lowest.is_integer() and gap_below > 2 * range_above:
        return lowest
    if highest.is_integer() and highest - second_highest > 10 * (second_highest - lowest):
        return highest
    return None
