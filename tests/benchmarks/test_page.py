import re

import pytest

from benchmarks.jobs import JOBS
from benchmarks.page import PAGE, with_table

TWO_PLACES = "# Page\n<!-- a -->\n<!-- end -->\ntext\n<!-- b -->\n| old |\n<!-- end -->\nlast\n"


def test_a_table_replaces_its_own_place_and_nothing_else():
    once = with_table(TWO_PLACES, "a", r"| \1 |")
    assert once == "# Page\n<!-- a -->\n| \\1 |\n<!-- end -->\ntext\n<!-- b -->\n| old |\n<!-- end -->\nlast\n"
    assert with_table(once, "a", r"| \1 |") == once
    assert with_table(once, "b", "| new |") == once.replace("old", "new")


@pytest.mark.parametrize("page", ["# Page\n", "<!-- a -->\n", TWO_PLACES.replace("<!-- end -->\ntext", "text")])
def test_a_missing_or_unclosed_place_is_refused(page):
    with pytest.raises(SystemExit, match="needs a place"):
        with_table(page, "a", "| new |")


@pytest.mark.parametrize("job", JOBS)
def test_the_page_has_one_table_for_each_job(job):
    place = PAGE.read_text(encoding="utf-8").partition(f"<!-- {job} -->")[2].partition("<!-- end -->")[0]
    assert place.count("| --- |") == 1


@pytest.mark.parametrize(
    ("headline", "job"), [("| 100 million trials", "parquet"), ("| 500 million trials", "half-billion")]
)
def test_the_readme_repeats_the_tables(headline, job):
    def line(text, start):
        return next(line for line in text.splitlines() if line.startswith(start))

    readme = (PAGE.parents[1] / "README.md").read_text(encoding="utf-8")
    table = PAGE.read_text(encoding="utf-8").partition(f"<!-- {job} -->")[2]
    figures = re.findall(r"\d[\d.]*", line(readme, headline).split("|")[2])
    cells = line(table, "| evenmatch, nothing skipped |").replace(" ", "").split("|")
    assert len(figures) == 2 and set(figures) <= set(cells)
