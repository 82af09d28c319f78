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
        (f"{PLAN}analysis.confidence = 0.99999999999999", "equal to 0.999999"),
        (f"{PLAN}analysis.power = 0.99999999999999", "equal to 0.9999,"),
        (f'{PLAN}criteria = [{{ metric = "FRR", limit = 0.1 }}]', "Did you mean 'frr'?"),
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


def test_a_target_fmr_leaves_a_ranked_search_system_to_its_rank():
    tables = {"searches": "s.csv", "candidates": "c.csv", "gallery": "g.csv"}
    pairs = {"a": {"comparisons": {"path": "scores.csv"}}}

    def plan(others, **rank):
        systems = others | {"c": {"identification": tables | rank}}
        return parse_plan({"format": 1, "threshold": {"target_fmr": 1e-4}, "systems": systems}, "the plan")

    assert plan(pairs, rank=1).threshold_of("c") is None
    assert plan(pairs, rank=1).threshold_of("a").target_fmr == 1e-4
    for others, rank in ((pairs, {}), ({}, {"rank": 1})):
        with pytest.raises(evenmatch.InputError, match="target_fpir"):
            plan(others, **rank)
