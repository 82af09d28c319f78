"""The flags that a revised report sets beside a verdict, in both editions."""

import polars as pl
import pytest

import evenmatch
from evenmatch.api.result import results_of
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from tests.diffing.helpers import evaluated, limit, scores
from tests.diffing.test_outputs import run

ONLY_D_FAILS = scores({"A": 1, "B": 1, "C": 1, "D": 4})


@pytest.mark.parametrize(
    ("table", "new_limit", "caveat", "flag"),
    [
        (ONLY_D_FAILS, 0.6, "comes after a required limit was eased", "was loosened, or is no longer applied"),
        (ONLY_D_FAILS.filter(pl.col("score") > 0.1), 0.2, "may be owed to refusing", "a verdict may rest on that"),
    ],
)
def test_every_edition_flags_a_pass_that_was_not_earned(tmp_path, table, new_limit, caveat, flag):
    (earlier,) = evaluated(ONLY_D_FAILS, **limit(0.2, scope="groups")).write(tmp_path / "first", "json")
    report = {"supersedes": str(earlier), "reason": "Resubmitted."}
    evaluated(table, report=report, **limit(new_limit, scope="groups")).write(tmp_path / "second", "json")
    for edition, options in {"private": [], "public": ["--public"]}.items():
        assert run("report", tmp_path / "second", "--out", tmp_path / edition, *options).exit_code == 0
        view = View(results_of(evenmatch.load(tmp_path / edition)))
        opening, verdicts = first_page(view).summary[:2]
        assert "passes. The verdict on" in opening.text and caveat in opening.text
        assert flag in verdicts.items[0].flags[0].text
    assert "old limit" not in (tmp_path / "public/report.html").read_text(encoding="utf-8")
    assert evenmatch.load(tmp_path / "public").vendor_changes.select("old", "eased").rows() == [(None, None)]
