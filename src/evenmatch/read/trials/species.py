"""The species of presentation attacks: which columns name them, and each attack's own.

A *species* is a kind of attack, such as a print or a mask. It is held as the condition `SPECIES`, whose *levels* are
the species' names. Only attacks have one. The columns here never make a row an attack, which is the job of `labels.py`.

A system may have as many species as any condition may have levels (`Limits.levels`).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Bools
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import YES_NO_WORDS, Batch
from evenmatch.read.trials.levels import named_levels
from evenmatch.read.trials.model import Levels
from evenmatch.read.views import AnyTable

SPECIES_COLUMNS = (
    "species",
    "pai_species",
    "attack_species",
    "pai_type",
    "spoof_type",
    "attack_kind",
    "attack_instrument",
    "artefact",
    "artifact",
)
"""The names of columns that hold the species of those rows that are known to be attacks."""
ATTACK_WORDS = ("spoof", "spoofed", "attack", "presentation_attack", "presentation attack")
BLANK_WORDS = ("none", "null", "na", "n/a", "nan", "-", "--", "–", "—")

_WORDS_OF_NO_SPECIES = {*ATTACK_WORDS, *BLANK_WORDS, "fake", "pai", *filter(str.isalpha, YES_NO_WORDS)}
_NAME_OF_SPECIES = re.compile(r"species|^instrument$|^(pai|attack|spoof).?(type|kind|instrument)?$", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")


@dataclass(frozen=True)
class SpeciesColumns:
    """The columns of a table that may name an attack's species. The first that does so for a row counts."""

    name_columns: tuple[str, ...]
    """Columns whose cell is the name."""
    path_columns: tuple[str, ...] = ()
    """Columns that hold other things too, in which only a cell such as `attack/print` names one."""

    @classmethod
    def find(
        cls,
        plan: Plan,
        table: AnyTable,
        stated: str | None,
        marking: Sequence[str] = (),
        path_columns: Sequence[str] = (),
    ) -> "SpeciesColumns | None":
        """Return a table's columns of species, or None if it has none.

        `stated` is the table's `attack_type` in the plan, and `marking` has the columns in which any unusual word marks
        an attack. Unless the plan states the column, it is one that is named like a species, or that belongs to a
        condition which is named so.
        """
        if stated:
            return cls((table.column(stated, "attack_type"),))
        declared = plan.conditions.get(SPECIES)
        names = [declared.column] if declared and declared.column else []
        names.append(SPECIES)
        for name, condition in plan.conditions.items():
            if is_named_like_species(name) and not condition.continuous:
                names.append(condition.column or name)
        found = [table.find_in_all(name) for name in (*names, *SPECIES_COLUMNS)]
        name_columns = tuple(dict.fromkeys(column for column in (*found, *marking) if column))
        return cls(name_columns, tuple(path_columns)) if name_columns or path_columns else None

    @property
    def columns(self) -> list[str]:
        """All the columns that `levels` reads."""
        return [*self.name_columns, *self.path_columns]

    def levels(self, batch: Batch, is_attack: Bools) -> Levels:
        """Return each row's species, as written. A row that is no attack, or that names no species, has none."""
        codes = np.full(len(batch), -1, np.int32)
        code_of_species: dict[str, int] = {}
        rows = np.flatnonzero(is_attack)
        for column in self.columns:
            if not len(rows):
                break
            cells = named_levels(batch.take(rows), column)
            code_of_cell = []
            for cell in cells.labels:
                species = _species_in(cell, only_paths=column not in self.name_columns)
                code_of_cell.append(code_of_species.setdefault(species, len(code_of_species)) if species else -1)
            # The last entry serves the code -1, of a blank cell.
            codes[rows] = np.array([*code_of_cell, -1], np.int32)[cells.codes]
            rows = rows[codes[rows] < 0]
        return Levels(codes, tuple(code_of_species))


def is_named_like_species(name: str) -> bool:
    """Return whether the name of a condition or a column says that it holds the species of attacks."""
    return _NAME_OF_SPECIES.search(name) is not None


def _species_in(cell: str, only_paths: bool) -> str | None:
    """Return the species that a cell names: `print` for both `print` and `attack/print`, and None for `spoof`."""
    first_step, *later_steps = cell.split("/")
    if first_step.lower() in ATTACK_WORDS and later_steps:
        return later_steps[0].strip()
    if only_paths or cell.lower() in _WORDS_OF_NO_SPECIES:
        return None
    whole_number = _WHOLE_NUMBER.fullmatch(cell)
    return whole_number[1] if whole_number else cell
