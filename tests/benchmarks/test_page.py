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
    ("headline", "row"),
    [
        ("| 100 million trials", "| evenmatch, nothing skipped |"),
        ("| 500 million trials", "| evenmatch, nothing skipped |"),
    ],
)
def test_the_readme_repeats_the_tables(headline, row):
    def line(path, start):
        return next(line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith(start))

    figures = re.findall(r"\d[\d.]*", line(PAGE.parents[1] / "README.md", headline).split("|")[2])
    assert len(figures) == 2 and set(figures) <= set(line(PAGE, row).replace(" ", "").split("|"))
