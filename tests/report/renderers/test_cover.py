import io

import pytest
from PIL import Image
from pypdf import PdfReader

import evenmatch
from evenmatch.errors import InputError
from tests.report.helpers import html_of, parsed, render, words_of
from tests.system_packages import require_fonts


def pages_of(results, **options):
    return PdfReader(io.BytesIO(render(results, ["pdf"], **options)["report.pdf"])).pages


def test_a_cover_then_the_conclusions_and_at_the_end_the_signatories(laboratory):
    require_fonts()
    pages = pages_of(laboratory)
    assert all(part in pages[0].extract_text() for part in ("Example Laboratory", "Example & Customer", "EX-17"))
    assert [picture.image.size for picture in pages[0].images] == [(300, 100)]
    assert "Not yet fit, by L*a*b*." in " ".join(pages[1].extract_text().split())
    assert "The reviewer" in pages[-1].extract_text()


def test_a_brief_spends_no_page_on_its_cover(laboratory):
    require_fonts()
    first = pages_of(laboratory, brief=True)[0].extract_text()
    assert "EX-17" in first and "L*a*b*" in first and "Contents" not in first


def test_html_keeps_a_statements_lists_and_emphasis_and_no_other_markup(laboratory):
    html = html_of(laboratory)
    assert "<li><em>second</em> point</li>" in html and '<ol start="3">' in html and "<strong>yet</strong>" in html
    assert "first <b>point</b>" in words_of(html)
    assert any(attributes.get("class") == "logo" for _, attributes in parsed(html).tags)


def saved(size, kind):
    Image.new("1", size).save(content := io.BytesIO(), kind)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"<svg/>", "not a whole PNG or JPEG"),
        (saved((9, 9), "GIF"), "not a whole PNG or JPEG"),
        (saved((900, 900), "JPEG")[:800], "not a whole PNG or JPEG"),
        (saved((6000, 6000), "PNG"), "larger than the limit"),
        (bytes(5_000_001), "larger than the limit"),
    ],
    ids=["missing", "svg", "gif", "cut", "pixels", "bytes"],
)
def test_a_bad_logo_is_refused_before_any_data_are_read(tmp_path, content, message):
    if content:
        (tmp_path / "logo.png").write_bytes(content)
    plan = {
        "format": 1, "threshold": {"value": 1}, "systems": {"a": {"comparisons": {"path": "absent.csv"}}},
        "report": {"logo": tmp_path / "logo.png"},
    }  # fmt: skip
    with pytest.raises(InputError, match=rf"logo\.png \(report\.logo\): {message}"):
        evenmatch.evaluate(plan)
