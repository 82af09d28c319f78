"""Rows of trials, candidates or a log, in a form in which two listings of one thing are equal.

A frame of *listings* has a row for each row of the input, in the input's order, and these columns:

- `table`, the table's key in its system's section of the plan, and `file`, the name of the row's file.
- `part` and `row`, which say where it stands. A *part* is a piece of a table that one worker reads by itself.
- `kind`, as in `Trials`, and `probe`, the subject number of the probe.
- `trial`, a hash of the two people, their samples and the conditions of capture. It is the same in either order, and
  `order` tells the two orders apart: it is 1 or -1, or 0 where both sides look the same.
- `probe_sample`, a hash of the probe's sample id if both sides name their samples, and otherwise null.
- `time`, a hash of the date and time, and `visit`, one of the transaction and attempt. Both are 0 where there is none.
- `to_second`, which says whether the time shows seconds other than 00.
- `score`, which is NaN if there is none, and `result`, a hash of the score and of whatever else tells how it ended.
- `measured`, which is the score or, in a row of a log that has none, the duration.

Files may write one thing in different ways, which shows only when they are seen together. `listings_of` therefore
gives *drafts*, which still hold their conditions and times as text, and `comparable` makes listings of them. Where a
few rows come from each of many batches, `listed_cells` only copies them, and `drafts_of` does the rest for all at once.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text
from evenmatch.read.trials.condition_locations import DATE
from evenmatch.read.trials.conditions import ConditionReader
from evenmatch.read.trials.model import PERIOD
from evenmatch.read.trials.repeats.times import plain_times, times_in_one_form
from evenmatch.read.trials.samples import NO_SAMPLE, hashes_of_ids, sample_keys
from evenmatch.read.views import AnyTable, TableView
from evenmatch.vocabulary import capture_time_names

EVENT = ("kind", "trial", "time", "visit")
"""The columns in which two listings of one event agree, whatever their results."""
ROWS_TO_CHECK = 50_000
"""About how many rows of each kind are looked at in a large table."""

_SECONDS = r"\d:\d\d:(0[1-9]|[1-5]\d)|^\d{10}"
"""A clock time with seconds other than 00, or a count of the seconds since 1970."""
_FILE_ENDING = r"\.[A-Za-z][A-Za-z\d]{2,3}$"
_FEWEST_RESULTS = 10
"""So many different results do not agree between two files by chance."""


@dataclass(frozen=True)
class ListedColumns:
    """The columns of a table, besides its people and scores, that tell its rows apart."""

    samples: Sequence[str | None] = (None, None)
    """The probe's and the reference's sample ids."""
    conditions: Sequence[str] = ()
    times: Sequence[str] = ()
    visits: Sequence[str] = ()
    results: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """All the columns to read."""
        columns = [*self.samples, *self.conditions, *self.times, *self.visits, *self.results]
        return list(dict.fromkeys(column for column in columns if column))


def conditions_and_times(table: AnyTable, reader: ConditionReader) -> tuple[list[str], list[str]]:
    """Return a table's columns of conditions other than dates, and its columns of dates and times.

    A time that the plan does not use is left out if its first rows are all alike, as the time of an export is.
    """
    conditions: list[str] = []
    times: list[str] = []
    for condition in reader.located:
        if condition.location.table == "rows":
            columns = times if condition.name in (DATE, PERIOD) else conditions
            columns += condition.location.columns.values()
    for name in capture_time_names(table.columns):
        with suppress(InputError):  # Nothing asked for this column, so a fault in it is no error.
            column = table.find_in_all(name)
            if column and column not in (*times, *conditions) and table.head([column]).text(column).n_unique() > 1:
                times.append(column)
    return conditions, list(dict.fromkeys(times))


def files_of_parts(table: AnyTable) -> list[str]:
    """Return the name of the file that each of a table's parts lies in, or the table's name if that is not known."""
    stored = table
    while isinstance(stored, TableView):
        stored = stored.table
    name_of_part: dict[object, str] = {part: stored.paths[part[0]] for part in stored.parts}
    return [name_of_part.get(part, table.name) for part in table.parts]


def draw_lots(count: int) -> Floats:
    """Return a lot from 0 to 1 for each of so many people or searches. The rows of those with low lots are checked.

    The lots are the same in every run.
    """
    return np.random.default_rng(0).random(count)


def listings_of(
    batch: Batch, columns: ListedColumns, probe: Ints, reference: Ints, kind: Ints, score: Floats
) -> pl.DataFrame:
    """Return the drafts of a batch's listings, without the columns that say where they stand."""
    return drafts_of(listed_cells(batch, np.arange(len(batch)), columns, probe, reference, kind, score))


def listed_cells(
    batch: Batch, rows: Ints, columns: ListedColumns, probe: Ints, reference: Ints, kind: Ints, score: Floats
) -> pl.DataFrame:
    """Return all that `drafts_of` needs of some rows of a batch. Their text is in columns such as `sample 0`."""
    numbers = {"probe": probe, "reference": reference, "kind": kind, "score": score}
    cells = {name: pl.Series(values[rows]) for name, values in numbers.items()}
    columns_by_role = {
        "sample": columns.samples,
        "result": columns.results,
        "condition": columns.conditions,
        "time": columns.times,
        "visit": columns.visits,
    }
    for role, of_role in columns_by_role.items():
        for number, column in enumerate(of_role):
            if column:
                cells[f"{role} {number}"] = batch.untidied_text(column, rows)
    return pl.DataFrame(cells)


def drafts_of(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the drafts of the rows in some `listed_cells`, with any columns that say where they stand.

    In a draft, `trial` covers only the people and their samples, whose file endings it leaves out.
    """

    def texts(role: str) -> list[pl.Series]:
        return [as_text(cells[name]) for name in cells.columns if name.startswith(f"{role} ")]

    samples = {ids.name: ids for ids in texts("sample")}
    sides, whole_sides, sample_hashes = [], [], []
    for number, side in enumerate(("probe", "reference")):
        people, ids = cells[side].to_numpy(), samples.get(f"sample {number}")
        whole = without_ending = np.full(len(cells), NO_SAMPLE)
        if ids is not None:
            whole, without_ending = hashes_of_ids(ids), hashes_of_ids(ids.str.replace(_FILE_ENDING, ""))
            sample_hashes.append(whole)
        # Setting the last bit keeps the person in the key, even where the sample's id is blank.
        sides.append(sample_keys(people, without_ending | 1))
        whole_sides.append(sample_keys(people, whole | 1))
    probe, kind, score = (cells[name].to_numpy() for name in ("probe", "kind", "score"))
    drafts = plain_listings(probe, kind, _in_either_order(sides), score, texts("result"))

    if len(sample_hashes) == len(sides):
        drafts = drafts.with_columns(probe_sample=pl.Series(sample_hashes[0]))
    first, second = np.where(sides[0] == sides[1], whole_sides, sides)
    return drafts.with_columns(
        *texts("condition"),
        *texts("time"),
        *[cells[name] for name in ("table", "file", "part", "row") if name in cells.columns],
        with_endings=_hash(_in_either_order(whole_sides), len(cells)),
        order=pl.Series((first < second).astype(np.int8) - (first > second)),
        visit=_hash([visit.str.to_lowercase() for visit in texts("visit")], len(cells)),
    )


def comparable(drafts: pl.DataFrame) -> pl.DataFrame:
    """Return the listings of one table, given their drafts. Listings that are no drafts are returned as they are."""
    if "with_endings" not in drafts.columns:
        return drafts
    has_several_files = drafts["file"].n_unique() > 1
    # File endings count if they tell some file's own rows apart.
    endings_count = count_distinct(drafts, ["file", "trial"]) < count_distinct(drafts, ["file", "with_endings"])
    if endings_count:
        drafts = drafts.with_columns(trial="with_endings")

    times = []
    for written in drafts.select(cs.starts_with("time ")):
        if has_several_files:
            times.append(times_in_one_form(drafts.select("file", "trial", "result", time=written)))
        else:
            times.append(plain_times(written))
    to_second = drafts["to_second"]
    for time in times:
        to_second |= time.str.contains(_SECONDS).fill_null(False)
    listings = drafts.with_columns(time=_hash(times, len(drafts)), to_second=to_second)

    conditions = []
    for written in drafts.select(cs.starts_with("condition ")):
        levels = written.str.to_lowercase().str.replace_all(r"[\s_]+", "")
        conditions.append(_levels_across_files(listings.with_columns(level=levels)) if has_several_files else levels)
    listings = listings.with_columns(trial=_hash([listings["trial"], *conditions], len(listings)))
    return listings.drop("with_endings", cs.starts_with("time ", "condition "))


def count_distinct(listings: pl.DataFrame, columns: Sequence[str]) -> int:
    """Return how many different rows some columns have. Hashing them first is several times quicker."""
    return len(distinct(listings[list(columns)].hash_rows().to_numpy()))


def in_an_earlier_file(columns: Sequence[str]) -> pl.Expr:
    """Return which rows agree in these columns with a row of an earlier file."""
    return pl.col("file") != pl.first("file").over(columns)


def _levels_across_files(listings: pl.DataFrame) -> pl.Series:
    """Return the column `level` of a condition, changed where it only seems to tell the rows of two files apart.

    A file that lacks the condition takes the levels that other files have for the same events. Levels are taken to be
    renamed if the events that two files share to the second nearly all have the same results.
    """
    level, alike = pl.col("level"), [*EVENT, "result"]
    is_lacking = level.is_null().all().over("file")
    if listings.select(is_lacking.any()).item():
        known = pl.coalesce(level.drop_nulls().first().over(columns) for columns in (alike, EVENT, ["trial"]))
        listings = listings.with_columns(level=pl.when(is_lacking).then(known).otherwise(level))
    if not listings["to_second"].any():
        return listings["level"]
    is_renamed = (pl.col("time") != 0) & in_an_earlier_file(EVENT) & ~in_an_earlier_file([*EVENT, "level"])
    marked = listings.with_columns(is_renamed=is_renamed)
    if not marked["is_renamed"].any():
        return listings["level"]
    agreeing = marked.filter("is_renamed", in_an_earlier_file(alike))
    if agreeing["result"].n_unique() < _FEWEST_RESULTS or len(agreeing) < 0.9 * int(marked["is_renamed"].sum()):
        return listings["level"]
    return marked.select(pl.when("is_renamed").then(level.first().over(alike)).otherwise(level)).to_series()


def _in_either_order(sides: Sequence[Ints]) -> list[pl.Series]:
    """Return the keys of the two sides of some trials, with the lower of each first."""
    return [pl.Series(np.minimum(sides[0], sides[1])), pl.Series(np.maximum(sides[0], sides[1]))]


def plain_listings(
    probe: Ints, kind: Ints | Bools, trial: Sequence[pl.Series], score: Floats, results: Sequence[pl.Series] = ()
) -> pl.DataFrame:
    """Return listings that have no times, visits or samples. The columns in `trial` and `results` are hashed."""
    rows = len(probe)
    # Scores are compared in single precision, in case one of two files stores them so. Adding 0 makes -0.0 into 0.0.
    with np.errstate(over="ignore"):
        rounded = pl.Series(score.astype(np.float32) + np.float32(0), nan_to_null=True)
    return pl.DataFrame(
        {
            "kind": kind.astype(np.uint8),
            "probe": probe.astype(np.int32),
            "trial": _hash(trial, rows),
            "order": np.zeros(rows, np.int8),
            "probe_sample": pl.Series(dtype=pl.Int64).clear(rows),
            "time": _hash([], rows),
            "visit": _hash([], rows),
            "to_second": np.zeros(rows, np.bool_),
            "score": score,
            "measured": score,
            "result": _hash([rounded, *results], rows),
        }
    )


def placed(listings: pl.DataFrame, table: str, file: str | pl.Series, part: int, rows: Ints) -> pl.DataFrame:
    """Return some listings with the columns that say where they stand."""
    # These columns are made without expressions, which take long for the few rows that each batch gives.
    files = file if isinstance(file, pl.Series) else pl.Series([file]).new_from_index(0, len(rows))
    places = {
        "table": pl.Series([table]).new_from_index(0, len(rows)),
        "file": files,
        "part": np.full(len(rows), part, np.int32),
        "row": rows.astype(np.int64),
    }
    return listings.hstack(pl.DataFrame(places))


def _hash(columns: Sequence[pl.Series], rows: int) -> pl.Series:
    """Return a hash of each row of some columns. It is 0 where all are blank, or if there are none."""
    if not columns:
        return pl.Series(np.zeros(rows, np.uint64))
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    if not all(column.has_nulls() for column in columns):
        return frame.hash_rows()
    return frame.hash_rows().set(frame.select(pl.all_horizontal(pl.all().is_null())).to_series(), 0)
