"""A spot check for two faults that no single row shows: repeated trials, and left eyes compared with right ones.

To compare every row with every other would take too much memory. A `SpotSampler` therefore draws a few of the people,
and keeps all the trials among them, so that a repeat of a kept trial is kept too. `SpotCheck` gathers those rows from
every batch, and words the warnings.

People are numbered from 0, and the *lower* subject of a trial is the one with the smaller number. A `Batch` holds an
input's rows, and `Trials` holds the same rows as arrays of people, scores and kinds.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.corrected_table import changed_rows
from evenmatch.read.trials.model import ATTACK, Trials

_ROWS_TO_CHECK = 50_000
"""About how many mated rows are checked at most, and how many non-mated ones."""

_MIN_ROWS = 10
"""A warning needs at least this many rows that show the fault."""
_MIN_SHARE = 0.1
"""A warning needs at least this share of the checked mated, or non-mated, rows to show the fault."""
_MIN_TIMES_CHANCE = 20
"""A warning about repeats needs at least this many times the repeats that chance would give."""

_PAIR_COLUMNS = ("lower_subject", "higher_subject", "samples")


def _eye_pattern(side: str, latin: str) -> str:
    """Return a regular expression for sample ids that name one eye, as `7/left/1.png` and `S1001L03` do.

    `side` is "left" or "right", and `latin` is the clinical abbreviation for that eye, "os" or "od".
    """
    boundary = r"[/\\_. \d-]"
    return rf"(?:^|{boundary})(?i:{side[0]}|{side}(?:eye|iris)?|{latin})(?:{boundary}|$)"


_LEFT_EYE = _eye_pattern("left", "os")
_RIGHT_EYE = _eye_pattern("right", "od")


@dataclass(frozen=True)
class SpotSampler:
    """Picks the rows of each batch that are to be checked."""

    non_mated_people: Bools
    """For each person, whether they were drawn. A non-mated trial is checked if both of its people were."""
    mated_people: Bools
    """For each person, whether their mated trials are checked. These people are among `non_mated_people`."""
    sample_columns: Sequence[str]
    """The columns of the probe's and the reference's sample ids. Empty unless there are both."""
    look_for_eyes: bool
    """Whether to search the sample ids of mated trials for the words left and right."""

    @classmethod
    def draw(cls, people: int, rows: int, sample_columns: Mapping[Side, str], look_for_eyes: bool) -> "SpotSampler":
        """Draw the people to check, for a table of so many people and rows. The draw is the same in every run."""
        lots = np.random.default_rng(0).random(people)
        share = _ROWS_TO_CHECK / max(rows, 1)
        columns = list(sample_columns.values()) if len(sample_columns) == len(SIDES) else []
        # A non-mated trial needs both of its people to be drawn, so their chance is the root of the share.
        return cls(
            non_mated_people=lots < np.sqrt(share),
            mated_people=lots < share,
            sample_columns=columns,
            look_for_eyes=look_for_eyes,
        )

    def rows_to_check(self, batch: Batch, trials: Trials) -> pl.DataFrame:
        """Return the scored trials among the drawn people, in a form that does not depend on which side is which.

        `order` is 1 if the probe is the lower subject, -1 if it is the higher, and 0 for a mated trial. `samples` is a
        hash of the two samples, and `left_with_right` says whether their names are of different eyes.
        """
        rows = np.flatnonzero(self.non_mated_people.take(trials.probe))
        probe, reference = trials.probe[rows], trials.reference[rows]
        rows = rows[np.where(probe == reference, self.mated_people[probe], self.non_mated_people[reference])]
        rows = rows[(trials.kind[rows] != ATTACK) & np.isfinite(trials.score[rows])]
        rows = rows[~changed_rows(batch)[rows]]  # The trials of two ids that a correction merged are no repeats.
        probe, reference = trials.probe[rows], trials.reference[rows]

        sample_hashes: Ints = np.zeros(len(rows), np.uint64)
        left_with_right = np.zeros(len(rows), np.bool_)
        if self.sample_columns:
            chosen = batch.take(rows)
            probe_column, reference_column = self.sample_columns
            probe_ids = chosen.raw(probe_column).cast(pl.String)
            reference_ids = chosen.raw(reference_column).cast(pl.String)
            # A sum is the same in either order.
            sample_hashes = _sample_hashes(probe_ids, probe) + _sample_hashes(reference_ids, reference)
            if self.look_for_eyes:
                mated = probe == reference
                opposite = _eye_sign(probe_ids.filter(mated)) * _eye_sign(reference_ids.filter(mated)) < 0
                left_with_right[mated] = opposite.fill_null(False).to_numpy()
        return pl.DataFrame(
            {
                "lower_subject": np.minimum(probe, reference),
                "higher_subject": np.maximum(probe, reference),
                "order": np.sign(reference - probe),
                "samples": sample_hashes,
                "score": trials.score[rows],
                "left_with_right": left_with_right,
            }
        )


def _sample_hashes(sample_ids: pl.Series, people: Ints) -> Ints:
    """Return a hash of each sample's id together with its person, since two people's samples may have one id."""
    return pl.DataFrame({"id": sample_ids, "person": people}).hash_rows().to_numpy()


def _eye_sign(sample_ids: pl.Series) -> pl.Series:
    """Return 1 for an id that names a right eye, -1 for a left one, and 0 for neither or both."""
    return sample_ids.str.contains(_RIGHT_EYE).cast(pl.Int8) - sample_ids.str.contains(_LEFT_EYE).cast(pl.Int8)


class SpotCheck:
    """Gathers the rows that a `SpotSampler` picked from each batch, and warns of the faults that they show."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []

    def add(self, batch: Trials) -> None:
        """Take in the rows to check of one batch."""
        if batch.spot_check is not None:
            self._frames.append(batch.spot_check)

    def merge(self, other: Self) -> None:
        """Take in what another thread or worker gathered."""
        self._frames += other._frames

    def _rows(self, mated: bool) -> pl.DataFrame:
        """Return all the mated, or all the non-mated, rows that were gathered."""
        return pl.concat(self._frames).filter((pl.col("order") == 0) == mated)

    def repeat_warnings(self) -> Iterator[str]:
        """Yield a warning for the mated trials, and one for the non-mated, if many are listed more than once."""
        if not self._frames:
            return
        for mated in (True, False):
            warning = _repeat_warning(self._rows(mated), mated)
            if warning is not None:
                yield warning

    def instance_warnings(self) -> Iterator[str]:
        """Yield a warning if many mated trials compare a sample named "left" with one named "right"."""
        if not self._frames:
            return
        left_with_right = self._rows(mated=True)["left_with_right"]
        count, total = left_with_right.sum(), len(left_with_right)
        if count >= max(_MIN_ROWS, _MIN_SHARE * total):
            yield (
                f"In about {count / total:.0%} of the mated trials, one sample's name says left and the "
                "other's says right. If those are different eyes or fingers, FNMR is too high: mark that part of the "
                'names as (?P<instance>...) in subject_pattern. If they are not, set probe_instance = "".'
            )


def _repeat_warning(rows: pl.DataFrame, mated: bool) -> str | None:
    """Return a warning if more of these rows share their people, samples and score than chance explains, or None.

    `rows` come from `rows_to_check`, and are all mated or all non-mated. Non-mated rows also get the warning, whatever
    chance explains, if every trial is listed equally often in both orders.
    """
    # `balance` is 0 for a trial that is listed equally often in both orders.
    trials = rows.group_by(*_PAIR_COLUMNS, "score").agg(rows=pl.len().cast(pl.Int64), balance=pl.sum("order"))
    if len(trials) < _MIN_ROWS:
        return None
    repeats = trials.filter(pl.col("rows") > 1)
    repeated_rows = repeats["rows"].sum()
    all_mirrored = not mated and (trials["balance"] == 0).all()
    needed = max(_MIN_ROWS, _MIN_SHARE * len(rows), _MIN_TIMES_CHANCE * _repeats_by_chance(trials))
    if repeated_rows < needed and not all_mirrored:
        return None

    in_both_orders = 0 if mated else repeats.filter(pl.col("balance").abs() < pl.col("rows"))["rows"].sum()
    share = "All" if repeated_rows == len(rows) else f"About {repeated_rows / len(rows):.0%}"
    kind = "mated" if mated else "non-mated"
    how = "twice, in both orders," if in_both_orders > repeated_rows / 2 else "more than once,"
    return (
        f"{share} of the {kind} trials that were checked are listed {how} with the "
        "same people and the same score. Each row was counted. If such rows repeat one comparison, the "
        "counts are too large and the intervals may be too narrow: list it once."
    )


def _repeats_by_chance(trials: pl.DataFrame) -> float:
    """Return how many rows are expected to have the same score as another row of their pair by chance alone.

    Coarse scores often do. A *pair* is one combination of people and samples. `trials` has an entry for each distinct
    pair and score, and its column `rows` says how often that was listed. The result is the sum over entries of

        rows * (1 - (1 - p) ** m)

    where p is the share of the other entries that have this entry's score, and m is the pair's number of rows less 1.
    """
    chance_of_same_score = (pl.len().over("score") - 1) / (len(trials) - 1)
    other_rows_of_pair = pl.sum("rows").over(_PAIR_COLUMNS) - 1
    chance_of_any_tie = 1 - (1 - chance_of_same_score) ** other_rows_of_pair
    expected: float = trials.select((pl.col("rows") * chance_of_any_tie).sum()).item()
    return expected
