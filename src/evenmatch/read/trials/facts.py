"""Facts about people: which samples each gave, and under which conditions each was captured.

*Facts* are the distinct rows of a frame with the columns `subject` (a person's number), `fact` and `value`:

- (7, "probe_sample", "a.png") says that person 7 gave the probe a.png. "reference_sample" is used likewise.
- (7, "device", "kiosk") says that person 7 was captured with the *condition* "device" at the *level* "kiosk". Such
  facts are made only for inputs that are held in memory whole: searches, vectors and transaction logs.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text
from evenmatch.read.people.columns import Side
from evenmatch.read.trials.condition_locations import CONDITIONS
from evenmatch.read.trials.model import PERIOD, Levels, bands_of

_TextColumn = TypeVar("_TextColumn", pl.Series, pl.Expr)

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""An odd constant, which spreads small subject numbers over all 64 bits."""


def copied_text(text: _TextColumn) -> _TextColumn:
    """Return a copy of some text. Polars otherwise keeps alive the whole batch that a few strings came from."""
    return text + ""


def with_text_copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Return a frame with `copied_text` in place of each column of text."""
    return frame.with_columns(copied_text(pl.col(pl.String)))


def sample_facts(subjects: Ints, sample_ids: pl.Series, side: Side) -> pl.DataFrame:
    """Return the facts that say which probes, or which references, each person gave.

    `subjects` has the person of each of `sample_ids`. A null id gives no fact.
    """
    wide = sample_ids.to_frame(f"{side}_sample").with_columns(subject=pl.Series(subjects, dtype=pl.Int64))
    return wide.unpivot(index="subject", variable_name="fact").drop_nulls().unique()


def sample_facts_of_trials(batch: Batch, column: str, subjects: Ints, side: Side) -> pl.DataFrame:
    """Return what `sample_facts` does, but quickly for a batch of trials, in which each sample id recurs many times.

    `column` holds the sample ids of that side, and `subjects` has that side's person in each row.
    """
    # `codes` is None unless the file numbered the distinct ids itself, as Parquet does. Without such numbers, a hash
    # tells cells apart far more quickly than their text does.
    codes, cells = batch.encoded(column)
    keys = cells.hash().to_numpy() if codes is None else codes.astype(np.uint64)
    rows = pl.Series(keys ^ (subjects.astype(np.uint64) * _HASH_MULTIPLIER)).arg_unique().to_numpy()
    sample_ids = as_text(batch.untidied_text(column, rows))
    facts = pl.DataFrame({"subject": subjects[rows].astype(np.int64)})
    return facts.with_columns(fact=pl.lit(f"{side}_sample"), value=copied_text(sample_ids)).drop_nulls()


def distinct_facts(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the different rows of some frames of facts. Their hashes tell them apart far sooner than their text."""
    facts = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    return facts[facts.hash_rows().arg_unique()]


def condition_facts(
    subjects: Ints, conditions: Mapping[str, Levels], subject_conditions: frozenset[str]
) -> pl.DataFrame:
    """Return the facts that say at which levels each person was captured, given each row's person and levels.

    Two derived conditions are left out: the monitoring period, and the decile bands of a continuous condition. So are
    the standard `CONDITIONS`, such as site, if they are among `subject_conditions`. Those come from the subject table,
    where the analysis of balance between groups reads them directly.
    """
    left_out = {PERIOD, *subject_conditions.intersection(CONDITIONS), *map(bands_of, conditions)}
    frames = [pl.DataFrame(schema={"subject": pl.Int64, "fact": pl.String, "value": pl.String})]
    for name, levels in conditions.items():
        if name in left_out:
            continue
        # Sorting takes far less memory than hashing, in a log of millions of rows.
        has_level = levels.codes >= 0
        width = max(len(levels.labels), 1)
        keys = np.sort(subjects[has_level].astype(np.int64) * width + levels.codes[has_level])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pairs = pl.DataFrame({"subject": keys // width, "code": keys % width})
        labels = pl.Series(levels.labels, dtype=pl.String).gather(pairs["code"])
        frames.append(pairs.select(pl.col("subject").cast(pl.Int64), fact=pl.lit(name), value=labels))
    return pl.concat(frames)
