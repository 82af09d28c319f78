import io
import subprocess
import sys

import pytest

from evenmatch.api.check import check
from evenmatch.report.terminal import print_summary
from tests.report.helpers import HOSTILE, made, rate, terminal_of, write_study


@pytest.mark.parametrize(("columns", "bound"), [(100, 79), (80, 92)])
def test_it_is_short_and_leads_with_the_findings(demo, monkeypatch, columns, bound):
    monkeypatch.setenv("COLUMNS", str(columns))
    stream = io.StringIO()
    print_summary(demo, stream)
    lines = stream.getvalue().splitlines()
    assert lines[1].startswith("Groups were not served equally")
    assert len(lines) < bound


def test_hostile_text_cannot_steer_a_terminal_or_break_its_encoding():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_summary(made(rate(None, 0.1), rate("中", 0.1, withheld=True), title=" ".join(HOSTILE[5:9])), stream)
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
        "from evenmatch.result.storage import read_results\n"
        "print_summary(read_results(pathlib.Path('results.json')))\n"
        "sys.exit(' '.join({'matplotlib', 'jinja2', 'typst'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
