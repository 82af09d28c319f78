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

# The AUC is the chance that a mated score is higher than a non-mated one, with ties counted as a half.
_ALWAYS_REVERSED = 0.25
"""With an AUC below this, the scores count as reversed however few they are."""
_NEVER_REVERSED = 0.45
"""With an AUC of this or more, the scores never count as reversed."""
_STANDARD_ERRORS = 4
"""With an AUC between `_ALWAYS_REVERSED` and `_NEVER_REVERSED`, the scores count as reversed if it is more than this
many standard errors below 0.5."""


def direction_notes(plan: Plan, name: str, source: str, mated: Floats, non_mated: Floats) -> Iterator[NoteRow]:
    """Yield a warning if a system's mated scores are clearly lower than its non-mated ones.

    Both arrays are as they were read, with distances negated, so mated scores ought to be the higher. `non_mated` must
    be ascending. `name` is the system's name, and `source` is what to call its input in a message.

    Raises:
        InputError: In place of the warning, if the scores come from a table and the plan does not state their
            `direction`.
    """
    if not _mated_are_lower(mated, non_mated):
        return
    system = plan.systems[name]
    if system.searches:  # A 1:N system.
        section = "identification"
        evidence = "mates score below other candidates"
        flag = ""
        warning = "Mates score as less alike than other candidates."
    else:
        section = next(iter(system.trial_tables), "transactions")
        evidence = "mated scores lie below non-mated ones"
        flag = " (or give --direction distance)"
        warning = "Mated trials score as less alike than non-mated ones."
    if not system.states_direction:
        raise InputError(
            f'{source}: {evidence}, so these look like distances. Add direction = "distance" to '
            f'systems.{name}.{section}{flag}. If they are similarities, state direction = "similarity".'
        )
    yield NoteRow(system=name, text=f"{warning} Check the direction of the scores.")


def _mated_are_lower(mated: Floats, non_mated: Floats) -> bool:
    """Return whether mated scores are clearly the lower ones, by their ranks as in the Mann-Whitney test."""
    if not len(mated) or not len(non_mated):
        return False
    # For each mated score, twice the number of non-mated scores below it, with a tie counted as a half.
    doubled_ranks = np.searchsorted(non_mated, mated, side="left") + np.searchsorted(non_mated, mated, side="right")
    auc = float(doubled_ranks.mean()) / (2 * len(non_mated))
    # The standard error of the AUC if both kinds of score had one distribution.
    standard_error = math.sqrt((len(mated) + len(non_mated) + 1) / (12 * len(mated) * len(non_mated)))
    return auc < max(_ALWAYS_REVERSED, min(_NEVER_REVERSED, 0.5 - _STANDARD_ERRORS * standard_error))


def stray_code_notes(system: str, extremes: Floats, sign: float) -> Iterator[NoteRow]:
    """Yield a warning if the lowest or the highest score looks like a code for a failed comparison.

    `extremes` holds the two lowest and the two highest distinct scores, or all of them if there are fewer than four.
    Multiplying by `sign`, which is -1 for distances, puts them back on the system's own scale.
    """
    code = _stray_code(np.sort(sign * extremes))
    if code is not None:
        yield NoteRow(
            system=system,
            text=f"The score {code:g} stands apart from all the others, and was counted as a real score. "
            "If it means that a comparison failed, list it in failure_values.",
        )


def _stray_code(extremes: Floats) -> float | None:
    """Return the lowest or the highest score if it is a whole number that lies far from all the others, or else None.

    `extremes` is ascending. The gap to the next score is compared with the range of all the other scores. It must be
    over 2 times that range for the lowest score, and over 10 times for the highest. For a lowest score of -1, a quarter
    of the range is enough, and so is having no other negative score. With only three distinct scores, nothing but -1 is
    suspected.
    """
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
