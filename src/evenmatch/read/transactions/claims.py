"""Whose each row of a log is, and whether it is a genuine attempt, an impostor's or a presentation attack.

A row's *subject* is who presented, and its *reference* is whom they claimed to be. A row with no reference is the
subject's own. An attack needs to name only the person attacked, in either column.

A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study. `columns` maps a
setting of the user's plan, such as "subject", to the log's column for it, for the columns that the log has.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.plan.files import Transactions
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.layouts import ATTACK_COLUMNS
from evenmatch.read.formats.table import InputTable
from evenmatch.read.trials.labels import KindLabels
from evenmatch.read.trials.levels import named_levels
from evenmatch.read.trials.model import ATTACK
from evenmatch.read.views import TableView


class Claims(NamedTuple):
    """The people and the kind of each row of a log."""

    subject: Ints
    """A subject number, or -1 for someone unknown, where the plan excludes those."""
    reference: Ints
    kind: Ints
    """`MATED`, `NON_MATED` or `ATTACK`."""
    names_reference: Bools
    """Whether the row itself says who was claimed."""


def find_attack_labels(spec: Transactions, table: InputTable, used: Sequence[str]) -> KindLabels:
    """Return the columns that mark attacks: the one that the plan names, or else any that is plainly named.

    Unlike in a table of scores, the word "spoof" in another column marks none. In a log, it is more likely to be the
    verdict of a liveness check on a genuine person. `used` names the columns that hold something else.
    """
    if spec.attack_type is not None:
        return KindLabels(
            attack_type_columns=(table.column(spec.attack_type, "attack_type"),) if spec.attack_type else ()
        )
    plainly_named = [table.find_in_all(name) for name in ATTACK_COLUMNS]
    if not any(plainly_named):
        return KindLabels()
    other_columns = [column for column in table.columns if column not in plainly_named]
    return KindLabels(attack_type_columns=KindLabels.find(table, None, [*used, *other_columns]).attack_type_columns)


def read_claims(
    batch: Batch, columns: Mapping[str, str], labels: KindLabels, numbers_of: Callable[[Batch, str], Ints]
) -> Claims:
    """Return the people and the kind of each row. `numbers_of` gives the subject numbers in a column of a batch."""

    def numbers_in(key: str, wanted: Bools) -> Ints:
        """Return the subject numbers in the wanted rows of the column with this plan key."""
        rows = batch if wanted.all() else batch.take(np.flatnonzero(wanted))
        return rows.per_value(columns[key], lambda cells: numbers_of(cells, columns[key]).astype(np.int32))

    is_attack = _is_attack(batch, labels)
    names_reference = _is_filled(batch, columns.get("reference_subject"))
    names_subject = ~(is_attack & names_reference)
    subject = np.zeros(len(batch), np.int32)
    if names_subject.any():
        subject[names_subject] = numbers_in("subject", names_subject)
    reference = subject.copy()
    if names_reference.any():
        reference[names_reference] = numbers_in("reference_subject", names_reference)
    subject[is_attack] = reference[is_attack]
    kind = (subject == reference).astype(np.uint8)  # NON_MATED is 0 and MATED is 1.
    kind[is_attack] = ATTACK
    return Claims(subject, reference, kind, names_reference)


def _is_attack(batch: Batch, labels: KindLabels) -> Bools:
    """Return which rows are attacks."""
    kinds = labels.kinds(batch)
    return np.zeros(len(batch), np.bool_) if kinds is None else np.asarray(kinds == ATTACK)


def _is_filled(batch: Batch, column: str | None) -> Bools:
    """Return which rows have a value in a column. If there is no column, none has."""
    if column is None:
        return np.zeros(len(batch), np.bool_)
    return named_levels(batch, column).codes >= 0


class PeopleOfLog(TableView):
    """A log with a column of references, as a list of everyone whom it names in its column of subjects.

    An attack's subject is the person attacked. Each reference also has a row, in which all other cells are blank.
    """

    def __init__(self, table: InputTable, subject_column: str, reference_column: str, labels: KindLabels) -> None:
        super().__init__(table)
        self._subject_column = subject_column
        self._reference_column = reference_column
        self._labels = labels

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield the rows of one part, and after each batch of them the rows of its references."""
        subject = self._subject_column
        columns = list(dict.fromkeys([*text, subject, self._reference_column, *self._labels.columns]))
        for batch in self.table.read(part, columns, numbers):
            references = batch.text(self._reference_column).alias(subject)
            is_attacked = references.is_not_null() & pl.Series(_is_attack(batch, self._labels))
            yield batch.with_columns(references.zip_with(is_attacked, batch.text(subject)))

            rows = (references.is_not_null() & references.is_first_distinct()).arg_true().to_numpy()
            if len(rows):
                claimed = batch.take(rows)
                blanks = claimed.frame.clear(len(rows))
                yield claimed.with_columns(*blanks.with_columns(references.gather(rows)))
