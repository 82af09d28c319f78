"""The report's words for attempts, transactions and people. Expected values are those of the made-up rows."""

import pytest

from evenmatch.catalogue.metrics import METRICS, metric_entry
from evenmatch.errors import InputError
from evenmatch.report import notebook
from evenmatch.report.document import Band, Notice, Section, Table
from evenmatch.report.renderers.explorer import explorer_data
from evenmatch.report.sections.methods import methods_section
from evenmatch.report.sections.outcomes import find_outcomes
from evenmatch.report.sections.species import species_table
from evenmatch.report.sections.transactions import transactions_section
from evenmatch.report.view import View
from evenmatch.result.explain import StratumRow
from evenmatch.result.rates import RateRow, SweepRow
from evenmatch.result.scenario import FunnelRow, StageRow
from evenmatch.result.study import NoteRow
from evenmatch.result.verdicts import CriterionRow
from tests.report.helpers import first_page, made, terminal_of

TWO_SYSTEMS = {name: {"comparisons": {"path": "scores.csv"}} for name in ("s", "t")}


def counts(errors, trials):
    estimate = errors / trials
    limits = {"lower": estimate / 2, "upper": min(1, 2 * estimate + 0.01)}
    return {"subjects": 100, "errors": errors, "trials": trials, "estimate": estimate, **limits}


def rate(metric, errors, trials, system="s", group=None):
    return RateRow(system=system, variable=group and "g", group=group, metric=metric, **counts(errors, trials))


def stages(*names, system="s"):
    return [StageRow(system=system, stage=name) for name in names]


def funnel(**people):
    nobody = {"opted_out": 0, "not_enrolled": 0, "not_acquired": 0, "not_matched": None}
    return FunnelRow(system="s", variable=None, group=None, took_part=200, **(nobody | people))


def tables(section):
    found = []
    for block in section.blocks:
        if isinstance(block, Section):
            found += tables(block)
        elif isinstance(block, Table) and block.rows:
            found.append(block)
    return found


def cells_by_title(table):
    rows = [row for row in table.rows if not isinstance(row, Band)]
    return {getattr(row[0], "text", row[0]): row[1:] for row in rows}


def test_every_rate_says_what_it_is_of():
    for entry in [*METRICS.values(), metric_entry("exception:assisted")]:
        if entry.kind == "rate":
            for text in (entry.title, entry.label):
                assert any(word in text for word in ("attempt", "transaction", "people", "search", "sample", "check"))


def test_the_terminal_and_the_first_page_tell_attempts_from_transactions():
    results = made(rate("fnmr", 75, 675), rate("false_reject", 75, 675), rate("frr", 3, 600), rate("fter", 2, 100))
    terminal = terminal_of(results)
    assert "FNMR, % FRR, % FtER, % rejected attempts, % Everyone 11.11 (5.56–23.22) 0.50 (0.25–2.00) 2.00" in terminal
    assert "FNMR: false non-match rate per attempt. FRR: false reject rate per transaction." in terminal
    page = first_page(results)
    assert "(FRR) per 10,000 genuine transactions 50" in page
    assert "Rejected attempts per 10,000 genuine attempts 1,111" in page


@pytest.mark.parametrize("listed", [["compare"], []])
def test_a_system_without_a_log_is_not_measured(listed):
    rows = [rate("fnmr", 5, 100), rate("frr", 69, 5214), rate("gfrr", 183, 5328), rate("fnmr", 2, 100, system="t")]
    rows += [*stages("enrol", "acquire", "liveness", "compare"), *stages(*listed, system="t")]
    overview = tables(transactions_section(View(made(*rows, systems=TWO_SYSTEMS))))[0]
    cells = cells_by_title(overview)
    logged, plain = cells["False reject rate (FRR)"]
    assert (logged.below, plain.text) == ("69 of 5,214", "not measured")
    assert cells["Liveness check"][0] == "measured" and cells["Liveness check"][1].text == "not measured"
    assert cells["Comparison"] == ["measured", "measured"]
    assert "different stages" in overview.notes[0]
    assert "False accept rate (FAR)" not in cells


def test_a_plain_table_of_scores_has_no_section_on_transactions():
    assert not transactions_section(View(made(rate("fnmr", 5, 100), *stages("compare")))).blocks


def test_the_note_on_how_transactions_were_counted_stands_with_them():
    note = NoteRow(system="s", text="Run at another threshold.", code="other_threshold")
    assert Notice(note.text, "note") in transactions_section(View(made(rate("frr", 1, 100), note))).blocks


@pytest.mark.parametrize("has_liveness", [True, False])
def test_the_funnel_has_a_column_only_for_a_step_that_was_measured(has_liveness):
    rows = [rate("ftar", 0, 200), *stages("acquire")]
    if has_liveness:
        rows += [rate("bpcer", 40, 200), *stages("liveness"), funnel(not_live=40, served=160)]
    else:
        rows.append(funnel(served=200))
    (table,) = tables(transactions_section(View(made(*rows))))
    people = dict(zip([column.title for column in table.columns[1:]], cells_by_title(table)["Everyone"], strict=True))
    assert people["Not acquired"] == "0" and "Not enrolled" not in people
    assert people.get("Not live") == ("40 (20.0%)" if has_liveness else None)
    assert ("not live" in table.notes[0]) is not has_liveness


def test_species_are_shown_unasked_with_the_most_accepted_first():
    where = {"system": "s", "variable": None, "group": None, "metric": "iapar", "by": "attack_type"}
    species = [
        StratumRow(**where, level="print", **counts(2, 900)),
        StratumRow(**where, level="mask", **counts(22, 100)),
    ]
    results = made(rate("iapar", 24, 1000), *species)
    table = species_table(View(results), *find_outcomes(View(results)))
    assert [(row[1], row[3], row[4]) for row in table.rows] == [("mask", "100", "22"), ("print", "900", "2")]
    assert "“mask”: 2,200 per 10,000" in terminal_of(results)
    assert "“mask”, with 22 of 100 accepted" in first_page(results)


def test_the_methods_define_only_the_rates_that_were_measured():
    (facts,) = methods_section(View(made(rate("gfrr", 5, 100)))).blocks
    methods = dict(facts.items)
    assert "never succeeded" in methods[metric_entry("gfrr").title] and metric_entry("far").title not in methods


def test_the_explorer_does_not_set_the_verdict_of_one_level_beside_everyone():
    sweep = SweepRow(system="s", variable=None, group=None, metric="fnmr", threshold=0.5, trials=100, errors=5,
                     estimate=0.05, lower=0.01, upper=0.1)  # fmt: skip
    where = {"system": "s", "variable": None, "group": None, "versus": None, "metric": "fnmr", "measure": "rate"}
    figures = {"limit": 0.2, "estimate": 0.05, "lower": 0.01, "upper": 0.1, "point_verdict": "pass"}
    overall = CriterionRow(**where, **figures, verdict="pass")
    at_level = CriterionRow(**where, **figures, verdict="fail", by="phone", by_level="old")
    data = explorer_data(View(made(rate("fnmr", 5, 100), sweep, overall, at_level)))
    (table,) = data["systems"][0]["variables"][0]["views"][0]["tables"]
    assert [limit["verdict"] for limit in table["rates"][0]["limits"]] == ["pass"]
    assert table["rates"][0]["limits"][0]["note"] == "It does not pass for phone “old”."
    assert table["unit"] == "genuine attempts"


@pytest.mark.parametrize("metric", ["frr", "gfrr", "far"])
def test_a_notebook_draws_and_lists_a_rate_of_transactions_and_refuses_its_sweep(metric):
    results = made(rate(metric, 9, 200), rate(metric, 2, 100, group="A"), rate(metric, 7, 100, group="B"))
    assert notebook.group_summary(results, None, None)[metric].to_list() == [0.02, 0.07]
    figure = notebook.plot(results, "forest", metric, None, None)
    assert any("per transaction" in text.get_text() for text in figure.texts)
    for kind in ("sweep", "det", "distributions", "cross_group"):
        with pytest.raises(InputError, match="only at the threshold that was run"):
            notebook.plot(results, kind, metric, None, None)


def test_a_rate_that_was_not_measured_is_not_taken_for_a_misspelling_of_its_opposite():
    with pytest.raises(InputError, match="Choose from: 'fnmr', 'fmr'"):
        notebook.plot(made(rate("fnmr", 5, 100), rate("fmr", 1, 100)), "forest", "frr", None, None)
