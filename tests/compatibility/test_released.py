"""What was released keeps working. The files beside this one may be added to, never changed."""

import json
import tomllib
from pathlib import Path

import evenmatch
from tests.analysis.helpers import assert_same_tables
from tests.compatibility.surface import released, surface

FORMAT_1 = Path(__file__).with_name("format-1")


def holds(whole, part):
    """Whether everything in `part` is also in `whole`."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    # A path alone is short for a table that has only that key.
    return (whole["path"] if isinstance(whole, dict) else whole) == part


def test_nothing_released_is_gone_or_changed():
    now = surface()
    # A plan key that was required may become optional.
    optional = {f"{line} required" for line in now if line.startswith("plan ")}
    assert sorted(released() - now - optional) == []


def test_whatever_is_public_is_recorded():
    assert sorted(surface() - released()) == [], "run: python -m tests.compatibility.surface"


def test_results_of_format_1_open_whole_and_render(tmp_path):
    stored = json.loads((FORMAT_1 / "results.json").read_text(encoding="utf-8"))
    written = evenmatch.load(FORMAT_1).write(tmp_path, "html,xlsx")
    assert holds(json.loads(written[0].read_text(encoding="utf-8")), stored)
    assert stored["plan"]["title"] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_plan_of_format_1_opens_whole_and_gives_the_same_counts():
    result = evenmatch.evaluate(FORMAT_1 / "plan.toml")
    stored = tomllib.loads((FORMAT_1 / "plan.toml").read_text(encoding="utf-8"))
    assert holds(result.plan.model_dump(mode="json"), json.loads(json.dumps(stored, default=str)))
    assert_same_tables(evenmatch.load(FORMAT_1), result, ["thresholds", "rates", "ledger"])
