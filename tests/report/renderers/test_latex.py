import subprocess
from string import punctuation

from pypdf import PdfReader

from evenmatch.report.document import Band, Column, Document, Stacked, Table, number_columns
from evenmatch.report.renderers.latex import latex_tables
from evenmatch.report.renderers.outline import outline
from tests.report.helpers import HOSTILE, render
from tests.system_packages import require_program

LABELS = [
    *HOSTILE, *punctuation, "[3cm]", r"\end{tabular}", r"\undefined", "^^M", "a\n\nb", "Łódź", "Việt ą", "😀",
    "".join(map(chr, range(0xA0, 0x250))), "a--b", "100% & more_or#less", "x" * 5000,
]  # fmt: skip


def test_tables_compile_whatever_the_labels_hold(laboratory, tmp_path):
    pdflatex = require_program("pdflatex")
    tables = [
        Table(
            label,
            [label, *number_columns("Rate")],
            [[label, Stacked("−1.5%", "≤ 2")], Band(label), [label, ""]],
            [label],
        )
        for label in LABELS
    ]
    tables.append(Table("Long", [Column("Group"), *number_columns("n")], [[f"row{n}", "1"] for n in range(130)]))
    files = dict(latex_tables(outline(Document("", "", "", tables, [])))) | render(laboratory, ["tex"])
    assert len(files) > len(tables)
    body = "\\clearpage\n".join(content.decode() for content in files.values())
    paper = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
    command = [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout[-1500:]
    text = " ".join(page.extract_text() for page in PdfReader(tmp_path / "paper.pdf").pages)
    assert all(part in text for part in ("[3cm]", "100% & more", "[U+4E2D]", "a--b", "row129", "=1+1"))
