"""The tables of docs/performance.md, each between a comment with its job's name and `<!-- end -->`."""

from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_END = "<!-- end -->"


def with_table(page, job, table):
    before, start, rest = page.partition(f"<!-- {job} -->\n")
    old, end, after = rest.partition(_END)
    if not start or not end or "<!--" in old:
        raise SystemExit(f"{PAGE.name} needs a place for {job}, from <!-- {job} --> to {_END}")
    return f"{before}{start}{table}\n{end}{after}"
