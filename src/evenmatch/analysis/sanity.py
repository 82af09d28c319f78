"""Errors and warnings for scores that seem to have been misread."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from evenmatch._arrays import Bools, Floats
from evenmatch.analysis.study import Study
from evenmatch.errors import InputError
from evenmatch.result.study import NoteRow
from evenmatch.tally.sanity import Sanity

if TYPE_CHECKING:  # It brings the compiler, which searches do not need.
    from evenmatch.tally.pilot import Pilot


def direction_notes(study: Study, system: str, source: str, sanity: Sanity, pilot: "Pilot | None") -> Iterator[NoteRow]:
    spec = study.plan.systems[system].comparisons
    # Means are cheap, but an outlier can turn them, so ranks have the last word.
    if sanity.reversed and pilot is not None and wrong_side(pilot.mated, pilot.non_mated):
        if spec is not None and "direction" not in spec.model_fields_set:
            raise InputError(
                f"{source}: mated scores lie below non-mated ones, so these look like distances. Add "
                f'direction = "distance" to systems.{system}.comparisons (or give --direction distance). If they are '
                'similarities, state direction = "similarity".'
            )
        yield NoteRow(
            system=system,
            text="Mated trials score as less alike than non-mated ones. Check the direction of the scores.",
        )


def unmated_notes(study: Study, system: str, mated: Bools, probes: Bools, references: Bools) -> Iterator[NoteRow]:
    """Given who has a mated trial, who is a probe and who is a reference."""
    if mated.any() or not probes.any():
        return
    if study.population.anonymous:
        cause = "Check the column that says which trials are mated."
    elif (probes & references).any():
        cause = "If some should be mated, check that each id names a person and not a sample."
    else:
        cause = (
            "Nobody is both a probe and a reference, so the two sides probably name people in different ways, and "
            "mated trials were counted as non-mated. Give both sides the same ids, by subject_pattern or a sample "
            "table."
        )
    yield NoteRow(system=system, code="no_mated_trials", text=f"No trial is mated, so there is no FNMR. {cause}")


def stray_code_notes(system: str, ends: Floats, sign: float) -> Iterator[NoteRow]:
    """A warning, given the two lowest and the two highest distinct scores."""
    if (code := _stray_code(np.sort(sign * ends))) is not None:
        yield NoteRow(
            system=system,
            text=f"The score {code:g} stands apart from all the others, and was counted as a real score. "
            "If it means that a comparison failed, list it in failure_values.",
        )


def wrong_side(mated: Floats, non_mated: Floats) -> bool:
    """Whether mated scores are clearly the lower ones. The non-mated scores are ascending."""
    if not len(mated) or not len(non_mated):
        return False
    ranks = np.searchsorted(non_mated, mated, side="left") + np.searchsorted(non_mated, mated, side="right")
    share_above = float(ranks.mean()) / (2 * len(non_mated))
    chance = math.sqrt((len(mated) + len(non_mated) + 1) / (12 * len(mated) * len(non_mated)))
    return share_above < max(0.25, min(0.45, 0.5 - 4 * chance))


def _stray_code(ends: Floats) -> float | None:
    """A whole number at either end of the scores that lies far from the rest."""
    if len(ends) < 3:
        return None
    lowest, second, next_to_highest, highest = map(float, ends[[0, 1, -2, -1]])
    if lowest == -1 and (second >= 0 or second + 1 > (highest - second) / 4):
        return lowest
    if len(ends) > 3 and lowest.is_integer() and second - lowest > 2 * (highest - second):
        return lowest
    if len(ends) > 3 and highest.is_integer() and highest - next_to_highest > 10 * (next_to_highest - lowest):
        return highest
    return None
