"""Choosing the rows of the page's tables, and laying them out as cells.

A *case* is a person, a sample or a pair of people. Every frame here is of one system, has the most errors first, and
may have the column `group`, which holds the groups of one variable.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from evenmatch.errors import printable
from evenmatch.report.inspection.media import Medium
from evenmatch.report.wording import count, percent, score
from evenmatch.result.inspection import ERROR_KINDS, ErrorKind

_MOST_CHARACTERS = 200
_MOST_ROWS_OF_A_GROUP = 10
_TITLES = {
    "group": "Group",
    "subject": "Subject",
    "sample": "Sample",
    "other": "Other",
    "groups": "Groups",
    "trials": "Trials",
    "errors": "Errors",
    "mean_score": "Mean score",
    "mean_mated_score": "Mean mated score",
    "suspect": "Suspect",
    "kind": "Kind of error",
    "people": "People",
    "rate": "Errors per trial",
    "with_errors": "People with any",
    "half": "People who make half",
    "worst_share": "Share of the worst one",
} | {kind.errors: kind.words.capitalize() for kind in ERROR_KINDS.values()}
_NUMBER_FORMATS = {"mean_score": score, "mean_mated_score": score, "rate": percent, "worst_share": percent}


class CaseCell(NamedTuple):
    """One cell of a table."""

    text: str
    value: float | None = None
    """For a number, what it sorts by."""


class MediaSide(NamedTuple):
    """The samples of one person, which stand beside those of another."""

    label: str
    media: list[Medium]


@dataclass
class CaseRow:
    """One row of a table."""

    case: dict[str, Any]
    cells: list[CaseCell]
    sides: list[MediaSide] = field(default_factory=list)


class CaseTable(NamedTuple):
    """One sortable table of the page."""

    heading: str
    caption: str
    titles: list[tuple[str, bool]]
    """Each column's title, and whether it holds numbers."""
    rows: list[CaseRow]


def shown_text(text: str) -> str:
    """Return a user's text with its control characters spelled out, and cut in the middle if it is very long."""
    half = _MOST_CHARACTERS // 2
    return printable(text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}…{text[-half:]}")


def case_table(heading: str, caption: str, cases: pl.DataFrame, columns: list[str]) -> CaseTable:
    """Return a table of all the rows of a frame, with those of the columns that it has."""
    columns = [name for name in columns if name in cases.columns]
    titles = [(_TITLES[name], cases.schema[name].is_numeric()) for name in columns]
    rows = [CaseRow(case, [_cell(name, case[name]) for name in columns]) for case in cases.iter_rows(named=True)]
    return CaseTable(heading, caption, titles, rows)


def _cell(column: str, value: Any) -> CaseCell:
    """Return a value as the cell of a column."""
    if value is None or isinstance(value, bool):
        return CaseCell("suspect" if value else "")
    if isinstance(value, str):
        return CaseCell(shown_text(value))
    return CaseCell(_NUMBER_FORMATS.get(column, count)(value), value)


def kinds_in(cases: pl.DataFrame) -> list[ErrorKind]:
    """Return the kinds of error of which these cases have any."""
    return [kind for kind in ERROR_KINDS.values() if kind.errors in cases.columns and cases[kind.errors].sum() > 0]


def worst_of_each_group(cases: pl.DataFrame, most_rows: int) -> pl.DataFrame:
    """Return the cases with most errors in each group, in all and of each kind, sorted by group.

    Groups take turns, so that a small group's worst case comes before a large group's second. So do the kinds of
    error, since false non-matches would otherwise bury the far rarer false matches.
    """
    counts = [pl.col(name) for name in ("errors", *(kind.errors for kind in kinds_in(cases)))]
    places = [pl.when(errors > 0).then(errors.rank("ordinal", descending=True).over("group")) for errors in counts]
    placed = cases.filter(pl.any_horizontal(errors > 0 for errors in counts))
    placed = placed.with_columns(place=pl.min_horizontal(places)).filter(pl.col("place") <= _MOST_ROWS_OF_A_GROUP)
    chosen = placed.sort("place", maintain_order=True).filter(
        pl.int_range(pl.len()).over("group") < _MOST_ROWS_OF_A_GROUP
    )
    return chosen.head(most_rows).sort("group", -pl.col("errors"), maintain_order=True)


def spread_of_errors(people: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each kind of error and each group, which says how few people its errors come from."""
    frames = []
    for kind in kinds_in(people):
        errors = pl.col(kind.errors)
        trials = pl.col(kind.trials) if kind.trials else pl.lit(None, pl.Int64)
        # A person is needed to reach half of the errors if those with more errors do not reach it.
        errors_of_worse_people = errors.sort(descending=True).cum_sum() - errors.sort(descending=True)
        has_errors = errors.sum() > 0
        with_trials = people.filter(trials > 0) if kind.trials else people
        groups = with_trials.group_by("group").agg(
            people=pl.len(),
            errors=errors.sum(),
            rate=pl.when(trials.sum() > 0).then(errors.sum() / trials.sum()),
            with_errors=(errors > 0).sum(),
            half=pl.when(has_errors).then((2 * errors_of_worse_people < errors.sum()).sum()),
            worst_share=pl.when(has_errors).then(errors.max() / errors.sum()),
        )
        worst_first = groups.sort("rate", "errors", "group", descending=[True, True, False])
        frames.append(worst_first.with_columns(kind=pl.lit(kind.words.capitalize())))
    return pl.concat(frames) if frames else pl.DataFrame()
