import base64
import re
from xml.etree import ElementTree

import pytest

import evenmatch
from evenmatch.api.check import check
from evenmatch.api.simulate import simulate
from evenmatch.errors import printable
from evenmatch.plan.statements import is_stated
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from tests.report.helpers import HOSTILE, html_of, made, parsed, rate, words_of, write_study


def figure_texts(html):
    sources = [attributes["src"] for tag, attributes in parsed(html).tags if tag == "img"]
    roots = [ElementTree.fromstring(base64.b64decode(source.partition(",")[2])) for source in sources]
    return [[node.text for node in root.iter("{http://www.w3.org/2000/svg}text")] for root in roots]


def texts_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str) and " " in value and is_stated(value):
        yield " ".join(value.split())


@pytest.mark.parametrize("files", ["demo_files", "hostile_files"])
def test_in_a_browser_it_is_offline_quiet_and_fits_a_phone(browser, files, request, tmp_path):
    path = tmp_path / "report.html"
    path.write_bytes(request.getfixturevalue(files)["report.html"])
    page, complaints, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (360, 800, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    images = page.evaluate("[...document.images].map(image => [image.naturalWidth, image.alt.length])")
    assert images and all(width > 0 and letters > 20 for width, letters in images)
    assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def test_hostile_names_stay_text(hostile_files):
    html = hostile_files["report.html"].decode()
    assert [given.get("id") for tag, given in parsed(html).tags if tag == "script"] == ["explorer-data", None]
    assert not re.search(r"[\x00-\x08\x1b]", html)
    text, drawn = words_of(html), {label for labels in figure_texts(html) for label in labels}
    assert "$a^2$ b <b>c</b>" in text
    for name in map(printable, HOSTILE):
        assert name in text
        assert name in drawn or len(name) > 20


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return evenmatch.evaluate(write_study(tmp_path_factory.mktemp("small"), ["_other", "$a$"]))._results


@pytest.fixture(scope="module")
def small_html(small):
    return html_of(small)


def test_a_name_with_an_underscore_stays_in_the_legend(small_html):
    curves = [labels for labels in figure_texts(small_html) if "Threshold" in labels and "Ratio" not in str(labels)]
    assert curves and all({"_other", "$a$"} <= set(labels) for labels in curves)


def test_the_demo_covers_clause_7_and_ends_with_provenance(demo_files):
    html = demo_files["report.html"].decode()
    clauses = re.findall(r'<h2>.*?"clause">Clause (7[\d.]+)', html)
    assert {"7.1", "7.2", "7.3", "7.4.2", "7.4.3", "7.4.4", "7.5", "7.6"} <= set(clauses)
    assert re.findall(r"<h[23]>(?:<span.*?</span> )?([\w ]+)", html)[-2:] == ["Provenance", "Sign"]


def test_every_statement_of_the_plan_is_printed(demo, demo_plan, demo_files):
    statements = list(texts_in(demo.plan.model_dump(mode="json", exclude_unset=True)))
    assert len(statements) > 20
    for html in (demo_files["report.html"].decode(), html_of(check(demo_plan)._results)):
        text = words_of(html)
        assert [statement for statement in statements if statement not in text] == []


def test_every_rate_and_requirement_is_printed(demo, demo_files):
    text = words_of(demo_files["report.html"].decode())
    view = View(demo)
    planned = [row for row in view.results.rates if not view.is_exploratory(row.metric)]
    assert {row.metric for row in planned} >= {"fmr", "fnmr", "fter", "ftar"}
    for row in planned:
        assert not row.group or f"{row.group} {row.subjects:,} {row.trials:,} {row.errors:,} " in text
    assert all(f"{row.id} " in text for row in demo.conformance)


def test_a_placeholder_is_not_printed_as_a_statement():
    text = words_of(html_of(made(rate(None, 0.1), objectives="TODO: say why")))
    assert "say why" not in text
    assert "the plan holds a placeholder" in text


def test_a_section_with_nothing_to_show_is_left_out():
    headings = " ".join(re.findall(r"<h[234]>.*", html_of(made(rate(None, 0.1)))))
    assert "(FNMR)" in headings
    assert not re.search("Benchmarks|Exception|Score|Regression|Gallery|criteria", headings)


def test_results_json_alone_gives_the_same_report(small, small_html, tmp_path):
    (tmp_path / "results.json").write_bytes(small.to_json())
    assert html_of(evenmatch.load(tmp_path)._results) == small_html


def test_a_public_report_names_no_system_and_no_file(demo):
    html = html_of(make_public(demo))
    everything = words_of(html) + str(figure_texts(html))
    assert "System A" in everything
    assert not re.search(r"installed|System System|\.csv|\.parquet", everything, re.IGNORECASE)


def test_a_comparison_of_published_rates_has_no_plan(tmp_path):
    table = tmp_path / "rates.csv"
    table.write_text("Algorithm,FNMR.F,FNMR.M,FMR.F,FMR.M\nx,0.02,0.01,1e-4,2e-4\ny,0.03,0.03,1e-4,1e-4\n")
    text = words_of(html_of(evenmatch.compare(table)._results))
    assert text.count("Provenance") == 2  # In the contents, and as a heading.
    assert "short list" in text
    assert "Test plan" not in text


def test_many_groups_and_systems_keep_their_detail_folded(tmp_path):
    groups = [f"group {index:02}" for index in range(40)]
    plan = write_study(tmp_path, groups, systems=3, plan="[analysis]\nskip = ['scores', 'sweep', 'robustness']")
    html = html_of(evenmatch.evaluate(plan)._results)
    performance = html[html.index("</span> How to read the results") : html.index("</span> Systems compared")]
    unfolded = re.sub(r"<details>.*?</details>", "", performance, flags=re.DOTALL)
    assert unfolded.count("<tr>") < 40 < performance.count("<tr>") / 10
    assert any(set(groups) <= set(labels) for labels in figure_texts(unfolded))


def test_the_gallery_stands_beside_every_search_result(tmp_path):
    study = simulate(tmp_path, kind="searches", subjects=300, rows=6000, groups=2)
    html = html_of(evenmatch.evaluate(study.plan)._results)
    for title in ("People missed by a search", "False alerts in searches", "Across thresholds"):
        after = re.search(rf"</span> {title}.*?</h\d>\s*(.*)", html)[1]
        assert "Search results hold for this gallery only" in after


def test_thresholds_by_group_are_called_differential_treatment(tmp_path):
    study = simulate(tmp_path, kind="group_thresholds", subjects=200, rows=8000, groups=2)
    html = html_of(evenmatch.evaluate(study.plan)._results)
    assert "treats demographic groups differently" in words_of(html[: html.index("<nav")])
    assert "exercises differential treatment" in words_of(html)
    assert "The two labellings of the same people" in html
