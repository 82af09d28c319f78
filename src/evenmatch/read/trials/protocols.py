"""A table of trials as the plan describes it: with its key, and with what its sample ids say."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from evenmatch.plan.files import ScoreFile, TableFile
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text, first
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import pattern_groups
from evenmatch.read.trials.key import Keyed
from evenmatch.read.trials.views import AnyTable, View


def open_trials(inputs: Inputs, spec: TableFile, key: str) -> AnyTable:
    return inputs.once(("trials", key), lambda: _open(inputs, spec, key))


def _open(inputs: Inputs, spec: TableFile, key: str) -> AnyTable:
    table = inputs.table(spec, key)
    trials = LfwPairs(table) if table.layout is LAYOUTS["lfw"] else table
    if isinstance(spec, ScoreFile) and spec.key is not None:
        return Keyed(trials, _open(inputs, spec.key, f"{key}.key"), spec.key.on)
    return trials


def sample_column(table: AnyTable, name: str) -> str | None:
    """The column of sample ids, under any name that the layout's tool has had for it."""
    names = (name, *(table.layout.also.get(name, ()) if table.layout else ()))
    return next(filter(None, map(table.find_in_all, names)), None)


class LfwPairs(View):
    """`name n1 n2` is a mated pair and `name1 n1 name2 n2` a non-mated one. A score may follow."""

    def __init__(self, table: Table) -> None:
        self._cells = table.columns[:5]
        top = table.head(self._cells)
        scored = bool(self._pairs(top)["score"].count())
        names = ["reference_subject", "reference", "probe_subject", "probe", *["score"] * scored]
        super().__init__(table, names)
        self.columns = (*self.added, *table.columns[5:])

    def _pairs(self, batch: Batch) -> pl.DataFrame:
        cells = pl.DataFrame({name: batch.text(column) for name, column in zip("abcde", self._cells, strict=True)})
        # pandas writes the whole numbers of a ragged table as 1.0.
        cells = cells.with_columns(pl.col("b", "c", "d").str.replace(r"^(\d+)\.0$", "$1"))
        # A name may be a number too, and then the fourth cell is an image's number and not a score.
        numbered = [pl.col(name).str.contains(r"^\d+$").fill_null(False) for name in "acd"]
        mated = numbered[1] & pl.col("e").is_null() & ~(numbered[0] & numbered[2])
        return cells.select(
            reference_subject="a",
            reference="b",
            probe_subject=pl.when(mated).then("a").otherwise("c"),
            probe=pl.when(mated).then("c").otherwise("d"),
            score=pl.when(mated).then("d").otherwise("e"),
            counts=numbered[0] & pl.col("c").is_null(),
        )

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        for batch in self.table.read(part, [*self._cells, *self._own(text)], self._own(numbers)):
            pairs = self._pairs(batch)
            # The list opens with a line that counts its folds and pairs.
            rows = (~pairs["counts"]).arg_true().to_numpy()
            kept, pairs = batch.take(rows), pairs[rows]
            numbered = pl.all_horizontal(pl.col("reference", "probe").str.contains(r"^\d+$").fill_null(False))
            if (row := first(pairs.select(~numbered).to_series())) is not None:
                raise kept.error(
                    row,
                    "an LFW pair is a name and two image numbers, or a name and a number twice. Mend the row, or "
                    f"check {self.key}.layout.",
                )
            pairs = pairs.with_columns(
                (pl.col(f"{side}_subject") + "_" + pl.col(side).str.zfill(4)).alias(side)
                for side in ("reference", "probe")
            )
            yield kept.with_columns(*(pairs[name] for name in self.added))


class PatternColumns(View):
    """The named groups of a `subject_pattern`, as columns such as `probe_region`."""

    def __init__(self, table: AnyTable, pattern: str, samples: Mapping[str, str]) -> None:
        """`samples` has the columns of sample ids, by the prefix that their groups get."""
        groups = [name for name in pattern_groups(pattern, table.key) if name != "subject" and not name.isdigit()]
        self._pattern = pattern
        self._sources = {prefix + name: (column, name) for prefix, column in samples.items() for name in groups}
        super().__init__(table, list(self._sources))

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        wanted = [name for name in self.added if name in (*text, *numbers)]
        samples = [self._sources[name][0] for name in wanted]
        for batch in self.table.read(part, list(dict.fromkeys([*self._own(text), *samples])), self._own(numbers)):
            yield batch.with_columns(*(self._group(batch, name) for name in wanted))

    def _group(self, batch: Batch, name: str) -> pl.Series:
        sample, group = self._sources[name]
        positions, ids = batch.distinct(sample)
        return as_text(ids).str.extract_groups(self._pattern).struct.field(group).gather(positions).alias(name)


def with_pattern_columns(table: AnyTable, pattern: str | None, samples: Mapping[str, str]) -> AnyTable:
    view = None if pattern is None else PatternColumns(table, pattern, samples)
    return view if view is not None and view.added else table
