import csv
import io

import openpyxl
import pytest

from evenmatch.report.document import Bullets, Ditto, Document, Linked, Mark, Table, VendorBox, Verdicts
from evenmatch.report.renderers.csv_tables import csv_tables
from evenmatch.report.renderers.workbook import to_workbook
from evenmatch.report.view import View
from evenmatch.result.model import Provenance, Results
from evenmatch.result.rates import RateRow

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1+1"]
PLAIN = [
    "007",
    "<30",
    'a,"b"',
    "two\nlines",
    "عربي",
    "中文",
    "{=1+1}",
    "http://example.org",
    "<r><t>x</t></r>",
    "<r>&</r>",
]


def results(groups):
    made = Results(provenance=Provenance(version="1.0.0", created="2026-01-02T03:04:05+00:00"))
    made.add(
        RateRow(
            system="s", variable="v", group=group, metric="fnmr", subjects=3, trials=3, errors=1, estimate=1 / 3,
            lower=None, upper=0.9, trial_lower=-0.2,
        )
        for group in groups
    )  # fmt: skip
    return made


def sheets(made, **options):
    return openpyxl.load_workbook(io.BytesIO(to_workbook(View(made), **options)))


def column(sheet, name):
    return next(cells[1:] for cells in sheet.columns if cells[0].value == name)


def test_csv_keeps_every_digit_and_disarms_formulas():
    files = csv_tables(results([*FORMULAS, *PLAIN, "a\x1b[0m\r"]))
    assert list(files) == ["rates.csv"]
    rows = list(csv.DictReader(io.StringIO(files["rates.csv"].decode(), newline="")))
    assert [row["group"] for row in rows] == [*(f"'{text}" for text in FORMULAS), *PLAIN, r"a\x1b[0m\r"]
    assert list(rows[0])[:4] == ["system", "variable", "group", "metric"]
    assert float(rows[0]["estimate"]) == 1 / 3
    assert [rows[0][name] for name in ("lower", "trial_lower", "withheld")] == ["", "-0.2", "false"]


def test_the_workbook_keeps_text_as_text_and_numbers_as_numbers():
    book = sheets(results([*FORMULAS, *PLAIN, "a\x00b"]))
    assert book.sheetnames == ["Summary", "About", "rates", "Columns"]
    groups = column(book["rates"], "group")
    assert [cell.value for cell in groups] == [*FORMULAS, *PLAIN, r"a\x00b"]
    assert {(cell.data_type, cell.hyperlink) for cell in groups} == {("s", None)}
    first = [column(book["rates"], name)[0].value for name in ("estimate", "lower", "trials", "withheld")]
    assert first == [pytest.approx(1 / 3, abs=1e-15), None, 3, False]


def test_the_first_sheet_has_the_findings_and_each_groups_rate_as_a_percentage(laboratory):
    first = sheets(laboratory).worksheets[0]
    rows = {row[0].value: row for row in first.iter_rows()}
    assert {"Not yet fit, by L*a*b*.", "• second point", "Customer"} <= set(rows)
    estimate, lower, upper, per_10000 = rows["=1+1"][1:5]
    assert [cell.value for cell in (estimate, lower, upper, per_10000)] == [0.02, 0.01, 0.04, 200]
    assert estimate.number_format == "#,##0.00%"
    assert "f" not in {cell.data_type for row in first.iter_rows() for cell in row}


def test_a_long_table_goes_on_in_further_sheets():
    book = sheets(results("abcde"), sheet_rows=2)
    parts = ["rates", "rates (2)", "rates (3)"]
    assert [cell.value for name in parts for cell in column(book[name], "group")] == list("abcde")
    assert any("Rows 5 to 5 of 5" in str(row) for row in book["About"].values)


def test_text_too_long_for_a_cell_says_that_it_was_cut():
    (cell,) = column(sheets(results(["😀" * 20_000]))["rates"], "group")
    assert len(cell.value.encode("utf-16-le")) <= 2 * 32_767 and "cut at Excel's limit" in cell.value


def test_the_first_sheet_lays_out_verdicts_and_a_matrix_of_any_width(monkeypatch):
    topic = ("criterion",)
    box = VendorBox("Acme", Mark("fail", "bad"), "two systems", [Linked("Too many.", topic)], ["A limit changed."])
    vendors = [f"V{number}" for number in range(10)]
    verdicts = [Mark("pass", "good", below=f"{number}%") for number in range(10)]
    matrix = Table("Criteria", ["Limit", *vendors], [["FNMR", *verdicts], [Ditto("FNMR"), *verdicts]], is_matrix=True)
    page = Document("Report", "Title", "", [Verdicts([box]), matrix, Bullets([Linked("A gap.", topic)])], [])
    monkeypatch.setattr("evenmatch.report.renderers.buyers_sheet.first_page", lambda view: page)
    rows = [[cell for cell in row if cell is not None] for row in sheets(results([]))["Summary"].values]
    assert [row for row in rows if row][2:] == [
        ["Acme", "fail", "two systems"],
        ["A limit changed."],
        ["Too many."],
        ["Criteria"],
        ["Limit", *vendors[:8]],
        *[["FNMR", *(f"pass\n{number}%" for number in range(8))]] * 2,
        ["Limit", "V8", "V9"],
        *[["FNMR", "pass\n8%", "pass\n9%"]] * 2,
        ["• A gap."],
    ]
