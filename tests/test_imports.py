"""Which slow libraries each command leaves unloaded. Each runs in a process of its own."""

import subprocess
import sys

import pytest

import evenmatch

SCRIPT = """
import sys
from evenmatch.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
SELDOM_NEEDED = {"dask", "jinja2", "matplotlib", "pandas", "scipy.optimize", "scipy.stats", "statsmodels", "tomlkit"}
TO_JSON = ["--out", "out", "--format", "json"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulation = evenmatch.simulate(folder, subjects=200, rows=5000, groups=2)
    evenmatch.evaluate(simulation.plan).write(folder / "first", "json")
    return folder


@pytest.mark.parametrize(
    ("arguments", "unloaded"),
    [
        (["--version"], {"numpy", "polars", "pydantic", "rich"}),
        (["size", "--metric", "fnmr", "--baseline", "0.03", "--ratio", "2"], {"numba", "polars", "rich"}),
        (["check", "plan.toml"], {"numba", "polars"}),
        (["report", "first", *TO_JSON], {"numpy", "polars"}),
        (["diff", "first", "first", "--out", "changes", "--format", "json"], {"numba", "polars"}),
        (["compare", "first/results.json", *TO_JSON], {"numba", "pyarrow"}),
        (["evaluate", "plan.toml", *TO_JSON], {"evenmatch.diffing", "evenmatch.report.plots", "pyarrow"}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_command_loads_only_what_it_needs(study, arguments, unloaded):
    run = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], cwd=study, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert not set(run.stderr.split()) & (unloaded | SELDOM_NEEDED)


@pytest.mark.parametrize(
    ("module", "unloaded"),
    [
        ("evenmatch.api.evaluate", "numpy"),  # The inputs are hashed while it loads.
        ("evenmatch.api.run", "numba"),  # A small table is read while it loads.
    ],
)
def test_what_loads_beside_other_work_is_not_loaded_before_it(module, unloaded):
    script = f"import sys, {module}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert unloaded not in run.stdout.split()
