"""From the rows of a batch to subject numbers, with a helpful error for an id that the population lacks.

- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A `Batch` is some rows of an input table. Its `error` method makes an error that names a row's file and line.
- A `SubjectIdReader` gets each row's subject id from one `column`. The cell is the id itself, or it is a sample id. The
  subject id is then taken out of it by a regular expression (`pattern`), or looked up in a list of samples and their
  people (`owners`).
- An `IdIndex` gives the position of each id in a list of known ids, or -1.
- To *tidy* a cell is to turn it into text without surrounding spaces and, if the user's plan sets `numeric_ids`, to
  write 00123 as 123.
"""

from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex, RememberedIds, normalise_numbers
from evenmatch.read.people.naming import SubjectIdReader
from evenmatch.read.people.population import Population

_WHOLE_NUMBER = r"^[0-9]+([.,]0+)?$"


class SubjectFinder:
    """Finds the subject number of each row of a table. Probes and references need a finder each."""

    def __init__(
        self,
        id_reader: SubjectIdReader,
        inputs: Inputs,
        population: Population,
        unknown: Literal["error", "exclude"] = "error",
        subject_column_key: str | None = None,
    ) -> None:
        """Prepare to look people up. `unknown` says what to do about an id that the population lacks.

        `subject_column_key` is the setting, such as `probe_subject`, that an error suggests if a column of sample ids
        turns out to hold subject ids.
        """
        self._id_reader = id_reader
        self._subject_column_key = subject_column_key
        self._index = inputs.once(("subjects", id(population.ids)), lambda: IdIndex(population.ids))
        self._exclude_unknown = unknown == "exclude"
        self._remembered = None
        """If there is a pattern: the sample ids whose people were found already, on either side of any table."""
        if id_reader.pattern is not None and id_reader.owners is None:
            name = ("people of samples", id(population.ids), id_reader.rule)
            self._remembered = inputs.once(name, RememberedIds)
        self._subject_of_sample = None
        """If there are `owners`: the subject number of each of their samples."""
        if id_reader.owners is not None:
            # The last entry serves the position -1, of a sample that the table lacks.
            self._subject_of_sample = np.append(self._index.exact_positions(id_reader.owners.subjects), -1)

    def numbers(self, batch: Batch) -> Ints:
        """Return each row's subject number, or -1 for an unknown subject where the plan excludes those."""
        # Either `cells[codes]` is the column, or `codes` is None and `cells` is the column itself.
        codes, cells = batch.encoded(self._id_reader.column)
        of_cells = self._numbers_of_tidy_ids(cells)
        numbers = of_cells if codes is None else of_cells.take(codes)
        if of_cells.min(initial=0) < 0 and numbers.min() < 0:
            # Tidying an id or matching a pattern is slow, so it is done once for each distinct id.
            rows = np.flatnonzero(numbers < 0)
            any_known = len(rows) < len(batch)
            remaining = batch.only(self._id_reader.column).take(rows) if any_known else batch
            numbers[rows] = remaining.per_value(
                self._id_reader.column, lambda distinct: self._numbers_after_tidying(distinct, any_known)
            )
        return numbers

    def _numbers_of_tidy_ids(self, cells: pl.Series) -> Ints:
        """Return the subject number of each cell that is a known id exactly as written, and -1 for other cells.

        If a pattern must be matched first, the known ids are the sample ids that it was matched against before.
        """
        owners = self._id_reader.owners
        if owners is not None and self._subject_of_sample is not None:
            return self._subject_of_sample.take(owners.index.exact_positions(cells))
        if self._remembered is not None:
            return self._remembered.numbers(cells)
        return self._index.exact_positions(cells)

    def _numbers_after_tidying(self, batch: Batch, any_known: bool) -> Ints:
        """Return the subject numbers of a batch that has one row for each distinct cell still to be looked up.

        An unknown id is an error, or gives -1 if unknown subjects are excluded. `any_known` says whether the exact
        lookup found any other row, and affects only the advice in that error.
        """
        ids = self._id_reader.ids(batch)
        numbers = self._index.exact_positions(ids)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown):
            unknown_rows, unknown_ids = batch.take(unknown), ids.gather(unknown)
            self._refuse_other_spellings(unknown_rows, unknown_ids)
            if not self._exclude_unknown:
                all_unknown = not any_known and len(unknown) == len(numbers) and len(numbers) > 1
                raise self._unknown_id_error(unknown_rows, unknown_ids, all_unknown)
        if self._remembered is not None:
            self._remembered.add(batch.raw(self._id_reader.column), numbers)
        return numbers

    @cached_property
    def _lower_case_index(self) -> IdIndex:
        """The population's ids in lower case."""
        return IdIndex(self._index.ids.str.to_lowercase())

    @cached_property
    def _case_matters(self) -> bool:
        """Whether the subject table itself tells people apart by case alone."""
        return self._lower_case_index.ids.n_unique() < self._index.ids.n_unique()

    def _refuse_other_spellings(self, batch: Batch, ids: pl.Series) -> None:
        """Raise an error for an unknown id that differs from a known one only in its zeros (007 and 7) or its case.

        This holds even where the plan excludes unknown subjects, since such a row is more likely a listed person's than
        a stranger's. There are two exceptions. Zeros are not checked if the plan sets `numeric_ids` to true or false.
        Case is not checked if it sets `ignore_case`, or excludes unknown subjects where two known ids differ in case.
        """
        if self._id_reader.numeric_ids is None and ids.str.contains(_WHOLE_NUMBER).any():
            lookalikes = IdIndex(normalise_numbers(self._index.ids)).exact_positions(normalise_numbers(ids))
            row = first_true(pl.Series(lookalikes >= 0))
            if row is not None:
                raise batch.error(
                    row,
                    f"subject {quote_cell(ids[row])} is not in the subject table, which has "
                    f"{quote_cell(self._index.ids[int(lookalikes[row])])}. If they are one person, set "
                    "subjects.numeric_ids = true; if not, set it to false.",
                )
        lookalikes = self._lower_case_index.exact_positions(ids.str.to_lowercase())
        row = first_true(pl.Series(lookalikes >= 0))
        is_settled = self._id_reader.ignore_case is not None or (self._exclude_unknown and self._case_matters)
        if row is not None and not is_settled:
            raise batch.error(
                row,
                f"subject {quote_cell(ids[row])} is not in the subject table, which has "
                f"{quote_cell(self._index.ids[int(lookalikes[row])])}. If they are one person, set "
                "subjects.ignore_case = true; if not, set it to false.",
            )

    def _unknown_id_error(self, batch: Batch, ids: pl.Series, all_unknown: bool) -> InputError:
        """Return the error for the first row of a batch in which every row's subject or sample is unknown.

        `ids` are the rows' subject ids, with null for an unknown sample. `all_unknown` says that several ids were
        looked up and none was found.
        """
        key = self._id_reader.key
        column = self._id_reader.column
        owners = self._id_reader.owners
        if all_unknown:
            # Leaving the rows out would leave nothing.
            remedy = f"check the ids and {key}, since none of the {len(ids):,} ids here is known"
        else:
            remedy = f'set {key}.unknown_subjects = "exclude" to leave such rows out'

        if owners is not None and ids[0] is None:
            samples = batch.text(column)
            if self._subject_column_key and (self._index.positions(samples) >= 0).all():
                return batch.error(
                    0,
                    f"{quote_cell(samples[0])} is not a sample in {owners.name}, but a subject. If column "
                    f'{column!r} holds subject ids, set {key}.{self._subject_column_key} = "{column}".',
                )
            return batch.error(
                0,
                f"sample {quote_cell(samples[0])} is not in {owners.name}, whose ids look like "
                f"{quote_cell(owners.index.ids[0])}. Add it there, or {remedy}.",
            )
        example = f", whose ids look like {quote_cell(self._index.ids[0])}" if len(self._index) else ""
        return batch.error(
            0,
            f"subject {quote_cell(ids[0])} in column {column!r} is not in the subject table{example}. Add it, or "
            f"{remedy}.",
        )
