"""The table for papers. Expected rates are counted from the scores by a plain loop."""

import statistics

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.api.result import results_of
from evenmatch.report.document import Band
from evenmatch.report.side_by_side import side_by_side_tables
from evenmatch.report.view import View

GROUPS = ["a&b"] * 30 + ["c"] * 30 + ["d"] * 30 + ["thin"] * 4


def scores_of(seed):
    generator = np.random.default_rng(seed)
    probe = np.repeat(np.arange(len(GROUPS)), 20)
    reference = np.where(np.arange(len(probe)) % 2, probe, generator.integers(len(GROUPS), size=len(probe)))
    score = generator.normal(2.5 * (probe == reference))
    return pl.DataFrame({"probe_subject": probe, "reference_subject": reference, "score": score})


def evaluated(names, refusing=None):
    subjects = pl.DataFrame({"subject": range(len(GROUPS)), "g": GROUPS})
    scores = {name: scores_of(seed) for seed, name in enumerate(names)}
    if refusing:
        is_refused = (pl.col("probe_subject") < 30) & (pl.col("score") < 1.5)
        is_refused &= pl.col("probe_subject") == pl.col("reference_subject")
        scores[refusing] = scores[refusing].with_columns(score=pl.when(~is_refused).then("score"))
    return evenmatch.evaluate(scores=scores, subjects=subjects, by="g", threshold=1.5, skip="sweep,robustness")


def test_systems_stand_side_by_side_over_the_spread_at_the_threshold(tmp_path):
    result = evaluated(["old", "new"])
    (table,) = side_by_side_tables(View(results_of(result)))
    titles = [column if isinstance(column, str) else f"{column.above}, {column.title}" for column in table.columns]
    assert titles[1:5] == ["FMR (%), old", "FMR (%), new", "FNMR (%), old", "FNMR (%), new"]
    cell_of = {row[0]: row[titles.index("FNMR (%), new")] for row in table.rows if not isinstance(row, Band)}

    missed = {}
    for probe, reference, score in scores_of(1).rows():
        if probe == reference:
            missed.setdefault(GROUPS[probe], []).append(100 * (score < 1.5))
    rates = [statistics.mean(missed[group]) for group in ("a&b", "c", "d")]
    assert float(cell_of["c"]) == pytest.approx(rates[1], rel=0.005)
    assert float(cell_of["Standard deviation"]) == pytest.approx(statistics.stdev(rates), rel=0.005)
    assert float(cell_of["Largest over smallest"]) == pytest.approx(max(rates) / min(rates), rel=0.005)
    assert cell_of["thin"].endswith("*")

    result.write(tmp_path, "tex")
    assert r"a\&b" in (tmp_path / "tables" / "side-by-side-g.tex").read_text()


def test_a_model_does_not_look_perfect_by_refusing():
    (table,) = side_by_side_tables(View(results_of(evaluated(["old", "new"], refusing="new"))))
    (honest,) = side_by_side_tables(View(results_of(evaluated(["old", "new"]))))
    assert [column.above for column in table.columns[5:7]] == ["FNMR with failures (%)"] * 2
    assert table.rows[1][4] == "0" and "gave no score" in " ".join(table.notes)
    assert [row[5:7] for row in table.rows if not isinstance(row, Band)] == [
        row[3:5] for row in honest.rows if not isinstance(row, Band)
    ]


def test_many_systems_get_a_table_for_each_metric():
    tables = list(side_by_side_tables(View(results_of(evaluated("xyz")))))
    assert [table.name.split()[-1] for table in tables] == ["fmr", "fnmr", "eer", "min_dcf"]
    assert all(len(table.columns) == 4 for table in tables)
