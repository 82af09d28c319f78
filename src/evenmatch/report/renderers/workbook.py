"""A result as an Excel workbook.

Its sheets are "Summary", with the report's first page and the rates; "About", which lists the sheets, says how the
result was made and gives the label of each name; one for each table of the result; and "Columns", which says what the
columns mean.
"""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from evenmatch._descriptions import descriptions
from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.report.labels.names import Labels
from evenmatch.report.renderers.buyers_sheet import write_buyers_sheet
from evenmatch.report.renderers.spreadsheet import Spreadsheet, print_one_page_wide
from evenmatch.report.view import View
from evenmatch.result.frames import columns, meaning
from evenmatch.result.model import Results, row_types
from evenmatch.result.public.edition import public_notices

_MOST_SHEET_ROWS = 1_048_575
"""Excel's limit on the rows of a sheet, less one for the header."""
_MOST_FROZEN_COLUMNS = 3


class _SheetListing(NamedTuple):
    """A line of the list of sheets."""

    name: str
    description: str
    rows: int


def to_workbook(view: View, sheet_rows: int = _MOST_SHEET_ROWS) -> bytes:
    """Return the content of results.xlsx. A table with more rows than `sheet_rows` goes on in further sheets."""
    results = view.raw  # Only the first sheet has labels. The others are for programs too.
    content = io.BytesIO()
    spreadsheet = Spreadsheet(content)
    write_buyers_sheet(spreadsheet, spreadsheet.file.add_worksheet("Summary"), view)
    about_sheet = spreadsheet.file.add_worksheet("About")  # It comes second, but is filled in last.

    listings = []
    for table in row_types():  # The names of the result's tables.
        listings += _add_table(spreadsheet, results, table, sheet_rows)
    if meanings := _column_meanings(results):
        spreadsheet.add_table_sheet("Columns", ("sheet", "column", "meaning"), meanings, frozen_columns=0)
        listings.append(_SheetListing("Columns", "What the columns mean.", len(meanings)))
    _write_about_sheet(spreadsheet, about_sheet, view, listings)

    with suppress(ValueError):  # A stored result's date may be unreadable.
        spreadsheet.file.set_properties({"created": datetime.fromisoformat(results.provenance.created)})
    spreadsheet.file.close()
    return content.getvalue()


def _add_table(spreadsheet: Spreadsheet, results: Results, table: str, sheet_rows: int) -> list[_SheetListing]:
    """Add the sheets of one table of the result, and return their listings. An empty table has no sheet."""
    row_type = row_types()[table]
    column_names = columns(row_type)
    rows = getattr(results, table)
    listings = []
    for sheet_number, start in enumerate(range(0, len(rows), sheet_rows), start=1):
        cells = list(map(attrgetter(*column_names), rows[start : start + sheet_rows]))
        name = table if sheet_number == 1 else f"{table} ({sheet_number})"
        # The columns that identify a row (its `key`) stay in view.
        frozen_columns = min(len(row_type.key), _MOST_FROZEN_COLUMNS)
        spreadsheet.add_table_sheet(name, column_names, cells, frozen_columns)
        description = descriptions(Results)[table]
        if len(rows) > sheet_rows:
            description += f" Rows {start + 1:,} to {start + len(cells):,} of {len(rows):,}."
        listings.append(_SheetListing(name, description, len(cells)))
    return listings


def _column_meanings(results: Results) -> list[tuple[str, str, str]]:
    """Return the table, name and meaning of each column that has a description, in the tables that have rows."""
    meanings = []
    for table, row_type in row_types().items():
        if not getattr(results, table):
            continue
        for column in columns(row_type):
            if text := meaning(row_type, column):
                meanings.append((table, column, text))
    return meanings


def _write_about_sheet(spreadsheet: Spreadsheet, sheet: Any, view: View, listings: Sequence[_SheetListing]) -> None:
    """Write the title, a linked list of the sheets, the facts about the result, and the labels."""
    results = view.raw
    sheet.hide_gridlines(2)  # On the screen and on paper.
    for column, width in enumerate((24, 100, 12)):
        sheet.set_column(column, column, width)
    print_one_page_wide(sheet)
    title = results.plan.title if results.plan else None
    spreadsheet.write(sheet, 0, 0, title or "Demographic differentials", spreadsheet.title_format)

    row = 2
    for column, heading in enumerate(("Sheet", "What it holds", "Rows")):
        spreadsheet.write(sheet, row, column, heading, spreadsheet.header_format)
    for listing in listings:
        row += 1
        sheet.write_url(row, 0, f"internal:'{listing.name}'!A1", string=listing.name)
        spreadsheet.write(sheet, row, 1, listing.description)
        spreadsheet.write(sheet, row, 2, listing.rows)

    row += 1  # A blank row separates the facts from the list.
    for label, text in (*_facts(results), *_label_facts(view.labels)):
        if text:
            row += 1
            spreadsheet.write(sheet, row, 0, label)
            spreadsheet.write(sheet, row, 1, text)


def _facts(results: Results) -> list[tuple[str, str | None]]:
    """Return the notices, how to read the tables and how the result was made, each as a label and a text.

    A notice is a statement that no output may leave out, such as that thresholds differ by group.
    """
    provenance = results.provenance
    notices = [*public_notices(results), *(note.text for note in results.notes if note.level == "notice")]
    facts: list[tuple[str, str | None]] = [("Notice", text) for text in dict.fromkeys(notices)]
    facts += [
        ("Units", "Rates are fractions: 0.01 is 1%. Durations are in seconds."),
        *_trial_facts(results),
        ("Intervals", f"`lower` and `upper` are {provenance.confidence * 100:g}% confidence limits."),
        ("Empty cells", "Undefined, withheld, infinite or not applicable. See the row's note."),
        ("Made by", f"evenmatch {provenance.version}, {provenance.created}, seed {provenance.seed}"),
        ("Command", provenance.command),
        ("Plan SHA-256", provenance.plan_sha256),
    ]
    for file in provenance.inputs:
        facts.append(("Input", f"{file.path} (SHA-256 {file.sha256})" if file.sha256 else file.path))
    return facts


def _label_facts(labels: Labels) -> list[tuple[str, str]]:
    """Return what the first sheet and the report call each thing that has another name in the tables."""
    pairs = [(f"The system {name}", name, label) for name, label in labels.systems.items()]
    for variable, label in labels.variables.items():
        pairs.append((variable, variable, label))
        if label not in labels.parts:  # The groups of an intersection are labelled part by part.
            for group in labels.groups_of(variable):
                pairs.append((f"The group {group} of {variable}", group, labels.group(variable, group)))
    return [("Label", f"{thing} is shown as “{label}”.") for thing, name, label in pairs if label != name]


def _trial_facts(results: Results) -> list[tuple[str, str]]:
    """Return each rate's name in the tables, with its name in words and what its `trials` are."""
    facts = []
    for metric in sorted({row.metric for row in results.rates}, key=metric_order):
        entry = metric_entry(metric)
        facts.append((metric, f"{entry.heading}. Its trials are {entry.unit}."))
    return facts
