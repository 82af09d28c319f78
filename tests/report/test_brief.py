"""The brief, and the bounds on every report's length."""

import io

import pypdf
import pytest

import evenmatch
from evenmatch.report.build import build
from evenmatch.report.document import Figure
from evenmatch.report.view import View
from evenmatch.result.explain import ChangeRow
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.result.study import NoteRow
from evenmatch.result.verdicts import CriterionRow
from tests.report.helpers import made, rate, render, two_groups


def pages(pdf):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(io.BytesIO(pdf)).pages]


def crowded(systems, length):
    """Several metrics with gaps, alarms, thin groups, criteria and warnings, under names of this length."""

    def named(name):
        return name and (f"{name} " + "WIDE name " * length)[: length + 3].strip()

    rows = []
    for index in range(systems):
        system = named(f"s{index}")
        rows += [NoteRow(system=system, text=f"Remark {index}. " * 30, level=level) for level in ("notice", "warning")]
        rows.append(
            ConfoundingRow(system=system, variable="g", factor=f"f{index}", cramers_v=1, p_value=0, confounded=True)
        )
        for metric in ("fnmr", "fmr", "fter", "ftar"):
            for row in [*two_groups(True), rate(f"C{index}", 0.9, withheld=True, subjects=3)]:
                names = {key: named(getattr(row, key)) for key in ("group", "versus", "higher") if hasattr(row, key)}
                rows.append(row.model_copy(update={"system": system, "metric": metric, **names}))
            shared = {"system": system, "variable": "g", "group": named("B"), "versus": None, "metric": metric}
            shared |= {"estimate": 0.04, "lower": 0.02, "upper": 0.08}
            rows.append(ChangeRow(**shared, period="2026-04", alarm=True))
            rows += [
                CriterionRow(**shared, measure="rate", limit=limit, verdict="fail", point_verdict="fail")
                for limit in (0.001, 0.002, 0.003, 0.004)
            ]
    report = {"customer": "C" * length, "signatories": [{"role": "Reviewed by", "name": "N " * length}] * systems}
    return made(*rows, title="A title " * length, conclusions="- A point of the tester.\n" * 200, report=report)


@pytest.mark.parametrize(("systems", "length"), [(1, 3), (2, 30), (6, 300), (50, 10)])
def test_a_brief_has_four_pages_at_most_whatever_the_study(systems, length):
    printed = pages(render(crowded(systems, length), ["pdf"], brief=True)["report.pdf"])
    assert len(printed) <= 4
    for words in (
        "not the full report",
        "is wrongly rejected more often",
        "Alarm",
        "acceptance criteria",
        "Fails",
        "Reviewed by",
    ):
        assert words in " ".join(printed)


def test_the_demo_keeps_within_its_pages(demo, demo_files):
    assert len(pypdf.PdfReader(io.BytesIO(demo_files["report.pdf"])).pages) <= 62
    brief = pages(render(demo, ["pdf"], brief=True)["report.pdf"])
    assert len(brief) <= 4 and "could have missed" in " ".join(brief)
    assert "Candidate matcher passes; Installed matcher fails" in brief[0] and "about 60% more" in brief[0]


def test_the_brief_of_a_comparison_has_a_figure_and_a_table_to_hand_over(tmp_path):
    rows = "system,group,fnmr\na,F,0.02\na,M,0.01\nb,F,0.05\nb,M,0.04\n"
    (tmp_path / "rates.csv").write_text(rows)
    files = render(evenmatch.compare(tmp_path / "rates.csv")._results, ["svg", "tex"], brief=True)
    assert {name.partition("/")[0] for name in files} == {"figures", "tables"}


def test_the_conclusions_open_the_report_and_the_signatories_close_it():
    plan = {"conclusions": "Fit for *this* gate.", "report": {"signatories": [{"role": "Approved by"}]}}
    document = build(View(made(*two_groups(True), **plan)))
    assert any(getattr(block, "text", "") == plan["conclusions"] for block in document.summary)
    assert document.sections[-1].blocks[0].items == [("Approved by", "")]


def test_more_systems_bring_no_more_figures():
    def figures(blocks):
        return sum(bool(b.pictures) if isinstance(b, Figure) else figures(getattr(b, "blocks", ())) for b in blocks)

    assert figures(build(View(crowded(10, 3))).sections) == figures(build(View(crowded(40, 3))).sections) > 0
