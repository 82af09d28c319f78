"""Trials that are listed twice, found in any number of rows by a spot check of a few people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.trials.model import ATTACK

_ROWS = 50_000
"""About how many rows of each kind are checked."""
_FEWEST, _LEAST_SHARE, _TIMES_CHANCE = 10, 0.1, 20
"""A warning takes this many repeated rows, this share of their kind, and this many times what chance gives."""
_PAIR = ("low", "high", "samples")


@dataclass(frozen=True)
class SpotCheck:
    chosen: Bools
    """The people whose non-mated trials with each other are checked."""
    mated: Bools
    """Those of them whose mated trials are."""
    samples: Sequence[str]
    """The columns of the probe's and the reference's sample ids, if there are both."""

    @classmethod
    def of_size(cls, people: int, rows: int, samples: Sequence[str]) -> "SpotCheck":
        lots, share = np.random.default_rng(0).random(people), _ROWS / max(rows, 1)
        return cls(lots < np.sqrt(share), lots < share, samples if len(samples) == 2 else ())

    def of(self, batch: Batch, probe: Ints, reference: Ints, score: Floats, kind: Ints) -> pl.DataFrame:
        rows = np.flatnonzero(self.chosen.take(probe))
        one, other = probe[rows], reference[rows]
        rows = rows[np.where(one == other, self.mated[one], self.chosen[other]) & ~np.isnan(score[rows])]
        rows = rows[kind[rows] != ATTACK]
        one, other = probe[rows], reference[rows]
        samples = np.zeros(len(rows), np.uint64)
        checked = batch.take(rows) if self.samples else batch
        for column, people in zip(self.samples, (one, other), strict=False):
            # A sum is the same in either order.
            ids = pl.DataFrame({"id": checked.raw(column).cast(pl.String), "person": people})
            samples += ids.hash_rows().to_numpy()
        return pl.DataFrame(
            {
                "low": np.minimum(one, other), "high": np.maximum(one, other), "samples": samples,
                "score": score[rows], "order": np.sign(other - one),
            }
        )  # fmt: skip


def repeat_warnings(checked: Sequence[pl.DataFrame]) -> Iterator[str]:
    """Of every batch's `Trials.spot_check`. Coarse scores tie by chance, which is allowed for."""
    if not checked:
        return
    rows = pl.concat(checked)
    mated = pl.col("order") == 0
    for kind, own in ("mated", rows.filter(mated)), ("non-mated", rows.filter(~mated)):
        trials = own.group_by(*_PAIR, "score").agg(rows=pl.len().cast(pl.Int64), balance=pl.sum("order"))
        if len(trials) < _FEWEST:
            continue
        # The chance that another row of the same pair has this score, were scores dealt at random.
        same = (pl.len().over("score") - 1) / (len(trials) - 1)
        by_chance = 1 - (1 - same) ** (pl.sum("rows").over(_PAIR) - 1)
        expected = trials.select((pl.col("rows") * by_chance).sum()).item()
        repeats = trials.filter(pl.col("rows") > 1)
        repeated, turned = repeats["rows"].sum(), repeats.filter(pl.col("balance").abs() < pl.col("rows"))["rows"].sum()
        mirrored = kind == "non-mated" and not trials["balance"].abs().max() and len(own) - expected >= _FEWEST
        if mirrored or repeated >= max(_FEWEST, _LEAST_SHARE * len(own), _TIMES_CHANCE * expected):
            share = "All" if repeated == len(own) else f"About {repeated / len(own):.0%}"
            how = " in both orders," if kind == "non-mated" and turned > repeated / 2 else ""
            yield (
                f"{share} of the {kind} trials that were checked are listed more than once,{how} with the same people "
                "and the same score. Each row was counted, so the counts are too large and the intervals may be too "
                "narrow. If they are one comparison, list it once."
            )
