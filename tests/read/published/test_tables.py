import json
import runpy
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest

import evenmatch
from tests.analysis.comparison.helpers import labels, one, write_study

EXAMPLE = Path(__file__).parents[3] / "examples" / "many-systems"
WIDE = "Algorithm,FNMR.F.Asian,FMR.F.Asian,FNMR.M.Asian,FMR.M.Asian\nx-1,0.003,3e-5,0.007,1e-5\n007,0.02,2e-5,0,4e-5\n"
RATES = {
    ("x-1", "F.Asian", "fnmr"): 0.003, ("x-1", "F.Asian", "fmr"): 3e-5, ("x-1", "M.Asian", "fnmr"): 0.007,
    ("x-1", "M.Asian", "fmr"): 1e-5, ("007", "F.Asian", "fnmr"): 0.02, ("007", "F.Asian", "fmr"): 2e-5,
    ("007", "M.Asian", "fnmr"): 0, ("007", "M.Asian", "fmr"): 4e-5,
}  # fmt: skip
LONG = "system,group,metric,rate\n" + "".join(f"{s},{g},{m.upper()},{r}\n" for (s, g, m), r in RATES.items())


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return evenmatch.compare(tmp_path / "table.csv", **options)

    return read


def rates(result):
    return {row[:3]: row[3] for row in result.rates.select("system", "group", "metric", "estimate").rows()}


def ledger(result):
    return dict(result.ledger.select("reason", "rows").rows())


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        LONG,
        WIDE.replace("0.003", "0.3%").replace("0.007", "0.7 %"),
        WIDE.replace("FNMR.M.Asian", "fnmr_M.Asian (%)").replace("0.007", "0.7"),
        WIDE.replace("FNMR.F.Asian", "F.Asian FNMR"),
        "Published rates\n\n" + WIDE.replace(",", ";").replace("0.", "0,"),
        "," + WIDE.replace("\nx-1", "\n1,x-1").replace("\n007", "\n2,007"),
        LONG.replace("007,F.Asian,FMR", "007,f.asian. ,fmr"),
        "Vendor,Group,FNMR,FMR\nx-1,F.Asian,0.003,3e-5\nx-1,M.Asian,0.007,1e-5\n007,F.Asian,0.02,2e-5\n007,M.Asian,0,4e-5\n",
    ],
)
def test_every_layout_gives_the_same_rates(read, text):
    result = read(text)
    assert rates(result) == RATES
    assert set(result.rates["variable"]) == {"group"}


def test_a_frame_gives_the_same_rates():
    frame = pd.DataFrame([(*key, rate) for key, rate in RATES.items()], columns=["system", "group", "metric", "rate"])
    assert rates(evenmatch.compare(frame)) == RATES


def test_row_order_changes_nothing(read):
    header, *rows = LONG.splitlines()
    first, second = read(LONG, aggregate=True), read("\n".join([header, *reversed(rows)]), aggregate=True)
    assert all(getattr(first, name).equals(getattr(second, name)) for name in first.tables)


def test_without_counts_there_are_estimates_only(read):
    result = read(WIDE)
    assert result.rates["lower"].is_null().all() and result.differentials["lower"].is_null().all()
    assert one(result.systems, system="x-1", metric="fnmr")["estimate"] == 0.005
    assert one(result.differentials, system="x-1", metric="fnmr", measure="ratio")["magnitude"] == pytest.approx(7 / 3)
    undefined = one(result.differentials, system="007", metric="fnmr", measure="max_over_geomean")
    assert undefined["estimate"] is None and "rate is 0" in undefined["note"]
    assert one(result.differentials, system="007", metric="fnmr", measure="gini")["estimate"] == 1


def test_with_counts_there_are_intervals_marked_as_independent(read):
    result = read(
        "system,variable,group,metric,errors,trials,subjects\n"
        'a,sex,F,fnmr,30,"1,000",200\na,sex,M,fnmr,0,"3,000",300\na,sex,X,fnmr,5,50,10\n'
    )
    row = one(result.rates, group="F")
    assert (row["lower"], row["upper"]) == pytest.approx(tuple(binomtest(30, 1000).proportion_ci()))  # SciPy's exact.
    assert one(result.systems)["estimate"] == 35 / 4050
    assert one(result.rates, group="X")["withheld"]
    # The zero rule puts 1/3000 for M, and the thin group is left out.
    assert one(result.differentials, measure="max_over_geomean")["estimate"] == pytest.approx(90**0.5)
    assert all(table["note"].str.contains("independent").all() for table in (result.rates, result.differentials))


def test_a_total_is_not_taken_for_a_group(read):
    result = read("system,group,metric,rate\na,F,fnmr,0.01\na,M,fnmr,0.03\na,Overall,fnmr,0.025\n")
    assert one(result.systems)["estimate"] == 0.025
    assert one(result.systems)["gini"] == pytest.approx(0.5)


def test_every_row_is_in_the_ledger(read):
    result = read(LONG + "x-1,F.Asian,FMR,3e-5\nx-1,F.Asian,EER,12\nx-1,M.Black,FMR,n/a\nTotal,,,7.5\n")
    assert ledger(result) == {"used": 8, "duplicate": 1, "other_metric": 1, "no_rate": 1, "summary_row": 1}
    assert rates(result) == RATES
    assert result.notes["text"].str.contains("'EER'").any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIDE.replace("0.02", "2.5"), r"line 3.*not a rate from 0 to 1"),
        (WIDE.replace("0.02", "-0.1"), "not a rate"),
        (WIDE.replace("0.02", "inf"), "not a rate"),
        (WIDE.replace("0.02", "<0.001"), "line 3.*not a number"),
        (WIDE.replace("007,0.02", ",0.02"), "line 3.*blank"),
        (LONG + "x-1,F.Asian,FMR,0.5\n", "line 10.*differs from that in.*line 3"),
        ("system,group,metric,errors,trials\na,F,fmr,9,3\n", "swapped"),
        ("system,group,metric,errors,trials\na,F,fmr,1.5,30\n", "not a count"),
        ("system,group,metric,errors,trials\na,F,fmr,1,30.000\n", "may be thousands"),
        ("system,group,metric,rate,errors,trials\na,F,fmr,0.5,5,1000\n", "is not 5 errors in 1,000"),
        ("system,group,metric,score\na,F,fmr,0.1\n", "needs `rate`"),
        ("system,metric,rate\na,fmr,0.1\n", "no column 'group'"),
        ("system,FMR,FNMR\na,0.1,0.1\n", "no rate of any group"),
        ("probe,reference,score\na,b,0.1\n", "no column names a metric"),
    ],
)
def test_bad_tables_are_refused_with_the_place(read, text, message):
    with pytest.raises(evenmatch.InputError, match=f"table.csv.*{message}"):
        read(text)


def test_several_results_files_keep_their_intervals_and_are_told_apart(tmp_path, cli):
    evaluations = {}
    for name, fnmr, men in (("first", 0.05, 60), ("second", 0.2, 70)):
        (tmp_path / name).mkdir()
        plan = write_study(tmp_path / name, {"sex": labels(F=60, M=men)}, {"sut": fnmr}, "[variables.sex]")
        evaluations[name] = evenmatch.evaluate(plan, skip=["scores", "sweep", "robustness"])
        evaluations[name].write(tmp_path / name, "json")
    files = [tmp_path / name / "results.json" for name in evaluations]
    assert cli("compare", *files, "--out", tmp_path / "both", "--format", "json").exit_code == 0
    both = evenmatch.load(tmp_path / "both")
    for position, alone in enumerate(evaluations.values(), 1):
        row = one(both.systems, system=f"sut (results {position})", metric="fnmr")
        gini = one(alone.differentials, metric="fnmr", measure="gini")
        assert row["upper"] == one(alone.rates, metric="fnmr", variable=None)["upper"]
        assert (row["gini"], row["gini_upper"]) == pytest.approx((gini["estimate"], gini["upper"]))
    assert both.notes["text"].str.contains("did not face the same trials").any()
    assert evenmatch.compare(list(evaluations.values())).systems["gini"].equals(both.systems["gini"])
    refused = cli("compare", *files, "--out", tmp_path / "first", "--format", "json")
    assert refused.exit_code == 2 and "would replace an input" in refused.stderr
    changed = json.loads(files[0].read_bytes())
    changed["provenance"]["confidence"] = 0.9
    files[0].write_text(json.dumps(changed), encoding="utf-8")
    with pytest.raises(evenmatch.InputError, match="different levels"):
        evenmatch.compare(files)


def test_a_weight_asks_for_the_aggregates(cli, tmp_path):
    (tmp_path / "table.csv").write_text("system,FMR.F,FMR.M,FNMR.F,FNMR.M\na,0.001,0.002,0.01,0.02\n")
    assert (
        cli("compare", tmp_path / "table.csv", "--weight", "0.3", "--out", tmp_path, "--format", "json").exit_code == 0
    )
    assert set(evenmatch.load(tmp_path).aggregates["weight"]) == {0.3}


def test_the_example_is_what_its_script_makes(tmp_path):
    runpy.run_path(str(EXAMPLE / "make_table.py"))["main"](tmp_path / "made.csv")
    assert (tmp_path / "made.csv").read_text().splitlines() == (
        EXAMPLE / "synthetic-rates.csv"
    ).read_text().splitlines()


def test_the_example_shows_that_fdr_hardly_responds_to_fmr(tmp_path, cli):
    assert cli("compare", EXAMPLE / "synthetic-rates.csv", "--aggregate", "--out", tmp_path).exit_code == 0
    result = evenmatch.load(tmp_path)
    assert (result.rates["system"].n_unique(), result.rates["group"].n_unique()) == (126, 8)
    shares = dict(result.aggregate_audit.filter(weight=0.5).select("measure", "false_match_share").rows())
    assert shares["fdr"] < 0.03 and shares["garbe"] > 0.4
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "FDR hardly responds to FMR" in report and "Outside the standard" in report


@pytest.mark.parametrize(
    "text",
    [
        "system,group,metric,rate\n<b>x</b>,$5,fnmr,0.1\n",
        "system,group,metric,rate\na,F,fnmr,0\na,M,fnmr,0\nb,F,fnmr,0\nb,M,fnmr,0\na,F,fmr,0\na,M,fmr,0\nb,F,fmr,0\nb,M,fmr,0\n",
        "system,group,metric,rate\na,F,fnmr,0.1\na,M,fnmr,0.2\nb,X,fnmr,0.1\nb,Y,fnmr,0.3\na,F,fmr,0.1\na,M,fmr,0.1\n",
        "Algorithm,FNMR.F,FNMR.M,FMR.F,FMR.M\n<b>x</b>,0.1,0.1,0.01,0.01\n_$y$,0.1,0.1,0.01,0.01\n",
    ],
)
def test_odd_tables_still_give_a_report(read, tmp_path, text):
    result = read(text, aggregate=True)
    result.write(tmp_path / "out")
    assert "<b>x" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert evenmatch.load(tmp_path / "out").rates.equals(result.rates)


SUCCESS = {("a", "North", "fnmr"): 0.05, ("a", "South", "fnmr"): 0.2}
"""One less 95% and 80%."""


@pytest.mark.parametrize(
    "text",
    [
        "Model,Group,TAR\na,North,0.95\na,South,0.8\n",
        "Model,Group,TAR@FAR=1e-4\na,North,95\na,South,80\na,Avg.,87.5\n",
        "Model,North TPR @ FPR=0.1% (%),South TPR @ FPR=0.1% (%)\na,95.0,80.0\n",
        "system,group,metric,rate\na,North,tmr,95%\na,South,tmr,80%\na,Std,tmr,7%\n",
        "Model,FNMR North,FNMR South,TAR North,TAR South\na,0.05,0.2,0.9,0.8\n",
        "Model,FNMR North,FNMR North CI low,FNMR South,FNMR Max/Min,FNMR Std. dev.,FNMR SD\n"
        "a,0.05,0.04,0.2,4,0.1,0.1\n",
        "# Zoo\n\nText.\n\n"
        "| Model | TAR North (%) | TAR South (%) |\n|:--|--:|--:|\n| [a](x) | **95.0** | 80 |\n\nMore.\n",
    ],
)
def test_success_rates_are_turned_round_and_summaries_are_no_groups(read, text):
    assert {key: rate for key, rate in rates(read(text)).items() if key[1]} == SUCCESS


def test_a_country_code_is_not_taken_for_a_statistic(read):
    assert {group for _, group, _ in rates(read("Model,FNMR SE,FNMR NO\na,0.1,0.2\n"))} >= {"SE", "NO"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Model,FNMR Overall,FNMR Min,FNMR Max\na,0.2,0.1,0.3\n", "no rate of any group, since 'FNMR Min', 'FNMR Max'"),
        ("Model,Group,TAR@FAR=1e-4,TAR@FAR=1e-3\na,North,0.9,0.95\n", "several operating points"),
        ("|Model|TAR N|\n|-|-|\n|a|1|\n\n" * 2, "2 Markdown tables"),
    ],
)
def test_a_table_that_cannot_be_compared_says_why(read, text, message):
    with pytest.raises(evenmatch.InputError, match=message):
        read(text)


def test_frr_and_far_are_rates_of_transactions_only_beside_fnmr_and_fmr(read):
    loose = "x,F,FRR,0.1\nx,M,FRR,0.2\nx,F,FAR,0.01\nx,M,FAR,0.02\n"
    both = "y,F,FRR,0.01\ny,M,FRR,0.02\ny,F,FNMR,0.3\ny,M,FNMR,0.4\n"
    result = read("system,group,metric,rate\n" + loose + both)
    assert rates(result) == {
        ("x", "F", "fnmr"): 0.1, ("x", "M", "fnmr"): 0.2, ("x", "F", "fmr"): 0.01, ("x", "M", "fmr"): 0.02,
        ("y", "F", "frr"): 0.01, ("y", "M", "frr"): 0.02, ("y", "F", "fnmr"): 0.3, ("y", "M", "fnmr"): 0.4,
    }  # fmt: skip
    assert "FRR was read as FNMR." in result.notes["text"].to_list()
