"""What a file seems to hold, for drafting a plan. Nothing is ever read on the strength of it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.batch import FLAGS, Batch
from evenmatch.read.formats.container import fold
from evenmatch.read.formats.header import UNNAMED, is_number
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs

_SAMPLE_ROWS = 5000
_USUAL = ("subject", "sample", "score", "probe", "reference", "probe_subject", "reference_subject", "stage", "search")
_HEADERLESS = ("bob2", "kaldi", "pyeer", "speechbrain", "bob4", "bob5", "utt2spk", "pairs")


@dataclass(frozen=True)
class Recognised:
    layouts: tuple[str, ...]
    """The layouts that it fits, likeliest first. Empty for an ordinary table with a header."""
    columns: tuple[str, ...]
    sample: pl.DataFrame
    """The first rows as text, as the likeliest layout reads them."""


def recognise(path: Path) -> Recognised:
    try:
        table = _open(path, None)
    except InputError:
        if fitting := _fitting(path, (*_HEADERLESS, "matrix") if path.suffix == ".mtx" else _HEADERLESS):
            return fitting
        raise
    header = set(map(fold, table.columns))
    named = [name for name, layout in LAYOUTS.items() if layout.needs and header >= set(map(fold, layout.needs))]
    if named:
        return _described(tuple(named), _open(path, named[0]))
    return (header.isdisjoint(_USUAL) and _fitting(path, _candidates(path, table.columns))) or _described((), table)


def _candidates(path: Path, first_row: tuple[str, ...]) -> tuple[str, ...]:
    if first_row[0] == UNNAMED.format(1):
        return ("matrix",)
    scored = any(is_number(cell) or cell.strip() == "nan" for cell in first_row)
    # Two columns of text are a list of ids only if the first row looks like ids too.
    listed = path.name.startswith("utt2spk") or all(re.search(r"\d\d|\d[./]", cell) for cell in first_row)
    layouts = (LAYOUTS[name] for name in _HEADERLESS)
    return tuple(
        layout.name
        for layout in layouts
        if 0 <= len(layout.columns or ()) - len(first_row) <= layout.optional
        and (scored if "score" in (layout.columns or ()) else listed)
    )


def _open(path: Path, layout: str | None) -> Table:
    return Inputs(path.parent).table(path.name, "path", _USUAL, layout)


def _first_rows(table: Table) -> Batch:
    batch = next(table.batches(table.columns))
    return batch.take(pl.int_range(min(len(batch), _SAMPLE_ROWS), eager=True).to_numpy())


def _described(layouts: tuple[str, ...], table: Table) -> Recognised:
    batch = _first_rows(table)
    plain = [name for name, dtype in batch.frame.schema.items() if not dtype.is_nested() and dtype != pl.Binary]
    return Recognised(layouts, table.columns, pl.DataFrame({name: batch.text(name) for name in plain}))


def _fitting(path: Path, layouts: tuple[str, ...]) -> Recognised | None:
    ranks = {}
    for layout in layouts:
        with suppress(InputError):
            table = _open(path, layout)
            if set(table.columns) <= set(LAYOUTS[layout].columns or table.columns):
                ranks[layout] = _evidence(_first_rows(table), path)
    if not ranks:
        return None
    best = tuple(sorted(ranks, key=lambda layout: -ranks[layout]))
    return _described(best, _open(path, best[0]))


def _evidence(batch: Batch, path: Path) -> int:
    """How well the rows fit the names that a layout gave them. An InputError if they cannot."""
    columns = batch.frame.columns
    if "score" not in columns:
        return -1 - (
            ("sample" in columns) != (path.name.startswith("utt2spk") or batch.text(columns[0]).is_unique().all())
        )
    batch.numbers("score")
    if "mated" in columns:
        batch.flags("mated")
        return 2 if not batch.text("score").is_in(list(FLAGS)).all() else 1
    if "probe_subject" in columns:
        return 3 if (batch.text("probe_subject") == batch.text("reference_subject")).any() else 0
    return 0
