"""Plans as people really write them: pasted from elsewhere, or built in Python."""

from pathlib import Path

import pytest

import evenmatch
from evenmatch.plan.load import parse_plan

PLAN = 'format = 1\nthreshold.value = -1.5\nsystems.a.comparisons.path = "scores.csv"\n'


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (f"```toml\n{PLAN}```\n", "code fence"),
        (f"{PLAN}```", "code fence"),
        (PLAN.replace("format =", "format\u00a0="), "no-break space"),
        (PLAN.replace("= -", "=\u00a0-"), "no-break space"),
        (PLAN.replace("\nsys", "\n\u200bsys"), "zero width space"),
        (PLAN.replace("-", "\u2212"), "minus sign"),
        (PLAN.replace('"', "\u201d"), "straight quotes"),
        (f"{PLAN}format = 1\n", "given twice"),
        (f'{PLAN}criteria = [{{ metric = "FRR", limit = 0.1 }}]', "Did you mean 'fnmr'?"),
    ],
)
def test_the_message_names_the_remedy(cli, tmp_path, text, remedy):
    (tmp_path / "plan.toml").write_text(text, encoding="utf-8")
    done = cli("check", tmp_path / "plan.toml")
    assert done.exit_code == 2
    assert remedy in done.stderr


def test_paths_may_be_path_objects():
    def keys(path):
        lists = {"searches": path("s.csv"), "candidates": [path("c.csv")], "gallery": {"path": path("g.csv")}}
        systems = {
            "a": {"comparisons": {"path": [path("1.csv"), "2.csv"]}},
            "b": {"embeddings": {"path": path("v.npy"), "samples": path("v.csv")}},
            "c": {"identification": lists},
        }
        return {"format": 1, "subjects": {"path": path("p.csv")}, "threshold": {"value": 1}, "systems": systems}

    assert evenmatch.Plan(**keys(Path)) == parse_plan(keys(Path), "the plan") == evenmatch.Plan(**keys(str))
