"""What a public edition keeps of vendors, labels, amendments and durations, and what it takes of a Word template."""

import io
import re
import zipfile

import docx
import polars as pl
import pytest
from docx.shared import Mm
from PIL import Image

import evenmatch
from tests.analysis.comparison.helpers import labels, write_study

SKIP = ["scores", "sweep", "robustness"]
PLAN = """
[variables.tone]
label = "Skin tone"
unit = "L*"
bins = [45, 58, 77.7]
group_labels = { "<45" = "Darker skin", "45 to <58" = "Zenith's medium", "77.7+" = "Palest" }
[variables.face_shape]
label = "Shape by Quasar"
[[criteria]]
metric = "fnmr"
limit = 0.2
scope = "overall"
[systems.one]
label = "Quasar 4, face match"
vendor = "Zenith Ltd"
[systems.three]
vendor = "Zenith Ltd"
[systems.four]
vendor = "Nadir"
"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    people = {"tone": [40] * 60 + [50] * 60 + [60] * 60 + [80] * 2, "face_shape": ["oval", "zenith-like"] * 91}
    systems = {"one": 0.4, "two": 0.1, "three": 0.02, "four": 0.6}
    return evenmatch.evaluate(write_study(tmp_path_factory.mktemp("study"), people, systems, PLAN), skip=SKIP)


def test_a_vendor_keeps_its_systems_and_its_verdict(private):
    public = private.public()
    vendors = {name: system.vendor for name, system in public.plan.systems.items()}
    assert vendors == {"System A1": "Vendor A", "System A2": "Vendor A", "System B": None, "System C": "Vendor C"}
    names = pl.col("vendor").replace({"Vendor A": "Zenith Ltd", "System B": "two", "Vendor C": "Nadir"})
    assert public.verdicts.with_columns(names).sort("vendor").equals(private.verdicts.sort("vendor"))


def test_labels_are_kept_unless_they_name_a_maker_or_a_hidden_group(private):
    public = private.public()
    tone = public.plan.variables["tone"]
    assert (tone.label, tone.unit, tone.group_labels) == ("Skin tone", "L*", {"<45": "Darker skin"})
    assert "face_shape" in public.plan.variables, "a word of the trade in a label names no maker"
    assert not re.search(rb"zenith|quasar|nadir|palest", public._results.to_json().lower())


def test_an_amendment_names_no_private_kind_of_exception_or_threshold(tmp_path):
    criterion = '[[criteria]]\nmetric = "exception:Smith fainted"\nlimit = 0.1\n'
    plan = write_study(tmp_path, {"sex": ["F", "M"] * 30}, {"acme": 0.3, "zeta": 0.1}, "[variables.sex]\n" + criterion)
    evenmatch.check(plan, register=True)
    plan.write_text(plan.read_text("utf-8").replace(criterion, "").replace("0.5", "0.5123"), encoding="utf-8")
    public = evenmatch.evaluate(plan).public()
    changes = [(f"System {letter}", change) for letter in "AB" for change in ("removed", "threshold")]
    assert public.amendments.select("system", "change").rows() == changes
    assert not re.search(rb"smith|0\.5123\b", public._results.to_json().lower())


def test_the_durations_of_published_groups_have_their_figures(tmp_path):
    people = pl.DataFrame({"subject": range(110), "age": labels(older=40, younger=40, rare=15, odd=15)})
    seconds = [(47 if person < 40 else 23) + person % 2 * 2 - 1 for person in range(110)]
    log = pl.DataFrame({"subject": range(110), "stage": "enrol", "duration": seconds})
    plan = {"format": 1, "subjects": {"path": people}, "variables": {"age": {}}}
    public = evenmatch.evaluate(plan | {"systems": {"a": {"transactions": {"path": log}}}}).public()
    assert public.durations.drop_nulls("group").select("group", "mean").rows() == [("older", 47), ("younger", 23)]
    public.write(tmp_path, "html")
    rows = re.findall(r"<tr.*?</tr>", (tmp_path / "report.html").read_text(encoding="utf-8"), re.DOTALL)
    of_older = [re.sub(r"<[^>]+>", " ", row) for row in rows if re.search(r">[Oo]lder<", row)]
    assert any(re.search(r"\b47\b", row) for row in of_older)
    assert not [row for row in of_older if not re.search(r"\d", row)]


def test_a_public_edition_takes_a_templates_styles_and_page_and_no_header(private, tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (3, 3), "red").save(picture, "png")
    template = docx.Document()
    template.settings.odd_and_even_pages_header_footer = True
    template.core_properties.author = "Telltale"
    template.styles["Normal"].font.name = "Garamond"
    for section in (template.sections[0], template.add_section()):
        section.page_width, section.different_first_page_header_footer = Mm(254), True
        for pages in ("", "first_page_", "even_page_"):
            for part in (getattr(section, f"{pages}header"), getattr(section, f"{pages}footer")):
                part.is_linked_to_previous = False
                part.paragraphs[0].add_run("Telltale").add_picture(picture)
    template.save(tmp_path / "template.docx")

    for name, result in (("private", private), ("public", private.public())):
        result.write(tmp_path / name, "docx", brief=True, template=tmp_path / "template.docx")
        with zipfile.ZipFile(tmp_path / name / "report.docx") as archive:
            parts = [archive.read(member) for member in archive.namelist()]
        assert any(b"Telltale" in part for part in parts) == (name == "private")
        assert (picture.getvalue() in parts) == (name == "private")
        report = docx.Document(str(tmp_path / name / "report.docx"))
        assert (report.sections[0].page_width, report.styles["Normal"].font.name) == (Mm(254), "Garamond")
