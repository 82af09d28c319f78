import io
import re
import subprocess
import sys

import pytest

from evenmatch.api.check import check
from evenmatch.report.terminal import print_summary
from evenmatch.report.view import View
from tests.report.helpers import HOSTILE, made, rate, terminal_of, write_study


@pytest.mark.parametrize(("columns", "bound"), [(100, 57), (80, 65)])
def test_it_is_short_and_has_the_verdict_then_the_table_then_the_findings(demo, monkeypatch, columns, bound):
    monkeypatch.setenv("COLUMNS", str(columns))
    stream = io.StringIO()
    print_summary(View(demo), stream)
    text = stream.getvalue()
    lines = text.splitlines()
    assert lines[1].startswith("Against the required limits, Candidate matcher passes")
    assert text.index("passes") < text.index("Everyone") < text.index("Groups were not served equally")
    assert len(lines) < bound and max(map(len, lines)) <= columns


def figures_after(label, text):
    line = next(line for line in text.splitlines() if line.strip().startswith(label))
    return [float(figure) for figure in re.findall(r"\d+\.\d+", line)]


def test_the_table_has_each_groups_rate_and_the_summaries_with_their_intervals(demo, monkeypatch):
    """The expected figures are those of the stored tables."""
    monkeypatch.setenv("COLUMNS", "100")
    stream = io.StringIO()
    print_summary(View(demo), stream)
    columns = [(system, metric) for metric in ("fnmr", "fmr") for system in ("installed", "candidate")]
    for label, table, scale, where in [
        ("Everyone", demo.rates, 100, {"variable": None}),
        ("Women", demo.rates, 100, {"variable": "sex", "group": "F"}),
        ("Gini", demo.differentials, 1, {"variable": "skin_lightness", "measure": "gini"}),
    ]:
        rows = {(row.system, row.metric): row for row in table if where.items() <= vars(row).items()}
        expected = [
            scale * getattr(rows[column], name) for column in columns for name in ("estimate", "lower", "upper")
        ]
        assert figures_after(label, stream.getvalue()) == pytest.approx(expected, abs=0.005)


def test_of_many_groups_the_highest_are_shown_and_a_thin_one_is_marked():
    rows = [rate(f"g{number}", number / 1000) for number in range(1, 31)]
    stream = io.StringIO()
    print_summary(View(made(rate(None, 0.01), *rows)), stream)
    assert re.findall(r"^  g(\d+) ", stream.getvalue(), re.MULTILINE) == [str(number) for number in range(19, 31)]
    assert "and 18 more" in stream.getvalue()
    assert "few 50.00 (25.00–100.00)*" in terminal_of(made(rate(None, 0.01), rate("few", 0.5, withheld=True)))


def test_hostile_text_cannot_steer_a_terminal_or_break_its_encoding():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_summary(View(made(rate(None, 0.1), rate("中", 0.1, withheld=True), title=" ".join(HOSTILE[5:9]))), stream)
    shown = stream.buffer.getvalue().decode()
    assert "[bold]x[/bold] a\\x1b[31m\\x07b" in shown
    assert '"\\u4e2d"' in shown


def test_a_plan_lists_every_gap_with_its_field(tmp_path):
    results = check(write_study(tmp_path, ["a", "b"]))._results
    gaps = [row for row in results.conformance if row.status == "unmet"]
    text = terminal_of(results)
    assert gaps and all(row.id in text and all(key in text for key in (row.field or "").split(", ")) for row in gaps)


def test_it_loads_no_drawing_or_template_library(demo, tmp_path):
    (tmp_path / "results.json").write_bytes(demo.to_json())
    script = (
        "import sys, pathlib\n"
        "from evenmatch.report.terminal import print_summary\n"
        "from evenmatch.report.view import View\n"
        "from evenmatch.result.storage import read_results\n"
        "print_summary(View(read_results(pathlib.Path('results.json'))))\n"
        "sys.exit(' '.join({'matplotlib', 'jinja2', 'typst'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
