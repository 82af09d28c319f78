"""The page of an inspection: suspects first, and then each group's people, samples and pairs with most errors.

A *case* is a person, a sample or a pair of people. A *suspect* is a likely error of ground truth: two ids that score
like one person, or a sample that scores like a mate of someone else. The page has a bounded number of rows and of
embedded bytes, however large the study is.
"""

from typing import NamedTuple

import polars as pl

from evenmatch.outputs import INSPECTION_FILES
from evenmatch.report.inspection.media import MediaFolder, Medium
from evenmatch.report.inspection.tables import (
    CaseTable,
    MediaSide,
    case_table,
    kinds_in,
    shown_text,
    spread_of_errors,
    worst_of_each_group,
)
from evenmatch.report.renderers.templates import fill_template, script_values
from evenmatch.report.wording import capital, count, counted, people, system_name
from evenmatch.result.inspection import GroupColumns, InspectedCases

_ROWS_OF_THE_PAGE = 8000
_MOST_ROWS_OF_A_TABLE = 300
_FEWEST_ROWS_OF_A_TABLE = 10
_ROWS_IN_A_NOTEBOOK = 10
_ROOM_FOR_SUSPECTS = 40_000_000
_ROOM_FOR_OTHER_ROWS = 5_000_000
"""These two are the characters of embedded media."""
_SAMPLES_OF_A_SUSPECT = 3
_EVERYONE = "everyone"


class SystemCases(NamedTuple):
    """The rows of the three tables that belong to one system."""

    people: pl.DataFrame
    samples: pl.DataFrame
    pairs: pl.DataFrame


class PagePart(NamedTuple):
    """Some tables under one heading."""

    heading: str
    tables: list[CaseTable]
    cases: SystemCases


def overview(cases: InspectedCases, with_notes: bool = False) -> list[str]:
    """Return a sentence of counts for each system, and its notes if asked. They hold no id."""
    lines = []
    for system, notes in cases.notes.items():
        own = _of_system(cases, system)
        with_errors = own.people.filter(pl.col("errors") > 0).height
        line = f"{capital(system_name(system))}: {count(with_errors)} of {people(own.people.height)} had an error"
        if own.pairs.height or own.samples.height:
            pairs = counted(int(own.pairs["suspect"].sum()), "suspect pair")
            line += f"; {pairs} and {counted(int(own.samples['suspect'].sum()), 'suspect sample')}"
        lines.append(f"{line}.")
        if with_notes:
            lines += [f"  {note}" for note in notes]
    return lines


def inspection_page(cases: InspectedCases, media: MediaFolder | None) -> bytes:
    """Return the content of inspection.html."""
    variables: dict[str, GroupColumns | None] = dict(cases.variables) or {_EVERYONE: None}
    table_count = len(cases.notes) * (3 + 4 * len(variables))
    most_rows = min(_MOST_ROWS_OF_A_TABLE, max(_FEWEST_ROWS_OF_A_TABLE, _ROWS_OF_THE_PAGE // table_count))
    suspects, odd_samples, groups = [], [], []
    for system in cases.notes:
        own = _of_system(cases, system)
        of_system = f" in {system_name(system)}" if len(cases.notes) > 1 else ""
        suspects.append(PagePart(f"Suspects{of_system}", _suspect_tables(cases, own, most_rows), own))
        if odd_tables := _odd_sample_tables(cases, own, most_rows):
            odd_samples.append(PagePart(f"Odd samples{of_system}", odd_tables, own))
        for variable, columns in variables.items():
            heading = f"Errors by {variable}" if columns else "Errors"
            groups.append(PagePart(heading + of_system, _group_tables(own, columns, most_rows), own))
    if media is not None:
        media.room = _ROOM_FOR_SUSPECTS
        _add_media(suspects, media, _SAMPLES_OF_A_SUSPECT)
        for parts in (odd_samples, groups):
            media.room = _ROOM_FOR_OTHER_ROWS
            _add_media(parts, media, 1)

    values = {
        "title": shown_text(cases.title or "An evaluation"),
        "overview": overview(cases, with_notes=True),
        "media": media.account() if media else None,
        "suspects": suspects,
        "odd_samples": odd_samples,
        "groups": groups,
        **script_values("sorting.js"),
    }
    return fill_template("inspection.html", values).encode(errors="backslashreplace")


def inspection_fragment(cases: InspectedCases) -> str:
    """Return the first few suspects and the people with most errors, as a fragment of HTML for a notebook."""
    parts = []
    for system in cases.notes:
        own = _of_system(cases, system)
        worst = _with_all_groups(own.people.head(_ROWS_IN_A_NOTEBOOK), cases)
        columns = ["subject", "groups", *_count_columns(own.people), "suspect"]
        caption = _caption(worst.height, own.people.height, "people")
        tables = _suspect_tables(cases, own, _ROWS_IN_A_NOTEBOOK)
        tables.append(case_table("People with most errors", caption, worst, columns))
        parts.append(PagePart(capital(system_name(system)), tables, own))
    return fill_template("inspection_notebook.html", {"overview": overview(cases, with_notes=True), "parts": parts})


def _of_system(cases: InspectedCases, system: str) -> SystemCases:
    """Return one system's rows."""
    is_own = pl.col("system") == system
    return SystemCases(cases.people.filter(is_own), cases.samples.filter(is_own), cases.pairs.filter(is_own))


def _caption(shown: int, total: int, table: str) -> str:
    """Return a sentence that says how many of a system's rows a table shows, and where the rest are."""
    rest = f" The rest are in {INSPECTION_FILES[table]}." if shown < total else ""
    return f"This shows {count(shown)} of {counted(total, 'row')}.{rest}"


def _count_columns(cases: pl.DataFrame) -> list[str]:
    """Return the columns of trials and errors to show."""
    return ["errors", "trials", *(kind.errors for kind in kinds_in(cases))]


def _with_all_groups(rows: pl.DataFrame, cases: InspectedCases) -> pl.DataFrame:
    """Return some rows with the column `groups`, which lists their groups. Where a pair's differ, it has both."""
    if not cases.variables:
        return rows
    texts = []
    for row in rows.iter_rows(named=True):
        labels = []
        for columns in cases.variables.values():
            own, other = row[columns.subject], row.get(columns.other)
            labels.append(own if other in (None, own) else f"{own} and {other}")
        texts.append("; ".join(labels))
    return rows.with_columns(groups=pl.Series(texts, dtype=pl.String))


def _suspect_tables(cases: InspectedCases, own: SystemCases, most_rows: int) -> list[CaseTable]:
    """Return a table of a system's suspect pairs and one of its suspect samples, where it has any."""
    pairs = _listed(cases, own.pairs.filter("suspect"), "pairs", "Two ids that score like one person", most_rows)
    heading = "Samples that score like a mate of the other person"
    return pairs + _listed(cases, own.samples.filter("suspect"), "samples", heading, most_rows)


def _odd_sample_tables(cases: InspectedCases, own: SystemCases, most_rows: int) -> list[CaseTable]:
    """Return a table of the samples that are unlike their person's others and are not suspects, if there are any."""
    if "unlike_own" not in own.samples.columns:
        return []
    odd = own.samples.filter(pl.col("unlike_own") & ~pl.col("suspect"))
    return _listed(cases, odd, "samples", "Samples that are unlike their person's others", most_rows)


def _listed(cases: InspectedCases, rows: pl.DataFrame, table: str, heading: str, most_rows: int) -> list[CaseTable]:
    """Return a table of the first of some samples or pairs, with their groups. The list is empty if there are none."""
    if rows.is_empty():
        return []
    shown = _with_all_groups(rows.head(most_rows), cases)
    other = ["other"] if shown["other"].count() else []
    columns = ["subject", "sample", *other, "errors", "trials", "mean_score", "mean_mated_score", "groups"]
    return [case_table(heading, _caption(shown.height, rows.height, table), shown, columns)]


def _with_group(rows: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """Return the rows with the column `group`, copied from another column, or else with everyone in one group."""
    return rows.with_columns(group=pl.lit(_EVERYONE) if column is None else rows.get_column(column))


def _group_tables(own: SystemCases, columns: GroupColumns | None, most_rows: int) -> list[CaseTable]:
    """Return the tables of one variable: how its groups' errors are spread, and their worst cases."""
    column = columns.subject if columns else None
    persons, samples, pairs = (_with_group(rows, column) for rows in own)
    if columns:
        # A pair of people from two groups is listed under both.
        is_mixed = own.pairs.get_column(columns.subject) != own.pairs.get_column(columns.other)
        under_other = _with_group(own.pairs.filter(is_mixed), columns.other)
        pairs = pl.concat([pairs, under_other]).sort("errors", descending=True, maintain_order=True)

    tables = []
    spread = spread_of_errors(persons)
    if spread.height:
        shown = spread.filter(pl.int_range(pl.len()).over("kind") < max(1, most_rows // spread["kind"].n_unique()))
        caption = (
            "If few people make half of a group's errors, look at them first. A false match counts for both of its "
            "people, whatever their groups, so its rate here may differ from the report's. "
            f"This shows {count(shown.height)} of {counted(spread.height, 'row')}."
        )
        shown_columns = ["kind", "group", "people", "errors", "rate", "with_errors", "half", "worst_share"]
        tables.append(case_table("Are the errors spread, or do they come from a few?", caption, shown, shown_columns))
    layouts = [
        ("people", persons, own.people.height, ["subject"]),
        ("samples", samples, own.samples.height, ["subject", "sample"]),
        ("pairs", pairs, own.pairs.height, ["subject", "other"]),
    ]
    for table, rows, total, key in layouts:
        worst = worst_of_each_group(rows, most_rows)
        if worst.height:
            caption = _caption(worst.n_unique(key), total, table)
            shown_columns = ["group", *key, *_count_columns(rows), "mean_score", "suspect"]
            tables.append(case_table(f"{capital(table)} with most errors", caption, worst, shown_columns))
    return tables


def _add_media(parts: list[PagePart], media: MediaFolder, most: int) -> None:
    """Give every row of a sample or a pair its images or recordings, with at most `most` for each person."""
    for part in parts:
        rows = [row for table in part.tables for row in table.rows if "other" in row.case]
        subjects = {row.case[role] for row in rows for role in ("subject", "other")} - {None}
        samples_of = _samples_to_show(part.cases.samples, subjects, most)
        for row in rows:
            subject, other, sample = row.case["subject"], row.case["other"], row.case.get("sample")
            people_to_show = [(subject, row.case.get("subject_sample")), (other, row.case.get("other_sample"))]
            if sample is not None:
                row.sides.append(MediaSide("This sample", [media.sample(subject, sample)]))
                if not (row.case["suspect"] or row.case.get("unlike_own")):
                    continue
            for person, first in people_to_show:
                if person is not None:
                    names = [first, *samples_of.get(person, [])]
                    if person == subject:
                        names = [name for name in names if name != sample]
                    row.sides.append(MediaSide(shown_text(person), _media_of(media, person, names, most)))


def _samples_to_show(samples: pl.DataFrame, subjects: set[str], most: int) -> dict[str, list[str]]:
    """Return the ids of a few samples of each of these people. The most typical, with fewest errors, come first."""
    theirs = samples.filter(pl.col("subject").is_in(list(subjects))).sort("suspect", "errors", "sample")
    return dict(theirs.group_by("subject").agg(pl.col("sample").head(most + 1)).iter_rows())


def _media_of(media: MediaFolder, subject: str, samples: list[str | None], most: int) -> list[Medium]:
    """Return the first few of a person's samples, or files from the person's folder if none is named or found."""
    named = [sample for sample in dict.fromkeys(samples) if sample is not None]
    if not named:
        return media.person(subject, most)
    found = [media.sample(subject, sample) for sample in named[:most]]
    if all(medium.state == "missing" for medium in found) and media.has_folder_of(subject):
        return [found[0], *media.person(subject, most)]
    return found
