import io
import re
import subprocess
import sys
import zipfile

import docx
import pytest
from docx.shared import Pt
from PIL import Image
from pypdf import PdfReader

from evenmatch.errors import InputError, printable
from evenmatch.result.public.edition import make_public
from tests.report.helpers import HOSTILE, render
from tests.system_packages import require_program


def opened(results, **options):
    return docx.Document(io.BytesIO(render(results, ["docx"], **options)["report.docx"]))


def styled(document, *names):
    return [paragraph.text for paragraph in document.paragraphs if paragraph.style.name in names]


@pytest.fixture(scope="module")
def document(laboratory):
    return opened(laboratory)


def test_headings_captions_and_the_contents_list_are_real(document):
    headings = styled(document, "Heading 1", "Heading 2")
    assert len(headings) > 5 and [line.strip() for line in styled(document, "toc 1", "toc 2")] == headings
    body = document.element.body
    assert set(body.xpath(".//w:hyperlink/@w:anchor")) <= set(body.xpath(".//w:bookmarkStart/@w:name"))
    codes = [code.split()[0] for code in body.xpath(".//w:instrText/text()")]
    captions = styled(document, "Caption")
    assert codes.count("TOC") == 1 and codes.count("SEQ") == len(captions)
    assert {"Table 1", "Figure 1"} <= {caption.split(".")[0] for caption in captions}


def test_libreoffice_shows_the_pages_in_the_contents_list(document, tmp_path):
    soffice = require_program("soffice")
    document.save(tmp_path / "report.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run([soffice, profile, "--headless", "--convert-to", "pdf", "report.docx"], cwd=tmp_path, check=True)
    pages = [page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages]
    listed = re.search(r"(A\.\d+ Methods)[ .]+(\d+)", "\n".join(pages))
    assert listed[1] in map(str.strip, pages[int(listed[2]) - 1].splitlines())


def test_labels_are_table_cells_and_statements_are_lists(document):
    cells = set(document.element.body.xpath(".//w:tc//w:t/text()"))
    assert {printable(name) for name in HOSTILE} | {"The reviewer"} <= cells
    assert {"first <b>point</b>", "second point"} <= set(styled(document, "List Bullet"))
    assert styled(document, "List Number")[:2] == ["third", "fourth"]
    assert any(run.bold and run.text == "yet" for paragraph in document.paragraphs for run in paragraph.runs)


def rezipped(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)))
    return copy.getvalue()


@pytest.fixture
def template(tmp_path):
    """As German Word saves a .dotx: its own ids for styles, no list or caption style, and an old report's text."""
    own = docx.Document()
    own.styles["Heading 1"].font.size = Pt(33)
    own.styles["Heading 1"].style_id = "berschrift1"
    for name in ("Caption", "List Bullet"):
        own.styles[name].delete()
    own.sections[0].header.paragraphs[0].text = "Letterhead"
    own.sections[0].footer.paragraphs[0].text = "Small print"
    own.add_paragraph("EARLIER CUSTOMER")
    Image.new("RGB", (7, 7)).save(picture := io.BytesIO(), "BMP")
    own.add_picture(picture)
    own.add_section()
    own.core_properties.author = own.core_properties.comments = "EARLIER CUSTOMER"
    own.part.drop_rel(next(key for key, link in own.part.rels.items() if link.reltype.endswith("/numbering")))
    own.save(content := io.BytesIO())
    path = tmp_path / "house.dotx"
    path.write_bytes(rezipped(content.getvalue(), lambda part: part.replace(b".document.main", b".template.main")))
    return path


def test_a_template_gives_its_styles_header_and_footer_and_nothing_else(laboratory, template):
    content = render(laboratory, ["docx"], template=template)["report.docx"]
    document = docx.Document(io.BytesIO(content))
    (section,) = document.sections
    assert (section.header.paragraphs[0].text, section.footer.paragraphs[0].text) == ("Letterhead", "Small print")
    assert {line.style.font.size for line in document.paragraphs if line.style.name == "Heading 1"} == {Pt(33)}
    assert styled(document, "Caption")
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        assert not [name for name in package.namelist() if name.endswith(".bmp") or b"EARLIER" in package.read(name)]


def test_a_public_edition_takes_a_templates_styles_but_not_its_header_or_footer(laboratory, template):
    content = render(make_public(laboratory), ["docx"], template=template)["report.docx"]
    document = docx.Document(io.BytesIO(content))
    assert {line.style.font.size for line in document.paragraphs if line.style.name == "Heading 1"} == {Pt(33)}
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        assert not [name for name in package.namelist() if re.search(b"Letterhead|Small print", package.read(name))]


def archive(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name, size in members.items():
            target.writestr(name, bytes(size))
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda good: None, "no such file"),
        (lambda good: b"{\\rtf1}", "cannot be read as a Word document"),
        (lambda good: good[:-200], "cannot be read as a Word document"),
        (lambda good: archive(other=5), "cannot be read as a Word document"),
        (lambda good: rezipped(good, lambda part: part.replace(b"</w:body>", b"")), "cannot be read as a Word"),
        (lambda good: rezipped(good, lambda part: part.replace(b".template.main", b".sheet")), "cannot be read as a"),
        (lambda good: bytes(20_000_001), "larger than the limit"),
        (lambda good: archive(large=100_000_001), "larger than the limit"),
    ],
)
def test_a_bad_template_is_refused_before_any_data_are_read(cli, template, make, message):
    bad = template.with_name("bad.docx")
    if content := make(template.read_bytes()):
        bad.write_bytes(content)
    run = cli("evaluate", "--scores", "absent.csv", "--threshold", "1", "--template", bad)
    assert run.exit_code == 2 and f"bad.docx: {message}" in run.stderr


def test_a_missing_extra_is_named(laboratory, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(InputError, match=r"evenmatch\[docx\]"):
        render(laboratory, ["docx"])
