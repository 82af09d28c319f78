import io
import re
import sys
import unicodedata
from datetime import UTC, datetime

import pytest
from pypdf import PdfReader

from evenmatch.errors import InputError, printable
from evenmatch.report.document import Document, Table
from evenmatch.report.renderers.outline import outline
from evenmatch.report.renderers.pdf import to_pdf
from tests.report.helpers import HOSTILE, made, rate, render
from tests.system_packages import require_fonts


def reader_of(files):
    return PdfReader(io.BytesIO(files["report.pdf"]))


def text_of(page):
    return " ".join(page.extract_text().replace("\u200b", "").split())


def test_the_demo_is_archival_and_opens_with_the_buyers_page(demo_files):
    reader = reader_of(demo_files)
    assert b"<pdfaid:part>2</pdfaid:part>" in reader.xmp_metadata.stream.get_data()
    first = text_of(reader.pages[0])
    for part in ("Installed matcher", "Candidate matcher", "The acceptance criteria", "The trade-off"):
        assert part in first
    for part in ("Who is served worst", "per 10,000", "Conformance", "certifies nothing"):
        assert part in first + text_of(reader.pages[1])
    assert "Signature" in text_of(reader.pages[-1])


def test_hostile_names_stay_text(hostile):
    require_fonts()
    pages = reader_of(render(hostile, ["pdf"])).pages
    text = unicodedata.normalize("NFKC", " ".join(map(text_of, pages[:8])))
    assert '#panic("x") $a^2$ b <b>c</b>' in text
    for name in map(printable, HOSTILE):
        assert name in text or name[::-1] in text


def test_the_same_result_gives_the_same_file():
    results = made(rate(None, 0.1), rate("A", 0.1))
    assert render(results, ["pdf"]) == render(results, ["pdf"])


def test_a_character_that_no_font_has_is_a_clear_error():
    with pytest.raises(InputError, match=r"no installed font can show .* Install a font"):
        render(made(rate(None, 0.1), title="A \U0003fff0"), ["pdf"])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "typst", None)
    with pytest.raises(InputError, match=r"evenmatch\[pdf\]"):
        render(made(), ["pdf"])


def test_page_numbers_and_the_contents_are_right(demo_files):
    short = render(made(rate(None, 0.1)), ["pdf"])
    for files in (short, demo_files):
        pages = reader_of(files).pages
        assert f"Page {len(pages)} of {len(pages)}" in text_of(pages[-1])
        listed = re.search(r"Methods[ .]*(\d+)", " ".join(map(text_of, pages[:3])))
        assert "Interval of a rate" in text_of(pages[int(listed[1]) - 1])


def test_notes_stay_on_the_page_of_their_tables_last_row():
    """Tables of many lengths end at many heights of a page."""
    tables = [
        Table("", ["Name"], [*[["row"]] * rows, [f"last{rows}."]], ["A note."] * 11 + [f"note{rows}."])
        for rows in range(20, 32)
    ]
    data = outline(Document("Kind", "Title", "", tables, [], contents=False))
    content = to_pdf(data | {"cover": None, "created": datetime.now(UTC)})
    pages = [text_of(page) for page in reader_of({"report.pdf": content}).pages]
    ends = [re.findall(r"last(\d+)", page) for page in pages]
    assert ends == [re.findall(r"note(\d+)", page) for page in pages] and sum(map(len, ends)) == len(tables)
