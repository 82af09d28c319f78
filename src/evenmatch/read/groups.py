"""From each person's value to numbered groups: by name, by bin, or crossed."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.errors import InputError
from evenmatch.plan.variables import MAX_GROUPS, Variable
from evenmatch.read.population import MISSING, Grouping


def named(name: str, values: pl.Series) -> Grouping:
    labels = [*sorted(values.drop_nulls().unique()), *([MISSING] if values.has_nulls() else [])]
    codes = values.fill_null(MISSING).cast(pl.Enum(labels)).to_physical().to_numpy()
    return Grouping(name, tuple(labels), codes.astype(np.int16))


def binned(name: str, values: Floats, variable: Variable) -> Grouping:
    edges = list(variable.bins or ())
    if variable.quantiles and len(known := np.sort(values[~np.isnan(values)])):
        cuts = known[np.arange(1, variable.quantiles) * len(known) // variable.quantiles]
        edges = np.unique(cuts[cuts > known[0]]).tolist()
    digits = next(
        d for d in range(6 if variable.quantiles else 15, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges)
    )
    spans = list(pairwise([None, *edges, None]))
    labels = [*(_span_label(low, high, digits) for low, high in spans), MISSING]
    bins = np.where(np.isnan(values), len(spans), np.searchsorted(edges, values, side="right"))
    present, codes = np.unique(bins, return_inverse=True)
    bounds = tuple([*spans, (None, None)][index] for index in present)
    return Grouping(name, tuple(labels[index] for index in present), codes.astype(np.int16), values, bounds)


def crossed(name: str, parts: Sequence[Grouping]) -> Grouping:
    """A person who lacks any of the values is in `MISSING`."""
    complete = np.all(
        [np.array(part.labels)[part.codes] != MISSING for part in parts if MISSING in part.labels], axis=0
    )
    known = np.flatnonzero(np.broadcast_to(complete, parts[0].codes.shape))
    joint = np.zeros(len(known), np.int64)
    for part in parts:
        _, examples, joint = np.unique(
            joint * len(part.labels) + part.codes[known], return_index=True, return_inverse=True
        )
    if len(examples) > MAX_GROUPS:
        raise InputError(
            f"intersections: {name} has {len(examples):,} groups, past the limit of {MAX_GROUPS:,}. "
            "Cross fewer variables, or merge their groups with `map` or wider `bins`."
        )
    cells = [[part.labels[part.codes[person]] for part in parts] for person in known[examples]]
    labels = ["+".join(cell) for cell in cells]
    if max(Counter(labels).values(), default=0) > 1:
        # "a+b" with "c" reads as "a" with "b+c" does, unless the parts are quoted.
        labels = [
            "+".join(repr(label) if "+" in label or label[0] in "'\"" else label for label in cell) for cell in cells
        ]
    codes = np.full(len(parts[0].codes), len(labels), np.int16)
    codes[known] = joint
    return Grouping(name, (*labels, *([MISSING] if len(known) < len(codes) else [])), codes)


def _span_label(low: float | None, high: float | None, digits: int) -> str:
    if high is None:
        return "all" if low is None else f"{low:.{digits}g}+"
    return f"<{high:.{digits}g}" if low is None else f"{low:.{digits}g} to <{high:.{digits}g}"
