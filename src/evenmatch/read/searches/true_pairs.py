"""pyeer's file of true pairs, which says who is who in its lists of scores."""

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex


class TruePairs:
    def __init__(self, path: str, inputs: Inputs, key: str) -> None:
        table = inputs.table(path, f"{key}.true_pairs", layout="pairs")
        self._name, self._rows = table.name, table.whole(["probe", "reference"])
        self._probes, self._references = self._rows.required("probe"), self._rows.required("reference")

    def subjects(self, probes: pl.Series, references: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Samples that true pairs join are one person, named after the first of their references."""
        pairs = pl.DataFrame({"probe": self._probes, "reference": self._references, "subject": self._references})
        while True:
            spread = pairs.with_columns(pl.col("subject").min().over("probe"))
            spread = spread.with_columns(pl.col("subject").min().over("reference"))
            if spread.equals(pairs):
                break
            pairs = spread
        alone = probes.filter(~probes.is_in(self._probes.implode()))
        if (row := first(alone.is_in(references.implode()))) is not None:
            raise InputError(
                f"{self._name}: the query {shown(alone[row])} has no true pair, and a template has the same "
                "id. List the pair if they are one person, or give them different ids."
            )
        return _renamed(probes, pairs["probe"], pairs), _renamed(references, pairs["reference"], pairs)

    def check(self, probes: pl.Series, subjects: Ints, references: pl.Series, people: Ints) -> None:
        """Refuse a true pair whose two samples belong to different people."""
        down = np.append(subjects, -1)[IdIndex(probes).exact(self._probes)]
        across = np.append(people, -1)[IdIndex(references).exact(self._references)]
        if len(wrong := np.flatnonzero((down >= 0) & (across >= 0) & (down != across))):
            raise self._rows.error(
                wrong[0],
                "this is listed as a true pair, but its ids name two people. Correct the pair or the ids.",
            )

    def ledger(self, probes: pl.Series) -> dict[str, int]:
        used = int(self._probes.is_in(probes.implode()).sum())
        unused = len(self._probes) - used
        return {"used": used} | ({"probe_not_in_scores": unused} if unused else {}) | dict(self._rows.set_aside)

    def warnings(self, probes: pl.Series) -> tuple[str, ...]:
        if unused := self.ledger(probes).get("probe_not_in_scores"):
            return (
                f"{unused:,} true pairs name a query that has no scores, and are left out. If those searches "
                "were made and failed, FNIR is higher than shown.",
            )
        return ()


def _renamed(samples: pl.Series, paired: pl.Series, pairs: pl.DataFrame) -> pl.Series:
    found = pl.Series(IdIndex(paired).exact(samples))
    return pairs["subject"].gather(found.set(found < 0, None)).fill_null(samples)
