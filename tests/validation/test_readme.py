"""The README's headline figures follow from the tables of the validation page."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "validation.md").read_text(encoding="utf-8")


def headline(start):
    line = next(
        line for line in (ROOT / "README.md").read_text(encoding="utf-8").splitlines() if line.startswith(start)
    )
    return [float(figure) for figure in re.findall(r"([\d.]+)%", line.split("|")[2])]


def worst_scenarios(page, heading):
    """The quantity, method and worst figure of each cell at 95% confidence, up to strong clustering."""
    for block in page.split("\n\n"):
        header, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in block.strip().split("\n"))
        if header and header[0].startswith(heading):
            for quantity, method, *cells in rows[1:]:
                for column, cell in zip(header[2:], cells, strict=True):
                    if cell and column != "Extreme" and not quantity.endswith("at 90%"):
                        yield quantity, method, float(re.search(r"([\d.]+) ±", cell)[1])


def test_coverage():
    own = [figure for _, method, figure in worst_scenarios(PAGE, "Coverage") if method == "evenmatch"]
    assert headline("| Coverage") == [min(own)]


def test_findings_of_fair_systems():
    cells = worst_scenarios(PAGE.partition("<!-- studies")[2].partition("<!-- end of")[0], "False alarms")
    assert headline("| Fair systems") == [max(figure for _, _, figure in cells)]


def test_false_alarms_on_real_speakers():
    cells = list(worst_scenarios(PAGE.partition("<!-- voxceleb")[2], "False alarms"))
    own, naive = ([figure for _, method, figure in cells if method == name] for name in ("evenmatch", "trial level"))
    assert headline("| False alarms") == [max(own), round(min(naive)), round(max(naive))]
