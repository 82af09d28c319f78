"""The results by outcome. Expected values are those of the made-up rows, or are read from the result's own tables."""

import io

import pypdf
import pytest

import evenmatch
from evenmatch.api.simulate import simulate
from evenmatch.report import charts, style
from evenmatch.report.build import build
from evenmatch.report.document import Band, Fold, Notice, Table
from evenmatch.report.sections.criteria import criteria_section
from evenmatch.report.sections.findings import findings_section
from evenmatch.report.view import View
from evenmatch.result.rates import RateRow, SweepRow
from evenmatch.result.verdicts import AmendmentRow, CriterionRow
from tests.report.helpers import made, render


def blocks_in(blocks, folded=True):
    for block in blocks:
        is_folded = isinstance(block, Fold) or getattr(block, "in_annex", False)
        if folded or not is_folded:
            yield block
            yield from blocks_in(getattr(block, "blocks", ()), folded)


def tables_named(name, results, folded=True):
    blocks = blocks_in(build(View(results)).sections, folded)
    return [block for block in blocks if isinstance(block, Table) and block.name == name]


def text_of(cell):
    return cell if isinstance(cell, str) else f"{cell.text} {getattr(cell, 'below', '')}"


def cells_of(tables):
    """The text of each cell, by the title of its column and the first cell of its row."""
    cells = {}
    for table in tables:
        for row in table.rows:
            if not isinstance(row, Band):
                cells |= {(column.title, row[0]): text_of(row[at]) for at, column in enumerate(table.columns) if at}
    return cells


def rate(system, metric, errors, group=None):
    figures = {"estimate": errors / 1000, "lower": errors / 2000, "upper": errors / 500 or 0.004}
    where = {"system": system, "variable": group and "g", "group": group, "metric": metric}
    return RateRow(**where, subjects=100, trials=1000, errors=errors, **figures)


def study(*rows, **plan):
    systems = {row.system: {"comparisons": {"path": "scores.csv"}} for row in rows if row.system}
    return made(*rows, systems=systems, **plan)


@pytest.fixture(scope="module")
def vendors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendors")
    return evenmatch.evaluate(simulate(folder, kind="attempts", subjects=400, rows=3000, systems=3).plan)._results


def test_three_systems_keep_within_the_pages(vendors):
    reader = pypdf.PdfReader(io.BytesIO(render(vendors, ["pdf"])["report.pdf"]))
    (annex,) = [entry for entry in reader.outline if not isinstance(entry, list) and "Annex" in entry.title]
    assert reader.get_destination_page_number(annex) <= 40 and len(reader.pages) <= 100


def test_every_system_has_each_planned_rate_of_each_group_in_the_body(vendors):
    view = View(vendors)
    planned = [row for row in view.results.rates if row.group and row.trials and not view.is_exploratory(row.metric)]
    assert len({row.system for row in planned}) == 3
    blocks = blocks_in(build(view).sections, folded=False)
    tables = {block.name: cells_of([block]) for block in blocks if isinstance(block, Table) and "rates " in block.name}
    for row in planned:
        shown = tables[f"rates {row.metric}"][row.system, row.group].split("%")[0].split()[-1]
        assert float(shown) == pytest.approx(100 * row.estimate, rel=0.006)


def test_every_finding_is_listed_with_a_link_to_its_own_figures(demo):
    view = View(demo)
    links = []
    for block in blocks_in(findings_section(view).blocks):
        links += [cell for row in block.rows for cell in row] if getattr(block, "name", "") == "findings" else [block]
    evidence = {link.evidence[1:] for link in links if getattr(link, "evidence", None)}
    assert evidence == {(row.metric, row.system, row.variable) for row in view.findings.table} != set()


@pytest.mark.parametrize("count", [2, 7, 70])
def test_any_number_of_systems_have_their_rates_and_counts(count):
    rows = [rate(f"s{index}", "fnmr", 100 + index, group) for index in range(count) for group in (None, "A", "B")]
    cells = cells_of(tables_named("rates fnmr", study(*rows)))
    assert all(cells[row.system, row.group or "Everyone"].startswith(f"{row.errors / 10:.1f}%") for row in rows)
    counts = [row for table in tables_named("counts fnmr", study(*rows)) for row in table.rows]
    assert [row[4] for row in counts if not isinstance(row, Band)] == [str(row.errors) for row in rows]


def test_a_system_that_lacks_an_outcome_is_not_measured_in_it():
    rows = [rate(system, "fnmr", 10) for system in "st"] + [rate("s", "fter", 10, group) for group in (None, "A")]
    results = study(*rows, rate("search", "fnir", 10))
    cells = cells_of(tables_named("rates fter", results))
    assert cells["t", "Everyone"] == cells["t", "A"] == "not measured"
    (section,) = [section for section in build(View(results)).sections if "(FtER)" in section.title]
    assert "not measured for systems “t” and “search”" in section.blocks[0].text


def test_an_exploratory_outcome_without_findings_has_only_a_line():
    rows = [rate("s", metric, 10, group) for metric in ("fnmr", "frr") for group in (None, "A")]
    results = study(*rows, analysis={"metrics": ["fnmr"]})
    assert tables_named("rates fnmr", results, folded=False) and not tables_named("rates frr", results)
    (table,) = tables_named("other outcomes", results)
    assert [row[2:] for row in table.rows] == [["1.00% (0.500 to 2.00)", "not compared"]]


def test_one_chart_has_every_curve_and_the_point_of_a_system_without_scores():
    where = {"system": "scores", "variable": None, "group": None, "trials": 1000}
    rows = [
        SweepRow(**where, metric=metric, threshold=threshold, errors=errors, estimate=errors / 1000)
        for metric, threshold, errors in [("fmr", 1, 50), ("fnmr", 1, 2), ("fmr", 2, 5), ("fnmr", 2, 20)]
    ]
    rows += [rate("scores", "fmr", 5), rate("scores", "fnmr", 20), rate("half", "fnmr", 20)]
    rows += [rate("decisions", "fmr", 0), rate("decisions", "fnmr", 30)]
    view = View(study(*rows))
    figure = style.live_figure(*charts.systems_det_chart(view, view.systems, of_searches=False))
    with_scores, decisions = (
        [tuple(point) for point in line.get_xydata() if point[0] > 0] for line in figure.axes[0].lines
    )
    assert with_scores == [(0.005, 0.02), (0.05, 0.002), (0.005, 0.02)]  # The operating point, and then the curve.
    assert decisions == [(0.004, 0.03)]
    assert "upper limit" in figure.legends[0].get_texts()[1].get_text()


def criterion(system, limit, verdict):
    where = {"system": system, "variable": None, "group": None, "versus": None, "metric": "fnmr", "measure": "rate"}
    return CriterionRow(
        **where, limit=limit, estimate=0.1, lower=0.05, upper=0.2, verdict=verdict, point_verdict=verdict
    )


def test_a_failure_reads_as_one_and_a_loosened_limit_stands_beside_its_verdict():
    limits = [
        {"metric": "fnmr", "limit": 0.03, "system": "s", "source": "The tender"},
        {"metric": "fnmr", "limit": 0.3, "system": "t"},
    ]
    loosened = AmendmentRow(
        system="t", field="criteria[2]", change="limit", metric="fnmr", measure="rate", old=0.03, new=0.3
    )
    rows = [rate("s", "fnmr", 100), rate("t", "fnmr", 100), criterion("s", 0.03, "fail"), criterion("t", 0.3, "pass")]
    section = criteria_section(View(study(*rows, loosened, criteria=limits)))
    (table,) = [block for block in section.blocks if isinstance(block, Table)]
    tender, failed, other, passed = table.rows
    assert "Source: The tender" in tender.text and "Source" not in other.text
    assert failed[2] == "" and failed[3].text == "10.0% (5.00% to 20.0%) is over the limit of 3%"
    assert failed[3].evidence == ("rates", "fnmr", "s")
    assert passed[2].text == "changed after registration" and "from 3% to 30%" in table.notes[0]
    assert any("from 3% to 30%" in block.text for block in section.blocks if isinstance(block, Notice))
