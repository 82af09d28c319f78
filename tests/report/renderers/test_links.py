"""Links from findings to their evidence. The expected targets are read off the small documents by hand."""

import io
import re
from datetime import UTC, datetime

import docx
import pytest
from pypdf import PdfReader

from evenmatch.report.document import (
    Bullets,
    Card,
    Column,
    Document,
    Facts,
    Fold,
    Linked,
    Mark,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    VendorBox,
    Verdicts,
)
from evenmatch.report.renderers.html import to_html
from evenmatch.report.renderers.latex import latex_tables
from evenmatch.report.renderers.outline import outline
from evenmatch.report.renderers.pdf import to_pdf
from evenmatch.report.renderers.word import to_word
from evenmatch.report.topics import clause_topic, statement_topic, topic
from tests.report.helpers import parsed

ODD_NAME = '"><b #x'
BY_SEX = topic("rates", "fnmr", "a", "sex")
BY_AGE = topic("rates", "fnmr", "a", "age")
ODD_SYSTEM = topic("rates", "fnmr", ODD_NAME)
ORIGIN = statement_topic("data.origin")


def table(caption, *topics):
    return Table(caption, ["Name"], [[caption]] * 45, topics=topics)


SECTIONS = [
    Section(
        "FNMR",
        [Fold("More", [table("All of a", BY_SEX, BY_AGE)]), table("By sex", BY_SEX), table("Odd", ODD_SYSTEM)],
        clause="7.4.2",
        topics=[topic("rates", "fnmr")],
    ),
    Section("Plan", [Facts([("Aim", "x"), ("Origin", "y")], topics_by_label={"Origin": [ORIGIN]})], in_annex=True),
    Section("FMR", [table("FMR of a", topic("rates", "fmr", "a")), Section("Odds", [Text("z")], in_annex=True)]),
    Section("Sign", [Text("The end.")], is_closing=True),
]
FIRST_PAGE = [
    Verdicts([VendorBox("Acme", Mark("fail", "bad"), "", [Linked("Why.", BY_SEX)], [Linked("Changed.", ORIGIN)])]),
    Table("Matrix", [Column("A", "number"), "B"], [[Mark("pass", "good", ODD_SYSTEM, "1.2%"), Linked("", BY_SEX)]]),
    Tiles([Tile("Gap", "3.5", "times", evidence=BY_SEX)]),
    Card("Older people", "They fail more.", evidence=BY_AGE),
    Bullets([Linked("No such evidence.", topic("advice"))]),
]


def outlined(summary, sections=SECTIONS, contents=True):
    document = outline(Document("Kind", "Title", "", summary, sections, contents))
    return document | {"cover": None, "created": datetime.now(UTC)}


@pytest.mark.parametrize(
    ("evidence", "label"),
    [
        (BY_SEX, "Table 1"),  # The body comes before the annex.
        (BY_AGE, "Table A1"),
        (topic("rates", "fnmr", "a"), "Table 1"),
        (topic("rates", "fnmr", ODD_NAME, "sex"), "Table 2"),
        (topic("rates", "fnmr", "b", "sex"), "section 1"),  # Not another system's table,
        (topic("rates", "fnmr", "a", "skin"), "section 1"),  # nor another variable's,
        (topic("rates", "fmr", "b"), None),
        (topic("rates", "fpir", "a"), None),  # nor another metric's.
        (clause_topic("7.4.2.1"), "section 1"),
        (clause_topic("7.4.3"), None),
        (ORIGIN, "section A.1"),
    ],
)
def test_a_link_goes_to_the_nearest_block_that_is_about_the_same_thing(evidence, label):
    (text,) = outlined([Text("A finding.", evidence=evidence)])["summary"]
    assert (text["link"] and text["link"]["label"]) == label


def test_the_annex_stands_before_the_closing_section():
    sections = outlined([])["sections"]
    assert [(section["number"], section["title"]) for section in sections] == [
        ("1", "FNMR"), ("2", "FMR"), ("", "Annex"), ("", "Sign"),
    ]  # fmt: skip
    assert [(part["number"], part["title"]) for part in sections[2]["blocks"]] == [
        ("A.1", "Plan"),
        ("A.2", "FMR: Odds"),
    ]


def test_without_its_target_a_link_is_plain_text():
    html = to_html(outlined(FIRST_PAGE, [], contents=False), None).decode()
    assert not [tag for tag, _ in parsed(html).tags if tag == "a"]
    assert '<p class="flag">Changed.</p>' in html and ">B</th>" not in html


def test_latex_has_the_text_of_a_cell_and_no_column_of_links():
    (content,) = dict(latex_tables(outlined(FIRST_PAGE))).values()
    assert b"\npass (1.2\\%) \\\\\n" in content


def test_pdf_links_go_to_the_pages_of_their_targets():
    reader = PdfReader(io.BytesIO(to_pdf(outlined(FIRST_PAGE))))
    texts = [" ".join(page.extract_text().split()) for page in reader.pages]
    assert "Changed. (section A.1) Why. (Table 2)" in texts[0]
    pages = []
    for annotation in reader.pages[0]["/Annots"][:6]:
        destination = annotation.get_object()["/Dest"]
        if isinstance(destination, str):
            pages.append(reader.get_destination_page_number(reader.named_destinations[destination]))
        else:
            pages.append(reader.get_page_number(destination.get_object()[0].get_object()))
    expected = ["Origin y", "Table 2. By sex", "Table 3. Odd", "Table 2. By sex", "Table 2. By sex", "Table A1. All"]
    assert all(words in texts[page] for words, page in zip(expected, pages, strict=True))


def test_word_links_go_to_the_bookmarks_of_their_targets():
    body = docx.Document(io.BytesIO(to_word(outlined(FIRST_PAGE), None))).element.body
    targets = []
    for name in body.xpath(".//w:hyperlink/@w:anchor"):
        assert re.fullmatch(r"\w{1,40}", name)
        (bookmark,) = body.xpath(f".//w:bookmarkStart[@w:name='{name}']")
        targets.append("".join(bookmark.getparent().xpath(".//w:t/text()")))
    by_sex = "Table 2. By sex"
    assert targets[:6] == ["Origin", by_sex, "Table 3. Odd", by_sex, by_sex, "Table A1. All of a"]


def test_long_contents_list_every_section_in_order_with_its_page():
    parts = [Section(f"Part {number} " + "with a long title " * number, [Text("x")]) for number in range(9)]
    sections = [Section(f"Whole {number}", parts) for number in range(12)]
    reader = PdfReader(io.BytesIO(to_pdf(outlined([], sections))))
    texts = [page.extract_text() for page in reader.pages]
    text = " ".join(" ".join(texts).split())
    listed = re.findall(r"Whole (\d+)[ .]+(\d+)", text)[:12]
    assert [int(number) for number, _ in listed] == list(range(12))
    assert all(f"Whole {number}\n" in texts[int(page) - 1] for number, page in listed)


@pytest.fixture(params=[True, False], ids=["script", "no script"])
def phone(browser, tmp_path, request):
    path = tmp_path / "report.html"
    path.write_bytes(to_html(outlined(FIRST_PAGE), None))
    page = browser.new_page(viewport={"width": 390, "height": 700}, java_script_enabled=request.param)
    page.goto(path.as_uri())
    yield page
    page.close()


def is_on_screen(element):
    return element.is_visible() and 0 <= element.bounding_box()["y"] < 680


def test_a_link_into_a_closed_fold_opens_it(phone):
    assert not phone.locator("#table-a1").is_visible()
    phone.locator(".card a").click()
    assert is_on_screen(phone.locator("#table-a1"))


def test_on_a_phone_the_contents_are_within_reach_and_not_in_the_way(phone):
    contents, opener = phone.locator("#contents"), phone.get_by_role("link", name="Contents")
    phone.locator(".tile").click()
    assert is_on_screen(phone.locator("#table-2")) and is_on_screen(opener) and not contents.is_visible()
    opener.click()
    phone.get_by_role("link", name="Close").click()
    assert is_on_screen(phone.locator("#table-2")) and not contents.is_visible()
    opener.click()
    contents.get_by_role("link", name="2 FMR").first.click()
    assert is_on_screen(phone.locator("#s2")) and is_on_screen(opener) and not contents.is_visible()
