"""The conditions of trials, searches and transactions: each row's level of each.

A *condition* is a circumstance of capture, such as the device or an image's quality. Its *levels* are its values or, if
it is continuous, its bins. A `Levels` object holds the names of the levels (`labels`) and each row's position among
them (`codes`), with -1 for no level.

- `condition_locations` finds a condition's column, and `condition_columns` reads its cells.
- The device, the date and some others are read wherever a column has their name. The rest must be *declared* in the
  plan, the user's settings.
- A *side* is the probe or the reference of a comparison. The *deciding sides* of a condition are those whose cells give
  a trial its level: the probe, the reference, or both.
- A continuous condition is cut twice: into the bins that the plan asks for, and at its deciles into *bands*, which
  serve adjusted rates.
- If the plan has a [monitor] section, rates are followed over *periods* such as months, and the first few periods are
  the *baseline*. The period of a row's date is then one more condition, `PERIOD`.
- If the plan has a [discard] section, the condition that it names is also read as plain numbers: the rows' *quality*.

A `ConditionReader` is used in three steps: `find` locates the columns, `fitted` learns the periods and the edges of
bins from all the rows, and `levels_of` then gives the levels of any batch of rows.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.errors import InputError
from evenmatch.plan.analysis import Condition, Monitor
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import bin_labels
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import Side
from evenmatch.read.people.groups import quantile_edges_of_counts
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.people.sample_table import read_sample_owners
from evenmatch.read.trials.condition_columns import (
    ConditionCells,
    ConditionColumn,
    Survey,
    as_continuous,
    first_batches,
)
from evenmatch.read.trials.condition_locations import (
    CONDITIONS,
    DATE,
    OCCASIONS,
    UNREAD_DATE,
    is_declared,
    locate_condition,
    wanted_conditions,
)
from evenmatch.read.trials.levels import (
    EarliestValues,
    ValueCounts,
    binned_levels,
    date_order_of,
    renumbered,
)
from evenmatch.read.trials.model import PERIOD, Levels, bands_of
from evenmatch.read.trials.sample_variables import SampleVariableReader
from evenmatch.read.trials.species import is_named_like_species
from evenmatch.read.trials.unread_columns import unread_column_notes
from evenmatch.read.views import AnyTable

_BANDS = 10
ConditionEdges = Mapping[str, Mapping[str, Sequence[float]]]
"""For each continuous condition: the edges of its bins under its own name, and those of its bands under
`bands_of(name)`."""


@dataclass(frozen=True)
class IdentifiedRows:
    """Some rows of an input, with each side's person as a subject number: a position in `Population.ids`."""

    batch: Batch
    probe: Ints
    reference: Ints


ReadAllRows = Callable[[], Iterable[IdentifiedRows]]
"""Makes a pass over an input."""


def combine_sides(sides: Sequence[Levels], lower: bool) -> Levels:
    """Return the levels of trials, given the levels of their one or two deciding sides, which share their labels.

    With `lower`, a trial has the lower of its two levels. Otherwise it has a level only if both sides have the same.
    Either way, it has no level if one side has none.
    """
    if len(sides) == 1:
        return sides[0]
    probe, reference = sides[0].codes, sides[1].codes
    codes = np.minimum(probe, reference) if lower else np.where(probe == reference, probe, np.int32(-1))
    return replace(sides[0], codes=codes)


@dataclass(frozen=True)
class ConditionReader:
    """Gives the levels of all the conditions of one input."""

    input_name: str
    """What to call the input in a message."""
    located: Sequence[ConditionColumn]
    """The conditions that the input has."""
    absent: Sequence[str]
    """The conditions that the plan declares and this input lacks. Every row gets no level of them."""
    sample_columns: Mapping[Side, str]
    """The input's columns of sample ids."""
    sample_index: IdIndex | None
    """The sample table's ids, if any condition comes from there."""
    monitor: Monitor | None
    periods: tuple[str, ...] = ()
    """Once fitted: the periods that have rows, in order."""
    edges: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    """Once fitted, for each continuous condition: the edges of its bins under its own name, and the edges of its bands
    under `bands_of(name)`."""
    quality: ConditionColumn | None = None
    """Under [discard], the column of the rows' quality, if the input has it. It gives numbers, and no levels."""
    sample_variables: Sequence[SampleVariableReader] = ()
    """The variables with `per = "sample"`, whose groups the rows carry as further conditions."""

    @classmethod
    def find(
        cls,
        plan: Plan,
        inputs: Inputs,
        population: Population,
        table: AnyTable,
        sample_columns: Mapping[Side, str],
        *,
        probe_only: bool,
    ) -> "ConditionReader":
        """Return an unfitted reader of a table's conditions, and note for the user any declared one that is absent.

        `sample_columns` and `probe_only` are as in `locate_condition`.
        """
        subject_table = population.columns
        found = _found_columns(plan, inputs, population, table, sample_columns, probe_only)
        survey = Survey(table, found.values())
        located, absent = [], []
        for name, spec in wanted_conditions(plan).items():
            if name in found:
                located.append(found[name].prepared(plan, inputs, population, survey))
            elif name == PERIOD:
                inputs.note(f"{table.key} has no column {spec.column or name!r}, so its rows have no period.")
            elif is_declared(plan, name) and name != SPECIES:
                column_name = spec.column or name
                # An input without attacks needs no species.
                if not is_named_like_species(name) and not is_named_like_species(column_name):
                    inputs.note(f"{table.key} has no column {column_name!r}, so its rows have no level of {name}.")
                absent.append(name)
                if spec.continuous:
                    absent.append(bands_of(name))
        has_dates = any(column.name == DATE for column in located)
        for note in unread_column_notes(plan, table, subject_table, CONDITIONS, has_dates):
            inputs.note(note)
        quality = None
        if plan.discard is not None:
            name = plan.discard.quality
            location = locate_condition(plan, inputs, name, table, sample_columns, subject_table.columns, probe_only)
            if location is not None:
                spec = as_continuous(plan.conditions.get(name, Condition()))
                quality = ConditionColumn(name, spec, location, declared=True, monitor=None, date_order=None)
                quality = quality.prepared(plan, inputs, population, survey)
        uses_sample_table = any(column and column.location.table == "samples" for column in (*located, quality))
        sample_index = read_sample_owners(plan, inputs).index if uses_sample_table else None
        return cls(
            input_name=table.name,
            located=located,
            absent=absent,
            sample_columns=sample_columns,
            sample_index=sample_index,
            monitor=plan.monitor,
            quality=quality,
            sample_variables=SampleVariableReader.of_table(plan, inputs, population, table, sample_columns, probe_only),
        )

    def check_quality(self, table: AnyTable) -> None:
        """Raise an `InputError` if the first rows of the input, `table`, hold a quality that is not a number."""
        if self.quality is None or self.quality.location.table != "rows":
            return  # Any other table has been read whole.
        for column in self.quality.location.columns.values():
            for batch in first_batches(table, column):
                self.quality.read(batch, column)

    def quality_of(self, rows: IdentifiedRows) -> Floats | None:
        """Return each row's quality, which is the lower of two if both sides decide, or None if the input has none."""
        if self.quality is None:
            return None
        return reduce(np.minimum, self._numbers_by_side(self.quality, rows, sample_positions={}))

    @property
    def read_columns(self) -> list[ConditionColumn]:
        """The conditions that the input has, and then its quality if it has that."""
        return [*self.located] if self.quality is None else [*self.located, self.quality]

    def without_occasions_in(self, columns: Collection[str]) -> "ConditionReader":
        """Return this reader without any undeclared date, day or session whose column has another use in the input."""
        located = []
        for column in self.located:
            is_taken = column.location.table == "rows" and column.location.first_column in columns
            if column.declared or column.name not in OCCASIONS or not is_taken:
                located.append(column)
        return replace(self, located=located)

    @property
    def columns(self) -> list[str]:
        """The input's columns to read: those of conditions, and the sample ids to look up in the sample table."""
        condition_columns: list[str] = []
        id_columns: list[str] = []
        for column in self.read_columns:
            if column.location.table == "rows":
                condition_columns += column.location.columns.values()
            elif column.location.table == "samples":
                id_columns += [self.sample_columns[side] for side in column.location.columns]
        for variable in self.sample_variables:
            condition_columns += variable.columns
        return list(dict.fromkeys([*condition_columns, *id_columns]))

    @property
    def period_column(self) -> ConditionColumn | None:
        """The column that gives the periods, if the plan has a [monitor] section and the input has dates."""
        return next((column for column in self.located if column.name == PERIOD), None)

    @property
    def uncut_columns(self) -> list[ConditionColumn]:
        """The continuous conditions that have no edges yet."""
        return [column for column in self.located if column.spec.continuous and column.name not in self.edges]

    @property
    def baseline(self) -> frozenset[str] | None:
        """Once fitted, under [monitor]: the first periods, against which later ones are compared."""
        if self.monitor and self.periods:
            baseline_period_count = self.monitor.baseline
            return frozenset(self.periods[:baseline_period_count])
        return None

    @property
    def subject_conditions(self) -> frozenset[str]:
        """The conditions that come from the subject table."""
        return frozenset(column.name for column in self.located if column.location.table == "subjects")

    @property
    def level_order(self) -> dict[str, tuple[str, ...] | None]:
        """Once fitted: each condition's levels in order, or None for one whose levels are sorted by name."""
        order: dict[str, tuple[str, ...] | None] = dict.fromkeys(self.absent)
        for column in self.located:
            if column.name in self.edges:
                order |= {name: bin_labels(edges) for name, edges in self.edges[column.name].items()}
            else:
                order[column.name] = self.periods if column.name == PERIOD else None
        if DATE in order and DATE not in self.edges:
            order[UNREAD_DATE] = None
        for variable in self.sample_variables:
            order |= variable.level_order
        return order

    def with_edges(self, edges: ConditionEdges) -> "ConditionReader":
        """Return this reader with the edges that another input of the system has set. `fitted` then keeps those."""
        return replace(self, edges=edges)

    def fitted(self, read_all: ReadAllRows) -> "ConditionReader":
        """Return this reader with its `periods` and `edges`, which depend on all the rows.

        `read_all` makes a pass over the input, as `fit_together` describes.
        """
        return fit_together([(self, read_all)])[0]

    def periods_in(self, read_all: ReadAllRows) -> set[str]:
        """Return the periods that any row falls in. An input without periods is not read."""
        periods: set[str] = set()
        if self.period_column is None:
            return periods
        for rows in read_all():
            levels = self._named_levels(self.period_column, rows, sample_positions={})[PERIOD]
            rows_per_level = np.bincount(levels.codes + 1)[1:]
            periods.update(levels.labels[code] for code in np.flatnonzero(rows_per_level))
        return periods

    def count_values(self, read_all: ReadAllRows, counts: Mapping[str, EarliestValues]) -> None:
        """Add the values of each of `uncut_columns` to its `counts`. An input without such columns is not read.

        A row gives its value, or the lower of its two if both sides decide. Under [monitor], only the baseline does or,
        for a condition that was first recorded later, the first period that has it. So a new period moves no edge.
        """
        if not self.uncut_columns:
            return
        for rows in read_all():
            stages = np.zeros(len(rows.batch), np.int32)
            if self.period_column is not None and self.monitor is not None:
                periods = self._named_levels(self.period_column, rows, sample_positions={})[PERIOD]
                # The baseline's periods are one stage. A row without a period has the code -1, and keeps it.
                codes = renumbered(periods, self.periods).codes
                stages = np.where(codes < self.monitor.baseline, np.minimum(codes, 0), codes)
            for column in self.uncut_columns:
                lowest = reduce(np.minimum, self._numbers_by_side(column, rows, sample_positions={}))
                counts[column.name].add(lowest, stages)

    def with_edges_from(self, counts: Mapping[str, EarliestValues]) -> "ConditionReader":
        """Return this reader with edges for each of `uncut_columns`, given the counts of its values."""
        edges = {column.name: self._find_edges(column, counts[column.name].counts) for column in self.uncut_columns}
        return replace(self, edges={**self.edges, **edges})

    def _find_edges(self, column: ConditionColumn, value_counts: ValueCounts) -> dict[str, Sequence[float]]:
        """Return the edges of a continuous condition's own bins and of its bands, by name."""
        values, counts = value_counts.ascending()
        if not len(values):
            no_row = "no dated row" if self.periods else "no row"
            by_sample = column.location.table == "samples"
            to_check = "that the sample ids are spelled as in the sample table" if by_sample else "it"
            raise InputError(
                f"{self.input_name}: {no_row} has a value for conditions.{column.name}. Check {to_check}, or remove "
                "the condition."
            )
        bin_edges = column.spec.bins or quantile_edges_of_counts(values, counts, column.spec.quantiles or 1)
        return {column.name: bin_edges, bands_of(column.name): quantile_edges_of_counts(values, counts, _BANDS)}

    def levels_of(self, rows: IdentifiedRows) -> dict[str, Levels]:
        """Return some rows' levels of every condition. The reader must have been fitted."""
        levels = {name: Levels(np.full(len(rows.batch), -1, np.int32), ()) for name in self.absent}
        sample_positions: dict[Side, Ints] = {}
        for column in self.located:
            if column.spec.continuous:
                numbers_by_side = self._numbers_by_side(column, rows, sample_positions)
                for name, edges in self.edges[column.name].items():
                    bins_by_side = [binned_levels(numbers, edges) for numbers in numbers_by_side]
                    levels[name] = combine_sides(bins_by_side, lower=column.spec.side == "lower")
            else:
                levels |= self._named_levels(column, rows, sample_positions)
        for variable in self.sample_variables:
            levels |= variable.levels_of(rows.batch, rows.probe, rows.reference)
        if self.periods:
            levels[PERIOD] = renumbered(levels[PERIOD], self.periods)
        return levels

    def levels_of_whole(self, batch: Batch, subjects: Ints) -> tuple[dict[str, Levels], frozenset[str] | None]:
        """Fit this reader to `batch`, an entire input with one person to a row, and return its levels.

        `subjects` numbers the person of each row. The second result is the baseline periods, or None.
        """
        rows = IdentifiedRows(batch, probe=subjects, reference=subjects)
        reader = self.fitted(lambda: [rows])
        return reader.levels_of(rows), reader.baseline

    def _numbers_by_side(
        self, column: ConditionColumn, rows: IdentifiedRows, sample_positions: dict[Side, Ints]
    ) -> list[Floats]:
        """Return the rows' values of a continuous condition, as one array for each deciding side."""
        cells_by_side = self._cells_by_side(column, rows, sample_positions)
        return [cells for cells in cells_by_side if not isinstance(cells, Mapping)]

    def _named_levels(
        self, column: ConditionColumn, rows: IdentifiedRows, sample_positions: dict[Side, Ints]
    ) -> dict[str, Levels]:
        """Return the rows' levels of a condition that has no bins, keyed by name as in `ConditionCells`.

        If both sides decide, a row has a level only where they agree.
        """
        sides = [cells for cells in self._cells_by_side(column, rows, sample_positions) if isinstance(cells, Mapping)]
        return {name: combine_sides([cells[name] for cells in sides], lower=False) for name in sides[0]}

    def _cells_by_side(
        self, column: ConditionColumn, rows: IdentifiedRows, sample_positions: dict[Side, Ints]
    ) -> Iterator[ConditionCells]:
        """Yield the rows' cells of one condition, for each deciding side.

        `sample_positions` is a cache, which this fills in: each side's positions in the sample table, so that they are
        looked up once for all the conditions of these rows. Pass {} to start a new one.
        """
        for side, column_name in column.location.columns.items():
            if column.lookup is None:
                yield column.read(rows.batch, column_name)
                continue
            if column.location.table == "samples" and self.sample_index is not None:
                if side not in sample_positions:
                    sample_positions[side] = self.sample_index.positions_in(rows.batch, self.sample_columns[side])
                positions = sample_positions[side]
            else:
                positions = rows.probe if side == "probe" else rows.reference
            if isinstance(column.lookup, Mapping):
                yield {name: levels.take(positions) for name, levels in column.lookup.items()}
            else:
                yield column.lookup[positions]


def fit_together(inputs: Sequence[tuple[ConditionReader, ReadAllRows]]) -> list[ConditionReader]:
    """Return the readers of some inputs, fitted to the rows of them all, so that they share periods and bins.

    An input is read once if it has periods, and once if it has continuous conditions.
    """
    periods: set[str] = set()
    for reader, read_all in inputs:
        periods |= reader.periods_in(read_all)
    counts: dict[str, EarliestValues] = defaultdict(EarliestValues)
    readers = []
    for reader, read_all in inputs:
        if reader.period_column is not None and not periods:
            date_column = reader.period_column.spec.column
            raise InputError(f"{reader.input_name}: no row has a date in {date_column!r}. Check monitor.date.")
        readers.append(replace(reader, periods=tuple(sorted(periods))) if reader.period_column else reader)
        readers[-1].count_values(read_all, counts)
    return [reader.with_edges_from(counts) for reader in readers]


def _found_columns(
    plan: Plan,
    inputs: Inputs,
    population: Population,
    table: AnyTable,
    sample_columns: Mapping[Side, str],
    probe_only: bool,
) -> dict[str, ConditionColumn]:
    """Return the unprepared column of each wanted condition that a table, its samples or its subjects have."""
    found = {}
    for name, spec in wanted_conditions(plan).items():
        location = locate_condition(plan, inputs, name, table, sample_columns, population.columns.columns, probe_only)
        if location is not None:
            column = ConditionColumn(name, spec, location, is_declared(plan, name), plan.monitor, date_order_of(plan))
            is_uncut_quality = plan.discard is not None and name == plan.discard.quality and not spec.continuous
            if is_uncut_quality and column.must_be_cut(plan, inputs, population, table):
                column = replace(column, spec=as_continuous(spec))
            found[name] = column
    return found
