"""What a type checker makes of the public names."""

import ast
import inspect
import re
import subprocess
import sys
import types

import evenmatch

PROGRAM = """\
import evenmatch

result = evenmatch.evaluate("plan.toml")
result.rates.filter(metric="fmr")
evenmatch.size("fnmr", baseline=0.03, ratio=2).subjects_per_group + 1
evenmatch.measures.max_over_min([0.1, 0.2])
result.rtaes  # wrong
evenmatch.evalute  # wrong
evenmatch.evaluate(scores=3)  # wrong
evenmatch.size("fnmr", baseline="low")  # wrong
evenmatch.Plan(format=1, systems={}, titel="")  # wrong
"""


def test_type_checkers_import_each_public_name_from_where_it_is_at_run_time():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(evenmatch))) if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module for node in imports for alias in node.names}
    for name in evenmatch.__all__:
        thing = getattr(evenmatch, name)
        assert homes[name] == ("evenmatch" if isinstance(thing, types.ModuleType) else thing.__module__)


def test_mypy_refuses_the_wrong_lines_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Only the product's own types matter here, and following these libraries would take most of the time.
    skipped = "scipy.*,matplotlib.*,numba.*,rich.*,click.*,jinja2.*,pyarrow.*,dask.*,distributed.*,docx.*,tomlkit.*"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nfollow_imports = silent\n[mypy-{skipped}]\nfollow_imports = skip\n")
    run = subprocess.run([sys.executable, "-m", "mypy", "program.py"], cwd=tmp_path, capture_output=True, text=True)
    refused = {int(line) for line in re.findall(r"^program\.py:(\d+): error", run.stdout, re.MULTILINE)}
    assert refused == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}, run.stdout
