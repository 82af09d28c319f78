"""A first look at the user's files: what each holds, and which column is which."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from evenmatch.api.draft.recognise import recognise
from evenmatch.errors import InputError
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs

Role = Literal["vectors", "comparisons", "candidates", "searches", "transactions", "people"]

_NAMES = {
    "subject": "subject subjectid person personid participant participantid speaker speakerid identity user userid id",
    "sample": "sample sampleid image imageid file filename path utterance utt template templateid",
    "score": "score similarity similarityscore simscore matchscore comparisonscore sim sc cosine llr distance dist",
    "decision": "decision accepted accept matched result",
    "mated": "mated ismated label lab genuine isgenuine same target groundtruth truth",
    "search": "search searchid",
    "reference": "reference referenceid ref refid candidate candidateid template templateid",
    "stage": "stage step phase",
    "outcome": "outcome result status success",
    "rank": "rank candidaterank",
    "duration": "duration seconds durations durationseconds elapsed elapsedtime timetaken transactiontime",
    "start": "start starttime started",
    "end": "end endtime ended",
    "exception": "exception exceptions exceptiontype exceptionkind incident",
    "attempt": "attempt",
    "birth_date": "birthdate dateofbirth dob born",
    "capture_date": "capturedate dateofcapture captured",
}
_FRACTION = r"^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$"
_TIME_UNITS = {"seconds": "s|secs?|seconds", "milliseconds": "ms|msecs?|milliseconds", "minutes": "mins?|minutes"}
_FIRST_ROWS = 20_000
_ONE_TO_N = "frte_1ton"


class Noted(NamedTuple):
    """A value of the draft, with a remark on it."""

    value: object
    note: str


Keys = dict[str, object]


def squashed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def time_unit(name: str) -> str | None:
    """The unit that ends the name of a column of durations, as in `Time taken (s)` or `elapsed_ms`."""
    words = re.findall(r"[a-z]+", name.casefold())
    if not {"time", "duration", "elapsed", "latency"} & set(words) or {"start", "end", "stamp"} & set(words):
        return None
    return next((unit for unit, spelt in _TIME_UNITS.items() if re.fullmatch(spelt, words[-1])), None)


@dataclass(frozen=True)
class Seen:
    """One file."""

    path: str
    """As the plan names it."""
    file: Path
    layouts: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    vector: str | None = None
    """The list column of a Parquet file."""
    settled: dict[str, str] = field(default_factory=dict, compare=False)
    """By plan key, the columns that were found by their values."""
    _rows: dict[str | None, pl.DataFrame] = field(default_factory=dict, compare=False)

    def table(self, layout: str | None = None) -> Table:
        return Inputs(self.file.parent).table(self.file.name, "init", self.columns, layout)

    def first_rows(self, layout: str | None = None) -> pl.DataFrame:
        """The first rows, as text."""
        if layout not in self._rows:
            table = self.table(layout)
            batch = next(table.batches(table.columns))
            batch = batch.take(np.arange(min(len(batch), _FIRST_ROWS)))
            plain = [name for name, kind in batch.frame.schema.items() if not kind.is_nested() and kind != pl.Binary]
            self._rows[layout] = pl.DataFrame({column: batch.text(column) for column in plain})
        return self._rows[layout]

    def column(self, key: str) -> str | None:
        """The column whose name is the likeliest for a plan key."""
        by_name = {squashed(column): column for column in reversed(self.columns)}
        named = [by_name[name] for name in _NAMES[key].split() if name in by_name]
        if key == "duration" and (self.column("stage") or self.column("subject")):
            named += filter(time_unit, self.columns)
        return self.settled.get(key) or next(iter(named), None)

    def keys(self, *keys: str) -> Keys:
        """The path, and each of these keys whose column does not have the key's own name."""
        named = {key: self.column(key) for key in keys}
        return {"path": self.path} | {key: name for key, name in named.items() if name and squashed(name) != key}

    @property
    def fractions(self) -> list[str]:
        """The columns whose numbers could be scores."""
        return [
            column.name
            for column in self.first_rows()
            if column.str.contains(_FRACTION).sum() > column.count() / 2 and "quality" not in column.name.casefold()
        ]

    @property
    def scores(self) -> list[str]:
        """The columns of scores: by their names, or else the fractions in a table whose first column repeats."""
        if named := self.column("score"):
            return [named]
        if self.layouts or self.column("subject"):
            return []
        rows, fractions = self.first_rows(), self.fractions
        by_name = [name for name in fractions if re.search("score|similarity|distance", name, re.IGNORECASE)]
        is_list = rows.width - len(fractions) >= 2 and not any(column.is_unique().all() for column in rows[:, :2])
        return fractions if is_list else by_name if rows.width > 2 else []

    @property
    def role(self) -> Role:
        if self.vector or not (self.columns or self.layouts):
            return "vectors"
        if _ONE_TO_N in self.layouts or (self.column("search") and self.column("score")):
            return "candidates"
        if set(self.layouts) - {"utt2spk", "pairs"} or self.column("score"):
            return "comparisons"
        timed = self.column("duration") or (self.column("start") and self.column("end"))
        if timed or self.column("exception") or (self.column("stage") and self.column("outcome")):
            return "transactions"
        if self.scores or (self.column("decision") and not self.column("subject")):
            return "comparisons"
        if self.column("search"):
            return "searches"
        return "transactions" if "outcome" in map(squashed, self.columns) else "people"

    @property
    def stem(self) -> str:
        return Path(self.path).name.partition(".")[0] or "system"


def look_at(files: Sequence[Path], folder: Path) -> Iterator[Seen]:
    for file in dict.fromkeys(path.absolute() for path in files):
        if not file.is_file():
            problem = "this is a folder" if file.is_dir() else "no such file"
            raise InputError(f"{file}: {problem}. Give the data files that the plan is to use.")
        if file.suffix in (".mask", ".toml") or file.name.startswith((".", "~$")):
            continue
        try:
            path = Path(os.path.relpath(file.parent.resolve(), folder.resolve()), file.name).as_posix()
        except ValueError:  # On another drive.
            path = file.as_posix()
        if file.suffix.casefold() == ".npy":
            yield Seen(path, file)
        elif lists := _list_columns(file):
            yield Seen(path, file, columns=tuple(pl.read_parquet_schema(file)), vector=lists[0])
        else:
            found = recognise(file)
            yield Seen(path, file, found.layouts, found.columns)


def _list_columns(file: Path) -> list[str]:
    try:
        with file.open("rb") as content:
            schema = pl.read_parquet_schema(content) if content.read(4) == b"PAR1" else {}
    except (OSError, pl.exceptions.PolarsError):
        return []  # The reading layer says what is wrong with it.
    return [name for name, kind in schema.items() if isinstance(kind, pl.List | pl.Array)]
