"""A gallery, the searches made in it, and clean batches of their candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Levels, Source


@dataclass(frozen=True)
class Candidates:
    """Rows of candidate lists, as aligned arrays. A search's rows may lie in any batches."""

    search: Ints
    """Positions in `Searches.subjects`."""
    person: Ints
    """Numbered as in `Searches.gallery`."""
    score: Floats
    """Float64 and finite. Higher is more alike."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows that were read and are not in the arrays, by ledger reason."""

    def __len__(self) -> int:
        return len(self.score)


@dataclass(frozen=True)
class CandidateBlock:
    """Some searches against some people, each at their best score. No other batch has any of these pairs."""

    search: Ints
    """The search of each row."""
    person: Ints
    """The person of each column, ascending."""
    score: Floats
    """A float32 matrix, which the tally may overwrite. Higher is more alike."""

    def __len__(self) -> int:
        return self.score.size


@dataclass(frozen=True)
class Searches:
    """Everything that a 1:N system was given and gave back."""

    gallery: Ints
    """Each reference's person: a subject number, or for unlabelled filler a number past the population."""
    subjects: Ints
    """Each search's subject."""
    mated: Bools
    """Whether each search has an enrolled mate."""
    candidates: Source[Candidates | CandidateBlock]
    table: str | None
    """The ledger's name for the candidates. None where they were computed, not read."""
    complete: bool
    """Each search was compared with the whole gallery, so no list was cut off."""
    labels: Ints | None = None
    """Where thresholds vary by group, the position among `by_group.values` of the system's label: for each
    search if its side is the probe, and for each person if it is the reference."""
    ledger: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Rows of the other tables, by reason."""
    facts: pl.DataFrame | None = None
    """In the form of `Trials.facts`."""
    warnings: tuple[str, ...] = ()
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """Of each search."""
    baseline: frozenset[str] | None = None
    """As `Source.baseline`."""
    of_people: frozenset[str] = frozenset()
    """As `Source.of_people`."""

    @property
    def people(self) -> int:
        """One more than the highest person's number."""
        return int(np.max(self.gallery)) + 1
